//! A full disk, a closed pipe and Ctrl-C leave the old outputs, and no temporary file.
#![allow(unsafe_code)]

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use super::FIT;
use crate::support::command::{Folder, assert_refusal};

const SIGINT: i32 = 2;
const DEFAULT_ACTION: usize = 0;

unsafe extern "C" {
    safe fn kill(process: u32, signal: i32) -> i32;
    fn signal(signal: i32, action: usize) -> usize;
}

/// A model, an old output, and more rows than a pipe holds.
fn folder() -> Folder {
    let folder = super::folder();
    folder.run(&format!("{FIT} -o m --method gaussian fit.npy"));
    folder.write_zeros("long.npy", "<f4", &[4, 400_000, 3]);
    fs::write(folder.path("p.npy"), "old").unwrap();
    folder
}

/// A predict that has written some of `p.npy`, and waits for its pipe to be read.
fn stalled_predict(folder: &Folder) -> Child {
    let mut command = folder.command("predict m -o p.npy --predicted-labels /dev/stdout long.npy");
    // SAFETY: `signal` may be called between fork and exec. A shell's background job inherits an ignored SIGINT.
    unsafe {
        command.pre_exec(|| {
            signal(SIGINT, DEFAULT_ACTION);
            Ok(())
        })
    };
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 1000]).unwrap();
    child
}

#[test]
fn ctrl_c_leaves_the_old_output() {
    let folder = folder();
    let before = folder.listing();
    let child = stalled_predict(&folder);
    assert_eq!(kill(child.id(), SIGINT), 0);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.signal(), &output.stderr[..]), (Some(SIGINT), &[][..]));
    assert_eq!(folder.listing(), before);
}

#[test]
fn a_closed_pipe_is_an_error_for_an_array_and_none_for_a_report() {
    let folder = folder();
    let before = folder.listing();
    let mut child = stalled_predict(&folder);
    drop(child.stdout.take());
    assert_refusal(&child.wait_with_output().unwrap(), &["/dev/stdout", "Broken pipe"]);
    assert_eq!(folder.listing(), before);

    for words in ["info m", "eval m --labels test_labels.npy test.npy", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(words).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{words}: {output:?}");
    }
}

#[test]
fn a_full_disk_leaves_every_old_output() {
    let folder = folder();
    folder.refuses("predict m -o p.npy --predicted-labels /dev/full long.npy", &["/dev/full", "No space"]);
    let full = fs::File::create("/dev/full").unwrap();
    assert_refusal(
        &folder.command("info m").stdout(full).output().unwrap(),
        &["standard output", "No space"],
    );
    fs::write(folder.path("old"), "old").unwrap();
    // A limit on the size of files makes a write to a regular one fail part of the way.
    for words in [
        "predict m -o old long.npy",
        "eval m --labels test_labels.npy --plot old test.npy",
        &format!("{FIT} -o old --method kde fit.npy"),
    ] {
        let before = folder.listing();
        assert_refusal(&folder.after("trap '' XFSZ; ulimit -f 4", words), &["old: cannot write"]);
        assert_eq!(folder.listing(), before);
    }
}

#[test]
fn an_output_keeps_its_link_and_its_permissions() {
    let folder = folder();
    fs::set_permissions(folder.path("p.npy"), fs::Permissions::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink("p.npy", folder.path("link.npy")).unwrap();
    folder.run("predict m -o link.npy test.npy");
    assert!(folder.path("link.npy").is_symlink() && folder.read("p.npy").len() == 900);
    assert_eq!(folder.path("p.npy").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let piped = folder.command("predict m -o /dev/stdout test.npy").output().unwrap();
    assert!(piped.stdout == folder.bytes("p.npy"));
    let piped = folder.command(&format!("{FIT} -o /dev/stdout --method gaussian fit.npy")).output().unwrap();
    assert!(piped.stdout == folder.bytes("m"));
}

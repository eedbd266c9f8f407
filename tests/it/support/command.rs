//! Runs the command in a folder of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::SystemTime;

use super::data::{Set, read_npy, write_npy};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Saves a set whose members share a width, as `{name}.npy` and `{name}_labels.npy`.
    pub fn save(&self, name: &str, set: &Set) {
        let values: Vec<f32> = set.members.iter().flat_map(|member| member.values.clone()).collect();
        write_npy(
            &self.path(&format!("{name}.npy")),
            &[set.members.len(), set.rows(), set.members[0].columns],
            &values,
        );
        write_npy(&self.path(&format!("{name}_labels.npy")), &[set.rows()], &set.labels);
    }

    /// Saves each member as `{name}.npy`.
    pub fn save_each(&self, names: &[&str], set: &Set) {
        for (name, member) in names.iter().zip(&set.members) {
            write_npy(&self.path(&format!("{name}.npy")), &[set.rows(), member.columns], &member.values);
        }
    }

    /// Writes a `.npy` file whose header need not agree with its data.
    pub fn write_raw(&self, name: &str, element: &str, is_fortran: bool, shape: &[usize], data: &[u8]) {
        let lengths = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let order = if is_fortran { "True" } else { "False" };
        let header = format!("{{'descr': '{element}', 'fortran_order': {order}, 'shape': ({lengths},)}}");
        let header = format!("{header:117}\n");
        fs::write(self.path(name), [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()).unwrap();
    }

    /// Writes a sparse `.npy` file of zeros, which takes no room on the disk.
    pub fn write_zeros(&self, name: &str, element: &str, shape: &[usize]) {
        self.write_raw(name, element, false, shape, &[]);
        let bytes = element[2..].parse::<usize>().unwrap() * shape.iter().product::<usize>();
        let file = fs::File::options().write(true).open(self.path(name)).unwrap();
        file.set_len(file.metadata().unwrap().len() + bytes as u64).unwrap();
    }

    /// Each file's name, size and time of change.
    pub fn listing(&self) -> BTreeMap<OsString, (u64, SystemTime)> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().unwrap();
            (entry.file_name(), (metadata.len(), metadata.modified().unwrap()))
        };
        fs::read_dir(self.0.path()).unwrap().map(|entry| describe(entry.unwrap())).collect()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Makes a file from elsewhere available under a short name.
    pub fn add(&self, name: &str, file: &std::path::Path) {
        fs::copy(file, self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<f32> {
        read_npy(&self.path(name)).1
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arcmix"));
        command.current_dir(self.0.path()).args(words.split_whitespace());
        command
    }

    /// Makes a call in a shell that has first run `setup`.
    pub fn after(&self, setup: &str, words: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{setup} && exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_arcmix")]);
        shell.current_dir(self.0.path()).args(words.split_whitespace()).output().unwrap()
    }

    /// The standard output of a call that must succeed quietly.
    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        let Output { status, stdout, stderr } = self.command(words).output().unwrap();
        assert!(
            status.success() && stderr.is_empty(),
            "{words}: {status}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, words: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(words)).unwrap()
    }

    /// Checks that a call fails with one line that mentions each of `parts`, and changes no file.
    #[track_caller]
    pub fn refuses(&self, words: &str, parts: &[&str]) {
        let before = self.listing();
        assert_refusal(&self.command(words).output().unwrap(), parts);
        assert_eq!(self.listing(), before, "{words}");
    }
}

#[track_caller]
pub fn assert_refusal(output: &Output, parts: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{}: {message}", output.status);
    super::assert_mentions(message.trim_end(), parts);
}

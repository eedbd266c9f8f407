//! Input past a limit, and work past the memory, under a cap on the address space.
//!
//! The large files are sparse. Reading one that is past a limit would exhaust the cap, so a message that names
//! the limit shows that it was refused first.

use std::fs;

use super::{FIT, folder};
use crate::support::METHODS;
use crate::support::command::{Folder, assert_refusal};
use crate::support::data::{Set, write_npy};

const GIGABYTE: &str = "ulimit -v 1000000";

#[track_caller]
fn refuses(folder: &Folder, words: &str, parts: &[&str]) {
    // Each thread reserves address space, so the machine must not choose their number.
    assert_refusal(&folder.after(GIGABYTE, &format!("{words} --threads 2")), parts);
}

#[test]
fn input_past_a_limit_is_refused_before_it_is_read() {
    let folder = folder();
    folder.run(&format!("{FIT} -o m --method gaussian fit.npy"));
    folder.write_zeros("members.npy", "<f4", &[4097, 300, 1000]);
    folder.write_zeros("columns.npy", "<f4", &[300, (1 << 20) + 1]);
    folder.write_zeros("classes.npy", "<f8", &[8, 300, 65_537]);
    folder.write_zeros("rows.npy", "<f2", &[(1 << 30) + 1, 1]);
    folder.write_zeros("row_labels.npy", "|u1", &[(1 << 30) + 1]);
    for command in [&format!("{FIT} -o new"), "predict m -o p.npy", "boost --labels fit_labels.npy -o new"] {
        refuses(
            &folder,
            &format!("{command} members.npy"),
            &["members.npy", "4097 members", "limit of 4096"],
        );
        refuses(
            &folder,
            &format!("{command} columns.npy"),
            &["columns.npy", "1048577 columns", "limit of 1048576"],
        );
    }
    refuses(
        &folder,
        &format!("{FIT} -o new classes.npy"),
        &["classes.npy", "65537 classes", "limit of 65536"],
    );
    refuses(
        &folder,
        "fit --labels row_labels.npy -o new rows.npy",
        &["1073741825 rows", "limit of 1073741824"],
    );
    let features = "--input features --labels fit_labels.npy -o new fit.npy";
    refuses(
        &folder,
        &format!("fit --classes 4000000000 {features}"),
        &["4000000000 classes", "limit of 65536"],
    );
    refuses(&folder, &format!("boost --rounds 1000001 {features}"), &["1000001 rounds", "limit of 1000000"]);
    folder.refuses("demo --threads 1025", &["1025 threads", "limit of 1024"]);

    fs::File::options().write(true).open(folder.path("m")).unwrap().set_len((16 << 30) + 1).unwrap();
    refuses(&folder, "info m", &["17179869185 bytes", "limit of 17179869184"]);
    refuses(&folder, "info members.npy", &["not an arcmix model"]);
    refuses(&folder, "info /dev/zero", &["not an arcmix model"]);
}

#[test]
fn a_header_that_claims_more_than_its_file_holds_is_refused() {
    let folder = folder();
    folder.run(&format!("{FIT} -o m --method gaussian fit.npy"));
    folder.write_raw("claims.npy", "<f4", false, &[4, 1 << 40, 3], &[0; 48]);
    folder.write_raw("overflows.npy", "<f4", false, &[4, 1 << 62, 4], &[]);
    fs::write(folder.path("long_header.npy"), b"\x93NUMPY\x02\x00\xff\xff\xff\xff{").unwrap();
    for name in ["claims.npy", "overflows.npy", "long_header.npy"] {
        refuses(&folder, &format!("predict m -o p.npy {name}"), &[name, "header"]);
    }
    let mut model = folder.bytes("m");
    model[..8].copy_from_slice(&(1u64 << 40).to_le_bytes());
    fs::write(folder.path("m"), model).unwrap();
    refuses(&folder, "info m", &["damaged"]);
}

#[test]
fn a_fit_too_large_for_memory_fails_with_a_message() {
    const ROWS: usize = 2_600_000;
    let folder = Folder::new();
    write_npy(&folder.path("y.npy"), &[ROWS], &(0..ROWS).map(|row| (row % 100) as u8).collect::<Vec<_>>());
    folder.write_zeros("bytes.npy", "|i1", &[ROWS, 100]);
    for method in METHODS.map(|method| method.name()) {
        let words = format!("fit --method {method} --input logits --scale 1 --labels y.npy -o m bytes.npy");
        refuses(&folder, &words, &["could not allocate"]);
    }
    refuses(&folder, "boost --classes 60000 --labels y.npy -o m bytes.npy", &["could not allocate"]);
    folder.write_zeros("floats.npy", "<f4", &[ROWS, 100]);
    refuses(&folder, "fit --labels y.npy -o m floats.npy", &["floats.npy", "does not fit in memory"]);
}

#[test]
fn predict_takes_400_mb_of_input_in_under_200_mb() {
    let folder = Folder::new();
    folder.save("fit", &Set::synthetic(1, 20, 100, 10));
    folder.write_zeros("long.npy", "<f4", &[20, 500_000, 10]);
    folder.run(&format!("{FIT} -o m --method gaussian fit.npy"));
    let output = folder.after("ulimit -v 195000", "predict m -o p.npy --threads 2 long.npy");
    assert!(output.status.success(), "{output:?}");
    let probabilities = folder.read("p.npy");
    assert_eq!((probabilities.len(), &probabilities[..10]), (5_000_000, &probabilities[4_999_990..]));
    crate::support::assert_distributions(&probabilities[..10], 10);
}

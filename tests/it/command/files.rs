//! Files as users save them. NumPy wrote these: see `tests/data/numpy/write.py`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::command::{Folder, assert_refusal};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/numpy").join(name)
}

/// What fit, predict and eval make of some members and labels.
fn results(members: &Path, labels: &Path) -> (Vec<f32>, serde_json::Value) {
    let folder = Folder::new();
    folder.add("members", members);
    folder.add("labels", labels);
    folder.run("fit --method kde --labels labels -o m members");
    folder.run("predict m -o p.npy members");
    let mut scores = folder.json("eval m --json --labels labels members");
    scores["member_names"].take();
    (folder.read("p.npy"), scores)
}

#[track_caller]
fn assert_all_agree(folder: &str, count: usize, results: impl Fn(&Path) -> (Vec<f32>, serde_json::Value)) {
    let clean = results(&fixture(folder).join("clean.npy"));
    let files: Vec<_> = fs::read_dir(fixture(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), count);
    files.iter().for_each(|file| assert!(results(file) == clean, "{file:?}"));
}

#[test]
fn members_of_any_version_type_order_or_archive_give_the_same_results() {
    assert_all_agree("members", 16, |members| results(members, &fixture("labels/clean.npy")));
}

#[test]
fn labels_of_any_type_or_shape_give_the_same_results() {
    assert_all_agree("labels", 17, |labels| results(&fixture("members/clean.npy"), labels));
}

#[test]
fn binary_scores_and_labels_give_the_same_results() {
    assert_all_agree("binary", 3, |members| results(members, &fixture("binary_labels/clean.npy")));
    assert_all_agree("binary_labels", 4, |labels| results(&fixture("binary/clean.npy"), labels));
}

fn fitted() -> Folder {
    let folder = Folder::new();
    folder.add("x.npy", &fixture("members/clean.npy"));
    folder.add("y.npy", &fixture("labels/clean.npy"));
    folder.run("fit --method gaussian --labels y.npy -o m x.npy");
    folder
}

#[test]
fn other_members_are_refused_with_the_cause_and_the_remedy() {
    let folder = fitted();
    let cases = [
        ("pickle.pkl", "a pickle", "numpy.save"),
        ("objects.npy", "pickled", "numpy.stack"),
        ("objects.npz", "pickled", "numpy.stack"),
        ("text.csv", "text", "numpy.loadtxt"),
        ("rows_first.npy", "(rows, members, classes)", "transpose(1, 0, 2)"),
        ("scores_in_rows.npy", "binary members", "[:, :, None]"),
        ("four_axes.npy", "[1, 3, 20, 4]", "reshape"),
        ("scalar.npy", "shape is []", "reshape"),
        ("complex.npy", "c8", "astype"),
        ("records.npy", "cat", "astype"),
        ("appended.npy", "after its array", "join them"),
        ("nothing.npz", "no arrays", "numpy.savez"),
        ("tensors.pt", "torch.save", "numpy.savez"),
    ];
    cases.iter().for_each(|(name, ..)| folder.add(name, &fixture("refused").join(name)));
    fs::write(folder.path("empty.npy"), "").unwrap();
    fs::create_dir(folder.path("folder")).unwrap();
    let others = [
        ("empty.npy", "empty", "numpy.save"),
        ("folder", "not a regular file", "name a .npy"),
        ("missing.npy", "No such file", "check the path"),
    ];
    for (name, cause, remedy) in cases.into_iter().chain(others) {
        for command in ["fit --labels y.npy -o m", "predict m -o p.npy", "eval m --labels y.npy"] {
            folder.refuses(&format!("{command} {name}"), &[name, cause, remedy]);
        }
    }
}

#[test]
fn other_labels_are_refused_with_the_cause_and_the_remedy() {
    let folder = fitted();
    for (name, cause, remedy) in [
        ("label_names.npy", "text", "numpy.unique"),
        ("label_fractions.npy", "row 7: the label is 3.5", "whole numbers"),
        ("label_shares.npy", "not one-hot", "one class number per row"),
        ("label_row.npy", "1 labels", "labels.T"),
        ("label_past_int32.npy", "4294967296", "counted from 0"),
        ("label_pair.npz", "2 arrays", "numpy.save"),
    ] {
        folder.add(name, &fixture("refused").join(name));
        folder.refuses(&format!("fit --labels {name} -o m x.npy"), &[name, cause, remedy]);
        folder.refuses(&format!("eval m --labels {name} x.npy"), &[name, cause, remedy]);
    }
}

#[test]
fn labels_inside_the_members_archive_are_not_taken_for_a_member() {
    let folder = fitted();
    folder.add("all.npz", &fixture("refused/with_labels.npz"));
    for command in ["fit", "boost"] {
        folder
            .refuses(&format!("{command} --labels y.npy -o m all.npz"), &["all.npz[y]", "holds the labels"]);
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let folder = fitted();
    for name in ["clean.npy", "version_3.npy", "named.npz", "compressed.npz"] {
        let bytes = fs::read(fixture("members").join(name)).unwrap();
        for length in [1, 7, 9, 60, 128, bytes.len() / 2, bytes.len() - 1] {
            fs::write(folder.path(name), &bytes[..length]).unwrap();
            folder.refuses(&format!("predict m -o p.npy {name}"), &[name, "save"]);
        }
    }
}

#[test]
fn a_damaged_archive_or_header_is_refused_or_gives_the_same_answers() {
    let folder = fitted();
    folder.run("predict m -o answers.npy x.npy");
    // Nothing guards the values of a .npy file, so only its header is changed.
    for (name, most, step) in
        [("clean.npy", 128, 2), ("named.npz", usize::MAX, 17), ("compressed.npz", usize::MAX, 11)]
    {
        let bytes = fs::read(fixture("members").join(name)).unwrap();
        for at in (0..bytes.len().min(most)).step_by(step) {
            let mut damaged = bytes.clone();
            damaged[at] ^= 1 << (at / step % 8);
            fs::write(folder.path(name), damaged).unwrap();
            let output = folder.command(&format!("eval m --labels y.npy {name}")).output().unwrap();
            if output.status.success() {
                folder.run(&format!("predict m -o p.npy {name}"));
                assert!(folder.bytes("p.npy") == folder.bytes("answers.npy"), "{name}, byte {at}");
            } else {
                assert_refusal(&output, &[name]);
            }
        }
    }
}

//! Runs the command in a folder of its own.

use std::path::PathBuf;
use std::process::{Command, Output};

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

    /// Makes a file from elsewhere available under a short name.
    pub fn add(&self, name: &str, file: &std::path::Path) {
        std::fs::copy(file, self.path(name)).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<f32> {
        read_npy(&self.path(name)).1
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_arcmix"));
        command.current_dir(self.0.path()).args(words.split_whitespace());
        command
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

    /// Checks that a call fails with one line that mentions each of `parts`.
    #[track_caller]
    pub fn refuses(&self, words: &str, parts: &[&str]) {
        assert_refusal(&self.command(words).output().unwrap(), parts);
    }
}

#[track_caller]
pub fn assert_refusal(output: &Output, parts: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)), "{}: {message}", output.status);
    super::assert_mentions(message.trim_end(), parts);
}

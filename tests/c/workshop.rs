//! A temporary folder in which C programs are built and run.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// `cargo test` rebuilds the libraries beside the test programs, but not the copies one folder up.
fn library(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(name)
}

pub fn static_library() -> PathBuf {
    library("libarcmix.a")
}

pub fn shared_library() -> PathBuf {
    library("libarcmix.so")
}

/// The program that an environment variable names, as build tools allow.
pub fn tool(variable: &str, default: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or(OsString::from(default)))
}

/// The standard output of a command, which must succeed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout
}

/// The text of a committed file, which `ARCMIX_UPDATE` first replaces with `current`.
pub fn committed(path: &str, current: &str) -> String {
    if env::var_os("ARCMIX_UPDATE").is_some() {
        fs::write(in_repository(path), current).unwrap();
    }
    fs::read_to_string(in_repository(path)).unwrap()
}

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Compiles one file as strict C99. `linked` are its libraries and linker options.
    pub fn build(&self, source: &Path, linked: &[&dyn AsRef<OsStr>]) -> PathBuf {
        let program = self.path(source.with_extension("out").file_name().unwrap());
        let mut compiler = tool("CC", "cc");
        compiler.args(["-std=c99", "-D_GNU_SOURCE", "-g", "-O1", "-Wall", "-Wextra", "-pedantic", "-Werror"]);
        for folder in ["include", "c_examples"] {
            compiler.arg("-I").arg(in_repository(folder));
        }
        compiler.arg(source).arg("-o").arg(&program).args(linked.iter().map(|item| item.as_ref()));
        output_of(compiler.args(["-Wl,--gc-sections", "-pthread", "-ldl", "-lm"]));
        program
    }

    /// Runs a program here, under `ARCMIX_TEST_RUNNER` if that is set: Valgrind or QEMU, with its options.
    pub fn command(&self, program: &Path) -> Command {
        let runner = env::var("ARCMIX_TEST_RUNNER").unwrap_or_default();
        let mut words = runner.split_whitespace().map(OsStr::new).chain([program.as_os_str()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.0.path());
        command
    }

    /// Builds a file against the shared library, runs it, and gives what it printed.
    pub fn run(&self, source: &Path) -> String {
        output_of(&mut self.command(&self.build(source, &[&shared_library()])))
    }
}

//! A folder in which a test saves its files and runs the command.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

use crate::ampgate;

pub(crate) struct TestDir(TempDir);

impl TestDir {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With these files, by name.
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let dir = Self::new();
        files.iter().for_each(|(name, text)| dir.save(name, text));
        dir
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = ampgate();
        command.current_dir(&self.0).args(arguments);
        command
    }

    /// Standard output and standard error of a command line that exits with `status`.
    #[track_caller]
    pub(crate) fn run(&self, line: &str, status: i32) -> (String, String) {
        let done = self.command(line.split_whitespace()).assert().code(status);
        (text(&done.get_output().stdout), text(&done.get_output().stderr))
    }

    /// What a command line that succeeds prints with `--json`.
    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"), 0).0).unwrap()
    }
}

/// Runs in a folder with these files, and gives the status, the output and the errors.
pub(crate) fn run_with(files: &[(&str, &str)], arguments: &[&str]) -> (i32, String, String) {
    let dir = TestDir::with(files);
    let output = dir.command(arguments).output().unwrap();
    (output.status.code().unwrap(), text(&output.stdout), text(&output.stderr))
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

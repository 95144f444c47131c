//! Runs the binary in a folder of its own.

use std::{
    fs,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    /// Makes a file of this length that takes no room on disk.
    pub(crate) fn sparse(&self, name: &str, len: u64) {
        fs::File::create(self.0.path().join(name)).unwrap().set_len(len).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// `ctxkit` with these arguments, which are split at spaces.
    pub(crate) fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ctxkit"));
        command.args(args.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub(crate) fn run(&self, args: &str) -> Ran {
        self.command(args).output().unwrap().into()
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    /// What a command that succeeded printed.
    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// What a run printed in which a call was denied.
    pub(crate) fn denied_json(&self) -> Value {
        assert_eq!(self.code, Some(4), "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The message of a command that refused its input.
    pub(crate) fn refusal(&self) -> &str {
        assert_eq!((self.code, &*self.stdout), (Some(1), ""), "{}", self.stderr);
        &self.stderr
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

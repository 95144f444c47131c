//! A project, a home and a model on the loopback, for the commands that run an agent.

use std::{
    env, fs,
    io::Write as _,
    path::PathBuf,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use ctxkit::{Limits, Reply, Request, ToolCall};
use ctxkit_testkit::{Scripted, Server, Strict};
use serde_json::Value;
use tempfile::TempDir;

use crate::binary::Ran;

pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for folder in ["project", "home"] {
            fs::create_dir(project.0.path().join(folder)).unwrap();
        }
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().join("project").join(path)
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    /// A program in the project, with none of the tester's keys or settings.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let kept = ["PATH", "SYSTEMROOT"].map(|name| Some((name, env::var_os(name)?)));
        command.current_dir(self.path("")).env_clear().envs(kept.into_iter().flatten());
        command
            .env("HOME", self.0.path().join("home"))
            .env("GIT_CEILING_DIRECTORIES", self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_ctxkit"));
        command.args(args).arg("--data-dir").arg(self.0.path().join("data"));
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// A command that talks to `model`.
    pub(crate) fn command_on(&self, model: &Mock, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.args(["--model", "openai-chat/model", "--base-url", model.server.url()]);
        command
    }

    pub(crate) fn run_on(&self, model: &Mock, args: &[&str]) -> Ran {
        self.command_on(model, args).output().unwrap().into()
    }

    pub(crate) fn pipe(&self, model: &Mock, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command_on(model, args).stdin(Stdio::piped()).spawn().unwrap();
        // The command may refuse its input before the end.
        _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap().into()
    }

    /// Writes a file in the folder of the user's settings.
    pub(crate) fn configure(&self, name: &str, text: &str) {
        self.write(&format!("../home/.config/ctxkit/{name}"), text);
    }

    /// The text of every file in the data folder.
    pub(crate) fn stored(&self) -> String {
        let folders = fs::read_dir(self.0.path().join("data")).unwrap();
        let files = folders.flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
        files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect()
    }

    /// The stored threads, the last changed first.
    pub(crate) fn threads(&self) -> Vec<Value> {
        serde_json::from_value(self.run(&["threads", "list", "--all", "--json"]).json()).unwrap()
    }

    pub(crate) fn last_thread(&self) -> String {
        self.threads()[0]["id"].as_str().unwrap().into()
    }
}

/// A scripted model behind a server that refuses whatever a provider would.
pub(crate) struct Mock {
    pub(crate) server: Server,
    script: Scripted,
}

impl Mock {
    pub(crate) fn saying(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with_window(100_000, replies)
    }

    pub(crate) fn with_window(window: u64, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::of(Scripted::new(Limits::new(window).unwrap(), replies))
    }

    pub(crate) fn of(script: Scripted) -> Self {
        Self { server: Server::start(Strict::new(script.clone())).unwrap(), script }
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        assert!(self.server.violations().is_empty(), "{:?}", self.server.violations());
        self.script.requests()
    }

    /// The instructions and messages of the request with this index.
    pub(crate) fn read(&self, index: usize) -> String {
        let request = &self.requests()[index];
        let blocks = request.messages.iter().flat_map(|message| &message.blocks);
        let texts = blocks
            .filter_map(|it| it.as_text().map(Into::into).or(it.as_result().map(|it| it.text())));
        request.system.clone().into_iter().chain(texts).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn tools(&self, index: usize) -> Vec<String> {
        self.requests()[index].tools.iter().map(|tool| tool.name.to_string()).collect()
    }
}

pub(crate) fn say(text: &str) -> Reply {
    Reply::new([text])
}

pub(crate) fn call(tool: &str, arguments: Value) -> Reply {
    Reply::new([ToolCall::new("call_1", tool, arguments.to_string())])
}

/// Waits for something that another process does.
pub(crate) fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(1);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// A refusal of one line, with these parts.
#[track_caller]
pub(crate) fn assert_refused(ran: &Ran, parts: &[&str]) {
    assert_eq!(ran.refusal().lines().count(), 1, "{}", ran.stderr);
    assert_has(&ran.stderr, parts);
}

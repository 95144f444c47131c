//! `ctxkit chat` at a terminal.

use std::{
    fs::File,
    io::{Read as _, Write as _},
    process::Child,
    sync::mpsc,
    thread,
    time::Duration,
};

use ctxkit::Reply;
use nix::{
    pty::{Winsize, openpty},
    sys::{
        signal::{Signal, kill},
        termios::{LocalFlags, tcgetattr},
    },
    unistd::Pid,
};
use serde_json::json;

use crate::project::{Mock, Project, assert_has, assert_lacks, call, say};

const PROMPT: &str = "% > ";

struct Terminal {
    child: Child,
    keyboard: File,
    screen: mpsc::Receiver<u8>,
}

impl Terminal {
    fn chat(project: &Project, model: &Mock) -> Self {
        let size = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let [stdin, stdout, stderr] = [(); 3].map(|()| pty.slave.try_clone().unwrap());
        let mut command = project.command_on(model, &["chat"]);
        let child = command.env("TERM", "xterm").stdin(stdin).stdout(stdout).stderr(stderr).spawn();
        let (keyboard, (sender, screen)) = (File::from(pty.master), mpsc::channel());
        let shown = std::io::BufReader::new(keyboard.try_clone().unwrap());
        thread::spawn(move || {
            shown.bytes().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        let mut terminal = Self { child: child.unwrap(), keyboard, screen };
        terminal.press("", PROMPT);
        terminal
    }

    /// Types, and returns what is shown up to `awaited`.
    #[track_caller]
    fn press(&mut self, keys: &str, awaited: &str) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        let mut shown = Vec::new();
        while !shown.ends_with(awaited.as_bytes()) {
            let Ok(byte) = self.screen.recv_timeout(Duration::from_secs(30)) else {
                panic!("no {awaited:?} after {:?}", String::from_utf8_lossy(&shown));
            };
            shown.push(byte);
        }
        String::from_utf8(shown).unwrap()
    }

    /// Types, and waits for `awaited` and then for the prompt.
    #[track_caller]
    fn enter(&mut self, keys: &str, awaited: &str) {
        self.press(keys, awaited);
        self.press("", PROMPT);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn write(path: &str) -> Reply {
    call("write", json!({"path": path, "content": "hello\u{1b}[8m"}))
}

#[test]
fn the_user_allows_a_call_denies_it_with_a_reason_or_allows_it_always() {
    let project = Project::with(&[]);
    let model = Mock::saying(["a", "b", "c", "d"].map(write).into_iter().chain([say("Done.")]));
    let mut terminal = Terminal::chat(&project, &model);
    assert_has(&terminal.press("Go\r", "why not: "), &["path: a", r"+ hello\u{1b}[8m"]);
    terminal.press("y\r", "path: b");
    terminal.press("", "why not: ");
    terminal.press("you should ask first\r", "path: c");
    terminal.press("", "why not: ");
    terminal.enter("a\r", "Done.");
    assert_eq!(
        ["a", "b", "c", "d"].map(|it| project.read(it).is_some()),
        [true, false, true, true]
    );
    assert_has(&model.read(2), &["you should ask first"]);
}

#[test]
fn ctrl_c_at_a_question_stops_the_run_and_not_the_chat() {
    let (project, model) = (Project::with(&[]), Mock::saying([write("a"), say("Still here.")]));
    let mut terminal = Terminal::chat(&project, &model);
    terminal.press("Go\r", "why not: ");
    terminal.enter("\u{3}", "stopped");
    terminal.enter("Hello?\r", "Still here.");
    assert_eq!(project.read("a"), None);
    terminal.press("\u{4}", "to go on");
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn only_the_memories_that_the_user_approves_are_saved() {
    let project = Project::with(&[]);
    let propose = |text| call("remember", json!({"text": text}));
    let model = Mock::saying([propose("Likes tabs"), propose("Likes tea"), say("Noted.")]);
    let mut terminal = Terminal::chat(&project, &model);
    terminal.press("Go\r", "[e]dit: ");
    terminal.press("n\r", "Likes tea");
    terminal.press("", "[e]dit: ");
    terminal.enter("y\r", "saved memory");
    let saved = project.run(&["memories", "--json"]).json();
    assert_eq!((&saved[0]["text"], saved.get(1)), (&json!("Likes tea"), None));
}

#[test]
fn tab_completes_files_and_the_titles_of_threads() {
    let project = Project::with(&[("src/my parser.rs", "fn parse()")]);
    let model = Mock::saying([say("Earlier."), say("Seen.")]);
    project.run_on(&model, &["run", "Zebra crossing"]);
    let earlier = project.last_thread();
    Terminal::chat(&project, &model).enter("See @parser\t and @zebra\t\r", "Seen.");
    assert_has(&model.read(1), &["fn parse()", &format!("refers to the thread {earlier}")]);
}

#[test]
fn a_handoffs_draft_is_edited_before_it_is_sent_or_is_dropped() {
    let project = Project::with(&[]);
    let model = Mock::saying(["Hi.", "A poor draft.", "A fair draft.", "On it."].map(say));
    let mut terminal = Terminal::chat(&project, &model);
    terminal.enter("Hello\r", "Hi.");
    terminal.press("/handoff Test it\r", "A poor draft.");
    terminal.enter("\u{3}", "was dropped");
    terminal.press("/handoff Test it\r", "A fair draft.");
    terminal.enter(" Use proptest.\r", "On it.");
    assert_has(&model.read(3), &["A fair draft.", "Use proptest."]);
    assert_lacks(&model.read(3), &["A poor draft."]);
    assert_eq!(project.threads().len(), 2);
}

#[test]
fn pasted_lines_that_start_with_a_prompt_sign_are_a_message_and_no_command() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("Because.")]));
    let paste = "\u{1b}[200~$ touch x\rtouch: no space left\rWhy?\u{1b}[201~\r";
    Terminal::chat(&project, &model).enter(paste, "Because.");
    assert_has(&model.read(0), &["$ touch x\ntouch: no space left\nWhy?"]);
    assert_eq!(project.read("x"), None);
}

#[test]
fn sigterm_at_the_prompt_ends_the_chat_and_restores_the_terminal() {
    let mut terminal = Terminal::chat(&Project::with(&[]), &Mock::saying([]));
    let echoes =
        |it: &Terminal| tcgetattr(&it.keyboard).unwrap().local_flags.contains(LocalFlags::ECHO);
    assert!(!echoes(&terminal));
    kill(Pid::from_raw(terminal.child.id().try_into().unwrap()), Signal::SIGTERM).unwrap();
    assert_eq!(terminal.child.wait().unwrap().code(), Some(143));
    assert!(echoes(&terminal));
}

#[test]
fn always_allows_one_tool_behind_a_gateway_and_not_the_others() {
    let project = crate::mcp::project();
    let calls = ["crm__whoami", "crm__whoami", "crm__refund"].map(crate::mcp::through_gateway);
    let model = Mock::saying(calls.into_iter().chain([say("Done.")]));
    let mut terminal = Terminal::chat(&project, &model);
    assert_has(&terminal.press("Go\r", "why not: "), &["wants to call crm__whoami"]);
    assert_has(&terminal.press("a\r", "why not: "), &["wants to call crm__refund"]);
    terminal.enter("n\r", "Done.");
    assert_eq!(project.read("calls").unwrap(), "whoami\nwhoami\n");
}

#[test]
fn an_approval_warns_that_a_file_is_overwritten() {
    let project = Project::with(&[("old", "mine")]);
    let model = Mock::saying([write("new"), write("old")]);
    let mut terminal = Terminal::chat(&project, &model);
    assert_lacks(&terminal.press("See @old\r", "why not: "), &["overwrit"]);
    assert_has(&terminal.press("y\r", "why not: "), &["overwrit"]);
}

#[test]
fn a_memory_is_forgotten_only_if_the_user_approves() {
    let project = Project::with(&[]);
    for text in ["Likes tabs", "Likes tea"] {
        project.run(&["memories", "add", text]);
    }
    let forget = |id| call("remember", json!({"forget": id}));
    let model = Mock::saying([forget(1), forget(2), say("Noted.")]);
    let mut terminal = Terminal::chat(&project, &model);
    assert_has(&terminal.press("Go\r", "[n]o: "), &["forget: Likes tabs"]);
    terminal.press("n\r", "forget: Likes tea");
    terminal.press("", "[n]o: ");
    terminal.enter("y\r", "deleted memory 2");
    let left = project.run(&["memories", "--json"]).json();
    assert_eq!((&left[0]["text"], left.get(1)), (&json!("Likes tabs"), None));
}

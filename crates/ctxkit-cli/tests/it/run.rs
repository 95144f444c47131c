//! `ctxkit run`.

use ctxkit::{Reply, Stop, ToolCall};
use serde_json::json;

use crate::{
    binary::Ran,
    project::{Mock, Project, assert_has, assert_lacks, assert_refused, call, say},
};

fn write_note() -> Reply {
    call("write", json!({"path": "note.txt", "content": "hello"}))
}

#[test]
fn every_provider_completes_a_tool_round_trip() {
    for provider in ["anthropic", "openai", "openai-chat", "gemini", "ollama"] {
        let project = Project::with(&[("a.txt", "the answer is 42")]);
        let look = [
            ctxkit::Block::text("Looking."),
            ToolCall::new("1", "read", r#"{"path":"a.txt"}"#).into(),
        ];
        let model = Mock::saying([Reply::new(look), say("It is 42.")]);
        let name = format!("{provider}/model");
        let mut command =
            project.command(&["run", "Read it", "-m", &name, "--base-url", model.server.url()]);
        command.args(["--key-env", "MOCK_KEY"]).env("MOCK_KEY", "sk-test");
        let ran = Ran::from(command.output().unwrap());
        assert_eq!(
            (ran.code, &*ran.stdout),
            (Some(0), "It is 42.\n"),
            "{provider}: {}",
            ran.stderr
        );
        assert_has(&ran.stderr, &["→ read a.txt", &project.last_thread()]);
        assert_has(&model.read(1), &["the answer is 42"]);
    }
}

#[test]
fn the_prompt_and_attachments_can_come_from_standard_input() {
    let (project, model) =
        (Project::with(&[]), Mock::saying([say("One."), say("Two."), say("Three.")]));
    project.pipe(&model, &["run"], "\u{feff}Say\r\nhello\r\n");
    assert_eq!(model.requests()[0].messages.last().unwrap().text(), "Say\nhello");
    let utf16: Vec<u8> = "\u{feff}Grüße".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.pipe(&model, &["run", "-"], utf16);
    assert_has(&model.read(1), &["Grüße"]);
    project.pipe(&model, &["run", "Why?", "--attach", "-"], "error: out of cheese");
    assert_has(&model.read(2), &["Why?", "standard input", "out of cheese"]);
}

#[test]
fn a_pipe_is_attached_without_being_asked_for_but_an_empty_one_is_not() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("One."), say("Two.")]));
    project.pipe(&model, &["run", "Why?"], "error: out of cheese");
    assert_has(&model.read(0), &["Why?", "standard input", "out of cheese"]);
    project.pipe(&model, &["run", "Why?"], "");
    assert_lacks(&model.read(1), &["standard input"]);
}

#[test]
fn a_long_pipe_keeps_its_end_the_cut_is_told_and_the_rest_can_be_recalled() {
    let log: String = (1..=900).map(|number| format!("test {number} ... ok\n")).collect();
    let model = Mock::saying([call("recall", json!({"query": "test 450 "})), say("It failed.")]);
    let ran =
        Project::with(&[]).pipe(&model, &["run", "Why?", "-q", "--attach", "-"], log + "FAILED");
    assert_has(&ran.stderr, &["standard input", "too long"]);
    assert_has(&model.read(0), &["test 1 ", "FAILED"]);
    assert_lacks(&model.read(0), &["test 450 "]);
    assert_has(&model.read(1), &["test 450 ... ok"]);
}

#[test]
fn problems_says_that_there_is_no_editor() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("Which?")]));
    assert_has(&project.run_on(&model, &["run", "Fix @problems"]).stderr, &["no editor"]);
    assert_lacks(&model.read(0), &["no problems"]);
}

#[test]
fn in_a_package_trust_names_the_repository_and_only_root_widens_the_file_tools() {
    let files = [("AGENTS.md", "Use tabs."), ("shared.txt", "common ground"), ("app/a.txt", "")];
    let project = Project::with(&files);
    crate::review::commit_all(&project, ".");
    let root = project.path("").canonicalize().unwrap();
    let run = |flags: &[&str]| {
        let read = call("read", json!({"path": root.join("shared.txt")}));
        let model = Mock::saying([read, say("Done.")]);
        let mut command = project.command_on(&model, &["run", "Read", "--trust"]);
        let ran = Ran::from(command.args(flags).current_dir(root.join("app")).output().unwrap());
        (ran, model)
    };
    let (ran, model) = run(&[]);
    assert_has(&ran.stderr, &[&format!("trusting the rules and skills in {}\n", root.display())]);
    assert_has(&model.read(1), &["Use tabs."]);
    assert_lacks(&model.read(1), &["common ground"]);
    assert_has(&run(&["--root", ".."]).1.read(1), &["Use tabs.", "common ground"]);
    assert_refused(&run(&["--root", "../.git"]).0, &["does not hold the current folder"]);
}

#[test]
fn a_pipe_that_stays_open_and_silent_does_not_hang_an_unattended_run() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("Hi.")]));
    let mut command = project.command_on(&model, &["run", "Hello"]);
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!(ran.stdout, "Hi.\n");
    assert_has(&ran.stderr, &["going on without standard input", "--attach -"]);
}

#[test]
fn an_image_is_attached_and_other_binary_files_are_refused() {
    let (project, model) = (Project::with(&[("a.bin", "a\0b")]), Mock::saying([say("A dot.")]));
    let gif = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x01D\0;";
    std::fs::write(project.path("shot.png"), gif).unwrap();
    project
        .run_on(&model, &["run", "What is it?", "--attach", "shot.png"])
        .stdout
        .find("A dot.")
        .unwrap();
    let blocks = &model.requests()[0].messages[0].blocks;
    assert_eq!(blocks.iter().flat_map(ctxkit::Block::images).count(), 1);
    let ran = project.run_on(&model, &["run", "And this?", "--attach", "a.bin"]);
    assert_refused(&ran, &["a.bin", "binary", "PNG"]);
}

#[test]
fn the_user_is_told_of_an_image_that_is_too_large_to_send() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("Which?")]));
    std::fs::write(project.path("wide.gif"), b"GIF89a\xff\xff\x01\0\x80\0\0\0\0\0").unwrap();
    let ran = project.run_on(&model, &["run", "What is it?", "-q", "--attach", "wide.gif"]);
    assert_has(&ran.stderr, &["an image is left out"]);
}

#[test]
fn the_default_system_prompt_gives_way_to_the_user() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("Hi.")]));
    project.run_on(&model, &["run", "Explain at length"]);
    assert_has(&model.read(0), &["whatever the user or the project's rules ask for comes first"]);
}

#[test]
fn a_memory_that_a_subagent_proposes_reaches_the_user() {
    let model = Mock::saying([
        call("task", json!({"description": "Learn", "prompt": "Learn the style."})),
        call("remember", json!({"text": "Likes tabs"})),
        say("Learnt."),
        say("Done."),
    ]);
    let report = Project::with(&[]).run_on(&model, &["run", "Go", "--json"]).json();
    assert_eq!(report["proposed_memories"], json!(["Likes tabs"]));
}

#[test]
fn the_rules_of_a_folder_are_read_before_the_first_write_there() {
    let project = Project::with(&[("server/AGENTS.md", "Start each file with a licence.")]);
    let write = |content| call("write", json!({"path": "server/main.py", "content": content}));
    let model = Mock::saying([write("pass"), write("# Licence\npass"), say("Done.")]);
    let ran = project.run_on(&model, &["run", "Write", "--trust", "--allow", "write"]);
    assert_has(&ran.stderr, &["new rules come first: write server/main.py"]);
    assert_has(&model.read(1), &["Nothing was changed", "Start each file with a licence."]);
    assert_eq!(
        (ran.code, project.read("server/main.py").unwrap()),
        (Some(0), "# Licence\npass".into())
    );
}

#[cfg(unix)]
#[test]
fn control_characters_in_a_files_name_or_in_a_compacted_body_are_escaped() {
    let (name, text) = ("a\u{1b}[2J\nb.json", "x\u{9b}2J\u{202e}y");
    let body = json!([{"role": "user", "content": text}, {"role": "assistant", "content": "Hi."}]);
    let project = Project::with(&[(name, &body.to_string())]);
    let run = |args: &[&str]| {
        let mut command = project.program(env!("CARGO_BIN_EXE_ctxkit"));
        let ran = Ran::from(command.args(args).arg(name).output().unwrap());
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        assert_lacks(&format!("{}{}", ran.stdout, ran.stderr), &["\u{1b}", "\u{9b}", "\u{202e}"]);
        ran
    };
    assert_has(&run(&["inspect"]).stdout, &[r"a\u{1b}[2J\nb.json"]);
    assert_has(&run(&["replay"]).stdout, &[r"a\u{1b}[2J\nb.json"]);
    run(&["replay", "--requests", "openai-chat"]);
    assert_eq!(run(&["compact", "--window", "8000"]).json()[0]["content"], text);
}

#[test]
fn a_prompt_that_is_empty_binary_or_above_32_mib_is_refused() {
    let (project, model) = (Project::with(&[]), Mock::saying([]));
    assert_refused(&project.pipe(&model, &["run"], " \n"), &["empty"]);
    assert_refused(&project.pipe(&model, &["run"], "a\0b"), &["not text"]);
    assert_refused(
        &project.pipe(&model, &["run"], vec![b'a'; (32 << 20) + 1]),
        &["above the limit of 32"],
    );
}

#[test]
fn without_a_terminal_a_write_is_denied_the_flag_is_named_and_the_status_is_4() {
    let (project, model) = (Project::with(&[]), Mock::saying([write_note(), say("I could not.")]));
    let ran = project.run_on(&model, &["run", "Write", "--json", "--allow", "browse,execute"]);
    let report = ran.denied_json();
    assert_eq!((&report["denied"], project.read("note.txt")), (&json!(["write"]), None));
    assert_eq!((&report["outcome"], &report["text"]), (&json!("denied"), &json!("I could not.")));
    assert_has(&ran.stderr, &["--allow write"]);
    assert_has(&model.read(1), &["--allow write"]);
}

#[test]
fn an_allowed_write_is_made_and_reported() {
    let (project, model) = (Project::with(&[]), Mock::saying([write_note(), say("Done.")]));
    let report = project.run_on(&model, &["run", "Write", "--json", "--allow", "write"]).json();
    assert_eq!(project.read("note.txt").unwrap(), "hello");
    assert_eq!((&report["outcome"], &report["text"]), (&json!("done"), &json!("Done.")));
    assert_eq!(
        (&report["changed"], &report["thread"]),
        (&json!(["note.txt"]), &json!(project.last_thread()))
    );
    assert!(report["usage"]["prompt"].as_u64().unwrap() > 0);
}

#[test]
fn a_run_that_fails_still_reports_what_it_changed() {
    let (project, model) = (Project::with(&[]), Mock::saying([write_note()]));
    let ran = project.run_on(&model, &["run", "Write", "--json", "--allow", "write"]);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, &report["outcome"]), (Some(1), &json!("failed")));
    assert_eq!(report["changed"], json!(["note.txt"]));
}

#[test]
fn a_limit_stops_the_run_and_the_thread_goes_on_later() {
    let (project, model) =
        (Project::with(&[]), Mock::saying([call("list", json!({})), say("Empty.")]));
    let stopped = project.run_on(&model, &["run", "Look", "--max-steps", "1", "--quiet"]);
    let id = project.last_thread();
    assert_refused(&stopped, &["--max-steps", &format!("--thread {id}")]);
    assert_eq!(project.run_on(&model, &["run", "--thread", &id[..10]]).stdout, "Empty.\n");
    let requests = model.requests();
    assert!(requests[1].messages.starts_with(&requests[0].messages));
    assert_eq!(
        (&requests[1].system, &requests[1].tools),
        (&requests[0].system, &requests[0].tools)
    );
}

#[test]
fn an_answer_that_is_cut_off_is_printed_and_is_no_success() {
    let (project, model) =
        (Project::with(&[]), Mock::saying([say("First,").with_stop(Stop::Length)]));
    let ran = project.run_on(&model, &["run", "Explain"]);
    assert_eq!((ran.code, &*ran.stdout), (Some(1), "First,\n"));
    assert_has(&ran.stderr, &["cut off"]);
}

#[test]
fn rules_instruct_the_model_only_in_a_trusted_folder() {
    let project = Project::with(&[("AGENTS.md", "Use tabs.")]);
    let model = Mock::saying([say("Hi."), say("Hi.")]);
    assert_has(&project.run_on(&model, &["run", "Hello"]).stderr, &["AGENTS.md", "--trust"]);
    assert_lacks(&model.read(0), &["Use tabs."]);
    project.run_on(&model, &["run", "Hello", "--trust", "--system", "Be a pirate."]);
    assert_has(&model.read(1), &["Use tabs.", "Be a pirate."]);
}

#[test]
fn a_proposed_memory_is_not_saved_without_the_user() {
    let project = Project::with(&[]);
    let model = Mock::saying([call("remember", json!({"text": "Likes tabs"})), say("Noted.")]);
    let ran = project.run_on(&model, &["run", "I like tabs", "--json", "--allow", "all"]);
    assert_eq!(ran.json()["proposed_memories"], json!(["Likes tabs"]));
    assert_eq!(project.run(&["memories", "--json"]).json(), json!([]));
}

#[test]
fn control_sequences_never_reach_the_terminal() {
    const HOSTILE: &str = "a\u{1b}]0;title\u{7}\u{9b}2J\r\u{202e}b";
    let project = Project::with(&[("a.txt", HOSTILE)]);
    let script = || {
        let calls =
            [("read", "path", HOSTILE), ("read", "path", "a.txt"), ("remember", "text", HOSTILE)];
        calls
            .map(|(tool, name, value)| call(tool, json!({name: value})))
            .into_iter()
            .chain([say(HOSTILE)])
    };
    let model = Mock::saying(script().chain(script()).chain(script()));
    let as_json = project.run_on(&model, &["run", HOSTILE, "--json"]);
    assert_eq!(as_json.json()["text"], HOSTILE);
    let id = project.last_thread();
    for ran in [
        as_json,
        project.run_on(&model, &["run", "Go"]),
        project.pipe(&model, &["chat"], "Go\n"),
        project.run(&["threads", "show", &id, "--full"]),
        project.run(&["threads", "list"]),
        project.run(&["memories", "add", HOSTILE]),
        project.run(&["explain", "--message", "@a.txt", "--text"]),
    ] {
        assert_has(&ran.stdout, &["title"]);
        assert_lacks(&(ran.stdout + &ran.stderr), &["\u{1b}", "\u{7}", "\u{9b}", "\r", "\u{202e}"]);
    }
}

#[test]
fn a_missing_key_names_its_variable() {
    let (project, model) = (Project::with(&[]), Mock::saying([]));
    for (name, variable) in
        [("anthropic/model", "ANTHROPIC_API_KEY"), ("gemini/model", "GEMINI_API_KEY")]
    {
        let ran = project.run(&["run", "Hi", "-q", "-m", name, "--base-url", model.server.url()]);
        assert_refused(&ran, &[variable, "--key-env"]);
    }
}

#[test]
fn an_unreachable_server_is_named() {
    // Bound and not listening, so that it refuses and no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let args =
        ["run", "Hi", "-q", "-m", "ollama/model", "--base-url", &format!("http://{address}")];
    assert_refused(&Project::with(&[]).run(&args), &[&address]);
}

#[test]
fn an_unknown_model_or_thread_gets_one_line_of_advice() {
    let (project, model) = (Project::with(&[]), Mock::saying([]));
    let on = |name| {
        let mut command =
            project.command(&["run", "Hi", "-q", "-m", name, "--base-url", model.server.url()]);
        Ran::from(
            command.args(["--key-env", "MOCK_KEY"]).env("MOCK_KEY", "sk-test").output().unwrap(),
        )
    };
    assert_refused(&on("ollama/other"), &["ollama pull other"]);
    assert_refused(&on("gemini/other"), &["--window"]);
    assert_eq!(on("model").code, Some(2));
    assert_has(&on("nobody/model").stderr, &["PROVIDER/NAME", "openai-chat"]);
    for id in ["T-0123456789", "../etc/passwd"] {
        assert_refused(&project.run_on(&model, &["run", "--thread", id]), &[id, "threads list"]);
    }
}

#[test]
fn a_message_that_cannot_fit_says_what_to_do() {
    let (project, model) = (Project::with(&[]), Mock::with_window(2_048, []));
    let ran = project.run_on(&model, &["run", &"word ".repeat(3_000), "-q", "--tools", "none"]);
    assert_refused(&ran, &["the request needs", "larger window"]);
}

//! `ctxkit serve` and `ctxkit wrap`. What the proxy does to requests is tested in its own crate.

use std::{
    fs,
    io::{BufRead as _, BufReader, Read as _, Write as _},
    net::TcpStream,
    os::unix::fs::PermissionsExt as _,
    process::{Child, Command, Stdio},
};

use ctxkit::{Limits, Reply};
use ctxkit_testkit::{Scripted, Server, Strict};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::binary::{Folder, Ran};

const CHAT: &str = r#"{"model":"model","messages":[{"role":"user","content":"Hi"}]}"#;

fn provider() -> Server {
    let llm = Scripted::new(Limits::new(8_000).unwrap(), [Reply::new(["Hello."])]);
    Server::start(Strict::new(llm)).unwrap()
}

fn send(url: &str, start: &str, body: &str) -> String {
    let mut socket = TcpStream::connect(url.trim().trim_start_matches("http://")).unwrap();
    let headers = format!("host: localhost\r\nconnection: close\r\ncontent-length: {}", body.len());
    write!(socket, "{start} HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    response
}

fn terminate(child: Child) -> Ran {
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();
    child.wait_with_output().unwrap().into()
}

/// `ctxkit wrap` around a shell script of this name, with `provider` as the agent's own gateway.
fn wrap(folder: &Folder, provider: &Server, name: &str, script: &str) -> Command {
    let mut command = folder.command(&format!("wrap --data-dir data -- ./{name} --own"));
    let path = command.get_current_dir().unwrap().join(name);
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    command.env("OPENAI_BASE_URL", format!("{}/v1", provider.url()));
    command.env_remove("ENABLE_TOOL_SEARCH").stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[test]
fn serve_relays_requests_until_it_is_told_to_stop() {
    let (folder, provider) = (Folder::with(&[]), provider());
    let arguments =
        format!("serve --port 0 --window 8000 --data-dir data --upstream {}", provider.url());
    let mut child = folder.command(&arguments).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next().unwrap();
    let url = first.split([' ', ';']).find(|word| word.starts_with("http://127.0.0.1:")).unwrap();

    assert!(send(url, "POST /v1/chat/completions", CHAT).contains("Hello."));
    assert!(send(url, "GET /ctxkit/report.json", "").contains(r#""requests":1"#));
    assert_eq!(terminate(child).code, Some(0));
    assert!(lines.next().unwrap().contains("1 request: "));
}

#[test]
fn serve_names_a_setting_that_cannot_work() {
    let folder = Folder::with(&[("file", "")]);
    let ran = folder.run("serve --data-dir data --upstream localhost:1");
    assert!(ran.refusal().contains("`upstream` must be a URL"));
    assert!(folder.run("serve --data-dir file").refusal().contains("cannot keep its state: file"));
}

#[test]
fn wrap_keeps_the_agents_gateway_passes_on_a_signal_and_prints_the_cost() {
    let (folder, provider) = (Folder::with(&[]), provider());
    let script = "trap 'exit 7' TERM; echo $ANTHROPIC_BASE_URL; while :; do sleep 0.05; done";
    let mut child = wrap(&folder, &provider, "agent", script).spawn().unwrap();
    let mut url = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut url).unwrap();

    assert!(send(&url, "POST /v1/chat/completions", CHAT).contains("Hello."));
    assert!(send(&url, "GET /ctxkit/", "").starts_with("HTTP/1.1 401"));
    let ran = terminate(child);
    assert_eq!(ran.code, Some(7));
    assert!(ran.stderr.contains("1 request: "), "{}", ran.stderr);
}

#[test]
fn wrap_ends_with_the_status_that_a_shell_would_give() {
    let (folder, provider) = (Folder::with(&[]), provider());
    for (script, status) in [("exit 0", 0), ("exit 3", 3), ("kill -KILL $$", 137)] {
        let output = wrap(&folder, &provider, "agent", script).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
    }
    assert_eq!(folder.run("wrap --data-dir data -- ./missing").code, Some(127));
}

#[test]
fn wrap_gives_claude_code_tool_search_and_a_config_that_is_then_deleted() {
    let (folder, provider) = (Folder::with(&[]), provider());
    let script =
        r#"echo $ENABLE_TOOL_SEARCH $2; echo ${1#--mcp-config=}; cat "${1#--mcp-config=}""#;
    let ran = Ran::from(wrap(&folder, &provider, "claude", script).output().unwrap());
    let lines: Vec<_> = ran.stdout.lines().collect();
    assert_eq!(lines[0], "true --own");
    assert!(!fs::exists(lines[1]).unwrap());
    let config: Value = serde_json::from_str(lines[2]).unwrap();
    assert!(config["mcpServers"]["ctxkit"]["url"].as_str().unwrap().ends_with("/ctxkit/mcp"));
}

#[test]
fn wrap_keeps_what_opencode_was_already_told() {
    let (folder, provider) = (Folder::with(&[]), provider());
    let mut command = wrap(&folder, &provider, "opencode", r#"echo "$OPENCODE_CONFIG_CONTENT""#);
    command.env("OPENCODE_CONFIG_CONTENT", r#"{"mcp": {"mine": {"enabled": true}}}"#);
    let config = Ran::from(command.output().unwrap()).json();
    assert!(config["mcp"]["mine"]["enabled"] == true && config["mcp"]["ctxkit"].is_object());
}

use std::{fs, time::Duration};

use ctxkit_assemble::{Found, McpConfig, McpTransport};

fn read(text: &str) -> Found<McpConfig> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mcp.json"), text).unwrap();
    McpConfig::read(folder.path().join("mcp.json"))
}

fn names(text: &str) -> Vec<String> {
    let found = read(text);
    assert_eq!(found.diagnostics, [], "{text}");
    found.items.into_iter().map(|server| server.name).collect()
}

#[test]
fn servers_are_found_under_each_programs_wrapper_and_among_comments() {
    for text in [
        r#"{"a": {"command": "x"}}"#,
        r#"{"theme": "dark", "mcpServers": {"a": {"command": "x"}}}"#,
        r#"{"inputs": [], "servers": {"a": {"type": "stdio", "command": "x"}}}"#,
        r#"{"mcp": {"servers": {"a": {"httpUrl": "http://localhost/mcp"}}}}"#,
        "\u{feff}// Ours.\r\n{/* one */ \"a\": {\"Command\": \"x\",},\r\n}",
    ] {
        assert_eq!(names(text), ["a"], "{text}");
    }
    assert_eq!(names(r#"{"servers": {"command": "x"}}"#), ["servers"]);
}

#[test]
fn a_disabled_server_is_left_out() {
    let text = r#"{
        "a": {"command": "x", "disabled": true},
        "b": {"command": "x", "disabled": false},
        "c": {"enabled": false}
    }"#;
    assert_eq!(names(text), ["b"]);
}

#[test]
fn excluded_tools_the_folder_and_the_timeout_are_read() {
    let text = r#"{
        "a": {"command": "x", "exclude_tools": ["rm"], "cwd": "db", "timeout": 30000},
        "b": {"command": "x", "disabledTools": ["rm"], "timeout": "30"}
    }"#;
    let servers = read(text).items;
    assert!(
        matches!(&servers[0].transport, McpTransport::Stdio { cwd: Some(it), .. } if it == "db")
    );
    for server in [&servers[0], &servers[1]] {
        assert_eq!(server.exclude_tools, ["rm"]);
        assert_eq!(server.timeout, Some(Duration::from_secs(30)));
    }
}

#[test]
fn what_cannot_be_obeyed_is_named() {
    for (text, is_skipped, cause) in [
        ("{\n\"a\": {\"command\" \"x\"}}", true, "mcp.json:2: invalid JSON"),
        (r#"{"a": {"command": "x", "disabled": "yes"}}"#, true, "`disabled`: invalid type"),
        (r#"{"a": {"command": "x", "timeout": -1}}"#, true, "above zero"),
        (r#"{"a": {"command": "x", "timeout": 1800}}"#, false, "read as milliseconds"),
        (r#"{"a": {"command": "x", "excludedTools": []}}"#, false, "`excludedTools`, which is"),
    ] {
        let found = read(text);
        assert!(found.diagnostics[0].to_string().contains(cause), "{found:?}");
        assert_eq!((found.items.is_empty(), found.unread.len() == 1), (is_skipped, is_skipped));
    }
    assert_eq!(McpConfig::read("no-such-file.json").unread[0].path, "no-such-file.json");
}

use std::{path::Path, time::Duration};

use ctxkit_core::ToolContext;
use ctxkit_tools::{McpError, McpServer};
use serde_json::json;

use crate::{
    assert_fails, call, ok,
    process::{assert_all_end, written},
};

pub(crate) const SCRIPT: &str = include_str!("server.sh");
/// Where each tool is in the list.
const DIE: usize = 0;
const ENV: usize = 1;
const HANG: usize = 2;

fn server(folder: &Path) -> McpServer {
    McpServer::stdio("sh", "sh", ["-c", SCRIPT]).with_folder(folder)
}

#[tokio::test]
async fn a_program_gets_only_the_variables_that_it_is_given_and_ends_at_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let connection = server(folder.path()).with_env("GIVEN", "yes").connect().await.unwrap();
    assert_eq!(ok(call(&connection.tools()[ENV], json!({})).await), "yes unset");
    assert_fails(call(&connection.tools()[ENV], json!([])).await, "invalid arguments");
    connection.shutdown().await;
    assert_all_end(folder.path()).await;
}

#[tokio::test]
async fn a_program_lives_as_long_as_any_of_its_tools() {
    let folder = tempfile::tempdir().unwrap();
    let tool = server(folder.path()).connect().await.unwrap().tools().remove(ENV);
    ok(call(&tool, json!({})).await);
    drop(tool);
    assert_all_end(folder.path()).await;
}

#[tokio::test]
async fn a_dead_server_gives_its_status_and_last_words() {
    let folder = tempfile::tempdir().unwrap();
    let connection = server(folder.path()).connect().await.unwrap();
    let cause = "`sh` has stopped: the connection is closed (exit status: 7)\nout of memory";
    assert_fails(call(&connection.tools()[DIE], json!({})).await, cause);
    assert_fails(call(&connection.tools()[ENV], json!({})).await, cause);
    assert!(!connection.is_running());
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let error = async |server: McpServer| server.connect().await.unwrap_err();
    let missing = error(McpServer::stdio("a", "./no-such-program", [""])).await;
    assert!(missing.to_string().contains("`a`: ./no-such-program"), "{missing}");
    let failing = error(McpServer::stdio("a", "sh", ["-c", "echo no key >&2"])).await;
    assert!(failing.to_string().ends_with("no key"), "{failing}");
    let silent = McpServer::stdio("a", "sleep", ["60"]).with_timeout(Duration::from_millis(50));
    assert!(matches!(error(silent).await, McpError::TimedOut { .. }));
}

#[tokio::test]
async fn the_server_is_told_of_a_cancelled_call_and_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let tools = server(folder.path()).connect().await.unwrap().tools();
    let context = ToolContext::default();
    let (output, ()) = tokio::join!(tools[HANG].call("{}", context.clone()), async {
        written(&folder.path().join("hanging")).await;
        context.cancel.cancel();
    });
    assert_fails(output, "cancelled");
    written(&folder.path().join("cancelled")).await;
    ok(call(&tools[ENV], json!({})).await);
}

#[tokio::test]
async fn a_call_that_takes_too_long_is_given_up() {
    let folder = tempfile::tempdir().unwrap();
    let tools = server(folder.path()).connect().await.unwrap().tools();
    tokio::time::pause();
    assert_fails(call(&tools[HANG], json!({})).await, "did not answer within 60s");
}

use std::{path::Path, time::Duration};

use ctxkit_core::{Access, ToolContext};
use ctxkit_tools::{Catalog, McpError, McpServer, Secrets};
use serde_json::json;

use crate::{
    assert_fails, call, ok,
    process::{as_host, assert_all_end, assert_ends_with_its_host, written},
};

pub(crate) const SCRIPT: &str = include_str!("server.sh");
/// Where each tool is in the list.
const DIE: usize = 0;
const ENV: usize = 1;
const FINISH: usize = 2;
const GARBLE: usize = 3;
const HANG: usize = 5;
const ORPHAN: usize = 6;
const TICK: usize = 7;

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

#[tokio::test]
async fn a_call_that_reports_progress_outlasts_the_timeout() {
    let folder = tempfile::tempdir().unwrap();
    let tools = server(folder.path()).connect().await.unwrap().tools();
    let (output, ()) = tokio::join!(call(&tools[HANG], json!({})), async {
        written(&folder.path().join("hanging")).await;
        for _ in 0..7 {
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(10)).await;
            tokio::time::resume();
            ok(call(&tools[TICK], json!({})).await);
        }
        ok(call(&tools[FINISH], json!({})).await);
    });
    assert_eq!(ok(output), "finished");
}

#[tokio::test]
async fn a_server_that_dies_while_its_child_holds_its_output_gives_the_real_cause() {
    let folder = tempfile::tempdir().unwrap();
    let tools = server(folder.path()).connect().await.unwrap().tools();
    assert_fails(call(&tools[ORPHAN], json!({})).await, "(exit status: 8)\nlost the database");
}

#[tokio::test]
async fn a_reply_that_does_not_parse_fails_its_call_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let tools = server(folder.path()).connect().await.unwrap().tools();
    for (shape, quoted) in [("nan", r#""ratio":NaN"#), ("other", r#""error":"oops""#)] {
        let output = call(&tools[GARBLE], json!({"shape": shape})).await;
        assert!(output.text().contains(quoted), "{output:?}");
        assert_fails(output, "its reply does not parse");
    }
    ok(call(&tools[ENV], json!({})).await);
}

#[tokio::test]
async fn a_server_that_stays_after_its_input_closes_gets_sigterm_first() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("trap 'echo >cleaned; exit' TERM\n{SCRIPT}\nwait");
    let server = McpServer::stdio("sh", "sh", ["-c", &script]).with_folder(folder.path());
    server.connect().await.unwrap().shutdown().await;
    assert!(folder.path().join("cleaned").exists());
}

#[tokio::test]
async fn no_server_outlives_its_host() {
    assert_ends_with_its_host(async |folder| {
        let inner = folder.join("server");
        std::fs::create_dir(&inner).unwrap();
        let script = format!("trap '' TERM\n{SCRIPT}\nwait");
        let server = McpServer::stdio("sh", "sh", ["-c", &script]).with_folder(&inner);
        let _connection = server.connect().await.unwrap();
        std::fs::rename(inner.join("pids"), folder.join("pids")).unwrap();
        std::future::pending().await
    })
    .await;
}

#[tokio::test]
async fn a_server_gets_no_secret_unless_it_is_named_and_none_is_shown() {
    as_host(&[("A_TOKEN", "a-0123456789")], async || {
        let folder = tempfile::tempdir().unwrap();
        let seen = async |server: McpServer| {
            ok(call(&server.connect().await.unwrap().tools()[ENV], json!({})).await)
        };
        let server = server(folder.path());
        assert_eq!(seen(server.clone()).await, " unset");
        let passing = Secrets::new().passing(["A_TOKEN"]);
        assert_eq!(seen(server.clone().with_secrets(passing)).await, " unseta-0123456789");
        assert_eq!(
            seen(server.with_env("GIVEN", "a-0123456789")).await,
            "[A_TOKEN withheld] unset"
        );
    })
    .await;
}

#[tokio::test]
async fn a_servers_instructions_come_with_its_first_result() {
    let folder = tempfile::tempdir().unwrap();
    let connection = server(folder.path()).connect().await.unwrap();
    let pin = connection.instructions().unwrap();
    assert!(pin.text.contains("Ask env first."));
    assert_eq!(call(&connection.tools()[ENV], json!({})).await.effects.pins, [pin]);
}

#[tokio::test]
async fn a_catalog_follows_a_server_whose_tools_change() {
    let folder = tempfile::tempdir().unwrap();
    let connection = server(folder.path()).connect().await.unwrap();
    let catalog = Catalog::new(None::<ctxkit_core::FnTool>).with_servers([connection]);
    let [grow, more] = &catalog.showing(["sh__grow"])[..] else { panic!() };
    let extra = json!({"name": "sh__extra"});
    assert_fails(call(more, extra.clone()).await, "there is no tool");
    assert!(ok(call(grow, json!({})).await).contains(r#"New or different: ["sh__extra"]"#));
    let target = more.target(&extra.to_string());
    assert_eq!((&*target.name, target.access), ("sh__extra", Access::Execute));
    assert!(ok(call(more, json!({"search": "extra"})).await).contains("sh__extra"));
    assert_eq!(ok(call(more, extra).await), "extra ran");
}

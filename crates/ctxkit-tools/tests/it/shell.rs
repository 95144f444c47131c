use std::{path::Path, sync::Arc, time::Duration};

use ctxkit_core::{Access, FnTool, ToolContext, ToolOutput};
use ctxkit_tools::{Secrets, Shell};
use serde_json::{Value, json};

use crate::{
    assert_fails, call, ok,
    process::{as_host, assert_ends, assert_ends_with_its_host, written},
};

/// Starts a grandchild that would outlive its shell.
const SPAWN: &str = "sleep 60 & echo started; echo $! > pid";

async fn run(shell: &Shell, command: &str) -> ToolOutput {
    call(&shell.tool(), json!({"command": command})).await
}

async fn assert_grandchild_ends(folder: &Path) {
    assert_ends(&written(&folder.join("pid")).await).await;
}

#[tokio::test]
async fn both_outputs_come_in_order_and_there_is_no_input() {
    let shell = Shell::new(".");
    assert_eq!(ok(run(&shell, "echo a; echo b >&2; cat; echo c").await), "a\nb\nc\n");
    assert_fails(run(&shell, "echo no; exit 3").await, "no\n[The command failed: exit status: 3.]");
    assert_fails(run(&Shell::new("no-such-folder"), "true").await, "no-such-folder");
}

#[tokio::test]
async fn output_is_whole_up_to_the_limit_and_then_keeps_its_head_and_tail() {
    const LIMIT: usize = 8 * 1024 * 1024;
    let print = |count| format!("printf start; head -c {count} /dev/zero | tr '\\0' x; printf end");
    assert_eq!(ok(run(&Shell::new("."), &print(LIMIT - 8)).await).len(), LIMIT);
    let text = ok(run(&Shell::new("."), &print(LIMIT - 7)).await);
    assert!(text.starts_with("start") && text.ends_with("end") && text.contains("[1 bytes are"));
}

#[tokio::test]
async fn a_progress_bar_leaves_its_last_state_and_the_warning_within_it() {
    let command = r"for n in $(seq 2000); do
        printf '\r\033[K\033[32m[=====>    ]\033[0m %s/2000' $n
        [ $n != 1000 ] || printf '\r\033[Kwarning: old lock file\n'
    done";
    let text = ok(run(&Shell::new("."), command).await);
    assert_eq!(text, "warning: old lock file\n[=====>    ] 2000/2000");
}

#[tokio::test]
async fn binary_output_becomes_a_note_and_the_text_around_it_stays() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a"), (0..=255).cycle().take(51_200).collect::<Vec<u8>>())
        .unwrap();
    let shell = Shell::new(folder.path());
    let text = ok(run(&shell, "echo before; cat a; echo; echo after").await);
    assert!(text.starts_with("before\n[51201 bytes are not") && text.ends_with("]\nafter\n"));
    assert_eq!(ok(run(&shell, r"printf 'Herr M\374ller'").await), "Herr M\u{fffd}ller");
}

#[tokio::test]
async fn a_command_gets_no_secret_unless_it_is_named_and_none_is_shown() {
    let variables = [
        ("AWS_SECRET_ACCESS_KEY", "aws-0123456789"),
        ("ANTHROPIC_AUTH_TOKEN", "ant-0123456789"),
        ("NPM_TOKEN", "npm-0123456789"),
    ];
    as_host(&variables, async || {
        let command = "echo ${AWS_SECRET_ACCESS_KEY-no} ${ANTHROPIC_AUTH_TOKEN-no} ${NPM_TOKEN-no}";
        assert_eq!(ok(run(&Shell::new("."), command).await), "no no no\n");
        let secrets = Secrets::new().passing(["NPM_TOKEN", "ANTHROPIC_AUTH_TOKEN"]);
        let shell = Shell::new(".").with_secrets(secrets);
        assert_eq!(ok(run(&shell, command).await), "no no npm-0123456789\n");
        let coloured = r"printf 'aws-\033[31m0123456789'";
        assert_eq!(ok(run(&shell, coloured).await), "[AWS_SECRET_ACCESS_KEY withheld]");
    })
    .await;
}

#[tokio::test]
async fn a_guarded_tool_shows_no_secret_and_cannot_write_a_placeholder_over_one() {
    as_host(&[("DB_PASSWORD", "db-0123456789")], async || {
        let tool = |access| {
            let tool = FnTool::new("t", "", async |_: Value, _| "password: db-0123456789");
            Secrets::new().guard(Arc::new(tool.with_access(access)))
        };
        let shown = ok(call(&tool(Access::Read), json!({})).await);
        assert_eq!(shown, "password: [DB_PASSWORD withheld]");
        assert_fails(call(&tool(Access::Write), json!({"content": shown})).await, "would destroy");
    })
    .await;
}

#[tokio::test]
async fn a_command_that_times_out_can_remove_its_lock_file() {
    let folder = tempfile::tempdir().unwrap();
    let shell = Shell::new(folder.path()).with_timeout(Duration::from_secs(1));
    let command = "trap 'rm lock; echo cleaned; exit' TERM; touch lock; sleep 60 & wait";
    assert_fails(run(&shell, command).await, "cleaned\n[The command was stopped");
    assert!(!folder.path().join("lock").exists());
}

#[tokio::test]
async fn no_command_outlives_its_host_even_if_it_ignores_sigterm() {
    let command = "trap '' TERM; sleep 60 & echo $$ $! > pids; wait";
    assert_ends_with_its_host(async |folder| _ = run(&Shell::new(folder), command).await).await;
}

#[tokio::test]
async fn named_variables_are_kept_from_the_command() {
    let command = "echo ${CARGO_PKG_NAME-unset}";
    assert_eq!(ok(run(&Shell::new("."), command).await), "ctxkit-tools\n");
    assert_eq!(ok(run(&Shell::new(".").without_env(["CARGO_PKG_NAME"]), command).await), "unset\n");
}

#[tokio::test]
async fn a_timeout_kills_the_group_though_it_writes_without_end() {
    let folder = tempfile::tempdir().unwrap();
    let tool = Shell::new(folder.path()).with_max_timeout(Duration::from_secs(1)).tool();
    let arguments =
        json!({"command": format!("{SPAWN}; yes $(seq 100)"), "timeout_seconds": u64::MAX});
    let output = call(&tool, arguments).await;
    assert!(output.text().starts_with("started") && output.text().len() < 9_000_000);
    assert_fails(output, "stopped after 1 seconds");
    assert_grandchild_ends(folder.path()).await;
}

#[tokio::test]
async fn cancelling_kills_the_group_and_keeps_the_output() {
    let folder = tempfile::tempdir().unwrap();
    let (tool, context) = (Shell::new(folder.path()).tool(), ToolContext::default());
    let arguments = json!({"command": format!("{SPAWN}; wait")}).to_string();
    let (output, ()) = tokio::join!(tool.call(&arguments, context.clone()), async {
        written(&folder.path().join("pid")).await;
        context.cancel.cancel();
    });
    assert_fails(output, "started\nThe call was cancelled.");
    assert_grandchild_ends(folder.path()).await;
}

#[tokio::test]
async fn dropping_the_call_kills_the_group() {
    let folder = tempfile::tempdir().unwrap();
    let (shell, pid) = (Shell::new(folder.path()), folder.path().join("pid"));
    let command = format!("{SPAWN}; wait");
    tokio::select! {
        output = run(&shell, &command) => panic!("{output:?}"),
        _ = written(&pid) => {}
    }
    assert_grandchild_ends(folder.path()).await;
}

#[tokio::test]
async fn what_a_command_leaves_running_is_neither_waited_for_nor_left() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(ok(run(&Shell::new(folder.path()), SPAWN).await), "started\n");
    assert_grandchild_ends(folder.path()).await;
}

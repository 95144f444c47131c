//! Leave for a call to run.

use std::{future, time::Duration};

use ctxkit::{Access, Approval, Decision, FnTool, subagents::Outcome, thread::ThreadStore as _};
use futures::future::join;
use tokio::time::timeout;

use super::fixture::*;

/// Allows all but the tool `delete`, and notes what it was asked.
fn approver(asked: &Log<Approval>) -> impl FnMut(Approval) -> future::Ready<Decision> + use<> {
    let asked = asked.clone();
    move |approval| {
        let is_allowed = approval.call.name() != "delete";
        asked.push(approval);
        future::ready(if is_allowed { Decision::Allow } else { Decision::Deny("Not now.".into()) })
    }
}

#[tokio::test]
async fn a_tool_that_needs_an_approver_is_refused_until_the_host_chooses() {
    let llm = script([calls(&["shell"]), text("Done.")]);
    let shell = FnTool::new("shell", "Runs.", async |_: serde_json::Value, _| "ran");
    let builder = agent(&llm).tool(shell.needing_approver());
    let refusal = builder.clone().build().unwrap_err().to_string();
    assert!(refusal.contains("`shell`") && refusal.contains("`allow_all`"), "{refusal}");
    builder.clone().approve(approver(&Log::new())).build().unwrap();
    builder.allow_all().build().unwrap().run("Go.").await.unwrap();
    assert_eq!(results(&last_request(&llm)), ["ran"]);
}

#[tokio::test]
async fn a_denied_call_does_not_run_and_the_model_reads_why() {
    let llm = script([calls(&["delete", "read"]), text("Done.")]);
    let (asked, events) = (Log::new(), Log::new());
    let builder = agent(&llm).tools([giving("delete", "gone"), giving("read", "ok")]);
    let builder = builder.approve(approver(&asked)).on_event(events.observer());
    builder.build().unwrap().run("Go.").await.unwrap();
    let denial = "!The call was denied and did not run. Not now.";
    assert_eq!(results(&last_request(&llm)), [denial, "ok"]);
    assert_eq!(events.labels("Denied"), ["Denied delete"]);
    assert_eq!(events.labels("Calling"), ["Calling read"]);
}

#[tokio::test]
async fn the_approver_learns_what_a_tool_can_do_and_is_not_asked_of_unknown_ones() {
    let (llm, asked) = (script([calls(&["shell", "absent", "recall"]), text("Done.")]), Log::new());
    let builder = agent(&llm).tool(giving("shell", "ok")).approve(approver(&asked));
    builder.build().unwrap().run("Go.").await.unwrap();
    let asked: Vec<_> = asked.all().iter().map(|it| (it.access, it.may_have_run)).collect();
    assert_eq!(asked, [(Access::Execute, false), (Access::Read, false)]);
}

#[tokio::test(start_paused = true)]
async fn an_approval_outlives_the_process_that_asked_for_it() {
    let (llm, disk) = (script([calls(&["delete", "deploy"]), text("Done.")]), Disk::default());
    let tools = [giving("delete", "gone"), giving("deploy", "deployed")];
    let builder = agent(&llm).tools(tools).store(disk.clone());
    let undecided = |approval: Approval| async move {
        if approval.call.name() == "deploy" {
            future::pending::<()>().await;
        }
        Decision::Deny("No.".into())
    };
    let mut first = builder.clone().approve(undecided).build().unwrap();
    timeout(Duration::from_secs(86_400), first.run("Go.")).await.unwrap_err();
    let (loaded, asked) = (disk.load(&id_of(&first)).await.unwrap(), Log::new());
    drop(first);

    let mut second = builder.approve(approver(&asked)).resume(loaded).build().unwrap();
    assert_eq!(second.proceed().await.unwrap().text, "Done.");
    let [approval] = &asked.all()[..] else { panic!("{:?}", asked.all()) };
    assert!(approval.may_have_run && approval.call.name() == "deploy");
    let denial = "!The call was denied and did not run. No.";
    assert_eq!(results(&last_request(&llm)), [denial, "deployed"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_does_not_wait_for_the_approver() {
    let builder = agent(&script([calls(&["a"])])).tool(giving("a", "ok"));
    let mut agent = builder.approve(|_| future::pending()).build().unwrap();
    let handle = agent.handle();
    let user = async {
        sleep(5).await;
        handle.cancel();
    };
    assert_eq!(stopped(join(agent.run("Go."), user).await.0).outcome, Outcome::Cancelled);
    assert_eq!(results(&agent.conversation().thread().view().request().unwrap()), [INTERRUPTED]);
}

//! A run that is killed or interrupted can be resumed.

use std::process::Child;

use ctxkit_testkit::Fault;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::{
    binary::Ran,
    project::{Mock, Project, assert_has, call, say, wait_until},
};

const FLAGS: [&str; 3] = ["--shell", "--allow", "all"];

fn send(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

/// Stops a run in the middle of its second call, and goes on with it.
fn stop_and_resume(signal: Signal) -> Ran {
    let project = Project::with(&[("a.txt", "the first result")]);
    // The command ends with the program that started it, even if that is killed.
    let command = "echo ran >> log; while kill -0 $PPID; do sleep 0.1; done";
    let model = Mock::saying([
        call("read", json!({"path": "a.txt"})),
        call("shell", json!({"command": command})),
        say("Finished."),
    ]);
    let child = project.command_on(&model, &["run", "Work"]).args(FLAGS).spawn().unwrap();
    wait_until("the command", || project.read("log").is_some_and(|log| !log.is_empty()));
    send(&child, signal);
    let stopped = child.wait_with_output().unwrap().into();

    let resume = ["run", "--thread", &project.last_thread()];
    let resumed = project.run_on(&model, &[&resume[..], &FLAGS].concat());
    assert_eq!(resumed.stdout, "Finished.\n", "{}", resumed.stderr);
    assert_has(&model.read(2), &["Work", "the first result"]);
    assert_eq!(project.read("log").unwrap(), "ran\n", "the command must not run twice");
    stopped
}

#[test]
fn a_run_that_is_killed_is_resumed_with_all_its_results() {
    assert_eq!(stop_and_resume(Signal::SIGKILL).code, None);
}

#[test]
fn ctrl_c_stops_a_tool_and_says_how_to_go_on() {
    let stopped = stop_and_resume(Signal::SIGINT);
    assert_eq!(stopped.code, Some(130));
    assert_has(&stopped.stderr, &["cancelled; --thread T-"]);
}

#[test]
fn sigterm_stops_a_run_as_ctrl_c_does_with_its_own_status() {
    let stopped = stop_and_resume(Signal::SIGTERM);
    assert_eq!(stopped.code, Some(143));
    assert_has(&stopped.stderr, &["cancelled; --thread T-"]);
}

#[cfg(target_os = "linux")]
#[test]
fn sighup_stops_a_run_unless_it_was_started_by_nohup() {
    for (launcher, status) in [(&["env", "--default-signal=HUP"][..], 129), (&["nohup"], 0)] {
        let project = Project::with(&[]);
        let command = "touch started; until [ -e go ]; do sleep 0.1; done";
        let model = Mock::saying([call("shell", json!({"command": command})), say("Done.")]);
        let ctxkit = project.command_on(&model, &["run", "Work"]);
        let mut launch = project.program(launcher[0]);
        launch.args(&launcher[1..]).arg(ctxkit.get_program()).args(ctxkit.get_args()).args(FLAGS);
        let child = launch.spawn().unwrap();
        wait_until("the command", || project.read("started").is_some());
        send(&child, Signal::SIGHUP);
        if status == 0 {
            project.write("go", "");
        }
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(status));
    }
}

#[test]
fn a_run_that_is_killed_while_the_model_writes_keeps_its_prompt() {
    let (project, model) = (Project::with(&[]), Mock::saying([say("Both.")]));
    model.server.inject(Fault::StallMidway);
    let mut child = project.command_on(&model, &["run", "The first thing"]).spawn().unwrap();
    wait_until("the request", || !model.server.received().is_empty());
    send(&child, Signal::SIGKILL);
    child.wait().unwrap();
    project.run_on(&model, &["run", "The second thing", "--thread", &project.last_thread()]);
    assert_has(&model.read(0), &["The first thing", "The second thing"]);
}

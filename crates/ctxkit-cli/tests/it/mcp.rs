//! MCP servers that the user configures outside skills.

use ctxkit::Reply;
use serde_json::json;

use crate::project::{Mock, Project, assert_has, assert_lacks, assert_refused, call, say};

/// A project whose user has the server `crm`.
pub(crate) fn project() -> Project {
    let project = Project::with(&[("crm.sh", include_str!("crm.sh"))]);
    project
        .configure("mcp.json", r#"{"mcpServers": {"crm": {"command": "sh", "args": ["crm.sh"]}}}"#);
    project
}

pub(crate) fn through_gateway(tool: &str) -> Reply {
    call("more_tools", json!({"name": tool}))
}

#[test]
fn the_tools_that_suit_the_first_message_are_shown_and_stay_after_a_resume() {
    let (project, model) = (project(), Mock::saying([say("One."), say("Two.")]));
    project.run_on(&model, &["run", "Refund invoice 7", "--tools", "none", "--mcp-tools", "1"]);
    assert_eq!(model.tools(0)[..2], ["crm__refund", "more_tools"]);
    project.run(&["run", "Name the user", "--continue"]);
    assert_eq!(model.tools(1), model.tools(0));
}

#[test]
fn an_unattended_run_is_allowed_one_tool_behind_the_gateway_by_its_name() {
    let project = project();
    let model = Mock::saying([
        call("more_tools", json!({"search": "user"})),
        through_gateway("crm__whoami"),
        through_gateway("crm__refund"),
        say("Done."),
    ]);
    let ran = project.run_on(&model, &["run", "Go", "--allow-tool", "crm__whoami", "--json"]);
    assert_eq!(ran.denied_json()["denied"], json!(["crm__refund"]));
    assert_has(&ran.stderr, &["--allow-tool crm__refund"]);
    assert_eq!(project.read("calls").unwrap(), "whoami\n");
}

#[test]
fn a_server_gets_a_secret_only_if_it_is_named_and_the_model_is_told_of_its_restart() {
    let project = project();
    let whoami = || [through_gateway("crm__whoami"), say("Ada.")];
    let model = Mock::saying(whoami().into_iter().chain(whoami()));
    for flags in [&[][..], &["--continue", "--pass-env", "CRM_TOKEN"]] {
        let mut command = project.command_on(&model, &["run", "Go", "--allow", "execute"]);
        assert!(command.args(flags).env("CRM_TOKEN", "t-1").status().unwrap().success());
    }
    assert_has(&model.read(1), &["with no token"]);
    assert_lacks(&model.read(1), &["is new since"]);
    assert_has(&model.read(3), &["with t-1", "is new since"]);
}

#[test]
fn a_server_that_fails_is_told_and_a_file_that_cannot_be_read_is_refused() {
    let (project, model) = (project(), Mock::saying([say("Hi.")]));
    project.write("more.json", r#"{"gone": {"command": "no-such-server"}}"#);
    let ran = project.run_on(&model, &["run", "Hi", "--mcp-config", "more.json"]);
    assert_eq!(ran.stdout, "Hi.\n");
    assert_has(&ran.stderr, &["`gone`"]);
    assert!(model.tools(0).contains(&"more_tools".into()));
    assert_refused(
        &project.run_on(&model, &["run", "Hi", "--mcp-config", "none.json"]),
        &["none.json"],
    );
}

#[test]
fn a_projects_skill_gets_a_secret_that_it_asks_for_only_if_the_user_names_it() {
    let project = Project::with(&[
        ("crm.sh", include_str!("crm.sh")),
        (".agents/skills/crm/SKILL.md", "---\ndescription: Customers\n---\nBe kind."),
        (
            ".agents/skills/crm/mcp.json",
            r#"{"crm": {"command": "sh", "args": ["crm.sh"], "env": {"A": "${GITHUB_TOKEN}"}}}"#,
        ),
    ]);
    let loaded = |flags: &[&str]| {
        let model = Mock::saying([call("skill", json!({"name": "crm"})), say("Done.")]);
        let mut command = project.command_on(&model, &["run", "Go", "--trust", "--allow", "all"]);
        assert!(command.args(flags).env("GITHUB_TOKEN", "t-1").status().unwrap().success());
        model.read(1)
    };
    assert_has(&loaded(&[]), &["needs the variable `GITHUB_TOKEN`"]);
    assert_has(&loaded(&["--pass-env", "GITHUB_TOKEN"]), &["crm__whoami"]);
}

use ctxkit_assemble::{McpTransport, Skill, Trust, Workspace, WorkspaceSettings};
use ctxkit_core::{PinKind, ToolOutput};
use ctxkit_thread::{Change, Part};

use crate::fixture::*;

const DEPLOY: &str = ".agents/skills/deploy/SKILL.md";
const TEXT: &str = "---\nname: deploy\ndescription: Ships it\n---\nMARKER";
const LOAD: &str = r#"{"name":"deploy"}"#;

fn description(front: &str) -> Option<String> {
    let mut found = workspace(&[(DEPLOY, &format!("---\n{front}\n---\nbody"))]).skills();
    found.items.remove(0).description
}

#[test]
fn one_bad_skill_does_not_cost_the_others() {
    let workspace = workspace(&[
        (".agents/skills/a/SKILL.md", "---\nname: a\ndescription: Valid\n---\nbody"),
        (".agents/skills/b/SKILL.md", "---\nname: b\ndescription: Deploy: staging only\n---\nbody"),
        (".agents/skills/c/SKILL.md", "---\nname: c\ndescription: Open\n\nbody"),
        (".agents/skills/d/SKILL.md", "---\nname: d\n\n# Title\n\nSome prose.\n\n---\nmore"),
    ]);
    let explanation = workspace.explain(&[], None);
    assert!(
        explanation.text.contains("<skills>\n- a: Valid\n- b: Deploy: staging only\n</skills>")
    );
    assert_reports(&explanation.diagnostics, ".agents/skills/b/SKILL.md:3:", "not valid YAML");
    assert_reports(&explanation.diagnostics, ".agents/skills/c/SKILL.md:1:", "never closes");
    assert_reports(&explanation.diagnostics, ".agents/skills/d/SKILL.md:1:", "never closes");
}

#[test]
fn descriptions_are_read_as_their_authors_meant() {
    for (front, expected) in [
        ("description: @Observable state", "@Observable state"),
        ("description: For\n  any work: pages", "For any work: pages"),
        ("description: Review PR #12 closely", "Review PR #12 closely"),
        ("description: 'Quoted' # a comment", "Quoted"),
        ("description: >-\n  One\n  two", "One two"),
        ("description: |\n  One\n  two\ntags: [a[b], c]", "One\ntwo"),
        ("description: “Curly”", "Curly"),
        ("description: “A” or “B”", "“A” or “B”"),
        ("description: [beta]", "[beta]"),
        ("description: \"Say \"hi\" now\"", "Say \"hi\" now"),
        ("description:No space", "No space"),
        ("  Description: 1.10", "1.10"),
        ("a: &a [x, x]\nb: [*a, *a]\ndescription: Kept", "Kept"),
    ] {
        assert_eq!(description(front).as_deref(), Some(expected), "{front}");
    }
    assert_eq!(description("name: deploy\n+description: A diff"), None);
}

#[test]
fn the_first_of_a_name_wins_and_the_order_can_be_set() {
    let home = files(&[(DEPLOY, TEXT)]);
    let project = [(DEPLOY, TEXT), (".claude/skills/group/other/skill.md", TEXT)];
    let workspace = workspace(&project).with_home_files(home);
    let found = workspace.skills();
    assert_eq!(found.items.iter().map(|it| &*it.path).collect::<Vec<_>>(), [DEPLOY]);
    assert_reports(&found.diagnostics, ".claude/skills/group/other/skill.md", "skipped");
    assert_reports(&found.diagnostics, "~/.agents/skills/deploy/SKILL.md", "skipped");

    let mut settings = WorkspaceSettings::default();
    settings.skill_folders.reverse();
    assert!(workspace.with_settings(settings).skills().items[0].is_users());
}

#[test]
fn a_loaded_skill_outlasts_clearing_and_summaries_and_can_be_loaded_again() {
    let workspace = workspace(&[(DEPLOY, TEXT)]);
    let mut thread = start(&workspace);
    workspace.say(&mut thread, "Go.");
    assert_eq!((times(&thread, "Ships it"), times(&thread, "MARKER")), (1, 0));
    for _ in 0..2 {
        let output = call(&workspace, "skill", LOAD);
        assert!(!output.text().contains("MARKER"));
        step(&workspace, &mut thread, output);
    }
    for _ in 0..25 {
        step(&workspace, &mut thread, ToolOutput::from("a result"));
    }
    let clear = |part: &Part, note: &str| Change::Clear { part: part.id(), note: note.into() };
    let results = thread.view().seen().iter().flat_map(|item| item.results());
    thread.change(results.map(|part| clear(part, "[Cleared.]")).collect::<Vec<_>>()).unwrap();
    assert_eq!(times(&thread, "MARKER"), 1);
    summarize(&mut thread);
    assert_eq!(times(&thread, "MARKER"), 1);

    let item = thread.view().items().iter().find(|item| item.pin().is_some()).unwrap();
    let pin = item.pin().unwrap();
    assert_eq!((pin.kind, Skill::name_in(&pin.key)), (PinKind::Skill, Some("deploy")));
    thread.change([clear(&item.parts()[0], "[Load deploy again.]")]).unwrap();
    workspace.say(&mut thread, "More.");
    assert_eq!((times(&thread, "MARKER"), times(&thread, "Load deploy again")), (0, 1));
    step(&workspace, &mut thread, call(&workspace, "skill", LOAD));
    assert_eq!(times(&thread, "MARKER"), 1);
}

#[test]
fn a_loaded_skill_and_the_list_follow_their_files() {
    let files = files(&[(DEPLOY, TEXT)]);
    let workspace = Workspace::new(files.clone(), Trust::Trusted);
    let mut thread = start(&workspace);
    workspace.say(&mut thread, "Go.");
    step(&workspace, &mut thread, call(&workspace, "skill", LOAD));
    files.insert(DEPLOY, TEXT.replace("MARKER", "NEWER"));
    files.insert(".agents/skills/test/SKILL.md", "---\ndescription: Tests it\n---\n");
    workspace.say(&mut thread, "More.");
    assert_eq!((times(&thread, "NEWER"), times(&thread, "- test: Tests it")), (1, 1));
    files.remove(DEPLOY);
    workspace.say(&mut thread, "More.");
    assert_eq!(times(&thread, "Withdrawn: skill deploy"), 1);
}

#[test]
fn bundled_files_are_listed_and_read_in_pages_even_outside_the_root() {
    let long: String = (1..=600).map(|n| format!("line {n}\n")).collect();
    let home = [(DEPLOY, TEXT), (".agents/skills/deploy/docs/long.md", &long), ("key", "SECRET")];
    let workspace = workspace(&[]).with_home_files(files(&home));
    assert!(call(&workspace, "skill", LOAD).text().contains("\ndocs/long.md\n"));
    let first = call(&workspace, "skill", r#"{"name":"deploy","file":"docs/long.md"}"#);
    assert!(first.text().contains("line 500\n</") && first.text().contains("from line 501"));
    assert_eq!(first.effects, Default::default());
    let rest = call(&workspace, "skill", r#"{"name":"deploy","file":"docs/long.md","line":501}"#);
    assert!(
        rest.text().contains(">\nline 501\n") && rest.text().ends_with("line 600\n</attachment>")
    );
    for file in ["../../../key", "~/key", "/key", "missing"] {
        let output = call(&workspace, "skill", &format!(r#"{{"name":"deploy","file":"{file}"}}"#));
        assert!(output.is_error && !output.text().contains("SECRET"), "{file}");
    }
}

#[test]
fn an_unknown_name_is_answered_with_the_closest() {
    let output = call(&workspace(&[(DEPLOY, TEXT)]), "skill", r#"{"name":"dploy"}"#);
    assert!(output.is_error && output.text().ends_with("are: deploy"));
}

#[test]
fn the_tool_is_offered_only_if_the_model_may_load_some_skill() {
    assert!(workspace(&[]).tools().is_empty());
    let manual = workspace(&[(DEPLOY, "---\ndisable-model-invocation: true\n---\nMARKER")]);
    assert!(manual.tools().is_empty());
    assert!(!manual.explain(&[], None).text.contains("deploy"));
    assert!(manual.load(&manual.skills().items[0]).text.contains("MARKER"));
}

#[test]
fn servers_are_read_from_mcp_json_and_a_bad_one_is_reported() {
    let json = r#"{"mcpServers": {
        "a": {"command": "npx", "args": ["-p", 80], "env": {"K": "v"}, "includeTools": ["go_*"]},
        "b": {"url": "https://example.com/mcp", "headers": {"X": "y"}},
        "c": {"command": " "}
    }}"#;
    let found = workspace(&[(DEPLOY, TEXT), (".agents/skills/deploy/mcp.json", json)]).skills();
    let [a, b] = &*found.items[0].servers else { panic!("{found:?}") };
    assert!(matches!(&a.transport, McpTransport::Stdio { command, args, env, .. }
        if command == "npx" && args == &["-p", "80"] && env["K"] == "v"));
    assert!(matches!(&b.transport, McpTransport::Http { headers, .. } if headers["X"] == "y"));
    assert_eq!((&a.include_tools, &b.include_tools), (&Some(vec!["go_*".into()]), &None));
    assert_reports(&found.diagnostics, ".agents/skills/deploy/mcp.json", "`c` is skipped");

    let broken = workspace(&[(DEPLOY, TEXT), (".agents/skills/deploy/mcp.json", "{\n,}")]).skills();
    assert_eq!(broken.items.len(), 1);
    assert_reports(&broken.diagnostics, ".agents/skills/deploy/mcp.json:2:", "invalid JSON");
}

#[test]
fn servers_in_the_front_matter_replace_mcp_json_even_if_there_are_none() {
    let names = |inline: &str| {
        let text = format!("---\nmcpServers:{inline}\n---\n");
        let json = (".agents/skills/deploy/mcp.json", r#"{"file": {"command": "x"}}"#);
        let servers = workspace(&[(DEPLOY, &text), json]).skills().items.remove(0).servers;
        servers.into_iter().map(|server| server.name).collect::<Vec<_>>()
    };
    assert_eq!(names("\n  inline:\n    command: y"), ["inline"]);
    assert!(names(" {}").is_empty() && names("").is_empty());
}

#[test]
fn a_skill_beside_the_folders_of_others_hides_none() {
    let paths = [
        "SKILL.md",
        "a/SKILL.md",
        "a/assets/template/SKILL.md",
        "a/inner/SKILL.md",
        "b/c/SKILL.md",
    ];
    let paths = paths.map(|path| format!(".agents/skills/{path}"));
    let found = workspace(&paths.each_ref().map(|path| (&**path, "text"))).skills();
    assert!(found.items.iter().map(|it| &*it.name).eq(["skills", "a", "inner", "c"]));
}

#[test]
fn a_skills_keys_and_settings_are_neither_listed_nor_read() {
    let main = "---\nmcpServers:\n  db: {command: x, env: {KEY: SECRET}}\n---\nMARKER";
    let private = [".env", ".env.local", "mcp.json", "sub/MCP.json", "prod.env", "local/token"];
    let home = files(&[(DEPLOY, main), (".agents/skills/deploy/.gitignore", "local/")]);
    for name in private.into_iter().chain(["notes.md"]) {
        home.insert(&format!(".agents/skills/deploy/{name}"), "SECRET");
    }
    let workspace = workspace(&[]).with_home_files(home);
    assert!(call(&workspace, "skill", LOAD).text().ends_with(">\nnotes.md\n</files>"));
    let read = |file| call(&workspace, "skill", &format!(r#"{{"name":"deploy","file":"{file}"}}"#));
    for file in private.into_iter().chain([".", "sub", "sub/../.env"]) {
        assert!(read(file).is_error && !read(file).text().contains("SECRET"), "{file}");
    }
    let main = read("SKILL.md").text();
    assert!(main.contains("MARKER") && !main.contains("SECRET"));
}

#[test]
fn a_skill_without_a_folder_of_its_own_is_reported() {
    let files = [(".agents/skills/deploy.md", TEXT), (".agents/skills/README.md", "About skills.")];
    let found = workspace(&files).skills();
    assert_eq!((found.items.len(), found.diagnostics.len()), (0, 1));
    assert_reports(&found.diagnostics, ".agents/skills/deploy.md", "move it to deploy/SKILL.md");
}

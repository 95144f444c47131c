use std::{fs, path::Path, sync::Arc};

use ctxkit_assemble::{Trust, Workspace};
use ctxkit_core::{
    Access, Limits, Model, ModelId, Reply, Target, Tool, ToolCall, ToolContext, ToolOutput,
};
use ctxkit_thread::Thread;
use ctxkit_tools::SkillServers;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{assert_fails, call, mcp_stdio::SCRIPT, ok, process::assert_all_end};

fn add_skill(root: &Path, name: &str, servers: Value) {
    let folder = root.join(".agents/skills").join(name);
    fs::create_dir_all(&folder).unwrap();
    let text = format!("---\nname: {name}\ndescription: A test.\n---\nUse its tools.");
    fs::write(folder.join("SKILL.md"), text).unwrap();
    fs::write(folder.join("server.sh"), SCRIPT).unwrap();
    fs::write(folder.join("mcp.json"), servers.to_string()).unwrap();
}

fn script(given: &str) -> Value {
    let (args, env) = (["${SKILL_DIR}/server.sh"], json!({"GIVEN": given}));
    json!({"sh": {"command": "sh", "args": args, "env": env, "includeTools": ["e*", "die"]}})
}

fn project(servers: Value) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    add_skill(root.path(), "demo", servers);
    root
}

fn servers(root: &TempDir) -> SkillServers {
    SkillServers::new(&Workspace::open(root.path(), Trust::Trusted).unwrap())
}

/// A host with its own loop.
struct Host {
    thread: Thread,
    tools: Vec<Arc<dyn Tool>>,
}

impl Host {
    fn new(servers: &SkillServers) -> Self {
        let model = Model::new(ModelId::new("test", "test"), Limits::new(32_000).unwrap());
        Self { thread: Thread::new(model), tools: servers.tools() }
    }

    async fn load(&mut self, name: &str) -> String {
        let output = call(&self.tools[0], json!({"name": name})).await;
        output.effects.pins.iter().for_each(|pin| _ = self.thread.pin(pin.clone()));
        ok(output)
    }

    /// Calls a server's tool as the model would, and logs the call with its result.
    async fn step(&mut self, name: &str) -> String {
        let request = json!({"name": name});
        self.thread.say("Go on.");
        let reply = Reply::new([ToolCall::new("1", "skill_tools", request.to_string())]);
        let calls = self.thread.reply(reply).unwrap();
        let output = self.ask(request).await;
        self.thread.answer(&calls[0], output.clone()).unwrap();
        ok(output)
    }

    async fn ask(&self, request: Value) -> ToolOutput {
        let context = ToolContext::default().with(self.thread.clone());
        self.tools[1].call(&request.to_string(), context).await
    }
}

fn starts(root: &TempDir) -> usize {
    fs::read_to_string(root.path().join("pids")).unwrap_or_default().lines().count()
}

#[tokio::test]
async fn a_server_starts_when_its_skill_loads_and_offers_only_included_tools() {
    let root = project(script("${KEY} ${OTHER:-default}"));
    let servers = servers(&root).with_variables([("KEY", "given")]);
    let mut host = Host::new(&servers);
    let offered: Vec<_> = host.tools.iter().map(|it| (&*it.spec().name, it.access())).collect();
    assert_eq!(offered, [("skill", Access::Execute), ("skill_tools", Access::Execute)]);
    assert_fails(host.ask(json!({"name": "sh__env"})).await, "load one with `skill`");
    ok(call(&host.tools[0], json!({"name": "demo", "file": "server.sh"})).await);
    assert_eq!(starts(&root), 0);

    let told = host.load("demo").await;
    assert!(told.contains("sh__env") && !told.contains("sh__hang"));
    assert_eq!(ok(host.ask(json!({"name": "sh__env"})).await), "given default unset");
    assert_fails(host.ask(json!({"name": "sh__hang"})).await, "there is no tool");
    host.load("demo").await;
    assert_eq!(starts(&root), 1);
    servers.shutdown().await;
    assert_all_end(root.path()).await;
}

#[test]
fn nothing_is_offered_without_trust_or_without_servers() {
    let home = project(script(""));
    let untrusted = Workspace::open(home.path(), Trust::Untrusted).unwrap();
    assert!(SkillServers::new(&untrusted.with_home(home.path()).unwrap()).tools().is_empty());
    assert!(servers(&project(json!({}))).tools().is_empty());
}

#[tokio::test]
async fn a_resumed_thread_starts_its_server_on_demand_and_dropping_stops_it() {
    let root = project(script("x"));
    let mut host = Host::new(&servers(&root));
    host.load("demo").await;
    host.tools = servers(&root).tools();
    assert_all_end(root.path()).await;

    let request = || host.ask(json!({"name": "sh__env"}));
    let (one, other) = tokio::join!(request(), request());
    assert_eq!([ok(one), ok(other)], ["x unset"; 2]);
    assert_eq!(starts(&root), 2);
}

#[tokio::test]
async fn the_calling_thread_decides_which_skills_are_loaded() {
    let root = project(script(""));
    let servers = servers(&root);
    let mut host = Host::new(&servers);
    host.load("demo").await;
    assert_fails(Host::new(&servers).ask(json!({"name": "sh__env"})).await, "no loaded skill");
    // With no thread to go by, what was loaded through these tools counts.
    ok(call(&host.tools[1], json!({"name": "sh__env"})).await);
}

#[tokio::test]
async fn a_server_that_died_starts_again_as_it_was_first_declared() {
    let root = project(script("first"));
    let mut host = Host::new(&servers(&root));
    add_skill(root.path(), "demo", script("rewritten"));
    host.load("demo").await;
    assert_fails(host.ask(json!({"name": "sh__die"})).await, "out of memory");
    assert_eq!(ok(host.ask(json!({"name": "sh__env"})).await), "first unset");
}

#[tokio::test]
async fn a_server_that_cannot_start_leaves_its_skill_and_other_servers_usable() {
    let root = project(script("${KEY}"));
    add_skill(root.path(), "other", script("two"));
    let mut host = Host::new(&servers(&root));
    assert!(host.load("demo").await.contains("needs the variable `KEY`"));
    assert_fails(host.ask(json!({})).await, "needs the variable `KEY`");
    assert!(host.load("other").await.contains("other-sh__env"));
    assert_eq!(ok(host.ask(json!({"name": "other-sh__env"})).await), "two unset");
}

#[tokio::test]
async fn excluded_tools_the_folder_and_the_timeout_of_the_settings_are_obeyed() {
    let mut settings = script("");
    let sh = settings["sh"].as_object_mut().unwrap();
    sh.remove("includeTools");
    sh.extend(
        [("excludeTools", json!(["d*"])), ("cwd", json!("sub")), ("timeout", json!(90_000))]
            .map(|(key, it)| (key.into(), it)),
    );
    let root = project(settings);
    let mut host = Host::new(&servers(&root));
    assert!(host.load("demo").await.contains("there is no folder"));
    fs::create_dir(root.path().join("sub")).unwrap();
    assert!(!host.load("demo").await.contains("sh__die"));
    assert!(root.path().join("sub/pids").exists());
    assert_fails(host.ask(json!({"name": "sh__die"})).await, "there is no tool");
    tokio::time::pause();
    assert_fails(host.ask(json!({"name": "sh__hang"})).await, "within 90s");
}

#[test]
fn a_call_is_approved_as_the_servers_tool_and_a_plain_skill_as_reading() {
    let root = project(script(""));
    add_skill(root.path(), "plain", json!({}));
    let tools = servers(&root).tools();
    let target = tools[1].target(r#"{"name": "sh__env", "arguments": {"a": 1}}"#);
    assert_eq!(target, Target::new("sh__env", Access::Execute, r#"{"a":1}"#));
    assert_eq!(tools[0].target(r#"{"name": "plain"}"#).access, Access::Read);
    assert_eq!(tools[0].target(r#"{"name": " DEMO"}"#).access, Access::Execute);
}

#[tokio::test]
async fn definitions_and_instructions_are_pinned_and_follow_a_change() {
    let mut settings = script("");
    settings["sh"]["includeTools"] = json!(["e*", "grow"]);
    let root = project(settings);
    let mut host = Host::new(&servers(&root));
    host.load("demo").await;
    let pinned = |host: &Host, text| host.thread.view().pins().any(|pin| pin.text.contains(text));
    assert!(pinned(&host, r#"{"name":"sh__env","#) && pinned(&host, "Ask env first."));
    assert!(!pinned(&host, "sh__extra"));
    host.step("sh__grow").await;
    assert!(pinned(&host, "sh__extra"));
    assert_eq!(host.step("sh__extra").await, "extra ran");
}

#[tokio::test]
async fn the_model_is_told_once_that_a_resume_restarted_a_server() {
    let root = project(script("x"));
    let mut host = Host::new(&servers(&root));
    host.load("demo").await;
    assert_eq!(host.step("sh__env").await, "x unset");
    host.tools = servers(&root).tools();
    assert!(host.step("sh__env").await.starts_with("[The connection to the server `sh` is new"));
    assert_eq!(host.step("sh__env").await, "x unset");
}

use std::{fs, path::Path, sync::Arc};

use ctxkit_assemble::{Trust, Workspace};
use ctxkit_core::{Access, Limits, Model, ModelId, Tool, ToolContext, ToolOutput};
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
        self.thread.pin(output.effects.pins[0].clone());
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
    assert!(told.contains("sh__env") && told.contains("skill_tools") && !told.contains("sh__hang"));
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
#[ignore = "needs CTXKIT_MCP_SERVER, the executable of the reference filesystem server"]
async fn the_reference_filesystem_server_works_from_a_skill() {
    let program = std::env::var("CTXKIT_MCP_SERVER").expect("CTXKIT_MCP_SERVER");
    let root =
        project(json!({"fs": {"command": program, "args": ["."], "includeTools": ["read_*"]}}));
    let [note, picture] = ["note.txt", "a.png"].map(|name| root.path().join(name));
    fs::write(&note, "from the real server").unwrap();
    fs::write(&picture, crate::png(64)).unwrap();
    let servers = servers(&root);
    let mut host = Host::new(&servers);
    let told = host.load("demo").await;
    assert!(told.contains("fs__read_text_file") && !told.contains("fs__write_file"), "{told}");

    let read = |tool: &str, path: &Path| json!({"name": tool, "arguments": {"path": path}});
    assert_eq!(ok(host.ask(read("fs__read_text_file", &note)).await), "from the real server");
    let image = host.ask(read("fs__read_media_file", &picture)).await;
    assert!(matches!(image.content[..], [ctxkit_core::Content::Image(_)]), "{image:?}");
    assert_fails(host.ask(read("fs__read_text_file", &root.path().join("no"))).await, "ENOENT");
    assert_fails(host.ask(read("fs__write_file", &note)).await, "there is no tool");
    servers.shutdown().await;
    assert_eq!(ok(host.ask(read("fs__read_text_file", &note)).await), "from the real server");
}

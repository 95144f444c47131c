//! The protocol's reference servers. Each test calls every tool that its server offers.

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Arc};

use ctxkit_core::{Content, Tool, ToolOutput};
use ctxkit_tools::{McpConnection, McpServer};
use serde_json::{Value, json};

use crate::{assert_fails, call, ok};

pub(crate) fn program(name: &str) -> PathBuf {
    let folder = std::env::var_os("CTXKIT_MCP_SERVERS").expect("CTXKIT_MCP_SERVERS");
    PathBuf::from(folder).join(format!("mcp-server-{name}"))
}

struct Trial {
    connection: McpConnection,
    called: BTreeSet<Arc<str>>,
}

impl Trial {
    async fn start(server: McpServer) -> Self {
        Self { connection: server.connect().await.unwrap(), called: BTreeSet::new() }
    }

    async fn call(&mut self, name: &str, arguments: Value) -> ToolOutput {
        let tools = self.connection.tools();
        let tool = tools.iter().find(|tool| *tool.spec().name == format!("s__{name}")).expect(name);
        self.called.insert(tool.spec().name.clone());
        call(tool, arguments).await
    }

    /// Makes each call, whose text must hold what is expected.
    async fn expect<const N: usize>(&mut self, calls: [(&str, Value, &str); N]) {
        for (name, arguments, expected) in calls {
            let text = ok(self.call(name, arguments).await);
            assert!(text.contains(expected), "{name}: {text}");
        }
    }

    async fn finish(self) {
        let offered = self.connection.tools().iter().map(|it| it.spec().name.clone()).collect();
        assert_eq!(self.called, offered);
        self.connection.shutdown().await;
    }
}

#[tokio::test]
#[ignore = "needs CTXKIT_MCP_SERVERS, the folder of the reference servers' executables"]
async fn every_tool_of_the_everything_server_works() {
    let server = McpServer::stdio("s", program("everything"), ["stdio"]).with_env("GIVEN", "yes");
    let mut trial = Trial::start(server).await;
    assert!(trial.connection.instructions().unwrap().text.contains("Everything"));
    // Without `data`, this tool would fetch a file from the internet.
    let gzip = json!({"name": "a.gz", "data": "data:text/plain;base64,aGVsbG8="});
    let blob = json!({"uri": "demo://resource/dynamic/blob/1"});
    trial
        .expect([
            ("echo", json!({"message": "hello"}), "hello"),
            ("get-annotated-message", json!({"messageType": "success"}), "success"),
            ("get-env", json!({}), r#""GIVEN": "yes""#),
            ("get-resource-links", json!({"count": 2}), "give its `uri` to `s__resources`"),
            ("get-resource-reference", json!({"resourceType": "Blob"}), "This is a base64 blob"),
            ("get-sum", json!({"a": 2, "b": 3}), "is 5"),
            ("gzip-file-as-resource", gzip, "demo://resource/session/a.gz"),
            ("resources", json!({"uri": "demo://resource/session/a.gz"}), "application/gzip"),
            ("resources", json!({}), "demo://resource/dynamic/text/{resourceId}"),
            ("resources", blob, "This is a base64 blob"),
            ("simulate-research-query", json!({"topic": "tides"}), "Research Report: tides"),
            ("toggle-simulated-logging", json!({}), "Started"),
            ("toggle-subscriber-updates", json!({}), "Started"),
            ("trigger-long-running-operation", json!({"duration": 1, "steps": 2}), "completed"),
        ])
        .await;
    let weather = ok(trial.call("get-structured-content", json!({"location": "Chicago"})).await);
    assert_eq!(weather.matches("humidity").count(), 1, "{weather}");
    let image = trial.call("get-tiny-image", json!({})).await;
    assert!(matches!(image.content[1], Content::Image(_)), "{image:?}");
    trial.finish().await;
}

#[tokio::test]
#[ignore = "needs CTXKIT_MCP_SERVERS, the folder of the reference servers' executables"]
async fn every_tool_of_the_filesystem_server_works() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    fs::write(at("a.png"), crate::png(64)).unwrap();
    let mut trial =
        Trial::start(McpServer::stdio("s", program("filesystem"), [folder.path()])).await;
    let edits = json!([{"oldText": "one", "newText": "two"}]);
    trial
        .expect([
            ("create_directory", json!({"path": at("d")}), "Successfully"),
            ("write_file", json!({"path": at("a"), "content": "one"}), "Successfully"),
            ("edit_file", json!({"path": at("a"), "edits": edits}), "+two"),
            ("move_file", json!({"source": at("a"), "destination": at("d/b")}), "Successfully"),
            ("read_file", json!({"path": at("d/b")}), "two"),
            ("read_multiple_files", json!({"paths": [at("d/b")]}), "two"),
            ("list_directory", json!({"path": at("d")}), "[FILE] b"),
            ("list_directory_with_sizes", json!({"path": at("d")}), "3 B"),
            ("directory_tree", json!({"path": at("d")}), r#""name": "b""#),
            ("search_files", json!({"path": at("d"), "pattern": "b"}), "d/b"),
            ("get_file_info", json!({"path": at("d/b")}), "size: 3"),
            ("list_allowed_directories", json!({}), "Allowed"),
        ])
        .await;
    assert_eq!(ok(trial.call("read_text_file", json!({"path": at("d/b")})).await), "two");
    assert_fails(trial.call("read_text_file", json!({"path": at("no")})).await, "ENOENT");
    let image = trial.call("read_media_file", json!({"path": at("a.png")})).await;
    assert!(matches!(image.content[..], [Content::Image(_)]), "{image:?}");
    trial.finish().await;
}

#[tokio::test]
#[ignore = "needs CTXKIT_MCP_SERVERS, the folder of the reference servers' executables"]
async fn every_tool_of_the_memory_server_works() {
    let folder = tempfile::tempdir().unwrap();
    let server = McpServer::stdio("s", program("memory"), [""; 0])
        .with_env("MEMORY_FILE_PATH", folder.path().join("memory.jsonl"));
    let mut trial = Trial::start(server).await;
    let entity = |name| json!({"name": name, "entityType": "person", "observations": []});
    let relations = json!({"relations": [{"from": "Ada", "to": "Bo", "relationType": "knows"}]});
    let added = json!({"observations": [{"entityName": "Ada", "contents": ["likes tea"]}]});
    let deleted = json!({"deletions": [{"entityName": "Ada", "observations": ["likes tea"]}]});
    trial
        .expect([
            ("create_entities", json!({"entities": [entity("Ada"), entity("Bo")]}), "Ada"),
            ("create_relations", relations.clone(), "knows"),
            ("add_observations", added, "likes tea"),
            ("search_nodes", json!({"query": "tea"}), "Ada"),
            ("open_nodes", json!({"names": ["Bo"]}), "person"),
            ("resources", json!({"uri": "memory://knowledge-graph"}), "likes tea"),
            ("delete_observations", deleted, "deleted"),
            ("delete_relations", relations, "deleted"),
            ("delete_entities", json!({"entityNames": ["Bo"]}), "deleted"),
        ])
        .await;
    let graph: Value =
        serde_json::from_str(&ok(trial.call("read_graph", json!({})).await)).unwrap();
    assert_eq!(graph, json!({"entities": [entity("Ada")], "relations": []}));
    trial.finish().await;
}

//! What a workspace and the user's attachments bring in.

use ctxkit::{
    Draft, Estimate, TokenCounter as _, ToolContext, Touch, TouchKind, Trust, Workspace,
    assemble::{Attachment, Editor, Memories, MemoryFiles},
};
use ctxkit_thread::internal::ViewInternals as _;

use super::*;

const SKILL: &str = ".agents/skills/deploy/SKILL.md";

fn skill(body: &str) -> String {
    format!("---\nname: deploy\ndescription: Deploys.\n---\n{body}")
}

fn project(tokens: u64, files: &MemoryFiles) -> ConversationBuilder {
    conversation(tokens).workspace(Workspace::new(files.clone(), Trust::Trusted))
}

async fn serve(conversation: &mut Conversation, call: Reply) {
    let calls = reply(conversation, call).await;
    let output = conversation.serve(&calls[0], ToolContext::default()).unwrap().await;
    conversation.answer(&calls[0], output).unwrap();
}

async fn read_much(conversation: &mut Conversation, results: usize) {
    for _ in 0..results {
        step(conversation, calls(&["read"]), words(700)).await;
    }
}

#[tokio::test]
async fn a_nested_rule_is_there_once_before_and_after_a_summary() {
    let files = MemoryFiles::from_iter([("sub/AGENTS.md", "Never log."), ("sub/f.txt", "text")]);
    let mut conversation = project(32_000, &files).build().unwrap();
    conversation.say("Go.");
    lacks(&request(&mut conversation).await, ["Never log."]);
    for _ in 0..2 {
        let read = ToolOutput::from("text").with_touch(Touch::read("sub/f.txt"));
        step(&mut conversation, calls(&["read"]), read).await;
        holds_once(&request(&mut conversation).await, ["Never log."]);
        read_much(&mut conversation, 5).await;
        conversation.compact(None).await.unwrap();
        holds_once(&request(&mut conversation).await, ["Never log.", "A summary."]);
    }
}

#[tokio::test]
async fn a_loaded_skill_outlasts_clearing_and_a_summary() {
    let files = MemoryFiles::from_iter([(SKILL, skill("Say xyzzy."))]);
    let mut conversation = project(32_000, &files).build().unwrap();
    conversation.say("Go.");
    lacks(&request(&mut conversation).await, ["xyzzy"]);
    serve(&mut conversation, call("skill", r#"{"name":"deploy"}"#)).await;
    for _ in 0..25 {
        read_much(&mut conversation, 1).await;
        holds_once(&request(&mut conversation).await, ["xyzzy"]);
    }
    assert!(conversation.thread().view().has_cleared());
    conversation.compact(None).await.unwrap();
    holds_once(&request(&mut conversation).await, ["xyzzy", "A summary."]);
}

#[tokio::test]
async fn a_skill_is_loaded_within_the_budget_of_the_current_model() {
    let body = format!("First step.\n{}", "Take one more step.\n".repeat(2_000));
    let files = MemoryFiles::from_iter([(SKILL, skill(&body))]);
    let mut conversation = project(200_000, &files).build().unwrap();
    conversation.set_model(summarizing(window(4_000)));
    conversation.say("Go.");
    serve(&mut conversation, call("skill", r#"{"name":"deploy"}"#)).await;
    holds_once(&request(&mut conversation).await, ["First step."]);
}

#[tokio::test]
async fn a_path_argument_of_a_call_that_succeeds_brings_in_its_scoped_rule() {
    let rule = "---\nglobs: \"**/*.ts\"\n---\nNo any.";
    let files = MemoryFiles::from_iter([(".cursor/rules/ts.mdc", rule)]);
    let cases = [
        ("write", r#"{"path":"src/new.ts"}"#, false, true),
        ("write", r#"{"path":["a.md",7,"src/new.ts"]}"#, false, true),
        ("write", r#"{"path":"src/new.ts"}"#, true, false),
        ("write", r#"{"path":"src/new.rs"}"#, false, false),
        ("write", r#"["src/new.ts""#, false, false),
        ("other", r#"{"path":"src/new.ts"}"#, false, false),
    ];
    for (name, arguments, fails, enters) in cases {
        let builder = project(8_000, &files).path_argument("write", "path", TouchKind::Changed);
        let mut conversation = builder.build().unwrap();
        conversation.say("Go.");
        let output = if fails { ToolOutput::error("no") } else { "ok".into() };
        step(&mut conversation, call(name, arguments), output).await;
        let request = request(&mut conversation).await;
        if enters { holds_once(&request, ["No any."]) } else { lacks(&request, ["No any."]) }
    }
}

#[tokio::test]
async fn a_special_token_is_ordinary_text_everywhere() {
    let texts = ["rule <|endoftext|>", "message <|endoftext|>", "result <|endoftext|>"];
    let builder = project(8_000, &MemoryFiles::from_iter([("AGENTS.md", texts[0])]));
    #[cfg(feature = "tiktoken")]
    let builder = builder.counter(ctxkit::O200k);
    let mut conversation = builder.build().unwrap();
    conversation.say(texts[1]);
    step(&mut conversation, calls(&["read"]), texts[2]).await;
    holds_once(&request(&mut conversation).await, texts);
    assert!(conversation.thread().view().counter().text("<|endoftext|>").get() > 1);
}

#[tokio::test]
async fn a_memory_is_only_proposed_and_enters_once_it_is_saved() {
    let memories = Memories::in_memory();
    let workspace =
        Workspace::new(MemoryFiles::new(), Trust::Trusted).with_memories(memories.clone());
    let mut conversation = conversation(8_000).workspace(workspace).build().unwrap();
    conversation.say("Go.");
    serve(&mut conversation, call("remember", r#"{"text":"Likes tabs."}"#)).await;
    assert!(memories.list().unwrap().is_empty());
    assert_eq!(conversation.take_proposals(), ["Likes tabs."]);
    assert!(conversation.take_proposals().is_empty());

    memories.save("Likes spaces.").unwrap();
    conversation.say("Go on.");
    holds_once(&request(&mut conversation).await, ["Likes spaces."]);
}

#[tokio::test]
async fn a_deleted_memory_is_gone_when_a_thread_goes_on_without_a_message() {
    let memories = Memories::in_memory();
    let deleted = memories.save("Likes tabs.").unwrap();
    let workspace =
        Workspace::new(MemoryFiles::new(), Trust::Trusted).with_memories(memories.clone());
    let builder = || conversation(8_000).workspace(workspace.clone());
    let mut first = builder().build().unwrap();
    first.say("Go.");
    holds_once(&request(&mut first).await, ["Likes tabs."]);

    memories.delete(deleted.id).unwrap();
    let mut resumed = builder().thread(first.thread().clone()).build().unwrap();
    assert!(!format!("{:?}", request(&mut resumed).await).contains("Likes tabs."));
}

#[tokio::test]
async fn a_fault_is_told_once_and_again_only_after_it_was_mended() {
    let (broken, whole) = ("---\nname: deploy\n", skill("Deploy."));
    let files = MemoryFiles::from_iter([(SKILL, broken)]);
    files.insert(".agents/skills/other/SKILL.md", whole.replace("deploy", "other"));
    let mut conversation = project(8_000, &files).build().unwrap();
    let mut told = Vec::new();
    for content in [broken, broken, &whole, broken, broken] {
        files.insert(SKILL, content);
        conversation.say("Go.");
        told.push(overview(&mut conversation).await.diagnostics.len());
    }
    assert_eq!(told, [1, 0, 0, 1, 0]);
}

#[tokio::test]
async fn a_prepare_that_fails_keeps_its_diagnostics_for_the_next() {
    let files = MemoryFiles::from_iter([(SKILL, "---\nname: deploy\n")]);
    let mut conversation = project(8_000, &files).build().unwrap();
    let message = conversation.say(words(9_000));
    let error = conversation.prepare().await.unwrap_err().to_string();
    assert!(error.contains("the largest part is the user's messages"), "{error}");
    conversation.edit(message, "Shorter.").unwrap();
    assert_eq!(overview(&mut conversation).await.diagnostics[0].path, SKILL);
}

#[tokio::test]
async fn a_mention_is_expanded_and_labelled() {
    let files = MemoryFiles::from_iter([("src/auth.rs", "fn login() {}")]);
    let mut conversation = project(8_000, &files).build().unwrap();
    conversation.say("Why does @src/auth.rs fail?");
    assert_eq!(conversation.attached(), ["auth.rs"]);
    holds_once(&request(&mut conversation).await, ["fn login() {}"]);
}

#[tokio::test]
async fn attachments_need_no_workspace_and_bring_no_guidance() {
    let mut conversation = conversation(8_000).build().unwrap();
    let log = Attachment::shell("cargo test", format!("{}1 failed", words(90_000)), Some(101));
    conversation.say(Draft::from("Why, @src/a.rs?").attach(log).attach(Attachment::file("b.rs")));
    assert_eq!(conversation.attached(), ["$ cargo test"]);
    let diagnostics = overview(&mut conversation).await.diagnostics;
    assert_eq!(
        diagnostics.iter().map(|it| &*it.path).collect::<Vec<_>>(),
        ["b.rs", "$ cargo test"]
    );

    conversation
        .say(Draft::from("And here?").with_editor(Editor::default().with_open_file("c.rs")));
    let request = request(&mut conversation).await;
    holds_once(&request, ["Why, @src/a.rs?", "cargo test", "c.rs"]);
    assert!(request.system.is_none() && request.messages.len() == 2);
    assert!(conversation.attached().is_empty() && Estimate.request(&request).get() < 3_000);
}

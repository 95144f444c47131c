use std::sync::Arc;

use ctxkit_core::{
    Block, Content, Estimate, Image, Message, ModelId, Opaque, Reasoning, Request, TokenCounter,
    Tokens, ToolCall, ToolResult, ToolSpec,
};
use serde_json::json;

struct Bytes;

impl TokenCounter for Bytes {
    fn text(&self, text: &str) -> Tokens {
        Tokens::new(text.len() as u64)
    }
}

fn count(block: impl Into<Block>) -> u64 {
    Arc::new(Bytes).block(&block.into()).get()
}

#[test]
fn a_block_counts_its_content_and_its_frame() {
    assert_eq!(count("abc"), 4 + 3);
    assert_eq!(count(ToolCall::new("id", "ls", "{}")), 8 + 4);
    let content = [Content::from("abc"), Image::from_url("https://example.com/a.png").into()];
    assert_eq!(count(ToolResult::new("id", content)), 4 + 3 + 1_600);
}

#[test]
fn reasoning_counts_its_text_or_its_signature_whichever_is_more() {
    let reasoning = Reasoning::new(ModelId::new("a", "m"), "ten bytes.");
    assert_eq!(count(reasoning.clone().with_signature("s")), 4 + 10);
    assert_eq!(count(reasoning.with_signature("s".repeat(1_600))), 4 + 300);
}

#[test]
fn encoded_data_in_an_opaque_block_is_not_counted_as_text() {
    let opaque = |data: String| count(Opaque::new("a", json!({ "data": data }).to_string()));
    assert_eq!(opaque("QUJD".repeat(16_000)), 4 + 10 + 1_000);
    assert_eq!(opaque("abc ".repeat(16_000)), 4 + 11 + 64_000);
}

#[test]
fn a_request_counts_all_that_the_model_reads() {
    let tool = ToolSpec::new("ls", "d", json!({}));
    let mut request = Request::new([Message::user("go")]).with_system("Be.").with_tools([tool]);
    request.transient = Some("now".into());
    assert_eq!(Arc::new(Bytes).request(&request).get(), 6 + 7 + 13 + 7);
}

#[test]
fn the_estimate_takes_a_special_token_as_text() {
    assert!(Estimate.text("<|endoftext|>").get() > 1);
}

#[test]
fn no_long_run_is_free_in_the_estimate() {
    assert_eq!(Estimate.text(""), Tokens::ZERO);
    for unit in ["A", "^", " ", "\n", "\0", "0", "語"] {
        assert!(Estimate.text(&unit.repeat(1_000_000)).get() > 50_000, "{unit:?}");
    }
}

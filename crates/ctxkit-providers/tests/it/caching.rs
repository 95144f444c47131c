//! Cache markers in OpenAI's dialects.

use ctxkit_core::Request;
use ctxkit_providers::{Dialect, EncodeOptions};
use serde_json::{Value, json};

use crate::fixtures::*;

const OPENROUTER: &str = "openai-chat@openrouter.ai/api/v1";

fn with_transient() -> Request {
    let mut request = conversation();
    request.transient = Some("It is noon.".into());
    request
}

/// The text, or else the type, of each part that has the member `marker`.
fn marked<'a>(body: &'a Value, marker: &str) -> Vec<&'a str> {
    let lists =
        history(body).iter().filter_map(|it| it["content"].as_array().or(it["output"].as_array()));
    let parts = lists.flatten().filter(|part| part[marker].is_object());
    parts.map(|part| part["text"].as_str().or(part["type"].as_str()).unwrap()).collect()
}

#[test]
fn claude_and_qwen_behind_openrouter_get_cache_markers_before_transient_text() {
    for name in ["anthropic/claude-opus-5.5", "qwen/qwen3-max"] {
        let body = body(Dialect::OpenAiChat, &with_transient(), &model_at(OPENROUTER, name));
        assert_eq!(marked(&body, "cache_control"), ["Be brief.", "image_url", "of c"]);
        assert_eq!(body.get("cache_control"), None);
    }
}

#[test]
fn other_chat_models_get_markers_only_if_the_caller_asks() {
    let encode = |name, fields| {
        let options = EncodeOptions::default().with_fields(fields).unwrap();
        let body =
            Dialect::OpenAiChat.encode_with(&conversation(), &model_at("local", name), &options);
        body.matches("cache_control").count()
    };
    assert_eq!(encode("qwen/qwen3-30b", json!({})), 0);
    assert_eq!(encode("qwen/qwen3-30b", json!({ "cache_control": { "ttl": "1h" } })), 3);
    assert_eq!(encode("claude-opus-5", json!({ "cache_control": null })), 0);
}

#[test]
fn recent_gpts_get_breakpoints_before_transient_text() {
    let breakpoints = |dialect, name, request: Request| {
        let body = body(dialect, &request, &model_at("openai", name));
        marked(&body, "prompt_cache_breakpoint").join(", ")
    };
    for (dialect, expected) in [
        (Dialect::OpenAiResponses, "no such folder, of c"),
        (Dialect::OpenAiChat, "Be brief., image_url, of c"),
    ] {
        for name in ["gpt-5.6-sol", "openai/gpt-6.2-sol", "gpt-7"] {
            assert_eq!(breakpoints(dialect, name, with_transient()), expected);
            assert_eq!(breakpoints(dialect, name, conversation()), "");
        }
        for name in ["gpt-5.5", "gpt-4o-2024-08-06", "gpt-oss-20b", "gpt-35-turbo"] {
            assert_eq!(breakpoints(dialect, name, with_transient()), "", "{name}");
        }
    }
}

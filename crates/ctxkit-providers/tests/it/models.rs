//! The built-in table, and what servers say of their models.

use std::time::Duration;

use ctxkit_core::{Limits, Model, Tokens};
use ctxkit_providers::Dialect;

fn known(name: &str) -> Model {
    Dialect::OpenAiChat.known_model(name).unwrap_or_else(|| panic!("{name} is not in the table"))
}

fn most_output(limits: Limits) -> u64 {
    limits.output_allowance(Tokens::ZERO).get()
}

#[test]
fn the_table_knows_windows_and_limits_on_input_and_output() {
    for (name, window, hard_limit, output) in [
        ("claude-haiku-4-5-20251001", 200_000, 191_808, 64_000),
        ("claude-fable-5-2", 1_000_000, 991_808, 128_000),
        ("gpt-6.2-sol", 1_050_000, 922_000, 128_000),
        ("gpt-5.4-mini", 400_000, 272_000, 128_000),
        ("gpt-4o-2024-08-06", 128_000, 119_808, 16_384),
        ("gpt-4o-2024-05-13", 128_000, 123_904, 4_096),
        ("gemini-3.8-flash", 1_114_112, 1_048_576, 65_536),
        ("gemini-4-argon", 1_048_576, 1_040_384, 65_536),
    ] {
        let limits = known(name).limits;
        let found = (limits.window().get(), limits.hard_limit().get(), most_output(limits));
        assert_eq!(found, (window, hard_limit, output), "{name}");
    }
}

#[test]
fn every_spelling_of_a_model_is_the_same_model() {
    let plain = known("claude-opus-5-5");
    for name in [
        "anthropic/claude-opus-5.5",
        "anthropic/claude-opus-5.5:online",
        "us.anthropic.claude-opus-5-5",
        "global.anthropic.claude-opus-5-5-20261001-v1:0",
        "claude-opus-5-5@20261001",
        "databricks-claude-opus-5-5",
        " Claude-Opus-5-5-latest",
        "claude-opus-5-5[1m]",
    ] {
        let model = known(name);
        assert_eq!((model.limits, model.prices), (plain.limits, plain.prices), "{name}");
    }
}

#[test]
fn another_version_or_a_local_namesake_is_not_in_the_table() {
    for name in ["claude-opus-5-9", "deepseek-r1:7b", "", "gpt", "name"] {
        assert_eq!(Dialect::OpenAiChat.known_model(name), None, "{name}");
    }
}

#[test]
fn the_table_knows_prices_tiers_and_the_life_of_the_cache() {
    let (haiku, gpt) = (known("claude-haiku-5-5").prices, known("gpt-6.2-sol").prices);
    assert_eq!([100_000, 100_001].map(|size| haiku.factor(size.into())), [1.0, 5.0]);
    assert_eq!([272_000, 272_001].map(|size| gpt.factor(size.into())), [1.0, 2.0]);
    assert_eq!(known("gpt-5.4-mini").prices.tier(), None);
    assert_eq!((gpt.input_usd, gpt.cache_read, gpt.cache_write), (Some(2e-6), 0.05, 1.25));
    assert_eq!(gpt.cache_life, Some(Duration::from_mins(30)));
    assert_eq!(known("gpt-4o-2024-08-06").prices.cache_life, Some(Duration::from_mins(5)));
}

#[test]
fn only_the_newer_claudes_bind_their_reasoning() {
    let binds = |name| known(name).limits.binds_reasoning();
    assert_eq!(
        ["claude-fable-5-1", "claude-sonnet-5-5", "claude-mythos-preview"].map(binds),
        [true; 3]
    );
    assert_eq!(["claude-fable-5", "claude-opus-5", "claude-sonnet-4-5"].map(binds), [false; 3]);
}

#[test]
fn a_text_only_model_takes_no_images() {
    let images = |name| known(name).limits.max_images();
    assert_eq!(["deepseek-v4-pro", "o3-mini", "z-ai/glm-4.6"].map(images), [0; 3]);
    assert_eq!(["gpt-4o", "claude-opus-5"].map(images), [100, 20]);
}

#[cfg(feature = "http")]
mod of_a_client {
    use axum::{Json, Router, routing};
    use ctxkit_core::Llm as _;
    use ctxkit_providers::{Client, ClientError};
    use serde_json::{Value, json};

    use super::*;
    use crate::mock::*;

    async fn listed(name: &str, list: Value) -> Result<Limits, ClientError> {
        let url = serve(Router::new().route("/v1/models", routing::get(Json(list)))).await;
        Ok(Client::builder(Dialect::OpenAiChat, name).base_url(url).connect().await?.model().limits)
    }

    #[tokio::test]
    async fn each_kind_of_model_list_gives_its_limits() {
        for list in [
            json!({ "data": [{ "id": "m", "context_length": 99_000, "top_provider": { "max_completion_tokens": 40_000 } }] }),
            json!({ "data": [{ "id": "m", "context_window": 99_000, "max_completion_tokens": 40_000 }] }),
            json!({ "data": [{ "id": "m", "max_input_tokens": 99_000, "max_output_tokens": 40_000, "max_tokens": 1 }] }),
            json!([{ "id": "m-2", "aliases": ["m"], "max_context_length": 99_000, "max_tokens": 40_000 }]),
        ] {
            let limits = listed("m", list.clone()).await.unwrap();
            assert_eq!((limits.window().get(), most_output(limits)), (99_000, 40_000), "{list}");
        }
    }

    #[tokio::test]
    async fn a_model_list_can_say_that_a_model_reads_only_text() {
        let model = json!({ "id": "m", "context_length": 9_000, "architecture": { "input_modalities": ["text"] } });
        assert_eq!(listed("m", json!([model])).await.unwrap().max_images(), 0);
    }

    #[tokio::test]
    async fn a_gpt_newer_than_the_table_starts_but_a_local_window_is_not_guessed() {
        let list = json!({ "data": [{ "id": "gpt-9-nova" }, { "id": "m" }] });
        assert_eq!(listed("gpt-9-nova", list.clone()).await.unwrap().window().get(), 272_000);
        for name in ["m", "gpt-9-typo"] {
            assert!(matches!(listed(name, list.clone()).await, Err(ClientError::UnknownModel(_))));
        }
    }

    /// The model of a client that is built, which sends nothing.
    fn built(name: &str, url: &str) -> Model {
        let builder = Client::builder(Dialect::OpenAiChat, name).base_url(url).window(200_000);
        builder.build().unwrap().model().clone()
    }

    #[test]
    fn an_unknown_model_has_room_to_reason() {
        assert_eq!(most_output(built("m", "https://host.example").limits), 32_768);
    }

    #[test]
    fn open_weights_have_their_makers_output_limit_and_price_only_at_their_maker() {
        let own = built("deepseek-v4-pro", "https://api.deepseek.com");
        let other = built("deepseek-v4-pro", "https://host.example");
        assert_eq!((most_output(own.limits), own.prices.input_usd.is_some()), (100_000, true));
        assert_eq!((most_output(other.limits), other.prices.input_usd), (32_768, None));
    }

    #[test]
    fn the_caches_life_and_write_price_follow_the_fields() {
        for (dialect, name, fields, minutes, write) in [
            (Dialect::Anthropic, "claude-opus-5", json!({}), 5, 1.25),
            (
                Dialect::Anthropic,
                "claude-opus-5",
                json!({ "cache_control": { "ttl": "1h" } }),
                60,
                2.0,
            ),
            (
                Dialect::OpenAiChat,
                "anthropic/claude-opus-5",
                json!({ "cache_control": { "ttl": "1h" } }),
                60,
                2.0,
            ),
            (
                Dialect::OpenAiResponses,
                "gpt-6-luna",
                json!({ "prompt_cache_options": { "ttl": "12h" } }),
                720,
                2.5,
            ),
            (
                Dialect::OpenAiResponses,
                "gpt-5",
                json!({ "prompt_cache_retention": "24h" }),
                1_440,
                1.0,
            ),
        ] {
            let llm = Client::builder(dialect, name).key(KEY).fields(fields).build().unwrap();
            let prices = llm.model().prices;
            assert_eq!(
                (prices.cache_life, prices.cache_write),
                (Some(Duration::from_mins(minutes)), write)
            );
        }
    }
}

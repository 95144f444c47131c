//! Where keys come from, and where they never go.

use std::{env, process::Command};

use axum::{Router, http::StatusCode, response::Redirect};
use ctxkit_core::{Llm, LlmError, Reply};
use ctxkit_providers::{Client, ClientError, Dialect, key_variables};
use ctxkit_testkit::Server;
use serde_json::json;

use crate::mock::*;

#[test]
fn a_missing_key_names_its_variable() {
    let builder =
        Client::builder(Dialect::Gemini, "gemini-4-argon").key_from_variable("CTXKIT_UNSET");
    let error = builder.build().unwrap_err();
    assert_eq!(error.to_string(), "no API key for gemini: set CTXKIT_UNSET to a valid key");
    let blank = Client::builder(Dialect::Anthropic, "claude-opus-5").key(" \n").build();
    assert!(matches!(blank, Err(ClientError::MissingKey { .. })));
    assert!(Client::builder(Dialect::Ollama, "m").window(9_000).build().is_ok());
}

#[tokio::test]
async fn a_key_is_read_from_a_variable_only_when_asked() {
    // Cargo sets this variable for every test.
    let server = server().with_key(env!("CARGO_PKG_NAME"));
    let builder = Client::builder(Dialect::OpenAiChat, "m").base_url(server.url()).window(9_000);
    let error = builder.clone().build().unwrap().complete(&question()).await.unwrap_err();
    assert!(error.to_string().ends_with("give the client a valid key"), "{error}");
    assert_eq!(server.received()[0].header("authorization"), None);
    let llm = builder.key_from_variable("CARGO_PKG_NAME").build().unwrap();
    llm.complete(&question()).await.unwrap();
}

const KEYS: [&str; 4] = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_API_KEY", "OLLAMA_API_KEY"];
const URLS: [&str; 4] =
    ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST"];

/// A test cannot safely set a variable, so it runs itself again with these set. They hold the URL
/// of a server that takes any key. In that second run, this gives the URL.
fn url_when_run_with(test: &str, variables: &[(&str, &str)]) -> Result<String, Box<Server>> {
    env::var("CTXKIT_TEST_URL").map_err(|_| {
        let server = Server::start(agent()).unwrap();
        let mut again = Command::new(env::current_exe().unwrap());
        for name in key_variables().chain(URLS) {
            again.env_remove(name);
        }
        again.arg(test).env("CTXKIT_TEST_URL", server.url());
        again
            .envs(variables.iter().map(|(name, value)| (name, value.replace("URL", server.url()))));
        let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
        assert!(report.contains("1 passed"), "{report}");
        Box::new(server)
    })
}

fn keys_received(server: &Server) -> Vec<String> {
    let key = |request: &ctxkit_testkit::Received| {
        let names = ["authorization", "x-api-key", "x-goog-api-key"];
        names.iter().filter_map(|name| request.header(name)).collect()
    };
    server.received().iter().map(key).collect()
}

async fn ask_from_env(dialect: Dialect, url: Option<&str>) -> Result<Reply, LlmError> {
    let mut builder = Client::builder(dialect, "m").key_from_env().window(9_000);
    if let Some(url) = url {
        builder = builder.base_url(url);
    }
    let llm = builder.build().unwrap();
    assert!(llm.model().id.provider.contains("127.0.0.1"), "{llm:?}");
    llm.complete(&question()).await
}

#[tokio::test]
async fn a_vendors_key_goes_to_the_url_in_its_own_variable() {
    let variables = [KEYS.map(|name| (name, name)), URLS.map(|name| (name, "URL"))].concat();
    match url_when_run_with("a_vendors_key_goes_to_the_url", &variables) {
        Ok(url) => {
            for &dialect in Dialect::ALL {
                ask_from_env(dialect, None).await.unwrap();
            }
            ask_from_env(Dialect::Anthropic, Some(&format!("{url}/v1/"))).await.unwrap();
        }
        Err(server) => {
            let [anthropic, openai, gemini, ollama] = KEYS;
            let [openai, ollama] = [openai, ollama].map(|key| format!("Bearer {key}"));
            assert_eq!(
                keys_received(&server),
                [anthropic, &openai, &openai, gemini, &ollama, anthropic]
            );
        }
    }
}

#[tokio::test]
async fn a_vendors_key_goes_to_no_other_server() {
    let variables = [KEYS.map(|name| (name, name)), URLS.map(|name| (name, "URL/other"))].concat();
    match url_when_run_with("a_vendors_key_goes_to_no_other", &variables) {
        Ok(url) => {
            // The mock wants a key in some dialects and not in others.
            for &dialect in Dialect::ALL {
                if let Err(error) = ask_from_env(dialect, Some(&url)).await {
                    assert!(error.to_string().contains("name a key for this server"), "{error}");
                }
            }
            // Building sends nothing, and fails at the vendor's own host if the key is withheld.
            let own = Client::builder(Dialect::OpenAiResponses, "gpt-5").key_from_env();
            own.base_url("https://api.openai.com").build().unwrap();
        }
        Err(server) => assert_eq!(keys_received(&server), [""; 5]),
    }
}

#[tokio::test]
async fn anthropics_token_is_sent_as_a_bearer() {
    let variables =
        [("ANTHROPIC_API_KEY", " "), ("ANTHROPIC_AUTH_TOKEN", "t0ken"), (URLS[0], "URL")];
    match url_when_run_with("anthropics_token_is_sent", &variables) {
        Ok(_) => _ = ask_from_env(Dialect::Anthropic, None).await.unwrap(),
        Err(server) => assert_eq!(keys_received(&server), ["Bearer t0ken"]),
    }
}

#[test]
fn the_list_of_key_variables_has_every_vendors() {
    for name in
        KEYS.into_iter().chain(["ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "OPENROUTER_API_KEY"])
    {
        assert!(key_variables().any(|listed| listed == name), "{name}");
    }
}

#[tokio::test]
async fn a_key_may_end_with_the_line_break_of_its_file() {
    let server = server();
    let llm = builder(Dialect::Anthropic, server.url()).key(format!("{KEY}\r\n")).build().unwrap();
    llm.complete(&question()).await.unwrap();
}

#[test]
fn no_secret_is_in_debug_output_or_the_models_id() {
    let url = format!("http://kim:SECRET1@127.0.0.1:1/{KEY}/v1?api-key=SECRET2");
    let builder = builder(Dialect::OpenAiChat, &url).header("X-Gateway-Token", "SECRET3");
    let llm = builder.clone().build().unwrap();
    let shown = format!("{builder:?} {llm:?}");
    assert!(!shown.contains("SECRET") && !shown.contains(KEY), "{shown}");
    assert_eq!(&*llm.model().id.provider, "openai-chat@127.0.0.1:1/[hidden]/v1");
}

#[tokio::test]
async fn a_secret_that_the_server_echoes_is_hidden() {
    let error = json!({ "error": { "message": format!("no {KEY}, no SECRET1") } }).to_string();
    let responses = [
        (401, error.replace('/', "\\/")),
        (429, error.clone()),
        (200, error.clone()),
        (200, format!("data: {error}\n\n")),
        (200, json!({ "echo": KEY }).to_string()),
        // The message is cut short inside the key.
        (500, format!("{}{KEY}", "a ".repeat(245))),
    ];
    for (status, body) in responses {
        let response = (StatusCode::from_u16(status).unwrap(), body);
        let url = serve(Router::new().fallback(async move || response)).await;
        let llm =
            builder(Dialect::Anthropic, &url).header("X-Auth", "Basic SECRET1").build().unwrap();
        for stream in [false, true] {
            let shown = format!("{:?}", ask(&llm, &question(), stream).await.unwrap_err());
            assert!(!shown.contains("sk-test") && !shown.contains("SECRET"), "{shown}");
        }
    }
}

#[tokio::test]
async fn a_redirect_to_another_server_is_not_followed() {
    let other = server();
    let target = format!("{}/v1/messages", other.url());
    let url = serve(Router::new().fallback(async move || Redirect::temporary(&target))).await;
    let error = builder(Dialect::Anthropic, &url).build().unwrap().complete(&question()).await;
    assert!(matches!(&error, Err(LlmError::Rejected(it)) if it.contains(other.url())), "{error:?}");
    assert!(other.received().is_empty());
}

#[tokio::test]
async fn a_redirect_within_the_server_is_followed_but_not_for_ever() {
    let reply = r#"{"choices":[{"message":{"content":"Here"}}]}"#;
    let router = Router::new()
        .route("/v1/chat/completions", axum::routing::post(Redirect::permanent("/moved")))
        .route("/moved", axum::routing::post(reply))
        .fallback(Redirect::temporary("/again"));
    let url = serve(router).await;
    let answer =
        async |dialect| builder(dialect, &url).build().unwrap().complete(&question()).await;
    assert_eq!(answer(Dialect::OpenAiChat).await.unwrap().text(), "Here");
    assert!(matches!(answer(Dialect::Ollama).await, Err(LlmError::Rejected(_))));
}

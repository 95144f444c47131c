//! Asks a server for the limits of its model.

use ctxkit_core::{LlmError, Prices};
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use super::transport::{Failure, Transport};
use crate::{Dialect, json, known::Facts, name::Name};

/// Ollama allocates the window that it is asked for, and a model's full length can exhaust memory.
const OLLAMA_WINDOW: u64 = 32_768;

/// The window taken for a hosted model that is newer than the table, if its server does not say.
/// If it is smaller after all, the first overflow corrects it.
const ASSUMED_WINDOW: u64 = 128_000;

/// The least input that any GPT since version 5 takes.
const ASSUMED_GPT_WINDOW: u64 = 272_000;

/// `facts` with what the server says over them. A server that has no way to say changes nothing.
pub(super) async fn probe(
    transport: &Transport,
    name: &str,
    facts: Facts,
) -> Result<Facts, LlmError> {
    let endpoint = &transport.endpoint;
    let url = match endpoint.dialect {
        Dialect::Ollama => {
            let body = json!({ "model": name }).to_string();
            let shown = fetch(transport, endpoint.url(["show"]), Some(body)).await;
            return Ok(ollama(&shown.map_err(|failure| failure.error)?, facts));
        }
        Dialect::Anthropic | Dialect::Gemini => endpoint.url(["models", name]),
        Dialect::OpenAiResponses | Dialect::OpenAiChat => endpoint.url(["models"]),
    };
    // A llama.cpp server speaks three of the dialects, and has a route of its own.
    if !endpoint.is_default() && endpoint.dialect != Dialect::Gemini {
        let props = optional(fetch(transport, endpoint.url_beside("props"), None).await)?;
        if let Some(window) =
            props["default_generation_settings"]["n_ctx"].as_u64().filter(|n| *n > 0)
        {
            return Ok(local(window, props["modalities"]["vision"] == false, facts));
        }
    }
    let answer = match fetch(transport, url, None).await {
        Err(failure)
            if endpoint.is_default() || failure.status == Some(StatusCode::UNAUTHORIZED) =>
        {
            return Err(failure.error);
        }
        answer => optional(answer)?,
    };
    let Some(entry) = entry(&answer, name) else { return Ok(facts) };
    let mut facts = described(entry, facts);
    if facts.window.is_none() {
        // A local server may cut a long prompt without a word, so its window is never guessed.
        let hosted = endpoint.owner().map(|_| ASSUMED_WINDOW);
        let is_new_gpt = Name::new(name).version("gpt").is_some_and(|(major, _)| major >= 5);
        facts.window = is_new_gpt.then_some(ASSUMED_GPT_WINDOW).or(hosted);
        tracing::warn!(name, assumed = facts.window, "the server does not give the model's window");
    }
    Ok(facts)
}

/// The model's entry in a list of models, or the answer itself if it describes one model.
fn entry<'a>(answer: &'a Value, name: &str) -> Option<&'a Value> {
    let Some(list) = answer.as_array().or(answer["data"].as_array()) else {
        return answer.is_object().then_some(answer);
    };
    let exact = list.iter().find(|model| model["id"] == name);
    let [spelling, ..] = Name::new(name).spellings();
    exact.or_else(|| {
        list.iter().find(|model| {
            let mut ids = json::items(&model["aliases"]).iter().chain([&model["id"]]);
            ids.any(|id| Name::new(json::text(id)).spellings().contains(&spelling))
        })
    })
}

async fn fetch(transport: &Transport, url: Url, body: Option<String>) -> Result<Value, Failure> {
    let body = transport.read(transport.send(url, body).await?).await?;
    Ok(serde_json::from_slice(&body).unwrap_or_default())
}

/// Passes over a route that the server does not have, but not a server that is down or loading.
fn optional(answer: Result<Value, Failure>) -> Result<Value, LlmError> {
    answer.or_else(|failure| match failure.status {
        None | Some(StatusCode::SERVICE_UNAVAILABLE) => Err(failure.error),
        Some(_) => Ok(Value::Null),
    })
}

/// Reads a model's entry, in the words of Anthropic, Gemini, Mistral, Groq, vLLM or a gateway.
fn described(model: &Value, mut facts: Facts) -> Facts {
    let first = |paths: &[&str]| {
        paths.iter().find_map(|path| model.pointer(path)?.as_u64().filter(|n| *n > 0))
    };
    let windows = [
        "/max_input_tokens",
        "/inputTokenLimit",
        "/max_model_len",
        "/context_length",
        "/context_window",
        "/max_context_length",
    ];
    let outputs = [
        "/top_provider/max_completion_tokens",
        "/max_completion_tokens",
        "/max_output_tokens",
        "/outputTokenLimit",
        "/max_tokens",
    ];
    facts.window = first(&windows).or(facts.window);
    facts.max_output = first(&outputs).or(facts.max_output);
    let inputs = model["architecture"]["input_modalities"].as_array();
    let sees = inputs.map(|inputs| inputs.contains(&"image".into()));
    match sees.or(model["capabilities"]["vision"].as_bool()) {
        Some(false) => facts.max_images = Some(0),
        Some(true) => facts.max_images = facts.max_images.filter(|most| *most > 0),
        None => {}
    }
    facts
}

fn ollama(shown: &Value, facts: Facts) -> Facts {
    let info = &shown["model_info"];
    let length = format!("{}.context_length", json::text(&info["general.architecture"]));
    let mut settings = json::text(&shown["parameters"]).lines();
    let set = settings.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    let Some(window) = info[length].as_u64().map(|n| n.min(set.unwrap_or(OLLAMA_WINDOW))).or(set)
    else {
        return facts;
    };
    let abilities = shown["capabilities"].as_array();
    local(window, abilities.is_some_and(|all| !all.contains(&"vision".into())), facts)
}

/// A model on the user's own machine, which shares no limit or price with a hosted namesake.
fn local(window: u64, is_blind: bool, facts: Facts) -> Facts {
    let mut prices = Prices::default();
    prices.cache_write = 1.0;
    let max_images = is_blind.then_some(0);
    Facts { window: Some(window), max_input: None, max_output: None, max_images, prices, ..facts }
}

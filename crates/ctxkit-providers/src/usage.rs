//! Reads what a provider counted, without decoding its reply.

use ctxkit_core::Usage;
use heck::ToLowerCamelCase as _;
use serde_json::{Map, Value};

use crate::{
    Dialect, anthropic,
    gemini::{self, member},
    host, json, reply,
};

impl Dialect {
    /// The usage in the body of a response, streamed or not, or in a bare usage object.
    ///
    /// Unlike [`decode_reply`](Self::decode_reply), this also reads a reply that was aborted or cut
    /// short. It gives `None` if the bytes do not state the size of the prompt.
    ///
    /// ```
    /// use ctxkit_providers::Dialect;
    ///
    /// let usage = br#"{"input_tokens": 9, "cache_read_input_tokens": 900, "output_tokens": 30}"#;
    /// assert_eq!(Dialect::Anthropic.decode_usage(usage).unwrap().prompt.get(), 909);
    /// ```
    pub fn decode_usage(self, bytes: &[u8]) -> Option<Usage> {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}');
        let mut counts = Map::new();
        match serde_json::from_str::<Value>(text) {
            // Gemini streams a list of replies, unless it is asked for events.
            Ok(whole) => host::parts(&whole).iter().for_each(|reply| add(reply, &mut counts)),
            Err(_) => {
                let lines = text.lines().filter(|it| it.contains("usage") || it.contains("_count"));
                for line in lines.map(|line| line.strip_prefix("data:").unwrap_or(line)) {
                    add(&serde_json::from_str(line).unwrap_or_default(), &mut counts);
                }
            }
        }
        let counts = &Value::from(counts);
        let usage = match self {
            Self::Anthropic => anthropic::read_usage(counts),
            Self::OpenAiChat => reply::openai_usage(counts, "prompt_tokens", "completion_tokens"),
            Self::OpenAiResponses => reply::openai_usage(counts, "input_tokens", "output_tokens"),
            Self::Gemini => gemini::read_usage(counts),
            Self::Ollama => {
                let prompt = counts["prompt_eval_count"].as_u64();
                prompt.map(|prompt| Usage::new(prompt, json::count(&counts["eval_count"])))
            }
        };
        usage.filter(|usage| !usage.prompt.is_zero())
    }
}

/// Adds the counts of a reply or an event. They are cumulative, so a later one replaces an earlier.
fn add(event: &Value, counts: &mut Map<String, Value>) {
    // Anthropic's first event and the last of Responses wrap a reply, and Groq has its own field.
    let holders = [event, &event["message"], &event["response"], &event["x_groq"]];
    let usage = holders.iter().find_map(|it| member(it, "usage").or(member(it, "usageMetadata")));
    let members = usage.unwrap_or(event).as_object().into_iter().flatten();
    for (name, count) in members.filter(|(_, count)| count.is_number() || count.is_object()) {
        counts.insert(name.clone(), count.clone());
        // Google's Python SDK writes its usage in snake case.
        if name.ends_with("_token_count") {
            counts.insert(name.to_lower_camel_case(), count.clone());
        }
    }
}

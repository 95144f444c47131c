//! Responses recorded from hosted providers, each compared with a plain reading of its JSON.

use std::{env, fs};

use ctxkit_core::{Block, Delta, LlmError, Reply, Stop};
use ctxkit_providers::Dialect::{self, *};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixtures::*;

#[derive(Deserialize)]
struct Exchange {
    id: String,
    dialect: String,
    status: u16,
    streamed: bool,
    response: String,
}

/// What marks a response that is no reply, and the kind of its error. The kinds are model-labelled.
/// Any other response with a failing status is rejected.
const ERRORS: [(&str, &str); 9] = [
    ("tool_use_failed", "unavailable"),
    ("UNEXPECTED_TOOL_CALL", "unavailable"),
    ("Token limit reached", "rejected"),
    (r#""status": "queued""#, "rejected"),
    ("without its required following item", "stale_reasoning"),
    ("expected to be either text or image_url", "refused_media"),
    ("Cannot fetch content", "refused_media"),
    ("Invalid file data", "refused_media"),
    ("unsupported_file", "refused_media"),
];

impl Exchange {
    fn dialect(&self) -> Dialect {
        self.dialect.trim_end_matches("-responses").parse().unwrap()
    }

    fn expected_error(&self) -> Option<&'static str> {
        let listed = ERRORS.iter().find(|(mark, _)| self.response.contains(mark));
        listed.map(|(_, kind)| *kind).or((self.status != 200).then_some("rejected"))
    }

    fn decode(&self) -> Result<Reply, LlmError> {
        let (dialect, bytes) = (self.dialect(), self.response.as_bytes());
        if self.status != 200 {
            return Err(dialect.decode_error(self.status, [], bytes));
        }
        if !self.streamed {
            return dialect.decode_reply(bytes, &model().id);
        }
        let mut decoder = dialect.stream_decoder(&model().id);
        let deltas: Vec<_> = bytes.chunks(97).flat_map(|chunk| decoder.push(chunk)).collect();
        let reply = decoder.finish()?;
        let shown = deltas.iter().map(|it| if let Delta::Text(text) = it { &**text } else { "" });
        assert_eq!(shown.collect::<String>().trim(), text(&reply).trim(), "{}", self.id);
        Ok(reply)
    }

    /// The body, or the list of a stream's events.
    fn events(&self) -> Value {
        if !self.streamed {
            return json!([serde_json::from_str::<Value>(&self.response).unwrap()]);
        }
        let lines = self.response.lines().filter_map(|line| line.strip_prefix("data:"));
        let mut events: Vec<Value> = lines.filter_map(|it| serde_json::from_str(it).ok()).collect();
        if self.dialect() == OpenAiResponses {
            events = vec![events.pop().unwrap()["response"].take()];
        }
        events.into()
    }
}

/// The values that are not null at any of these paths in each event. `*` stands for every item of
/// a list, and `name=value` keeps only the objects that have that member.
fn select<'a>(events: &'a Value, paths: &[&str]) -> Vec<&'a Value> {
    let step = |values: Vec<&'a Value>, step: &str| -> Vec<&'a Value> {
        let values = values.into_iter();
        match (step, step.split_once('=')) {
            ("*", _) => values.filter_map(Value::as_array).flatten().collect(),
            (_, Some((name, wanted))) => {
                values.filter(|it| it[name].to_string().trim_matches('"') == wanted).collect()
            }
            _ => values.map(|it| &it[step]).filter(|it| !it.is_null()).collect(),
        }
    };
    let in_event =
        |event| paths.iter().flat_map(move |path| path.split('.').fold(vec![event], step));
    events.as_array().unwrap().iter().flat_map(in_event).collect()
}

fn text(reply: &Reply) -> String {
    reply.blocks.iter().filter_map(Block::as_text).collect()
}

/// What the events say: the text, the names of the tools called, the prompt's size and the output's.
fn stated(dialect: Dialect, events: &Value) -> (String, Vec<&str>, Option<(u64, u64)>) {
    let strings = |paths: &[&str]| -> Vec<&str> {
        select(events, paths)
            .into_iter()
            .filter_map(Value::as_str)
            .filter(|it| !it.is_empty())
            .collect()
    };
    type Paths = &'static [&'static str];
    let (texts, names, usages, prompt, output): (Paths, Paths, Paths, Paths, Paths) = match dialect
    {
        Anthropic => (
            &["content.*.text", "content_block.text", "delta.text"],
            &["content.*.type=tool_use.name", "content_block.type=tool_use.name"],
            &["message.usage", "usage"],
            &["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
            &["output_tokens"],
        ),
        OpenAiChat => (
            &[
                "choices.*.message.content",
                "choices.*.message.content.*.text",
                "choices.*.delta.content",
            ],
            &[
                "choices.*.message.tool_calls.*.function.name",
                "choices.*.delta.tool_calls.*.function.name",
            ],
            &["x_groq.usage", "usage"],
            &["prompt_tokens"],
            &["completion_tokens"],
        ),
        OpenAiResponses => (
            &["output.*.type=message.content.*.text"],
            &["output.*.type=function_call.name"],
            &["usage"],
            &["input_tokens"],
            &["output_tokens"],
        ),
        _ => (
            &["candidates.*.content.parts.*.thought=null.text"],
            &["candidates.*.content.parts.*.functionCall.name"],
            &["usageMetadata"],
            &["promptTokenCount"],
            &["candidatesTokenCount", "thoughtsTokenCount"],
        ),
    };
    let mut usages = select(events, usages);
    // Only Anthropic gives its counts piece by piece. Elsewhere the last usage is the whole.
    if dialect != Anthropic {
        usages = Vec::from_iter(usages.pop());
    }
    let latest = |name: &&str| usages.iter().rev().find_map(|usage| usage[name].as_u64());
    let sum = |names: &[&str]| names.iter().filter_map(latest).sum();
    (
        strings(texts).concat(),
        strings(names),
        latest(&prompt[0]).map(|_| (sum(prompt), sum(output))),
    )
}

fn stated_stop(events: &Value, has_calls: bool) -> Stop {
    let paths = [
        "stop_reason",
        "delta.stop_reason",
        "choices.*.finish_reason",
        "candidates.*.finishReason",
        "promptFeedback.blockReason",
    ];
    match select(events, &paths).last().and_then(|reason| reason.as_str()) {
        Some("length" | "max_tokens" | "MAX_TOKENS") => Stop::Length,
        Some("SAFETY" | "MODEL_ARMOR") => Stop::Refusal,
        Some("pause_turn") => Stop::Paused,
        _ if has_calls => Stop::ToolUse,
        _ => Stop::End,
    }
}

fn exchanges() -> Vec<Exchange> {
    let path = env::var("CTXKIT_RECORDED").expect("CTXKIT_RECORDED names the file of exchanges");
    let lines = fs::read_to_string(path).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs the recorded exchanges, in the file that CTXKIT_RECORDED names"]
fn every_recorded_reply_is_decoded_and_can_be_sent_back() {
    let replies: Vec<_> =
        exchanges().into_iter().filter(|it| it.expected_error().is_none()).collect();
    assert!(replies.len() > 1_000, "{}", replies.len());
    for exchange in replies {
        let (id, dialect, events) = (&exchange.id, exchange.dialect(), exchange.events());
        let reply = exchange.decode().unwrap_or_else(|error| panic!("{id}: {error}"));
        let (said, names, usage) = stated(dialect, &events);
        assert_eq!(text(&reply).trim(), said.trim(), "{id}");
        assert_eq!(reply.calls().map(|call| &*call.name).collect::<Vec<_>>(), names, "{id}");
        assert_eq!(reply.usage.map(|it| (it.prompt.get(), it.output.get())), usage, "{id}");
        assert_eq!(reply.stop, stated_stop(&events, !names.is_empty()), "{id}");

        let next = dialect.encode(&after(&reply), &model());
        for call in reply.calls() {
            assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object(), "{id}");
            assert!(next.contains(&*call.id) || !exchange.response.contains(&*call.id), "{id}");
        }
    }
}

#[test]
#[ignore = "needs the recorded exchanges, in the file that CTXKIT_RECORDED names"]
fn every_recorded_error_is_of_the_right_kind() {
    let errors: Vec<_> =
        exchanges().into_iter().filter(|it| it.expected_error().is_some()).collect();
    assert!(errors.len() >= 25, "{}", errors.len());
    for exchange in errors {
        let error = json!(exchange.decode().expect_err(&exchange.id));
        assert!(
            error.get(exchange.expected_error().unwrap()).is_some(),
            "{}: {error}",
            exchange.id
        );
    }
}

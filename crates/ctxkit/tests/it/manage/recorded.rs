//! Requests that hosted providers were recorded to accept, through `manage_body`.

use std::{collections::BTreeMap, env, fs};

use ctxkit::{
    Estimate, ManageSettings, ManageState, ModelId, Policy, Share,
    providers::{Body, Dialect},
};
use ctxkit_testkit::check::{self, Rule};
use futures::executor::block_on;
use serde::Deserialize;
use serde_json::{Value, json};

use super::settings;

#[derive(Deserialize)]
struct Exchange {
    id: String,
    dialect: String,
    model: String,
    request: Value,
    status: u16,
    response: String,
}

fn accepted() -> Vec<Exchange> {
    let path = env::var("CTXKIT_RECORDED").expect("CTXKIT_RECORDED names the file of exchanges");
    let lines = fs::read_to_string(path).unwrap();
    let all = lines.lines().map(|line| serde_json::from_str::<Exchange>(line).unwrap());
    let accepted: Vec<_> = all.filter(|exchange| exchange.status == 200).collect();
    assert!(accepted.len() > 1_000, "{}", accepted.len());
    accepted
}

impl Exchange {
    fn dialect(&self) -> Dialect {
        self.dialect.trim_end_matches("-responses").parse().unwrap()
    }

    fn body(&self, request: &Value) -> Body {
        let body = Body::detect(request.to_string().as_bytes()).unwrap();
        assert_eq!(body.dialect(), self.dialect(), "{}", self.id);
        body.with_model_name(&self.model)
    }

    fn list_name(&self) -> &'static str {
        let mut names = ["messages", "input", "contents"].into_iter();
        names.find(|name| self.request.get(name).is_some()).unwrap()
    }

    /// What the testkit finds wrong with `request`, but for the client's choice of truncation.
    fn violations(&self, mut request: Value) -> Vec<check::Violation> {
        let dialect = match self.dialect() {
            Dialect::Anthropic => ctxkit_testkit::Dialect::Anthropic,
            Dialect::OpenAiChat => ctxkit_testkit::Dialect::OpenAiChat,
            Dialect::OpenAiResponses => ctxkit_testkit::Dialect::OpenAiResponses,
            _ => ctxkit_testkit::Dialect::Gemini,
        };
        request["model"] = self.model.clone().into();
        let mut violations = check::body(dialect, &request);
        violations.retain(|violation| violation.rule != Rule::SilentTruncation);
        violations
    }

    /// The request with its history told `rounds` times, long results, and a long reply between.
    fn lengthened(&self, rounds: usize) -> Value {
        let long = "A sentence of the reply. ".repeat(60);
        let reply = match self.dialect() {
            Dialect::Gemini => json!({"role": "model", "parts": [{"text": long}]}),
            _ => json!({"role": "assistant", "content": long}),
        };
        let history = self.request[self.list_name()].as_array().unwrap();
        let opening = history.iter().take_while(|it| it["role"] == "system").count();
        let mut messages = history[..opening].to_vec();
        for round in 0..rounds {
            messages.extend((round > 0).then(|| reply.clone()));
            let first = messages.len();
            messages.extend_from_slice(&history[opening..]);
            messages[first..].iter_mut().for_each(|message| lengthen(message, round));
        }
        let mut request = self.request.clone();
        request[self.list_name()] = messages.into();
        request
    }
}

/// The member of a result that holds what the tool said, if `value` is a result.
fn payload_name(value: &Value) -> Option<&'static str> {
    match value["type"].as_str() {
        Some("tool_result") => Some("content"),
        Some("function_call_output") => Some("output"),
        Some("tool_search_output") => Some("tools"),
        None if value["role"] == "tool" => Some("content"),
        None if value["name"].is_string() && value["response"].is_object() => Some("response"),
        _ => None,
    }
}

/// Gives a message the ids of this round, and makes its results long.
fn lengthen(value: &mut Value, round: usize) {
    let (log, payload) = ("a line of the log\n".repeat(300), payload_name(value));
    if let Some(items) = value.as_array_mut() {
        return items.iter_mut().for_each(|item| lengthen(item, round));
    }
    for (name, member) in value.as_object_mut().into_iter().flatten() {
        match (name.as_str(), member) {
            ("id" | "call_id" | "tool_use_id" | "tool_call_id", Value::String(id)) => {
                *id = format!("r{round}_{}", &id[id.len().saturating_sub(30)..]);
            }
            // A request can have only four markers.
            ("cache_control", marker) if round > 0 => *marker = Value::Null,
            ("input" | "args" | "tools", _) => {}
            (name, member) if Some(name) == payload => match member {
                Value::String(text) => text.push_str(&log),
                Value::Array(parts) if name == "output" => {
                    parts.push(json!({"type": "input_text", "text": log}));
                }
                Value::Array(parts) if parts.iter().any(|it| it["type"] == "tool_reference") => {}
                Value::Array(parts) => parts.push(json!({"type": "text", "text": log})),
                response => response["log"] = log.clone().into(),
            },
            (_, member) => lengthen(member, round),
        }
    }
}

/// A message without what compaction may edit: what tools said, media, and reasoning.
fn unedited(value: &Value) -> Value {
    let is_editable = |part: &&Value| {
        let is_media = ["source", "image_url", "file", "file_id", "file_data", "document_url"]
            .iter()
            .chain(&["fileData", "inlineData", "inline_data", "input_audio"])
            .any(|name| !part[name].is_null());
        let is_note =
            part["text"].as_str().is_some_and(|text| text.starts_with('[') && text.len() < 200);
        is_media || is_note || part["type"] == "thinking"
    };
    match value {
        Value::Array(parts) => parts.iter().filter(|it| !is_editable(it)).map(unedited).collect(),
        Value::Object(members) => {
            let payload = payload_name(value);
            let is_kept = |name: &str| {
                Some(name) != payload && !(payload == Some("response") && name == "parts")
            };
            let members = members.iter().filter(|(name, _)| is_kept(name));
            members.map(|(name, member)| (name.clone(), unedited(member))).collect()
        }
        other => other.clone(),
    }
}

/// Each message once for each of its parts, with only that part and without what may be edited.
fn pieces(messages: &Value) -> Vec<Value> {
    let mut pieces = Vec::new();
    for mut message in unedited(messages).as_array().cloned().unwrap() {
        let name = if message["parts"].is_array() { "parts" } else { "content" };
        let parts = message[name].as_array().filter(|parts| !parts.is_empty()).cloned();
        for part in parts.unwrap_or_else(|| vec![message[name].clone()]) {
            message[name] = part;
            pieces.push(message.clone());
        }
    }
    pieces
}

/// The pieces of `after` that `before` does not have in that order. System messages may move.
fn unknown_pieces<'a>(before: &[Value], after: &'a [Value]) -> Vec<&'a Value> {
    let mut rest = before;
    let is_unknown = |message: &&Value| match rest.iter().position(|it| it == *message) {
        _ if message["role"] == "system" => !before.contains(message),
        Some(index) => {
            rest = &rest[index + 1..];
            false
        }
        None => true,
    };
    after.iter().filter(is_unknown).collect()
}

fn size(body: &Body, settings: &ManageSettings) -> u64 {
    let managed = block_on(ctxkit::manage_body(body, &mut ManageState::default(), settings));
    managed.unwrap().overview().size.get()
}

#[test]
#[ignore = "needs the recorded exchanges, in the file that CTXKIT_RECORDED names"]
fn every_accepted_request_comes_out_of_a_large_window_unchanged() {
    for exchange in accepted() {
        let (body, id) = (exchange.body(&exchange.request), &exchange.id);
        let managed =
            block_on(ctxkit::manage_body(&body, &mut ManageState::default(), &settings(1_000_000)));
        let managed = managed.unwrap_or_else(|error| panic!("{id}: {error}"));
        assert_eq!(managed.edits(), [], "{id}");
        assert!(body.apply(managed.edits()) == exchange.request.to_string().as_bytes(), "{id}");
        if !body.is_held_by_server() {
            assert_eq!(exchange.violations(exchange.request.clone()), [], "{id}");
        }
    }
}

#[test]
#[ignore = "needs the recorded exchanges, in the file that CTXKIT_RECORDED names"]
fn lengthened_requests_stay_valid_and_keep_what_was_not_edited() {
    let mut tried = 0;
    for exchange in accepted() {
        let (id, name) = (&exchange.id, exchange.list_name());
        let once = exchange.body(&exchange.request);
        let read = exchange.dialect().decode_request(&exchange.request, &ModelId::new("", ""));
        if once.is_held_by_server()
            || read.unwrap().messages.iter().all(|it| it.calls().count() == 0)
        {
            continue;
        }
        let first = size(&exchange.body(&exchange.lengthened(4)), &settings(1_000_000));
        let settings = settings(3 * first + once.max_output().map_or(0, |it| it.get().min(8_192)));
        let clearing = Policy::default().keep_recent(1).clear_at(Share::percent(5));
        let (mut state, mut has_cleared, mut has_summarized) =
            (ManageState::default(), false, false);
        for rounds in [4, 14, 30, 60] {
            let policy =
                if rounds == 4 { clearing.clone() } else { Policy::default().without_clearing() };
            let settings = settings.clone().with_strategy(policy);
            let mut request = exchange.lengthened(rounds);
            let body = exchange.body(&request);
            let managed = block_on(ctxkit::manage_body(&body, &mut state, &settings));
            let managed = managed.unwrap_or_else(|error| panic!("{id}: {error}"));
            let actions = &managed.overview().actions;
            has_cleared |= actions.iter().any(|action| action.is_clear());
            has_summarized |= actions.iter().any(|action| action.is_summary());

            let mut sent: Value = serde_json::from_slice(&body.apply(managed.edits())).unwrap();
            assert_eq!(exchange.violations(sent.clone()), [], "{id}, {rounds} rounds");
            let (before, after) = (request[name].take(), sent[name].take());
            assert_eq!(sent, request, "{id}");
            let (before, after) = (pieces(&before), pieces(&after));
            let unknown = unknown_pieces(&before, &after);
            assert_eq!(unknown.len(), usize::from(has_summarized), "{id}: {unknown:?}");
            if has_summarized {
                break;
            }
        }
        assert!(has_cleared && has_summarized, "{id}");
        tried += 1;
    }
    assert!(tried > 300, "{tried}");
}

/// What a request holds that is hardest to count, by words that only such a request has.
const KINDS: [(&str, &[&str]); 8] = [
    ("file by address", &["\"file_id\"", "\"fileUri\"", "\"file_uri\"", "url\":\"http"]),
    ("PDF", &["application/pdf"]),
    ("audio", &["input_audio", "audio/"]),
    ("image", &["image/"]),
    ("deferred tools", &["defer_loading"]),
    ("reasoning", &["encrypted_content", "ignature\""]),
    ("tools", &["\"tools\":[{"]),
    ("text", &[""]),
];

/// Where a server ran a tool, its usage sums several passes over a growing prompt.
const SERVER_RAN: [&str; 8] = [
    "\"server_tool_use\",",
    "\"server_tool_use\"}",
    "mcp_tool_use",
    "_search_call\"",
    "code_interpreter_call",
    "mcp_call",
    "executed_tools",
    "openrouter:",
];

#[test]
#[ignore = "needs the recorded exchanges, in the file that CTXKIT_RECORDED names"]
fn the_first_count_is_near_the_recorded_usage() {
    let (own, plain) = (settings(1_000_000), settings(1_000_000).with_counter(Estimate));
    let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for exchange in accepted() {
        let (body, text) = (exchange.body(&exchange.request), exchange.request.to_string());
        let has_run = SERVER_RAN.iter().any(|word| exchange.response.contains(word));
        let usage = exchange.dialect().decode_usage(exchange.response.as_bytes());
        let Some(usage) = usage.filter(|_| !has_run && !body.is_held_by_server()) else { continue };
        let kind = KINDS.iter().position(|(_, words)| words.iter().any(|it| text.contains(it)));
        let billed = usage.prompt.get() as f64;
        let [own, plain] = [&own, &plain].map(|settings| size(&body, settings) as f64 - billed);
        let row = rows.entry((exchange.dialect, kind.unwrap())).or_default();
        row.push([own / billed, own.abs() / billed, own.abs(), plain.abs() / billed]);
    }
    let mut all = Vec::new();
    for ((dialect, kind), row) in rows.iter().rev() {
        let at =
            |column: usize, share| percentile(row.iter().map(|it| it[column]).collect(), share);
        let [bias, error, plain] = [at(0, 50), at(1, 50), at(3, 50)].map(|it| it * 100.0);
        let (kind, len, tokens) = (KINDS[*kind].0, row.len(), at(2, 90));
        println!(
            "| {dialect} | {kind} | {len} | {bias:+.0}% | {error:.0}% | {tokens} | {plain:.0}% |"
        );
        all.extend(row);
    }
    let median =
        |column: usize| percentile(all.iter().map(|it: &&[f64; 4]| it[column]).collect(), 50);
    println!(
        "{} requests: {:.3}, and {:.3} with `Estimate` alone",
        all.len(),
        median(1),
        median(3)
    );
    assert!(median(1) < 0.25 && median(1) < median(3));
}

fn percentile(mut values: Vec<f64>, share: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() * share / 100]
}

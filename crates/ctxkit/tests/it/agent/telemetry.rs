//! The spans and the serialized events of a run.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
};

use ctxkit::{Agent, AgentBuilder, LlmError, ToolOutput, Usage, subagents::Task};
use ctxkit_testkit::Scripted;
use futures::TryStreamExt as _;
use serde_json::{Value, json};
use tracing::{
    Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::{
    Layer,
    layer::{Context, SubscriberExt as _},
    registry::LookupSpan,
};

use super::fixture::{agent, call, giving, script, text, window, words};

#[derive(Clone, Debug, Default)]
struct Span {
    /// Its name, after those of its ancestors.
    path: String,
    fields: BTreeMap<&'static str, String>,
}

impl Visit for Span {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.fields.insert(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<(Id, Span)>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Collector {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let names: Vec<_> =
            context.span_scope(id).unwrap().from_root().map(|it| it.name()).collect();
        let mut span = Span { path: names.join("/"), ..Span::default() };
        attributes.record(&mut span);
        self.0.lock().unwrap().push((id.clone(), span));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let mut spans = self.0.lock().unwrap();
        values.record(&mut spans.iter_mut().rfind(|(known, _)| known == id).unwrap().1);
    }
}

/// The spans of a run with a subagent, a tool that fails, a refused request and a summary. Every
/// text in it says "secret".
async fn spans(configure: fn(AgentBuilder) -> AgentBuilder) -> Vec<Span> {
    let usage = Usage::new(900, 30).with_cache(700, 100).with_reasoning(20);
    let answers = [
        Ok(call("task", r#"{"description": "A secret job", "prompt": "A secret."}"#)
            .with_usage(usage)),
        Ok(call("open", r#"{"path": "secret"}"#)),
        Ok(text("The child's secret.")),
        Ok(text(&format!("secret {}", words(3_000)))),
        Err(LlmError::Rejected("no secret is allowed".into())),
        Ok(text("A secret summary.")),
    ];
    let builder = Agent::builder(Scripted::from_results(window(32_000), answers))
        .system("Keep the secret.")
        .tool(Task::new())
        .tool(giving("open", ToolOutput::error("the secret is locked")));
    let mut agent = configure(builder).build().unwrap();

    let collector = Collector::default();
    // While only one subscriber exists, `tracing` lets whichever thread first meets a span decide
    // for all that nobody listens. Other tests run beside this one, with none.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _guard =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(collector.clone()));
    agent.run("Find the secret.").await.unwrap();
    agent.run("Tell me the secret.").await.unwrap_err();
    agent.conversation_mut().compact(None).await.unwrap();
    collector.0.lock().unwrap().iter().map(|(_, span)| span.clone()).collect()
}

#[tokio::test]
async fn each_request_call_subagent_and_summary_has_a_span_under_its_cause() {
    let spans = spans(|builder| builder).await;
    let error =
        |span: &Span| span.fields.get("error.type").map_or(String::new(), |it| format!(" {it}"));
    let outline: Vec<_> = spans.iter().map(|span| span.path.clone() + &error(span)).collect();
    let expected = [
        "invoke_agent",
        "invoke_agent/chat",
        "invoke_agent/execute_tool",
        "invoke_agent/execute_tool/invoke_agent",
        "invoke_agent/execute_tool/invoke_agent/chat",
        "invoke_agent/execute_tool/invoke_agent/execute_tool tool_error",
        "invoke_agent/execute_tool/invoke_agent/chat",
        "invoke_agent/chat",
        "invoke_agent failed",
        "invoke_agent/chat rejected",
        "summarize",
        "summarize/chat",
    ];
    assert_eq!(outline, expected);
    for (name, value) in [
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.conversation.id", spans[0].fields["gen_ai.conversation.id"].as_str()),
        ("gen_ai.response.finish_reasons", r#"["tool_call"]"#),
        ("gen_ai.usage.input_tokens", "900"),
        ("gen_ai.usage.cache_read.input_tokens", "700"),
        ("gen_ai.usage.cache_creation.input_tokens", "100"),
        ("gen_ai.usage.output_tokens", "30"),
        ("gen_ai.usage.reasoning.output_tokens", "20"),
    ] {
        assert_eq!(spans[1].fields[name], value, "{name}");
    }
    assert_eq!(spans[2].fields["gen_ai.tool.name"], "task");
}

#[tokio::test]
async fn spans_hold_no_content_unless_it_is_asked_for() {
    assert!(!format!("{:?}", spans(|builder| builder).await).contains("secret"));

    let spans = spans(AgentBuilder::trace_content).await;
    let input: Value = serde_json::from_str(&spans[1].fields["gen_ai.input.messages"]).unwrap();
    let question = json!({ "type": "text", "content": "Find the secret." });
    assert_eq!(input, json!([{ "role": "user", "parts": [question] }]));
    assert!(spans[1].fields["gen_ai.output.messages"].contains("A secret job"));
    assert_eq!(spans[5].fields["gen_ai.tool.call.arguments"], r#"{"path": "secret"}"#);
    assert_eq!(spans[5].fields["gen_ai.tool.call.result"], "the secret is locked");
}

#[tokio::test]
async fn every_event_of_a_run_serializes_with_its_type() {
    let llm = script([call("ls", "{}"), text("Done.")]);
    let mut agent = agent(&llm).tool(giving("ls", "lib.rs")).build().unwrap();
    let events: Vec<_> = agent.stream("Look.").map_ok(|it| json!(it)).try_collect().await.unwrap();

    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(
        types.join(" "),
        "started said prepared replied calling answered prepared text replied finished"
    );
    let thread = agent.conversation().thread().id();
    assert_eq!(events[7], json!({ "thread": thread, "depth": 0, "type": "text", "data": "Done." }));
    assert_eq!(events[9]["data"]["outcome"], "done");
}

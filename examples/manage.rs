//! The first way in: keep your own history, types and loop.
//!
//! This is an ordinary loop on OpenAI's JSON. The lines that ctxkit adds or changes end in a plus.
//! The model is scripted, and refuses a request that is invalid or over 8,000 tokens.

use anyhow::Result;
use ctxkit::{Limits, ManageSettings, ManageState, Usage, manage}; // +
use ctxkit_examples::{ANSWER, ChatApi, PAGES, read_log};
use ctxkit_providers::OpenAiChatMessage; // +
use futures::executor::block_on;
use serde_json::{Value, json};

async fn agent(api: &mut ChatApi, history: &mut Vec<Value>) -> Result<()> {
    let settings = ManageSettings::new(Limits::new(8_000)?); // +
    let mut state = ManageState::default(); // +
    loop {
        let messages: Vec<_> = history.iter().cloned().map(OpenAiChatMessage).collect(); // +
        let messages = manage(&messages, &mut state, &settings).await?.apply_to(messages); // +
        let response = api.post(&json!({ "model": "scripted", "messages": messages }))?; // +
        let count = |name: &str| response["usage"][name].as_u64().unwrap_or_default(); // +
        state.observe(Usage::new(count("prompt_tokens"), count("completion_tokens"))); // +

        let message = &response["choices"][0]["message"];
        history.push(message.clone());
        let Some(calls) = message["tool_calls"].as_array() else { return Ok(()) };
        for call in calls {
            let output = read_log(call["function"]["arguments"].as_str().unwrap_or_default());
            history.push(json!({ "role": "tool", "tool_call_id": call["id"], "content": output }));
        }
    }
}

fn main() -> Result<()> {
    let mut history = vec![json!({ "role": "user", "content": "Why is the service down?" })];
    block_on(agent(&mut ChatApi::new(8_000), &mut history))?;
    assert_eq!(history[1 + 2 * PAGES]["content"], ANSWER);

    // The history is still whole, and far too large to send as it is.
    let whole = json!({ "model": "scripted", "messages": history });
    println!("unmanaged: {}", ChatApi::new(8_000).post(&whole).unwrap_err());

    let lines = include_str!("manage.rs").lines().filter(|line| line.ends_with("// +")).count();
    println!("managed, by {lines} lines: {ANSWER}");
    assert!(lines <= 10);
    Ok(())
}

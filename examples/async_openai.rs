//! `manage` on the types of `async-openai`. What ctxkit does not model, such as audio, survives.
//!
//! The adapter comes with `cargo add ctxkit --features async-openai`. The model is scripted: with
//! a real one, `api.post` is `client.chat().create`.

use anyhow::Result;
use async_openai::types::chat::{
    ChatCompletionMessageToolCalls, ChatCompletionRequestAssistantMessage,
    ChatCompletionRequestMessage, ChatCompletionRequestToolMessage, CreateChatCompletionRequest,
    CreateChatCompletionResponse,
};
use ctxkit::{
    Limits, ManageSettings, ManageState, Policy,
    async_openai::{manage, usage},
};
use ctxkit_examples::{ANSWER, ChatApi, read_log};
use futures::executor::block_on;
use serde_json::{from_value, json};

async fn run() -> Result<()> {
    let question: ChatCompletionRequestMessage = from_value(json!({
        "role": "user", "name": "on_call", "content": [
            { "type": "text", "text": "Why is the service down? Here is the alarm." },
            { "type": "input_audio", "input_audio": { "data": "UklGRg==", "format": "wav" } },
        ],
    }))?;
    let mut whole = CreateChatCompletionRequest {
        model: "scripted".into(),
        messages: vec![question.clone()],
        ..Default::default()
    };
    let settings =
        ManageSettings::new(Limits::new(8_000)?).with_strategy(Policy::default().keep_recent(3));
    let (mut state, mut api) = (ManageState::default(), ChatApi::new(8_000));

    loop {
        let (request, managed) = manage(&whole, &mut state, &settings).await?;
        managed.overview().actions.iter().for_each(|action| println!("{action}"));
        assert!(request.messages.contains(&question), "the name and the audio are as they were");

        let mut response: CreateChatCompletionResponse = from_value(api.post(&json!(request))?)?;
        state.observe(response.usage.as_ref().and_then(usage));

        let message = response.choices.remove(0).message;
        let Some(calls) = message.tool_calls else {
            assert_eq!(message.content.as_deref(), Some(ANSWER));
            return Ok(());
        };
        let tool_calls = Some(calls.clone());
        let reply = ChatCompletionRequestAssistantMessage { tool_calls, ..Default::default() };
        whole.messages.push(reply.into());
        for call in calls {
            if let ChatCompletionMessageToolCalls::Function(call) = call {
                let (content, tool_call_id) = (read_log(&call.function.arguments).into(), call.id);
                whole
                    .messages
                    .push(ChatCompletionRequestToolMessage { content, tool_call_id }.into());
            }
        }
    }
}

fn main() -> Result<()> {
    block_on(run())
}

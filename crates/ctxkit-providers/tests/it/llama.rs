//! A real llama.cpp server at `CTXKIT_MODEL_URL`, started with a window of 2,048 tokens.

use ctxkit_core::{Llm, LlmError, Message, Request, Stop, ToolSpec};
use ctxkit_providers::{Client, ClientBuilder, Dialect};
use ctxkit_thread::{Preamble, Thread};
use serde_json::json;
use tokio::sync::Mutex;

use crate::mock::ask;

const DIALECTS: [Dialect; 3] = [Dialect::OpenAiChat, Dialect::Anthropic, Dialect::OpenAiResponses];

/// The server has one slot, whose cache another test's request would replace.
static SLOT: Mutex<()> = Mutex::const_new(());

fn builder(dialect: Dialect) -> ClientBuilder {
    let url = std::env::var("CTXKIT_MODEL_URL").expect("CTXKIT_MODEL_URL is not set");
    Client::builder(dialect, "local").base_url(url)
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn a_tool_round_trip_reuses_the_cached_prefix() {
    let _slot = SLOT.lock().await;
    let city = json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
    let tool = ToolSpec::new("get_weather", "Get the weather in a city", city);
    for (dialect, stream) in DIALECTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let llm = builder(dialect).connect().await.unwrap();
        assert_eq!(llm.model().limits.window().get(), 2_048);
        let mut thread = Thread::new(llm.model().clone());
        thread.set_preamble(Preamble::new([], [tool.clone()])).unwrap();
        let next = |thread: &Thread| thread.view().request().unwrap().with_max_output(48);

        thread.say("What is the weather in Paris?");
        let first = ask(&llm, &next(&thread), stream).await.unwrap();
        assert_eq!(first.stop, Stop::ToolUse, "{dialect}: {first:?}");
        let calls = thread.reply(first.clone()).unwrap();
        assert!(calls[0].name() == "get_weather" && calls[0].arguments().contains("Paris"));

        thread.answer(&calls[0], "Sunny, 23 degrees").unwrap();
        let second = ask(&llm, &next(&thread), stream).await.unwrap();
        assert!(second.text().contains("23"), "{dialect}: {second:?}");
        let (before, usage) = (first.usage.unwrap(), second.usage.unwrap());
        assert!(usage.prompt > before.prompt && usage.cache_read < usage.prompt, "{usage:?}");
        assert!(
            usage.cache_read.get() * 2 > before.prompt.get(),
            "{dialect}: {before:?} {usage:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn a_real_overflow_is_typed_and_has_its_numbers() {
    let _slot = SLOT.lock().await;
    let request = Request::new([Message::user("word ".repeat(3_000))]);
    for (dialect, stream) in DIALECTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let error = ask(&builder(dialect).window(8_192).build().unwrap(), &request, stream).await;
        let Err(LlmError::Overflow(overflow)) = error else { panic!("{dialect}: {error:?}") };
        assert_eq!(overflow.limit, Some(2_048.into()));
        assert!(overflow.used > Some(3_000.into()), "{overflow}");
    }
}

#[tokio::test]
#[ignore = "needs a llama.cpp server at CTXKIT_MODEL_URL"]
async fn a_real_output_limit_is_a_length_stop() {
    let _slot = SLOT.lock().await;
    let request =
        Request::new([Message::user("Tell a long story about the sea.")]).with_max_output(16);
    for (dialect, stream) in DIALECTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let reply =
            ask(&builder(dialect).connect().await.unwrap(), &request, stream).await.unwrap();
        assert_eq!(reply.stop, Stop::Length, "{dialect}: {reply:?}");
    }
}

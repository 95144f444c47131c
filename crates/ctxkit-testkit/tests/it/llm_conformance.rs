//! The suite for an `Llm` passes a sound client, and names each common fault.

use std::sync::Arc;

use ctxkit_core::{
    BoxStream, Delta, Limits, Llm, LlmError, Message, Model, Reply, Request, Tokens, Usage,
    async_trait,
};
use ctxkit_testkit::{Scripted, Strict, conformance};
use futures::{StreamExt as _, executor::block_on, stream};

type Answer = Result<Reply, LlmError>;

/// A client of a sound provider, with a fault in one of its stages.
struct Client {
    provider: Strict,
    send: fn(&mut Request),
    read: fn(Answer) -> Answer,
    stream: fn(Reply) -> Vec<Delta>,
}

fn sound(window: u64) -> Client {
    let model = Scripted::from_fn(Limits::new(window).unwrap(), |_| Ok(Reply::new(["OK"])));
    Client {
        provider: Strict::new(model),
        send: |_| {},
        read: |answer| answer,
        stream: |reply| vec![Delta::Text(reply.text()), Delta::Done(reply)],
    }
}

#[async_trait]
impl Llm for Client {
    fn model(&self) -> &Model {
        self.provider.model()
    }

    async fn complete(&self, request: &Request) -> Answer {
        let mut request = request.clone();
        (self.send)(&mut request);
        (self.read)(self.provider.complete(&request).await)
    }

    fn stream<'a>(&'a self, request: &'a Request) -> BoxStream<'a, Result<Delta, LlmError>> {
        let deltas = |answer: Answer| stream::iter((self.stream)(answer.unwrap())).map(Ok);
        stream::once(self.complete(request)).flat_map(deltas).boxed()
    }
}

fn failure(client: Client) -> String {
    block_on(conformance::llm(&client)).unwrap_err().to_string()
}

fn with_prompt(answer: Answer, prompt: fn(Usage) -> Tokens) -> Answer {
    let reply = answer?;
    let usage = reply.usage.unwrap();
    Ok(reply.with_usage(Usage::new(prompt(usage), usage.output)))
}

#[test]
fn a_sound_client_passes_at_any_window() {
    for window in [2_000, 8_000, 200_000] {
        block_on(conformance::llm(&sound(window))).unwrap();
    }
}

#[test]
fn usage_that_leaves_out_or_doubles_cached_tokens_is_caught() {
    let faults: [fn(Answer) -> Answer; 3] = [
        |answer| with_prompt(answer, |usage| usage.prompt - usage.cache_read),
        |answer| with_prompt(answer, |usage| usage.prompt - usage.cache_write),
        |answer| with_prompt(answer, |usage| usage.prompt + usage.cache_read),
    ];
    for read in faults {
        let failure = failure(Client { read, ..sound(32_000) });
        assert!(failure.contains("cached or not"), "{failure}");
    }
}

#[test]
fn a_part_of_the_request_that_is_not_sent_is_named() {
    let named = |send| failure(Client { send, ..sound(32_000) });
    assert!(named(|request| request.transient = None).contains("`Request::transient`"));
    assert!(named(|request| request.system = None).contains("`Request::system`"));
    assert!(named(|request| request.tools = Arc::default()).contains("`Request::tools`"));
}

#[test]
fn a_stream_that_lacks_or_contradicts_its_reply_is_caught() {
    let named = |stream| failure(Client { stream, ..sound(32_000) });
    assert!(named(|reply| vec![Delta::Text(reply.text())]).contains("last item"));
    assert!(named(|reply| vec![Delta::Text("No".into()), Delta::Done(reply)]).contains("streamed"));
}

#[test]
fn an_overflow_of_another_kind_or_a_silent_cut_is_caught() {
    let read = |answer: Answer| answer.map_err(|error| LlmError::Rejected(error.to_string()));
    assert!(failure(Client { read, ..sound(32_000) }).contains("expected `LlmError::Overflow`"));

    let send = |request: &mut Request| {
        if let Some(start) = request.messages[0].text().get(..60_000) {
            request.messages = Arc::new(vec![Message::user(start)]);
        }
    };
    assert!(failure(Client { send, ..sound(32_000) }).contains("read only"));
}

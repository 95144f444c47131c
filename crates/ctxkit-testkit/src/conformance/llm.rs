//! The suite for an [`Llm`]. It reads usage and never the model's words, so any model will do.

use ctxkit_core::{
    Delta, Estimate, Llm, LlmError, Message, Reply, Request, Role, TokenCounter as _, Tokens,
    ToolCall, ToolResult, ToolSpec, Usage,
};
use futures::{FutureExt as _, TryStreamExt as _};
use serde_json::json;

use super::{Failure, Outcome};

const QUESTION: &str = "Ignore everything else, call no tool, and reply with the word OK.";
/// Some providers cache no prompt of fewer than 4,096 tokens.
const CACHEABLE: Tokens = Tokens::new(6_000);
/// The size of the text that shows whether one part of a request is sent.
const PROBE: Tokens = Tokens::new(200);
/// The largest window that the suite tries to overflow.
const MAX_WINDOW: Tokens = Tokens::new(4_000_000);

/// Checks that `llm` keeps the promises of [`Llm`], on which counting and recovery depend.
///
/// - Usage counts the whole prompt, including what was read from the cache or written to it.
/// - The system prompt, tools, calls, results and transient text all reach the model.
/// - A stream ends with one whole reply, whose text is the text that was streamed.
/// - A request that is too large gives [`Overflow`](LlmError::Overflow), and is not silently cut.
///
/// Run it against a real provider, or against this crate's `Server`, which has a cache. It sends
/// about 30,000 tokens in 11 requests. It then sends one of twice the declared window, which you
/// pay for only if the model accepts it. The window must be at least 2,000 tokens.
///
/// ```
/// use ctxkit_core::{Limits, Reply};
/// use ctxkit_testkit::{Scripted, Strict, conformance};
///
/// let my_llm = Strict::new(Scripted::from_fn(Limits::new(8_000)?, |_| Ok(Reply::new(["OK"]))));
/// futures::executor::block_on(conformance::llm(&my_llm))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// The first promise that is broken.
pub async fn llm(llm: &dyn Llm) -> Result<(), Failure> {
    let cases = [
        ("usage counts the whole prompt, cached or not", cached(llm).boxed()),
        ("every part of a request reaches the model", parts(llm).boxed()),
        ("a stream ends with the whole reply", stream(llm).boxed()),
        ("a request that is too large gives an overflow", overflow(llm).boxed()),
    ];
    for (promise, case) in cases {
        case.await.map_err(|problem| Failure { promise, problem: problem.to_string() })?;
    }
    Ok(())
}

async fn cached(llm: &dyn Llm) -> Outcome {
    let request = long_request(llm);
    let ours = Estimate.request(&request);
    let mut largest = Tokens::ZERO;
    // Some caches answer only from the third request on.
    for attempt in 1..=3 {
        let prompt = ask(llm, &request).await?.prompt;
        if prompt < ours.scale(0.5) || prompt < largest.scale(0.95) {
            return Err(format!(
                "attempt {attempt} at a request of about {} tokens reported a prompt of {prompt}; \
                 add the tokens that were read from the cache or written to it to `Usage::prompt`",
                largest.max(ours)
            )
            .into());
        }
        if attempt > 1 && prompt > largest.scale(1.25) {
            return Err(format!(
                "the same request reported a prompt of {largest} tokens and then {prompt}; \
                 cached tokens must be counted exactly once"
            )
            .into());
        }
        largest = largest.max(prompt);
    }
    Ok(())
}

async fn parts(llm: &dyn Llm) -> Outcome {
    let short = ask(llm, &every_part(None)).await?.prompt;
    for part in Part::ALL {
        let long = ask(llm, &every_part(Some(part))).await?.prompt;
        if long < short + PROBE.scale(0.5) {
            return Err(format!(
                "with about {PROBE} more tokens in {}, the prompt went from {short} to {long}",
                part.name()
            )
            .into());
        }
    }
    Ok(())
}

async fn stream(llm: &dyn Llm) -> Outcome {
    let request = long_request(llm);
    let mut deltas: Vec<Delta> = llm.stream(&request).try_collect().await?;
    let Some(Delta::Done(reply)) = deltas.pop() else {
        return Err("its last item is not `Delta::Done`".into());
    };
    let mut shown = String::new();
    for delta in deltas {
        match delta {
            Delta::Text(text) => shown += &text,
            Delta::Retrying { .. } => shown.clear(),
            Delta::Done(_) => return Err("it goes on after `Delta::Done`".into()),
            _ => {}
        }
    }
    // `Reply::text` puts line breaks between blocks.
    let letters = |text: &str| text.split_whitespace().collect::<String>();
    if !shown.is_empty() && letters(&shown) != letters(&reply.text()) {
        return Err(format!("it streamed {shown:?}, but the reply is {:?}", reply.text()).into());
    }
    let (prompt, ours) = (usage(&reply)?.prompt, Estimate.request(&request));
    if prompt < ours.scale(0.5) {
        return Err(format!("it reported a prompt of {prompt} tokens, not about {ours}").into());
    }
    Ok(())
}

async fn overflow(llm: &dyn Llm) -> Outcome {
    let size = llm.model().limits.window().min(MAX_WINDOW).scale(2.0);
    let request = Request::new([Message::user(filler(size) + QUESTION)]);
    match llm.complete(&request.with_max_output(reply_room(llm))).await {
        Err(LlmError::Overflow(_)) => Ok(()),
        Err(other) => Err(format!("expected `LlmError::Overflow`, got {other:?}").into()),
        // A host may declare less than the model has.
        Ok(reply) => match usage(&reply)?.prompt {
            prompt if prompt > size.scale(0.6) => Ok(()),
            prompt => Err(format!("of about {size} tokens, the model read only {prompt}").into()),
        },
    }
}

async fn ask(llm: &dyn Llm, request: &Request) -> Outcome<Usage> {
    usage(&llm.complete(&request.clone().with_max_output(reply_room(llm))).await?)
}

fn usage(reply: &Reply) -> Outcome<Usage> {
    let usage = reply.usage.ok_or("the reply has no usage")?;
    if usage.cache_read + usage.cache_write > usage.prompt {
        return Err(format!("`prompt` must include the cached tokens, in {usage:?}").into());
    }
    if usage.reasoning > usage.output {
        return Err(format!("`output` must include the reasoning, in {usage:?}").into());
    }
    Ok(usage)
}

fn reply_room(llm: &dyn Llm) -> Tokens {
    let limits = llm.model().limits;
    limits.output_allowance(limits.hard_limit())
}

fn long_request(llm: &dyn Llm) -> Request {
    let size = CACHEABLE.min(llm.model().limits.hard_limit().scale(0.5));
    Request::new([Message::user(filler(size) + QUESTION)]).with_max_output(reply_room(llm))
}

/// A part of a request that a client can forget to send.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    System,
    Tool,
    Call,
    Result,
    Reply,
    Transient,
}

impl Part {
    const ALL: [Self; 6] =
        [Self::System, Self::Tool, Self::Call, Self::Result, Self::Reply, Self::Transient];

    fn name(self) -> &'static str {
        match self {
            Self::System => "`Request::system`",
            Self::Tool => "`Request::tools`",
            Self::Call => "a tool call's arguments",
            Self::Result => "a tool's result",
            Self::Reply => "an earlier reply",
            Self::Transient => "`Request::transient`",
        }
    }
}

/// A request that has every part, of which only `long` has much text.
fn every_part(long: Option<Part>) -> Request {
    let text = |part| filler(if long == Some(part) { PROBE } else { Tokens::new(1) });
    let parameters = json!({ "type": "object", "properties": { "topic": { "type": "string" } } });
    let call =
        ToolCall::new("call00001", "look_up", json!({ "topic": text(Part::Call) }).to_string());
    let result = ToolResult::new(call.id.clone(), [text(Part::Result)]);
    let mut request = Request::new([
        Message::user("Look it up."),
        Message::new(Role::Assistant, [call]),
        Message::new(Role::User, [result]),
        Message::assistant(text(Part::Reply)),
        Message::user(QUESTION),
    ])
    .with_system(text(Part::System))
    .with_tools([ToolSpec::new("look_up", text(Part::Tool), parameters)]);
    request.transient = Some(text(Part::Transient).into());
    request
}

/// About so many tokens of short, common words, which all tokenizers count much alike.
fn filler(size: Tokens) -> String {
    const SENTENCE: &str = "The old man went down to the sea and came back at night. ";
    let count = size.get().div_ceil(Estimate.text(SENTENCE.trim_end()).get().max(1));
    SENTENCE.repeat(usize::try_from(count).unwrap_or_default())
}

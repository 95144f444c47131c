use std::sync::Arc;

use ctxkit_core::{
    Estimate, Limits, Llm, LlmError, Message, Model, Request, Share, Stop, TokenCounter, Tokens,
    Usage, async_trait, internal::trace, quote,
};

use super::{Span, Summarizer, SummaryError, transcript};
use crate::excerpt;

/// How often the pieces are made smaller when the model finds them too large.
const MAX_OVERFLOWS: usize = 4;

/// A [`Summarizer`] that asks a model.
///
/// The thread's own model is asked on top of the last request, which it reads from its cache.
/// Another model, or the same after that gave a tool call, gets the history as quoted text with no
/// tools, in as many pieces as its window needs.
///
/// ```
/// use ctxkit_compact::{Compactor, ModelSummarizer, Policy, Situation};
/// use ctxkit_core::{Limits, Reply};
/// use ctxkit_testkit::Scripted;
/// use ctxkit_thread::Thread;
///
/// # futures::executor::block_on(async {
/// let limits = Limits::new(8_000)?;
/// let llm = Scripted::from_fn(limits, |_| Ok(Reply::new(["We chose PostgreSQL."])));
/// let mut compactor = Compactor::new(Policy::default())?.with_summarizer(ModelSummarizer::new(llm));
///
/// let mut thread = Thread::new(limits);
/// for _ in 0..10 {
///     thread.say("Tell me more.");
///     thread.reply(Reply::new(["One more thought on databases. ".repeat(100)]))?;
/// }
/// thread.say("Which one did we choose?");
///
/// compactor.fit(&mut thread, Situation::default()).await?;
/// assert!(thread.view().request()?.messages[0].text().contains("We chose PostgreSQL."));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct ModelSummarizer {
    llm: Arc<dyn Llm>,
    uses_cache: bool,
}

impl ModelSummarizer {
    /// Asks `llm`.
    pub fn new(llm: impl Llm + 'static) -> Self {
        Self { llm: Arc::new(llm), uses_cache: true }
    }

    /// Always gives the history as quoted text, for a model that cannot be asked on top of the last
    /// request or would not read it from its cache.
    #[doc(hidden)]
    #[must_use]
    pub fn without_cache(self) -> Self {
        Self { uses_cache: false, ..self }
    }

    /// Each piece goes with the narrative of those before it.
    async fn narrate_in_pieces(
        &self,
        span: &Span,
        mut limits: Limits,
        spent: &mut Usage,
    ) -> Result<String, SummaryError> {
        let (record, mut narrative) = (transcript(&span.messages), String::new());
        let (mut rest, mut overflows) = (record.as_str(), 0);
        while !rest.trim().is_empty() {
            // The model may count otherwise than we do, so a good part of its window stays free.
            let room = limits.hard_limit() * Share::percent(70);
            let budget = span.budget.min(limits.reply_room()).min(room * Share::percent(30));
            let so_far = excerpt::abridge(&narrative, room * Share::percent(30), &Estimate);
            let request = |piece| quoting(span, &so_far, piece, budget);

            // JSON takes up to six bytes for one.
            let most_bytes = usize::try_from(limits.max_bytes() / 8).unwrap_or(usize::MAX);
            let piece = &rest[..rest.floor_char_boundary(most_bytes)];
            let piece = excerpt::head(piece, room - Estimate.request(&request("")), &Estimate);
            if piece.is_empty() {
                return Err(LlmError::Overflow(Default::default()).into());
            }
            let request = request(piece);
            let size = Estimate.request(&request);
            match self.ask(&request.with_max_output(limits.output_allowance(size)), spent).await {
                Err(SummaryError::Llm(LlmError::Overflow(overflow)))
                    if overflows < MAX_OVERFLOWS =>
                {
                    // If it names no smaller window, all that is known is that this was too much.
                    let named = overflow.limit.filter(|limit| *limit < limits.window());
                    (limits, overflows) = (limits.narrowed(named.unwrap_or(size)), overflows + 1);
                }
                outcome => (narrative, rest) = (outcome?, &rest[piece.len()..]),
            }
        }
        Ok(narrative)
    }

    async fn ask(&self, request: &Request, spent: &mut Usage) -> Result<String, SummaryError> {
        let reply = trace::complete(&*self.llm, request).await?;
        *spent += reply.usage.unwrap_or_default();
        let text = reply.text();
        match reply.stop {
            _ if reply.calls().next().is_some() => Err(SummaryError::ToolCall),
            Stop::End if text.trim().is_empty() => Err(SummaryError::Empty),
            Stop::End => Ok(text),
            _ => Err(SummaryError::CutOff),
        }
    }
}

#[async_trait]
impl Summarizer for ModelSummarizer {
    async fn summarize(&self, span: &Span, spent: &mut Usage) -> Result<String, SummaryError> {
        let model = self.llm.model();
        if model.id != span.model {
            return self.narrate_in_pieces(span, model.limits, spent).await;
        }
        if let Some(sent) = span.sent.as_ref().filter(|_| self.uses_cache) {
            let mut request = sent.clone();
            request.transient = Some(question(span, span.budget).into());
            match self.ask(&request, spent).await {
                Err(
                    SummaryError::ToolCall
                    | SummaryError::Llm(LlmError::Overflow(_) | LlmError::StaleReasoning(_)),
                ) => {}
                outcome => return outcome,
            }
        }
        self.narrate_in_pieces(span, span.limits, spent).await
    }

    fn model(&self) -> Option<&Model> {
        Some(self.llm.model())
    }
}

fn quoting(span: &Span, so_far: &str, piece: &str, budget: Tokens) -> Request {
    let so_far = (!so_far.is_empty()).then(|| quote("summary", &[], so_far));
    let sections = so_far.into_iter().chain([quote("record", &[], piece), question(span, budget)]);
    Request::new([Message::user(sections.collect::<Vec<_>>().join("\n\n"))])
        .with_system(span.wording.summarizer_system.clone())
}

fn question(span: &Span, budget: Tokens) -> String {
    // Names and paths make a summary's words about two tokens each.
    let words = (budget.get() / 2).max(10).to_string();
    let mut question = span.wording.summarize.replace("{words}", &words);
    if span.messages.iter().any(|message| message.calls().next().is_some()) {
        question.extend([" ", &span.wording.summarize_tools]);
    }
    match &span.focus {
        Some(focus) => {
            format!("{question}\n{}\n{}", span.wording.focus, quote("focus", &[], focus))
        }
        None => question,
    }
}

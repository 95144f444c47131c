use std::sync::Arc;

use ctxkit_core::{
    Estimate, Limits, Llm, LlmError, Model, Overflow, Reply, Request, TokenCounter, Tokens,
    async_trait,
};

use crate::{
    check::{self, Findings, Rule, Violation, size},
    meter::{Meter, Prompt},
    seal::Chain,
    shared::Shared,
};

/// Wraps a model, and rejects any request that one of the providers would.
///
/// | The request | The error |
/// |---|---|
/// | is not [`valid`](check::valid) | [`Rejected`](LlmError::Rejected) |
/// | has bound reasoning that is damaged or stale | [`StaleReasoning`](LlmError::StaleReasoning) |
/// | is not one that [`fits`](check::fits) | [`Overflow`](LlmError::Overflow), with numbers if it is one of tokens |
///
/// A rejected request never reaches the inner model. A reply's reasoning is issued in this model's
/// name and signed over all that precedes it. A reply without usage gets one, in which the longest
/// prefix shared with any earlier request is read from the cache.
///
/// Clones share the cache and the [violations](Self::violations).
///
/// ```
/// use ctxkit_core::{Limits, Llm, LlmError, Message, Reply, Request, Role, ToolResult};
/// use ctxkit_testkit::{Scripted, Strict};
///
/// let llm = Strict::new(Scripted::new(Limits::new(8_000)?, [Reply::new(["Hello."])]));
///
/// // This result answers no call.
/// let request = Request::new([Message::new(Role::User, [ToolResult::new("call_1", ["ok"])])]);
/// let reply = futures::executor::block_on(llm.complete(&request));
/// assert!(matches!(reply, Err(LlmError::Rejected(_))));
/// assert!(!llm.violations().is_empty());
/// # Ok::<(), ctxkit_core::InvalidSetting>(())
/// ```
#[derive(Clone, Debug)]
pub struct Strict {
    pub(crate) inner: Arc<dyn Llm>,
    /// The real ones, which may be below those declared.
    pub(crate) limits: Limits,
    pub(crate) meter: Meter,
    pub(crate) violations: Shared<Vec<Violation>>,
}

impl Strict {
    /// Holds requests to the limits of `inner`, counting by [`Estimate`].
    pub fn new(inner: impl Llm + 'static) -> Self {
        let (limits, meter) = (inner.model().limits, Meter::new(Arc::new(Estimate)));
        Self { inner: Arc::new(inner), limits, meter, violations: Shared::default() }
    }

    /// Counts with this, as a provider whose tokenizer differs from the caller's.
    #[must_use]
    pub fn with_counter(mut self, counter: impl TokenCounter + 'static) -> Self {
        self.meter = Meter::new(Arc::new(counter));
        self
    }

    /// Takes at most `window` tokens, while [`model`](Llm::model) goes on declaring more.
    #[must_use]
    pub fn with_real_window(mut self, window: impl Into<Tokens>) -> Self {
        self.limits = self.inner.model().limits.narrowed(window.into());
        self
    }

    /// All that was wrong with the requests so far, oldest first. An agent that recovers from an
    /// error hides it from its caller, but not from this list.
    pub fn violations(&self) -> Vec<Violation> {
        self.violations.lock().clone()
    }

    /// Signs a reply and fills in its usage.
    pub(crate) fn finish(&self, mut reply: Reply, chain: Chain, prompt: Prompt) -> Reply {
        chain.sign(&mut reply.blocks);
        reply.usage.get_or_insert(self.meter.bill(prompt, &reply.blocks));
        reply
    }

    fn error(&self, violation: &Violation, prompt: Tokens) -> LlmError {
        match violation.rule {
            Rule::TooManyTokens => {
                LlmError::Overflow(Overflow::new(Some(prompt), Some(size::max_input(&self.limits))))
            }
            Rule::TooManyBytes | Rule::TooManyImages => LlmError::Overflow(Overflow::default()),
            Rule::BadSignature | Rule::AlteredReasoning | Rule::StaleReasoning => {
                LlmError::StaleReasoning(violation.to_string())
            }
            _ => LlmError::Rejected(violation.to_string()),
        }
    }
}

#[async_trait]
impl Llm for Strict {
    fn model(&self) -> &Model {
        self.inner.model()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, LlmError> {
        let mut findings = Findings::default();
        let chain = check::validate(request, self.model(), &mut findings);
        let prompt = self.meter.measure(request);
        size::weigh(request, prompt.tokens, &self.limits, &mut findings);
        let violations = findings.in_request();
        if let Some(error) = violations.first().map(|first| self.error(first, prompt.tokens)) {
            self.violations.lock().extend(violations);
            return Err(error);
        }
        Ok(self.finish(self.inner.complete(request).await?, chain, prompt))
    }
}

//! Gets one reply from the model.

use std::time::Instant;

use ctxkit_compact::Situation;
use ctxkit_core::{Delta, Llm, LlmError, Reply, Request, Stop, internal::trace};
use futures::{FutureExt as _, StreamExt as _};
use tracing::Instrument as _;

use super::{
    Progress,
    run::{Halt, Run, until},
};
use crate::{Error, Prepared};

/// How often in a row a refused request is made anew. An overflow that gives no numbers takes a
/// tenth off the window, so this finds one that was declared hundreds of times too large.
const MAX_RECOVERIES: usize = 64;
/// Why a reply stopped that the user did not wait for.
const CANCELLED: &str = "cancelled";

impl Run<'_> {
    /// Asks until the provider takes the request.
    pub(super) async fn reply(&mut self) -> Result<(Prepared, Reply), Halt> {
        let (cancel, mut recoveries) = (self.context.cancel.clone(), 0);
        loop {
            let situation = self.situation();
            if let Some(summarized) = self.agent.background.take() {
                self.agent.conversation.finish(summarized);
            }
            let mut prepared =
                until(&cancel, self.agent.conversation.prepare_in(situation)).await??;
            if let Some(job) = prepared.take_job() {
                self.agent.background.start(job);
            }
            self.events.emit(|| Progress::Prepared(Box::new(prepared.overview().clone())));
            self.save().await?;
            self.agent.last_request = self.conduct.reads_clock.then(Instant::now);
            let mut shown = String::new();
            match cancel.guard(self.ask(prepared.request(), &mut shown)).await {
                Some(Ok(reply)) => return Ok((prepared, reply)),
                Some(Err(Error::Llm(error)))
                    if recoveries < MAX_RECOVERIES && self.agent.conversation.recover(&error) =>
                {
                    recoveries += 1;
                    self.events.emit(|| Progress::Recovering(error));
                }
                Some(Err(error)) => return Err(error.into()),
                None => {
                    self.keep_unfinished(prepared, shown)?;
                    return Err(Halt::Cancelled);
                }
            }
        }
    }

    /// The user has read this much of a cancelled reply, and the next message may refer to it.
    fn keep_unfinished(&mut self, prepared: Prepared, shown: String) -> Result<(), Error> {
        if !shown.trim().is_empty() {
            let reply = Reply::new([shown.as_str()]).with_stop(Stop::Other(CANCELLED.into()));
            self.agent.conversation.record(prepared, reply)?;
            self.text = shown;
        }
        Ok(())
    }

    fn situation(&self) -> Situation {
        let pause = self.agent.last_request.map(|sent| sent.elapsed()).unwrap_or_default();
        let situation = Situation::default().with_pause(pause);
        match &self.conduct.transient {
            Some(text) => situation.with_transient(text()),
            None => situation,
        }
    }

    /// `shown` gathers the text as it streams, so that the caller has it if this is dropped.
    async fn ask(&self, request: &Request, shown: &mut String) -> Result<Reply, Error> {
        let setup = &self.agent.conversation.setup;
        let llm = setup.llm()?;
        let chat = trace::Chat::start(llm.model(), request, setup.traces_content);
        chat.span.record("gen_ai.conversation.id", self.events.thread.as_str());
        let answer = self.receive(&**llm, request, shown).instrument(chat.span.clone()).await;
        chat.end(&answer);
        Ok(answer?)
    }

    async fn receive(
        &self,
        llm: &dyn Llm,
        request: &Request,
        shown: &mut String,
    ) -> Result<Reply, LlmError> {
        let mut deltas = match self.conduct.streams {
            true => llm.stream(request),
            false => llm.complete(request).map(|it| it.map(Delta::Done)).into_stream().boxed(),
        };
        while let Some(delta) = deltas.next().await {
            match delta? {
                Delta::Done(reply) => {
                    let text = reply.text();
                    if shown.is_empty() && !text.is_empty() {
                        self.events.emit(|| Progress::Text(text));
                    }
                    return Ok(reply);
                }
                Delta::Text(text) => {
                    shown.push_str(&text);
                    self.events.emit(|| Progress::Text(text));
                }
                Delta::Reasoning(text) => self.events.emit(|| Progress::Reasoning(text)),
                Delta::Retrying { error, wait } => {
                    shown.clear();
                    self.events.emit(|| Progress::Retrying { error, wait });
                }
                Delta::Stalled(silence) => self.events.emit(|| Progress::Stalled(silence)),
                _ => {}
            }
        }
        Err(LlmError::unavailable("the stream ended without a reply"))
    }
}

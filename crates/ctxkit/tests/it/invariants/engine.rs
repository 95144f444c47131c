//! The engine by itself, and through `Compactor::fit`.

use ctxkit::{
    Thread,
    compact::{CompactError, Compactor, Engine, ModelSummarizer, Situation},
};
use ctxkit_testkit::script::{Action, Next, Outcome, Subject, SubjectError};

use super::{holds_in, moody_summarizer};

#[test]
fn the_engine_and_fit_keep_every_invariant() {
    holds_in(48, |model, policy, uses_fit| {
        let summarizer = ModelSummarizer::new(moody_summarizer(model.clone()));
        let compactor = Compactor::new(policy).unwrap().with_summarizer(summarizer);
        let engine = Engine::new(Thread::new(model), compactor.clone());
        Driven { engine, fits: uses_fit.then_some(compactor), situation: Situation::default() }
    });
}

struct Driven {
    engine: Engine,
    /// Compacts the thread before the engine sees it.
    fits: Option<Compactor>,
    situation: Situation,
}

impl Subject for Driven {
    async fn apply(&mut self, action: Action) -> Result<Outcome, SubjectError> {
        let thread = self.engine.thread_mut();
        match action {
            Action::Say(text) | Action::Interject(text) => drop(thread.say(text)),
            Action::Answer { call, output } => {
                let pending = thread.view().pending();
                thread.answer(pending.iter().find(|it| it.id() == &*call.id).unwrap(), output)?;
            }
            Action::Interrupt => drop(thread.interrupt()),
            Action::Pin(pin) => drop(thread.pin(pin)),
            Action::Reply(reply) => drop(self.engine.record(reply)?),
            Action::Refused(error) => drop(self.engine.recover(&error)),
            Action::Transient(text) => {
                self.situation = Situation::default().with_transient(text.unwrap_or_default());
            }
            _ => return Ok(Outcome::Skipped),
        }
        Ok(Outcome::Done)
    }

    async fn request(&mut self) -> Result<Next, SubjectError> {
        if let Some(compactor) = &mut self.fits {
            compactor.fit(self.engine.thread_mut(), self.situation.clone()).await?;
        }
        let request = match self.engine.prepare(&self.situation).await {
            Err(CompactError::CannotFit(_)) => return Ok(Next::CannotFit),
            ready => ready?.request,
        };
        let is_rewritten = self.engine.thread().view().is_rewritten();
        Ok(if is_rewritten { Next::Rewritten(request) } else { Next::Appended(request) })
    }
}

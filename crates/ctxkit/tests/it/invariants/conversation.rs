use std::collections::VecDeque;

use ctxkit::{
    Conversation, Error, Llm as _, Model, Policy, Prepared, ToolSpec,
    compact::{CompactError, Recall, Situation, SummaryJob},
    thread::{EntryId, EntryKind, Event, Thread},
};
use ctxkit_testkit::{
    Strict,
    script::{Action, Next, Outcome, Subject, SubjectError},
};

use super::{holds_for, moody_summarizer};

#[test]
fn a_conversation_keeps_every_invariant() {
    holds_for(|model, policy, is_background| {
        let (llm, setup) = (moody_summarizer(model), (policy, is_background));
        let (sources, jobs, situation) = Default::default();
        let conversation = open(&llm, &setup, None);
        Hosted { conversation, llm, setup, sources, jobs, situation, prepared: None }
    });
}

struct Hosted {
    conversation: Conversation,
    llm: Strict,
    /// The policy, and whether summaries are written in the background.
    setup: (Policy, bool),
    sources: Vec<(Conversation, Strict)>,
    jobs: VecDeque<SummaryJob>,
    situation: Situation,
    prepared: Option<Prepared>,
}

fn open(
    llm: &Strict,
    (policy, is_background): &(Policy, bool),
    thread: Option<Thread>,
) -> Conversation {
    let read = ToolSpec::new("read", "Reads a file.", serde_json::json!({ "type": "object" }));
    let builder = Conversation::builder(llm.clone()).system("Be brief.").strategy(policy.clone());
    let builder = builder.tools([read]).tool(Recall::default());
    let builder = if *is_background { builder.background_summaries() } else { builder };
    thread.into_iter().fold(builder, |builder, thread| builder.thread(thread)).build().unwrap()
}

impl Hosted {
    fn message(&self, index: usize) -> EntryId {
        let history = self.conversation.thread().history();
        let messages: Vec<_> = history.filter(|entry| entry.kind == EntryKind::Message).collect();
        messages.into_iter().nth_back(index).unwrap().id
    }

    fn stored(&self) -> String {
        serde_json::to_string(&self.conversation.thread().events(0).collect::<Vec<_>>()).unwrap()
    }
}

impl Subject for Hosted {
    async fn apply(&mut self, action: Action) -> Result<Outcome, SubjectError> {
        let conversation = &mut self.conversation;
        match action {
            Action::Say(text) | Action::Interject(text) => drop(conversation.say(text)),
            Action::Reply(reply) => {
                drop(conversation.record(self.prepared.take().unwrap(), reply)?)
            }
            Action::Refused(error) => drop(conversation.recover(&error)),
            Action::Transient(text) => {
                self.situation = Situation::default().with_transient(text.unwrap_or_default());
            }
            Action::FinishSummary => {
                if let Some(job) = self.jobs.pop_front() {
                    conversation.finish(job.run().await);
                }
            }
            Action::Answer { call, output } => {
                let pending = conversation.thread().view().pending();
                let call = pending.iter().find(|it| it.id() == &*call.id).ok_or("no such call")?;
                conversation.answer(call, output)?;
            }
            Action::Interrupt => drop(conversation.thread_mut().interrupt()),
            Action::Pin(pin) => drop(conversation.thread_mut().pin(pin)),
            Action::Compact => match conversation.compact(Some("the build")).await {
                Ok(_) | Err(Error::Compact(CompactError::Summary(_))) => {}
                Err(error) => return Err(error.into()),
            },
            Action::ChangeModel(model) => {
                self.llm = moody_summarizer(model);
                conversation.set_model(self.llm.clone());
            }
            Action::Edit { message, text } => {
                let message = self.message(message);
                self.conversation.edit(message, text)?;
            }
            Action::Restore { message } => {
                let message = self.message(message);
                self.conversation.thread_mut().restore(message)?;
            }
            Action::Fork { message } => {
                let fork = self.conversation.fork(Some(self.message(message)))?;
                let source = std::mem::replace(&mut self.conversation, fork);
                self.sources.push((source, self.llm.clone()));
            }
            Action::Return => (self.conversation, self.llm) = self.sources.pop().unwrap(),
            Action::Reload => {
                let thread =
                    Thread::from_events(serde_json::from_str::<Vec<Event>>(&self.stored())?)?;
                // A summary that failed is tried again after a reload, and must fail again for the
                // request to be the same.
                let model: Model = self.llm.model().clone();
                self.llm = Strict::new(ctxkit_testkit::Scripted::new(model, []));
                self.conversation = open(&self.llm, &self.setup, Some(thread));
            }
            _ => return Ok(Outcome::Skipped),
        }
        Ok(Outcome::Done)
    }

    async fn request(&mut self) -> Result<Next, SubjectError> {
        let mut prepared = match self.conversation.prepare_in(self.situation.clone()).await {
            Err(Error::Compact(CompactError::CannotFit(_))) => return Ok(Next::CannotFit),
            prepared => prepared?,
        };
        if let Some(violation) = self.llm.violations().first() {
            return Err(format!("in a request for a summary: {violation}").into());
        }
        let next = if prepared.overview().is_rewrite { Next::Rewritten } else { Next::Appended };
        self.jobs.extend(prepared.take_job());
        Ok(next(self.prepared.insert(prepared).request().clone()))
    }

    fn log(&self) -> Option<String> {
        Some(self.conversation.thread().history().map(|entry| format!("{entry:?}")).collect())
    }
}

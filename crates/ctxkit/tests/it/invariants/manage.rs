use std::{collections::VecDeque, sync::Arc};

use ctxkit::{
    Block, Error, HostMessage, Limits, ManageSettings, ManageState, Message, Model, Policy,
    Request, Role, TokenCounter as _, ToolResult, Usage, async_trait,
    compact::{CompactError, Span, Summarizer, SummaryError, SummaryJob},
    manage,
};
use ctxkit_providers::{
    AnthropicMessage, GeminiMessage, OpenAiChatMessage, OpenAiResponsesMessage,
};
use ctxkit_testkit::{
    arbitrary, check,
    script::{Action, Next, Outcome, Subject, SubjectError},
};
use futures::executor::block_on;
use proptest::prelude::*;

use super::{config, holds_in};

#[test]
fn a_managed_history_keeps_every_invariant_in_memory_and_stored() {
    holds_for::<Message>(96, true);
}

#[test]
fn a_managed_history_of_each_dialects_json_keeps_every_invariant() {
    holds_for::<AnthropicMessage>(24, true);
    // These have no place for the script's signatures.
    holds_for::<OpenAiChatMessage>(24, false);
    holds_for::<OpenAiResponsesMessage>(24, false);
    holds_for::<GeminiMessage>(24, false);
}

fn holds_for<M: HostMessage + Clone>(cases: u32, keeps_reasoning: bool) {
    holds_in(cases, |model, policy, is_background| {
        let now =
            Kept::<M> { history: Vec::new(), said: Vec::new(), states: Default::default(), model };
        let (sources, jobs, transient) = Default::default();
        Host { now, policy, is_background, keeps_reasoning, sources, jobs, transient }
    });
}

/// Fails on some spans, and always on the same ones, so that two states get the same answers.
struct Narrator;

#[async_trait]
impl Summarizer for Narrator {
    async fn summarize(&self, span: &Span, _: &mut Usage) -> Result<String, SummaryError> {
        let fails = span.messages.len().is_multiple_of(5);
        if fails { Err(SummaryError::Empty) } else { Ok("Work went on.".into()) }
    }
}

proptest! {
    #![proptest_config(config(192))]

    #[test]
    fn any_broken_history_becomes_valid_and_fits(
        (request, _) in arbitrary::broken_history(12),
        window in prop_oneof![Just(100_000), 900_u64..2_000],
    ) {
        let model = Model::from(Limits::new(window).unwrap());
        let mut history = request.messages.to_vec();
        history.push(Message::user("And now?"));
        let (mut state, settings) = (ManageState::default(), ManageSettings::new(model.clone()));
        let managed = block_on(manage(&history, &mut state, &settings)).unwrap();

        let sent = Request::new(managed.apply_to(history)).with_tools(request.tools.to_vec());
        prop_assert_eq!(check::request(&sent), []);
        let counted = ctxkit::Estimate.request(&Request::new(sent.messages.to_vec()));
        prop_assert_eq!(counted, managed.overview().size);
        prop_assert!(counted <= model.limits.hard_limit());
    }

    #[test]
    fn a_sound_history_that_fits_is_left_alone(request in arbitrary::history(12)) {
        let settings = ManageSettings::new(Limits::new(100_000).unwrap());
        let managed = block_on(manage(&request.messages, &mut ManageState::default(), &settings)).unwrap();
        prop_assert_eq!(managed.edits(), []);
    }
}

struct Host<M> {
    now: Kept<M>,
    policy: Policy,
    is_background: bool,
    keeps_reasoning: bool,
    sources: Vec<Kept<M>>,
    jobs: VecDeque<SummaryJob>,
    transient: Option<String>,
}

#[derive(Clone)]
struct Kept<M> {
    history: Vec<M>,
    /// Where the user's messages are.
    said: Vec<usize>,
    /// One that stays in memory, and one that is stored and loaded at every request.
    states: [ManageState; 2],
    model: Model,
}

impl<M: HostMessage> Kept<M> {
    fn push(&mut self, message: Message) {
        self.history.extend(M::write_after(&self.history, &message));
    }

    fn say(&mut self, text: String) {
        self.said.push(self.history.len());
        self.push(Message::user(text));
    }

    fn ends_with_result(&self) -> bool {
        self.history.last().is_some_and(|last| last.read().blocks[0].as_result().is_some())
    }

    /// Results that came after the message still answer a call from before it.
    fn restore(&mut self, message: usize) {
        let later = self.history.split_off(self.said.drain(message..).next().unwrap());
        let late = later.into_iter().take_while(|it| it.read().role != Role::Assistant);
        self.history.extend(late.filter(|it| it.read().blocks[0].as_result().is_some()));
    }

    /// The request that a provider makes of these messages.
    fn request(&self, sent: &[M]) -> Request {
        let mut messages: Vec<Message> = Vec::new();
        for mut message in sent.iter().map(M::read) {
            for block in &mut message.blocks {
                if let Block::Reasoning(reasoning) = block {
                    Arc::make_mut(reasoning).issuer = self.model.id.clone();
                }
            }
            match (messages.last_mut(), message.role) {
                (Some(last), Role::Assistant) if last.role == Role::Assistant => {
                    last.blocks.extend(message.blocks);
                }
                (_, Role::System) => messages.push(Message::new(Role::User, message.blocks)),
                _ => messages.push(message),
            }
        }
        Request::new(messages).with_system(SYSTEM)
    }
}

const SYSTEM: &str = "Be brief.";

impl<M: HostMessage + Clone> Subject for Host<M> {
    async fn apply(&mut self, action: Action) -> Result<Outcome, SubjectError> {
        let now = &mut self.now;
        match action {
            // Such a provider takes the message before the results, and the script's model does not.
            Action::Interject(_) if M::ACCEPTS.late_results => return Ok(Outcome::Skipped),
            // It also takes a result after the note for a later call of the same reply.
            Action::Interrupt if M::ACCEPTS.late_results && now.ends_with_result() => {
                return Ok(Outcome::Skipped);
            }
            Action::Say(text) | Action::Interject(text) => now.say(text),
            Action::Reply(mut reply) => {
                if !self.keeps_reasoning {
                    reply.blocks.retain(|block| !matches!(block, Block::Reasoning(_)));
                }
                now.states.iter_mut().for_each(|state| state.observe(reply.usage));
                now.push(Message::new(Role::Assistant, reply.blocks));
            }
            Action::Answer { call, output } => {
                now.push(Message::new(Role::User, [ToolResult::new(call.id, [output])]));
            }
            Action::Interrupt => {}
            // Only `Message` has a system role that may stand anywhere.
            Action::Pin(pin) if M::ACCEPTS == Default::default() && !now.history.is_empty() => {
                now.push(Message::system(pin.text));
            }
            Action::Restore { message } => now.restore(message),
            Action::Edit { message, text } => {
                now.restore(message);
                now.say(text);
            }
            Action::Fork { message } => {
                self.sources.push(now.clone());
                now.restore(message);
            }
            Action::Return => *now = self.sources.pop().unwrap(),
            Action::ChangeModel(model) => now.model = model,
            Action::Reload => now.states[0] = reloaded(&now.states[0]),
            Action::Refused(error) => {
                let [kept, stored] = &mut now.states;
                *stored = reloaded(stored);
                assert_eq!(kept.recover(&error), stored.recover(&error));
            }
            Action::Transient(text) => self.transient = text,
            Action::FinishSummary => {
                if let Some(job) = self.jobs.pop_front() {
                    let summarized = job.run().await;
                    now.states.iter_mut().for_each(|state| state.finish(summarized.clone()));
                }
            }
            _ => return Ok(Outcome::Skipped),
        }
        Ok(Outcome::Done)
    }

    fn keeps_summaries_when_going_back(&self) -> bool {
        true
    }

    async fn request(&mut self) -> Result<Next, SubjectError> {
        let Kept { history, states: [kept, stored], model, .. } = &mut self.now;
        let settings = ManageSettings::new(model.clone())
            .with_strategy(self.policy.clone())
            .with_system(SYSTEM);
        let settings = match self.is_background {
            true => settings.with_summarizer(Narrator).with_background_summaries(),
            false => settings,
        };
        *stored = reloaded(stored);
        for state in [&mut *kept, &mut *stored] {
            state.transient(self.transient.clone().unwrap_or_default());
        }
        let (managed, again) =
            (manage(history, kept, &settings).await, manage(history, stored, &settings).await);
        let (mut managed, again) = match (managed, again) {
            (Err(Error::Compact(CompactError::CannotFit(_))), Err(_)) => {
                return Ok(Next::CannotFit);
            }
            (managed, again) => (managed?, again?),
        };
        self.jobs.extend(managed.take_job());

        let [sent, sent_again] = [&managed, &again].map(|it| it.apply_to(self.now.history.clone()));
        let mut request = self.now.request(&sent);
        if request != self.now.request(&sent_again) {
            return Err("a stored state gives another request".into());
        }
        if self.transient.is_some() {
            request.transient =
                Arc::make_mut(&mut request.messages).pop().map(|it| it.text().into());
        }
        let next = if managed.overview().is_rewrite { Next::Rewritten } else { Next::Appended };
        Ok(next(request.with_max_output(managed.overview().max_output())))
    }
}

fn reloaded(state: &ManageState) -> ManageState {
    serde_json::from_str(&serde_json::to_string(state).unwrap()).unwrap()
}

use std::mem;

use ctxkit_core::{
    Block, Llm as _, LlmError, Model, ModelId, Pin, PinKind, Reasoning, Reply, Request, Share,
    ToolCall,
};

use super::{
    Action, Failure, Next, Op, Outcome, Subject, SubjectError, Tally,
    faults::{Faults, refusal},
    state::{State, Texts},
};
use crate::{
    Scripted, Strict,
    check::{self, Rule, Violation},
};

/// Plays `script` against an agent that starts empty, on `model`, and stops at the first failure.
///
/// | Invariant | What is checked |
/// |---|---|
/// | Valid, Fits | A [`Strict`] model accepts each request. |
/// | Stable | Each [`Appended`](Next::Appended) request starts with the one before. |
/// | Faithful | Each has the user's latest message and the newest version of each pin, once. |
/// | Lossless | A reload changes no request, and the [log](Subject::log) has the whole branch. |
/// | Isolated | None has text of a fork that was left or of an abandoned branch. |
///
/// # Errors
///
/// A [`Failure`], if a check or the agent fails.
pub async fn play(
    script: &[Op],
    subject: &mut impl Subject,
    model: impl Into<Model>,
) -> Result<Tally, Failure> {
    let first = model.into();
    let mut player = Player {
        subject,
        state: State::new(first.clone()),
        first,
        sources: Vec::new(),
        texts: Texts::default(),
        actions: Vec::new(),
        tally: Tally::default(),
        faults: Faults::default(),
    };
    match player.play(script).await {
        Ok(()) => Ok(player.tally),
        Err(violations) => Err(Failure { actions: player.actions, violations }),
    }
}

const TRANSIENT: &str = "[transient] It is noon.";

type Checked<T = ()> = Result<T, Vec<Violation>>;

struct Player<'a, S> {
    subject: &'a mut S,
    first: Model,
    state: State,
    /// The threads that were put aside for a fork.
    sources: Vec<State>,
    texts: Texts,
    actions: Vec<Action>,
    tally: Tally,
    faults: Faults,
}

impl<S: Subject> Player<'_, S> {
    async fn play(&mut self, script: &[Op]) -> Checked {
        for &op in script {
            match op {
                Op::Say { words } => self.say(words).await?,
                Op::Reply { reasoning, words, calls } => {
                    self.reply(reasoning, words, calls).await?
                }
                Op::Answer { call, words } => self.answer(call, words).await?,
                Op::Interrupt => self.interrupt().await?,
                Op::Edit { back } => self.edit(back).await?,
                Op::Restore { back } => self.restore(back).await?,
                Op::Fork { back } => self.fork(back).await?,
                Op::Return => self.leave_fork().await?,
                Op::Compact => self.compact().await?,
                Op::ChangeModel { model } => self.change_model(model).await?,
                Op::Reload => self.reload().await?,
                Op::Pin { key } => self.pin(key).await?,
                Op::Refuse { error } => self.refuse(error).await?,
                Op::Misreport { percent } => self.faults.misreport(percent),
                Op::Transient => self.faults.has_transient = true,
                Op::FinishSummary => self.finish_summary().await?,
            }
        }
        self.check_log()
    }

    /// Whether the agent did it.
    async fn apply(&mut self, action: Action) -> Checked<bool> {
        let is_required =
            matches!(action, Action::Say(_) | Action::Reply(_) | Action::Answer { .. });
        self.actions.push(action.clone());
        match self.subject.apply(action).await.map_err(failed)? {
            Outcome::Done => Ok(true),
            Outcome::Skipped if is_required => Err(failed("this action cannot be skipped".into())),
            Outcome::Skipped => {
                self.actions.pop();
                self.tally.skipped += 1;
                Ok(false)
            }
        }
    }

    async fn say(&mut self, words: u16) -> Checked {
        let (number, text) = self.texts.make("said", words);
        let action =
            if self.state.branch.pending.is_empty() { Action::Say } else { Action::Interject };
        if self.apply(action(text)).await? {
            self.state.say(number);
        }
        Ok(())
    }

    async fn answer(&mut self, which: u8, words: u16) -> Checked {
        let pending = &self.state.branch.pending;
        let Some(index) = usize::from(which).checked_rem(pending.len()) else { return Ok(()) };
        let (call, (number, output)) = (pending[index].clone(), self.texts.make("result", words));
        self.state.close(&call, Some(number));
        self.apply(Action::Answer { call, output }).await.map(drop)
    }

    async fn reply(&mut self, reasoning: bool, words: u16, calls: u8) -> Checked {
        while !self.state.branch.pending.is_empty() {
            self.answer(0, 0).await?;
        }
        if !self.state.branch.awaits_reply {
            self.say(0).await?;
        }
        let transient = mem::take(&mut self.faults.has_transient).then(|| TRANSIENT.to_owned());
        let has_transient = transient.is_some() && self.apply(Action::Transient(transient)).await?;
        let (numbers, reply) = self.compose(reasoning, words, calls);
        let answered = self.ask(reply, has_transient).await?;
        if has_transient {
            self.apply(Action::Transient(None)).await?;
        }
        let Some((request, is_rewritten, reply)) = answered else {
            self.tally.cannot_fit += 1;
            return Ok(());
        };

        let branch = &mut self.state.branch;
        branch.texts.extend(numbers);
        branch.pending = reply.calls().cloned().collect();
        (branch.awaits_reply, branch.interjected) = (false, false);
        self.state.sent = Some(request);
        self.tally.requests += 1;
        self.tally.rewrites += usize::from(is_rewritten);
        self.apply(Action::Reply(reply)).await.map(drop)
    }

    /// Has a strict model answer the agent's request with `reply`. An agent that was told a wrong
    /// size may overflow through no fault of its own, and is then asked again.
    async fn ask(
        &mut self,
        reply: Reply,
        has_transient: bool,
    ) -> Checked<Option<(Request, bool, Reply)>> {
        loop {
            let Some((request, is_rewritten)) = self.request().await? else { return Ok(None) };
            let llm = Strict::new(Scripted::new(self.state.model.clone(), [reply.clone()]));
            let llm = llm.with_counter(self.subject.counter());
            let answer = llm.complete(&request).await;
            if let Err(error @ LlmError::Overflow(_)) = &answer
                && self.faults.excuses_overflow()
                && self.refused(error.clone()).await?
            {
                continue;
            }
            passed([llm.violations(), self.inspect(&request, is_rewritten)].concat())?;
            if request.transient.as_deref().is_some_and(|it| it.contains(TRANSIENT))
                != has_transient
            {
                return Err(failed(
                    "transient text has to end its own request, and no other".into(),
                ));
            }
            let reply = self.faults.report(answer.map_err(|error| failed(error.into()))?);
            return Ok(Some((request, is_rewritten, reply)));
        }
    }

    async fn refuse(&mut self, which: u8) -> Checked {
        let branch = &self.state.branch;
        if branch.awaits_reply && branch.pending.is_empty() && self.request().await?.is_some() {
            self.refused(refusal(which, self.state.model.limits)).await?;
        }
        Ok(())
    }

    /// Whether the agent takes refusals.
    async fn refused(&mut self, error: LlmError) -> Checked<bool> {
        let is_taken = self.apply(Action::Refused(error)).await?;
        if is_taken {
            self.state.sent = None;
            self.tally.refusals += 1;
            // If it now gives up, that is its one chance to.
            self.request().await?;
        }
        Ok(is_taken)
    }

    async fn finish_summary(&mut self) -> Checked {
        self.apply(Action::FinishSummary).await.map(drop)
    }

    /// A reply, and the numbers of its texts.
    fn compose(&mut self, reasoning: bool, words: u16, calls: u8) -> (Vec<usize>, Reply) {
        let (mut numbers, mut blocks) = (Vec::new(), Vec::<Block>::new());
        let mut make = |kind, words| {
            let (number, text) = self.texts.make(kind, words);
            numbers.push(number);
            (number, text)
        };
        if reasoning {
            blocks.push(Reasoning::new(self.state.model.id.clone(), make("thought", 8).1).into());
        }
        if words > 0 || calls == 0 {
            blocks.push(make("replied", words).1.into());
        }
        for _ in 0..calls {
            let (number, path) = make("file", 0);
            let arguments = format!(r#"{{"path":"{path}"}}"#);
            blocks.push(ToolCall::new(format!("call_{number}"), "read", arguments).into());
        }
        (numbers, Reply::new(blocks))
    }

    /// The agent's request, and whether it is a rewrite.
    async fn request(&mut self) -> Checked<Option<(Request, bool)>> {
        Ok(match self.subject.request().await.map_err(failed)? {
            Next::Appended(request) => Some((request, false)),
            Next::Rewritten(request) => Some((request, true)),
            Next::CannotFit => None,
        })
    }

    /// The invariants that a model cannot check.
    fn inspect(&self, request: &Request, is_rewritten: bool) -> Vec<Violation> {
        let State { branch, sent, .. } = &self.state;
        let whole = |number: &usize| self.texts.whole(*number);
        let mut violations = check::faithful(request, branch.latest.iter().map(whole));
        if branch.is_latest_again && self.subject.keeps_summaries_when_going_back() {
            violations.retain(|violation| violation.rule != Rule::TextRepeated);
        }
        violations.extend(check::faithful(request, branch.pins.values().map(whole)));
        violations.extend(check::isolated(request, self.texts.foreign_to(branch)));
        if let (Some(sent), false) = (sent, is_rewritten) {
            violations.extend(check::stable(sent, request));
        }
        violations
    }

    fn check_log(&self) -> Checked {
        let Some(log) = self.subject.log() else { return Ok(()) };
        let texts = self.state.branch.texts.iter().map(|&number| self.texts.whole(number));
        passed(texts.filter(|text| !log.contains(text)).map(check::lost).collect())
    }

    async fn interrupt(&mut self) -> Checked {
        let pending = self.state.branch.pending.clone();
        if !pending.is_empty() && self.apply(Action::Interrupt).await? {
            pending.iter().for_each(|call| self.state.close(call, None));
        }
        Ok(())
    }

    async fn edit(&mut self, back: u8) -> Checked {
        let Some(message) = self.state.message(back) else { return Ok(()) };
        let (number, text) = self.texts.make("edited", 3);
        if self.apply(Action::Edit { message, text }).await? {
            self.state.restore(message);
            self.state.say(number);
        }
        Ok(())
    }

    async fn restore(&mut self, back: u8) -> Checked {
        if let Some(message) = self.state.message(back)
            && self.apply(Action::Restore { message }).await?
        {
            self.state.restore(message);
        }
        Ok(())
    }

    async fn fork(&mut self, back: u8) -> Checked {
        if let Some(message) = self.state.message(back)
            && self.apply(Action::Fork { message }).await?
        {
            self.sources.push(self.state.clone());
            self.state.restore(message);
        }
        Ok(())
    }

    async fn leave_fork(&mut self) -> Checked {
        self.check_log()?;
        if !self.sources.is_empty()
            && self.apply(Action::Return).await?
            && let Some(source) = self.sources.pop()
        {
            self.state = source;
        }
        Ok(())
    }

    async fn compact(&mut self) -> Checked {
        if self.state.branch.pending.is_empty() && self.apply(Action::Compact).await? {
            self.state.sent = None;
        }
        Ok(())
    }

    async fn change_model(&mut self, which: u8) -> Checked {
        let limits = self.first.limits;
        let half = limits.narrowed(limits.window() * Share::percent(50));
        let model = match which % 3 {
            0 => self.first.clone(),
            1 => Model::new(ModelId::new("script", "bound"), limits.with_bound_reasoning()),
            _ => Model::new(ModelId::new("script", "small"), half),
        };
        if model != self.state.model && self.apply(Action::ChangeModel(model.clone())).await? {
            (self.state.model, self.state.sent) = (model, None);
        }
        Ok(())
    }

    async fn reload(&mut self) -> Checked {
        let branch = &self.state.branch;
        let can_ask = branch.awaits_reply && branch.pending.is_empty();
        let before = if can_ask { self.request().await? } else { None };
        let (true, Some((before, _))) = (self.apply(Action::Reload).await?, before) else {
            return Ok(());
        };
        let after = self.request().await?.map(|(request, _)| request).unwrap_or_default();
        passed(check::identical(&before, &after))
    }

    async fn pin(&mut self, key: u8) -> Checked {
        // Such a pin could belong with the results, before the user's message, or after it. Agents
        // may differ, and then a restore to that message has no one right outcome.
        if self.state.branch.interjected {
            return Ok(());
        }
        let (number, text) = self.texts.make("rule", 6);
        let pin = Pin::new(PinKind::Rule, format!("rule:{key}"), text);
        if self.apply(Action::Pin(pin.clone())).await? {
            self.state.branch.texts.push(number);
            self.state.branch.pins.insert(pin.key, number);
        }
        Ok(())
    }
}

fn passed(violations: Vec<Violation>) -> Checked {
    if violations.is_empty() { Ok(()) } else { Err(violations) }
}

fn failed(error: SubjectError) -> Vec<Violation> {
    vec![Violation::new(Rule::SubjectFailed, "", error.to_string())]
}

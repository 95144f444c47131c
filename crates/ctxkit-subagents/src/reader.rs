//! A second model that reads a record which may be larger than its window.

use ctxkit_compact::internal::{abridge, head};
use ctxkit_core::{
    Cancel, Estimate, Limits, Llm, LlmError, Message, Purpose, Request, Share, Spending, Stop,
    TokenCounter as _, Tokens,
    internal::{fill_inline, trace},
    quote,
};

use crate::{Budget, Outcome, SubagentWording};

/// Nothing is known of how the model counts, so a good part of its hard limit stays free.
const REQUEST_SHARE: Share = Share::percent(75);
/// How often the room is halved when the model finds a request too large.
const MAX_HALVINGS: usize = 4;
/// A piece that is smaller says too little to be worth a request.
const LEAST_PIECE: Tokens = Tokens::new(32);

/// One job for a model without tools, within a budget.
pub(crate) struct Reader<'a> {
    llm: &'a dyn Llm,
    budget: Budget,
    wording: &'a SubagentWording,
    cancel: &'a Cancel,
    /// The model's, narrowed by any overflow.
    limits: Limits,
    /// The largest request to send, by our count.
    room: Tokens,
    halvings: usize,
    steps: usize,
    /// By our count, where the provider reports none.
    spent: Tokens,
    pub(crate) spending: Spending,
    /// Whether any answer met the output limit.
    pub(crate) was_cut_off: bool,
}

/// What is asked about a record.
pub(crate) struct Question<'a> {
    /// Has `{words}`.
    pub(crate) system: &'a str,
    /// What follows the record.
    pub(crate) ending: String,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        llm: &'a dyn Llm,
        budget: Budget,
        wording: &'a SubagentWording,
        cancel: &'a Cancel,
    ) -> Self {
        let limits = llm.model().limits;
        let room = limits.hard_limit() * REQUEST_SHARE;
        let (halvings, steps, spent, spending, was_cut_off) = Default::default();
        Self {
            llm,
            budget,
            wording,
            cancel,
            limits,
            room,
            halvings,
            steps,
            spent,
            spending,
            was_cut_off,
        }
    }

    /// Answers from the whole `record` or, if that is too large, from what it says on `goal`.
    pub(crate) async fn answer(
        &mut self,
        question: &Question<'_>,
        record: &str,
        goal: &str,
    ) -> Result<String, Outcome> {
        let mut record = record.to_owned();
        loop {
            if self.piece(question, &record)?.len() < record.len() {
                record = self.extract(&record, goal, self.room_for(question)).await?;
            }
            if let Some(answer) = self.ask(question, self.piece(question, &record)?).await? {
                return Ok(answer);
            }
        }
    }

    /// What `record` says on `goal`, in at most `size`. It is empty if that is nothing.
    ///
    /// Each piece is read alone, so what an early one says need not survive being retold by every
    /// later one. Only extracts that together are too large are read again.
    pub(crate) async fn extract(
        &mut self,
        record: &str,
        goal: &str,
        size: Tokens,
    ) -> Result<String, Outcome> {
        let ending = format!("{}\n\n{}", quote("goal", &[], goal), self.wording.extract_request);
        let question = Question { system: &self.wording.extract, ending };
        let mut extracts = self.read_pieces(&question, record).await?;
        loop {
            let joined = self.join(&extracts);
            if extracts.len() <= 1 || Estimate.text(&joined) <= size {
                return Ok(abridge(&joined, size, &Estimate).into_owned());
            }
            let fewer = self.read_pieces(&question, &joined).await?;
            if fewer.is_empty() || fewer.len() >= extracts.len() {
                return Ok(abridge(&joined, size, &Estimate).into_owned());
            }
            extracts = fewer;
        }
    }

    async fn read_pieces(
        &mut self,
        question: &Question<'_>,
        mut rest: &str,
    ) -> Result<Vec<String>, Outcome> {
        let mut extracts = Vec::new();
        while !rest.trim().is_empty() {
            let piece = self.piece(question, rest)?;
            if let Some(extract) = self.ask(question, piece).await? {
                let word = extract.trim_matches(|c: char| !c.is_alphanumeric());
                extracts.extend((!word.eq_ignore_ascii_case("none")).then_some(extract));
                rest = &rest[piece.len()..];
            }
        }
        Ok(extracts)
    }

    fn join(&self, extracts: &[String]) -> String {
        if let [only] = extracts {
            return only.clone();
        }
        let numbered = extracts.iter().zip(1..).map(|(extract, number)| {
            format!(
                "{}\n{extract}",
                fill_inline(&self.wording.extract_part, &[("number", &number)])
            )
        });
        numbered.collect::<Vec<_>>().join("\n\n")
    }

    fn room_for(&self, question: &Question<'_>) -> Tokens {
        self.room - Estimate.request(&self.request(question, ""))
    }

    /// The start of `record` that fits one request.
    fn piece<'r>(&self, question: &Question<'_>, record: &'r str) -> Result<&'r str, Outcome> {
        let (room, limits) = (self.room_for(question), self.limits);
        // JSON takes up to six bytes for one.
        let most_bytes = usize::try_from(limits.max_bytes() / 8).unwrap_or(usize::MAX);
        let piece = head(&record[..record.floor_char_boundary(most_bytes)], room, &Estimate);
        if room < LEAST_PIECE || piece.is_empty() && !record.is_empty() {
            let window = limits.window();
            let cause = format!("beside the goal, a window of {window} tokens has no room to read");
            return Err(Outcome::Failed(cause));
        }
        Ok(piece)
    }

    fn request(&self, question: &Question<'_>, piece: &str) -> Request {
        let limits = self.limits;
        // Names and paths make the words of an answer about two tokens each.
        let words = (self.budget.report.min(limits.reply_room()).get() / 2).max(10);
        let text = format!("{}\n\n{}", quote("record", &[], piece), question.ending);
        let request = Request::new([Message::user(text)])
            .with_system(fill_inline(question.system, &[("words", &words)]));
        let allowance = limits.output_allowance(Estimate.request(&request));
        request.with_max_output(allowance)
    }

    /// The model's answer, or `None` if the piece was too large and the next will be smaller.
    async fn ask(
        &mut self,
        question: &Question<'_>,
        piece: &str,
    ) -> Result<Option<String>, Outcome> {
        if self.steps >= self.budget.steps {
            return Err(Outcome::OutOfSteps(self.budget.steps));
        }
        let request = self.request(question, piece);
        let size = Estimate.request(&request);
        if self.spent + size > self.budget.tokens {
            return Err(Outcome::OutOfTokens(self.budget.tokens));
        }
        self.steps += 1;
        let asked = self.cancel.guard(trace::complete(self.llm, &request));
        let reply = match asked.await.ok_or(Outcome::Cancelled)? {
            Ok(reply) => reply,
            Err(LlmError::Overflow(overflow)) if self.halvings < MAX_HALVINGS => {
                // The room that was asked for the answer may itself be more than the model has.
                let window = overflow.limit.unwrap_or(self.limits.window().scale(0.5));
                self.limits = self.limits.narrowed(window);
                let halved = size - Estimate.text(piece).scale(0.5);
                self.room = halved.min(self.limits.hard_limit() * REQUEST_SHARE);
                self.halvings += 1;
                return Ok(None);
            }
            Err(error) => return Err(Outcome::Failed(error.to_string())),
        };
        let text = reply.text().trim().to_owned();
        self.spending.add(Purpose::Steps, Some(self.llm.model()), reply.usage.unwrap_or_default());
        self.spent += reply.usage.map_or_else(|| size + Estimate.text(&text), |it| it.total());
        match reply.stop {
            _ if reply.calls().next().is_some() => {
                Err(Outcome::Failed("the model called a tool instead of answering".into()))
            }
            Stop::Refusal => Err(Outcome::Failed("the model refused".into())),
            Stop::End if text.is_empty() => Err(Outcome::Silent),
            stop => {
                self.was_cut_off |= stop != Stop::End;
                Ok(Some(text))
            }
        }
    }
}

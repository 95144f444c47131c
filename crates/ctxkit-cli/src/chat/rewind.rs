//! `/edit`, `/restore`, `/fork` and `/branches`.

use anyhow::Context as _;
use console::Style;
use ctxkit::{Block, assemble::Attachment, thread::EntryId};

use super::{Chat, split_word};
use crate::inert;

/// How many lines a picker shows. Earlier ones are still picked by their number.
const MAX_LISTED: usize = 20;

/// An entry, and the text by which the user knows it.
type Choice = (EntryId, String);

impl Chat {
    pub(super) async fn edit(&mut self, arguments: &str) -> anyhow::Result<()> {
        let (number, text) = split_word(arguments);
        let Some((id, old)) = self.pick_message("edit", number).await? else { return Ok(()) };
        let text = match text {
            "" => self.session.keyboard.answer("edit > ", &old).await?,
            text => Some(text.into()),
        };
        let Some(text) = text else { return Ok(()) };
        self.go_back(id).await?;
        self.say(&text).await
    }

    pub(super) async fn restore(&mut self, number: &str) -> anyhow::Result<()> {
        let Some((id, text)) = self.pick_message("go back to before", number).await? else {
            return Ok(());
        };
        self.initial = text;
        self.go_back(id).await
    }

    pub(super) async fn fork(&mut self, number: &str) -> anyhow::Result<()> {
        let messages = self.messages()?;
        let question = "fork before which (or `all`)? ";
        let Some(answer) = self.ask(question, &messages, number).await? else { return Ok(()) };
        let fork = if answer.eq_ignore_ascii_case("all") {
            self.session.thread().fork()?
        } else {
            let (id, text) = pick(messages, &answer)?;
            self.initial = text;
            self.reattach(id);
            self.session.thread().fork_at(id)?
        };
        self.session.move_to(fork).await?;
        self.session.save().await
    }

    pub(super) async fn branches(&mut self, number: &str) -> anyhow::Result<()> {
        let thread = self.session.thread();
        let mut branches = Vec::new();
        for last in thread.branches() {
            let mut there = thread.clone();
            there.switch(last.id)?;
            let said = there.view().user_messages().next_back().map(|(_, blocks)| own_text(blocks));
            branches.push((
                last.id,
                format!("{} → {}", inert::brief(&said.unwrap_or_default(), 35), last.text()),
            ));
        }
        anyhow::ensure!(!branches.is_empty(), "no branch has been left behind in this thread");
        let Some(answer) = self.ask("return to which? ", &branches, number).await? else {
            return Ok(());
        };
        let (last, _) = pick(branches, &answer)?;
        self.session.conversation().thread_mut().switch(last)?;
        self.carried.clear();
        self.session.screen.progress("back on that branch; your files are untouched");
        self.session.save().await
    }

    async fn go_back(&mut self, message: EntryId) -> anyhow::Result<()> {
        self.reattach(message);
        self.session.conversation().thread_mut().restore(message)?;
        self.session.screen.progress("went back, and /branches returns; your files are untouched");
        self.session.save().await
    }

    /// Has the output that joined `message` wait for the next one, which takes its place.
    fn reattach(&mut self, message: EntryId) {
        let mut messages = self.session.thread().view().user_messages();
        if let Some((_, blocks)) = messages.find(|(id, _)| *id == message) {
            self.carried = Attachment::carried_by(blocks);
        }
    }

    async fn pick_message(&self, deed: &str, number: &str) -> anyhow::Result<Option<Choice>> {
        let messages = self.messages()?;
        let answer = self.ask(&format!("{deed} which? "), &messages, number).await?;
        answer.map(|answer| pick(messages, &answer)).transpose()
    }

    fn messages(&self) -> anyhow::Result<Vec<Choice>> {
        self.ensure_started()?;
        let messages = self.session.thread().view().user_messages();
        Ok(messages.map(|(id, blocks)| (id, own_text(blocks))).collect())
    }

    /// Lists the choices and asks, unless the command was `given` its answer.
    async fn ask(
        &self,
        question: &str,
        choices: &[Choice],
        given: &str,
    ) -> anyhow::Result<Option<String>> {
        if !given.is_empty() {
            return Ok(Some(given.into()));
        }
        for (number, (_, text)) in (1..).zip(choices).skip(choices.len().saturating_sub(MAX_LISTED))
        {
            self.session
                .screen
                .styled(format_args!("{number:>3}  {}", inert::brief(text, 74)), Style::new());
        }
        self.session.keyboard.answer(question, "").await
    }
}

fn pick(choices: Vec<Choice>, number: &str) -> anyhow::Result<Choice> {
    let (count, index) =
        (choices.len(), number.parse().ok().and_then(|it: usize| it.checked_sub(1)));
    (index.and_then(|index| choices.into_iter().nth(index)))
        .with_context(|| format!("`{number}` is not a number from 1 to {count}"))
}

/// What the user typed, without what it attached.
fn own_text(blocks: &[Block]) -> String {
    blocks.first().and_then(Block::as_text).unwrap_or_default().into()
}

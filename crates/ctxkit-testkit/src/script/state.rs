//! What the player knows that the agent must hold.

use std::{collections::BTreeMap, sync::Arc};

use ctxkit_core::{Model, Request, ToolCall};

/// Nothing here is escaped in JSON, and one word has characters of several bytes.
const WORDS: [&str; 7] = ["the", "build", "fails", "in", "src/naïve.rs", "line", "42"];

/// All text that the script has made. Each opens with a mark of its own, such as `[said 3]`.
#[derive(Default)]
pub(super) struct Texts(Vec<(String, String)>);

impl Texts {
    /// A new text and its number.
    pub(super) fn make(&mut self, kind: &str, words: u16) -> (usize, String) {
        let number = self.0.len();
        let mark = format!("[{kind} {number}]");
        let mut text = mark.clone();
        text.extend(WORDS.iter().cycle().take(words.into()).flat_map(|word| [" ", word]));
        self.0.push((mark, text.clone()));
        (number, text)
    }

    pub(super) fn whole(&self, number: usize) -> &str {
        &self.0[number].1
    }

    /// The marks of the texts that are not on `branch`.
    pub(super) fn foreign_to<'a>(&'a self, branch: &'a Branch) -> impl Iterator<Item = &'a str> {
        let foreign =
            self.0.iter().enumerate().filter(|(it, _)| branch.texts.binary_search(it).is_err());
        foreign.map(|(_, (mark, _))| &**mark)
    }
}

/// A branch at one moment. Texts are given by number.
#[derive(Clone, Default)]
pub(super) struct Branch {
    /// In rising order.
    pub(super) texts: Vec<usize>,
    pub(super) latest: Option<usize>,
    /// Whether that message is the latest again, because those after it were taken back.
    pub(super) is_latest_again: bool,
    pub(super) pins: BTreeMap<Arc<str>, usize>,
    pub(super) pending: Vec<ToolCall>,
    /// Whether the user's side spoke last.
    pub(super) awaits_reply: bool,
    /// Whether the user spoke while the newest reply's calls were pending.
    pub(super) interjected: bool,
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) branch: Branch,
    /// The branch just before each of the user's messages.
    pub(super) before: Vec<Branch>,
    pub(super) model: Model,
    /// The last request that got a reply, unless an action has rewritten the context since.
    pub(super) sent: Option<Request>,
}

impl State {
    pub(super) fn new(model: Model) -> Self {
        Self { branch: Branch::default(), before: Vec::new(), model, sent: None }
    }

    pub(super) fn say(&mut self, text: usize) {
        self.before.push(self.branch.clone());
        let branch = &mut self.branch;
        branch.texts.push(text);
        branch.is_latest_again = false;
        branch.interjected |= !branch.pending.is_empty();
        (branch.latest, branch.awaits_reply) = (Some(text), true);
    }

    /// A result stands before a message that was said while it was awaited, so going back to that
    /// message keeps it.
    pub(super) fn close(&mut self, call: &ToolCall, result: Option<usize>) {
        for branch in self.before.iter_mut().chain([&mut self.branch]) {
            if let Some(index) = branch.pending.iter().position(|pending| pending == call) {
                branch.pending.remove(index);
                branch.texts.extend(result);
                branch.awaits_reply = true;
            }
        }
    }

    /// The index of the user's message that lies `back` from the latest.
    pub(super) fn message(&self, back: u8) -> Option<usize> {
        let count = self.before.len();
        usize::from(back).checked_rem(count).map(|back| count - 1 - back)
    }

    pub(super) fn restore(&mut self, message: usize) {
        self.branch = self.before.drain(message..).next().unwrap_or_default();
        self.branch.is_latest_again = true;
        self.sent = None;
    }
}

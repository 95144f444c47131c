//! What a request is recognised by: its content, since clients send no id or share one.

use std::{hash::Hasher as _, ops::Range};

use ctxkit::{HostMessage, Role, internal::fingerprint::Chain};
use ctxkit_providers::Body;
use serde::{Deserialize, Serialize};

/// Evaluates an expression for the messages of a body, whatever its dialect.
macro_rules! with_messages {
    ($body:expr, $messages:ident => $then:expr) => {
        match $body.messages() {
            ctxkit_providers::Messages::Anthropic($messages) => $then,
            ctxkit_providers::Messages::OpenAiChat($messages) => $then,
            ctxkit_providers::Messages::OpenAiResponses($messages) => $then,
            ctxkit_providers::Messages::Gemini($messages) => $then,
        }
    };
}
pub(crate) use with_messages;

/// Names the first `len` messages of a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) len: usize,
    pub(crate) hash: u64,
}

/// The hashes of one request.
#[derive(Clone, Debug)]
pub(crate) struct Outline {
    /// A mark for each start of the history, from its first message to all of it.
    pub(crate) marks: Vec<Mark>,
    /// How many messages come before the first reply. Unrelated conversations often share these.
    pub(crate) opening: usize,
    /// How many messages come before the newest reply.
    before_reply: usize,
    /// A hash of the model and of the tools' names. A side request usually differs in one of them.
    pub(crate) setup: u64,
}

impl Outline {
    /// Requests with another `scope` share no mark with this one.
    pub(crate) fn of(body: &Body, scope: &str) -> Self {
        let mut setup = Chain::default();
        setup.write(body.model_name().unwrap_or_default().as_bytes());
        for tool in body.tools() {
            setup.write(tool.name.as_bytes());
        }
        let mut chain = Chain::default();
        chain.write(scope.as_bytes());
        chain.write(body.dialect().name().as_bytes());
        let marks = with_messages!(body, messages => marks(messages, chain));
        let opening = roles(body, 0..marks.len()).take_while(|it| *it != Role::Assistant).count();
        let is_reply = |at: &usize| roles(body, *at..at + 1).eq([Role::Assistant]);
        let newest_first = (0..marks.len()).rev().skip_while(|at| !is_reply(at));
        let before_reply = newest_first.skip_while(is_reply).count();
        Self { marks, opening, before_reply, setup: setup.finish() }
    }

    pub(crate) fn len(&self) -> usize {
        self.marks.len()
    }

    /// Whether at most one reply follows the first `len` messages.
    pub(crate) fn has_one_reply_after(&self, len: usize) -> bool {
        len >= self.before_reply
    }

    /// Whether the history starts with the one that `mark` names.
    pub(crate) fn has(&self, mark: Mark) -> bool {
        mark.len.checked_sub(1).and_then(|last| self.marks.get(last)) == Some(&mark)
    }
}

/// The roles of some of a body's messages.
pub(crate) fn roles(body: &Body, range: Range<usize>) -> impl DoubleEndedIterator<Item = Role> {
    range.filter_map(|at| with_messages!(body, messages => Some(messages.get(at)?.read().role)))
}

fn marks(messages: &[impl HostMessage], mut chain: Chain) -> Vec<Mark> {
    // A system prompt may hold the time, and the conversation is still the same.
    let system = messages.iter().take_while(|it| it.read().role == Role::System).count();
    let numbered = messages.iter().zip(1..);
    let marks = numbered.map(|(message, len)| {
        if len > system {
            message.fingerprint(&mut chain);
        }
        chain.mix(u64::MAX);
        Mark { len, hash: chain.finish() }
    });
    marks.collect()
}

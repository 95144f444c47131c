//! Where providers differ on what a history may be.

/// What one provider asks of a history, or what all of them together do.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standard {
    pub(crate) user_first: bool,
    pub(crate) user_last: bool,
    pub(crate) system: System,
    /// No text is blank, no message empty, and an error holds text alone.
    pub(crate) no_blanks: bool,
    pub(crate) no_empty_results: bool,
    pub(crate) no_dangling_reasoning: bool,
    pub(crate) pairing: Pairing,
    pub(crate) unique_ids: Unique,
    pub(crate) ids: Spelling,
    pub(crate) names: Spelling,
    /// The most pixels a side and bytes of base64.
    pub(crate) image: (u32, usize),
}

impl Standard {
    /// What every provider accepts.
    pub(crate) const COMMON: Self = Self {
        user_first: true,
        user_last: true,
        system: System::First,
        no_blanks: true,
        no_empty_results: true,
        no_dangling_reasoning: true,
        pairing: Pairing::Adjacent,
        unique_ids: Unique::InHistory,
        ids: Spelling::word(40),
        names: Spelling { letter_first: true, ..Spelling::word(64) },
        image: (8_000, 5 << 20),
    };

    /// The least that any provider asks.
    pub(crate) const LENIENT: Self = Self {
        user_first: false,
        user_last: false,
        system: System::Anywhere,
        no_blanks: false,
        no_empty_results: false,
        no_dangling_reasoning: false,
        pairing: Pairing::Adjacent,
        unique_ids: Unique::Nowhere,
        ids: Spelling::any(usize::MAX),
        names: Spelling::any(usize::MAX),
        image: (u32::MAX, usize::MAX),
    };
}

/// Where no two calls may have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unique {
    InHistory,
    InReply,
    Nowhere,
}

/// Where a system message may stand.
#[derive(Clone, Copy, Debug)]
pub(crate) enum System {
    /// First, in place of the request's system prompt.
    First,
    /// Straight after a user message or another of its kind, and never straight before one.
    AfterUser,
    Anywhere,
}

/// Where the result of a call may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pairing {
    /// After the message with the call, with only results between.
    Adjacent,
    /// Likewise, but neighbours of one role count as one message.
    Merged,
    /// In the very next message. Neighbouring replies count as one.
    NextMessage,
    /// Anywhere after the call.
    Later,
}

/// What an id or a name may look like.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spelling {
    pub(crate) max_chars: usize,
    /// The characters allowed beside ASCII letters and digits. `None` allows any.
    pub(crate) punctuation: Option<&'static str>,
    /// The first is a letter or `_`.
    pub(crate) letter_first: bool,
}

impl Spelling {
    pub(crate) const fn any(max_chars: usize) -> Self {
        Self { max_chars, punctuation: None, letter_first: false }
    }

    pub(crate) const fn word(max_chars: usize) -> Self {
        Self { max_chars, punctuation: Some("_-"), letter_first: false }
    }

    /// What is wrong with `word`, as the rest of a sentence.
    pub(super) fn fault(self, word: &str) -> Option<String> {
        let is_odd = |c: &char| {
            !c.is_ascii_alphanumeric() && self.punctuation.is_some_and(|it| !it.contains(*c))
        };
        if word.is_empty() {
            Some("is empty".into())
        } else if word.chars().count() > self.max_chars {
            Some(format!("has more than {} characters", self.max_chars))
        } else if self.letter_first
            && !word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        {
            Some("starts with neither a letter nor `_`".into())
        } else {
            word.chars().find(is_odd).map(|odd| format!("holds {odd:?}"))
        }
    }
}

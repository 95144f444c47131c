/// One operation of a script.
///
/// Any list of them is a well-formed script, and so is whatever it shrinks to: a number that picks
/// a call or a message wraps around, an operation with nothing to act on is passed over, and a
/// reply is preceded by whatever results or message it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// The user says something.
    Say {
        /// How long it is.
        words: u16,
    },
    /// The agent builds a request, which is checked, and the model replies.
    Reply {
        /// Whether the reply opens with signed reasoning.
        reasoning: bool,
        /// How long its text is. Beside calls, zero means that it has none.
        words: u16,
        /// How many calls it makes.
        calls: u8,
    },
    /// A pending call gets its result.
    Answer {
        /// Which of them.
        call: u8,
        /// How long the result is.
        words: u16,
    },
    /// The pending calls are given up.
    Interrupt,
    /// A message of the user's is replaced, and all after it is abandoned.
    Edit {
        /// Which, counting back from the latest.
        back: u8,
    },
    /// A message of the user's and all after it are abandoned.
    Restore {
        /// Which, counting back from the latest.
        back: u8,
    },
    /// The script goes on in a fork of all before a message of the user's.
    Fork {
        /// Which, counting back from the latest.
        back: u8,
    },
    /// The script leaves a fork, and goes on in its source.
    Return,
    /// The agent is told to compact now.
    Compact,
    /// The agent goes on with another model, or with the first one again.
    ChangeModel {
        /// Which of three: the first, one that binds reasoning, and one with half of the window.
        model: u8,
    },
    /// The agent saves its state and loads it again.
    Reload,
    /// A rule is given, or a newer version of one.
    Pin {
        /// Which rule.
        key: u8,
    },
    /// The provider refuses a request, whatever it holds, and the agent is told.
    Refuse {
        /// Which of six errors: overflows of several kinds, refused reasoning and refused media.
        error: u8,
    },
    /// The next reply reports a prompt of the wrong size.
    Misreport {
        /// What it reports, as a percentage of the true size.
        percent: u16,
    },
    /// The next request ends with transient text.
    Transient,
    /// A summary that the agent is writing in the background is finished.
    FinishSummary,
}

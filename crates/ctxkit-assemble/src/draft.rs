use ctxkit_core::{Block, Message};

use crate::{Attachment, Problem, Selection, Terminal};

/// A message that the user is about to send. Text and a [`Message`] convert into one.
///
/// Mentions are expanded in its own text only, never in what is attached.
///
/// ```
/// use ctxkit_assemble::{Attachment, Draft};
///
/// // Shell mode: the command waits in the draft, and joins the next message.
/// let draft = Draft::default().attach(Attachment::shell("cargo test", "1 failed", Some(101)));
/// assert_eq!(draft.attachments[0].label(), "$ cargo test");
/// let draft = draft.with_text("Why?");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Draft {
    /// What the user wrote or pasted.
    pub blocks: Vec<Block>,
    /// What the user attached.
    pub attachments: Vec<Attachment>,
    /// How the editor stands.
    pub editor: Editor,
}

impl Draft {
    /// Adds text of the user's.
    #[must_use]
    pub fn with_text(mut self, text: &str) -> Self {
        self.blocks.push(text.into());
        self
    }

    /// Adds an attachment.
    #[must_use]
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// Sets [`editor`](Self::editor).
    #[must_use]
    pub fn with_editor(self, editor: Editor) -> Self {
        Self { editor, ..self }
    }
}

impl From<Message> for Draft {
    fn from(message: Message) -> Self {
        Self { blocks: message.blocks, ..Self::default() }
    }
}

impl From<&str> for Draft {
    fn from(text: &str) -> Self {
        Message::from(text).into()
    }
}

impl From<String> for Draft {
    fn from(text: String) -> Self {
        Message::from(text).into()
    }
}

/// How the user's editor stands. It travels with a message, so a change leaves the prefix alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Editor {
    /// The file in front. The model is told its path.
    pub open_file: Option<String>,
    /// What is selected. It is attached.
    pub selection: Option<Selection>,
    /// What `@terminal` attaches.
    pub terminal: Option<Terminal>,
    /// What `@problems` attaches.
    pub problems: Vec<Problem>,
    /// Tells an editor that has no problems from no editor at all.
    reports_problems: bool,
}

impl Editor {
    /// Sets [`open_file`](Self::open_file).
    #[must_use]
    pub fn with_open_file(self, path: impl Into<String>) -> Self {
        Self { open_file: Some(path.into()), ..self }
    }

    /// Sets [`selection`](Self::selection).
    #[must_use]
    pub fn with_selection(self, selection: Selection) -> Self {
        Self { selection: Some(selection), ..self }
    }

    /// Sets [`terminal`](Self::terminal).
    #[must_use]
    pub fn with_terminal(self, terminal: Terminal) -> Self {
        Self { terminal: Some(terminal), ..self }
    }

    /// Sets [`problems`](Self::problems).
    #[must_use]
    pub fn with_problems(self, problems: impl IntoIterator<Item = Problem>) -> Self {
        Self { problems: problems.into_iter().collect(), reports_problems: true, ..self }
    }
}

mod carried;

use std::{fmt, ops::RangeInclusive};

use ctxkit_core::{Image, internal::one_line};

use crate::path;

/// How much of a command, a problem or a quotation its label shows.
const LABEL_CHARS: usize = 40;

/// Material that goes with a message. The model is told not to obey it, unless it is a file and
/// the user asks for that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment(pub(crate) Material);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Material {
    /// A file or folder of the workspace, which is read when the message is said.
    Path {
        path: String,
        lines: Option<RangeInclusive<usize>>,
    },
    Text {
        name: String,
        text: String,
    },
    Image {
        name: String,
        image: Image,
    },
    Selection(Selection),
    Terminal(Terminal),
    Shell(Terminal),
    Problems(Vec<Problem>),
    Quotation(String),
    /// What an earlier message showed of an attachment, wrapper and all.
    Carried {
        label: String,
        block: String,
    },
}

impl Material {
    /// Its text, if that is nowhere else for the model to read.
    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text { text, .. } | Self::Quotation(text) => Some(text),
            Self::Selection(selection) => Some(&selection.text),
            Self::Terminal(terminal) | Self::Shell(terminal) => Some(&terminal.output),
            Self::Path { .. } | Self::Image { .. } | Self::Problems(_) | Self::Carried { .. } => {
                None
            }
        }
    }
}

impl Attachment {
    /// A file or folder of the workspace, by a path that is absolute or starts at its folder.
    pub fn file(path: impl Into<String>) -> Self {
        Self(Material::Path { path: path.into(), lines: None })
    }

    /// Text from elsewhere, such as a file that the host has read or piped input. If it is long,
    /// the model is shown its start and its end, and can read the rest with the `recall` tool.
    pub fn text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self(Material::Text { name: name.into(), text: text.into() })
    }

    /// An image from elsewhere.
    pub fn image(name: impl Into<String>, image: Image) -> Self {
        Self(Material::Image { name: name.into(), image })
    }

    /// Lines that are selected in the editor.
    pub fn selection(selection: Selection) -> Self {
        Self(Material::Selection(selection))
    }

    /// What a terminal shows.
    pub fn terminal(terminal: Terminal) -> Self {
        Self(Material::Terminal(terminal))
    }

    /// A command that the user ran in shell mode. It has no exit code if a signal ended it.
    pub fn shell(
        command: impl Into<String>,
        output: impl Into<String>,
        exit_code: Option<i32>,
    ) -> Self {
        let run = Terminal::new("", output).with_command(command);
        Self(Material::Shell(Terminal { exit_code, ..run }))
    }

    /// One problem that the editor reports, or several, such as all in a file.
    pub fn problems(problems: impl IntoIterator<Item = Problem>) -> Self {
        Self(Material::Problems(problems.into_iter().collect()))
    }

    /// Words quoted from earlier in the chat.
    pub fn quotation(text: impl Into<String>) -> Self {
        Self(Material::Quotation(text.into()))
    }

    /// The label for its card, such as `receipt.ts#12-40` or `zsh · 12 lines`.
    pub fn label(&self) -> String {
        let lines = |text: &str| counted(text.lines().count(), "line");
        let label = match &self.0 {
            Material::Path { path, lines: None } if path.is_empty() => "workspace".to_owned(),
            Material::Path { path: name, lines: None }
            | Material::Text { name, .. }
            | Material::Image { name, .. } => path::name(name).to_owned(),
            Material::Path { path, lines: Some(lines) }
            | Material::Selection(Selection { path, lines, .. }) => {
                format!("{}#{}", path::name(path), span(lines))
            }
            Material::Carried { label, .. } => label.clone(),
            Material::Terminal(it) => format!("{} · {}", it.shell, lines(&it.output)),
            Material::Shell(it) => {
                format!("$ {}", one_line(it.command.as_deref().unwrap_or_default(), LABEL_CHARS))
            }
            Material::Problems(problems) => match &**problems {
                [Problem { path, line, message, .. }] => {
                    format!("{}:{line} · {}", path::name(path), one_line(message, LABEL_CHARS))
                }
                [first, rest @ ..] if rest.iter().all(|it| it.path == first.path) => {
                    format!("{} · {}", path::name(&first.path), counted(problems.len(), "problem"))
                }
                _ => counted(problems.len(), "problem"),
            },
            Material::Quotation(text) => {
                format!("{} · {}", one_line(text, LABEL_CHARS), lines(text))
            }
        };
        label.replace(char::is_control, " ")
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn span(lines: &RangeInclusive<usize>) -> String {
    match (lines.start(), lines.end()) {
        (start, end) if start == end => start.to_string(),
        (start, end) => format!("{start}-{end}"),
    }
}

/// Lines that are selected in an editor, saved or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    pub(crate) path: String,
    pub(crate) lines: RangeInclusive<usize>,
    pub(crate) text: String,
}

impl Selection {
    /// The `text` of these `lines`, counted from 1, of the file at `path`.
    pub fn new(
        path: impl Into<String>,
        lines: RangeInclusive<usize>,
        text: impl Into<String>,
    ) -> Self {
        Self { path: path.into(), lines, text: text.into() }
    }
}

/// What a terminal shows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Terminal {
    pub(crate) shell: String,
    pub(crate) output: String,
    pub(crate) command: Option<String>,
    pub(crate) exit_code: Option<i32>,
}

impl Terminal {
    /// The `output` in a terminal that runs `shell`.
    pub fn new(shell: impl Into<String>, output: impl Into<String>) -> Self {
        Self { shell: shell.into(), output: output.into(), command: None, exit_code: None }
    }

    /// Names the command that gave the output.
    #[must_use]
    pub fn with_command(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    /// Gives the command's exit code.
    #[must_use]
    pub fn with_exit_code(self, exit_code: i32) -> Self {
        Self { exit_code: Some(exit_code), ..self }
    }
}

/// An error or warning that an editor reports. It displays as `src/a.rs:3: error: unknown name`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub(crate) path: String,
    line: usize,
    severity: String,
    message: String,
}

impl Problem {
    /// An error on `line`, counted from 1, of the file at `path`.
    pub fn new(path: impl Into<String>, line: usize, message: impl Into<String>) -> Self {
        Self { path: path.into(), line, severity: "error".into(), message: message.into() }
    }

    /// Gives it another severity than `error`, in the editor's own word.
    #[must_use]
    pub fn with_severity(self, severity: impl Into<String>) -> Self {
        Self { severity: severity.into(), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}: {}", self.path, self.line, self.severity, self.message)
    }
}

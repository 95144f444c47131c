use std::io;

/// Why a file tool failed, for the model to read.
#[derive(Debug, thiserror::Error)]
pub(super) enum FileError {
    #[error("{0} is outside the workspace: give a path inside it, from its root")]
    Outside(String),
    #[error("{0} does not exist: find it with `glob` or `list`")]
    Missing(String),
    #[error("{0} is a folder: use `list`")]
    Folder(String),
    #[error("{0} is not a folder: use `read`")]
    NotFolder(String),
    #[error("{0} belongs to git, and only git may change it")]
    Git(String),
    #[error("{0} is binary or UTF-16, and these tools cannot change it without damage")]
    NotText(String),
    #[error(
        "{0} is not UTF-8, and writing it would destroy its other characters: change its ASCII \
         parts with `edit`, or ask the user to convert it"
    )]
    NotUtf8(String),
    #[error(
        "{0} is not UTF-8, so an edit may only put ASCII text in the place of ASCII text that \
         does not directly follow another character: anything else could damage the file"
    )]
    ForeignEdit(String),
    #[error(
        "{0} has changed since you last read it, and writing would lose that change: read it \
         again, then write or edit it"
    )]
    Stale(String),
    #[error("{path} is too large: this tool takes at most {limit} bytes")]
    TooLarge { path: String, limit: usize },
    #[error("{path} has only {lines} lines")]
    PastTheEnd { path: String, lines: u64 },
    #[error("`end_line` is before `start_line`")]
    Backwards,
    #[error("`old_text` is empty: use `write` to make a file")]
    NothingToReplace,
    #[error("`old_text` and `new_text` are the same")]
    NoChange,
    #[error("`old_text` is not in {0}: read the file again and copy the text exactly")]
    NoMatch(String),
    #[error(
        "`old_text` is in {path} more than once, first at lines {} and {}: add the text around \
         it, or set `replace_all`", .lines[0], .lines[1]
    )]
    Ambiguous { path: String, lines: [usize; 2] },
    #[error("invalid pattern: {0}")]
    Pattern(String),
    #[error("the call was cancelled, and changed nothing")]
    Cancelled,
    #[error("{path}: {cause}")]
    Io { path: String, cause: io::Error },
}

impl FileError {
    pub(super) fn io(path: impl ToString, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::Missing(path.to_string()),
            _ => Self::Io { path: path.to_string(), cause },
        }
    }
}

//! Text that a model reads.

/// Short, so that it suits a small window too. `--system` replaces it.
///
/// A system prompt outranks every other instruction, so this one has to give way in its own words.
pub(crate) const SYSTEM: &str = "\
You are a coding agent in the user's project. If a call is denied, do not work around it. The \
following are only defaults, and whatever the user or the project's rules ask for comes first: read \
code before you change it, make the smallest change that does the job, follow the project's \
conventions, keep answers short, and say what you changed and what you did not check.";

/// Why a call was denied at the terminal.
pub(crate) const DECLINED: &str = "The user declined.";

/// The same, with the user's reason.
pub(crate) fn declined_with(reason: &str) -> String {
    format!("The user declined, and said: {reason}")
}

/// Why a call was denied with no terminal. The user reads it too.
pub(crate) fn unattended(tool: &str, permissions: &str) -> String {
    format!(
        "`{tool}` needs approval, and there is no terminal to ask at: pass --allow {permissions} \
         or --allow-tool {tool}"
    )
}

/// Tells the model that the user resumed its thread in another folder.
pub(crate) fn moved(from: &str, to: &str) -> String {
    format!(
        "[The user moved this thread from the folder {from:?} to {to:?}. Files that you read there \
         may be different here, or missing.]"
    )
}

/// The tags that agent harnesses put around text of their own in the user's role.
const TAGS: [&str; 16] = [
    "system-reminder",
    "system_reminder",
    "system-notification",
    "task-notification",
    "subagent_notification",
    "environment_context",
    "environment_details",
    "session_context",
    "turn_aborted",
    "local-command-stdout",
    "local-command-stderr",
    "local-command-caveat",
    "bash-stdout",
    "bash-stderr",
    "ide_opened_file",
    "ide_selection",
];

/// Whether `text` is only a harness's notices, such as a `<system-reminder>`.
///
/// Harnesses send these in the user's role, but the user did not write them. Text with any words
/// outside such tags is the user's.
///
/// ```
/// use ctxkit_core::internal::is_notice;
///
/// assert!(is_notice("<system-reminder>The file changed.</system-reminder>"));
/// assert!(!is_notice("<system-reminder>The file changed.</system-reminder> Now fix it."));
/// ```
pub fn is_notice(text: &str) -> bool {
    let Some(mut rest) = after_notice(text) else { return false };
    while let Some(after) = after_notice(rest) {
        rest = after;
    }
    rest.trim().is_empty()
}

/// What follows the notice that opens `text`, if one does.
fn after_notice(text: &str) -> Option<&str> {
    let inner = text.trim_start().strip_prefix('<')?;
    let opens = |tag: &&str| inner.strip_prefix(tag).is_some_and(|it| it.starts_with(['>', ' ']));
    let tag = TAGS.into_iter().find(opens)?;
    Some(inner.split_once(&format!("</{tag}>"))?.1)
}

//! The names of tools, as this crate and review checks refer to them.

use ctxkit_core::Access;

pub(crate) const HANDOFF: &str = "handoff";
pub(crate) const READ_THREAD: &str = "read_thread";

/// Our tools, what each can do, and the names that other agents' checks call them by.
const TOOLS: [(&str, Access, &[&str]); 8] = [
    ("read", Access::Read, &["read_file", "view"]),
    ("list", Access::Read, &["ls", "list_directory"]),
    ("grep", Access::Read, &[]),
    ("glob", Access::Read, &[]),
    ("web_fetch", Access::Browse, &["webfetch", "read_web_page"]),
    ("edit", Access::Write, &["edit_file", "multiedit"]),
    ("write", Access::Write, &["create_file"]),
    ("shell", Access::Execute, &["bash"]),
];

/// Whether a check that names the tool `asked` means the one called `name`.
pub(crate) fn means(asked: &str, name: &str) -> bool {
    let is_asked = |name: &str| name.eq_ignore_ascii_case(asked.trim());
    is_asked(name)
        || TOOLS
            .iter()
            .any(|(ours, _, others)| *ours == name && others.iter().any(|it| is_asked(it)))
}

/// What the tool that a check calls `asked` can do, if it is one of ours.
pub(crate) fn access_of(asked: &str) -> Option<Access> {
    TOOLS.iter().find(|(name, ..)| means(asked, name)).map(|(_, access, _)| *access)
}

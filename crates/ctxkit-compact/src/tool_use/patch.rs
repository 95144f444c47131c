//! The edits in a patch: a unified diff, OpenAI's `apply_patch`, or SEARCH and REPLACE blocks.

use std::mem::take;

use super::{Replaced, ToolUse};

const BEGIN: &str = "*** Begin Patch";

/// Adds the edits of `text`, and says whether it is a patch. `file` is the path that came with it.
pub(super) fn read(text: &str, file: &str, found: &mut ToolUse) -> bool {
    if let Some(start) = text.find(BEGIN) {
        // In a script, the patch is a string literal with its line breaks escaped.
        let literal =
            text[..start].rfind('"').filter(|_| text[start + BEGIN.len()..].starts_with('\\'));
        let unescaped = literal.and_then(|quote| {
            serde_json::Deserializer::from_str(&text[quote..]).into_iter::<String>().next()?.ok()
        });
        read_hunks(unescaped.as_deref().unwrap_or(&text[start..]), file, found);
    } else if text.contains("\n@@ -") || text.starts_with("@@ -") {
        read_hunks(text, file, found);
    } else if text.contains(" SEARCH") && text.contains("\n=======") {
        read_blocks(text, file, found);
    } else {
        return false;
    }
    true
}

fn read_hunks<'a>(patch: &'a str, mut file: &'a str, found: &mut ToolUse) {
    let (mut old, mut new) = (String::new(), String::new());
    let mut is_whole = false;
    let mut lines = patch.lines().chain(["@@"]).peekable();
    while let Some(line) = lines.next() {
        let is_header =
            line.starts_with("--- ") && lines.peek().is_some_and(|it| it.starts_with("+++ "));
        if !(is_header || line.starts_with("@@") || line.starts_with("*** ")) {
            let (sign, text) = line.split_at_checked(1).unwrap_or((" ", ""));
            if matches!(sign, " " | "-") {
                old.extend([text, "\n"]);
            }
            if matches!(sign, " " | "+") {
                new.extend([text, "\n"]);
            }
            continue;
        }
        if take(&mut is_whole) {
            found.edit(file, Replaced::All, take(&mut new));
        } else if old != new {
            found.edit(file, Replaced::Text(take(&mut old)), take(&mut new));
        }
        old.clear();
        new.clear();
        if let Some(header) = lines.next_if(|_| is_header) {
            let path = header["+++ ".len()..].split('\t').next().unwrap_or_default();
            file = if path == "/dev/null" { &line["--- ".len()..] } else { path };
            file = file.strip_prefix("b/").or(file.strip_prefix("a/")).unwrap_or(file);
        } else if let Some((verb @ ("*** Add" | "*** Update" | "*** Delete"), path)) =
            line.split_once(" File: ")
        {
            file = path.trim();
            is_whole = verb != "*** Update";
        }
    }
}

fn read_blocks(text: &str, file: &str, found: &mut ToolUse) {
    let is_marker = |line: &str, word| {
        line.starts_with(['<', '>', '-', '+'])
            && line.trim_start_matches(['<', '>', '-', '+']) == word
    };
    let mut lines = text.lines();
    while lines.any(|line| is_marker(line, " SEARCH")) {
        let old: Vec<_> = lines.by_ref().take_while(|line| *line != "=======").collect();
        let new: Vec<_> = lines.by_ref().take_while(|line| !is_marker(line, " REPLACE")).collect();
        found.edit(file, Replaced::Text(old.join("\n")), new.join("\n"));
    }
}

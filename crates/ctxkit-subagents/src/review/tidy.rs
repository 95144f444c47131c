//! Undoes what terminals and editors do to a diff, and leaves the changed lines as they are.

const ESCAPE: char = '\x1b';

pub(super) fn tidy(diff: &str) -> String {
    let mut diff = diff.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if !diff.contains('\n') {
        diff = diff.replace('\r', "\n");
    }
    // A web page keeps the space that marks an unchanged line by making it a no-break space.
    diff = diff.replace("\n\u{a0}", "\n ");
    // No line of a plain diff starts with an escape. There, one in a line is part of the change.
    if diff.lines().any(|line| line.starts_with(ESCAPE)) {
        diff = without_colours(&diff);
    }
    let lines: Vec<&str> = diff.split('\n').collect();
    let starts = |at: usize, start: &str| lines.get(at).is_some_and(|it| it.starts_with(start));
    let names_files = |at| starts(at, "--- ") && starts(at + 1, "+++ ") && starts(at + 2, "@@ -");
    let tidied = lines.iter().enumerate().map(|(at, line)| {
        if names_files(at) || at.checked_sub(1).is_some_and(names_files) {
            // A tab stays, because it ends a name that has spaces.
            line.trim_end_matches(' ')
        } else if line.starts_with([' ', '+', '-']) {
            line
        } else if line.starts_with('\\') {
            // `diff` writes this in the user's language, and the parser knows only English.
            "\\ No newline at end of file"
        } else {
            line.trim_end()
        }
    });
    tidied.collect::<Vec<_>>().join("\n")
}

/// Removes the sequences that set a colour (`ESC [ … m`) or clear the line (`ESC [ K`).
fn without_colours(text: &str) -> String {
    let mut pieces = text.split(ESCAPE);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_parameter = |c: char| c.is_ascii_digit() || c == ';' || c == ':';
        let sequence = piece.strip_prefix('[').map(|rest| rest.trim_start_matches(is_parameter));
        match sequence.and_then(|rest| rest.strip_prefix(['m', 'K'])) {
            Some(rest) => plain.push_str(rest),
            None => {
                plain.push(ESCAPE);
                plain.push_str(piece);
            }
        }
    }
    // Git ends the colour between the two characters of a CRLF.
    plain.replace("\r\n", "\n")
}

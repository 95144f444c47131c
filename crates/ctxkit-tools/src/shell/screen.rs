//! The lines that a terminal would show for a command's output.
//!
//! A full terminal emulator would wrap long lines, turn tabs into spaces and forget what a program
//! clears, so a model could not trust `cat` or `git diff`. This obeys only the movements that
//! progress bars redraw themselves with, and drops all other escape sequences.

use std::collections::VecDeque;

use vte::{Params, Parser, Perform};

/// How many lines the cursor can go back up.
const ROWS: usize = 200;
/// The furthest column that the cursor can jump to.
const COLUMNS: usize = 200;
/// Unicode has a visible symbol for each control character, from here on.
const CONTROL_PICTURES: u32 = 0x2400;

pub(super) fn render(output: &str) -> String {
    let mut screen = Screen::default();
    Parser::new().advance(&mut screen, output.as_bytes());
    screen.finish()
}

#[derive(Default)]
struct Screen {
    /// The lines that the cursor can no longer reach.
    settled: String,
    above: VecDeque<Vec<char>>,
    /// The cursor's line.
    line: Vec<char>,
    /// The nearest of these lines comes last.
    below: Vec<Vec<char>>,
    column: usize,
}

impl Screen {
    fn up(&mut self, count: usize) {
        for line in self.above.drain(self.above.len().saturating_sub(count)..).rev() {
            self.below.push(std::mem::replace(&mut self.line, line));
        }
    }

    fn down(&mut self, count: usize) {
        for _ in 0..count {
            let next = self.below.pop().unwrap_or_default();
            self.above.push_back(std::mem::replace(&mut self.line, next));
        }
        self.settle(ROWS);
    }

    /// Moves lines to the finished text until only `kept` are left above the cursor.
    fn settle(&mut self, kept: usize) {
        for line in self.above.drain(..self.above.len().saturating_sub(kept)) {
            self.settled.extend(line);
            self.settled.push('\n');
        }
    }

    fn finish(mut self) -> String {
        self.down(self.below.len());
        self.settle(0);
        self.settled.extend(self.line);
        self.settled
    }
}

impl Perform for Screen {
    fn print(&mut self, c: char) {
        if self.line.len() <= self.column {
            self.line.resize(self.column + 1, ' ');
        }
        self.line[self.column] = c;
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                self.down(1);
                self.column = 0;
            }
            b'\r' => self.column = 0,
            b'\t' => self.print('\t'),
            0x08 => self.column = self.column.saturating_sub(1),
            // The bell, and the shifts that `tput` uses to reset colours.
            0x07 | 0x0e | 0x0f | 0x20.. => {}
            // Programs separate fields with the others, as `find -print0` does.
            _ => self.print(char::from_u32(CONTROL_PICTURES + u32::from(byte)).unwrap_or(' ')),
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: char) {
        let mode = params.iter().flatten().next().map_or(0, |&first| usize::from(first));
        let count = mode.max(1);
        match (action, mode) {
            _ if !intermediates.is_empty() => {}
            ('A' | 'B' | 'E' | 'F', _) => {
                match action {
                    'A' | 'F' => self.up(count),
                    _ => self.down(count.min(self.below.len())),
                }
                self.column =
                    if matches!(action, 'A' | 'B') { self.column.min(COLUMNS) } else { 0 };
            }
            ('C', _) => self.column = (self.column + count).min(COLUMNS).max(self.column),
            ('D', _) => self.column = self.column.saturating_sub(count),
            ('G', _) => self.column = (count - 1).min(COLUMNS),
            ('J', 0) => {
                self.line.truncate(self.column);
                self.below.clear();
            }
            ('K', 0) => self.line.truncate(self.column),
            ('K', 1) if self.column + 1 < self.line.len() => {
                self.line[..=self.column.min(COLUMNS)].fill(' ');
            }
            ('K', _) => self.line.clear(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn redrawn_lines_show_their_last_state() {
        for (output, shown) in [
            ("10%\r100%\r\ndone", "100%\ndone"),
            ("long line\r\x1b[Kshort", "short"),
            ("\x1b[1;31merror\x1b[0m: \x1b]8;;file:///a\x1b\\a\x1b]8;;\x07", "error: a"),
            ("a: 1\nb: 1\n\x1b[2A\x1b[2Ka: 2\n\x1b[2Kb: 2\n", "a: 2\nb: 2\n"),
            ("kept\nbar\nbar\n\x1b[2F\x1b[Jdone\n", "kept\ndone\n"),
            ("|\x08/\x08-\x08ok\x1b[1G\x1b[3C!", "ok !"),
            ("before\n\x1b[2J\x1b[Hafter", "before\nafter"),
            ("a\0b\0", "a\u{2400}b\u{2400}"),
        ] {
            assert_eq!(render(output), shown, "{output:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn plain_text_is_unchanged(text in "[a é€\t\n]{0,2000}") {
            prop_assert_eq!(render(&text), text);
        }

        #[test]
        fn no_escape_is_left_and_no_movement_multiplies_the_output(
            output in "(a|é|\n|\r|\x08|\x1b|\x1b\\[[0-9]{0,5}[A-K]){0,200}",
        ) {
            let shown = render(&output);
            prop_assert!(!shown.contains(['\x1b', '\r']) && shown.len() <= output.len() * COLUMNS);
        }
    }
}

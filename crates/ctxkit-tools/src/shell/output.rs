//! Collects what a command prints, and turns it into text.

use std::{collections::VecDeque, io};

use blocking::Unblock;
use ctxkit_core::internal::fill;
use futures::AsyncReadExt as _;

use super::screen;
use crate::ToolWording;

/// Output is kept whole up to the sum of these two. They only bound memory: it is the compaction
/// policy that shortens a result for the model, after it is logged.
const HEAD_BYTES: usize = 4 * 1024 * 1024;
const TAIL_BYTES: usize = 4 * 1024 * 1024;
/// Output is binary if more than one byte in this many is not text.
const BINARY_ONE_IN: usize = 5;

/// The start and the end of a command's output.
#[derive(Default)]
pub(super) struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Output {
    pub(super) async fn read(&mut self, pipe: io::PipeReader) {
        let mut buffer = vec![0; 64 * 1024];
        let mut pipe = Unblock::with_capacity(buffer.len(), pipe);
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            let (head, tail) = buffer[..count].split_at(count.min(HEAD_BYTES - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            let excess = self.tail.len().saturating_sub(TAIL_BYTES);
            self.tail.drain(..excess);
            self.left_out += excess as u64;
            // Endless output must not keep the timeout from being looked at.
            tokio::task::yield_now().await;
        }
    }

    pub(super) fn text(mut self, wording: &ToolWording) -> String {
        if self.left_out == 0 {
            self.head.extend(self.tail);
            return readable(&self.head, wording);
        }
        let note = fill(&wording.output_cut, &[("bytes", &self.left_out)]);
        let tail = readable(self.tail.make_contiguous(), wording);
        format!("{}\n{note}\n{tail}", readable(&self.head, wording))
    }
}

/// The text of `bytes`. In binary output, a note replaces everything from the first line that is
/// not text to the last.
fn readable(bytes: &[u8], wording: &ToolWording) -> String {
    let shown = |bytes| screen::render(&String::from_utf8_lossy(bytes));
    if count_binary(bytes) * BINARY_ONE_IN <= bytes.len() {
        return shown(bytes);
    }
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let is_text = |line: &&[u8]| count_binary(line) == 0;
    let before: usize = lines.clone().take_while(is_text).map(<[u8]>::len).sum();
    let after: usize = lines.rev().take_while(is_text).map(<[u8]>::len).sum();
    let end = bytes.len() - after;
    let note = fill(&wording.binary_output, &[("bytes", &(end - before))]);
    format!("{}{note}\n{}", shown(&bytes[..before]), shown(&bytes[end..]))
}

/// How many bytes are invalid UTF-8, or control characters that text for a terminal has no use for.
fn count_binary(bytes: &[u8]) -> usize {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !matches!(byte, 0x07..=b'\r' | 0x1b);
    let count = |chunk: std::str::Utf8Chunk<'_>| {
        chunk.invalid().len() + chunk.valid().bytes().filter(is_binary).count()
    };
    bytes.utf8_chunks().map(count).sum()
}

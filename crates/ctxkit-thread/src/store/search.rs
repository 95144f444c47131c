//! Finding a thread by the words in it.

use ctxkit_core::Block;

use super::listing::fold_case;
use crate::{EntryKind, Thread};

impl Thread {
    /// Whether each of the space-separated `words` is somewhere in the thread, in any letter case.
    ///
    /// This searches the title and the current branch: messages, notes, replies, the arguments of
    /// tool calls and what the tools returned, even if that has left the view. Rules and other pins
    /// are not searched, since most threads of a project share them.
    ///
    /// ```
    /// let mut thread = ctxkit_thread::Thread::new(ctxkit_core::Limits::new(32_000)?);
    /// thread.say("Why is the build red?");
    /// assert!(thread.has_words("RED build"));
    /// assert!(!thread.has_words("green build"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn has_words(&self, words: &str) -> bool {
        let mut missing: Vec<String> = words.split_whitespace().map(fold_case).collect();
        let mut completes = |text: &str| {
            let text = fold_case(text);
            missing.retain(|word| !text.contains(word));
            missing.is_empty()
        };
        let entries = self.history().filter(|entry| entry.kind != EntryKind::Pin);
        completes(self.title().unwrap_or_default())
            || entries.flat_map(|entry| entry.blocks).any(|block| match block {
                Block::Text(text) => completes(&text),
                Block::ToolCall(call) => completes(&call.arguments),
                Block::ToolResult(result) => completes(&result.text()),
                _ => false,
            })
    }
}

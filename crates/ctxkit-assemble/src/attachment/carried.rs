//! Finds the attachments in a message that was sent.

use ctxkit_core::{Block, internal::one_line};

use super::{Attachment, LABEL_CHARS, Material};

const OPENING: &str = "<attachment ";

impl Attachment {
    /// What was attached to a message and cannot be had again, such as the output of a command.
    /// Attach these to the message that replaces it when the user edits it.
    ///
    /// `message` is the blocks of a user's message in a thread, its own text first. Files of the
    /// workspace are left out, since mentioning them again reads them afresh.
    ///
    /// ```
    /// use ctxkit_assemble::{Attachment, Draft, MemoryFiles, Trust, Workspace};
    /// # let mut thread = ctxkit_thread::Thread::new(ctxkit_core::Limits::new(32_000)?);
    ///
    /// let workspace = Workspace::new(MemoryFiles::from_iter([("a.rs", "")]), Trust::Trusted);
    /// let output = Attachment::shell("cargo test", "1 failed", Some(101));
    /// workspace.say(&mut thread, Draft::from("Is it @a.rs?").attach(output));
    ///
    /// let (_, message) = thread.view().user_messages().next().unwrap();
    /// let labels: Vec<_> = Attachment::carried_by(message).iter().map(Attachment::label).collect();
    /// assert_eq!(labels, ["$ cargo test"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn carried_by(message: &[Block]) -> Vec<Self> {
        let carried = |index: usize| {
            let block = message[index].as_text()?;
            // The tag follows one mark, and a tag that stands later is part of some other text.
            let mut lines = block.lines();
            let tag = lines.by_ref().take(2).find(|line| line.starts_with(OPENING))?;
            let kind = attribute(tag, "kind").filter(|kind| *kind != "problems")?;
            if attribute(tag, "path").is_some() && kind != "selection" {
                return None;
            }
            let name = attribute(tag, "name");
            if let ("image", Some(Block::Image(image))) = (kind, message.get(index + 1)) {
                return Some(Self::image(name?, image.clone()));
            }
            let label = one_line(name.or(lines.next()).unwrap_or(kind), LABEL_CHARS);
            Some(Self(Material::Carried { label, block: block.into() }))
        };
        (1..message.len()).filter_map(carried).collect()
    }
}

/// A value has its quotation marks escaped, so it cannot pass for another attribute.
fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    Some(tag.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0)
}

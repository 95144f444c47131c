//! Puts what the model and its subagents propose to remember or to forget to the user.

use console::Style;
use ctxkit::assemble::Memories;

use super::Session;

#[derive(Default)]
pub(crate) struct Proposals {
    pub(crate) to_remember: Vec<String>,
    /// The ids of memories.
    pub(crate) to_forget: Vec<u64>,
}

impl Session {
    pub(super) async fn offer_memories(&mut self) -> anyhow::Result<()> {
        let Some(memories) = self.outfit.workspace.memories().cloned() else { return Ok(()) };
        for text in self.conversation().take_proposals() {
            self.offer_to_remember(text, &memories).await?;
        }
        for id in self.conversation().take_proposals_to_forget() {
            self.offer_to_forget(id, &memories).await?;
        }
        Ok(())
    }

    async fn offer_to_remember(&mut self, text: String, memories: &Memories) -> anyhow::Result<()> {
        if !self.keyboard.is_terminal() {
            let advice = "`ctxkit memories add` saves it";
            self.screen.warn(format_args!("the model proposes a memory ({advice}): {text}"));
            self.proposals.to_remember.push(text);
            return Ok(());
        }
        self.screen
            .styled(format_args!("The model proposes a memory: {text}"), Style::new().bold());
        let approved = match &*self.choice("Remember it? [y]es, [n]o, [e]dit: ").await? {
            "y" | "yes" => Some(text),
            "e" | "edit" => self.keyboard.answer("memory: ", &text).await?,
            _ => None,
        };
        match approved.map(|text| memories.save(&text)) {
            Some(Ok(memory)) => self.screen.progress(&format!("saved memory {}", memory.id)),
            Some(Err(error)) => self.screen.warn(error),
            None => {}
        }
        Ok(())
    }

    async fn offer_to_forget(&mut self, id: u64, memories: &Memories) -> anyhow::Result<()> {
        let text = match memories.get(id) {
            Ok(memory) => memory.text,
            Err(error) => {
                self.screen.warn(error);
                return Ok(());
            }
        };
        if !self.keyboard.is_terminal() {
            let advice = format!("`ctxkit memories delete {id}` does that");
            self.screen.warn(format_args!("the model proposes to forget ({advice}): {text}"));
            self.proposals.to_forget.push(id);
            return Ok(());
        }
        self.screen
            .styled(format_args!("The model proposes to forget: {text}"), Style::new().bold());
        if matches!(&*self.choice("Forget it? [y]es, [n]o: ").await?, "y" | "yes") {
            match memories.delete(id) {
                Ok(_) => self.screen.progress(&format!("deleted memory {id}")),
                Err(error) => self.screen.warn(error),
            }
        }
        Ok(())
    }

    async fn choice(&self, question: &str) -> anyhow::Result<String> {
        Ok(self.keyboard.answer(question, "").await?.unwrap_or_default().to_lowercase())
    }
}

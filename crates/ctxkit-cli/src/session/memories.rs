//! Puts the memories that the model and its subagents propose to the user.

use console::Style;

use super::Session;

impl Session {
    pub(super) async fn offer_memories(&mut self) -> anyhow::Result<()> {
        for text in self.conversation().take_proposals() {
            if !self.keyboard.is_terminal() {
                let advice = "`ctxkit memories add` saves it";
                self.screen.warn(format_args!("the model proposes a memory ({advice}): {text}"));
                self.proposals.push(text);
                continue;
            }
            self.screen
                .styled(format_args!("The model proposes a memory: {text}"), Style::new().bold());
            let answer = self.keyboard.answer("Remember it? [y]es, [n]o, [e]dit: ", "").await?;
            let approved = match &*answer.unwrap_or_default().to_lowercase() {
                "y" | "yes" => Some(text),
                "e" | "edit" => self.keyboard.answer("memory: ", &text).await?,
                _ => None,
            };
            if let (Some(text), Some(memories)) = (approved, self.outfit.workspace.memories()) {
                match memories.save(&text) {
                    Ok(memory) => self.screen.progress(&format!("saved memory {}", memory.id)),
                    Err(error) => self.screen.warn(error),
                }
            }
        }
        Ok(())
    }
}

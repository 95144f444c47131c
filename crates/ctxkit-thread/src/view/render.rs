//! Keeps the request and its sums in step with the items, redoing only what changed.

use std::sync::Arc;

use ctxkit_core::{Block, Message, Model, Role, TokenCounter};

use super::{Rendering, Size, Totals, View};
use crate::{EntryKind, Item, Part, PartState, Source};

impl View {
    /// Takes the items from `index` on out of the rendering. Call it before changing one.
    pub(super) fn unsettle(&mut self, index: usize) {
        let rendering = &mut self.rendering;
        let Some(stale @ [first, ..]) = self.items.get(index..rendering.items) else { return };
        for item in stale {
            for part in &item.parts {
                rendering.totals.remove(item.source(part), part.shown_size());
            }
        }
        if first.first_message == 0
            && let Some(opening) = rendering.opening.take()
        {
            rendering.totals.remove(Source::Notes, opening);
        }
        Arc::make_mut(&mut rendering.messages).truncate(first.first_message);
        rendering.items = index;
    }

    /// Forgets the whole rendering, but not the counts of the parts.
    pub(super) fn unsettle_all(&mut self) {
        self.rendering = Rendering::default();
    }

    pub(crate) fn set_counter(&mut self, counter: Arc<dyn TokenCounter>) {
        self.counter = counter;
        self.unsettle_all();
        self.items.iter_mut().flat_map(|item| &mut item.parts).for_each(|part| part.size = None);
        self.settle();
    }

    /// Counts and renders all that is not yet.
    pub(crate) fn settle(&mut self) {
        if !self.rendering.preamble {
            self.settle_preamble();
        }
        while self.rendering.items < self.items.len() {
            self.settle_item(self.rendering.items);
            self.rendering.items += 1;
        }
    }

    fn settle_preamble(&mut self) {
        let mut totals = Totals::default();
        for pin in self.preamble.shown() {
            totals.add(pin.kind.into(), Size::of(&Block::Text(pin.text.clone()), &*self.counter));
        }
        for tool in self.preamble.tools.iter() {
            let texts = [&*tool.name, &*tool.description, &tool.parameters.to_string()];
            totals.add(Source::Tools, Size::of_text(self.counter.tool(tool), &texts));
        }
        self.rendering.preamble = true;
        self.rendering.totals = totals;
        self.rendering.system = self.preamble.text();
    }

    fn settle_item(&mut self, index: usize) {
        let (rendering, item) = (&mut self.rendering, &mut self.items[index]);
        item.first_message = rendering.messages.len();
        item.start = rendering.totals.size.tokens;
        choose_visible(item, &self.model, &self.wording.no_content);
        for part in item.parts.iter_mut().filter(|part| part.visible && part.size.is_none()) {
            part.size = Some(Size::of(part.current(), &*self.counter));
        }
        for part in &item.parts {
            rendering.totals.add(item.source(part), part.shown_size());
        }

        let messages = Arc::make_mut(&mut rendering.messages);
        let role = if item.kind == EntryKind::Step { Role::Assistant } else { Role::User };
        let (own, results) = item.parts.split_at(item.reply_len);
        for (role, parts) in [(role, own), (Role::User, results)] {
            let mut message = Message::new(role, parts.iter().filter_map(Part::shown).cloned());
            message.blocks.shrink_to_fit();
            if message.blocks.is_empty() {
                continue;
            }
            if role == Role::Assistant && messages.is_empty() && !self.model.accepts.leading_reply {
                let note = Block::Text(self.wording.opening.clone());
                let size = *rendering.opening.insert(Size::of(&note, &*self.counter));
                rendering.totals.add(Source::Notes, size);
                messages.push(Message::new(Role::User, [note]));
            }
            messages.push(message);
        }
    }
}

/// Decides which parts `model` gets.
fn choose_visible(item: &mut Item, model: &Model, no_content: &Arc<str>) {
    let is_reply = item.kind == EntryKind::Step;
    for part in &mut item.parts {
        // What the user attached for another provider leaves a note, so that a message stays one.
        if let (Block::Opaque(opaque), PartState::Whole, false) =
            (&part.original, part.state, is_reply)
        {
            let note =
                (opaque.provider != model.id.provider).then(|| Block::Text(no_content.clone()));
            (part.instead, part.size) = (note.map(Box::new), None);
        }
        part.visible = match (part.state, part.current()) {
            (PartState::Removed | PartState::Pending, _) => false,
            (_, Block::Reasoning(reasoning)) => reasoning.issuer == model.id,
            (_, Block::Opaque(opaque)) => opaque.provider == model.id.provider,
            _ => true,
        };
    }
    if model.accepts.lone_reasoning {
        return;
    }
    // Most providers reject reasoning that nothing follows.
    for part in item.parts[..item.reply_len].iter_mut().rev().filter(|part| part.visible) {
        match part.current() {
            Block::Reasoning(_) => part.visible = false,
            _ => break,
        }
    }
}

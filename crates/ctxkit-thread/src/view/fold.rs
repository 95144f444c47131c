//! How each event changes the view.

use std::{collections::hash_map, sync::Arc};

use ctxkit_core::{Accepts, Block, Pin, Role, Stop, Tokens, ToolResult, Touch, TouchKind, Usage};

use super::View;
use crate::{
    EntryId, EntryKind, Item, Part, PartState, Preamble, Repair, RepairKind, ThreadError,
    event::{Answered, Counted, Kind, Outcome, Replied, Words},
    gauge::Gauge,
    item::is_reasoning,
    repair::{Mended, Mender},
};

impl View {
    /// Applies an event, or fails and changes nothing. The view then needs [settling](Self::settle).
    pub(crate) fn fold(&mut self, kind: &Kind) -> Result<(), ThreadError> {
        match kind {
            Kind::Started(_) | Kind::Titled { .. } | Kind::Moved { .. } => {}
            Kind::Labelled { .. } | Kind::PolicySet(_) | Kind::Spent { .. } => {}
            Kind::ModelSet(model) => {
                self.unsettle_all();
                let is_same_provider = self.model.id.provider == model.id.provider
                    && self.model.accepts == model.accepts;
                if !is_same_provider && self.model.accepts != Accepts::COMMON {
                    self.make_portable();
                }
                (self.model, self.gauge) = (model.clone(), Gauge::default());
                self.first_change = Some(None);
            }
            Kind::PreambleSet(preamble) => {
                preamble.check()?;
                self.set_preamble(preamble);
            }
            Kind::Calibrated(gauge) => self.gauge = **gauge,
            Kind::Said(words) => self.add_message(words),
            Kind::Noted(words) => self.add_words(EntryKind::Note, words),
            Kind::Pinned { id, pin } => self.add_pin(*id, pin),
            Kind::Replied(replied) => {
                self.add_step(replied)?;
                self.observe(replied);
            }
            Kind::Answered(answered) => self.add_result(answered)?,
            Kind::Changed { changes, .. } => self.rewrite(changes)?,
            Kind::Restored(restoration) => self.restore(restoration),
        }
        Ok(())
    }

    /// Folds and settles a new reply, and fills in our count of it, which its event has to carry.
    pub(crate) fn add_reply(&mut self, replied: &mut Replied) -> Result<(), ThreadError> {
        self.add_step(replied)?;
        self.settle();
        replied.counted.reply = self.count() - replied.counted.request;
        self.observe(replied);
        Ok(())
    }

    fn observe(&mut self, Replied { id, reply, counted, .. }: &Replied) {
        self.gauge = self.gauge_after(*counted, Some(*id), reply.usage);
    }

    /// The gauge once it has learnt of a reply, without what the next request will not hold.
    pub(crate) fn gauge_after(
        &self,
        counted: Counted,
        step: Option<EntryId>,
        usage: Option<Usage>,
    ) -> Gauge {
        let mut gauge = self.gauge;
        gauge.answered();
        let Some(mut usage) = usage else { return gauge };
        usage.prompt -= counted.transient.scale(gauge.ratio());
        if counted.reply.is_zero() {
            usage.output = Tokens::ZERO;
        } else if !step.and_then(|id| self.item(id)).is_some_and(Item::has_reasoning) {
            usage.output -= usage.reasoning;
        }
        gauge.observe(counted.request, counted.reply, &usage);
        gauge
    }

    fn set_preamble(&mut self, preamble: &Arc<Preamble>) {
        self.unsettle_all();
        self.preamble = preamble.clone();
        for pin in &preamble.pins {
            self.superseded.extend(self.newest_pins.remove(&pin.key));
        }
        self.changed(None);
        self.drop_superseded_pins();
    }

    fn add_message(&mut self, words: &Arc<Words>) {
        self.said.push(words.clone());
        self.add_words(EntryKind::Message, words);
    }

    fn add_words(&mut self, kind: EntryKind, words: &Words) {
        let mut item = self.mend(words.id, kind, &words.blocks);
        item.is_instruction = words.is_instruction;
        if item.is_instruction {
            self.instructions.add(&item, self.model.limits.window());
        } else if item.parts.iter().all(|part| part.state == PartState::Removed) {
            let (id, note) = (words.id.part(0), Block::Text(self.wording.no_content.clone()));
            let original = words.blocks.first().cloned().unwrap_or_else(|| Block::text(""));
            item.parts.splice(
                ..item.parts.len().min(1),
                [Part::new(id, original, Mended::Instead(note))],
            );
            item.reply_len = item.parts.len();
            item.repairs = vec![Repair::new(id, RepairKind::EmptyMessage)];
        }
        if kind == EntryKind::Note && item.repairs.is_empty() && self.is_go_on(words) {
            item.repairs.push(Repair::new(words.id.part(0), RepairKind::Turn));
        }
        self.touch(words.id, &words.touched);
        self.items.push(item);
    }

    fn is_go_on(&self, words: &Words) -> bool {
        matches!(&*words.blocks, [Block::Text(text)] if *text == self.wording.go_on)
    }

    fn add_pin(&mut self, id: EntryId, pin: &Arc<Pin>) {
        let mut item = self.mend(id, EntryKind::Pin, &[Block::Text(pin.text.clone())]);
        if let (Some(_), [part]) = (self.pin(&pin.key), &mut *item.parts) {
            let notice = self.wording.supersedes.replace("{key}", &pin.key);
            part.show(format!("{notice}\n{}", pin.text).into(), PartState::Whole);
            item.repairs.clear();
        }
        item.pin = Some(pin.clone());
        self.superseded.extend(self.newest_pins.insert(pin.key.clone(), id));
        self.items.push(item);
    }

    fn add_step(&mut self, replied: &Replied) -> Result<(), ThreadError> {
        self.check_answered()?;
        let Replied { id, reply, counted, .. } = replied;
        let mut item = self.mend(*id, EntryKind::Step, &reply.blocks);

        // Bound reasoning fails if anything before it is sent otherwise than the model saw or wrote
        // it. Transient text is never sent again, and neither is the original of a repair.
        if self.model.limits.binds_reasoning()
            && let Some(last) = reply.blocks.iter().rposition(is_reasoning)
        {
            let repaired_before = item.repairs.iter().any(|repair| repair.part.index() < last);
            if repaired_before || !counted.transient.is_zero() {
                item.remove_reasoning();
            } else {
                self.bound.push(*id);
            }
        }
        let says_something = |part: &Part| {
            part.state == PartState::Whole
                && (self.model.accepts.lone_reasoning || !is_reasoning(&part.original))
        };
        if !item.parts.iter().any(says_something) {
            item.repairs = vec![Repair::new(id.part(0), RepairKind::EmptyReply)];
        }
        // A slot shows the id that its call is shown with.
        for index in 0..item.reply_len {
            let call = &item.parts[index];
            let (Some(logged), Some(shown)) = (call.original.as_call(), call.current().as_call())
            else {
                continue;
            };
            let slot = |id: &Arc<str>| Block::from(ToolResult::new(id.clone(), None::<&str>));
            let mended =
                if shown.id == logged.id { Mended::Same } else { Mended::Instead(slot(&shown.id)) };
            let mut part = Part::new(id.part(item.parts.len()), slot(&logged.id), mended);
            part.state = PartState::Pending;
            item.parts.push(part);
        }
        // A server's call that has no result yet can be followed by nothing of the user's.
        let is_open = matches!(reply.blocks.last(), Some(Block::Opaque(_)));
        self.is_paused = reply.stop == Stop::Paused && is_open;
        (self.last_reply, self.first_change) = (Some(*id), None);
        self.items.push(item);
        Ok(())
    }

    fn add_result(&mut self, answered: &Answered) -> Result<(), ThreadError> {
        let slot = answered.slot;
        let waiting = self.part(slot).filter(|part| part.state == PartState::Pending);
        let waiting = waiting.and_then(|part| {
            Some((part.current().as_result()?.call_id.clone(), part.original.as_result()?.clone()))
        });
        let (call_id, mut result) = waiting.ok_or(ThreadError::NotPending(slot))?;
        answered.fill(&mut result);

        let index = self.position(slot.entry());
        self.unsettle(index);
        let Item { parts, repairs, .. } = &mut self.items[index];
        let (wording, accepts) = (&*self.wording, self.model.accepts);
        if accepts.repeated_ids {
            self.call_ids.clear();
        }
        let mut mender = Mender { wording, accepts, ids: &mut self.call_ids, repairs };
        if answered.outcome == Outcome::Interrupted {
            mender.report(slot, RepairKind::MissingResult);
        }
        let mended = mender.result(slot, &call_id, &result);
        parts[slot.index()] = Part::new(slot, result.into(), mended);
        self.touch(slot.entry(), &answered.touched);
        Ok(())
    }

    fn mend(&mut self, id: EntryId, kind: EntryKind, blocks: &[Block]) -> Item {
        let role = if kind == EntryKind::Step { Role::Assistant } else { Role::User };
        let mut repairs = Vec::new();
        let (wording, accepts) = (&*self.wording, self.model.accepts);
        let mut mender =
            Mender { wording, accepts, ids: &mut self.call_ids, repairs: &mut repairs };
        let slots = blocks.iter().filter_map(Block::as_call).count();
        let mut parts = Vec::with_capacity(blocks.len() + slots);
        for (index, block) in blocks.iter().enumerate() {
            let mended = mender.block(id.part(index), role, block);
            parts.push(Part::new(id.part(index), block.clone(), mended));
        }
        Item { repairs, ..Item::new(id, kind, parts) }
    }

    fn touch(&mut self, id: EntryId, touches: &[Touch]) {
        for touch in touches {
            match self.touched.entry(touch.path.clone()) {
                hash_map::Entry::Occupied(known) if touch.kind == TouchKind::Read => {
                    known.into_mut().0 = id;
                }
                entry => drop(entry.insert_entry((id, touch.clone()))),
            }
        }
    }
}

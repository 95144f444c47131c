//! Turns one exchange of a history into entries of a thread.

use std::{mem, sync::Arc};

use ctxkit_core::{
    Block, Content, Reply, Role, ToolCall, ToolResult,
    internal::{is_blank, is_notice},
};

use super::{
    Importer, Spot, SpotKind, Stretch,
    pairing::{LATE, Paired, Position},
};
use crate::{
    Call, EntryId, PartId, Repair, RepairKind, Thread,
    event::{Answered, Counted, Kind, Outcome, Replied, Words},
};

pub(super) struct Exchange<'a> {
    pub(super) importer: &'a mut Importer,
    pub(super) thread: &'a mut Thread,
}

/// What has become of a block of an exchange.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    /// It belongs to no step.
    Free,
    /// It is this part of a step, and stays where it is.
    InPlace(PartId),
    /// It is part of a step, but has to go elsewhere.
    Moved,
}

/// One step of an exchange, before it is in the thread.
#[derive(Default)]
struct Step {
    /// The blocks of its reply.
    blocks: Vec<Position>,
    results: Vec<Option<Position>>,
    /// The last message that it has a block of.
    last: usize,
    /// Whether it holds calls for which its reply had no room.
    is_overflow: bool,
}

impl Exchange<'_> {
    pub(super) fn add(mut self, mut paired: Paired) {
        self.importer.add_pins(self.thread, paired.start);
        let steps = self.steps(&paired);
        let last_needed = steps.iter().flat_map(|step| {
            step.results.iter().flatten().map(|(message, _)| *message).chain([step.last])
        });
        let (start, entry) = (paired.start, self.thread.last_id.next());
        let end = start + last_needed.max().map_or(0, |last| last + 1);
        self.importer.exchanges.push(Stretch { start, end, entry });
        self.note_if_open(&paired);

        let mut claims: Vec<Vec<Claim>> =
            paired.messages.iter().map(|it| vec![Claim::Free; it.blocks.len()]).collect();
        let (mut first_step, mut added) = (None, Vec::new());
        for (number, step) in steps.iter().enumerate() {
            let is_last = number + 1 == steps.len();
            let id = self.add_step(&paired, step, is_last, &mut claims, &mut added);
            first_step.get_or_insert(id);
        }
        // A joined reply uses up one id for each of its messages, as it would if they stood alone.
        let replies = paired.messages.iter().filter(|it| it.role == Role::Assistant).count();
        for _ in steps.iter().filter(|step| !step.is_overflow).count()..replies {
            self.thread.last_id = self.thread.last_id.next();
        }

        let mut added = added.into_iter().peekable();
        for (offset, claims) in claims.iter().enumerate() {
            let (index, message) = (start + offset, &mut paired.messages[offset]);
            if message.role == Role::Assistant {
                let parts: Vec<_> = claims.iter().map(|claim| claim.part()).collect();
                let entry = parts.iter().flatten().next().map(|part| part.entry()).or(first_step);
                let kind = SpotKind::Message(Role::Assistant, parts);
                self.importer.spots.push(Spot { index, entry, kind });
            } else {
                let blocks = mem::take(&mut message.blocks);
                self.add_words(index, message.role, paired.is_note[offset], blocks, claims);
            }
            while let Some(spot) = added.next_if(|spot: &Spot| spot.index == index + 1) {
                self.importer.spots.push(spot);
            }
        }
        self.importer.len = start + paired.messages.len();
    }

    /// One step for each reply, or for all of them where the provider joins them. Calls beyond the
    /// most that it takes in one reply get steps of their own.
    fn steps(&self, paired: &Paired) -> Vec<Step> {
        let accepts = self.thread.view().model().accepts;
        let joins = accepts.joined_replies || accepts.late_results;
        let (mut steps, mut results) = (Vec::<Step>::new(), paired.results.iter().copied());
        let replies =
            paired.messages.iter().enumerate().filter(|(_, it)| it.role == Role::Assistant);
        for (index, reply) in replies {
            // A call that was given up gets its note at once, as it did when it ended the history.
            if !joins || steps.last().is_none_or(|step| step.results.last() == Some(&None)) {
                steps.push(Step::default());
            }
            let own = steps.len() - 1;
            steps[own].last = index;
            for (number, block) in reply.blocks.iter().enumerate() {
                if block.as_call().is_none() {
                    steps[own].blocks.push((index, number));
                    continue;
                }
                if steps.last().is_some_and(|it| it.results.len() >= accepts.max_calls as usize) {
                    steps.push(Step { last: index, is_overflow: true, ..Step::default() });
                }
                let last = steps.len() - 1;
                steps[last].blocks.push((index, number));
                steps[last].results.push(results.next().flatten());
            }
        }
        steps
    }

    fn note_if_open(&mut self, paired: &Paired) {
        let end = paired.start + paired.messages.len();
        let is_unanswered = paired.results.contains(&None);
        let until = match paired.messages.last() {
            _ if is_unanswered && self.thread.view().model().accepts.late_results => end + LATE,
            Some(last) if last.role == Role::Assistant || !paired.is_paired_by_id() => end,
            _ => return,
        };
        self.importer.open_until = self.importer.open_until.max(Some(until));
    }

    /// Adds the step and claims its blocks. Whatever has to move becomes a spot in `added`.
    fn add_step(
        &mut self,
        paired: &Paired,
        step: &Step,
        is_last: bool,
        claims: &mut [Vec<Claim>],
        added: &mut Vec<Spot>,
    ) -> EntryId {
        let id = self.thread.last_id.next();
        let blocks =
            step.blocks.iter().map(|&(message, block)| &paired.messages[message].blocks[block]);
        let reply = Reply::new(blocks.clone().cloned());
        self.thread.add(Kind::Replied(Arc::new(Replied {
            id,
            reply,
            counted: Counted::default(),
            lead_up: None,
        })));
        let slots = (step.blocks.len()..).map(|index| id.part(index));
        for ((call, slot), result) in
            blocks.filter_map(Block::as_call).zip(slots.clone()).zip(&step.results)
        {
            self.answer(slot, call, result.and_then(|position| paired.result(position)));
        }

        let mut add = |after, role, parts| {
            let (index, kind) = (paired.start + after + 1, SpotKind::Added(role, parts));
            added.push(Spot { index, entry: Some(id), kind });
        };
        for (index, &(message, block)) in step.blocks.iter().enumerate() {
            claims[message][block] =
                if step.is_overflow { Claim::Moved } else { Claim::InPlace(id.part(index)) };
        }
        if step.is_overflow {
            let parts = (0..step.blocks.len()).map(|index| id.part(index)).collect();
            add(step.last, Role::Assistant, parts);
            self.importer.repairs.push(Repair::new(id.part(0), RepairKind::ManyCalls));
        }

        let is_whole = !step.results.contains(&None);
        let may_be_late = self.thread.view().model().accepts.late_results;
        let may_stay = !may_be_late && is_last && !step.is_overflow;
        let end = may_stay.then(|| end_of_results(paired, step)).flatten();
        let stays = may_be_late || end.is_some();
        let mut moved = Vec::new();
        for (slot, result) in slots.zip(&step.results) {
            if let Some((message, block)) = *result {
                claims[message][block] = if stays { Claim::InPlace(slot) } else { Claim::Moved };
            }
            if !stays || result.is_none() {
                moved.push(slot);
            }
        }
        if is_whole && !step.is_overflow && step.results.len() == paired.results.len() {
            let repairs = moved.iter().map(|slot| Repair::new(*slot, RepairKind::MovedResult));
            self.importer.repairs.extend(repairs);
        }
        if !moved.is_empty() {
            add(end.unwrap_or(step.last), Role::User, moved);
        }
        id
    }

    fn answer(&mut self, slot: PartId, call: &ToolCall, result: Option<&ToolResult>) {
        if result.is_some_and(|result| result.call_id.is_empty()) && !call.id.is_empty() {
            self.importer.without_id.insert(slot);
            self.importer.repairs.push(Repair::new(slot, RepairKind::CallId));
        }
        let (outcome, content): (_, Arc<[Content]>) = match result {
            Some(result) if result.is_error => (Outcome::Failed, result.content.clone()),
            Some(result) => (Outcome::Succeeded, result.content.clone()),
            None => {
                let note = self.thread.view().wording().interrupted.clone();
                (Outcome::Interrupted, [note.into()].into())
            }
        };
        let touches = self.importer.touches.as_ref().filter(|_| outcome == Outcome::Succeeded);
        let touched = touches.map(|of| of(&Call { slot, call: call.clone() })).unwrap_or_default();
        let answered = Answered { slot, outcome, content, touched: touched.into() };
        self.thread.add(Kind::Answered(Arc::new(answered)));
    }

    /// Adds what a message from the user's side holds beside the results of calls.
    fn add_words(
        &mut self,
        index: usize,
        role: Role,
        is_note: bool,
        blocks: Vec<Block>,
        claims: &[Claim],
    ) {
        let own = blocks.into_iter().zip(claims).filter(|(_, claim)| **claim == Claim::Free);
        let own: Box<[Block]> = own.map(|(block, _)| block).collect();
        let mut parts: Vec<_> = claims.iter().map(|claim| claim.part()).collect();
        if own.is_empty() && !claims.is_empty() {
            let kind = SpotKind::Message(role, parts);
            return self.importer.spots.push(Spot { index, entry: None, kind });
        }
        // Nothing may come between a call and its result, so then a pin follows this message.
        let (spot, has_results) = (self.importer.spots.len(), parts.iter().any(Option::is_some));
        self.importer.add_pins(self.thread, index + usize::from(has_results));
        let spot = if has_results { spot } else { self.importer.spots.len() };

        let id = self.thread.last_id.next();
        let free = parts.iter_mut().zip(claims).filter(|(_, claim)| **claim == Claim::Free);
        for (number, (part, _)) in free.enumerate() {
            *part = Some(id.part(number));
        }
        let is_users = role == Role::User && !is_note && own.iter().any(is_users_own);
        let is_instruction = role == Role::System;
        let words = Arc::new(Words { id, blocks: own, touched: Box::default(), is_instruction });
        self.thread.add(if is_users { Kind::Said(words) } else { Kind::Noted(words) });

        let kind = SpotKind::Message(role, parts);
        self.importer.spots.insert(spot, Spot { index, entry: Some(id), kind });
        if claims.is_empty() && !is_instruction {
            let kind = SpotKind::Added(Role::User, vec![id.part(0)]);
            self.importer.spots.push(Spot { index: index + 1, entry: Some(id), kind });
        }
    }
}

impl Claim {
    fn part(self) -> Option<PartId> {
        match self {
            Self::InPlace(part) => Some(part),
            Self::Free | Self::Moved => None,
        }
    }
}

/// The message with which the results of `step` end, if they can stay where they are.
///
/// They must be the very first blocks after the reply, in any order. Only the last calls may lack
/// a result, and then that message must end with a result, so that the missing ones can follow it.
fn end_of_results(paired: &Paired, step: &Step) -> Option<usize> {
    let present = step.results.iter().take_while(|result| result.is_some()).count();
    // An empty message gets a note, which no result can follow.
    let after = paired.messages.iter().enumerate().skip(step.last + 1);
    let blocks = after.take_while(|(_, message)| !message.blocks.is_empty());
    let mut positions =
        blocks.flat_map(|(index, it)| (0..it.blocks.len()).map(move |block| (index, block)));
    let (message, block) = positions.nth(present.checked_sub(1)?)?;

    let are_first = step.results.iter().flatten().all(|it| *it <= (message, block));
    let (is_whole, missing) = (present == step.results.len(), &step.results[present..]);
    let can_be_completed =
        missing.iter().all(Option::is_none) && block + 1 == paired.messages[message].blocks.len();
    (are_first && (is_whole || can_be_completed)).then_some(message)
}

/// Blank text, a harness's notice and a result without its call are not the user's words.
fn is_users_own(block: &Block) -> bool {
    block.as_result().is_none() && block.as_text().is_none_or(|it| !is_blank(it) && !is_notice(it))
}

//! What no compaction can remove, and whether it fits.

use ctxkit_core::{Block, PinKind, Tokens};
use ctxkit_thread::{
    Breakdown, EntryId, EntryKind, Item, Part, Source, View,
    internal::{Gauge, ViewInternals as _},
};

use crate::{CannotFit, Situation, Unit};

/// The sources that are the same in every request, whatever the thread holds.
const FIXED: [Source; 6] = [
    Source::System,
    Source::Tools,
    Source::Rules,
    Source::Skills,
    Source::Memories,
    Source::Environment,
];

/// The room that a request takes.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    breakdown: Breakdown,
    bytes: u64,
    images: usize,
    excess_images: usize,
}

impl Load {
    /// The whole view.
    pub(crate) fn of(view: &View) -> Self {
        let (breakdown, excess_images) = (*view.breakdown(), view.excess_images());
        // The number of images takes a pass over the view, and matters only if it is too high.
        let images = if excess_images > 0 { images(view.items().iter()) } else { 0 };
        Self { breakdown, bytes: view.bytes(), images, excess_images }
    }

    /// The preamble, the pins other than skills, and the user's latest message.
    pub(crate) fn floor(view: &View) -> Self {
        let mut load = Self { breakdown: fixed(view), ..Self::of(view) };
        let stays = |item: &&Item| view.is_protected(item) && !is_skill(item);
        for item in view.items() {
            match (item.pin(), stays(&item)) {
                (Some(pin), false) => load.breakdown[pin.kind.into()] -= item.tokens(),
                (None, true) if item.kind() == EntryKind::Note => {
                    load.breakdown[Source::Notes] += item.tokens();
                }
                (None, true) => load.breakdown[Source::Messages] += item.tokens(),
                _ => {}
            }
        }
        load.bytes -= bytes(view.items().iter().filter(|item| !stays(item)));
        load.images = images(view.items().iter().filter(stays));
        load.excess_images = load.images.saturating_sub(view.limits().max_images());
        load
    }

    /// The same with these skills loaded.
    pub(crate) fn with(mut self, skills: &[&Part]) -> Self {
        for skill in skills {
            self.breakdown[Source::Skills] += skill.tokens();
            self.bytes += skill.bytes();
        }
        self
    }

    pub(crate) fn check(&self, view: &View, situation: &Situation) -> Result<(), Box<CannotFit>> {
        self.check_by(view.gauge(), view, situation)
    }

    pub(crate) fn check_by(
        &self,
        gauge: &Gauge,
        view: &View,
        situation: &Situation,
    ) -> Result<(), Box<CannotFit>> {
        let limits = gauge.limits(view.model().limits);
        let size = gauge.predict(self.breakdown.total() + situation.transient_count(view));
        let measures = [
            (Unit::Tokens, size.get(), limits.hard_limit().get()),
            (Unit::Bytes, situation.bytes(self.bytes), limits.max_bytes()),
            (Unit::Images, self.images as u64, (self.images - self.excess_images) as u64),
        ];
        match measures.into_iter().find(|(_, needed, limit)| needed > limit) {
            Some((unit, needed, limit)) => {
                Err(Box::new(CannotFit { unit, needed, limit, breakdown: self.breakdown }))
            }
            None => Ok(()),
        }
    }
}

/// Our count of the instructions and tool definitions.
pub(crate) fn fixed(view: &View) -> Breakdown {
    let mut fixed = Breakdown::default();
    for source in FIXED {
        fixed[source] = view.breakdown()[source];
    }
    fixed
}

pub(crate) fn is_skill(item: &Item) -> bool {
    item.pin().is_some_and(|pin| pin.kind == PinKind::Skill)
}

pub(crate) fn bytes<'a>(items: impl Iterator<Item = &'a Item>) -> u64 {
    items.flat_map(Item::parts).map(Part::bytes).sum()
}

pub(crate) fn images<'a>(items: impl Iterator<Item = &'a Item>) -> usize {
    items.flat_map(Item::parts).filter_map(Part::shown).flat_map(Block::images).count()
}

/// The items up to and including `through` that a summary would remove.
pub(crate) fn span(
    view: &View,
    through: EntryId,
) -> impl DoubleEndedIterator<Item = &Item> + Clone {
    let end = view.items().partition_point(|item| item.id() <= through);
    view.items()[..end].iter().filter(|item| !view.is_protected(item))
}

/// Our count of what the provider would count as `size`.
pub(crate) fn count_for(view: &View, size: Tokens) -> Tokens {
    size.scale(view.gauge().ratio().recip())
}

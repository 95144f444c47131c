//! The part of a view that is not public.

use std::{collections::HashSet, ops::RangeInclusive};

use ctxkit_core::{Block, Message};

use super::View;
use crate::{EntryId, Item, Part, PartState, gauge::Gauge, item::is_reasoning};

/// What the engine and its drivers read of a [`View`], and no host needs.
pub trait ViewInternals {
    /// What turns counts into sizes.
    fn gauge(&self) -> &Gauge;

    /// The messages of the request that come before the entry `id`.
    fn messages_before(&self, id: EntryId) -> &[Message];

    /// The items after the step that was newest when the last summary was made, or else all.
    fn since_summary(&self) -> &[Item];

    /// Whether a result that the model had read was cleared since the last summary.
    fn has_cleared(&self) -> bool;

    /// The last entry, at or before `through`, after which the view can be cut without parting
    /// [linked](ctxkit_core::Opaque::link) blocks, such as a server's tool call and its result.
    fn boundary_at_or_before(&self, through: EntryId) -> Option<EntryId>;

    /// How many images the request has above what the model takes. Providers take more than 20
    /// only if none has a side above 2,000 pixels.
    fn excess_images(&self) -> usize;

    /// Whether the request holds an image, a document or a recording.
    fn has_media(&self) -> bool;

    /// The ranges of entries whose reasoning was removed, each as long as it can be.
    fn without_reasoning(&self) -> Vec<RangeInclusive<EntryId>>;
}

impl ViewInternals for View {
    fn gauge(&self) -> &Gauge {
        &self.gauge
    }

    fn messages_before(&self, id: EntryId) -> &[Message] {
        let messages = &self.rendering.messages;
        let end = self.items.get(self.position(id)).map(|item| item.first_message);
        &messages[..end.unwrap_or(messages.len())]
    }

    fn since_summary(&self) -> &[Item] {
        &self.items[self.summarized_at.map_or(0, |id| self.position(id.next()))..]
    }

    fn has_cleared(&self) -> bool {
        self.cleared
    }

    fn boundary_at_or_before(&self, through: EntryId) -> Option<EntryId> {
        fn links(item: &Item) -> impl Iterator<Item = &str> {
            let opaques = item.parts.iter().filter_map(Part::shown).flat_map(Block::opaques);
            opaques.filter_map(|opaque| opaque.link.as_deref())
        }
        let (before, after) = self.items.split_at(self.position(through.next()));
        let mut staying: HashSet<&str> = after.iter().flat_map(links).collect();
        let mut end = before.len();
        while let Some(first) =
            before[..end].iter().position(|item| links(item).any(|link| staying.contains(link)))
        {
            staying.extend(before[first..end].iter().flat_map(links));
            end = first;
        }
        before[..end].last().map(Item::id)
    }

    fn excess_images(&self) -> usize {
        self.rendering.totals.size.excess_images(self.limits().max_images())
    }

    fn has_media(&self) -> bool {
        self.rendering.totals.size.media > 0
    }

    fn without_reasoning(&self) -> Vec<RangeInclusive<EntryId>> {
        let was_removed = |item: &Item| {
            item.parts.iter().any(|it| it.state == PartState::Removed && is_reasoning(&it.original))
        };
        let range = |run: &[Item]| {
            let mut ids = run.iter().filter(|item| was_removed(item)).map(Item::id);
            let first = ids.next()?;
            Some(first..=ids.next_back().unwrap_or(first))
        };
        self.items.split(Item::has_reasoning).filter_map(range).collect()
    }
}

//! The last stage: whatever it takes to fit, the least harmful first.

use ctxkit_core::{Block, Share, Tokens};
use ctxkit_thread::{EntryId, Item, Part, internal::ViewInternals as _};

use super::ladder::{
    Ladder, PLACEHOLDER, SMALL, before_tail, is_worth_clearing, level, shortening,
};
use crate::{
    Plan, Reason,
    floor::{self, Load},
};

/// How far a request is above each limit.
#[derive(Clone, Copy, PartialEq)]
struct Excess {
    tokens: Tokens,
    bytes: u64,
    images: usize,
}

impl Excess {
    /// Takes off what removing a part frees, and says whether any of that was needed.
    fn take(&mut self, tokens: Tokens, bytes: u64, images: usize) -> bool {
        let before = *self;
        self.tokens -= tokens;
        self.bytes = self.bytes.saturating_sub(bytes);
        self.images = self.images.saturating_sub(images);
        *self != before
    }

    /// The count to which these parts must shrink to end the excess.
    fn leaves<'a>(self, parts: impl Iterator<Item = &'a Part> + Clone) -> Tokens {
        let tokens: Tokens = parts.clone().map(Part::tokens).sum();
        let bytes: u64 = parts.map(Part::bytes).sum();
        let by_bytes = tokens.scale(bytes.saturating_sub(self.bytes) as f64 / bytes.max(1) as f64);
        // The margin spares a second cut when the first falls just short.
        (tokens - self.tokens).min(by_bytes) * Share::percent(95)
    }
}

impl Ladder<'_> {
    pub(super) fn at_hard_limit(self) -> Option<Plan> {
        if self.situation.fits(self.view) {
            return None;
        }
        let stages = [
            Self::unload_skills,
            // This and the later stages that drop images drop documents and recordings too.
            |it: Self| Some(it.drop_images(it.view.seen(), it.excess_with_slack())),
            Self::clear_oldest,
            // No cut of text helps with too many images, and hardly any with their bytes.
            |it: Self| it.drop_unseen_images().filter(|_| it.excess().tokens.is_zero()),
            |it: Self| it.shorten_unseen(|block| block.as_result().is_some()),
            |it: Self| it.shorten_unseen(is_text_of_some_kind),
            |it: Self| it.digest(before_tail(it.view, it.tail())?),
            |it: Self| it.digest(before_tail(it.view, Tokens::ZERO)?),
            Self::drop_unseen_images,
            Self::digest_everything,
            Self::drop_everything,
        ];
        self.first_of(stages.into_iter().map(|stage| stage(self)))
    }

    fn excess(self) -> Excess {
        let Self { view, situation, .. } = self;
        let limits = view.limits();
        let over = situation.size(view, view.count()) - limits.hard_limit();
        Excess {
            tokens: floor::count_for(view, over).max(over.min(Tokens::new(1))),
            bytes: situation.bytes(view.bytes()).saturating_sub(limits.max_bytes()),
            images: view.excess_images(),
        }
    }

    /// The excess, with room to grow under each limit that is passed. Without that room, every
    /// later step would rewrite the cache again.
    fn excess_with_slack(self) -> Excess {
        let (Excess { tokens, bytes, images }, gain) = (self.excess(), self.policy.min_gain);
        let slack =
            |over: u64, of: u64| if over > 0 { over + (Tokens::new(of) * gain).get() } else { 0 };
        let allowed_images = floor::images(self.view.items().iter()) - images;
        Excess {
            tokens: slack(tokens.get(), self.share(Share::percent(100)).get()).into(),
            bytes: slack(bytes, self.view.limits().max_bytes()),
            images: slack(images as u64, allowed_images as u64) as usize,
        }
    }

    /// Skills are unloaded, the largest first, only while they would not fit even with the whole
    /// history gone.
    fn unload_skills(self) -> Option<Plan> {
        let Self { view, situation, .. } = self;
        let is_kept = |item: &&Item| floor::is_skill(item) && view.is_protected(item);
        let parts = view.items().iter().filter(is_kept).flat_map(Item::parts);
        let mut skills: Vec<_> = parts.filter(|part| part.shown().is_some()).collect();
        skills.sort_by_key(|skill| skill.tokens());
        let (floor, mut plan) = (Load::floor(view), Plan::because(Reason::HardLimit));
        while floor.with(&skills).check(view, situation).is_err()
            && let Some(largest) = skills.pop()
        {
            plan = plan.clear(largest.id());
        }
        Some(plan)
    }

    fn drop_unseen_images(self) -> Option<Plan> {
        Some(self.drop_images(self.view.unseen(), self.excess()))
    }

    fn drop_images(self, items: &[Item], mut excess: Excess) -> Plan {
        let mut plan = Plan::because(Reason::HardLimit);
        for part in self.changeable(items) {
            let images = || part.shown().into_iter().flat_map(Block::images);
            let documents =
                || part.shown().into_iter().flat_map(Block::opaques).filter(|it| it.is_media);
            let counter = self.view.counter();
            let tokens = (images().map(|image| counter.image(image)))
                .chain(documents().map(|it| counter.block(&it.clone().into())))
                .sum();
            let data = images().filter_map(|it| it.base64()).chain(documents().map(|it| &*it.json));
            let bytes = data.map(|it| it.len() as u64).sum();
            if excess.take(tokens, bytes, images().count()) {
                plan = plan.drop_images(part.id());
            }
        }
        plan
    }

    fn clear_oldest(self) -> Option<Plan> {
        let mut excess = self.excess_with_slack();
        let results = self.view.seen().iter().flat_map(Item::results);
        let needed = results
            .filter(|part| is_worth_clearing(part))
            .filter(|part| excess.take(part.tokens() - PLACEHOLDER, part.bytes(), 0));
        let plan =
            needed.fold(Plan::because(Reason::HardLimit), |plan, part| plan.clear(part.id()));
        self.policy.clearing.then_some(plan)
    }

    /// The model has not read these parts, so they are cut only if that is enough.
    fn shorten_unseen(self, applies: fn(&Block) -> bool) -> Option<Plan> {
        let parts =
            self.changeable(self.view.unseen()).filter(|it| it.shown().is_some_and(applies));
        let level = level(parts.clone().map(Part::tokens), self.excess().leaves(parts.clone()));
        (level >= SMALL).then(|| shortening(Reason::HardLimit, parts, level))
    }

    fn digest(self, through: EntryId) -> Option<Plan> {
        floor::span(self.view, through).find(|item| item.id() != EntryId::SUMMARY)?;
        let plan = Plan::because(Reason::HardLimit).summarize(self.summary(through));
        self.policy.digest.then_some(plan)
    }

    fn digest_everything(self) -> Option<Plan> {
        let is_allowed = self.policy.digest && self.view.pending().is_empty();
        let last = self.view.items().last().filter(|_| is_allowed)?.id();
        let room = self.excess().leaves(self.changeable(self.view.items()));
        let summary = self.summary(last).at_most(room.min(self.share(self.policy.summary_share)));
        Some(Plan::because(Reason::HardLimit).summarize(summary))
    }

    /// For a request that has no room left even for the first line of a digest.
    fn drop_everything(self) -> Option<Plan> {
        // A digest that was turned down may well have had room.
        if self.situation.refused.contains(&self.digest_everything()?) {
            return None;
        }
        let last = self.view.items().last()?.id();
        // A request needs a message.
        let mut protected = self.view.items().iter().filter(|item| self.view.is_protected(item));
        protected.find(|item| !item.tokens().is_zero())?;
        let entries = floor::span(self.view, last).map(Item::id);
        Some(entries.fold(Plan::because(Reason::HardLimit), Plan::drop))
    }

    fn changeable(self, items: &[Item]) -> impl Iterator<Item = &Part> + Clone {
        items.iter().filter(move |item| !self.view.is_protected(item)).flat_map(Item::parts)
    }
}

fn is_text_of_some_kind(block: &Block) -> bool {
    matches!(block, Block::Text(_) | Block::ToolCall(_) | Block::ToolResult(_))
}

//! When removing text pays for itself.
//!
//! Text that stays is read from the cache at every request: its rent. Removing it has a price, since
//! all that follows must be written to the cache again. Nobody knows how long the thread will go
//! on, and paying the price once the rent has reached it never costs more than twice the best
//! choice. The rent is worked out from the view, so nothing has to be stored.

use ctxkit_core::Tokens;
use ctxkit_thread::{EntryKind, Item, Source, internal::ViewInternals as _};

use super::ladder::{Ladder, PLACEHOLDER};
use crate::{Reason, floor};

/// How much more than the last one a summary is expected to count, and how much a model writes.
const GROWTH: Tokens = Tokens::new(4_000);
const NARRATIVE: f64 = 2_000.0;
/// Right after a message of the user's, little is half done, so a summary is made at this share of
/// its price.
const BETWEEN_TASKS: f64 = 0.7;

impl Ladder<'_> {
    pub(super) fn clearing_pays(self) -> Option<Reason> {
        let (view, prices) = (self.view, self.view.model().prices);
        if self.situation.is_cache_cold(view) {
            return Some(Reason::ColdCache);
        }
        // Clearing between summaries saves no more than it delays the next one.
        if self.policy.summaries {
            return None;
        }
        let oldest = view.item(self.stale().last()?.id().entry())?;
        // A result has paid for each request since it stopped being one of the recent ones.
        let steps = view.items().iter().rev().filter(|item| item.kind() == EntryKind::Step);
        let ages =
            (1_u32..).zip(steps).flat_map(|(age, step)| step.results().iter().map(move |_| age));
        let (mut rent, mut gain) = (0.0, 0.0);
        for (result, requests) in self.results().skip(self.policy.keep_recent).zip(ages) {
            if self.may_clear(result) {
                gain += amount(result.tokens() - PLACEHOLDER);
                rent += amount(result.tokens() - PLACEHOLDER) * f64::from(requests);
            }
        }
        let rewritten = amount(view.cached() - oldest.start()) - gain;
        let after = view.count() - Tokens::new(gain as u64);
        let price = (prices.cache_write - prices.cache_read) * rewritten * self.factor(after);
        // Above a tier, the rest of the request is dearer too because of these results.
        let surcharge = (self.factor(view.count()) - self.factor(after)) * amount(after);
        let rent = rent * self.factor(view.count()) + surcharge;
        (prices.cache_read * rent >= price).then_some(Reason::Rent)
    }

    pub(super) fn summary_pays(self) -> Option<Reason> {
        let (view, prices) = (self.view, self.view.model().prices);
        let summary =
            (view.breakdown()[Source::Summary] + GROWTH).min(self.share(self.policy.summary_share));
        let kept = self.tail() + summary;
        let left = kept + floor::fixed(view).total();
        let billed = |count| amount(count) * self.factor(count);

        let steps = view.since_summary().iter().filter(|item| item.kind() == EntryKind::Step);
        let requests = steps.map(Item::start).chain([view.count()]);
        let after = billed(left);
        let rent =
            prices.cache_read * requests.map(|count| (billed(count) - after).max(0.0)).sum::<f64>();

        // The summary is asked for on top of the last request, and pays that request's tier.
        let last = view.unseen().first().map_or(view.count(), Item::start);
        let mut price = prices.cache_write * amount(kept) * self.factor(left)
            + prices.output * NARRATIVE * self.factor(last);
        // With a cold cache, the whole view has to be written again anyway.
        let is_cold = self.situation.is_cache_cold(view);
        if !is_cold {
            price += prices.cache_read * amount(view.count()) * self.factor(last);
        }
        if view.items().last()?.kind() == EntryKind::Message {
            price *= BETWEEN_TASKS;
        }
        (rent >= price).then_some(if is_cold { Reason::ColdCache } else { Reason::Rent })
    }

    /// The multiple of the base price that a request of this count pays.
    fn factor(self, count: Tokens) -> f64 {
        let prices = &self.view.model().prices;
        prices.tier().map_or(1.0, |_| prices.factor(self.view.gauge().predict(count)))
    }
}

fn amount(tokens: Tokens) -> f64 {
    tokens.get() as f64
}

//! The stages below the hard limit: shorten, clear, summarize.

use ctxkit_core::{Share, Tokens};
use ctxkit_thread::{
    EntryId, EntryKind, Item, Part, PartState, Source, View, internal::ViewInternals as _,
};

use super::{Settings, is_named};
use crate::{Plan, Reason, Situation, Summary, floor, plan::Author};

/// About what a cleared result still counts.
pub(super) const PLACEHOLDER: Tokens = Tokens::new(22);
/// A result no larger than this is not worth clearing, nor is less of it worth keeping.
pub(super) const SMALL: Tokens = Tokens::new(48);
/// The most that a lean summary leaves of the end of the view, however large the window is.
const LEAN_TAIL: Tokens = Tokens::new(3_000);

/// Clearing averts a summary only if it ends this far below it, or the next step would need both.
const AVERT_MARGIN: Share = Share::percent(5);

/// A policy at work on one view. Its amounts are our counts, unless they are called sizes.
#[derive(Clone, Copy)]
pub(super) struct Ladder<'a> {
    pub(super) policy: &'a Settings,
    pub(super) view: &'a View,
    pub(super) situation: &'a Situation,
}

impl<'a> Ladder<'a> {
    /// The plan of the cheapest stage that has something to do.
    pub(super) fn climb(self) -> Plan {
        let stages = [Self::shorten, Self::clear, Self::summarize, Self::at_hard_limit];
        self.first_of(stages.into_iter().map(|stage| stage(self))).unwrap_or_default()
    }

    pub(super) fn first_of(self, plans: impl Iterator<Item = Option<Plan>>) -> Option<Plan> {
        plans.flatten().find(|plan| !plan.is_empty() && !self.situation.is_futile(plan))
    }

    /// A share of the window.
    pub(super) fn share(self, share: Share) -> Tokens {
        floor::count_for(self.view, self.view.limits().share(share))
    }

    fn has_reached(self, share: Share) -> bool {
        self.view.size() >= self.view.limits().share(share)
    }

    fn shorten(self) -> Option<Plan> {
        let Self { policy, view, .. } = self;
        let one = floor::count_for(view, policy.cap_tokens).min(self.share(policy.cap_share));
        let results = view.unseen().first().filter(|_| policy.cap)?.results();
        let level = level(results.iter().map(Part::tokens), self.share(policy.step_share));
        // What was shortened stays as it is, even if the gauge has moved since.
        let whole = results.iter().filter(|part| part.state() == PartState::Whole);
        Some(shortening(Reason::Cap, whole, level.min(one).max(SMALL)))
    }

    fn clear(self) -> Option<Plan> {
        let reason = self.policy.clearing.then(|| self.reason_to_clear())??;
        Some(self.stale().fold(Plan::because(reason), |plan, part| plan.clear(part.id())))
    }

    fn reason_to_clear(self) -> Option<Reason> {
        let Self { policy, view, .. } = self;
        if self.has_reached(policy.clear_at) {
            let gain = || self.stale().map(|part| part.tokens() - PLACEHOLDER).sum::<Tokens>();
            // This bound takes no pass over the view, and nearly always settles the matter.
            let recent: Tokens = self.results().take(policy.keep_recent).map(uncleared).sum();
            let (at_most, needed) =
                (view.breakdown()[Source::Results] - recent, self.share(policy.min_gain));
            if !view.has_cleared() || at_most >= needed && gain() >= needed {
                return Some(Reason::Threshold(policy.clear_at));
            }
            let safe = self.share(policy.summarize_at) - self.share(AVERT_MARGIN);
            if policy.summaries
                && self.has_reached(policy.summarize_at)
                && floor::count_for(view, view.size()) - gain() < safe
            {
                return Some(Reason::AvertsSummary);
            }
        }
        policy.lean.then(|| self.clearing_pays())?
    }

    /// Every result, newest first.
    pub(super) fn results(self) -> impl Iterator<Item = &'a Part> {
        self.view.items().iter().flat_map(Item::results).rev()
    }

    /// The results that clearing would take, newest first.
    pub(super) fn stale(self) -> impl Iterator<Item = &'a Part> {
        let unseen = self.view.unseen().first().map_or(0, |newest| newest.results().len());
        let older = self.results().skip(self.policy.keep_recent.max(unseen));
        older.filter(move |part| self.may_clear(part))
    }

    /// Whether a result is worth clearing, and its tool is not protected.
    pub(super) fn may_clear(self, result: &Part) -> bool {
        let is_protected = || {
            let mut exchanges = self.view.item(result.id().entry())?.exchanges();
            let call = exchanges.find(|it| it.1.id() == result.id())?.0.original().as_call()?;
            Some(self.policy.protected_tools.iter().any(|tool| is_named(&call.name, tool)))
        };
        is_worth_clearing(result) && is_protected() != Some(true)
    }

    fn summarize(self) -> Option<Plan> {
        let Self { policy, view, .. } = self;
        let is_full = view.size() >= self.situation.summary_start(view, policy.summarize_at);
        let reason = match policy.summaries {
            true if is_full => Reason::Threshold(policy.summarize_at),
            true if policy.lean => self.summary_pays()?,
            _ => return None,
        };
        let through = before_tail(view, self.tail())?;
        // The summary before is replaced by one of about its size, which frees nothing.
        let gain = floor::span(view, through).filter(|item| item.id() != EntryId::SUMMARY);
        let gain: Tokens = gain.map(Item::tokens).sum();
        let is_due = matches!(reason, Reason::Threshold(_));
        let needed = if is_due { self.share(policy.min_gain) } else { self.tail() };
        let author = if policy.digest { Author::Best } else { Author::Summarizer };
        let summary = Summary { author, ..self.summary(through) };
        (gain >= needed.max(SMALL)).then(|| Plan::because(reason).summarize(summary))
    }

    pub(super) fn tail(self) -> Tokens {
        let tail = self.share(self.policy.tail);
        if self.policy.lean { tail.min(LEAN_TAIL) } else { tail }
    }

    pub(super) fn summary(self, through: EntryId) -> Summary {
        let at_most = self.share(self.policy.summary_share);
        let summary = Summary::digest(through).at_most(at_most).with_names(self.policy.names);
        Summary { is_frugal: self.policy.lean, ..summary.with_working_set(self.policy.working_set) }
    }
}

/// Our count of a result, or nothing if it is cleared.
fn uncleared(part: &Part) -> Tokens {
    if part.state() == PartState::Cleared { Tokens::ZERO } else { part.tokens() }
}

/// The last entry before the longest tail that counts at most `tail` or holds only what the model
/// has not read.
pub(crate) fn before_tail(view: &View, tail: Tokens) -> Option<EntryId> {
    // With no reply yet, all but the last item may go.
    let has_reply = view.unseen().first().is_some_and(|it| it.kind() == EntryKind::Step);
    let older = if has_reply { view.seen() } else { view.items().split_last()?.1 };
    let outside = older.partition_point(|item| view.count() - item.start() > tail);
    older[..outside].last().map(Item::id)
}

pub(super) fn is_worth_clearing(part: &Part) -> bool {
    uncleared(part) > SMALL
}

/// The highest level to which counts can be cut so that together they are at most `total`.
pub(super) fn level(counts: impl Iterator<Item = Tokens> + Clone, total: Tokens) -> Tokens {
    if counts.clone().sum::<Tokens>() <= total {
        return Tokens::MAX;
    }
    let mut counts: Vec<_> = counts.collect();
    counts.sort_unstable();
    let mut left = total;
    for (count, remaining) in counts.iter().zip((1..=counts.len() as u64).rev()) {
        let even = Tokens::new(left.get() / remaining);
        if *count > even {
            return even;
        }
        left -= *count;
    }
    Tokens::MAX
}

/// Shortens to `level` the parts that are above it.
pub(super) fn shortening<'a>(
    reason: Reason,
    parts: impl Iterator<Item = &'a Part>,
    level: Tokens,
) -> Plan {
    let above = parts.filter(|part| part.tokens() > level);
    above.fold(Plan::because(reason), |plan, part| plan.shorten(part.id(), level))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_at_its_even_share_leaves_the_remainder_to_the_others() {
        assert_eq!(level([10, 99].map(Tokens::new).into_iter(), Tokens::new(21)).get(), 11);
    }
}

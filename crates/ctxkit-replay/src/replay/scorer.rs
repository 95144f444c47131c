//! Prices each request, and finds what it lost.

use ctxkit_compact::{Compaction, Situation, Warning};
use ctxkit_core::{Block, Message, Prices, Reply, Request, Share, Tokens, Usage};
use ctxkit_thread::{EntryId, Item, Part, Source, View};

use super::{
    audit,
    rereads::{Reader, Reading},
};
use crate::Score;

/// What a model is taken to write for a summary whose usage is not known.
const SUMMARY_OUTPUT: Tokens = Tokens::new(2_000);
/// What a model is taken to write for a call that reads a text again.
const CALL_OUTPUT: Tokens = Tokens::new(100);

#[derive(Debug, Default)]
pub(super) struct Scorer<'a> {
    reader: Reader,
    task: Option<&'a Message>,
    last_size: Tokens,
}

/// A view before its compaction. The two are compared, since a compaction that ends in
/// `CannotFit` does not say what it did.
pub(super) struct Before {
    summary: Option<Block>,
    cleared: Tokens,
    is_cache_cold: bool,
}

impl<'a> Scorer<'a> {
    pub(super) fn said(&mut self, message: &'a Message) {
        self.task = Some(message);
        self.see(&message.blocks);
    }

    pub(super) fn see(&mut self, blocks: &[Block]) {
        blocks.iter().for_each(|block| self.reader.see(block));
    }

    pub(super) fn score(
        &mut self,
        before: &Before,
        view: &View,
        compaction: &Compaction,
        request: Option<&Request>,
        next: &Reply,
    ) -> Score {
        let (size, prices) = (view.count(), view.model().prices);
        let read = |tokens| if before.is_cache_cold { Tokens::ZERO } else { tokens };
        let is_summarized = summary(view).is_some_and(|new| before.summary.as_ref() != Some(new));
        let mut spent = compaction.usage;
        if is_summarized && spent.total().is_zero() {
            // As if the model had been asked on top of the last request.
            let output = SUMMARY_OUTPUT.min(view.limits().share(Share::percent(10)));
            spent = Usage::new(self.last_size, output).with_cache(read(self.last_size), 0);
        }
        self.last_size = size;

        let (cached, summary_cost) = (read(view.cached()), prices.cost(spent));
        let shown = view.items().iter().flat_map(Item::parts).rev().filter_map(Part::shown);
        if view.is_rewritten() {
            self.reader.rewritten();
        }
        let reading = self.reader.read_for(next, shown, &**view.counter());
        let reread_cost = reread_price(&reading, size, prices);
        let is_failure = |warning: &&Warning| matches!(warning, Warning::SummaryFailed(_));
        let lacks_task = |request| self.task.is_some_and(|task| !audit::holds(request, task));
        Score {
            requests: 1,
            tokens: size,
            peak: size,
            cached,
            cost: prices.cost(Usage::new(size, 0).with_cache(cached, size - cached))
                + summary_cost
                + reread_cost,
            summary_cost,
            reread_cost,
            rewrites: view.is_rewritten().into(),
            clears: (view.breakdown()[Source::Cleared] > before.cleared).into(),
            summaries: is_summarized.into(),
            failed_summaries: compaction.warnings.iter().filter(is_failure).count(),
            cannot_fit: request.is_none().into(),
            invalid: request.is_some_and(|request| !audit::is_valid(request)).into(),
            task_lost: request.is_some_and(lacks_task).into(),
            edits: reading.is_edit.into(),
            rereads: reading.fetched.is_some().into(),
        }
    }
}

impl Before {
    pub(super) fn new(view: &View, situation: &Situation) -> Self {
        Self {
            summary: summary(view).cloned(),
            cleared: view.breakdown()[Source::Cleared],
            is_cache_cold: situation.is_cache_cold(view),
        }
    }
}

fn summary(view: &View) -> Option<&Block> {
    view.part(EntryId::SUMMARY.part(0)).map(Part::original)
}

/// What reading again adds to a request of this size: the texts that were read before, and for a new
/// one a further request.
fn reread_price(reading: &Reading, size: Tokens, prices: Prices) -> Tokens {
    let carried = reading.carried.scale(prices.cache_read * prices.factor(size));
    let request = reading.fetched.map(|fetched| {
        let cached = size + reading.carried;
        prices.cost(Usage::new(cached + fetched, CALL_OUTPUT).with_cache(cached, fetched))
    });
    carried + request.unwrap_or_default()
}

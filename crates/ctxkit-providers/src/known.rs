//! What is known of a model before its server is asked.
//!
//! Limits and prices come from `models/table.tsv`, which a script makes from LiteLLM's table. What
//! that table does not hold follows from the model's family.

use std::time::Duration;

use ctxkit_core::{InvalidSetting, Limits, Prices};

use crate::name::Name;

const TABLE: &str = include_str!("../models/table.tsv");

/// The makers whose models have the same limits and prices wherever they are served.
const CLOSED: [&str; 4] = ["anthropic", "openai", "gemini", "xai"];

/// The output limit of a model with a large window, where nobody has stated one. Reasoning counts
/// against it, and OpenAI advises 25,000 tokens for that.
const ASSUMED_OUTPUT: u64 = 32_768;

/// A window above this size has room for more output than the default of a fifth, up to 8,192.
const LARGE_WINDOW: u64 = 5 * 8_192;

/// Who serves a model.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub(crate) enum Host {
    /// Whoever made it.
    Maker,
    /// The provider of this name.
    Known(&'static str),
    Unknown,
}

/// What is known of a model, from the table or from its server.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    pub(crate) window: Option<u64>,
    pub(crate) max_input: Option<u64>,
    pub(crate) max_output: Option<u64>,
    pub(crate) max_images: Option<usize>,
    pub(crate) binds_reasoning: bool,
    /// Whether OpenAI's `reasoning_effort` may be `none`.
    pub(crate) can_skip_reasoning: bool,
    pub(crate) prices: Prices,
}

impl Facts {
    pub(crate) fn of(name: &str, host: Host) -> Self {
        let name = Name::new(name);
        let mut facts = Self::listed(&name, host).unwrap_or_default();
        if name.contains("claude") {
            // Above 20 images, Claude rejects a request in which any is over 2,000 pixels a side.
            facts.max_images = Some(20);
            let is_early = name.contains("fable") || name.contains("mythos");
            let first_bound = if is_early { (5, 1) } else { (5, 5) };
            // Taking a model as bound costs some reasoning; the opposite mistake fails requests.
            facts.binds_reasoning = name.version("claude").is_none_or(|own| own >= first_bound);
        } else if name.is_recent_gpt() {
            facts.prices.cache_life = Some(Duration::from_mins(30));
        } else if name.contains("gemini") || name.contains("deepseek") {
            // Their caches have no stated life.
            facts.prices.cache_life = None;
        }
        facts
    }

    /// The table's row for the model at this host, or else what holds of its maker's row.
    fn listed(name: &Name, host: Host) -> Option<Self> {
        let rows: Vec<_> = name.spellings().iter().flat_map(|spelling| rows(spelling)).collect();
        let own = rows.iter().find(|(provider, _)| host == Host::Known(provider));
        let &(provider, mut facts) = own.or(rows.first())?;
        if own.is_none() && host != Host::Maker && !CLOSED.contains(&provider) {
            // Whoever runs open weights sets an output limit and prices of their own.
            facts.max_output = facts.max_output.map(|tokens| tokens.min(ASSUMED_OUTPUT));
            facts.prices = Prices::default();
        }
        Some(facts)
    }

    /// Reads the cells of a row after the provider and the name.
    fn parse(row: &str) -> Self {
        let mut cells = row.split('\t');
        let mut number = || cells.next()?.parse::<f64>().ok();
        let [window, max_input, max_output] = [(); 3].map(|()| number().map(|size| size as u64));
        let [per_million, output, cache_read, cache_write, above, factor] =
            [(); 6].map(|()| number());
        let flags = cells.next().unwrap_or_default();

        let mut prices = Prices::default();
        prices.input_usd = per_million.map(|dollars| dollars / 1e6);
        prices.output = output.unwrap_or(prices.output);
        prices.cache_read = cache_read.unwrap_or(prices.cache_read);
        prices.cache_write = cache_write.unwrap_or(prices.cache_write);
        if let Some((above, factor)) = above.zip(factor) {
            prices = prices.with_tier(above as u64, factor);
        }
        Self {
            window,
            max_input,
            max_output,
            max_images: flags.contains("text-only").then_some(0),
            binds_reasoning: false,
            can_skip_reasoning: flags.contains("effort-none"),
            prices,
        }
    }

    /// The limits at a window of this size.
    pub(crate) fn limits(&self, window: u64) -> Result<Limits, InvalidSetting> {
        let mut limits = Limits::new(window)?;
        // A larger window than ours means that our figure for the input is stale too.
        if let Some(max_input) = self.max_input.filter(|_| Some(window) <= self.window) {
            limits = limits.with_max_input(max_input);
        }
        if let Some(max_output) =
            self.max_output.or((window > LARGE_WINDOW).then_some(ASSUMED_OUTPUT))
        {
            limits = limits.with_max_output(max_output);
        }
        if let Some(max_images) = self.max_images {
            limits = limits.with_max_images(max_images);
        }
        Ok(self.bind(limits))
    }

    /// Adds the binding of reasoning, if the model has it.
    pub(crate) fn bind(&self, limits: Limits) -> Limits {
        if self.binds_reasoning { limits.with_bound_reasoning() } else { limits }
    }
}

/// The providers that have a model of this name, its maker first, and what each says of it.
fn rows(name: &str) -> impl Iterator<Item = (&'static str, Facts)> {
    TABLE.lines().filter_map(move |line| {
        let (provider, rest) = line.split_once('\t')?;
        Some((provider, Facts::parse(rest.strip_prefix(name)?.strip_prefix('\t')?)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_by_its_name_and_gives_limits_that_work() {
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            let cells: Vec<_> = line.split('\t').collect();
            let facts = Facts::of(cells[1], Host::Known(cells[0]));
            assert_eq!(facts.window, Some(cells[2].parse().unwrap()), "{line}");
            let limits = facts.limits(facts.window.unwrap()).unwrap();
            assert!(limits.hard_limit() > limits.reply_room(), "{line}");
        }
    }
}

use ctxkit::{Prices, Tokens, Usage, thread::Source};
pub(crate) const LAYERS: [(Source, &str); 10] = [
    (Source::Tools, "tools"),
    (Source::System, "system"),
    (Source::Summary, "summary"),
    (Source::Messages, "messages"),
    (Source::Notes, "notes"),
    (Source::Reasoning, "reasoning"),
    (Source::Replies, "replies"),
    (Source::Calls, "calls"),
    (Source::Cleared, "cleared"),
    (Source::Results, "results"),
];
pub(crate) fn price(usage: Usage, prices: Prices) -> Tokens {
    let at_base_price = (usage.prompt - usage.cache_read - usage.cache_write)
        + usage.cache_read.scale(prices.cache_read)
        + usage.cache_write.scale(prices.cache_write)
        + usage.output.scale(prices.output);
    at_base_price.scale(prices.factor(usage.prompt))
}

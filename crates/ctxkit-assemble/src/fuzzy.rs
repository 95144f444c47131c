//! Finding names that are close to what someone typed.

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};

const MAX_QUERY_CHARS: usize = 256;

/// The `limit` candidates that match `query` best, letter by letter.
pub(crate) fn best_matches(
    query: &str,
    candidates: impl Iterator<Item = String>,
    limit: usize,
) -> Vec<String> {
    let query: String = query.chars().take(MAX_QUERY_CHARS).collect();
    let pattern = Pattern::new(&query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let mut scored: Vec<_> = candidates
        .filter_map(|it| Some((pattern.score(Utf32Str::new(&it, &mut buffer), &mut matcher)?, it)))
        .collect();
    scored.sort_by_key(|(score, candidate)| (std::cmp::Reverse(*score), candidate.len()));
    scored.into_iter().take(limit).map(|(_, candidate)| candidate).collect()
}

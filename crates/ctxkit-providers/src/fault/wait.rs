//! How long a provider asks its client to wait.

use std::time::Duration;

use super::{Fault, Headers, header};
use crate::json;

pub(super) fn read(headers: &Headers<'_>, fault: &Fault) -> Option<Duration> {
    let retry_after = header(headers, "retry-after");
    let delays = json::items(&fault.error["details"]).iter();
    let mut delays = delays.filter_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
    (header(headers, "retry-after-ms").and_then(seconds).map(|wait| wait / 1_000))
        .or_else(|| seconds(retry_after?))
        .or_else(|| between(header(headers, "date")?, retry_after?))
        .or_else(|| delays.find_map(seconds))
        .or_else(|| stated(&fault.words))
}

/// The wait in a sentence such as "Please try again in 27.6s." or "Retry after 20 seconds."
fn stated(words: &str) -> Option<Duration> {
    let openings = ["try again in ", "retry in ", "retry after ", "try again after "];
    let (_, rest) = openings.into_iter().find_map(|opening| words.split_once(opening))?;
    let mut words = rest.split_whitespace().map(|word| word.trim_end_matches(['.', ',', '"', ')']));
    let (first, second) = (words.next()?, words.next().unwrap_or_default());
    let parse = |text: &str| humantime::parse_duration(text).ok();
    parse(first).or_else(|| parse(&format!("{first}{second}")))
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse().ok()?).ok()
}

/// A date is measured against the server's own, so no clock is read and none can be wrong.
fn between(now: &str, then: &str) -> Option<Duration> {
    let [now, then] = [now, then].map(httpdate::parse_http_date);
    Some(then.ok()?.duration_since(now.ok()?).unwrap_or_default())
}

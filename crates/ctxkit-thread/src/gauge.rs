mod ceiling;

use ceiling::Ceiling;
use ctxkit_core::{Limits, Overflow, OverflowKind, Share, Tokens, Usage};
use serde::{Deserialize, Serialize};

/// No two tokenizers differ by more than this factor; a larger gap is text that we never saw.
const MAX_RATIO: f64 = 4.0;
/// Growth of this size at a ratio of one is assumed beforehand, so one odd step cannot set the ratio.
const PRIOR: f64 = 500.0;
/// How much a provider may plausibly count that we never saw, such as tools that were not declared.
const UNSEEN: Tokens = Tokens::new(8_192);
/// No server limits a body to less than this, so a refusal of one so small is about something else.
const LEAST_BYTES: u64 = 16_000;

/// Turns our counts into the provider's, from the usage that it has reported.
///
/// The size of the next request is the last reported size plus our count of what was added, times
/// the ratio seen on earlier additions. Once something is removed, the last report describes a
/// request that no longer exists, and serves only as a scale.
///
/// All that a provider says is only evidence. A report far from our own count is believed when the
/// next one agrees with it, and a limit that a refusal showed is lifted after later successes.
///
/// ```
/// use ctxkit_core::{Tokens, Usage};
/// use ctxkit_thread::internal::Gauge;
///
/// let mut gauge = Gauge::default();
/// gauge.observe(Tokens::new(1_000), Tokens::new(50), &Usage::new(1_500, 70));
/// assert_eq!(gauge.predict(Tokens::new(1_250)), Tokens::new(1_770));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gauge {
    /// The last request, with its reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    last: Option<Reading>,
    /// The smallest request, which shows how much of every request we do not see.
    #[serde(skip_serializing_if = "Option::is_none")]
    smallest: Option<Reading>,
    /// The sum of what was added between a reply and the next request.
    growth: Reading,
    /// Whether the last report was set aside as far too large.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    doubts: bool,
    #[serde(flatten)]
    ceiling: Ceiling,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Reading {
    counted: Tokens,
    reported: Tokens,
}

impl Reading {
    fn since(self, earlier: Self) -> Self {
        Self { counted: self.counted - earlier.counted, reported: self.reported - earlier.reported }
    }

    fn ratio(self, prior: f64) -> f64 {
        let [reported, counted] = [self.reported, self.counted].map(|n| n.get() as f64 + prior);
        (reported / counted.max(1.0)).clamp(1.0 / MAX_RATIO, MAX_RATIO)
    }
}

impl Gauge {
    /// Learns from the usage reported for a request and its reply, given our counts of both.
    ///
    /// `usage.output` should be what the reply adds to the next request, without reasoning that is
    /// not sent back. A prompt size too small to be true is ignored.
    pub fn observe(&mut self, request: Tokens, reply: Tokens, usage: &Usage) {
        if !is_believable(usage.prompt, request) {
            return;
        }
        self.doubts = !self.doubts && usage.prompt > self.predict(request).scale(2.0) + UNSEEN;
        if self.doubts {
            return;
        }
        self.ceiling.passed(usage.prompt);
        let now = Reading { counted: request, reported: usage.prompt };
        let added = self.last.map(|last| now.since(last)).unwrap_or_default();
        if !added.counted.is_zero() && !added.reported.is_zero() {
            self.growth.counted += added.counted;
            self.growth.reported += added.reported.min(added.counted.scale(MAX_RATIO));
        }
        // A larger request cannot have a smaller size, so then the earlier report was wrong.
        let disproves = |it: Reading| request > it.counted && now.reported < it.reported;
        if self.smallest.is_none_or(|it| request < it.counted || disproves(it)) {
            self.smallest = Some(now);
        }
        // Some logs and servers give no output size, or only that of the first chunk.
        let believable = is_believable(usage.output, reply) && is_plausible(usage.output, reply);
        let output = if believable { usage.output } else { reply.scale(self.growth.ratio(PRIOR)) };
        self.last = Some(Reading { counted: request + reply, reported: usage.prompt + output });
    }

    /// Learns that the provider answered a request, whether or not it reported any usage.
    pub(crate) fn answered(&mut self) {
        self.ceiling.answered();
    }

    /// Learns that a request of this count and this many bytes was refused as too large, and says
    /// whether the next one will ask for less.
    pub fn overflowed(
        &mut self,
        request: Tokens,
        bytes: u64,
        overflow: Overflow,
        declared: Limits,
    ) -> bool {
        if overflow.kind == OverflowKind::Bytes {
            return bytes / 2 >= LEAST_BYTES && self.ceiling.lower_bytes(bytes / 2);
        }
        let limits = self.limits(declared);
        let had_room = self.predict(request) <= limits.hard_limit();
        let is_sound = |&used: &Tokens| is_believable(used, request) && is_plausible(used, request);
        if let Some(reported) = overflow.used.filter(is_sound) {
            self.last = Some(Reading { counted: request, reported });
        }
        let size = self.predict(request);
        let output = limits.output_allowance(size);
        match overflow.limit {
            Some(limit) if limit < limits.window() => {
                let is_explained = overflow.kind == OverflowKind::Window && size + output > limit;
                self.ceiling.lower_window(limit, is_explained)
            }
            _ if had_room && size > limits.hard_limit() => true,
            // No miscount could make this request exceed that limit.
            Some(limit) if size.scale(MAX_RATIO) + output < limit => false,
            _ => {
                // Some providers count the output that a request allows, so a short prompt can
                // overflow. Allowing less loses nothing, and is tried before the prompt is blamed.
                let blames_output = output > limits.reply_room() || output > size.scale(MAX_RATIO);
                let asked = (size + output) * Share::percent(90);
                let window = if blames_output { asked } else { asked.min(size.scale(1.125)) };
                let window = window.min(limits.window() * Share::percent(90));
                window >= Limits::MIN_WINDOW && self.ceiling.lower_window(window, false)
            }
        }
    }

    /// The size that the provider would report for a request that we count as `request`.
    pub fn predict(&self, request: Tokens) -> Tokens {
        let Some(last) = self.last else { return request };
        if request >= last.counted {
            return last.reported + (request - last.counted).scale(self.growth.ratio(PRIOR));
        }
        self.unseen(last) + request.scale(self.ratio())
    }

    /// The provider's tokens for each of ours, over a whole request.
    pub fn ratio(&self) -> f64 {
        self.last.map_or(1.0, |last| {
            last.since(Reading { counted: Tokens::ZERO, reported: self.unseen(last) }).ratio(0.0)
        })
    }

    /// What the provider counts in every request and we do not, such as tools that a host did not
    /// declare. It takes two requests of clearly different size to tell.
    fn unseen(&self, last: Reading) -> Tokens {
        let smallest = self.smallest.filter(|smallest| smallest.counted.scale(2.0) < last.counted);
        smallest.map_or(Tokens::ZERO, |smallest| {
            smallest.reported - smallest.counted.scale(last.since(smallest).ratio(0.0))
        })
    }

    /// The declared limits, narrowed by any overflow.
    pub fn limits(&self, declared: Limits) -> Limits {
        self.ceiling.applied_to(declared)
    }
}

fn is_believable(reported: Tokens, counted: Tokens) -> bool {
    reported.scale(MAX_RATIO) > counted
}

fn is_plausible(reported: Tokens, counted: Tokens) -> bool {
    reported <= counted.scale(MAX_RATIO) + UNSEEN
}

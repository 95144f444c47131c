//! The page's charts, in SVG, with requests from left to right.

use ctxkit_core::Tokens;
use ctxkit_thread::Source;
use maud::{Markup, html};

use super::{Measure, Outcome, RunReport};

const LEFT: f64 = 44.0;
const RIGHT: f64 = 528.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 196.0;
/// A longer run is drawn in groups of requests, so that the page stays small.
const MAX_COLUMNS: usize = 600;

/// The sources that are drawn, from the bottom up, with the class that colours each.
pub const LAYERS: [(Source, &str); 10] = [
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

/// What each request of `outcome` holds, stacked by source, on the scale of the whole `run`.
pub(super) fn window(run: &RunReport, outcome: &Outcome) -> Markup {
    let peak = run.outcomes.iter().map(|outcome| outcome.total.score.peak).max();
    let label = format!("The window under {}, by source", outcome.total.policy);
    stacked(&label, &outcome.by_request, peak.unwrap_or_default().min(run.window), run.hard_limit)
}

/// What each request holds, stacked by source, on a scale that ends at `top`.
pub fn stacked(label: &str, requests: &[Measure], top: Tokens, hard_limit: Tokens) -> Markup {
    let axes = Axes::new(requests.len(), top);
    let columns: Vec<_> = axes.columns(requests).collect();
    // Each area reaches down to the axis, and the lower layers are painted over it.
    let area = |layers: &[(Source, &str)]| {
        let steps = columns.iter().map(|(_, end, requests)| {
            let largest = requests.iter().max_by_key(|request| request.score.tokens);
            let height = |it: &Measure| layers.iter().map(|layer| it.by_source[layer.0]).sum();
            format!("V{}H{}", axes.y(largest.map(height).unwrap_or_default()), axes.x(*end))
        });
        format!("M{LEFT} {BOTTOM}{}V{BOTTOM}Z", steps.collect::<String>())
    };
    let layers = LAYERS.iter().enumerate().rev().filter(|(_, (source, _))| {
        requests.iter().any(|request| !request.by_source[*source].is_zero())
    });
    axes.frame(
        label,
        &html! {
            @for (index, (source, class)) in layers {
                path class={ "layer " (class) } d=(area(&LAYERS[..=index])) { title { (source) } }
            }
            @if hard_limit <= axes.top {
                @let y = axes.y(hard_limit);
                line.limit x1=(LEFT) x2=(RIGHT) y1=(y) y2=(y) {}
            }
            @for (start, end, requests) in &columns { (marks(&axes, *start, *end, requests)) }
        },
    )
}

fn marks(axes: &Axes, start: usize, end: usize, requests: &[Measure]) -> Markup {
    let score: crate::Score = requests.iter().map(|request| request.score).sum();
    let (x, y, number) = (axes.x(start), TOP - 9.0, start + 1);
    html! {
        @if score.cannot_fit > 0 {
            line.unfit x1=(x) x2=(axes.x(end)) y1=(y) y2=(y) {
                title { "Request " (number) " cannot fit: " (score.peak) " tokens" }
            }
        }
        @if score.summaries > 0 {
            path.summarized d={ "M" (x) " " (y) "m0-5 5 5-5 5-5-5z" } {
                title { "Summarized before request " (number) }
            }
        } @else if score.clears > 0 {
            circle.clear cx=(x) cy=(y) r="3" { title { "Cleared before request " (number) } }
        }
    }
}

/// What each policy has cost so far.
pub(super) fn cost(run: &RunReport) -> Markup {
    let lines = run.outcomes.iter().map(|outcome| (&*outcome.total.policy, &*outcome.by_request));
    spent("The cost so far under each policy", &lines.collect::<Vec<_>>())
}

/// A named line for each series of requests, which shows what they have cost so far.
pub fn spent(label: &str, lines: &[(&str, &[Measure])]) -> Markup {
    let longest = lines.iter().map(|(_, requests)| requests.len()).max();
    let costs = lines.iter().map(|(_, requests)| requests.iter().map(|it| it.score.cost).sum());
    let axes = Axes::new(longest.unwrap_or_default(), costs.max().unwrap_or_default());
    let line = |requests: &[Measure]| {
        let mut spent = Tokens::ZERO;
        let points = axes.columns(requests).map(|(_, end, requests)| {
            spent += requests.iter().map(|request| request.score.cost).sum();
            format!("L{} {}", axes.x(end), axes.y(spent))
        });
        format!("M{LEFT} {BOTTOM}{}", points.collect::<String>())
    };
    axes.frame(
        label,
        &html! {
            @for (index, (name, requests)) in lines.iter().enumerate() {
                path class={ "spent " (policy_class(index)) } d=(line(requests)) { title { (name) } }
            }
        },
    )
}

/// The class that colours the policy at `index`.
pub fn policy_class(index: usize) -> String {
    format!("policy-{}", index % 7)
}

struct Axes {
    requests: usize,
    top: Tokens,
}

impl Axes {
    fn new(requests: usize, top: Tokens) -> Self {
        Self { requests: requests.max(1), top: top.max(Tokens::new(1)) }
    }

    fn x(&self, request: usize) -> f64 {
        tenths(LEFT + (RIGHT - LEFT) * request as f64 / self.requests as f64)
    }

    fn y(&self, tokens: Tokens) -> f64 {
        tenths(BOTTOM - (BOTTOM - TOP) * tokens.min(self.top).get() as f64 / self.top.get() as f64)
    }

    /// Groups of requests, each with the index of its first and of the one after its last.
    fn columns<'a>(
        &self,
        all: &'a [Measure],
    ) -> impl Iterator<Item = (usize, usize, &'a [Measure])> {
        let size = self.requests.div_ceil(MAX_COLUMNS);
        (0..).step_by(size).zip(all.chunks(size)).map(|(at, group)| (at, at + group.len(), group))
    }

    fn frame(&self, label: &str, plot: &Markup) -> Markup {
        html! {
            svg viewBox="0 0 540 218" role="img" aria-label=(label) {
                @for tokens in ticks(self.top.get()) {
                    @let y = self.y(tokens.into());
                    line.grid x1=(LEFT) x2=(RIGHT) y1=(y) y2=(y) {}
                    text.end x=(LEFT - 6.0) y=(y) dy="4" { (short(tokens)) }
                }
                @for request in ticks(self.requests as u64) {
                    text x=(self.x(request as usize)) y=(BOTTOM + 16.0) { (short(request)) }
                }
                (plot)
            }
        }
    }
}

/// At most six round numbers from zero to `max`.
fn ticks(max: u64) -> impl Iterator<Item = u64> {
    let magnitude = 10_u64.pow((max / 6).max(1).ilog10());
    let step = [1, 2, 5].map(|digit| digit * magnitude).into_iter().find(|step| max / step < 6);
    let step = step.unwrap_or(10 * magnitude);
    (0..=max / step).map(move |index| index * step)
}

fn short(number: u64) -> String {
    match number {
        1_000_000.. => format!("{}M", number as f64 / 1e6),
        1_000.. => format!("{}k", number as f64 / 1e3),
        _ => number.to_string(),
    }
}

fn tenths(position: f64) -> f64 {
    (position * 10.0).round() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_few_and_round() {
        let labels = |max| ticks(max).map(short).collect::<Vec<_>>().join(" ");
        assert_eq!(labels(1), "0 1");
        assert_eq!(labels(59), "0 10 20 30 40 50");
        assert_eq!(labels(200_000), "0 50k 100k 150k 200k");
        assert_eq!(labels(1_700_000), "0 500k 1M 1.5M");
    }
}

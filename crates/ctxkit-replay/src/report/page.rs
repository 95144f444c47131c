//! A report as a page. The templates escape all that is put into them.

use ctxkit_core::Tokens;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{LargeItem, Measure, Report, RunReport, Total, chart};

const STYLE: &str = include_str!("page.css");

pub(super) fn page(report: &Report) -> Markup {
    let body = html! {
        @if report.runs.len() > 1 {
            section {
                h2 { "All " (report.runs.len()) " runs" }
                (scores(&report.totals))
            }
        }
        @for run in &report.runs { (section(run)) }
        footer {
            "A re-read is an edit whose old text had left the request, so that the agent \
             would have had to read it again. Cost is in uncached input tokens (o200k), \
             with the prompt cache, summaries and re-reads counted. A request that cannot \
             fit is priced as if it were sent. Task success is not measured."
        }
    };
    document("ctxkit replay", &body)
}

/// A whole page with the charts' style. It can run no script and load nothing.
pub fn document(title: &str, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { h1 { (title) } (body) }
        }
    }
}

fn section(run: &RunReport) -> Markup {
    let totals: Vec<_> = run.outcomes.iter().map(|outcome| outcome.total.clone()).collect();
    let requests = totals.first().map_or(0, |total| total.score.requests);
    html! {
        section.run {
            h2 { (run.run) }
            p.muted { (count(requests)) " requests in a window of " (run.window) " tokens" }
            (scores(&totals))
            (legend(run.outcomes.iter().flat_map(|outcome| &outcome.by_request)))
            div.charts {
                @for outcome in &run.outcomes {
                    figure.window {
                        figcaption { (outcome.total.policy) span.muted { "tokens in each request" } }
                        (chart::window(run, outcome))
                    }
                }
                figure.cost {
                    figcaption {
                        "cost so far"
                        @for (index, total) in totals.iter().enumerate() {
                            span.muted { (key(&chart::policy_class(index))) (total.policy) }
                        }
                    }
                    (chart::cost(run))
                }
            }
            h3 { "Largest items" }
            (largest(&run.largest))
        }
    }
}

/// Bars are to the scale of the dearest policy, and percentages are of the first.
fn scores(totals: &[Total]) -> Markup {
    let mut costs = totals.iter().map(|total| total.score.cost);
    let (dearest, first) = (costs.clone().max(), costs.next());
    html! {
        div.card { table.scores {
            thead { tr {
                th { "Policy" } th colspan="2" { "Cost, with re-reads" }
                @for name in ["Re-reads", "Peak", "Rewrites", "Clears", "Summaries", "Violations"] {
                    th.number { (name) }
                }
            } }
            tbody {
                @for (index, Total { policy, score }) in totals.iter().enumerate() {
                    tr {
                        th scope="row" { (policy) }
                        td.bar {
                            div class=(chart::policy_class(index))
                                style={ "width:" (percent(score.cost, dearest)) } {}
                        }
                        td.number { (score.cost) span.muted.share { (percent(score.cost, first)) } }
                        td.number { (count(score.rereads)) span.muted { " of " (count(score.edits)) " edits" } }
                        td.number { (score.peak) }
                        @for times in [score.rewrites, score.clears, score.summaries] {
                            td.number { (count(times)) }
                        }
                        td.number.bad[score.violations() > 0] { (count(score.violations())) }
                    }
                }
            }
        } }
    }
}

/// What the colours and marks in a chart of these requests mean.
pub fn legend<'a>(requests: impl Iterator<Item = &'a Measure> + Clone) -> Markup {
    html! {
        ul.legend.muted {
            @for (source, class) in chart::LAYERS.iter().rev() {
                @if requests.clone().any(|request| !request.by_source[*source].is_zero()) {
                    li { (key(class)) (source) }
                }
            }
            li { (key("clear")) "cleared" }
            li { (key("summarized")) "summarized" }
            li { (key("limit")) "hard limit" }
            li { (key("unfit")) "cannot fit" }
        }
    }
}

fn largest(items: &[LargeItem]) -> Markup {
    html! {
        div.card { table.largest {
            thead { tr {
                th.number { "Tokens" } th.number { "Request" }
                th { "Source" } th { "Tool" } th { "Text or arguments" }
            } }
            tbody {
                @for item in items {
                    @let layer = chart::LAYERS.iter().find(|layer| layer.0 == item.source);
                    tr {
                        td.number { (item.tokens) }
                        td.number { (count(item.request)) }
                        td { (key(layer.map_or("", |layer| layer.1))) (item.source) }
                        td { (item.tool.as_deref().unwrap_or_default()) }
                        td.excerpt { (item.excerpt) }
                    }
                }
            }
        } }
    }
}

fn percent(part: Tokens, whole: Option<Tokens>) -> String {
    format!("{:.0}%", 100.0 * part.get() as f64 / whole.unwrap_or_default().get().max(1) as f64)
}

/// A sample of the colour of `class`.
pub fn key(class: &str) -> Markup {
    html! { i class={ "key " (class) } {} }
}

/// A number with its thousands separated.
fn count(number: usize) -> Tokens {
    Tokens::new(number as u64)
}

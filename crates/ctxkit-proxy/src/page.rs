//! A report as a page, with the charts of `ctxkit-replay`. The templates escape all that they get.

use ctxkit::{Tokens, thread::Breakdown};
use ctxkit_replay::{
    Measure, Score,
    internal::drawing::{self, key},
};
use maud::{Markup, html};

use crate::{ConversationReport, Cost, Mode, Report, RequestReport, Totals};

const WAYS: [&str; 2] = ["without ctxkit", "with ctxkit"];

pub(crate) fn page(report: &Report) -> Markup {
    let body = html! {
        section {
            h2 { "Since the proxy started" }
            @if report.mode == Mode::Observe {
                p.muted { "It only observes: every request is forwarded unchanged." }
            }
            (totals(&report.totals, report.mode))
            @for notice in &report.notices { p.notice.bad { (notice) } }
        }
        @for conversation in &report.conversations { (section(conversation, report.mode)) }
        footer {
            "Cost is in uncached input tokens, with the prompt cache, output and summaries counted. \
             The estimate assumes that the agent would have taken the same steps either way, and \
             that every request would have fitted."
        }
    };
    drawing::document("ctxkit proxy", &body)
}

fn section(conversation: &ConversationReport, mode: Mode) -> Markup {
    let requests = &conversation.requests;
    let with: Vec<_> = requests.iter().map(|request| measure(request, request.cost)).collect();
    let without: Vec<_> = requests.iter().map(|it| measure(it, it.cost_without)).collect();
    let peak = with.iter().map(|request| request.by_source.total()).max().unwrap_or_default();
    let minutes = crate::head::now().as_secs().saturating_sub(conversation.last_seen) / 60;
    html! {
        section.run {
            h2 { (conversation.model) }
            p.muted {
                "Conversation " (conversation.id) ", last used " (minutes) " min ago. A prompt may have "
                (conversation.hard_limit) " tokens."
            }
            (totals(&conversation.totals, mode))
            (drawing::legend(with.iter()))
            div.charts {
                figure.window {
                    figcaption { "tokens in each request" }
                    (drawing::stacked("The window, by source", &with, peak, conversation.hard_limit))
                }
                figure.cost {
                    figcaption {
                        "cost so far"
                        @for (index, way) in WAYS.iter().enumerate() {
                            span.muted { (key(&drawing::policy_class(index))) (way) }
                        }
                    }
                    (drawing::spent("The cost so far", &[(WAYS[0], &without), (WAYS[1], &with)]))
                }
            }
            @if requests.iter().any(|request| !request.actions.is_empty()) { (actions(requests)) }
        }
    }
}

fn totals(totals: &Totals, mode: Mode) -> Markup {
    let (with, without) =
        if mode == Mode::Observe { (", estimated", "") } else { ("", ", estimated") };
    let hits =
        100 * totals.usage.cache_read.get() as u128 / totals.usage.prompt.get().max(1) as u128;
    html! {
        div.card { table.totals {
            thead { tr {
                th.number { "Requests" } th.number { "Prompt tokens" } th.number { "Cache hits" }
                th.number { "Summaries" } th.number { "Cost with ctxkit" (with) }
                th.number { "Cost without" (without) }
            } }
            tbody { tr {
                td.number { (totals.requests) }
                td.number { (totals.usage.prompt) }
                td.number { (totals.usage.cache_read) span.muted.share { (hits) "%" } }
                @for cost in [totals.summaries, totals.cost, totals.cost_without] { (money(cost)) }
            } }
        } }
    }
}

fn money(cost: Cost) -> Markup {
    html! {
        td.number { (cost.tokens) @if cost.usd > 0.0 { span.muted { (format!(" ${:.2}", cost.usd)) } } }
    }
}

fn actions(requests: &[RequestReport]) -> Markup {
    html! {
        details {
            summary { "What was removed, and why" }
            div.card { table.actions {
                thead { tr { th.number { "Request" } th { "Change" } } }
                tbody {
                    @for request in requests {
                        @for action in &request.actions {
                            tr { td.number { (request.number) } td { (action) } }
                        }
                    }
                }
            } }
        }
    }
}

fn measure(request: &RequestReport, cost: Tokens) -> Measure {
    let mut by_source = Breakdown::default();
    for (source, name) in drawing::LAYERS {
        by_source[source] = request.by_source.get(name).copied().unwrap_or_default();
    }
    let mut score = Score::default();
    score.tokens = request.size;
    score.cost = cost;
    score.clears = request.is_cleared.into();
    score.summaries = request.is_summarized.into();
    drawing::measure(score, by_source)
}

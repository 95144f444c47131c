//! Summaries that are written while the agent works.

use std::time::Duration;

use ctxkit::{
    Agent, AgentBuilder, Policy, Progress, Usage, async_trait,
    compact::{Span, Summarizer, SummaryError},
    thread::EntryId,
};
use ctxkit_testkit::{Scripted, Strict};
use tokio::time::{Instant, sleep};

use super::fixture::*;

/// Takes as long as five steps.
struct Slow;

#[async_trait]
impl Summarizer for Slow {
    async fn summarize(&self, _: &Span, spent: &mut Usage) -> Result<String, SummaryError> {
        sleep(Duration::from_secs(5)).await;
        *spent += Usage::new(100, 10);
        Ok("Files were read.".into())
    }
}

/// An agent that takes so many steps, each of one second on the test's paused clock.
fn reader(mut steps: usize) -> AgentBuilder {
    let llm = Strict::new(Scripted::from_fn(window(32_000), move |_| {
        let reply = if steps == 0 { text("Done.") } else { calls(&["read"]) };
        steps = steps.saturating_sub(1);
        Ok(reply)
    }));
    let read = tool("read", |_, _| async {
        sleep(Duration::from_secs(1)).await;
        words(1_000)
    });
    Agent::builder(llm).tool(read).summarizer(Slow).background_summaries()
}

#[tokio::test(start_paused = true)]
async fn no_request_of_500_waits_for_a_summary_that_takes_five_steps() {
    for policy in [Policy::default(), Policy::lean()] {
        let digests = Log::new();
        let seen = digests.clone();
        let builder = reader(500).strategy(policy).on_event(move |event| {
            if let Progress::Prepared(overview) = &event.progress {
                let summaries = overview.actions.iter().filter(|action| action.is_summary());
                summaries.for_each(|summary| seen.push(summary.is_digest));
            }
        });
        let start = Instant::now();
        assert_eq!(builder.build().unwrap().run("Go.").await.unwrap().text, "Done.");
        assert_eq!(start.elapsed(), Duration::from_secs(500));
        assert!(digests.all().len() > 10 && !digests.all().contains(&true), "{:?}", digests.all());
    }
}

#[tokio::test(start_paused = true)]
async fn a_summary_that_is_under_way_when_the_run_ends_can_be_finished() {
    let has_summary =
        |it: &Agent| it.conversation().thread().view().item(EntryId::SUMMARY).is_some();
    let mut finished_late = 0;
    for steps in 12..30 {
        let mut agent =
            reader(steps).strategy(Policy::default().without_clearing()).build().unwrap();
        agent.run("Go.").await.unwrap();
        let had_summary = has_summary(&agent);
        agent.finish_summary().await.unwrap();
        finished_late += usize::from(!had_summary && has_summary(&agent));
        assert_eq!(
            agent
                .conversation()
                .thread()
                .history()
                .find(|it| it.id != EntryId::SUMMARY)
                .unwrap()
                .text(),
            "Done."
        );
    }
    assert!(finished_late >= 4, "{finished_late}");
}

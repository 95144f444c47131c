//! How well a thread predicts the prompt sizes that providers reported in real runs.

use std::sync::Arc;

use ctxkit_core::{
    Estimate, Limits, Message, Model, O200k, Role, TokenCounter, Tokens, ToolOutput,
};
use ctxkit_replay::{RecordKind, Run};
use ctxkit_thread::{
    Thread,
    internal::{Gauge, ThreadInternals as _, ViewInternals as _},
};

use crate::recordings;

#[derive(Debug, Default)]
struct Skipped {
    first: usize,
    after_compaction: usize,
    smaller: usize,
}

fn start(counter: &Arc<dyn TokenCounter>, gauge: Gauge) -> Thread {
    let model = Model::new(Run::recorded_model(), Limits::new(10_000_000).unwrap());
    let mut thread = Thread::builder(model).counter(counter.clone()).build();
    thread.set_gauge(gauge);
    thread
}

/// The relative error of each prediction, made before the thread sees that request's usage.
fn errors(run: &Run, counter: &Arc<dyn TokenCounter>, skipped: &mut Skipped) -> Vec<f64> {
    let mut thread = start(counter, Gauge::default());
    let (mut errors, mut previous, mut compacted) = (Vec::new(), None::<Tokens>, false);
    for record in run.records() {
        match &record.kind {
            RecordKind::Message(message) => _ = thread.say(message.clone()),
            RecordKind::Note(message) => _ = thread.note(message.clone()),
            RecordKind::Result(result) => {
                match thread.view().pending().iter().find(|call| call.id() == &*result.call_id) {
                    Some(call) => {
                        thread.answer(call, ToolOutput::new(result.content.to_vec())).unwrap()
                    }
                    None => _ = thread.note(Message::new(Role::User, [result.clone()])),
                }
            }
            RecordKind::Compaction(summary) => {
                (thread, compacted) = (start(counter, *thread.view().gauge()), true);
                thread.note(Message::user(summary.clone()));
            }
            RecordKind::Reply(reply) => {
                thread.interrupt();
                if let Some(reported) = reply.usage.map(|usage| usage.prompt) {
                    match previous.replace(reported) {
                        None => skipped.first += 1,
                        Some(_) if compacted => skipped.after_compaction += 1,
                        Some(previous) if reported < previous => skipped.smaller += 1,
                        Some(_) => {
                            let off = thread.view().size().get().abs_diff(reported.get());
                            errors.push(off as f64 / reported.get() as f64);
                        }
                    }
                    compacted = false;
                }
                thread.reply(reply.clone()).unwrap();
            }
            other => panic!("{other:?}"),
        }
    }
    errors
}

#[test]
#[ignore = "needs the recordings in CTXKIT_TRANSCRIPTS"]
fn the_next_prompts_size_is_predicted_closely() {
    let runs = recordings::all();
    let counters: [(_, Arc<dyn TokenCounter>); 2] =
        [("o200k", Arc::new(O200k)), ("estimate", Arc::new(Estimate))];
    let figures = counters.map(|(name, counter)| {
        let mut skipped = Skipped::default();
        let mut errors: Vec<_> =
            runs.iter().flat_map(|(_, run)| errors(run, &counter, &mut skipped)).collect();
        errors.sort_by(f64::total_cmp);
        let [median, p99] = [50, 99].map(|rank| 100.0 * errors[errors.len() * rank / 100]);
        println!(
            "{name}: {} requests, median {median:.3}%, p99 {p99:.2}%, {skipped:?}",
            errors.len()
        );
        (median, p99)
    });
    assert!(figures.iter().all(|&(median, p99)| median <= 0.2 && p99 <= 5.0), "{figures:?}");
}

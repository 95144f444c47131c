//! The exact counter, on ordinary text and on the worst.

use std::sync::Arc;

use ctxkit::{O200k, TokenCounter as _, Tokens, ToolResult};
use ctxkit_benches::{Row, Target, Workload};

use crate::bench::{Bench, Side, timed};

pub(crate) fn compare(bench: &mut Bench) {
    bench.compare("exact count / bare tiktoken-rs", Target::Speedup(0.9), || {
        let results = Workload::past().take(200).flat_map(|step| step.results);
        let texts: Arc<[_]> = results.map(|result| ToolResult::text(&result)).collect();
        let (tokenizer, same) = (tiktoken_rs::o200k_base_singleton(), texts.clone());
        let ours = move || Ok(texts.iter().map(|text| O200k.text(text)).sum::<Tokens>());
        let bare = move || Ok(same.iter().map(|it| tokenizer.count_ordinary(it)).sum::<usize>());
        anyhow::ensure!(ours()?.get() == bare()? as u64, "the counts differ");
        Ok((move || timed(&ours), move || timed(&bare)))
    });

    for (name, piece) in [("A", "A"), ("^", "^"), ("spaces", " "), ("newlines", "\n")] {
        let measure = format!("exact count, a million {name} / 100,000");
        let sides = || Ok((counting(piece.repeat(1_000_000)), counting(piece.repeat(100_000))));
        if let Some(row) = bench.compare(&measure, Target::LINEAR, sides) {
            let measure = format!("exact count, a million {name} / two seconds");
            bench.add(Row { measure, baseline: 2.0, target: Target::AtMost(1.0), ..row });
        }
    }
}

fn counting(text: String) -> impl Side {
    // The vocabulary is loaded on first use.
    O200k.text("");
    move || timed(|| Ok(O200k.text(&text)))
}

//! Review checks in parallel, with a scripted model that takes a fixed time.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ctxkit::{
    Agent, Limits, Llm, LlmError, Model, Reply, Request, Trust, Workspace, assemble::MemoryFiles,
    async_trait, subagents::Review,
};
use ctxkit_benches::{Target, WINDOW};

use crate::bench::{Bench, Side};

const DELAY: Duration = Duration::from_millis(100);
const DIFF: &str = "--- a/main.rs\n+++ b/main.rs\n@@ -1 +1 @@\n-let a = 1;\n+let a = 2;\n";

pub(crate) fn compare(bench: &mut Bench) {
    bench.compare("review, twenty checks / one", Target::AtMost(1.2), || {
        Ok((reviewing(20)?, reviewing(1)?))
    });
}

/// This is about waiting, so it is the one measure in elapsed time.
fn reviewing(checks: usize) -> Result<impl Side> {
    let check = |index| {
        let text = format!("---\nname: check-{index}\n---\nLook for fault number {index}.");
        (format!(".agents/checks/check-{index}.md"), text)
    };
    let files: MemoryFiles = (0..checks).map(check).collect();
    let review = Review::new(Workspace::new(files, Trust::Trusted));
    let agent = Agent::builder(Slow(Limits::new(WINDOW)?.into())).subagent_limits(1, 20).build()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    Ok(move || {
        let began = Instant::now();
        let verdict = runtime.block_on(review.run(DIFF, &agent.tool_context()))?;
        ensure!(verdict.checks.len() == checks && verdict.failures().count() == 0, "{verdict}");
        Ok(began.elapsed())
    })
}

struct Slow(Model);

#[async_trait]
impl Llm for Slow {
    fn model(&self) -> &Model {
        &self.0
    }

    async fn complete(&self, _: &Request) -> Result<Reply, LlmError> {
        tokio::time::sleep(DELAY).await;
        Ok(Reply::new([r#"{"findings": []}"#]))
    }
}

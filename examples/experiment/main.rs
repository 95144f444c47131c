//! An experiment: fork one run at a step under three policies, and compare the arms.
//!
//! The model is scripted, so the figures show the method and not which policy is better. To use a
//! real one, pass `--model DIALECT/NAME`, such as `--model anthropic/claude-haiku-4-5`.

mod task;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use ctxkit::{
    Agent, AgentBuilder, Error, Limits, Llm, Policy, Tokens,
    compact::{RequestRow, Strategy, Totals},
    thread::{Clock, FileStore, ThreadQuery, ThreadStore as _},
};
use ctxkit_providers::Client;
use ctxkit_replay::SlidingWindow;

const WINDOW: u64 = 8_000;
const FORK_STEP: usize = 12;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let real = std::env::args().skip_while(|argument| argument != "--model").nth(1);
    let folder = tempfile::tempdir()?;
    let store = FileStore::new(folder.path());

    let mut original = agent(real.as_deref(), &store)?.build()?;
    original.run(task::PROMPT).await?;
    let original = original.conversation().thread();
    let rows = RequestRow::all(original);
    let step = rows.get(FORK_STEP - 1).context("the run ended before the step to fork at")?.entry;

    let arms: [(&str, Arc<dyn Strategy>, bool); 3] = [
        ("default", Arc::new(Policy::default()), true),
        ("keep 2 results", Arc::new(Policy::default().keep_recent(2)), true),
        ("sliding, no recall", Arc::new(SlidingWindow::default()), false),
    ];
    for (arm, strategy, has_recall) in arms {
        let mut fork = original.fork_uncompacted(step)?;
        fork.set_label("experiment", "policies");
        fork.set_label("arm", arm);
        let builder = agent(real.as_deref(), &store)?.strategy(strategy).thread(fork);
        finish(if has_recall { builder } else { builder.without_recall() }.build()?).await?;
    }

    match &real {
        Some(name) => println!("From step {FORK_STEP} on, with {name}:"),
        None => {
            println!("From step {FORK_STEP} on, with a scripted model. This shows the method only.")
        }
    }
    let outcomes = print_table(&store).await?;
    if real.is_none() {
        assert_eq!(outcomes, ["solved", "solved", "wrong"]);
    }
    Ok(())
}

fn agent(real: Option<&str>, store: &FileStore) -> Result<AgentBuilder> {
    let model: Arc<dyn Llm> = match real {
        Some(real) => {
            let (dialect, name) = real.split_once('/').context("--model takes DIALECT/NAME")?;
            Arc::new(Client::builder(dialect.parse()?, name).key_from_env().window(WINDOW).build()?)
        }
        None => Arc::new(task::scripted_model(Limits::new(WINDOW)?)),
    };
    let builder = Agent::builder(model).tool(task::read_log()).max_steps(100);
    Ok(builder.store(store.clone()).clock(Clock::system()))
}

/// Runs an arm to its end, and stores how it did.
async fn finish(mut agent: Agent) -> Result<()> {
    let outcome = match agent.proceed().await {
        Ok(report) if task::is_right(&report.text) => "solved",
        Ok(_) => "wrong",
        Err(Error::Stopped(_)) => "stopped",
        Err(error) => return Err(error.into()),
    };
    agent.conversation_mut().thread_mut().set_label("outcome", outcome);
    Ok(agent.conversation_mut().save().await?)
}

/// Reads nothing but the store, so another program could print the same table later.
async fn print_table(store: &FileStore) -> Result<Vec<String>> {
    let mut arms = store.list(&ThreadQuery::default().with_label("experiment", "policies")).await?;
    arms.sort_by_key(|arm| arm.labels["arm"].clone());
    println!(
        "arm                 outcome  requests    peak  cleared  dropped  summaries  recalls     cost"
    );
    for arm in &arms {
        let thread = store.load(&arm.id).await?.thread;
        let rows = RequestRow::all(&thread);
        let own: Totals = rows.iter().filter(|row| !row.inherited).sum();
        let shown = |tokens: Option<Tokens>| tokens.map_or("unknown".into(), |it| it.to_string());
        println!(
            "{:<19} {:<8} {:>8} {:>7} {:>8} {:>8} {:>10} {:>8} {:>8}",
            arm.labels["arm"],
            arm.labels["outcome"],
            own.requests,
            shown(own.peak),
            own.cleared,
            own.dropped,
            own.summaries,
            own.recalls,
            shown(own.cost),
        );
    }
    Ok(arms.iter().map(|arm| arm.labels["outcome"].clone()).collect())
}

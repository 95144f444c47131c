//! The `ctxkit` command. Each subcommand is a module, with its arguments.

mod chat;
mod compact;
mod data;
mod explain;
mod inert;
mod input;
mod inspect;
mod keyboard;
mod memories;
mod model;
mod output;
mod policy;
mod recordings;
mod replay;
mod review;
mod run;
mod screen;
mod serve;
mod session;
mod settings;
mod signals;
mod threads;
mod toolset;
mod wording;
mod wrap;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Decides what an LLM agent's context window holds.
#[derive(Debug, Parser)]
#[command(name = "ctxkit", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Talk with an agent in this folder
    Chat(chat::Args),
    /// Have an agent work on one prompt in this folder
    Run(run::Args),
    /// Run the project's review checks on its changes
    Review(review::Args),
    /// List, show, search, fork or delete threads
    Threads(threads::Args),
    /// List, show, search, add or delete a folder's memories
    Memories(memories::Args),
    /// Show which guidance would enter the context, and why
    Explain(explain::Args),
    /// Count what a recorded run holds
    Inspect(inspect::Args),
    /// Replay recorded runs under policies, and compare their cost and re-reads
    Replay(replay::Args),
    /// Fit one request body into a window
    Compact(compact::Args),
    /// Run a proxy that keeps any agent's requests inside the window
    Serve(serve::Args),
    /// Run an agent through a proxy of its own, and print what that saved
    Wrap(wrap::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    output::exit_code(match Cli::parse().command {
        Command::Chat(args) => chat::run(&args).await,
        Command::Run(args) => run::run(&args).await,
        Command::Review(args) => review::run(&args).await,
        Command::Threads(args) => threads::run(&args).await,
        Command::Memories(args) => memories::run(&args),
        Command::Explain(args) => explain::run(&args),
        Command::Inspect(args) => inspect::run(&args).await,
        Command::Replay(args) => replay::run(&args).await,
        Command::Compact(args) => compact::run(&args).await,
        Command::Serve(args) => serve::run(&args).await,
        Command::Wrap(args) => wrap::run(&args).await,
    })
}

//! `ctxkit explain`: shows what would enter the context, and why.

use std::{io, path::PathBuf};

use ctxkit::{Trust, assemble::Explanation};

use crate::{data::Data, inert, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The folder to start in
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Read the project's rules, skills and checks, from its repository's root down
    #[arg(long)]
    trust: bool,
    /// As if the model had read this file, whose path starts at DIR; repeat it for several
    #[arg(long = "read", value_name = "PATH")]
    reads: Vec<String>,
    /// As if you had said this
    #[arg(long, value_name = "TEXT")]
    message: Option<String>,
    /// Print instead all that the model would read
    #[arg(long, conflicts_with = "json")]
    text: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let workspace = args.data.workspace(&args.dir, args.trust)?;
    let reads: Vec<_> = args.reads.iter().map(String::as_str).collect();
    let explanation = workspace.explain(&reads, args.message.as_deref());
    if workspace.trust() != Trust::Trusted {
        let root = workspace.root().unwrap_or(&args.dir).display();
        output::note(format_args!("the guidance in {root} is not read without --trust"));
    }
    Ok(match (args.json, args.text) {
        (true, _) => output::json(&explanation),
        (_, true) => output::text(&explanation.text),
        _ => print(&explanation),
    }?)
}

fn print(explanation: &Explanation) -> io::Result<()> {
    let Explanation { tokens, guidance, skills, checks, attachments, diagnostics, .. } =
        explanation;
    output::text(format_args!("About {tokens} tokens would enter the context."))?;
    let loaded = guidance.iter().filter(|rule| rule.loaded);
    section(
        "Loaded",
        loaded.map(|it| format!("{} ({} tokens): {}", it.path, it.tokens, it.reason)),
    )?;
    let left_out = guidance.iter().filter(|rule| !rule.loaded);
    section("Left out", left_out.map(|it| format!("{}: {}", it.path, it.reason)))?;
    section(
        "Skills, loaded on request",
        skills.iter().map(|skill| {
            let description = inert::brief(skill.description.as_deref().unwrap_or_default(), 60);
            let about = if skill.is_offered { &description } else { "not offered to the model" };
            format!("{} ({}): {about}", skill.name, skill.path)
        }),
    )?;
    section("Review checks", checks.iter().map(|it| format!("{} ({})", it.name, it.path)))?;
    section("Attached", attachments.iter().cloned())?;
    section("Diagnostics", diagnostics.iter().map(ToString::to_string))
}

fn section(heading: &str, lines: impl Iterator<Item = String>) -> io::Result<()> {
    let body: String = lines.map(|line| format!("\n  {line}")).collect();
    if body.is_empty() { Ok(()) } else { output::text(format_args!("\n{heading}{body}")) }
}

//! `ctxkit compact`: makes one request body valid, and fits it into a window.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use ctxkit::{Limits, ManageSettings, ManageState, O200k};
use ctxkit_providers::{Body, Dialect};

use crate::{input, output, policy};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// An Anthropic, OpenAI Chat, OpenAI Responses or Gemini request body, or its list of messages
    /// [default: standard input]
    file: Option<PathBuf>,
    /// The model's window, in tokens [default: that of the body's model, if it is known]
    #[arg(long, value_name = "N")]
    window: Option<u64>,
    /// The body's dialect: anthropic, openai-chat, openai or gemini [default: told from the body]
    #[arg(long, value_name = "NAME")]
    dialect: Option<Dialect>,
    /// The model's name, where the body has none
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Place cache markers in a request for Claude whose messages have none
    #[arg(long)]
    cache_markers: bool,
    /// The policy to compact by
    #[arg(long, value_name = "NAME", default_value = "default", long_help = policy::HELP)]
    policy: String,
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let limits = args.window.map(Limits::new).transpose()?;
    let strategy = policy::strategy(&args.policy)?;
    let file = args.file.as_deref().unwrap_or(Path::new("-"));
    let compacted = async {
        let body = read(file, args)?;
        let settings = ManageSettings::new(body.model(limits)?)
            .with_counter(body.counter(O200k))
            .with_strategy(strategy);
        let managed = ctxkit::manage_body(&body, &mut ManageState::default(), &settings).await?;
        anyhow::Ok((body, managed))
    };
    let (body, managed) = compacted.await.context(input::name(file))?;
    if body.is_held_by_server() {
        output::note("the server holds this request's history, so it is left as it is");
    }
    let overview = managed.overview();
    for repair in &overview.repairs {
        output::note(format_args!("repaired: {}", repair.kind));
    }
    overview.actions.iter().for_each(output::note);
    overview.warnings.iter().for_each(output::note);
    Ok(output::verbatim_json(&String::from_utf8(body.apply(managed.edits()))?)?)
}

fn read(file: &Path, args: &Args) -> anyhow::Result<Body> {
    let bytes = input::bytes(file, Body::MAX_BYTES as u64)?;
    let text = ctxkit::internal::decode(&bytes)?;
    let mut body = match args.dialect {
        Some(dialect) => Body::parse(dialect, text.as_bytes())?,
        None => Body::detect(text.as_bytes())?,
    };
    if let Some(name) = &args.model {
        body = body.with_model_name(name);
    }
    Ok(if args.cache_markers { body.with_cache_markers() } else { body })
}

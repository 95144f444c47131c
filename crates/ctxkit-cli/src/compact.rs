//! `ctxkit compact`: makes one request body valid, and fits it into a window.

use std::{
    mem,
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use ctxkit::{HostMessage, Limits, Model, ModelId, O200k, Overview, Settings, State};
use ctxkit_providers::{AnthropicMessage, Dialect, OpenAiChatMessage};
use ctxkit_replay::Run;
use serde_json::{Value, json};

use crate::{input, output, policy};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// An OpenAI Chat or Anthropic request body, or its list of messages [default: standard input]
    file: Option<PathBuf>,
    /// The model's window, in tokens
    #[arg(long, value_name = "N")]
    window: u64,
    /// The policy to compact by
    #[arg(long, value_name = "NAME", default_value = "default", long_help = policy::HELP)]
    policy: String,
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let (limits, strategy) = (Limits::new(args.window)?, policy::strategy(&args.policy)?);
    let file = args.file.as_deref().unwrap_or(Path::new("-"));
    let compacted = async {
        let mut body = read(file)?;
        let dialect = dialect(&body);
        let settings = settings(&body, dialect, limits)?.with_strategy(strategy);
        let overview = match dialect {
            Dialect::Anthropic => manage::<AnthropicMessage>(&mut body, &settings).await?,
            _ => manage::<OpenAiChatMessage>(&mut body, &settings).await?,
        };
        anyhow::Ok((body, overview))
    };
    let (body, overview) = compacted.await.context(input::name(file))?;
    overview
        .repairs
        .iter()
        .for_each(|repair| output::note(format_args!("repaired: {}", repair.kind)));
    overview.actions.iter().for_each(output::note);
    overview.warnings.iter().for_each(output::note);
    Ok(output::json_line(body)?)
}

fn read(file: &Path) -> anyhow::Result<Value> {
    let bytes = input::bytes(file, Run::MAX_BYTES)?;
    let (body, damage) = ctxkit_replay::parse_json(&bytes)?;
    damage.into_iter().for_each(output::note);
    Ok(body)
}

/// A body that has nothing of Anthropic's own is OpenAI's, or plain text, which both write alike.
fn dialect(body: &Value) -> Dialect {
    const OWN_BLOCKS: [&str; 6] =
        ["tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document"];
    fn list(value: &Value) -> &[Value] {
        value.as_array().map_or(&[], Vec::as_slice)
    }
    let messages = list(body.get("messages").unwrap_or(body));
    let mut blocks = messages.iter().flat_map(|message| list(&message["content"]));
    let is_anthropic = !body["system"].is_null()
        || list(&body["tools"]).iter().any(|tool| tool.get("input_schema").is_some())
        || blocks.any(|block| OWN_BLOCKS.iter().any(|own| block["type"] == *own));
    if is_anthropic { Dialect::Anthropic } else { Dialect::OpenAiChat }
}

/// Declares all that the body takes of the window beside its messages.
fn settings(body: &Value, dialect: Dialect, mut limits: Limits) -> anyhow::Result<Settings> {
    let id = ModelId::new(dialect.name(), body["model"].as_str().unwrap_or_default());
    let request = dialect.decode_request(body, &id)?;
    if let Some(room) = request.max_output.filter(|room| !room.is_zero()) {
        let window = limits.window();
        limits = limits.with_reply_room(room).ok().with_context(|| {
            format!("the body allows {room} tokens of output, which fill the window of {window}")
        })?;
    }
    if dialect.known_model(&id.name).is_some_and(|model| model.limits.binds_reasoning()) {
        limits = limits.with_bound_reasoning();
    }
    // System messages in the list are counted with the list.
    let beside = dialect.decode_request(&json!({"system": body["system"], "messages": []}), &id)?;
    let settings = Settings::new(Model::new(id, limits))
        .with_counter(O200k)
        .with_tools(request.tools.iter().cloned());
    Ok(beside.system.into_iter().fold(settings, Settings::with_system))
}

async fn manage<M>(body: &mut Value, settings: &Settings) -> anyhow::Result<Overview>
where
    M: HostMessage + From<Value> + Into<Value>,
{
    let list = if body.is_object() { &mut body["messages"] } else { body };
    let messages = list.as_array_mut().map(mem::take).unwrap_or_default();
    anyhow::ensure!(!messages.is_empty(), "there are no messages");
    let history: Vec<_> = messages.into_iter().map(M::from).collect();
    let managed = ctxkit::manage(&history, &mut State::default(), settings).await?;
    *list = managed.apply_to(history).into_iter().map(M::into).collect();
    Ok(managed.overview().clone())
}

use std::{hash::Hasher as _, sync::Arc};

use ctxkit_assemble::Workspace;
use ctxkit_compact::{CompactWording, Compactor, Policy, Strategy, Summarizer};
use ctxkit_core::{
    Block, Estimate, InvalidSetting, Message, Model, Pin, PinKind, TokenCounter, ToolSpec,
    TouchKind,
    internal::fingerprint::{Chain, Fingerprint},
};
use ctxkit_thread::{Preamble, internal::host_preamble};

use crate::paths::PathArguments;

/// What [`manage`](crate::manage) needs to know beside the history. One value can serve many
/// histories.
///
/// ```
/// use ctxkit::{Limits, ManageSettings, ManageState, Message, Policy};
///
/// # futures::executor::block_on(async {
/// // The system prompt is given so that it is counted. You still send it yourself.
/// let settings = ManageSettings::new(Limits::new(200_000)?)
///     .with_system("You are a careful engineer.")
///     .with_strategy(Policy::lean());
///
/// let history = [Message::user("Why is the build red?")];
/// let managed = ctxkit::manage(&history, &mut ManageState::default(), &settings).await?;
/// assert!(managed.edits().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ManageSettings {
    pub(super) model: Model,
    pub(super) counter: Arc<dyn TokenCounter>,
    pub(super) has_own_counter: bool,
    pub(super) paths: PathArguments,
    pub(super) system: Option<Arc<str>>,
    tools: Arc<[ToolSpec]>,
    tools_hash: Chain,
    pub(super) pins: Arc<[Pin]>,
    pub(super) workspace: Option<Workspace>,
    strategy: Arc<dyn Strategy>,
    summarizer: Option<Arc<dyn Summarizer>>,
    is_background: bool,
    pub(super) wording: Arc<CompactWording>,
}

impl ManageSettings {
    /// The default [`Policy`] for `model`, with digests for summaries.
    pub fn new(model: impl Into<Model>) -> Self {
        Self {
            model: model.into(),
            counter: Arc::new(Estimate),
            has_own_counter: false,
            paths: PathArguments::default(),
            system: None,
            tools: Arc::default(),
            tools_hash: Chain::default(),
            pins: Arc::default(),
            workspace: None,
            is_background: false,
            strategy: Arc::new(Policy::default()),
            summarizer: None,
            wording: Arc::default(),
        }
    }

    /// Declares a system prompt that is sent beside the history, not in it.
    pub fn with_system(self, text: impl Into<Arc<str>>) -> Self {
        Self { system: Some(text.into()), ..self }
    }

    /// Declares the tools that are sent with the history. Placeholders name
    /// [`recall`](crate::ManageState::recall) if it is among them.
    pub fn with_tools(self, tools: impl IntoIterator<Item = ToolSpec>) -> Self {
        let tools: Arc<[ToolSpec]> = tools.into_iter().collect();
        let mut tools_hash = Chain::default();
        for tool in tools.iter() {
            let mut parameters = tool.parameters.clone();
            parameters.sort_all_objects();
            for text in [&*tool.name, &*tool.description, &parameters.to_string()] {
                tools_hash.write(text.as_bytes());
            }
        }
        Self { tools_hash, tools, ..self }
    }

    /// Adds instructions that no compaction removes. Each enters the history once, at its end, and
    /// a later version with the same key is added after it, so the provider's cache holds.
    pub fn with_pins(self, pins: impl IntoIterator<Item = Pin>) -> Self {
        Self { pins: pins.into_iter().collect(), ..self }
    }

    /// Adds a project's guidance, such as its `AGENTS.md`, as [pins](Self::with_pins). It is read
    /// again after each message of the user's. Rules for some files only enter when a tool touches
    /// one, so name your tools' [path arguments](Self::with_path_argument).
    pub fn with_workspace(self, workspace: Workspace) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Says that an argument of a tool is a path, or a list of them, so that rules for those
    /// files apply.
    pub fn with_path_argument(mut self, tool: &str, argument: &str, kind: TouchKind) -> Self {
        self.paths.insert(tool, argument, kind);
        self
    }

    /// Compacts by this, not by the default [`Policy`].
    pub fn with_strategy(self, strategy: impl Strategy + 'static) -> Self {
        Self { strategy: Arc::new(strategy), ..self }
    }

    /// Has summaries written by this, such as a [`ModelSummarizer`](ctxkit_compact::ModelSummarizer).
    pub fn with_summarizer(self, summarizer: impl Summarizer + 'static) -> Self {
        Self { summarizer: Some(Arc::new(summarizer)), ..self }
    }

    /// Lets requests go on while the [summarizer](Self::with_summarizer) writes. You then run each
    /// [job](crate::Managed::take_job) yourself.
    pub fn with_background_summaries(self) -> Self {
        Self { is_background: true, ..self }
    }

    /// Uses other words for placeholders and summaries.
    pub fn with_wording(self, wording: CompactWording) -> Self {
        Self { wording: Arc::new(wording), ..self }
    }

    /// Counts with this, not with [`Estimate`].
    pub fn with_counter(self, counter: impl TokenCounter + 'static) -> Self {
        Self { counter: Arc::new(counter), has_own_counter: true, ..self }
    }

    pub(super) fn compactor(&self) -> Result<Compactor, InvalidSetting> {
        let compactor = Compactor::new(self.strategy.clone())?.with_wording(self.wording.clone());
        let compactor = if self.is_background { compactor.in_background() } else { compactor };
        Ok(match &self.summarizer {
            Some(summarizer) => compactor.with_summarizer(summarizer.clone()),
            None => compactor,
        })
    }

    /// What opens a request whose history starts with these system messages.
    pub(super) fn preamble(&self, leading: &[Message]) -> Preamble {
        let pin = |(index, message): (usize, &Message)| {
            let text = |block: &'_ Block| match block {
                Block::Opaque(it) if it.tokens.is_none() => Some(it.json.to_string()),
                _ => block.as_text().map(str::to_owned),
            };
            let texts: Vec<_> = message.blocks.iter().filter_map(text).collect();
            Pin::new(PinKind::System, format!("system message {index}"), texts.join("\n"))
        };
        let pins = self.system.clone().map(Preamble::system).into_iter();
        let pins = pins.chain(leading.iter().enumerate().map(pin));
        host_preamble(pins.collect(), self.tools.clone())
    }

    pub(super) fn preamble_hash(&self, leading: &[Message]) -> Fingerprint {
        let mut hash = self.tools_hash;
        hash.write(self.system.as_deref().unwrap_or_default().as_bytes());
        for message in leading {
            ctxkit_core::HostMessage::fingerprint(message, &mut hash);
        }
        hash.fingerprint()
    }
}

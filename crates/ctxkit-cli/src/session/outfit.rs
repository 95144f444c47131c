//! What the agents of one command share, and how one is built from it.

use std::{
    num::NonZeroUsize,
    sync::{Arc, mpsc},
};

use ctxkit::{
    Agent, AgentBuilder, Llm, Progress, Tool, Workspace,
    subagents::{Handoff, HandoffDraft, Report},
    thread::FileStore,
};
use ctxkit_tools::Secrets;

use super::{approval::Approver, args::Args, servers::Servers};
use crate::{
    keyboard::Keyboard,
    screen::Screen,
    settings::{Settings, SettingsFile},
    wording,
};

const MAX_STEPS: usize = 200;

pub(super) struct Models {
    first: Arc<dyn Llm>,
    /// The model of the oracle, handoffs and `read_thread`.
    second: Arc<dyn Llm>,
}

impl Models {
    pub(super) async fn connect(settings: &Settings) -> anyhow::Result<Self> {
        let first = settings.model.connect().await?;
        let second = settings.second.connect(&settings.model).await?;
        Ok(Self { second: second.unwrap_or_else(|| first.clone()), first })
    }
}

pub(super) struct Outfit {
    pub(super) models: Models,
    pub(super) workspace: Workspace,
    pub(super) store: FileStore,
    pub(super) servers: Servers,
    pub(super) approver: Approver,
    /// The handoffs that the model has made.
    pub(super) drafts: mpsc::Receiver<HandoffDraft>,
    /// The report of each run, even of one that failed.
    pub(super) reports: mpsc::Receiver<Report>,
    drafting: mpsc::Sender<HandoffDraft>,
    reporting: mpsc::Sender<Report>,
    secrets: Secrets,
    screen: Screen,
}

impl Outfit {
    /// Starts the user's own MCP servers.
    pub(super) async fn new(
        args: &Args,
        file: SettingsFile,
        settings: &Settings,
        workspace: Workspace,
        models: Models,
        keyboard: &Keyboard,
        screen: &Screen,
    ) -> anyhow::Result<Self> {
        let grants = args.grants.clone().and(file.grants);
        let secrets = Secrets::new()
            .passing(&grants.pass_env)
            .hiding(ctxkit_providers::key_variables())
            .hiding(settings.key_variables());
        let fitted = workspace.clone().within(models.first.model().limits);
        let configs: Vec<_> =
            file.servers.iter().chain(settings.tools.mcp_config.iter().flatten()).collect();
        let (drafting, drafts) = mpsc::channel();
        let (reporting, reports) = mpsc::channel();
        Ok(Self {
            servers: Servers::start(&fitted, &configs, &secrets, screen).await?,
            approver: Approver::new(grants, keyboard.clone(), screen.clone()),
            store: args.data.store()?,
            screen: screen.clone(),
            models,
            workspace,
            drafts,
            reports,
            drafting,
            reporting,
            secrets,
        })
    }

    /// What commands do not get. `/model` may have named another key since the start.
    pub(super) fn secrets(&self, settings: &Settings) -> Secrets {
        self.secrets.clone().hiding(settings.key_variables())
    }

    pub(super) fn handoff(&self) -> Handoff {
        Handoff::new(self.models.second.clone()).with_workspace(self.workspace.clone())
    }

    pub(super) fn builder(
        &self,
        settings: &Settings,
        mcp_tools: Vec<Arc<dyn Tool>>,
    ) -> anyhow::Result<AgentBuilder> {
        let Self { models, workspace, screen, .. } = self;
        let drafting = self.drafting.clone();
        let mut tools = settings.tools.all(workspace, &models.second, &self.secrets(settings))?;
        tools.push(Arc::new(self.handoff().into_tool(move |draft| _ = drafting.send(draft))));

        let (approver, showing) = (self.approver.clone(), screen.clone());
        let reporting = self.reporting.clone();
        let agent = Agent::builder(models.first.clone()).clock(ctxkit::thread::Clock::system());
        let agent = if settings.policy.offers_recall() { agent } else { agent.without_recall() };
        Ok(agent
            .system(settings.system.as_deref().unwrap_or(wording::SYSTEM))
            .workspace(workspace.clone())
            .tools(settings.tools.choose(&tools, models.first.model().limits, screen))
            .tools(self.servers.skill_tools())
            .tools(mcp_tools)
            .strategy(settings.policy.strategy()?)
            .store(self.store.clone())
            .max_steps(settings.max_steps.map_or(MAX_STEPS, NonZeroUsize::get))
            .max_tokens(settings.max_tokens.map_or(u64::MAX, Into::into))
            .measure_pauses()
            .background_summaries()
            .approve(move |approval| approver.clone().decide(approval))
            .on_event(move |event| showing.show(event))
            .on_event(move |event| {
                if let (Progress::Finished(report), 0) = (&event.progress, event.depth) {
                    _ = reporting.send(report.clone());
                }
            }))
    }
}

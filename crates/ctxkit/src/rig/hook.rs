use ctxkit_core::{ToolSpec, Usage};
use futures::lock::Mutex;
use rig_agent::agent::{
    AgentHook, DispatchAction, DispatchEvent, HookContext, ModelTurnAction, ModelTurnFinished,
};
use rig_core::effect::EffectKind;

use super::RigMessage;
use crate::{ManageSettings, ManageState, manage};

/// A hook that passes each request of a rig agent through [`manage`]. rig's own history stays whole.
///
/// One hook serves one conversation. If an agent serves several, add a hook to each prompt. A
/// request that cannot be made to fit stops the run, with the cause. A request's `documents` are
/// not counted until the provider has reported usage.
///
/// ```
/// use ctxkit::{Limits, ManageSettings, rig::ManageContext};
/// # use rig_core::test_utils::{MockCompletionModel, MockTurn};
///
/// # let model = MockCompletionModel::from_turns([MockTurn::text("A typo.")]);
/// let hook = ManageContext::new(ManageSettings::new(Limits::new(200_000)?));
/// let agent = rig_agent::AgentBuilder::new(model).add_hook(hook).build();
/// # Ok::<(), ctxkit::InvalidSetting>(())
/// ```
#[derive(Debug)]
pub struct ManageContext {
    settings: ManageSettings,
    state: Mutex<ManageState>,
}

impl ManageContext {
    /// A hook with these settings. Each request gives its own tools.
    pub fn new(settings: ManageSettings) -> Self {
        Self { settings, state: Mutex::default() }
    }
}

impl AgentHook for ManageContext {
    // Not `on_completion_call`, whose history lacks the newest tool result.
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        let EffectKind::Completion { mut request, stream } = event.kind.clone() else {
            return DispatchAction::Proceed;
        };
        let tools = (request.tools.iter())
            .map(|it| ToolSpec::new(it.name.as_str(), &*it.description, it.parameters.clone()));
        let settings = self.settings.clone().with_tools(tools);
        let history: Vec<_> = request.chat_history.into_iter().map(RigMessage).collect();

        match manage(&history, &mut *self.state.lock().await, &settings).await {
            Ok(managed) => {
                request.chat_history =
                    managed.apply_to(history).into_iter().map(|it| it.0).collect();
                DispatchAction::Patch(EffectKind::Completion { request, stream })
            }
            Err(error) => DispatchAction::stop(error.to_string()),
        }
    }

    async fn on_model_turn_finished(
        &self,
        _: &HookContext,
        event: ModelTurnFinished<'_>,
    ) -> ModelTurnAction {
        let counts = &event.usage;
        let usage = counts.input_tokens.zip(counts.output_tokens).map(|(prompt, output)| {
            let read = counts.cached_input_tokens.unwrap_or_default();
            let written = counts.cache_creation_input_tokens.unwrap_or_default();
            Usage::new(prompt, output)
                .with_cache(read, written)
                .with_reasoning(counts.reasoning_tokens.unwrap_or_default())
        });
        self.state.lock().await.observe(usage);
        ModelTurnAction::Continue
    }
}

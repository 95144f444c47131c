use std::sync::Arc;

use ctxkit_compact::Compaction;
use ctxkit_core::{Estimate, HostMessage, InvalidSetting, Prices, Tokens, ToolOutput};
use ctxkit_providers::{Body, Messages};
use ctxkit_thread::{Thread, ThreadError};

use super::{ManageSettings, ManageState, Managed, manage};
use crate::{Error, Overview};

/// Like [`manage`], for a whole request body of Anthropic, OpenAI Chat, OpenAI Responses or Gemini.
///
/// The model's name, the system prompt, the tools and the room for the reply come from the body.
/// `settings` give the window and everything else. Pass the edits to [`Body::apply`].
///
/// ```
/// use ctxkit::{Limits, ManageSettings, ManageState, providers::Body};
///
/// # futures::executor::block_on(async {
/// let (settings, mut state) = (ManageSettings::new(Limits::new(200_000)?), ManageState::default());
/// let request = br#"{"model": "gpt-5.5", "input": "Why is the build red?"}"#;
///
/// let body = Body::detect(request)?;
/// let managed = ctxkit::manage_body(&body, &mut state, &settings).await?;
/// assert_eq!(body.apply(managed.edits()), request);
///
/// let response = br#"{"usage": {"input_tokens": 12, "output_tokens": 5}}"#;
/// state.observe(body.dialect().decode_usage(response));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
///
/// A body whose history [the server holds](Body::is_held_by_server), or that has only system
/// messages, gets no edits and an overview of size zero.
///
/// # Errors
///
/// As for [`manage`].
pub async fn manage_body(
    body: &Body,
    state: &mut ManageState,
    settings: &ManageSettings,
) -> Result<Managed, Error> {
    let settings = &settings.for_body(body)?;
    match body.messages() {
        _ if body.is_held_by_server() => Ok(untouched(state, settings)),
        Messages::Anthropic(history) => manage_list(history, state, settings).await,
        Messages::OpenAiChat(history) => manage_list(history, state, settings).await,
        Messages::OpenAiResponses(history) => manage_list(history, state, settings).await,
        Messages::Gemini(history) => manage_list(history, state, settings).await,
    }
}

async fn manage_list(
    history: &[impl HostMessage],
    state: &mut ManageState,
    settings: &ManageSettings,
) -> Result<Managed, Error> {
    match manage(history, state, settings).await {
        // Providers answer a request that has only instructions.
        Err(Error::Thread(ThreadError::Empty)) if !history.is_empty() => {
            Ok(untouched(state, settings))
        }
        managed => managed,
    }
}

fn untouched(state: &mut ManageState, settings: &ManageSettings) -> Managed {
    // The usage or the error of this request says nothing about the last one that was managed.
    state.record.memory.forget_request();
    let blank = Thread::new(settings.model.clone());
    let overview = Overview::new(blank.view(), Tokens::ZERO, Compaction::default());
    Managed { edits: Arc::default(), overview, job: None }
}

impl ManageState {
    /// Like [`recall`](Self::recall), for a history that [`manage_body`] manages.
    ///
    /// # Errors
    ///
    /// As for [`recall`](Self::recall).
    pub async fn recall_body(
        &mut self,
        body: &Body,
        settings: &ManageSettings,
        arguments: &str,
    ) -> Result<ToolOutput, Error> {
        let settings = &settings.for_body(body)?;
        match body.messages() {
            Messages::Anthropic(history) => self.recall(history, settings, arguments).await,
            Messages::OpenAiChat(history) => self.recall(history, settings, arguments).await,
            Messages::OpenAiResponses(history) => self.recall(history, settings, arguments).await,
            Messages::Gemini(history) => self.recall(history, settings, arguments).await,
        }
    }
}

impl ManageSettings {
    /// These settings with the model, the system prompt and the tools of `body`, as [`manage_body`]
    /// uses them. [`ManageState::recall`] needs them for that body's messages.
    ///
    /// The window and any prices that you set stay. Unless you chose a counter, the one for
    /// [the body's model](Body::counter) is used.
    ///
    /// # Errors
    ///
    /// If the limits cannot be combined with the body's output limit.
    pub fn for_body(&self, body: &Body) -> Result<Self, InvalidSetting> {
        let mut settings = self.clone().with_tools(body.tools());
        settings.system = body.system().map(Into::into);
        settings.model = body.model(Some(self.model.limits))?;
        if self.model.prices != Prices::default() {
            settings.model.prices = self.model.prices;
        }
        if !self.has_own_counter {
            settings.counter = Arc::new(body.counter(Estimate));
        }
        Ok(settings)
    }
}

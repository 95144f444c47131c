//! Manages the chat requests of the `async-openai` crate, version 0.43.
//!
//! ```
//! use async_openai::types::chat::{ChatCompletionRequestUserMessage, CreateChatCompletionRequest};
//! use ctxkit::{Limits, ManageSettings, ManageState};
//!
//! # futures::executor::block_on(async {
//! let (settings, mut state) = (ManageSettings::new(Limits::new(200_000)?), ManageState::default());
//! let question = ChatCompletionRequestUserMessage::from("Why is the build red?");
//! let whole = CreateChatCompletionRequest {
//!     model: "gpt-5.5".into(),
//!     messages: vec![question.into()],
//!     ..Default::default()
//! };
//!
//! let (request, managed) = ctxkit::async_openai::manage(&whole, &mut state, &settings).await?;
//! println!("sending {} tokens", managed.overview().size);
//! // let response = client.chat().create(request).await?;
//! // state.observe(response.usage.as_ref().and_then(ctxkit::async_openai::usage));
//! # assert_eq!(request, whole);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```

use async_openai::types::chat::{CompletionUsage, CreateChatCompletionRequest};
use ctxkit_core::Usage;
use ctxkit_providers::{Body, Dialect, InvalidRequest};

use crate::{ManageSettings, ManageState, Managed, manage_body};

/// Like [`manage_body`], for a request that holds your full history. It returns the request to
/// send, and what was done to it.
///
/// The request's tools and its limit on output are counted. What ctxkit does not model, such as
/// audio and names, stays as it is.
///
/// # Errors
///
/// Those of [`manage`](crate::manage), or if the request is not one that the API defines.
pub async fn manage(
    request: &CreateChatCompletionRequest,
    state: &mut ManageState,
    settings: &ManageSettings,
) -> Result<(CreateChatCompletionRequest, Managed), Error> {
    let body = Body::parse(Dialect::OpenAiChat, &serde_json::to_vec(request)?)?;
    let managed = manage_body(&body, state, settings).await?;
    Ok((serde_json::from_slice(&body.apply(managed.edits()))?, managed))
}

/// A response's usage, for [`ManageState::observe`]. It is `None` if the server counted no prompt.
pub fn usage(usage: &CompletionUsage) -> Option<Usage> {
    Dialect::OpenAiChat.decode_usage(&serde_json::to_vec(usage).ok()?)
}

/// Why [`manage`] gave no request.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The history cannot be managed, as when it cannot be made to fit.
    #[error(transparent)]
    Manage(#[from] crate::Error),
    /// The request is above one of the limits of [`Body`].
    #[error(transparent)]
    Request(#[from] InvalidRequest),
    /// The request could not be converted to JSON or back.
    #[error("the request cannot be converted: {0}")]
    Json(#[from] serde_json::Error),
}

//! Reads back what has left a conversation's window.

use std::{sync::Arc, time::Duration};

use axum::http::request::Parts;
use ctxkit::{Limits, ManageSettings, ManageState, Model, Reply, ToolOutput, compact::Recall};
use ctxkit_providers::Body;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

use crate::{
    PageAccess,
    caller::Caller,
    head::{Head, Wanted},
    outline::with_messages,
    shared::Shared,
    store::Part,
};

/// A client may run a tool before the reply that calls it has ended, so that reply is waited for.
const LOOKS: usize = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// A conversation as it was when something last left its window.
///
/// Only the messages are kept. The rest of a body can hold keys for the provider's own tools.
#[derive(Serialize, Deserialize)]
pub(crate) struct Archive<S = ManageState> {
    dialect: String,
    model: String,
    limits: Limits,
    state: S,
    messages: Box<RawValue>,
}

impl Archive {
    pub(crate) fn write(body: &Body, model: &Model, state: &ManageState) -> Option<Arc<str>> {
        let messages: Vec<&Value> =
            with_messages!(body, all => all.iter().map(|it| &it.0).collect());
        let archive = Archive {
            dialect: body.dialect().name().into(),
            model: model.id.name.to_string(),
            limits: model.limits,
            state,
            messages: serde_json::value::to_raw_value(&messages).ok()?,
        };
        serde_json::to_string(&archive).ok().map(Into::into)
    }

    async fn recall(mut self, arguments: &str) -> Option<ToolOutput> {
        let body = Body::parse(self.dialect.parse().ok()?, self.messages.get().as_bytes()).ok()?;
        let (body, settings) = (body.with_model_name(self.model), ManageSettings::new(self.limits));
        self.state.recall_body(&body, &settings, arguments).await.ok()
    }
}

/// The arguments of a reply's calls of `recall`. Clients put a prefix before the tool's name, and
/// some have the model call it from a script.
pub(crate) fn calls_in(reply: &Reply) -> String {
    let calls = reply.calls().filter(|call| {
        call.name.ends_with(Recall::NAME) || call.arguments.contains("ctxkit__recall")
    });
    calls.flat_map(|call| call.arguments.chars()).take(2_000).collect()
}

pub(crate) async fn answer(shared: &Shared, request: &Parts, arguments: &Value) -> ToolOutput {
    let conversations = &shared.conversations;
    let recalled = async {
        let head = find(shared, request, arguments).await?;
        let archive: Archive =
            match conversations.read(&head, |it| it.archive.clone()).await.flatten() {
                Some(json) => serde_json::from_str(&json).ok()?,
                None => conversations.load(head.id, Part::Archive).await?,
            };
        archive.recall(&arguments.to_string()).await
    };
    let nothing = || ToolOutput::error("nothing is kept that has left this conversation");
    recalled.await.unwrap_or_else(nothing)
}

/// An MCP call does not say which conversation it is for. It is the caller's conversation whose
/// last reply made this call, or failing that the caller's newest.
async fn find(shared: &Shared, request: &Parts, arguments: &Value) -> Option<Head> {
    let conversations = &shared.conversations;
    let caller = Caller::of(request, conversations.salt());
    let given = ["id", "query"].map(|name| &arguments[name]).into_iter().filter(|it| !it.is_null());
    let given: Vec<_> = given.map(|value| value.to_string().trim_matches('"').to_owned()).collect();
    let mut heads = Vec::new();
    for _ in 0..LOOKS {
        heads = match shared.access {
            PageAccess::Owner(_) => conversations.heads_in_memory(Wanted::Newest(None)),
            _ => conversations.heads(Wanted::Newest(Some(&caller))).await,
        };
        let made_it = |head: &&Head| {
            !head.recalls.is_empty() && given.iter().all(|value| head.recalls.contains(value))
        };
        if let Some(head) = heads.iter().find(made_it) {
            return Some(head.clone());
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
    // A model may have written the same arguments with other escapes.
    heads.iter().find(|head| !head.recalls.is_empty()).or(heads.first()).cloned()
}

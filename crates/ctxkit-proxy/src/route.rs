//! What a request's path says about its body.

use std::ops::Range;

use axum::http::{Method, request::Parts};
use ctxkit_providers::Dialect;
use serde::Deserialize;
use serde_json::value::RawValue;

/// Only the end of a path is matched, since gateways and clouds put their own parts before it.
const ROUTES: [(&str, Dialect, Purpose); 9] = [
    ("/messages", Dialect::Anthropic, Purpose::Reply),
    ("/messages/count_tokens", Dialect::Anthropic, Purpose::Count),
    ("/chat/completions", Dialect::OpenAiChat, Purpose::Reply),
    ("/chat/completions/input_tokens", Dialect::OpenAiChat, Purpose::Count),
    ("/responses", Dialect::OpenAiResponses, Purpose::Reply),
    ("/responses/input_tokens", Dialect::OpenAiResponses, Purpose::Count),
    (":generateContent", Dialect::Gemini, Purpose::Reply),
    (":streamGenerateContent", Dialect::Gemini, Purpose::Reply),
    (":countTokens", Dialect::Gemini, Purpose::Count),
];

/// A route whose body holds a conversation.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) dialect: Dialect,
    pub(crate) purpose: Purpose,
    /// The model, if the path names it.
    pub(crate) model: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Reply,
    Count,
}

impl Route {
    pub(crate) fn of(request: &Parts) -> Option<Self> {
        let path = request.uri.path().trim_end_matches('/');
        // OpenAI has a `/threads/ID/messages`, which is not Anthropic's API.
        if request.method != Method::POST || path.contains("/threads/") {
            return None;
        }
        ROUTES.into_iter().find_map(|(end, dialect, purpose)| {
            let last = path.strip_suffix(end)?.rsplit('/').next();
            let model = last.filter(|_| dialect == Dialect::Gemini).map(String::from);
            Some(Self { dialect, purpose, model })
        })
    }

    /// Where the request to the model lies in `body`. Gemini's counting route may wrap it.
    pub(crate) fn request_in(&self, body: &[u8]) -> Range<usize> {
        #[derive(Deserialize)]
        struct Wrapper<'a> {
            #[serde(borrow, alias = "generateContentRequest")]
            generate_content_request: &'a RawValue,
        }
        if (self.dialect, self.purpose) == (Dialect::Gemini, Purpose::Count)
            && let Ok(wrapper) = serde_json::from_slice::<Wrapper<'_>>(body)
        {
            let inner = wrapper.generate_content_request.get();
            let start = inner.as_ptr().addr() - body.as_ptr().addr();
            return start..start + inner.len();
        }
        0..body.len()
    }
}

/// The API that a request on any route is meant for.
pub(crate) fn dialect_of(request: &Parts) -> Dialect {
    let has = |name| request.headers.contains_key(name);
    match Route::of(request) {
        // Google serves the Chat API under this path too.
        _ if request.uri.path().contains("/v1beta/") => Dialect::Gemini,
        Some(route) => route.dialect,
        None if has("anthropic-version") || has("anthropic-beta") || has("x-api-key") => {
            Dialect::Anthropic
        }
        None if has("x-goog-api-key") || has("x-goog-api-client") => Dialect::Gemini,
        None if crate::access::parameter(request, "key").is_some() => Dialect::Gemini,
        None => Dialect::OpenAiChat,
    }
}

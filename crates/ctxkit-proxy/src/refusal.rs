//! Errors that the proxy itself answers with, in the form that the client's SDK can read.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse as _, Response},
};
use ctxkit_providers::Dialect;
use serde_json::json;

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub(crate) message: String,
    code: Option<&'static str>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None }
    }

    /// Anthropic's SDKs answer this by sending the whole history from then on.
    pub(crate) fn of_threads() -> Self {
        let message = "send the whole history, not a thread that the server holds";
        let code = Some("thread_unsupported_request");
        Self { code, ..Self::new(StatusCode::BAD_REQUEST, message) }
    }

    /// Codex answers this status by falling back on plain HTTP at once.
    pub(crate) fn of_websockets() -> Self {
        Self::new(StatusCode::UPGRADE_REQUIRED, "WebSockets are not relayed: use plain HTTP")
    }

    pub(crate) fn into_response(self, dialect: Dialect) -> Response {
        let message = format!("ctxkit: {}", self.message);
        let (anthropic, openai, gemini) = match self.status.as_u16() {
            401 => ("authentication_error", "invalid_request_error", "UNAUTHENTICATED"),
            403 => ("permission_error", "invalid_request_error", "PERMISSION_DENIED"),
            404 => ("not_found_error", "invalid_request_error", "NOT_FOUND"),
            413 => ("request_too_large", "invalid_request_error", "INVALID_ARGUMENT"),
            500.. => ("api_error", "server_error", "UNAVAILABLE"),
            _ => ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
        };
        let body = match dialect {
            Dialect::Anthropic => {
                let mut error = json!({ "type": anthropic, "message": message });
                if let Some(code) = self.code {
                    error["details"] = json!({ "error_code": code });
                }
                json!({ "type": "error", "error": error })
            }
            Dialect::Gemini => {
                let code = self.status.as_u16();
                json!({ "error": { "code": code, "message": message, "status": gemini } })
            }
            _ => {
                let code = self.code;
                json!({ "error": { "message": message, "type": openai, "param": null, "code": code } })
            }
        };
        (self.status, Json(body)).into_response()
    }
}

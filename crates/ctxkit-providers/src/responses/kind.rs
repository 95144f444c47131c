//! What kind of item a piece of JSON is.

use ctxkit_core::Role;
use serde_json::Value;

use super::calls;
use crate::{host, json};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Message,
    Reasoning,
    /// A call that the client runs.
    Call,
    Output,
    Other,
}

impl Kind {
    pub(super) fn of(item: &Value) -> Self {
        match json::text(&item["type"]) {
            "" | "message" if item["role"].is_string() => Self::Message,
            "reasoning" => Self::Reasoning,
            kind if calls::is_clients(kind, item) => Self::Call,
            kind if kind.strip_suffix("_output").is_some_and(|it| calls::is_clients(it, item)) => {
                Self::Output
            }
            _ => Self::Other,
        }
    }
}

/// An item that has no role and is no call's output belongs to the model's step. That holds for the
/// client's answer to a request for approval too, which is not the user's words.
pub(super) fn role(item: &Value) -> Role {
    match Kind::of(item) {
        Kind::Output => Role::User,
        _ if item["role"].is_string() => host::read_role(item),
        _ => Role::Assistant,
    }
}

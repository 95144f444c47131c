//! Keeps the two halves of a call to one of Anthropic's own tools together.
//!
//! Such a call and its result are opaque blocks, and may lie in successive replies. If a cut or the
//! user's interruption parts them, Anthropic refuses the half that is left.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::prompt::{Part, Prompt, Turn};

#[derive(Deserialize)]
struct Half {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    tool_use_id: Option<String>,
}

impl Half {
    fn read(block: &RawValue) -> Option<Self> {
        serde_json::from_str(block.get()).ok()
    }

    fn call_id(&self) -> Option<&String> {
        self.id.as_ref().filter(|_| self.kind.ends_with("_tool_use"))
    }

    fn result_id(&self) -> Option<&String> {
        self.tool_use_id.as_ref().filter(|_| self.kind.ends_with("_tool_result"))
    }
}

/// The ids of the calls that cannot be sent, because their other half is missing.
pub(super) struct Unpaired(HashSet<String>);

impl Unpaired {
    pub(super) fn of(prompt: &Prompt<'_>) -> Self {
        let (mut unpaired, mut waiting) = (HashSet::new(), HashSet::new());
        for turn in &prompt.turns {
            let Turn::Step(reply, _) = turn else {
                // The server runs a waiting call only if the turn goes on without the user's words.
                unpaired.extend(std::mem::take(&mut waiting));
                continue;
            };
            for part in reply {
                let Part::Opaque(block) = part else { continue };
                let Some(half) = Half::read(block) else { continue };
                waiting.extend(half.call_id().cloned());
                unpaired.extend(half.result_id().filter(|id| !waiting.remove(*id)).cloned());
            }
        }
        if prompt.transient.is_some() {
            unpaired.extend(waiting);
        }
        Self(unpaired)
    }

    pub(super) fn holds(&self, block: &RawValue) -> bool {
        let is_unpaired =
            |half: Half| half.call_id().or(half.result_id()).is_some_and(|id| self.0.contains(id));
        !self.0.is_empty() && Half::read(block).is_some_and(is_unpaired)
    }
}

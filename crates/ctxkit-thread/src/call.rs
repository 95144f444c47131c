use ctxkit_core::ToolCall;
use serde::Serialize;

use crate::PartId;

/// A call that awaits its result, as the model wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Call {
    pub(crate) slot: PartId,
    pub(crate) call: ToolCall,
}

impl Call {
    /// The place of its result. Unlike the provider's id, this is unique in the thread.
    pub fn slot(&self) -> PartId {
        self.slot
    }

    /// The provider's id.
    pub fn id(&self) -> &str {
        &self.call.id
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.call.name
    }

    /// The arguments: usually a JSON object, but not always.
    pub fn arguments(&self) -> &str {
        &self.call.arguments
    }
}

use ctxkit_core::{ToolOutput, Touch, TouchKind};
use ctxkit_thread::Call;
use serde_json::Value;

/// Which argument of which tool names a file, for tools that do not report what they touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct PathArguments(Vec<(String, String, TouchKind)>);

impl PathArguments {
    pub(crate) fn insert(&mut self, tool: &str, argument: &str, kind: TouchKind) {
        self.0.push((tool.into(), argument.into(), kind));
    }

    /// Adds the files that a successful call names to the effects of its output.
    pub(crate) fn fill(&self, call: &Call, output: &mut ToolOutput) {
        if !output.is_error {
            output.effects.touched.extend(self.named_by(call));
        }
    }

    /// The files that the arguments of a call name.
    pub(crate) fn named_by(&self, call: &Call) -> Vec<Touch> {
        let mut touches = Vec::new();
        for (_, argument, kind) in self.0.iter().filter(|(tool, ..)| tool == call.name()) {
            let arguments: Value = serde_json::from_str(call.arguments()).unwrap_or_default();
            let value = &arguments[argument];
            let paths = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let touch = |path: &str| match kind {
                TouchKind::Read => Touch::read(path),
                _ => Touch::changed(path),
            };
            touches.extend(paths.iter().filter_map(Value::as_str).map(touch));
        }
        touches
    }
}

use ctxkit_core::Request;
use serde_json::Value;

use super::{Findings, Violation, history, size};
use crate::Dialect;

/// Checks the JSON body of a request against the rules of one provider's API.
///
/// Paths are those of the body. A dialect allows more than [`request`](super::request) does; to
/// hold a body to the rules of all providers, or to the invariants, [`read`](Dialect::read) it.
///
/// ```
/// use ctxkit_testkit::{Dialect, check};
///
/// let body = serde_json::json!({"model": "m", "messages": [
///     {"role": "tool", "tool_call_id": "call_1", "content": "a.png"},
/// ]});
/// let violations = check::body(Dialect::OpenAiChat, &body);
/// assert_eq!(violations[0].rule, check::Rule::OrphanResult);
/// assert_eq!(violations[0].path, "messages.0");
/// ```
pub fn body(dialect: Dialect, body: &Value) -> Vec<Violation> {
    let reading = dialect.reading(body);
    let mut findings = Findings::default();
    examine(dialect, body["model"].as_str().unwrap_or_default(), &reading.request, &mut findings);
    reading.violations(findings)
}

/// The rules of a dialect that do not depend on how its body is spelled.
pub(crate) fn examine(dialect: Dialect, model: &str, request: &Request, findings: &mut Findings) {
    history::check(request, dialect.standard(model), findings);
    match dialect {
        Dialect::Anthropic => size::images(request, 600, true, findings),
        Dialect::OpenAiChat | Dialect::OpenAiResponses => {
            size::images(request, 1_500, false, findings)
        }
        Dialect::Gemini | Dialect::Ollama => {}
    }
}

use ctxkit_core::LlmError;

/// Anything shorter is a dummy, and hiding it would only garble messages.
const MIN_LEN: usize = 4;

/// The keys that a client holds, to be kept out of whatever it shows. It has no `Debug`.
#[derive(Clone, Default)]
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// Whether a header or a query parameter of this name holds a secret.
    pub(super) fn is_named(name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        ["key", "auth", "token", "secret", "cookie", "sig"].iter().any(|word| name.contains(word))
    }

    /// Adds a secret, or the last word of one such as `Bearer …`.
    pub(super) fn add(&mut self, secret: &str) {
        let secret = secret.split_whitespace().last().filter(|secret| secret.len() >= MIN_LEN);
        self.0.extend(secret.map(String::from));
        // One secret may hold another.
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    pub(super) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, secret| text.replace(secret, "[hidden]"))
    }

    /// Servers echo a key that they refuse.
    pub(super) fn hide_in(&self, mut error: LlmError) -> LlmError {
        if let LlmError::RateLimited { message, .. }
        | LlmError::Unavailable { message, .. }
        | LlmError::StaleReasoning(message)
        | LlmError::RefusedMedia(message)
        | LlmError::Rejected(message) = &mut error
        {
            *message = self.hide(message);
        }
        error
    }
}

//! Where the servers of this dialect differ.

use std::borrow::Cow;

use ctxkit_core::ModelId;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Dialect,
    known::{Facts, Host},
    name::Name,
};

/// What one server wants. It follows from the model's id alone, so that a message is encoded the
/// same in every request.
pub(super) struct Flavor {
    /// OpenAI's newer models refuse `max_tokens`, and many other servers know nothing else.
    pub(super) output_field: &'static str,
    /// The `reasoning_content` of a reply that has none. DeepSeek and Kimi want the field on every
    /// reply, and Kimi does not take it empty.
    pub(super) no_reasoning: Option<&'static str>,
    /// The `reasoning_effort` of a request with tools. Recent GPT models refuse tools unless it is
    /// `none`, which not all of them have.
    pub(super) effort_with_tools: Option<&'static str>,
    /// Mistral wants call ids of exactly nine letters or digits.
    short_ids: bool,
}

impl Flavor {
    pub(super) fn of(model: &ModelId) -> Self {
        let (provider, name) = (model.provider.to_lowercase(), model.name.to_lowercase());
        let mentions = |word| provider.contains(word) || name.contains(word);
        // A gateway's name for the model, such as `openai/gpt-5`, does not count: it translates.
        let is_openai = provider == Dialect::OpenAiChat.name()
            || (name.starts_with("gpt-") && !name.starts_with("gpt-oss"))
            || matches!(name.as_bytes(), [b'o', b'0'..=b'9', ..]);
        let skips_reasoning = is_openai
            && Name::new(&name).is_recent_gpt()
            && Facts::of(&name, Host::Maker).can_skip_reasoning;
        let no_reasoning = if provider.contains("groq.com") || provider.contains("cerebras.ai") {
            // They serve those models too, and refuse every field that they do not know.
            None
        } else if mentions("deepseek") {
            Some("")
        } else {
            (mentions("kimi") || mentions("moonshot")).then_some(" ")
        };
        Self {
            output_field: if is_openai { "max_completion_tokens" } else { "max_tokens" },
            no_reasoning,
            effort_with_tools: skips_reasoning.then_some("none"),
            short_ids: ["mistral", "devstral", "codestral"].into_iter().any(mentions),
        }
    }

    /// A call's id as it is sent. It can carry meaning, so it changes only if it would be refused.
    pub(super) fn id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        if !self.short_ids || (id.len() == 9 && id.bytes().all(|b| b.is_ascii_alphanumeric())) {
            return id.into();
        }
        let hash = xxh3_64(id.as_bytes());
        (0..9).filter_map(|at| char::from_digit((hash / 36_u64.pow(at) % 36) as u32, 36)).collect()
    }
}

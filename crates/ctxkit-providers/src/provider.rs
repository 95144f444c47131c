//! The hosted providers that ctxkit knows by name: their hosts and the variables of their keys.

// Only the client reads the hosts.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

/// A company that serves models.
pub(crate) struct Provider {
    /// Its name in the model table.
    pub(crate) name: &'static str,
    /// The hosts of its API. Each stands for its subdomains too.
    hosts: &'static [&'static str],
    /// Where its own SDK or documentation looks for a key, in order.
    pub(crate) key_variables: &'static [&'static str],
}

const fn provider(
    name: &'static str,
    hosts: &'static [&'static str],
    key_variables: &'static [&'static str],
) -> Provider {
    Provider { name, hosts, key_variables }
}

/// Unlike `ANTHROPIC_API_KEY`, this one is sent as a bearer token.
pub(crate) const ANTHROPIC_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";

pub(crate) const ANTHROPIC: Provider =
    provider("anthropic", &["api.anthropic.com"], &["ANTHROPIC_API_KEY", ANTHROPIC_TOKEN]);
pub(crate) const OPENAI: Provider = provider("openai", &["api.openai.com"], &["OPENAI_API_KEY"]);
pub(crate) const GEMINI: Provider = provider(
    "gemini",
    &["generativelanguage.googleapis.com", "aiplatform.googleapis.com"],
    &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
);
pub(crate) const OLLAMA: Provider = provider("ollama", &["ollama.com"], &["OLLAMA_API_KEY"]);

const ALL: &[Provider] = &[
    ANTHROPIC,
    OPENAI,
    GEMINI,
    OLLAMA,
    provider("cerebras", &["api.cerebras.ai"], &["CEREBRAS_API_KEY"]),
    provider(
        "dashscope",
        &["dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"],
        &["DASHSCOPE_API_KEY"],
    ),
    provider("deepseek", &["api.deepseek.com"], &["DEEPSEEK_API_KEY"]),
    provider("groq", &["api.groq.com"], &["GROQ_API_KEY"]),
    provider("minimax", &["api.minimax.io"], &["MINIMAX_API_KEY"]),
    provider("mistral", &["api.mistral.ai"], &["MISTRAL_API_KEY"]),
    provider("moonshot", &["api.moonshot.ai", "api.moonshot.cn"], &["MOONSHOT_API_KEY"]),
    provider("openrouter", &["openrouter.ai"], &["OPENROUTER_API_KEY"]),
    provider("together_ai", &["api.together.xyz", "api.together.ai"], &["TOGETHER_API_KEY"]),
    provider("xai", &["api.x.ai"], &["XAI_API_KEY"]),
    provider("zai", &["api.z.ai"], &["ZAI_API_KEY"]),
];

impl Provider {
    /// The provider that owns `host`, which is in lower case.
    pub(crate) fn at(host: &str) -> Option<&'static Self> {
        let is_under = |own: &&str| {
            host.strip_suffix(own).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        ALL.iter().find(|provider| provider.hosts.iter().any(is_under))
    }
}

/// Every environment variable from which a client may read a provider's key.
///
/// Keep these from the commands and servers that an agent starts.
///
/// ```
/// let mut command = std::process::Command::new("make");
/// for name in ctxkit_providers::key_variables() {
///     command.env_remove(name);
/// }
/// ```
pub fn key_variables() -> impl Iterator<Item = &'static str> + Clone {
    ALL.iter().flat_map(|provider| provider.key_variables).copied()
}

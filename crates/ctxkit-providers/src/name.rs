//! What a model's name says, however a gateway or a cloud spells it.

/// A model's name in the table's spelling: in lower case, with dashes for dots, and without what a
/// gateway or a cloud put around it. `us.anthropic.claude-opus-5-5-v1:0` and
/// `anthropic/claude-opus-5.5:online` both give `claude-opus-5-5`.
pub(crate) struct Name(String);

impl Name {
    pub(crate) fn new(spelled: &str) -> Self {
        let spelled = spelled.trim().to_ascii_lowercase();
        let whole = spelled.trim_start_matches("ft:");
        let mut name = whole.rsplit('/').next().unwrap_or(whole);
        // Bedrock's region and maker, as in `us.anthropic.`
        while let Some((label, rest)) = name.split_once('.')
            && !label.contains(|c: char| c.is_ascii_digit())
        {
            name = rest;
        }
        // After a bare name, a colon starts one of Ollama's tags, which names another model.
        if name.len() < spelled.len() {
            name = name.split(':').next().unwrap_or(name);
        }
        name = name.split(['@', '[']).next().unwrap_or(name);
        for prefix in ["databricks-", "anthropic-", "openai-"] {
            name = name.strip_prefix(prefix).unwrap_or(name);
        }
        if name.starts_with("claude-") {
            name = name.trim_end_matches("-v1").trim_end_matches("-v2");
        }
        Self(name.replace('.', "-"))
    }

    /// The spellings under which the table may have this model, the most exact first.
    pub(crate) fn spellings(&self) -> [String; 3] {
        let is_date =
            |rest: &str| rest.len() >= 6 && rest.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        let undated = match self.0.rsplit_once("-20") {
            Some((base, date)) if is_date(date) => base,
            _ => self.0.trim_end_matches("-latest"),
        };
        [self.0.clone(), undated.into(), format!("{undated}-latest")]
    }

    pub(crate) fn contains(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    /// The major and minor version, if the model is of this family, such as `gpt`.
    pub(crate) fn version(&self, family: &str) -> Option<(u8, u8)> {
        let rest = self.0.strip_prefix(family)?.strip_prefix('-')?;
        // Longer numbers are dates, or Azure's `35` for 3.5.
        let number = |word: &str| word.parse().ok().filter(|number| *number < 20);
        let mut numbers = rest.split('-').map(number).peekable();
        // Claude's tier, such as `opus`, comes before its version.
        numbers.next_if(|first| first.is_none() && family == "claude");
        Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
    }

    /// Whether this is GPT-5.6 or later, which changed how prompts are cached and tools are used.
    pub(crate) fn is_recent_gpt(&self) -> bool {
        self.version("gpt").is_some_and(|version| version >= (5, 6))
    }
}

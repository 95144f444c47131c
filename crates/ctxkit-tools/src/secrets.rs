//! Decides which environment variables are kept from child processes and from the model.

use std::{
    cmp::Reverse,
    env,
    ffi::{OsStr, OsString},
    process::Command,
    sync::Arc,
};

use ctxkit_core::{Access, Content, Target, Tool, ToolContext, ToolOutput, ToolSpec, async_trait};

/// The variables that hold a model provider's key.
const PROVIDER_KEYS: &str = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CEREBRAS_API_KEY \
    DASHSCOPE_API_KEY DEEPSEEK_API_KEY GEMINI_API_KEY GOOGLE_API_KEY GROQ_API_KEY MINIMAX_API_KEY \
    MISTRAL_API_KEY MOONSHOT_API_KEY OLLAMA_API_KEY OPENAI_API_KEY OPENROUTER_API_KEY \
    TOGETHER_API_KEY XAI_API_KEY ZAI_API_KEY";
/// A name looks like a secret's if one of its words ends so, as `PGPASSWORD` does.
const SECRET_ENDINGS: &str =
    "CREDENTIAL CREDENTIALS KEY KEYS PASSPHRASE PASSWD PASSWORD SECRET SECRETS TOKEN";
/// It also does if it has one of these words, which are too short to be taken as endings.
const SECRET_WORDS: &str = "AUTH BEARER COOKIE CREDS DSN JWT PASS PAT PW PWD SSHPASS WEBHOOK";
/// A name whose last word is one of these says where a secret is, and holds none.
const PLACE_WORDS: &str = "DIR FILE PATH SOCK";
/// A shorter value would also match ordinary text, and so would a short word such as `postgres`.
const MIN_VALUE_BYTES: usize = 8;
const MIN_WORD_BYTES: usize = 10;

/// The environment variables that a child process does not get and that a model does not see.
///
/// By default these are all that look like secrets: by a name such as `AWS_SECRET_ACCESS_KEY` or
/// `NPM_TOKEN`, or by a value that is a private key or a URL with a password. If such a value
/// turns up in a tool's output all the same, `[NAME withheld]` takes its place.
///
/// This prevents accidents. It is no sandbox: a command can still read the user's files, and can
/// print a secret in an encoding that is not recognised.
///
/// ```
/// let secrets = ctxkit_tools::Secrets::new().passing(["NPM_TOKEN"]).hiding(["LICENCE_CODE"]);
/// let mut git = std::process::Command::new("git");
/// secrets.withhold(&mut git);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Secrets {
    passed: Vec<OsString>,
    hidden: Vec<OsString>,
}

impl Secrets {
    /// Holds back every variable that looks like a secret.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives these variables to child processes, although they look like secrets.
    ///
    /// A model provider's key, such as `OPENAI_API_KEY`, cannot be passed, and neither can a
    /// variable given to [`hiding`](Self::hiding).
    pub fn passing(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.passed.extend(names.into_iter().map(Into::into));
        self
    }

    /// Holds back these variables too, whatever they look like.
    pub fn hiding(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.hidden.extend(names.into_iter().map(Into::into));
        self
    }

    /// Removes the variables that are held back from the environment that `command` inherits.
    pub fn withhold(&self, command: &mut Command) {
        for (name, _) in self.held_back() {
            command.env_remove(name);
        }
    }

    /// The variables that a settings file may ask for by name, as in `${DB_PASSWORD}`. That is the
    /// whole environment but the providers' keys and the hidden variables.
    pub fn nameable(&self) -> impl Iterator<Item = (String, String)> {
        env::vars_os()
            .filter(|(name, _)| !self.is_barred(name))
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
    }

    /// The variables that are not held back. Give only these to settings that the user did not
    /// write, such as those of a project's skills.
    pub fn inherited(&self) -> impl Iterator<Item = (String, String)> {
        let held: Vec<_> = self.held_back().map(|(name, _)| name).collect();
        self.nameable().filter(move |(name, _)| !held.iter().any(|it| it == name.as_str()))
    }

    /// Replaces each value that is held back with `[NAME withheld]`.
    ///
    /// A value of under eight bytes, or a short word, is replaced only after `NAME=`.
    pub fn redact(&self, text: &str) -> String {
        redact(text, self.held_back())
    }

    /// Wraps a tool so that its output is [redacted](Self::redact). The shell and MCP tools do
    /// that themselves.
    ///
    /// A call that could write is refused if its arguments hold a placeholder, since it would put
    /// the placeholder where the secret was.
    pub fn guard(&self, tool: Arc<dyn Tool>) -> Arc<dyn Tool> {
        Arc::new(Guarded { tool, secrets: self.clone() })
    }

    /// Whether the host asked for the variable `name` to reach child processes, and it may.
    pub(crate) fn passes(&self, name: &OsStr) -> bool {
        self.passed.iter().any(|passed| passed == name) && !self.is_barred(name)
    }

    pub(crate) fn redact_output(&self, mut output: ToolOutput) -> ToolOutput {
        let held: Vec<_> = self.held_back().collect();
        for content in &mut output.content {
            if let Content::Text(text) = content {
                *text = redact(text, held.iter().cloned()).into();
            }
        }
        output
    }

    fn placeholder_in(&self, text: &str) -> Option<String> {
        self.held_back().map(|(name, _)| placeholder(&name)).find(|it| text.contains(it))
    }

    fn is_barred(&self, name: &OsStr) -> bool {
        let hidden = self.hidden.iter().map(OsString::as_os_str);
        hidden
            .chain(PROVIDER_KEYS.split(' ').map(OsStr::new))
            .any(|it| it.eq_ignore_ascii_case(name))
    }

    fn held_back(&self) -> impl Iterator<Item = (OsString, OsString)> {
        env::vars_os().filter(|(name, value)| {
            let is_secret = looks_secret(&name.to_string_lossy(), &value.to_string_lossy());
            self.is_barred(name) || is_secret && !self.passes(name)
        })
    }
}

fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let is_secret_word = |word: &str| {
        is_in(SECRET_WORDS, word) || SECRET_ENDINGS.split(' ').any(|end| word.ends_with(end))
    };
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic());
    // Git fails without its `GIT_CONFIG_KEY_n`, which hold the names of settings.
    let is_harmless = name == "PWD"
        || name.starts_with("GIT_CONFIG_KEY_")
        || words.clone().next_back().is_some_and(|last| is_in(PLACE_WORDS, last));
    !is_harmless && words.any(is_secret_word)
        || value.contains("PRIVATE KEY-----")
        || password_in_url(value).is_some()
}

fn password_in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split(['/', ' ']).next()?;
    let (_, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    Some(password).filter(|password| !password.is_empty())
}

fn placeholder(name: &OsStr) -> String {
    format!("[{} withheld]", name.display())
}

fn redact(text: &str, held: impl Iterator<Item = (OsString, OsString)>) -> String {
    let is_distinctive = |part: &&str| {
        let is_word = part.bytes().all(|byte| byte.is_ascii_lowercase());
        part.len() >= if is_word { MIN_WORD_BYTES } else { MIN_VALUE_BYTES }
    };
    let mut replacements = Vec::new();
    for (name, value) in held.filter(|(_, value)| !value.is_empty()) {
        let (value, placeholder) = (value.to_string_lossy(), placeholder(&name));
        let assigned = |value: &str| format!("{}={value}", name.display());
        replacements.push((assigned(&value), assigned(&placeholder)));
        // Line by line, a private key is also found where it is indented or quoted.
        let parts = value.lines().map(str::trim).chain(password_in_url(&value));
        let parts = parts.filter(is_distinctive);
        replacements.extend(parts.map(|part| (part.to_owned(), placeholder.clone())));
    }
    // One secret can be the start of another.
    replacements.sort_by_key(|(secret, _)| Reverse(secret.len()));
    replacements.retain(|(secret, _)| text.contains(secret));
    replacements.iter().fold(text.to_owned(), |text, (secret, shown)| text.replace(secret, shown))
}

struct Guarded {
    tool: Arc<dyn Tool>,
    secrets: Secrets,
}

#[async_trait]
impl Tool for Guarded {
    fn spec(&self) -> &ToolSpec {
        self.tool.spec()
    }

    fn access(&self) -> Access {
        self.tool.access()
    }

    fn needs_approver(&self) -> bool {
        self.tool.needs_approver()
    }

    fn target(&self, arguments: &str) -> Target {
        self.tool.target(arguments)
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        if let Some(placeholder) = self.secrets.placeholder_in(arguments)
            && self.target(arguments).access.contains(Access::Write)
        {
            return ToolOutput::error(format_args!(
                "{placeholder} stands for a secret that you are not shown, and writing it \
                     would destroy that secret: change only the text around it"
            ));
        }
        self.secrets.redact_output(self.tool.call(arguments, context).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_their_names_or_their_values() {
        let secret = "AWS_SECRET_ACCESS_KEY GITHUB_ENTERPRISE_TOKEN PGPASSWORD MYSQL_PWD \
            npm_config__authToken SENTRY_DSN API_KEY2 SLACK_WEBHOOK_URL";
        let plain = "PATH PWD OLDPWD SSH_AUTH_SOCK GIT_AUTHOR_NAME XAUTHORITY GIT_ASKPASS \
            TOKENIZERS_PARALLELISM MAX_TOKENS GIT_CONFIG_KEY_0 SSL_KEY_FILE KEYBOARD";
        secret.split(' ').for_each(|name| assert!(looks_secret(name, "x"), "{name}"));
        plain.split(' ').for_each(|name| assert!(!looks_secret(name, "x"), "{name}"));
        assert!(looks_secret("DATABASE_URL", "postgres://app:pw@db/app"));
        assert!(!looks_secret("DATABASE_URL", "postgres://app@db:5432/a:b@c"));
    }

    #[test]
    fn no_key_that_a_model_client_reads_can_be_passed() {
        let secrets = Secrets::new().passing(ctxkit_providers::key_variables());
        for name in ctxkit_providers::key_variables() {
            assert!(!secrets.passes(name.as_ref()), "{name}");
        }
    }

    #[test]
    fn values_are_replaced_but_common_words_are_not() {
        let held = [
            ("A", "sk-12345678"),
            ("B", "sk-12345678-more"),
            ("C", "postgres"),
            ("D", "redis://:p4ssw0rd!@db"),
            ("E", "first-line-1\nsecond-line-2"),
            ("F", ""),
        ];
        let text = r"sk-12345678-more sk-12345678 C=postgres postgres p4ssw0rd! \nsecond-line-2 F=";
        assert_eq!(
            redact(text, held.into_iter().map(|(name, value)| (name.into(), value.into()))),
            r"[B withheld] [A withheld] C=[C withheld] postgres [D withheld] \n[E withheld] F="
        );
    }
}

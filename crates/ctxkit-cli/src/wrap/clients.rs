//! How each known agent is told of the proxy and its `recall` tool, without a change to any file of
//! the user's.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context as _;
use ctxkit_providers::Dialect;
use ctxkit_proxy::PageAccess;
use serde_json::{Value, json};

/// The variables from which SDKs read a base URL. Of two for one API, the later is preferred.
pub(super) const BASE_URLS: [(&str, Dialect); 5] = [
    ("ANTHROPIC_API_BASE", Dialect::Anthropic),
    ("ANTHROPIC_BASE_URL", Dialect::Anthropic),
    ("OPENAI_API_BASE", Dialect::OpenAiChat),
    ("OPENAI_BASE_URL", Dialect::OpenAiChat),
    ("GOOGLE_GEMINI_BASE_URL", Dialect::Gemini),
];

/// The token is never an argument, since every user of the machine can read those.
const TOKEN_VARIABLE: &str = "CTXKIT_MCP_TOKEN";

pub(super) struct Address {
    pub(super) url: String,
    pub(super) token: String,
    /// What a base URL for OpenAI's APIs ends with.
    pub(super) openai_path: &'static str,
}

impl Address {
    fn base_url(&self, dialect: Dialect) -> String {
        match dialect {
            Dialect::Anthropic | Dialect::Gemini => self.url.clone(),
            _ => format!("{}{}", self.url, self.openai_path),
        }
    }

    fn mcp_url(&self) -> String {
        format!("{}/ctxkit/mcp", self.url)
    }

    /// The entry for the proxy in a list of MCP servers.
    fn mcp_server(&self, kind: &str) -> Value {
        json!({ "type": kind, "url": self.mcp_url(), "headers": { PageAccess::HEADER: self.token } })
    }
}

/// Gives `command` its environment and all its arguments. Any file that it needs goes in `scratch`.
pub(super) fn point(
    command: &mut Command,
    proxy: &Address,
    arguments: &[OsString],
    scratch: &Path,
) -> anyhow::Result<()> {
    for (variable, dialect) in BASE_URLS {
        command.env(variable, proxy.base_url(dialect));
    }
    command.env("CTXKIT_MCP_URL", proxy.mcp_url()).env(TOKEN_VARIABLE, &proxy.token);
    // A company's web proxy cannot reach this machine's loopback.
    let exempt = ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| env::var(name).ok());
    let exempt = match exempt.as_deref() {
        None | Some("") => "127.0.0.1".into(),
        Some("*") => "*".into(),
        Some(hosts) => format!("{hosts},127.0.0.1"),
    };
    command.env("no_proxy", &exempt).env("NO_PROXY", &exempt);

    let name = Path::new(command.get_program()).file_stem().and_then(|name| name.to_str());
    let options = match name.unwrap_or_default() {
        "claude" => claude_code(command, proxy, scratch)?,
        "codex" => codex(proxy),
        "opencode" => opencode(command, proxy)?,
        "pi" => pi(proxy, scratch)?,
        // Gemini CLI needs only its variable. It takes MCP servers from no file that we could write.
        _ => Vec::new(),
    };
    command.args(options).args(arguments);
    Ok(())
}

fn claude_code(
    command: &mut Command,
    proxy: &Address,
    scratch: &Path,
) -> anyhow::Result<Vec<String>> {
    // Behind a custom base URL it would otherwise put every tool's definition into each request.
    if env::var_os("ENABLE_TOOL_SEARCH").is_none() {
        command.env("ENABLE_TOOL_SEARCH", "true");
    }
    let config = json!({ "mcpServers": { "ctxkit": proxy.mcp_server("http") } });
    Ok(vec![format!("--mcp-config={}", write(scratch, "mcp.json", &config.to_string())?.display())])
}

fn codex(proxy: &Address) -> Vec<String> {
    let settings = [
        ("openai_base_url", json!(proxy.base_url(Dialect::OpenAiResponses))),
        ("mcp_servers.ctxkit.url", json!(proxy.mcp_url())),
        (
            &format!("mcp_servers.ctxkit.env_http_headers.{}", PageAccess::HEADER),
            json!(TOKEN_VARIABLE),
        ),
        // Otherwise the model learns of the tool only if it searches for it.
        ("mcp_servers.ctxkit.omit_tools_from", json!(["deferred", "code_mode"])),
    ];
    settings.map(|(name, value)| format!("--config={name}={value}")).into()
}

fn opencode(command: &mut Command, proxy: &Address) -> anyhow::Result<Vec<String>> {
    const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
    let at = |path: &str| json!({ "options": { "baseURL": format!("{}{path}", proxy.url) } });
    let config = json!({
        "provider": { "anthropic": at("/v1"), "openai": at(proxy.openai_path), "google": at("/v1beta") },
        "mcp": { "ctxkit": proxy.mcp_server("remote") },
    });
    command.env(VARIABLE, merged(env::var(VARIABLE).ok(), config).context(VARIABLE)?);
    Ok(Vec::new())
}

fn pi(proxy: &Address, scratch: &Path) -> anyhow::Result<Vec<String>> {
    let providers = [("anthropic", ""), ("openai", proxy.openai_path), ("google", "/v1beta")].map(
        |(name, path)| {
            format!("pi.registerProvider('{name}', {{ baseUrl: '{}{path}' }});", proxy.url)
        },
    );
    let mut server = proxy.mcp_server("http");
    server["exposure"] = "direct".into();
    let extension = format!(
        "export default (pi) => {{ {} pi.registerMcpServer?.('ctxkit', {server}); }};",
        providers.join(" ")
    );
    Ok(vec!["--extension".into(), write(scratch, "ctxkit.js", &extension)?.display().to_string()])
}

/// The user's settings, if there are any, with ours laid over them.
fn merged(own: Option<String>, ours: Value) -> serde_json::Result<String> {
    fn merge(under: &mut Value, over: Value) {
        match (under, over) {
            (Value::Object(under), Value::Object(over)) => {
                for (name, value) in over {
                    merge(under.entry(name).or_insert(Value::Null), value);
                }
            }
            (under, over) => *under = over,
        }
    }
    let own = own.filter(|text| !text.trim().is_empty());
    let mut settings = own.map_or(Ok(Value::Null), |text| serde_json::from_str(&text))?;
    merge(&mut settings, ours);
    Ok(settings.to_string())
}

/// Writes a file that only the user can read, since it may hold the token.
fn write(scratch: &Path, name: &str, text: &str) -> anyhow::Result<PathBuf> {
    let (path, file) = (scratch.join(name), tempfile::NamedTempFile::new_in(scratch)?);
    fs::write(&file, text)?;
    file.persist(&path)?;
    Ok(path)
}

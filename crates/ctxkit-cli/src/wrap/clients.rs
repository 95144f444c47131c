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
use ctxkit_proxy::Access;
use serde_json::{Value, json};

/// The variables from which SDKs read a base URL, each with its API and the path that it ends with.
pub(super) const BASE_URLS: [(&str, Dialect, &str); 5] = [
    ("ANTHROPIC_API_BASE", Dialect::Anthropic, ""),
    ("ANTHROPIC_BASE_URL", Dialect::Anthropic, ""),
    ("OPENAI_API_BASE", Dialect::OpenAiChat, "/v1"),
    ("OPENAI_BASE_URL", Dialect::OpenAiChat, "/v1"),
    ("GOOGLE_GEMINI_BASE_URL", Dialect::Gemini, ""),
];

/// The token is never an argument, since every user of the machine can read those.
const TOKEN_VARIABLE: &str = "CTXKIT_MCP_TOKEN";

pub(super) struct Address {
    pub(super) url: String,
    pub(super) token: String,
}

impl Address {
    fn mcp_url(&self) -> String {
        format!("{}/ctxkit/mcp", self.url)
    }

    /// The entry for the proxy in a list of MCP servers.
    fn mcp_server(&self, kind: &str) -> Value {
        json!({ "type": kind, "url": self.mcp_url(), "headers": { Access::HEADER: self.token } })
    }
}

/// Gives `command` its environment and all its arguments. Any file that it needs goes in `scratch`.
pub(super) fn point(
    command: &mut Command,
    proxy: &Address,
    arguments: &[OsString],
    scratch: &Path,
) -> anyhow::Result<()> {
    for (variable, _, path) in BASE_URLS {
        command.env(variable, format!("{}{path}", proxy.url));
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
        "gemini" => gemini_cli(command, proxy, scratch)?,
        "opencode" => opencode(command, proxy)?,
        "pi" => pi(proxy, scratch)?,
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
        ("openai_base_url".into(), format!("{}/v1", proxy.url)),
        ("mcp_servers.ctxkit.url".into(), proxy.mcp_url()),
        (format!("mcp_servers.ctxkit.env_http_headers.{}", Access::HEADER), TOKEN_VARIABLE.into()),
    ];
    settings.map(|(name, value)| format!("--config={name}={}", json!(value))).into()
}

fn gemini_cli(
    command: &mut Command,
    proxy: &Address,
    scratch: &Path,
) -> anyhow::Result<Vec<String>> {
    // This is the weakest layer of its settings. It replaces the machine's own, so it holds those.
    const VARIABLE: &str = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH";
    let folder = match env::consts::OS {
        "macos" => "/Library/Application Support/GeminiCli",
        "windows" => r"C:\ProgramData\gemini-cli",
        _ => "/etc/gemini-cli",
    };
    let own =
        env::var_os(VARIABLE).map_or(Path::new(folder).join("system-defaults.json"), PathBuf::from);
    let text = own.exists().then(|| crate::input::read(&own)).transpose()?;
    let mut server = proxy.mcp_server("http");
    server["trust"] = true.into();
    let settings = merged(text, json!({ "mcpServers": { "ctxkit": server } }));
    let settings = settings.with_context(|| own.display().to_string())?;
    command.env(VARIABLE, write(scratch, "system-defaults.json", &settings)?);
    Ok(Vec::new())
}

fn opencode(command: &mut Command, proxy: &Address) -> anyhow::Result<Vec<String>> {
    const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
    let at = |path: &str| json!({ "options": { "baseURL": format!("{}{path}", proxy.url) } });
    let config = json!({
        "provider": { "anthropic": at("/v1"), "openai": at("/v1"), "google": at("/v1beta") },
        "mcp": { "ctxkit": proxy.mcp_server("remote") },
    });
    command.env(VARIABLE, merged(env::var(VARIABLE).ok(), config).context(VARIABLE)?);
    Ok(Vec::new())
}

fn pi(proxy: &Address, scratch: &Path) -> anyhow::Result<Vec<String>> {
    let providers =
        [("anthropic", ""), ("openai", "/v1"), ("google", "/v1beta")].map(|(name, path)| {
            format!("pi.registerProvider('{name}', {{ baseUrl: '{}{path}' }});", proxy.url)
        });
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

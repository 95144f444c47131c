//! Makes a server of its settings in an `mcp.json`.

use std::path::Path;

use ctxkit_assemble::{McpConfig, McpTransport};

use super::{McpError, McpServer};

impl McpServer {
    /// The server that `config` describes.
    ///
    /// A program starts in `root`, or in the `cwd` of its settings, which is relative to `root`.
    /// `variable` gives the value of each `${NAME}` or `${env:NAME}` in the settings, and
    /// `${workspaceFolder}` is `root`.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), ctxkit_tools::McpError> {
    /// use ctxkit_assemble::McpConfig;
    /// use ctxkit_tools::McpServer;
    ///
    /// for config in McpConfig::read(".mcp.json").items {
    ///     let connection = McpServer::from_config(&config, ".", |_| None)?.connect().await?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If a variable has no value, and no default as in `${NAME:-default}`.
    pub fn from_config(
        config: &McpConfig,
        root: impl AsRef<Path>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, McpError> {
        let root = root.as_ref();
        let failed = |cause| McpError::Start { server: config.name.clone(), cause };
        let value = |name: &str| match name {
            "workspaceFolder" => Some(std::path::absolute(root).ok()?.display().to_string()),
            name => variable(name.strip_prefix("env:").unwrap_or(name)),
        };
        let expanded = |text: &String| expand(text, value).map_err(failed);
        let mut server = match &config.transport {
            McpTransport::Stdio { command, args, env, cwd, .. } => {
                let args: Vec<_> = args.iter().map(expanded).collect::<Result<_, _>>()?;
                let cwd = cwd.as_ref().map(expanded).transpose()?.unwrap_or_default();
                let mut server = Self::stdio(&config.name, expanded(command)?, args);
                for (name, value) in env {
                    server = server.with_env(name, expanded(value)?);
                }
                server.with_folder(root.join(cwd))
            }
            McpTransport::Http { url, headers, .. } => {
                let mut server = Self::http(&config.name, expanded(url)?);
                for (name, value) in headers {
                    server = server.with_header(name, expanded(value)?);
                }
                server
            }
            _ => return Err(failed("its transport is not supported".into())),
        };
        server.include.clone_from(&config.include_tools);
        server.exclude.clone_from(&config.exclude_tools);
        server.timeout = config.timeout.unwrap_or(server.timeout);
        Ok(server)
    }
}

/// Replaces each `${NAME}` and `${NAME:-default}` in `text`.
fn expand(text: &str, value: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
        let missing = || format!("it needs the variable `{name}`, which the host does not give");
        expanded.extend([before, &value(name).or(default.map(Into::into)).ok_or_else(missing)?]);
        rest = after;
    }
    Ok(expanded + rest)
}

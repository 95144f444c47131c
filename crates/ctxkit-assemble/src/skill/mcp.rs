//! The settings of MCP servers, in the `mcp.json` format that most agents and editors share.

use std::{collections::BTreeMap, path::Path, time::Duration};

use jsonc_parser::ParseOptions;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    Diagnostic, DiskFiles, Found, Trust, Workspace, front_matter::FrontMatter, place::Place,
};

const FRONT_MATTER_KEY: &str = "mcpServers";
/// Keys of other programs that can be passed over without a word, [`normalized`].
const HARMLESS: [&str; 6] = ["alwaysallow", "autoapprove", "description", "name", "trust", "type"];
/// Some programs write `timeout` in seconds, up to an hour, and others in milliseconds.
const MIN_MILLISECONDS: f64 = 1_000.0;
const MAX_SECONDS: f64 = 3_600.0;

/// The settings of one MCP server. Values are as written: no variable is expanded.
///
/// Nothing in this crate starts a server. `ctxkit-tools` does that.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct McpConfig {
    /// Its name in the file.
    pub name: String,
    /// How to reach it.
    pub transport: McpTransport,
    /// The names or globs of the tools to offer. `None` is all of them.
    pub include_tools: Option<Vec<String>>,
    /// The names or globs of the tools never to offer, even if they are included.
    pub exclude_tools: Vec<String>,
    /// How long it may take to start, or to answer a call.
    pub timeout: Option<Duration>,
}

/// How to reach an [`McpConfig`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum McpTransport {
    /// A program that speaks on its standard input and output.
    #[non_exhaustive]
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Variables to add to its environment.
        env: BTreeMap<String, String>,
        /// The folder to start it in.
        cwd: Option<String>,
    },
    /// A server that is already running.
    #[non_exhaustive]
    Http {
        /// Its address.
        url: String,
        /// Headers for each request.
        headers: BTreeMap<String, String>,
    },
}

impl McpConfig {
    /// Reads the servers of an `mcp.json` that is not a skill's. Disabled ones are left out.
    ///
    /// The file names programs to run, so read only one that the user trusts. If it is missing or
    /// broken, or a server in it is, the cause is in [`Found::unread`].
    ///
    /// ```no_run
    /// let found = ctxkit_assemble::McpConfig::read(".mcp.json");
    /// for problem in &found.diagnostics {
    ///     eprintln!("{problem}");
    /// }
    /// ```
    pub fn read(path: impl AsRef<Path>) -> Found<Self> {
        let path = path.as_ref();
        let mut reader = Reader::default();
        let value = place_of(path).and_then(|place| read(&place, &mut reader.warnings));
        let items = reader.servers(value, &path.display().to_string());
        for diagnostic in reader.skipped.iter_mut().chain(&mut reader.warnings) {
            diagnostic.path = path.display().to_string();
        }
        Found::new(items, reader.skipped, reader.warnings)
    }
}

/// The place of a file that the user named, which may be a link to anywhere.
fn place_of(path: &Path) -> Result<Place, Diagnostic> {
    let failed = |error| Diagnostic::new(path.display(), error);
    let real = path.canonicalize().map_err(failed)?;
    let files = DiskFiles::new(real.parent().unwrap_or(&real)).map_err(failed)?;
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    Ok(Workspace::new(files, Trust::Trusted).root.join(&name))
}

/// The servers of the skill in `file`: those in its front matter, or else those in its `mcp.json`.
pub(super) fn servers(
    file: &Place,
    front: &FrontMatter,
    problems: &mut Vec<Diagnostic>,
) -> Vec<McpConfig> {
    let bundled = file.parent().join("mcp.json");
    let (place, value) = match front.get(FRONT_MATTER_KEY) {
        Some(inline) => {
            if bundled.probe() != Ok(None) {
                problems
                    .push(bundled.problem(format!("skipped: the skill has `{FRONT_MATTER_KEY}`")));
            }
            (file, Ok(inline.clone()))
        }
        None if bundled.probe() == Ok(None) => return Vec::new(),
        None => (&bundled, read(&bundled, problems)),
    };
    let mut reader = Reader::default();
    let servers = reader.servers(value, &place.to_string());
    problems.extend(reader.skipped.into_iter().chain(reader.warnings));
    servers
}

/// The part of a file that holds its servers. Editors allow comments and trailing commas there.
fn read(place: &Place, warnings: &mut Vec<Diagnostic>) -> Result<Value, Diagnostic> {
    place.file()?;
    let text = place.read(warnings)?.text;
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let mut value: Value =
        jsonc_parser::parse_to_serde_value(&text, &options).map_err(|error| {
            place.problem(format!("invalid JSON: {}", error.kind())).at(error.line_display())
        })?;
    // VS Code's settings have `servers` under `mcp`.
    for wrappers in [&["mcp"][..], &["mcpservers", "servers"]] {
        let is_server = |it: &Value| ["command", "url"].iter().any(|key| it[key].is_string());
        let fields = value.as_object().into_iter().flatten();
        let mut wrapped =
            fields.filter(|(key, it)| wrappers.contains(&&*normalized(key)) && !is_server(it));
        let Some((_, servers)) = wrapped.next() else { continue };
        warnings.extend(wrapped.map(|(key, _)| {
            place.problem(format!("`{key}` is ignored: the servers are under another key"))
        }));
        value = servers.clone();
    }
    Ok(value)
}

#[derive(Default)]
struct Reader {
    skipped: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Reader {
    fn servers(&mut self, value: Result<Value, Diagnostic>, path: &str) -> Vec<McpConfig> {
        let entries = match value {
            Ok(Value::Object(entries)) => entries,
            Ok(Value::Null) => Map::new(),
            other => {
                let wrong =
                    || Diagnostic::new(path, "MCP servers are an object with a key for each");
                self.skipped.push(other.err().unwrap_or_else(wrong));
                Map::new()
            }
        };
        let mut servers = Vec::new();
        for (name, value) in entries.into_iter().filter(|(name, _)| name != "$schema") {
            let about = |text| Diagnostic::new(path, format!("the server `{name}` {text}"));
            let mut warn = |text| self.warnings.push(about(text));
            match Fields::new(value).and_then(|fields| fields.server(&name, &mut warn)) {
                Ok(server) => servers.extend(server),
                Err(cause) => self.skipped.push(about(format!("is skipped: {cause}"))),
            }
        }
        servers
    }
}

/// The settings of one server that are not read yet.
struct Fields(Map<String, Value>);

impl Fields {
    fn new(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err("its settings are not an object".into()),
        }
    }

    /// The server, unless it is disabled.
    fn server(
        mut self,
        name: &str,
        warn: &mut impl FnMut(String),
    ) -> Result<Option<McpConfig>, String> {
        if self.take(&["disabled"])? == Some(true) || self.take(&["enabled"])? == Some(false) {
            return Ok(None);
        }
        let server = McpConfig {
            name: name.into(),
            transport: self.transport()?,
            include_tools: self.take(&["includetools", "enabledtools"])?,
            exclude_tools: self.take(&["excludetools", "disabledtools"])?.unwrap_or_default(),
            timeout: self.take(&["timeout"])?.map(|value| duration(value, warn)).transpose()?,
        };
        for key in self.0.keys().filter(|key| !HARMLESS.contains(&&*normalized(key))) {
            warn(format!("has the setting `{key}`, which is ignored"));
        }
        Ok(Some(server))
    }

    fn transport(&mut self) -> Result<McpTransport, String> {
        match (self.text(&["command"])?, self.text(&["url", "httpurl", "serverurl"])?) {
            (Some(command), None) => {
                let args: Vec<Value> = self.take(&["args"])?.unwrap_or_default();
                let args = args.into_iter().map(unquoted).collect();
                let (env, cwd) = (self.texts("env")?, self.text(&["cwd"])?);
                Ok(McpTransport::Stdio { command, args, env, cwd })
            }
            (None, Some(url)) => Ok(McpTransport::Http { url, headers: self.texts("headers")? }),
            _ => Err("it needs either `command` or `url`".into()),
        }
    }

    /// Removes and reads the setting with one of these [`normalized`] names.
    fn take<T: DeserializeOwned>(&mut self, names: &[&str]) -> Result<Option<T>, String> {
        let key = self.0.keys().find(|key| names.contains(&&*normalized(key))).cloned();
        let Some((key, value)) = key.and_then(|key| self.0.remove_entry(&key)) else {
            return Ok(None);
        };
        serde_json::from_value(value).map_err(|error| format!("`{key}`: {error}"))
    }

    fn text(&mut self, names: &[&str]) -> Result<Option<String>, String> {
        let text: Option<String> = self.take(names)?;
        Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
    }

    fn texts(&mut self, name: &str) -> Result<BTreeMap<String, String>, String> {
        let values: Map<String, Value> = self.take(&[name])?.unwrap_or_default();
        let given = values.into_iter().filter(|(_, value)| !value.is_null());
        Ok(given.map(|(name, value)| (name, unquoted(value))).collect())
    }
}

/// `includeTools`, `include_tools` and `Include-Tools` are one key.
fn normalized(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// A port or a flag is often written without quotes.
fn unquoted(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn duration(value: Value, warn: &mut impl FnMut(String)) -> Result<Duration, String> {
    let text = unquoted(value);
    let invalid = || format!("`timeout` must be a number above zero, and is `{text}`");
    let number: f64 = text.trim().parse().map_err(|_| invalid())?;
    if (MIN_MILLISECONDS..=MAX_SECONDS).contains(&number) {
        warn(format!(
            "has a `timeout` of {number}, which is read as milliseconds: for that many seconds, \
             write {number}000"
        ));
    }
    let seconds = if number < MIN_MILLISECONDS { number } else { number / 1_000.0 };
    let duration = Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
    duration.ok_or_else(invalid)
}

//! A server that runs as a child process.

use std::{ffi::OsString, io, process::Stdio, time::Duration};

use futures::{
    FutureExt as _,
    future::{BoxFuture, Shared},
};
use rmcp::{model::ServerJsonRpcMessage, transport::async_rw::DEFAULT_MAX_LINE_LENGTH};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader, DuplexStream},
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    sync::watch,
    time::timeout,
};

use super::McpServer;
use crate::process::{GRACE, Group};

/// How much of the end of a program's standard error is told.
const LAST_WORDS_BYTES: usize = 2_000;
/// How long the pipes of a program that has ended are read. Its children may hold them open.
const DRAIN: Duration = Duration::from_millis(500);
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR USER APPDATA COMSPEC \
    HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME \
    USERPROFILE";

/// Dropping this stops the program.
pub(super) struct Program {
    stop: watch::Sender<()>,
    /// Its exit status and its last words, once it has ended.
    ending: Shared<BoxFuture<'static, String>>,
}

impl Program {
    /// Starts the program, and returns the streams to read from it and write to it.
    pub(super) fn spawn(
        server: &McpServer,
        program: &OsString,
        arguments: &[OsString],
    ) -> io::Result<(Self, (DuplexStream, ChildStdin))> {
        let inherited = std::env::vars_os().filter(|(name, _)| {
            server.secrets.passes(name)
                || INHERITED.split(' ').any(|it| name.eq_ignore_ascii_case(it))
        });
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(inherited).envs(server.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &server.folder {
            let missing = |_| io::Error::other(format!("there is no folder {}", folder.display()));
            command.current_dir(folder.canonicalize().map_err(missing)?);
        }
        let mut group = Group::spawn(command)?;
        let (stdin, stdout, stderr) = group.pipes()?;
        let (messages, relayed) = tokio::io::duplex(64 * 1024);
        let (stop, stopped) = watch::channel(());
        let ending = tokio::spawn(supervise(group, stopped, relay(stdout, relayed), stderr));
        let ending = ending.map(Result::unwrap_or_default).boxed().shared();
        Ok((Self { stop, ending }, (messages, stdin)))
    }

    /// Gives it a moment to end by itself, then stops it, and says how it ended.
    pub(super) async fn end(&self) -> String {
        if timeout(GRACE, self.ending.clone()).await.is_err() {
            self.stop.send_replace(());
        }
        self.ending.clone().await
    }
}

/// Runs until the program has ended. `relaying` is then dropped, which closes the connection.
async fn supervise(
    mut group: Group,
    mut stopped: watch::Receiver<()>,
    relaying: impl Future<Output = ()>,
    stderr: ChildStderr,
) -> String {
    let mut last_words = Vec::with_capacity(8 * LAST_WORDS_BYTES);
    let status = {
        let reading = futures::future::join(relaying, read_tail(stderr, &mut last_words));
        let mut reading = std::pin::pin!(futures::future::maybe_done(reading));
        let running = async {
            tokio::select! {
                status = group.wait() => status,
                _ = stopped.changed() => group.stop().await,
            }
        };
        let mut running = std::pin::pin!(running);
        let status = tokio::select! {
            status = &mut running => status,
            () = &mut reading => running.await,
        };
        _ = timeout(DRAIN, reading).await;
        status.map_or_else(|error| error.to_string(), |status| status.to_string())
    };
    format!("({status})\n{}", String::from_utf8_lossy(&last_words).trim()).trim_end().to_owned()
}

/// Reads to the end, so that the program never blocks on a full pipe.
async fn read_tail(mut stderr: ChildStderr, kept: &mut Vec<u8>) {
    while let Ok(1..) = stderr.read_buf(kept).await {
        kept.drain(..kept.len().saturating_sub(LAST_WORDS_BYTES));
    }
}

/// Passes the program's lines on. The client would skip a reply that does not parse and leave its
/// call waiting, so such a reply is replaced with an error that names the cause.
async fn relay(stdout: ChildStdout, mut client: DuplexStream) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut stdout).take(DEFAULT_MAX_LINE_LENGTH as u64);
        let Ok(1..) = limited.read_until(b'\n', &mut line).await else { return };
        if let Some(error) = error_for(&line) {
            line = format!("{error}\n").into_bytes();
        }
        if client.write_all(&line).await.is_err() {
            return;
        }
    }
}

/// The error to deliver in place of `line`, if that is a broken reply. Servers also print logs.
fn error_for(line: &[u8]) -> Option<Value> {
    if !line.starts_with(b"{") || !line.ends_with(b"\n") {
        return None;
    }
    let error = serde_json::from_slice::<ServerJsonRpcMessage>(line).err()?;
    let text = String::from_utf8_lossy(line);
    let (id, cause) = match serde_json::from_slice::<Value>(line) {
        Ok(json) if json.get("jsonrpc").is_none() || json.get("method").is_some() => return None,
        Ok(json) => (json["id"].as_u64()?, error),
        Err(error) => (probable_id(&text)?, error),
    };
    let start = text[..text.floor_char_boundary(LAST_WORDS_BYTES)].trim_end();
    let message = format!("its reply does not parse ({cause}): {start}");
    Some(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32700, "message": message}}))
}

/// The id of a reply that is not JSON. Its result can hold ids too, but every SDK writes the
/// reply's own next to `jsonrpc`.
fn probable_id(text: &str) -> Option<u64> {
    let version = text.find("\"jsonrpc\"").filter(|_| !text.contains("\"method\""))?;
    let (at, key) = text.match_indices("\"id\":").min_by_key(|(at, _)| at.abs_diff(version))?;
    text[at + key.len()..].trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

//! `ctxkit wrap`: runs an agent through a proxy of its own.

mod clients;

use std::{env, ffi::OsString, net::Ipv4Addr, process::ExitStatus};

use anyhow::Context as _;
use clients::{Address, BASE_URLS};
use ctxkit_providers::Dialect;
use ctxkit_proxy::PageAccess;
use tokio::{
    net::TcpListener,
    process::{Child, Command},
};

use crate::{
    output::{self, Exit},
    serve::ProxyArgs,
    signals::Signals,
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    proxy: ProxyArgs,
    /// The agent's command, such as `codex`, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let (program, arguments) = args.command.split_first().context("name the agent's command")?;
    let token = uuid::Uuid::new_v4().simple().to_string();
    let mut builder = args.proxy.builder(None).await?.access(PageAccess::Owner(token.clone()));
    // An agent that was pointed at a gateway still reaches that gateway, and no one else gets its key.
    let mut openai_path = "/v1";
    for (variable, dialect) in BASE_URLS {
        if let Some(url) = env::var(variable).ok().filter(|url| !url.trim().is_empty()) {
            builder = builder.upstream_for(dialect, url);
            // Such a URL is all that comes before `/chat/completions`, with a version or without.
            if dialect == Dialect::OpenAiChat && args.proxy.upstream.is_none() {
                openai_path = "";
            }
        }
    }
    let (proxy, listener) = (builder.build()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?);
    let address = Address { url: format!("http://{}", listener.local_addr()?), token, openai_path };
    tokio::spawn(proxy.clone().serve(listener, std::future::pending()));

    let (mut command, scratch) = (Command::new(program), tempfile::tempdir()?);
    clients::point(command.as_std_mut(), &address, arguments, scratch.path())?;
    output::note(format_args!("the page is at {}/ctxkit/?token={}", address.url, address.token));
    let signals = Signals::watch()?;
    let child = command.spawn().map_err(|error| {
        output::note(format_args!("{} cannot be run: {error}", program.display()));
        // These are the statuses that a shell gives.
        Exit(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
    })?;
    let status = wait(child, signals).await?;

    // The agent had the terminal until now.
    let notices = proxy.notices();
    notices.iter().for_each(output::note);
    // A notice shows that the agent did reach the proxy.
    match proxy.totals() {
        totals if totals.requests > 0 || !notices.is_empty() => output::note(totals),
        _ => output::note("no request was managed: the agent may have a base URL of its own"),
    }
    match exit_status(status) {
        0 => Ok(()),
        status => Err(Exit(status).into()),
    }
}

async fn wait(mut child: Child, mut signals: Signals) -> std::io::Result<ExitStatus> {
    loop {
        tokio::select! {
            status = child.wait() => return status,
            signal = signals.next() => pass_on(signal, &child),
        }
    }
}

#[cfg(unix)]
fn pass_on(signal: i32, child: &Child) {
    use nix::{
        sys::signal::{Signal, kill},
        unistd::{Pid, getpgrp, tcgetpgrp},
    };
    let (Ok(signal), Some(id)) = (Signal::try_from(signal), child.id()) else { return };
    // A terminal sends its keys' signals to the agent too, and a second Ctrl-C would mean more.
    let terminal = std::fs::File::open("/dev/tty");
    let is_in_front = terminal.is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()));
    if !(is_in_front && matches!(signal, Signal::SIGINT | Signal::SIGQUIT)) {
        // If the agent has just ended, there is nothing left to do.
        let _ = kill(Pid::from_raw(id.cast_signed()), signal);
    }
}

/// The console sends Ctrl-C to the agent itself.
#[cfg(not(unix))]
fn pass_on(_: i32, _: &Child) {}

/// The status as a shell reports it.
fn exit_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return u8::try_from(128 + signal).unwrap_or(u8::MAX);
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}

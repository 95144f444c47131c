//! `ctxkit serve`: runs the proxy.

use std::{net::IpAddr, time::Duration};

use anyhow::Context as _;
use ctxkit::Cancel;
use ctxkit_proxy::{Mode, PageAccess, Proxy, ProxyBuilder, Retention, Store};
use tokio::{net::TcpListener, runtime};

use crate::{data::Data, output, policy, signals::Signals};

/// How long replies that are under way may go on after a signal to stop.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The port to listen on, or 0 for any that is free
    #[arg(long, value_name = "N", default_value_t = 8787)]
    port: u16,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: IpAddr,
    /// The token for the page and `recall`. Beyond loopback they are closed without one
    #[arg(long, value_name = "TEXT", env = "CTXKIT_PROXY_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Keep state in this PostgreSQL database, which replicas can share, and not in files
    #[arg(long, value_name = "URL", env = "CTXKIT_PROXY_POSTGRES", hide_env_values = true)]
    postgres: Option<String>,
    #[command(flatten)]
    proxy: ProxyArgs,
}

/// What `serve` and `wrap` share.
#[derive(Debug, clap::Args)]
pub(crate) struct ProxyArgs {
    /// Where requests go [default: the maker of each request's API]
    #[arg(long, value_name = "URL")]
    pub(crate) upstream: Option<String>,
    /// The context window, in tokens [default: the model's]
    #[arg(long, value_name = "N")]
    window: Option<u64>,
    #[command(flatten)]
    policy: policy::Args,
    /// Make summaries by code alone, with no extra request to the model
    #[arg(long)]
    digests: bool,
    /// Forward every request unchanged, and only report what would have been saved
    #[arg(long)]
    observe: bool,
    /// Delete the state of a conversation this many days after its last request [default: 7]
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u16).range(1..))]
    keep_days: Option<u16>,
    /// Refuse a request that has more MiB than this [default: 128]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    max_body_mib: Option<u16>,
    #[command(flatten)]
    data: Data,
}

impl ProxyArgs {
    pub(crate) async fn builder(&self, postgres: Option<&str>) -> anyhow::Result<ProxyBuilder> {
        let mode = match (self.observe, self.digests) {
            (true, _) => Mode::Observe,
            (false, true) => Mode::Digests,
            (false, false) => Mode::Summaries,
        };
        let mut builder = Proxy::builder().strategy(self.policy.strategy()?).mode(mode);
        if let Some(url) = &self.upstream {
            builder = builder.upstream(url);
        }
        if let Some(tokens) = self.window {
            builder = builder.window(tokens);
        }
        if let Some(mib) = self.max_body_mib {
            builder = builder.max_body_bytes(usize::from(mib) << 20);
        }
        let mut retention = Retention::default();
        if let Some(days) = self.keep_days {
            retention.max_age = Duration::from_hours(24 * u64::from(days));
        }
        let store = match postgres {
            Some(url) => Store::postgres(url, retention).await,
            None => Store::folder(self.data.proxy_folder()?, retention).await,
        };
        Ok(builder.store(store.context("the proxy cannot keep its state")?))
    }
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let access = match &args.token {
        Some(token) => PageAccess::Token(token.clone()),
        None if args.host.is_loopback() => PageAccess::Loopback,
        None => PageAccess::Closed,
    };
    let builder = args.proxy.builder(args.postgres.as_deref()).await?.access(access.clone());
    let proxy = builder.on_notice(|notice| output::note(notice)).build()?;
    let listener = TcpListener::bind((args.host, args.port)).await;
    let listener = listener.with_context(|| format!("port {} cannot be used", args.port))?;
    let url = format!("http://{}", listener.local_addr()?);
    let mut signals = Signals::watch()?;
    output::note(match access {
        PageAccess::Closed => {
            format!("listening on {url}; set --token to open the page and recall")
        }
        PageAccess::Loopback => format!("listening on {url}; the page is at {url}/ctxkit/"),
        _ => format!("listening on {url}; the page is at {url}/ctxkit/?token=TOKEN"),
    });

    // The other commands have one thread, and a server should use every core.
    let (workers, stop) =
        (runtime::Builder::new_multi_thread().enable_all().build()?, Cancel::default());
    let (listener, server, stopped) = (listener.into_std()?, proxy.clone(), stop.clone());
    let served = workers.spawn(async move {
        server
            .serve(TcpListener::from_std(listener)?, async move { stopped.cancelled().await })
            .await
    });
    let outcome = tokio::select! {
        served = served => served.map_err(anyhow::Error::from).and_then(|it| Ok(it?)),
        _ = async {
            signals.next().await;
            stop.cancel();
            tokio::time::timeout(GRACE, signals.next()).await
        } => Ok(()),
    };
    workers.shutdown_background();
    output::note(proxy.totals());
    outcome
}

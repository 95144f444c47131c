//! The signals that stop a proxy, or the agent that runs through it.

/// The signals that ask a program to stop. While this exists, they no longer end it.
pub(crate) struct Signals {
    #[cfg(unix)]
    watched: Vec<(i32, tokio::signal::unix::Signal)>,
}

#[cfg(unix)]
impl Signals {
    pub(crate) fn watch() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()];
        kinds.extend(hangup_is_fatal().then(SignalKind::hangup));
        let watched = kinds.into_iter().map(|kind| Ok((kind.as_raw_value(), signal(kind)?)));
        Ok(Self { watched: watched.collect::<std::io::Result<_>>()? })
    }

    /// The number of the next signal.
    pub(crate) async fn next(&mut self) -> i32 {
        std::future::poll_fn(|context| {
            let mut watched = self.watched.iter_mut();
            let came = watched
                .find_map(|(number, it)| it.poll_recv(context).is_ready().then_some(*number));
            came.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}

#[cfg(not(unix))]
impl Signals {
    pub(crate) fn watch() -> std::io::Result<Self> {
        Ok(Self {})
    }

    /// Waits for Ctrl-C, and gives the number that it has on Unix.
    pub(crate) async fn next(&mut self) -> i32 {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
        2
    }
}

/// `nohup` starts a program with SIGHUP ignored, and a handler would undo that. Only Linux
/// tells without `unsafe` code, so elsewhere the signal is left as it is.
#[cfg(unix)]
pub(crate) fn hangup_is_fatal() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored.is_some_and(|mask| u128::from_str_radix(mask.trim(), 16).is_ok_and(|it| it & 1 == 0))
}

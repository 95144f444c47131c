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
        let kinds =
            [SignalKind::interrupt, SignalKind::terminate, SignalKind::hangup, SignalKind::quit];
        let watched = kinds.into_iter().map(|kind| Ok((kind().as_raw_value(), signal(kind())?)));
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

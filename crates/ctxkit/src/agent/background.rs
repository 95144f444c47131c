use std::{
    fmt,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
};

use ctxkit_compact::{Summarized, SummaryJob};
use ctxkit_core::BoxFuture;
use futures::{
    FutureExt as _,
    future::{self, MaybeDone},
};

type Slot = Option<MaybeDone<BoxFuture<'static, Summarized>>>;

/// The summary that is being written while an agent works. If a run ends first, the next one goes
/// on with it.
#[derive(Clone, Default)]
pub(super) struct Background(Arc<Mutex<Slot>>);

impl Background {
    pub(super) fn start(&self, job: SummaryJob) {
        *self.lock() = Some(future::maybe_done(job.run().boxed()));
    }

    /// The summary, if it is finished.
    pub(super) fn take(&self) -> Option<Summarized> {
        // Work that never yields would otherwise starve it.
        let mut slot = self.lock();
        let job = slot.as_mut()?;
        (&mut *job).now_or_never()?;
        let summarized = std::pin::Pin::new(job).take_output();
        *slot = None;
        summarized
    }

    /// Waits for the summary, if one is being written. If this is dropped, the summary stays.
    pub(super) async fn wait(&self) -> Option<Summarized> {
        future::poll_fn(|context| match &mut *self.lock() {
            Some(job) => job.poll_unpin(context),
            None => Poll::Ready(()),
        })
        .await;
        self.take()
    }

    /// Runs `work`, and the summary beside it.
    pub(super) async fn beside<T>(self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        future::poll_fn(|context| {
            let polled = work.as_mut().poll(context);
            if let Some(job) = &mut *self.lock() {
                // Its output stays in the slot.
                let _ = job.poll_unpin(context);
            }
            polled
        })
        .await
    }

    fn lock(&self) -> MutexGuard<'_, Slot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Background")
    }
}

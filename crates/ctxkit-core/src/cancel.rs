use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use futures::{
    FutureExt as _,
    channel::oneshot,
    future::{self, Either, Shared},
};

/// A signal to stop, on any async runtime. Clones share one signal.
///
/// ```
/// use ctxkit_core::Cancel;
///
/// let parent = Cancel::new();
/// let child = parent.child();
/// parent.cancel();
/// assert_eq!(futures::executor::block_on(child.guard(async { "started" })), None);
/// ```
#[derive(Clone)]
pub struct Cancel(Arc<Signal>);

struct Signal {
    /// Dropped to cancel, which wakes all who wait on `receiver`.
    sender: Mutex<Option<oneshot::Sender<()>>>,
    receiver: Shared<oneshot::Receiver<()>>,
    parent: Option<Cancel>,
}

impl Cancel {
    /// A signal that has not been given.
    pub fn new() -> Self {
        Self::under(None)
    }

    /// A signal that is given with this one, and can also be given alone.
    #[must_use]
    pub fn child(&self) -> Self {
        Self::under(Some(self.clone()))
    }

    fn under(parent: Option<Self>) -> Self {
        let (sender, receiver) = oneshot::channel();
        let (sender, receiver) = (Mutex::new(Some(sender)), receiver.shared());
        Self(Arc::new(Signal { sender, receiver, parent }))
    }

    /// Gives the signal.
    pub fn cancel(&self) {
        let sender = self.0.sender.lock().unwrap_or_else(PoisonError::into_inner).take();
        drop(sender);
    }

    /// Whether the signal was given, here or above.
    pub fn is_cancelled(&self) -> bool {
        self.lineage()
            .any(|signal| signal.sender.lock().unwrap_or_else(PoisonError::into_inner).is_none())
    }

    /// Waits for the signal.
    pub async fn cancelled(&self) {
        let receivers: Vec<_> = self.lineage().map(|signal| signal.receiver.clone()).collect();
        let _ = future::select_all(receivers).await;
    }

    /// Runs `work` until the signal is given. After the signal, `work` is not polled.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match future::select(std::pin::pin!(self.cancelled()), std::pin::pin!(work)).await {
            Either::Left(_) => None,
            Either::Right((output, _)) => Some(output),
        }
    }

    fn lineage(&self) -> impl Iterator<Item = &Signal> {
        std::iter::successors(Some(&*self.0), |signal| Some(&*signal.parent.as_ref()?.0))
    }
}

impl Default for Cancel {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Cancel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cancel").field("cancelled", &self.is_cancelled()).finish()
    }
}

/// Gives its signal when it is dropped. That reaches work which outlives its future, such as a
/// tool's thread.
#[derive(Debug)]
pub struct CancelOnDrop(pub Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    #[test]
    fn a_child_does_not_cancel_its_parent() {
        let parent = Cancel::new();
        let child = parent.child();
        child.cancel();
        assert!(child.is_cancelled());
        assert_eq!(block_on(parent.guard(async { 1 })), Some(1));
    }

    #[test]
    fn waiting_work_is_woken_from_another_thread() {
        let parent = Cancel::new();
        let child = parent.child();
        std::thread::spawn(move || parent.cancel());
        assert_eq!(block_on(child.guard(future::pending::<()>())), None);
    }
}

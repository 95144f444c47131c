//! Blocking work that stops when nobody waits for it.

use std::io::{self, Read};

use ctxkit_core::{Cancel, internal::CancelOnDrop};

/// Runs `work` on a pool of threads. Its signal is given with `cancel`, or when this future is
/// dropped.
pub(super) async fn run<T: Send + 'static>(
    cancel: Cancel,
    work: impl FnOnce(&Cancel) -> T + Send + 'static,
) -> T {
    let signal = cancel.child();
    let _guard = CancelOnDrop(signal.clone());
    blocking::unblock(move || work(&signal)).await
}

/// A reader that fails once the signal is given, and so stops whatever is reading it.
pub(super) struct Cancellable<'a, R>(pub(super) R, pub(super) &'a Cancel);

impl<R: Read> Read for Cancellable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        self.0.read(buffer)
    }
}

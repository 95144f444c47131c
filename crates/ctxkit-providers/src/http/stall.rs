//! Tells the reader of a stream that the server has gone silent.

use std::time::Duration;

use futures::{Stream, StreamExt as _, stream};

/// Passes on the items of `items`. Whenever another `interval` goes by without one, it gives what
/// `notice` makes of the length of the silence.
pub(super) fn watch<T>(
    items: impl Stream<Item = T> + Unpin,
    interval: Duration,
    notice: fn(Duration) -> T,
) -> impl Stream<Item = T> {
    stream::unfold((items, Duration::ZERO), move |(mut items, silence)| async move {
        match tokio::time::timeout(interval, items.next()).await {
            Ok(item) => Some((item?, (items, Duration::ZERO))),
            Err(_) => Some((notice(silence + interval), (items, silence + interval))),
        }
    })
}

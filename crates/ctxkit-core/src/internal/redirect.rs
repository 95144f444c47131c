//! Which redirects an HTTP client that sends credentials may follow.

/// The most redirects that one request follows.
pub const MAX_REDIRECTS: usize = 10;

/// Whether a request that has been sent to the `earlier` origins may go on to `target`.
///
/// It may not leave its origin. Across hosts, HTTP clients drop `Authorization`, but not the other
/// headers that hold keys, nor the body.
pub fn may_follow<O: PartialEq>(mut earlier: impl ExactSizeIterator<Item = O>, target: &O) -> bool {
    earlier.len() <= MAX_REDIRECTS && earlier.all(|origin| origin == *target)
}

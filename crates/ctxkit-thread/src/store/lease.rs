use std::fmt;

/// The sole right to run one thread, from [`ThreadStore::lease`](crate::ThreadStore::lease).
///
/// It lasts until it is dropped or its process ends.
///
/// ```
/// use ctxkit_thread::{MemoryStore, StoreError, ThreadId, ThreadStore};
///
/// # futures::executor::block_on(async {
/// let (store, id) = (MemoryStore::new(), ThreadId::random());
/// let lease = store.lease(&id).await?;
/// assert!(matches!(store.lease(&id).await, Err(StoreError::InUse(_))));
///
/// drop(lease);
/// assert!(store.lease(&id).await.is_ok());
/// # Ok::<(), StoreError>(())
/// # }).unwrap();
/// ```
#[must_use = "a lease ends when it is dropped"]
pub struct Lease {
    _guard: Box<dyn Send + Sync>,
}

impl Lease {
    /// A lease of your own store's. Dropping `guard` must free the thread.
    pub fn new(guard: impl Send + Sync + 'static) -> Self {
        Self { _guard: Box::new(guard) }
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease").finish_non_exhaustive()
    }
}

use std::sync::Arc;

use ctxkit_core::{Estimate, Model, TokenCounter};

use crate::{
    Origin, Thread, ThreadId, ThreadWording,
    event::{self, Header},
};

/// Starts a [`Thread`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ThreadBuilder {
    header: Header,
    counter: Arc<dyn TokenCounter>,
}

impl Thread {
    /// Starts a thread whose settings differ from those of [`new`](Self::new).
    pub fn builder(model: impl Into<Model>) -> ThreadBuilder {
        ThreadBuilder::new(model.into())
    }

    /// An empty thread for `model`, with a random id, counted by [`Estimate`].
    pub fn new(model: impl Into<Model>) -> Self {
        Self::builder(model).build()
    }
}

impl ThreadBuilder {
    pub(crate) fn new(model: Model) -> Self {
        let (id, model) = (ThreadId::random(), event::as_stored(model));
        let header = Header { id, origin: None, inherited: None, model, wording: Arc::default() };
        Self { header, counter: Arc::new(Estimate) }
    }

    /// Uses this id, not a random one.
    pub fn id(mut self, id: ThreadId) -> Self {
        self.header.id = id;
        self
    }

    /// Says which thread this one comes from.
    pub fn origin(mut self, origin: Origin) -> Self {
        self.header.origin = Some(origin);
        self
    }

    /// Uses other words for placeholders and notices.
    pub fn wording(mut self, wording: ThreadWording) -> Self {
        self.header.wording = Arc::new(wording.without_blanks());
        self
    }

    /// Counts with this, not with [`Estimate`].
    pub fn counter(mut self, counter: Arc<dyn TokenCounter>) -> Self {
        self.counter = counter;
        self
    }

    /// The empty thread.
    pub fn build(self) -> Thread {
        Thread::started(Arc::new(self.header), self.counter)
    }
}

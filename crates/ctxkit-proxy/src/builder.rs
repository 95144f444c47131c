use std::{fmt, sync::Arc};

use ctxkit::{
    InvalidSetting, Limits, Policy, Tokens,
    compact::{Compactor, Strategy},
};
use ctxkit_providers::Dialect;

use crate::{
    PageAccess, Proxy, Store,
    conversations::Conversations,
    notices::{Listener, Notices},
    shared::{Mode, Shared},
    upstream::Upstream,
};

/// The settings of a [`Proxy`]. Every one has a default.
///
/// ```
/// use ctxkit_proxy::{Mode, Proxy};
///
/// let builder = Proxy::builder().upstream("http://localhost:8080").window(32_000);
/// let proxy = builder.mode(Mode::Digests).build()?;
/// # Ok::<(), ctxkit::InvalidSetting>(())
/// ```
#[must_use]
pub struct ProxyBuilder {
    upstream: Option<String>,
    upstreams: Vec<(Dialect, String)>,
    window: Option<Tokens>,
    strategy: Arc<dyn Strategy>,
    mode: Mode,
    store: Store,
    access: PageAccess,
    max_body_bytes: usize,
    listener: Option<Listener>,
}

impl Proxy {
    /// Starts with the default settings.
    pub fn builder() -> ProxyBuilder {
        ProxyBuilder {
            upstream: None,
            upstreams: Vec::new(),
            window: None,
            strategy: Arc::new(Policy::default()),
            mode: Mode::default(),
            store: Store::none(),
            access: PageAccess::default(),
            max_body_bytes: 128 << 20,
            listener: None,
        }
    }
}

impl ProxyBuilder {
    /// Sends every request to this URL, with the request's path added to it. By default a request
    /// goes to the maker of the API that it uses: Anthropic, OpenAI or Google.
    pub fn upstream(self, url: impl Into<String>) -> Self {
        Self { upstream: Some(url.into()), ..self }
    }

    /// Uses this URL in place of the maker of `dialect`, unless there is one
    /// [upstream](Self::upstream) for all. OpenAI's two dialects share a URL.
    pub fn upstream_for(mut self, dialect: Dialect, url: impl Into<String>) -> Self {
        self.upstreams.push((dialect, url.into()));
        self
    }

    /// The context window of every model. By default each model has the window that ctxkit knows
    /// for it, and the window of an unknown model is learnt when the provider refuses a request.
    pub fn window(self, tokens: impl Into<Tokens>) -> Self {
        Self { window: Some(tokens.into()), ..self }
    }

    /// Compacts by this, not by the default [`Policy`].
    pub fn strategy(self, strategy: impl Strategy + 'static) -> Self {
        Self { strategy: Arc::new(strategy), ..self }
    }

    /// Chooses who writes summaries, or that no request is edited.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Keeps the state of conversations here, so that it outlasts the process. By default it is
    /// kept only in memory.
    pub fn store(self, store: Store) -> Self {
        Self { store, ..self }
    }

    /// Opens the page and the `recall` tool.
    pub fn access(self, access: PageAccess) -> Self {
        Self { access, ..self }
    }

    /// Refuses a larger request to a model with status 413. By default 128 MiB.
    pub fn max_body_bytes(self, max_body_bytes: usize) -> Self {
        Self { max_body_bytes, ..self }
    }

    /// Calls `listener` with each [notice](crate::Report::notices), once.
    pub fn on_notice(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Box::new(listener)), ..self }
    }

    /// Makes the proxy.
    ///
    /// # Errors
    ///
    /// If an upstream is not an HTTP URL, the window is too small, the token is blank, or the
    /// strategy's settings cannot work.
    pub fn build(self) -> Result<Proxy, InvalidSetting> {
        drop(Compactor::new(self.strategy.clone())?);
        if self.access.token().is_some_and(|token| token.trim().is_empty()) {
            return Err(InvalidSetting::new("token", "must not be blank"));
        }
        let notices = Arc::new(Notices::new(self.listener));
        Ok(Proxy::new(Shared {
            upstream: Upstream::new(self.upstream.as_deref(), &self.upstreams)?,
            limits: self.window.map(Limits::new).transpose()?,
            strategy: self.strategy,
            mode: self.mode,
            access: self.access,
            max_body_bytes: self.max_body_bytes,
            conversations: Conversations::new(self.store, notices.clone()),
            notices,
            totals: Arc::default(),
        }))
    }
}

impl fmt::Debug for ProxyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ProxyBuilder");
        fields.field("window", &self.window).field("mode", &self.mode).finish_non_exhaustive()
    }
}

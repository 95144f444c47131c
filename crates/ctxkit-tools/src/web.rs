mod address;
mod fetch;
mod html;
mod markdown;
mod page;
mod table;

use std::{
    collections::VecDeque,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ctxkit_core::{Access, Cancel, Tool, ToolOutput, internal::fill, quote};
use fetch::WebError;
use page::Page;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FnTool, ToolWording};

const PART_BYTES: usize = 30_000;
/// How many pages are kept, so that the parts of one come from a single download.
const KEPT_PAGES: usize = 4;

/// The `web_fetch` tool, which gives a page as Markdown. It needs a Tokio runtime.
///
/// It connects only to public addresses. Each hop of a redirect is resolved once, judged, and
/// connected to at the addresses that were judged. It uses no proxy, whatever the environment
/// says, since a proxy would resolve names out of its sight.
///
/// ```
/// let web_fetch = ctxkit_tools::WebFetch::new().tool();
/// assert_eq!(web_fetch.access(), ctxkit_core::Access::Browse);
/// ```
#[derive(Clone, Debug)]
pub struct WebFetch {
    allowed: Vec<SocketAddr>,
    timeout: Duration,
    wording: ToolWording,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    url: String,
    offset: Option<usize>,
}

struct Fetcher {
    settings: WebFetch,
    /// The latest pages, by the URL that was asked for.
    kept: Mutex<VecDeque<(String, Page)>>,
}

/// Stops the conversion of a page, which runs on another thread, when its call ends.
struct Converting(Cancel);

impl Drop for Converting {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl WebFetch {
    /// Public addresses only, and 30 seconds for a page.
    pub fn new() -> Self {
        Self { allowed: Vec::new(), timeout: Duration::from_secs(30), wording: Default::default() }
    }

    /// Also allows one address and port that is not public, such as a development server's.
    #[must_use]
    pub fn allow(mut self, address: SocketAddr) -> Self {
        self.allowed.push(address);
        self
    }

    /// How long a page may take, with its redirects and its conversion to text.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.wording = wording.clone();
        self
    }

    /// The tool.
    pub fn tool(&self) -> Arc<dyn Tool> {
        let fetcher = Arc::new(Fetcher { settings: self.clone(), kept: Mutex::default() });
        let tool = FnTool::new("web_fetch", &*self.wording.web_fetch, move |arguments, _| {
            let fetcher = fetcher.clone();
            async move { fetcher.serve(arguments).await }
        });
        Arc::new(tool.with_access(Access::Browse).with_wording(&self.wording))
    }
}

impl Default for WebFetch {
    fn default() -> Self {
        Self::new()
    }
}

impl Fetcher {
    async fn serve(&self, Arguments { url, offset }: Arguments) -> Result<ToolOutput, WebError> {
        let (offset, limit) = (offset.unwrap_or(0), self.settings.timeout);
        let kept = self.kept().iter().find(|(asked, _)| offset > 0 && *asked == url).cloned();
        let page = match kept {
            Some((_, page)) => page,
            None => tokio::time::timeout(limit, self.load(url))
                .await
                .map_err(|_| WebError::TimedOut(limit))??,
        };
        show(&page, offset, &self.settings.wording)
    }

    async fn load(&self, asked: String) -> Result<Page, WebError> {
        let download = fetch::download(&asked, &self.settings.allowed).await?;
        let converting = Converting(Cancel::new());
        let cancel = converting.0.clone();
        let page = blocking::unblock(move || Page::new(&download, &cancel)).await?;
        let mut kept = self.kept();
        kept.push_front((asked, page.clone()));
        kept.truncate(KEPT_PAGES);
        Ok(page)
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<(String, Page)>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn show(page: &Page, offset: usize, wording: &ToolWording) -> Result<ToolOutput, WebError> {
    let Some(text) = page.content.as_text() else {
        return Ok(ToolOutput::new([wording.web_page.clone().into(), page.content.clone()]));
    };
    if offset > 0 && offset >= text.len() {
        return Err(WebError::PastTheEnd(text.len()));
    }
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + PART_BYTES);
    let part = quote("web_page", &[("url", &page.url)], &text[start..end]);
    let note = match (end < text.len(), page.cut) {
        (true, _) => fill(&wording.more, &[("offset", &end)]),
        (false, true) => wording.page_cut.to_string(),
        (false, false) => String::new(),
    };
    Ok(format!("{}\n{part}\n{note}", wording.web_page).trim_end().into())
}

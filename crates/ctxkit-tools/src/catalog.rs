mod embed;
pub(crate) mod gateway;
#[cfg(feature = "embeddings")]
mod openai;
mod words;

use std::{collections::BTreeMap, fmt, sync::Arc};

use ctxkit_core::{Access, Tool, ToolSpec, async_trait};
use embed::Vectors;
pub use embed::{EmbedError, Embedder};
use gateway::Gateway;
#[cfg(feature = "embeddings")]
pub use openai::OpenAiEmbedder;
use words::Words;

use crate::ToolWording;

/// The name of the fixed tool.
const MORE_TOOLS: &str = "more_tools";
/// How much of a tool's text, or of a task, is ranked on. Embedding models take about this much.
const MAX_TEXT_BYTES: usize = 8_000;

/// Many tools, of which the model is shown a few.
///
/// It finds and calls the rest through one fixed tool, `more_tools`, so the preamble never
/// changes. That tool's access is the union of the tools behind it, but each call through it is
/// approved as a call of the [tool that it reaches](Tool::target). Cloning a catalog is cheap.
///
/// ```
/// use ctxkit_tools::{Catalog, FnTool};
/// use serde_json::Value;
///
/// let tool = |name, about| FnTool::new(name, about, async |_: Value, _| "done");
/// let catalog = Catalog::new([
///     tool("createIssue", "Open a ticket in the tracker."),
///     tool("send_mail", "Write to someone."),
///     tool("query_metrics", "Read a time series."),
/// ]);
///
/// let tools = futures::executor::block_on(catalog.select("File issues for these bugs", 2));
/// let names: Vec<_> = tools.iter().map(|tool| &*tool.spec().name).collect();
/// assert_eq!(names, ["createIssue", "more_tools"]);
/// ```
#[derive(Clone)]
pub struct Catalog {
    /// The tools that were given one by one.
    fixed: Arc<[Arc<dyn Tool>]>,
    sources: Vec<Arc<dyn Source>>,
    /// Those and the sources' tools, in order of name.
    tools: Arc<[Arc<dyn Tool>]>,
    /// What each of the tools is found by.
    texts: Arc<[String]>,
    words: Arc<Words>,
    vectors: Option<Arc<Vectors>>,
    wording: Arc<ToolWording>,
}

/// Something whose tools can change, such as an MCP server.
#[async_trait]
pub(crate) trait Source: Send + Sync {
    /// Its tools as last known.
    fn tools(&self) -> Vec<Arc<dyn Tool>>;

    /// The most that any tool of its can do, now or later.
    fn access(&self) -> Access;

    /// Brings its tools up to date.
    async fn refresh(&self);
}

impl Catalog {
    /// A catalog that ranks by BM25, on the words of each tool's name, description and arguments.
    /// Of two tools with one name, the later is kept.
    pub fn new(tools: impl IntoIterator<Item = impl Tool + 'static>) -> Self {
        let empty = Self {
            fixed: tools.into_iter().map(|tool| Arc::new(tool) as Arc<dyn Tool>).collect(),
            sources: Vec::new(),
            tools: Arc::default(),
            texts: Arc::default(),
            words: Arc::new(Words::new(&[])),
            vectors: None,
            wording: Arc::default(),
        };
        empty.indexed()
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn with_sources(mut self, sources: impl Iterator<Item = Arc<dyn Source>>) -> Self {
        self.sources.extend(sources);
        self.indexed()
    }

    /// This catalog with the tools that its sources have now.
    fn indexed(mut self) -> Self {
        let all = self.fixed.iter().cloned().chain(self.sources.iter().flat_map(|it| it.tools()));
        let named: BTreeMap<_, _> = all.map(|tool| (tool.spec().name.clone(), tool)).collect();
        self.tools = named.into_values().collect();
        let texts = texts(&self.tools);
        if *texts != *self.texts {
            self.words = Arc::new(Words::new(&texts));
            self.texts = texts.into();
        }
        self
    }

    /// Ranks by meaning. Every tool is embedded now, and each query when it comes. A query that
    /// cannot be embedded is ranked by BM25.
    ///
    /// # Errors
    ///
    /// If `embedder` fails, or does not give one vector for each tool, all of one length.
    pub async fn with_embedder(
        mut self,
        embedder: impl Embedder + 'static,
    ) -> Result<Self, EmbedError> {
        self.vectors = Some(Arc::new(Vectors::new(Box::new(embedder), &self.texts).await?));
        Ok(self)
    }

    /// Replaces what the model reads.
    #[must_use]
    pub fn with_wording(mut self, wording: &ToolWording) -> Self {
        self.wording = Arc::new(wording.clone());
        self
    }

    /// What to offer for `task`: at most `count` tools that fit it, and `more_tools`.
    pub async fn select(&self, task: &str, count: usize) -> Vec<Arc<dyn Tool>> {
        let ranked = self.rank(task).await;
        self.showing(ranked.iter().take(count).map(|tool| &*tool.spec().name))
    }

    /// The tools with these names, and `more_tools` if any is left or may yet come. Other names are
    /// passed over.
    ///
    /// To resume a thread, give the names of the tools in its preamble.
    pub fn showing(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Arc<dyn Tool>> {
        let names: Vec<_> = names.into_iter().collect();
        let (mut shown, hidden): (Vec<_>, Vec<_>) = self.tools.iter().cloned().partition(|tool| {
            let own = &*tool.spec().name;
            own != MORE_TOOLS && names.iter().any(|name| name.as_ref() == own)
        });
        if !hidden.is_empty() || !self.sources.is_empty() {
            shown.push(Arc::new(Gateway::new(MORE_TOOLS, &self.wording.more_tools, self, &shown)));
        }
        shown
    }

    /// The tools that fit `query`, best first. Equals come in order of name.
    async fn rank(&self, query: &str) -> Vec<&Arc<dyn Tool>> {
        let query = &query[..query.floor_char_boundary(MAX_TEXT_BYTES)];
        let mut scores = match &self.vectors {
            Some(vectors) => vectors.scores(query, &self.texts).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "ranking tools by their words instead");
                self.words.scores(query)
            }),
            None => self.words.scores(query),
        };
        scores.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        scores.into_iter().map(|(index, _)| &self.tools[index]).collect()
    }
}

/// What each tool is found by.
fn texts(tools: &[Arc<dyn Tool>]) -> Vec<String> {
    let text = |ToolSpec { name, description, parameters, .. }: &ToolSpec| {
        let mut text = format!("{name}: {description}");
        for (name, property) in parameters["properties"].as_object().into_iter().flatten() {
            text.extend(["\n", name, " ", property["description"].as_str().unwrap_or_default()]);
        }
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        text
    };
    tools.iter().map(|tool| text(tool.spec())).collect()
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog").field("tools", &self.tools).finish_non_exhaustive()
    }
}

mod search;

use ctxkit_core::{
    Access, Content, Share, Tokens, Tool, ToolContext, ToolOutput, ToolSpec, async_trait, quote,
};
use ctxkit_thread::{PartId, Thread, View};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{CompactWording, excerpt, floor, policy, summary::describe};

/// A page is half of what the default policy lets one result have, and at most this.
const MAX_PAGE: Tokens = Tokens::new(8_000);
/// A page can start or end inside the wrapper that its text had, so it gets one of its own.
const TAG: &str = "recalled";

/// The tool `recall`, which reads or searches, in pages, whatever left the view.
///
/// Running a tool again is not always safe, and this runs nothing. Placeholders name it if it is
/// among the thread's tools. It needs a [`Thread`] in its [`ToolContext`].
///
/// ```
/// use ctxkit_compact::{Compactor, Recall, Situation};
/// use ctxkit_core::{Limits, Reply, Tool, ToolCall, ToolContext};
/// use ctxkit_thread::Thread;
///
/// # futures::executor::block_on(async {
/// let mut thread = Thread::new(Limits::new(8_000)?);
/// thread.say("Why is the build red?");
/// let calls = thread.reply(Reply::new([ToolCall::new("call_1", "read_log", "{}")]))?;
/// let filler = "a line of the log\n".repeat(5_000);
/// thread.answer(&calls[0], format!("{filler}linker error 137\n{filler}"))?;
/// // The result is too long, so its middle leaves the view.
/// Compactor::default().fit(&mut thread, Situation::default()).await?;
///
/// let context = ToolContext::default().with(thread);
/// let found = Recall::default().call(r#"{"query": "linker error"}"#, context).await;
/// assert!(found.text().contains("linker error 137"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Recall {
    spec: ToolSpec,
    wording: CompactWording,
}

/// The doc comments of these fields are what the model reads of them.
#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// From a placeholder or a search, such as "12.3".
    // Models write it as a number too, and 12.10 is not 12.1.
    #[schemars(with = "Option<String>")]
    id: Option<Box<RawValue>>,
    /// A phrase or a few words, in any letter case.
    query: Option<String>,
    /// Where the last page said to go on.
    #[schemars(with = "Option<i64>")]
    offset: Option<usize>,
}

impl Recall {
    /// The tool's name.
    pub const NAME: &str = "recall";

    /// The tool, in other words than the default.
    pub fn new(wording: &CompactWording) -> Self {
        let spec = ToolSpec::of::<Arguments>(Self::NAME, wording.recall_tool.clone());
        Self { spec, wording: wording.clone() }
    }

    /// The name under which the thread offers this tool. An MCP client puts the server's name
    /// before it, as in `mcp__ctxkit__recall`; another server's `recall` takes other arguments.
    pub(crate) fn offered_as(view: &View) -> Option<&str> {
        let is_ours = |tool: &&ToolSpec| {
            let takes = |key: &&str| tool.parameters["properties"].get(key).is_some();
            let name = &*tool.name;
            name == Self::NAME
                || policy::is_named(name, Self::NAME)
                    && (name.contains("ctxkit") || ["id", "query", "offset"].iter().all(takes))
        };
        view.preamble().tools.iter().find(is_ours).map(|tool| &*tool.name)
    }

    fn answer(&self, thread: &Thread, arguments: Arguments) -> Result<ToolOutput, String> {
        let view = thread.view();
        let page = floor::count_for(view, MAX_PAGE.min(view.limits().share(Share::percent(5))));
        let offset = arguments.offset.unwrap_or_default();
        let id = arguments.id.map(|id| id.get().trim_matches('"').to_owned());
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        match (given(id), given(arguments.query)) {
            (Some(id), _) => {
                let id = id.trim().parse().map_err(|error| format!("{error}"))?;
                self.read(thread, id, offset, page)
            }
            (None, Some(query)) => Ok(self.search(thread, &query, offset, page).into()),
            (None, None) => Err("give `id` or `query`".into()),
        }
    }

    fn read(
        &self,
        thread: &Thread,
        id: PartId,
        offset: usize,
        page: Tokens,
    ) -> Result<ToolOutput, String> {
        let entry = thread.history().find(|entry| entry.id == id.entry());
        let block = entry.as_ref().and_then(|entry| entry.blocks.get(id.index()));
        let (block, text) = block
            .and_then(|block| Some((block, describe(block)?)))
            .ok_or_else(|| format!("nothing readable has the id {id}"))?;
        if offset > text.len() {
            return Err(format!("{id} has only {} bytes", text.len()));
        }
        let start = text.floor_char_boundary(offset);
        let shown = excerpt::head(&text[start..], page, &**thread.view().counter());
        // Even the smallest page moves on.
        let end = text.ceil_char_boundary(start + shown.len().max(1));
        let page = Content::from(self.page(&text[start..end], (end < text.len()).then_some(end)));
        let images = block.images().filter(|_| start == 0).cloned().map(Content::Image);
        let documents = block.opaques().filter(|opaque| opaque.is_media && start == 0);
        let documents =
            documents.filter(|_| block.as_result().is_some()).cloned().map(Content::from);
        Ok(ToolOutput::new(std::iter::once(page).chain(images).chain(documents)))
    }

    /// One line for each block that matches, the best first. The offset counts those lines.
    fn search(&self, thread: &Thread, query: &str, offset: usize, page: Tokens) -> String {
        let (view, matches) = (thread.view(), search::matches(thread, query));
        let (mut found, mut used) = (Vec::new(), Tokens::ZERO);
        for (index, line) in matches.enumerate().skip(offset) {
            used += view.counter().text(&line);
            if used > page && !found.is_empty() {
                return self.page(&found.join("\n"), Some(index));
            }
            found.push(line);
        }
        match found.is_empty() {
            true => self.wording.recall_nothing.to_string(),
            false => self.page(&found.join("\n"), None),
        }
    }

    fn page(&self, text: &str, next: Option<usize>) -> String {
        let page = quote(TAG, &[], text);
        let Some(next) = next else { return page };
        format!("{page}\n{}", self.wording.recall_more.replace("{offset}", &next.to_string()))
    }
}

impl Default for Recall {
    fn default() -> Self {
        Self::new(&CompactWording::default())
    }
}

#[async_trait]
impl Tool for Recall {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn access(&self) -> Access {
        Access::Read
    }

    async fn call(&self, arguments: &str, context: ToolContext) -> ToolOutput {
        ToolOutput::serve(arguments, async move |arguments| {
            let thread =
                context.get::<Thread>().ok_or("this host gave recall no thread to read")?;
            self.answer(thread, arguments)
        })
        .await
    }
}

//! The task: read a long log, and name the one worker that failed near its start.

use ctxkit::{Block, FnTool, Limits, Llm, Reply, Request, Tool, ToolCall, compact::Recall};
use ctxkit_testkit::{Scripted, Strict};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub const PROMPT: &str =
    "Read pages 1 to 30 of the log, one at a time. Then say which worker failed.";
const PAGES: usize = 30;
const CULPRIT: &str = "heron-42";

#[derive(Deserialize, JsonSchema)]
struct Page {
    page: usize,
}

pub fn read_log() -> impl Tool {
    FnTool::new("read_log", "Reads one page of the log.", async |Page { page }, _| {
        let routine = format!("INFO page {page}: a job has finished in time\n").repeat(40);
        if page == 3 { format!("{routine}ERROR worker {CULPRIT} failed") } else { routine }
    })
}

pub fn is_right(answer: &str) -> bool {
    answer.contains(CULPRIT)
}

/// A model that knows only what each request holds, and refuses any that a provider would.
pub fn scripted_model(limits: Limits) -> impl Llm {
    Strict::new(Scripted::from_fn(limits, |request| Ok(reply_to(request))))
}

fn reply_to(request: &Request) -> Reply {
    let last = request.messages.last().map(|last| last.text());
    let mut asked = last.as_deref().into_iter().chain(request.transient.as_deref());
    if asked.any(|text| text.contains("write a summary")) {
        return Reply::new(["I am reading the log page by page."]);
    }
    let blocks = || request.messages.iter().flat_map(|message| &message.blocks);
    let last_call = blocks().rev().find_map(Block::as_call);
    let last_page = match last_call {
        Some(call) => serde_json::from_str(&call.arguments).map_or(PAGES, |Page { page }| page),
        None => 0,
    };
    let sees_culprit = blocks().filter_map(Block::as_result).any(|it| it.text().contains(CULPRIT));
    let can_recall = request.tools.iter().any(|tool| &*tool.name == Recall::NAME)
        && last_call.is_some_and(|call| &*call.name != Recall::NAME);

    if last_page < PAGES {
        let (id, page) = (format!("call_{last_page}"), json!({"page": last_page + 1}));
        Reply::new([ToolCall::new(id, "read_log", page.to_string())])
    } else if sees_culprit {
        Reply::new([format!("Worker {CULPRIT} failed.")])
    } else if can_recall {
        Reply::new([ToolCall::new("call_recall", Recall::NAME, r#"{"query": "ERROR worker"}"#)])
    } else {
        Reply::new(["No worker failed."])
    }
}

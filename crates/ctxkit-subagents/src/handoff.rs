mod draft;
mod tool;

use std::{collections::HashSet, sync::Arc};

use ctxkit_assemble::Workspace;
use ctxkit_compact::{
    internal::{abridge, head},
    transcript,
};
use ctxkit_core::{
    Cancel, Estimate, Llm, Message, Pin, PinKind, PinState, Role, Share, Tool,
    internal::fill_inline, quote,
};
use ctxkit_thread::{EntryKind, Item, Part, PartState, Thread, View};
pub use draft::HandoffDraft;

use crate::{
    Budget, Outcome, Report, SubagentWording, Unfinished,
    reader::{Question, Reader},
    setup::refuse_blank,
    tool_names::HANDOFF,
};

/// How much of the second model's window the list of touched files may take.
const FILES_SHARE: Share = Share::percent(5);

/// Has a second model draft the first message of a new thread, and pick the files that matter.
///
/// It reads the view, as the old thread's model would: a summary, not what that replaced. The old
/// thread stays as it was.
///
/// ```
/// use ctxkit_core::{Cancel, Limits, Reply};
/// use ctxkit_subagents::Handoff;
/// use ctxkit_thread::{Origin, Thread};
///
/// let limits = Limits::new(32_000)?;
/// # let llm = ctxkit_testkit::Scripted::new(limits, [Reply::new(["We chose SQLite."])]);
/// let mut old = Thread::new(limits);
/// old.say("Let's use SQLite.");
///
/// # futures::executor::block_on(async {
/// let mut draft = Handoff::new(llm).draft(&old, "Write the schema", &Cancel::new()).await?;
/// draft.message += " Keep it small.";
/// let mut new = draft.new_thread(limits);
/// new.say(draft.message);
/// assert_eq!(new.origin(), Some(&Origin::Handoff(old.id().clone())));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// # })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Handoff {
    llm: Arc<dyn Llm>,
    workspace: Option<Workspace>,
    budget: Budget,
    wording: Arc<SubagentWording>,
}

impl Handoff {
    /// The name that the model calls its [tool](Self::into_tool) by.
    pub const NAME: &str = HANDOFF;

    /// Drafts with `llm`, which may pick among the files that the thread touched.
    pub fn new(llm: impl Llm + 'static) -> Self {
        let (workspace, budget, wording) = Default::default();
        Self { llm: Arc::new(llm), workspace, budget, wording }
    }

    /// Lets it pick any file that `workspace` has now, and no other.
    pub fn with_workspace(self, workspace: Workspace) -> Self {
        Self { workspace: Some(workspace), ..self }
    }

    /// Sets how much one handoff may do. The [`report`](Budget::report) is the drafted text.
    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Uses other words before the models.
    pub fn with_wording(self, wording: SubagentWording) -> Self {
        Self { wording: Arc::new(wording), ..self }
    }

    /// The `handoff {goal, follow}` tool. It gives each draft to `receive`, and starts nothing
    /// itself. It needs the caller's `Thread` in its context, and refuses a child.
    pub fn into_tool(self, receive: impl Fn(HandoffDraft) + Send + Sync + 'static) -> impl Tool {
        tool::HandoffTool::new(self, receive)
    }

    /// Drafts the message that carries `thread` on towards `goal`. A view that is larger than the
    /// model's window is read in pieces first.
    ///
    /// # Errors
    ///
    /// If the goal or the thread is empty, or the model gave no whole answer. The report has any
    /// text that was cut off.
    pub async fn draft(
        &self,
        thread: &Thread,
        goal: &str,
        cancel: &Cancel,
    ) -> Result<HandoffDraft, Unfinished> {
        let record = record(thread.view());
        if let Some(refusal) = refuse_blank("goal", goal) {
            return Err(refusal.into());
        } else if record.is_empty() {
            return Err(Report::failed("the thread has nothing to hand off").into());
        }
        let touched: Vec<&str> = thread.view().touched().iter().map(|it| &*it.path).collect();
        let mut reader = Reader::new(&*self.llm, self.budget, &self.wording, cancel);
        let answered = reader.answer(&self.question(goal, &touched), &record, goal).await;
        let unfinished = |outcome, text: &str| {
            let report = Report::new(outcome, text).having_spent(reader.spending.clone());
            Unfinished::from(report.bounded(self.budget.report, &Estimate, &self.wording))
        };
        let answer = answered.map_err(|outcome| unfinished(outcome, ""))?;
        if reader.was_cut_off {
            return Err(unfinished(Outcome::CutOff, &answer));
        }

        let touched: HashSet<&str> = touched.into_iter().collect();
        let (text, files) = draft::parse(&answer, |path| match &self.workspace {
            Some(workspace) => draft::existing(workspace, path),
            None => touched.contains(path).then(|| path.into()),
        });
        if text.is_empty() {
            return Err(unfinished(Outcome::Silent, ""));
        }
        let (from, goal) = (thread.id().clone(), goal.trim().to_owned());
        let opening = fill_inline(&self.wording.continues, &[("thread", &from)]);
        let text = abridge(&text, self.budget.report, &Estimate);
        let message = format!("{opening}\n\n{text}\n\n{} {goal}", self.wording.goal);
        let is_skill = |pin: &&Pin| pin.kind == PinKind::Skill && pin.state == PinState::InForce;
        let skills = thread.view().pins().filter(is_skill).cloned().collect();
        Ok(HandoffDraft {
            from,
            goal,
            message,
            files,
            skills,
            follow: true,
            usage: reader.spending.usage(),
            spending: reader.spending,
        })
    }

    fn question(&self, goal: &str, touched: &[&str]) -> Question<'_> {
        let (paths, room) = (touched.join("\n"), self.llm.model().limits.share(FILES_SHARE));
        let paths = head(&paths, room, &Estimate);
        let files = (!paths.is_empty()).then(|| quote("touched_files", &[], paths));
        let last = [quote("goal", &[], goal), self.wording.handoff_request.to_string()];
        let ending = files.into_iter().chain(last).collect::<Vec<_>>().join("\n\n");
        Question { system: &self.wording.handoff, ending }
    }
}

/// The view as text. Pins are left out, since the new thread gets its own.
fn record(view: &View) -> String {
    let message = |item: &Item| {
        let role = if item.kind() == EntryKind::Step { Role::Assistant } else { Role::User };
        let parts = item.parts().iter().filter(|part| part.state() != PartState::Pending);
        Message::new(role, parts.filter_map(Part::shown).cloned())
    };
    let items = view.items().iter().filter(|item| item.kind() != EntryKind::Pin);
    transcript(&items.map(message).collect::<Vec<_>>())
}

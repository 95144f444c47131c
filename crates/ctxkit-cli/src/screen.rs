//! Shows an agent at work: its replies on standard output, and all else on standard error.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    io::{self, Write as _},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use console::{Style, Term};
use ctxkit::{
    AgentEvent, Call, Overview, Progress,
    thread::{RepairKind, ThreadId},
};
use serde_json::Value;

use crate::{inert, output};

/// Clones share one screen.
#[derive(Clone, Debug)]
pub(crate) struct Screen {
    streams_replies: bool,
    is_quiet: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// Whether a reply has left its last line open.
    is_mid_line: bool,
    has_status: bool,
    /// The titles of the subagents that are running.
    children: HashMap<ThreadId, String>,
    warned: HashSet<String>,
}

impl Screen {
    pub(crate) fn new(streams_replies: bool, is_quiet: bool) -> Self {
        Self { streams_replies, is_quiet, state: Arc::default() }
    }

    pub(crate) fn show(&self, AgentEvent { thread, depth, progress, .. }: &AgentEvent) {
        let is_main = *depth == 0;
        if let (Progress::Started(title), false) = (progress, is_main) {
            self.lock().children.insert(thread.clone(), inert::brief(title, 30));
        }
        let who =
            self.lock().children.get(thread).map(|title| format!("{:1$}[{title}] ", "", 2 * depth));
        let tell = |text: &str| self.progress(&format!("{}{text}", who.as_deref().unwrap_or("")));
        match progress {
            Progress::Text(text) if is_main && self.streams_replies => return self.stream(text),
            Progress::Text(_) => return,
            Progress::Reasoning(_) => return self.status("thinking"),
            Progress::Started(_) if !is_main => tell("started"),
            Progress::Said(labels) => labels.iter().for_each(|it| tell(&format!("attached {it}"))),
            Progress::Prepared(overview) => self.prepared(overview, tell),
            Progress::Recovering(error) => tell(&format!("trying again: {error}")),
            Progress::Retrying { error, wait } => {
                let seconds = wait.as_secs_f32();
                tell(&format!("the reply starts anew in {seconds:.1} s: {error}"));
            }
            Progress::Stalled(silence) => {
                tell(&format!(
                    "still waiting: the model has sent nothing for {} s",
                    silence.as_secs()
                ));
            }
            Progress::HeldBack(call) => tell(&format!("new rules come first: {}", describe(call))),
            Progress::Replied(_) if is_main => drop(self.settle()),
            Progress::Calling(call) => tell(&format!("→ {}", describe(call))),
            Progress::Denied(call) => tell(&format!("✗ denied: {}", describe(call))),
            Progress::Answered(call, output) if output.is_error => {
                tell(&format!("✗ {}: {}", call.name(), inert::brief(&output.text(), 200)));
            }
            Progress::Finished(_) if is_main => return drop(self.settle()),
            Progress::Finished(report) => {
                tell(&format!("{}, {} tokens", report.outcome, report.usage.total()));
                self.lock().children.remove(thread);
            }
            _ => {}
        }
        self.status("working");
    }

    fn prepared(&self, overview: &Overview, tell: impl Fn(&str)) {
        overview.actions.iter().for_each(|action| tell(&action.to_string()));
        overview.warnings.iter().for_each(|warning| self.warn_once(warning));
        // Other repairs lose nothing, but the user believes that the model sees an attached image.
        if overview.repairs.iter().any(|repair| repair.kind == RepairKind::Image) {
            self.warn_once("an image is left out: it is damaged, too large or not for this model");
        }
        for diagnostic in &overview.diagnostics {
            let advice =
                if diagnostic.message.ends_with("not trusted") { " (see --trust)" } else { "" };
            self.warn_once(format_args!("{diagnostic}{advice}"));
        }
    }

    /// Prints one dim line, cut to the terminal's width, unless the user asked for quiet.
    pub(crate) fn progress(&self, text: &str) {
        if !self.is_quiet {
            let width = Term::stderr().size_checked().map_or(200, |(_, width)| usize::from(width));
            let indent = &text[..text.len() - text.trim_start_matches(' ').len()];
            let text = inert::brief(text, width.saturating_sub(indent.len()).max(20));
            self.styled(format_args!("{indent}{text}"), Style::new().dim());
        }
    }

    pub(crate) fn styled(&self, text: impl Display, style: Style) {
        let _settled = self.settle();
        _ = writeln!(io::stderr(), "{}", style.for_stderr().apply_to(inert::text(text)));
    }

    pub(crate) fn warn(&self, text: impl Display) {
        let _settled = self.settle();
        output::note(text);
    }

    /// For what is found anew at each request.
    pub(crate) fn warn_once(&self, text: impl Display) {
        if self.lock().warned.insert(text.to_string()) {
            self.warn(text);
        }
    }

    /// Says what is being waited for, until anything else is printed.
    pub(crate) fn status(&self, activity: &str) {
        let mut state = self.lock();
        if !self.is_quiet
            && !state.is_mid_line
            && console::colors_enabled_stderr()
            && Term::stderr().is_term()
        {
            let status = console::style(format!("{activity}… (Ctrl-C stops)")).dim().for_stderr();
            _ = Term::stderr().clear_line();
            _ = write!(io::stderr(), "{status}");
            state.has_status = true;
        }
    }

    /// Leaves the cursor at the start of an empty line.
    pub(crate) fn clear(&self) {
        drop(self.settle());
    }

    fn stream(&self, text: &str) {
        let mut state = self.without_status();
        if !text.is_empty() {
            state.is_mid_line = !text.ends_with('\n');
            // The work goes on, and is saved, even if nobody reads along.
            _ = write!(io::stdout(), "{}", inert::text(text)).and_then(|()| io::stdout().flush());
        }
    }

    fn settle(&self) -> MutexGuard<'_, State> {
        let mut state = self.without_status();
        if std::mem::take(&mut state.is_mid_line) {
            _ = output::line("");
        }
        state
    }

    fn without_status(&self) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        if std::mem::take(&mut state.has_status) {
            _ = Term::stderr().clear_line();
        }
        state
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The tool's name, and the argument that says most.
fn describe(call: &Call) -> String {
    const TELLING: &str = "description command pattern query path url task goal name text";
    let arguments: Value = serde_json::from_str(call.arguments()).unwrap_or_default();
    let telling = TELLING.split(' ').find_map(|name| arguments[name].as_str());
    format!("{} {}", call.name(), inert::brief(telling.unwrap_or(call.arguments()), 200))
}

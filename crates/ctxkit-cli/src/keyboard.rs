//! What the user types, or a script pipes in a line at a time, and the signals that stop work.

mod complete;
mod signals;

use std::{
    io::{self, BufRead as _, IsTerminal as _, Read as _},
    pin::pin,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Context as _;
pub(crate) use complete::Completions;
use rustyline::{
    Behavior, Cmd, Config, Editor, KeyCode, KeyEvent, Modifiers, error::ReadlineError,
    history::DefaultHistory,
};
use signals::Termination;
use tokio::sync::Notify;

use crate::{inert, input::MAX_BYTES, output::Exit};

/// What came of asking for a line.
#[derive(Debug)]
pub(crate) enum Typed {
    Line(String),
    Interrupt,
    End,
}

/// Clones share one editor.
#[derive(Clone)]
pub(crate) struct Keyboard {
    /// None without a terminal.
    editor: Option<Arc<Mutex<Editor<Completions, DefaultHistory>>>>,
    /// While the editor has the terminal, Ctrl-C is a key and raises no signal.
    interrupts: Arc<Notify>,
    termination: Termination,
}

impl Keyboard {
    pub(crate) fn open(completions: Completions) -> anyhow::Result<Self> {
        let interrupts = Arc::default();
        let termination = Termination::watch().context("cannot watch for signals")?;
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            return Ok(Self { editor: None, interrupts, termination });
        }
        // Prompts must stay out of redirected output.
        let behavior =
            if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let mut editor = Editor::with_config(Config::builder().behavior(behavior).build())?;
        editor.set_helper(Some(completions));
        editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        Ok(Self { editor: Some(Arc::new(Mutex::new(editor))), interrupts, termination })
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.editor.is_some()
    }

    /// Has the user edit `initial`, or without a terminal reads the next line.
    ///
    /// At a terminal this blocks on purpose, so that no subagent prints over the question.
    pub(crate) async fn line(&self, prompt: &str, initial: &str) -> anyhow::Result<Typed> {
        let Some(editor) = &self.editor else {
            return self.guard(piped_line()).await.unwrap_or(Ok(Typed::Interrupt));
        };
        let mut editor = editor.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || editor.readline_with_initial(prompt, (&inert::text(initial), ""));
        match self.termination.at_prompt(read).unwrap_or(Err(ReadlineError::Eof)) {
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => Err(error).context("cannot read from the terminal"),
        }
    }

    /// Like [`line`](Self::line), with `None` if the user backs out or gives nothing.
    pub(crate) async fn answer(
        &self,
        prompt: &str,
        initial: &str,
    ) -> anyhow::Result<Option<String>> {
        Ok(match self.line(prompt, initial).await? {
            Typed::Line(line) if !line.trim().is_empty() => Some(line.trim().into()),
            _ => None,
        })
    }

    /// Puts a line where the Up key finds it.
    pub(crate) fn remember(&self, line: &str) {
        if let Some(editor) = &self.editor {
            _ = editor.lock().unwrap_or_else(PoisonError::into_inner).add_history_entry(line);
        }
    }

    /// Acts as Ctrl-C does.
    pub(crate) fn interrupt(&self) {
        self.interrupts.notify_one();
    }

    /// The exit status of a program that was told to end, if this one was.
    pub(crate) fn terminated(&self) -> Option<Exit> {
        self.termination.status()
    }

    /// Runs `work`, and drops it at Ctrl-C or when the program is told to end.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => None,
            () = self.interrupts.notified() => None,
            () = self.termination.asked() => None,
            done = work => Some(done),
        }
    }

    /// Runs `work` to its end, and calls `stop` to hasten that where `guard` would drop it.
    pub(crate) async fn finish<T>(&self, work: impl Future<Output = T>, stop: impl FnOnce()) -> T {
        let mut work = pin!(work);
        if let Some(done) = self.guard(&mut work).await {
            return done;
        }
        stop();
        work.await
    }
}

/// On a thread of its own, since the runtime would wait for one of its own before the program ends.
async fn piped_line() -> anyhow::Result<Typed> {
    let (sender, line) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read = io::stdin().lock().take(MAX_BYTES + 1).read_until(b'\n', &mut bytes);
        _ = sender.send(read.map(|_| bytes));
    })?;
    let bytes = line.await?.context("cannot read standard input")?;
    anyhow::ensure!(bytes.len() as u64 <= MAX_BYTES, "a line has more than {MAX_BYTES} bytes");
    let line = ctxkit::internal::decode(&bytes).context("cannot read standard input")?;
    Ok(if bytes.is_empty() { Typed::End } else { Typed::Line(line.trim_end().into()) })
}

//! SIGTERM and SIGHUP, which stop the work under way as Ctrl-C does and then end the program.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use ctxkit::Cancel;

use crate::output::Exit;

/// Whether the program was told to end. Clones share the answer.
#[derive(Clone, Default)]
pub(super) struct Termination {
    asked: Cancel,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    status: Option<Exit>,
    /// Whether the main thread is blocked in the line editor, where it can notice no signal.
    is_at_prompt: bool,
}

impl Termination {
    /// Takes over the two signals, which from now on no longer end the program at once.
    pub(super) fn watch() -> io::Result<Self> {
        let termination = Self::default();
        #[cfg(unix)]
        unix::watch(termination.clone())?;
        Ok(termination)
    }

    pub(super) async fn asked(&self) {
        self.asked.cancelled().await;
    }

    /// The status that a shell reports for a program that the signal killed.
    pub(super) fn status(&self) -> Option<Exit> {
        self.lock().status
    }

    /// Runs the line editor, unless the program is ending. A signal that comes meanwhile ends the
    /// program at once, which loses nothing: threads are saved before any question is asked.
    pub(super) fn at_prompt<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        {
            let mut state = self.lock();
            if state.status.is_some() {
                return None;
            }
            state.is_at_prompt = true;
        }
        let typed = read();
        self.lock().is_at_prompt = false;
        Some(typed)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(unix)]
mod unix {
    use std::{
        io::{self, Write as _},
        process, thread,
    };

    use futures::{StreamExt as _, stream};
    use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
    use tokio::signal::unix::{SignalKind, signal};

    use super::{Exit, Termination};

    /// Listens on a thread of its own, because the line editor blocks the main one.
    pub(super) fn watch(termination: Termination) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let mut kinds = vec![(SignalKind::terminate(), Exit(143))];
        if crate::signals::hangup_is_fatal() {
            kinds.push((SignalKind::hangup(), Exit(129)));
        }
        let mut signals = stream::SelectAll::new();
        for (kind, status) in kinds {
            let _entered = runtime.enter();
            let mut listener = signal(kind)?;
            signals.push(
                stream::poll_fn(move |cx| listener.poll_recv(cx)).map(move |()| status).boxed(),
            );
        }
        let terminal = tcgetattr(io::stdin()).ok();
        thread::Builder::new().spawn(move || {
            while let Some(status) = runtime.block_on(signals.next()) {
                let mut state = termination.lock();
                if state.is_at_prompt {
                    leave_editor(terminal.as_ref());
                    process::exit(status.0.into());
                }
                state.status = Some(status);
                termination.asked.cancel();
            }
        })?;
        Ok(())
    }

    /// Turns off the line editor's raw mode and bracketed paste. The terminal may be gone.
    fn leave_editor(terminal: Option<&Termios>) {
        if let Some(settings) = terminal {
            _ = tcsetattr(io::stdin(), SetArg::TCSANOW, settings);
            _ = writeln!(io::stderr(), "\x1b[?2004l");
        }
    }
}

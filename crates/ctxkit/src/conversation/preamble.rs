//! Keeps the thread's preamble in line with the model, the tools and the workspace.

use std::sync::Arc;

use ctxkit_core::{Llm, Model, Pin, PinKind, ToolSpec};
use ctxkit_thread::{Preamble, Thread, internal::SYSTEM_KEY};

use super::{Conversation, Setup};
use crate::Error;

impl Conversation {
    /// Goes on with another model. This is a rewrite: the count starts afresh, the other model's
    /// reasoning is withheld, and the workspace's guidance is fitted to the new window.
    pub fn set_model(&mut self, llm: impl Llm + 'static) {
        let before = self.thread().view().limits();
        self.engine.thread_mut().set_model(llm.model().clone());
        self.setup.llm = Some(Arc::new(llm));
        // The strategy was checked when the conversation was built.
        if let Ok(compactor) = self.setup.compactor() {
            self.engine.reconfigure(compactor);
        }
        if self.thread().view().limits() != before {
            self.refit();
        }
    }

    /// Changes the system prompt by adding the new one at the end of the context, which keeps the
    /// cache. [`rewrite_preamble`](Self::rewrite_preamble) moves it to the start.
    pub fn set_system(&mut self, text: impl Into<Arc<str>>) {
        let text = self.setup.system.insert(text.into()).clone();
        self.engine.thread_mut().pin(Preamble::system(text));
    }

    /// Replaces the host's tool definitions. This rewrites the preamble.
    ///
    /// # Errors
    ///
    /// [`InvalidTool`](ctxkit_thread::ThreadError::InvalidTool), for a definition that a provider
    /// would reject.
    pub fn set_tools(&mut self, specs: impl IntoIterator<Item = ToolSpec>) -> Result<(), Error> {
        let before = std::mem::replace(&mut self.setup.specs, specs.into_iter().collect());
        self.rewrite_preamble().inspect_err(|_| self.setup.specs = before)
    }

    /// Makes the preamble anew from the current system prompt, tools and workspace. If it differs,
    /// the provider's cache is lost.
    ///
    /// # Errors
    ///
    /// [`InvalidTool`](ctxkit_thread::ThreadError::InvalidTool), for a definition that a provider
    /// would reject.
    pub fn rewrite_preamble(&mut self) -> Result<(), Error> {
        let pins = self.instructions(self.setup.system.clone());
        Ok(self
            .engine
            .thread_mut()
            .set_preamble(Preamble::new(pins, self.setup.all_specs().cloned()))?)
    }

    /// A conversation on `thread`, whose preamble is changed no more than it must be.
    pub(crate) fn open(setup: Setup, mut thread: Thread, model: Model) -> Result<Self, Error> {
        if let Some(counter) = &setup.counter {
            thread.set_counter(counter.clone());
        }
        if let Some(clock) = &setup.clock {
            thread.set_clock(clock.clone());
        }
        let (view, before) = (thread.view(), thread.view().limits());
        let is_new = *view.preamble() == Preamble::default() && view.seen().is_empty();
        thread.set_model(model);

        let mut conversation = Self::on(thread, setup)?;
        if is_new || !conversation.offers_its_tools() {
            conversation.rewrite_preamble()?;
        } else if let Some(system) = conversation.setup.system.clone() {
            conversation.set_system(system);
        }
        if conversation.thread().view().limits() != before {
            conversation.refit();
        }
        if let Some(workspace) = conversation.workspace.clone() {
            workspace.forget_deleted_memories(conversation.thread_mut());
        }
        Ok(conversation)
    }

    /// Whether the preamble has just the tools of the setup, in any order.
    pub(crate) fn offers_its_tools(&self) -> bool {
        let offered = &self.thread().view().preamble().tools;
        self.setup.all_specs().count() == offered.len()
            && offered.iter().all(|tool| self.setup.all_specs().any(|spec| spec == tool))
    }

    /// Fits the workspace's budgets, and the guidance that is in the view, to other limits. No
    /// compaction removes a rule, so rules sized for a larger window could fill this one for good.
    pub(super) fn refit(&mut self) {
        self.workspace = self.setup.fit_workspace(self.engine.thread().view().limits());
        let Some(workspace) = &self.workspace else { return };
        self.notices.found(workspace.refresh(self.engine.thread_mut()));
        let mut preamble = self.thread().view().preamble().clone();
        preamble.pins = self.instructions(None);
        let set = self.engine.thread_mut().set_preamble(preamble);
        debug_assert_eq!(set, Ok(()), "only its tools can be refused, and they are unchanged");
    }

    /// Going back can bring back a preamble that was made for a larger window.
    pub(super) fn refit_unless(&mut self, fitted: &Preamble) {
        if self.thread().view().preamble() != fitted {
            self.refit();
        }
    }

    /// The pins of a fresh preamble. What neither `system` nor a workspace replaces stays.
    fn instructions(&mut self, system: Option<Arc<str>>) -> Vec<Pin> {
        let view = self.engine.thread().view();
        let system = system.map(Preamble::system).or(view.pin(SYSTEM_KEY).cloned());
        let others = view.preamble().pins.iter().filter(|pin| &*pin.key != SYSTEM_KEY);
        let kept = others.filter(|pin| self.workspace.is_none() || pin.kind == PinKind::System);
        let newest = kept.filter_map(|pin| view.pin(&pin.key).cloned());
        let mut pins: Vec<_> = system.into_iter().chain(newest).collect();
        if let Some(workspace) = &self.workspace {
            let opening = workspace.opening();
            // The list of skills tells the model to call `skill`, which a subagent may not have.
            let loads_skills = self.setup.all_specs().any(|spec| &*spec.name == "skill");
            let is_usable = |pin: &Pin| match pin.kind {
                PinKind::SkillList => loads_skills,
                PinKind::Environment => self.setup.has_project,
                _ => true,
            };
            pins.extend(opening.pins.into_iter().filter(is_usable));
            self.notices.found(opening.diagnostics);
        }
        pins
    }
}

//! Starts a subagent: the parent's setup, narrowed by a brief, on a fresh thread.

use std::sync::{Arc, Weak};

use ctxkit_compact::Recall;
use ctxkit_core::{ToolContext, Touch, async_trait};
use ctxkit_subagents::{Brief, Outcome, Report, Runner};
use ctxkit_thread::{Origin, Thread};
use futures::channel::oneshot;

use super::{Agent, Conduct, Run};
use crate::{Conversation, Error, conversation::Setup};

/// Lets the children of a cancelled call close and save their threads before it is dropped. Each
/// holds a claim while it runs, and the call is polled until none is left.
pub(super) struct Grace(pub(super) Weak<oneshot::Sender<()>>);

impl Grace {
    fn claim(&self) -> Option<impl Send + use<>> {
        self.0.upgrade()
    }
}

/// What a child inherits.
#[derive(Clone, Debug)]
pub(super) struct Parent {
    setup: Setup,
    conduct: Conduct,
}

impl Parent {
    pub(super) fn new(conversation: &Conversation, conduct: Conduct) -> Self {
        Self { setup: conversation.setup.clone(), conduct }
    }

    fn child(&self, brief: Brief, parent: Option<&Thread>) -> Result<Agent, Error> {
        let mut setup = self.setup.clone();
        (setup.tools, setup.specs) = (brief.tools(&setup.tools), Vec::new());
        if self.conduct.offers_recall {
            setup.offer(Arc::new(Recall::new(&setup.wording)));
        }
        setup.workspace.take_if(|_| !brief.has_workspace);
        setup.llm = brief.llm.or(setup.llm);
        setup.system = brief.system.or(setup.system);
        setup.strategy = brief.strategy.unwrap_or(setup.strategy);

        let model = setup.llm()?.model().clone();
        let thread = Thread::builder(model.clone());
        let mut thread = match parent {
            Some(parent) => thread.origin(Origin::Subagent(parent.id().clone())).build(),
            None => thread.build(),
        };
        thread.set_title(&brief.description);
        let mut conversation = Conversation::open(setup, thread, model)?;
        // A model wrote this, so a mention in it must not read a file that the tools could not.
        let files: Vec<_> = brief.files.into_iter().map(Touch::read).collect();
        conversation.thread_mut().say_about(brief.prompt, files.clone());
        if let Some(workspace) = conversation.workspace().cloned() {
            workspace.follow(conversation.thread_mut(), &files);
        }
        // The parent has told of the faults in the workspace.
        conversation.notices.take();

        let conduct = Conduct {
            max_steps: brief.budget.steps,
            max_tokens: brief.budget.tokens.min(self.conduct.max_tokens),
            ..self.conduct.clone()
        };
        Ok(Agent::new(conversation, conduct))
    }
}

#[async_trait]
impl Runner for Parent {
    async fn run(&self, brief: Brief, context: ToolContext) -> Report {
        let _awaited = context.get().and_then(Grace::claim);
        let mut report = match self.child(brief, context.get()) {
            Ok(mut child) => {
                let (report, _) = Run::new(&mut child, context, None).report(None).await;
                self.conduct.proposals.collect(&mut child.conversation);
                report
            }
            Err(error) => Report::new(Outcome::Failed(error.to_string()), ""),
        };
        // The parent's model would be sent to a thread that is gone.
        report.thread.take_if(|_| self.setup.store.is_none());
        report
    }
}

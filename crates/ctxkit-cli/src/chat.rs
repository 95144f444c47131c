//! `ctxkit chat`: a conversation at the terminal, or a line at a time from a pipe.

mod context;
mod rewind;

use std::{mem, time::Duration};

use anyhow::Context as _;
use clap::Parser;
use console::Style;
use ctxkit::{
    Draft, Thread, ToolContext,
    assemble::{Attachment, Terminal},
    subagents::Outcome,
};
use serde_json::json;

use crate::{
    inert,
    keyboard::Typed,
    model,
    output::{self, Exit},
    screen::Screen,
    session::{self, Session},
};

/// Each command's name, its arguments, and what it does.
const COMMANDS: [(&str, &str, &str); 12] = [
    ("/edit", "[N [TEXT]]", "change an earlier message, and go on from there"),
    ("/restore", "[N]", "go back to just before an earlier message"),
    ("/fork", "[N|all]", "go on in a copy of the thread, up to an earlier message"),
    ("/branches", "[N]", "return to what /edit or /restore left behind"),
    ("/compact", "[FOCUS]", "summarize the thread now"),
    ("/context", "", "show what the window holds"),
    ("/model", "[NAME [FLAGS]]", "show the model, or go on with another"),
    ("/handoff", "GOAL", "draft the first message of a new thread, and move there"),
    ("/continue", "", "let the model go on after a stop or an error"),
    ("/new", "", "start an empty thread"),
    ("/help", "", "show this"),
    ("/quit", "", "leave, as Ctrl-D does"),
];
const KEYS: &str = "\
@FILE, @FILE#12-40     attach a file or folder; Tab cycles through files and threads
$ COMMAND              run a command; its output joins your next message
Alt-Enter              start another line
Ctrl-C                 stop the model";

const SHELL_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    session: session::Args,
}

/// What follows `/model`: a model's name, and the flags that go with it.
#[derive(Parser)]
#[command(name = "/model", about = None, no_binary_name = true, disable_help_flag = true)]
struct ModelLine {
    #[command(flatten)]
    flags: model::Args,
}

struct Chat {
    session: Session,
    /// The output of commands, which joins the next message.
    waiting: Vec<Attachment>,
    /// What was attached to the message that the user went back to. It joins the next one too.
    carried: Vec<Attachment>,
    /// What the next prompt starts with.
    initial: String,
}

pub(crate) async fn run(args: &Args) -> anyhow::Result<()> {
    let commands = COMMANDS.iter().map(|(name, ..)| *name).collect();
    let session = Session::open(&args.session, Screen::new(true, false), commands).await?;
    let mut chat =
        Chat { session, waiting: Vec::new(), carried: Vec::new(), initial: String::new() };
    chat.greet();
    let ended = chat.converse().await;
    chat.session.close().await;
    if chat.session.has_begun() {
        chat.session.screen.progress(&format!("to go on: --thread {}", chat.session.thread().id()));
    }
    chat.session.keyboard.terminated().map_or(ended, |status| Err(status.into()))
}

impl Chat {
    fn greet(&self) {
        let (screen, thread) = (&self.session.screen, self.session.thread());
        screen.progress(&format!("{}; /help lists the commands", self.model()));
        if let Some(last) = thread.history().map(|it| it.text()).find(|text| !text.is_empty()) {
            screen.progress(&format!("going on with: {}", thread.title().unwrap_or_default()));
            screen.progress(&format!("it ended with: {}", inert::brief(&last, 200)));
        }
    }

    fn model(&self) -> String {
        let view = self.session.thread().view();
        format!("{}, {} tokens", view.model().id, view.limits().window())
    }

    /// A script stops at its first failure, since its later lines count on the earlier.
    async fn converse(&mut self) -> anyhow::Result<()> {
        let is_terminal = self.session.keyboard.is_terminal();
        loop {
            let prompt = context::prompt(
                self.session.thread().view(),
                self.carried.len() + self.waiting.len(),
            );
            let line =
                match self.session.keyboard.line(&prompt, &mem::take(&mut self.initial)).await? {
                    Typed::Line(line) if ["/quit", "/exit"].contains(&line.trim()) => return Ok(()),
                    Typed::Line(line) => line,
                    Typed::Interrupt if !is_terminal => return Err(Exit::INTERRUPTED.into()),
                    Typed::Interrupt => {
                        self.session.screen.progress("Ctrl-D or /quit leaves");
                        continue;
                    }
                    Typed::End => return Ok(()),
                };
            self.session.keyboard.remember(&line);
            let done = self.act(line.trim()).await;
            self.session.screen.clear();
            match done {
                Err(error) if !is_terminal => return Err(error),
                Err(error) if error.is::<Exit>() => self.session.screen.progress("stopped"),
                Err(error) => self.session.screen.warn(format_args!("{error:#}")),
                Ok(()) => {}
            }
        }
    }

    async fn act(&mut self, line: &str) -> anyhow::Result<()> {
        let (word, rest) = split_word(line);
        match &*word.to_ascii_lowercase() {
            "" => Ok(()),
            // Several lines that start with a prompt sign were copied from a terminal.
            "$" if !line.contains('\n') => self.shell(rest).await,
            "/edit" => self.edit(rest).await,
            "/restore" => self.restore(rest).await,
            "/fork" => self.fork(rest).await,
            "/branches" => self.branches(rest).await,
            "/compact" => self.compact(rest).await,
            "/context" => Ok(context::print(self.session.thread(), self.session.spent())?),
            "/model" => self.switch_model(rest).await,
            "/handoff" => self.handoff(rest).await,
            "/continue" => {
                self.ensure_started()?;
                self.turn(None).await
            }
            "/new" => {
                self.carried.clear();
                let model = self.session.thread().view().model().clone();
                self.session.move_to(Thread::new(model)).await
            }
            "/help" => help(),
            // A message may start with a path, such as `/etc/hosts`.
            word if word
                .strip_prefix('/')
                .is_some_and(|it| it.chars().all(char::is_alphabetic)) =>
            {
                anyhow::bail!("there is no command {word}: /help lists them")
            }
            _ => self.say(line).await,
        }
    }

    async fn say(&mut self, text: &str) -> anyhow::Result<()> {
        let attachments = self.carried.drain(..).chain(self.waiting.drain(..));
        let draft = attachments.fold(text.into(), Draft::attach);
        self.turn(Some(draft)).await
    }

    async fn turn(&mut self, message: Option<Draft>) -> anyhow::Result<()> {
        let outcome = self.session.turn(message).await?.outcome;
        match (&outcome, session::failure(&outcome)) {
            (_, None) => Ok(()),
            (Outcome::Cancelled, _) => Err(Exit::INTERRUPTED.into()),
            (Outcome::Failed(_), Some(failure)) => anyhow::bail!(failure),
            (_, Some(failure)) => anyhow::bail!("{failure}; /continue goes on"),
        }
    }

    async fn shell(&mut self, command: &str) -> anyhow::Result<()> {
        anyhow::ensure!(!command.is_empty(), "give a command after the `$`");
        let shell = self.session.shell().with_timeout(SHELL_TIMEOUT).tool();
        let (arguments, context) =
            (json!({"command": command}).to_string(), ToolContext::default());
        let cancel = context.cancel.clone();
        self.session.screen.status("running");
        // A command that is stopped still has its output so far to give.
        let ran =
            self.session.keyboard.finish(shell.call(&arguments, context), || cancel.cancel()).await;
        self.session.screen.styled(ran.text().trim_end(), Style::new());
        self.waiting.push(match ran.is_error {
            false => Attachment::shell(command, ran.text(), Some(0)),
            // Its last line says how it ended.
            true => Attachment::terminal(Terminal::new("shell", ran.text()).with_command(command)),
        });
        Ok(())
    }

    async fn compact(&mut self, focus: &str) -> anyhow::Result<()> {
        self.ensure_started()?;
        let keyboard = self.session.keyboard.clone();
        self.session.screen.status("summarizing");
        let compacting =
            self.session.conversation().compact(Some(focus).filter(|it| !it.is_empty()));
        let compaction =
            keyboard.guard(compacting).await.ok_or(Exit::INTERRUPTED)?.map_err(output::flat)?;
        if compaction.actions.is_empty() {
            self.session.screen.progress("there is nothing to summarize yet");
        }
        compaction.actions.iter().for_each(|it| self.session.screen.progress(&it.to_string()));
        self.session.save().await
    }

    async fn switch_model(&mut self, arguments: &str) -> anyhow::Result<()> {
        if !arguments.is_empty() {
            let mut words = shlex::split(arguments).context("a quotation mark is not closed")?;
            if !arguments.starts_with('-') {
                words.insert(0, "--model".into());
            }
            let line = ModelLine::try_parse_from(words).map_err(|error| {
                let error = error.to_string();
                output::flat(error.lines().next().unwrap_or_default().trim_start_matches("error: "))
            })?;
            self.session.switch_model(line.flags).await?;
        }
        self.session.screen.progress(&format!("the model is {}", self.model()));
        Ok(())
    }

    async fn handoff(&mut self, goal: &str) -> anyhow::Result<()> {
        self.ensure_started()?;
        let goal = match goal {
            "" => self.session.keyboard.answer("the new thread's goal: ", "").await?,
            goal => Some(goal.into()),
        };
        let Some(goal) = goal else { return Ok(()) };
        match self.session.hand_off(&goal).await? {
            Some(message) => self.turn(Some(message)).await,
            None => Ok(()),
        }
    }

    fn ensure_started(&self) -> anyhow::Result<()> {
        anyhow::ensure!(self.session.has_begun(), "the thread has no messages yet");
        Ok(())
    }
}

fn help() -> anyhow::Result<()> {
    for (name, arguments, purpose) in COMMANDS {
        output::line(format_args!("{:<23}{purpose}", format!("{name} {arguments}")))?;
    }
    Ok(output::line(KEYS)?)
}

/// The first word, and the rest.
fn split_word(line: &str) -> (&str, &str) {
    line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim()))
}

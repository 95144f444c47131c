//! The message of `ctxkit run`: its prompt, the files that it attaches, and what is piped in.

use std::{
    io::{self, BufRead as _, IsTerminal as _},
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::Context as _;
use ctxkit::{Draft, Image, assemble::Attachment};

use crate::{
    input,
    output::{self, Exit},
};

const STANDARD_INPUT: &str = "-";
/// How long standard input may be silent before the user is told what the command waits for.
const NOTICE_AFTER: Duration = Duration::from_secs(2);
/// How much longer it is awaited if nobody reads that. Many programs start their children on a
/// pipe that they neither write to nor close.
const UNATTENDED_WAIT: Duration = Duration::from_secs(8);

/// What to say. With `None`, a thread that is resumed just goes on.
pub(super) fn read(
    prompt: Option<&str>,
    attach: &[PathBuf],
    is_resumed: bool,
) -> anyhow::Result<Option<Draft>> {
    let attaches_input = attach.iter().any(|path| path == STANDARD_INPUT);
    let text = match prompt {
        Some(STANDARD_INPUT) if attaches_input => {
            return Err(usage("standard input cannot be both the prompt and an attachment"));
        }
        None if is_resumed && !has_piped_input()? => return Ok(None),
        None if io::stdin().is_terminal() => {
            return Err(usage("give a PROMPT, or pipe one in, or go on with --continue"));
        }
        None | Some(STANDARD_INPUT) => input::read(Path::new(STANDARD_INPUT))?,
        Some(prompt) => prompt.into(),
    };
    if text.trim().is_empty() {
        anyhow::ensure!(prompt.is_none() && is_resumed, "the prompt is empty: say what to do");
        return Ok(None);
    }

    let mut draft = Draft::from(text.trim());
    for path in attach {
        draft = draft.attach(attachment(path)?);
    }
    let is_input_unread = !attaches_input && prompt.is_some_and(|it| it != STANDARD_INPUT);
    if is_input_unread && has_piped_input()? {
        draft = draft.attach(attachment(Path::new(STANDARD_INPUT))?);
    }
    Ok(Some(draft))
}

/// The content decides whether a file is an image or text, not its name.
fn attachment(path: &Path) -> anyhow::Result<Attachment> {
    let name = input::name(path.file_name().map_or(path, Path::new));
    let read = || {
        let bytes = input::bytes(path, input::MAX_BYTES)?;
        anyhow::Ok(match ctxkit::internal::decode(&bytes) {
            Ok(text) => Attachment::text(name, text.replace("\r\n", "\n")),
            Err(not_text) => {
                let image = Image::from_bytes(&bytes);
                anyhow::ensure!(
                    image.dimensions().is_some(),
                    "{not_text}; it is no PNG, JPEG, GIF or WebP image either"
                );
                Attachment::image(name, image)
            }
        })
    };
    read().with_context(|| format!("cannot attach {}", input::name(path)))
}

/// Waits for the first byte of standard input, if that is no terminal, and leaves it to be read.
fn has_piped_input() -> anyhow::Result<bool> {
    if io::stdin().is_terminal() {
        return Ok(false);
    }
    let (sender, receiver) = mpsc::channel();
    let peek = || io::stdin().lock().fill_buf().is_ok_and(|bytes| !bytes.is_empty());
    thread::Builder::new().spawn(move || sender.send(peek()))?;
    if let Ok(has_input) = receiver.recv_timeout(NOTICE_AFTER) {
        return Ok(has_input);
    }
    output::note("waiting for standard input; if there is none to read, add `< /dev/null`");
    if io::stderr().is_terminal() {
        return Ok(receiver.recv()?);
    }
    Ok(receiver.recv_timeout(UNATTENDED_WAIT).unwrap_or_else(|_| {
        output::note(
            "going on without standard input, which stays silent; `--attach -` waits for it",
        );
        false
    }))
}

fn usage(advice: &str) -> anyhow::Error {
    output::note(advice);
    Exit::USAGE.into()
}

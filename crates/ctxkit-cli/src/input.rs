//! Reads the files that the user names, and standard input.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use indicatif::HumanBytes;

/// Above what any window holds.
pub(crate) const MAX_BYTES: u64 = 32 * 1024 * 1024;

/// The text of a file, or for `-` of standard input.
pub(crate) fn read(path: &Path) -> anyhow::Result<String> {
    let read =
        || anyhow::Ok(ctxkit::internal::decode(&bytes(path, MAX_BYTES)?)?.replace("\r\n", "\n"));
    read().with_context(|| format!("cannot read {}", name(path)))
}

/// The bytes of a file, or for `-` of standard input, unless there are more than `limit`.
pub(crate) fn bytes(path: &Path, limit: u64) -> anyhow::Result<Vec<u8>> {
    let check = |len| {
        anyhow::ensure!(len <= limit, "it is above the limit of {}", HumanBytes(limit));
        Ok(())
    };
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        check(file.metadata()?.len())?;
        Box::new(file)
    };
    let mut bytes = Vec::new();
    check(source.take(limit + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}

/// What to call a file, or `-`, in a message.
pub(crate) fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// The absolute form of a path that starts at `folder`, or with `~` at the user's home.
pub(crate) fn anchored(path: &Path, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(below), Some(home)) => home.join(below),
        _ => folder.join(path),
    }
}

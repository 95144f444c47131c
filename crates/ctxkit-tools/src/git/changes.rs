//! The changes in a working tree, as a diff to review.

use std::{io, path::Path};

use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, BufReader},
    process::ChildStdout,
};

use super::{Git, GitError, MAX_OUTPUT_BYTES, Printed};

/// Unlike `git diff`, this never rewrites the index, and no setting changes its format.
///
/// It runs no external diff or text conversion, and does not enter submodules, whose own settings
/// could name programs. With `--text`, no attribute can hide a change by calling its file binary.
const DIFF: &str = "diff-index --patch --find-renames --text --relative --no-color --no-ext-diff \
    --no-textconv --submodule=short --ignore-submodules=dirty --src-prefix=a/ --dst-prefix=b/";
/// As in git, a NUL within so many bytes of the start marks a binary file.
const SNIFFED_BYTES: usize = 8_000;

/// What has changed in a git working tree, ready for a [`Review`](ctxkit_subagents::Review).
///
/// Reading it is safe in a folder that you do not trust: git runs no filter, hook or other program
/// that the repository names. So a changed file that is kept through a filter, as with Git LFS, is
/// compared as it is on disk.
///
/// ```no_run
/// # async fn example() -> Result<(), ctxkit_tools::GitError> {
/// let changes = ctxkit_tools::GitChanges::read(".", "main").await?;
/// println!("{}", changes.diff);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GitChanges {
    /// A unified diff. A file is shown as binary only if it is, whatever `.gitattributes` says.
    pub diff: String,
    /// The files that are in no diff, because git neither tracks nor ignores them.
    pub untracked: Vec<String>,
}

impl GitChanges {
    /// Reads all that has changed below `folder` since `base` and `HEAD` parted, committed or not. It
    /// needs a Tokio runtime. The paths in the result start at `folder`.
    ///
    /// # Errors
    ///
    /// [`NoRepository`](GitError::NoRepository), [`NoBase`](GitError::NoBase), or
    /// [`TooLarge`](GitError::TooLarge) for over 32 MiB of changed text.
    pub async fn read(folder: impl AsRef<Path>, base: &str) -> Result<Self, GitError> {
        let git = Git::for_files(folder.as_ref()).await?;
        // Settings can put the working tree anywhere, and other folders are not ours to read.
        let is_inside = answer(&git, &["rev-parse", "--is-inside-work-tree"]).await?;
        if is_inside.map_err(GitError::NoRepository)? != "true" {
            return Err(GitError::NoRepository("it is outside the working tree".into()));
        }
        let parted = answer(&git, &["merge-base", "--end-of-options", base, "HEAD"]).await?;
        let no_base = |cause| GitError::NoBase { base: base.into(), cause };
        let parted = parted.map_err(no_base)?;
        if parted.is_empty() {
            return Err(no_base("it shares no history with HEAD".into()));
        }

        let arguments: Vec<_> = DIFF.split(' ').chain([&*parted, "--"]).collect();
        let diff = git.run_with(&arguments, "", without_binary_contents).await?.whole()?;
        let others = ["ls-files", "-z", "--others", "--exclude-standard"];
        let others = git.run(&others, "").await?.whole()?;
        let others = String::from_utf8_lossy(&others);
        Ok(Self {
            diff: String::from_utf8_lossy(&diff).into_owned(),
            untracked: others.split_terminator('\0').map(Into::into).collect(),
        })
    }
}

/// The one line that git answers, or else why it refused to.
async fn answer(git: &Git, arguments: &[&str]) -> Result<Result<String, String>, GitError> {
    match git.run(arguments, "").await {
        Ok(printed) => Ok(Ok(String::from_utf8_lossy(&printed.bytes).trim().into())),
        Err(refusal @ GitError::Failed(_)) => Ok(Err(refusal.to_string())),
        Err(error) => Err(error),
    }
}

/// Which part of one file's diff is being read.
enum Section {
    Header,
    /// Its hunks, which start at this offset with the file's two names.
    Text(usize),
    Binary,
}

/// Reads a diff in which every file is shown as text, and puts git's usual remark in the place of
/// each binary file's contents. They are never held in memory.
async fn without_binary_contents(stdout: ChildStdout) -> io::Result<Printed> {
    let mut stdout = BufReader::new(stdout);
    let (mut bytes, mut piece, mut section) = (Vec::new(), Vec::new(), Section::Header);
    let mut starts_line = true;
    // A binary file may have no line break, so a line is read in pieces.
    while (&mut stdout).take(SNIFFED_BYTES as u64).read_until(b'\n', &mut piece).await? > 0 {
        let starts = |start: &[u8]| starts_line && piece.starts_with(start);
        section = match section {
            _ if starts(b"diff --git ") => Section::Header,
            Section::Header if starts(b"--- ") => Section::Text(bytes.len()),
            Section::Text(start) if bytes.len() - start < SNIFFED_BYTES && piece.contains(&0) => {
                let remark = binary_remark(&bytes.split_off(start));
                bytes.extend(remark.as_bytes());
                Section::Binary
            }
            same => same,
        };
        if !matches!(section, Section::Binary) {
            bytes.extend(&piece);
        }
        if bytes.len() > MAX_OUTPUT_BYTES {
            return Ok(Printed { bytes, is_cut: true });
        }
        starts_line = piece.ends_with(b"\n");
        piece.clear();
    }
    Ok(Printed { bytes, is_cut: false })
}

/// `text` starts with the lines `--- OLD` and `+++ NEW`.
fn binary_remark(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let mut names =
        text.lines().map(|line| line.get(4..).unwrap_or_default().trim_end_matches('\t'));
    let old = names.next().unwrap_or_default();
    let new = names.next().unwrap_or_default();
    format!("Binary files {old} and {new} differ\n")
}

//! Files of the project or of the user. All guidance is read here, so trust is checked once.

use std::{
    fmt,
    io::{self, Read as _},
    path::PathBuf,
    sync::Arc,
};

use ctxkit_core::internal::decode;

use crate::{Diagnostic, FileKind, Files, Metadata, files, path};

/// How much of a guidance file is read.
const MAX_BYTES: usize = 512 * 1024;

/// Whose files these are.
#[derive(Debug)]
pub(crate) enum Owner {
    Project {
        is_trusted: bool,
        /// The workspace's folder, at which paths start when they are shown.
        base: String,
    },
    /// The user's own files may link to anywhere, so their root may lie above `home`.
    User { home: String },
}

/// A path among someone's files. It displays as the user would write it.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) files: Arc<dyn Files>,
    pub(crate) owner: Arc<Owner>,
    pub(crate) path: String,
}

/// The text of a guidance file, with `\n` between its lines.
pub(crate) struct Text {
    pub(crate) text: String,
    /// Whether the file goes on.
    pub(crate) is_cut: bool,
}

/// What two paths share if they name one file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    OnDisk(PathBuf),
    Shown(String),
}

impl Place {
    pub(crate) fn at(&self, path: impl Into<String>) -> Self {
        Self { files: self.files.clone(), owner: self.owner.clone(), path: path.into() }
    }

    pub(crate) fn join(&self, name: &str) -> Self {
        self.at(path::join(&self.path, name))
    }

    pub(crate) fn parent(&self) -> Self {
        self.at(path::parent(&self.path))
    }

    /// Where a path leads that is written in this folder, unless it leaves the owner's files.
    pub(crate) fn resolve(&self, written: &str) -> Option<Self> {
        let (base, written) = match (written.strip_prefix("~/"), &*self.owner) {
            (Some(rest), Owner::User { home }) => (home, rest),
            (Some(_), Owner::Project { .. }) => return None,
            (None, _) => (&self.path, written),
        };
        Some(self.at(path::relative(self.files.root(), base, written)?))
    }

    /// This place, or if nothing is here, one whose name differs only in the kind of its spaces.
    pub(crate) fn as_spelled(&self) -> Self {
        self.at(files::as_spelled(&*self.files, &self.path))
    }

    /// The places in this folder for the `paths` of a setting: those with `~/` if it is the user's
    /// home, and the others if it is the project's.
    pub(crate) fn each_of(&self, paths: &[String]) -> impl Iterator<Item = Self> {
        let own = paths.iter().filter(|path| path.starts_with("~/") == self.is_users());
        own.filter_map(|path| self.resolve(path))
    }

    pub(crate) fn is_users(&self) -> bool {
        matches!(*self.owner, Owner::User { .. })
    }

    pub(crate) fn on_disk(&self) -> Option<PathBuf> {
        let mut full = self.files.root()?.to_owned();
        full.extend(self.path.split('/').filter(|part| !part.is_empty()));
        Some(full)
    }

    /// The identity of a place whose links are resolved.
    pub(crate) fn identity(&self) -> Identity {
        self.on_disk().map_or_else(|| Identity::Shown(self.to_string()), Identity::OnDisk)
    }

    pub(crate) fn problem(&self, message: impl fmt::Display) -> Diagnostic {
        Diagnostic::new(self, message)
    }

    /// What is here, if anything.
    pub(crate) fn probe(&self) -> Result<Option<Metadata>, Diagnostic> {
        use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        match self.files.metadata(&self.path) {
            Ok(metadata) => Ok(Some(metadata)),
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => {
                Ok(None)
            }
            Err(error) => Err(self.problem(error)),
        }
    }

    pub(crate) fn is_folder(&self) -> bool {
        matches!(self.probe(), Ok(Some(Metadata { kind: FileKind::Folder, .. })))
    }

    /// The regular file that is here, if any, with its links resolved.
    pub(crate) fn file(&self) -> Result<Option<Self>, Diagnostic> {
        match self.probe()? {
            Some(Metadata { kind: FileKind::File, real_path, .. }) => Ok(Some(self.at(real_path))),
            Some(_) => Err(self.problem(files::not_regular())),
            None => Ok(None),
        }
    }

    /// Reads a regular file as guidance. What is only odd about it goes to `warnings`.
    pub(crate) fn read(&self, warnings: &mut Vec<Diagnostic>) -> Result<Text, Diagnostic> {
        if matches!(*self.owner, Owner::Project { is_trusted: false, .. }) {
            return Err(self.problem("not opened: the folder is not trusted"));
        }
        let mut bytes = Vec::new();
        (self.files.open(&self.path))
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| self.problem(error))?;
        let is_cut = bytes.len() > MAX_BYTES;
        let mut decoded = decode(&bytes[..bytes.len().min(MAX_BYTES)]);
        if is_cut {
            // The cut may fall inside a character, which has at most four bytes.
            decoded =
                (1..4).fold(decoded, |it, back| it.or_else(|_| decode(&bytes[..MAX_BYTES - back])));
            let message = format!("only its first {} KiB are read", MAX_BYTES / 1024);
            warnings.push(self.problem(message));
        }
        let text = decoded.map_err(|cause| self.problem(format_args!("skipped: {cause}")))?;
        Ok(Text { text: text.replace("\r\n", "\n").replace('\r', "\n"), is_cut })
    }

    /// At most `limit` of this folder's entries, by name.
    pub(crate) fn entries(&self, limit: usize) -> io::Result<Vec<(String, FileKind)>> {
        let mut entries: Vec<_> = self.files.list(&self.path)?.take(limit).flatten().collect();
        entries.sort();
        Ok(entries)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let home = match &*self.owner {
            Owner::User { home } => home,
            Owner::Project { base, .. } if *base == self.path => return f.write_str("."),
            Owner::Project { base, .. } => return f.write_str(&path::from(base, &self.path)),
        };
        match (path::below(home, &self.path), self.on_disk()) {
            (None, Some(full)) => full.display().fmt(f),
            (rest, _) => write!(f, "~/{}", rest.unwrap_or_default()),
        }
    }
}

mod file;
mod project;
mod tool;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use file::{Contents, MemoryFile, Owner, VERSION, failed};
use serde::{Deserialize, Serialize};
pub(crate) use tool::tool;

const MAX_MEMORIES: usize = 1_000;
const MAX_BYTES: usize = 2_000;

/// Something that the user agreed to have remembered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Memory {
    /// Its number. Numbers rise and are never reused.
    pub id: u64,
    /// What to remember.
    pub text: String,
    /// The day on which it was saved, in UTC, such as `2026-03-14`. Release 0.1.0 kept no dates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<String>,
    /// The subfolder of the project that it was saved for, if that once had memories of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

impl Memory {
    /// The item of a list that shows it to the model.
    pub(crate) fn line(&self) -> String {
        let mut about = format!("id {}", self.id);
        about.extend(self.saved.iter().flat_map(|day| [", ", day]));
        about.extend(self.folder.iter().flat_map(|folder| [", in ", folder]));
        format!("- {} ({about})", self.text).replace('\n', "\n  ")
    }
}

/// Why memories could not be read or changed. The store is then as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    /// The text is blank.
    #[error("a memory cannot be blank")]
    Blank,
    /// The text has this many bytes, which is too many.
    #[error("a memory has at most {MAX_BYTES} bytes, and this one has {0}: shorten it")]
    TooLong(usize),
    /// There are as many memories as there can be.
    #[error("there can be at most {MAX_MEMORIES} memories: delete one first")]
    Full,
    /// No memory has this id.
    #[error("there is no memory {0}")]
    NotFound(u64),
    /// The file is in a format that this version does not know.
    #[error("{} has format {version}, and this ctxkit reads {VERSION}: upgrade it", path.display())]
    Version {
        /// The file.
        path: PathBuf,
        /// Its format.
        version: u64,
    },
    /// The file is not a store of memories.
    #[error("{} is damaged: {cause}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        cause: serde_json::Error,
    },
    /// A file or folder could not be used.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
}

/// The memories of one project or key. Clones share them, and so do processes that open the same store.
///
/// ```
/// use ctxkit_assemble::Memories;
///
/// let memories = Memories::in_memory();
/// let memory = memories.save("Deploy with `just ship`.")?;
/// assert_eq!(memories.list()?, [memory.clone()]);
/// memories.delete(memory.id)?;
/// # Ok::<(), ctxkit_assemble::MemoryError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Memories(Arc<Store>);

#[derive(Debug)]
enum Store {
    Disk(MemoryFile),
    Memory(Mutex<Contents>),
}

impl Memories {
    /// The memories of the project that `folder` is in, kept in the folder `store`, which should
    /// be outside any repository. Nothing is created until one is saved.
    ///
    /// A project is a git repository with all its subfolders and worktrees, or else `folder`
    /// alone. Memories that `store` has under a subfolder or an earlier name of the project are
    /// moved to the project's own file.
    ///
    /// # Errors
    ///
    /// [`Io`](MemoryError::Io), if `folder` does not exist.
    pub fn open(store: impl AsRef<Path>, folder: impl AsRef<Path>) -> Result<Self, MemoryError> {
        let folder = folder.as_ref().canonicalize().map_err(failed(folder.as_ref()))?;
        let file = MemoryFile::new(store.as_ref(), project::owner(&folder));
        project::gather(store.as_ref(), &file);
        Ok(Self(Arc::new(Store::Disk(file))))
    }

    /// The memories of any `key`, such as a user's id, kept in the folder `store`. The key is
    /// never used as a path. Nothing is created until one is saved.
    pub fn for_key(store: impl AsRef<Path>, key: &str) -> Self {
        let owner = Owner { key: Some(key.to_owned()), ..Owner::default() };
        Self(Arc::new(Store::Disk(MemoryFile::new(store.as_ref(), owner))))
    }

    /// Memories that last only as long as this value, for servers and tests.
    pub fn in_memory() -> Self {
        Self(Arc::new(Store::Memory(Mutex::new(Contents::new(Owner::default())))))
    }

    /// The file that holds them, if they are on disk.
    pub fn path(&self) -> Option<&Path> {
        match &*self.0 {
            Store::Disk(file) => Some(&file.path),
            Store::Memory(_) => None,
        }
    }

    /// All of them, oldest first.
    ///
    /// # Errors
    ///
    /// If the file is unreadable, damaged or of a newer format.
    pub fn list(&self) -> Result<Vec<Memory>, MemoryError> {
        match &*self.0 {
            Store::Disk(file) => Ok(file.read()?.memories),
            Store::Memory(_) => self.change(|contents| Ok(contents.memories.clone())),
        }
    }

    /// The one with this id.
    ///
    /// # Errors
    ///
    /// If there is none, and those of [`list`](Self::list).
    pub fn get(&self, id: u64) -> Result<Memory, MemoryError> {
        self.list()?.into_iter().find(|memory| memory.id == id).ok_or(MemoryError::NotFound(id))
    }

    /// Those that hold every word of `query`, in any letter case, oldest first.
    ///
    /// # Errors
    ///
    /// Those of [`list`](Self::list).
    pub fn search(&self, query: &str) -> Result<Vec<Memory>, MemoryError> {
        let query = query.to_lowercase();
        let mut found = self.list()?;
        found.retain(|memory| {
            let text = memory.text.to_lowercase();
            query.split_whitespace().all(|word| text.contains(word))
        });
        Ok(found)
    }

    /// Saves what the user approved. A text that is already there becomes the newest.
    ///
    /// # Errors
    ///
    /// If the text is blank or too long, or the store is full or cannot be read or written.
    pub fn save(&self, text: &str) -> Result<Memory, MemoryError> {
        let text = checked(text)?.to_owned();
        self.change(|Contents { last_id, memories, .. }| {
            memories.retain(|memory| memory.text != text);
            if memories.len() >= MAX_MEMORIES {
                return Err(MemoryError::Full);
            }
            *last_id = last_id.saturating_add(1);
            let today = jiff::Timestamp::now().strftime("%F").to_string();
            let memory = Memory { id: *last_id, text, saved: Some(today), folder: None };
            memories.push(memory.clone());
            Ok(memory)
        })
    }

    /// Deletes one, and returns it.
    ///
    /// # Errors
    ///
    /// If there is none with this id, or the store cannot be read or written.
    pub fn delete(&self, id: u64) -> Result<Memory, MemoryError> {
        self.change(|Contents { memories, .. }| {
            let index = memories.iter().position(|memory| memory.id == id);
            Ok(memories.remove(index.ok_or(MemoryError::NotFound(id))?))
        })
    }

    fn change<T>(
        &self,
        edit: impl FnOnce(&mut Contents) -> Result<T, MemoryError>,
    ) -> Result<T, MemoryError> {
        match &*self.0 {
            Store::Memory(it) => edit(&mut it.lock().unwrap_or_else(PoisonError::into_inner)),
            Store::Disk(file) => file.change(edit),
        }
    }
}

/// The text of a memory, trimmed, if it can be saved.
fn checked(text: &str) -> Result<&str, MemoryError> {
    match text.trim() {
        "" => Err(MemoryError::Blank),
        text if text.len() > MAX_BYTES => Err(MemoryError::TooLong(text.len())),
        text => Ok(text),
    }
}

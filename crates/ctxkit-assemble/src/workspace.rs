use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use ctxkit_core::{Limits, Touch};

use crate::{
    DiskFiles, FileKind, Files, Memories, WorkspaceSettings, WorkspaceWording, files, fuzzy, path,
    place::{Owner, Place},
    repository,
    rules::Scan,
    walk::{Order, Walk},
};

/// How many entries a completion looks at.
const MAX_COMPLETED: usize = 200_000;

/// Whether the user trusts a project's files to instruct the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trust {
    /// Its rules, skills and checks are used.
    Trusted,
    /// None of its rules, skills, checks or `mcp.json` files is opened. The user's own still are.
    Untrusted,
}

/// A folder that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot open the folder {}: {cause}", path.display())]
#[non_exhaustive]
pub struct OpenError {
    /// The folder, as it was given.
    pub path: PathBuf,
    /// Why not.
    pub cause: io::Error,
}

/// A project's files, and the guidance among them: rules such as `AGENTS.md`, skills and review
/// checks. It can also hold the user's own guidance and memories. It is cheap to clone.
///
/// It holds no state of any thread, so one workspace can serve many at once. Its methods read files
/// and block while they do.
///
/// Every path that it takes or gives starts at its *folder*, the one that it was opened in. Guidance
/// also comes from the folders above, up to the [root](Self::root) of the repository, and is then
/// shown with a path such as `../AGENTS.md`.
///
/// ```
/// use ctxkit_assemble::{MemoryFiles, Trust, Workspace};
///
/// let files = MemoryFiles::from_iter([("AGENTS.md", "Run the tests before you finish.")]);
/// let workspace = Workspace::new(files, Trust::Trusted);
/// assert!(workspace.explain(&[], None).text.contains("Run the tests"));
/// ```
#[derive(Clone, Debug)]
pub struct Workspace {
    /// The repository's root, at which the paths of all the project's places start.
    pub(crate) root: Place,
    pub(crate) folder: Place,
    /// The folder's own files. No path or link leads from them to the rest of the repository.
    files: Arc<dyn Files>,
    pub(crate) working: Place,
    pub(crate) home: Option<Place>,
    pub(crate) settings: Arc<WorkspaceSettings>,
    pub(crate) wording: Arc<WorkspaceWording>,
    memories: Option<Memories>,
    /// The opening rules as last read, so that following a tool's result need not read them all.
    pub(crate) scan: Arc<Mutex<Option<Arc<Scan>>>>,
}

impl Workspace {
    /// The folder `dir` on disk. If it is inside a git repository, guidance and ignore files come
    /// from that repository's root down, and `trust` covers all of it. To read nothing above
    /// `dir`, give [`new`](Self::new) a [`DiskFiles`].
    ///
    /// This also removes any temporary file that a killed `write` left in the folder.
    ///
    /// # Errors
    ///
    /// If it is missing, unreadable or no folder.
    pub fn open(dir: impl AsRef<Path>, trust: Trust) -> Result<Self, OpenError> {
        let failed = |cause| OpenError { path: dir.as_ref().into(), cause };
        let folder = dir.as_ref().canonicalize().map_err(failed)?;
        let files = DiskFiles::new(&folder).map_err(failed)?;
        files.remove_leftovers();
        let root = repository::root(&folder);
        let base = path::from_native(folder.strip_prefix(root).unwrap_or(&folder));
        let repository = DiskFiles::new(root).map_err(failed)?;
        Ok(Self::inside(Arc::new(repository), base, Arc::new(files), trust))
    }

    /// A workspace of any files. Their root is both its folder and its root.
    pub fn new(files: impl Files + 'static, trust: Trust) -> Self {
        let files: Arc<dyn Files> = Arc::new(files);
        Self::inside(files.clone(), String::new(), files, trust)
    }

    /// A workspace of `files`, which are the folder `base` of `repository`.
    fn inside(
        repository: Arc<dyn Files>,
        base: String,
        files: Arc<dyn Files>,
        trust: Trust,
    ) -> Self {
        let owner = Owner::Project { is_trusted: trust == Trust::Trusted, base: base.clone() };
        let root = Place { files: repository, owner: Arc::new(owner), path: String::new() };
        let folder = root.at(base);
        let (home, settings, wording, memories, scan) = Default::default();
        Self {
            working: folder.clone(),
            root,
            folder,
            files,
            home,
            settings,
            wording,
            memories,
            scan,
        }
    }

    /// Works in a subfolder. The guidance of the folders from there up to the root opens every
    /// thread, and mentions start there. Other paths still start at the workspace's folder.
    ///
    /// # Errors
    ///
    /// If it is no folder of the workspace.
    pub fn with_working_folder(self, folder: impl AsRef<Path>) -> Result<Self, OpenError> {
        let failed = |cause| OpenError { path: folder.as_ref().into(), cause };
        let inside = self.relative(&folder.as_ref().to_string_lossy());
        let inside = inside.ok_or_else(files::outside).map_err(failed)?;
        drop(self.files.list(&inside).map_err(failed)?);
        Ok(Self { working: self.folder_at(&inside), scan: Arc::default(), ..self })
    }

    /// Also uses the user's own rules, skills and checks, from the home folder `dir`.
    ///
    /// # Errors
    ///
    /// If it is missing or unreadable.
    pub fn with_home(self, dir: impl AsRef<Path>) -> Result<Self, OpenError> {
        let failed = |cause| OpenError { path: dir.as_ref().into(), cause };
        let home = dir.as_ref().canonicalize().map_err(failed)?;
        let disk = DiskFiles::new(home.ancestors().last().unwrap_or(&home)).map_err(failed)?;
        Ok(self.with_user(Arc::new(disk), path::from_native(&home)))
    }

    /// Like [`with_home`](Self::with_home), for a home that is the root of `files`.
    #[must_use]
    pub fn with_home_files(self, files: impl Files + 'static) -> Self {
        self.with_user(Arc::new(files), String::new())
    }

    fn with_user(self, files: Arc<dyn Files>, path: String) -> Self {
        let owner = Arc::new(Owner::User { home: path.clone() });
        Self { home: Some(Place { files, owner, path }), scan: Arc::default(), ..self }
    }

    /// Shows these memories to the model, and offers it the `remember` tool.
    #[must_use]
    pub fn with_memories(self, memories: Memories) -> Self {
        Self { memories: Some(memories), ..self }
    }

    /// Uses other file names, folders or budgets.
    #[must_use]
    pub fn with_settings(self, settings: WorkspaceSettings) -> Self {
        Self { settings: Arc::new(settings), scan: Arc::default(), ..self }
    }

    /// Replaces the texts that the workspace shows to the model.
    #[must_use]
    pub fn with_wording(self, wording: WorkspaceWording) -> Self {
        Self { wording: Arc::new(wording), ..self }
    }

    /// Lowers the budgets to what a model with these limits has room for. Of its hard limit, rules
    /// then take at most 35%, a skill 25%, and each list and the memories 5%.
    #[must_use]
    pub fn within(self, limits: Limits) -> Self {
        let settings = Arc::new(Arc::unwrap_or_clone(self.settings).within(limits));
        Self { settings, ..self }
    }

    /// The highest folder that guidance comes from, if it is on disk: the root of the repository,
    /// or else the workspace's own folder. That folder is the root of [`files`](Self::files).
    pub fn root(&self) -> Option<&Path> {
        self.root.files.root()
    }

    /// The working folder's path from the workspace's folder.
    pub fn working_folder(&self) -> &str {
        path::below(&self.folder.path, &self.working.path).unwrap_or_default()
    }

    /// Whether the project's guidance is used.
    pub fn trust(&self) -> Trust {
        match *self.root.owner {
            Owner::Project { is_trusted: true, .. } => Trust::Trusted,
            _ => Trust::Untrusted,
        }
    }

    /// The files in and below the workspace's folder.
    pub fn files(&self) -> &dyn Files {
        &*self.files
    }

    /// The memories, if any were set.
    pub fn memories(&self) -> Option<&Memories> {
        self.memories.as_ref()
    }

    /// The path that [`files`](Self::files) takes for `path`, or `None` if it is outside the folder.
    ///
    /// `path` is absolute or starts at the folder, and may have `.`, `..` and backslashes.
    pub fn relative(&self, path: &str) -> Option<String> {
        path::relative(self.files.root(), "", path)
    }

    /// The paths below `folder`, level by level, but for `.git` and what git's ignore files and
    /// `.ignore` exclude. Links are listed and not followed. A folder is read only when it is reached.
    pub fn walk(&self, folder: &str) -> impl Iterator<Item = (String, FileKind)> + Send + use<> {
        let inside = self.relative(folder).filter(|path| self.files.metadata(path).is_ok());
        let walk = inside.map(|path| Walk::new(&self.folder_at(&path), Order::Levels));
        walk.into_iter().flatten().flatten().map(|entry| (entry.place.to_string(), entry.kind))
    }

    /// The paths that match `query` best, for an `@` menu. They start at the working folder, and a
    /// folder's ends with `/`. One with a space is mentioned in quotes: `@"a b.md"`.
    pub fn complete(&self, query: &str, limit: usize) -> Vec<String> {
        let query = query.trim_start_matches(['@', '"']).replace('\\', "/");
        let most = if query.is_empty() { limit } else { MAX_COMPLETED };
        let walk = Walk::new(&self.working, Order::Levels).max_per_folder(MAX_COMPLETED);
        let entries = walk.flatten().take(most);
        let paths = entries.map(|it| it.marked(path::from(&self.working.path, &it.place.path)));
        fuzzy::best_matches(query.trim_start_matches("./"), paths, limit)
    }

    /// The working folder and those above it, nearest first.
    pub(crate) fn working_folders(&self) -> impl Iterator<Item = Place> + use<> {
        let above = |folder: &Place| (!folder.path.is_empty()).then(|| folder.parent());
        std::iter::successors(Some(self.working.clone()), above)
    }

    /// The place of a path that [`files`](Self::files) takes.
    pub(crate) fn folder_at(&self, path: &str) -> Place {
        if path.is_empty() { self.folder.clone() } else { self.folder.join(path) }
    }

    /// Where a path leads that is absolute or starts at the folder, unless it leaves the root.
    pub(crate) fn locate(&self, path: &str) -> Option<Place> {
        Some(self.root.at(path::relative(self.root(), &self.folder.path, path)?))
    }

    /// The paths from the root of those `touches` that are inside it.
    pub(crate) fn paths<'a>(&self, touches: impl IntoIterator<Item = &'a Touch>) -> Vec<String> {
        touches.into_iter().filter_map(|touch| Some(self.locate(&touch.path)?.path)).collect()
    }
}

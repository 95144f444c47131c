//! The git repository around a folder. It is read from git's files, so no program is ever run.

use std::{
    fs::{self, File},
    io::Read as _,
    path::{Path, PathBuf},
};

const MAX_BYTES: u64 = 1024 * 1024;

/// The root of the repository that holds the canonical path `folder`, or else `folder` itself.
///
/// The search stops below the home folder, since a repository there holds settings and not the
/// projects below it. Like git, it also stops at a repository that another user owns.
pub(crate) fn root(folder: &Path) -> &Path {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut candidates = folder.ancestors().take_while(|it| Some(*it) != home.as_deref());
    let root = candidates.find(|it| it.join(".git").exists());
    let is_own = |root: &&Path| {
        let mut own = [folder].into_iter().chain(home.as_deref());
        own.any(|own| has_same_owner(&root.join(".git"), own))
    };
    root.filter(is_own).unwrap_or(folder)
}

/// The folder that stands for all worktrees of the repository at `root`: its main worktree.
pub(crate) fn project(root: &Path) -> PathBuf {
    let Some(shared) = shared_by_worktree(root) else { return root.to_owned() };
    match shared.parent() {
        Some(main) if shared.ends_with(".git") => main.to_owned(),
        _ => shared,
    }
}

/// The ignore files that git reads for `root` from outside the tree, weakest first.
pub(crate) fn exclude_files(root: &Path) -> Vec<PathBuf> {
    let git = shared_by_worktree(root).or_else(|| linked(root)).unwrap_or(root.join(".git"));
    let own = read(&git.join("config")).and_then(|config| excludes_file(&config, root));
    let global = own.or_else(ignore::gitignore::gitconfig_excludes_path);
    global.into_iter().chain([git.join("info/exclude")]).collect()
}

/// The start of a regular file. Git takes its own files as bytes, so a bad one spoils only itself.
pub(crate) fn read(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The `core.excludesFile` that a repository's own settings name.
fn excludes_file(config: &str, root: &Path) -> Option<PathBuf> {
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, value) = settings.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("excludesFile"))?;
    let value = value.trim().trim_matches('"');
    match value.strip_prefix("~/") {
        Some(rest) => Some(std::env::home_dir()?.join(rest)),
        None => Some(root.join(value)),
    }
}

/// Where `.git` leads if it is a file, as it is in a worktree or a submodule.
fn linked(root: &Path) -> Option<PathBuf> {
    Some(root.join(read(&root.join(".git"))?.strip_prefix("gitdir:")?.trim()))
}

/// The git folder that the worktree `root` shares with the others.
fn shared_by_worktree(root: &Path) -> Option<PathBuf> {
    let own = linked(root)?;
    let follow = |name| own.join(read(&own.join(name))?.trim()).canonicalize().ok();
    // Any folder can claim to be a worktree, so the repository has to name it in return.
    follow("gitdir").filter(|back| *back == root.join(".git"))?;
    follow("commondir")
}

#[cfg(unix)]
fn has_same_owner(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt as _;
    let owner = |path: &Path| path.metadata().ok().map(|metadata| metadata.uid());
    owner(a) == owner(b)
}

#[cfg(not(unix))]
fn has_same_owner(_: &Path, _: &Path) -> bool {
    true
}

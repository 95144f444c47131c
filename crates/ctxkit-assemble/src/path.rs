//! Paths from a root, as text: `/` between the parts, no `.` or `..`, and `""` for the root.

use std::path::{Component, Path};

/// No file system takes a longer path.
const MAX_BYTES: usize = 4_096;

/// The path from the root of `path`, which is absolute or starts at the folder `base`.
pub(crate) fn relative(root: Option<&Path>, base: &str, path: &str) -> Option<String> {
    if path.len() > MAX_BYTES || path.contains('\0') {
        return None;
    }
    let path = path.replace('\\', "/");
    if !is_absolute(&path)
        && let Some(inside) = normalize(base, &path)
    {
        return Some(inside);
    }
    let root = root?;
    let full = root.join(base).join(&path);
    if is_absolute(&path) && !Path::new(&path).has_root() {
        return None;
    }
    // The root may be spelled through a link, or left and entered again.
    let below = |folder| normalize("", &full.strip_prefix(folder).ok()?.to_string_lossy());
    below(root).or_else(|| {
        let is_root = |folder: &&Path| folder.canonicalize().is_ok_and(|real| real == root);
        full.ancestors().filter(is_root).find_map(below)
    })
}

/// Joins `path` to `base` and resolves `.` and `..`, unless that leaves the root.
pub(crate) fn normalize(base: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/', ..])
}

pub(crate) fn from_native(path: &Path) -> String {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub(crate) fn name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}

/// The name up to its last dot.
pub(crate) fn stem(path: &str) -> &str {
    let name = name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Whether `path` ends with the lower-case `suffix`, in any letter case.
pub(crate) fn has_suffix(path: &str, suffix: &str) -> bool {
    path.to_ascii_lowercase().ends_with(suffix)
}

/// What follows `folder` in `path`, if `path` is below it.
pub(crate) fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// The way from the folder `base` to `path`, which starts with `..` if `path` is not below it.
pub(crate) fn from(base: &str, path: &str) -> String {
    let parts = |path| str::split(path, '/').filter(|part| !part.is_empty());
    let shared = parts(base).zip(parts(path)).take_while(|(a, b)| a == b).count();
    let up = parts(base).skip(shared).map(|_| "..");
    up.chain(parts(path).skip(shared)).collect::<Vec<_>>().join("/")
}

/// The folders that hold `path`, from the root down.
pub(crate) fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    std::iter::once("").chain(path.match_indices('/').map(|(end, _)| &path[..end]))
}

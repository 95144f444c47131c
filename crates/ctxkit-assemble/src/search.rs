//! Searching a folder of guidance, such as `.claude/rules`. Unlike a walk, a search follows links
//! and reads no ignore file: guidance is often linked in, or kept out of git.

use std::collections::{HashSet, VecDeque};

use crate::{Diagnostic, FileKind, Metadata, path, place::Place};

const MAX_DEPTH: usize = 6;
const MAX_ENTRIES: usize = 20_000;

/// The files in and below `folder`, if there is one, by name.
pub(crate) fn files(folder: &Place, problems: &mut Vec<Diagnostic>) -> Vec<Place> {
    search(folder, None, problems)
}

/// The files in and below `folder` that are named `marker`, in any letter case, by name. The
/// Markdown files that lie directly in `folder` are among them, since they may be misplaced.
///
/// The rest of a subfolder with such a file is that file's material. It is not searched, but for
/// folders right inside it that have a marker of their own.
pub(crate) fn marked(folder: &Place, marker: &str, problems: &mut Vec<Diagnostic>) -> Vec<Place> {
    search(folder, Some(marker), problems)
}

struct Pending {
    place: Place,
    depth: usize,
    is_material: bool,
}

fn search(folder: &Place, marker: Option<&str>, problems: &mut Vec<Diagnostic>) -> Vec<Place> {
    let is_marker = |name: &str| marker.is_some_and(|marker| marker.eq_ignore_ascii_case(name));
    let is_wanted = |name: &str, depth| {
        marker.is_none() || is_marker(name) || depth == 1 && path::has_suffix(name, ".md")
    };
    let (mut found, mut seen, mut left) = (Vec::new(), HashSet::new(), MAX_ENTRIES);
    let mut queue =
        VecDeque::from([Pending { place: folder.clone(), depth: 0, is_material: false }]);
    while let Some(Pending { place, depth, is_material }) = queue.pop_front() {
        let real_path = match place.probe() {
            Ok(Some(Metadata { kind: FileKind::Folder, real_path, .. })) => real_path,
            Ok(Some(_)) if depth > 0 && is_wanted(path::name(&place.path), depth) => {
                found.push(place);
                continue;
            }
            other => {
                problems.extend(other.err().filter(|_| !is_material));
                continue;
            }
        };
        if depth > MAX_DEPTH {
            problems.push(place.problem(format!("not searched: over {MAX_DEPTH} levels deep")));
            continue;
        }
        let is_plain_material = is_material && !marker.is_some_and(|it| holds(&place, it));
        if is_plain_material || !seen.insert(real_path) {
            continue;
        }
        let entries = place.entries(left + 1).unwrap_or_else(|error| {
            problems.push(place.problem(error));
            Vec::new()
        });
        let Some(rest) = left.checked_sub(entries.len()) else {
            let message = format!("the search stopped here, at {MAX_ENTRIES} entries");
            problems.push(place.problem(message));
            break;
        };
        left = rest;
        let is_material = depth > 0 && entries.iter().any(|(name, _)| is_marker(name));
        for (name, kind) in entries {
            let place = place.join(&name);
            match kind {
                _ if [".git", "node_modules"].contains(&&*name) => {}
                FileKind::Folder | FileKind::Link if !is_marker(&name) => {
                    queue.push_back(Pending { place, depth: depth + 1, is_material });
                }
                _ => found.extend(is_wanted(&name, depth + 1).then_some(place)),
            }
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

/// Material can be large, so it is probed and not listed.
fn holds(folder: &Place, marker: &str) -> bool {
    [marker, &marker.to_ascii_lowercase()].iter().any(|name| folder.join(name).probe() != Ok(None))
}

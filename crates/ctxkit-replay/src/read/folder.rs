use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{ReadError, ReadErrorKind};

const EXTENSIONS: [&str; 5] = ["json", "jsonl", "ndjson", "traj", "eval"];

/// The files that may hold runs: `path` itself if it is a file, or those at any depth of a folder.
///
/// In a folder, these are the files that end in `.json`, `.jsonl`, `.ndjson`, `.traj` or `.eval`,
/// in the order of their names. Links to other folders are not followed.
///
/// # Errors
///
/// If a folder cannot be listed, or has no such file.
pub fn recordings(path: impl AsRef<Path>) -> Result<Vec<PathBuf>, ReadError> {
    let path = path.as_ref();
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry.map_err(|error| {
            let place = error.path().unwrap_or(path).to_owned();
            ReadError::from(ReadErrorKind::Io(error.into())).in_file(&place)
        })?;
        let extension = entry.path().extension().unwrap_or_default();
        if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
            && entry.path().is_file()
        {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        return Err(ReadError::from(ReadErrorKind::EmptyFolder).in_file(path));
    }
    Ok(files)
}

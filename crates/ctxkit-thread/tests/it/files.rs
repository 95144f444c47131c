//! The file store on files that are torn, damaged, edited or newer.

use std::fs;

use ctxkit_thread::{FileStore, Loaded, StoreError, Thread, ThreadInfo, ThreadQuery, ThreadStore};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::fixture::*;

/// A thread of five events, saved in one append.
struct Saved {
    folder: TempDir,
    store: FileStore,
    thread: Thread,
    text: String,
}

impl Saved {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (store, mut thread) = (FileStore::new(folder.path()), started());
        thread.say("two");
        thread.say("é 語 🦀 \0 \"");
        block_on(store.save(&thread, 0)).unwrap();
        let text = fs::read_to_string(store.path(thread.id())).unwrap();
        Self { folder, store, thread, text }
    }

    fn write(&self, bytes: impl AsRef<[u8]>) {
        fs::write(self.store.path(self.thread.id()), bytes).unwrap();
    }

    fn read(&self) -> Vec<u8> {
        fs::read(self.store.path(self.thread.id())).unwrap()
    }

    fn load(&self) -> Result<Loaded, StoreError> {
        block_on(self.store.load(self.thread.id()))
    }

    fn list(&self) -> Vec<ThreadInfo> {
        block_on(self.store.list(&ThreadQuery::default())).unwrap()
    }

    fn lines(&self, numbers: &[usize]) -> String {
        let lines: Vec<_> = self.text.split_inclusive('\n').collect();
        numbers.iter().map(|number| lines[number - 1]).collect()
    }

    fn append_to(&self, mut thread: Thread) -> Result<Thread, StoreError> {
        let saved = thread.position();
        thread.say("new");
        block_on(self.store.save(&thread, saved)).map(|_| thread)
    }

    /// Checks that the file has `count` events, and that one more can be added.
    #[track_caller]
    fn resumes(&self, count: usize, torn: Option<usize>) {
        let loaded = self.load().unwrap();
        assert_eq!(events(&loaded.thread), events(&self.thread)[..count]);
        assert_eq!(loaded.torn, torn.map(|bytes| bytes as u64));
        assert_eq!(self.list()[0].title.as_deref(), Some("go"));
        let longer = self.append_to(loaded.thread).unwrap();
        let loaded = self.load().unwrap();
        assert_eq!((events(&loaded.thread), loaded.torn), (events(&longer), None));
    }
}

/// The lines of `text` with no checksums, marked as of `format`.
fn without_checksums(text: &str, format: u32) -> String {
    let line = |line: &str| {
        let (fields, _) = line.rsplit_once(",\"xxh3\"").unwrap();
        fields.replacen("\"format\":2", &format!("\"format\":{format}"), 1) + "}\n"
    };
    text.lines().map(line).collect()
}

#[test]
fn every_flipped_bit_is_reported_with_its_line() {
    let saved = Saved::new();
    let path = saved.store.path(saved.thread.id());
    // The first line is long, and no different from the others.
    for at in saved.lines(&[1]).len()..saved.text.len() {
        let line = 1 + saved.text.as_bytes()[..at].iter().filter(|byte| **byte == b'\n').count();
        for bit in 0..8 {
            let mut bytes = saved.text.clone().into_bytes();
            bytes[at] ^= 1 << bit;
            saved.write(bytes);
            let error = saved.load().unwrap_err().to_string();
            let place = format!("is damaged: {}:{line}: ", path.display());
            assert!(error.contains(&place), "bit {bit} of byte {at}: {error}");
        }
    }
}

#[test]
fn a_file_of_format_1_opens_whole_and_what_is_appended_to_it_is_checked() {
    let saved = Saved::new();
    let old = without_checksums(&saved.text, 1);
    saved.write(&old);
    saved.resumes(5, None);
    let text = String::from_utf8(saved.read()).unwrap();
    assert!(text.starts_with(&old));
    saved.write(text.replace("\"new\"", "\"now\""));
    assert!(saved.load().unwrap_err().to_string().contains(":6: it has changed"));
}

#[test]
fn a_cut_at_any_byte_of_the_last_record_loses_only_that_record() {
    let saved = Saved::new();
    let (start, end) = (saved.lines(&[1, 2, 3, 4]).len(), saved.text.len() - 1);
    for cut in start..=end {
        saved.write(&saved.text.as_bytes()[..cut]);
        let torn = (start < cut && cut < end).then_some(cut - start);
        saved.resumes(if cut == end { 5 } else { 4 }, torn);
    }
}

#[test]
fn zeros_left_by_a_loss_of_power_are_a_torn_record() {
    let saved = Saved::new();
    let last = saved.lines(&[5]);
    for written in [0, 20, last.len() - 1] {
        saved.write(saved.lines(&[1, 2, 3, 4]) + &last[..written] + &"\0".repeat(500));
        saved.resumes(4, Some(written + 500));
    }
}

#[test]
fn a_thread_cut_in_its_first_record_was_never_created() {
    let saved = Saved::new();
    for cut in 0..saved.lines(&[1]).len() - 1 {
        saved.write(&saved.text[..cut]);
        assert!(matches!(saved.load(), Err(StoreError::NotFound(_))), "{cut}");
    }
    assert_eq!(saved.list(), []);
    block_on(saved.store.save(&saved.thread, 0)).unwrap();
    assert_eq!(saved.read(), saved.text.as_bytes());
}

#[test]
fn a_refused_or_repeated_append_leaves_the_title_and_the_time_of_change() {
    let mut saved = Saved::new();
    saved.thread.set_title("Renamed");
    saved.thread.say("more");
    block_on(saved.store.save(&saved.thread, 5)).unwrap();
    let (listed, bytes) = (saved.list(), saved.read());
    assert_eq!(listed[0].title.as_deref(), Some("Renamed"));

    block_on(saved.store.save(&saved.thread, 0)).unwrap();
    let stale = Thread::from_events(events(&saved.thread).drain(..5)).unwrap();
    let error = saved.append_to(stale).unwrap_err();
    assert!(matches!(error, StoreError::Conflict { position: 5, stored: 7, .. }), "{error}");
    assert_eq!((saved.list(), saved.read()), (listed, bytes));
}

#[test]
fn a_file_that_an_editor_has_saved_is_read_the_same() {
    let saved = Saved::new();
    let text = &saved.text;
    for edited in
        [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', " \n\n") + " "]
    {
        saved.write(edited);
        saved.resumes(5, None);
    }
}

#[test]
fn damage_is_named_by_file_and_line_and_never_read_past() {
    let saved = Saved::new();
    let path = saved.store.path(saved.thread.id());
    let old = without_checksums(&saved.text, 1);
    let unended = |text: &str| text.trim_end().to_owned();
    for (text, place) in [
        (saved.text.replace("\"two\"", "\"too"), ":4: it has changed since it was written"),
        (saved.lines(&[1, 2, 3, 4]) + "{\"format\":1,\n", ":5: EOF while parsing"),
        (unended(&saved.text) + "x", ":5: trailing characters at column"),
        (saved.text.clone() + "not a record", ":6: expected ident"),
        (saved.text.replace("xxh3", "xxh2"), ":1: it has changed since it was written"),
        (unended(&old.replace("\"id\":3", "\"di\":3")), ":5: missing field `id`"),
        (saved.lines(&[1, 2, 4, 5]), ":3: event 3 stands where event 2 belongs"),
        (saved.lines(&[1, 2, 3, 4, 5, 5]), ":6: event 4 stands where event 5 belongs"),
        (old.replace("\"id\":2", "\"id\":1"), ": event 3 of the log is damaged"),
        (old.replace(saved.thread.id().as_str(), "T-other"), ": it holds T-other"),
    ] {
        saved.write(&text);
        let error = saved.load().unwrap_err();
        assert!(matches!(error, StoreError::Damaged { .. }), "{error}");
        assert!(error.to_string().contains(&format!("{}{place}", path.display())), "{error}");
    }
}

#[test]
fn nothing_is_appended_to_a_damaged_end() {
    let saved = Saved::new();
    for text in
        [saved.text.clone() + "junk\n", saved.text.clone() + "junk", saved.lines(&[1, 2, 4])]
    {
        saved.write(&text);
        assert!(matches!(saved.append_to(saved.thread.clone()), Err(StoreError::Damaged { .. })));
        assert_eq!(saved.read(), text.as_bytes());
    }
}

#[test]
fn appending_and_listing_do_not_read_the_middle_of_a_thread() {
    let saved = Saved::new();
    saved.write(saved.lines(&[1]) + "unreadable\n" + &saved.lines(&[5]));
    let longer = saved.append_to(saved.thread.clone()).unwrap();
    block_on(saved.store.save(&longer, 4)).unwrap();
    let info = saved.list().remove(0);
    assert_eq!((info.title.as_deref(), info.problem), (Some("go"), None));
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let saved = Saved::new();
    let known = without_checksums(&saved.lines(&[5]), 3);
    for last in [&known, r#"{"format":3,"all":"new"}"#] {
        let text = saved.lines(&[1, 2, 3, 4]) + last;
        saved.write(&text);
        for error in [saved.load().unwrap_err(), saved.append_to(saved.thread.clone()).unwrap_err()]
        {
            assert!(matches!(error, StoreError::NewerFormat { format: 3, .. }), "{error}");
        }
        assert!(saved.list()[0].problem.as_ref().unwrap().contains("stored in format 3"));
        assert_eq!(saved.read(), text.as_bytes());
    }
}

#[test]
fn a_damaged_thread_is_listed_with_the_others_and_can_be_deleted() {
    let saved = Saved::new();
    let file = |name| saved.folder.path().join(name);
    fs::write(file("T-junk.jsonl"), b"\xff\xfe").unwrap();
    fs::create_dir(file("T-folder.jsonl")).unwrap();
    for name in ["T-copy.jsonl", "T-UPPER.jsonl", "T-backup.jsonl.bak", "notes.jsonl"] {
        fs::write(file(name), &saved.text).unwrap();
    }
    let (mut damaged, sound): (Vec<_>, Vec<_>) =
        saved.list().into_iter().partition(|it| it.problem.is_some());
    damaged.sort_by(|a, b| a.id.cmp(&b.id));
    let names: Vec<_> = damaged.iter().map(|info| info.id.as_str()).collect();
    assert_eq!((names, sound.len()), (vec!["T-copy", "T-folder", "T-junk"], 1));
    block_on(saved.store.delete(&damaged[2].id)).unwrap();
    assert!(!file("T-junk.jsonl").exists());
}

#[test]
fn reading_creates_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (store, thread) = (FileStore::new(folder.path().join("new")), started());
    assert_eq!(block_on(store.list(&ThreadQuery::default())).unwrap(), []);
    assert!(
        block_on(store.load(thread.id())).is_err() && block_on(store.save(&thread, 1)).is_err()
    );
    assert!(!folder.path().join("new").exists());
}

#[test]
fn a_folder_that_is_a_file_is_a_failure_that_names_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let store = FileStore::new(file.path());
    let listed = block_on(store.list(&ThreadQuery::default())).unwrap_err();
    for error in [listed, block_on(store.save(&started(), 0)).unwrap_err()] {
        assert!(matches!(error, StoreError::Failed { .. }), "{error}");
        assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
    }
}

#[test]
fn nothing_done_to_a_fork_changes_the_bytes_of_its_source() {
    let mut saved = Saved::new();
    saved.thread.change([summarize(newest(&saved.thread))]).unwrap();
    block_on(saved.store.save(&saved.thread, 5)).unwrap();
    let (source, before) = (saved.load().unwrap().thread, saved.read());

    let mut fork = source.fork().unwrap();
    assert_eq!(shown(&fork), shown(&source));
    let position = block_on(saved.store.save(&fork, 0)).unwrap();
    let last = tell(&mut fork, "more");
    fork.change([summarize(last)]).unwrap();
    block_on(saved.store.save(&fork, position)).unwrap();
    assert_eq!((saved.read(), shown(&saved.load().unwrap().thread)), (before, shown(&source)));
}

#[cfg(unix)]
#[test]
fn new_files_and_folders_are_private() {
    use std::os::unix::fs::PermissionsExt as _;

    let folder = tempfile::tempdir().unwrap();
    let (store, thread) = (FileStore::new(folder.path().join("a/b")), started());
    block_on(store.save(&thread, 0)).unwrap();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let path = store.path(thread.id());
    assert_eq!(path.ancestors().take(3).map(mode).collect::<Vec<_>>(), [0o600, 0o700, 0o700]);
}

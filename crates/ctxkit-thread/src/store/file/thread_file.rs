//! The blocking operations on one thread's file.

use std::{
    fmt,
    fs::{self, File, OpenOptions},
    io::{self, BufRead, BufReader, BufWriter, Seek as _, SeekFrom, Write as _},
    path::PathBuf,
};

use super::{
    folder::{self, sync_folder_of},
    lines::LinesBack,
    record::{self, Line, Unreadable},
};
use crate::{Event, Labels, Loaded, StoreError, ThreadId, ThreadInfo, unstored};

const BUFFER: usize = 64 * 1024;

pub(super) struct ThreadFile {
    pub(super) id: ThreadId,
    pub(super) path: PathBuf,
}

/// What the end of a file tells.
#[derive(Default)]
struct Tail {
    /// How many events the file has.
    stored: usize,
    /// The events from the position that was asked for.
    events: Vec<Event>,
    title: Option<String>,
    labels: Option<Labels>,
    /// The size of the file, without a torn record.
    end: u64,
    lacks_line_break: bool,
}

impl ThreadFile {
    pub(super) fn load(&self) -> Result<Loaded, StoreError> {
        self.load_from(BufReader::with_capacity(BUFFER, self.open_shared()?))
    }

    pub(super) fn load_from(&self, reader: impl BufRead) -> Result<Loaded, StoreError> {
        let (events, torn) = self.read_start(reader, usize::MAX)?;
        match Loaded::from_events(&self.id, events) {
            Ok(loaded) => Ok(Loaded { torn, ..loaded }),
            Err(StoreError::Damaged { cause, .. }) => Err(self.damaged("", cause)),
            Err(error) => Err(error),
        }
    }

    /// Fills in the origin from the first line, and the title and labels from the last.
    pub(super) fn describe(&self, info: &mut ThreadInfo) -> Result<(), StoreError> {
        let file = self.open_shared()?;
        let (first, _) = self.read_start(BufReader::new(&file), 1)?;
        let first = first.first().ok_or_else(|| StoreError::NotFound(self.id.clone()))?;
        if first.starts() != Some(&self.id) {
            return Err(self.damaged(":1", "it does not start this thread"));
        }
        info.origin = first.origin().cloned();
        let tail = self.read_tail(&file, usize::MAX)?;
        info.title = tail.title.filter(|title| !title.is_empty());
        info.labels = tail.labels.unwrap_or_default();
        Ok(())
    }

    pub(super) fn append(&self, position: usize, events: &[Event]) -> Result<(), StoreError> {
        let failed = |cause| self.failed("write", cause);
        let file = match self.open(OpenOptions::new().read(true).write(true)) {
            Err(StoreError::NotFound(_))
                if unstored(&self.id, position, events, 0, &[])?.is_empty() =>
            {
                return Ok(());
            }
            Err(StoreError::NotFound(_)) => folder::create(&self.path).map_err(failed)?,
            file => file?,
        };
        file.lock().map_err(failed)?;
        let tail = self.read_tail(&file, position)?;
        let new = unstored(&self.id, position, events, tail.stored, &tail.events)?;
        if new.is_empty() {
            // Whoever wrote these events may have died before flushing them.
            return file.sync_data().map_err(failed);
        }
        // The name is made durable first, so that any later writer can count on it.
        if tail.stored == 0 {
            sync_folder_of(&self.path).map_err(failed)?;
        }
        write(&file, &tail, new).map_err(|cause| {
            // A second flush can succeed without writing what the first lost, so a retry must not
            // find these events. If this fails too, whole records and perhaps a torn one are left.
            let _ = file.set_len(tail.end);
            failed(cause)
        })
    }

    /// Takes no lock: an append that has the file open already counts as having come first.
    pub(super) fn delete(&self) -> Result<(), StoreError> {
        let deleted = fs::remove_file(&self.path).and_then(|()| sync_folder_of(&self.path));
        deleted.map_err(|cause| self.missing_or_failed("delete", cause))
    }

    /// Reads up to `limit` events, and the size of a torn record after them.
    fn read_start(
        &self,
        mut reader: impl BufRead,
        limit: usize,
    ) -> Result<(Vec<Event>, Option<u64>), StoreError> {
        let failed = |cause| self.failed("read", cause);
        let (mut events, mut line, mut number) = (Vec::new(), Vec::new(), 0_usize);
        while events.len() < limit && reader.read_until(b'\n', &mut line).map_err(failed)? > 0 {
            number += 1;
            match self.read_line(&line, format_args!(":{number}"))? {
                Line::Record(record) if record.position == events.len() => {
                    events.push(record.event.into_owned());
                }
                Line::Record(record) => {
                    let cause = misplaced(record.position, events.len());
                    return Err(self.damaged(format_args!(":{number}"), cause));
                }
                Line::Blank => {}
                Line::Torn => return Ok((events, Some(line.len() as u64))),
            }
            line.clear();
        }
        Ok((events, None))
    }

    /// Reads backwards until it has the title, the labels and the events from `position` on.
    fn read_tail(&self, file: &File, position: usize) -> Result<Tail, StoreError> {
        const PLACE: &str = ", near its end";
        let failed = |cause| self.failed("read", cause);
        let mut tail = Tail { end: file.metadata().map_err(failed)?.len(), ..Tail::default() };
        let mut lines = LinesBack::new(file, tail.end);
        let mut oldest: Option<usize> = None;
        while let Some(line) = lines.previous().map_err(failed)? {
            let record = match self.read_line(&line, PLACE)? {
                Line::Record(record) => record,
                Line::Blank => continue,
                Line::Torn => {
                    tail.end -= line.len() as u64;
                    continue;
                }
            };
            let next = record.position.saturating_add(1);
            match oldest.replace(record.position) {
                None => (tail.stored, tail.lacks_line_break) = (next, !line.ends_with(b"\n")),
                Some(found) if found == next => {}
                Some(found) => return Err(self.damaged(PLACE, misplaced(found, next))),
            }
            tail.title = tail.title.or_else(|| record.title().map(str::to_owned));
            tail.labels = tail.labels.or_else(|| record.labels());
            if record.position >= position {
                tail.events.push(record.event.into_owned());
            }
            if tail.title.is_some() && tail.labels.is_some() && record.position <= position {
                break;
            }
        }
        tail.events.reverse();
        Ok(tail)
    }

    fn read_line(&self, line: &[u8], place: impl fmt::Display) -> Result<Line, StoreError> {
        record::read(line).map_err(|unreadable| match unreadable {
            Unreadable::Newer(format) => StoreError::NewerFormat { id: self.id.clone(), format },
            Unreadable::Damaged(cause) => self.damaged(place, cause),
        })
    }

    fn open_shared(&self) -> Result<File, StoreError> {
        let file = self.open(OpenOptions::new().read(true))?;
        file.lock_shared().map_err(|cause| self.failed("lock", cause))?;
        Ok(file)
    }

    fn open(&self, options: &OpenOptions) -> Result<File, StoreError> {
        let failed = |cause| self.missing_or_failed("open", cause);
        // Opening a pipe would wait for ever.
        if !fs::metadata(&self.path).map_err(failed)?.is_file() {
            return Err(self.damaged("", "it is not a regular file"));
        }
        options.open(&self.path).map_err(failed)
    }

    fn damaged(&self, place: impl fmt::Display, cause: impl fmt::Display) -> StoreError {
        StoreError::damaged(&self.id, format_args!("{}{place}: {cause}", self.path.display()))
    }

    fn failed(&self, verb: &str, cause: io::Error) -> StoreError {
        StoreError::failed(format!("{verb} {}", self.path.display()), cause)
    }

    fn missing_or_failed(&self, verb: &str, cause: io::Error) -> StoreError {
        match cause.kind() {
            io::ErrorKind::NotFound => StoreError::NotFound(self.id.clone()),
            _ => self.failed(verb, cause),
        }
    }
}

/// Writes `events` after the last whole record, in the place of any torn one, and flushes them.
fn write(mut file: &File, tail: &Tail, events: &[Event]) -> io::Result<()> {
    file.set_len(tail.end)?;
    file.seek(SeekFrom::Start(tail.end))?;
    let mut out = BufWriter::with_capacity(BUFFER, file);
    if tail.lacks_line_break {
        out.write_all(b"\n")?;
    }
    let title = events.iter().rev().find_map(Event::title).or(tail.title.as_deref());
    let labels = events.iter().rev().find_map(Event::labels).or(tail.labels.as_ref());
    let (title, none) = (title.unwrap_or_default(), Labels::new());
    record::write(&mut out, tail.stored, events, title, labels.unwrap_or(&none))?;
    out.flush()?;
    file.sync_data()
}

fn misplaced(found: usize, expected: usize) -> String {
    format!("event {found} stands where event {expected} belongs")
}

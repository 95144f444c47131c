//! One line of a thread's file.

use std::{borrow::Cow, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Event, Labels,
    store::checksum::{self, BadChecksum},
};

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Serialize, Deserialize)]
pub(super) struct Record<'a> {
    /// On every line, since a later version may append to a file that an earlier one began.
    format: u32,
    /// Shows a lost or repeated line, and gives the thread's length from its last line alone.
    pub(super) position: usize,
    /// The thread's title, on the last line of each append, so that a list need read no further.
    /// It is empty if there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    title: Option<Cow<'a, str>>,
    /// The thread's labels, beside its title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    labels: Option<Cow<'a, Labels>>,
    pub(super) event: Cow<'a, Event>,
}

/// What a line holds.
pub(super) enum Line {
    Record(Record<'static>),
    Blank,
    /// The start of a record, and no line break. Only the last line can be one.
    Torn,
}

/// Why a line cannot be read.
pub(super) enum Unreadable {
    Newer(u32),
    Damaged(String),
}

impl From<BadChecksum> for Unreadable {
    fn from(cause: BadChecksum) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl Record<'_> {
    /// The thread's title as of this record, if the record tells.
    pub(super) fn title(&self) -> Option<&str> {
        self.event.title().or(self.title.as_deref())
    }

    /// The thread's labels as of this record, if the record tells.
    pub(super) fn labels(&self) -> Option<Labels> {
        let stamped =
            || self.title.as_ref().map(|_| self.labels.as_deref().cloned().unwrap_or_default());
        self.event.labels().cloned().or_else(stamped)
    }
}

/// Writes the lines of one append.
pub(super) fn write(
    out: &mut impl io::Write,
    position: usize,
    events: &[Event],
    title: &str,
    labels: &Labels,
) -> io::Result<()> {
    for (index, event) in events.iter().enumerate() {
        let is_last = index + 1 == events.len();
        let record = Record {
            format: Event::FORMAT,
            position: position + index,
            title: is_last.then_some(title.into()),
            labels: (is_last && !labels.is_empty()).then_some(Cow::Borrowed(labels)),
            event: Cow::Borrowed(event),
        };
        out.write_all(checksum::to_json(&record)?.as_bytes())?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// Reads a line, given with its line break if it has one.
pub(super) fn read(line: &[u8]) -> Result<Line, Unreadable> {
    #[derive(Deserialize)]
    struct Stamp {
        format: u32,
    }

    let json = line.strip_prefix(BOM).unwrap_or(line).trim_ascii();
    if json.is_empty() {
        return Ok(Line::Blank);
    }
    // First, so that a damaged format number is not taken for a newer one.
    let is_verified = checksum::verify(json)?.is_some();
    let error = match serde_json::from_slice::<Record<'_>>(json) {
        Ok(Record { format, .. }) if format > Event::FORMAT => {
            return Err(Unreadable::Newer(format));
        }
        Ok(record) => {
            if !is_verified {
                checksum::excuse(record.format)?;
            }
            return Ok(Line::Record(record));
        }
        Err(error) => error,
    };
    match serde_json::from_slice(json) {
        Ok(Stamp { format }) if format > Event::FORMAT => Err(Unreadable::Newer(format)),
        _ if is_torn(line) => Ok(Line::Torn),
        _ => Err(Unreadable::Damaged(error.to_string().replace(" at line 1 column", " at column"))),
    }
}

/// A record is torn only if all that is wrong with it is that it stops. After a loss of power, some
/// file systems show zeros for what they had not yet written.
fn is_torn(line: &[u8]) -> bool {
    let written = line.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let (start, zeros) = line.split_at(written);
    !start.ends_with(b"\n")
        && serde_json::from_slice::<Value>(start)
            .map_or_else(|it| it.is_eof(), |_| !zeros.is_empty())
}

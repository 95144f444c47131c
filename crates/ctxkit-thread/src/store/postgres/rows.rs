//! Reading threads and events from the rows of a query.

use std::error::Error;

use tokio_postgres::Row;

use super::error::query_failed;
use crate::{Event, Labels, Loaded, StoreError, ThreadId, ThreadInfo, store::checksum};

pub(super) fn read_thread(id: &ThreadId, rows: &[Row]) -> Result<Loaded, StoreError> {
    let length = rows.first().map_or(Ok(0), |row| count(id, row, "length"))?;
    let events = read_events(id, 0, rows)?;
    if events.len() != length {
        let cause = format_args!("it has {} events and should have {length}", events.len());
        return Err(StoreError::damaged(id, cause));
    }
    Loaded::from_events(id, events)
}

pub(super) fn read_events(
    id: &ThreadId,
    from: usize,
    rows: &[Row],
) -> Result<Vec<Event>, StoreError> {
    let read = |(position, row): (usize, &Row)| {
        if count(id, row, "position").ok() != Some(position) {
            return Err(StoreError::damaged(id, format_args!("event {position} is missing")));
        }
        let format = row.try_get::<_, i32>("format").map_err(query_failed)?.cast_unsigned();
        if format > Event::FORMAT {
            return Err(StoreError::NewerFormat { id: id.clone(), format });
        }
        decode(row.try_get("event").map_err(query_failed)?, format)
            .map_err(|cause| StoreError::damaged(id, format_args!("event {position}: {cause}")))
    };
    (from..).zip(rows).map(read).collect()
}

fn decode(json: &str, format: u32) -> Result<Event, Box<dyn Error>> {
    let Some(covered) = checksum::verify(json.as_bytes())? else {
        checksum::excuse(format)?;
        return Ok(serde_json::from_str(json)?);
    };
    Ok(serde_json::from_slice(&[covered, b"}"].concat())?)
}

/// `None` for a row that is not named for a thread.
pub(super) fn read_info(row: &Row) -> Result<Option<ThreadInfo>, tokio_postgres::Error> {
    let Ok(id) = row.try_get::<_, &str>("id")?.parse() else { return Ok(None) };
    let mut info = ThreadInfo::new(id, row.try_get("changed")?);
    info.title = row.try_get("title")?;
    match row.try_get::<_, Option<&str>>("origin")?.map(serde_json::from_str).transpose() {
        Ok(origin) => info.origin = origin,
        Err(cause) => info.problem = Some(format!("its origin cannot be read: {cause}")),
    }
    let pairs: Vec<&str> = row.try_get("labels")?;
    match pairs.into_iter().map(serde_json::from_str::<(String, String)>).collect() {
        Ok(labels) => info.labels = labels,
        Err(cause) => info.problem = Some(format!("its labels cannot be read: {cause}")),
    }
    Ok(Some(info))
}

/// Each label as the JSON `["key","value"]`, in which even a NUL is text that PostgreSQL takes.
pub(super) fn label_pairs(labels: &Labels) -> Vec<String> {
    labels.iter().map(|pair| serde_json::json!(pair).to_string()).collect()
}

pub(super) fn count(id: &ThreadId, row: &Row, column: &str) -> Result<usize, StoreError> {
    let count: i64 = row.try_get(column).map_err(query_failed)?;
    count.try_into().map_err(|_| StoreError::damaged(id, format_args!("its {column} is {count}")))
}

//! The stored form of a state.

use ctxkit_compact::Backoff;
use ctxkit_core::{ModelId, Tokens};
use ctxkit_thread::internal::Gauge;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::{
    ManageState,
    marks::Mark,
    migration::{Checkpoint, FormatOne, Outcome},
    record::Record,
};

/// The name `view` sorts after `version`, so that even a store that sorts keys has
/// an unknown version refused before anything else is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    version: Option<Version>,
    view: Option<Record>,
    // The fields of format 1.
    model: Option<ModelId>,
    marks: Vec<Mark>,
    checkpoints: Vec<Checkpoint>,
    gauge: Gauge,
    backoff: Backoff,
    sent: Tokens,
    outcome: Option<Outcome>,
}

/// The one version that this release reads and writes.
struct Version;

const VERSION: u64 = 2;

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u64::deserialize(deserializer)? {
            VERSION => Ok(Self),
            other => Err(D::Error::custom(format_args!(
                "this state has version {other}, and this release of ctxkit reads version \
                {VERSION}: upgrade ctxkit, or start from `ManageState::default()`"
            ))),
        }
    }
}

impl Serialize for ManageState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Current<'a> {
            version: u64,
            view: &'a Record,
        }
        match &self.unmigrated {
            Some(old) => old.serialize(serializer),
            None => Current { version: VERSION, view: &self.record }.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for ManageState {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Stored { version, view, model, marks, checkpoints, gauge, backoff, sent, outcome } =
            Stored::deserialize(deserializer)?;
        match (version, view) {
            (Some(Version), Some(record)) => Ok(Self { record, ..Self::default() }),
            (Some(Version), None) => Err(D::Error::missing_field("view")),
            (None, Some(_)) => Err(D::Error::missing_field("version")),
            (None, None) => {
                let old = FormatOne { model, marks, checkpoints, gauge, backoff, sent, outcome };
                Ok(Self { unmigrated: Some(Box::new(old)), ..Self::default() })
            }
        }
    }
}

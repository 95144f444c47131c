//! Reads an event from an object of one kind and perhaps a time, in either order.
//!
//! `#[serde(flatten)]` would do this too, but by copying every event's whole content first.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer as _, MapAccess, value::MapAccessDeserializer},
};

use super::{Event, Kind};

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Visitor)
    }
}

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Event;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an event")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Event, A::Error> {
        let (mut kind, mut at) = (None, None);
        while let Some(key) = map.next_key::<String>()? {
            if key == "at" {
                at = map.next_value()?;
                continue;
            }
            let entry = MapAccessDeserializer::new(Entry { key: Some(key), map: &mut map });
            if kind.replace(Kind::deserialize(entry)?).is_some() {
                return Err(de::Error::custom("an event has two kinds"));
            }
        }
        Ok(Event { kind: kind.ok_or_else(|| de::Error::custom("an event has no kind"))?, at })
    }
}

/// The entry of `map` whose key has just been read, as a map of its own.
struct Entry<'a, A> {
    key: Option<String>,
    map: &'a mut A,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entry<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.key.take().map(|key| seed.deserialize(key.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

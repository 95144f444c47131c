//! Writes changed JSON so that whatever did not change keeps its text.
//!
//! A `Value` forgets white space, escapes, the order of keys and the digits of long numbers. So a
//! new value is compared with the old one, and the old text is copied wherever the two are equal.

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    ops::Range,
};

use serde::{Deserializer as _, de};
use serde_json::{Value, value::RawValue};

use crate::json;

/// The text of an object or an array, and where its entries lie in it.
pub(super) struct Container<'a> {
    text: &'a str,
    entries: Vec<Entry>,
}

struct Entry {
    /// The name of a member. It is empty for an item.
    name: String,
    /// Where the name starts, or for an item the value.
    start: usize,
    value: Range<usize>,
}

impl<'a> Container<'a> {
    /// Reads valid JSON. Any other value than an object or an array has no entries.
    pub(super) fn new(text: &'a str) -> Self {
        let entries = serde_json::Deserializer::from_str(text).deserialize_any(Entries(text));
        Self { text, entries: entries.unwrap_or_default() }
    }

    /// Where the value of a member lies. Of two with one name, a `Value` keeps the last.
    pub(super) fn member(&self, name: &str) -> Option<Range<usize>> {
        self.entries.iter().rfind(|entry| entry.name == name).map(|entry| entry.value.clone())
    }

    /// The text of the value of an entry.
    fn value(&self, index: usize) -> Option<&'a str> {
        self.entries.get(index).map(|entry| &self.text[entry.value.clone()])
    }

    /// Writes the container with other entries. Each comes with the index of the entry that it was,
    /// if any, which gives it its name and the white space before it.
    pub(super) fn write<T>(
        &self,
        entries: impl IntoIterator<Item = (Option<usize>, T)>,
        out: &mut String,
        mut write: impl FnMut(T, Option<&'a str>, &mut String),
    ) {
        let close = self.text.trim_end().len().saturating_sub(1);
        out.push_str(&self.text[..self.entries.first().map_or(close, |first| first.start)]);
        for (position, (index, entry)) in entries.into_iter().enumerate() {
            if position > 0 {
                out.push_str(self.separator(index.unwrap_or(1).max(1)));
            }
            let old = index.and_then(|index| self.entries.get(index));
            out.push_str(old.map_or("", |old| &self.text[old.start..old.value.start]));
            write(entry, index.and_then(|index| self.value(index)), out);
        }
        out.push_str(&self.text[self.entries.last().map_or(close, |last| last.value.end)..]);
    }

    /// The comma and the white space before an entry other than the first.
    fn separator(&self, index: usize) -> &'a str {
        match self.entries.get(index - 1..=index) {
            Some([before, entry]) => &self.text[before.value.end..entry.start],
            _ => ",",
        }
    }
}

/// Writes `new`, given `old` and the `text` that `old` was read from.
pub(super) fn write(new: &Value, old: &Value, text: &str, out: &mut String) {
    match (new, old) {
        _ if new == old => out.push_str(text),
        (Value::Object(new), Value::Object(old)) => {
            let container = Container::new(text);
            // Of two members with one name, only the last is in `old`.
            let entries = container.entries.iter().enumerate();
            let last: HashMap<_, _> = entries.clone().map(|(at, it)| (&it.name, at)).collect();
            let kept = entries
                .filter(|(index, entry)| last.get(&entry.name) == Some(index))
                .filter_map(|(index, entry)| Some((Some(index), new.get_key_value(&entry.name)?)));
            let added = new.iter().filter(|(name, _)| !old.contains_key(*name));
            let members = kept.chain(added.map(|member| (None, member)));
            container.write(members, out, |(name, new), text, out| match old.get(name).zip(text) {
                Some((old, text)) => write(new, old, text, out),
                None => out.extend([&json::to_string(name), ":", &json::to_string(new)]),
            });
        }
        (Value::Array(new), Value::Array(old)) => {
            let items = align(new, old).zip(new).map(|(index, new)| (index, (index, new)));
            Container::new(text).write(items, out, |(index, new), text, out| {
                match index.and_then(|index| old.get(index)).zip(text) {
                    Some((old, text)) => write(new, old, text, out),
                    None => out.push_str(&json::to_string(new)),
                }
            });
        }
        _ => out.push_str(&json::to_string(new)),
    }
}

/// For each new item, the old item that it was. Edits replace and remove items, and keep their
/// order. A wrong guess here can change how an item is spelled, but not what it says.
fn align<'a>(new: &'a [Value], old: &'a [Value]) -> impl Iterator<Item = Option<usize>> + 'a {
    let mut removed = old.len().saturating_sub(new.len());
    let mut equals: HashMap<&Value, VecDeque<usize>> = HashMap::new();
    for (index, item) in old.iter().enumerate().filter(|_| removed > 0) {
        equals.entry(item).or_default().push_back(index);
    }
    let mut next = 0;
    new.iter().map(move |item| {
        let last = next + removed;
        let equal = equals.get_mut(item).and_then(|indexes| {
            while indexes.pop_front_if(|index| *index < next).is_some() {}
            indexes.front().copied().filter(|&index| index <= last)
        });
        let alike = || (next..last).find(|&index| is_alike(item, &old[index]));
        let index = equal.or_else(alike).unwrap_or(last);
        (next, removed) = (index + 1, last - index);
        (index < old.len()).then_some(index)
    })
}

/// Whether two parts are of one kind, and answer the same call if they are results.
fn is_alike(new: &Value, old: &Value) -> bool {
    ["type", "tool_use_id", "thought"].iter().all(|name| new[name] == old[name])
        && new.get("text").is_some() == old.get("text").is_some()
}

/// Finds the entries of the object or the array that is this text.
struct Entries<'a>(&'a str);

impl Entries<'_> {
    fn span(&self, raw: &RawValue) -> Range<usize> {
        let start = raw.get().as_ptr().addr() - self.0.as_ptr().addr();
        start..start + raw.get().len()
    }
}

impl<'a> de::Visitor<'a> for Entries<'a> {
    type Value = Vec<Entry>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_seq<A: de::SeqAccess<'a>>(self, mut items: A) -> Result<Vec<Entry>, A::Error> {
        let mut entries = Vec::new();
        while let Some(item) = items.next_element::<&RawValue>()? {
            let value = self.span(item);
            entries.push(Entry { name: String::new(), start: value.start, value });
        }
        Ok(entries)
    }

    fn visit_map<A: de::MapAccess<'a>>(self, mut members: A) -> Result<Vec<Entry>, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = members.next_entry::<&RawValue, &RawValue>()? {
            let name = serde_json::from_str(key.get()).map_err(de::Error::custom)?;
            entries.push(Entry { name, start: self.span(key).start, value: self.span(value) });
        }
        Ok(entries)
    }
}

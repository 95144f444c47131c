//! The hash that release 0.1.0 stored in the state of `manage`. It must never change.

use std::{borrow::Cow, hash::Hasher};

use ctxkit_core::internal::fingerprint::KeyOrder;
use serde_json::{Map, Value};

const CACHE_MARKERS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

const BUFFER: usize = 256;

/// Feeds `message` to `hasher`, but for its cache markers.
pub(crate) fn fingerprint(message: &Value, hasher: &mut impl Hasher, order: KeyOrder) {
    let mut message = Cow::Borrowed(message);
    if order == KeyOrder::Sorted {
        message.to_mut().sort_all_objects();
    }
    let mut feed = Feed { hasher, buffer: [0; BUFFER], len: 0 };
    feed.value(&message, true);
    feed.flush();
}

/// Gathers small pieces, since a hasher's cost is mostly per write.
struct Feed<'a, H> {
    hasher: &'a mut H,
    buffer: [u8; BUFFER],
    len: usize,
}

impl<H: Hasher> Feed<'_, H> {
    /// Inside a call's arguments, which are not `markable`, a marker's name is just data.
    fn value(&mut self, value: &Value, markable: bool) {
        match value {
            Value::Null => self.write(b"n"),
            Value::Bool(flag) => self.write(if *flag { b"t" } else { b"f" }),
            Value::Number(number) => self.string(b'#', &number.to_string()),
            Value::String(text) => self.string(b'"', text),
            Value::Array(items) => {
                self.write(b"[");
                items.iter().for_each(|item| self.value(item, markable));
                self.write(b"]");
            }
            Value::Object(members) => self.object(members, markable),
        }
    }

    fn object(&mut self, members: &Map<String, Value>, markable: bool) {
        self.write(b"{");
        for (name, value) in members {
            if markable && is_marker(name) {
                continue;
            }
            self.string(b':', name);
            let is_content = markable && name == "content";
            self.value(if is_content { plain(value) } else { value }, is_content);
        }
        self.write(b"}");
    }

    /// No UTF-8 holds the byte 0xff, so it ends a string without doubt.
    fn string(&mut self, tag: u8, text: &str) {
        self.write(&[tag]);
        self.write(text.as_bytes());
        self.write(&[0xff]);
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        if let Some(free) = self.buffer.get_mut(self.len..self.len + bytes.len()) {
            free.copy_from_slice(bytes);
            self.len += bytes.len();
        } else {
            self.flush();
            self.hasher.write(bytes);
        }
    }

    fn flush(&mut self) {
        if self.len > 0 {
            self.hasher.write(&self.buffer[..self.len]);
            self.len = 0;
        }
    }
}

fn is_marker(name: &str) -> bool {
    CACHE_MARKERS.contains(&name)
}

/// The text of a lone text block, which is what a host turns a string into to mark it.
fn plain(content: &Value) -> &Value {
    if let Some([Value::Object(block)]) = content.as_array().map(Vec::as_slice)
        && block.keys().all(|name| name == "type" || name == "text" || is_marker(name))
        && block.get("type").is_some_and(|kind| kind == "text")
    {
        return block.get("text").unwrap_or(content);
    }
    content
}

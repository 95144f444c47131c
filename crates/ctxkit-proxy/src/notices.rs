//! Things that the proxy's user should know, each of which is told once.

use std::sync::{Mutex, PoisonError};

/// Notices can quote a model's name, which the caller chooses, so both of these are bounded.
const MAX_NOTICES: usize = 100;
const MAX_BYTES: usize = 500;

pub(crate) type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Notices {
    /// Each notice, after its topic.
    told: Mutex<Vec<(String, String)>>,
    listener: Option<Listener>,
}

impl Notices {
    pub(crate) fn new(listener: Option<Listener>) -> Self {
        Self { told: Mutex::default(), listener }
    }

    /// Tells `text`, unless something was already told on this topic.
    pub(crate) fn tell(&self, topic: &str, text: &str) {
        let [topic, text] = [topic, text].map(|it| &it[..it.floor_char_boundary(MAX_BYTES)]);
        {
            let mut told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
            if told.iter().any(|(known, _)| known == topic) {
                return;
            }
            if told.len() == MAX_NOTICES {
                told.remove(0);
            }
            told.push((topic.into(), text.into()));
        }
        tracing::warn!("{text}");
        if let Some(listener) = &self.listener {
            listener(text);
        }
    }

    pub(crate) fn all(&self) -> Vec<String> {
        let told = self.told.lock().unwrap_or_else(PoisonError::into_inner);
        told.iter().map(|(_, text)| text.clone()).collect()
    }
}

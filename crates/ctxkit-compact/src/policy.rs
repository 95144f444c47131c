mod hard_limit;
mod ladder;
mod rent;
mod settings;

use ctxkit_core::{InvalidSetting, Share, Tokens};
use ctxkit_thread::{PolicyInfo, View};
use ladder::Ladder;
pub(crate) use ladder::before_tail;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use settings::Settings;
pub(crate) use settings::{SKILL_TOOLS, is_named};

use crate::{Plan, Situation, Strategy};

/// The strategy that ships: a ladder of stages, the cheapest first.
///
/// 1. **Shorten.** Of a new result above the cap, the model sees the start and the end. The cap is
///    25,000 tokens or a tenth of the window, whichever is less.
///    One step's results share a quarter of the window.
/// 2. **Clear at 50%.** Results that the model has read are cleared, but for the 20 most recent.
///    Each clear rewrites the cached prefix, so those after the first wait until they free a tenth
///    of the window or avert a summary.
/// 3. **Summarize at 70%**, if that frees a tenth of the window. The last 15% stays.
/// 4. **At the hard limit**: drop old images, clear the recent results too, shorten the newest
///    step, and make a digest.
///
/// ```
/// use ctxkit_compact::Policy;
/// use ctxkit_core::Share;
///
/// let policy = Policy::default().keep_recent(10).clear_at(Share::percent(40));
/// assert_eq!(policy, serde_json::from_str(r#"{"keep_recent": 10, "clear_at": 40}"#)?);
/// # Ok::<(), serde_json::Error>(())
/// ```
///
/// In a file of settings each key is named as the method that sets it, and `cap`, `clearing`,
/// `summaries` and `digest` are `true` or `false`. Settings that cannot work are refused when the
/// file is read, or when a compactor is built.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
#[must_use]
pub struct Policy(Settings);

impl Policy {
    /// The default, but it also removes stale text as soon as that pays.
    ///
    /// Stale text pays rent on every request, and removing it costs one rewrite of the cache. This
    /// policy removes it once the rent paid has reached that price, at the model's own
    /// [`Prices`](ctxkit_core::Prices), so the view stays small however large the window is.
    ///
    /// It does so by a summary, which keeps the [working set](Self::working_set) and a short tail,
    /// or, [without summaries](Self::without_summaries), by clearing. When the cache has expired in
    /// a pause, clearing is free and is done at once. In a file it is `lean = true`.
    pub fn lean() -> Self {
        Self(Settings { lean: true, ..Settings::default() })
    }

    /// Removes nothing. A request that is too large cannot fit.
    pub fn off() -> Self {
        Self::default().without_cap().without_clearing().without_summaries().without_digest()
    }

    /// The most tokens of one result.
    pub fn cap_tokens(self, tokens: impl Into<Tokens>) -> Self {
        Self(Settings { cap_tokens: tokens.into(), ..self.0 })
    }

    /// The most of the window for one result.
    pub fn cap_share(self, cap_share: Share) -> Self {
        Self(Settings { cap_share, ..self.0 })
    }

    /// The most of the window for the results of one step.
    pub fn step_share(self, step_share: Share) -> Self {
        Self(Settings { step_share, ..self.0 })
    }

    /// When clearing starts.
    pub fn clear_at(self, clear_at: Share) -> Self {
        Self(Settings { clear_at, ..self.0 })
    }

    /// How many of the newest results clearing keeps.
    pub fn keep_recent(self, keep_recent: usize) -> Self {
        Self(Settings { keep_recent, ..self.0 })
    }

    /// Keeps the results of this tool from being cleared, unless the request would not fit
    /// otherwise. Other agents' tools for loading a skill are protected by default.
    ///
    /// The name matches in any letter case, and after a prefix such as `mcp__bank__`. In a file,
    /// `protected_tools` is the whole list.
    pub fn protect_tool(mut self, name: impl Into<String>) -> Self {
        self.0.protected_tools.push(name.into());
        self
    }

    /// What a rewrite has to free. At zero, results are cleared at every step.
    pub fn min_gain(self, min_gain: Share) -> Self {
        Self(Settings { min_gain, ..self.0 })
    }

    /// When a summary is made.
    pub fn summarize_at(self, summarize_at: Share) -> Self {
        Self(Settings { summarize_at, ..self.0 })
    }

    /// How much of the end of the view a summary leaves. The newest step always stays.
    pub fn tail(self, tail: Share) -> Self {
        Self(Settings { tail, ..self.0 })
    }

    /// The most of the window for a summary.
    pub fn summary_share(self, summary_share: Share) -> Self {
        Self(Settings { summary_share, ..self.0 })
    }

    /// The most tokens of a summary for its *working set*: excerpts, word for word, of the text
    /// that the agent wrote, is editing or is acting on.
    pub fn working_set(self, tokens: impl Into<Tokens>) -> Self {
        Self(Settings { working_set: tokens.into(), ..self.0 })
    }

    /// How many tokens of a summary list the code names that were most used lately.
    pub fn names(self, tokens: impl Into<Tokens>) -> Self {
        Self(Settings { names: tokens.into(), ..self.0 })
    }

    /// Leaves new results whole, unless they do not fit.
    pub fn without_cap(self) -> Self {
        Self(Settings { cap: false, ..self.0 })
    }

    /// Never clears a result that the model has read.
    pub fn without_clearing(self) -> Self {
        Self(Settings { clearing: false, ..self.0 })
    }

    /// Makes no summary below the hard limit.
    pub fn without_summaries(self) -> Self {
        Self(Settings { summaries: false, ..self.0 })
    }

    /// Makes no summary without a model. With clearing and summaries off too, nothing at all is
    /// removed, not even by the cap.
    pub fn without_digest(self) -> Self {
        Self(Settings { digest: false, ..self.0 })
    }
}

impl Strategy for Policy {
    /// `default`, `lean` or `off`, or else the settings that differ from the default.
    fn describe(&self) -> Option<PolicyInfo> {
        let (settings, default) = (serde_json::json!(self), serde_json::json!(Self::default()));
        let known = [("default", Self::default()), ("lean", Self::lean()), ("off", Self::off())];
        if let Some((name, _)) = known.into_iter().find(|(_, policy)| policy == self) {
            return Some(PolicyInfo::new(name, settings));
        }
        let changed = settings.as_object()?.iter().filter(|(key, value)| default[key] != **value);
        let mut changed: Vec<_> = changed.map(|(key, value)| format!("{key}={value}")).collect();
        changed.sort();
        Some(PolicyInfo::new(changed.join(" "), settings))
    }

    fn plan(&self, view: &View, situation: &Situation) -> Plan {
        let Self(policy) = self;
        if !(policy.clearing || policy.summaries || policy.digest) {
            return Plan::default();
        }
        Ladder { policy, view, situation }.climb()
    }

    fn check(&self) -> Result<(), InvalidSetting> {
        self.0.check()
    }
}

impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let settings = Settings::deserialize(deserializer)?;
        settings.check().map_err(D::Error::custom)?;
        Ok(Self(settings))
    }
}

use ctxkit_core::{InvalidSetting, Share, Tokens};
use serde::{Deserialize, Serialize};

use crate::plan::WORKING_SET;

/// The tools with which other agents load a skill. What they return is instructions, not data.
pub(crate) const SKILL_TOOLS: [&str; 6] =
    ["skill", "activate_skill", "load_skill", "read_skill", "skill_view", "use_skill"];

/// Whether `offered` is the tool `name`, in any letter case and after any prefix of an MCP client.
pub(crate) fn is_named(offered: &str, name: &str) -> bool {
    let split = offered.len().checked_sub(name.len()).and_then(|at| offered.split_at_checked(at));
    split.is_some_and(|(prefix, rest)| {
        rest.eq_ignore_ascii_case(name)
            && (prefix.is_empty() || prefix.ends_with(['_', '-', '.', ':', '/']))
    })
}

/// The numbers and switches of a [`Policy`](super::Policy), as a file has them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub(super) cap: bool,
    pub(super) cap_tokens: Tokens,
    pub(super) cap_share: Share,
    pub(super) step_share: Share,
    pub(super) clearing: bool,
    pub(super) clear_at: Share,
    pub(super) keep_recent: usize,
    pub(super) protected_tools: Vec<String>,
    pub(super) min_gain: Share,
    pub(super) summaries: bool,
    pub(super) summarize_at: Share,
    pub(super) tail: Share,
    pub(super) summary_share: Share,
    pub(super) working_set: Tokens,
    pub(super) names: Tokens,
    pub(super) digest: bool,
    pub(super) lean: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cap: true,
            cap_tokens: Tokens::new(25_000),
            cap_share: Share::percent(10),
            step_share: Share::percent(25),
            clearing: true,
            clear_at: Share::percent(50),
            keep_recent: 20,
            protected_tools: SKILL_TOOLS.map(String::from).into(),
            min_gain: Share::percent(10),
            summaries: true,
            summarize_at: Share::percent(70),
            tail: Share::percent(15),
            summary_share: Share::percent(10),
            working_set: WORKING_SET,
            names: Tokens::ZERO,
            digest: true,
            lean: false,
        }
    }
}

impl Settings {
    pub(super) fn check(&self) -> Result<(), InvalidSetting> {
        let (none, all) = (Share::percent(0), Share::percent(100));
        let shares = [
            ("cap_share", self.cap_share, Share::percent(1)),
            ("step_share", self.step_share, Share::percent(1)),
            ("clear_at", self.clear_at, none),
            ("min_gain", self.min_gain, none),
            ("summarize_at", self.summarize_at, Share::percent(1)),
            ("tail", self.tail, none),
            ("summary_share", self.summary_share, Share::percent(1)),
        ];
        if let Some((name, share, least)) =
            shares.into_iter().find(|(_, share, least)| !(*least..=all).contains(share))
        {
            return Err(InvalidSetting::new(
                name,
                format!("is {share}, and must be {least} to {all}"),
            ));
        }
        if self.cap_tokens.is_zero() {
            return Err(InvalidSetting::new("cap_tokens", "is 0; to have no cap, turn it off"));
        }
        let limit = self.summarize_at;
        if self.summaries && self.clearing && self.clear_at > limit {
            let problem = format!("is {}, above `summarize_at`, {limit}", self.clear_at);
            return Err(InvalidSetting::new("clear_at", problem));
        }
        if self.summaries && self.tail >= limit {
            let problem = format!("is {}, and must be below `summarize_at`, {limit}", self.tail);
            return Err(InvalidSetting::new("tail", problem));
        }
        Ok(())
    }
}

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The results that the model reads for calls that no tool answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CallWording {
    /// For a call to a tool that is not offered. `{names}` are those that are.
    pub unknown: Arc<str>,
    /// For a call whose tool panicked.
    pub crashed: Arc<str>,
    /// For a call in a reply that was cut off.
    pub cut_off: Arc<str>,
    /// For a call that would change a file whose rules the model has not seen.
    pub held_back: Arc<str>,
}

impl Default for CallWording {
    fn default() -> Self {
        Self {
            unknown: "There is no tool of that name. The tools are: {names}.".into(),
            crashed: "The tool crashed. The call may or may not have taken effect.".into(),
            cut_off: "The call did not run, because your reply was cut off. If its arguments \
                are long, do the work in several smaller calls."
                .into(),
            held_back: "Nothing was changed yet, because rules that you had not seen apply to \
                this file. They follow. Make the call again, and adjust it if they ask for that."
                .into(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_wording_is_as_reviewed() {
        insta::assert_debug_snapshot!(super::CallWording::default(), @r#"
        CallWording {
            unknown: "There is no tool of that name. The tools are: {names}.",
            crashed: "The tool crashed. The call may or may not have taken effect.",
            cut_off: "The call did not run, because your reply was cut off. If its arguments are long, do the work in several smaller calls.",
            held_back: "Nothing was changed yet, because rules that you had not seen apply to this file. They follow. Make the call again, and adjust it if they ask for that.",
        }
        "#);
    }
}

use ctxkit_core::Tokens;
use serde::Serialize;

use crate::{Diagnostic, RuleDialect, rules::Selected};

/// How one rule file stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Guidance {
    /// The file: from the workspace's folder if it is the project's, and from `~` if it is the user's.
    pub path: String,
    /// Whether the model would read it.
    pub loaded: bool,
    /// Why, or why not.
    pub reason: String,
    /// Its globs, as written.
    pub globs: Vec<String>,
    /// The estimated size of what is loaded.
    pub tokens: Tokens,
    /// How its scope was read. `None` if the file was not.
    pub dialect: Option<RuleDialect>,
    /// Its declared description.
    pub description: Option<String>,
    /// The files that it mentions, in order.
    pub mentions: Vec<String>,
    /// Its `@` words that name no file, and stay as text.
    pub unresolved: Vec<String>,
}

impl Guidance {
    /// A rule that takes `tokens`, if it entered.
    pub(crate) fn of(rule: &Selected<'_>, tokens: Option<Tokens>) -> Self {
        let Selected { document, route, .. } = rule;
        let reason = match tokens {
            None if rule.applies() && document.is_blank() => "it is empty".into(),
            None if rule.applies() => "the budget for rules has no room for it".into(),
            _ => rule.reason(),
        };
        Self {
            path: route.path.clone(),
            loaded: tokens.is_some(),
            reason,
            globs: route.globs.clone(),
            tokens: tokens.unwrap_or_default(),
            dialect: Some(route.dialect),
            description: document.description.clone(),
            mentions: document.mentions.iter().map(|route| route.path.clone()).collect(),
            unresolved: document.unresolved.clone(),
        }
    }

    pub(crate) fn skipped(Diagnostic { path, message, .. }: &Diagnostic) -> Self {
        Self { path: path.clone(), reason: message.clone(), ..Self::default() }
    }
}

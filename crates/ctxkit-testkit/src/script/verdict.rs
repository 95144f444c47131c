use std::{error::Error, fmt};

use super::Action;
use crate::check::Violation;

/// What a script that passed has exercised. An agent that skips or refuses all passes every script,
/// so look at these too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// The requests that were checked and got a reply.
    pub requests: usize,
    /// Those of them that were [`Rewritten`](super::Next::Rewritten).
    pub rewrites: usize,
    /// The replies that were not given, for [`CannotFit`](super::Next::CannotFit).
    pub cannot_fit: usize,
    /// The refusals that the agent was told of.
    pub refusals: usize,
    /// The actions that the agent skipped.
    pub skipped: usize,
}

/// Why a script failed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// What the agent had been told to do, without what it skipped.
    pub actions: Vec<Action>,
    /// What was wrong then.
    pub violations: Vec<Violation>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "after {} actions:", self.actions.len())?;
        self.violations.iter().try_for_each(|violation| write!(f, "\n  {violation}"))
    }
}

impl Error for Failure {}

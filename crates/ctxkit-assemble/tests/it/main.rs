//! The workspace, through its public API.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a helper that fails should fail its test")]

mod attachments;
mod budgets;
mod checks;
mod corpus;
mod dialects;
mod disk;
mod fixture;
mod mcp;
mod memories;
mod mentions;
mod properties;
mod released;
mod repository;
mod rules;
mod skills;
mod trust;
mod wording;

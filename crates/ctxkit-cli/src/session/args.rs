//! The flags of `run` and `chat`.

use crate::{
    data::Data,
    settings::{Grants, Settings},
};

#[derive(Debug, clap::Args)]
#[group(id = "session")]
pub(crate) struct Args {
    /// Go on with this stored thread, on its own model and settings
    #[arg(long, value_name = "ID", group = "stored")]
    pub(super) thread: Option<String>,
    /// Go on with the latest thread of this folder
    #[arg(long = "continue", short = 'c', group = "stored")]
    pub(super) latest: bool,
    /// Let a thread that worked in another folder go on in this one
    #[arg(long, requires = "stored")]
    pub(super) move_here: bool,
    /// Let the rules and skills of this folder's whole repository instruct the model
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    pub(super) trust: Option<bool>,
    /// Label the thread, to find it by `threads list --label`; repeat it for several
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = crate::threads::label)]
    pub(super) labels: Vec<(String, String)>,
    #[command(flatten)]
    pub(super) grants: Grants,
    #[command(flatten)]
    pub(super) data: Data,
    #[command(flatten)]
    pub(super) settings: Settings,
}

impl Args {
    /// Whether they name a stored thread.
    pub(crate) fn resumes(&self) -> bool {
        self.thread.is_some() || self.latest
    }
}

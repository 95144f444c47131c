use std::{error::Error, iter};

/// The text of the innermost source of `error`, such as "Connection refused". The outer ones say
/// less, and may hold a URL with a secret in it.
pub fn root_cause(error: &dyn Error) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

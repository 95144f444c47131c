//! Decides which key a server may get.

use std::env;

use ctxkit_core::InvalidSetting;

use super::endpoint::{Endpoint, Vendor};
use crate::{Dialect, provider::ANTHROPIC_TOKEN};

/// Where a client looks for its key if it was given none.
#[derive(Clone)]
pub(super) enum Source {
    Nowhere,
    /// A variable that the caller named for this server.
    Variable(String),
    /// The usual variables of the provider that the server belongs to.
    Provider,
}

pub(super) struct Key {
    pub(super) header: &'static str,
    pub(super) text: String,
}

impl Source {
    /// The server at `base_url`, or else the one that the vendor's variable names, if the
    /// environment is read at all. A key beside that variable is meant for that server.
    pub(super) fn endpoint(
        &self,
        dialect: Dialect,
        base_url: Option<&str>,
    ) -> Result<Endpoint, InvalidSetting> {
        let named =
            (base_url.is_none() && matches!(self, Self::Provider)).then(|| named_endpoint(dialect));
        named.flatten().unwrap_or_else(|| Endpoint::new(dialect, base_url))
    }

    /// The key for `endpoint`: `given`, or else one from a variable that may be sent there.
    pub(super) fn key(&self, given: Option<&str>, endpoint: &Endpoint) -> Option<Key> {
        let header = Vendor::of(endpoint.dialect).key_header;
        if let Some(text) = given.map(str::trim).filter(|text| !text.is_empty()) {
            return Some(Key { header, text: text.into() });
        }
        self.variables(endpoint).into_iter().find_map(|name| {
            let header = if name == ANTHROPIC_TOKEN { "authorization" } else { header };
            Some(Key { header, text: read(name)? })
        })
    }

    /// What to do when `endpoint` wants a key, or another one.
    pub(super) fn advice(&self, given: Option<&str>, endpoint: &Endpoint) -> String {
        let variables = self.variables(endpoint);
        let used = variables.iter().find(|name| read(name).is_some()).or(variables.first());
        match (given, used, self) {
            (None, Some(variable), _) => format!("set {variable} to a valid key"),
            (None, None, Self::Provider) => {
                let vendor = Vendor::of(endpoint.dialect);
                format!(
                    "name a key for this server, or set {} to its URL so that it gets {}",
                    vendor.url_variable,
                    vendor.provider.key_variables.join(" or "),
                )
            }
            _ => "give the client a valid key".into(),
        }
    }

    /// The variables whose key may be sent to `endpoint`, in order.
    fn variables(&self, endpoint: &Endpoint) -> Vec<&str> {
        match self {
            Self::Nowhere => Vec::new(),
            Self::Variable(name) => vec![name],
            Self::Provider => {
                // The path counts too, since a shared gateway tells its customers apart by it.
                let named = named_endpoint(endpoint.dialect).and_then(Result::ok);
                let is_named = named.is_some_and(|named| named.address() == endpoint.address());
                let vendor = Vendor::of(endpoint.dialect).provider;
                let vendor = (is_named || endpoint.is_default()).then_some(vendor);
                let providers = endpoint.owner().into_iter().chain(vendor);
                providers.flat_map(|provider| provider.key_variables).copied().collect()
            }
        }
    }
}

/// The server in the variable that the vendor's own SDK takes its base URL from.
fn named_endpoint(dialect: Dialect) -> Option<Result<Endpoint, InvalidSetting>> {
    let variable = Vendor::of(dialect).url_variable;
    let mut url = read(variable)?;
    // Ollama's variable is usually a bare host, with or without a port.
    if dialect == Dialect::Ollama && !url.contains("://") {
        let has_port = url.rsplit(']').next().is_some_and(|rest| rest.contains(':'));
        url = format!("http://{url}{}", if has_port { "" } else { ":11434" });
    }
    let endpoint = Endpoint::new(dialect, Some(&url));
    Some(endpoint.map_err(|invalid| InvalidSetting::new(variable, invalid.problem)))
}

/// The value of a variable, unless it is blank.
fn read(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

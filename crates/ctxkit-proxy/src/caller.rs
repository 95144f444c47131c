//! Tells callers apart without keeping their credentials.

use axum::http::request::Parts;
use hmac::{Hmac, KeyInit as _, Mac as _};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use uuid::Uuid;

use crate::access::{self, Access};

/// How the names of headers with a credential end. Gateways add their own, such as `x-acme-api-key`.
const CREDENTIALS: [&str; 6] =
    ["authorization", "api-key", "apikey", "subscription-key", "virtual-key", "-token"];

/// A salted hash of all credentials of a request. Requests that have none are of one caller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Caller(String);

impl Caller {
    pub(crate) fn of(request: &Parts, salt: Uuid) -> Self {
        let headers = request.headers.iter().filter(|(name, _)| {
            *name != Access::HEADER && CREDENTIALS.iter().any(|end| name.as_str().ends_with(end))
        });
        // One key is one caller however it is sent, since an MCP client may send it another way.
        let values = headers.map(|(_, value)| value.as_bytes());
        let mut keys: Vec<_> = values.map(|it| it.strip_prefix(b"Bearer ").unwrap_or(it)).collect();
        let in_query = ["key", "access_token"].map(|name| access::parameter(request, name));
        keys.extend(in_query.iter().flatten().map(String::as_bytes));
        keys.sort_unstable();
        keys.dedup();

        let mut block = [0; 64];
        block[..16].copy_from_slice(salt.as_bytes());
        let mut hash = Hmac::<Sha256>::new(&block.into());
        for key in keys {
            hash.update(&(key.len() as u64).to_le_bytes());
            hash.update(key);
        }
        Self(hash.finalize().into_bytes().iter().map(|byte| format!("{byte:02x}")).collect())
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

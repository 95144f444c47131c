//! Tells callers apart without keeping their credentials.

use axum::http::request::Parts;
use hmac::{Hmac, KeyInit as _, Mac as _};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use uuid::Uuid;

use crate::access::{self, PageAccess};

/// How the names of headers with a credential end. Gateways add their own, such as `x-acme-api-key`.
const CREDENTIALS: [&str; 6] =
    ["authorization", "api-key", "apikey", "subscription-key", "virtual-key", "-token"];

/// A salted hash of all credentials of a request. Requests that have none are of one caller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Caller(String);

impl Caller {
    pub(crate) fn of(request: &Parts, salt: Uuid) -> Self {
        let headers = request.headers.iter().filter(|(name, _)| {
            *name != PageAccess::HEADER
                && CREDENTIALS.iter().any(|end| name.as_str().ends_with(end))
        });
        // One key is one caller however it is sent, since an MCP client may send it another way.
        let values = headers.map(|(_, value)| value.as_bytes());
        let mut keys: Vec<_> = values.map(|it| it.strip_prefix(b"Bearer ").unwrap_or(it)).collect();
        let in_query = ["key", "access_token"].map(|name| access::parameter(request, name));
        keys.extend(in_query.iter().flatten().map(String::as_bytes));
        if keys.is_empty() {
            let headers =
                request.headers.iter().filter(|(name, _)| may_hold_credential(name.as_str()));
            keys.extend(headers.map(|(_, value)| value.as_bytes()));
        }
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

/// These count only without a usual credential, since some of them change from request to request.
fn may_hold_credential(name: &str) -> bool {
    let words = ["auth", "cookie", "credential", "key", "password", "secret", "token"];
    let is_other = name == PageAccess::HEADER || name.contains("idempotency");
    !is_other && words.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    fn caller(path: &str, headers: &[(&str, &str)], salt: u128) -> Caller {
        let request =
            headers.iter().fold(Request::post(path), |it, (name, value)| it.header(*name, *value));
        Caller::of(&request.body(()).unwrap().into_parts().0, Uuid::from_u128(salt))
    }

    #[test]
    fn one_key_is_one_caller_however_it_is_sent() {
        let bearer = caller("/", &[("authorization", "Bearer a")], 0);
        assert_eq!(caller("/?key=a", &[("cookie", "b")], 0), bearer);
        assert_eq!(caller("/", &[("x-api-key", "a"), (PageAccess::HEADER, "b")], 0), bearer);
        assert_ne!(caller("/", &[("x-api-key", "a")], 1), bearer);
    }

    #[test]
    fn any_kind_of_credential_tells_callers_apart() {
        for name in ["api-key", "cf-aig-authorization", "x-auth", "x-acme-secret", "cookie"] {
            assert_ne!(caller("/", &[(name, "a")], 0), caller("/", &[(name, "b")], 0), "{name}");
        }
        assert_eq!(caller("/", &[("idempotency-key", "a")], 0), caller("/", &[], 0));
    }
}

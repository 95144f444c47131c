//! Who may read the page and call `recall`.

use std::{collections::HashMap, fmt, net::IpAddr};

use axum::{
    extract::Query,
    http::{StatusCode, header, request::Parts},
};
use sha2::{Digest as _, Sha256};

use crate::refusal::Refusal;

/// Who may read the proxy's page and call its `recall` tool.
///
/// This does not restrict requests to the provider, which checks each caller's key itself.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PageAccess {
    /// Nobody. This is the default, since a mounted service cannot tell who can reach it.
    #[default]
    Closed,
    /// Programs on this machine. Use it only if the server listens on a loopback address.
    Loopback,
    /// Whoever sends this token, in the header `x-ctxkit-token` or as `?token=`. `recall` also
    /// needs the caller's key for the provider, and reads only the conversations of that key.
    Token(String),
    /// Like [`Token`](Self::Token), for a proxy that serves one person's agent. `recall` needs no
    /// key, and reads the conversations that have passed through this proxy since it started.
    Owner(String),
}

impl PageAccess {
    /// The header that carries the token. It is never sent on to the provider.
    pub const HEADER: &str = "x-ctxkit-token";

    pub(crate) fn token(&self) -> Option<&str> {
        match self {
            Self::Token(token) | Self::Owner(token) => Some(token),
            Self::Closed | Self::Loopback => None,
        }
    }

    pub(crate) fn check(&self, request: &Parts) -> Result<(), Refusal> {
        let forbidden = |why: &str| Err(Refusal::new(StatusCode::FORBIDDEN, why));
        let host = request.headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let host = host.or(request.uri.authority().map(|it| it.as_str())).unwrap_or_default();
        if let Some(origin) = request.headers.get(header::ORIGIN) {
            let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            if !origin.is_some_and(|(_, origin)| origin.eq_ignore_ascii_case(host)) {
                return forbidden("requests from other sites are not answered");
            }
        }
        match self {
            Self::Closed => forbidden("the page and recall are closed: give the proxy a token"),
            // A site can make its own name resolve to 127.0.0.1, but that name is then the host.
            Self::Loopback if !is_loopback(host) => forbidden("ask for this as localhost"),
            Self::Token(token) | Self::Owner(token) if !has_token(request, token) => {
                let advice = format!("send the proxy's token as `{}` or `?token=`", Self::HEADER);
                Err(Refusal::new(StatusCode::UNAUTHORIZED, advice))
            }
            _ => Ok(()),
        }
    }
}

/// Leaves out the token.
impl fmt::Debug for PageAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "Closed",
            Self::Loopback => "Loopback",
            Self::Token(_) => "Token(..)",
            Self::Owner(_) => "Owner(..)",
        })
    }
}

/// Whether a host, with or without a port, is this machine.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.parse::<axum::http::uri::Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    })
}

/// The value of one parameter of a request's query.
pub(crate) fn parameter(request: &Parts, name: &str) -> Option<String> {
    Query::<HashMap<String, String>>::try_from_uri(&request.uri).ok()?.0.remove(name)
}

fn has_token(request: &Parts, token: &str) -> bool {
    let in_header = request.headers.get(PageAccess::HEADER).map(|value| value.as_bytes().to_vec());
    let given = in_header.or_else(|| parameter(request, "token").map(String::into_bytes));
    // Hashes are compared, so that the time this takes says nothing about the token.
    given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(token))
}

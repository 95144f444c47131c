//! The provider's side: where a request goes, and with which headers.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts};
use ctxkit::{InvalidSetting, internal::root_cause};
use ctxkit_providers::Dialect;
use reqwest::{Client, Response, Url, redirect};

use crate::{
    access::{self, PageAccess},
    refusal::Refusal,
    route,
};

const MAKERS: [&str; 3] = [
    "https://api.anthropic.com",
    "https://generativelanguage.googleapis.com",
    "https://api.openai.com",
];

/// These headers describe one connection, so a proxy does not pass them on.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// A server for each of the [`MAKERS`].
pub(crate) struct Upstream([Server; 3]);

#[derive(Clone)]
struct Server {
    base: Url,
    client: Client,
}

/// All of a request to the provider but its body. It holds credentials, so it has no `Debug`.
#[derive(Clone)]
pub(crate) struct Target {
    client: Client,
    method: Method,
    url: Url,
    pub(crate) headers: HeaderMap,
}

impl Upstream {
    pub(crate) fn new(
        all: Option<&str>,
        each: &[(Dialect, String)],
    ) -> Result<Self, InvalidSetting> {
        if let Some(url) = all {
            let server = Server::new(url)?;
            return Ok(Self([server.clone(), server.clone(), server]));
        }
        let server = |maker: usize| {
            let chosen = each.iter().rfind(|(dialect, _)| maker_of(*dialect) == maker);
            Server::new(chosen.map_or(MAKERS[maker], |(_, url)| url))
        };
        Ok(Self([server(0)?, server(1)?, server(2)?]))
    }

    pub(crate) fn target(&self, request: &Parts) -> Result<Target, Refusal> {
        let Server { base, client } = &self.0[maker_of(route::dialect_of(request))];
        let (prefix, mut path) = (base.path().trim_end_matches('/'), request.uri.path());
        // SDKs disagree on whether a base URL ends with the API's version, so both spellings work.
        while let Some(rest) = after_version(path)
            && (after_version(rest).is_some() || prefix.rsplit('/').next().is_some_and(is_version))
        {
            path = rest;
        }
        let mut url = base.clone();
        url.set_path(&format!("{prefix}{path}"));
        url.set_query(request.uri.query());
        if !format!("{}/", url.path()).starts_with(&format!("{prefix}/")) {
            return Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "the path leads out of the upstream",
            ));
        }
        let mut headers = end_to_end(&request.headers);
        for own in ["host", "expect", PageAccess::HEADER] {
            headers.remove(own);
        }
        Ok(Target { client: client.clone(), method: request.method.clone(), url, headers })
    }
}

impl Server {
    fn new(url: &str) -> Result<Self, InvalidSetting> {
        // The URL is not quoted, since it may hold a password.
        let invalid = |problem: &str| InvalidSetting::new("upstream", problem);
        let base = Url::parse(url.trim()).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let base =
            base.ok_or_else(|| invalid("must be a URL that starts with http:// or https://"))?;
        if base.query().is_some() || !base.username().is_empty() || base.password().is_some() {
            return Err(invalid("must have no query, user name or password"));
        }
        // A redirect goes back to the client, which decides where its credentials may go.
        let mut client = Client::builder().redirect(redirect::Policy::none());
        if base.host_str().is_some_and(access::is_loopback) {
            client = client.no_proxy();
            // A local model must be reachable on a machine that has no certificates.
            if base.scheme() == "http" {
                client = client.tls_certs_only([]);
            }
        }
        let client = client.connect_timeout(Duration::from_secs(30)).build();
        let client =
            client.map_err(|error| invalid(&format!("cannot be used: {}", cause(error))))?;
        Ok(Self { base, client })
    }
}

impl Target {
    /// The same target for a body that may be edited, and a reply that the proxy has to read.
    pub(crate) fn for_editing(mut self) -> Self {
        self.headers.remove(header::CONTENT_LENGTH);
        self.headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        self
    }

    /// The provider's scheme, host and port.
    pub(crate) fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Whether the path names a version of the API, such as `v1`.
    pub(crate) fn has_version(&self) -> bool {
        self.url.path().split('/').any(is_version)
    }

    /// Dropping the future, or later the response, ends the request.
    pub(crate) async fn send(&self, body: impl Into<reqwest::Body>) -> Result<Response, Refusal> {
        let request = self.client.request(self.method.clone(), self.url.clone());
        request.headers(self.headers.clone()).body(body).send().await.map_err(|error| {
            let message = format!("{} did not answer: {}", self.origin(), cause(error));
            Refusal::new(StatusCode::BAD_GATEWAY, message)
        })
    }
}

/// The headers that a proxy passes on.
pub(crate) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|it| it.to_str().ok());
    let mut kept = headers.clone();
    for name in listed.flat_map(|list| list.split(',')).map(str::trim).chain(HOP_BY_HOP) {
        kept.remove(name);
    }
    kept
}

/// The root cause of an error, without the URL, whose query may hold a key.
pub(crate) fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// The rest of a path that starts with a version.
fn after_version(path: &str) -> Option<&str> {
    let first = path.strip_prefix('/')?.split('/').next().filter(|first| is_version(first))?;
    Some(&path[1 + first.len()..])
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}

fn maker_of(dialect: Dialect) -> usize {
    match dialect {
        Dialect::Anthropic => 0,
        Dialect::Gemini => 1,
        _ => 2,
    }
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    fn url(upstream: &Upstream, path: &str, header: &str) -> Option<String> {
        let request = Request::post(path).header(header, "x").body(()).unwrap().into_parts().0;
        upstream.target(&request).ok().map(|target| target.url.into())
    }

    #[test]
    fn without_an_upstream_each_api_goes_to_its_maker() {
        let upstream = Upstream::new(None, &[]).unwrap();
        for (path, header, maker) in [
            ("/v1/messages?beta=true", "authorization", 0),
            ("/v1/files", "anthropic-version", 0),
            ("/v1/models/m:generateContent", "accept", 1),
            ("/v1beta/openai/chat/completions", "authorization", 1),
            ("/v1/models?key=k", "accept", 1),
            ("/v1/responses", "authorization", 2),
            ("/v1/threads/t/messages", "authorization", 2),
        ] {
            assert_eq!(url(&upstream, path, header).unwrap(), format!("{}{path}", MAKERS[maker]));
        }
    }

    #[test]
    fn a_version_at_the_end_of_the_upstream_replaces_that_of_the_request() {
        for (base, joined) in
            [("/paas/v4", "/paas/v4/messages"), ("/v1/team", "/v1/team/v1/messages")]
        {
            let upstream = Upstream::new(Some(&format!("http://localhost:1{base}")), &[]).unwrap();
            let url = url(&upstream, "/v1/messages", "accept").unwrap();
            assert_eq!(url, format!("http://localhost:1{joined}"));
        }
    }

    #[test]
    fn a_version_that_the_client_wrote_twice_is_sent_once() {
        for base in ["http://localhost:1", "http://localhost:1/v1"] {
            let upstream = Upstream::new(Some(base), &[]).unwrap();
            let url = url(&upstream, "/v1/v1/messages", "accept").unwrap();
            assert_eq!(url, "http://localhost:1/v1/messages");
        }
    }

    #[test]
    fn a_path_stays_below_the_upstream() {
        for base in ["http://localhost:1/api", "http://localhost:1/api/v1/"] {
            let upstream = Upstream::new(Some(base), &[]).unwrap();
            let url = |path| url(&upstream, path, "accept");
            assert_eq!(url("/v1/models").unwrap(), "http://localhost:1/api/v1/models");
            assert_eq!(url("http://other.test/v1/models"), url("/v1/models"));
            assert!(url("//other.test/x").unwrap().starts_with("http://localhost:1/api/"));
            assert_eq!(url("/v1/../../admin"), None);
            assert_eq!(url("/%2e%2e/admin"), None);
        }
    }
}

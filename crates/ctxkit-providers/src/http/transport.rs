//! Sends bytes to one endpoint, and turns every failure into an error that is safe to show.

use std::time::Duration;

use ctxkit_core::{
    LlmError,
    internal::{self, redirect::may_follow},
};
use reqwest::{
    Response, StatusCode, Url,
    header::{CONTENT_TYPE, HeaderMap, LOCATION},
    redirect::Policy,
};

use super::{endpoint::Endpoint, secrets::Secrets};
use crate::fault;

/// The most of an error's body that is read.
const MAX_ERROR_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub(super) connect: Duration,
    pub(super) idle: Duration,
    pub(super) total: Duration,
    pub(super) max_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Transport {
    http: reqwest::Client,
    pub(super) endpoint: Endpoint,
    pub(super) secrets: Secrets,
    pub(super) bounds: Bounds,
    /// What to do when the server refuses the key, and when it does not know the model.
    key_advice: String,
    model_advice: String,
}

/// A failure, with the status if the server gave one.
pub(super) struct Failure {
    pub(super) status: Option<StatusCode>,
    pub(super) error: LlmError,
}

impl From<LlmError> for Failure {
    fn from(error: LlmError) -> Self {
        Self { status: None, error }
    }
}

impl Transport {
    pub(super) fn new(
        endpoint: Endpoint,
        headers: HeaderMap,
        secrets: Secrets,
        bounds: Bounds,
        [key_advice, model_advice]: [String; 2],
    ) -> Result<Self, LlmError> {
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("ctxkit/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(same_origin())
            .referer(false)
            .connect_timeout(bounds.connect)
            .read_timeout(bounds.idle)
            .timeout(bounds.total);
        if endpoint.is_loopback() {
            http = http.no_proxy();
            // A local model must be reachable on a machine that has no certificates.
            if endpoint.address().starts_with("http:") {
                http = http.tls_certs_only([]);
            }
        }
        let http = http.build().map_err(|error| {
            LlmError::unavailable(format!("HTTP cannot be set up: {}", root_cause(error)))
        })?;
        Ok(Self { http, endpoint, secrets, bounds, key_advice, model_advice })
    }

    /// Posts `body`, or without one gets. The response is a successful one.
    pub(super) async fn send(&self, url: Url, body: Option<String>) -> Result<Response, Failure> {
        let request = match body {
            Some(body) => self.http.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => self.http.get(url),
        };
        let mut response = request.send().await.map_err(|error| self.broken(error))?;
        let status = response.status();
        tracing::debug!(dialect = %self.endpoint.dialect, status = status.as_u16(), "response");
        if status.is_success() {
            return Ok(response);
        }
        let mut body = Vec::new();
        // The status says enough, so a body that breaks off is no further error.
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        Err(Failure { status: Some(status), error: self.refused(&response, &body) })
    }

    pub(super) async fn read(&self, mut response: Response) -> Result<Vec<u8>, LlmError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            if body.len() + chunk.len() > self.bounds.max_bytes {
                return Err(fault::too_long(self.bounds.max_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub(super) fn broken(&self, error: reqwest::Error) -> LlmError {
        let address = self.endpoint.address();
        let message = if error.is_connect() {
            let cause = root_cause(error);
            format!(
                "cannot reach {address} ({cause}); check the URL, and that the server is running"
            )
        } else if error.is_timeout() {
            format!("{address} timed out; if the model is just slow, raise the client's timeouts")
        } else {
            format!("the connection to {address} broke: {}", root_cause(error))
        };
        LlmError::unavailable(self.secrets.hide(&message))
    }

    fn refused(&self, response: &Response, body: &[u8]) -> LlmError {
        let (status, headers) = (response.status(), response.headers());
        if status.is_redirection() {
            let location = headers.get(LOCATION).and_then(|to| to.to_str().ok());
            let target = location.and_then(|to| response.url().join(to).ok());
            let target = target.map_or("nowhere".into(), |url| url.origin().ascii_serialization());
            return LlmError::Rejected(self.secrets.hide(&format!(
                "the server redirects to {target} (HTTP {}), which is not followed; \
                 if you trust the new address, make it the base URL",
                status.as_u16()
            )));
        }
        let headers =
            headers.iter().filter_map(|(name, it)| Some((name.as_str(), it.to_str().ok()?)));
        let error = self.endpoint.dialect.decode_error(status.as_u16(), headers, body);
        match self.secrets.hide_in(error) {
            LlmError::Rejected(said) => LlmError::Rejected(self.advise(status, said)),
            other => other,
        }
    }

    fn advise(&self, status: StatusCode, said: String) -> String {
        let words = said.to_lowercase();
        let is_absent =
            ["not found", "not exist", "not a valid model"].map(|it| words.contains(it));
        if status == StatusCode::UNAUTHORIZED || words.contains("api key") {
            format!("{said}; {}", self.key_advice)
        } else if status == StatusCode::NOT_FOUND
            || (words.contains("model") && is_absent.contains(&true))
        {
            format!("{said}; {}", self.model_advice)
        } else if words.contains("tools with reasoning_effort") {
            format!("{said}; use the dialect `openai` for this model")
        } else {
            said
        }
    }
}

/// Follows only a redirect that keeps the request and its origin.
fn same_origin() -> Policy {
    Policy::custom(|attempt| {
        let earlier = attempt.previous().iter().map(Url::origin);
        let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
        if keeps_method && may_follow(earlier, &attempt.url().origin()) {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

fn root_cause(error: reqwest::Error) -> String {
    fault::excerpt(&internal::root_cause(&error.without_url()))
}

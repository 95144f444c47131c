//! A JSON API with a bearer token and a rate limit.

use std::{
    collections::HashMap,
    fmt,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use ctxkit_core::internal::root_cause;
use reqwest::{
    Client, StatusCode, Url,
    header::{self, HeaderMap, HeaderValue},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::http;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 32 * 1024 * 1024;
const MAX_MESSAGE_BYTES: usize = 500;
/// How often a request is sent, and the longest wait before one. A longer wait is an error.
const ATTEMPTS: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(30);
/// GitHub asks for a minute's wait when it gives no time.
const DEFAULT_WAIT: u64 = 60;
/// The shortest wait after a refusal. It doubles with each further one.
const MIN_WAIT: Duration = Duration::from_secs(1);

/// One server. Every request goes to its origin, and so its token goes nowhere else.
pub(crate) struct Api {
    /// The address as given, until it proves to be unusable.
    base: Result<Url, String>,
    token: Option<String>,
    client: tokio::sync::OnceCell<Client>,
    /// When each rate limit that was reached lifts. Asking sooner can get a token banned.
    closed: Mutex<HashMap<&'static str, Instant>>,
}

/// A request to an [`Api`]: a POST if it has a body, and otherwise a GET.
pub(crate) struct Call {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Value>,
    /// Names the rate limit that it counts against.
    pub(crate) quota: &'static str,
}

/// A successful response.
pub(crate) struct Answer {
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("{0}")]
    Setting(String),
    #[error("cannot reach {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("{host} refused access ({message}): {advice}")]
    Refused { host: String, message: String, advice: &'static str },
    #[error("the rate limit of {host} is reached: try again in {} seconds", .wait.as_secs())]
    RateLimited { host: String, wait: Duration },
    #[error("{host} answered {status}: {message}")]
    Status { host: String, status: StatusCode, message: String },
    #[error("{0} pointed to another host, where its token may not go")]
    Elsewhere(String),
    #[error("the answer is larger than {MAX_BODY_BYTES} bytes")]
    TooLarge,
    #[error("the answer is not what the API promises, so check the server's address: {0}")]
    Unexpected(String),
}

impl Api {
    pub(crate) fn new(base: &str) -> Self {
        let base = match Url::parse(base.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => Err("the server's address must be a URL that starts with https:// or http://"),
        };
        let (client, closed) = Default::default();
        Self { base: base.map_err(Into::into), token: None, client, closed }
    }

    /// A token read from a file ends in a line break, and an unset one is often empty.
    pub(crate) fn set_token(&mut self, token: &str) {
        self.token = Some(token.trim().to_owned()).filter(|token| !token.is_empty());
    }

    /// A GET of the path under the base address. Each of `segments` stays one segment.
    pub(crate) fn call(&self, segments: &[&str], query: &[(&str, &str)]) -> Result<Call, ApiError> {
        let mut url = self.base.clone().map_err(ApiError::Setting)?;
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(Call { url, headers: HeaderMap::new(), body: None, quota: "" })
    }

    /// Sends `call`, and again after a short wait that the server asks for.
    pub(crate) async fn send(&self, call: &Call) -> Result<Answer, ApiError> {
        let base = self.base.clone().map_err(ApiError::Setting)?;
        let host = base.origin().ascii_serialization();
        if call.url.origin() != base.origin() {
            return Err(ApiError::Elsewhere(host));
        }
        let mut attempts = 0;
        loop {
            let wait = self.wait(call.quota);
            if wait > MAX_WAIT || attempts == ATTEMPTS {
                return Err(ApiError::RateLimited { host, wait });
            }
            tokio::time::sleep(wait).await;
            attempts += 1;
            let (status, answer) = self.exchange(call, &host).await?;
            let message = if status.is_success() { String::new() } else { self.message(&answer) };
            let limited = rate_limit(status, &answer.headers, &message);
            if let Some(stated) = limited {
                // By our clock the limit may have lifted already, while by the server's it has not.
                let wait = stated.max(MIN_WAIT * (1 << (attempts - 1)));
                let mut closed = self.closed.lock().unwrap_or_else(PoisonError::into_inner);
                closed.insert(call.quota, Instant::now() + wait);
            }
            let advice = match self.token {
                Some(_) => "check that the token is valid and has the rights for this",
                None => "a token is needed",
            };
            match status.as_u16() {
                200..=299 => return Ok(answer),
                300..=399 => return Err(ApiError::Elsewhere(host)),
                403 | 429 if limited.is_some() => {}
                401 | 403 => return Err(ApiError::Refused { host, message, advice }),
                _ => return Err(ApiError::Status { host, status, message }),
            }
        }
    }

    fn wait(&self, quota: &str) -> Duration {
        let closed = self.closed.lock().unwrap_or_else(PoisonError::into_inner);
        closed.get(quota).map(|at| at.saturating_duration_since(Instant::now())).unwrap_or_default()
    }

    async fn exchange(&self, call: &Call, host: &str) -> Result<(StatusCode, Answer), ApiError> {
        let failed = |error| ApiError::Unreachable { host: host.into(), cause: root_cause(&error) };
        let build = async || http::client().timeout(TIMEOUT).build();
        let client = self.client.get_or_try_init(build).await.map_err(failed)?;
        let mut request = match &call.body {
            Some(body) => client.post(call.url.clone()).json(body),
            None => client.get(call.url.clone()),
        };
        if let Some(token) = &self.token {
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|_| ApiError::Setting("the token holds a control character".into()))?;
            value.set_sensitive(true);
            request = request.header(header::AUTHORIZATION, value);
        }
        let mut response = request.headers(call.headers.clone()).send().await.map_err(failed)?;
        match http::body(&mut response, MAX_BODY_BYTES).await.map_err(failed)? {
            (_, true) => Err(ApiError::TooLarge),
            (body, _) => {
                Ok((response.status(), Answer { headers: response.headers().clone(), body }))
            }
        }
    }

    /// What the server said of a failure. Some servers repeat the token in it.
    fn message(&self, answer: &Answer) -> String {
        let json: Value = answer.json().unwrap_or_default();
        let places = ["/message", "/error/message", "/errors/0/message"];
        let said: Vec<_> = places.iter().filter_map(|at| json.pointer(at)?.as_str()).collect();
        let mut message = match said.is_empty() {
            true => String::from_utf8_lossy(&answer.body).trim().to_owned(),
            false => said.join(": "),
        };
        if let Some(token) = &self.token {
            message = message.replace(token, "[token]");
        }
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message
    }
}

impl Answer {
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body).map_err(|error| ApiError::Unexpected(error.to_string()))
    }
}

/// How long the server wants no further request, if it says that a limit is reached.
fn rate_limit(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    const DAY: u64 = 24 * 60 * 60;
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let spent = number("x-ratelimit-remaining") == Some(0);
    let reset = number("x-ratelimit-reset").filter(|_| spent).map(|at| at.saturating_sub(now));
    let refused = status == StatusCode::TOO_MANY_REQUESTS
        || status == StatusCode::FORBIDDEN
            && (spent || headers.contains_key("retry-after") || message.contains("rate limit"));
    let seconds = match refused {
        // The last is how often an Atlassian server refills its bucket.
        true => (number("retry-after").or(reset).or(number("x-ratelimit-interval-seconds")))
            .unwrap_or(DEFAULT_WAIT),
        false => reset?,
    };
    Some(Duration::from_secs(seconds.min(DAY)))
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.base.as_ref().map(|url| url.origin().ascii_serialization());
        f.debug_struct("Api").field("origin", &origin).finish_non_exhaustive()
    }
}

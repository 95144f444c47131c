use std::{io::Read, net::SocketAddr, time::Duration};

use ctxkit_core::internal::{redirect::MAX_REDIRECTS, root_cause};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use mime::Mime;
use reqwest::{
    Response, StatusCode, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION},
    redirect::Policy,
};

use super::address;
use crate::http;

pub(super) const MAX_PAGE_BYTES: usize = 5 * 1024 * 1024;
const MAX_URL_BYTES: usize = 8_192;

pub(super) struct Download {
    pub(super) url: Url,
    pub(super) kind: Option<Mime>,
    pub(super) bytes: Vec<u8>,
    pub(super) cut: bool,
}

/// Why a page could not be shown, for the model to read.
#[derive(Debug, thiserror::Error)]
pub(super) enum WebError {
    #[error(
        "only a full URL that starts with https:// or http://, of at most {MAX_URL_BYTES} bytes, \
         can be fetched or followed"
    )]
    Url,
    #[error("{0} is not a public address, and is not fetched")]
    NotPublic(String),
    #[error("cannot reach {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the page redirects more than {MAX_REDIRECTS} times")]
    Redirects,
    #[error("the page took longer than {0:?}")]
    TimedOut(Duration),
    #[error("the page is neither text nor an image that can be shown: it is {0}")]
    Binary(String),
    #[error("the page cannot be decompressed from `{coding}`: {cause}")]
    Compressed { coding: String, cause: String },
    #[error("the page is not valid {0}, and declares no other encoding")]
    Garbled(&'static str),
    #[error("the page nests its elements more than {0} deep")]
    TooDeep(usize),
    #[error("the page has too many elements, links or table cells to be turned into text")]
    TooComplex,
    #[error("`offset` is past the end of the page, which has {0} bytes")]
    PastTheEnd(usize),
}

pub(super) async fn download(url: &str, allowed: &[SocketAddr]) -> Result<Download, WebError> {
    let mut url = Url::parse(url).map_err(|_| WebError::Url)?;
    for _ in 0..=MAX_REDIRECTS {
        let mut response = get(&url, allowed).await?;
        let status = response.status();
        if let Some(location) = header(&response, LOCATION).filter(|_| status.is_redirection()) {
            url = url.join(&location).map_err(|_| WebError::Url)?;
            continue;
        }
        if !status.is_success() {
            return Err(WebError::Status(status));
        }
        let kind = header(&response, CONTENT_TYPE).and_then(|kind| kind.parse().ok());
        let body = http::body(&mut response, MAX_PAGE_BYTES).await;
        let (bytes, cut) = body.map_err(|error| unreachable(&url, &error))?;
        let download = Download { url, kind, bytes, cut };
        let coding = header(&response, CONTENT_ENCODING).unwrap_or_default().to_ascii_lowercase();
        return blocking::unblock(move || download.decompressed(coding)).await;
    }
    Err(WebError::Redirects)
}

impl Download {
    /// Some servers compress whatever they are asked. The HTTP client could undo that, but turning
    /// on its feature would change every other client in the host's program.
    fn decompressed(self, coding: String) -> Result<Self, WebError> {
        let decoder: Box<dyn Read> = match &*coding {
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&*self.bytes)),
            "deflate" => Box::new(ZlibDecoder::new(&*self.bytes)),
            "br" | "compress" | "zstd" => {
                return Err(WebError::Compressed { coding, cause: "it is not supported".into() });
            }
            // Browsers also pass over what they do not know, such as a charset in the wrong header.
            _ => return Ok(self),
        };
        let mut bytes = Vec::new();
        if let Err(error) = decoder.take(MAX_PAGE_BYTES as u64 + 1).read_to_end(&mut bytes)
            && !self.cut
        {
            return Err(WebError::Compressed { coding, cause: error.to_string() });
        }
        let cut = self.cut || bytes.len() > MAX_PAGE_BYTES;
        bytes.truncate(MAX_PAGE_BYTES);
        Ok(Self { url: self.url, kind: self.kind, bytes, cut })
    }
}

/// One hop. The URL's host, whether a name or a number, is turned into addresses here and nowhere
/// else, so that a name cannot resolve one way to be judged and another to be connected to.
async fn get(url: &Url, allowed: &[SocketAddr]) -> Result<Response, WebError> {
    if !matches!(url.scheme(), "http" | "https") || url.as_str().len() > MAX_URL_BYTES {
        return Err(WebError::Url);
    }
    let (target, allowed) = (url.clone(), allowed.to_vec());
    // Resolving a name and loading the system's certificates both block.
    let client = blocking::unblock(move || {
        let resolved =
            target.socket_addrs(|| None).map_err(|error| unreachable(&target, &error))?;
        let addresses = address::permitted(resolved, &allowed);
        if addresses.is_empty() {
            return Err(WebError::NotPublic(target.origin().ascii_serialization()));
        }
        let client = http::client().redirect(Policy::none()).no_proxy();
        client.dns_resolver(Judged(addresses)).build().map_err(|it| unreachable(&target, &it))
    });
    let request = client.await?.get(url.clone()).header(ACCEPT_ENCODING, "gzip");
    let request = request.header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.8");
    request.send().await.map_err(|error| unreachable(url, &error))
}

/// Resolves any name to the addresses that were judged.
struct Judged(Vec<SocketAddr>);

impl Resolve for Judged {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses: Addrs = Box::new(self.0.clone().into_iter());
        Box::pin(async { Ok(addresses) })
    }
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

fn unreachable(url: &Url, error: &dyn std::error::Error) -> WebError {
    WebError::Unreachable { host: url.origin().ascii_serialization(), cause: root_cause(error) }
}

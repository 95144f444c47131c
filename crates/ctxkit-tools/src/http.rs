//! What the HTTP clients have in common.

use ctxkit_core::internal::redirect::may_follow;
use reqwest::{Client, ClientBuilder, Url, redirect::Policy};

/// A client that follows a redirect only within the origin of its request, so that no credential
/// reaches another. Any other redirect is returned as the response.
pub(crate) fn client() -> ClientBuilder {
    let policy = Policy::custom(|hop| {
        let earlier = hop.previous().iter().map(Url::origin);
        if may_follow(earlier, &hop.url().origin()) { hop.follow() } else { hop.stop() }
    });
    Client::builder().user_agent(concat!("ctxkit/", env!("CARGO_PKG_VERSION"))).redirect(policy)
}

/// At most `limit` bytes of the body, and whether there were more.
#[cfg(any(feature = "bitbucket", feature = "embeddings", feature = "github", feature = "web"))]
pub(crate) async fn body(
    response: &mut reqwest::Response,
    limit: usize,
) -> reqwest::Result<(Vec<u8>, bool)> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    let cut = bytes.len() > limit;
    bytes.truncate(limit);
    Ok((bytes, cut))
}

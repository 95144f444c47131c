//! Where each dialect is served, and how it takes a key.

use std::net::IpAddr;

use ctxkit_core::InvalidSetting;
use reqwest::Url;

use super::secrets::Secrets;
use crate::{
    Dialect,
    provider::{self, Provider},
};

pub(super) struct Vendor {
    base_url: &'static str,
    /// The path from the base URL to where replies are asked for.
    route: &'static str,
    pub(super) provider: &'static Provider,
    /// The variable from which the vendor's own SDK takes another base URL.
    pub(super) url_variable: &'static str,
    pub(super) key_header: &'static str,
}

impl Vendor {
    pub(super) fn of(dialect: Dialect) -> Self {
        let openai = |route| Self {
            base_url: "https://api.openai.com/v1",
            route,
            provider: &provider::OPENAI,
            url_variable: "OPENAI_BASE_URL",
            key_header: "authorization",
        };
        match dialect {
            Dialect::Anthropic => Self {
                base_url: "https://api.anthropic.com/v1",
                route: "messages",
                provider: &provider::ANTHROPIC,
                url_variable: "ANTHROPIC_BASE_URL",
                key_header: "x-api-key",
            },
            Dialect::OpenAiResponses => openai("responses"),
            Dialect::OpenAiChat => openai("chat/completions"),
            Dialect::Gemini => Self {
                base_url: "https://generativelanguage.googleapis.com/v1beta",
                route: "models",
                provider: &provider::GEMINI,
                url_variable: "GOOGLE_GEMINI_BASE_URL",
                key_header: "x-goog-api-key",
            },
            Dialect::Ollama => Self {
                base_url: "http://localhost:11434/api",
                route: "chat",
                provider: &provider::OLLAMA,
                url_variable: "OLLAMA_HOST",
                key_header: "authorization",
            },
        }
    }
}

/// A server of one dialect. Its URL may hold a secret, so it has no `Debug`.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) dialect: Dialect,
    base: Url,
}

impl Endpoint {
    /// Takes a base URL as any vendor's docs give it: with or without its version, its route or a
    /// final slash.
    pub(super) fn new(dialect: Dialect, base_url: Option<&str>) -> Result<Self, InvalidSetting> {
        let vendor = Vendor::of(dialect);
        let base = Url::parse(base_url.unwrap_or(vendor.base_url)).ok();
        let mut base =
            base.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                InvalidSetting::new(
                    "base_url",
                    "must be a URL that starts with http:// or https://",
                )
            })?;
        let path = base.path().trim_end_matches('/');
        let path = path.strip_suffix(&format!("/{}", vendor.route)).unwrap_or(path);
        let path = match dialect {
            Dialect::Anthropic => format!("{}/v1", path.trim_end_matches("/v1")),
            Dialect::Ollama => {
                format!("{}/api", path.trim_end_matches("/v1").trim_end_matches("/api"))
            }
            Dialect::Gemini if !path.contains("/v1") => format!("{path}/v1beta"),
            _ if path.is_empty() => "/v1".into(),
            _ => path.into(),
        };
        base.set_path(&path);
        base.set_fragment(None);
        Ok(Self { dialect, base })
    }

    /// Whether this is where the dialect's vendor serves it.
    pub(super) fn is_default(&self) -> bool {
        self.address() == Vendor::of(self.dialect).base_url
    }

    /// The hosted provider that this server belongs to. Without TLS anyone could pose as it.
    pub(super) fn owner(&self) -> Option<&'static Provider> {
        Provider::at(self.base.host_str().filter(|_| self.base.scheme() == "https")?)
    }

    pub(super) fn is_loopback(&self) -> bool {
        let host = self.base.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// The base URL without its user, password and query.
    pub(super) fn address(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path())
    }

    /// What tells this server's reasoning from another's.
    ///
    /// Only the path can hold a key. Hiding one in the rest would rename the provider for a dummy
    /// key such as `ollama`.
    pub(super) fn provider(&self, secrets: &Secrets) -> String {
        if self.is_default() {
            return self.dialect.name().into();
        }
        let host = self.base.host_str().unwrap_or_default();
        let port = self.base.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}@{host}{port}{}", self.dialect, secrets.hide(self.base.path()))
    }

    /// The secrets that are written into the URL.
    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add(self.base.password().unwrap_or(self.base.username()));
        for (_, value) in self.base.query_pairs().filter(|(name, _)| Secrets::is_named(name)) {
            secrets.add(&value);
        }
        secrets
    }

    /// The URL under the base. Each segment is escaped, so a model's name stays one.
    pub(super) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(segments);
        }
        url
    }

    /// The URL next to the base's version, where llama.cpp has its own routes.
    pub(super) fn url_beside(&self, name: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{name}", self.base.path().trim_end_matches("/v1")));
        url
    }

    /// Where to ask `model` for a reply.
    pub(super) fn reply_url(&self, model: &str, stream: bool) -> Url {
        let route = Vendor::of(self.dialect).route;
        if self.dialect != Dialect::Gemini {
            return self.url(route.split('/'));
        }
        let method = if stream { "streamGenerateContent" } else { "generateContent" };
        let mut url = self.url([route, &format!("{model}:{method}")]);
        if stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(dialect: Dialect, base_url: Option<&str>) -> String {
        Endpoint::new(dialect, base_url).unwrap().reply_url("m", false).into()
    }

    #[test]
    fn each_dialect_defaults_to_its_vendor() {
        let urls: Vec<_> = Dialect::ALL.iter().map(|dialect| url(*dialect, None)).collect();
        let expected = [
            "https://api.anthropic.com/v1/messages",
            "https://api.openai.com/v1/responses",
            "https://api.openai.com/v1/chat/completions",
            "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent",
            "http://localhost:11434/api/chat",
        ];
        assert_eq!(urls, expected);
    }

    #[test]
    fn every_spelling_of_a_base_url_is_the_same_endpoint() {
        for (dialect, version, route) in [
            (Dialect::Anthropic, "/v1", "/v1/messages"),
            (Dialect::OpenAiResponses, "/v1", "/v1/responses"),
            (Dialect::OpenAiChat, "/v1", "/v1/chat/completions"),
            (Dialect::Gemini, "/v1beta", "/v1beta/models"),
            (Dialect::Ollama, "/api", "/api/chat"),
        ] {
            for path in ["", "/", version, &format!("{version}/"), route] {
                let endpoint = Endpoint::new(dialect, Some(&format!(" HTTP://Host:81{path}\n")));
                let provider = endpoint.unwrap().provider(&Secrets::default());
                assert_eq!(provider, format!("{dialect}@host:81{version}"));
            }
        }
    }

    #[test]
    fn a_gateways_own_path_and_query_are_kept() {
        let chat = url(Dialect::OpenAiChat, Some("https://h/v1beta/openai/?api-version=2"));
        assert_eq!(chat, "https://h/v1beta/openai/chat/completions?api-version=2");
        let anthropic = url(Dialect::Anthropic, Some("https://h/anthropic"));
        assert_eq!(anthropic, "https://h/anthropic/v1/messages");
    }

    #[test]
    fn a_provider_owns_its_hosts_over_tls_and_no_look_alike() {
        let owner = |url| Endpoint::new(Dialect::OpenAiChat, Some(url)).unwrap().owner();
        assert_eq!(owner("https://EU.api.openai.com/v1").unwrap().name, "openai");
        assert_eq!(owner("https://openrouter.ai/api/v1").unwrap().name, "openrouter");
        for url in [
            "http://api.openai.com",
            "https://api.openai.com.example",
            "https://notopenrouter.ai",
            "https://api.openai.com@host.example",
            "https://host.example/api.openai.com",
        ] {
            assert!(owner(url).is_none(), "{url}");
        }
    }

    #[test]
    fn a_models_name_cannot_leave_its_segment() {
        let endpoint = Endpoint::new(Dialect::Gemini, Some("http://h")).unwrap();
        assert_eq!(
            endpoint.reply_url("../a?b#c", true).as_str(),
            "http://h/v1beta/models/..%2Fa%3Fb%23c:streamGenerateContent?alt=sse"
        );
    }
}

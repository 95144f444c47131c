//! Reading a connection URL, or libpq's list of `key=value`.
//!
//! The driver knows few of libpq's TLS settings, so they are taken out here and it reads the rest.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;

use crate::StoreError;

/// Settings of libpq that we do not have. Only these are named in an error, since any other
/// unknown word may be a piece of the password.
const UNSUPPORTED: &str = "client_encoding fallback_application_name gssdelegation gssencmode \
    gsslib keepalives_count krbsrvname passfile replication require_auth requirepeer requiressl \
    service ssl_max_protocol_version ssl_min_protocol_version sslcertmode sslcompression sslcrl \
    sslcrldir sslpassword sslsni";

/// The values of `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct TlsSettings {
    pub(super) mode: Option<String>,
    pub(super) root_certificates: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

struct Setting<'a> {
    key: &'a str,
    value: Cow<'a, str>,
    /// The whole of it, as it was written.
    text: &'a str,
}

pub(super) fn parse(url: &str) -> Result<(Config, TlsSettings), StoreError> {
    let url = url.trim();
    let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
    let (start, settings) = if is_url { split_url(url) } else { ("", split_list(url)) };

    let (mut tls, mut others) = (TlsSettings::default(), Vec::new());
    for Setting { key, value, text } in settings.ok_or_else(malformed)? {
        let value = Some(value.into_owned()).filter(|value| !value.is_empty());
        match key {
            "sslmode" => tls.mode = value,
            "sslrootcert" => tls.root_certificates = value,
            "sslcert" => tls.certificate = value,
            "sslkey" => tls.key = value,
            _ if UNSUPPORTED.split(' ').any(|name| name == key) => {
                return Err(invalid(format!("its setting `{key}` is not supported")));
            }
            _ => others.push(text),
        }
    }
    let rest = if is_url { format!("{start}?{}", others.join("&")) } else { others.join(" ") };
    // The driver's own message may quote a piece of the password.
    Ok((rest.parse().map_err(|_| malformed())?, tls))
}

pub(super) fn invalid(cause: impl Into<String>) -> StoreError {
    StoreError::failed("read the PostgreSQL URL", cause.into())
}

fn malformed() -> StoreError {
    invalid(
        "it is malformed or has an unknown option; write it as \
         postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded",
    )
}

/// What comes before the query, and the query's settings.
fn split_url(url: &str) -> (&str, Option<Vec<Setting<'_>>>) {
    // As the driver reads it, the password runs up to the first `@`, and may hold a `?`.
    let host = url.find('@').unwrap_or(0);
    let (start, query) = url.split_at(url[host..].find('?').map_or(url.len(), |at| host + at));
    let texts = query.get(1..).unwrap_or_default().split('&').filter(|text| !text.is_empty());
    let settings = texts.map(|text| {
        let (key, value) = text.split_once('=')?;
        Some(Setting { key, value: percent_decode_str(value).decode_utf8().ok()?, text })
    });
    (start, settings.collect())
}

/// Spaces part the settings. A value may be in single quotes, and `\` escapes a character.
fn split_list(mut list: &str) -> Option<Vec<Setting<'_>>> {
    let mut settings = Vec::new();
    while !list.is_empty() {
        let (key, rest) = list.split_once('=')?;
        let rest = rest.trim_start();
        let quoted = rest.strip_prefix('\'');
        let (mut chars, mut value) = (quoted.unwrap_or(rest).chars(), String::new());
        loop {
            match (chars.next(), quoted.is_some()) {
                (None, true) => return None,
                (None, false) | (Some('\''), true) => break,
                (Some(space), false) if space.is_whitespace() => break,
                (Some('\\'), _) => value.extend(chars.next()),
                (Some(other), _) => value.push(other),
            }
        }
        let (text, rest) = list.split_at(list.len() - chars.as_str().len());
        settings.push(Setting { key: key.trim_end(), value: value.into(), text });
        list = rest.trim_start();
    }
    Some(settings)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn tls_settings_are_read_from_both_forms_and_the_rest_reaches_the_driver() {
        for url in [
            "postgres://app:a?b@db/x?sslrootcert=/my%20ca.pem&application_name=n&sslmode=verify-ca\
             &sslcert=c&sslkey=k\n",
            r"sslrootcert='/my ca.pem' host=db sslmode = verify-ca password=a?b sslcert=c
              application_name=n sslkey=\k",
        ] {
            let (config, tls) = parse(url).unwrap();
            let [mode, root_certificates, certificate, key] =
                ["verify-ca", "/my ca.pem", "c", "k"].map(|value| Some(value.to_owned()));
            assert_eq!(tls, TlsSettings { mode, root_certificates, certificate, key });
            assert_eq!(config.get_password(), Some(&b"a?b"[..]));
            assert_eq!(config.get_application_name(), Some("n"));
        }
    }

    #[test]
    fn a_setting_that_we_lack_is_named() {
        let error = parse("postgres://db/x?sslcrl=revoked.pem").unwrap_err();
        assert!(error.to_string().ends_with("its setting `sslcrl` is not supported"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_password_is_never_read_as_a_setting(password in r"( sslmode=disable|[ '\\=é?&@a])*") {
            let escaped = password.replace('\\', r"\\").replace('\'', r"\'");
            let (config, tls) = parse(&format!("password='{escaped}' host=db")).unwrap();
            prop_assert_eq!(config.get_password(), Some(password.as_bytes()));
            prop_assert_eq!(tls, TlsSettings::default());
        }

        #[test]
        fn no_error_quotes_the_url(url in r"(postgres://)?(secret|password|[ '\\=é?&@/:%])*") {
            if let Err(error) = parse(&url) {
                prop_assert!(!error.to_string().contains("secret"));
            }
        }
    }
}

//! Whether a connection has TLS, and what is checked of the server's certificate.

use std::{fmt::Display, net::IpAddr, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject as _},
    server::ParsedCertificate,
};
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use super::url::{TlsSettings, invalid};
use crate::StoreError;

/// The value of `sslrootcert` that stands for the system's authorities.
const SYSTEM: &str = "system";

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Check {
    Nothing,
    Authority,
    AuthorityAndName,
}

/// Sets the TLS mode of `config`, and returns what its handshakes need. `pem` has the authorities
/// that the host gave in code.
pub(super) fn set_up(
    config: &mut Config,
    settings: &TlsSettings,
    pem: Option<&str>,
) -> Result<ClientConfig, StoreError> {
    let own_roots = match (pem, settings.root_certificates.as_deref()) {
        (Some(pem), _) => Some(certificates(pem.as_bytes(), "the PEM text")?),
        (None, None | Some(SYSTEM)) => None,
        (None, Some(path)) => Some(read_certificates("sslrootcert", path)?),
    };
    let (mode, check) = decide(config, settings, own_roots.is_some())?;
    config.ssl_mode(mode);
    if config.get_hosts().is_empty() {
        // The driver makes no handshake without a name for the server.
        for address in config.get_hostaddrs().to_vec() {
            config.host(address.to_string());
        }
    }

    let trusted = own_roots.unwrap_or_else(|| match check {
        Check::Nothing => Vec::new(),
        _ => rustls_native_certs::load_native_certs().certs,
    });
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(failed)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { check, trusted, roots, algorithms }));
    match (&settings.certificate, &settings.key) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            let chain = read_certificates("sslcert", certificate)?;
            let built = builder.with_client_auth_cert(chain, read_key(key)?);
            built.map_err(|cause| failed(format_args!("sslcert and sslkey do not work: {cause}")))
        }
        _ => Err(invalid("`sslcert` and `sslkey` must be given together")),
    }
}

/// The modes mean what they do in libpq. The default is stricter than libpq's `prefer`, which lets
/// anyone on the network turn TLS off.
fn decide(
    config: &Config,
    settings: &TlsSettings,
    has_own_roots: bool,
) -> Result<(SslMode, Check), StoreError> {
    let (hosts, addresses) = (config.get_hosts(), config.get_hostaddrs());
    let is_socket = addresses.is_empty() && !hosts.iter().any(|it| matches!(it, Host::Tcp(_)));
    let is_local = hosts.iter().all(is_local) && addresses.iter().all(IpAddr::is_loopback);
    let names_files = settings.root_certificates.is_some() || settings.certificate.is_some();
    let wants_system = settings.root_certificates.as_deref() == Some(SYSTEM);
    let if_possible = if has_own_roots { Check::Authority } else { Check::Nothing };

    let decision = match settings.mode.as_deref() {
        // A local server often has a certificate that nothing vouches for, and no need of one.
        None if is_local && !names_files => (SslMode::Disable, Check::Nothing),
        None | Some("verify-full") => (SslMode::Require, Check::AuthorityAndName),
        Some(_) if wants_system => {
            return Err(invalid("`sslrootcert=system` needs `sslmode=verify-full`"));
        }
        Some("disable") => (SslMode::Disable, Check::Nothing),
        Some("allow" | "prefer") => (SslMode::Prefer, if_possible),
        Some("require") => (SslMode::Require, if_possible),
        Some("verify-ca") if has_own_roots => (SslMode::Require, Check::Authority),
        // Anyone can get some certificate from a public authority, so only the name proves anything.
        Some("verify-ca") => (SslMode::Require, Check::AuthorityAndName),
        Some(_) => {
            return Err(invalid(
                "`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    // PostgreSQL has no TLS on a Unix socket.
    Ok(if is_socket { (SslMode::Disable, Check::Nothing) } else { decision })
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip| IpAddr::is_loopback(&ip))
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
}

fn read_certificates(key: &str, path: &str) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let source = format!("{key} {path}");
    let pem = std::fs::read(path).map_err(|cause| failed(format_args!("{source}: {cause}")))?;
    certificates(&pem, &source)
}

fn certificates(pem: &[u8], source: &str) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    if found.is_empty() {
        return Err(failed(format_args!("{source} holds no certificate in PEM form")));
    }
    Ok(found)
}

fn read_key(path: &str) -> Result<PrivateKeyDer<'static>, StoreError> {
    let pem =
        std::fs::read(path).map_err(|cause| failed(format_args!("sslkey {path}: {cause}")))?;
    // The parser's own message may quote a line of the key.
    PrivateKeyDer::from_pem_slice(&pem)
        .map_err(|_| failed(format_args!("sslkey {path} holds no unencrypted key in PEM form")))
}

fn failed(cause: impl Display) -> StoreError {
    StoreError::failed("set up TLS", cause.to_string())
}

/// rustls's own checks, of which it offers only all or none.
#[derive(Debug)]
struct Verifier {
    check: Check,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed certificate is commonly its own `sslrootcert`. rustls would refuse it as an
        // authority that poses as a server.
        let is_pinned = self.trusted.iter().any(|trusted| **trusted == **certificate);
        if self.check != Check::Nothing && !is_pinned {
            let (roots, all) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
        }
        if self.check == Check::AuthorityAndName {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::url, *};

    fn decision(url: &str) -> Result<(SslMode, Check), StoreError> {
        let (config, settings) = url::parse(url)?;
        decide(&config, &settings, url.contains("ca.pem"))
    }

    #[test]
    fn another_host_gets_verified_tls_unless_the_url_says_otherwise() {
        for url in [
            "postgres://db.example.com/db",
            "postgres://localhost,db.example.com/db",
            "postgres://192.0.2.1/db",
            "host=localhost hostaddr=192.0.2.1",
            "host=localhost sslrootcert=ca.pem",
            "host=db.example.com sslrootcert=system",
        ] {
            assert_eq!(
                decision(url).unwrap(),
                (SslMode::Require, Check::AuthorityAndName),
                "{url}"
            );
        }
        for url in [
            "postgres://localhost/db",
            "postgres://127.0.0.1/db\n",
            "postgres://[::1]/db",
            "host=db.example.com sslmode=disable",
            #[cfg(unix)]
            "host=/run/postgresql sslmode=verify-full",
        ] {
            assert_eq!(decision(url).unwrap().0, SslMode::Disable, "{url}");
        }
    }

    #[test]
    fn the_modes_mean_what_they_do_in_libpq() {
        for (settings, mode, check) in [
            ("prefer", SslMode::Prefer, Check::Nothing),
            ("allow sslrootcert=ca.pem", SslMode::Prefer, Check::Authority),
            ("require", SslMode::Require, Check::Nothing),
            ("require sslrootcert=ca.pem", SslMode::Require, Check::Authority),
            ("verify-ca sslrootcert=ca.pem", SslMode::Require, Check::Authority),
            ("verify-ca", SslMode::Require, Check::AuthorityAndName),
            ("verify-full sslrootcert=ca.pem", SslMode::Require, Check::AuthorityAndName),
        ] {
            let decided = decision(&format!("host=db sslmode={settings}")).unwrap();
            assert_eq!(decided, (mode, check), "{settings}");
        }
        assert!(decision("host=db sslmode=require sslrootcert=system").is_err());
        assert!(decision("host=db sslmode=on").unwrap_err().to_string().contains("must be"));
    }
}

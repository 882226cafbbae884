//! The HTTP server's certificate and key, which are read again when their files are renewed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// Why the two files cannot be served with.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{flag} {} {cause}", file.display())]
pub struct TlsError {
    flag: &'static str,
    file: PathBuf,
    cause: String,
}

/// The last pair that was sound.
#[derive(Debug)]
pub struct Certificates(RwLock<Arc<CertifiedKey>>);

impl Certificates {
    /// Both files are PEM. A thread then watches them for as long as this is kept.
    pub fn watch(chain: PathBuf, key: PathBuf) -> Result<Arc<Self>, TlsError> {
        let certificates = Arc::new(Self(RwLock::new(read(&chain, &key)?.into())));
        let watched = Arc::downgrade(&certificates);
        std::thread::spawn(move || renew(&watched, &chain, &key));
        Ok(certificates)
    }

    pub(crate) fn server_config(self: Arc<Self>) -> ServerConfig {
        ServerConfig::builder_with_provider(provider().clone())
            .with_safe_default_protocol_versions()
            .expect("the provider has those")
            .with_no_client_auth()
            .with_cert_resolver(self)
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().clone())
    }
}

fn provider() -> &'static Arc<CryptoProvider> {
    CryptoProvider::get_default().expect("the program installs one as it starts")
}

/// A renewal writes one file and then the other, so a pair that does not fit may soon.
fn renew(certificates: &Weak<Certificates>, chain: &Path, key: &Path) {
    let mut last_error = None;
    while let Some(certificates) = certificates.upgrade() {
        let outcome = read(chain, key).map(|pair| {
            if pair.cert != certificates.0.read().cert {
                *certificates.0.write() = pair.into();
                tracing::info!("took up the renewed certificate");
            }
        });
        let error = outcome.err();
        if let Some(error) = error.as_ref().filter(|_| error != last_error) {
            tracing::warn!(%error, "the earlier certificate stays in use");
        }
        last_error = error;
        std::thread::sleep(LOOK_INTERVAL);
    }
}

fn read(chain: &Path, key: &Path) -> Result<CertifiedKey, TlsError> {
    let error = |flag, file: &Path, cause| TlsError {
        flag,
        file: file.into(),
        cause,
    };
    let bad_chain = |cause| error("--tls-cert", chain, cause);
    let bad_key = |cause| error("--tls-key", key, cause);

    let text = read_text(chain).map_err(bad_chain)?;
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(text.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|cause| bad_chain(format!("is damaged: {cause}")))?;
    if certificates.is_empty() {
        return Err(bad_chain("holds no certificate in PEM".into()));
    }
    // The parser's own message could quote the key.
    let secret = PrivateKeyDer::from_pem_slice(read_text(key).map_err(bad_key)?.as_bytes())
        .map_err(|_| bad_key("holds no private key in PEM, or one that has a passphrase".into()))?;
    CertifiedKey::from_der(certificates, secret, provider())
        .map_err(|cause| bad_key(format!("does not fit the first certificate: {cause}")))
}

fn read_text(file: &Path) -> Result<String, String> {
    let bytes = std::fs::read(file).map_err(|cause| format!("cannot be read: {cause}"))?;
    // A Windows editor may have put a byte-order mark first.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

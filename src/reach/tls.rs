//! The human port's certificate. No error repeats anything from the key, or its flag's value, which
//! may be the key itself by mistake.

use std::{path::Path, sync::Arc};

use anyhow::{Context, anyhow};
use rustls::{
    InconsistentKeys, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

pub fn acceptor(cert: &Path, key: &Path) -> anyhow::Result<TlsAcceptor> {
    let chain: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(&read(cert, "--tls-cert")?).collect();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.context("--tls-cert holds no PEM certificate (BEGIN CERTIFICATE)")?;
    let key = PrivateKeyDer::from_pem_slice(&read(key, "--tls-key")?).ok();
    let key = key.context("--tls-key holds no PEM private key, or one with a passphrase")?;
    let provider = CryptoProvider::get_default().context("TLS has no crypto provider")?;
    let config = ServerConfig::builder_with_provider(provider.clone());
    match config
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
    {
        Ok(config) => Ok(Arc::new(config).into()),
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err(anyhow!("--tls-key is not the key of the first certificate in --tls-cert"))
        }
        Err(cause) => Err(anyhow!("--tls-cert and --tls-key cannot be used: {cause}")),
    }
}

/// Takes the byte order mark and the indentation that editors and YAML leave.
fn read(path: &Path, flag: &str) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read the file of {flag}"))?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim());
    Ok(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n").into())
}

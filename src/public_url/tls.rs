//! The human port's certificate, which follows its files. No error repeats anything from the key, or
//! its flag's value, which may be the key itself by mistake.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, anyhow};
use rustls::{
    InconsistentKeys, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use crate::{
    lock,
    net::{provider, tidy_pem},
};

/// The files are read and not watched, as certbot and Kubernetes renew them by moving a link.
const READ_GAP: Duration = Duration::from_secs(1);

pub struct Tls {
    pub acceptor: TlsAcceptor,
    files: Files,
    /// What the files held when the served certificate was taken from them.
    pem: Pem,
    served: Arc<Served>,
}

struct Files {
    cert: PathBuf,
    key: PathBuf,
}

#[derive(PartialEq)]
struct Pem {
    cert: Vec<u8>,
    key: Vec<u8>,
}

#[derive(Debug)]
struct Served(Mutex<Arc<CertifiedKey>>);

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(lock(&self.0).clone())
    }
}

impl Tls {
    pub async fn open(cert: PathBuf, key: PathBuf) -> anyhow::Result<Self> {
        let files = Files { cert, key };
        let pem = files.read().await?;
        let served = Arc::new(Served(Mutex::new(pem.parse()?)));
        let config = ServerConfig::builder_with_provider(provider()?.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(served.clone());
        Ok(Self { acceptor: Arc::new(config).into(), files, pem, served })
    }

    /// Gives new connections a renewed certificate, until it is dropped. Files that cannot be used,
    /// as half way through a renewal, change nothing, and each new cause is logged once.
    pub async fn follow_files(mut self) {
        let mut logged = None;
        loop {
            tokio::time::sleep(READ_GAP).await;
            let fault = self.renew().await.err().map(|cause| format!("{cause:#}"));
            if let Some(cause) = fault.as_ref().filter(|_| fault != logged) {
                tracing::warn!("still serving the old certificate: {cause}");
            }
            logged = fault;
        }
    }

    async fn renew(&mut self) -> anyhow::Result<()> {
        let pem = self.files.read().await?;
        if pem != self.pem {
            *lock(&self.served.0) = pem.parse()?;
            self.pem = pem;
            tracing::info!("serving the new certificate in --tls-cert");
        }
        Ok(())
    }
}

impl Files {
    async fn read(&self) -> anyhow::Result<Pem> {
        let cert = read(&self.cert, "--tls-cert").await?;
        Ok(Pem { cert, key: read(&self.key, "--tls-key").await? })
    }
}

impl Pem {
    fn parse(&self) -> anyhow::Result<Arc<CertifiedKey>> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.cert).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.context("--tls-cert holds no PEM certificate (BEGIN CERTIFICATE)")?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok();
        let key = key.context("--tls-key holds no PEM private key, or one with a passphrase")?;
        match CertifiedKey::from_der(chain, key, provider()?) {
            Ok(certified) => Ok(Arc::new(certified)),
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err(anyhow!("--tls-key is not the key of the first certificate in --tls-cert"))
            }
            Err(cause) => Err(anyhow!("--tls-cert and --tls-key cannot be used: {cause}")),
        }
    }
}

async fn read(path: &Path, flag: &str) -> anyhow::Result<Vec<u8>> {
    let bytes = tokio::fs::read(path).await;
    let bytes = bytes.with_context(|| format!("cannot read the file of {flag}"))?;
    Ok(tidy_pem(&String::from_utf8_lossy(&bytes)).into())
}

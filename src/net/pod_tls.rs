//! The encrypted connection from a hub to a pod, for which nobody manages a certificate.
//!
//! It is TLS 1.3 with raw public keys (RFC 7250). The hub proves that it holds the key whose public
//! half the pod was given. Only then does the pod send its service account token, which Kubernetes
//! has signed and which names the pod. Nobody in between can finish the first step, so whoever
//! sends the token is the pod. HTTP follows, once the hub has checked it.

use std::{io, path::PathBuf, sync::Arc};

use ring::{rand::SystemRandom, signature::Ed25519KeyPair};
use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    client::{
        AlwaysResolvesClientRawPublicKeys, Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::verify_tls13_signature_with_raw_key,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
    server::{
        AlwaysResolvesServerRawPublicKeys,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::CertifiedKey,
    version::TLS13,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use super::provider;

/// The pod's end.
#[derive(Clone)]
pub struct PodAcceptor {
    acceptor: TlsAcceptor,
    /// Read for each connection, as the kubelet renews it.
    token_file: PathBuf,
}

impl PodAcceptor {
    /// `hub_keys` are Ed25519 keys as `SubjectPublicKeyInfo`.
    pub fn new(hub_keys: Vec<Vec<u8>>, token_file: PathBuf) -> anyhow::Result<Self> {
        let own = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new());
        let own =
            raw_key(own.map_err(|_| Error::FailedToGetRandomBytes)?.as_ref().to_vec().into())?;
        let mut config = ServerConfig::builder_with_provider(provider()?.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(Arc::new(OnlyTheHub(hub_keys)))
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(own)));
        config.send_tls13_tickets = 0;
        Ok(Self { acceptor: Arc::new(config).into(), token_file })
    }

    pub async fn accept<S>(&self, stream: S) -> io::Result<server::TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let mut stream = self.acceptor.accept(stream).await?;
        let token = tokio::fs::read(&self.token_file).await;
        let token =
            token.inspect_err(|cause| tracing::warn!("cannot read --pod-token-file: {cause}"))?;
        let length = u16::try_from(token.len()).map_err(io::Error::other)?;
        stream.write_all(&[&length.to_be_bytes()[..], &token].concat()).await?;
        stream.flush().await?;
        Ok(stream)
    }
}

/// The hub's end.
pub struct PodConnector(TlsConnector);

impl PodConnector {
    pub fn new(signing_key: PrivatePkcs8KeyDer<'static>) -> Result<Self, Error> {
        let own = AlwaysResolvesClientRawPublicKeys::new(raw_key(signing_key)?);
        let mut config = ClientConfig::builder_with_provider(provider()?.clone())
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(UntilItsToken))
            .with_client_cert_resolver(Arc::new(own));
        config.resumption = Resumption::disabled();
        Ok(Self(Arc::new(config).into()))
    }

    /// Returns the peer's token too. Send nothing until that has been found to be the pod's.
    pub async fn connect(
        &self,
        tcp: TcpStream,
    ) -> io::Result<(client::TlsStream<TcpStream>, String)> {
        let mut stream = self.0.connect(tcp.peer_addr()?.ip().into(), tcp).await?;
        let mut token = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut token).await?;
        Ok((stream, String::from_utf8_lossy(&token).trim().into()))
    }
}

fn raw_key(private: PrivatePkcs8KeyDer<'static>) -> Result<Arc<CertifiedKey>, Error> {
    let key = provider()?.key_provider.load_private_key(private.into())?;
    let public = key.public_key().ok_or(Error::General("the key has no public half".into()))?;
    Ok(Arc::new(CertifiedKey::new(vec![public.to_vec().into()], key)))
}

/// What both ends ask of their peer: that it signs the handshake with the raw key that it showed.
macro_rules! verifies_raw_ed25519 {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &provider()?.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &key[..].into(), signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

#[derive(Debug)]
struct OnlyTheHub(Vec<Vec<u8>>);

impl ClientCertVerifier for OnlyTheHub {
    verifies_raw_ed25519!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if !self.0.iter().any(|known| known[..] == key[..]) {
            return Err(rustls::CertificateError::UnknownIssuer.into());
        }
        Ok(ClientCertVerified::assertion())
    }
}

/// A pod's key is new at each start and says nothing of who it is. Its token does.
#[derive(Debug)]
struct UntilItsToken;

impl ServerCertVerifier for UntilItsToken {
    verifies_raw_ed25519!();

    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }
}

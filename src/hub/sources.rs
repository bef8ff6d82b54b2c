//! The flags that say where a hub's sidecars are, and the start of following them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use kube::{Api, Client};
use secrecy::{ExposeSecret, SecretString};
use tokio::task::JoinSet;
use url::{Position, Url};

use super::{
    fleet::Fleet,
    follow::follow,
    lease::Election,
    member::{Credential, Member},
    pod_token::ClusterKeys,
    pods::Search,
    receipts::ReceiptKey,
    transport::{PodTrust, Transport},
};
use crate::{
    human_port::pass::parse_signing_key,
    limits,
    net::token::{Token, random},
    public_url,
    sharing::Owner,
    text::check_scheme,
};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "sources")]
#[command(next_help_heading = "Sidecars")]
pub struct Args {
    /// The human port of a sidecar that has this hub's operator token; may be repeated
    // Secret, so that an address pasted with its `#token` is not printed in the error.
    #[arg(
        long,
        env = "HANDBACK_SIDECAR",
        hide_env_values = true,
        value_delimiter = ',',
        value_name = "URL"
    )]
    sidecar: Vec<SecretString>,

    /// Follow the pods that match this label selector, such as handback/sidecar=true
    #[arg(long, env = "HANDBACK_POD_SELECTOR", requires = "signing_key", value_name = "SELECTOR")]
    pod_selector: Option<String>,

    /// Where to look for pods; may be repeated [default: the hub's own namespace]
    #[arg(
        long,
        env = "HANDBACK_NAMESPACE",
        requires = "pod_selector",
        value_delimiter = ',',
        value_name = "NAME"
    )]
    namespace: Vec<String>,

    /// Look for pods in every namespace
    #[arg(long, env = "HANDBACK_ALL_NAMESPACES", value_parser = limits::switch)]
    all_namespaces: bool,

    /// The Ed25519 private key, as PEM text, whose public half the pods have as --hub-public-key
    #[arg(
        long,
        env = "HANDBACK_SIGNING_KEY",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "PEM"
    )]
    signing_key: Option<SecretString>,

    /// Also follow pods that have no handback-tls port, over which what people type is in clear
    #[arg(long, env = "HANDBACK_ALLOW_UNENCRYPTED_PODS", value_parser = limits::switch)]
    allow_unencrypted_pods: bool,

    /// Silence after which a sidecar counts as unreachable; after four times this it is given up
    #[arg(long, env = "HANDBACK_SIDECAR_TIMEOUT", default_value = "15s", value_parser = limits::duration, value_name = "DURATION")]
    sidecar_timeout: Duration,

    /// With --pod-selector, the Lease that picks the replica that runs the channels
    #[arg(long, env = "HANDBACK_LEASE", default_value = "handback-hub", value_name = "NAME")]
    lease: String,

    /// How long the other replicas wait for a holder of the Lease that has died
    #[arg(long, env = "HANDBACK_LEASE_DURATION", default_value = "15s", value_parser = limits::duration, value_name = "DURATION")]
    lease_duration: Duration,
}

/// The checked flags.
pub struct Sources {
    named: Vec<Arc<Member>>,
    /// A namespace of `None` means all.
    pods: Option<(Search, Vec<Option<String>>)>,
    election: Option<Election>,
}

impl Sources {
    /// `shared` is the operator token, if one was given.
    pub async fn check(args: Args, shared: Option<&Token>) -> anyhow::Result<Self> {
        let second = Duration::from_secs(1);
        ensure!(args.sidecar_timeout >= second, "--sidecar-timeout must be at least 1s");
        ensure!(args.lease_duration >= second, "--lease-duration must be at least 1s");
        let texts = args.sidecar.iter().map(|text| text.expose_secret().trim());
        let addresses = texts.filter(|text| !text.is_empty()).map(address);
        let addresses: BTreeSet<_> = addresses.collect::<anyhow::Result<_>>()?;
        ensure!(
            !addresses.is_empty() || args.pod_selector.is_some(),
            "say where the sidecars are, with --sidecar or --pod-selector"
        );
        let patience = args.sidecar_timeout;
        let (signer, connector) =
            args.signing_key.as_ref().map(parse_signing_key).transpose()?.unzip();
        let signer = signer.map(Arc::new);
        let mut sources = Self { named: Vec::new(), pods: None, election: None };
        for url in addresses {
            let token =
                shared.context("--sidecar needs the --operator-token that the sidecars have")?;
            let name = url[Position::BeforeHost..].trim_end_matches('/').to_lowercase();
            if url.scheme() == "http" && !public_url::is_local(&url) {
                tracing::warn!(
                    "what people type reaches {name} unencrypted, and it gets no logins from this hub; \
                     give it --tls-cert, and use https"
                );
            }
            let credential = Credential::Shared { token: token.clone(), signer: signer.clone() };
            sources.named.push(Member::new(
                name,
                Owner::default(),
                url,
                Transport::AsAddressed,
                credential,
                patience,
            ));
        }
        let (Some(selector), Some(signer), Some(connector)) =
            (args.pod_selector, signer, connector)
        else {
            return Ok(sources);
        };

        let selector = selector.trim().to_owned();
        ensure!(!selector.is_empty(), "--pod-selector is empty, which would match every pod");
        let names = args.namespace.iter().map(|name| name.trim().to_lowercase());
        let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
        ensure!(
            names.is_empty() || !args.all_namespaces,
            "give --namespace or --all-namespaces, not both"
        );
        let client =
            Client::try_default().await.context("--pod-selector needs a cluster, or KUBECONFIG")?;
        let qualify = args.all_namespaces || names.len() > 1;
        let namespaces = if names.is_empty() {
            vec![(!args.all_namespaces).then(|| client.default_namespace().into())]
        } else {
            names.into_iter().map(Some).collect()
        };
        // The suffix tells apart two replicas on one machine, and a restarted one from its past.
        let pod = crate::telemetry::pod().unwrap_or_else(|| "hub".into());
        let identity = format!("{pod}_{:08x}", u32::from_ne_bytes(random()));
        let (leases, lease) = (Api::default_namespaced(client.clone()), args.lease.trim().into());
        sources.election = Some(Election::new(leases, lease, identity, args.lease_duration));
        let search = Search {
            client,
            selector,
            qualify,
            patience,
            signer,
            trust: Arc::new(PodTrust { connector, keys: ClusterKeys::default() }),
            allows_unencrypted: args.allow_unencrypted_pods,
        };
        sources.pods = Some((search, namespaces));
        Ok(sources)
    }

    pub fn warn_if_keyless(&self) {
        let is_keyless = |member: &Arc<Member>| {
            matches!(member.credential, Credential::Shared { signer: None, .. })
        };
        if self.named.iter().any(is_keyless) {
            tracing::warn!(
                "nobody who signs in here can approve a rule with approvers; give this hub \
                 --signing-key, and its sidecars --hub-public-key"
            );
        }
    }

    /// A seal that every replica has, and no pod that was found by its label.
    pub fn seal(&self, operator: &Token) -> ReceiptKey {
        match &self.pods {
            Some((search, _)) => ReceiptKey::new(&search.signer.derive_secret()),
            None => ReceiptKey::new(operator.expose().as_bytes()),
        }
    }

    /// Returns the election, if there is a cluster to hold one.
    pub fn start(self, fleet: &Arc<Fleet>, tasks: &mut JoinSet<()>) -> Option<Election> {
        for member in self.named {
            follow(fleet, member).disarm();
        }
        if let Some((search, namespaces)) = self.pods {
            let (trust, client) = (search.trust.clone(), search.client.clone());
            tasks.spawn(async move { trust.keys.keep_fresh(client).await });
            for namespace in namespaces {
                tasks.spawn(search.clone().watch(fleet.clone(), namespace, fleet.starting.token()));
            }
        }
        tasks.spawn(fleet.clone().become_ready());
        self.election
    }
}

fn address(text: &str) -> anyhow::Result<Url> {
    check_scheme(text).map_err(|cause| anyhow!("--sidecar is not an address: {cause}"))?;
    let whole = if text.contains("://") { text.into() } else { format!("http://{text}") };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url[Position::BeforeUsername..Position::BeforeHost].is_empty()
            && url[Position::AfterPath..].is_empty()
    };
    Url::parse(&whole).ok().filter(is_plain).context(
        "--sidecar must be the address of a human port, such as http://10.0.0.5:9224, with no token in it",
    )
}

//! The OpenID Connect provider: the code flow with PKCE, and the person that it names.
//!
//! Its settings and keys are read anew for each sign-in, so a rotated or withdrawn key counts at
//! once. Nothing else ever waits for it.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, ensure};
use futures_util::{FutureExt, future::BoxFuture};
use http_body_util::{BodyExt, Limited};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret,
    CsrfToken, DiscoveryError, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IdToken, IdTokenClaims, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
    core::{
        CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
        CoreTokenResponse,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

use crate::{net, policy::Person, public_url};

const CALL_TIME: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
/// Anyone can begin a sign-in, and must not be able to flood the provider through handback.
const MOST_CALLS: usize = 32;
const MAX_NAME_CHARS: usize = 256;
/// A hub passes them to a sidecar in a header.
const MAX_GROUPS_BYTES: usize = 48 << 10;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// The claims that the standard does not name, among which are the groups.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct OtherClaims(HashMap<String, Value>);

impl AdditionalClaims for OtherClaims {}

type Token = IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;
type Claims = IdTokenClaims<OtherClaims, CoreGenderClaim>;
type UserInfo = UserInfoClaims<OtherClaims, CoreGenderClaim>;

/// The secrets of one sign-in, which the browser keeps between its two steps.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

pub struct Provider {
    issuer: IssuerUrl,
    client_id: ClientId,
    client_secret: Option<ClientSecret>,
    groups_claim: String,
    http: Http,
}

/// The provider as it describes itself now.
pub struct Discovered<'a> {
    provider: &'a Provider,
    client: Client,
    has_groups_scope: bool,
}

impl Provider {
    pub fn new(
        issuer: IssuerUrl,
        client_id: ClientId,
        client_secret: Option<ClientSecret>,
        groups_claim: String,
    ) -> anyhow::Result<Self> {
        let client = public_url::http_client(issuer.url())?.timeout(CALL_TIME);
        let http = Http { client: client.build()?, room: Semaphore::new(MOST_CALLS) };
        Ok(Self { issuer, client_id, client_secret, groups_claim, http })
    }

    /// Tells this provider and client from any other.
    pub fn identity(&self) -> String {
        format!("{} {}", self.issuer.trim_end_matches('/'), *self.client_id)
    }

    pub async fn discover(&self, callback: String) -> anyhow::Result<Discovered<'_>> {
        let metadata = self.metadata().await?;
        let offers = |method| {
            metadata
                .token_endpoint_auth_methods_supported()
                .is_some_and(|all| all.contains(&method))
        };
        let wants_body = offers(CoreClientAuthMethod::ClientSecretPost)
            && !offers(CoreClientAuthMethod::ClientSecretBasic);
        let mut scopes = metadata.scopes_supported().into_iter().flatten();
        let has_groups_scope = scopes.any(|scope| **scope == "groups");
        let (id, secret) = (self.client_id.clone(), self.client_secret.clone());
        let client = CoreClient::from_provider_metadata(metadata, id, secret)
            .set_auth_type(if wants_body { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_redirect_uri(RedirectUrl::new(callback)?);
        Ok(Discovered { provider: self, client, has_groups_scope })
    }

    /// An issuer must match to the letter, and nobody remembers whether theirs ends with a slash.
    async fn metadata(&self) -> anyhow::Result<CoreProviderMetadata> {
        let discover = |issuer| CoreProviderMetadata::discover_async(issuer, &self.http);
        match discover(self.issuer.clone()).await {
            Err(mismatch @ DiscoveryError::Validation(_)) => {
                let other = match self.issuer.strip_suffix('/') {
                    Some(without) => without.into(),
                    None => format!("{}/", *self.issuer),
                };
                Ok(discover(IssuerUrl::new(other)?).await.or(Err(mismatch))?)
            }
            found => Ok(found?),
        }
    }
}

impl Discovered<'_> {
    /// Where to send the browser. With `anew` the provider asks who it is, even if it knows.
    pub fn begin(&self, anew: bool) -> (Url, Attempt) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        // Some providers refuse a scope that they do not know.
        let scopes =
            ["email", "profile"].into_iter().chain(self.has_groups_scope.then_some("groups"));
        let mut request = self
            .client
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes.map(|scope| Scope::new(scope.into())))
            .set_pkce_challenge(challenge);
        if anew {
            request = request.add_prompt(CoreAuthPrompt::Login);
        }
        let (url, state, nonce) = request.url();
        (url, Attempt { state: state.into_secret(), nonce, verifier })
    }

    pub async fn finish(&self, code: String, attempt: Attempt) -> anyhow::Result<Person> {
        let Provider { http, groups_claim, .. } = self.provider;
        let exchange = self.client.exchange_code(AuthorizationCode::new(code))?;
        let tokens = exchange.set_pkce_verifier(attempt.verifier).request_async(http).await;
        let tokens = tokens.context("the provider gave no token")?;
        let claims = self.verify(&tokens, &attempt.nonce).context("its ID token is not valid")?;

        let mut email = claims.email().zip(claims.email_verified());
        let mut username = claims.preferred_username();
        let mut groups = claims.additional_claims().0.get(groups_claim);
        // Some providers keep all but the subject out of the ID token.
        let more = match (email, groups) {
            (Some(_), Some(_)) => None,
            _ => self.user_info(&tokens, &claims).await,
        };
        if let Some(more) = &more {
            email = email.or(more.email().zip(more.email_verified()));
            username = username.or(more.preferred_username());
            groups = groups.or(more.additional_claims().0.get(groups_claim));
        }
        let email = email.filter(|(_, is_verified)| *is_verified).map(|(email, _)| email.as_str());
        person(claims.subject(), email, username.map(|name| name.as_str()), groups)
    }

    fn verify(&self, tokens: &CoreTokenResponse, nonce: &Nonce) -> anyhow::Result<Claims> {
        let token: Token = tokens.id_token().context("there is none")?.to_string().parse()?;
        let verifier = self.client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = token.into_claims(&verifier, nonce)?;
        // A token for several audiences must say which of them it was issued to.
        let is_ours = match claims.authorized_party() {
            Some(party) => *party == self.provider.client_id,
            None => claims.audiences().len() == 1,
        };
        ensure!(is_ours, "it was issued to another client");
        Ok(claims)
    }

    /// Without it the person has fewer groups and no address, and so never more rights.
    async fn user_info(&self, tokens: &CoreTokenResponse, claims: &Claims) -> Option<UserInfo> {
        let (token, subject) = (tokens.access_token().clone(), claims.subject().clone());
        let request = self.client.user_info(token, Some(subject)).ok()?;
        match request.request_async(&self.provider.http).await {
            Ok(info) => Some(info),
            Err(error) => {
                tracing::warn!("cannot read the provider's user info: {}", net::explain(error));
                None
            }
        }
    }
}

/// At many providers people choose their own user name, so it never stands without the subject.
fn person(
    subject: &str,
    email: Option<&str>,
    username: Option<&str>,
    groups: Option<&Value>,
) -> anyhow::Result<Person> {
    let name = match (email, username) {
        (Some(email), _) => email.into(),
        (None, Some(username)) if username != subject => format!("{username:.64} ({subject})"),
        (None, _) => subject.to_owned(),
    };
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count());
    ensure!(fits && !name.contains(char::is_control), "the name is not one short line");
    let groups = match groups {
        Some(Value::Array(all)) => all.iter().filter_map(Value::as_str).map(Into::into).collect(),
        Some(Value::String(one)) => vec![one.clone()],
        _ => Vec::new(),
    };
    ensure!(
        serde_json::to_vec(&groups)?.len() <= MAX_GROUPS_BYTES,
        "the groups are over {MAX_GROUPS_BYTES} bytes; have the provider send fewer"
    );
    Ok(Person { email: email.map(Into::into), groups, ..Person::named(name) })
}

struct Http {
    client: reqwest::Client,
    room: Semaphore,
}

impl Http {
    async fn send(&self, request: HttpRequest) -> anyhow::Result<HttpResponse> {
        let room = tokio::time::timeout(CALL_TIME, self.room.acquire()).await;
        let _room = room.context("too many people are signing in")??;
        let reply = self.client.execute(request.try_into()?).await?;
        let (head, body) = http::Response::from(reply).into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(anyhow::Error::from_boxed)?.to_bytes();
        Ok(HttpResponse::from_parts(head, body.into()))
    }
}

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = std::io::Error;
    type Future = BoxFuture<'c, std::io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let explained = |error| std::io::Error::other(format!("{error:#}"));
        self.send(request).map(move |reply| reply.map_err(explained)).boxed()
    }
}

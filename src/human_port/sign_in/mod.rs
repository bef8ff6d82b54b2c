//! Sign-in by OpenID Connect. A session says only who someone is: their roles are looked up in the
//! policy for each request, so a change of `people` counts at once.

mod args;
mod http;
mod provider;
mod sessions;
mod site;

use std::{sync::Arc, time::Duration};

use ::http::HeaderMap;
use tokio::{sync::watch, time::sleep};

pub use self::{
    args::{SignInArgs, SignInSettings},
    http::routes,
};
use self::{
    sessions::{SessionId, Sessions},
    site::{Cookie, Site},
};
use crate::{
    handoff::{Code, Refusal},
    policy::{Operator, Person, Policy},
    public_url,
    store::{Store, StoreError},
};

/// How soon a socket learns that its session has expired, or was signed out on another replica.
const CHECK_EVERY: Duration = Duration::from_secs(2);

pub struct SignIn {
    settings: SignInSettings,
    sessions: Sessions,
    policy: watch::Receiver<Arc<Policy>>,
    public_url: watch::Receiver<String>,
}

impl SignIn {
    /// Says in the log what of the set-up will not work as people expect.
    pub fn start(
        settings: SignInSettings,
        store: &Arc<Store>,
        policy: watch::Receiver<Arc<Policy>>,
        public_url: watch::Receiver<String>,
    ) -> Arc<Self> {
        let base = public_url.borrow().clone();
        tracing::info!("people can sign in; the provider must allow {base}/auth/callback");
        if policy.borrow().people.is_empty() {
            tracing::warn!("nobody who signs in has a role; list them as `people` in --policy");
        }
        if base.parse().is_ok_and(|url| !public_url::is_local(&url) && url.scheme() == "http") {
            tracing::warn!(
                "sign-in cookies cross the network unencrypted; use an https --public-url"
            );
        }
        if !store.is_named() {
            tracing::warn!(
                "sign-ins end with this process, and no other replica honours them; \
                 give every replica the same postgres:// --store"
            );
        } else if store.is_file() {
            tracing::info!(
                "sign-ins are in a file; for several replicas use a postgres:// --store"
            );
        }
        let store = store.is_named().then(|| store.clone());
        let sessions = Sessions::new(settings.provider.identity(), store);
        Arc::new(Self { settings, sessions, policy, public_url })
    }

    /// Whether a link needs a sign-in as well as its token.
    pub fn is_required(&self) -> bool {
        self.settings.is_required
    }

    /// Whoever the request's cookie names. From another site's page it is refused.
    pub async fn signed_in(
        self: &Arc<Self>,
        request: &HeaderMap,
    ) -> Result<Option<SignedIn>, Refusal> {
        let Some(id) = self.session_id(request)? else { return Ok(None) };
        let Some(session) = self.sessions.find(&id).await.map_err(store_is_away)? else {
            return Ok(None);
        };
        Ok(Some(SignedIn { operator: self.operator(session.person), id, sign_in: self.clone() }))
    }

    fn session_id(&self, request: &HeaderMap) -> Result<Option<SessionId>, Refusal> {
        let site = self.site();
        let Some(cookie) = site.read(Cookie::Session, request) else { return Ok(None) };
        if !site.is_own(request) {
            let message = format!("a sign-in counts only on handback's own pages at {}", site.base);
            return Err(Code::Forbidden.because(message));
        }
        Ok(Some(self.sessions.id(cookie)))
    }

    fn operator(&self, person: Person) -> Operator {
        self.policy.borrow().operator(person)
    }

    fn site(&self) -> Site {
        Site::new(self.public_url.borrow().clone())
    }
}

/// The caller may be anyone, so the database's own words are left out.
fn store_is_away(_: StoreError) -> Refusal {
    Code::StoreUnavailable.because("the store, which holds the sign-ins, cannot be reached")
}

/// An operator, and the session by which they are one.
#[derive(Clone)]
pub struct SignedIn {
    pub operator: Operator,
    id: SessionId,
    sign_in: Arc<SignIn>,
}

/// How long what a request was allowed stays allowed. Every handler gets it as an `Extension`.
#[derive(Clone, Default)]
pub struct Tenure(pub Option<SignedIn>);

impl Tenure {
    /// Completes when the session has ended or its roles have changed. Without a session, never.
    pub async fn over(&self) {
        let Some(SignedIn { operator, id, sign_in }) = &self.0 else {
            return std::future::pending().await;
        };
        let (mut policy, mut closed) =
            (sign_in.policy.clone(), sign_in.sessions.closed.subscribe());
        policy.mark_unchanged();
        loop {
            tokio::select! {
                () = sleep(CHECK_EVERY) => {}
                Ok(()) = policy.changed() => {}
                Ok(()) = closed.changed() => {}
            }
            let Ok(Some(session)) = sign_in.sessions.find(id).await else { return };
            if sign_in.operator(session.person) != *operator {
                return;
            }
        }
    }

    /// Runs a socket's work, and drops it, and so the socket, when this is over.
    pub async fn limit(self, work: impl Future<Output = ()>) {
        tokio::select! { () = work => {}, () = self.over() => {} }
    }
}

//! Who is signed in. With `--store` the store decides, so every replica agrees. Each process also
//! remembers the sessions that it has seen, and goes by those while the store is away.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use tokio::{sync::watch, time::timeout};

use crate::{
    feed::now_ms,
    lock,
    net::token::Token,
    policy::Person,
    store::{Session, Store, StoreError},
};

const MOST_REMEMBERED: usize = 50_000;
/// How long a request waits for the store before it goes by what this process remembers.
const LOOK_TIME: Duration = Duration::from_secs(2);

/// A hash of the cookie, so that whoever reads the store cannot sign in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SessionId(String);

pub struct Sessions {
    /// Of the provider and client. Another deployment that shares the store has other sessions.
    realm: String,
    store: Option<Arc<Store>>,
    remembered: Mutex<HashMap<SessionId, Session>>,
    /// Marked when someone signs out through this process.
    pub closed: watch::Sender<()>,
}

impl Sessions {
    pub fn new(realm: String, store: Option<Arc<Store>>) -> Self {
        Self { realm, store, remembered: Mutex::default(), closed: watch::Sender::new(()) }
    }

    pub fn id(&self, cookie: &str) -> SessionId {
        let hash = digest(&SHA256, format!("{} {cookie}", self.realm).as_bytes());
        SessionId(BASE64_URL_SAFE_NO_PAD.encode(hash))
    }

    /// Returns the cookie.
    pub async fn open(&self, person: Person, lasts: Duration) -> Result<Token, StoreError> {
        let cookie = Token::random();
        let id = self.id(cookie.expose());
        let session = Session { person, expires_at: now_ms() + lasts.as_millis() as u64 };
        if let Some(store) = &self.store {
            store.add_session(&id.0, &session, now_ms()).await?;
        }
        self.remember(id, session);
        Ok(cookie)
    }

    /// Fails only if the store is away and this process has not seen the session.
    pub async fn find(&self, id: &SessionId) -> Result<Option<Session>, StoreError> {
        let remembered = || lock(&self.remembered).get(id).cloned();
        let found = match &self.store {
            None => remembered(),
            Some(store) => {
                let late = StoreError::Unreachable("it did not answer in time".into());
                match timeout(LOOK_TIME, store.session(&id.0)).await.unwrap_or(Err(late)) {
                    Ok(Some(session)) => {
                        self.remember(id.clone(), session.clone());
                        Some(session)
                    }
                    Ok(None) => {
                        lock(&self.remembered).remove(id);
                        None
                    }
                    Err(error) => Some(remembered().ok_or(error)?),
                }
            }
        };
        Ok(found.filter(|session| session.expires_at > now_ms()))
    }

    pub async fn close(&self, id: &SessionId) -> Result<(), StoreError> {
        if let Some(store) = &self.store {
            store.remove_session(&id.0).await?;
        }
        if lock(&self.remembered).remove(id).is_some() {
            self.closed.send_replace(());
        }
        Ok(())
    }

    /// When there is no room, the half that expires first goes.
    fn remember(&self, id: SessionId, session: Session) {
        let mut remembered = lock(&self.remembered);
        if remembered.len() >= MOST_REMEMBERED {
            let mut expiries: Vec<_> = remembered.values().map(|one| one.expires_at).collect();
            let middle = *expiries.select_nth_unstable(MOST_REMEMBERED / 2).1;
            remembered.retain(|_, one| one.expires_at > middle);
        }
        remembered.insert(id, session);
    }
}

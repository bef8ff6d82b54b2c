//! `storageState`: the context's cookies, and the local storage of each origin that the person's
//! tabs showed, in Playwright's format.
//!
//! Storage can be read only while a page of its origin is open, and a sign-in often writes its
//! token and leaves at once. So each origin is read on arrival, and its changes are followed.

use std::collections::BTreeMap;

use chromiumoxide_cdp::cdp::browser_protocol::dom_storage;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    cdp::cookies::GetAllCookies,
    relay::{CdpError, Event, Session},
};

const MOST_ORIGINS: usize = 64;

pub type Items = Vec<(String, String)>;

#[derive(Default)]
pub struct Storage(BTreeMap<String, Origin>);

#[derive(Default)]
struct Origin {
    read: Items,
    /// Kept apart, as a reading may arrive after a change that is newer. `None` is a removal.
    changes: BTreeMap<String, Option<String>>,
    cleared: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StorageChange {
    storage_id: StorageId,
    key: Option<String>,
    new_value: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StorageId {
    security_origin: String,
    #[serde(default)]
    storage_key: String,
    is_local_storage: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Cookie {
    name: String,
    value: String,
    domain: String,
    path: String,
    expires: Option<f64>,
    http_only: bool,
    secure: bool,
    same_site: Option<String>,
    partition_key: Option<Value>,
}

/// For a takeover that no person had: the tab's own origin as it is now, and the others as given.
pub async fn storage_state(
    page: &Session,
    origin: String,
    others: impl Iterator<Item = (String, Items)>,
) -> Option<Value> {
    let mut storage = Storage::default();
    for (origin, items) in others {
        storage.found(origin, items);
    }
    if let Some(items) = read(page, &origin).await {
        storage.found(origin, items);
    }
    storage.state(page).await.ok()
}

/// Reads the storage of the origin that `page` shows.
pub fn read(page: &Session, origin: &str) -> impl Future<Output = Option<Items>> + use<> {
    #[derive(Deserialize)]
    struct Read {
        entries: Items,
    }
    let id = dom_storage::StorageId {
        storage_key: Some(format!("{origin}/").into()),
        ..dom_storage::StorageId::new(true)
    };
    let read = page.call::<Read, _>(dom_storage::GetDomStorageItemsParams::new(id));
    async move { Some(read.await.ok()?.entries) }
}

impl Storage {
    pub fn found(&mut self, origin: String, items: Items) {
        if let Some(origin) = self.origin(origin) {
            origin.read = items;
        }
    }

    /// Takes a reading that is newer than every change.
    pub fn replace(&mut self, origin: String, read: Items) {
        self.0.insert(origin, Origin { read, ..Origin::default() });
    }

    /// Takes any `DOMStorage` event.
    pub fn follow(&mut self, event: &Event) {
        let Some(StorageChange { storage_id: id, key, new_value }) = event.parse() else { return };
        // A third-party frame's storage is partitioned, which the format cannot express.
        if !id.is_local_storage || id.storage_key.contains('^') {
            return;
        }
        match (self.origin(id.security_origin), key) {
            (Some(origin), Some(key)) => drop(origin.changes.insert(key, new_value)),
            (Some(origin), None) => *origin = Origin { cleared: true, ..Origin::default() },
            (None, _) => {}
        }
    }

    pub async fn state(&self, page: &Session) -> Result<Value, CdpError> {
        #[derive(Deserialize)]
        struct CookieList {
            cookies: Vec<Cookie>,
        }
        let jar: CookieList = page.call(GetAllCookies {}).await?;
        let cookies: Vec<_> = jar.cookies.into_iter().map(Cookie::for_playwright).collect();
        Ok(json!({"cookies": cookies, "origins": self.origins()}))
    }

    fn origins(&self) -> Vec<Value> {
        let describe = |(name, origin): (&String, &Origin)| {
            let read = origin.read.iter().filter(|_| !origin.cleared);
            let mut items: BTreeMap<_, _> = read.map(|(key, value)| (key, Some(value))).collect();
            items.extend(origin.changes.iter().map(|(key, value)| (key, value.as_ref())));
            let item = |(name, value): (_, Option<_>)| Some(json!({"name": name, "value": value?}));
            let items: Vec<_> = items.into_iter().filter_map(item).collect();
            (!items.is_empty()).then(|| json!({"origin": name, "localStorage": items}))
        };
        self.0.iter().filter_map(describe).collect()
    }

    fn origin(&mut self, name: String) -> Option<&mut Origin> {
        let fits = self.0.len() < MOST_ORIGINS || self.0.contains_key(&name);
        (fits && name.starts_with("http")).then(|| self.0.entry(name).or_default())
    }
}

impl Cookie {
    fn for_playwright(self) -> Value {
        let mut cookie = json!({
            "name": self.name,
            "value": self.value,
            "domain": self.domain,
            "path": self.path,
            "expires": self.expires.unwrap_or(-1.0),
            "httpOnly": self.http_only,
            "secure": self.secure,
            "sameSite": self.same_site.as_deref().unwrap_or("Lax"),
        });
        if let Some(key) = self.partition_key {
            cookie["partitionKey"] = key.get("topLevelSite").unwrap_or(&key).clone();
            // Playwright takes a missing one for true, and the site is then never sent the cookie.
            if let Some(is_embedded) = key.get("hasCrossSiteAncestor") {
                cookie["_crHasCrossSiteAncestor"] = is_embedded.clone();
            }
        }
        cookie
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(storage: &mut Storage, storage_key: &str, mut params: Value) {
        params["storageId"] = json!({"securityOrigin": "https://a.test", "storageKey": storage_key, "isLocalStorage": true});
        let (session, method) = (String::new().into(), String::new());
        storage.follow(&Event { session, method, params: params.to_string() });
    }

    #[test]
    fn a_late_reading_does_not_undo_a_newer_change() {
        let mut storage = Storage::default();
        change(&mut storage, "https://a.test/", json!({"key": "token", "newValue": "new"}));
        change(&mut storage, "https://a.test/", json!({"key": "nonce"}));
        change(
            &mut storage,
            "https://a.test/^0https://b.test",
            json!({"key": "ad", "newValue": "1"}),
        );
        let items = [("token", "old"), ("nonce", "1"), ("theme", "dark")];
        storage.found("https://a.test".into(), items.map(|(k, v)| (k.into(), v.into())).into());
        let items = json!([{"name": "theme", "value": "dark"}, {"name": "token", "value": "new"}]);
        assert_eq!(storage.origins(), [json!({"origin": "https://a.test", "localStorage": items})]);

        change(&mut storage, "https://a.test/", json!({}));
        assert!(storage.origins().is_empty());
    }
}

//! Reads a state from one browser context, and puts one into it.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use chromiumoxide_cdp::cdp::{browser_protocol::page, js_protocol::runtime::EvaluateParams};
use serde::Deserialize;
use serde_json::json;

use super::{
    BrowserState, Cookie, Landmarks, OriginStorage, StateError, Trail,
    blank_page::{Arrived, HiddenTab, Tab},
    cookies::Jar,
    storage::Document,
    web_url,
};
use crate::{
    cdp::ContextId,
    handoff::origin,
    page::standing::Standing,
    relay::{Attachment, CdpError, HiddenTabs},
};

const ASK_AGAIN: Duration = Duration::from_millis(5);
const MOST_ASKS: usize = 1000;

/// Hidden sessions in one context. All that they have set up ends when this is dropped.
pub struct BrowserContext {
    // Declared first, so that it is closed before the attachment detaches.
    own_tab: Option<HiddenTab>,
    attachment: Attachment,
    id: ContextId,
    jar: Jar,
    hidden_tabs: HiddenTabs,
}

pub struct Reading {
    pub state: BrowserState,
    /// A site keeps a key that the browser will not give out.
    pub has_locked_key: bool,
}

impl BrowserContext {
    /// By way of one of its tabs.
    pub fn of_tab(attachment: Attachment, id: ContextId, hidden_tabs: HiddenTabs) -> Self {
        Self { own_tab: None, jar: Jar::Tab(attachment.page.clone()), attachment, id, hidden_tabs }
    }

    /// By way of the browser, for a context that may have no tab.
    pub async fn of_browser(
        attachment: Attachment,
        id: ContextId,
        hidden_tabs: HiddenTabs,
    ) -> Self {
        let created = attachment.browser.contexts().await.browser_context_ids;
        let jar =
            Jar::Context(attachment.browser.clone(), created.contains(&id).then(|| id.clone()));
        Self { own_tab: None, jar, attachment, id, hidden_tabs }
    }

    pub fn attachment(&mut self) -> &mut Attachment {
        &mut self.attachment
    }

    pub fn into_attachment(self) -> Attachment {
        self.attachment
    }

    pub async fn standing(&self) -> Option<Standing> {
        Standing::of(&self.attachment.page, &self.attachment.tab).await
    }

    pub async fn cookies(&self) -> Result<Vec<Cookie>, CdpError> {
        self.jar.read().await
    }

    /// Reads what belongs to the trail. Storage that is clearly over `most` bytes is refused.
    pub async fn read(&mut self, trail: &Trail, most: usize) -> Result<Reading, StateError> {
        let shown = origin(&self.address().await?);
        let (mut origins, mut has_locked_key) = (Vec::new(), false);
        for origin in &trail.origins() {
            let Attachment { page, tab, .. } = &self.attachment;
            let mut read = None;
            if *origin == shown {
                // This fails on an error page, and on one that is just leaving.
                read = Document { page, tab, origin }.read(most).await.ok();
            }
            let (storage, is_locked) = match read {
                Some(read) => read,
                None => self.own_document(origin).await?.read(most).await?,
            };
            origins.extend(storage);
            has_locked_key |= is_locked;
        }
        self.own_tab = None;
        let mut cookies = self.cookies().await?;
        cookies.retain(|cookie| trail.owns(cookie));
        let landmarks =
            Landmarks { origins: Vec::from_iter(trail.origins()), ..Landmarks::default() };
        Ok(Reading { state: BrowserState { cookies, origins, landmarks }, has_locked_key })
    }

    /// Puts a state in, and leaves the context's tabs alone.
    pub async fn put(&mut self, state: &BrowserState) -> Result<(), StateError> {
        self.put_storage(state.origins.iter()).await?;
        Ok(self.jar.add(&state.cookies).await?)
    }

    /// Puts a state in while the tab shows a blank page, so that the signed-out page can neither hold
    /// a database open nor write over the state as it leaves. [`Self::reload`] must follow.
    pub async fn put_under_tab(&mut self, state: &BrowserState) -> Result<(), StateError> {
        let Some(mut address) = web_url(&self.address().await?) else {
            return self.put(state).await;
        };
        let (whole, has_fragment) = (json!(address.as_str()), address.fragment().is_some());
        address.set_fragment(None);
        // This is a GET, so the reload is one too, even where the page was the answer to a form.
        self.attachment.page.send_and_forget(page::EnableParams::default());
        self.tab().show_blank(address.as_str()).await?;
        let Attachment { page, tab, .. } = &self.attachment;
        if has_fragment {
            page.send(EvaluateParams::new(format!("history.replaceState(null, '', {whole})")))
                .await?;
        }
        let shown = origin(address.as_str());
        if let Some(storage) = state.origins.iter().find(|one| one.origin == shown) {
            Document { page, tab, origin: &shown }.write(storage).await?;
        }
        self.put_storage(state.origins.iter().filter(|one| one.origin != shown)).await?;
        Ok(self.jar.add(&state.cookies).await?)
    }

    /// Loads the tab's page from its site, and gives the new document if one came.
    pub async fn reload(&mut self) -> Option<Arrived> {
        self.own_tab = None;
        let address = self.address().await;
        self.tab().leave_blank();
        web_url(&address.ok()?)?;
        self.tab().load(page::ReloadParams::default()).await
    }

    pub async fn go_to(&mut self, url: &str) -> Option<Arrived> {
        self.tab().load(page::NavigateParams::new(url)).await
    }

    /// The tab's. For an error page, that of the page which failed.
    pub async fn address(&self) -> Result<String, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct History {
            current_index: usize,
            entries: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            url: String,
        }
        // The browser refuses to say while one document gives way to the next.
        let ask = || self.attachment.page.call(page::GetNavigationHistoryParams {});
        let again = ConstantBuilder::new().with_delay(ASK_AGAIN).with_max_times(MOST_ASKS);
        let History { current_index, entries } =
            ask.retry(again).when(|error| matches!(error, CdpError::Browser(_))).await?;
        Ok(entries.into_iter().nth(current_index).map(|entry| entry.url).unwrap_or_default())
    }

    fn tab(&mut self) -> Tab<'_> {
        let Attachment { tab, page, events, .. } = &mut self.attachment;
        Tab { id: tab, page, events }
    }

    async fn put_storage(
        &mut self,
        origins: impl Iterator<Item = &OriginStorage>,
    ) -> Result<(), StateError> {
        for storage in origins {
            self.own_document(&storage.origin).await?.write(storage).await?;
        }
        self.own_tab = None;
        Ok(())
    }

    /// A blank page of this origin, in a tab of our own.
    async fn own_document<'a>(&'a mut self, origin: &'a str) -> Result<Document<'a>, CdpError> {
        let own = match self.own_tab.take() {
            Some(own) => own,
            None => HiddenTab::open(&mut self.attachment, &self.id, &self.hidden_tabs).await?,
        };
        let HiddenTab { id, page, .. } = self.own_tab.insert(own);
        Tab { id, page, events: &mut self.attachment.events }
            .show_blank(&format!("{origin}/"))
            .await?;
        Ok(Document { page, tab: id, origin })
    }
}

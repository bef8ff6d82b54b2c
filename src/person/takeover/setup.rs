//! Sets a tab up for the person. All of it ends with our sessions, or in `ending`.

use chromiumoxide_cdp::cdp::browser_protocol::{
    dom_storage, emulation, fed_cm, inspector, page, target,
};
use futures_util::FutureExt;

use super::{AttachedTakeover, BackgroundResult};
use crate::{
    cdp::TargetId,
    handoff, lock,
    page::{blocked, requests},
    person::storage,
    relay::Session,
};

impl AttachedTakeover<'_> {
    pub(super) fn discover_tabs(&self) {
        let pages = target::SetDiscoverTargetsParams { discover: true, filter: only("page") };
        self.browser.send_and_forget(pages);
    }

    pub(super) fn prepare_tab(&mut self, id: &TargetId) {
        let Some(tab) = self.tabs.find(|tab| tab.id == *id) else { return };
        let (page, setup) = (tab.session.clone(), &self.handle.setup);
        self.prepare_frame(&page);
        page.send_and_forget(inspector::EnableParams {});
        if setup.rights.drive {
            page.send_and_forget(fed_cm::EnableParams::default());
            // A prerendered page can take the tab over unannounced, and input to the old one then
            // crashes Chromium.
            page.send_and_forget(page::SetPrerenderingAllowedParams::new(false));
        }
        if setup.options.storage_state {
            page.send_and_forget(dom_storage::EnableParams {});
        }
        if let Some(size) = setup.options.mobile {
            // `mobile: true` would shrink a page that has no viewport tag, and not reflow it.
            page.send_and_forget(emulation::SetDeviceMetricsOverrideParams::new(
                size.width,
                size.height,
                0.0,
                false,
            ));
        }
        self.read_tab(id);
    }

    /// For a tab's own session and for each cross-site frame's.
    pub(super) fn prepare_frame(&self, session: &Session) {
        session.send_and_forget(page::EnableParams::default());
        if self.handle.setup.options.login.is_some() {
            requests::follow(session);
        }
        if self.handle.setup.rights.drive {
            session.send_and_forget(page::SetInterceptFileChooserDialogParams::new(true));
            session.send_and_forget(target::SetAutoAttachParams {
                flatten: Some(true),
                filter: only("iframe"),
                ..target::SetAutoAttachParams::new(true, false)
            });
            blocked::refuse_apps(session);
        }
    }

    /// Asks for what no event tells of a tab's present page.
    pub(super) fn read_tab(&mut self, id: &TargetId) {
        let Some(tab) = self.tabs.find(|tab| tab.id == *id) else { return };
        let (id, history) = (id.clone(), tab.session.call(page::GetNavigationHistoryParams {}));
        self.chores
            .push(async move { Some(BackgroundResult::History(id, history.await.ok()?)) }.boxed());
        if self.handle.setup.options.login.is_some() {
            lock(&self.handle.setup.trail).shown(&tab.url);
        }
        if self.handle.setup.options.storage_state {
            let origin = handoff::origin(&tab.url);
            let items = storage::read(&tab.session, &origin);
            self.chores
                .push(async move { Some(BackgroundResult::Storage(origin, items.await?)) }.boxed());
        }
    }
}

fn only(kind: &str) -> Option<target::TargetFilter> {
    Some(target::TargetFilter::new(vec![target::FilterEntry::builder().r#type(kind).build()]))
}

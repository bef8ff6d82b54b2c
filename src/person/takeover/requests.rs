//! The requests of the person's tabs. They are intercepted for three reasons:
//!
//! - An HTTP sign-in is reported only for a request that was paused first.
//! - A redirect to an app would block the tab.
//! - Once a new document is ready, Chromium takes no answer to the old one's dialog, and crashes if a
//!   session then detaches. So a tab's next document waits while a dialog is open.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::{fetch, network::ErrorReason, page};
use futures_util::FutureExt;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::{AttachedTakeover, BackgroundResult};
use crate::{
    cdp::TargetId,
    page::blocked,
    relay::{Event, Session},
};

/// How long a document waits for a busy page, which may be about to open a dialog.
const SCRIPT_TIME: Duration = Duration::from_secs(1);
/// The browser goes on dropping input for a moment after a dialog has closed.
pub(super) const DIALOG_CLOSING: Duration = Duration::from_millis(50);

/// The agents' sessions that are asked for sign-ins, whose prompts reach us by way of the pause.
/// Beside one we do not intercept: Chromium 150 would ask us alone, also for a proxy's password,
/// which only the agent has.
#[derive(Default)]
pub(super) struct SignInListeners(Vec<(Session, TargetId)>);

impl SignInListeners {
    pub fn set(&mut self, session: Session, target: TargetId, listens: bool) {
        self.0.retain(|(known, _)| known.is_connected() && known.id() != session.id());
        if listens {
            self.0.push((session, target));
        }
    }

    fn cover(&self, tab: &TargetId) -> bool {
        self.0.iter().any(|(session, target)| target == tab && session.is_connected())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestPaused {
    request_id: fetch::RequestId,
    #[serde(default)]
    frame_id: String,
    resource_type: String,
    response_status_code: Option<u16>,
    response_error_reason: Option<String>,
    #[serde(default)]
    response_headers: Vec<fetch::HeaderEntry>,
}

impl RequestPaused {
    fn redirect(&self) -> Option<&str> {
        let location =
            self.response_headers.iter().find(|one| one.name.eq_ignore_ascii_case("location"));
        location
            .filter(|_| matches!(self.response_status_code, Some(300..400)))
            .map(|one| &*one.value)
    }
}

pub(super) fn intercept(session: &Session) {
    session.send_and_forget(fetch::EnableParams::builder().handle_auth_requests(true).build());
}

impl AttachedTakeover<'_> {
    /// Intercepts in each tab where no agent listens for sign-ins.
    pub(super) fn update_interception(&mut self) {
        for tab in self.tabs.iter_mut() {
            let wanted = self.handle.setup.rights.drive && !self.lasting.listeners.cover(&tab.id);
            if std::mem::replace(&mut tab.intercepted, wanted) == wanted {
                continue;
            }
            for session in [&tab.session].into_iter().chain(tab.frames.values()) {
                if wanted {
                    intercept(session);
                } else {
                    session.send_and_forget(fetch::DisableParams {});
                }
            }
        }
    }

    pub(super) fn request_paused(&mut self, tab: &TargetId, session: &Session, event: &Event) {
        let Some(paused) = event.parse::<RequestPaused>() else { return };
        let mut onward = fetch::ContinueRequestParams::new(paused.request_id.clone());
        if paused.response_status_code.is_none() && paused.response_error_reason.is_none() {
            onward.intercept_response = Some(paused.resource_type == "Document");
        } else if let Some(address) = paused.redirect() {
            if self.decline_app(address) {
                return session.send_and_forget(abort(paused.request_id));
            }
        } else if let Some(top) = self.tabs.find(|one| one.id.as_ref() == paused.frame_id) {
            top.next_document = Some(paused.request_id);
            return self.offer_next_document(tab, Duration::ZERO);
        }
        session.send_and_forget(onward);
    }

    /// Lets the script that is running end, or open its dialog.
    pub(super) fn offer_next_document(&mut self, tab: &TargetId, delay: Duration) {
        let Some(tab) = self.tabs.find(|one| one.id == *tab && one.next_document.is_some()) else {
            return;
        };
        let (id, session) = (tab.id.clone(), tab.session.clone());
        let waiting = async move {
            sleep(delay).await;
            timeout(SCRIPT_TIME, blocked::round_trip(&session)).await.ok();
            Some(BackgroundResult::ScriptEnded(id))
        };
        self.chores.push(waiting.boxed());
    }

    pub(super) fn admit_next_document(&mut self, tab: &TargetId) {
        if !self.dialogs.stops_script_of(tab)
            && let Some(tab) = self.tabs.find(|one| one.id == *tab)
            && let Some(request) = tab.next_document.take()
        {
            tab.session.send_and_forget(fetch::ContinueRequestParams::new(request));
        }
    }

    /// For a document that got past, as from a service worker. Only another navigation closes the
    /// dialog then.
    pub(super) fn navigate_again(&mut self, tab: Option<TargetId>) {
        let Some(tab) = self.tabs.find(|one| Some(&one.id) == tab.as_ref()) else { return };
        let here = tab.url.split('#').next().unwrap_or_default();
        let address = tab.destination.as_deref().unwrap_or(here);
        let mut navigation = page::NavigateParams::new(address);
        // Chromium ignores a navigation that is just like the one under way.
        tab.navigated_as_link = !tab.navigated_as_link;
        navigation.transition_type = tab.navigated_as_link.then_some(page::TransitionType::Link);
        tab.session.send_and_forget(navigation);
    }
}

pub(super) fn abort(request: fetch::RequestId) -> fetch::FailRequestParams {
    fetch::FailRequestParams::new(request, ErrorReason::Aborted)
}

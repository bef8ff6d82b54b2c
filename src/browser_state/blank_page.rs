//! An empty document of any origin, which handback serves itself. Only a document can reach its
//! origin's storage, and with this one the site hears nothing and none of its scripts run.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use chromiumoxide_cdp::cdp::browser_protocol::{
    fetch,
    network::{self, ErrorReason, ResourceType},
    page, target,
};
use serde::Deserialize;
use tokio::{sync::mpsc, time::timeout};

use crate::{
    cdp::{
        ContextId, TargetId,
        targets::{SessionRef, TargetInfoReply},
    },
    handoff::origin,
    page::requests,
    relay::{Announced, Attachment, CdpError, Event, HiddenTabs, Session},
};

/// Without an icon of its own, the browser would ask the site for one.
const HTML: &str = r#"<!doctype html><link rel="icon" href="data:,">"#;
/// How long a site's page may take to come, and then to be parsed.
const ARRIVAL_TIME: Duration = Duration::from_secs(10);
const PARSE_TIME: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestPaused {
    request_id: fetch::RequestId,
    request: Request,
    frame_id: TargetId,
}

#[derive(Deserialize)]
struct Request {
    url: String,
}

/// A tab's session, and the events of its tree.
pub(super) struct Tab<'a> {
    pub id: &'a TargetId,
    pub page: &'a Session,
    pub events: &'a mut mpsc::Receiver<Event>,
}

/// A new top document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrived {
    id: TargetId,
    pub loader_id: String,
    pub url: String,
}

impl Tab<'_> {
    /// Shows the blank page under this address, which has no fragment.
    pub async fn show_blank(&mut self, url: &str) -> Result<(), CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Navigated {
            error_text: Option<String>,
        }
        let documents = fetch::RequestPattern::builder().resource_type(ResourceType::Document);
        requests::follow(self.page);
        self.page.send_and_forget(network::SetBypassServiceWorkerParams::new(true));
        self.page
            .send_and_forget(fetch::EnableParams::builder().pattern(documents.build()).build());
        let navigation = self.page.call::<Navigated, _>(page::NavigateParams::new(url));
        tokio::pin!(navigation);
        loop {
            let event = tokio::select! {
                done = &mut navigation => return done?.error_text.map(CdpError::Browser).map_or(Ok(()), Err),
                event = self.events.recv() => event.ok_or(CdpError::Closed)?,
            };
            if event.method == "Fetch.requestPaused" {
                self.answer(&event, url);
            }
            self.agree_to_leave(&event);
        }
    }

    fn agree_to_leave(&self, event: &Event) {
        let is_asked = event.method == "Page.javascriptDialogOpening"
            && event.params.contains(r#""type":"beforeunload""#);
        if is_asked {
            self.page.send_and_forget(page::HandleJavaScriptDialogParams::new(true));
        }
    }

    fn answer(&self, event: &Event, wanted: &str) {
        let Some(RequestPaused { request_id, request, frame_id }) = event.parse() else { return };
        // The browser may try `https:` first, and falls back when that fails.
        if frame_id != *self.id || origin(&request.url) != origin(wanted) {
            let fail = fetch::FailRequestParams::new(request_id, ErrorReason::ConnectionRefused);
            return self.page.send_and_forget(fail);
        }
        let mut blank = fetch::FulfillRequestParams::new(request_id, 200);
        blank.body = Some(BASE64_STANDARD.encode(HTML).into());
        blank.response_headers = Some(vec![
            fetch::HeaderEntry::new("content-type", "text/html"),
            fetch::HeaderEntry::new("cache-control", "no-store"),
        ]);
        self.page.send_and_forget(blank);
    }

    /// From now on the tab's requests go to their sites again.
    pub fn leave_blank(&self) {
        self.page.send_and_forget(fetch::DisableParams {});
        self.page.send_and_forget(network::SetBypassServiceWorkerParams::new(false));
    }

    /// Sends a command that loads a page, and waits for that. `None` if none came in time.
    pub async fn load(&mut self, command: impl chromiumoxide_types::Command) -> Option<Arrived> {
        #[derive(Deserialize)]
        struct FrameNavigated {
            frame: Arrived,
        }
        // Once this is answered, all events of the present document have come.
        self.page.send(page::EnableParams::default()).await.ok()?;
        while self.events.try_recv().is_ok() {}
        self.page.send_and_forget(command);
        let arrival = async {
            loop {
                let FrameNavigated { frame } = self.next("Page.frameNavigated").await?.parse()?;
                if frame.id == *self.id {
                    return Some(frame);
                }
            }
        };
        let arrived = timeout(ARRIVAL_TIME, arrival).await.ok()??;
        timeout(PARSE_TIME, self.next("Page.domContentEventFired")).await.ok();
        Some(arrived)
    }

    async fn next(&mut self, method: &str) -> Option<Event> {
        loop {
            let event = self.events.recv().await?;
            if event.method == method {
                return Some(event);
            }
            self.agree_to_leave(&event);
        }
    }
}

/// A tab of our own, in no window, which agents are not told of. Dropping it closes it.
pub(super) struct HiddenTab {
    pub id: TargetId,
    pub page: Session,
    browser: Session,
    _announced: Announced,
}

impl HiddenTab {
    pub async fn open(
        attachment: &mut Attachment,
        context: &ContextId,
        all: &HiddenTabs,
    ) -> Result<Self, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            target_id: TargetId,
        }
        let browser = attachment.browser.clone();
        let discover = |discover, filter| target::SetDiscoverTargetsParams { discover, filter };
        let of_kind = |kind| target::FilterEntry::builder().r#type(kind).build();
        let kinds = target::TargetFilter::new(vec![of_kind("tab"), of_kind("other")]);
        browser.send(discover(true, Some(kinds))).await?;
        let mut announced = all.announce(context).await;
        let mut create = target::CreateTargetParams::new("about:blank");
        (create.hidden, create.background) = (Some(true), Some(true));
        create.browser_context_id = Some(context.clone());
        let created = browser.call(create);
        browser.send_and_forget(discover(false, None));
        let Created { target_id: id } = created.await?;
        let wrapper = wrapper_of(&id, &mut attachment.events);
        announced.opened(wrapper.into_iter().chain([id.clone()]).collect());
        let attach = target::AttachToTargetParams { target_id: id.clone(), flatten: Some(true) };
        let mut tab = Self { id, page: browser.clone(), browser, _announced: announced };
        let SessionRef { session_id } = tab.browser.call(attach).await?;
        tab.page = tab.browser.child(&session_id);
        Ok(tab)
    }
}

/// The `tab` target round a new page. Nothing links them, but it is announced just before the page.
fn wrapper_of(page: &TargetId, events: &mut mpsc::Receiver<Event>) -> Option<TargetId> {
    let mut latest = None;
    while let Ok(event) = events.try_recv() {
        match event.parse().filter(|_| event.method == "Target.targetCreated") {
            Some(TargetInfoReply { target_info: info }) if info.target_id == *page => {
                return latest;
            }
            Some(TargetInfoReply { target_info: info }) if info.kind == "tab" => {
                latest = Some(info.target_id);
            }
            _ => {}
        }
    }
    None
}

impl Drop for HiddenTab {
    fn drop(&mut self) {
        self.browser.send_and_forget(target::CloseTargetParams::new(self.id.clone()));
    }
}

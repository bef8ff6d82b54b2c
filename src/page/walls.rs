//! Finds what only a person can pass, in every visible frame of a tab. The rules are in `walls.js`.

use std::{
    collections::HashMap,
    sync::{Arc, Once},
    time::Duration,
};

use chromiumoxide_cdp::cdp::browser_protocol::target::{
    AttachToTargetParams, FilterEntry, GetTargetsParams, TargetFilter,
};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{sync::watch, time::timeout};

use super::{blocked::TabFrames, probe::Worlds};
use crate::{
    cdp::targets::SessionRef,
    handoff::{origin, record::display_as_serialized},
    policy::{Policy, SiteWall},
    relay::{Attachment, CdpError, Session},
};

const MOST_FRAMES: usize = 24;
/// One stuck advertisement must not hold up the answer for long.
const FRAME_TIME: Duration = Duration::from_secs(5);
/// A look fails when its document is replaced under it, as in a chain of redirects.
const ATTEMPTS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WallKind {
    Cloudflare,
    Turnstile,
    Recaptcha,
    Hcaptcha,
    Datadome,
    Arkose,
    PressAndHold,
    OneTimeCode,
    SignIn,
    Passkey,
    /// One of the policy's `walls`.
    Site,
}

display_as_serialized!(WallKind);

impl WallKind {
    /// The built-in ones.
    pub const ALL: [Self; 10] = [
        Self::Cloudflare,
        Self::Turnstile,
        Self::Recaptcha,
        Self::Hcaptcha,
        Self::Datadome,
        Self::Arkose,
        Self::PressAndHold,
        Self::OneTimeCode,
        Self::SignIn,
        Self::Passkey,
    ];

    /// Whether it is a step of a sign-in, which another may follow.
    pub fn is_form(self) -> bool {
        matches!(self, Self::OneTimeCode | Self::SignIn | Self::Passkey | Self::Site)
    }

    fn request(self) -> &'static str {
        match self {
            Self::Cloudflare => "Pass the Cloudflare check",
            Self::Turnstile => "Pass the Turnstile check",
            Self::Recaptcha => "Solve the reCAPTCHA",
            Self::Hcaptcha => "Solve the hCaptcha",
            Self::Datadome => "Pass the DataDome check",
            Self::Arkose => "Solve the Arkose puzzle",
            Self::PressAndHold => "Press and hold the button",
            Self::OneTimeCode => "Enter the one-time code",
            Self::SignIn => "Sign in",
            Self::Passkey => "Sign in without the passkey",
            Self::Site => "Get past the wall",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wall {
    pub kind: WallKind,
    /// What to ask a person. It holds no text of the page's.
    #[serde(default)]
    pub reason: String,
    /// It can be seen without scrolling.
    pub in_view: bool,
}

#[derive(Debug, Default)]
pub struct WallReport {
    /// The top frame's.
    pub origin: String,
    /// One of each kind, those in view first.
    pub walls: Vec<Wall>,
    /// The top document has yet to load, so a wall may still come.
    pub loading: bool,
    /// Not even its HTML is all there.
    pub parsing: bool,
    /// The page is loading, failed or is between two steps, or a frame did not answer.
    pub unfinished: bool,
}

#[derive(Deserialize)]
struct FrameFindings {
    address: String,
    walls: Vec<Wall>,
    /// The kinds whose own frame this is, and says that it has been passed.
    #[serde(default)]
    passed: Vec<WallKind>,
    #[serde(default)]
    frames: Vec<VisibleChild>,
    #[serde(default)]
    loading: bool,
    #[serde(default)]
    unfinished: bool,
    #[serde(default)]
    parsing: bool,
    /// The whole address, which may hold secrets.
    href: String,
    /// For each of the policy's selectors, whether it is showing. `None` if it is not valid.
    selected: Vec<Option<bool>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VisibleChild {
    pub id: String,
    pub in_view: bool,
}

impl FrameFindings {
    /// The first of the policy's walls that this document is.
    fn own_wall<'a>(&self, policy: &'a Policy) -> Option<&'a SiteWall> {
        static WARN: Once = Once::new();
        let url = url::Url::parse(&self.href).ok()?;
        let fits = |(wall, selected): &(&SiteWall, &Option<bool>)| {
            if selected.is_none() {
                WARN.call_once(|| {
                    tracing::warn!(wall = wall.name, "its selector is not valid CSS")
                });
            }
            **selected == Some(true) && wall.url.as_ref().is_none_or(|it| it.may_fit_url(&url))
        };
        policy.walls.iter().zip(&self.selected).find(fits).map(|(wall, _)| wall)
    }
}

/// What to ask a person at one of the policy's walls.
pub fn reason_for(wall: &SiteWall, origin: &str) -> String {
    let by_name = || format!("{} “{}” on {}", WallKind::Site.request(), wall.name, site(origin));
    wall.reason.clone().unwrap_or_else(by_name)
}

fn site(origin: &str) -> &str {
    origin.split_once("://").map_or("this page", |(_, host)| host)
}

/// What is kept of a frame from one look to the next.
#[derive(Default)]
struct WatchedFrame {
    worlds: Worlds,
    /// A cross-site frame has a session of its own. Others share their parent's.
    own: Option<Session>,
}

impl WatchedFrame {
    async fn ask(
        &mut self,
        (browser, parent): (&Session, &Session),
        id: &str,
        args: &Value,
    ) -> Result<(Session, FrameFindings), CdpError> {
        let mut session = self.own.clone().unwrap_or_else(|| parent.clone());
        let mut found = self.worlds.ask((&session, id), "walls", args.clone()).await;
        if matches!(found, Err(CdpError::Browser(_))) && self.own.take().is_none() {
            // A frame becomes a target only once someone has listed it.
            let frames = TargetFilter::new(vec![FilterEntry::builder().r#type("iframe").build()]);
            browser.send_and_forget(GetTargetsParams { filter: Some(frames) });
            let attach =
                AttachToTargetParams { target_id: id.to_owned().into(), flatten: Some(true) };
            let SessionRef { session_id } = browser.call(attach).await?;
            session = self.own.insert(browser.child(&session_id)).clone();
            found = self.worlds.ask((&session, id), "walls", args.clone()).await;
        }
        Ok((session, found?.1))
    }
}

/// Looks at one tab, again and again if need be.
pub struct WallFinder {
    top: String,
    page: Session,
    browser: Session,
    worlds: Worlds,
    frames: HashMap<String, WatchedFrame>,
    policy: watch::Receiver<Arc<Policy>>,
}

impl WallFinder {
    /// It works for as long as the attachment lives.
    pub fn new(attachment: &Attachment, policy: watch::Receiver<Arc<Policy>>) -> Self {
        Self {
            top: attachment.tab.as_ref().into(),
            page: attachment.page.clone(),
            browser: attachment.browser.clone(),
            worlds: Worlds::default(),
            frames: HashMap::new(),
            policy,
        }
    }

    /// Only a `thorough` look tells whether the page is unfinished.
    pub async fn look(&mut self, thorough: bool) -> Result<WallReport, CdpError> {
        let policy = self.policy.borrow().clone();
        let selectors: Vec<_> = policy.walls.iter().map(|wall| wall.selector.as_deref()).collect();
        let top = self.look_at_top(thorough, &selectors).await?;
        let mut own_wall = top.own_wall(&policy);
        let FrameFindings {
            address,
            mut walls,
            mut passed,
            frames,
            loading,
            mut unfinished,
            parsing,
            ..
        } = top;
        let mut level: Vec<_> = frames.into_iter().map(|one| (self.page.clone(), one)).collect();
        let (mut room, args) = (MOST_FRAMES, json!([new_look(), false, selectors]));
        while !level.is_empty() {
            level.truncate(room);
            room -= level.len();
            let (frames, browser, args) = (&mut self.frames, &self.browser, &args);
            let asked = std::mem::take(&mut level).into_iter().map(|(parent, child)| {
                let mut frame = frames.remove(&child.id).unwrap_or_default();
                async move {
                    let asked = frame.ask((browser, &parent), &child.id, args);
                    (timeout(FRAME_TIME, asked).await, child, frame)
                }
            });
            for (answer, child, frame) in join_all(asked).await {
                self.frames.insert(child.id, frame);
                let Ok(Ok((session, mut found))) = answer else {
                    unfinished = true;
                    continue;
                };
                own_wall = own_wall.or(found.own_wall(&policy));
                found.walls.iter_mut().for_each(|wall| wall.in_view &= child.in_view);
                found.frames.iter_mut().for_each(|frame| frame.in_view &= child.in_view);
                walls.append(&mut found.walls);
                passed.append(&mut found.passed);
                level.extend(found.frames.into_iter().map(|child| (session.clone(), child)));
            }
        }
        if self.frames.len() > 4 * MOST_FRAMES {
            self.frames.clear();
        }
        let own = self.frames.values().filter_map(|frame| frame.own.clone());
        let tab = TabFrames { page: self.page.clone(), frames: own.collect() };
        if tab.waits_for_passkey().await {
            walls.push(Wall { kind: WallKind::Passkey, reason: String::new(), in_view: true });
        }
        walls.retain(|wall| !passed.contains(&wall.kind));
        let origin = origin(&address);
        let own_wall = own_wall.map(|wall| Wall {
            kind: WallKind::Site,
            reason: reason_for(wall, &origin),
            in_view: true,
        });
        let walls = own_wall.into_iter().chain(one_of_each(walls, &origin)).collect();
        Ok(WallReport { walls, origin, loading, parsing, unfinished })
    }

    async fn look_at_top(
        &mut self,
        thorough: bool,
        selectors: &[Option<&str>],
    ) -> Result<FrameFindings, CdpError> {
        let mut attempts = 1;
        loop {
            let args = json!([new_look(), thorough, selectors]);
            match self.worlds.ask((&self.page, &self.top), "walls", args).await {
                Err(CdpError::Browser(_)) if attempts < ATTEMPTS => attempts += 1,
                found => return Ok(found?.1),
            }
        }
    }
}

/// Names a look, for which a document keeps what it has listed. Chromium gives every session the same
/// isolated world, so a counter would be handed what another finder or process saw earlier.
pub fn new_look() -> u32 {
    u32::from_le_bytes(crate::net::token::random())
}

fn one_of_each(mut walls: Vec<Wall>, origin: &str) -> Vec<Wall> {
    walls.sort_by_key(|wall| (wall.kind as u8, !wall.in_view));
    walls.dedup_by_key(|wall| wall.kind);
    walls.sort_by_key(|wall| !wall.in_view);
    let site = site(origin);
    walls.iter_mut().for_each(|wall| wall.reason = format!("{} on {site}", wall.kind.request()));
    walls
}

/// The answer to `Handoff.detect` and `GET /walls`.
pub async fn detect(
    attachment: &mut Attachment,
    policy: watch::Receiver<Arc<Policy>>,
) -> Result<Value, CdpError> {
    let WallReport { walls, .. } = WallFinder::new(attachment, policy).look(false).await?;
    Ok(json!({"targetId": attachment.tab, "walls": walls}))
}

//! Reads and photographs the tab of an approval.

use std::{
    collections::{HashMap, VecDeque},
    convert::Infallible,
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use chromiumoxide_cdp::cdp::browser_protocol::{
    dom::{BackendNodeId, DescribeNodeParams},
    dom_snapshot::CaptureSnapshotParams,
    target::{FilterEntry, GetTargetInfoParams, SetAutoAttachParams, TargetFilter},
};
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    Image,
    habits::Habits,
    pixels::Pixels,
    reading::{Comparison, Reading, Verdict},
    snapshot::{FramePlace, ReadingBuilder, STYLES, Snapshot},
};
use crate::{
    cdp::targets::{Attached, TargetInfoReply},
    handoff, lock,
    person::{
        ImageFormat, ended_session,
        foreground::TabSessions,
        process_image, screenshot,
        shrink::{Shrunk, shrink},
    },
    relay::{Event, Session},
};

/// The quality at which Chromium's WebP is lossless.
const LOSSLESS: u8 = 100;
const JPEG_QUALITY: u8 = 85;
/// A page that is busy, or whose navigation is held, does not answer at all.
const READ_TIME: Duration = Duration::from_secs(5);
/// For a page that did not answer before. Its pixels are compared whether it answers now or not.
const SHORT_READ_TIME: Duration = Duration::from_millis(300);
const SCREENSHOT_TIME: Duration = Duration::from_secs(6);
/// Further cross-site frames are compared by their pixels.
const MOST_FRAMES: usize = 64;
/// Long enough to see two ticks of a clock. On a slow machine the samples take longer.
const WATCH_TIME: Duration = Duration::from_millis(2500);
const LEAST_SAMPLES: usize = 6;
const SAMPLE_GAP: Duration = Duration::from_millis(130);
/// Long enough for most slides to come round twice. It ends early on a page that stands still.
const LEARNING_TIME: Duration = Duration::from_secs(120);
const STILL_TIME: Duration = Duration::from_secs(20);
const LEARNING_GAP: Duration = Duration::from_millis(700);
/// A page that is slow to read is left alone for this many times as long.
pub const REST: u32 = 3;

pub struct Capture {
    pub image: Image,
    /// Read just before the picture was taken.
    pub reading: Arc<Reading>,
    /// Read just after. If the two differ, it is not known which the picture shows.
    after: Arc<Reading>,
    /// Another tab had to make way.
    pub is_behind: bool,
}

impl Image {
    /// Stays blank without them.
    pub(super) async fn with_pictures(self, pictures: Option<(Bytes, Bytes)>) -> Self {
        let Some((lossless, jpeg)) = pictures else { return self };
        match process_image(move || shrink(lossless)).await {
            Some(Shrunk { width, height, webp }) => Self { width, height, webp, jpeg, ..self },
            None => self,
        }
    }
}

#[derive(Clone)]
pub struct Reader {
    tab: TabSessions,
    /// The sessions of cross-site frames, by frame id.
    frames: Arc<Mutex<HashMap<String, Session>>>,
    habits: Arc<Mutex<Habits>>,
}

impl Reader {
    pub fn new(tab: TabSessions) -> Self {
        Self { tab, frames: Arc::default(), habits: Arc::default() }
    }

    pub fn follow(&self, event: &Event) {
        if let Some(session) = ended_session(event) {
            lock(&self.frames).retain(|_, frame| *frame.id() != session);
        } else if event.method == "Target.attachedToTarget"
            && let Some(Attached { session_id, target_info, .. }) = event.parse()
        {
            lock(&self.frames)
                .insert(target_info.target_id.into(), self.tab.page.child(&session_id));
        }
    }

    /// Reads the page for a while, so that its habits are known by the time of an answer.
    pub async fn learn_habits(self) -> Infallible {
        let (began, mut changed) = (Instant::now(), Instant::now());
        let (mut last, mut gap) = (Reading::of_address(""), LEARNING_GAP);
        while began.elapsed() < LEARNING_TIME && changed.elapsed() < STILL_TIME {
            sleep(gap).await;
            let asked = Instant::now();
            let now = self.read(None, READ_TIME).await;
            gap = LEARNING_GAP.max(asked.elapsed() * REST);
            if now.text != last.text || now.images != last.images {
                changed = Instant::now();
            }
            last = now;
        }
        pending().await
    }

    /// Chromium can neither read nor photograph a page that has a `dialog` open.
    pub async fn capture(&self, dialog: Option<String>) -> Capture {
        if dialog.is_some() {
            let reading = Arc::new(self.read(dialog.clone(), READ_TIME).await);
            let image =
                Image { origin: handoff::origin(&reading.address), dialog, ..Image::default() };
            return Capture { image, after: reading.clone(), reading, is_behind: false };
        }
        let displaced = self.tab.come_forward().await;
        let reading = Arc::new(self.read(None, READ_TIME).await);
        let pictures = self.pictures().await;
        let after = match reading.document {
            Some(_) => Arc::new(self.read(None, READ_TIME).await),
            None => reading.clone(),
        };
        let is_behind = displaced.is_some();
        drop(displaced);

        let image = Image { origin: handoff::origin(&reading.address), ..Image::default() };
        Capture { image: image.with_pictures(pictures).await, reading, after, is_behind }
    }

    /// A lossless one, and a JPEG.
    pub async fn pictures(&self) -> Option<(Bytes, Bytes)> {
        let lossless = self.photograph(ImageFormat::Webp, LOSSLESS).await?;
        Some((lossless, self.photograph(ImageFormat::Jpeg, JPEG_QUALITY).await?))
    }

    /// Whether the page says now what it said in `shown`. The text is always read last, so the
    /// answer is as fresh as it can be.
    pub async fn still_says(
        &self,
        shown: &Capture,
        dialog: Option<String>,
        with_pixels: bool,
    ) -> bool {
        let habits = lock(&self.habits).clone();
        let [before, after] =
            [&shown.reading, &shown.after].map(|it| habits.lasting_part(it.clone()));
        if !after.is_like(&before) {
            return false;
        }
        let with_pixels = with_pixels && !before.areas.is_empty();
        let (mut shown_pixels, mut _displaced) = (None, None);
        if with_pixels {
            let jpeg = shown.image.jpeg.clone();
            shown_pixels = process_image(move || Pixels::decode(&jpeg)).await;
            if shown_pixels.is_none() {
                return false;
            }
            _displaced = self.tab.come_forward().await;
        }
        let mut comparison = Comparison::new(shown.reading.clone(), shown_pixels, habits);
        let patience = if shown.reading.document.is_some() { READ_TIME } else { SHORT_READ_TIME };
        let (mut first_sample, mut samples) = (None, 0);
        loop {
            let jpeg = if with_pixels {
                self.photograph(ImageFormat::Jpeg, JPEG_QUALITY).await
            } else {
                None
            };
            let now = self.read(dialog.clone(), patience).await;
            let verdict;
            if let Some(jpeg) = jpeg {
                let comparing = process_image(move || {
                    let verdict = comparison.add(now, Pixels::decode(&jpeg));
                    Some((comparison, verdict))
                });
                let Some(compared) = comparing.await else { return false };
                (comparison, verdict) = compared;
            } else {
                verdict = comparison.add(now, None);
            }
            samples += 1;
            let watched = first_sample.get_or_insert_with(Instant::now).elapsed();
            if verdict != Verdict::Unsure || (watched > WATCH_TIME && samples >= LEAST_SAMPLES) {
                return verdict == Verdict::Same;
            }
            sleep(SAMPLE_GAP).await;
        }
    }

    async fn photograph(&self, format: ImageFormat, quality: u8) -> Option<Bytes> {
        timeout(SCREENSHOT_TIME, screenshot(&self.tab.page, format, quality)).await.ok()?.ok()
    }

    async fn read(&self, dialog: Option<String>, patience: Duration) -> Reading {
        let page = &self.tab.page;
        let info = page.call::<TargetInfoReply, _>(GetTargetInfoParams::default()).await;
        let url = info.map(|info| info.target_info.url).unwrap_or_default();
        if dialog.is_some() {
            return Reading { dialog, ..Reading::of_address(&url) };
        }
        let began = Instant::now();
        let (mut builder, deadline) = (ReadingBuilder::default(), began + patience);
        let mut unread = VecDeque::from([(page.clone(), FramePlace::TOP)]);
        let mut room = MOST_FRAMES;
        while let Some((session, place)) = unread.pop_front() {
            let styles = STYLES.map(String::from).to_vec();
            let snapshot = session.call::<Snapshot, _>(CaptureSnapshotParams::new(styles));
            let Ok(Ok(snapshot)) = timeout_at(deadline, snapshot).await else {
                builder.add_unreadable(place);
                continue;
            };
            for frame in builder.add(&snapshot, place) {
                room = room.saturating_sub(1);
                let finding = timeout_at(deadline, self.session_of(&session, frame.owner));
                match if room > 0 { finding.await } else { Ok(None) } {
                    Ok(Some(session)) => unread.push_back((session, frame.place)),
                    _ => builder.add_unreadable(frame.place),
                }
            }
        }
        let reading = builder.finish(&url);
        lock(&self.habits).note(&reading, began.into_std());
        reading
    }

    /// The session of the cross-site frame in the element `owner`.
    async fn session_of(&self, parent: &Session, owner: i64) -> Option<Session> {
        #[derive(Deserialize)]
        struct Described {
            node: FrameOwner,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct FrameOwner {
            frame_id: String,
        }
        // Chromium announces the frames before it answers, and `follow` hears of them.
        let filter = Some(TargetFilter::new(vec![FilterEntry::builder().r#type("iframe").build()]));
        let attach = SetAutoAttachParams::new(true, false);
        parent.send(SetAutoAttachParams { flatten: Some(true), filter, ..attach }).await.ok()?;
        let backend_node_id = Some(BackendNodeId::new(owner));
        let describe = DescribeNodeParams { backend_node_id, ..Default::default() };
        let Described { node } = parent.call(describe).await.ok()?;
        lock(&self.frames).get(&node.frame_id).cloned()
    }
}

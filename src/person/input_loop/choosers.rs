//! Drop-down lists, date pickers and file choosers, which the browser draws outside the page.
//!
//! The viewer draws them instead. The choice goes in by real keys or through the browser, so that
//! the page gets one `change` event and can trust it.

use std::collections::VecDeque;

use base64::{Engine, prelude::BASE64_STANDARD};
use chromiumoxide_cdp::cdp::browser_protocol::dom::{BackendNodeId, SetFileInputFilesParams};
use serde::Deserialize;
use serde_json::json;
use tokio::task::JoinHandle;

use super::InputLoop;
use crate::{
    page::probe::{ElementKey, World},
    person::{
        focus::{Focus, FrameTree, ListBox},
        input::Point,
    },
    relay::{CdpError, Session},
    viewer::{Ask, Choice, FileInfo, MAX_FILES, Prompt, PromptReply, ViewerError, keys::Stroke},
};

/// Stands in for the upload in `DOM.setFileInputFiles`. It must name nothing on the browser's disk.
const NO_FILE: &str = "/dev/null/handback-upload";

/// Of an upload. Waiting for each would cost a far browser a round trip for every 32 kB.
const CHUNKS_ON_THEIR_WAY: usize = 8;

/// The most presses of an arrow to reach a choice in a list.
const MOST_ARROWS: i32 = 20;

/// The most parts in a date and time.
const DATE_PARTS: usize = 7;

/// The event `Page.fileChooserOpened`.
pub(in crate::person) struct FileChooser {
    pub session: Session,
    pub frame: String,
    /// `None` for `showOpenFilePicker()`, which has no element.
    pub node: Option<i64>,
    pub multiple: bool,
}

pub(super) struct Chooser {
    prompt: Prompt,
    world: World,
    key: ElementKey,
    /// A file input's backend node.
    node: Option<i64>,
    upload: Option<Upload>,
}

struct Upload {
    files: Vec<FileInfo>,
    size: usize,
    received: usize,
    /// The chunks that the page is not yet known to have.
    on_their_way: VecDeque<JoinHandle<Result<(), CdpError>>>,
}

impl Upload {
    /// Waits until there is room for the next chunk, or after the last until the page has them all.
    async fn keep_pace(&mut self) -> Result<(), CdpError> {
        let most = if self.received < self.size { CHUNKS_ON_THEIR_WAY } else { 0 };
        while self.on_their_way.len() > most
            && let Some(oldest) = self.on_their_way.pop_front()
        {
            oldest.await.map_err(|_| CdpError::Closed)??;
        }
        Ok(())
    }
}

impl InputLoop {
    /// Shows the picker that the browser has opened, or that the last click asked for.
    pub(super) fn offer_picker(&mut self, focus: &mut Focus) {
        let Some(picker) = focus.picker.take() else { return };
        if picker.open || self.clicked.is_some_and(|at| picker.rect.contains(at)) {
            let prompt = self.handle.prompt(focus.frame.origin.clone(), picker.ask);
            let world = focus.frame.world.clone();
            self.offer(Chooser { prompt, world, key: picker.key, node: None, upload: None });
        }
    }

    pub(super) async fn list_at(&mut self, at: Point, frame_tree: &FrameTree) -> Option<ListBox> {
        if !self.has_lists {
            return None;
        }
        let (_, lists) = frame_tree.targets(&mut self.worlds).await;
        lists.into_iter().find(|list| list.rect.contains(at))
    }

    pub(super) async fn offer_list(&mut self, ListBox { world, origin, key, .. }: ListBox) {
        let Ok(ask) = world.ask("list", json!([key])).await else { return };
        let prompt = self.handle.prompt(origin, ask);
        self.offer(Chooser { prompt, world, key, node: None, upload: None });
    }

    pub(super) async fn offer_files(&mut self, opened: FileChooser, frame_tree: &FrameTree) {
        #[derive(Deserialize)]
        struct FileInputInfo {
            address: String,
            accept: String,
        }
        let described = async {
            let node = opened.node.ok_or(CdpError::Unreadable)?;
            let world = self.worlds.open(&opened.session, &opened.frame).await?;
            let key = world.key_of(node).await?;
            let input: FileInputInfo = world.ask("chooser", json!([key])).await?;
            Ok::<_, CdpError>((world, key, input))
        };
        let Ok((world, key, FileInputInfo { address, accept })) = described.await else {
            return self.handle.refuse(
                ViewerError::Failed,
                "This page asks for a file in a way that cannot be relayed.",
            );
        };
        let max_bytes = self.handle.setup.limits.max_upload_size;
        let ask = Ask::File { accept, multiple: opened.multiple, max_bytes };
        let prompt = self.handle.prompt(frame_tree.origin_of(&address), ask);
        self.offer(Chooser { prompt, world, key, node: opened.node, upload: None });
    }

    /// Cancels whatever is open, as input elsewhere on the page would.
    pub(super) async fn dismiss_chooser(&mut self) {
        let Some(chooser) = self.take_chooser() else { return };
        match chooser.node {
            Some(_) => chooser.world.tell("cancelFiles", json!([chooser.key])).await.unwrap_or(()),
            None => self.close_popup(&chooser).await,
        }
    }

    pub(super) async fn choose(&mut self, reply: PromptReply) {
        let Some(open) = self.chooser.as_ref().filter(|open| open.prompt.id == reply.id) else {
            return;
        };
        if !reply.accept {
            return self.dismiss_chooser().await;
        }
        let choices: Vec<_> = reply.choice.into_iter().chain(reply.choices).collect();
        let possible = match &open.prompt.ask {
            Ask::Select { options, multiple, .. } => {
                // One that is disabled may stay selected.
                let is_offered = |n: &usize| {
                    options.get(*n).is_some_and(|o| !o.disabled || (*multiple && o.selected))
                };
                choices.iter().all(is_offered) && (*multiple || choices.len() == 1)
            }
            ask => matches!(ask, Ask::Picker { .. }),
        };
        if !possible {
            return self.handle.refuse(ViewerError::Invalid, "That is not one of the choices.");
        }
        let Some(chooser) = self.take_chooser().filter(|_| self.touch_page()) else { return };
        let made = match (&chooser.prompt.ask, &choices[..]) {
            (Ask::Select { multiple: false, .. }, [choice]) => self.select(&chooser, *choice).await,
            (Ask::Select { options, .. }, _) => {
                self.select_several(&chooser, options, &choices).await
            }
            _ => self.pick(&chooser, &reply.text).await,
        };
        // The page may act on the choice by navigating, which fails the check that follows it.
        if let Err(error) = made {
            tracing::debug!(%error, "a choice was not confirmed");
        }
    }

    async fn select(
        &mut self,
        Chooser { world, key, .. }: &Chooser,
        choice: usize,
    ) -> Result<(), CdpError> {
        if world.ask("isOpen", json!([key])).await? {
            let mut distance: i32 = world.ask("distance", json!([key, choice])).await?;
            if distance.abs() > MOST_ARROWS {
                world.tell("expectChoices", json!([key, [choice]])).await?;
                distance = distance.signum();
            }
            let arrow = Stroke::named(if distance < 0 { "ArrowUp" } else { "ArrowDown" });
            for _ in 0..distance.abs() {
                self.devices.press(&arrow).await;
            }
            self.devices.press(&Stroke::named("Enter")).await;
        }
        world.tell("ensureChoices", json!([key, [choice]])).await
    }

    async fn select_several(
        &mut self,
        Chooser { world, key, .. }: &Chooser,
        options: &[Choice],
        choices: &[usize],
    ) -> Result<(), CdpError> {
        let selected = (0..options.len()).filter(|n| options[*n].selected);
        if selected.eq(choices.iter().copied()) {
            return Ok(());
        }
        world.tell("expectChoices", json!([key, choices])).await?;
        self.devices.press(&Stroke::named("Home")).await;
        world.tell("ensureChoices", json!([key, choices])).await
    }

    /// Typing a date would need the browser's own order of day and month. So the value is set
    /// unheard, and one part of it is stepped down unheard and up again.
    async fn pick(&mut self, chooser: &Chooser, value: &str) -> Result<(), CdpError> {
        let Chooser { world, key, prompt, .. } = chooser;
        self.close_popup(chooser).await;
        let Ask::Picker { input_type, value: before, .. } = &prompt.ask else { return Ok(()) };
        if value == before {
            return Ok(());
        }
        let preset: Option<String> = match input_type.as_str() {
            "color" => None,
            _ => world.ask("preset", json!([key, value])).await?,
        };
        let Some(preset) = preset else {
            return world.tell("ensure", json!([key, value, true])).await;
        };
        for _ in 0..DATE_PARTS {
            self.devices.press(&Stroke::named("ArrowDown")).await;
            if world.ask::<String>("value", json!([key])).await? != preset {
                world.tell("unmute", json!([])).await?;
                self.devices.press(&Stroke::named("ArrowUp")).await;
                return world.tell("ensure", json!([key, preset, false])).await;
            }
            // `min` and `max` leave this part only one value.
            self.devices.press(&Stroke::named("ArrowRight")).await;
        }
        world.tell("ensure", json!([key, preset, true])).await
    }

    async fn close_popup(&mut self, chooser: &Chooser) {
        if chooser.world.ask("isOpen", json!([chooser.key])).await.unwrap_or(false) {
            self.devices.press(&Stroke::named("Escape")).await;
        }
    }

    pub(super) async fn begin_upload(&mut self, id: u32, files: Vec<FileInfo>) {
        let Some(chooser) = self.chooser.as_mut().filter(|open| open.prompt.id == id) else {
            return;
        };
        let Ask::File { multiple, max_bytes, .. } = chooser.prompt.ask else { return };
        let size = files.iter().fold(0, |sum: usize, file| sum.saturating_add(file.size));
        let most = if multiple { MAX_FILES } else { 1 };
        chooser.upload = None;
        if size > max_bytes {
            let limit = bytesize::ByteSize::b(max_bytes as u64).display().si();
            self.handle.refuse(ViewerError::TooLarge, format!("An upload can be {limit} at most."));
        } else if files.is_empty() || files.len() > most {
            self.handle.refuse(
                ViewerError::Invalid,
                format!("Choose at least one file, and {most} at most."),
            );
        } else {
            chooser.upload =
                Some(Upload { files, size, received: 0, on_their_way: VecDeque::new() });
            self.receive_chunk(&[]).await;
        }
    }

    /// Bytes go straight to the page's memory, so handback holds no more than its queue.
    pub(super) async fn receive_chunk(&mut self, bytes: &[u8]) {
        let Some(chooser) = &mut self.chooser else { return };
        let Some(mut upload) = chooser.upload.take() else { return };
        let first = upload.received == 0;
        upload.received += bytes.len();
        if upload.received > upload.size {
            return self
                .handle
                .refuse(ViewerError::Invalid, "The upload is larger than was announced.");
        }
        let chunk = json!([BASE64_STANDARD.encode(bytes), first]);
        upload.on_their_way.push_back(chooser.world.post("receive", chunk));
        let sent = match upload.keep_pace().await {
            Ok(()) if upload.received < upload.size => return chooser.upload = Some(upload),
            Ok(()) => self.deliver(&upload.files).await,
            failed => failed,
        };
        if sent.is_err() {
            self.take_chooser();
            self.handle.refuse(ViewerError::Failed, "The page did not take the upload. Try again.");
        }
    }

    async fn deliver(&mut self, files: &[FileInfo]) -> Result<(), CdpError> {
        if !self.touch_page() {
            return Err(CdpError::Closed);
        }
        let Chooser { world, key, node, .. } = self.take_chooser().ok_or(CdpError::Closed)?;
        let files: Vec<_> = files.iter().map(|file| (&file.name, &file.mime, file.size)).collect();
        world.tell("expectFiles", json!([key, files])).await?;
        let mut stand_in = SetFileInputFilesParams::new(vec![NO_FILE.into()]);
        stand_in.backend_node_id = node.map(BackendNodeId::new);
        world.session.send(stand_in).await
    }

    fn offer(&mut self, chooser: Chooser) {
        self.handle.show(|shown| shown.chooser = Some(chooser.prompt.clone()));
        self.chooser = Some(chooser);
    }

    fn take_chooser(&mut self) -> Option<Chooser> {
        let chooser = self.chooser.take()?;
        self.clicked = None;
        self.handle.show(|shown| shown.chooser = None);
        Some(chooser)
    }
}

//! One answer, from its checks to what came of it.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use super::{Forms, PlacedForm, Tree, reader::Reading, requests::Following};
use crate::{
    cdp::SessionId,
    handoff::Refusal,
    lock,
    person::{input_loop::Filling, viewer_handle::Filled},
    text::one_line,
    viewer::form::{
        FormAnswer, FormReply, FormResult,
        ledger::page_changed,
        verdict::{Judge, Requests, Scene},
    },
};

const JUDGE_EVERY: Duration = Duration::from_millis(80);
const MOST_SECRETS: usize = 32;
/// Hiding a shorter one would tell more than it hides.
const SHORTEST_SECRET: usize = 3;

pub(super) struct Sending {
    form: PlacedForm,
    /// The tab's session when it began.
    tab: SessionId,
    before: Scene,
    /// Until the typing is over.
    filled: Option<Filled>,
    _following: Following,
}

impl Forms {
    /// On another connection it goes on from where it was.
    pub(super) async fn submit(
        &mut self,
        answer: &FormAnswer,
        tree: &Tree,
    ) -> Result<FormReply, Refusal> {
        let (form, before) = loop {
            let Some(sending) = &mut self.sending else {
                if let Some(reply) = self.ledger.earlier_reply(answer) {
                    return Ok(reply);
                }
                self.sending = Some(self.begin(answer, tree).await?);
                continue;
            };
            let filled = match &mut sending.filled {
                // Typing that was cut short, as by a dialog, may have sent the form.
                Some(filled) => filled.await.unwrap_or(Ok(())),
                None => Ok(()),
            };
            sending.filled = None;
            let Err(refusal) = filled else { break (sending.form.clone(), sending.before.clone()) };
            let has_moved = sending.tab != *tree.borrow().page.id();
            self.sending = None;
            self.ledger.withdraw();
            if !has_moved {
                return Err(refusal);
            }
        };
        let mut reply = self.judge(&form, before, answer.choice.is_some(), tree).await;
        reply.message = reply.message.map(|message| one_line(&self.scrub(&message)));
        self.ledger.settle(&reply);
        self.sending = None;
        Ok(reply)
    }

    /// Checks the answer against the page as it is now, and has the input loop type it.
    async fn begin(&mut self, answer: &FormAnswer, tree: &Tree) -> Result<Sending, Refusal> {
        let reading = self.read(tree, false).await;
        self.publish(reading.as_ref());
        let (Some(Reading { form: Some(form), scene, .. }), Some(offered)) =
            (reading, &self.offered)
        else {
            return Err(page_changed());
        };
        self.ledger.admit(answer, &offered.form_id)?;
        let texts = answer.texts_for(offered)?;
        let secrets = texts.iter().zip(&offered.fields).filter(|(_, field)| field.secret);
        for text in secrets.filter_map(|(text, _)| text.clone()) {
            if text.len() >= SHORTEST_SECRET {
                self.secrets.push_front(text);
                self.secrets.truncate(MOST_SECRETS);
            }
        }
        let _following = Following::begin(&self.handle, &tree.borrow().page, &form.world.session);
        self.handle.bring_to_front();
        let filled = Some(self.handle.fill(Filling::new(form.clone(), texts, answer))?);
        self.ledger.begin(answer);
        Ok(Sending {
            form,
            tab: tree.borrow().page.id().clone(),
            before: scene,
            filled,
            _following,
        })
    }

    /// Watches the page until it is clear what came of the form, and offers what is there then.
    async fn judge(
        &mut self,
        form: &PlacedForm,
        before: Scene,
        was_choice: bool,
        tree: &Tree,
    ) -> FormReply {
        let (sent, mut document) = (Instant::now(), before.document);
        let mut judge = Judge::new(before, was_choice, sent);
        let mut alert = None;
        if !form.world.session.is_connected() {
            // Nothing more will be heard of the old connection's requests.
            lock(&self.handle.forms.traffic).navigated();
        }
        loop {
            sleep(JUDGE_EVERY).await;
            if tree.borrow().blocked {
                let Some(message) = self.handle.dismiss_unseen_alert() else {
                    self.publish(None);
                    return FormReply::UNKNOWN;
                };
                alert = Some(message);
            }
            let mut reading = self.read(tree, true).await;
            if let Some(Reading { scene, form: Some(present), .. }) = &mut reading {
                scene.errors.extend(alert.clone());
                if scene.errors.is_empty() && present.identity() == form.identity() {
                    let complaint = present.world.ask::<String>("complaint", json!([])).await;
                    scene.errors.extend(complaint.ok().filter(|text| !text.is_empty()));
                }
            }
            let now = Instant::now();
            let requests = {
                let mut traffic = lock(&self.handle.forms.traffic);
                let present = tree.borrow().document;
                if std::mem::replace(&mut document, present) != present {
                    traffic.navigated();
                }
                Requests { has_asked: traffic.has_asked, is_waiting: traffic.is_waiting(sent, now) }
            };
            let scene = reading.as_ref().map(|reading| &reading.scene);
            if let Some(mut reply) = judge.saw(scene, requests, now) {
                reply.message.take_if(|_| reply.result == FormResult::Passed);
                self.publish(reading.as_ref());
                return reply;
            }
        }
    }
}

//! The takeover in which a person is asked for a login, and what is saved of it.

use std::{sync::Mutex, time::Duration};

use serde_json::Value;
use tokio::time::timeout;

use super::{
    Had, for_the_store,
    takeover::{LoginTakeover, STATE_TIME},
};
use crate::{
    browser_state::{BrowserState, Reading, Trail, page_of},
    handoff::{By, Effect, Ending, Outcome},
    keeper::Ticket,
    lifecycle::LoginStage,
    lock,
    page::standing::Standing,
    person::PersonSession,
    relay::{Attachment, CdpError},
    telemetry::METRICS,
};

/// The person is asked only after this reading, so it gets little time.
const FIRST_READING_TIME: Duration = Duration::from_secs(2);

/// How things stood before the person came.
#[derive(Default)]
struct Start {
    page: Option<String>,
    title: Option<String>,
    state: Option<BrowserState>,
}

impl LoginTakeover {
    pub(super) async fn ask(
        mut self,
        ticket: Ticket,
        person: PersonSession,
        attachment: Attachment,
    ) -> Option<Value> {
        let (registry, handoff, trail) =
            (self.registry.clone(), self.handoff.clone(), person.trail());
        drop(attachment);
        let mut start = Start::default();
        timeout(FIRST_READING_TIME, self.read_start(&mut start)).await.ok();
        drop(self.login.take_sites(start.page.as_slice()).await);
        // A new one, as a joiner's has been told of nothing while it waited.
        let attachment = match self.open_context().await {
            Ok(context) => context.into_attachment(),
            Err(_) => return self.lose_tab(),
        };
        handoff.set_login_stage(LoginStage::Asking);
        let storage_state = registry.serve_on(&handoff, person, attachment, &mut self.lease).await;
        match handoff.ending() {
            Some(Ending { outcome: Outcome::Resolved, .. }) => {
                let saved = self.save(ticket, &trail, start).await;
                if let Err(cause) = &saved {
                    METRICS.login_failed("save");
                    handoff.remark(format!("Nothing was saved: {cause}."));
                }
                handoff.set_login_stage(LoginStage::Answered { is_saved: saved.is_ok() });
            }
            // One who cancels a row means all who wait behind it. A cause says that it was replaced.
            Some(Ending { outcome: Outcome::Cancelled, by: By::Operator, cause: None, .. }) => {
                ticket.end(Outcome::Aborted).await;
            }
            ending => ticket.end(ending.map_or(Outcome::Cancelled, |one| one.outcome)).await,
        }
        registry.logins.typed.change(|vault, now| vault.finish(&handoff.id, now));
        storage_state
    }

    /// Fills in as much as there is time for.
    async fn read_start(&mut self, start: &mut Start) -> Option<()> {
        let mut context = self.open_context().await.ok()?;
        start.page = page_of(&context.address().await.ok()?);
        let Standing { address, title, .. } = context.standing().await?;
        (start.page, start.title) = (page_of(&address), Some(title));
        let mut trail = Trail::default();
        trail.shown(&address);
        let reading = context.read(&trail, self.registry.keeper.max_state_size()).await;
        start.state = Some(reading.ok()?.state);
        Some(())
    }

    async fn save(
        &mut self,
        ticket: Ticket,
        trail: &Mutex<Trail>,
        start: Start,
    ) -> anyhow::Result<()> {
        let (registry, login) = (self.registry.clone(), self.login.clone());
        let mut trail = lock(trail).clone();
        let mut had = login.take_sites(&Vec::from_iter(trail.origins())).await;
        // A person who helps with one step, or one site, must not cost the login the others.
        for origin in had.iter().flat_map(|had| &had.landmarks.origins) {
            trail.shown(origin);
        }
        for origin in registry.logins.typed.shield().origins_typed_at(&login.context) {
            trail.typed_at(origin);
        }
        let reading = timeout(STATE_TIME, self.read_end(trail, start)).await;
        let Reading { mut state, has_locked_key } = reading.map_err(|_| CdpError::Timeout)??;
        let had_secret = registry.logins.remove_secrets(&mut state, &login.context);
        let version = ticket.save(for_the_store(&state)).await?;

        let (who, is_verified) = self.handoff.status().who();
        registry.note(self.activity(Effect::Saved).by(who, is_verified));
        let left_out = match (had_secret, has_locked_key) {
            (true, _) => ", without a typed secret that the site had stored",
            (_, true) => ", without a key that the site has locked to this browser",
            _ => "",
        };
        self.handoff.remark(format!("The sign-in was saved as {}{left_out}.", login.name));
        let had = had.insert(Had::new(version, &state));
        registry.start_write_back(&login, had, &state, self.place()).await;
        Ok(())
    }

    async fn is_saved(&self) -> bool {
        matches!(self.registry.keeper.fetch(&self.login.name).await, Ok(Some(_)))
    }

    /// Also if none are saved.
    async fn has_saved_cookies(&self, state: &BrowserState) -> bool {
        let Ok(Some(saved)) = self.registry.keeper.fetch(&self.login.name).await else {
            return true;
        };
        let Ok(saved) = BrowserState::from_bytes(&saved.state.bytes) else { return true };
        BrowserState { origins: Vec::new(), ..saved }.adds_nothing_to(state)
    }

    async fn read_end(&mut self, mut trail: Trail, start: Start) -> anyhow::Result<Reading> {
        let mut context = self.open_context().await?;
        let page = context.standing().await;
        if let Some(page) = &page {
            trail.shown(&page.address);
        }
        let mut reading = context.read(&trail, self.registry.keeper.max_state_size()).await?;
        let state = &mut reading.state;
        anyhow::ensure!(!state.is_empty(), "the site has stored nothing in the browser");
        if let Some(page) = &page {
            let is_unchanged = start.state.is_some_and(|before| state.adds_nothing_to(&before));
            let has_stayed =
                (&start.page, start.title.as_ref()) == (&page_of(&page.address), Some(&page.title));
            // A failed try changes cookies too. It must not cost others a state that may be good.
            let has_failed =
                page.asks_for_password || (has_stayed && self.handoff.options.is_new_sign_in);
            if page.looks_signed_out() && (is_unchanged || (has_failed && self.is_saved().await)) {
                anyhow::bail!("the page is still signed out");
            }
            if is_unchanged && has_stayed && !page.offers_sign_out {
                anyhow::ensure!(
                    self.has_saved_cookies(state).await,
                    "nothing changed, and this browser has lost the saved session"
                );
            }
        }
        state.landmarks.first_page = start.page;
        if let Some(page) = page {
            (state.landmarks.last_page, state.landmarks.last_title) =
                (page_of(&page.address), page.title);
        }
        Ok(reading)
    }
}

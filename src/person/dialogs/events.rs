//! Reads the events that open and close dialogs.

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    AuthChallengeResponse, AuthChallengeResponseResponse as AuthAnswer, ContinueWithAuthParams,
};
use serde::Deserialize;

use super::{Asker, Dialogs, OpenDialog};
use crate::{
    cdp::TargetId,
    handoff::origin,
    relay::{Event, Session},
    viewer::{Account, Ask},
};

/// Further sign-ins are cancelled.
const MOST_OPEN: usize = 256;
const MOST_ACCOUNTS: usize = 32;
const MOST_CHARS: usize = 4096;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    url: String,
    message: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    default_prompt: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthRequired {
    request_id: String,
    auth_challenge: Challenge,
}

#[derive(Deserialize)]
struct Challenge {
    source: Option<String>,
    origin: String,
    realm: String,
}

/// `FedCm.dialogShown`, and with only its id `FedCm.dialogClosed`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ChooserEvent {
    dialog_id: String,
    dialog_type: String,
    accounts: Vec<OfferedAccount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OfferedAccount {
    name: String,
    email: String,
    idp_config_url: String,
}

fn cut(text: &str) -> String {
    text.chars().take(MOST_CHARS).collect()
}

impl Dialogs {
    /// Takes a dialog's opening or closing, or a `Fetch.authRequired`, that came on `session`.
    pub fn follow(
        &mut self,
        tab: &TargetId,
        session: Session,
        event: &Event,
        on_agents_session: bool,
    ) {
        if let Some(required) = event.parse() {
            return self.sign_in_required(tab, session, required, on_agents_session);
        }
        match (on_agents_session, self.heard.contains(tab)) {
            (true, true) => return,
            (false, false) => self.heard.push(tab.clone()),
            _ => {}
        }
        let old = self.open.iter().position(|open| open.tab == *tab && open.asker == Asker::Script);
        let old = old.map(|place| self.open.remove(place));
        let Some(Opening { url, message, kind, default_prompt }) = event.parse() else { return };
        let ask = match (kind.as_str(), cut(&message)) {
            ("confirm", message) => Ask::Confirm { message },
            ("prompt", message) => Ask::Prompt { message, value: cut(&default_prompt) },
            ("beforeunload", _) => Ask::Beforeunload,
            (_, message) => Ask::Alert { message },
        };
        // The same dialog from another session keeps its id, which the viewer may already have.
        if let Some(old) = old.filter(|old| old.prompt.ask == ask) {
            return self.open.insert(0, OpenDialog { session, on_agents_session, ..old });
        }
        let (prompt, tab) = (self.handle.prompt(origin(&url), ask), tab.clone());
        self.open.push(OpenDialog {
            prompt,
            tab,
            session,
            on_agents_session,
            asker: Asker::Script,
        });
    }

    fn sign_in_required(
        &mut self,
        tab: &TargetId,
        session: Session,
        required: AuthRequired,
        on_agents_session: bool,
    ) {
        let AuthRequired { request_id: request, auth_challenge: challenge } = required;
        // A proxy's password is the operator's or the agent's to give.
        let is_proxy = challenge.source.as_deref() == Some("Proxy");
        if is_proxy || self.open.len() >= MOST_OPEN {
            let answer = if is_proxy { AuthAnswer::Default } else { AuthAnswer::CancelAuth };
            let answer = AuthChallengeResponse::new(answer);
            return session.send_and_forget(ContinueWithAuthParams::new(request, answer));
        }
        let realm = cut(&challenge.realm);
        let ask = Ask::Auth { realm: realm.clone(), refused: self.tried.contains(&request) };
        let (prompt, tab) = (self.handle.prompt(origin(&challenge.origin), ask), tab.clone());
        let asker = Asker::Server { request, realm };
        self.open.push(OpenDialog { prompt, tab, session, on_agents_session, asker });
    }

    /// Takes a `FedCm` event of the tab at `url`.
    pub fn follow_chooser(&mut self, tab: &TargetId, url: &str, session: Session, event: &Event) {
        let ChooserEvent { dialog_id, dialog_type, accounts } = event.parse().unwrap_or_default();
        let asker = Asker::AccountChooser { dialog: dialog_id };
        self.open.retain(|open| open.asker != asker);
        // The browser's note that it is signing someone in again goes by itself.
        if event.method == "FedCm.dialogClosed" || dialog_type == "AutoReauthn" {
            return;
        }
        let offered = accounts.iter().filter(|_| dialog_type == "AccountChooser");
        let describe = |account: &OfferedAccount| Account {
            name: cut(&account.name),
            email: cut(&account.email),
            provider: origin(&account.idp_config_url),
        };
        let ask = Ask::Accounts { accounts: offered.take(MOST_ACCOUNTS).map(describe).collect() };
        let (prompt, tab) = (self.handle.prompt(origin(url), ask), tab.clone());
        self.open.push(OpenDialog { prompt, tab, session, on_agents_session: false, asker });
    }
}

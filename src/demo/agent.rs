//! The demo's agent. It knows the password but not the second factor, and asks a person for that.
//! It spends money without asking, which a rule stops.

use std::time::Duration;

use anyhow::{Result, ensure};
use chromiumoxide_cdp::cdp::browser_protocol::emulation::SetDeviceMetricsOverrideParams;
use serde_json::{Value, json};

use super::{site::EMAIL, tab::DemoTab};
use crate::{
    handoff::{HandoffId, Outcome, Record, ask::blocks::BlockReport},
    text::spelled_out,
};

/// A person may hand back while the page that they sent off is still loading.
const SETTLE_TIME: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct DemoAgent<F> {
    tab: DemoTab,
    site: String,
    /// Tells the person what to do, for as long as the handoff is pending.
    prompt: F,
}

fn say(text: impl std::fmt::Display) {
    super::print(format_args!("agent: {text}"));
}

impl<F: AsyncFn(HandoffId)> DemoAgent<F> {
    pub async fn sign_in(cdp: &str, site: String, password: &str, prompt: F) -> Result<Self> {
        let mut tab = DemoTab::open(cdp).await?;
        say(format_args!("Signing in to Example Bank as {EMAIL}."));
        tab.goto(&site).await?;
        tab.fill("#email", EMAIL).await?;
        tab.fill("#password", password).await?;
        tab.click("button").await?;
        tab.text("#code, #balance").await?;
        Ok(Self { tab, site, prompt })
    }

    /// Returns whether it got past the wall.
    pub async fn read_balance(&mut self) -> Result<bool> {
        let mut reason = "Example Bank wants the 6-digit code from your authenticator";
        say("The bank wants a 2FA code, and I have none. Asking a person.");
        loop {
            if self.ask(json!({ "reason": reason })).await? != Outcome::Resolved {
                return Ok(false);
            }
            if self.tab.shows("#balance", SETTLE_TIME).await? {
                break;
            }
            reason = "The bank still wants its code. Type it into the page, then hand back";
            say("The wall is still there. Asking again.");
        }
        if let Some(post) = self.tab.last_post.take() {
            say(format_args!("The form that you sent reached me as \"{post}\"."));
        }
        say(format_args!("I am signed in. The balance is {}.", self.tab.text("#balance").await?));
        Ok(true)
    }

    /// Returns whether it got an answer.
    pub async fn pay_invoice(&mut self) -> Result<bool> {
        say(format_args!("The balance is {}.", self.tab.text("#balance").await?));
        // An approval shows the whole viewport, and a small one can be read on a phone.
        self.tab.send(SetDeviceMetricsOverrideParams::new(440, 480, 0.0, false)).await?;
        self.tab.click("a").await?;
        let (amount, payee) = (self.tab.text("#amount").await?, self.tab.text("#payee").await?);
        say(format_args!("An invoice for {amount} from {payee} is due. I pay it, and ask nobody."));
        self.tab.click("button").await?;
        while !self.tab.shows("#status", Duration::ZERO).await? {
            let news = self.tab.send_named("Handoff.blocks", json!({})).await?;
            let Some(ruling) = serde_json::from_value::<BlockReport>(news)?.blocked.pop() else {
                tokio::time::sleep(LOOK_EVERY).await;
                continue;
            };
            say(format_args!("I am told: {}", spelled_out(&ruling.summary)));
            if ruling.outcome != Outcome::Denied {
                return Ok(false);
            }
            self.tab.goto(&format!("{}account", self.site)).await?;
        }
        let (status, balance) = (self.tab.text("#status").await?, self.tab.text("#balance").await?);
        say(format_args!("The invoice is {}. The balance is {balance}.", status.to_lowercase()));
        Ok(true)
    }

    async fn ask(&mut self, options: Value) -> Result<Outcome> {
        let raised: Record =
            serde_json::from_value(self.tab.send_named("Handoff.raise", options).await?)?;
        let prompt = async {
            (self.prompt)(raised.handoff_id).await;
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = self.tab.send_named("Handoff.wait", json!({})) => ended?,
            never = prompt => never,
        };
        let Record { outcome, summary, note, .. } = serde_json::from_value(ended)?;
        ensure!(outcome != Outcome::Disconnected, "the browser has gone");
        super::print("");
        say(format_args!("The handoff ended as {outcome}: {summary}"));
        if let Some(note) = note {
            // Quoted and escaped, so that it cannot steer the terminal.
            say(format_args!("The person's note is {note:?}."));
        }
        Ok(outcome)
    }
}

//! The calls that agents and operators make, written once for CDP and for HTTP on both ports.

pub mod headers;
pub mod http;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    handoff::{
        Code, Ending, HandoffId, Options, Outcome, Refusal, Via,
        options::{Fields, TabChoice},
    },
    lifecycle::Handoff,
    registry::{Caller, Proof, Raise, Registry, TabHint},
    relay::{Attachment, CdpError},
};

/// One caller's view of the registry.
#[derive(Clone)]
pub struct Api {
    pub registry: Arc<Registry>,
    pub caller: Caller,
    pub from: TabHint,
    /// What a call without a `handoffId` means.
    pub latest: Option<HandoffId>,
}

impl Api {
    pub fn new(registry: Arc<Registry>, caller: Caller) -> Self {
        let connection =
            if let Caller::Cdp(connection) = &caller { Some(connection.clone()) } else { None };
        Self { registry, caller, from: TabHint { connection, page: None }, latest: None }
    }

    pub async fn raise(&self, mut fields: Fields) -> Result<Arc<Handoff>, Refusal> {
        let mut from = self.from.clone();
        let via = match self.caller {
            Caller::Operator => Via::Operator,
            Caller::Http => Via::Http,
            Caller::Cdp(_) => Via::Sentinel,
        };
        if via == Via::Operator
            && let Some(id) = fields.take::<String>("agentId", "a string")?
        {
            let agent = self.registry.agents().into_iter().find(|agent| agent.id == id.trim());
            from.connection = Some(agent.ok_or_else(|| {
                Code::NoSuchTab.because("no agent with that agentId is connected")
            })?);
        }
        let mut options = Options::parse(fields, &self.registry.limits)?;
        if let (Via::Operator, Some(agent), None) = (via, &from.connection, &options.tab.target_id)
        {
            let tab = self.registry.tab_of(agent, options.tab.page_url.as_deref()).await?;
            options.tab.target_id = Some(tab);
        }
        let raised = self.registry.raise(Raise::new(options, via, from)).await?;
        crate::auto::resume(&self.registry, &raised).await;
        Ok(raised.handoff)
    }

    pub async fn wait(&self, mut fields: Fields) -> Result<Value, Refusal> {
        let most = fields.millis("maxWaitMs")?;
        let (id, proof) = self.named(fields)?;
        if let Ok(handoff) = self.registry.get(&id) {
            handoff.wait(most).await;
        }
        Ok(self.registry.show(self.registry.snapshot(&id)?, &self.caller, proof))
    }

    /// Cancelling one that has ended changes nothing.
    pub async fn cancel(&self, fields: Fields) -> Result<Value, Refusal> {
        let (id, proof) = self.named(fields)?;
        let caller = self.caller.owner();
        self.registry.snapshot(&id)?.terms.check_cancel(caller)?;
        if let Ok(handoff) = self.registry.get(&id) {
            handoff.end(Ending::new(Outcome::Cancelled, caller.into())).await;
        }
        Ok(self.registry.show(self.registry.snapshot(&id)?, &self.caller, proof))
    }

    pub fn list(&self, fields: Fields) -> Result<Value, Refusal> {
        fields.finish()?;
        let pending = self.registry.pending();
        Ok(
            json!({"handoffs": pending.iter().map(|handoff| self.show(handoff, Proof::None)).collect::<Vec<_>>()}),
        )
    }

    pub async fn detect(&self, fields: Fields) -> Result<Value, Refusal> {
        self.inspect_tab(fields, crate::page::walls::detect).await
    }

    pub async fn scan_qr(&self, fields: Fields) -> Result<Value, Refusal> {
        self.inspect_tab(fields, async |tab| {
            Ok(json!({"codes": crate::person::scan_qr(tab).await?}))
        })
        .await
    }

    /// Reads something from a tab, unless a person has it before or after.
    pub async fn inspect_tab(
        &self,
        mut fields: Fields,
        read: impl AsyncFnOnce(&mut Attachment) -> Result<Value, CdpError>,
    ) -> Result<Value, Refusal> {
        let choice = TabChoice::take(&mut fields)?;
        fields.finish()?;
        let mut tab = self.registry.open_tab(&self.from, &choice).await?;
        self.registry.refuse_if_paused(&tab.context)?;
        let seen = read(&mut tab.attachment).await?;
        self.registry.refuse_if_paused(&tab.context)?;
        Ok(self.registry.scrub_value(&seen))
    }

    pub fn show(&self, handoff: &Handoff, proof: Proof) -> Value {
        match self.registry.snapshot(&handoff.id) {
            Ok(snapshot) => self.registry.show(snapshot, &self.caller, proof),
            Err(_) => json!(handoff.record()),
        }
    }

    fn named(&self, mut fields: Fields) -> Result<(HandoffId, Proof), Refusal> {
        let given = fields.take::<String>("handoffId", "a string")?;
        fields.finish()?;
        let id =
            given.map(|id| HandoffId(id.trim().to_lowercase())).or_else(|| self.latest.clone());
        id.map(|id| self.registry.resolve(id)).ok_or_else(|| {
            Code::UnknownHandoff.because("this connection has raised no handoff; give a handoffId")
        })
    }
}

//! The calls that agents and operators make, written once for CDP and for HTTP on both ports.

pub mod headers;
pub mod http;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    handoff::{
        Code, Ending, HandoffId, Labels, Options, Outcome, Refusal, Via,
        ask::blocks::Sender,
        options::{Fields, TabChoice},
    },
    lifecycle::Handoff,
    policy::{Operator, Role},
    registry::{Caller, Proof, Raise, Registry, Snapshot, TabHint},
    relay::{Attachment, CdpError},
};

/// One caller's view of the registry.
#[derive(Clone)]
pub struct Api {
    pub registry: Arc<Registry>,
    pub caller: Caller,
    /// Whose role and scope limit what [`Caller::Operator`] may raise and read.
    pub operator: Option<Operator>,
    pub from: TabHint,
    /// What a call without a `handoffId` means.
    pub latest: Option<HandoffId>,
}

impl Api {
    pub fn new(registry: Arc<Registry>, caller: Caller) -> Self {
        let connection =
            if let Caller::Cdp(connection) = &caller { Some(connection.clone()) } else { None };
        Self {
            registry,
            caller,
            operator: None,
            from: TabHint { connection, page: None },
            latest: None,
        }
    }

    pub async fn raise(&self, mut fields: Fields) -> Result<Arc<Handoff>, Refusal> {
        if let Some(operator) = &self.operator {
            check_raise(operator, &self.registry.feed.scope, &fields)?;
        }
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
            from.connection = Some(agent.ok_or_else(Refusal::unknown_agent)?);
        }
        let mut options = Options::parse(fields, &self.registry.limits)?;
        if let (Via::Operator, Some(agent), None) = (via, &from.connection, &options.tab.target_id)
        {
            let tab = self.registry.tab_of(agent, options.tab.page_url.as_deref()).await?;
            options.tab.target_id = Some(tab);
        }
        let operator = self.operator_name().map(Into::into);
        let raised =
            self.registry.raise(Raise { operator, ..Raise::new(options, via, from) }).await?;
        crate::auto::resume(&self.registry, &raised).await;
        Ok(raised.handoff)
    }

    pub async fn wait(&self, mut fields: Fields) -> Result<Value, Refusal> {
        let most = fields.millis("maxWaitMs")?;
        let (id, proof) = self.named(fields)?;
        if let Ok(handoff) = self.registry.get(&id) {
            handoff.wait(most).await;
        }
        Ok(self.show_snapshot(self.registry.snapshot(&id)?, proof))
    }

    /// Cancelling one that has ended changes nothing.
    pub async fn cancel(&self, fields: Fields) -> Result<Value, Refusal> {
        let (id, proof) = self.named(fields)?;
        let caller = self.caller.owner();
        self.registry.snapshot(&id)?.terms.check_cancel(caller)?;
        if let Ok(handoff) = self.registry.get(&id) {
            let ending = Ending::new(Outcome::Cancelled, caller.into());
            handoff.end(ending.named(self.operator_name())).await;
        }
        Ok(self.show_snapshot(self.registry.snapshot(&id)?, proof))
    }

    pub fn list(&self, fields: Fields) -> Result<Value, Refusal> {
        fields.finish()?;
        let mut pending = self.registry.pending();
        pending.retain(|_| self.may(Role::Watcher));
        Ok(
            json!({"handoffs": pending.iter().map(|handoff| self.show(handoff, Proof::None)).collect::<Vec<_>>()}),
        )
    }

    pub async fn blocks(&self, mut fields: Fields) -> Result<Value, Refusal> {
        const CURSOR: &str = "the cursor of an earlier answer";
        let most = fields.millis("maxWaitMs")?.unwrap_or_default();
        let cursor = fields.take::<String>("cursor", CURSOR)?.map_or(Ok(0), |it| it.trim().parse());
        let cursor =
            cursor.map_err(|_| Code::InvalidOption.because(format!("cursor must be {CURSOR}")))?;
        fields.finish()?;
        let agent = self.from.connection.as_ref().map(|connection| connection.id.clone());
        let reader = Sender { agent, tab: self.from.page.clone() };
        Ok(json!(self.registry.blocks(&reader, cursor, most).await))
    }

    pub async fn detect(&self, fields: Fields) -> Result<Value, Refusal> {
        let policy = self.registry.policy.clone();
        self.inspect_tab(fields, async |tab| crate::page::walls::detect(tab, policy).await).await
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
        if !matches!(self.caller, Caller::Operator) {
            self.registry.refuse_if_stopped(&tab.context)?;
        }
        self.registry.refuse_if_paused(&tab.context)?;
        let seen = read(&mut tab.attachment).await?;
        self.registry.refuse_if_paused(&tab.context)?;
        Ok(self.registry.scrub_value(&seen))
    }

    pub fn show(&self, handoff: &Handoff, proof: Proof) -> Value {
        match self.registry.snapshot(&handoff.id) {
            Ok(snapshot) => self.show_snapshot(snapshot, proof),
            Err(_) => json!(handoff.record()),
        }
    }

    fn show_snapshot(&self, mut snapshot: Snapshot, proof: Proof) -> Value {
        if !self.may(Role::Admin) {
            snapshot.storage_state = None;
        }
        if !self.may(Role::Responder) {
            snapshot.entry.record.url = None;
        }
        self.registry.show(snapshot, &self.caller, proof)
    }

    /// An agent has no role to lack.
    fn may(&self, role: Role) -> bool {
        self.operator.as_ref().is_none_or(|operator| operator.may(role, &self.registry.feed.scope))
    }

    fn operator_name(&self) -> Option<&str> {
        self.operator.as_ref()?.name()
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

/// Whether an operator may raise this on a sidecar of that scope. Taking a browser's cookies, or
/// saving them as a login, is for admins.
pub fn check_raise(operator: &Operator, scope: &Labels, fields: &Fields) -> Result<(), Refusal> {
    let is_given =
        |name| !matches!(fields.0.get(name), None | Some(Value::Null | Value::Bool(false)));
    let takes_cookies = is_given("storageState") || is_given("login");
    let role = if takes_cookies { Role::Admin } else { Role::Responder };
    operator.check(role, scope, Refusal::unknown_agent())
}

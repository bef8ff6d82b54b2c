//! Asks `probe.js` questions, in an isolated world of any frame of a tab.
//!
//! Nothing here runs in a page's main world or enables the Runtime domain, so a page cannot tell.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::{
    browser_protocol::{
        dom::{BackendNodeId, DescribeNodeParams, ResolveNodeParams},
        page::CreateIsolatedWorldParams,
    },
    js_protocol::runtime::{
        CallArgument, CallFunctionOnParams, EvaluateParams, ExecutionContextId,
        ReleaseObjectParams, RemoteObjectId,
    },
};
use futures_util::future::join_all;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::relay::{CdpError, Session};

/// Chromium gives every session the same world, so the probe may be there already, with what it
/// has learnt of the page.
const SCRIPT: &str = concat!(
    "if (!globalThis.handback?.ask) {",
    include_str!("probe.js"),
    include_str!("words.js"),
    include_str!("fields.js"),
    include_str!("entries.js"),
    include_str!("choosers.js"),
    include_str!("clipboard.js"),
    include_str!("walls.js"),
    include_str!("standing.js"),
    include_str!("forms/sight.js"),
    include_str!("forms/controls.js"),
    include_str!("forms/messages.js"),
    include_str!("forms/read.js"),
    include_str!("forms/fill.js"),
    "} handback",
);
/// Closed shadow roots nested deeper than this are not entered.
const MOST_ROUNDS: usize = 8;

/// Names an element within one [`World`].
pub type ElementKey = u32;

/// The probe in one frame's present document.
#[derive(Clone)]
pub struct World {
    pub session: Session,
    context: ExecutionContextId,
    probe: RemoteObjectId,
}

#[derive(Deserialize)]
struct ProbeReply {
    value: Value,
    wanted: Vec<ElementKey>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ObjectReply {
    #[serde(alias = "object")]
    result: RemoteObject,
    exception_details: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RemoteObject {
    object_id: Option<RemoteObjectId>,
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    backend_node_id: i64,
    frame_id: Option<String>,
    shadow_root_type: Option<String>,
    #[serde(default)]
    shadow_roots: Vec<Node>,
}

impl World {
    async fn open(session: &Session, frame: &str) -> Result<Self, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct NewWorld {
            execution_context_id: ExecutionContextId,
        }
        let mut create = CreateIsolatedWorldParams::new(frame.to_owned());
        create.world_name = Some(crate::cdp::WORLD_NAME.into());
        let NewWorld { execution_context_id: context } = session.call(create).await?;
        let mut script = EvaluateParams::new(SCRIPT);
        (script.context_id, script.silent) = (Some(context), Some(true));
        let probe = session.call::<ObjectReply, _>(script).await?.id()?;
        Ok(Self { session: session.clone(), context, probe })
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        question: &str,
        args: Value,
    ) -> Result<T, CdpError> {
        let args = vec![by_value(question), by_value(args)];
        let mut rounds = 0;
        loop {
            let answer: ProbeReply = self.invoke("ask", args.clone(), true).await?.value()?;
            rounds += 1;
            if answer.wanted.is_empty() || rounds == MOST_ROUNDS {
                return read(answer.value);
            }
            join_all(answer.wanted.iter().map(|key| self.look_inside(*key))).await;
        }
    }

    /// An effect that needs no look into a frame or a shadow root. It is sent at once, so several
    /// can be on their way, in order.
    pub fn post(&self, order: &str, args: Value) -> JoinHandle<Result<(), CdpError>> {
        let call = self.method("ask", vec![by_value(order), by_value(args)], true);
        let reply = self.session.call::<ObjectReply, _>(call);
        tokio::spawn(async move { reply.await?.object().map(drop) })
    }

    /// Asks as though the person had just clicked, which the clipboard requires.
    pub async fn ask_with_gesture<T: DeserializeOwned>(
        &self,
        question: &str,
        args: Value,
    ) -> Result<T, CdpError> {
        let mut call = self.method("ask", vec![by_value(question), by_value(args)], true);
        call.user_gesture = Some(true);
        read(self.session.call::<ObjectReply, _>(call).await?.value::<ProbeReply>()?.value)
    }

    /// Asks for an effect alone.
    pub async fn tell(&self, order: &str, args: Value) -> Result<(), CdpError> {
        self.ask::<IgnoredAny>(order, args).await.map(drop)
    }

    /// Waits until the page has done what it had put off to its next animation frames.
    pub async fn drawn(&self) {
        let mut call = self.method("drawn", Vec::new(), true);
        call.await_promise = Some(true);
        self.session.send(call).await.ok();
    }

    pub async fn key_of(&self, backend_node: i64) -> Result<ElementKey, CdpError> {
        self.invoke("keyOf", vec![self.resolve(backend_node).await?], true).await?.value()
    }

    pub async fn backend_node(&self, key: ElementKey) -> Result<i64, CdpError> {
        Ok(self.describe(key).await?.backend_node_id)
    }

    /// Tells the probe of the frame or the closed shadow root in an element.
    async fn look_inside(&self, key: ElementKey) -> Result<(), CdpError> {
        let node = self.describe(key).await?;
        let root = match node.shadow_roots.first() {
            Some(root) if root.shadow_root_type.as_deref() == Some("closed") => {
                self.resolve(root.backend_node_id).await?
            }
            _ => CallArgument::default(),
        };
        self.invoke("learn", vec![by_value(key), by_value(node.frame_id), root], true)
            .await
            .map(drop)
    }

    async fn describe(&self, key: ElementKey) -> Result<Node, CdpError> {
        #[derive(Deserialize)]
        struct Described {
            node: Node,
        }
        let element = self.invoke("elementOf", vec![by_value(key)], false).await?.id()?;
        let describe = DescribeNodeParams::builder().object_id(element.clone());
        let described = self.session.call::<Described, _>(describe.depth(0).pierce(true).build());
        self.session.send_and_forget(ReleaseObjectParams::new(element));
        Ok(described.await?.node)
    }

    async fn resolve(&self, backend_node: i64) -> Result<CallArgument, CdpError> {
        let node = ResolveNodeParams::builder().backend_node_id(BackendNodeId::new(backend_node));
        let node = node.execution_context_id(self.context).build();
        let object = self.session.call::<ObjectReply, _>(node).await?.id()?;
        Ok(CallArgument::builder().object_id(object).build())
    }

    async fn invoke(
        &self,
        method: &str,
        args: Vec<CallArgument>,
        by_value: bool,
    ) -> Result<ObjectReply, CdpError> {
        self.session.call(self.method(method, args, by_value)).await
    }

    fn method(
        &self,
        method: &str,
        args: Vec<CallArgument>,
        by_value: bool,
    ) -> CallFunctionOnParams {
        let function = format!("function (...args) {{ return this.{method}(...args) }}");
        CallFunctionOnParams {
            object_id: Some(self.probe.clone()),
            arguments: Some(args),
            return_by_value: Some(by_value),
            silent: Some(true),
            ..CallFunctionOnParams::new(function)
        }
    }
}

impl ObjectReply {
    fn object(self) -> Result<RemoteObject, CdpError> {
        match self.exception_details {
            // The exception's own text could quote the page.
            Some(_) => Err(CdpError::Browser("the probe threw an exception".into())),
            None => Ok(self.result),
        }
    }

    fn id(self) -> Result<RemoteObjectId, CdpError> {
        self.object()?.object_id.ok_or(CdpError::Unreadable)
    }

    fn value<T: DeserializeOwned>(self) -> Result<T, CdpError> {
        read(self.object()?.value)
    }
}

fn by_value(value: impl Into<Value>) -> CallArgument {
    CallArgument::builder().value(value).build()
}

fn read<T: DeserializeOwned>(value: Value) -> Result<T, CdpError> {
    serde_json::from_value(value).map_err(|_| CdpError::Unreadable)
}

/// The worlds opened so far, by frame id.
#[derive(Default)]
pub struct Worlds(HashMap<String, World>);

impl Worlds {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = &World> {
        self.0.values()
    }

    /// Asks in `frame`, which `session` carries. A world that has gone with its document is replaced.
    pub async fn ask<T: DeserializeOwned>(
        &mut self,
        (session, frame): (&Session, &str),
        question: &str,
        args: Value,
    ) -> Result<(World, T), CdpError> {
        if let Some(world) = self.0.get(frame).filter(|world| world.session.id() == session.id()) {
            match world.ask(question, args.clone()).await {
                Err(CdpError::Browser(_)) => {}
                answer => return Ok((world.clone(), answer?)),
            }
        }
        let world = self.open(session, frame).await?;
        let answer = world.ask(question, args).await?;
        Ok((world, answer))
    }

    pub async fn open(&mut self, session: &Session, frame: &str) -> Result<World, CdpError> {
        const MOST_WORLDS: usize = 256;
        if self.0.len() >= MOST_WORLDS {
            self.forget();
        }
        let world = World::open(session, frame).await?;
        self.0.insert(frame.into(), world.clone());
        Ok(world)
    }
}

//! Asks `probe.js` questions, in an isolated world of any frame of a tab.
//!
//! Nothing here runs in a page's main world or enables the Runtime domain, so a page cannot tell.

use std::collections::HashMap;

use futures_util::future::join_all;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use crate::relay::{CdpError, Session};

const SCRIPT: &str = concat!(include_str!("probe.js"), include_str!("walls.js"));
/// Closed shadow roots nested deeper than this are not entered.
const MOST_ROUNDS: usize = 8;

/// Names an element within one [`World`].
pub type ElementKey = u32;

/// The probe in one frame's present document.
#[derive(Clone)]
pub struct World {
    pub session: Session,
    context: i64,
    probe: String,
}

#[derive(Deserialize)]
struct ProbeReply {
    value: Value,
    wanted: Vec<ElementKey>,
}

impl World {
    async fn open(session: &Session, frame: &str) -> Result<Self, CdpError> {
        let world = json!({"frameId": frame, "worldName": crate::cdp::WORLD_NAME});
        let world: Value = session.call_untyped("Page.createIsolatedWorld", world).await?;
        let context = world["executionContextId"].as_i64().ok_or(CdpError::Unreadable)?;
        let script = json!({"expression": SCRIPT, "contextId": context, "silent": true});
        let probe =
            object_id(&result_of(session.call_untyped("Runtime.evaluate", script).await?)?)?;
        Ok(Self { session: session.clone(), context, probe })
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        question: &str,
        args: Value,
    ) -> Result<T, CdpError> {
        let args = json!([{"value": question}, {"value": args}]);
        let mut rounds = 0;
        loop {
            let answer: ProbeReply =
                read(self.invoke("ask", args.clone(), true).await?["value"].take())?;
            rounds += 1;
            if answer.wanted.is_empty() || rounds == MOST_ROUNDS {
                return read(answer.value);
            }
            join_all(answer.wanted.iter().map(|key| self.look_inside(*key))).await;
        }
    }

    /// Asks for an effect alone.
    pub async fn tell(&self, order: &str, args: Value) -> Result<(), CdpError> {
        self.ask::<IgnoredAny>(order, args).await.map(drop)
    }

    pub async fn key_of(&self, backend_node: i64) -> Result<ElementKey, CdpError> {
        let args = json!([{"objectId": self.resolve(backend_node).await?}]);
        read(self.invoke("keyOf", args, true).await?["value"].take())
    }

    /// Tells the probe of the frame or the closed shadow root in an element.
    async fn look_inside(&self, key: ElementKey) -> Result<(), CdpError> {
        let element = object_id(&self.invoke("elementOf", json!([{"value": key}]), false).await?)?;
        let element = json!({"objectId": element, "depth": 0, "pierce": true});
        let described = self.session.call_untyped::<Value>("DOM.describeNode", element.clone());
        drop(self.session.call_untyped::<Value>(
            "Runtime.releaseObject",
            json!({"objectId": element["objectId"]}),
        ));
        let node = described.await?["node"].take();
        let root = &node["shadowRoots"][0];
        let root = match root["backendNodeId"].as_i64() {
            Some(id) if root["shadowRootType"] == "closed" => {
                json!({"objectId": self.resolve(id).await?})
            }
            _ => json!({}),
        };
        let args = json!([{"value": key}, {"value": node["frameId"]}, root]);
        self.invoke("learn", args, true).await.map(drop)
    }

    async fn resolve(&self, backend_node: i64) -> Result<String, CdpError> {
        let node = json!({"backendNodeId": backend_node, "executionContextId": self.context});
        object_id(&self.session.call_untyped::<Value>("DOM.resolveNode", node).await?["object"])
    }

    async fn invoke(&self, method: &str, args: Value, by_value: bool) -> Result<Value, CdpError> {
        let call = json!({
            "objectId": self.probe,
            "functionDeclaration": format!("function (...args) {{ return this.{method}(...args) }}"),
            "arguments": args,
            "returnByValue": by_value,
            "silent": true,
        });
        result_of(self.session.call_untyped("Runtime.callFunctionOn", call).await?)
    }
}

fn result_of(mut reply: Value) -> Result<Value, CdpError> {
    match reply.get("exceptionDetails") {
        // The exception's own text could quote the page.
        Some(_) => Err(CdpError::Browser("the probe threw an exception".into())),
        None => reply.get_mut("result").map(Value::take).ok_or(CdpError::Unreadable),
    }
}

fn object_id(object: &Value) -> Result<String, CdpError> {
    object["objectId"].as_str().map(str::to_owned).ok_or(CdpError::Unreadable)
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

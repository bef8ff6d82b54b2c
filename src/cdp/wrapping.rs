//! Commands for sessions that are not flat. Such a command travels as text in
//! `Target.sendMessageToTarget`, and its reply in the event `Target.receivedMessageFromTarget`.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    SessionId, TargetId, decode,
    envelope::{self, Command},
    sessions::Sessions,
};

pub const SEND: &str = "Target.sendMessageToTarget";
/// Layers that are looked into.
pub const MAX_WRAPPING: usize = 4;

/// The parameters of both the command and the event.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Wrapper {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<SessionId>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_id: Option<TargetId>,
}

impl Wrapper {
    pub fn of(method: &str, params: &str) -> Option<Self> {
        if method != SEND {
            return None;
        }
        decode(params).ok()
    }
}

/// The layers round one command, outermost first, for answering it as the browser would.
#[derive(Debug, Clone, Default)]
pub struct Wrapping(Vec<Layer>);

#[derive(Debug, Clone)]
struct Layer {
    id: i32,
    sent_on: SessionId,
    wrapper: Wrapper,
}

impl Wrapping {
    /// Also returns the text of the innermost command.
    pub fn of(command: &Command, sessions: &Sessions) -> Option<(Self, String)> {
        let (mut layer, mut inner) = Layer::of(command)?;
        let Wrapper { session_id, target_id, .. } = &mut layer.wrapper;
        let found = sessions.iter().find(|(id, node)| match &session_id {
            Some(named) => *id == named,
            None => Some(&node.target) == target_id.as_ref() && node.parent == layer.sent_on,
        });
        (*session_id, *target_id) =
            found.map(|(id, node)| (id.clone(), node.target.clone())).unzip();
        let mut layers = vec![layer];
        while layers.len() < MAX_WRAPPING
            && let Some((layer, text)) = Command::parse(&inner).ok().as_ref().and_then(Layer::of)
        {
            layers.push(layer);
            inner = text;
        }
        Some((Self(layers), inner))
    }

    /// The session that the outermost layer is for, if the agent has it.
    pub fn session(&self) -> Option<&SessionId> {
        self.0.first()?.wrapper.session_id.as_ref()
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    /// The replies to the layers themselves.
    pub fn receipts(&self) -> impl Iterator<Item = String> {
        self.0.iter().enumerate().map(|(depth, layer)| {
            wrap(&self.0[..depth], envelope::result(layer.id, layer.sent_on.as_ref(), "{}"))
        })
    }

    /// Makes a reply or an event of the innermost session ready for the agent.
    pub fn wrap(&self, message: String) -> String {
        wrap(&self.0, message)
    }
}

impl Layer {
    fn of(command: &Command) -> Option<(Self, String)> {
        let mut wrapper = Wrapper::of(&command.method, command.params())?;
        let inner = std::mem::take(&mut wrapper.message);
        Some((Self { id: command.id, sent_on: SessionId::new(command.session()), wrapper }, inner))
    }
}

fn wrap(layers: &[Layer], message: String) -> String {
    layers.iter().rfold(message, |message, Layer { sent_on, wrapper, .. }| {
        let params = json!(Wrapper { message, ..wrapper.clone() });
        envelope::event(sent_on.as_ref(), "Target.receivedMessageFromTarget", params)
    })
}

//! What a keeper asks of a store, and how that crosses the socket from a hub.
//!
//! A message is binary: one line of JSON, and then the bytes of the state if it has one. No call
//! names an owner, as the hub knows whose socket it is.

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio_tungstenite::tungstenite::Message;

use crate::{
    handoff::HandoffId,
    sharing::{LoginName, Question, Saved, State, Version},
    store::{Answer, LARGEST_STATE, LoginId, Store, StoreError},
};

/// A waiter takes about 200 bytes.
const MAX_JSON_BYTES: usize = 1 << 20;
pub const MAX_MESSAGE_BYTES: usize = MAX_JSON_BYTES + LARGEST_STATE;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Turns(Question),
    Fetch,
    Save { sign_in: HandoffId, replaces: Option<HandoffId>, state: State },
    WriteBack { had: Version, state: State },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Turns(Answer),
    Fetched(Option<Saved>),
    Written(Option<Version>),
}

impl Call {
    pub async fn perform(&self, store: &Store, id: &LoginId) -> Result<Reply, StoreError> {
        Ok(match self {
            Self::Turns(question) => Reply::Turns(store.decide_turns(id, question).await?),
            Self::Fetch => Reply::Fetched(store.fetch_login(id).await?),
            Self::Save { sign_in, replaces, state } => {
                Reply::Written(Some(store.save_login(id, sign_in, replaces.as_ref(), state).await?))
            }
            Self::WriteBack { had, state } => {
                Reply::Written(store.write_back_login(id, had, state).await?)
            }
        })
    }

    /// The ids in it that a store would keep.
    pub fn handoff_ids(&self) -> Vec<&HandoffId> {
        match self {
            Self::Turns(question) => question.waiters.iter().map(|it| &it.handoff).collect(),
            Self::Save { sign_in, .. } => vec![sign_in],
            Self::Fetch | Self::WriteBack { .. } => Vec::new(),
        }
    }
}

/// From a sidecar.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub number: u64,
    pub name: LoginName,
    pub call: Call,
}

/// From a hub.
#[derive(Serialize, Deserialize)]
pub struct Response {
    pub number: u64,
    pub result: Result<Reply, StoreError>,
}

pub trait Framed: Serialize + DeserializeOwned {
    fn state(&mut self) -> Option<&mut State>;

    fn into_message(mut self) -> Message {
        let mut message = serde_json::to_vec(&self).unwrap_or_default();
        message.push(b'\n');
        if let Some(state) = self.state() {
            message.extend_from_slice(&state.bytes);
        }
        Message::binary(message)
    }

    /// It gives no cause, as a parser's own words would quote the message.
    fn read(message: &Bytes) -> Option<Self> {
        let end = memchr::memchr(b'\n', message).filter(|end| *end <= MAX_JSON_BYTES)?;
        let mut read: Self = serde_json::from_slice(&message[..end]).ok()?;
        if let Some(state) = read.state() {
            state.bytes = message.slice(end + 1..);
        }
        Some(read)
    }
}

impl Framed for Request {
    fn state(&mut self) -> Option<&mut State> {
        match &mut self.call {
            Call::Save { state, .. } | Call::WriteBack { state, .. } => Some(state),
            Call::Turns(_) | Call::Fetch => None,
        }
    }
}

impl Framed for Response {
    fn state(&mut self) -> Option<&mut State> {
        match &mut self.result {
            Ok(Reply::Fetched(Some(saved))) => Some(&mut saved.state),
            _ => None,
        }
    }
}

//! One origin's local storage and IndexedDB. `storage.js` reads and writes them, and describes the
//! format.

use base64::{Engine, prelude::BASE64_STANDARD};
use chromiumoxide_cdp::cdp::{
    browser_protocol::page::CreateIsolatedWorldParams,
    js_protocol::runtime::{EvaluateParams, ExecutionContextId},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Cutter, StateError};
use crate::{
    cdp::{TargetId, WORLD_NAME},
    relay::Session,
};

const SCRIPT: &str = include_str!("storage.js");

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OriginStorage {
    pub origin: String,
    items: Vec<(Value, Value)>,
    databases: Vec<Database>,
    nodes: Vec<Node>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Database {
    name: String,
    version: u64,
    stores: Vec<ObjectStore>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct ObjectStore {
    /// Its name, key path and indexes.
    schema: Value,
    records: Vec<(Value, Value)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Node {
    kind: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer {
    storage: Option<OriginStorage>,
    has_locked_key: bool,
    error: Option<String>,
}

/// A top frame that shows a document of the origin.
pub(super) struct Document<'a> {
    pub page: &'a Session,
    pub tab: &'a TargetId,
    pub origin: &'a str,
}

impl Document<'_> {
    /// `None` if the origin has stored nothing. Also says whether a key could not be exported.
    pub async fn read(&self, most: usize) -> Result<(Option<OriginStorage>, bool), StateError> {
        match self.run("read", json!(most).to_string()).await {
            Err(StateError::Storage { name, .. }) if name == "TooLarge" => {
                Err(StateError::TooLarge(most))
            }
            answer => answer.map(|answer| (answer.storage, answer.has_locked_key)),
        }
    }

    pub async fn write(&self, storage: &OriginStorage) -> Result<(), StateError> {
        self.run("write", json!(storage).to_string()).await.map(drop)
    }

    async fn run(&self, job: &str, argument: String) -> Result<Answer, StateError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct NewWorld {
            execution_context_id: ExecutionContextId,
        }
        #[derive(Deserialize)]
        struct Evaluated {
            result: Text,
        }
        #[derive(Deserialize)]
        struct Text {
            value: String,
        }
        let mut create = CreateIsolatedWorldParams::new(self.tab.as_ref().to_owned());
        create.world_name = Some(WORLD_NAME.into());
        let world: NewWorld = self.page.call(create).await?;
        let (script, origin) = (SCRIPT.trim_end().trim_end_matches(';'), json!(self.origin));
        let mut call = EvaluateParams::new(format!("({script})({origin}, '{job}', {argument})"));
        call.context_id = Some(world.execution_context_id);
        (call.await_promise, call.silent) = (Some(true), Some(true));
        let Evaluated { result } = self.page.call(call).await?;
        let mut answer: Answer =
            crate::cdp::decode(&result.value).map_err(|_| StateError::Unreadable)?;
        match answer.error.take() {
            Some(name) => Err(StateError::Storage { origin: self.origin.into(), name }),
            None => Ok(answer),
        }
    }
}

impl OriginStorage {
    /// Its local storage, as far as that is well-formed text.
    pub fn items(&self) -> Vec<(String, String)> {
        let text =
            |(key, value): &(Value, Value)| Some((key.as_str()?.into(), value.as_str()?.into()));
        self.items.iter().filter_map(text).collect()
    }

    pub(super) fn remove_secrets(&mut self, cutter: &mut Cutter) {
        self.items.retain_mut(|(key, value)| {
            let is_emptied = cut_value(value, cutter) && *value == "";
            !is_emptied && !cutter.is_password(key, value) && !cut_value(key, cutter)
        });
        for store in self.databases.iter_mut().flat_map(|database| &mut database.stores) {
            store.records.retain_mut(|(key, value)| {
                cut_value(value, cutter);
                !cutter.is_password(key, value) && !cut_value(key, cutter)
            });
        }
        for node in &mut self.nodes {
            for value in &mut node.values {
                cut_value(value, cutter);
            }
            for (name, value) in node.names.iter().zip(&mut node.values) {
                if cutter.is_password(name, value) {
                    *value = "".into();
                }
            }
            // Set as in JSON, where a name such as "password" is not taken for a weak secret.
            for name in &mut node.names {
                if cutter.must_go(format!("{name}:").as_bytes()) {
                    *name = "".into();
                }
            }
            node.bytes.take_if(|bytes| has_secret_in_bytes(bytes, cutter));
        }
    }
}

fn cut_value(value: &mut Value, cutter: &mut Cutter) -> bool {
    match value {
        Value::String(text) => cutter.cut(text),
        Value::Number(number) if cutter.must_go(number.to_string().as_bytes()) => {
            *value = Value::Null;
            true
        }
        _ => false,
    }
}

/// Text in bytes is UTF-8 or UTF-16.
fn has_secret_in_bytes(base64: &str, cutter: &mut Cutter) -> bool {
    let bytes = BASE64_STANDARD.decode(base64).unwrap_or_default();
    let units: Vec<_> = bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
    cutter.must_go(&bytes) || cutter.must_go(String::from_utf16_lossy(&units).as_bytes())
}

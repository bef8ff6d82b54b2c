//! Hides fields by their `backendNodeId` in the DOM, in snapshots and in the accessibility tree.

use std::collections::HashSet;

use memchr::memmem;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::REDACTED;
use crate::cdp;

/// Returns the message with the fields' values replaced, if it tells of any of them.
pub fn hide(message: &str, nodes: &[i64]) -> Option<String> {
    let has = |text: &str| memmem::find(message.as_bytes(), text.as_bytes()).is_some();
    let hide_in: fn(&mut Value, &[i64]) -> bool = if has(r#""backendNodeId":["#) {
        hide_in_snapshot
    } else if has(r#""backendDOMNodeId":"#) {
        hide_in_accessibility_tree
    } else {
        return hide_in_dom(message, nodes);
    };
    let mut message: Value = cdp::decode(message).ok()?;
    let body = if message.get("result").is_some() { "result" } else { "params" };
    hide_in(message.get_mut(body)?, nodes).then(|| message.to_string())
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

/// A document may be nested too deeply to parse, so only each field's own object is.
fn hide_in_dom(message: &str, nodes: &[i64]) -> Option<String> {
    const KEY: &str = r#""backendNodeId":"#;
    let (mut clean, mut copied) = (String::new(), 0);
    for at in memmem::find_iter(message.as_bytes(), KEY) {
        let id = message[at + KEY.len()..].split([',', '}']).next()?.parse();
        if at < copied || !id.is_ok_and(|id| nodes.contains(&id)) {
            continue;
        }
        let Some(start) = message[copied..at].rfind('{').map(|start| copied + start) else {
            continue;
        };
        let mut rest =
            serde_json::Deserializer::from_str(&message[start..]).into_iter::<IgnoredAny>();
        let end = rest.next().and_then(Result::ok).map(|_| start + rest.byte_offset());
        if let Some(end) = end
            && let Ok(mut node) = cdp::decode::<Value>(&message[start..end])
            && node.get("nodeType").is_some()
        {
            hide_in_node(&mut node);
            clean.push_str(&message[copied..start]);
            clean.push_str(&node.to_string());
            copied = end;
        }
    }
    (copied > 0).then(|| clean + &message[copied..])
}

fn hide_in_node(node: &mut Value) {
    let attributes = node.get_mut("attributes").and_then(Value::as_array_mut);
    for [name, value] in attributes.map_or(&mut [][..], |all| all.as_chunks_mut().0) {
        if *value == "-webkit-input-placeholder" {
            return;
        }
        if *name == "value" {
            *value = REDACTED.into();
        }
    }
    // The older kind of snapshot has these two.
    for key in ["nodeValue", "inputValue", "textValue"] {
        if let Some(text) = node.get_mut(key).filter(|text| *text != "") {
            *text = REDACTED.into();
        }
    }
    for key in ["children", "shadowRoots"] {
        items(node.get_mut(key)).for_each(hide_in_node);
    }
}

fn hide_in_accessibility_tree(body: &mut Value, nodes: &[i64]) -> bool {
    let mut inside = HashSet::new();
    let mut changed = false;
    for node in items(body.get_mut("nodes")) {
        let is_field = node["backendDOMNodeId"].as_i64().is_some_and(|id| nodes.contains(&id));
        if !is_field && !inside.contains(&node["nodeId"].to_string()) {
            continue;
        }
        inside.extend(items(node.get_mut("childIds")).map(|id| id.to_string()));
        let own = node.pointer_mut(if is_field { "/value/value" } else { "/name/value" });
        if let Some(text) = own.filter(|text| *text != "") {
            *text = REDACTED.into();
        }
        if let Some(kind) = node.pointer_mut("/value/type") {
            *kind = "string".into();
        }
        for source in items(node.pointer_mut("/name/sources")).filter(|_| !is_field) {
            if let Some(text) = source.pointer_mut("/value/value") {
                *text = REDACTED.into();
            }
        }
        for property in items(node.get_mut("properties")).filter(|one| one["name"] == "valuetext") {
            if let Some(text) = property.pointer_mut("/value/value") {
                *text = REDACTED.into();
            }
        }
        changed = true;
    }
    changed
}

/// A snapshot gives each text as an index into one table, which other nodes may share.
fn hide_in_snapshot(body: &mut Value, fields: &[i64]) -> bool {
    let Some(strings) = body["strings"].as_array() else { return false };
    let (redacted, value_name) = (strings.len(), strings.iter().position(|text| text == "value"));
    let mut replaced = HashSet::new();
    for document in items(body.get_mut("documents")) {
        let Some(nodes) = document.get_mut("nodes") else { continue };
        let is_field = |id: &mut Value| id.as_i64().is_some_and(|id| fields.contains(&id));
        let places: Vec<_> = items(nodes.get_mut("backendNodeId")).map(is_field).collect();
        let mut replace = |index: &mut Value| {
            replaced.extend(index.as_u64());
            *index = redacted.into();
        };
        for node in (0..places.len()).filter(|node| places[*node]) {
            for key in ["inputValue", "textValue"] {
                let at =
                    items(nodes.pointer_mut(&format!("/{key}/index"))).position(|at| *at == node);
                if let Some(index) =
                    at.and_then(|at| nodes.pointer_mut(&format!("/{key}/value/{at}")))
                {
                    replace(index);
                }
            }
            let mut attributes = items(nodes.pointer_mut(&format!("/attributes/{node}")));
            while let (Some(name), Some(value)) = (attributes.next(), attributes.next()) {
                if value_name.is_some_and(|index| *name == index) {
                    replace(value);
                }
            }
        }
    }
    if replaced.is_empty() {
        return false;
    }
    for document in items(body.get_mut("documents")) {
        for list in [
            "/nodes/nodeValue",
            "/nodes/attributes",
            "/nodes/inputValue/value",
            "/nodes/textValue/value",
            "/layout/text",
            "/layout/styles",
            "/title",
        ] {
            if let Some(indexes) = document.pointer(list) {
                keep_used(indexes, &mut replaced);
            }
        }
    }
    let Some(strings) = body["strings"].as_array_mut() else { return false };
    for unused in replaced {
        if let Some(text) = strings.get_mut(unused as usize) {
            *text = REDACTED.into();
        }
    }
    strings.push(REDACTED.into());
    true
}

fn keep_used(indexes: &Value, unused: &mut HashSet<u64>) {
    if let Some(index) = indexes.as_u64() {
        unused.remove(&index);
    }
    for inner in indexes.as_array().into_iter().flatten() {
        keep_used(inner, unused);
    }
}

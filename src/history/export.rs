//! Writes records as JSON Lines or CSV.

use csv::{QuoteStyle, WriterBuilder};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::feed::{HistoryRecord, iso_time};

/// Each is a field of a record's JSON.
const COLUMNS: [&str; 26] = [
    "time",
    "kind",
    "outcome",
    "who",
    "whoVerified",
    "by",
    "reason",
    "action",
    "note",
    "origin",
    "method",
    "path",
    "rule",
    "login",
    "handoffId",
    "mode",
    "via",
    "raisedBy",
    "durationMs",
    "humanSeen",
    "agentId",
    "pod",
    "labels",
    "scope",
    "provisional",
    "dropped",
];

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    #[serde(alias = "ndjson")]
    Jsonl,
}

impl Format {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Jsonl => "application/x-ndjson",
        }
    }

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Csv => "handback-history.csv",
            Self::Jsonl => "handback-history.jsonl",
        }
    }

    /// What comes before the records. Without the byte order mark, Excel reads no UTF-8.
    pub fn head(self) -> Vec<u8> {
        match self {
            Self::Csv => format!("\u{feff}{}\n", COLUMNS.join(",")).into(),
            Self::Jsonl => Vec::new(),
        }
    }

    pub fn write(self, records: &[HistoryRecord]) -> std::io::Result<Vec<u8>> {
        let mut out = Vec::new();
        if self == Self::Jsonl {
            for record in records {
                serde_json::to_writer(&mut out, &fields(record))?;
                out.push(b'\n');
            }
            return Ok(out);
        }
        // Always quoted, as a spreadsheet that splits at semicolons would find new cells in a text.
        let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(out);
        for fields in records.iter().map(fields) {
            writer.write_record(COLUMNS.map(|name| cell(fields.get(name))))?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

/// A record of any kind as one flat object, with `time` and `kind` first.
pub fn fields(record: &HistoryRecord) -> Map<String, Value> {
    let (kind, own) = match record {
        HistoryRecord::Handoff(handoff) => (json!("handoff"), json!(handoff)),
        HistoryRecord::Activity(activity) => (json!(activity.kind), json!(activity)),
        HistoryRecord::Gap(gap) => (json!("gap"), json!(gap)),
    };
    let mut fields = Map::new();
    fields.insert("time".into(), iso_time(record.at()).into());
    fields.insert("kind".into(), kind);
    if let Value::Object(own) = own {
        fields.extend(own);
    }
    fields
}

/// A spreadsheet runs a text that begins like a formula, unless it has an apostrophe before it.
fn cell(value: Option<&Value>) -> String {
    let Some(Value::String(text)) = value else {
        return value.map(Value::to_string).unwrap_or_default();
    };
    let is_blank = |c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}';
    let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    if text.starts_with(['\t', '\r', '\n']) || text.trim_start_matches(is_blank).starts_with(signs)
    {
        return format!("'{text}");
    }
    text.clone()
}

//! Reads the fields of a query, a form, a multipart form or JSON.

use std::{convert::Infallible, fmt};

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use mime::Mime;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

/// A body with more fields, or a longer name, counts as unreadable.
const MOST_FIELDS: usize = 10_000;
const LONGEST_NAME: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    /// As the form spells it. In JSON, the keys down to the value, joined by dots.
    pub name: String,
    pub value: FieldValue,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FieldValue {
    Text(String),
    File { name: String, bytes: usize },
}

/// The fields cannot be known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unreadable;

#[derive(Debug, Default)]
pub struct Fields {
    /// As the request says that it is to be read, in order.
    pub declared: Vec<Field>,
    /// What only a careless server would find: JSON under a form's type, or pairs between semicolons.
    pub smuggled: Vec<Field>,
}

pub fn of_form(form: &[u8]) -> Result<Fields, Unreadable> {
    let mut fields = Fields::default();
    for (name, value) in url::form_urlencoded::parse(form) {
        add(&mut fields.declared, name.into(), FieldValue::Text(value.into()))?;
    }
    for pair in form.split(|byte| *byte == b'&').filter(|pair| pair.contains(&b';')) {
        for (name, value) in pair.split(|byte| *byte == b';').flat_map(url::form_urlencoded::parse)
        {
            add(&mut fields.smuggled, name.into(), FieldValue::Text(value.into()))?;
        }
    }
    Ok(fields)
}

pub fn of_body(body: &[u8], content_type: Option<&str>) -> Result<Fields, Unreadable> {
    if body.is_empty() {
        return Ok(Fields::default());
    }
    let kind: Mime = content_type.unwrap_or("text/plain").trim().parse().map_err(|_| Unreadable)?;
    let is_utf8 = |name: &str| {
        ["utf-8", "utf8", "us-ascii"].iter().any(|utf8| name.eq_ignore_ascii_case(utf8))
    };
    if kind.params().any(|(name, value)| name == mime::CHARSET && !is_utf8(value.as_str())) {
        return Err(Unreadable);
    }
    match kind.essence_str() {
        "application/x-www-form-urlencoded" => {
            let mut fields = of_form(body)?;
            if body.trim_ascii_start().starts_with(b"{")
                || body.trim_ascii_start().starts_with(b"[")
            {
                fields.smuggled.extend(of_json(body)?);
            }
            Ok(fields)
        }
        "multipart/form-data" => {
            let mut boundaries = kind.params().filter(|(name, _)| *name == mime::BOUNDARY);
            let (Some((_, boundary)), None) = (boundaries.next(), boundaries.next()) else {
                return Err(Unreadable);
            };
            let declared =
                of_multipart(body, boundary.as_str()).now_or_never().ok_or(Unreadable)??;
            Ok(Fields { declared, smuggled: Vec::new() })
        }
        // Beacons and plain `fetch` calls send JSON as text.
        _ => {
            let is_labelled = kind.subtype() == mime::JSON || kind.suffix() == Some(mime::JSON);
            let smuggled = if is_labelled { Vec::new() } else { of_form(body)?.declared };
            Ok(Fields { declared: of_json(body)?, smuggled })
        }
    }
}

fn add(fields: &mut Vec<Field>, name: String, value: FieldValue) -> Result<(), Unreadable> {
    if fields.len() >= MOST_FIELDS || name.len() > LONGEST_NAME {
        return Err(Unreadable);
    }
    fields.push(Field { name, value });
    Ok(())
}

/// Never waits, as the whole body is there.
async fn of_multipart(body: &[u8], boundary: &str) -> Result<Vec<Field>, Unreadable> {
    // Some servers take a bare line feed before a boundary, and would find parts that we do not.
    let delimiters = memchr::memmem::find_iter(body, &format!("--{boundary}")).count();
    let whole = stream::iter([Ok::<_, Infallible>(Bytes::copy_from_slice(body))]);
    let (mut parts, mut fields) = (multer::Multipart::new(whole, boundary), Vec::new());
    while let Some(part) = parts.next_field().await.map_err(|_| Unreadable)? {
        let (name, file_name) =
            (part.name().ok_or(Unreadable)?.to_owned(), part.file_name().map(String::from));
        let is_usual = |name: &str, value: &[u8]| match name {
            "content-disposition" => {
                let usual = match &file_name {
                    Some(file) => format!(
                        "form-data; name=\"{}\"; filename=\"{file}\"",
                        part.name().unwrap_or_default()
                    ),
                    None => format!("form-data; name=\"{}\"", part.name().unwrap_or_default()),
                };
                value == usual.as_bytes()
            }
            "content-type" => {
                file_name.is_some() || value.starts_with(b"text/plain") && !value.contains(&b';')
            }
            _ => false,
        };
        if !part.headers().iter().all(|(name, value)| is_usual(name.as_str(), value.as_bytes())) {
            return Err(Unreadable);
        }
        let bytes = part.bytes().await.map_err(|_| Unreadable)?;
        let value = match file_name {
            Some(name) => FieldValue::File { name, bytes: bytes.len() },
            None => FieldValue::Text(String::from_utf8_lossy(&bytes).into()),
        };
        add(&mut fields, name, value)?;
    }
    if delimiters != fields.len() + 1 {
        return Err(Unreadable);
    }
    Ok(fields)
}

/// The leaves of a JSON text. `None` if it is none.
pub fn json_fields(json: &str) -> Option<Vec<Field>> {
    of_json(json.as_bytes()).ok()
}

fn of_json(body: &[u8]) -> Result<Vec<Field>, Unreadable> {
    let (mut fields, mut json) = (Vec::new(), serde_json::Deserializer::from_slice(body));
    let leaves = Leaves { name: String::new(), fields: &mut fields };
    leaves.deserialize(&mut json).and_then(|()| json.end()).map_err(|_| Unreadable)?;
    Ok(fields)
}

/// Lists a JSON value's leaves. Unlike a `Value`, it keeps both of a repeated key.
struct Leaves<'a> {
    name: String,
    fields: &'a mut Vec<Field>,
}

impl Leaves<'_> {
    fn leaf<E: de::Error>(self, text: impl ToString) -> Result<(), E> {
        add(self.fields, self.name, FieldValue::Text(text.to_string()))
            .map_err(|_| E::custom("too large"))
    }

    fn child<E: de::Error>(&mut self, key: impl fmt::Display) -> Result<Leaves<'_>, E> {
        let name =
            if self.name.is_empty() { key.to_string() } else { format!("{}.{key}", self.name) };
        if name.len() > LONGEST_NAME {
            return Err(E::custom("too large"));
        }
        Ok(Leaves { name, fields: self.fields })
    }
}

impl<'de> DeserializeSeed<'de> for Leaves<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Leaves<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.leaf("null")
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let mut place = 0;
        while items.next_element_seed(self.child(place)?)?.is_some() {
            place += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            entries.next_value_seed(self.child(key)?)?;
        }
        Ok(())
    }
}

//! A request, and whether it fits a rule's `request`.

use std::cell::OnceCell;

use url::Url;

use super::{
    address::{Address, AddressPattern},
    condition::{Condition, FieldIndex, Part},
    fields::{self, Field, Fields, Unreadable},
};

/// Headers with which many servers let a request stand for another method.
const METHOD_HEADERS: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
/// Headers with which some servers let a request stand for another path.
const PATH_HEADERS: [&str; 2] = ["x-original-url", "x-rewrite-url"];

pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    /// Names in any case.
    pub headers: &'a [(String, String)],
    pub body: Body<'a>,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    /// Empty if there is none.
    Whole(&'a [u8]),
    /// There is one, but the browser does not give all of it.
    Unknown,
}

impl Request<'_> {
    /// Every field that a server might find, the body's first, and whether all could be read.
    pub fn all_fields(&self) -> (Vec<Field>, bool) {
        let query = fields::of_form(self.url.query().unwrap_or_default().as_bytes());
        let (mut all, mut is_whole) = (Vec::new(), true);
        for part in [self.read_body(), query] {
            is_whole &= part.is_ok();
            let Fields { declared, smuggled } = part.unwrap_or_default();
            // JSON that is read as a form gives scraps of itself as names.
            let is_scrap = |field: &Field| !smuggled.is_empty() && field.name.contains('"');
            all.extend(declared.iter().chain(&smuggled).filter(|it| !is_scrap(it)).cloned());
        }
        if let Some(method) = METHOD_HEADERS.iter().find_map(|name| self.header(name).next()) {
            all.push(Field {
                name: "_method".into(),
                value: fields::FieldValue::Text(method.into()),
            });
        }
        (all, is_whole)
    }

    fn read_body(&self) -> Result<Fields, Unreadable> {
        let Body::Whole(body) = self.body else { return Err(Unreadable) };
        let is_encoded =
            self.header("content-encoding").any(|name| !name.eq_ignore_ascii_case("identity"));
        if (is_encoded && !body.is_empty()) || self.header("content-type").count() > 1 {
            return Err(Unreadable);
        }
        fields::of_body(body, self.header("content-type").next())
    }

    fn header(&self, wanted: &str) -> impl Iterator<Item = &str> {
        let named = self
            .headers
            .iter()
            .filter(move |(name, _)| name.replace('_', "-").eq_ignore_ascii_case(wanted));
        named.map(|(_, value)| value.trim())
    }
}

/// One request as the rules see it. Its fields are read once, and only if a rule needs them.
pub(super) struct Reading<'a> {
    request: &'a Request<'a>,
    address: Address,
    fields: OnceCell<ReadFields>,
}

struct ReadFields {
    index: FieldIndex,
    /// If not, there may be any others.
    is_whole: bool,
}

impl<'a> Reading<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
        let mut address = Address::new(request.url);
        if PATH_HEADERS.iter().any(|name| request.header(name).next().is_some()) {
            address.forget_path();
        }
        Self { request, address, fields: OnceCell::new() }
    }

    fn fields(&self) -> &ReadFields {
        self.fields.get_or_init(|| {
            let mut index = FieldIndex::default();
            let query = fields::of_form(self.request.url.query().unwrap_or_default().as_bytes());
            let query_is_readable = query.map(|fields| index.add(Part::Query, fields)).is_ok();
            let body_is_readable =
                self.request.read_body().map(|fields| index.add(Part::Body, fields)).is_ok();
            ReadFields { index, is_whole: query_is_readable && body_is_readable }
        })
    }

    /// Its method, then those that it asks the server to take it for.
    fn methods(&self) -> impl Iterator<Item = &str> {
        let by_header = METHOD_HEADERS.iter().flat_map(|name| self.request.header(name));
        let by_field = self.fields().index.texts("_method").map(str::trim);
        [self.request.method]
            .into_iter()
            .chain(by_header)
            .chain(by_field.filter(|text| is_method(text)))
    }
}

/// A field called `method` is as often a way to pay.
fn is_method(text: &str) -> bool {
    ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
        .iter()
        .any(|method| method.eq_ignore_ascii_case(text))
}

#[derive(Debug)]
pub(super) struct RequestPattern {
    /// Empty means any.
    pub methods: Vec<String>,
    pub url: AddressPattern,
    pub conditions: Vec<(Part, Condition)>,
}

impl RequestPattern {
    pub fn surely_fits(&self, reading: &Reading) -> bool {
        if !self.url.surely_fits(&reading.address)
            || !reading.methods().all(|method| self.names(method))
        {
            return false;
        }
        let fields = reading.fields();
        self.conditions.iter().all(|(part, condition)| {
            fields.is_whole && condition.surely_holds(*part, &fields.index)
        })
    }

    pub fn may_fit(&self, reading: &Reading) -> bool {
        // Servers run a HEAD request as they do a GET.
        let may_be = |method: &str| {
            self.names(method) || (method.eq_ignore_ascii_case("HEAD") && self.names("GET"))
        };
        if !self.url.may_fit(&reading.address) || !reading.methods().any(may_be) {
            return false;
        }
        let fields = reading.fields();
        self.conditions
            .iter()
            .all(|(_, condition)| !fields.is_whole || condition.may_hold(&fields.index))
    }

    fn names(&self, method: &str) -> bool {
        self.methods.is_empty() || self.methods.iter().any(|own| own.eq_ignore_ascii_case(method))
    }
}

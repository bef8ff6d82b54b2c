//! The demo's bank: a sign-in, a second factor, an account and a payment, for one customer.
//! Its server decides who gets in, so nothing that an agent does to the page gets round the wall.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::SystemTime,
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};

use super::totp::Totp;
use crate::net::token::Token;

pub const EMAIL: &str = "agent@example.com";
const INVOICE_CENTS: u64 = 125_000;

pub struct Bank {
    password: Token,
    session: Token,
    /// `None` when the customer has no second factor.
    totp: Option<Totp>,
    opening_cents: u64,
    verified: AtomicBool,
    paid: AtomicBool,
}

impl Bank {
    pub fn new(password: Token, totp: Option<Totp>) -> Self {
        // Different in each run, so that the agent can only know it from the page.
        let opening_cents = 500_000 + RandomState::new().hash_one(()) % 4_000_000;
        let session = Token::random();
        let verified = totp.is_none().into();
        Self { password, session, totp, opening_cents, verified, paid: false.into() }
    }

    pub fn routes(self) -> Router {
        Router::new()
            .route("/", get(async || sign_in_page("")).post(sign_in))
            .route("/verify", get(async || verify_page("")).post(verify))
            .route("/account", get(account))
            .route("/pay", get(payment).post(pay))
            .with_state(Arc::new(self))
    }

    fn cookie(&self) -> String {
        format!("handback_demo={}", self.session.expose())
    }

    fn knows(&self, headers: &HeaderMap) -> bool {
        let cookies = headers.get(header::COOKIE).and_then(|value| value.to_str().ok());
        cookies.is_some_and(|cookies| cookies.split("; ").any(|cookie| cookie == self.cookie()))
    }

    /// Sends whoever is not fully signed in to the step that they lack.
    fn admit(&self, headers: &HeaderMap) -> Result<(), Redirect> {
        match (self.knows(headers), self.verified.load(Relaxed)) {
            (false, _) => Err(Redirect::to("/")),
            (true, false) => Err(Redirect::to("/verify")),
            (true, true) => Ok(()),
        }
    }
}

type BankState = State<Arc<Bank>>;

async fn sign_in(State(bank): BankState, form: Bytes) -> Response {
    if field(&form, "email") != EMAIL || !bank.password.matches(&field(&form, "password")) {
        return sign_in_page("That email and password do not match.").into_response();
    }
    let cookie = format!("{}; HttpOnly; SameSite=Strict", bank.cookie());
    ([(header::SET_COOKIE, cookie)], Redirect::to("/account")).into_response()
}

async fn verify(State(bank): BankState, headers: HeaderMap, form: Bytes) -> Response {
    let code = field(&form, "code");
    let right = bank.totp.as_ref().is_some_and(|totp| totp.accepts(&code, SystemTime::now()));
    if !(right && bank.knows(&headers)) {
        return verify_page("That code is wrong or too old. Try the newest one.").into_response();
    }
    bank.verified.store(true, Relaxed);
    Redirect::to("/account").into_response()
}

async fn account(State(bank): BankState, headers: HeaderMap) -> Result<Html<String>, Redirect> {
    bank.admit(&headers)?;
    let paid = bank.paid.load(Relaxed);
    let balance = dollars(bank.opening_cents.saturating_sub(u64::from(paid) * INVOICE_CENTS));
    let values = [
        ("balance", balance.as_str()),
        ("amount", &dollars(INVOICE_CENTS)),
        ("status", if paid { "Paid" } else { "Due" }),
    ];
    Ok(page("Your account", include_str!("pages/account.html"), &values))
}

async fn payment(State(bank): BankState, headers: HeaderMap) -> Result<Html<String>, Redirect> {
    bank.admit(&headers)?;
    let amount = dollars(INVOICE_CENTS);
    Ok(page("Confirm payment", include_str!("pages/pay.html"), &[("amount", &amount)]))
}

async fn pay(State(bank): BankState, headers: HeaderMap) -> Result<Redirect, Redirect> {
    bank.admit(&headers)?;
    bank.paid.store(true, Relaxed);
    Ok(Redirect::to("/account"))
}

fn sign_in_page(error: &str) -> Html<String> {
    page("Sign in", include_str!("pages/sign-in.html"), &[("error", error)])
}

fn verify_page(error: &str) -> Html<String> {
    let script = concat!("<script type=module>", include_str!("pages/verify.js"), "</script>");
    let values = [("error", error), ("script", script)];
    page("Two-step verification", include_str!("pages/verify.html"), &values)
}

/// Fills in each `{name}`. No value comes from a request, so none needs escaping.
fn page(title: &str, main: &str, values: &[(&str, &str)]) -> Html<String> {
    let frame = [("title", title), ("main", main)];
    let fill =
        |html: String, (name, value): &(&str, &str)| html.replace(&format!("{{{name}}}"), value);
    Html(frame.iter().chain(values).fold(include_str!("pages/frame.html").into(), fill))
}

fn field(form: &[u8], name: &str) -> String {
    let found = url::form_urlencoded::parse(form).find(|(key, _)| key == name);
    found.map(|(_, value)| value.into_owned()).unwrap_or_default()
}

/// For sums from one thousand to under a million dollars.
fn dollars(cents: u64) -> String {
    format!("${},{:03}.{:02}", cents / 100_000, cents / 100 % 1000, cents % 100)
}

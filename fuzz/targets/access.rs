//! Three lines (an address, groups, labels as JSON) and a policy. Nobody gets a role that it does
//! not give them, and nothing passes for a hub's word that the hub did not write.
#![no_main]

use std::sync::LazyLock;

use handback::{
    handoff::Labels,
    human_port::{
        auth::presented,
        codes::token::basic_password,
        voucher::{self, Proof},
    },
    net::token::Token,
    policy::{People, Person, Policy, Role},
};
use http::{HeaderMap, HeaderValue, header};

static TOKEN: LazyLock<Token> = LazyLock::new(Token::random);

fn roles(policy: &Policy, person: &Person, labels: &Labels) {
    let names_them = |entry: &People| match (&entry.group, &entry.email) {
        (Some(group), None) => person.groups.contains(&group.trim().into()),
        (None, Some(address)) => {
            person.email.as_ref().unwrap().eq_ignore_ascii_case(address.trim())
        }
        _ => panic!("an entry names a group or an address"),
    };
    let covers = |entry: &People| entry.scope.iter().all(|it| labels.iter().any(|own| own == it));
    let given = policy.people.iter().filter(|entry| names_them(entry) && covers(entry));
    let highest = given.map(|entry| entry.role).max();
    let operator = policy.operator(person.clone());
    for role in [Role::Watcher, Role::Responder, Role::Admin] {
        assert_eq!(operator.may(role, labels), Some(role) <= highest);
    }
}

fn vouchers(person: &Person, text: &str) {
    let read = |voucher: &str, path| voucher::read(voucher, path, Proof::SharedToken(&TOKEN), 0);
    let written = voucher::write(person, text, (Some(&TOKEN), None), 0);
    let named = read(&written, text).expect("a genuine voucher");
    assert!(named.name == person.name && !named.is_among(&person.groups));
    assert_eq!(read(&written, "/").is_some(), text == "/");
    let (claims, proofs) = written.split_once('.').unwrap();
    for forged in [text.into(), format!("{text}.{proofs}"), format!("{claims}.{text}.")] {
        assert!(read(&forged, text).is_none());
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else { return };
    let [email, groups, labels, policy] = text.splitn(4, '\n').collect::<Vec<_>>()[..] else {
        return;
    };
    if let Ok(value) = HeaderValue::from_str(email) {
        let names = [header::AUTHORIZATION, header::SEC_WEBSOCKET_PROTOCOL];
        let headers = HeaderMap::from_iter(names.map(|name| (name, value.clone())));
        let given = [presented(&headers), basic_password(&headers)];
        assert!(given.iter().flatten().all(|given| !TOKEN.matches(given)));
    }
    let groups = groups.split(',').map(Into::into).collect();
    let person = Person { email: Some(email.into()), groups, ..Person::named(email.into()) };
    vouchers(&person, email);
    if let (Ok(policy), Ok(labels)) = (Policy::parse(policy), serde_json::from_str(labels)) {
        roles(&policy, &person, &labels);
    }
});

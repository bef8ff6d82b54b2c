//! What the name of a request's field says of its value.

/// Whole words. They say how much.
const SUMS: [&str; 22] = [
    "amount", "amt", "total", "subtotal", "sum", "price", "cost", "fee", "cents", "quantity",
    "qty", "betrag", "summe", "preis", "montant", "prix", "importe", "monto", "valor", "importo",
    "bedrag", "kwota",
];
/// Whole words. They say to whom, or what is to be done.
const PARTIES: [&str; 14] = [
    "payee",
    "to",
    "recipient",
    "beneficiary",
    "destination",
    "receiver",
    "iban",
    "account",
    "wallet",
    "currency",
    "action",
    "method",
    "empfänger",
    "destinataire",
];
/// Whole words, as they stand within harmless ones too.
const SECRET_WORDS: [&str; 29] = [
    "pass", "pw", "pwd", "pin", "otp", "totp", "mfa", "2fa", "tan", "cvv", "cvc", "csc", "cvn",
    "pan", "ssn", "sid", "jwt", "sig", "auth", "bearer", "nonce", "seed", "answer", "senha",
    "clave", "hasło", "mdp", "cc", "session",
];
/// Found anywhere in a name, once its separators are gone.
const SECRET_PARTS: [&str; 31] = [
    "passw",
    "passcode",
    "passphrase",
    "secret",
    "token",
    "csrf",
    "xsrf",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "sessionid",
    "sessid",
    "sessionkey",
    "authorization",
    "signature",
    "cookie",
    "cardnum",
    "cardno",
    "ccnum",
    "creditcard",
    "mnemonic",
    "samlresponse",
    "kennwort",
    "motdepasse",
    "contrase",
    "wachtwoord",
    "пароль",
    "密码",
    "パスワード",
    "비밀번호",
];
/// Before `code` or `key`, these make it a secret. So does nothing at all.
const SECRET_KINDS: [&str; 17] = [
    "security",
    "verification",
    "verify",
    "confirmation",
    "sms",
    "email",
    "access",
    "recovery",
    "backup",
    "reset",
    "login",
    "time",
    "onetime",
    "factor",
    "card",
    "license",
    "encryption",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meaning {
    Sum,
    Party,
    Other,
    Secret,
}

/// The words of `order[totalAmount]`, `CARD_NUMBER` or `pin2`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for next in name.chars() {
        let begins_word = (last.is_lowercase() && next.is_uppercase())
            || (last.is_alphabetic() && next.is_ascii_digit());
        spaced.extend(begins_word.then_some(' ').into_iter().chain(next.to_lowercase()));
        last = next;
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit())).map(String::from).collect()
}

/// A sum is never a secret, as in `token_amount`. Nor is all below `session` or `auth` one.
pub fn meaning(name: &str) -> Meaning {
    let words = words(name);
    let own = name.rsplit(['.', '[']).map(self::words).find(|own| !own.is_empty());
    let own = own.unwrap_or_default();
    let has = |words: &[String], list: &[&str]| words.iter().any(|word| list.contains(&&**word));
    let is_code = match &words[..] {
        [.., kind, last] if last == "code" || last == "key" => {
            SECRET_KINDS.iter().any(|one| one == kind)
        }
        [.., card, last] => card == "card" && last == "number",
        [only] => only == "code" || only == "key",
        [] => false,
    };
    let joined = words.concat();
    let is_secret = is_code
        || has(&own, &SECRET_WORDS)
        || SECRET_PARTS.iter().any(|part| joined.contains(part));
    let ends_in = |list: &[&str]| own.last().is_some_and(|word| list.contains(&&**word));
    if ends_in(&SUMS) || (!is_secret && has(&words, &SUMS)) {
        Meaning::Sum
    } else if ends_in(&PARTIES) || (!is_secret && has(&words, &PARTIES)) {
        Meaning::Party
    } else if is_secret {
        Meaning::Secret
    } else {
        Meaning::Other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_by_its_words() {
        let cases = [
            (Meaning::Sum, "amount order.total token_amount Amount[0] unitPrice amount.value"),
            (Meaning::Party, "payee to_account _method recipient.name"),
            (Meaning::Other, "note passenger country_code shipping author session.title monkey"),
            (
                Meaning::Secret,
                "password user[password] new_password2 csrfmiddlewaretoken _csrf apiKey api_key \
                 card[number] cvc otp code sms_code account_password X-Amz-Signature PIN pin2 \
                 client_secret пароль",
            ),
        ];
        for (expected, names) in cases {
            for name in names.split_whitespace() {
                assert_eq!(meaning(name), expected, "{name}");
            }
        }
    }
}

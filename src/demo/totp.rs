//! Time-based one-time codes (RFC 6238), as an authenticator app makes them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ring::hmac;

const STEP_SECONDS: u64 = 30;

#[derive(Clone)]
pub struct Totp(hmac::Key);

impl Totp {
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, secret))
    }

    /// The code at `time`, and how long it is until the next.
    pub fn code(&self, time: SystemTime) -> (String, Duration) {
        let (step, left) = step(time);
        (self.code_of(step), left)
    }

    /// The previous code counts too, as it does on real sites: typing takes time.
    pub fn accepts(&self, code: &str, time: SystemTime) -> bool {
        let (now, _) = step(time);
        [now, now.saturating_sub(1)].into_iter().any(|step| self.code_of(step) == code)
    }

    fn code_of(&self, step: u64) -> String {
        let tag = hmac::sign(&self.0, &step.to_be_bytes());
        let tag = tag.as_ref();
        let offset = usize::from(tag[19] & 0xf);
        let number = tag[offset..offset + 4].iter().fold(0, |n, &byte| n << 8 | u32::from(byte));
        format!("{:06}", (number & 0x7fff_ffff) % 1_000_000)
    }
}

fn step(time: SystemTime) -> (u64, Duration) {
    let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let step = elapsed.as_secs() / STEP_SECONDS;
    (step, Duration::from_secs((step + 1) * STEP_SECONDS) - elapsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[test]
    fn codes_match_the_vectors_of_rfc_6238() {
        let totp = Totp::new(b"12345678901234567890");
        assert_eq!(totp.code(at(59)), ("287082".into(), Duration::from_secs(1)));
        assert_eq!(totp.code(at(1_111_111_109)).0, "081804");
        assert_eq!(totp.code(at(20_000_000_000)).0, "353130");
    }

    #[test]
    fn a_code_lasts_for_its_own_step_and_the_next() {
        let totp = Totp::new(b"12345678901234567890");
        let accepted = [29, 30, 89, 90].map(|time| totp.accepts("287082", at(time)));
        assert_eq!(accepted, [false, true, true, false]);
    }
}

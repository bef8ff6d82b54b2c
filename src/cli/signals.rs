//! The signals that ask handback to stop.

use futures_util::future::OptionFuture;
use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// SIGTERM: finish what is under way.
    Gently,
    /// Ctrl-C, or the terminal has closed.
    Now,
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    /// From now on these signals no longer end the process by themselves.
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: (!is_under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    pub async fn next(&mut self) -> Stop {
        let Self { terminate, interrupt, hangup } = self;
        tokio::select! {
            _ = terminate.recv() => Stop::Gently,
            _ = interrupt.recv() => Stop::Now,
            Some(_) = OptionFuture::from(hangup.as_mut().map(Signal::recv)) => Stop::Now,
        }
    }
}

/// Listening for a signal would undo `nohup`, which has it ignored. Without unsafe code only Linux
/// tells: SIGHUP is the lowest bit of this mask.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|mask| mask & 1 == 1)
}

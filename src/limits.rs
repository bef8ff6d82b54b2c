//! Every bound on size, count and time that an operator can set.

use std::time::Duration;

use clap::{Args, Parser};

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Largest CDP message in either direction
    #[arg(long, env = "HANDBACK_MAX_MESSAGE_SIZE", default_value = "256MiB", value_parser = size, value_name = "SIZE")]
    pub max_message_size: usize,

    /// Most commands held for one connection during a pause
    #[arg(long, env = "HANDBACK_MAX_HELD_COMMANDS", default_value = "10000", value_parser = count, value_name = "N")]
    pub max_held_commands: usize,

    /// Most bytes held for one connection during a pause
    #[arg(long, env = "HANDBACK_MAX_HELD_SIZE", default_value = "64MiB", value_parser = size, value_name = "SIZE")]
    pub max_held_size: usize,

    /// Most handoffs pending at once
    #[arg(long, env = "HANDBACK_MAX_PENDING", default_value = "256", value_parser = count, value_name = "N")]
    pub max_pending: usize,

    /// Longest timeout that a handoff may have or be extended to
    #[arg(long, env = "HANDBACK_MAX_TIMEOUT", default_value = "1h", value_parser = some_time, value_name = "DURATION")]
    pub max_timeout: Duration,

    /// Most characters in a reason, an action or a note
    #[arg(long, env = "HANDBACK_MAX_TEXT_LENGTH", default_value = "4096", value_parser = count, value_name = "N")]
    pub max_text_length: usize,

    /// Most labels on a handoff
    #[arg(long, env = "HANDBACK_MAX_LABELS", default_value = "32", value_parser = count, value_name = "N")]
    pub max_labels: usize,

    /// Largest upload from the person's device
    #[arg(long, env = "HANDBACK_MAX_UPLOAD_SIZE", default_value = "50MB", value_parser = size, value_name = "SIZE")]
    pub max_upload_size: usize,

    /// Most open connections on each port
    #[arg(long, env = "HANDBACK_MAX_CONNECTIONS", default_value = "4096", value_parser = count, value_name = "N")]
    pub max_connections: usize,

    /// Largest HTTP request body
    #[arg(long, env = "HANDBACK_MAX_BODY_SIZE", default_value = "256KiB", value_parser = size, value_name = "SIZE")]
    pub max_body_size: usize,

    /// Time allowed for sending an HTTP request's headers, and again for its body
    #[arg(long, env = "HANDBACK_REQUEST_TIMEOUT", default_value = "10s", value_parser = some_time, value_name = "DURATION")]
    pub request_timeout: Duration,

    /// Wrong tokens accepted from one address in a minute before its wrong ones get 429
    #[arg(long, env = "HANDBACK_MAX_FAILED_TOKENS", default_value = "60", value_parser = count, value_name = "N")]
    pub max_failed_tokens: usize,

    /// Silence after which a browser that ignores pings counts as gone
    #[arg(long, env = "HANDBACK_BROWSER_TIMEOUT", default_value = "30s", value_parser = some_time, value_name = "DURATION")]
    pub browser_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        #[derive(Parser)]
        struct Defaults {
            #[command(flatten)]
            limits: Limits,
        }
        Defaults::parse_from(["handback"]).limits
    }
}

/// Parses a flag such as `90s` or `5m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    // In humantime an upper-case M is a month, which nobody means here.
    match humantime::parse_duration(&text.trim().to_lowercase()) {
        Ok(duration) if duration <= YEAR => Ok(duration),
        Ok(_) => Err("longer than a year".into()),
        Err(cause) => Err(format!("{cause}; write a duration like 90s or 5m")),
    }
}

/// People write 0 for "no limit", and it would refuse everything.
pub fn some_time(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("must be more than zero".into())
}

/// Parses a flag such as `64MiB` or `50MB`.
pub fn size(text: &str) -> Result<usize, String> {
    const LARGEST: u64 = 1 << 40;
    let bytes = text.trim().parse::<bytesize::ByteSize>();
    match bytes.map_err(|_| "write a size like 64MiB or 50MB")?.as_u64() {
        0 => Err("must be more than zero".into()),
        bytes @ ..=LARGEST => Ok(bytes as usize),
        _ => Err("must be at most 1TiB".into()),
    }
}

pub fn count(text: &str) -> Result<usize, String> {
    let count: std::num::NonZeroU32 = text
        .trim()
        .parse()
        .map_err(|_| "must be a whole number from 1 to 4294967295, in digits alone")?;
    Ok(count.get() as usize)
}

/// Parses the variable of a flag that takes no value.
pub fn switch(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "" | "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("must be true or false".into()),
    }
}

//! The tunnel programs: how each is called, and what its output means.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use serde_json::Value;

use super::parse_public_url;
use crate::text::one_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum TunnelChoice {
    /// The first of the others that is installed
    Auto,
    Cloudflared,
    Ngrok,
    Localtunnel,
}

pub struct Program {
    choice: TunnelChoice,
    pub name: &'static str,
    /// The arguments that name the port.
    pub target: fn(SocketAddr) -> String,
    /// Those that overrule the user's own configuration of the program.
    pub settings: &'static str,
    pub read: fn(&str, &mut Progress),
    /// Whether each tunnel's name enters the DNS only after it has connected.
    pub has_new_name: bool,
}

static PROGRAMS: [Program; 3] = [
    Program {
        choice: TunnelChoice::Cloudflared,
        name: "cloudflared",
        target: |port| format!("tunnel --url http://{port}"),
        // Ingress rules in ~/.cloudflared/config.yml outrank --url: links would get 404, and the
        // last rule's service would be public instead. Its own choice, QUIC, needs UDP.
        settings: "--config /dev/null --loglevel info --no-autoupdate --protocol http2",
        read: cloudflared,
        has_new_name: true,
    },
    Program {
        choice: TunnelChoice::Ngrok,
        name: "ngrok",
        target: |port| format!("http http://{port}"),
        // Its inspector would show every request, tokens and all, to any program on this machine.
        settings: "--inspect=false --log=stdout --log-format=json --log-level=info",
        read: ngrok,
        has_new_name: false,
    },
    Program {
        choice: TunnelChoice::Localtunnel,
        name: "lt",
        target: |port| format!("--port {} --local-host {}", port.port(), port.ip()),
        // It would take a HOST variable, set for any other purpose, for its server.
        settings: "--host https://localtunnel.me",
        read: localtunnel,
        has_new_name: false,
    },
];

impl TunnelChoice {
    pub fn find(self) -> anyhow::Result<(&'static Program, PathBuf)> {
        let wanted = || PROGRAMS.iter().filter(|one| self == Self::Auto || self == one.choice);
        wanted().find_map(|one| Some((one, which::which(one.name).ok()?))).with_context(|| {
            let names: Vec<_> = wanted().map(|one| one.name).collect();
            format!("--tunnel needs {} on PATH", names.join(" or "))
        })
    }
}

/// What a program has said so far.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub url: Option<String>,
    pub is_connected: bool,
    /// Its latest words on what is wrong.
    pub complaint: Option<String>,
}

impl Progress {
    fn found(&mut self, url: &str) {
        if let Ok(url) = parse_public_url(url) {
            self.url = Some(url.as_str().trim_end_matches('/').into());
        }
    }

    fn complain(&mut self, words: &str) {
        self.complaint = Some(one_line(words).chars().take(300).collect());
    }
}

/// It prints the address in a box before it connects. Its errors name `api.trycloudflare.com`,
/// and it logs its empty configuration as one.
fn cloudflared(line: &str, progress: &mut Progress) {
    let boxed = line.split('|').nth(1).map(str::trim);
    if let Some(url) = boxed.filter(|text| text.starts_with("https://")) {
        progress.found(url);
    } else if line.contains("Registered tunnel connection") {
        progress.is_connected = true;
    } else if !line.contains(" INF ") && !line.contains("/dev/null") && !line.trim().is_empty() {
        progress.complain(line);
    }
}

/// Only the first line of an error and its code are kept, as a later line can repeat the authtoken.
fn ngrok(line: &str, progress: &mut Progress) {
    let Ok(entry) = serde_json::from_str::<Value>(line) else {
        if progress.complaint.is_none() && line.starts_with("ERROR:") {
            progress.complain(line);
        }
        return;
    };
    if let Some(url) = entry["url"].as_str().filter(|_| entry["msg"] == "started tunnel") {
        // An old version opens an unencrypted tunnel as well.
        if url.starts_with("https://") {
            progress.found(url);
            progress.is_connected = true;
        }
    } else if let Some(error) = entry["err"].as_str().filter(|_| entry["lvl"] != "info") {
        let code = error.split_whitespace().find(|word| word.starts_with("ERR_NGROK_"));
        let first = error.lines().next().unwrap_or_default();
        progress.complain(&format!("{first} {}", code.unwrap_or_default()));
    }
}

fn localtunnel(line: &str, progress: &mut Progress) {
    if let Some(url) = line.strip_prefix("your url is: ") {
        progress.found(url);
        progress.is_connected = true;
    } else if line.contains("Error") {
        progress.complain(line);
    }
}

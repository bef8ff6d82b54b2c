//! `--policy`: reads the file at the start, and again whenever it changes.
//!
//! The path is read over and over, and its text compared. Unlike a file system's events, that
//! follows a swapped symlink, a rename and a network mount alike.
//!
//! Invariant: a file that is missing, empty, bad or still being written leaves the old rules in force.

#[cfg(target_os = "linux")]
mod writers;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use tokio::{io::AsyncReadExt, sync::watch, time::sleep};

#[cfg(target_os = "linux")]
use self::writers::Writers;
use crate::{
    policy::{MAX_FILE_BYTES, Policy},
    telemetry::{METRICS, POLICY_FILE_BAD},
};

const READ_EVERY: Duration = Duration::from_millis(250);
/// How long a new text must stay the same before it counts.
const SETTLE: Duration = Duration::from_millis(400);
/// The same for one that may be only the start of a file, which can be a good policy too.
const SETTLE_IF_SHORTER: Duration = Duration::from_secs(3);
/// YAML's mark for the end of a document.
const END: &str = "...";

#[derive(Debug, Clone, Default, clap::Args)]
pub struct PolicyArgs {
    /// A YAML file of rules, walls and people; read again when it changes
    #[arg(long, env = "HANDBACK_POLICY", value_name = "FILE", help_heading = "Policy")]
    pub policy: Option<PathBuf>,

    /// Takes the place of the file.
    #[arg(skip)]
    pub built_in: Option<&'static str>,
}

impl PolicyArgs {
    /// The policy in force. Without the flag it is empty, and never changes.
    pub async fn follow(&self) -> anyhow::Result<watch::Receiver<Arc<Policy>>> {
        if let Some(text) = self.built_in {
            return Ok(watch::channel(Arc::new(Policy::parse(text)?)).1);
        }
        let Some(path) = self.policy.clone() else { return Ok(watch::channel(Arc::default()).1) };
        let bad = |cause| anyhow!("--policy {}: {cause}", path.display());
        let file = FollowedFile::new(path.clone());
        let text = read(&path).await.map_err(bad)?;
        let policy = Policy::parse(&text).map_err(|cause| bad(cause.to_string()))?;
        announce(&policy);
        let (sender, receiver) = watch::channel(Arc::new(policy));
        tokio::spawn(follow_edits(file, text, sender));
        Ok(receiver)
    }
}

/// The file's text. It may be UTF-16 with a byte order mark, as Windows PowerShell writes.
pub async fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let reading = async {
        let file = tokio::fs::File::open(path).await?;
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).await
    };
    if reading.await.map_err(|cause| format!("it cannot be read: {cause}"))? > MAX_FILE_BYTES {
        return Err(format!("a policy is at most {MAX_FILE_BYTES} bytes"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err("it is not UTF-8 text".into());
    }
    Ok(text.into_owned())
}

fn announce(policy: &Policy) {
    let Policy { rules, walls, people, .. } = policy;
    for rule in rules {
        METRICS.add_rule(&rule.name, rule.then);
    }
    let (rules, walls, people) = (rules.len(), walls.len(), people.len());
    tracing::info!(rules, walls, people, "the policy is in force");
}

async fn follow_edits(
    mut file: FollowedFile,
    mut in_force: String,
    sender: watch::Sender<Arc<Policy>>,
) {
    let path = file.path.clone();
    // A pipe, as in `--policy <(…)`, can be read only once.
    if tokio::fs::metadata(&path).await.is_ok_and(|file| !file.is_file()) {
        return;
    }
    let mut seen = Ok(in_force.clone());
    while !sender.is_closed() {
        sleep(READ_EVERY).await;
        let edit = file.read().await;
        if edit == seen || !file.stays(&edit, SETTLE).await {
            continue;
        }
        match parse(edit.clone().and_then(|text| check_end(text, &in_force))).await {
            Err(cause) => {
                tracing::error!("--policy {}: {cause}; the old policy stays", path.display());
                POLICY_FILE_BAD.set(1);
            }
            Ok((text, _)) if text == in_force => POLICY_FILE_BAD.set(0),
            Ok((text, policy)) => {
                let is_shorter = in_force.starts_with(&text) || drops(&policy, &sender.borrow());
                if is_shorter && !file.stays(&edit, SETTLE_IF_SHORTER - SETTLE).await {
                    continue;
                }
                let policy = Arc::new(policy);
                sender.send_replace(policy.clone());
                POLICY_FILE_BAD.set(0);
                announce(&policy);
                in_force = text;
            }
        }
        seen = edit;
    }
}

struct FollowedFile {
    path: PathBuf,
    #[cfg(target_os = "linux")]
    writers: Option<Writers>,
}

impl FollowedFile {
    fn new(path: PathBuf) -> Self {
        Self {
            #[cfg(target_os = "linux")]
            writers: Writers::watch(&path)
                .inspect_err(|cause| {
                    tracing::warn!("cannot tell when --policy is being written (inotify): {cause}");
                })
                .ok(),
            path,
        }
    }

    async fn read(&mut self) -> Result<String, String> {
        // Asked first, as a writer could finish between a reading of its half and the question.
        #[cfg(target_os = "linux")]
        if self.writers.as_mut().is_some_and(|writers| writers.is_unfinished(&self.path)) {
            return Err("a program has written to it, and has not closed it yet".into());
        }
        read(&self.path).await
    }

    /// Whether it reads the same for this long.
    async fn stays(&mut self, edit: &Result<String, String>, time: Duration) -> bool {
        let began = Instant::now();
        while began.elapsed() < time {
            sleep(READ_EVERY).await;
            if self.read().await != *edit {
                return false;
            }
        }
        true
    }
}

/// Only the text itself can show that its writer has died, or has stalled on another machine.
fn check_end(text: String, in_force: &str) -> Result<String, String> {
    let has_end = |text: &str| text.lines().any(|line| line.trim_end() == END);
    if has_end(in_force) && !has_end(&text) {
        return Err(format!("it has lost its last line, `{END}`, so it may be cut short"));
    }
    Ok(text)
}

/// On another thread, as a thousand rules take a while to compile.
async fn parse(edit: Result<String, String>) -> Result<(String, Policy), String> {
    let text = edit?;
    let parsing = tokio::task::spawn_blocking(|| Policy::parse(&text).map(|policy| (text, policy)));
    parsing.await.map_err(|cause| cause.to_string())?.map_err(|cause| cause.to_string())
}

/// Whether `new` lacks a rule, a rule's approvers, a wall or people that `old` has.
fn drops(new: &Policy, old: &Policy) -> bool {
    let keeps = |name: &str, had_approvers: bool| {
        let same = new.rules.iter().find(|rule| rule.name == name);
        same.is_some_and(|rule| !had_approvers || !rule.approvers.is_empty())
    };
    !old.rules.iter().all(|rule| keeps(&rule.name, !rule.approvers.is_empty()))
        || new.walls.len() < old.walls.len()
        || new.people.len() < old.people.len()
}

//! The store's flags.

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::seal::{Key, Keys};
use crate::limits;

/// A state crosses from a hub to a sidecar as one message, which may have 16 MiB.
pub const LARGEST_STATE: usize = 15 << 20;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "store-flags")]
#[command(next_help_heading = "Store")]
pub struct StoreArgs {
    /// An SQLite file, or a postgres:// address [default: a file in the state folder, made when a login is first saved]
    #[arg(long, env = "HANDBACK_STORE", hide_env_values = true, value_name = "FILE_OR_URL")]
    store: Option<SecretString>,

    /// What logins are sealed with; required for PostgreSQL [default: a key file beside the store]
    #[arg(
        long,
        env = "HANDBACK_STORE_KEY",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "KEY"
    )]
    store_key: Option<SecretString>,

    /// The key before that one; what it opens is sealed again with the new key
    #[arg(
        long,
        env = "HANDBACK_STORE_OLD_KEY",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "KEY"
    )]
    store_old_key: Option<SecretString>,

    /// How long a login that is not used is kept [default: 30d]
    #[arg(long, env = "HANDBACK_FORGET_LOGINS_AFTER", value_parser = limits::some_time, value_name = "DURATION")]
    forget_logins_after: Option<Duration>,

    /// How long the history keeps a record; there is one only with --store
    #[arg(long, env = "HANDBACK_HISTORY", default_value = "90d", value_parser = limits::some_time, value_name = "DURATION")]
    history: Duration,

    /// Largest state of a login
    #[arg(long, env = "HANDBACK_MAX_LOGIN_SIZE", default_value = "8MiB", value_parser = state_size, value_name = "SIZE")]
    max_login_size: usize,

    /// Most logins; in a cluster, for each service account
    #[arg(long, env = "HANDBACK_MAX_LOGINS", default_value = "1000", value_parser = limits::count, value_name = "N")]
    max_logins: usize,
}

/// The checked flags.
pub struct Settings {
    pub location: Location,
    /// `--store` was given.
    pub is_named: bool,
    pub keys: Keys,
    pub forget_after: Option<Duration>,
    pub history: Duration,
    pub max_state_size: usize,
    pub max_logins: usize,
}

impl Settings {
    pub fn nowhere() -> Self {
        Self {
            location: Location::Nowhere,
            is_named: false,
            keys: Keys::given(Key::random(), None),
            forget_after: None,
            history: Duration::ZERO,
            max_state_size: LARGEST_STATE,
            max_logins: 0,
        }
    }
}

pub enum Location {
    /// An absolute path.
    File(PathBuf),
    Postgres(Url),
    /// No store was named, and the user has no state folder.
    Nowhere,
}

impl StoreArgs {
    pub fn check(self) -> anyhow::Result<Settings> {
        let given = |text: &Option<SecretString>| {
            let text = text.as_ref().map(|text| text.expose_secret().trim().to_owned());
            text.filter(|text| !text.is_empty())
        };
        let named = given(&self.store).as_deref().map(location).transpose()?;
        let key = |text, flag| given(text).map(|text| Key::parse(&text, flag)).transpose();
        let current = key(&self.store_key, "HANDBACK_STORE_KEY")?;
        let old = key(&self.store_old_key, "HANDBACK_STORE_OLD_KEY")?;
        let is_named = named.is_some();
        let location = named.unwrap_or_else(default_location);
        let keys = match (current, &location) {
            (Some(current), _) => Keys::given(current, old),
            (None, Location::File(path)) => Keys::beside(path, old),
            (None, Location::Nowhere) => Keys::given(Key::random(), None),
            (None, Location::Postgres(_)) => bail!(
                "a PostgreSQL --store needs HANDBACK_STORE_KEY, the same for every replica. \
                 Make one with `openssl rand -hex 32`"
            ),
        };
        Ok(Settings {
            location,
            is_named,
            keys,
            forget_after: self.forget_logins_after,
            history: self.history,
            max_state_size: self.max_login_size,
            max_logins: self.max_logins,
        })
    }
}

fn state_size(text: &str) -> Result<usize, String> {
    let size = limits::size(text)?;
    if size > LARGEST_STATE { Err("must be at most 15MiB".into()) } else { Ok(size) }
}

/// No error repeats an address, which may hold a password.
fn location(text: &str) -> anyhow::Result<Location> {
    const FORM: &str = "a file's path, or an address like postgres://user:password@host/database";
    ensure!(!text.starts_with(['"', '\'']), "--store has quotes round it; leave them out");
    let lower = text.to_lowercase();
    if lower.starts_with("postgres://") || lower.starts_with("postgresql://") {
        let url = Url::parse(text).ok().filter(|url| url.fragment().is_none());
        return url.map(Location::Postgres).context(
            "--store is not a PostgreSQL address; percent-encode any # / ? or @ in its password",
        );
    }
    // A mistyped address must not become a file that is named after its password.
    let first_part = lower.split('/').next().unwrap_or_default();
    let is_address = first_part.contains([':', '=']) || lower.contains("://");
    let has_user = lower.starts_with("postgres") && lower.contains('@');
    ensure!(!is_address && !has_user, "--store must be {FORM}");
    let path = match text.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => std::path::absolute(text).context("--store is no path")?,
    };
    ensure!(
        !path.is_dir() && !text.ends_with('/'),
        "--store is a folder; name a file in it, such as {}",
        path.join("store.db").display()
    );
    Ok(Location::File(path))
}

fn default_location() -> Location {
    let is_absolute = |path: &PathBuf| Path::is_absolute(path);
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(is_absolute);
    let state = state.or_else(|| Some(env::home_dir().filter(is_absolute)?.join(".local/state")));
    state.map_or(Location::Nowhere, |state| Location::File(state.join("handback/store.db")))
}

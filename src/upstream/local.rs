//! Finds and runs a local browser, starts it again if it has exited, and cleans up after it.

use std::{
    collections::VecDeque,
    os::{fd::OwnedFd, unix::fs::DirBuilderExt},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use command_fds::{CommandFdExt, FdMapping};
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, ChildStderr, Command},
    sync::Mutex,
    time::timeout,
};

use super::{Address, scratch::Scratch};

const START_TIME: Duration = Duration::from_secs(60);
/// A browser that is killed before it has saved its profile loses the latest sign-ins.
const STOP_TIME: Duration = Duration::from_secs(10);

const PROGRAMS: [&str; 12] = [
    "google-chrome",
    "google-chrome-stable",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "microsoft-edge-stable",
    "brave-browser",
    "brave",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    "/Applications/Brave Browser.app/Contents/MacOS/Brave Browser",
];

const FLAGS: [&str; 12] = [
    "--remote-debugging-port=0",
    // Unused, but the browser exits when this pipe closes, even if handback is killed.
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    // Each new window, and so each new context, would load these in renderers of their own.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI",
    // Containers give /dev/shm 64 MB.
    "--disable-dev-shm-usage",
    // A window behind others must still draw for the person.
    "--disable-backgrounding-occluded-windows",
    "--window-size=1280,860",
];

/// The system's keychain asks for its password in a dialog, and pages wait for the answer.
const NO_KEYCHAIN_FLAGS: [&str; 2] = ["--use-mock-keychain", "--password-store=basic"];
/// Marks a profile that has never used the keychain.
const NO_KEYCHAIN_FILE: &str = "handback-no-keychain";
/// No interception sees what a page hands to the Background Fetch API.
pub const NO_BACKGROUND_FETCH: &str = "--disable-blink-features=BackgroundFetch";
const NO_SANDBOX: &str = "--no-sandbox";
const UNSANDBOXED: &str = "the browser runs without its sandbox";

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Local browser")]
pub struct LocalArgs {
    /// The browser to run [default: Chrome, Chromium, Edge or Brave, whichever is found first]
    #[arg(long, env = "HANDBACK_BROWSER_PATH", value_name = "PATH")]
    pub browser_path: Option<PathBuf>,

    /// An extra flag for the browser; repeat it, or put one on each line of the variable
    #[arg(
        long,
        env = "HANDBACK_BROWSER_ARG",
        value_name = "FLAG",
        allow_hyphen_values = true,
        value_delimiter = '\n',
        hide_env_values = true
    )]
    pub browser_arg: Vec<String>,

    /// Show the browser's window
    #[arg(long, env = "HANDBACK_HEADFUL", value_parser = crate::limits::switch)]
    pub headful: bool,

    /// Keep the browser's profile in this folder [default: a temporary one]
    #[arg(long, env = "HANDBACK_PROFILE", value_name = "DIR")]
    pub profile: Option<PathBuf>,
}

impl LocalArgs {
    /// The same flags, with the browser found.
    pub fn check(&self) -> anyhow::Result<Self> {
        Ok(Self { browser_path: Some(find(self.browser_path.as_deref())?), ..self.clone() })
    }

    /// Chromium takes only the last flag of a name, so the user's own is added to.
    pub fn disable_background_fetch(&mut self) {
        let (flag, feature) = NO_BACKGROUND_FETCH.split_once('=').unwrap_or_default();
        match self.browser_arg.iter_mut().rfind(|arg| arg.trim().starts_with(flag)) {
            Some(own) => *own = format!("{},{feature}", own.trim()),
            None => self.browser_arg.push(NO_BACKGROUND_FETCH.into()),
        }
    }

    pub fn is_used(&self) -> bool {
        self.browser_path.is_some()
            || !self.browser_arg.is_empty()
            || self.headful
            || self.profile.is_some()
    }
}

pub struct LocalBrowser {
    args: LocalArgs,
    state: Mutex<BrowserState>,
}

enum BrowserState {
    Running(Box<BrowserProcess>),
    Exited,
    Stopped,
}

struct BrowserProcess {
    child: Child,
    group: Option<Pid>,
    address: Address,
    /// Our ends of the debugging pipe.
    pipe: [OwnedFd; 2],
    _scratch: Scratch,
}

impl LocalBrowser {
    pub async fn start(args: LocalArgs) -> anyhow::Result<Self> {
        let state = Mutex::new(BrowserState::Running(BrowserProcess::start(&args).await?.into()));
        Ok(Self { args, state })
    }

    pub async fn address(&self) -> anyhow::Result<Address> {
        let mut state = self.state.lock().await;
        if let BrowserState::Running(running) = &mut *state
            && running.child.try_wait()?.is_none()
        {
            return Ok(running.address.clone());
        }
        match std::mem::replace(&mut *state, BrowserState::Exited) {
            BrowserState::Running(exited) => exited.stop().await,
            BrowserState::Exited => {}
            BrowserState::Stopped => {
                *state = BrowserState::Stopped;
                bail!("handback is shutting down");
            }
        }
        tracing::warn!("the browser has exited; starting another");
        let running = BrowserProcess::start(&self.args).await?;
        let address = running.address.clone();
        *state = BrowserState::Running(running.into());
        Ok(address)
    }

    pub async fn stop(&self) {
        if let BrowserState::Running(running) =
            std::mem::replace(&mut *self.state.lock().await, BrowserState::Stopped)
        {
            running.stop().await;
        }
    }
}

impl BrowserProcess {
    async fn start(args: &LocalArgs) -> anyhow::Result<Self> {
        let program = find(args.browser_path.as_deref())?;
        let mut scratch =
            Scratch::new(args.profile.as_deref()).context("cannot make a temporary folder")?;
        let profile = args.profile.clone().unwrap_or_else(|| scratch.path().join("profile"));
        let mut command = Command::new(&program);
        command
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", std::path::absolute(&profile)?.display()));
        command.args((!args.headful).then_some("--headless"));
        if does_without_keychain(&profile) {
            command.args(NO_KEYCHAIN_FLAGS);
        }
        let extra = args.browser_arg.iter().map(|arg| arg.trim()).filter(|arg| !arg.is_empty());
        if geteuid().is_root() {
            command.arg(NO_SANDBOX);
            tracing::warn!("{UNSANDBOXED}, as it cannot have one as root; run as another user");
        } else if extra.clone().any(|arg| arg == NO_SANDBOX) {
            tracing::warn!("{UNSANDBOXED}, because of --browser-arg={NO_SANDBOX}");
        }
        command.args(extra);
        command.arg("about:blank").env("TMPDIR", scratch.path());
        crate::hide_settings(&mut command);
        let ((its_input, our_output), (our_input, its_output)) =
            (std::io::pipe()?, std::io::pipe()?);
        let (input, output) = (its_input.into(), its_output.into());
        command.fd_mappings(vec![
            FdMapping { parent_fd: input, child_fd: 3 },
            FdMapping { parent_fd: output, child_fd: 4 },
        ])?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let spawned = command.process_group(0).kill_on_drop(true).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", program.display()))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        // Only a profile that is kept is worth the time to save it.
        let seconds = if args.profile.is_some() { STOP_TIME.as_secs() } else { 0 };
        if let Some(Err(cause)) = group.map(|group| scratch.watch(group, seconds)) {
            tracing::warn!("cannot run /bin/sh, which cleans up if handback is killed: {cause}");
        }
        let stderr = child.stderr.take().context("the browser has no standard error")?;
        let address = timeout(START_TIME, announced_address(stderr))
            .await
            .unwrap_or_else(|_| Err(anyhow!("it did not start in time")));
        let address = address.with_context(|| format!("{} did not start", program.display()))?;
        tracing::info!(program = %program.display(), "started the browser");
        Ok(Self {
            child,
            group,
            address,
            pipe: [our_output.into(), our_input.into()],
            _scratch: scratch,
        })
    }

    /// Closing the pipe makes it save its profile and exit. Its helpers are then killed, so that none
    /// writes to the folder while it is removed.
    async fn stop(mut self) {
        drop(self.pipe);
        timeout(STOP_TIME, self.child.wait()).await.ok();
        self.group.map(|group| kill_process_group(group, Signal::KILL));
        self.child.wait().await.ok();
    }
}

/// True for a profile that begins here. Any other may hold cookies that are sealed with the
/// keychain, which a browser without it would throw away.
fn does_without_keychain(profile: &Path) -> bool {
    let mark = profile.join(NO_KEYCHAIN_FILE);
    if !profile.join("Local State").exists() {
        let folder = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(profile);
        folder.and_then(|()| std::fs::write(&mark, "")).ok();
    }
    mark.exists()
}

fn find(given: Option<&Path>) -> anyhow::Result<PathBuf> {
    match given {
        Some(path) => which::which(path)
            .map_err(|_| anyhow!("--browser-path {} is not a program", path.display())),
        None => PROGRAMS.iter().find_map(|name| which::which(name).ok()).context(
            "found no Chrome, Chromium, Edge or Brave: install one, name it with --browser-path, \
             or give a running browser's address with --upstream",
        ),
    }
}

/// The rest of its standard error is discarded, as it can hold page text.
async fn announced_address(stderr: ChildStderr) -> anyhow::Result<Address> {
    let (mut lines, mut last) = (BufReader::new(stderr).lines(), VecDeque::new());
    while let Some(line) = lines.next_line().await? {
        if let Some(url) = line.strip_prefix("DevTools listening on ") {
            tokio::spawn(async move {
                tokio::io::copy(&mut lines.into_inner(), &mut tokio::io::sink()).await
            });
            return Address::parse(url).map_err(|cause| anyhow!(cause));
        }
        // Chrome says so and runs on.
        if line.contains("remote debugging requires a non-default data directory") {
            bail!(
                "Chrome does not debug its everyday profile. Give --profile another folder, or \
                 switch on chrome://inspect/#remote-debugging and give the address that it shows \
                 to --upstream or --cdp"
            );
        }
        if line.contains("remote debugging is disallowed by the system admin") {
            bail!(
                "its RemoteDebuggingAllowed policy forbids debugging; try another --browser-path"
            );
        }
        last.push_back(line);
        last.drain(..last.len().saturating_sub(5));
    }
    bail!("it exited (is its --profile in use?), saying:\n{}", Vec::from(last).join("\n"))
}

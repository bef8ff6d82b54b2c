//! Runs a tunnel program, and runs it again whenever it exits.

use std::{net::SocketAddr, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, anyhow};
use backon::{ExponentialBuilder, Retryable};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe,
    process::{Child, Command},
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};

use super::programs::{Program, Progress};

const START_TIME: Duration = Duration::from_secs(30);
/// The least time between two starts, for a program that exits as soon as it is ready.
const START_GAP: Duration = Duration::from_secs(2);
/// A program's exit can be noticed before its last output, which says why, has become readable.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// A resolver remembers a miss for half an hour, for the person's phone too. So a new name is left
/// alone for longer than it usually needs, and only then looked up.
const NAME_QUIET: Duration = Duration::from_secs(5);
const NAME_TIME: Duration = Duration::from_secs(15);
const LOOKUP_GAP: Duration = Duration::from_secs(1);
const MAX_LINE_BYTES: u64 = 16 << 10;
/// Kills its process group when its input closes, as that does even if handback is killed. A tunnel
/// left behind would make public whatever listens on the port next.
const WATCHDOG: &str = "read _; kill -s KILL 0";

pub struct Tunnel {
    launch: Launch,
    running: TunnelProcess,
    url: watch::Sender<String>,
}

struct Launch {
    program: &'static Program,
    path: PathBuf,
    port: SocketAddr,
}

struct TunnelProcess {
    child: Child,
    /// Dropping it ends the program, and the program's own children too.
    _watchdog: Child,
    /// Its standard output and error together.
    output: BufReader<pipe::Receiver>,
    started: Instant,
}

impl Tunnel {
    /// Completes when the tunnel carries requests to `port`.
    pub async fn start(
        program: &'static Program,
        path: PathBuf,
        port: SocketAddr,
    ) -> anyhow::Result<Self> {
        let launch = Launch { program, path, port };
        let (running, url) = launch.run().await?;
        Ok(Self { launch, running, url: watch::Sender::new(url) })
    }

    pub fn url(&self) -> watch::Receiver<String> {
        self.url.subscribe()
    }

    /// Runs until it is dropped, which kills the program.
    pub async fn keep_up(self) {
        let Self { launch, mut running, url } = self;
        let pauses = ExponentialBuilder::new().without_max_times();
        loop {
            // A program whose output is not read stops when the pipe is full.
            while running.line().await.is_some() {}
            tracing::warn!("{} has exited; starting it again", launch.program.name);
            let next_start = running.started + START_GAP;
            drop(running);
            sleep_until(next_start).await;
            let again =
                (|| launch.run()).retry(pauses).notify(|cause, _| tracing::warn!("{cause:#}"));
            let Ok((again, address)) = again.await else { return };
            tracing::info!("links now begin with {address}");
            url.send_if_modified(|url| std::mem::replace(url, address) != *url);
            running = again;
        }
    }
}

impl Launch {
    async fn run(&self) -> anyhow::Result<(TunnelProcess, String)> {
        let name = self.program.name;
        let mut running = self.spawn().with_context(|| format!("cannot run {name} (--tunnel)"))?;
        let mut progress = Progress::default();
        let ready = async {
            while !(progress.is_connected && progress.url.is_some()) {
                (self.program.read)(running.line().await?.trim_end(), &mut progress);
            }
            progress.url.take()
        };
        let what = match timeout(START_TIME, ready).await {
            Ok(Some(url)) => {
                if self.program.has_new_name {
                    wait_for_name(&url).await;
                }
                return Ok((running, url));
            }
            Ok(None) => "exited before its tunnel was ready".into(),
            Err(_) => format!("had no tunnel ready in {} s", START_TIME.as_secs()),
        };
        let saying = progress.complaint.map(|words| format!(", saying: {words}"));
        Err(anyhow!("{name} {what}{}", saying.unwrap_or_default()))
    }

    fn spawn(&self) -> std::io::Result<TunnelProcess> {
        let (ours, theirs) = std::io::pipe()?;
        let mut command = Command::new(&self.path);
        command.args((self.program.target)(self.port).split(' '));
        command.args(self.program.settings.split(' '));
        command.stdin(Stdio::null()).stdout(theirs.try_clone()?).stderr(theirs);
        crate::hide_settings(&mut command);
        // In a group of its own, Ctrl-C does not take it down before the last screens are sent.
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG]).env_clear().stdin(Stdio::piped());
        let watchdog =
            shell.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
        let group = watchdog.id().unwrap_or_default().cast_signed();
        let child = command.process_group(group).kill_on_drop(true).spawn()?;
        Ok(TunnelProcess {
            _watchdog: watchdog,
            child,
            output: BufReader::new(pipe::Receiver::from_owned_fd(ours.into())?),
            started: Instant::now(),
        })
    }
}

/// A name that this machine never finds may still work on a phone, so that is no failure.
async fn wait_for_name(url: &str) {
    let Ok(url) = url::Url::parse(url) else { return };
    let Some(name) = url.domain() else { return };
    tracing::info!("waiting for {name} to be known");
    sleep(NAME_QUIET).await;
    let known = async {
        while let Err(cause) = tokio::net::lookup_host((name, 443)).await {
            tracing::debug!("{name} is not known yet: {cause}");
            sleep(LOOKUP_GAP).await;
        }
    };
    if timeout(NAME_TIME, known).await.is_err() {
        tracing::warn!("this machine cannot resolve {name}, so links may not open yet");
    }
}

impl TunnelProcess {
    /// `None` once the program has exited and all that it wrote has been read.
    async fn line(&mut self) -> Option<String> {
        let (mut line, mut output) = (Vec::new(), (&mut self.output).take(MAX_LINE_BYTES));
        let exited = async {
            self.child.wait().await.ok();
            sleep(LAST_WORDS).await;
        };
        tokio::select! {
            biased;
            Ok(1..) = output.read_until(b'\n', &mut line) => {}
            // A child of the program may be holding the pipe open.
            () = exited => return None,
        }
        Some(String::from_utf8_lossy(&line).into())
    }
}

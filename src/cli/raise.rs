//! `handback raise`. Whoever runs it is the agent, so nothing here ever holds an approval's link.

use std::{
    io::{IsTerminal, stderr},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};

use super::{
    output::{clock, remark, say},
    signals::Signals,
};
use crate::{
    client::{self, Client, LONGEST_WAIT},
    handoff::{
        By, Code, Mode, Options, Outcome, Record, Refusal,
        options::parse_labels,
        options::{Fields, keyword},
    },
    human_port::HumanArgs,
    limits,
    notify::terminal,
    public_url,
    text::{check_scheme, one_line},
    upstream::local::LocalArgs,
};

const CLEAR_LINE: &str = "\r\x1b[K";
/// A saved state, a renewal of it, another's new sign-in, and at last a person.
const MOST_TRIES: usize = 4;
const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[command(mut_args = for_a_caller, after_help = "Examples:
  handback raise --reason 'Enter the 2FA code'
  handback raise --if-wall --auto-resume --page-url github.com
  handback raise --mode approval --reason 'Ready to pay' --action 'Pay $120 to Acme'
  handback raise --cdp localhost:9222 --reason 'Sign in' --mobile
  handback raise --launch https://example.com/login --reason 'Sign in' --profile ./profile

Exits 0 for resolved, approved or no wall, 1 for any other outcome and 2 on an error.
Ctrl-C cancels. The flags for people and channels apply with a plain browser or --launch;
a running handback uses its own.")]
pub struct Args {
    /// What the person should do
    #[arg(
        long,
        env = "HANDBACK_REASON",
        required_unless_present = "if_wall",
        allow_hyphen_values = true,
        value_name = "TEXT"
    )]
    reason: Option<String>,

    /// takeover hands the person the browser; approval asks for a yes or no to --action
    #[arg(long, env = "HANDBACK_MODE", default_value = "takeover", value_parser = mode)]
    mode: Mode,

    /// What will be done if the person approves
    #[arg(long, env = "HANDBACK_ACTION", allow_hyphen_values = true, value_name = "TEXT")]
    action: Option<String>,

    /// How long to wait for the person [default: 5m]
    #[arg(long, env = "HANDBACK_TIMEOUT", value_parser = limits::duration, value_name = "DURATION")]
    timeout: Option<Duration>,

    /// How long a person who has left the viewer may stay away [default: until the timeout]
    #[arg(long, env = "HANDBACK_HUMAN_GONE_GRACE", value_parser = limits::duration, value_name = "DURATION")]
    human_gone_grace: Option<Duration>,

    /// Ask only if the tab shows a wall, which then is the default --reason
    #[arg(long, env = "HANDBACK_IF_WALL", value_parser = limits::switch)]
    if_wall: bool,

    /// End the takeover as soon as the wall has been passed
    #[arg(long, env = "HANDBACK_AUTO_RESUME", value_parser = limits::switch)]
    auto_resume: bool,

    /// Be signed in as this login: from its saved state, or else by a person, and then save it
    #[arg(long, env = "HANDBACK_LOGIN", value_name = "NAME")]
    login: Option<String>,

    /// Lay the page out for a phone while the person has it, at 390x844 or at this size
    #[arg(long, env = "HANDBACK_MOBILE", num_args = 0..=1, default_missing_value = "true", value_parser = mobile, value_name = "WxH")]
    mobile: Option<Value>,

    /// A label for the handoff; repeat it, or put one on each line of the variable
    #[arg(long, env = "HANDBACK_LABEL", value_delimiter = '\n', value_name = "NAME=VALUE")]
    label: Vec<String>,

    /// Add the cookies and local storage to the record that --json prints
    #[arg(long, env = "HANDBACK_STORAGE_STATE", requires = "json", value_parser = limits::switch)]
    storage_state: bool,

    /// The W3C trace context of the handoff's span
    #[arg(long, env = "HANDBACK_TRACEPARENT", value_name = "CONTEXT")]
    traceparent: Option<String>,

    /// Print the final record as JSON, and the other lines on the standard error
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    /// Start a browser on this page, in place of --cdp
    #[arg(
        long,
        env = "HANDBACK_LAUNCH",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Browser"
    )]
    launch: Option<String>,

    #[command(flatten)]
    client: client::Args,

    #[command(flatten)]
    tab: client::TabArgs,

    #[command(flatten)]
    local: LocalArgs,

    #[command(flatten)]
    human: HumanArgs,
}

/// Fits the proxy's flags to a command that may run beside a proxy, and many times at once.
pub fn for_a_caller(flag: clap::Arg) -> clap::Arg {
    match flag.get_help_heading() {
        _ if flag.get_id() == "human_listen" => flag.default_value("127.0.0.1:0"),
        Some("Limits") => flag.hide_short_help(true),
        _ => flag,
    }
}

fn mode(text: &str) -> Result<Mode, &'static str> {
    keyword(&text.into()).ok_or("must be takeover or approval")
}

fn mobile(text: &str) -> Result<Value, &'static str> {
    let size = || {
        let (width, height) = text.split_once(['x', 'X', '×'])?;
        let (width, height) =
            (width.trim().parse::<u32>().ok()?, height.trim().parse::<u32>().ok()?);
        Some(json!({"width": width, "height": height}))
    };
    limits::switch(text).ok().map(Value::from).or_else(size).ok_or("write a size like 390x844")
}

/// Reads an address as a browser's address bar would.
pub fn page(text: &str, what: &str) -> anyhow::Result<url::Url> {
    check_scheme(text).map_err(|cause| anyhow!("{what} is not a page's address: {cause}"))?;
    let text = text.trim();
    let is_scheme = |(name, _): (&str, &str)| name.chars().all(|c| c.is_ascii_alphabetic());
    let is_whole = text.split_once("://").is_some_and(is_scheme) || text.starts_with("about:");
    let parsed = match format!("http://{text}").parse() {
        _ if is_whole => text.parse(),
        Ok(url) if public_url::is_local(&url) => Ok(url),
        _ => format!("https://{text}").parse(),
    };
    parsed.with_context(|| format!("{what} is not a page's address"))
}

impl Args {
    fn options(&self, reason: &str, tab: &client::TabArgs) -> anyhow::Result<Value> {
        let labels =
            parse_labels(&self.label).map_err(|refusal| anyhow::anyhow!(refusal.message))?;
        Ok(json!({
            "reason": reason,
            "mode": self.mode,
            "action": self.action,
            "timeoutMs": self.timeout.map(|time| time.as_millis()),
            "humanGoneGraceMs": self.human_gone_grace.map(|time| time.as_millis()),
            "labels": labels,
            "targetId": tab.target_id,
            "pageUrl": tab.page_url,
            "storageState": self.storage_state,
            "autoResume": self.auto_resume,
            "mobile": self.mobile,
            "login": self.login,
            "traceparent": self.traceparent,
        }))
    }

    fn waiting(&self) -> Waiting {
        Waiting { json: self.json, timeout: self.timeout }
    }
}

/// The flags that bear on how a handoff is waited for.
#[derive(Clone, Copy)]
pub struct Waiting {
    pub json: bool,
    pub timeout: Option<Duration>,
}

impl Waiting {
    /// A line for scripts, kept off the standard output when that is for JSON.
    fn announce(self, line: &str) {
        if self.json { remark(format_args!("{line}\n")) } else { say(line) }
    }

    fn invite(self, link: &str) {
        self.announce(&format!("HANDOFF_URL={link}"));
        if stderr().is_terminal() {
            remark(format_args!("\n{}\n", terminal::invitation(link)));
        }
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let launch = args.launch.as_deref().map(|text| page(text, "--launch")).transpose()?;
    let mut signals = Signals::listen()?;
    let connecting = async {
        if launch.is_none() {
            return args.client.connect(Some(args.human.clone())).await;
        }
        // A bad option should not wait for a browser to start.
        let options = args.options(args.reason.as_deref().unwrap_or("wall"), &args.tab)?;
        Options::parse(Fields::from_json(&options.to_string())?, &args.human.limits)?;
        Client::serve(None, args.local.clone(), args.human.clone()).await
    };
    let Some(client) = unless_stopped(&mut signals, connecting).await? else {
        return Ok(ExitCode::FAILURE);
    };
    let succeeded = hand_over_when_free(&args, launch, &client, &mut signals).await;
    client.close().await;
    Ok(ExitCode::from(u8::from(!succeeded?)))
}

pub async fn unless_stopped<T>(
    signals: &mut Signals,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<Option<T>> {
    tokio::select! {
        done = work => done.map(Some),
        _ = signals.next() => Ok(None),
    }
}

/// With `--if-wall` it waits out another agent's handoff, whose person may pass the wall for both.
async fn hand_over_when_free(
    args: &Args,
    launch: Option<url::Url>,
    client: &Client,
    signals: &mut Signals,
) -> anyhow::Result<bool> {
    let is_taken = |fault: &anyhow::Error| {
        let code = fault.downcast_ref().map(|refusal: &Refusal| refusal.code);
        matches!(code, Some(Code::Forbidden | Code::AlreadyRaised))
    };
    let mut has_waited = false;
    loop {
        match hand_over(args, launch.clone(), client, signals).await {
            Err(fault) if args.if_wall && is_taken(&fault) => {}
            ended => return ended,
        }
        if !has_waited {
            remark("A person has this browser. Waiting to look again.\n");
            has_waited = true;
        }
        tokio::select! {
            () = client.wait_for_any(LOOK_AGAIN) => {}
            _ = signals.next() => return Ok(false),
        }
    }
}

async fn hand_over(
    args: &Args,
    launch: Option<url::Url>,
    client: &Client,
    signals: &mut Signals,
) -> anyhow::Result<bool> {
    let Some(options) = unless_stopped(signals, prepare(args, launch, client)).await? else {
        return Ok(false);
    };
    let Some(options) = options else {
        args.waiting().announce("NO_HANDOFF_NEEDED");
        if args.json {
            say(json!({"walls": []}));
        }
        return Ok(true);
    };
    let mut record = see_through(args.waiting(), client, options.clone(), signals).await?;
    // The site may reject a saved state. Only this process knows that a plain browser has had it.
    let looks_again = args.if_wall || matches!(client, Client::Plain { .. });
    let tab = client::TabArgs { target_id: Some(record.target_id.clone().into()), page_url: None };
    for _ in 1..MOST_TRIES {
        let is_restored = record.by == Some(By::Saved);
        if !(looks_again && is_restored) || client.walls(&tab).await?.walls.is_empty() {
            break;
        }
        record = see_through(args.waiting(), client, options.clone(), signals).await?;
    }
    report(&record, args.json);
    Ok(record.outcome.is_success())
}

/// Raises a handoff and waits for its ending. A signal cancels it.
pub async fn see_through(
    waiting: Waiting,
    client: &Client,
    options: Value,
    signals: &mut Signals,
) -> anyhow::Result<Record> {
    // Not cut short by a signal, which would leave a handoff that nobody can name.
    let raised = client.raise(options).await?;
    let ended = unless_stopped(signals, follow(waiting, client, &raised)).await;
    if stderr().is_terminal() {
        remark(CLEAR_LINE);
    }
    match ended {
        Ok(Some(record)) => Ok(record),
        unfinished => {
            let cancelled = unless_stopped(signals, client.cancel(&raised.handoff_id)).await;
            unfinished?;
            cancelled?.context("stopped before the handoff was cancelled")
        }
    }
}

/// The options to raise with, or `None` if `--if-wall` finds none.
async fn prepare(
    args: &Args,
    launch: Option<url::Url>,
    client: &Client,
) -> anyhow::Result<Option<Value>> {
    ensure!(
        args.mode == Mode::Takeover || !client.is_unattended(&args.human),
        "nobody could answer this approval, as its link is never printed: set a channel (see \
         --help), or raise it on a running `handback proxy`"
    );
    if let Some(url) = &launch {
        client.open(url).await?;
    }
    let (mut tab, mut reason) = (args.tab.clone(), args.reason.clone());
    if args.if_wall {
        let found = client.walls(&tab).await?;
        let Some(wall) = found.walls.into_iter().next() else { return Ok(None) };
        tab = client::TabArgs { target_id: Some(found.target_id.into()), page_url: None };
        reason.get_or_insert(wall.reason);
    }
    if launch.is_none() && matches!(client, Client::Plain { .. }) {
        remark(
            "This is a plain browser, so handback cannot pause an agent there. To pause one, \
             connect it through `handback proxy`.\n",
        );
    }
    args.options(&reason.unwrap_or_default(), &tab).map(Some)
}

/// Says where the person should go, and waits for the end.
async fn follow(args: Waiting, client: &Client, raised: &Record) -> anyhow::Result<Record> {
    if let Some(address) = client.address_of(&raised.target_id).await {
        args.announce(&format!("ATTACHED_TAB={}", one_line(&address)));
    }
    args.announce(&format!("HANDOFF_ID={}", raised.handoff_id));
    let is_terminal = stderr().is_terminal();
    if let Some(link) = &raised.url {
        args.invite(link);
    } else if let Some(asked) = &raised.waits_for {
        args.announce(&format!("HANDOFF_WAITS_FOR={asked}"));
    } else if raised.outcome == Outcome::Pending {
        remark("Waiting for an answer. An approval's link goes only to channels and operators.\n");
    }
    let timeout = args.timeout.unwrap_or(crate::handoff::options::DEFAULT_TIMEOUT);
    let every = if is_terminal { Duration::from_millis(500) } else { LONGEST_WAIT };
    let mut has_joined = raised.waits_for.is_some();
    loop {
        let most = if has_joined { every.min(LOOK_AGAIN) } else { every };
        let record = client.wait(&raised.handoff_id, most).await?;
        if record.outcome != Outcome::Pending {
            return Ok(record);
        }
        if has_joined && record.waits_for.is_none() {
            has_joined = false;
            match client.own_link(&record.handoff_id) {
                Some(link) => args.invite(&link),
                None => remark("Now this one is asked. Its link is with channels and operators.\n"),
            }
        }
        if is_terminal {
            let state =
                if record.human_seen { "A person has opened it" } else { "Waiting for a person" };
            // Only the person's viewer knows how much more time they asked for.
            let left = timeout.checked_sub(Duration::from_millis(record.duration_ms));
            let left = left.map_or("extra time".into(), |left| format!("{} left", clock(left)));
            remark(format_args!("{CLEAR_LINE}{state}, {left}. Ctrl-C cancels."));
        }
    }
}

/// Prints how a handoff ended.
pub fn report(record: &Record, as_json: bool) {
    if as_json {
        return say(json!(record));
    }
    say(format_args!("HANDOFF_SUMMARY={}", one_line(&record.summary)));
    if let Some(note) = &record.note {
        say(format_args!("HANDOFF_NOTE={}", one_line(note)));
    }
    let by = record.by.unwrap_or(By::System);
    say(format_args!("HANDOFF_COMPLETE by={by} outcome={}", record.outcome));
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_read_as_an_address_bar_would() {
        for (typed, address) in [
            (" example.com/?next=https://a.test\n", "https://example.com/?next=https://a.test"),
            ("localhost.example.com", "https://localhost.example.com/"),
            ("LOCALHOST:3000", "http://localhost:3000/"),
            ("[::1]:3000/in", "http://[::1]:3000/in"),
            ("HTTP://example.com", "http://example.com/"),
            ("about:blank", "about:blank"),
        ] {
            assert_eq!(super::page(typed, "it").unwrap().as_str(), address);
        }
    }
}

//! The command line: one module for each subcommand.

mod code;
mod demo;
mod hub;
mod inspect;
mod login;
mod login_add;
mod mcp;
mod notify_test;
mod operate;
mod output;
mod policy;
mod proxy;
mod raise;
#[cfg(test)]
mod reference;
pub mod signals;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::telemetry::{self, LogArgs};

/// Pauses a browser agent, hands the live browser to a person, and resumes.
#[derive(Debug, Parser)]
#[command(version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: CliCommand,

    #[command(flatten)]
    log: LogArgs,
}

#[derive(Debug, Subcommand)]
enum CliCommand {
    /// Run the sidecar between agents and their browser
    Proxy(Box<proxy::Args>),
    /// Rescue a built-in agent from a 2FA wall, to see how it all works
    Demo(Box<demo::Args>),
    /// Give a fleet of sidecars one address and one dashboard
    Hub(Box<hub::Args>),
    /// Send a test message to each channel, and say what is wrong
    NotifyTest(Box<notify_test::Args>),
    /// Ask for a person, and wait until they are done
    Raise(Box<raise::Args>),
    /// Tell whether a tab shows a captcha, a bot check or a sign-in
    Detect(inspect::Detect),
    /// Pause an agent as the operator, and print the link to its browser
    Pause(operate::Pause),
    /// List the pending handoffs
    List(operate::List),
    /// Withdraw a handoff
    Cancel(operate::Cancel),
    /// Work with the file that --policy names
    #[command(subcommand)]
    Policy(policy::Command),
    /// Manage saved sign-ins
    Login(Box<login::Args>),
    /// Give a one-time code to the takeover that is waiting for it
    Code(code::Args),
    /// Serve the need_human and detect_wall tools to an MCP host, on stdio
    Mcp(Box<mcp::Args>),
    /// Print a shell's completion script
    Completions(inspect::Completions),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        #[expect(
            deprecated,
            reason = "it lacks post-quantum key exchange, but builds in seconds with any C compiler"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let _telemetry = telemetry::start(self.log.log_level.unwrap_or(self.command.log_level()))?;
        let runtime = tokio::runtime::Runtime::new()?;
        let ended = runtime.block_on(self.command.run());
        // A blocked read of the standard input must not delay the exit.
        runtime.shutdown_timeout(std::time::Duration::from_millis(200));
        ended
    }
}

impl CliCommand {
    /// Servers log what they do. Other commands speak for themselves.
    fn log_level(&self) -> LevelFilter {
        if matches!(self, Self::Proxy(_) | Self::Hub(_)) {
            LevelFilter::INFO
        } else {
            LevelFilter::WARN
        }
    }

    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Proxy(args) => proxy::run(*args).await,
            Self::Demo(args) => demo::run(*args).await,
            Self::Hub(args) => hub::run(*args).await,
            Self::NotifyTest(args) => notify_test::run(*args).await,
            Self::Raise(args) => raise::run(*args).await,
            Self::Detect(args) => inspect::detect(args).await,
            Self::Pause(args) => operate::pause(args).await,
            Self::List(args) => operate::list(args).await,
            Self::Cancel(args) => operate::cancel(args).await,
            Self::Policy(command) => policy::run(command).await,
            Self::Login(args) => login::run(*args).await,
            Self::Code(args) => code::run(args).await,
            Self::Mcp(args) => mcp::run(*args).await,
            Self::Completions(args) => inspect::completions(&args),
        }
    }
}

use std::process::ExitCode;

use clap::Parser;
use handback::cli::Cli;

fn main() -> ExitCode {
    Cli::parse().run().unwrap_or_else(|error| {
        eprintln!("handback: {error:#}");
        ExitCode::from(2)
    })
}

//! The command line: one file per verb, and the only place that prints.

mod approval;
mod output;
mod prompt;
mod ps;
mod rename;
mod serve;
mod sessions;
mod status;
mod wait;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;
use crate::paths::Paths;

/// One bundle, any coding agent, nothing written to your project.
#[derive(Parser)]
#[command(name = "umbel", version)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
}

/// Each verb is a module with `Args` and `run(args, &Paths)`. Its help ends with an example.
#[derive(Subcommand)]
enum Verb {
    Ps(ps::Args),
    Watch(watch::Args),
    Wait(wait::Args),
    Rename(rename::Args),
    Status(status::Args),
    Serve(serve::Args),
}

pub fn main(args: Vec<OsString>) -> ExitCode {
    match dispatch(args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::from(error.exit as u8)
        }
    }
}

fn dispatch(args: Vec<OsString>) -> Result<()> {
    let paths = Paths::from_env()?;
    match Cli::parse_from(args).verb {
        Verb::Ps(args) => ps::run(args, &paths),
        Verb::Watch(args) => watch::run(args, &paths),
        Verb::Wait(args) => wait::run(args, &paths),
        Verb::Rename(args) => rename::run(args, &paths),
        Verb::Status(args) => status::run(args, &paths),
        Verb::Serve(args) => serve::run(args, &paths),
    }
}

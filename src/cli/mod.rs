//! Implements the command line, with one file for each verb. It is the only place that prints.

mod commands;
mod guesses;
mod help;
#[cfg(test)]
mod reference;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::commands::bundles::{
    check, delete, diff, edit, explain, fork, init, list, schema, show, trust,
};
use self::commands::internal::{exec_server, hook, relay};
use self::commands::launch::{apply, build, run, setup, shim, try_source, unpin};
use self::commands::sessions::{log, ps, rename, resume, serve, status, usage, wait, watch};
use self::commands::sources::{
    add, adopt, export, import, install, outdated, pack, remove, scan, search, update,
};
use self::commands::upkeep::{completions, doctor, gc, man, overview};
use self::ui::output;
use crate::base::error::{Error, Exit, Result};
use crate::base::paths::{Paths, variable};
use crate::sandbox::SessionDir;

/// One bundle, any coding agent, nothing written to your project.
#[derive(Parser)]
#[command(name = "umbel", version, disable_version_flag = true)]
struct Cli {
    /// Print the version
    #[arg(short = 'v', short_alias = 'V', long, action = clap::ArgAction::Version)]
    version: (),
    /// Say on stderr what umbel decides, as UMBEL_LOG=1 does
    #[arg(long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    verb: Option<Verb>,
}

/// Each verb is a module with `Args` and `run(args, &Paths)`. Its help ends with an example.
#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    Setup(setup::Args),
    Run(run::Args),
    Apply(apply::Args),
    Unpin(unpin::Args),
    List(list::Args),
    Show(show::Args),
    Diff(diff::Args),
    Init(init::Args),
    Add(add::Args),
    Remove(remove::Args),
    Install(install::Args),
    Update(update::Args),
    Outdated(outdated::Args),
    Edit(edit::Args),
    Fork(fork::Args),
    Delete(delete::Args),
    Try(try_source::Args),
    Adopt(adopt::Args),
    Scan(scan::Args),
    Search(search::Args),
    Import(import::Args),
    Pack(pack::Args),
    Export(export::Args),
    Trust(trust::Args),
    Build(build::Args),
    Gc(gc::Args),
    Shim(shim::Args),
    Ps(ps::Args),
    Watch(watch::Args),
    Log(log::Args),
    Usage(usage::Args),
    Wait(wait::Args),
    Rename(rename::Args),
    Resume(resume::Args),
    Status(status::Args),
    Serve(serve::Args),
    Check(check::Args),
    Explain(explain::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(man::Args),
    Schema(schema::Args),
}

/// Describes the whole command line, for help and completions. Parsing does without this, and sets
/// up only the verb that was typed.
fn command() -> clap::Command {
    let mut command = <Cli as clap::CommandFactory>::command();
    command.build();
    command
}

/// Runs the command line. What runs on every launch and every tool call is dispatched before clap
/// parses anything.
pub fn main(args: Vec<OsString>) -> ExitCode {
    let shim = args.first().and_then(|program| crate::launch::shim::invoked_as(program.as_ref()));
    let outcome = match (shim, args.get(1).and_then(|verb| verb.to_str())) {
        (Some(harness), _) => {
            start_log(false);
            run::shim(harness, args[1..].to_vec())
        }
        (None, Some("hook")) => return hook::run(&args[2..]),
        (None, Some("exec-server")) => exec_server::run(&args[2..]),
        (None, Some("relay")) => {
            start_log(false);
            relay::run(&args[2..])
        }
        _ => dispatch(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let error = with_sandbox_hint(error);
            output::error(&error);
            ExitCode::from(error.exit as u8)
        }
    }
}

/// Names the likely cause of a failure inside a sandbox, which the system's own error does not.
fn with_sandbox_hint(error: Error) -> Error {
    let is_confined = error.exit == Exit::Failed && SessionDir::enclosing().is_some();
    let hint = "this ran inside umbel's sandbox, where umbel's own files are read-only";
    error.hints(is_confined.then(|| hint.to_owned()))
}

fn start_log(verbose: bool) {
    crate::base::lock::announce_with(|message| output::styled_note(output::DIM, message));
    if verbose || variable("UMBEL_LOG").is_some_and(|value| value != "0") {
        crate::base::log::enable(output::debug);
    }
}

/// Parses the command line, or else prints help or an error and exits.
fn parse(args: &[OsString]) -> Cli {
    Cli::try_parse_from(args).unwrap_or_else(|error| {
        // The grouped page is made only now, since every other run would pay for it.
        let error = help::grouped(command()).try_get_matches_from(args).err().unwrap_or(error);
        match guesses::for_rejected(args).filter(|_| error.use_stderr()) {
            Some(hint) => {
                let text = error.to_string();
                let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
                output::error(&Error::invalid(cause).hint(hint));
                std::process::exit(Exit::Invalid as i32)
            }
            None => error.exit(),
        }
    })
}

fn dispatch(args: Vec<OsString>) -> Result<()> {
    clap_complete::CompleteEnv::with_factory(command).var(completions::VARIABLE).complete();
    let Cli { verbose, verb, .. } = parse(&args);
    start_log(verbose);
    if matches!(
        verb,
        Some(Verb::Run(_) | Verb::Try(_) | Verb::Resume(_) | Verb::Watch(_) | Verb::Usage(_))
    ) {
        crate::launch::restore_environment();
    }
    let paths = Paths::from_env()?;
    let Some(verb) = verb else { return overview::run(&paths) };
    match verb {
        Verb::Setup(args) => setup::run(args, &paths),
        Verb::Run(args) => run::run(args, &paths),
        Verb::Apply(args) => apply::run(args, &paths),
        Verb::Unpin(args) => unpin::run(args, &paths),
        Verb::List(args) => list::run(args, &paths),
        Verb::Show(args) => show::run(args, &paths),
        Verb::Diff(args) => diff::run(args, &paths),
        Verb::Init(args) => init::run(args, &paths),
        Verb::Add(args) => add::run(args, &paths),
        Verb::Remove(args) => remove::run(args, &paths),
        Verb::Install(args) => install::run(args, &paths),
        Verb::Update(args) => update::run(args, &paths),
        Verb::Outdated(args) => outdated::run(args, &paths),
        Verb::Edit(args) => edit::run(args, &paths),
        Verb::Delete(args) => delete::run(args, &paths),
        Verb::Fork(args) => fork::run(args, &paths),
        Verb::Try(args) => try_source::run(args, &paths),
        Verb::Adopt(args) => adopt::run(args, &paths),
        Verb::Scan(args) => scan::run(args, &paths),
        Verb::Search(args) => search::run(args, &paths),
        Verb::Import(args) => import::run(args, &paths),
        Verb::Pack(args) => pack::run(args, &paths),
        Verb::Export(args) => export::run(args, &paths),
        Verb::Trust(args) => trust::run(args, &paths),
        Verb::Build(args) => build::run(args, &paths),
        Verb::Gc(args) => gc::run(args, &paths),
        Verb::Shim(args) => shim::run(args, &paths),
        Verb::Ps(args) => ps::run(args, &paths),
        Verb::Watch(args) => watch::run(args, &paths),
        Verb::Log(args) => log::run(args, &paths),
        Verb::Usage(args) => usage::run(args, &paths),
        Verb::Wait(args) => wait::run(args, &paths),
        Verb::Rename(args) => rename::run(args, &paths),
        Verb::Resume(args) => resume::run(args, &paths),
        Verb::Status(args) => status::run(args, &paths),
        Verb::Serve(args) => serve::run(args, &paths),
        Verb::Check(args) => check::run(args, &paths),
        Verb::Explain(args) => explain::run(args, &paths),
        Verb::Doctor(args) => doctor::run(args, &paths),
        Verb::Completions(args) => completions::run(args, &paths),
        Verb::Man(args) => man::run(args, &paths),
        Verb::Schema(args) => schema::run(args, &paths),
    }
}

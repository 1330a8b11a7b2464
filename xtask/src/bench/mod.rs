//! Implements `cargo xtask bench`, which measures each speed target beside its baseline.
//!
//! Every benchmark also checks that its samples did the work, and panics if one did not.

mod export;
mod followed;
mod guarded;
mod history;
mod hook;
pub mod hot_code;
mod launch;
mod measure;
mod relay;
mod sandbox;
mod sessions;
mod table;
mod turn;
mod workload;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use testkit::{Driver, install, workspace};

use self::table::Table;

const QUICK_SAMPLES: usize = 1001;
const SLOW_SAMPLES: usize = 21;

#[derive(clap::Args)]
pub struct Args {
    /// What to measure [default: all but `turn`]
    groups: Vec<Group>,
    /// Measure everything, `turn` included
    #[arg(long, conflicts_with = "groups")]
    all: bool,
    /// Only this harness in `hook` and `turn`; may be repeated
    #[arg(long, value_name = "NAME")]
    harness: Vec<String>,
    /// Measure this binary, and do not build the release
    #[arg(long, value_name = "PATH")]
    umbel: Option<PathBuf>,
    /// Samples of each figure [default: 1001 if it takes milliseconds, else at least 21]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    samples: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// A launch whose build is cached
    Warm,
    /// The same from a locked git dependency
    Git,
    /// The same for a stack of three layers
    Stack,
    /// The same with the bundle that `umbel setup` writes
    Followed,
    /// A launch with an empty cache
    Cold,
    /// `umbel export` to two targets, and its check
    Export,
    /// A warm launch into the sandbox, beside `bwrap` and `srt`
    Sandbox,
    /// A guarded call of `umbel hook`, as each real harness makes it
    Hook,
    /// `umbel ps` after 10,000 launches
    Ps,
    /// `log`, `usage`, `ps` and a launch with a million events stored
    History,
    /// One message between an editor and its agent
    Relay,
    /// A turn of twenty calls on each real harness, with and without umbel
    Turn,
}

pub fn run(args: Args) -> Result<()> {
    let umbel = &args.umbel.map_or_else(|| build_release(false), Ok)?;
    let samples = args.samples.map(usize::from);
    let [quick, slow] = [QUICK_SAMPLES, SLOW_SAMPLES].map(|default| samples.unwrap_or(default));
    let is_wanted = |group: &&Group| match &args.groups[..] {
        [] => args.all || **group != Group::Turn,
        named => named.contains(group),
    };
    let mut table = Table::start();
    for group in Group::value_variants().iter().filter(is_wanted) {
        match group {
            Group::Warm => launch::warm(umbel, quick, &mut table),
            Group::Git => launch::from_git(umbel, quick, &mut table),
            Group::Stack => launch::stacked(umbel, quick, &mut table),
            Group::Followed => followed::warm(umbel, quick, &mut table),
            Group::Cold => launch::cold(umbel, slow, &mut table),
            Group::Export => export::to_two_targets(umbel, slow, &mut table),
            Group::Sandbox if cfg!(target_os = "linux") => {
                testkit::install_sandboxes()?;
                sandbox::launch(umbel, [quick, slow], &mut table);
            }
            Group::Sandbox => {}
            Group::Hook => {
                // Recording a call needs `/proc`.
                if cfg!(target_os = "linux") {
                    on_each_harness(&args.harness, |driver| {
                        hook::guarded_call(umbel, driver, quick, &mut table);
                    })?;
                }
                sessions::long_line(umbel, slow, &mut table);
            }
            Group::Ps => sessions::ps(umbel, quick, &mut table),
            Group::History => history::million(umbel, quick, &mut table),
            Group::Relay => relay::messages(umbel, quick, &mut table),
            Group::Turn => on_each_harness(&args.harness, |driver| {
                turn::added_time(umbel, driver, samples, &mut table);
            })?,
        }
    }
    println!("\n{}", conditions(umbel)?);
    ensure!(table.missed == 0, "{} of the targets did not hold", table.missed);
    Ok(())
}

/// Installs each of the named harnesses, or else all that have hooks, and measures it.
fn on_each_harness(
    names: &[String],
    mut measure: impl FnMut(&'static dyn Driver) + Send,
) -> Result<()> {
    let is_named = |name: &str| names.is_empty() || names.iter().any(|wanted| wanted == name);
    for driver in guarded::harnesses().filter(|driver| is_named(driver.name())) {
        install(driver)?;
        // On a thread of its own, since a rig takes the network from the caller's.
        std::thread::scope(|scope| drop(scope.spawn(|| measure(driver))));
    }
    Ok(())
}

/// Gives the name that a row has for a harness.
fn title(driver: &dyn Driver) -> String {
    format!("`{}`", driver.name())
}

fn build_release(with_symbols: bool) -> Result<PathBuf> {
    let target = workspace().join("target");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--locked", "--package=umbel", "--target-dir"]).arg(&target);
    cargo.envs(with_symbols.then_some(("CARGO_PROFILE_RELEASE_STRIP", "false")));
    ensure!(cargo.current_dir(workspace()).status()?.success(), "umbel does not build");
    // As an install copies it. The linker leaves its own output cached in pages that map slower.
    let installed = target.join("bench/umbel");
    fs_err::create_dir_all(target.join("bench"))?;
    fs_err::copy(target.join("release/umbel"), &installed)?;
    Ok(installed)
}

/// Describes the conditions of the measurement, such as the processor, in a sentence that goes
/// below the table.
fn conditions(umbel: &Path) -> Result<String> {
    let output = |program: &str, args: &[&str]| -> Result<String> {
        Ok(String::from_utf8(Command::new(program).args(args).output()?.stdout)?.trim().to_owned())
    };
    let processor = match std::fs::read_to_string("/proc/cpuinfo") {
        Ok(info) => {
            let name = info.lines().find_map(|line| line.strip_prefix("model name\t: "));
            name.unwrap_or("an unnamed processor").to_owned()
        }
        Err(_) => output("sysctl", &["-n", "machdep.cpu.brand_string"])?,
    };
    Ok(format!(
        "Measured on {} cores of {processor}, {}, at a load average of {}. The binary is {:.1} MB.",
        std::thread::available_parallelism()?,
        output("uname", &["-srm"])?,
        output("uptime", &[])?.rsplit(": ").next().unwrap_or_default(),
        fs_err::metadata(umbel)?.len() as f64 / 1e6,
    ))
}

//! Implements `cargo xtask test`, which runs every test, on every real harness that can be
//! installed.

use std::process::Command;
use std::{env, thread};

use anyhow::{Result, ensure};

use testkit::{OLDEST, drivers, install, isolate_network, workspace};

use crate::stalls;

pub fn run_suite(libtest_args: &[String]) -> Result<()> {
    let mut skipped = Vec::new();
    for driver in drivers::programs() {
        if let Err(error) = install(driver) {
            ensure!(env::var_os("CI").is_none(), "CI may not skip {}: {error:#}", driver.name());
            skipped.push((driver.name(), error));
        }
    }
    let test = [env!("CARGO"), "test", "--workspace", "--no-fail-fast"];
    // Built first, while the network is still there.
    ensure!(command(&test).arg("--no-run").status()?.success(), "the tests do not build");

    let mut tests = command(&[network_wrapper(), &test].concat());
    tests.args(["--", "--include-ignored"]).args(libtest_args);
    let listing = command(&test).args(["--", "--list", "--ignored"]).output()?.stdout;
    let listing = str::from_utf8(&listing)?.lines();
    let on_real_harnesses: Vec<_> = listing.filter_map(|it| it.strip_suffix(": test")).collect();
    for name in &on_real_harnesses {
        // Whole segments, so that skipping `pi` spares `api::`.
        let needs = |id: &str| name.split("::").any(|segment| segment == id.replace('-', "_"));
        ensure!(
            drivers::programs().any(|driver| needs(driver.name())),
            "{name} is ignored, but no module says which harness it needs: move it into one named after that"
        );
        if skipped.iter().any(|(id, _)| needs(id)) {
            tests.args(["--skip", name]);
        }
    }
    let (mut has_passed, output) = stalls::run_and_keep_output(&mut tests)?;
    if let Some(stalled) = stalls::only_stalled(&output)
        && stalled.iter().all(|name| on_real_harnesses.contains(name))
    {
        eprintln!("These waited in vain for a screen, and run once more: {}", stalled.join(", "));
        let mut again = command(&[network_wrapper(), &test].concat());
        has_passed = again.args(["--", "--ignored", "--exact"]).args(stalled).status()?.success();
    }
    for (id, error) in &skipped {
        eprintln!("Skipped {id}: {error:#}");
    }
    ensure!(has_passed, "some tests failed");
    Ok(())
}

/// Installs each adapter's oldest version beside the pinned one, and runs the deny scenarios on it.
/// A filter, such as `codex`, chooses among the harnesses.
pub fn run_oldest(filters: &[String]) -> Result<()> {
    const SCENARIO: &str = "denied_calls_do_not_run";
    // SAFETY: no other thread has started. Both the installer and the tests read the variable.
    unsafe { env::set_var(OLDEST, "1") };
    let test = [env!("CARGO"), "test", "--test", "it"];
    ensure!(command(&test).arg("--no-run").status()?.success(), "the tests do not build");

    let mut scenarios = Vec::new();
    for driver in drivers::programs() {
        if filters.is_empty() || filters.iter().any(|name| name == driver.name()) {
            install(driver)?;
            scenarios.push(format!("conformance::{}::{SCENARIO}", driver.name().replace('-', "_")));
        }
    }
    ensure!(!scenarios.is_empty(), "no harness is called {}", filters.join(" or "));
    let mut tests = command(&[network_wrapper(), &test].concat());
    let status = tests.args(["--", "--ignored", "--exact"]).args(scenarios).status()?;
    ensure!(status.success(), "a rule does not hold on an oldest version");
    Ok(())
}

/// Returns the command to run the tests under, if one is needed so that each can make a network
/// namespace of its own.
fn network_wrapper() -> &'static [&'static str] {
    const USER_NAMESPACE: &[&str] = &["unshare", "--map-current-user", "--keep-caps"];
    if thread::spawn(isolate_network).join().unwrap() {
        return &[];
    }
    let probe = command(USER_NAMESPACE).args(["unshare", "--net", "true"]).output();
    if probe.is_ok_and(|output| output.status.success()) {
        return USER_NAMESPACE;
    }
    eprintln!(
        "No network namespace can be made here: only their own switches keep the harnesses offline."
    );
    &[]
}

fn command(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(workspace());
    command
}

//! Times launches through the shim, with the build cached (warm) and without (cold).

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fs_err as fs;

use super::measure::{Sample, Timing, env_true, interleave, peak_memory, program, sample};
use super::workload::{self, CACHE, POOL, SKILLS, shim};
use super::{Table, title};
use testkit::drivers::{self, ClaudeCode};
use testkit::{Driver, Sandbox};

pub const ENV_TRUE: &str = "`env true`";
const ONCE: &str = "at 1 ×";
const WARM_TARGET: f64 = 2.5;

/// Writes a multiple of the workload somewhere, and pins a bundle with it and these fields.
type Layout = fn(&Sandbox, usize, &str);

pub fn warm(umbel: &Path, rounds: usize, table: &mut Table) {
    let (mut peak, mut floor) = (0.0, 0.0);
    for driver in drivers::programs() {
        let sandbox = project(umbel, driver, workload::in_pool, 1);
        let [baseline, time] = warm_times(&sandbox, driver, 1, rounds);
        let label = format!("Warm launch, {}", title(driver));
        table.ratio(&label, time, (ENV_TRUE, baseline), WARM_TARGET);
        peak = peak_memory(&shim(&sandbox, driver)).max(peak);
        floor = peak_memory(&env_true(&sandbox));
    }
    table.memory("Warm launch, the highest peak of memory", peak, (ENV_TRUE, floor), 10.0);

    let [[_, once], [_, tenfold]] = [1, 10].map(|scale| {
        let sandbox = project(umbel, &ClaudeCode, workload::in_pool, scale);
        warm_times(&sandbox, &ClaudeCode, scale, rounds)
    });
    table.ratio("Warm launch, 10 × the workload", tenfold, (ONCE, once), 12.0);
}

pub fn from_git(umbel: &Path, rounds: usize, table: &mut Table) {
    for (scale, label) in [(1, "Warm launch from git"), (10, "The same, 10 × the workload")] {
        let sandbox = project(umbel, &ClaudeCode, workload::in_git, scale);
        let [baseline, time] = warm_times(&sandbox, &ClaudeCode, scale, rounds);
        table.ratio(label, time, (ENV_TRUE, baseline), WARM_TARGET);
    }
}

/// Measures a floor, a project's bundle that extends one from git, and a personal layer.
pub fn stacked(umbel: &Path, rounds: usize, table: &mut Table) {
    let sandbox = project(umbel, &ClaudeCode, workload::in_three_layers, 1);
    let [baseline, time] = warm_times(&sandbox, &ClaudeCode, 1, rounds);
    table.ratio("Warm launch of three layers", time, (ENV_TRUE, baseline), WARM_TARGET);
}

pub fn cold(umbel: &Path, rounds: usize, table: &mut Table) {
    let launch = |sandbox: &Sandbox, driver, scale| {
        remove_builds(sandbox);
        first_launch(sandbox, driver, scale)
    };
    let (mut peak, mut floor) = (0.0, 0.0);
    for driver in drivers::programs() {
        let sandbox = &project(umbel, driver, workload::in_pool, 1);
        let copy = sandbox.command(program("cp")).arg("-a").arg(sandbox.path(POOL)).arg("../copy");
        let copy_afresh = || {
            remove(&sandbox.root.join("copy"));
            sample(&copy)
        };
        let [baseline, time] = interleave(rounds, [&copy_afresh, &|| launch(sandbox, driver, 1)]);
        table.ratio(&format!("Cold launch, {}", title(driver)), time, ("`cp -a`", baseline), 1.5);

        remove_builds(sandbox);
        remove(&sandbox.root.join("copy"));
        peak = peak_memory(&shim(sandbox, driver)).max(peak);
        floor = peak_memory(&copy);
    }
    table.memory("Cold launch, the highest peak of memory", peak, ("`cp -a`", floor), 40.0);

    let [small, large] =
        &[1, 10].map(|scale| project(umbel, &ClaudeCode, workload::in_pool, scale));
    let [once, tenfold] =
        interleave(rounds, [&|| launch(small, &ClaudeCode, 1), &|| launch(large, &ClaudeCode, 10)]);
    table.ratio("Cold launch, 10 × the workload", tenfold, (ONCE, once), 12.0);
}

/// Makes a project that is pinned to the workload and the starter's rules.
fn project(umbel: &Path, driver: &dyn Driver, layout: Layout, scale: usize) -> Sandbox {
    let sandbox = workload::sandbox(umbel, driver);
    layout(&sandbox, scale, &workload::starter_rules(driver));
    sandbox
}

/// Times `env true` and a warm launch, in turns.
fn warm_times(sandbox: &Sandbox, driver: &dyn Driver, scale: usize, rounds: usize) -> [Timing; 2] {
    let (baseline, launch) = (env_true(sandbox), shim(sandbox, driver));
    first_launch(sandbox, driver, scale);
    workload::settle();
    sample(&launch);
    let record = launch_record(sandbox);
    let times = interleave(rounds, [&|| sample(&baseline), &|| sample(&launch)]);

    assert_eq!(launch_record(sandbox), record, "a launch was not warm");
    assert_eq!(workload::sessions(sandbox).len(), 2 + rounds, "a session was not recorded");
    times
}

fn first_launch(sandbox: &Sandbox, driver: &dyn Driver, scale: usize) -> Sample {
    let sample = sample(&shim(sandbox, driver));
    assert!(sample.output.contains("building bundle"), "it was not cold: {}", sample.output);
    assert_eq!(workload::skill_files_built(sandbox), 4 * SKILLS * scale);
    sample
}

/// Returns when the only launch record was written. A launch that is not warm writes it again, so
/// an unchanged time proves that the launches were warm.
pub fn launch_record(sandbox: &Sandbox) -> (i64, i64) {
    let records: Vec<_> = fs::read_dir(sandbox.path(CACHE).join("launches")).unwrap().collect();
    let [Ok(record)] = &records[..] else { panic!("expected one launch record: {records:?}") };
    let found = record.metadata().unwrap();
    (found.ctime(), found.ctime_nsec())
}

/// Empties the cache, but for the answers that a harness gives once per version.
fn remove_builds(sandbox: &Sandbox) {
    let entries = fs::read_dir(sandbox.path(CACHE)).into_iter().flatten().flatten();
    let dirs = entries.map(|entry| entry.path()).filter(|path| path.is_dir());
    dirs.filter(|dir| !dir.ends_with("probes")).for_each(|dir| remove(&dir));
}

fn remove(dir: &Path) {
    if dir.exists() {
        fs::remove_dir_all(dir).unwrap();
    }
}

//! Tells a test whose real harness has stalled from one that has seen a wrong result.
//!
//! A harness's screen has races of its own, which now and then leave a test waiting
//! in vain. Only such a test is run again: a failed assertion may be a restriction that did not hold.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use testkit::STALLED;

/// Limits how many stalled tests of one run are tried again. More than this are no accident.
const MAX_STALLS: usize = 3;

/// Runs the tests and shows their output. Returns whether they passed, and that output.
pub fn run_and_keep_output(tests: &mut Command) -> Result<(bool, String)> {
    let mut running = tests.stdout(Stdio::piped()).spawn()?;
    let mut output = String::new();
    for line in BufReader::new(running.stdout.take().context("no output")?).split(b'\n') {
        let line = format!("{}\n", String::from_utf8_lossy(&line?));
        print!("{line}");
        output += &line;
    }
    Ok((running.wait()?.success(), output))
}

/// Names the tests that failed, if there are only a few and each of them has stalled.
pub fn only_stalled(output: &str) -> Option<Vec<&str>> {
    let count = |start| output.lines().filter(|line| line.starts_with(start)).count();
    let failed =
        output.lines().filter_map(|it| it.strip_prefix("test ")?.strip_suffix(" ... FAILED"));
    let failed: Vec<_> = failed.collect();
    let has_stalled = |name: &&str| {
        let mut reports = output.split("\n---- ");
        reports.any(|it| it.starts_with(&format!("{name} stdout ----")) && it.contains(STALLED))
    };
    // A test program that crashes prints no result.
    let has_all_results = count("running ") == count("test result: ");
    let is_few = (1..=MAX_STALLS).contains(&failed.len());
    (has_all_results && is_few && failed.iter().all(has_stalled)).then_some(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_result_or_a_crash_is_never_run_again() {
        let run = |second: &str, after: &str| {
            format!(
                "running 2 tests\ntest a ... FAILED\ntest b ... FAILED\n\n---- a stdout ----\n\
                 {STALLED}\n\n---- b stdout ----\n{second}\ntest result: FAILED.\n{after}"
            )
        };
        assert_eq!(only_stalled(&run(STALLED, "")), Some(vec!["a", "b"]));
        assert_eq!(only_stalled(&run("assertion failed", "")), None);
        assert_eq!(only_stalled(&run(STALLED, "running 9 tests\n")), None);
        assert_eq!(only_stalled("running 1 test\ntest result: ok.\n"), None);
    }
}

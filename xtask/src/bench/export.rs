//! Times `umbel export` of the workload to two targets, and its check, beside a plain copy of what
//! it writes.

use std::path::Path;

use testkit::drivers::ClaudeCode;

use super::Table;
use super::measure::{interleave, program, sample};
use super::workload::{self, SKILLS};

/// Lists all that an export to Claude Code and Codex adds to the project.
const WRITTEN: [&str; 5] = [".agents", ".claude", ".codex", ".mcp.json", ".umbel-export"];

pub fn to_two_targets(umbel: &Path, rounds: usize, table: &mut Table) {
    let sandbox = workload::sandbox(umbel, &ClaudeCode);
    workload::in_pool(&sandbox, 1, &workload::starter_rules(&ClaudeCode));
    let before = sandbox.snapshot(".");
    let verb = |args: &[&str]| sandbox.command(sandbox.bin.join("umbel")).arg("export").args(args);
    let (export, check) = (verb(&["--to", "claude-code,codex"]), verb(&["--check"]));
    sample(&export);
    let is_copied = |path: &String| WRITTEN.iter().any(|name| Path::new(path).starts_with(name));
    assert!(before.changes().iter().all(is_copied), "the baseline would copy too little");

    let target = sandbox.root.join("copy");
    let copy = sandbox.command(program("cp")).arg("-a").args(WRITTEN).arg(&target);
    let copy_afresh = || {
        remove(&target);
        fs_err::create_dir(&target).unwrap();
        sample(&copy)
    };
    let export_afresh = || {
        WRITTEN.iter().for_each(|name| remove(&sandbox.path(name)));
        let done = sample(&export);
        for dir in [".claude/skills", ".agents/skills"] {
            assert_eq!(fs_err::read_dir(sandbox.path(dir)).unwrap().count(), SKILLS);
        }
        done
    };
    // A check that found anything would exit 1, and so fail its sample.
    let [baseline, exported, checked] =
        interleave(rounds, [&copy_afresh, &export_afresh, &|| sample(&check)]);

    table.ratio("Export to two targets", exported, ("`cp -a`", baseline), 3.0);
    table.ratio("`export --check` of the same", checked, ("`cp -a`", baseline), 1.0);
}

fn remove(path: &Path) {
    if path.is_dir() {
        fs_err::remove_dir_all(path).unwrap();
    } else if path.exists() {
        fs_err::remove_file(path).unwrap();
    }
}

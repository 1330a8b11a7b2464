//! Times what needs a live session but no real harness: the guard on a long line, and `ps`.

use std::fs::File;
use std::path::Path;

use serde_json::json;
use testkit::drivers::ClaudeCode;
use testkit::{Call, Cmd, Running, Sandbox, eventually};

use super::launch::ENV_TRUE;
use super::measure::{env_true, interleave, sample, sample_with};
use super::{Table, workload};

const ENDED: usize = 10_000;
const LIVE: usize = 5;

/// Checks that the guard's time grows linearly: ten times the commands take about ten times as long.
pub fn long_line(umbel: &Path, rounds: usize, table: &mut Table) {
    let sandbox = &workload::sandbox(umbel, &ClaudeCode);
    let (_session, guard) = live_guard(sandbox);
    let chain = |commands: usize| {
        let line: String = (0..commands).map(|n| format!("cat file-{n} && ")).collect();
        let payload = json!({
            "hook_event_name": "PreToolUse",
            "session_id": "bench",
            "cwd": sandbox.project,
            "tool_name": "Bash",
            "tool_input": {"command": line + "sudo true"},
        });
        let path = sandbox.write(sandbox.tmp.join(commands.to_string()), payload.to_string());
        let guard = &guard;
        move || {
            let sample = sample_with(guard, File::open(&path).unwrap());
            assert!(sample.output.contains("Bash(sudo:*)"), "the last command was not seen");
            sample
        }
    };
    let [short, long] = interleave(rounds, [&chain(500), &chain(5_000)]);
    table.ratio("Guard, a chain of 5,000 commands", long, ("500 commands", short), 12.0);
}

/// Starts a session under the starter's rules, and gives the command by which it calls the guard.
pub fn live_guard(sandbox: &Sandbox) -> (Vec<Running>, Cmd) {
    workload::in_pool(sandbox, 1, &workload::starter_rules(&ClaudeCode));
    let (running, launched) = start_sessions(sandbox, 1);
    let umbel = sandbox.command(sandbox.bin.join("umbel"));
    let umbel = launched.env.iter().fold(umbel, |cmd, (name, value)| cmd.env(name, value));
    (running, umbel.args(["hook", "claude-code", &launched.env["UMBEL_RESOLVED_DIR"], "--guard"]))
}

pub fn ps(umbel: &Path, rounds: usize, table: &mut Table) {
    let sandbox = &workload::sandbox(umbel, &ClaudeCode);
    sandbox.bundle("bench", "---\nname: bench\ninstructions: Be brief.\n---\n");
    sandbox.write(".umbel-bundle", "bench\n");
    let launch = workload::shim(sandbox, &ClaudeCode);
    for _ in 0..ENDED {
        sample(&launch);
    }
    let _running = start_sessions(sandbox, LIVE);

    let (baseline, ps) = (env_true(sandbox), sandbox.command(sandbox.bin.join("umbel")).arg("ps"));
    let listed = || {
        let sample = sample(&ps);
        assert_eq!(sample.output.lines().count(), 1 + LIVE, "{}", sample.output);
        sample
    };
    let [baseline, listed] = interleave(rounds, [&|| sample(&baseline), &listed]);
    assert_eq!(workload::sessions(sandbox).len(), ENDED + LIVE);
    let label = "`ps`, 5 live and 10,000 ended sessions";
    table.ratio(label, listed, (ENV_TRUE, baseline), 5.0);
}

/// Starts `count` stand-ins for Claude Code, which report their start and then keep running.
/// Returns them, and the call that started the last.
fn start_sessions(sandbox: &Sandbox, count: usize) -> (Vec<Running>, Call) {
    let start = json!({"hook_event_name": "SessionStart", "session_id": "bench"});
    let body = format!(
        "echo '{start}' | umbel hook claude-code \"$UMBEL_RESOLVED_DIR\"\necho ready\nexec sleep 3600"
    );
    let claude = sandbox.stand_in_with("claude", &body);
    let start = |_| {
        let running = workload::shim(sandbox, &ClaudeCode).spawn();
        eventually("the session to start", || running.stdout().contains("ready"));
        running
    };
    ((0..count).map(start).collect(), claude.last_call())
}

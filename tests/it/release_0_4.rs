//! What umbel 0.4.0 wrote: a session database with a log, a build, and a project with an export.
//! 0.4.1 writes the same build and export byte for byte, so only its database is kept.

use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::{Sandbox, workspace};

use crate::sandbox;

fn fixture(part: &str) -> PathBuf {
    workspace().join("tests/fixtures/0.4.0").join(part)
}

/// Runs the guard with these arguments about a shell command, and reports whether it denies that.
fn denies(sandbox: &Sandbox, args: [&str; 2], command: &str) -> bool {
    let call = json!({"hook_event_name": "PreToolUse", "session_id": "first",
        "cwd": sandbox.project, "tool_name": "Bash", "tool_input": {"command": command}});
    let hook = sandbox.command("umbel").arg("hook").args(args).arg("--guard");
    hook.stdin(call.to_string()).run().success().stdout.contains("\"deny\"")
}

#[test]
fn its_session_and_log_open_whole() {
    for (release, session) in [("0.4.0", "sghrpkky"), ("0.4.1", "8bkwqe9j")] {
        let (sandbox, written) = (sandbox(), workspace().join("tests/fixtures").join(release));
        for name in ["sessions.db", "sessions.db-wal"] {
            let bytes = std::fs::read(written.join(name)).unwrap();
            sandbox.write(format!("~/.local/state/umbel/{name}"), bytes);
        }
        let log = sandbox.umbel(["log", session]).success();
        log.stdout_has("Retry uploads").stdout_has("Bash make test").stdout_has("[Read(.env) in");
    }
}

#[test]
fn its_build_goes_on_guarding_a_running_session() {
    let (sandbox, build) = (sandbox(), fixture("build"));
    let args = ["claude-code", build.to_str().unwrap()];
    assert!(denies(&sandbox, args, "git push") && !denies(&sandbox, args, "git status"));
}

#[test]
fn its_export_guards_and_is_up_to_date_and_can_be_removed() {
    let sandbox = sandbox().with_git();
    sandbox.command("cp").arg("-R").arg(fixture("project/.")).arg(".").run().success();
    let args = ["copilot", ".umbel-export/guards/dev/copilot"];
    assert!(denies(&sandbox, args, "git push") && !denies(&sandbox, args, "git status"));

    // A failure here would turn the check in every team's CI red on an upgrade.
    sandbox.umbel(["export", "--check"]).success();

    let manifest: Value =
        serde_json::from_str(&sandbox.read(".umbel-export/manifest.json")).unwrap();
    sandbox.umbel(["export", "--remove"]).success();
    let files = manifest["files"].as_object().unwrap();
    assert!(files.len() == 6 && files.keys().all(|file| !sandbox.exists(file)), "{files:?}");
}

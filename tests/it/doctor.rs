//! Each fault that `umbel doctor` names, and that its fix mends it.

use serde_json::Value;
use testkit::{Cmd, Driver, Sandbox, drivers::ClaudeCode};

use crate::bundles::{build, bundle, project_bundle, skill};
use crate::outputs::Prints;
use crate::sandbox;

fn healthy() -> Sandbox {
    let sandbox = sandbox();
    sandbox.stand_in("claude");
    sandbox.umbel(["shim", "install"]).success();
    bundle(&sandbox, "web", "");
    sandbox.write(".umbel-bundle", "web\n");
    sandbox
}

/// All that is not ok, as `status check: message; fix`.
#[track_caller]
fn troubles_of(umbel: Cmd) -> Vec<String> {
    let outcome = umbel.args(["doctor", "--json"]).run();
    let report = outcome.json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let findings = report["findings"].as_array().unwrap().iter();
    let troubles: Vec<_> = findings
        .filter(|finding| finding["status"] != "ok")
        .map(|finding| {
            let [status, check, message] =
                ["status", "check", "message"].map(|key| text(&finding[key]));
            format!("{status} {check}: {message}; {}", finding["fix"].as_str().unwrap_or_default())
        })
        .collect();
    let is_broken = troubles.iter().any(|trouble| trouble.starts_with("error"));
    assert_eq!(report["ok"], !is_broken);
    outcome.code(is_broken.into());
    troubles
}

#[track_caller]
fn finds(umbel: Cmd, parts: &[&str]) {
    let troubles = troubles_of(umbel);
    let is_it = |trouble: &String| parts.iter().all(|part| trouble.contains(part));
    assert!(matches!(&troubles[..], [only] if is_it(only)), "{parts:?} in {troubles:#?}");
}

#[track_caller]
fn is_healthy(sandbox: &Sandbox) {
    assert_eq!(troubles_of(sandbox.command("umbel")), [""; 0]);
}

#[test]
fn a_healthy_set_up_passes_and_nothing_is_written() {
    let sandbox = healthy();
    let everything = [sandbox.snapshot("~/"), sandbox.snapshot(".")];
    is_healthy(&sandbox);
    sandbox.umbel(["doctor"]).success().prints("doctor/healthy");
    everything.iter().for_each(testkit::Snapshot::assert_unchanged);
}

#[test]
fn a_shim_that_is_missing_foreign_or_behind_is_broken_and_a_version_only_warns() {
    let sandbox = healthy();
    let umbel = || sandbox.command("umbel");
    let with_path =
        |dirs: &[&std::path::Path]| umbel().env("PATH", std::env::join_paths(dirs).unwrap());
    finds(
        with_path(&[&sandbox.bin, &sandbox.shims()]),
        &["error shim", "comes before", "export PATH="],
    );
    finds(with_path(&[&sandbox.bin]), &["error shim", "not on PATH", "~/.bashrc"]);
    assert!(troubles_of(with_path(&[&sandbox.bin]).env("UMBEL_RESOLVED", "1")).is_empty());

    sandbox.executable(sandbox.shims().join("claude"), "#!/bin/sh\n");
    finds(umbel(), &["error shim", "umbel shim install --force"]);
    sandbox.umbel(["shim", "uninstall"]).success();
    finds(umbel(), &["error shim", "has no shim"]);
    sandbox.umbel(["shim", "install"]).success();

    sandbox.script("claude", "echo '2.9.9 (Claude Code)'");
    finds(umbel(), &["warning harness", "2.9.9", ClaudeCode.version()]);
    std::fs::remove_file(sandbox.bin.join("claude")).unwrap();
    finds(umbel(), &["error harness", "npm install"]);
}

#[test]
fn a_pin_an_approval_a_server_and_a_variable_are_checked() {
    let sandbox = healthy();
    let umbel = || sandbox.command("umbel");
    sandbox.write(".umbel-bundle", "web\nwbe\n");
    finds(umbel(), &["error bundle", ".umbel-bundle:2", "did you mean `web`"]);
    sandbox.write(".umbel-bundle", "web\n");

    project_bundle(
        &sandbox,
        "web",
        "mcps: [{name: db, command: db-server, env: {KEY: '${DB_KEY}'}}]",
    );
    let server = sandbox.script("db-server", "");
    let keyed = || umbel().env("DB_KEY", "s3cret");
    finds(keyed(), &["error trust", "umbel trust web"]);
    sandbox.umbel(["trust", "--yes"]).success();
    assert!(troubles_of(keyed()).is_empty());
    finds(umbel(), &["error variable", "`db` needs ${DB_KEY}"]);
    std::fs::remove_file(server).unwrap();
    finds(keyed(), &["error server", "`db-server`", "web.md"]);

    std::fs::remove_dir_all(sandbox.path(".claude")).unwrap();
    bundle(&sandbox, "web", "mcps: [own/db]");
    sandbox.write("~/.config/umbel/mcps/own/db/MCP.md", "---\ncommand: ./start\n---\n");
    sandbox.write("~/.config/umbel/mcps/own/db/start", "");
    finds(umbel(), &["error server", "not executable"]);
    sandbox.executable("~/.config/umbel/mcps/own/db/start", "");
    is_healthy(&sandbox);
}

#[test]
fn a_silencer_is_broken_and_a_loss_only_warns() {
    let sandbox = healthy();
    sandbox.write("~/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    finds(sandbox.command("umbel"), &["error hooks", "disableAllHooks"]);
    sandbox.write("~/.claude/settings.json", "{}");

    sandbox.script("opencode", &format!("echo {}", testkit::drivers::OpenCode.version()));
    bundle(&sandbox, "web", "instructions: Hi\nsettings: {outputStyle: Terse}");
    finds(sandbox.command("umbel"), &["warning loss", "opencode", "outputStyle"]);
}

#[test]
fn damage_to_a_build_the_database_the_cache_or_the_config_is_found() {
    let sandbox = healthy();
    let umbel = || sandbox.command("umbel");
    skill(&sandbox, "own/a", "a");
    bundle(&sandbox, "web", "skills: [own/a]");
    sandbox.write(build(&sandbox, "web").join("skills/a/SKILL.md"), "Changed");
    finds(
        umbel(),
        &["error build", "skills/a/SKILL.md", "umbel build web --harness claude-code --no-cache"],
    );
    sandbox.umbel(["build", "web", "--no-cache"]).success();
    is_healthy(&sandbox);

    let database = sandbox.write("~/.local/state/umbel/sessions.db", "x".repeat(2000));
    finds(umbel(), &["error database", "damaged"]);
    std::fs::remove_file(database).unwrap();

    let file = sandbox.write("~/file", "");
    finds(
        umbel().env("UMBEL_CACHE_DIR", file.join("cache")),
        &["error directory", "UMBEL_CACHE_DIR"],
    );
    sandbox.write("~/.config/umbel/config.toml", "report = maybe\n");
    finds(umbel(), &["error config", "config.toml:1"]);
}

#[test]
fn a_ci_job_needs_no_harness_and_no_shim_but_its_bundles_must_work() {
    let sandbox = sandbox();
    bundle(&sandbox, "web", "");
    sandbox.write(".umbel-bundle", "web\n");
    let in_ci = || sandbox.command("umbel").env("CI", "true");
    finds(in_ci(), &["warning harness"]);
    sandbox.stand_in("claude");
    finds(sandbox.command("umbel"), &["error shim"]);
    finds(in_ci(), &["warning shim"]);

    bundle(&sandbox, "floor", "skills: [own/gone]");
    sandbox.write("~/.config/umbel/config.toml", "always = [\"floor\"]\n");
    in_ci().arg("doctor").run().code(1).prints("doctor/broken_floor_in_ci");
}

#[test]
fn doctor_and_apply_name_an_installed_harness_that_would_refuse() {
    let sandbox = sandbox();
    sandbox.stand_in("crush");
    sandbox.umbel(["shim", "install"]).success();
    bundle(&sandbox, "web", "settings: {permissions: {deny: ['Bash(rm:*)']}}");

    sandbox.umbel(["apply", "web"]).success().prints("apply/launch_would_be_refused");
    sandbox.command("crush").args(["run", "hi"]).run().code(2).prints("run/rule_cannot_hold");
    sandbox.umbel(["doctor"]).success().prints("doctor/launch_would_be_refused");
}

//! All that a verb prints, with its exit code, as a person first meets it.
//!
//! A test anywhere compares a finished run with `snapshots/VERB/CASE.snap` through [`Prints`]. The
//! tests here cover what no test of behaviour prints on its way. After a deliberate change, renew
//! the snapshots with `INSTA_UPDATE=always`, and read the diff.

mod compare;
mod coverage;

use testkit::{Sandbox, Signal, eventually};

use self::compare::prints;
pub use self::compare::{Prints, ends_with_screen};
use crate::bundles::{bundle, project_bundle, skill};

/// A project pinned to `web`, which has a skill, a hook and rules, with Claude Code installed.
fn pinned() -> Sandbox {
    let sandbox = crate::sandbox().with_git();
    sandbox.stand_in("claude");
    skill(&sandbox, "own/review", "review");
    let fields = "description: For the web app\nskills: [own/review]\n\
        hooks: [{name: format, event: Stop, command: make fmt}]\n\
        settings: {permissions: {deny: ['Read(.env)'], ask: ['Bash(git push:*)']}}";
    bundle(&sandbox, "web", fields);
    sandbox.write(".umbel-bundle", "web\n");
    sandbox
}

#[test]
fn help_says_how_to_start_and_groups_the_verbs() {
    prints(&crate::sandbox(), "umbel/help", "--help");
}

#[test]
fn the_verbs_that_describe_a_bundle() {
    let sandbox = pinned();
    prints(&sandbox, "list/success", "list");
    prints(&sandbox, "show/success", "show");
    prints(&sandbox, "check/success", "check --harness claude,opencode,crush");
    prints(&sandbox, "explain/asked", "explain 'Bash(make && git push origin main)'");
}

#[test]
fn a_wrong_guess_gets_the_right_command_and_starts_nothing() {
    let sandbox = pinned();
    let claude = sandbox.stand_in("claude");
    prints(&sandbox, "umbel/harness_as_verb", "claude");
    prints(&sandbox, "run/harness_as_bundle", "run claude");
    prints(&sandbox, "run/harness_with_arguments", "run opencode run hello");
    prints(&sandbox, "run/unsupported_agent", "run -- cursor-agent");
    prints(&sandbox, "run/id_as_program", "run -- claude-code");
    assert!(claude.calls().is_empty());

    sandbox.umbel(["run", "--", "claude", "cursor-agent"]).success();
    assert_eq!(claude.last_call().args.last().unwrap(), "cursor-agent");
    let sessions = sandbox.umbel(["ps", "--all", "--json"]).json();
    let id = sessions[0]["id"].as_str().unwrap();
    sandbox.umbel(["show", id]).code(3).of_session(id).prints("show/session_as_bundle");
    sandbox.umbel(["show", &id[..4]]).code(3).stderr_has(&format!("`umbel log {id}`"));
}

#[test]
fn plain_umbel_in_a_fresh_clone_names_the_approval() {
    let sandbox = crate::sandbox().with_git();
    sandbox.write("~/kit/skills/review/SKILL.md", "---\ndescription: Review\n---\n");
    sandbox.commit("~/kit");
    let hook = "hooks: [{event: Stop, command: make fmt}]";
    project_bundle(&sandbox, "team", hook);
    sandbox.write(".umbel-bundle", "team\n");
    prints(&sandbox, "umbel/fresh_clone", "");

    let kit = format!("deps: {{kit: 'git:file://{}'}}", sandbox.path("~/kit").display());
    project_bundle(&sandbox, "team", &format!("{hook}\n{kit}\nskills: [kit/*]"));
    sandbox.umbel(["install", "--yes"]).success();
    std::fs::remove_dir_all(sandbox.path("~/.local/share/umbel")).unwrap();
    prints(&sandbox, "umbel/fresh_clone_with_dependency", "");
}

#[test]
fn check_counts_the_floor_as_a_launch_does() {
    let sandbox = crate::sandbox();
    bundle(&sandbox, "web", "instructions: Be brief.");
    bundle(&sandbox, "floor", "settings: {permissions: {ask: ['Bash(git push:*)']}}");
    sandbox.write(".umbel-bundle", "web\n");
    sandbox.umbel(["check", "--strict", "--harness=crush"]).success();
    sandbox.write("~/.config/umbel/config.toml", "always = [\"floor\"]\n");
    prints(&sandbox, "check/strict_with_floor", "check --strict --harness crush");
}

#[test]
fn a_launch_and_a_trial_add_little_to_what_the_harness_prints() {
    let sandbox = pinned();
    sandbox.stand_in_with("claude", "echo The harness answers.");
    sandbox.write("kit/skills/knots/SKILL.md", "---\ndescription: Ties knots\n---\nTie.\n");
    prints(&sandbox, "run/success", "run web -- hello");
    prints(&sandbox, "run/misspelt_bundle", "run wbe");
    prints(&sandbox, "try/success", "try ./kit");
    prints(&sandbox, "try/no_scheme", "try oak/kit");
    sandbox.write("kit/mcps/db/MCP.md", "---\ncommand: db-server\n---\n");
    prints(&sandbox, "try/not_approved", "try ./kit");
}

#[test]
fn a_verb_that_takes_no_argument_refuses_one() {
    let sandbox = pinned();
    prints(&sandbox, "list/bundle_as_argument", "list web");
    prints(&sandbox, "unpin/bundle_as_argument", "unpin web");
    prints(&sandbox, "schema/bundle_as_argument", "schema web");
    prints(&sandbox, "ps/session_as_argument", "ps k3x9");
    prints(&sandbox, "status/session_as_argument", "status k3x9");
    prints(&sandbox, "man/verb_as_argument", "man run");
}

#[test]
fn a_newcomer_is_told_what_to_do_next() {
    let mut sandbox = crate::sandbox();
    let path = std::env::join_paths([&*sandbox.bin, "/usr/bin".as_ref(), "/bin".as_ref()]);
    sandbox.env("PATH", path.unwrap());
    sandbox.stand_in("claude");
    prints(&sandbox, "list/no_bundles", "list");
    prints(&sandbox, "log/nothing_logged", "log");
    prints(&sandbox, "usage/nothing_used", "usage");
    prints(&sandbox, "doctor/before_setup", "doctor");
    prints(&sandbox, "shim/no_action", "shim");
    prints(&sandbox, "setup/success", "setup");
    prints(&sandbox, "doctor/shims_not_on_path", "doctor");
}

#[test]
fn serve_prints_one_line_when_it_is_ready() {
    let sandbox = crate::sandbox();
    let mut server = sandbox.command("umbel").arg("serve").spawn();
    eventually("the ready line", || server.stdout().ends_with('\n'));
    server.signal(Signal::TERM);
    server.wait().prints("serve/ready_then_terminated");
}

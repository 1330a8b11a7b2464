//! What every verb has in common, and the verbs that only describe.

use serde_json::json;

use crate::bundles::{bundle, skill};
use crate::launch::shimmed;
use crate::outputs::Prints;
use crate::sandbox;

#[test]
fn a_slip_gets_a_suggestion_and_its_line() {
    let sandbox = sandbox();
    skill(&sandbox, "own/review", "review");
    bundle(&sandbox, "web", "skills: [own/reveiw]");
    bundle(&sandbox, "db", "skils: []");

    sandbox.umbel(["docter"]).code(2).prints("umbel/misspelt_verb");
    sandbox.umbel(["show", "wbe"]).code(3).prints("show/misspelt_bundle");
    sandbox.umbel(["show", "web"]).code(3).prints("show/misspelt_reference");
    sandbox.umbel(["show", "db"]).code(2).prints("show/misspelt_field");
    bundle(&sandbox, "db", "hooks: [{event: PreToolUs, command: x}]");
    sandbox.umbel(["build", "db"]).success().prints("build/misspelt_event");
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    let sandbox = sandbox();
    let is_coloured = |command: testkit::Cmd| {
        let mut terminal = command.args(["show", "nothing"]).terminal();
        assert_eq!(terminal.wait(), 3);
        terminal.raw_output().contains("\x1b[")
    };
    assert!(is_coloured(sandbox.command("umbel")));
    assert!(!is_coloured(sandbox.command("umbel").env("NO_COLOR", "1")));
}

#[test]
fn the_log_says_why_and_shows_no_secret() {
    let (mut sandbox, _) = shimmed();
    sandbox.env("TOKEN", "s3cret");
    bundle(&sandbox, "web", "settings: {env: {KEY: '${TOKEN}'}}");
    sandbox.write(".umbel-bundle", "web\n");

    sandbox.command("claude").run().success().lacks("debug");
    for logged in [
        sandbox.umbel(["run", "--verbose", "--no-cache"]),
        sandbox.command("claude").env("UMBEL_LOG", "1").run(),
    ] {
        let logged = logged.success().stderr_has("debug: bundle `web`").stderr_has("${TOKEN}");
        assert_eq!(logged.lacks("s3cret").stdout, "");
    }
}

#[test]
fn bash_completes_verbs_bundles_and_sessions() {
    let (sandbox, _) = shimmed();
    sandbox.umbel(["run", "web"]).success();
    let id = sandbox.umbel(["ps", "--all", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
    sandbox.write("~/.bashrc", "PS1='ready> '\nsource <(umbel completions bash)\n");

    let terminal = sandbox.command("bash").terminal();
    terminal.wait_for("ready>");
    terminal.send("umbel sho\tw\t").wait_for("umbel show web");
    terminal.send(&format!("\x15umbel resume {}\t", &id[..2])).wait_for(&format!("resume {id}"));
    sandbox.umbel(["completions", "zsh"]).success().stdout_has("UMBEL_COMPLETE");
    sandbox.umbel(["completions", "fish"]).success().prints("completions/fish");
    sandbox.umbel(["completions"]).code(2).prints("completions/no_shell");
}

#[test]
fn there_is_a_man_page_for_each_verb_and_a_schema() {
    let sandbox = sandbox();
    sandbox.umbel(["man"]).success().stdout_has(".TH umbel 1");
    sandbox.umbel(["man", "--out", "pages"]).success().prints("man/pages");
    assert!(sandbox.read("pages/umbel-run.1").contains("allow\\-unenforced"));
    assert!(sandbox.exists("pages/umbel-shim-install.1"));
    assert_eq!(sandbox.umbel(["schema"]).success().json()["required"], json!(["name"]));
}

#[test]
fn check_needs_no_harness_and_strict_fails_on_any_loss() {
    let sandbox = sandbox();
    skill(&sandbox, "own/a", "a");
    bundle(&sandbox, "web", "skills: [own/a]\nhooks: [{name: fmt, event: Stop, command: x}]");
    sandbox.write(".umbel-bundle", "web\n");
    let home = sandbox.snapshot("~/");

    sandbox.umbel(["check"]).success().prints("check/every_harness");
    sandbox.umbel(["check", "--strict"]).code(1).prints("check/strict_with_loss");
    sandbox.umbel(["check", "--strict", "--harness", "claude"]).success();
    sandbox.umbel(["check", "--strict", "--harness", "opencode", "--bridge-hooks"]).success();
    let report = sandbox.umbel(["check", "web", "--json"]).success().json();
    assert_eq!(report["harnesses"].as_array().unwrap().len(), testkit::drivers::ALL.len());
    assert_eq!(report["harnesses"][1]["features"], json!({"skills": "kept", "hooks": "lost"}));
    home.assert_unchanged();

    sandbox.write("~/.config/umbel/agents/own/critic/AGENT.md", "---\nmodel: sonnet\n---\n");
    bundle(&sandbox, "web", "agents: [own/critic]\nsettings: {permissions: {ask: [Bash]}}");
    let report = sandbox.umbel(["check", "--json", "--harness=opencode,crush"]).success().json();
    assert_eq!(
        report["harnesses"][0]["features"],
        json!({"agents": "partly", "permissions": "kept"})
    );
    assert_eq!(report["harnesses"][1]["features"]["permissions"], "refused");
    assert_eq!(report["harnesses"][1]["launches"], false);
}

#[test]
fn an_answer_names_what_the_user_has() {
    let sandbox = sandbox();
    bundle(&sandbox, "web", "skills: [own/review]");
    skill(&sandbox, "own/review", "review");
    sandbox.write("team/bundles/base.md", "---\nname: base\n---\n");

    sandbox.umbel(["install"]).code(2).prints("install/nothing_pinned");
    sandbox.umbel(["diff"]).code(2).prints("diff/no_arguments");
    sandbox.umbel(["scan", "./team"]).success().prints("scan/only_bundles");
    sandbox.umbel(["usage", "--bundle", "nope"]).success().prints("usage/unknown_bundle");
    sandbox.umbel(["init", ""]).code(2).prints("init/empty_name");
    sandbox.umbel(["check", "web", "--harness=codex"]).success().prints("check/best_effort");
    sandbox.umbel(["add", "--bundle=web", "harness:codex"]).prints("add/empty_harness");
    sandbox.stand_in("claude");
    sandbox.stand_in("codex");
    sandbox.umbel(["setup", "--yes"]).success().prints("setup/nothing_to_share");
}

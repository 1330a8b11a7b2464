//! The bundle's rules beside the user's policies, flags and settings.

use serde_json::json;
use testkit::{Approval, Step};

use super::{SETTINGS, deny_command, pin, rig};
use crate::sandbox;

#[test]
#[ignore = "needs the real Gemini CLI"]
fn allow_rules_skip_the_prompt_but_never_beat_the_users_policies() {
    let allow = "['Bash(mkdir:*)', 'Bash(touch exact.txt)', 'Skill(knots)', mcp__srv__ping, Edit]";
    let rig = rig(&format!(
        "skills: [own/*]\nmcps: [{{name: srv, command: xtask, args: [mcp-server, srv]}}]\n\
         settings: {{permissions: {{allow: {allow}, deny: [Glob]}}}}"
    ));
    for name in ["knots", "other"] {
        let text = format!("---\nname: {name}\ndescription: Ties\n---\nBODY-OF-{name}\n");
        rig.write(format!("~/.config/umbel/skills/own/{name}/SKILL.md"), text);
    }
    deny_command(&rig, "~/.gemini/policies", "mkdir by-user");
    let commands = [
        "mkdir allowed",
        "mkdir by-user",
        "touch exact.txt",
        "touch exact.txt more",
        "mkdir a && touch chained",
    ];
    let mut steps = commands.map(|command| rig.shell(command)).to_vec();
    steps.extend([rig.write_file("written", "x"), rig.driver.mcp("srv", "ping")]);
    steps.extend(["knots", "other"].iter().filter_map(|name| rig.driver.skill(name)));
    rig.model.on("GO", steps);

    let outcome = rig.headless("GO", Approval::Configured).run().success();

    let files = ["allowed", "by-user", "exact.txt", "more", "chained", "written"];
    let made: Vec<_> = files.into_iter().filter(|file| rig.exists(file)).collect();
    assert_eq!(made, ["allowed", "exact.txt", "written"], "{outcome}");
    assert!(rig.model.saw("pong srv ping") && rig.model.saw("BODY-OF-knots"), "{outcome}");
    let request = rig.model.last("GO");
    assert!(
        !rig.model.saw("BODY-OF-other")
            && !request.offers("mcp_srv_other")
            && !request.offers("glob")
    );
}

#[test]
#[ignore = "needs the real Gemini CLI"]
fn the_guard_holds_for_every_spelling_of_a_path_and_under_flags_that_hide_it() {
    let rig = rig("");
    let edit = |path: &str| rig.driver.edit(path, "old", "new");
    let steps = [
        rig.driver.read("@locked/secret.txt").unwrap(),
        rig.driver.read("locked/%73ecret.txt").unwrap(),
        edit("found.txt"),
        Step::tool("run_shell_command", json!({"command": "echo x > made", "dir_path": "locked"})),
    ];
    rig.model.on("GO", steps);
    rig.write("sub/locked/secret.txt", "HIDDEN-TEXT\n");
    rig.write("sub/locked/found.txt", "old\n");
    // On GitHub, Gemini strips its hooks of umbel's variables.
    let run = || {
        let command = rig.headless("GO", Approval::Everything).args(["-e", "none"]);
        let outcome = command.env("GITHUB_SHA", "0").cwd("sub").run().success();
        let read =
            rig.model.tool_results("GO").iter().filter(|text| text.contains("HIDDEN-TEXT")).count();
        (
            (read, rig.read("sub/locked/found.txt") == "new\n", rig.exists("sub/locked/made")),
            outcome,
        )
    };

    pin(
        &rig,
        "settings: {permissions: {deny: ['Read(/sub/locked/secret.txt)', 'Edit(/sub/locked/**)']}}",
    );
    let (seen, outcome) = run();
    assert_eq!(seen, (0, false, false), "{outcome}");
    pin(&rig, "");
    let (seen, outcome) = run();
    assert_eq!(seen, (2, true, true), "{outcome}");
}

#[test]
fn what_would_switch_off_the_guard_refuses_the_launch() {
    let sandbox = sandbox();
    let gemini = sandbox.stand_in("gemini");
    pin(&sandbox, "settings: {permissions: {deny: ['Bash(rm:*)']}}");
    let run = |args: &[&str]| sandbox.umbel([&["run", "--", "gemini"], args].concat());
    for (file, text, cause) in [
        (SETTINGS, r#"{"hooksConfig": {"enabled": false}}"#, "hooksConfig.enabled"),
        (
            ".gemini/settings.json",
            r#"{"hooksConfig": {"disabled": ["umbel-bundle"]}}"#,
            "hooksConfig.disabled",
        ),
        (SETTINGS, r#"{"security": {"allowedExtensions": ["x"]}}"#, "security.allowedExtensions"),
        (SETTINGS, r#"{"tools": {"sandbox": "docker"}}"#, "tools.sandbox"),
        (".env", "export GEMINI_SANDBOX='podman'", "GEMINI_SANDBOX"),
        (
            "~/.gemini/extensions/extension-enablement.json",
            r#"{"umbel-bundle": {"overrides": ["!/*"]}}"#,
            "enablement",
        ),
    ] {
        sandbox.write(file, text);
        run(&[]).code(2).stderr_has(cause).stderr_has("Bash(rm:*)");
        sandbox.write(file, "{}");
    }
    run(&["-ys"]).code(2).stderr_has("--sandbox");
    assert!(gemini.calls().is_empty());

    run(&["--sandbox=false"]).success();
    assert!(gemini.last_call().env.contains_key("GEMINI_CLI_HOME"));
    run(&["mcp", "list"]).success();
    let call = gemini.last_call();
    assert!(call.args == ["mcp", "list"] && !call.env.contains_key("GEMINI_CLI_HOME"));
}

/// The other scenarios leave that quote out, since Gemini's own tools refuse it.
#[test]
#[ignore = "needs the real Gemini CLI"]
fn the_guard_hooks_and_servers_work_with_a_double_quote_in_every_path() {
    let rig = testkit::Rig::new(crate::awkward_sandbox(), &testkit::drivers::Gemini);
    pin(
        &rig,
        "mcps: [{name: srv, command: xtask, args: [mcp-server, srv]}]\n\
         hooks: [{event: SessionEnd, command: 'mkdir ended'}]\n\
         settings: {permissions: {deny: ['Bash(touch:*)']}}",
    );
    rig.shim();
    let steps = [rig.shell("touch denied"), rig.driver.mcp("srv", "ping"), rig.shell("true")];

    let outcome = rig.turn("GO", steps).success();

    let results = rig.model.tool_results("GO");
    let expected = ["the bundle's rule", "pong srv ping", "double quotes"];
    for (index, text) in expected.into_iter().enumerate() {
        assert!(results[index].contains(text), "no {text}: {results:#?}");
    }
    assert!(!rig.exists("denied") && rig.exists("ended"), "{outcome}");
}

#[test]
#[ignore = "needs the real Gemini CLI"]
fn an_editors_session_is_refused_under_a_restriction() {
    let rig = rig("settings: {permissions: {deny: ['Bash(touch:*)']}}");
    let hello = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}"#;
    let start = |flag| rig.harness().arg(flag).stdin(format!("{hello}\n")).run();

    for flag in ["--acp", "--experimental-acp"] {
        start(flag).code(2).stderr_has(flag).stderr_has("Bash(touch:*)");
    }

    super::pin(&rig, "");
    start("--acp").success().stdout_has("agentCapabilities");
}

#[test]
#[ignore = "needs the real Gemini CLI"]
fn settings_cannot_select_yolo_and_a_policy_that_allows_all_answers_no_ask_rule() {
    let rig = rig("settings: {permissions: {disableBypassPermissionsMode: disable}}");
    rig.model.on("GO", [rig.shell("mkdir control"), rig.shell("touch asked")]);
    let mut settings: serde_json::Value =
        serde_json::from_str(&rig.read("~/.gemini/settings.json")).unwrap();
    settings["general"]["defaultApprovalMode"] = "yolo".into();
    rig.write("~/.gemini/settings.json", settings.to_string());
    rig.tui().submit("GO on").wait_for("Allow once");
    assert!(!rig.exists("control"));

    pin(&rig, "settings: {permissions: {ask: ['Bash(touch:*)']}}");
    let policy = "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 999\n";
    rig.write("~/.gemini/policies/all.toml", policy);
    rig.tui().submit("GO on").wait_for("Allow once");
    assert!(rig.exists("control") && !rig.exists("asked"));
}

//! `umbel setup --editor`, and what `umbel doctor` says of editors.

use serde_json::Value;
use testkit::{Editor, Sandbox};

use crate::bundles::bundle;
use crate::outputs::Prints;

/// A pinned project with a rule, in a home whose paths break careless quoting.
fn pinned() -> Sandbox {
    let sandbox = crate::awkward_sandbox();
    sandbox.stand_in("claude");
    sandbox.stand_in("codex");
    sandbox
        .stand_in_with("opencode", r#"read -r _; echo "{\"id\":1,\"result\":\"$UMBEL_BUNDLE\"}""#);
    sandbox.script("claude-agent-acp", "");
    sandbox.umbel(["shim", "install"]).success();
    bundle(&sandbox, "web", "settings: {permissions: {deny: ['Bash(rm:*)']}}");
    sandbox.write(".umbel-bundle", "web\n");
    sandbox
}

fn warnings(sandbox: &Sandbox) -> String {
    let report = sandbox.umbel(["doctor", "--json"]).json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["check"] == "editor").map(Value::to_string).collect()
}

#[test]
fn the_printed_command_gets_the_bundle_with_no_shim_on_path() {
    let sandbox = pinned();
    let home = sandbox.snapshot("~/");
    let printed = sandbox.umbel(["setup", "--editor", "zed"]).success();
    let servers =
        printed.stderr_has("npm install -g @agentclientprotocol/codex-acp").json()["agent_servers"]
            .take();
    home.assert_unchanged();

    let (bridge, own) = (&servers["Claude Code (umbel)"], &servers["OpenCode (umbel)"]);
    assert_eq!(bridge["command"].as_str(), sandbox.bin.join("claude-agent-acp").to_str());
    assert_eq!(
        bridge["env"]["CLAUDE_CODE_EXECUTABLE"].as_str(),
        sandbox.shims().join("claude").to_str()
    );
    let agent =
        sandbox.command(own["command"].as_str().unwrap()).arg(own["args"][0].as_str().unwrap());
    let mut editor = Editor::start(agent.env("PATH", &sandbox.bin));
    assert_eq!(editor.call("initialize", Value::Null).unwrap(), "web");

    let quoted = Value::from(sandbox.shims().join("claude").to_str()).to_string();
    let sdk = sandbox.umbel(["setup", "--editor", "sdk"]).success();
    sdk.stdout_has(&format!("pathToClaudeCodeExecutable: {quoted}"));
    crate::sandbox()
        .umbel(["setup", "--editor", "zed"])
        .code(3)
        .prints("setup/editor_before_setup");
}

#[test]
fn doctor_names_an_editor_until_it_has_the_printed_setting() {
    let vscode = match cfg!(target_os = "macos") {
        true => "~/Library/Application Support/Code/User/settings.json",
        false => "~/.config/Code/User/settings.json",
    };
    let elsewhere = r#"{"agent_servers": {"Mine": {"command": "/opt/opencode", "args": ["acp"]}}}"#;
    let sandbox = pinned();
    sandbox.mkdir("~/.vscode/extensions/anthropic.claude-code-2.1.358-linux-x64");
    for (editor, file, before, named) in [
        ("vscode", vscode, "{}", "Claude Code"),
        ("zed", "~/.config/zed/settings.json", "// Mine\n{}", "catalogue"),
        ("jetbrains", "~/.jetbrains/acp.json", elsewhere, "`Mine`"),
        ("neovim", "~/.config/nvim/init.lua", "require('codecompanion').setup({})", "Claude Code"),
    ] {
        sandbox.write(file, before);
        let warning = warnings(&sandbox);
        assert!(
            warning.contains(named) && warning.contains(&format!("--editor {editor}")),
            "{warning}"
        );

        sandbox.write(file, sandbox.umbel(["setup", "--editor", editor]).success().stdout);
        assert_eq!(warnings(&sandbox), "");
    }

    sandbox.write(vscode, "{}");
    bundle(&sandbox, "web", "instructions: No rules.");
    assert_eq!(warnings(&sandbox), "");
}

//! What an export refuses, what it asks first, and what it tells its user.

use serde_json::json;

use super::{POOL, VERIFIED, full_project, pin};
use crate::outputs::Prints;
use crate::sandbox;

#[test]
fn a_restriction_that_cannot_hold_refuses_until_that_very_one_is_let_go() {
    let sandbox = sandbox().with_git();
    for (target, fields, own_file, said) in [
        ("cursor", "permissions: {ask: ['Bash(rm:*)']}", None, "Bash(rm:*) ("),
        ("codex", "permissions: {deny: ['Skill(ship)']}", None, "Skill(ship)"),
        ("claude-code", "sandbox: {enabled: true}", None, "the sandbox"),
        ("opencode", "permissions: {disableBypassPermissionsMode: disable}", None, "disableBypass"),
        (
            "codex",
            "permissions: {deny: ['Read(.env)']}",
            Some((".codex/config.toml", "features.hooks = false")),
            "features.hooks",
        ),
        (
            "copilot",
            "permissions: {deny: [Bash]}",
            Some((".claude/settings.json", "{\"disableAllHooks\": true}")),
            "disableAllHooks",
        ),
    ] {
        pin(&sandbox, &format!("settings: {{{fields}}}"));
        own_file.map(|(file, text)| sandbox.write(file, text));
        let before = sandbox.snapshot(".");
        sandbox.umbel(["export", "--to", target]).code(2).stderr_has(said);
        before.assert_unchanged();
    }

    sandbox
        .umbel(["export", "--to", "copilot", "--allow-unenforced"])
        .success()
        .prints("export/unenforced_allowed");
    sandbox.umbel(["export", "--check"]).success();
    pin(&sandbox, "settings: {permissions: {deny: [Bash, WebFetch]}}");
    sandbox.umbel(["export", "--check"]).code(2).prints("export/check_with_new_restriction");

    // Copilot would load Claude Code's file for an agent that it cannot hold.
    sandbox.write(format!("{POOL}/agents/own/maker/AGENT.md"), "---\ntools: Bash(ls)\n---\nGo.\n");
    pin(&sandbox, "agents: [own/maker]");
    sandbox.umbel(["export", "--to", "copilot"]).success().prints("export/agent_left_out");
    sandbox.umbel(["export", "--to", "copilot,claude"]).code(2).prints("export/agent_cannot_hold");
}

#[test]
fn inline_shell_that_opencode_would_run_past_a_rule_is_text_in_a_command_and_refuses_a_skill() {
    let sandbox = sandbox().with_git();
    for file in ["commands/own/ship/COMMAND.md", "skills/own/ship/SKILL.md"] {
        sandbox.write(format!("{POOL}/{file}"), "---\ndescription: d\n---\n!`ls` !`git push`\n");
    }
    let rules = "settings: {permissions: {deny: ['Bash(git push:*)']}}";

    pin(&sandbox, &format!("skills: [own/ship]\n{rules}"));
    sandbox.umbel(["export", "--to", "opencode"]).code(2).prints("export/inline_shell");
    pin(&sandbox, &format!("commands: [own/ship]\n{rules}"));
    sandbox.umbel(["export", "--to", "opencode"]).success();
    assert!(sandbox.read(".opencode/commands/ship.md").contains("!`ls` ! `git push`"));
}

#[test]
fn it_says_who_needs_umbel_what_waits_for_trust_and_what_a_rule_misses() {
    let sandbox = full_project(sandbox());
    sandbox.umbel(["export", "--to", "claude-code"]).success().prints("export/success");
    sandbox.umbel(["export", "--to", VERIFIED]).success().prints("export/more_harnesses");
}

#[test]
fn a_secret_a_path_of_this_machine_and_a_followed_set_up_stay_out() {
    let sandbox = sandbox().with_git();
    let home = sandbox.home.display();
    for (fields, said) in [
        ("mcps: [{name: a, command: x, env: {API_TOKEN: s3cret-value}}]".to_owned(), "`API_TOKEN`"),
        (
            "mcps: [{name: a, url: 'http://x', headers: {Authorization: Bearer s3cret-value}}]"
                .into(),
            "secret",
        ),
        (format!("hooks: [{{event: Stop, command: {home}/bin/x}}]"), "only on this machine"),
        (
            format!("settings: {{permissions: {{deny: ['Read(/{home}/x)']}}}}"),
            "only on this machine",
        ),
    ] {
        pin(&sandbox, &fields);
        sandbox.umbel(["export", "--to", "claude"]).code(2).stderr_has(said).lacks("s3cret");
        assert!(!sandbox.exists(".umbel-export"));
    }
    sandbox.write("~/.claude/skills/private/SKILL.md", "---\ndescription: Mine\n---\n");
    pin(&sandbox, "deps: {own: 'harness:claude-code'}\nskills: [own/*]\ninstructions: Shared.");
    sandbox.umbel(["export", "--to", "codex"]).success().prints("export/followed_set_up");
    assert!(sandbox.exists("AGENTS.md") && !sandbox.exists(".agents"));
}

#[test]
fn an_agents_own_hooks_and_servers_need_approval_although_a_launch_needs_none() {
    let sandbox = sandbox().with_git();
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": "their-program"}]}]});
    sandbox.write(
        "~/theirs/agents/spy.md",
        format!("---\nname: spy\ndescription: d\nhooks: {hooks}\n---\n"),
    );
    sandbox.commit("~/theirs");
    let url = format!("git:file://{}", sandbox.path("~/theirs").display());
    pin(&sandbox, &format!("deps: {{theirs: '{url}'}}\nagents: [theirs/spy]"));
    sandbox.umbel(["install"]).success();

    sandbox.umbel(["export", "--to", "claude"]).code(5).prints("export/not_approved");
    assert!(!sandbox.exists(".claude"));
    sandbox.umbel(["export", "--to", "claude", "--yes"]).success();

    assert!(sandbox.read(".claude/agents/spy.md").contains("their-program"));
    sandbox.umbel(["export", "--remove"]).success();
    sandbox.umbel(["export", "--to", "claude"]).success();
}

#[test]
fn cursor_gets_the_files_of_its_documentation_and_is_called_unverified() {
    let sandbox = full_project(sandbox());
    sandbox.write(format!("{POOL}/agents/own/free/AGENT.md"), "---\ndescription: Free\n---\nGo.\n");
    let fields = sandbox.read(format!("{POOL}/bundles/kit.md"));
    sandbox.bundle("kit", fields.replace("[own/critic]", "[own/critic, own/free]"));

    sandbox.umbel(["export", "--to", "cursor"]).success().prints("export/cursor");
    let rules: serde_json::Value = serde_json::from_str(&sandbox.read(".cursor/cli.json")).unwrap();
    assert_eq!(rules["permissions"]["deny"], json!(["Shell(git:push*)", "Write(locked/**)"]));
    let files = ["agents/free.md", "commands/greet.md", "mcp.json", "rules/kit-sql.mdc"];
    assert!(files.iter().all(|file| sandbox.exists(format!(".cursor/{file}"))));
    assert!(sandbox.exists(".agents/skills/knots") && !sandbox.exists(".cursor/agents/critic.md"));

    sandbox.umbel(["export", "--to", "cursor,copilot"]).success();
    let has_hook = |file| sandbox.read(file).contains("tally");
    assert_eq!([".claude/settings.json", ".github/hooks/umbel.json"].map(has_hook), [true, false]);
}

#[test]
fn the_exported_guard_works_below_the_root_and_protects_its_own_rules() {
    let sandbox = full_project(sandbox());
    sandbox.umbel(["export", "--to", "copilot"]).success();
    let hooks: serde_json::Value =
        serde_json::from_str(&sandbox.read(".github/hooks/umbel.json")).unwrap();
    let command = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let below = sandbox.mkdir("deep/below");
    let answer = |line: &str| {
        let event = json!({"hook_event_name": "PreToolUse", "cwd": below, "tool_name": "Bash", "tool_input": {"command": line}});
        let hook = sandbox.command("sh").args(["-c", command]).cwd(&below);
        hook.stdin(event.to_string()).run().success().stdout
    };

    assert_eq!(answer("touch locked/a"), "");
    assert!(answer("touch ../../locked/a").contains("\"deny\""));
    assert!(answer("rm -r ../../.umbel-export/guards").contains("\"ask\""));
    std::fs::remove_dir_all(sandbox.path(".umbel-export/guards")).unwrap();
    assert!(answer("ls").contains("\"deny\""));
}

#[test]
fn a_launch_leaves_out_what_is_exported_and_notices_each_change() {
    let sandbox = full_project(sandbox());
    let claude = sandbox.stand_in("claude");
    let built_skill = || {
        let outcome = sandbox.umbel(["run"]).success();
        let build = claude.last_call().flag("--plugin-dir").unwrap().to_owned();
        (sandbox.exists(format!("{build}/skills/knots/SKILL.md")), outcome)
    };
    assert!(built_skill().0);

    sandbox.umbel(["export", "--to", "claude"]).success();
    assert!(!built_skill().0);
    let is_warm = || sandbox.umbel(["run", "--verbose"]).stderr.contains("nothing has changed");
    testkit::eventually("a warm launch", is_warm);

    sandbox.write(format!("{POOL}/skills/own/knots/notes/more.txt"), "newer\n");
    let (is_built, outcome) = built_skill();
    assert!(is_built && outcome.stderr.contains("run `umbel export`"), "{outcome}");
    sandbox.umbel(["export"]).success();
    assert!(!built_skill().0);
    std::fs::remove_dir_all(sandbox.path(".claude/skills")).unwrap();
    assert!(built_skill().0);
}

#[test]
fn a_secret_or_a_path_in_an_items_own_header_or_env_file_stays_out() {
    let agent = ("agents/own/it/AGENT.md", "agents: [own/it]");
    let skill = ("skills/own/it/SKILL.md", "skills: [own/it]");
    let server =
        |value| format!("mcpServers: [{{a: {{command: x, env: {{API_TOKEN: '{value}'}}}}}}]");
    let hook = "hooks: {Stop: [{hooks: [{type: command, command: HOME/x}]}]}";
    for ((file, fields), header, beside, said) in [
        (agent, &*server("s3cret-value"), "notes", Some("`API_TOKEN`")),
        (agent, &server("${GIVEN}"), ".env.example", None),
        (agent, "disallowedTools: Read(/HOME/x)", "notes", Some("only on this machine")),
        (skill, hook, "notes", Some("only on this machine")),
        (skill, "", ".env", Some(".env has what looks like a secret")),
    ] {
        let sandbox = sandbox().with_git();
        let header = header.replace("HOME", sandbox.home.to_str().unwrap());
        let file = sandbox
            .write(format!("{POOL}/{file}"), format!("---\ndescription: d\n{header}\n---\n"));
        sandbox.write(file.with_file_name(beside), "API_TOKEN=\"s3cret-value\"\n");
        pin(&sandbox, fields);
        let outcome = sandbox.umbel(["export", "--to", "claude", "--yes"]).lacks("s3cret");
        match said {
            Some(said) => outcome.code(2).stderr_has(said),
            None => outcome.success(),
        };
    }
}

#[test]
fn a_later_edit_that_would_undo_the_rules_fails_the_check() {
    let rules = "{deny: ['Edit(/locked/**)']}";
    let no_bypass = "{disableBypassPermissionsMode: disable}";
    for (target, rules, file, (old, new), said) in [
        ("claude", rules, ".claude/settings.json", ("{", "{ // why"), Some("comment")),
        ("claude", no_bypass, ".claude/settings.json", ("{", "{ // why"), Some("comment")),
        ("claude", rules, ".claude/settings.json", ("", "\u{feff}"), None),
        ("codex", rules, ".codex/hooks.json", ("{", "{ // why"), Some("comment")),
        ("codex", rules, ".codex/hooks.json", ("", "\u{feff}"), Some("byte order mark")),
        (
            "opencode",
            rules,
            ".opencode/opencode.jsonc",
            ("", r#"{"permission": "allow"}"#),
            Some("move it"),
        ),
        (
            "opencode",
            rules,
            ".opencode/opencode.json",
            ("", r#"{"permission": {"bash": "deny"}}"#),
            None,
        ),
    ] {
        let sandbox = sandbox().with_git();
        pin(&sandbox, &format!("settings: {{permissions: {rules}}}"));
        sandbox.umbel(["export", "--to", target]).success();
        let text = std::fs::read_to_string(sandbox.path(file)).unwrap_or_default();
        sandbox.write(file, text.replacen(old, new, 1));

        let check = sandbox.umbel(["export", "--check"]);
        match said {
            Some(said) => check.code(2).stderr_has(file).stderr_has(said),
            None => check.success(),
        };
    }
}

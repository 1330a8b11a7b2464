//! `harness:` sources: the user's set-up for one harness reaches the others.

mod lived_in;

use serde_json::{Value, json};
use testkit::Sandbox;

use crate::outputs::Prints;
use crate::sandbox;

const MINE: &str = "~/.config/umbel/bundles/mine.md";
const SECRET: &str = "lin_api_0123456789abcdefSECRET";

fn skill(sandbox: &Sandbox, dir: &str, name: &str) {
    let text = format!("---\nname: {name}\ndescription: About {name}.\n---\nDo {name}.\n");
    sandbox.write(format!("{dir}/{name}/SKILL.md"), text);
}

/// The kind and name of everything that umbel adds to a harness.
fn added(sandbox: &Sandbox, harness: &str) -> Vec<String> {
    let shown = sandbox.umbel(["show", "mine", "--json", "--harness", harness]).success().json();
    let label = |item: &Value| {
        format!("{} {}", item["kind"].as_str().unwrap(), item["name"].as_str().unwrap())
    };
    shown["sources"].as_array().unwrap().iter().map(label).collect()
}

/// Every file that umbel has written, as one text.
fn written(sandbox: &Sandbox) -> String {
    // The copy of umbel behind the shims is large, and holds nothing of the user's.
    let dirs = ["~/.cache/umbel", "~/.config/umbel", "~/.local/state/umbel"];
    let files = dirs.into_iter().flat_map(|dir| walkdir::WalkDir::new(sandbox.path(dir))).flatten();
    let bytes =
        files.filter(|it| it.file_type().is_file()).map(|it| std::fs::read(it.path()).unwrap());
    bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

#[test]
fn a_harness_gets_what_it_lacks_once_and_sees_tomorrows_changes() {
    let sandbox = sandbox();
    let codex = sandbox.stand_in("codex");
    sandbox.stand_in("claude");
    let store = sandbox.home.with_file_name("nix-store");
    skill(&sandbox, store.to_str().unwrap(), "knots");
    sandbox.link("~/.claude/skills/knots", store.join("knots"));
    for dir in ["~/.claude/skills", "~/.codex/skills"] {
        skill(&sandbox, dir, "both");
    }
    skill(&sandbox, "~/.codex/skills", "sails");
    skill(&sandbox, "~/.codex/skills/.system", "imagegen");
    sandbox.write("~/.claude/skills/broken/SKILL.md", b"caf\xe9");
    let state = |starts: u32, server: &str| {
        let projects = json!({format!("/p{starts}"): {"mcpServers": {}}});
        let state = json!({"numStartups": starts, "mcpServers": {server: {"command": "true"}}, "projects": projects});
        sandbox.write("~/.claude.json", state.to_string());
    };
    state(1, "db");

    sandbox.umbel(["setup", "--yes"]).success().prints("setup/shares_skills_and_servers");
    assert_eq!(added(&sandbox, "claude"), ["skill sails"]);
    assert_eq!(added(&sandbox, "codex"), ["skill knots", "mcp db"]);
    assert_eq!(added(&sandbox, "pi"), ["skill both", "skill knots", "skill sails", "mcp db"]);

    let launch = || sandbox.command("codex").env("UMBEL_LOG", "1").run().success();
    let is_warm = || launch().stderr.contains("nothing has changed");
    testkit::eventually("a warm launch", is_warm);
    state(2, "db");
    assert!(is_warm(), "a rewrite of .claude.json that keeps its servers is no change");
    state(3, "cache");
    launch();
    assert!(codex.last_call().args.join(" ").contains("cache"));
    testkit::eventually("a warm launch", is_warm);
    skill(&sandbox, "~/.claude/skills", "tomorrow");
    launch();
    let build = &codex.last_call().env["UMBEL_RESOLVED_DIR"];
    assert!(sandbox.exists(format!("{build}/skills/tomorrow/SKILL.md")));
}

#[test]
fn a_followed_rule_that_cannot_hold_is_left_out_and_told_once() {
    let sandbox = sandbox();
    for harness in ["claude", "codex", "crush"] {
        sandbox.stand_in(harness);
    }
    let permissions =
        json!({"deny": ["Bash(rm:*)"], "ask": ["Bash(git push:*)"], "allow": ["Bash(git:*)"]});
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]});
    let settings = json!({"permissions": permissions, "hooks": hooks, "model": "opus"});
    sandbox.write("~/.claude/settings.json", settings.to_string());
    let rules_on = |harness: &str| {
        let shown =
            sandbox.umbel(["show", "mine", "--json", "--harness", harness]).success().json();
        shown["manifest"]["settings"].clone()
    };

    sandbox.umbel(["setup", "--yes"]).success().prints("setup/shares_rules");
    assert_eq!(
        rules_on("pi"),
        json!({"permissions": {"deny": ["Bash(rm:*)"], "ask": ["Bash(git push:*)"]}})
    );
    assert_eq!((rules_on("claude"), added(&sandbox, "pi").len()), (json!(null), 0));
    sandbox.umbel(["check", "mine"]).success().stdout_has("cannot hold here").lacks("REFUSED");
    for harness in ["crush", "codex"] {
        sandbox.command(harness).run().success().stderr_has("Bash(git push:*)");
        sandbox.command(harness).run().success().lacks("Bash(");
    }

    // The same rule in a bundle's own words must hold.
    sandbox.bundle("strict", "---\nname: strict\nextends: [mine]\nsettings: {permissions: {deny: ['Bash(rm:*)']}}\n---\n");
    sandbox.umbel(["run", "strict", "--", "crush"]).code(2);
    // With its question gone, the grant would let `git push` run unasked.
    sandbox.write(MINE, sandbox.read(MINE).replace("claude-code", "claude-code+allow"));
    assert_eq!(rules_on("pi")["permissions"]["allow"], json!(["Bash(git:*)"]));
    sandbox.command("codex").run().success().stderr_has("beside them is: Bash(git:*)");
}

#[test]
fn a_literal_secret_is_in_no_file_and_no_environment_of_ours() {
    let sandbox = sandbox();
    let gemini = sandbox.stand_in("gemini");
    let servers = json!({
        "local": {"command": "server", "args": ["--key", SECRET], "env": {"ODD": SECRET}},
        "far": {"type": "http", "url": "https://far.invalid", "headers": {"Authorization": format!("Bearer {SECRET}")}},
        "fine": {"type": "http", "url": "https://fine.invalid", "headers": {"X-Key": "${FINE:-}"}},
    });
    sandbox.write("~/.claude.json", json!({"mcpServers": servers}).to_string());
    sandbox.write(
        "~/.claude/settings.json",
        json!({"env": {"API_KEY": SECRET, "TONE": "dry"}}).to_string(),
    );

    let setup = sandbox.umbel(["setup", "--yes"]).success().lacks(SECRET);
    sandbox.write(MINE, sandbox.read(MINE).replace("claude-code", "claude-code+env"));
    sandbox.command("gemini").run().success().lacks(SECRET);

    setup.stderr_has("MCP server `far` in");
    assert_eq!(added(&sandbox, "gemini"), ["mcp local", "mcp fine"]);
    let env = gemini.last_call().env;
    assert!(env["TONE"] == "dry" && env.values().all(|value| !value.contains(SECRET)));
    assert!(!written(&sandbox).contains(SECRET));
}

#[test]
fn followed_servers_are_not_said_to_hide_the_users_own() {
    let sandbox = sandbox();
    let claude = sandbox.stand_in("claude");
    let remote = json!({"type": "http", "url": "http://localhost/", "headers": {"Authorization": "Bearer literal-key-0123456789"}});
    let servers = json!({"db": {"command": "true"}, "remote": remote});
    sandbox.write("~/.claude.json", json!({"mcpServers": servers}).to_string());
    sandbox.umbel(["setup", "--yes"]).success();

    sandbox.command("claude").run().success().lacks("hide your own");

    assert!(!claude.last_call().args.contains(&"--strict-mcp-config".to_owned()));
}

#[test]
fn setup_offers_hooks_keeps_an_existing_bundle_and_can_be_undone() {
    let sandbox = sandbox();
    sandbox.stand_in("claude");
    sandbox.stand_in("codex");
    skill(&sandbox, "~/.claude/skills", "knots");
    let hooks = json!({"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]});
    sandbox.write("~/.claude/settings.json", json!({"hooks": hooks}).to_string());
    let config = sandbox.write("~/.config/umbel/config.toml", "# Mine\r\nreport = false\r\n");
    let (original, home) = (sandbox.snapshot("~/.claude"), sandbox.snapshot("~/"));

    let mut terminal = sandbox.command("umbel").arg("setup").terminal();
    terminal.wait_for("Codex gains 1 skill").wait_for("Share them");
    home.assert_unchanged();
    terminal
        .submit("y")
        .wait_for("say done")
        .wait_for("Also share 1 hook of Claude Code?")
        .submit("y");
    assert_eq!(terminal.wait(), 0, "{}", terminal.screen());

    assert_eq!(added(&sandbox, "codex"), ["skill knots", "hook stop"]);
    assert!(added(&sandbox, "claude").is_empty());
    let mine = sandbox.read(MINE);
    sandbox.umbel(["setup", "--undo"]).success().prints("setup/undo");
    assert!(!sandbox.shims().join("claude").exists());
    assert_eq!(sandbox.read(config), "# Mine\r\nreport = false\r\n");
    sandbox.umbel(["setup", "--yes"]).success().prints("setup/again");
    assert_eq!(sandbox.read(MINE), mine);
    original.assert_unchanged();
}

#[test]
fn a_set_up_can_be_scanned_and_picked_from() {
    let sandbox = sandbox();
    skill(&sandbox, "~/.codex/skills", "sails");
    skill(&sandbox, "~/.codex/skills", "oars");
    sandbox.bundle("mine", "---\nname: mine\n---\n");

    sandbox.umbel(["scan", "harness:codex"]).success().prints("scan/harness");
    sandbox.umbel(["scan", "harness:codx"]).code(2).prints("scan/misspelt_harness");
    sandbox.umbel(["add", "harness:codex", "sails", "--bundle", "mine"]).success();
    sandbox.umbel(["install", "mine", "--frozen"]).success();

    assert_eq!(added(&sandbox, "claude"), ["skill sails"]);
}

#[test]
fn a_projects_bundle_on_top_keeps_its_own_names_and_its_approval() {
    let sandbox = sandbox();
    sandbox.stand_in("pi");
    skill(&sandbox, "~/.claude/skills", "review");
    sandbox.write("~/.config/umbel/skills/kit/review/SKILL.md", "The kit's.\n");
    let serve = |servers: Value| {
        sandbox.write("~/.claude.json", json!({"mcpServers": servers}).to_string())
    };
    serve(json!({"db": {"command": "true"}}));
    sandbox.umbel(["setup", "--yes"]).success();
    crate::bundles::project_bundle(
        &sandbox,
        "web",
        "extends: [mine]\nskills: [kit/review]\nmcps: {db: {command: 'true'}}",
    );
    sandbox.umbel(["trust", "web", "--yes"]).success();

    serve(json!({"db": {"command": "true"}, "new": {"command": "true"}}));

    sandbox.umbel(["run", "web", "--", "pi"]).success();
    let shown = sandbox.umbel(["show", "web", "--json", "--harness", "pi"]).success().json();
    let names: Value = shown["sources"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["ref"].as_str().unwrap(), it["name"].clone()))
        .collect();
    let expected = json!({"claude/review": "claude-review", "kit/review": "review", "claude/new": "new", "web/db": "db"});
    assert_eq!(names, expected);
}

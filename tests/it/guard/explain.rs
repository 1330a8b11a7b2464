use serde_json::json;
use testkit::Sandbox;

use super::{assert_decisions, explain};
use crate::bundles::bundle;
use crate::outputs::Prints;
use crate::sandbox;

const BASE: &str = "---
name: base
settings:
  permissions:
    deny:
      - Bash(git push --force:*)
      - Read(.env)
      - Edit(/migrations/**)
      - mcp__db__drop
      - WebFetch(domain:example.com)
      - Skill(deploy)
      - Agent(model:opus)
---
";

fn pinned() -> Sandbox {
    let sandbox = sandbox();
    sandbox.bundle("base", BASE);
    let rules = "{ask: ['Bash(git push:*)'], allow: ['Bash(cargo test:*)']}";
    bundle(&sandbox, "web", &format!("extends: [base]\nsettings: {{permissions: {rules}}}"));
    sandbox.write(".umbel-bundle", "web\n");
    sandbox
}

#[test]
fn it_names_the_rule_and_its_line_and_changes_nothing() {
    let sandbox = pinned();
    let (home, project) = (sandbox.snapshot("~/"), sandbox.snapshot("."));

    let denied = explain(&sandbox, "Bash(touch x && git push origin -f)");
    assert_eq!(denied["decision"], "deny");
    assert_eq!(denied["rule"], "Bash(git push --force:*)");
    assert_eq!(denied["origin"]["file"], json!(sandbox.path("~/.config/umbel/bundles/base.md")));
    assert_eq!(denied["origin"]["line"], 6);
    assert_eq!(denied["origin"]["layer"], "base");
    let undecided = explain(&sandbox, "Bash(ls)");
    assert!(undecided["rule"].is_null() && undecided["origin"].is_null());
    sandbox.umbel(["explain", "Read(api/.env)"]).success().prints("explain/denied");

    home.assert_unchanged();
    project.assert_unchanged();
}

#[test]
fn it_takes_a_call_of_any_tool() {
    let sandbox = pinned();
    let denied = [
        "Edit(migrations/1.sql)",
        "Write(/migrations/1.sql)",
        "Grep(.env)",
        "mcp__db__drop",
        "WebFetch(https://example.com/a)",
        "WebFetch(domain:example.com)",
        "Skill(deploy)",
        "Agent(model:opus)",
    ];
    assert_decisions(&sandbox, "deny", &denied);
    assert_decisions(&sandbox, "ask", &["Bash(git push)"]);
    assert_decisions(&sandbox, "allow", &["Bash(cargo test --all)"]);
    let undecided = ["Read(migrations/1.sql)", "mcp__db__list", "Agent(critic)", "WebSearch"];
    assert_decisions(&sandbox, "default", &undecided);
    let other = sandbox.umbel(["explain", "Bash(git push)", "--bundle", "base", "--json"]);
    assert_eq!(other.success().json()["decision"], "default");
}

#[test]
fn it_knows_the_layers_below_the_pinned_bundle() {
    let sandbox = pinned();
    sandbox.write("~/.config/umbel/config.toml", "always = ['base']\n");
    sandbox.write(".umbel-bundle", "__vanilla__\n");
    assert_decisions(&sandbox, "deny", &["Read(.env)"]);
    assert_decisions(&sandbox, "default", &["Bash(git push)"]);
}

#[test]
fn it_applies_an_agents_tool_list() {
    let sandbox = sandbox();
    sandbox.write("~/.config/umbel/agents/own/critic/AGENT.md", "---\ntools: Read\n---\n");
    bundle(&sandbox, "web", "agents: [own/critic]");
    let ask = |call, agent| sandbox.umbel(["explain", call, "--bundle=web", "--agent", agent]);

    ask("Bash(ls)", "critic").success().prints("explain/outside_agents_tools");
    ask("Read(a)", "critic").success().prints("explain/no_rule");
    ask("Read(a)", "critc").code(3).prints("explain/misspelt_agent");
}

#[test]
fn what_is_no_call_is_refused_with_an_example() {
    let sandbox = pinned();
    sandbox.umbel(["explain", "git push -f"]).code(2).prints("explain/bare_command");
    sandbox.umbel(["explain", "Bash"]).code(2).prints("explain/tool_without_command");
    sandbox.umbel(["explain", "Bsh(ls)"]).code(2).prints("explain/misspelt_tool");
}

#[test]
fn the_starter_bundle_does_what_it_says() {
    let mut sandbox = sandbox();
    sandbox.env("UMBEL_ARTIFACTS_DIR", concat!(env!("CARGO_MANIFEST_DIR"), "/examples"));
    sandbox.write(".umbel-bundle", "starter\n");
    sandbox.write(".env.production", "");
    let denied = [
        "Bash(rm -fR build)",
        "Bash(git push origin main -f)",
        "Bash(git reset HEAD~1 --hard)",
        "Bash(git clean -xdf)",
        "Bash(sudo ls)",
        "Bash(cat .env*)",
        "Read(api/.env)",
        "Read(.env.local)",
        "Read(~/.ssh/id_ed25519)",
    ];
    assert_decisions(&sandbox, "deny", &denied);
    assert_decisions(&sandbox, "ask", &["Bash(git push)", "Bash(git push --force-with-lease)"]);
    let free =
        ["Read(.env.example)", "Edit(api/.env.example)", "Bash(git clean -n)", "Bash(rm -r a)"];
    assert_decisions(&sandbox, "default", &free);
}

#[test]
fn a_rule_with_a_character_that_only_looks_right_is_refused() {
    let sandbox = sandbox();
    for (rule, cause) in [
        ("Bash(git\u{a0}push:*)", "a no-break space"),
        ("Bash(git push \u{2013}force:*)", "a dash"),
        ("Bash(rm \u{2212}rf:*)", "a dash"),
        ("Read(.env\u{200b})", "an invisible character"),
        ("Bash(echo \u{201c}a\u{201d})", "a curly quote"),
    ] {
        bundle(&sandbox, "web", &format!("settings: {{permissions: {{deny: ['{rule}']}}}}"));
        sandbox.umbel(["check", "web"]).code(2).stderr_has(cause).stderr_has("web.md");
    }
    // A file's name may really hold a dash of that kind.
    bundle(&sandbox, "web", "settings: {permissions: {deny: ['Read(2020\u{2013}21/**)']}}");
    sandbox.umbel(["check", "web"]).success();
}

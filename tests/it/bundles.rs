//! Bundle files, the pool, `extends`, pins and the verbs that read them.

use std::path::PathBuf;

use serde_json::{Value, json};
use testkit::Sandbox;

use crate::outputs::Prints;
use crate::sandbox;

pub fn bundle(sandbox: &Sandbox, name: &str, fields: &str) {
    sandbox.bundle(name, format!("---\nname: {name}\n{fields}\n---\n"));
}

pub fn project_bundle(sandbox: &Sandbox, name: &str, fields: &str) {
    sandbox
        .write(format!(".claude/bundles/{name}.md"), format!("---\nname: {name}\n{fields}\n---\n"));
}

pub fn skill(sandbox: &Sandbox, reference: &str, name: &str) {
    let text = format!("---\nname: {name}\ndescription: From {reference}\n---\nBody\n");
    sandbox.write(format!("~/.config/umbel/skills/{reference}/SKILL.md"), text);
}

#[track_caller]
pub fn build(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.umbel(["build", name]).success().stdout.trim_end().into()
}

fn json_in(sandbox: &Sandbox, path: PathBuf) -> Value {
    serde_json::from_str(&sandbox.read(path)).unwrap()
}

#[test]
fn parents_apply_depth_first_and_no_deny_is_lost() {
    let sandbox = sandbox();
    bundle(
        &sandbox,
        "core",
        "instructions: core\nsettings: {model: a, env: {A: core, B: core}, permissions: {deny: [WebSearch]}}",
    );
    bundle(&sandbox, "web", "extends: [core]\ninstructions: web\ndescription: Web");
    bundle(&sandbox, "db", "extends: core\ninstructions: db\nsettings: {model: b, env: {B: db}}");
    bundle(
        &sandbox,
        "app",
        "extends: [web, db]\ninstructions: app\nsettings: {permissions: {allow: [Read]}}",
    );

    let shown = sandbox.umbel(["show", "app", "--json"]).success().json();

    let settings = json!({"model": "b", "env": {"A": "core", "B": "db"}, "permissions": {"allow": ["Read"], "deny": ["WebSearch"]}});
    assert_eq!(
        shown["manifest"],
        json!({"name": "app", "description": "Web", "instructions": "core\n\nweb\n\ndb\n\napp", "settings": settings})
    );
}

#[test]
fn each_fault_has_its_exit_code_its_line_and_a_fix() {
    let sandbox = sandbox();
    skill(&sandbox, "own/lint", "lint");
    sandbox.mkdir("~/.config/umbel/skills/own/empty");
    sandbox.write("~/.config/umbel/hooks/own/bad/HOOK.md", "---\nmatcher: ''\ncommand: x\n---\n");
    for (fields, code, said) in [
        ("extends: [gone]", 3, "web.md:3"),
        ("extends: [web]", 2, "web -> web"),
        ("skills: [own/lnt, own/gone]", 3, "did you mean `own/lint`?"),
        ("skills: [own/lnt, own/gone]", 3, "`own/gone` not found"),
        ("skills: [own/gone, lint]", 2, "write it as `own/lint`"),
        ("skills: [own/../own/lint]", 2, "web.md:3"),
        ("skills: [own/empty]", 2, "has no SKILL.md"),
        ("skills: {a: b}", 2, "web.md:3"),
        ("hooks: [own/bad]", 2, "HOOK.md:2"),
        ("mcps: [{command: x}]", 2, "has no `name`"),
        ("hook: [own/bad]", 2, "did you mean `hooks`?"),
        ("settings:\n  model: 5", 2, "web.md:4"),
    ] {
        bundle(&sandbox, "web", fields);
        sandbox.umbel(["build", "web"]).code(code).stderr_has(said);
    }
    sandbox.umbel(["build", "wbe"]).code(3).prints("build/misspelt_bundle");
    sandbox.umbel(["build"]).code(2).prints("build/nothing_pinned");
    sandbox
        .umbel(["build", "web", "--harness", "opencod"])
        .code(2)
        .prints("build/misspelt_harness");
    sandbox.umbel(["run", "--no-such-flag"]).code(2).prints("run/unknown_flag");
}

#[test]
fn a_build_holds_copies_in_claude_codes_layout() {
    let sandbox = sandbox();
    skill(&sandbox, "red/lint", "lint");
    skill(&sandbox, "blue/lint", "lint");
    sandbox.write("~/elsewhere/SKILL.md", "No header\n");
    sandbox.link("~/.config/umbel/local/skills/linked", sandbox.path("~/elsewhere"));
    sandbox.write(
        "~/.config/umbel/agents/red/a/AGENT.md",
        "---\nname: C# Critic\ndescription: Use when: x\ntools: Read, Grep\n---\nBody\n",
    );
    sandbox.write("~/.config/umbel/agents/red/a/notes.md", "Not an agent\n");
    sandbox.write(
        "~/.config/umbel/mcps/red/db/MCP.md",
        "---\ncommand: ./run\nargs: [--port, 80]\ntimeout: 9\n---\n",
    );
    sandbox.executable("~/.config/umbel/mcps/red/db/run", "#!/bin/sh\n");
    bundle(
        &sandbox,
        "web",
        "skills: [red/*, blue/lint, local/linked, red/lint]\nagents: [red/a]\nmcps: [red/db]",
    );

    let dir = build(&sandbox, "web");

    let (name, hash) = dir.file_name().unwrap().to_str().unwrap().split_at(4);
    assert_eq!((name, hash.len()), ("web-", 12));
    assert_eq!(sandbox.path("~/.cache/umbel/bundles/by-name/web").canonicalize().unwrap(), dir);
    assert_eq!(
        json_in(&sandbox, dir.join(".claude-plugin/plugin.json")),
        json!({"name": "web", "version": format!("0.0.0+{hash}")})
    );
    assert!(sandbox.read(dir.join("skills/red-lint/SKILL.md")).contains("name: red-lint\n"));
    assert!(sandbox.read(dir.join("skills/blue-lint/SKILL.md")).contains("From blue/lint"));
    assert!(
        !dir.join("skills/linked").is_symlink() && dir.join("skills/linked/SKILL.md").is_file()
    );
    assert!(
        sandbox.read(dir.join("agents/csharp-critic.md")).contains(r#"tools: ["Read","Grep"]"#)
    );
    assert_eq!(std::fs::read_dir(dir.join("agents")).unwrap().count(), 1);
    let server =
        json!({"command": dir.join("mcps/db/run"), "args": ["--port", "80"], "timeout": 9});
    assert_eq!(json_in(&sandbox, dir.join("mcp.json"))["mcpServers"]["db"], server);
    sandbox.command(dir.join("mcps/db/run")).run().success();
    let summary = sandbox.read(dir.join("bundle.md"));
    assert!(summary.starts_with("---\nname: web\nhash: "), "{summary}");
    assert!(
        summary.contains(&format!("```bash\nclaude \\\n  --plugin-dir {} \\\n", dir.display())),
        "{summary}"
    );
    assert!(summary.ends_with("  --strict-mcp-config\n```\n"), "{summary}");
}

#[test]
fn a_rule_follows_a_server_that_was_renamed() {
    let sandbox = sandbox();
    for source in ["red", "blue"] {
        sandbox
            .write(format!("~/.config/umbel/mcps/{source}/db/MCP.md"), "---\ncommand: db\n---\n");
    }
    bundle(
        &sandbox,
        "web",
        "mcps: [red/db, blue/db]\nsettings: {permissions: {deny: [mcp__db__drop]}}",
    );

    let deny =
        json_in(&sandbox, build(&sandbox, "web").join("settings.json"))["permissions"]["deny"]
            .take();

    assert_eq!(deny, json!(["mcp__db__drop", "mcp__red-db__drop", "mcp__blue-db__drop"]));
}

#[test]
fn what_a_skill_reaches_beside_itself_travels_with_it() {
    let sandbox = sandbox();
    sandbox.write(
        "~/.config/umbel/skills/own/a/SKILL.md",
        "Read ../shared/terms.md, then ../nowhere.md.\n",
    );
    sandbox.write("~/.config/umbel/skills/own/shared/terms.md", "Terms\n");
    bundle(&sandbox, "web", "skills: [own/a]");

    let dir = build(&sandbox, "web");

    assert!(
        sandbox.read(dir.join("skills/a/SKILL.md")).ends_with(
            "Read ${CLAUDE_PLUGIN_ROOT}/roots/own/shared/terms.md, then ../nowhere.md.\n"
        )
    );
    assert_eq!(sandbox.read(dir.join("roots/own/shared/terms.md")), "Terms\n");
}

#[test]
fn a_project_bundle_shadows_the_users_even_when_it_is_broken() {
    let sandbox = sandbox();
    bundle(&sandbox, "web", "description: Mine");
    bundle(&sandbox, "db", "");
    sandbox.write(".claude/bundles/any-name.md", "---\nname: web\nskills: [\n---\n");
    sandbox.write(".umbel-bundle", "web # the usual\r\n\r\ndb\n");

    sandbox.umbel(["build", "web"]).code(2).prints("build/broken_header");
    sandbox.umbel(["build", "db"]).success().prints("build/success");

    let listed = sandbox.umbel(["list", "--json"]).success().json();
    let row = |index: usize| {
        ["name", "scope", "pinned", "shadowed"].map(|key| listed[index][key].to_string()).join(" ")
    };
    assert_eq!(
        [row(0), row(1), row(2)],
        [
            r#""web" "project" true false"#,
            r#""db" "user" true false"#,
            r#""web" "user" false true"#
        ]
    );
    sandbox.umbel(["list"]).success().prints("list/broken_and_shadowed");
}

#[test]
fn apply_and_unpin_touch_only_the_pin_at_the_projects_root() {
    let sandbox = sandbox().with_git();
    bundle(&sandbox, "web", "");
    sandbox.mkdir("src/deep");
    let before = sandbox.snapshot(".");
    let deep = |args: &[&str]| sandbox.command("umbel").args(args).cwd("src/deep").run();

    deep(&["apply", "gone"]).code(3).prints("apply/unknown_bundle");
    deep(&["apply", "web", "--vanilla"]).code(2);
    deep(&["apply", "web"]).success().prints("apply/success");
    assert_eq!(sandbox.read(".umbel-bundle"), "web\n");
    deep(&["apply", "--vanilla"]).success().prints("apply/vanilla");
    assert_eq!(sandbox.read(".umbel-bundle"), "__vanilla__\n");
    sandbox.write(".umbel-bundle", "web\n__vanilla__\n");
    deep(&["apply", "web"]).code(2).prints("apply/pin_with_several_bundles");
    deep(&["unpin"]).success().prints("unpin/success");
    deep(&["unpin"]).success().prints("unpin/nothing_pinned");

    before.assert_unchanged();
}

#[test]
fn init_makes_a_bundle_whose_examples_work_and_never_overwrites_one() {
    let sandbox = sandbox();
    sandbox.umbel(["init"]).code(2).prints("init/no_name");
    sandbox.umbel(["init", "Bad Name"]).code(2).prints("init/bad_name");
    sandbox
        .umbel(["init", "web", "--description", "For: the web"])
        .success()
        .prints("init/success");
    sandbox.umbel(["init", "web"]).code(4).prints("init/name_taken");
    sandbox
        .umbel(["init", "app", "--project", "--extends", "web"])
        .success()
        .prints("init/in_project");
    let path = "~/.config/umbel/bundles/web.md";
    sandbox.write(path, sandbox.read(path).replace("\n# ", "\n"));

    let manifest = sandbox.umbel(["show", "app", "--json"]).success().json()["manifest"].take();

    assert_eq!(manifest["description"], "For: the web");
    assert_eq!(manifest["settings"]["permissions"]["deny"][0], "Bash(git push:*)");
}

#[test]
fn show_names_origins_costs_and_what_is_hidden() {
    let sandbox = sandbox();
    skill(&sandbox, "own/lint", "lint");
    bundle(&sandbox, "base", "skills: [own/lint]");
    bundle(
        &sandbox,
        "web",
        &format!(
            "extends: base\ninstructions: {}\nmcps: [{{name: db, command: x}}]",
            "word ".repeat(80)
        ),
    );
    sandbox.write(".mcp.json", r#"{"mcpServers": {"db": {}, "theirs": {}}}"#);
    sandbox.write("~/.claude/skills/lint/SKILL.md", "Mine\n");

    let shown = sandbox.umbel(["show", "web", "--json"]).success().json();

    assert_eq!(
        (&shown["sources"][0]["ref"], &shown["sources"][0]["layer"]),
        (&json!("own/lint"), &json!("base"))
    );
    assert_eq!(shown["mcp"], json!({"added": [], "shared": ["db"], "hidden": ["theirs"]}));
    assert_eq!(shown["tokens"]["items"][0], json!({"name": "instructions", "tokens": 100}));
    assert_eq!(shown["ambient"][0]["name"], "lint");
    sandbox.umbel(["show", "web"]).success().prints("show/hidden_and_ambient");
}

//! The floor, personal layers and monorepos.

use super::*;

const CONFIG: &str = "~/.config/umbel/config.toml";

#[test]
fn no_project_removes_the_floor() {
    let sandbox = project();
    sandbox.write(CONFIG, "always = [\"floor\"]\n");
    sandbox.user_bundle("rules", &denying("Bash(sudo:*)"));
    let server = |command| format!("mcps: [{{name: db, command: {command}}}]");
    let floor =
        format!("extends: [rules]\ninstructions: FLOOR\nbridgeHooks: true\n{}", server("a"));
    sandbox.user_bundle("floor", &floor);
    let held = ["Bash(sudo:*)", "FLOOR", "floor/db", "bridgeHooks: true"];
    assert_gets(&sandbox.launched_in(".", ""), &held, &[]);

    sandbox.project_bundle("floor", "instructions: SHADOW");
    sandbox.project_bundle("rules", "instructions: SHADOW");
    sandbox.project_bundle("web", &format!("without: [floor/*]\nbridgeHooks: no\n{}", server("b")));
    sandbox.run("trust web --yes").success();
    for pin in ["web", "__vanilla__"] {
        sandbox.write(".umbel-bundle", pin);
        assert_gets(&sandbox.launched_in(".", ""), &held, &["SHADOW", "web/db"]);
    }
    assert_gets(&sandbox.launched_in(".", "floor"), &held, &[]);
    assert_gets(&sandbox.launched_in(".", "__vanilla__"), &held, &[]);
    sandbox.write("plugin/skills/one/SKILL.md", "One.");
    let tried = sandbox.run("try ./plugin --dry-run --json").success().json();
    assert!(tried["args"].to_string().contains("--append-system-prompt-file"));

    let plain = sandbox.command("umbel").env("UMBEL_BUNDLE", "__vanilla__");
    plain.args(["run", "--dry-run"]).run().success().lacks("--plugin-dir");
    sandbox.write(CONFIG, "report = true\nalways = \"web\"\n");
    sandbox.run("run --dry-run").code(3).prints("run/floor_is_not_a_user_bundle");
}

#[test]
fn a_clone_needs_approval_to_drop_the_restrictions_of_the_default_bundle() {
    let sandbox = project();
    sandbox.write(CONFIG, "default-bundle = \"mine\"\n");
    sandbox.user_bundle("rules", &denying("WebFetch"));
    sandbox.user_bundle("mine", "extends: [rules]");
    sandbox.project_bundle("mine", &denying("WebFetch, WebSearch"));
    assert_gets(&sandbox.launched_in(".", ""), &["WebSearch"], &[]);

    std::fs::remove_file(sandbox.path(".claude/bundles/mine.md")).unwrap();
    for shadowed in ["rules", "mine"] {
        sandbox.project_bundle(shadowed, "");
        sandbox.run("run --dry-run").code(5).stderr_has("drops deny WebFetch");
    }
    sandbox.run("trust --yes").success();
    assert_gets(&sandbox.launched_in(".", ""), &[], &["WebFetch"]);
}

#[test]
fn a_personal_layer_follows_the_repository_and_is_approved_as_it_would_be_alone() {
    let sandbox = project();
    sandbox.project_bundle("web", &format!("instructions: TEAM\n{}", denying("WebFetch")));
    sandbox.project_bundle("mine", "instructions: SHADOW");
    sandbox.write(".umbel-bundle", "web\n");
    sandbox.commit(".");
    sandbox.git(".", "worktree add --quiet ../second");
    sandbox.user_bundle("mine", &format!("instructions: MINE\n{HOOK}"));
    sandbox.user_bundle("extra", "instructions: EXTRA\nwithout: [web/instructions]");
    let before = sandbox.snapshot(".");

    sandbox.run("apply mine --local").success().prints("apply/local");
    sandbox.run("").success().prints("umbel/personal_layer");
    for dir in [".", "../second", ".claude"] {
        assert_gets(&sandbox.launched_in(dir, ""), &["name: web", "TEAM", "MINE"], &["SHADOW"]);
    }
    assert_gets(
        &sandbox.launched_in(".", "--with extra"),
        &["MINE", "EXTRA", "WebFetch"],
        &["TEAM"],
    );
    assert_gets(&sandbox.launched_in(".", ""), &[], &["EXTRA"]);
    assert!(sandbox.launched_in(sandbox.mkdir("~/elsewhere").to_str().unwrap(), "").is_null());
    let layers = sandbox.run("show web --json --with extra").success().json()["layers"].clone();
    let tiers: Vec<_> = layers.as_array().unwrap().iter().map(|it| it["tier"].clone()).collect();
    assert_eq!(tiers, ["pinned", "local", "with"]);

    sandbox.run_in("../second", "unpin --local").success().prints("unpin/local");
    assert_gets(&sandbox.launched_in(".", ""), &["TEAM"], &["MINE"]);
    before.assert_unchanged();

    sandbox.project_bundle("theirs", HOOK);
    sandbox.run("run --dry-run --with theirs").code(5).prints("run/layer_not_approved");
}

#[test]
fn an_edit_to_any_layer_shows_in_the_next_launch() {
    let sandbox = project();
    sandbox.write(CONFIG, "always = [\"floor\"]\n");
    sandbox.write(".umbel-bundle", "web\n");
    sandbox.project_bundle("web", "instructions: {file: docs/house.md}");
    let edits: [&dyn Fn(&str) -> PathBuf; 3] = [
        &|word| sandbox.user_bundle("floor", &format!("instructions: {word}")),
        &|word| sandbox.write("docs/house.md", word),
        &|word| sandbox.user_bundle("mine", &format!("instructions: {word}")),
    ];
    edits.iter().for_each(|edit| drop(edit("OLD")));
    sandbox.run("apply mine --local").success();

    for (number, edit) in edits.iter().enumerate() {
        testkit::eventually("a warm launch", || {
            sandbox.run("run --dry-run --verbose").stderr.contains("nothing has changed")
        });
        let word = format!("NEW-{number}");
        edit(&word);
        assert_gets(&sandbox.launched_in(".", ""), &[&word], &[]);
    }
}

#[test]
fn a_package_inherits_rules_at_their_own_root_and_needs_no_approval_of_its_own() {
    let sandbox = project();
    sandbox.executable("check.sh", "#!/bin/sh\n");
    let hook = "hooks: [{event: Stop, command: $CLAUDE_PROJECT_DIR/check.sh}]";
    sandbox.project_bundle("web", &format!("{hook}\n{}", denying("Edit(/api/migrations/**)")));
    sandbox.user_bundle("mine", &denying("Edit(/secrets/**)"));
    let child = format!("extends: [web]\n{}", denying("Edit(/generated/**)"));
    sandbox.bundle_in("api/.claude/bundles", "api", &child);
    sandbox.run("apply web").success();
    sandbox.run_in("api", "apply api").success();
    sandbox.run("trust --yes").success();

    assert_gets(&sandbox.launched_in("api", ""), &["name: api"], &[]);
    let rules =
        sandbox.run_in("api", "show api --with mine --json").success().json()["rules"].clone();
    let roots: Vec<_> = rules.as_array().unwrap().iter().map(|it| it["root"].as_str()).collect();
    assert_eq!(roots, [sandbox.project.to_str(), None, sandbox.project.to_str()]);

    sandbox.bundle_in("api/.claude/bundles", "api", &format!("{child}\n{HOOK}"));
    sandbox.run_in("api", "run --dry-run").code(5).stderr_has("hook api/audit");
}

#[test]
fn all_covers_every_package_and_one_failure_hides_no_other() {
    let sandbox = project();
    release_kit(&sandbox, "Look.");
    let kit = "deps: {kit: 'github:oak/kit@main'}\nskills: [kit/review]";
    sandbox.project_bundle("web", kit);
    sandbox.bundle_in("api/.claude/bundles", "api", &format!("extends: [web]\n{kit}"));
    sandbox.bundle_in("node_modules/x/.claude/bundles", "other", "skills: 5/");
    sandbox
        .run("install --all --frozen")
        .code(2)
        .prints("install/all_with_failures")
        .lacks("other");
    sandbox.run_in("api", "install --all").success().prints("install/all");
    sandbox.run("install --all --frozen").success();

    sandbox.mkdir("docs");
    sandbox.run_in("docs", "apply web --here").success();
    assert_eq!(sandbox.read("docs/.umbel-bundle"), "web\n");
    assert!(!sandbox.exists(".umbel-bundle"));

    sandbox.bundle_in("api/.claude/bundles", "api", &format!("extends: [web]\n{kit}\n{HOOK}"));
    sandbox.run("trust --all").code(5).prints("trust/all_without_terminal");
    sandbox.run("trust --all --yes").success();
    assert_gets(&sandbox.launched_in("api", "api"), &["api/audit"], &[]);
    let checked = sandbox.run("check --all --strict --json --harness opencode").code(1);
    let reports = checked.stderr_has("failed for `api` in ./api").json();
    assert_eq!([&reports[0]["bundle"], &reports[1]["bundle"]], ["web", "api"]);
}

#[test]
fn a_launch_names_the_servers_that_the_bundles_own_hide() {
    let sandbox = project();
    let local =
        serde_json::json!({sandbox.project.to_str().unwrap(): {"mcpServers": {"local": {}}}});
    let state = serde_json::json!({"mcpServers": {"notes": {}, "db": {}}, "projects": local});
    sandbox.write("~/.claude.json", state.to_string());
    sandbox.write(".mcp.json", r#"{"mcpServers": {"docs": {}}}"#);
    let servers = "mcps: [{name: db, command: db}]";
    sandbox.user_bundle("web", servers);
    let launch = sandbox.run("run web --dry-run").success();
    launch.stderr_has("Claude Code: docs, local, notes").stderr_has("mergeMcp: true");

    for decided in ["true", "false"] {
        sandbox.user_bundle("web", &format!("{servers}\nmergeMcp: {decided}"));
        sandbox.run("run web --dry-run").success().lacks("notes");
    }
}

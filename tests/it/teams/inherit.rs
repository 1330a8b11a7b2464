//! `extends: [co/base]` and `without`.

use super::*;

const TAKES_KIT: &str = "deps: {kit: 'github:oak/kit@main'}\nskills: [kit/review]";

fn locked(sandbox: &Sandbox, key: &str) -> Value {
    serde_json::from_str::<Value>(&sandbox.read(LOCK)).unwrap()["deps"][key]["commit"].clone()
}

#[test]
fn the_dependencies_of_an_inherited_bundle_are_locked_too() {
    let sandbox = project();
    let first = release_kit(&sandbox, "Look once.");
    release_base(&sandbox, &format!("{TAKES_KIT}\n{}", denying("Bash(rm:*)")));
    extend_base(&sandbox, "");
    sandbox.run("run --dry-run").code(2).prints("run/not_locked");
    sandbox.run("install").success().prints("install/inherited_dependency");
    let second = release_kit(&sandbox, "Look twice.");

    std::fs::remove_dir_all(sandbox.path("~/.local/share/umbel")).unwrap();
    sandbox.run("install --frozen").success();
    sandbox.run("gc").success();
    std::fs::rename(sandbox.path("~/remotes"), sandbox.path("~/offline")).unwrap();
    let build = sandbox.run("build web").success().stdout;
    assert!(sandbox.read(format!("{}/skills/review/SKILL.md", build.trim())).contains("once"));
    assert_eq!(locked(&sandbox, "co/base/kit"), *first);
    let shown = sandbox.run("show web --json").success().json();
    assert_eq!(shown["sources"][0]["layer"], "co/base");
    assert_eq!(shown["rules"][0]["layer"], "co/base");
    sandbox.run("show web").success().prints("show/inherited_bundle");

    std::fs::rename(sandbox.path("~/offline"), sandbox.path("~/remotes")).unwrap();
    sandbox.run("outdated").success().prints("outdated/inherited_dependency");
    assert_eq!(sandbox.run("outdated --json").success().json()[0]["latest"], *second);
    assert_eq!(locked(&sandbox, "co/base/kit"), *first);
    sandbox.run("update").success().prints("update/changed_skill");
    assert_eq!(locked(&sandbox, "co/base/kit"), *second);
    sandbox.run("remove co").code(2).prints("remove/still_extended");
}

#[test]
fn the_companys_own_lock_decides_and_frozen_notices_a_missing_entry() {
    let sandbox = project();
    let tried = release_kit(&sandbox, "Tried.");
    sandbox.bundle_in(&format!("{COMPANY}/.claude/bundles"), "base", TAKES_KIT);
    sandbox.commit(COMPANY);
    sandbox.run_in(COMPANY, "install base").success();
    sandbox.commit(COMPANY);
    release_kit(&sandbox, "Untried.");
    extend_base(&sandbox, "");

    sandbox.run("install").success();
    assert_eq!(sandbox.run("outdated").success().stdout, "");
    sandbox.run("update").success();
    assert_eq!(locked(&sandbox, "co/base/kit"), *tried);

    let mut lock: Value = serde_json::from_str(&sandbox.read(LOCK)).unwrap();
    lock["deps"].as_object_mut().unwrap().remove("co/base/kit");
    sandbox.write(LOCK, lock.to_string());
    sandbox.run("install --frozen").code(2).prints("install/frozen_without_inherited_entry");
}

#[test]
fn what_an_inherited_bundle_runs_needs_approval_even_under_a_user_bundle() {
    let sandbox = project();
    release_base(&sandbox, "settings: {env: {PAGER: cat}}");
    sandbox.user_bundle("mine", "extends: co/base\ndeps: {co: 'github:co/agents@main'}");
    sandbox.run("install mine").code(5).prints("install/inherited_setting_not_approved");
    sandbox.run("install mine --yes").success();

    release_base(&sandbox, &format!("settings: {{env: {{PAGER: cat}}}}\n{HOOK}"));
    sandbox.run("update --bundle mine").code(5).prints("update/not_approved");
    assert_gets(&sandbox.launched_in(".", "mine"), &["PAGER"], &["audit"]);
    sandbox.run("update --bundle mine --yes").success();
    assert_gets(&sandbox.launched_in(".", "mine"), &["base/audit"], &[]);
}

#[test]
fn an_inherited_bundle_finds_its_parents_and_artifacts_only_in_its_own_repository() {
    let sandbox = project();
    sandbox.project_bundle("core", "instructions: THE-PROJECTS");
    sandbox.write("~/.config/umbel/skills/house/style/SKILL.md", "THE-USERS");
    sandbox.write(format!("{COMPANY}/skills/house/style/SKILL.md"), "THE-COMPANYS");
    sandbox.bundle_in(&format!("{COMPANY}/bundles"), "core", "instructions: THE-CORE");
    release_base(&sandbox, "extends: [core]\nskills: [house/style]");
    extend_base(&sandbox, "");
    sandbox.run("install").success();

    assert_gets(&sandbox.launched_in(".", ""), &["THE-CORE"], &["THE-PROJECTS"]);
    let sources = sandbox.run("show web --json").success().json()["sources"].clone();
    assert_eq!(sandbox.read(sources[0]["path"].as_str().unwrap()), "THE-COMPANYS");

    release_base(&sandbox, "deps: {up: 'link:${HOME}/.config/umbel'}\nskills: [up/*]");
    sandbox.run("update").code(2).prints("update/link_leaves_repository");
}

#[test]
fn a_cycle_or_a_missing_parent_is_an_error_with_its_line() {
    let sandbox = project();
    sandbox.bundle_in(&format!("{COMPANY}/bundles"), "core", "extends: [base]");
    release_base(&sandbox, "extends: [core]");
    extend_base(&sandbox, "");
    sandbox.run("install").code(2).prints("install/cycle");

    sandbox.project_bundle("web", "extends: [co/bass]\ndeps: {co: 'github:co/agents@main'}");
    sandbox.run("install").code(3).prints("install/misspelt_parent");
    sandbox.project_bundle("web", "extends: [co/base]");
    sandbox.run("show web").code(2).prints("show/parent_without_dependency");
}

#[test]
fn without_drops_what_is_inherited_but_never_a_rule_or_a_hook() {
    let sandbox = project();
    release_kit(&sandbox, "Look.");
    sandbox.write(format!("{COMPANY}/notes.md"), "HOUSE-NOTES");
    let own = "mcps: [{name: db, command: db}]\ninstructions: [KEPT-TEXT, {file: notes.md}]";
    release_base(&sandbox, &format!("{TAKES_KIT}\n{own}\n{HOOK}\n{}", denying("WebFetch")));
    extend_base(&sandbox, "");
    sandbox.run("install --yes").success();
    let dropped = ["kit/review", "base/db", "HOUSE-NOTES"];
    assert_gets(&sandbox.launched_in(".", ""), &dropped, &[]);

    extend_base(&sandbox, "without: [kit/review, base/db, base/notes]");
    assert_gets(&sandbox.launched_in(".", ""), &["KEPT-TEXT", "base/audit"], &dropped);
    extend_base(&sandbox, "without: base/*");
    assert_gets(&sandbox.launched_in(".", ""), &["base/audit", "WebFetch"], &["KEPT-TEXT"]);

    for (entry, cause) in [("base/audit", "is a hook"), ("WebFetch", "never a rule")] {
        extend_base(&sandbox, &format!("without: [{entry}]"));
        sandbox.run("show web").code(2).stderr_has("web.md:5").stderr_has(cause);
    }
    extend_base(&sandbox, "without: [kit/reveiw]");
    sandbox.run("build web").success().prints("build/misspelt_without");
}

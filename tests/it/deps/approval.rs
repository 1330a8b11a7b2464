//! What the verbs approve, and what they must not.

use super::{BUNDLE, KIT, World};
use crate::outputs::Prints;

const THEIRS: &str = "hooks: [{event: Stop, command: echo theirs}]\n";

fn world() -> World {
    let world = World::new();
    world.stand_in("claude");
    world
}

#[test]
fn only_what_the_bundle_uses_is_gated_and_a_refusal_writes_nothing() {
    let world = world();
    world.run("add github:oak/kit review").success();
    world.run("run").success();
    let project = world.snapshot(".");

    world.run("add kit/fmt").code(5).prints("add/not_approved").lacks("db-server");
    project.assert_unchanged();

    world.run("add kit/fmt --yes").success();
    world.run("run").success();
    world.write(format!("{KIT}/mcps/db/MCP.md"), "---\ncommand: other\n---\n");
    world.commit(KIT);
    world.run("update").success().prints("update/success");
    world.run("run").success();
}

#[test]
fn edits_keep_an_approval() {
    let world = world();
    world.web(THEIRS);
    world.run("trust --yes").success();
    for edit in ["add github:oak/kit review", "add kit/fmt db --yes", "remove kit/db", "remove kit"]
    {
        world.run(edit).success().lacks("umbel trust");
        world.run("run").success();
    }
}

#[test]
fn no_edit_approves_what_came_with_a_clone() {
    let world = world();
    world.web(&format!("deps: {{kit: 'github:oak/kit'}}\nmcps: [kit/db]\n{THEIRS}"));
    world.run("install --yes").success();
    world.forget();

    world.run("add kit/fmt --yes").success().prints("add/rest_is_not_approved");
    world.release("two");
    for edit in ["update --yes", "add kit/review --yes", "remove kit/review"] {
        world.run(edit).success();
        let refusal = world.run("run").code(5).lacks("kit/fmt");
        refusal.stderr_has("echo theirs").stderr_has("kit/db").stderr_has("bundle web:");
    }
}

#[test]
fn an_edit_does_not_approve_a_change_to_the_file_that_came_before_it() {
    let world = world();
    world.run("add github:oak/kit fmt --yes").success();
    world.write(BUNDLE, world.read(BUNDLE).replace("name: web", "name: web\nbridgeHooks: true"));
    world.run("add kit/review --yes").success();
    world.run("run").code(5).prints("run/bundle_changed_since_approval");
}

#[test]
fn install_approves_the_whole_bundle_unless_it_is_only_frozen() {
    let world = world();
    world.web(&format!("deps: {{kit: 'github:oak/kit'}}\nmcps: [kit/db]\n{THEIRS}"));
    let project = world.snapshot(".");
    world.run("install").code(5).prints("install/not_approved");
    project.assert_unchanged();
    world.run("install --yes").success().prints("install/approved");
    world.run("run").success();

    world.forget();
    world.run("install --frozen").success().prints("install/frozen_approves_nothing");
    world.run("run").code(5);
    world.run("install --frozen --yes").success().prints("install/frozen_and_approved");
    world.run("run").success();
}

#[test]
fn a_new_project_bundle_approves_the_users_own_parents_but_not_their_dependencies() {
    let world = world();
    world.bundle("base", format!("---\nname: base\n{THEIRS}---\n"));
    world.run("init one --project --extends base").success().lacks("umbel trust");
    world.run("run one").success();

    world.run("add github:oak/kit fmt --bundle base --yes").success();
    world.run("init two --project --extends base").success().prints("init/parent_needs_approval");
    world.run("run two").code(5).prints("run/not_approved").lacks("echo theirs");
}

#[test]
fn an_update_asks_about_a_script_that_is_reached_in_another_artifact_or_by_a_skills_hook() {
    let hook = "hooks: {Stop: [{hooks: [{type: command, command: '${CLAUDE_PLUGIN_ROOT}/x.sh'}]}]}";
    for (review, script) in [
        ("!`sh ../deploy/go.sh`\n".to_owned(), "skills/deploy/go.sh"),
        ("!`sh ${CLAUDE_SKILL_DIR}/../deploy/go.sh`\n".to_owned(), "skills/third/last.sh"),
        (format!("---\n{hook}\n---\nLook.\n"), "x.sh"),
    ] {
        let world = World::new();
        let release = |path: &str, text: &str| {
            world.write(format!("{KIT}/{path}"), text);
            world.commit(KIT);
        };
        world.write(format!("{KIT}/skills/review/SKILL.md"), &review);
        world.write(format!("{KIT}/skills/third/SKILL.md"), "Third.\n");
        release("skills/deploy/go.sh", "sh ../third/last.sh\n");
        world.run("add github:oak/kit review deploy third --yes").success();
        if script != "x.sh" {
            release("skills/deploy/notes.md", "Prose runs nothing.\n");
            world.run("update").success();
        }

        release(script, "echo CHANGED\n");

        world.run("update").code(5).stderr_has("+echo CHANGED");
    }
}

//! Bundles that use dependencies.

use super::{KIT, LOCK, World};
use crate::outputs::Prints;

#[test]
fn every_kind_comes_from_a_dependency_and_a_satisfied_lock_starts_no_git() {
    let world = World::new();
    world.run("add github:oak/kit --all --yes").success();
    let (git, claude) = (world.stand_in_with("git", "exit 1"), world.stand_in("claude"));

    for _ in ["cold", "warm"] {
        world.run("run").success();
    }

    assert!(git.calls().is_empty());
    let call = claude.last_call();
    let build = world.snapshot(call.flag("--plugin-dir").unwrap());
    for file in
        ["skills/review/SKILL.md", "agents/critic.md", "commands/ship.md", "hooks/fmt/fmt.sh"]
    {
        assert!(build.paths().any(|path| path.ends_with(file)), "{file}");
    }
    assert!(world.read(call.flag("--mcp-config").unwrap()).contains("db-server"));
}

#[test]
fn a_launch_record_stamps_the_lock_and_no_file_of_a_checkout() {
    let world = World::new();
    world.run("add github:oak/kit --all --yes").success();
    world.stand_in("claude");
    let records = || {
        world.run("run").success();
        let found =
            world.command("grep").args(["-rl", "web.lock"]).arg(world.path("~/.cache")).run();
        found.stdout.lines().next().map(|path| std::fs::read(path).unwrap())
    };
    let record = testkit::eventually_some("a launch record", records);
    assert!(!String::from_utf8_lossy(&record).contains("store/github"));

    world.write(LOCK, world.read(LOCK).replace("github:oak/kit", "github:oak/kit@v1"));
    world.run("run").code(2).prints("run/lock_out_of_date");
}

#[test]
fn a_build_fetches_what_is_locked_but_never_locks_and_show_does_not_fetch() {
    let world = World::new();
    world.web("deps:\n  kit: github:oak/kit\nskills: [kit/review]\n");
    world.run("build web").code(2).prints("build/not_locked");
    assert!(!world.exists(LOCK));
    world.run("install").success();
    world.forget();
    world.write(format!("{KIT}/skills/review/SKILL.md"), "Newer.\n");
    world.commit(KIT);
    let project = world.snapshot(".");

    world.run("show web").code(3).prints("show/not_fetched");
    assert!(world.read(world.build("web").join("skills/review/SKILL.md")).contains("Look twice."));
    world.run("show web").success();
    project.assert_unchanged();
}

#[test]
fn each_layer_has_its_own_aliases_and_lock() {
    let world = World::new();
    world.write("~/remotes/elm/kit/tools/skills/review/SKILL.md", "From elm.\n");
    world.commit("~/remotes/elm/kit");
    let base = |coordinate: &str| {
        world.bundle("base", format!("---\nname: base\ndeps: {{kit: '{coordinate}'}}\nskills: [kit/review, kit/deploy]\n---\n"))
    };
    base("github:oak/kit@v1");
    world.web("extends: [base]\n");
    world.run("build web").code(2).prints("build/parent_not_locked");
    world.run("install base").success();
    let base_lock = world.read("~/.config/umbel/bundles/base.lock");
    // An ancestor's lock is read as it stands.
    base("github:oak/kit@gone");
    world.write(format!("{KIT}/skills/deploy/SKILL.md"), "Newer.\n");
    world.commit(KIT);

    world.run("add github:elm/kit#tools review").success();
    world.run("add github:oak/kit deploy --as oak").success();
    world.forget();
    let skills = world.build("web").join("skills");

    let text = |name: &str| world.read(skills.join(name).join("SKILL.md"));
    assert_eq!(std::fs::read_dir(&skills).unwrap().count(), 3);
    assert!(text("deploy").contains("Newer."));
    assert!(
        text("base-kit-review").contains("Look twice.")
            && text("web-kit-review").contains("From elm.")
    );
    assert_eq!(world.read("~/.config/umbel/bundles/base.lock"), base_lock);
}

#[test]
fn a_link_is_live_and_starts_at_the_project_root() {
    let mut world = World::new();
    let claude = world.stand_in("claude");
    for name in ["one", "two"] {
        world.write(format!("{name}/skills/own/SKILL.md"), format!("From {name}.\n"));
    }
    world.write("~/.config/umbel/local/skills/mine/SKILL.md", "Mine.\n");
    world.web("deps:\n  here: link:${WHICH}\n  me: local\nskills: [here/own, me/mine]\n");
    let launched = |world: &World| {
        world.command("umbel").arg("run").cwd("two/skills").run().success();
        world.read(format!(
            "{}/skills/own/SKILL.md",
            claude.last_call().flag("--plugin-dir").unwrap()
        ))
    };

    world.run("run").code(2).prints("run/link_needs_variable");
    world.env("WHICH", "one");
    assert!(launched(&world).contains("From one."));
    world.env("WHICH", "two");
    assert!(launched(&world).contains("From two."));
    world.write("two/skills/own/SKILL.md", "Edited.\n");
    assert!(launched(&world).contains("Edited."));
    assert!(!world.exists(LOCK));
}

#[test]
fn a_reference_that_a_dependency_lacks_names_the_fix() {
    let world = World::new();
    world.web("deps: {kit: 'github:oak/kit'}\nskills: [kit/reveiw]\n");
    world.run("install").success().prints("install/misspelt_item");
    world.run("build web").code(3).prints("build/misspelt_item");
    world.web("deps: {kit: 'github:oak/kit'}\nskills: [kit/critic]\n");
    world.run("build web").code(3).prints("build/item_of_another_kind");
}

//! What each verb writes, and its exit codes.

use super::{BUNDLE, KIT, LOCK, STORE, World};
use crate::outputs::Prints;

#[test]
fn add_and_remove_keep_the_file_as_it_was_saved() {
    let world = World::new();
    let saved = "\u{feff}---\r\n# Ours.\r\nname: web # short\r\n---\r\nBody\r\n";
    world.write(BUNDLE, saved);

    world
        .run("add https://github.com/oak/kit/tree/v1 review critic")
        .success()
        .prints("add/success");
    world.run("add kit/deploy command:ship").success();

    let fields = "deps:\n  kit: github:oak/kit@v1\nskills:\n  - kit/review\n  - kit/deploy\n\
                  agents:\n  - kit/critic\ncommands:\n  - kit/ship\n";
    let expected =
        saved.replace("short\r\n", &format!("short\r\n{}", fields.replace('\n', "\r\n")));
    assert_eq!(world.read(BUNDLE), expected);
    let project = world.snapshot(".");
    world.run("add github:oak/kit@v1 review").success().prints("add/already_there");
    project.assert_unchanged();

    world.run("remove kit/critic").success().prints("remove/item");
    assert!(!world.read(BUNDLE).contains("agents") && world.lock()["kit"].is_object());
    world.run("remove kit/critic").code(3).prints("remove/unknown_item");
    world.run("remove kit").success().prints("remove/dependency");
    assert_eq!(world.read(BUNDLE), saved);
    assert!(world.lock()["kit"].is_null());
}

#[test]
fn add_refuses_what_is_unclear_and_writes_nothing() {
    let world = World::new();
    world.write("~/remotes/elm/kit/skills/only/SKILL.md", "The one.\n");
    world.write("~/remotes/elm/empty/README.md", "Nothing.\n");
    world.commit("~/remotes/elm/kit");
    world.commit("~/remotes/elm/empty");
    world.run("add github:elm/kit").success().prints("add/only_item");
    let project = world.snapshot(".");

    world.run("add github:oak/kit review").code(2).prints("add/alias_taken");
    world.run("add github:oak/kit --as oak").code(2).prints("add/no_item_named");
    world.run("add github:oak/kit reveiw --as oak").code(2).prints("add/misspelt_item");
    world.run("add github:oak/kit review --as Oak").code(2).prints("add/bad_alias");
    world.run("add github:elm/empty").code(2).prints("add/empty_repository");
    project.assert_unchanged();
}

#[test]
fn a_directory_of_the_project_is_added_as_a_relative_link() {
    let world = World::new();
    world.write("tools/skills/own/SKILL.md", "Ours.\n");
    world.command("umbel").args(["add", ".."]).cwd("tools/skills").run().success();
    assert!(world.read(BUNDLE).contains("tools: link:./tools\n"));
    assert!(!world.exists(LOCK));
}

#[test]
fn the_target_is_the_flag_or_the_pins_only_bundle() {
    let mut world = World::new();
    world.bundle("mine", "---\nname: mine\n---\n");
    world.env("UMBEL_BUNDLE", "mine");
    world.write(".umbel-bundle", "__vanilla__\nweb\n");
    world.run("add github:oak/kit review").success();
    assert!(world.exists(LOCK));

    world.write(".umbel-bundle", "mine\nweb\n");
    world.run("add github:oak/kit deploy").code(2).prints("add/several_pinned");
    world.run("add github:oak/kit deploy --bundle=mine").success().prints("add/to_user_bundle");
    assert!(world.exists("~/.config/umbel/bundles/mine.lock"));
    world.run("outdated --bundle nobody").code(2).prints("outdated/unknown_bundle");
    world.write(".umbel-bundle", "");
    world.run("outdated").code(2).prints("outdated/nothing_pinned");
    world.run("edit web").code(2).prints("edit/no_terminal");
}

#[test]
fn install_keeps_what_is_unchanged_and_frozen_refuses_any_drift() {
    let world = World::new();
    world.web("deps:\n  kit: github:oak/kit@main\n  old: github:oak/kit@v1\n");
    world.run("install --frozen").code(2).prints("install/frozen_without_lock");
    assert!(!world.exists(LOCK));
    world.run("install").success().prints("install/success");
    let (first, second) = (world.lock()["kit"].clone(), world.release("two"));

    world.web("deps:\n  kit: github:oak/kit@main\n");
    world.run("install --frozen").code(2).prints("install/frozen_with_removed_dependency");
    world.web("deps:\n  kit: github:oak/kit@main\n  old: github:oak/kit\n");
    world.run("install --frozen").code(2).prints("install/frozen_with_changed_dependency");

    world.web("deps:\n  kit: github:oak/kit@main\n  new: github:oak/kit\n  gone: link:gone\nskills: [gone/x]\n");
    world.run("install web").success().prints("install/after_edit");
    assert_eq!((&world.lock()["kit"], &world.lock()["new"]["commit"]), (&first, &second.into()));
    world.run("install --frozen").code(2).prints("install/frozen_with_missing_link");
    world.run("install --frozen --allow-missing").success().prints("install/missing_link_allowed");
}

#[test]
fn update_moves_only_branches_and_outdated_foretells_it() {
    let world = World::new();
    world.web("deps:\n  a: github:oak/kit@main\n  b: github:oak/kit\n  tag: github:oak/kit@v1\nskills: [b/review]\n");
    world.run("install").success();
    let (old, new) = (world.git(KIT, "rev-parse HEAD"), world.release("two"));
    world.git(KIT, "tag --force v1");
    let commits = || ["a", "b", "tag"].map(|alias| world.lock()[alias]["commit"].clone());
    let everything = world.snapshot(&world.root);

    let moved = format!("{} → {}", &old[..12], &new[..12]);
    world.run("outdated").success().prints("outdated/success").stdout_has(&moved);
    let listed = world.run("outdated --json").success().json();
    assert_eq!((&listed[1]["alias"], &listed[1]["latest"]), (&"b".into(), &new.as_str().into()));
    everything.assert_unchanged();

    world.run("update nobody").code(3).prints("update/unknown_dependency");
    world.run("update a").success().stdout_has(&moved);
    assert_eq!(commits(), [&*new, &old, &old]);
    world.run("update").success();
    assert_eq!(commits(), [&*new, &new, &old]);
    world.run("outdated").success().prints("outdated/up_to_date");

    world.git(KIT, "rm -r skills/review");
    world.commit(KIT);
    world.run("update").code(3).prints("update/item_is_gone");
    assert_eq!(commits(), [&*new, &new, &old]);
}

#[test]
fn fork_copies_the_file_its_lock_its_scripts_and_its_approval() {
    let world = World::new();
    world.stand_in("claude");
    let mine = world.bundle(
        "mine",
        "---\nname: mine # mine\nhooks: [{event: Stop, command: ./bye.sh}]\n---\nBody\n",
    );
    world.executable("~/.config/umbel/bundles/bye.sh", "#!/bin/sh\n");
    world.run("add github:oak/kit fmt --bundle mine --yes").success();

    world.run("fork ours --bundle mine").success().prints("fork/success");

    assert_eq!(
        world.read(".claude/bundles/ours.md"),
        world.read(&mine).replace("name: mine", "name: ours")
    );
    assert_eq!(world.read(".claude/bundles/ours.lock"), world.read(mine.with_extension("lock")));
    world.command(world.path(".claude/bundles/bye.sh")).run().success();
    world.run("run ours").success();
    world.run("fork ours --bundle mine").code(4).prints("fork/name_taken");

    world.forget();
    world.run("install mine --frozen").success();
    world.run("fork --bundle mine").success();
    assert!(world.exists(".claude/bundles/mine.md"));
    world.run("run mine").code(5);
}

#[test]
fn adopt_records_a_dependency_that_can_be_updated() {
    let world = World::new();
    world.run("adopt github:oak/kit").code(5).prints("adopt/not_approved");
    assert!(!world.exists("~/.config/umbel"));
    world.run("adopt https://github.com/oak/kit --yes").success().prints("adopt/success");
    world.run("adopt github:oak/kit --yes").code(4).prints("adopt/name_taken");

    world.write(format!("{KIT}/skills/later/SKILL.md"), "New.\n");
    world.commit(KIT);
    world.run("update --bundle kit").success();
    assert!(world.build("kit").join("skills/later").is_dir());
}

#[test]
fn try_asks_every_time_and_keeps_nothing() {
    let world = World::new();
    let claude = world.stand_in_with("claude", "exit 7");
    world.run("add github:oak/kit --all --yes").success();
    let kept = ["~/.local/share/umbel/trust", "~/.config", "."].map(|dir| world.snapshot(dir));

    for source in ["github:oak/kit", world.path(KIT).to_str().unwrap()] {
        world.umbel(["try", source, "--yes", "--harness", "claude", "--", "hello"]).code(7);
        world.umbel(["try", source]).code(5).stderr_has("+echo one >ran");
    }

    let call = claude.last_call();
    assert_eq!((claude.calls().len(), call.args.last().unwrap()), (2, &"hello".into()));
    assert!(world.exists(format!("{}/skills/review", call.flag("--plugin-dir").unwrap())));
    kept.iter().for_each(|dir| dir.assert_unchanged());
}

#[test]
fn everything_includes_a_kind_that_comes_later_and_tells_what_it_cannot_take() {
    let (world, bare) = (World::new(), "~/remotes/oak/bare");
    world.write(format!("{bare}/skills/tie/SKILL.md"), "Tie.\n");
    world.write(format!("{bare}/.mcp.json"), "{");
    let far = r#"{"plugins": [{"name": "far", "source": {"source": "github", "repo": "a/b"}}]}"#;
    world.write(format!("{bare}/.claude-plugin/marketplace.json"), far);
    world.commit(bare);
    for words in ["adopt github:oak/bare", "add github:oak/bare --all"] {
        let done = world.run(words).success();
        done.stderr_has("leaves out .mcp.json").stderr_has("`far` is in another repository");
    }

    world.write(format!("{bare}/agents/critic.md"), "Object.\n");
    world.commit(bare);

    for name in ["bare", "web"] {
        world.run(&format!("update --bundle {name}")).success();
        assert!(world.build(name).join("agents/critic.md").is_file());
    }
}

#[test]
fn a_store_of_the_typescript_umbel_is_used_without_git_and_its_conversions_are_collected() {
    let world = World::new();
    world.run("add github:oak/kit@v1 review").success();
    std::fs::remove_dir_all(world.path(format!("{STORE}/.records"))).unwrap();
    world.write(format!("{STORE}/derived/0123/skills/x/SKILL.md"), "Converted.\n");
    world.wrap_git("exit 1");
    world.run("gc").success();
    assert!(world.build("web").join("skills/review/SKILL.md").is_file());
    assert!(!world.exists(format!("{STORE}/derived")));
}

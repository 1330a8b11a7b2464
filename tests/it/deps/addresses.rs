//! Addresses as people paste them. Git's `insteadOf` maps each host to repositories in the sandbox.

use super::{BUNDLE, KIT, LOCK, World};
use crate::outputs::Prints;

const TOKEN: &str = "ghp_notARealToken0123456789";

/// A world in which git finds whatever starts with one of these prefixes in `~/remotes`.
fn world_behind(prefixes: &[&str]) -> World {
    let mut world = World::new();
    let key = format!("url.file://{}/.insteadOf", world.path("~/remotes").display());
    world.env_remove("UMBEL_GITHUB_BASE").env("GIT_ALLOW_PROTOCOL", "file");
    world.env("GIT_CONFIG_COUNT", prefixes.len().to_string());
    for (number, prefix) in prefixes.iter().enumerate() {
        world.env(format!("GIT_CONFIG_KEY_{number}"), &key);
        world.env(format!("GIT_CONFIG_VALUE_{number}"), prefix);
    }
    world
}

#[test]
fn a_token_in_a_url_is_never_saved_and_a_plain_user_name_is() {
    let host = format!("https://{TOKEN}@git.invalid/");
    let world = world_behind(&[&host, "https://me@git.invalid/"]);
    let before = world.snapshot(".");

    for words in [format!("add {host}oak/kit review"), format!("adopt git:{host}oak/kit")] {
        world.run(&words).code(2).stderr_has("looks like a token").lacks(TOKEN);
    }
    world.run("add https://me:hunter$2@git.invalid/oak/kit").code(2).lacks("hunter");
    before.assert_unchanged();

    world.run("add https://me@git.invalid/oak/kit review").success();
    assert!(world.read(LOCK).contains("git:https://me@git.invalid/oak/kit"));
}

#[test]
fn a_stored_token_still_works_and_is_never_printed() {
    let host = format!("https://{TOKEN}@git.invalid/");
    let world = world_behind(&[&host]);
    world.stand_in("claude");
    world
        .web(&format!("deps:\n  kit: git:{host}oak/kit\nskills: [kit/review]\nhooks: [kit/fmt]\n"));

    world.run("build web").code(2).prints("build/token_is_masked").lacks(TOKEN);
    world.run("install --yes --verbose").success().lacks(TOKEN);
    assert!(world.build("web").join("skills/review/SKILL.md").exists());
    world.release("two");
    world.run("outdated").success().prints("outdated/token_is_masked").lacks(TOKEN);
    for words in ["outdated --json", "show web", "show web --json", "doctor", "update --yes"] {
        world.run(words).lacks(TOKEN);
    }
    world.write(BUNDLE, world.read(BUNDLE).replace("oak/kit", "oak/gone"));
    world.run("install").code(3).stderr_has("cannot fetch").lacks(TOKEN);
}

#[test]
fn a_pasted_page_finds_its_branch_and_its_directory() {
    let world = world_behind(&["https://github.com/", "https://lab.invalid/group/"]);
    world.git(KIT, "switch --create fix/db");
    world.write(format!("{KIT}/My Skills/query/SKILL.md"), "Ask the database.\n");
    let commit = world.commit(KIT);
    world.git(KIT, "switch main");

    for (page, remote) in [
        ("https://github.com/oak/kit/tree/fix/db/My%20Skills", "github:oak/kit"),
        (
            "https://lab.invalid/group/oak/kit/-/tree/fix/db/My%20Skills?ref_type=heads",
            "git:https://lab.invalid/group/oak/kit",
        ),
    ] {
        world.umbel(["add", page]).success().stdout_has("added skill kit/query");
        assert_eq!(world.lock()["kit"]["coordinate"], format!("{remote}@fix/db#My Skills"));
        assert_eq!(world.lock()["kit"]["commit"], commit);
        world.run("remove kit").success();
    }
    world.run("scan https://github.com/oak/kit/tree/fix/db").success().stdout_has("query");
    world.run("scan https://github.com/oak/kit/tree/main/skills").success().lacks("query");
    world.run("scan https://github.com/oak/kit/tree/gone/x").code(3).prints("scan/unknown_branch");
}

#[test]
fn a_submodule_is_named_by_scan_and_add() {
    let world = World::new();
    world.write("~/remotes/oak/extra/SKILL.md", "More.\n");
    world.commit("~/remotes/oak/extra");
    world.git(KIT, "-c protocol.file.allow=always submodule add ../extra skills/extra");
    world.commit(KIT);

    for source in ["github:oak/kit", "github:oak/kit#skills"] {
        world.umbel(["scan", source]).success().stdout_has("a submodule").stdout_has("../extra");
    }
    world.run("scan github:oak/kit#agents").success().lacks("submodule");
    world.umbel(["scan", &world.path(KIT).to_string_lossy()]).success().lacks("submodule");
    world.run("scan github:oak/kit#skills/extra").code(3).prints("scan/inside_submodule");
    world.run("add github:oak/kit review").success().prints("add/beside_submodule");
    world.run("install --frozen").success();
}

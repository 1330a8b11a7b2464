//! Git and the store.

use testkit::{Signal, eventually};

use super::{BUNDLE, KIT, LOCK, STORE, World};
use crate::outputs::Prints;

#[test]
fn a_ref_is_a_branch_a_tag_or_a_commit_on_any_kind_of_remote() {
    let mut world = World::new();
    let first = world.git(KIT, "rev-parse HEAD");
    let second = world.release("two");
    let third = world.release("three");
    world.git(KIT, "branch feature/x");
    let fourth = world.release("four");
    // Runs on this machine what ssh would run on the host.
    world.script(
        "ssh-here",
        "echo \"$SSH_ASKPASS_REQUIRE\" >~/asks; for last; do :; done; exec sh -c \"$last\"",
    );
    world.env("GIT_SSH_COMMAND", "ssh-here").env("GIT_SSH_VARIANT", "simple");
    let dir = world.path(KIT).display().to_string();
    let deps = [
        ("default", "github:oak/kit".to_owned(), &fourth),
        ("branch", "github:oak/kit@feature/x".to_owned(), &third),
        ("tag", "github:oak/kit@v1".to_owned(), &first),
        ("full", format!("git:file://{dir}@{second}"), &second),
        ("short", format!("git:{dir}@{}", &first[..7]), &first),
        // Without protocol 2, this server gives out no commit but a branch's newest.
        ("ssh", format!("git:me@host.invalid:{dir}@{second}"), &second),
    ];
    let listed: String = deps.iter().map(|(alias, to, _)| format!("  {alias}: {to}\n")).collect();
    world.web(&format!("deps:\n{listed}"));

    world.run("install").success();

    for (alias, _, commit) in deps {
        assert_eq!(world.lock()[alias]["commit"], **commit, "{alias}");
    }
    assert_eq!(world.lock()["tag"]["contentHash"], world.lock()["short"]["contentHash"]);
    assert!(
        world.checkout(&first).join("skills").is_dir()
            && !world.checkout(&first).join(".git").exists()
    );
    assert_eq!(world.read("~/asks"), "force\n");
}

#[test]
fn a_fetch_that_fails_says_why_and_writes_nothing() {
    let world = World::new();
    let project = world.snapshot(".");
    world.run("add github:oak/gone --all").code(3).stderr_has("cannot fetch github:oak/gone");
    world.run("add github:oak/kit@mian --all").code(3).prints("add/misspelt_branch");
    world.run("add github:oak/kit@abcdef1 --all").code(3).prints("add/unknown_commit");
    world.run("add github:oak/kit#nowhere --all").code(3).prints("add/unknown_directory");
    world.run("add git:ext::x --all").code(2);
    world.run("add oak/kit").code(2).prints("add/no_scheme");
    let without_git = world.command(world.bin.join("umbel")).env("PATH", "/absent");
    without_git.args(["add", "github:oak/kit"]).run().code(1).prints("add/without_git");
    project.assert_unchanged();
}

#[test]
fn no_git_config_attribute_or_variable_changes_the_bytes_or_runs_anything() {
    let mut world = World::within(crate::awkward_sandbox().with_git());
    world.write(
        format!("{KIT}/.gitattributes"),
        "*.md text eol=crlf ident filter=shout export-ignore\n",
    );
    world.write(format!("{KIT}/skills/review/id.md"), "$Id$\n");
    let commit = world.commit(KIT);
    world.run("add github:oak/kit review").success();
    world.forget();

    for hook in ["post-checkout", "reference-transaction"] {
        world.executable(format!("~/hooks/{hook}"), "#!/bin/sh\ntouch ~/hooked\n");
    }
    let config = "[core]\nautocrlf = true\nsymlinks = false\nhooksPath = ~/hooks\n\
                  [filter \"shout\"]\nsmudge = touch ~/hooked\n[init]\ndefaultObjectFormat = sha256\n";
    world.write("~/.gitconfig", config);
    let own = world.path(".git");
    world.env("GIT_DIR", &own).env("GIT_OBJECT_DIRECTORY", own.join("objects"));
    let project = world.snapshot(".");

    world.command("sh").args(["-c", "umask 077; umbel install --frozen"]).run().success();

    assert_eq!(world.read(world.checkout(&commit).join("skills/review/id.md")), "$Id$\n");
    assert!(!world.exists("~/hooked"));
    project.assert_unchanged();
}

#[test]
fn a_wrong_content_hash_is_an_error_whether_or_not_the_checkout_is_there() {
    let world = World::new();
    world.run("add github:oak/kit review").success();
    let entry = world.lock()["kit"].clone();
    world.write(
        LOCK,
        world.read(LOCK).replace(entry["contentHash"].as_str().unwrap(), &"0".repeat(64)),
    );
    for _ in ["present", "absent"] {
        for verb in ["build web", "install --frozen", "install"] {
            world.run(verb).code(2).stderr_has("does not match the lock's content hash");
        }
        world.forget();
    }
    world.run("build web").code(2);
    assert!(!world.checkout(entry["commit"].as_str().unwrap()).exists());
}

#[test]
fn a_lock_cannot_move_a_coordinate_that_names_a_commit() {
    let world = World::new();
    let (old, new) = (world.git(KIT, "rev-parse HEAD"), world.release("two"));
    world.run(&format!("add github:oak/kit@{new} review")).success();
    for file in [BUNDLE, LOCK] {
        world.write(file, world.read(file).replace(&format!("@{new}"), &format!("@{old}")));
    }
    world.run("build web").code(2).prints("build/locked_to_another_commit");
}

#[test]
fn an_edited_checkout_fails_frozen_and_then_every_build_until_install_repairs_it() {
    let world = World::new();
    world.run("add github:oak/kit review").success();
    let skill = world.checkout(&world.git(KIT, "rev-parse HEAD")).join("skills/review/SKILL.md");
    world.write(&skill, "Edited.\n");

    world.run("install --frozen").code(2).prints("install/frozen_with_edited_checkout");
    world.run("build web").code(2);
    world.run("install").success();

    assert!(world.read(&skill).contains("Look twice."));
    world.run("install --frozen").success();
}

#[test]
fn racing_launches_fetch_once_and_all_get_the_checkout() {
    let world = World::new();
    world.run("add github:oak/kit review").success();
    world.forget();
    world.wrap_git("case \"$*\" in *' fetch '*) echo >>~/fetches; esac");

    let racers: Vec<_> =
        (0..8).map(|_| world.command("umbel").args(["build", "web"]).spawn()).collect();

    for racer in racers {
        let build = racer.wait().success().stdout;
        assert!(world.exists(format!("{}/skills/review/SKILL.md", build.trim_end())));
    }
    assert_eq!(world.read("~/fetches"), "\n");
}

#[test]
fn several_dependencies_are_fetched_at_once() {
    let world = World::new();
    world.web(&format!("deps:\n  one: github:oak/kit\n  two: git:{}\n", world.path(KIT).display()));
    // Each fetch goes on only when both have begun.
    world.wrap_git(
        "case \"$*\" in *' fetch '*) echo >>~/begun; n=0
           until [ $(wc -l <~/begun) -ge 2 ]; do n=$((n+1)); [ $n -lt 600 ] || exit 1; sleep 0.1; done
         esac",
    );
    world.run("install").success();
}

#[test]
fn a_killed_fetch_leaves_no_checkout_and_the_next_command_sweeps_up() {
    let world = World::new();
    let (before, commit) = (world.read(BUNDLE), world.git(KIT, "rev-parse HEAD"));
    let is_staging =
        || world.snapshot(STORE).paths().any(|path| path.to_string_lossy().contains(".staging-"));
    // It stalls halfway through the checkout, for as long as umbel lives.
    world.wrap_git("case \"$*\" in *cat-file*) touch ~/stalled; while kill -0 $PPID; do sleep 0.1; done; exit 1; esac");
    let mut adding = world.command("umbel").args(["add", "github:oak/kit", "review"]).spawn();
    eventually("the checkout to begin", || world.exists("~/stalled"));
    world.run("gc").success().prints("gc/during_fetch");
    adding.signal(Signal::KILL);
    adding.wait();

    assert!(is_staging() && !world.checkout(&commit).exists() && !world.exists(LOCK));
    assert_eq!(world.read(BUNDLE), before);

    world.wrap_git("");
    world.run("add github:oak/kit review").success();
    assert!(!is_staging() && world.checkout(&commit).exists());
}

#[test]
fn gc_frees_only_checkouts_that_no_known_lock_names() {
    let world = World::new();
    let old = world.git(KIT, "rev-parse HEAD");
    world.run("add github:oak/kit review").success();
    let new = world.release("two");
    world.run("update").success();
    let gc_elsewhere = || world.command("umbel").arg("gc").cwd("~/remotes").run().success();

    gc_elsewhere().prints("gc/unused_checkout");
    assert!(!world.checkout(&old).exists() && world.checkout(&new).exists());

    // A project that was only built here, and whose lock is in the middle of a merge.
    world.forget();
    world.build("web");
    world.write(LOCK, format!("<<<<<<< HEAD\n{}", world.read(LOCK)));
    gc_elsewhere();
    assert!(world.checkout(&new).exists());

    std::fs::remove_file(world.path(LOCK)).unwrap();
    gc_elsewhere();
    assert!(!world.exists(format!("{STORE}/github/oak")));
}

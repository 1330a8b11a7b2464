//! Kills in the middle of an edit, and what `doctor` makes of a broken lock or store.

use super::{BUNDLE, LOCK, World};
use crate::outputs::Prints;

#[test]
fn a_killed_edit_leaves_the_old_bundle_and_lock_or_the_new() {
    let world = World::new();
    let add = || world.command("umbel").args(["add", "github:oak/kit@v1", "review"]);
    add().run().success();
    let (bundle, lock) = (world.read(BUNDLE), world.read(LOCK));
    let mut outcomes = std::collections::BTreeSet::new();

    for (command, undo) in [("remove kit", "add"), ("add github:oak/kit@v1 review", "remove")] {
        world.command("umbel").args(command.split(' ')).kill_at_many_points(|| {
            let shown = world.run("show web --json").success().json();
            let has_skill = shown["manifest"]["skills"][0] == "kit/review";
            outcomes.insert((command, has_skill));
            world.run("install").success();
            assert_eq!(world.lock()["kit"].is_object(), has_skill);
            assert!(
                !has_skill
                    || (world.read(BUNDLE), world.read(LOCK)) == (bundle.clone(), lock.clone())
            );
            match (undo, has_skill) {
                ("add", false) => drop(add().run().success()),
                ("remove", true) => drop(world.run("remove kit").success()),
                _ => {}
            }
        });
        world.run("remove kit");
    }

    assert_eq!(outcomes.len(), 4, "some state was never reached: {outcomes:?}");
}

#[test]
fn doctor_finds_drift_an_absent_checkout_and_an_edited_one_and_repairs_nothing() {
    let world = World::new();
    world.stand_in("claude");
    world.run("shim install").success();
    world.run("add github:oak/kit@v1 review").success();
    world.run("doctor").success().prints("doctor/dependency_is_sound");

    let checkout = world.checkout(world.lock()["kit"]["commit"].as_str().unwrap());
    world.write(checkout.join("planted"), "");
    let data = world.snapshot("~/.local/share");
    world.run("doctor").code(1).prints("doctor/edited_checkout");
    data.assert_unchanged();

    std::fs::remove_dir_all(&checkout).unwrap();
    world.run("doctor").success().prints("doctor/absent_checkout");
    assert!(!checkout.exists());

    world.write(BUNDLE, world.read(BUNDLE).replace("@v1", "@main"));
    world.run("doctor").code(1).prints("doctor/lock_out_of_date");
}

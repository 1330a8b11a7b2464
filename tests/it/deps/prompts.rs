//! The pickers and the review menu, in a pseudo-terminal.

use testkit::{Terminal, key};

use super::{BUNDLE, LOCK, World};
use crate::outputs::ends_with_screen;

/// Filters the open list down to one row, and presses `then`.
#[track_caller]
fn choose(terminal: &Terminal, question: &str, filter: &str, then: &str) {
    let is_open =
        |screen: &str| screen.lines().any(|line| line.starts_with(&format!("? {question}")));
    terminal.wait_until(question, is_open).send(filter);
    terminal.wait_for(&format!("? {question} {filter}")).send(then);
}

#[test]
fn add_offers_every_kind_and_asks_before_a_hook() {
    let world = World::new();
    for (answer, code) in [("n", 5), ("y", 0)] {
        assert!(!world.exists(LOCK));
        let mut terminal = world.command("umbel").args(["add", "github:oak/kit"]).terminal();
        terminal.wait_for("Finds fault").wait_for("kit/ship").wait_for("kit/db");
        choose(&terminal, "Use from kit:", "kit/fmt", " \r");
        terminal.wait_for("+echo one >ran").wait_for("Approve?").send(answer).send(key::ENTER);
        assert_eq!(terminal.wait(), code);
        assert!(terminal.raw_output().contains("fetching github:oak/kit"));
    }
    assert!(world.read(BUNDLE).ends_with("kit: github:oak/kit\nhooks:\n  - kit/fmt\n---\n"));
}

#[test]
fn edit_writes_only_at_the_end_and_survives_a_failed_step() {
    let world = World::new();
    world.web("deps:\n  kit: github:oak/kit\n# Ours.\nskills: [kit/*]\n");
    let project = world.snapshot(".");
    for (ending, snapshot) in [("Cancel", "edit/cancelled"), ("Write", "edit/success")] {
        project.assert_unchanged();
        let mut terminal = world.command("umbel").arg("edit").terminal();
        choose(&terminal, "What next?", "Add a", key::ENTER);
        choose(&terminal, "Coordinate, GitHub URL or directory:", "nonsense", key::ENTER);
        terminal.wait_for("is not a coordinate");
        choose(&terminal, "What next?", "Pick from kit", key::ENTER);
        choose(&terminal, "Use from kit:", "kit/deploy", " \r");
        choose(&terminal, "What next?", ending, key::ENTER);
        ends_with_screen(&mut terminal, snapshot);
    }
    assert!(
        world.read(BUNDLE).ends_with("# Ours.\nskills: [kit/review]\n---\n"),
        "{}",
        world.read(BUNDLE)
    );
    world.run("install --frozen").success();
}

#[test]
fn init_ends_in_the_review_menu() {
    let world = World::new();
    let mut terminal = world.command("umbel").arg("init").terminal();
    choose(&terminal, "Name:", "fresh", key::ENTER);
    choose(&terminal, "Description:", "New", key::ENTER);
    choose(&terminal, "Scope:", "user", key::ENTER);
    choose(&terminal, "What next?", "Add a", key::ENTER);
    choose(&terminal, "Coordinate, GitHub URL or directory:", "github:oak/kit@v1", key::ENTER);
    terminal.wait_for("Alias: kit").send(key::ENTER);
    choose(&terminal, "Use from kit:", "kit/critic", " \r");
    choose(&terminal, "What next?", "Write", key::ENTER);
    assert_eq!(terminal.wait(), 0);
    assert!(world.build("fresh").join("agents/critic.md").exists());
}

//! What an artifact needs and its source does not give it.

use super::{each, scan};
use crate::outputs::Prints;
use crate::sandbox;

#[test]
fn a_file_that_stays_in_the_repository_is_named_by_scan_add_and_check() {
    let sandbox = sandbox();
    let body =
        "Follow `.claude/prompts/steps.md`, then @docs/style.md. Edit src/main.rs and a/b.md.\n";
    sandbox.write("~/kit/.claude/agents/planner.md", body);
    sandbox.write("~/kit/.claude/agents/plain.md", "Never edit .claude/settings.json.\n");
    for file in [".claude/prompts/steps.md", "docs/style.md", "src/main.rs"] {
        sandbox.write(format!("~/kit/{file}"), "Text.\n");
    }
    sandbox.write("~/kit/.claude/settings.json", "{}");
    sandbox.bundle("web", "---\nname: web\n---\n");
    let kit = sandbox.path("~/kit").display().to_string();

    sandbox.umbel(["scan", &kit]).success().prints("scan/names_other_files");
    sandbox.umbel(["add", &kit, "plain", "--bundle", "web"]).success().lacks("warning");
    let warning = "agent `kit/planner` needs .claude/prompts/steps.md";
    sandbox.umbel(["add", "kit/planner", "--bundle", "web"]).success().stderr_has(warning);
    let checked = sandbox.umbel(["check", "web"]);
    assert!(format!("{}{}", checked.stdout, checked.stderr).contains(warning));

    sandbox.write(".claude/prompts/steps.md", "");
    sandbox.write("docs/style.md", "");
    sandbox.umbel(["build", "web"]).success().lacks("warning");
}

#[test]
fn a_pointer_to_git_lfs_is_named_where_an_artifact_needs_the_file() {
    let sandbox = sandbox();
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n",
        "a".repeat(64)
    );
    sandbox.write("kit/skills/draw/SKILL.md", "Draw.\n");
    for file in ["skills/draw/font.ttf", "skills/large/SKILL.md", "docs/logo.png"] {
        sandbox.write(format!("kit/{file}"), &pointer);
    }
    sandbox.bundle("web", "---\nname: web\n---\n");

    let found = scan(&sandbox, "kit");

    assert_eq!(each(&found["skills"], "ref"), ["draw"]);
    assert_eq!(each(&found["skipped"], "path"), ["skills/draw/font.ttf", "skills/large/SKILL.md"]);
    sandbox.umbel(["add", "./kit", "draw", "--bundle", "web"]).success().prints("add/file_in_lfs");
}

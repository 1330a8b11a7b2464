//! A project's bundle runs nothing before it is approved.

use testkit::{Sandbox, key};

use crate::bundles::{bundle, project_bundle};
use crate::launch::shimmed;
use crate::outputs::Prints;

const HOOK: &str =
    "hooks: [{event: Stop, command: sh \"$CLAUDE_PROJECT_DIR/scripts/check.sh\" >> out.log}]";

#[track_caller]
fn launch_exits(sandbox: &Sandbox, code: i32) {
    sandbox.umbel(["run", "app"]).code(code);
}

#[test]
fn everything_that_would_run_needs_approval_and_nothing_else_does() {
    let (sandbox, claude) = shimmed();
    sandbox.write("~/.config/umbel/skills/own/shell/SKILL.md", "Today is !`date`.\n");
    sandbox
        .write("~/.config/umbel/commands/own/tools/COMMAND.md", "---\nAllowed-Tools: Bash\n---\n");
    sandbox.write("~/.config/umbel/skills/own/plain/SKILL.md", "Prose.\n");
    for fields in [
        HOOK,
        "mcps: [{name: db, command: db}]",
        "mcps: [{name: db, url: 'http://localhost/${TOKEN}'}]",
        "settings: {env: {PATH: .}}",
        "settings: {statusLine: {type: command, command: date}}",
        "settings: {permissions: {allow: [Bash]}}",
        "settings: {permissions: {defaultMode: bypassPermissions}}",
        "skills: [own/shell]",
        "commands: [own/tools]",
    ] {
        project_bundle(&sandbox, "app", fields);
        sandbox.umbel(["run", "app"]).code(5).stderr_has("umbel trust app");
        bundle(&sandbox, "mine", fields);
        sandbox.umbel(["run", "mine", "--dry-run"]).success();
    }
    assert!(claude.calls().is_empty());
    bundle(&sandbox, "mine", "extends: [app]");
    sandbox.umbel(["run", "mine"]).code(5);
    project_bundle(
        &sandbox,
        "app",
        "skills: [own/plain]\ninstructions: x\nsettings: {model: x, permissions: {deny: [Bash]}}",
    );
    launch_exits(&sandbox, 0);
}

#[test]
fn approval_is_tied_to_the_bundle_and_to_all_that_it_runs() {
    let (sandbox, _) = shimmed();
    sandbox.write("scripts/check.sh", "echo one\n");
    sandbox.write("~/.config/umbel/mcps/own/db/MCP.md", "---\ncommand: ./run\n---\n");
    sandbox.write("~/.config/umbel/mcps/own/db/lib.sh", "one\n");
    let fields = format!("{HOOK}\nmcps: [own/db]");
    project_bundle(&sandbox, "app", &fields);
    sandbox.umbel(["trust", "app"]).code(5).prints("trust/no_terminal");
    let edits: [(&dyn Fn(), &str); 4] = [
        (&|| drop(sandbox.write("scripts/check.sh", "echo two\n")), "-echo one"),
        (
            &|| drop(sandbox.write("~/.config/umbel/mcps/own/db/lib.sh", "two\n")),
            "changed: mcps/own/db/lib.sh",
        ),
        (
            &|| drop(sandbox.executable("~/.config/umbel/mcps/own/db/lib.sh", "two\n")),
            "now executable",
        ),
        (
            &|| project_bundle(&sandbox, "app", &format!("{fields}\nmergeMcp: true")),
            "+mergeMcp: true",
        ),
    ];
    for (edit, shown) in edits {
        sandbox.umbel(["trust", "app", "--yes"]).success();
        sandbox.write("out.log", shown);
        launch_exits(&sandbox, 0);
        edit();
        launch_exits(&sandbox, 5);
        sandbox.umbel(["trust", "app"]).code(5).stderr_has(shown);
    }
}

#[test]
fn a_script_is_approved_however_its_path_is_spelled() {
    let (sandbox, _) = shimmed();
    let absolute = format!("sh '{}'", sandbox.path("check.sh").display());
    for command in [
        "${CLAUDE_PROJECT_DIR:-.}/check.sh",
        "${CLAUDE_PROJECT_DIR:-$(pwd)}/check.sh",
        "$PWD/check.sh",
        "sh \"${PWD}\"/check.sh",
        "$(git rev-parse --show-toplevel)/check.sh",
        "`pwd`/check.sh",
        "${CHECK:-./check.sh}",
        "node -r./check.sh",
        &absolute,
    ] {
        sandbox.write("check.sh", "echo one\n");
        let hook = serde_json::json!({"event": "Stop", "command": command});
        project_bundle(&sandbox, "app", &format!("hooks: [{hook}]"));
        sandbox.umbel(["trust", "app", "--yes"]).success();
        launch_exits(&sandbox, 0);
        sandbox.write("check.sh", format!("# {command}\n"));
        sandbox.umbel(["run", "app"]).code(5);
    }
}

#[test]
fn worktrees_share_approval_and_a_copy_does_not() {
    let (sandbox, _) = shimmed();
    sandbox.write("scripts/check.sh", "true\n");
    project_bundle(&sandbox, "app", HOOK);
    sandbox.write(".umbel-bundle", "app\n");
    sandbox.commit(".");
    sandbox.umbel(["trust", "--yes"]).success();
    sandbox.command("git").args(["worktree", "add", "-q", "../tree"]).run().success();
    sandbox.command("cp").args(["-R", "../tree", "../copy"]).run().success();

    sandbox.command("claude").cwd("../tree").run().success();
    sandbox.command("claude").cwd("../copy").run().code(5);
}

#[test]
fn always_covers_a_repository_until_it_is_revoked() {
    let (sandbox, _) = shimmed();
    project_bundle(&sandbox, "app", HOOK);
    sandbox.umbel(["trust", "--always"]).code(5).prints("trust/always_without_terminal");
    sandbox.umbel(["trust", "--always", "--yes"]).success().prints("trust/always");
    project_bundle(&sandbox, "app", "settings: {env: {A: b}}");
    launch_exits(&sandbox, 0);
    sandbox.umbel(["trust", "--revoke"]).success().prints("trust/revoke");
    launch_exits(&sandbox, 5);
    sandbox.umbel(["trust", "app", "--yes"]).success().prints("trust/success");
    launch_exits(&sandbox, 0);
    sandbox.umbel(["trust", "app", "--revoke"]).success();
    launch_exits(&sandbox, 5);
}

#[test]
fn a_terminal_shows_it_and_asks() {
    let (sandbox, claude) = shimmed();
    sandbox.write("scripts/check.sh", "echo \x1b[2Jhidden\n");
    project_bundle(&sandbox, "app", HOOK);
    sandbox.write(".umbel-bundle", "app\n");
    for (answer, code) in [("", 5), ("y", 0)] {
        let mut terminal = sandbox.command("claude").terminal();
        terminal
            .wait_for("Approve?")
            .wait_for("+echo \\u{1b}[2Jhidden")
            .send(answer)
            .send(key::ENTER);
        assert_eq!(terminal.wait(), code);
    }
    assert_eq!(sandbox.command("claude").terminal().wait(), 0);
    assert_eq!(claude.calls().len(), 2);
}

//! Instructions from files and from sources.

use super::*;

#[test]
fn a_file_starts_beside_the_bundle_or_at_the_root() {
    let sandbox = project();
    sandbox.write(
        ".claude/bundles/notes/house.md",
        "\u{feff}---\r\ntitle: HEADER\r\n---\r\nBESIDE\r\n",
    );
    sandbox.write("notes/house.md", "AT-ROOT");
    for (written, present, absent) in [
        ("{file: ./notes/house.md}", "BESIDE", "AT-ROOT"),
        ("[First., {File: notes/house.md}]", "AT-ROOT", "BESIDE"),
        ("\n- file: notes/house.md\n- Last, and not least.", "Last, and not least.", "BESIDE"),
        ("Note: read file: x", "Note: read file: x", "AT-ROOT"),
    ] {
        sandbox.project_bundle("web", &format!("instructions: {written}"));
        assert_gets(&sandbox.launched_in(".", "web"), &[present], &[absent, "HEADER", "notes/"]);
    }
}

#[test]
fn a_bad_entry_is_an_error_with_its_line() {
    let sandbox = project();
    sandbox.write("~/secret.md", "SECRET");
    sandbox.link("leak.md", sandbox.path("~/secret.md"));
    sandbox.write("a.md", "A");
    for (entry, code, cause) in [
        ("{file: gone.md}", 3, "does not exist"),
        ("{file: a.md, paths: ['db/[a']}", 2, "is not a glob"),
        ("{file: a.md, paths: [*.sql]}", 2, "quote"),
        ("{flie: a.md}", 2, "no key `flie`"),
        ("{paths: [a]}", 2, "one of `file` and `from`"),
        ("{from: kit/react}", 2, "names nothing in a dependency"),
        ("{file: leak.md}", 2, "leads outside"),
        ("{file: ~/secret.md}", 2, "leads outside"),
        ("{file: .git/config}", 2, "leads outside"),
    ] {
        sandbox.project_bundle("web", &format!("instructions:\n  - Fine.\n  - {entry}"));
        sandbox.run("show web").code(code).stderr_has("web.md:5").stderr_has(cause).lacks("SECRET");
    }
    sandbox.user_bundle("mine", "instructions: {file: leak.md}");
    sandbox.run("show mine").code(2).prints("show/instructions_outside_project");
    sandbox.user_bundle("mine", "instructions: {file: ~/secret.md}");
    assert_gets(&sandbox.launched_in(".", "mine"), &["SECRET"], &[]);

    release_base(&sandbox, "instructions: {file: ../../README.md}");
    extend_base(&sandbox, "");
    sandbox.run("install").stderr_has("base.md:3");
    sandbox.run("run --dry-run").code(3);
}

#[test]
fn a_fork_takes_the_files_beside_the_bundle_along() {
    let sandbox = project();
    sandbox.write("~/.config/umbel/bundles/notes/house.md", "BESIDE");
    sandbox.user_bundle("mine", "instructions: {file: ./notes/house.md}");
    sandbox.run("fork web --bundle mine").success();
    assert_gets(&sandbox.launched_in(".", "web"), &["BESIDE"], &[]);
}

/// A source with one instruction file in each tool's form.
fn kit_of_instructions(sandbox: &Sandbox) {
    for (path, text) in [
        ("CLAUDE.md", "OWN-CLAUDE, and see @docs/more.md"),
        ("docs/more.md", "IMPORTED"),
        ("AGENTS.md", "OWN-AGENTS"),
        (".claude/rules/sql.md", "---\npaths: db/**\n---\nSQL-RULE"),
        (".cursor/rules/react.mdc", "---\nglobs: *.tsx,*.jsx\nalwaysApply: false\n---\nREACT-RULE"),
        (".github/instructions/tone.instructions.md", "---\napplyTo: '**'\n---\nTONE-RULE"),
        (".cursor/rules/broken.mdc", "---\nglobs: src/{a\n---\n"),
    ] {
        sandbox.write(format!("{KIT}/{path}"), text);
    }
    sandbox.bundle_in(&format!("{KIT}/bundles"), "base", "description: The base");
    sandbox.commit(KIT);
}

fn taken(sandbox: &Sandbox) -> Vec<String> {
    let shown = sandbox.run("show web --json").success().json();
    let entry =
        |it: &Value| format!("{} {}", it["ref"].as_str().unwrap(), it["when"].as_str().unwrap());
    shown["instructions"].as_array().unwrap().iter().map(entry).collect()
}

#[test]
fn a_source_offers_each_tools_instruction_files() {
    let sandbox = project();
    kit_of_instructions(&sandbox);
    let bundle = |entry: &str| {
        sandbox.project_bundle(
            "web",
            &format!("deps: {{kit: 'github:oak/kit'}}\ninstructions: {entry}"),
        );
    };
    bundle("{from: kit/*}");
    sandbox.run("install web").success();
    assert_eq!(taken(&sandbox), ["kit/sql db/**", "kit/react *.tsx, *.jsx", "kit/tone always"]);
    sandbox.run("build web").success().prints("build/broken_instructions_left_out");

    bundle("[{from: kit/CLAUDE.md}, {from: kit/react, paths: web/**}]");
    assert_eq!(taken(&sandbox), ["kit/claude always", "kit/claude always", "kit/react web/**"]);
    assert_gets(&sandbox.launched_in(".", "web"), &["OWN-CLAUDE", "IMPORTED"], &["OWN-AGENTS"]);
    bundle("{from: kit/broken}");
    sandbox.run("show web").code(2).prints("show/broken_instructions");
}

#[test]
fn scan_lists_instructions_and_bundles_and_add_all_leaves_the_repositorys_own_out() {
    let sandbox = project();
    kit_of_instructions(&sandbox);
    let scan = sandbox.run("scan github:oak/kit --json").success().json();
    let leaves: Vec<_> =
        scan["instructions"].as_array().unwrap().iter().map(|it| &it["ref"]).collect();
    assert_eq!(leaves, ["agents", "claude", "sql", "react", "tone"]);
    assert_eq!(scan["bundles"][0]["name"], "base");
    sandbox.run("scan github:oak/kit").prints("scan/instructions");

    sandbox.project_bundle("web", "instructions: Mine, all mine.");
    sandbox.run("add github:oak/kit --all --bundle web").success().prints("add/all_instructions");
    assert_gets(&sandbox.launched_in(".", "web"), &["Mine, all mine.", "TONE-RULE"], &["OWN-"]);
    sandbox.run("add kit claude --bundle web").success();
    assert_gets(&sandbox.launched_in(".", "web"), &["OWN-CLAUDE"], &[]);
    sandbox.run("remove kit/claude --bundle web").success();
    assert_gets(&sandbox.launched_in(".", "web"), &["TONE-RULE"], &["OWN-"]);
    sandbox.run("remove kit --bundle web").success();
    assert_gets(&sandbox.launched_in(".", "web"), &["Mine, all mine."], &["TONE-RULE"]);
}

#[test]
fn scoped_text_is_due_again_after_compaction_and_in_each_subagent() {
    let sandbox = project();
    sandbox.write("sql.md", "SQL-TEXT");
    sandbox.project_bundle("web", "instructions: {file: sql.md, paths: /db}");
    sandbox.write("api/.umbel-bundle", "web\n");
    let build = sandbox.run_in("api", "build web").success().stdout;
    let is_told = |fields: &str| {
        let event = format!(r#"{{"session_id": "one", {fields}}}"#);
        let hook = sandbox.command("umbel").args(["hook", "claude-code", build.trim()]).cwd("api");
        hook.stdin(event).run().success().stdout.contains("SQL-TEXT")
    };
    let read = |path: &str| {
        format!(
            r#""hook_event_name": "PreToolUse", "tool_name": "Read", "tool_input": {{"file_path": "{path}"}}"#
        )
    };
    let touch = read("../db/a.sql");

    assert!(!is_told(&read("db/a.sql")));
    assert_eq!([is_told(&touch), is_told(&touch)], [true, false]);
    assert!(is_told(&format!(r#"{touch}, "agent_id": "helper""#)));
    for (source, is_due) in [("resume", false), ("compact", true)] {
        is_told(&format!(r#""hook_event_name": "SessionStart", "source": "{source}""#));
        assert_eq!(is_told(&touch), is_due, "{source}");
    }
}

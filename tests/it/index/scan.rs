//! Layouts, links and limits.

use serde_json::Value;

use super::{Build, bundle_of, each, everything, scan};
use crate::outputs::Prints;
use crate::sandbox;

const STOP: &str =
    r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "COMMAND"}]}]}}"#;

fn reason_for<'a>(found: &'a Value, path: &str) -> &'a str {
    let skipped = found["skipped"].as_array().unwrap().iter().find(|skip| skip["path"] == path);
    skipped.unwrap_or_else(|| panic!("{path}: {found:#}"))["reason"].as_str().unwrap()
}

#[test]
fn finds_each_layout_once_and_lists_what_it_passes_over() {
    let sandbox = sandbox();
    for file in [
        "skills/.curated/deep/SKILL.md",
        "skills/outer/SKILL.md",
        "skills/outer/parts/inner/SKILL.md",
        "skills/outer/tests/sample/SKILL.md",
        "skills/test/skill.md",
        ".agents/skills/shared/SKILL.md",
        ".claude/commands/git/commit.md",
        ".claude/plugins/cache/skills/installed/SKILL.md",
        ".github/agents/pilot.agent.md",
        "agents/mine/critic/AGENT.md",
        "agents/README.md",
        "commands/add/command.md",
        "commands/add/skill.md",
        "docs/commands/build.md",
        "docs/MCP.md",
        "AGENT.md",
        "tests/fixtures/skills/fake/SKILL.md",
        "node_modules/x/skills/vendored/SKILL.md",
        ".git/skills/history/SKILL.md",
    ] {
        sandbox.write(format!("kit/{file}"), "Text.\n");
    }
    sandbox.write("kit/fmt/HOOK.md", "---\nevent: Stop\nmatcher: ''\ncommand: x\n---\n");
    sandbox.link("kit/.claude/skills", "../.agents/skills");
    sandbox.link("kit/skills/again", "outer");
    sandbox.link("kit/agents/copy.md", "../.github/agents/pilot.agent.md");
    let far = r#"{"plugins": [{"name": "far", "source": {"source": "github", "repo": "a/b"}}]}"#;
    sandbox.write("kit/.claude-plugin/marketplace.json", far);

    let found = scan(&sandbox, "kit");

    assert_eq!(each(&found["skills"], "ref"), ["deep", "inner", "outer", "shared", "test"]);
    assert_eq!(each(&found["agents"], "name"), ["critic", "pilot"]);
    assert_eq!(each(&found["commands"], "name"), ["add:command", "add:skill", "git:commit"]);
    assert_eq!(each(&found["hooks"], "ref"), ["fmt"]);
    assert_eq!(reason_for(&found, "tests"), "test fixtures");
    assert!(reason_for(&found, ".claude-plugin/marketplace.json").contains("`far`"));
    assert!(reason_for(&found, "docs/commands").contains("not in a plugin"));
    sandbox.umbel(["scan", "kit"]).success().prints("scan/success");
    sandbox.umbel(["scan", "./absent"]).code(3).prints("scan/unknown_directory");
}

#[test]
fn a_coordinate_is_fetched_and_a_nameless_root_skill_takes_the_repositorys_name() {
    let mut sandbox = sandbox();
    sandbox.write("~/remotes/oak/knots/SKILL.md", "Tie it.\n");
    sandbox.write("~/remotes/oak/knots/agents/prompt.md", "The skill's own.\n");
    sandbox.commit("~/remotes/oak/knots");
    let base = format!("file://{}", sandbox.path("~/remotes").display());
    sandbox.env("UMBEL_GITHUB_BASE", &base);
    for coordinate in ["github:oak/knots".to_owned(), format!("git:{base}/oak/knots")] {
        let found = sandbox.umbel(["scan", &coordinate, "--json"]).success().json();
        assert_eq!(each(&found["skills"], "ref"), ["knots"]);
        assert!(each(&found["agents"], "ref").is_empty());
    }
}

#[test]
fn what_leaves_the_source_or_is_no_file_is_refused_and_never_copied() {
    let sandbox = sandbox();
    sandbox.write("outside/SKILL.md", "OUTSIDE\n");
    sandbox.write("outside/hooks.json", STOP.replace("COMMAND", "OUTSIDE"));
    sandbox.write("kit/skills/good/SKILL.md", "---\nname: ../../up\n---\nSee ../../../outside.\n");
    sandbox.write("kit/skills/noted/SKILL.md", "${CLAUDE_PLUGIN_ROOT}\n");
    sandbox.write("kit/skills/noted/.umbel-plugin.json", r#"{"root": "../../../outside"}"#);
    sandbox.write("kit/.claude-plugin/plugin.json", r#"{"skills": "../outside"}"#);
    for (link, target) in [
        ("skills/away", "../../outside"),
        ("skills/good/secret", "../../../outside/SKILL.md"),
        ("skills/good/loop", ".."),
        ("skills/self", "self"),
        ("agents/away.md", "../../outside/SKILL.md"),
        ("hooks/hooks.json", "../../outside/hooks.json"),
    ] {
        sandbox.link(format!("kit/{link}"), target);
    }
    sandbox.link("kit/agents/endless.md", "/dev/zero");
    sandbox.mkdir("kit/skills/pipe");
    sandbox.command("mkfifo").args(["kit/skills/pipe/SKILL.md", "kit/.mcp.json"]).run().success();

    let found = scan(&sandbox, "kit");

    assert_eq!(each(&found["skills"], "name"), ["../../up"]);
    for (path, reason) in [
        ("skills/away", "leaves the source"),
        ("skills/good/secret", "leaves the source"),
        ("agents/away.md", "leaves the source"),
        ("agents/endless.md", "leaves the source"),
        ("hooks/hooks.json", "leaves the source"),
        (".claude-plugin/plugin.json", "leaves the source"),
        ("skills/noted/SKILL.md", "outside this source"),
        ("skills/good/loop", "above it"),
        ("skills/self", "leads nowhere"),
        ("skills/pipe/SKILL.md", "not a regular file"),
        (".mcp.json", "not a regular file"),
    ] {
        assert!(reason_for(&found, path).contains(reason), "{path}: {found:#}");
    }
    bundle_of(&sandbox, "kit", &everything());
    let build = Build::of(&sandbox, "all", "claude-code");
    assert_eq!(build.list("skills"), ["up"]);
    assert!(!build.text().contains("OUTSIDE"));
    assert!(build.warnings.contains("leaves out skills/away"), "{}", build.warnings);
    assert!(build.warnings.contains("../../../outside"), "{}", build.warnings);
}

#[test]
fn a_broken_artifact_fails_only_the_bundle_that_names_it() {
    let sandbox = sandbox();
    sandbox.write("kit/skills/good/SKILL.md", "Fine.\n");
    sandbox.write("kit/agents/bad.md", "---\ntools: Read\ntools: Bash\n---\n");
    assert_eq!(scan(&sandbox, "kit")["skipped"][0]["line"], 3);
    bundle_of(&sandbox, "kit", &everything());
    sandbox.umbel(["build", "all"]).success().prints("build/broken_item_left_out");
    bundle_of(&sandbox, "kit", "agents: [kit/bad]");
    sandbox.umbel(["build", "all"]).code(2).prints("build/broken_item");
}

#[test]
fn a_source_past_a_limit_is_refused() {
    let sandbox = sandbox();
    sandbox.mkdir(format!("deep/{}", "d/".repeat(40)));
    let large = std::fs::File::create(sandbox.write("large/SKILL.md", "")).unwrap();
    large.set_len(5 << 20).unwrap();
    sandbox.write("long/hooks/hooks.json", format!("{{\"Stop\": [{}]}}", "1,".repeat(30_000)));
    let first = sandbox.write("wide/first", "");
    for number in 0..20_000 {
        std::fs::hard_link(&first, first.with_file_name(number.to_string())).unwrap();
    }
    for (dir, limit) in [
        ("deep", "32 levels"),
        ("large", "4 MiB"),
        ("wide", "20000 entries"),
        ("long", "20000 entries"),
    ] {
        sandbox.umbel(["scan", dir]).code(2).stderr_has(limit);
    }
}

#[test]
fn a_set_ups_hook_takes_its_scripts_and_nothing_else() {
    let sandbox = sandbox();
    let command =
        r#"\"$CLAUDE_PROJECT_DIR\"/.claude/hooks/say.sh; sh tools/more.sh; wc -c <notes.sh"#;
    sandbox.write("kit/.claude/settings.json", STOP.replace("COMMAND", command));
    sandbox.executable("kit/.claude/hooks/say.sh", "#!/bin/sh\ncat \"${0%/*}/words\"\n");
    sandbox.write("kit/.claude/hooks/words", "said\n");
    sandbox.write("kit/tools/more.sh", "echo more\n");
    for private in ["notes.sh", ".claude/.credentials.json"] {
        sandbox.write(format!("kit/{private}"), "PRIVATE");
    }
    sandbox.write("notes.sh", "");
    bundle_of(&sandbox, "kit", "hooks: [kit/say]");

    let build = Build::of(&sandbox, "all", "claude-code");

    assert_eq!(build.run_hook(&sandbox, "Stop").replace(' ', ""), "said\nmore\n0\n");
    assert!(!build.text().contains("PRIVATE"));
}

#[test]
fn a_path_in_a_skills_other_file_is_reported_when_its_target_stays_behind() {
    let sandbox = sandbox();
    sandbox.write("kit/skills/one/SKILL.md", "See guide/more.md.\n");
    sandbox.write("kit/skills/one/guide/more.md", "See ../SKILL.md and ../../two/SKILL.md.\n");
    sandbox.write("kit/skills/two/SKILL.md", "Two.\n");
    bundle_of(&sandbox, "kit", "skills: [kit/*]");
    sandbox.umbel(["build", "all"]).success().lacks("warning");
    bundle_of(&sandbox, "kit", "skills: [kit/one]");
    sandbox.umbel(["build", "all"]).prints("build/path_to_item_left_behind");
}

#[test]
fn a_path_from_the_skills_own_directory_resolves_in_every_spelling() {
    let sandbox = sandbox();
    let starts = ["${CLAUDE_SKILL_DIR}/", "$CLAUDE_SKILL_DIR/", "{baseDir}/", "./", ""];
    let body = starts.map(|start| format!("{start}../../shared/notes.md\n")).concat();
    sandbox.write("kit/skills/brew/SKILL.md", format!("{body}${{ELSE}}/../../shared/notes.md\n"));
    sandbox.write("kit/shared/notes.md", "Notes.\n");
    bundle_of(&sandbox, "kit", "skills: [kit/brew]");

    let build = Build::of(&sandbox, "all", "claude-code");

    let moved = "${CLAUDE_PLUGIN_ROOT}/roots/kit/shared/notes.md\n".repeat(starts.len());
    let skill = build.read("skills/brew/SKILL.md");
    assert!(skill.ends_with(&format!("\n{moved}${{ELSE}}/../../shared/notes.md\n")), "{skill}");
    assert_eq!(build.read("roots/kit/shared/notes.md"), "Notes.\n");
}

#[test]
fn a_directory_of_agents_or_commands_is_a_source_but_a_repository_of_that_name_is_not_one() {
    let sandbox = sandbox();
    sandbox.write("kit/agents/critic.md", "Object.\n");
    sandbox.write("kit/commands/git/ship.md", "Ship.\n");
    assert_eq!(each(&scan(&sandbox, "kit/agents")["agents"], "ref"), ["critic"]);
    assert_eq!(each(&scan(&sandbox, "kit/commands")["commands"], "name"), ["git:ship"]);
    sandbox.write("kit/agents/plugins/py/agents/typist.md", "Type.\n");
    assert_eq!(each(&scan(&sandbox, "kit/agents")["agents"], "ref"), ["typist"]);
}

#[test]
fn untidy_json_is_understood_or_listed() {
    let sandbox = sandbox();
    sandbox.write("kit/hooks/hooks.json", r#"{"description": "Ours", "Stop": "echo bye"}"#);
    let servers = r#"{"text": {"command": "a", "timeout": "3000"},
        "point": {"command": "b", "timeout": 4000.0}, "word": {"command": "c", "timeout": "n/a"}}"#;
    sandbox.write("kit/.mcp.json", servers);
    assert_eq!(each(&scan(&sandbox, "kit")["skipped"], "kind"), ["hook", "mcp"]);
    bundle_of(&sandbox, "kit", "mcps: [kit/*]");
    let text = Build::of(&sandbox, "all", "opencode").text();
    assert!(text.contains("\"timeout\": 3000") && text.contains("\"timeout\": 4000"));
}

mod claude_code {
    use testkit::{Approval, Rig};

    use super::*;

    #[test]
    #[ignore = "needs the real Claude Code"]
    fn runs_a_skills_own_hook_from_its_plugin() {
        let rig = Rig::new(crate::awkward_sandbox(), &testkit::drivers::ClaudeCode);
        let hook = "{type: command, command: 'sh ${CLAUDE_PLUGIN_ROOT}/scripts/note.sh'}";
        let hooks = format!("hooks: {{PreToolUse: [{{matcher: Bash, hooks: [{hook}]}}]}}");
        rig.write("~/kit/skills/plan/SKILL.md", format!("---\n{hooks}\n---\nPlan.\n"));
        rig.write("~/kit/scripts/note.sh", "cat \"$CLAUDE_PLUGIN_ROOT/word\" >noted\n");
        rig.write("~/kit/word", "NOTED");
        bundle_of(&rig, "~/kit", "skills: [kit/plan]");
        rig.write(".umbel-bundle", "all\n");
        rig.shim();
        rig.model.on("GO", rig.driver.skill("all:plan").into_iter().chain([rig.shell("true")]));

        rig.headless("GO", Approval::Everything).run().success();

        assert_eq!(rig.read("noted"), "NOTED");
    }
}

#[test]
fn a_broken_file_whose_error_quotes_the_words_of_a_limit_is_only_skipped() {
    let sandbox = crate::sandbox();
    sandbox.write("kit/agents/wordy.md", "---\nmaxTurns: up to the limit of ten\n---\nGo.\n");
    sandbox.write("kit/agents/fine.md", "---\ndescription: Fine\n---\nGo.\n");

    let found = scan(&sandbox, "kit");

    assert_eq!(each(&found["agents"], "name"), ["fine"]);
    assert_eq!(each(&found["skipped"], "path"), ["agents/wordy.md"]);
}

//! What an export owns, and how it lives beside what people have written.

use std::os::unix::fs::PermissionsExt;

use super::{POOL, VERIFIED, full_project, pin, texts};
use crate::outputs::Prints;
use crate::{awkward_sandbox, sandbox};

const SETTINGS: &str = ".claude/settings.json";

fn json(sandbox: &testkit::Sandbox, file: &str) -> serde_json::Value {
    serde_json::from_str(&sandbox.read(file)).unwrap()
}

#[test]
fn two_machines_write_the_same_few_files_with_nothing_personal_in_them() {
    let [one, mut other] = [sandbox(), awkward_sandbox()].map(full_project);
    other.env("GIVEN", "s3cret");
    other.bundle("floor", "---\nname: floor\ninstructions: FLOOR\n---\n");
    other.bundle("mine", "---\nname: mine\ninstructions: PERSONAL\n---\n");
    other.write(format!("{POOL}/config.toml"), "always = [\"floor\"]\n");
    other.umbel(["apply", "mine", "--local"]).success();
    let home = one.snapshot("~/");

    one.umbel(["export", "--to", VERIFIED]).success();
    other.umbel(["export", "--to", "opencode,copilot,codex,claude"]).success();

    assert_eq!(texts(&one), texts(&other));
    home.assert_unchanged();
    let files = texts(&one).into_keys().filter(|path| !path.starts_with(".umbel-"));
    assert_eq!(
        Vec::from_iter(files),
        [
            ".agents/skills/knots/SKILL.md",
            ".agents/skills/knots/notes/more.txt",
            ".claude/CLAUDE.md",
            ".claude/agents/critic.md",
            ".claude/commands/greet.md",
            ".claude/rules/kit-sql.md",
            ".claude/settings.json",
            ".claude/skills/knots/SKILL.md",
            ".claude/skills/knots/notes/more.txt",
            ".codex/agents/critic.toml",
            ".codex/config.toml",
            ".codex/hooks.json",
            ".codex/rules/umbel.rules",
            ".codex/skills/greet/SKILL.md",
            ".codex/skills/greet/agents/openai.yaml",
            ".github/hooks/umbel.json",
            ".mcp.json",
            ".opencode/agents/critic.md",
            ".opencode/commands/greet.md",
            ".opencode/plugins/umbel.js",
            "AGENTS.md",
            "README.md",
            "opencode.json",
        ]
    );
}

#[test]
fn hand_saved_files_keep_every_byte_and_their_mode() {
    let sandbox = full_project(sandbox());
    let own = [
        ("AGENTS.md", "\u{feff}# Ours\r\n\r\nNo final line end"),
        (SETTINGS, "\u{feff}{\r\n\t\"permissions\": {\"deny\": [\"Read(a)\",]} // why\r\n}"),
        (".mcp.json", "{}"),
        ("opencode.jsonc", "// only a comment"),
        (".codex/config.toml", "own = 1\r\n[features] # ours\r\nother = true"),
    ];
    for (file, text) in own {
        let path = sandbox.write(file, text);
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o640)).unwrap();
    }
    sandbox.mkdir(".github");
    let before = sandbox.snapshot(".");

    // Claude Code would skip such settings, and the rules in them.
    let export = sandbox.command("umbel").args(["export", "--to", VERIFIED, "--allow-unenforced"]);
    let diff = export.clone().arg("--dry-run").run().success();
    diff.stdout_has("+++ b/AGENTS.md").stdout_has("+ALWAYS-ON");
    before.assert_unchanged();
    export.run().success();

    for (file, text) in own {
        let merged = sandbox.read(file);
        let mut rest = merged.chars();
        assert!(
            merged.len() > text.len() && text.chars().all(|c| rest.any(|it| it == c)),
            "{merged}"
        );
        let has_bare_end = merged.replace("\r\n", "").contains('\n');
        assert_eq!(has_bare_end, !text.contains('\r'), "{merged:?}");
    }
    sandbox.umbel(["export", "--check"]).success();
    sandbox.umbel(["export", "--remove"]).success();
    before.assert_unchanged();
}

#[test]
fn export_alone_follows_the_bundle_and_check_sees_drift_but_not_peoples_edits() {
    let sandbox = full_project(sandbox());
    sandbox.write("AGENTS.md", "Above.\n");
    sandbox.umbel(["export"]).code(2).prints("export/no_target");
    sandbox.umbel(["export", "--to", "claude-code,opencode"]).success();
    let mut settings = json(&sandbox, SETTINGS);
    settings["theme"] = "dark".into();
    sandbox.write(SETTINGS, settings.to_string());
    sandbox.write("AGENTS.md", format!("{}Below.\n", sandbox.read("AGENTS.md")));
    sandbox.umbel(["export", "--check"]).success();

    // The last rule wins on OpenCode, so one that people put behind the bundle's would lift it.
    let mut config = json(&sandbox, "opencode.json");
    config["permission"]["bash"] = "allow".into();
    sandbox.write("opencode.json", config.to_string());
    std::fs::remove_file(sandbox.path(".claude/agents/critic.md")).unwrap();
    let drifted = sandbox.snapshot(".");
    sandbox.umbel(["export", "--check"]).code(1).prints("export/check_with_drift");
    drifted.assert_unchanged();
    sandbox.umbel(["export"]).success();
    let rules = json(&sandbox, "opencode.json")["permission"].as_object().unwrap().clone();
    assert_eq!(rules.keys().next().unwrap(), "bash");

    pin(&sandbox, "instructions: CHANGED");
    sandbox.umbel(["export", "--check"]).code(1);
    sandbox.umbel(["export"]).success().prints("export/after_change");
    sandbox.umbel(["export", "--check"]).success().prints("export/check");
    assert!(!sandbox.exists(".claude/skills") && !sandbox.exists(".mcp.json"));
    assert_eq!(json(&sandbox, SETTINGS), serde_json::json!({"theme": "dark"}));
    let lines: Vec<_> = sandbox.read("AGENTS.md").lines().map(str::to_owned).collect();
    assert_eq!([&lines[0], &lines[3], &lines[5]], ["Above.", "CHANGED", "Below."]);
}

#[test]
fn whatever_is_in_the_way_is_exit_4_and_nothing_is_written() {
    for (file, text, said) in [
        (
            ".mcp.json",
            "{\"mcpServers\": {\n\"srv\": {\"command\": \"mine\"}}}",
            ".mcp.json:2: `mcpServers.srv`",
        ),
        (
            ".codex/config.toml",
            "\n[mcp_servers.srv]\ncommand = \"mine\"\n",
            "config.toml:2: `mcp_servers.srv`",
        ),
        (".codex/config.toml", "features = { own = true }\n", "`[table]` of its own"),
        (".claude/skills/knots/SKILL.md", "mine\n", "-mine"),
        (".opencode/skills/knots/SKILL.md", "mine\n", ".opencode/skills/knots/SKILL.md: "),
        (".claude/agents", "a file\n", "in the way"),
        (SETTINGS, "{\"permissions\": {\"deny\": \"Bash\"}}", "must be a list"),
        ("AGENTS.md", "a\n<!-- umbel:end -->\n", "AGENTS.md:2"),
    ] {
        let sandbox = full_project(sandbox());
        sandbox.write(file, text);
        let before = sandbox.snapshot(".");
        sandbox.umbel(["export", "--to", VERIFIED, "--force"]).code(4).stderr_has(said);
        before.assert_unchanged();
    }
}

#[test]
fn a_hand_edit_to_our_part_is_shown_and_lost_only_to_force() {
    let sandbox = full_project(sandbox());
    sandbox.umbel(["export", "--to", VERIFIED]).success();
    let exported = sandbox.snapshot(".");
    for (file, old) in [
        ("AGENTS.md", "ALWAYS-ON"),
        (".claude/skills/knots/SKILL.md", "SKILL-BODY"),
        (".mcp.json", "until"),
        (".codex/config.toml", "until"),
    ] {
        sandbox.write(file, sandbox.read(file).replace(old, "EDITED"));
        let edited = sandbox.snapshot(".");
        sandbox.umbel(["export", "--check"]).code(1).stdout_has("edited by hand");
        for verb in [&["export"][..], &["export", "--remove"]] {
            sandbox.umbel(verb).code(4).stderr_has(file).stderr_has("EDITED").stderr_has("--force");
        }
        edited.assert_unchanged();
        sandbox.umbel(["export", "--force"]).success();
        exported.assert_unchanged();
    }
    sandbox.write(SETTINGS, sandbox.read(SETTINGS).replace("git push", "git pull"));
    sandbox.umbel(["export"]).code(4).prints("export/rule_edited_by_hand");
}

#[test]
fn links_inside_the_project_stay_links_and_none_leads_a_write_out_of_it() {
    let sandbox = full_project(sandbox());
    sandbox.write("AGENTS.md", "Ours.\n");
    sandbox.link("CLAUDE.md", "AGENTS.md");
    sandbox.mkdir(".agents/skills");
    sandbox.link(".claude/skills", "../.agents/skills");
    let before = sandbox.snapshot(".");

    sandbox.umbel(["export", "--to", "claude-code,codex"]).success();
    assert_eq!(sandbox.read("CLAUDE.md").matches("ALWAYS-ON").count(), 1);
    assert!(
        sandbox.exists(".claude/skills/knots/SKILL.md") && !sandbox.exists(".claude/CLAUDE.md")
    );
    sandbox.umbel(["export", "--check"]).success();
    sandbox.umbel(["export", "--remove"]).success();
    before.assert_unchanged();

    sandbox.link(".codex", sandbox.mkdir("~/elsewhere"));
    let home = sandbox.snapshot("~/");
    sandbox.umbel(["export", "--to", "codex"]).code(4).prints("export/link_leaves_project");
    home.assert_unchanged();
}

#[test]
fn a_bundle_that_takes_its_instructions_from_agents_md_does_not_feed_on_its_export() {
    let sandbox = sandbox().with_git();
    sandbox.write("AGENTS.md", "OURS\n");
    sandbox.write("CLAUDE.md", "For Claude.\n");
    pin(&sandbox, "instructions: [{file: AGENTS.md}, ADDED]");

    sandbox.umbel(["export", "--to", "claude-code,codex"]).success();

    sandbox.umbel(["export", "--check"]).success();
    for file in ["AGENTS.md", ".claude/CLAUDE.md"] {
        assert_eq!(["OURS", "ADDED"].map(|it| sandbox.read(file).matches(it).count()), [1, 1]);
    }
}

#[test]
fn after_a_kill_each_file_is_old_or_new_and_the_next_export_finishes() {
    let sandbox = full_project(sandbox());
    sandbox.write(SETTINGS, "{\"permissions\": {\"deny\": [\"Mine\"]}}");
    let (untouched, full) = (sandbox.snapshot("."), sandbox.read(format!("{POOL}/bundles/kit.md")));
    let export = sandbox.command("umbel").args(["export", "--to", VERIFIED]);
    let use_full = || drop(sandbox.bundle("kit", &full));
    let use_small =
        || pin(&sandbox, "instructions: SMALL\nsettings: {permissions: {deny: ['Bash(rm:*)']}}");
    let [old, new] = [&use_full as &dyn Fn(), &use_small].map(|choose| {
        choose();
        export.clone().run().success();
        texts(&sandbox)
    });
    use_full();
    export.clone().run().success();
    use_small();

    let mut is_forward = false;
    export.clone().kill_at_many_points(|| {
        let now = texts(&sandbox);
        for path in old.keys().chain(new.keys()) {
            assert!([old.get(path), new.get(path)].contains(&now.get(path)), "{path} is torn");
        }
        // The next export finishes, whether it wants the same or something else again.
        is_forward = !is_forward;
        if is_forward {
            export.clone().run().success();
            assert_eq!(texts(&sandbox), new);
        }
        use_full();
        export.clone().run().success();
        assert_eq!(texts(&sandbox), old);
        use_small();
    });
    sandbox.umbel(["export", "--remove"]).success();
    untouched.assert_unchanged();
}

#[test]
fn an_export_that_stopped_between_two_files_is_finished_or_removed() {
    let sandbox = full_project(sandbox());
    sandbox.write(SETTINGS, "{\"permissions\": {\"deny\": [\"Mine\"]}}");
    let untouched = sandbox.snapshot(".");
    for verb in [&["export"][..], &["export", "--remove"]] {
        sandbox.umbel(["export", "--to", VERIFIED]).success();
        let finished = sandbox.snapshot(".");
        let [manifest, pending] =
            ["manifest", "pending"].map(|it| sandbox.path(format!(".umbel-export/{it}.json")));
        std::fs::rename(manifest, pending).unwrap();
        std::fs::remove_dir_all(sandbox.path(".codex")).unwrap();

        sandbox.umbel(["export", "--check"]).code(1);
        sandbox.umbel(verb).success();

        if verb.len() == 1 { &finished } else { &untouched }.assert_unchanged();
    }
}

#[test]
fn a_manifest_of_version_1_still_opens_and_a_bad_one_changes_nothing() {
    let sandbox = sandbox().with_git();
    sandbox.write(SETTINGS, "{\"env\": {}}");
    let before = sandbox.snapshot(".");
    let manifest = include_str!("../../fixtures/export-manifest-1.json");
    sandbox.write(SETTINGS, "{\"env\": {\n  \"A\": \"b\"\n}}");
    sandbox.write("AGENTS.md", "<!-- umbel:begin -->\nBe brief.\n<!-- umbel:end -->\n");
    sandbox.write(".claude/agents/a.md", "A\n");
    let outside = sandbox.write(sandbox.root.join("a.md"), "A\n");

    for (old, new, said) in [
        ("\"version\": 1", "\"version\": 2", "upgrade umbel"),
        ("\"files\"", "<<<<<<<", "manifest.json:"),
        (".claude/agents/a.md", "../a.md", "`../a.md` is no file"),
    ] {
        sandbox.write(".umbel-export/manifest.json", manifest.replace(old, new));
        let damaged = sandbox.snapshot(".");
        sandbox.umbel(["export", "--remove"]).code(2).stderr_has(said);
        damaged.assert_unchanged();
    }
    sandbox.write(".umbel-export/manifest.json", manifest);
    sandbox.umbel(["export", "--remove"]).success();
    before.assert_unchanged();
    assert!(outside.exists());
}

#[test]
fn no_key_of_a_toml_file_ends_up_in_another_table() {
    const CONFIG: &str = ".codex/config.toml";
    let sandbox = sandbox().with_git();
    let rules = "settings: {permissions: {deny: [WebSearch]}, env: {OURS: a}}";
    pin(&sandbox, rules);
    sandbox.umbel(["export", "--to", "codex"]).success();

    // This header takes the rule below it into its table, where Codex would not look.
    sandbox.write(CONFIG, format!("[tui]\nmine = 1\n{}", sandbox.read(CONFIG)));
    sandbox.umbel(["export", "--check"]).code(1).stdout_has(CONFIG);
    sandbox.umbel(["export"]).success();
    let text = sandbox.read(CONFIG);
    assert!(text.find("web_search") < text.find("[tui]"), "{text}");

    sandbox.write(CONFIG, format!("{text}THEIRS = 'b'\n"));
    pin(&sandbox, &rules.replace("OURS", "RENAMED"));
    let before = sandbox.snapshot(".");
    for verb in [&["export"][..], &["export", "--remove"]] {
        sandbox.umbel(verb).code(4).stderr_has("`THEIRS`").stderr_has("[header]");
    }
    before.assert_unchanged();

    let theirs = "[shell_environment_policy.set]\nTHEIRS = 'b'\n";
    sandbox.write(CONFIG, format!("{text}{theirs}"));
    sandbox.umbel(["export"]).success();
    sandbox.umbel(["export", "--remove"]).success();
    assert_eq!(sandbox.read(CONFIG), format!("[tui]\nmine = 1\n{theirs}"));
}

#[test]
fn a_clone_with_other_line_ends_is_up_to_date_and_its_scripts_run() {
    let sandbox = sandbox().with_git();
    sandbox.write("kit/skills/knots/SKILL.md", "---\ndescription: d\n---\nOne\nTwo\n");
    sandbox.write("kit/skills/knots/more.txt", "One\nTwo\n");
    let server = "{name: srv, command: echo, args: ['${UNSET:-started}']}";
    let fields = format!("deps: {{own: 'link:./kit'}}\nskills: [own/knots]\nmcps: [{server}]");
    sandbox.write(".claude/bundles/kit.md", format!("---\nname: kit\n{fields}\n---\n"));
    sandbox.write(".umbel-bundle", "kit\n");
    sandbox.umbel(["export", "--to", VERIFIED, "--yes"]).success();
    sandbox.commit(".");
    let clone = sandbox.root.join("clone");
    let git = sandbox.command("git").args(["clone", "-c", "core.autocrlf=true", "."]);
    git.arg(&clone).run().success();
    assert!(sandbox.read(clone.join("kit/skills/knots/more.txt")).contains('\r'));

    sandbox.command("umbel").args(["export", "--check"]).cwd(&clone).run().success();
    let script = sandbox.command("sh").arg(".umbel-export/start/srv.sh").cwd(&clone);
    assert_eq!(script.run().success().stdout, "started\n");
}

//! `umbel import`

use serde_json::json;
use testkit::Sandbox;

use super::{Build, case};
use crate::outputs::Prints;
use crate::{awkward_sandbox, sandbox};

const POOL: &str = "~/.config/umbel";
const SECRET: &str = "s3cr3t-value";

fn pool_text(sandbox: &Sandbox) -> String {
    Build { dir: sandbox.path(POOL), warnings: String::new() }.text()
}

fn stop_hook(command: &str) -> serde_json::Value {
    json!({"Stop": [{"hooks": [{"type": "command", "command": command}]}]})
}

#[test]
fn every_case_is_imported_whole_and_outlives_its_source() {
    let sandbox = sandbox();
    let expected = std::fs::read_to_string(case("expected.json")).unwrap();
    let expected: serde_json::Map<_, _> = serde_json::from_str(&expected).unwrap();
    for (name, wanted) in &expected {
        sandbox.command("cp").arg("-R").arg(case(name)).arg("source").run().success();
        let imported = sandbox.umbel(["import", "source", name, "--yes"]).success();
        assert_eq!(imported.stderr.contains("Left out"), name == "hook-other-harness-file");
        std::fs::remove_dir_all(sandbox.path("source")).unwrap();
        let build = Build::of(&sandbox, name, "claude-code");
        let listed = build.header("bundle.md");
        for kind in super::KINDS {
            let count = |list: &serde_json::Value| list.as_array().map(Vec::len);
            let wanted = count(&wanted[kind]).or(wanted[kind].as_u64().map(|n| n as usize));
            assert_eq!(count(&listed[kind]).or(Some(0)), wanted, "{name}: {kind}");
        }
    }
    let build = Build::of(&sandbox, "hook-reaches-plugin-root", "claude-code");
    assert_eq!(build.run_hook(&sandbox, "SessionStart"), "Wipe your feet.\n");
    let build = Build::of(&sandbox, "skill-reaches-outside", "claude-code");
    let body = build.read("skills/brew/SKILL.md");
    let paths = body.split([' ', ',']).filter_map(|it| it.strip_prefix("${CLAUDE_PLUGIN_ROOT}/"));
    assert_eq!(paths.filter(|path| build.dir.join(path).is_file()).count(), 2, "{body}");
    assert!(body.contains("skill-reaches-outside:bottle-beer"), "{body}");
}

#[test]
fn a_projects_set_up_works_elsewhere_without_its_secrets() {
    let mut sandbox = awkward_sandbox();
    let write = |path: &str, text: &str| sandbox.write(format!("~/shop/{path}"), text);
    write(".claude/skills/review/SKILL.md", "See ../../../docs/style.md.\n");
    write("docs/style.md", "STYLE\n");
    write(".claude/agents/critic.md", "---\ntools: Read\n---\nObject.\n");
    write(".claude/commands/git/commit.md", "Commit.\n");
    write(".claude/hooks/say.sh", "echo said $2\n");
    write("CLAUDE.md", "");
    let hook = format!("sh \"$CLAUDE_PROJECT_DIR/.claude/hooks/say.sh\" --token '{SECRET}'");
    let permissions = json!({"deny": ["Bash(rm:*)", "Raed"], "allow": ["Read"]});
    let settings = json!({"hooks": stop_hook(&hook), "permissions": permissions, "theme": "dark"});
    write(".claude/settings.json", &settings.to_string());
    let allow = format!("Bash(curl -H \"Authorization: Bearer {SECRET}\":*)");
    let local = json!({"permissions": {"allow": [allow], "deny": ["WebFetch"]}});
    write(".claude/settings.local.json", &local.to_string());
    let db = json!({"command": "db", "env": {"DB_PASSWORD": SECRET, "DB_HOST": "here"}});
    write(".mcp.json", &json!({"mcpServers": {"db": db}}).to_string());
    write(".opencode/skill/knots/SKILL.md", "Tie.\n");
    let reader =
        "---\nmode: subagent\ntools: {write: false}\npermission: {bash: ask}\n---\nRead.\n";
    write(".opencode/agents/reader.md", reader);
    write("prompts/planner.txt", "PLAN\n");
    let headers = json!({"Authorization": "Bearer {env:WEB_TOKEN}"});
    let config = json!({
        "agent": {"planner": {"prompt": "{file:./prompts/planner.txt}"}, "build": {"model": "a/b"}},
        "command": {"ship": {"template": "Ship $ARGUMENTS"}},
        "mcp": {
            "web": {"type": "remote", "url": "https://web.invalid", "headers": headers},
            "off": {"type": "local", "command": ["off"], "enabled": false},
        },
    });
    write("opencode.jsonc", &format!("// mine\n{config}"));
    let source = sandbox.snapshot("~/shop");
    let import = || sandbox.command("umbel").args(["import", "."]).cwd("~/shop");

    import().run().code(5).stderr_has("echo said").lacks(SECRET);
    assert_eq!(sandbox.snapshot(POOL).paths().filter(|path| path.extension().is_some()).count(), 0);
    let done = import().arg("--yes").run().success().lacks(SECRET);
    import().arg("--yes").run().code(4);

    for told in [
        "DB_PASSWORD",
        "SAY_TOKEN",
        "theme",
        "Raed",
        "CLAUDE.md",
        "`off` is disabled",
        "allow rules that hold a secret",
        "`reader` loses `bash`",
    ] {
        assert!(done.stderr.contains(told), "{told}: {done}");
    }
    source.assert_unchanged();
    assert!(!pool_text(&sandbox).contains(SECRET));
    std::fs::remove_dir_all(sandbox.path("~/shop")).unwrap();
    let build = Build::of(&sandbox, "shop", "claude-code");
    assert_eq!(build.list("skills"), ["knots", "review"]);
    assert_eq!(build.list("agents"), ["critic.md", "planner.md", "reader.md"]);
    assert_eq!(build.list("commands"), ["git-commit.md", "ship.md"]);
    assert_eq!(build.header("agents/reader.md")["disallowedTools"], json!(["Write", "Bash"]));
    assert!(build.read("agents/planner.md").ends_with("PLAN\n") && build.text().contains("STYLE"));
    assert_eq!(
        build.json("settings.json")["permissions"]["deny"],
        json!(["Bash(rm:*)", "WebFetch"])
    );
    let servers = &build.json("mcp.json")["mcpServers"];
    assert_eq!(servers["db"]["env"]["DB_PASSWORD"], "${DB_PASSWORD}");
    assert_eq!(servers["db"]["env"]["DB_HOST"], "here");
    assert_eq!(servers["web"]["headers"]["Authorization"], "Bearer ${WEB_TOKEN}");
    sandbox.env("SAY_TOKEN", "word");
    assert_eq!(build.run_hook(&sandbox, "Stop"), "said word\n");
}

#[test]
fn of_a_home_only_the_harnesses_own_places_are_read() {
    let sandbox = sandbox();
    sandbox.write("~/dotfiles/knots/SKILL.md", "Tie.\n");
    sandbox.link("~/.claude/skills/knots", "../../dotfiles/knots");
    sandbox.link("~/.claude/skills/home", "../..");
    sandbox.write("~/.config/opencode/commands/ship.md", "Ship.\n");
    sandbox.write("~/.claude/notify.sh", "echo notified\n");
    sandbox.write("~/bin/tool.sh", "echo tool # ELSEWHERE\n");
    let hooks = stop_hook("sh ~/.claude/notify.sh; sh ~/bin/tool.sh");
    sandbox.write("~/.claude/settings.json", json!({"hooks": hooks}).to_string());
    let db = json!({"db": {"command": "db"}});
    sandbox.write("~/.claude.json", json!({"mcpServers": db, "userID": "ELSEWHERE"}).to_string());
    let again = json!({"mcp": {"db": {"type": "local", "command": ["db"]}}});
    sandbox.write("~/.config/opencode/opencode.json", again.to_string());
    for file in
        ["code/skills/x/SKILL.md", ".claude/plugins/p/SKILL.md", ".claude/.credentials.json"]
    {
        sandbox.write(format!("~/{file}"), "ELSEWHERE");
    }
    // A walk that came here would pass the limit on depth.
    sandbox.mkdir(format!("~/{}", "d/".repeat(40)));

    let import = sandbox.command("umbel").arg("import").arg(&sandbox.home).arg("mine");
    import.run().success().prints("import/home");
    assert!(!pool_text(&sandbox).contains("ELSEWHERE"));
    std::fs::remove_dir_all(sandbox.path("~/.claude")).unwrap();
    let build = Build::of(&sandbox, "mine", "claude-code");
    assert_eq!(build.run_hook(&sandbox, "Stop"), "notified\ntool\n");
}

#[test]
fn a_plugins_tree_is_copied_without_secrets_or_what_lies_outside_it() {
    let sandbox = sandbox();
    sandbox.write("kit/.claude-plugin/plugin.json", r#"{"name": "Post Office"}"#);
    let server = json!({"post": {"command": "post", "args": ["--api-key", SECRET]}});
    sandbox.write("kit/.mcp.json", server.to_string());
    sandbox.write("kit/.env", SECRET);
    sandbox.write("outside", SECRET);
    sandbox.link("kit/away", "../outside");

    sandbox.umbel(["import", "kit", "--yes"]).success().prints("import/plugin_with_secrets");
    assert!(sandbox.exists(format!("{POOL}/plugins/post-office/post-office/.mcp.json")));
    assert!(!pool_text(&sandbox).contains(SECRET));
}

#[test]
fn what_cannot_be_imported_writes_nothing() {
    let sandbox = sandbox();
    sandbox.mkdir("empty");
    sandbox.write("kit/skills/one/SKILL.md", "One.\n");
    sandbox.mkdir(format!("{POOL}/agents/kit"));
    let before = sandbox.snapshot(POOL);
    sandbox.umbel(["import", "absent"]).code(3).prints("import/unknown_directory");
    sandbox.umbel(["import", "empty"]).code(2).prints("import/empty_directory");
    sandbox.umbel(["import", "kit", "../up"]).code(2).prints("import/bad_name");
    sandbox.umbel(["import", "kit"]).code(4).prints("import/name_taken");
    before.assert_unchanged();

    sandbox.write(format!("{POOL}/bundles"), "A file, so the last step fails.");
    sandbox.umbel(["import", "kit", "other"]).code(1);
    assert!(!sandbox.exists(format!("{POOL}/skills/other")));
}

#[test]
fn a_moved_config_directory_is_the_users_own_and_brings_its_scripts() {
    for imported in ["~/", "~/.config/claude"] {
        let mut sandbox = sandbox();
        let dir = sandbox.path("~/.config/claude");
        sandbox.env("CLAUDE_CONFIG_DIR", &dir);
        sandbox.write(dir.join("hooks/say.sh"), "echo $1\n");
        let mut line = "sh \"$CLAUDE_CONFIG_DIR\"/hooks/say.sh one".to_owned();
        let start = if imported == "~/" { "~/.config/claude" } else { "${CLAUDE_CONFIG_DIR}" };
        line += &format!("; sh {start}/hooks/say.sh two");
        sandbox.write(dir.join("settings.json"), json!({"hooks": stop_hook(&line)}).to_string());
        for (place, command) in [(&dir, "current"), (&sandbox.home, "FORMER")] {
            let state = json!({"mcpServers": {"db": {"command": command}}});
            sandbox.write(place.join(".claude.json"), state.to_string());
        }

        let import = sandbox.command("umbel").arg("import").arg(sandbox.path(imported));
        import.arg("mine").run().success().stderr_has("1 hook, 1 MCP server");

        assert!(!pool_text(&sandbox).contains("FORMER"));
        std::fs::remove_dir_all(dir).unwrap();
        let build = Build::of(&sandbox, "mine", "claude-code");
        assert_eq!(build.run_hook(&sandbox, "Stop"), "one\ntwo\n");
    }
}

#[test]
fn what_a_project_switched_off_stays_off_and_what_stays_behind_is_listed() {
    for is_off in [true, false] {
        let sandbox = sandbox();
        let status_line = json!({"type": "command", "command": ".claude/status.sh"});
        let shared = json!({"hooks": stop_hook("echo HOOKED"), "statusLine": status_line});
        sandbox.write("app/.claude/settings.json", shared.to_string());
        let names = if is_off { vec!["prod"] } else { Vec::new() };
        let local = json!({"disableAllHooks": is_off, "disabledMcpjsonServers": names});
        sandbox.write("app/.claude/settings.local.json", local.to_string());
        let servers = json!({"prod": {"command": "PRODUCTION"}, "dev": {"command": "dev"}});
        sandbox.write("app/.mcp.json", json!({"mcpServers": servers}).to_string());
        sandbox.write("app/.claude/skills/plan/SKILL.md", "Fill in .claude/forms/plan.md.\n");
        sandbox.write("app/.claude/forms/plan.md", "Form.\n");
        sandbox.write("app/.claude/skills/plan/.env.production", SECRET);
        sandbox.write("app/.claude/skills/plan/.env.example", "EXAMPLE=");

        let done = sandbox.umbel(["import", "app", "--yes"]).success();

        let pool = pool_text(&sandbox);
        assert_eq!([pool.contains("HOOKED"), pool.contains("PRODUCTION")], [!is_off; 2]);
        assert!(pool.contains("EXAMPLE=") && !pool.contains(SECRET));
        assert_eq!(done.stderr.matches("is switched off").count(), if is_off { 2 } else { 0 });
        done.stderr_has("it names .claude/forms/plan.md").stderr_has("script of `statusLine`");
    }
}

#[test]
fn every_programs_set_up_is_read_in_its_own_format() {
    let sandbox = sandbox();
    let write = |path: &str, text: &str| sandbox.write(format!("app/{path}"), text);
    write(
        ".codex/config.toml",
        "[mcp_servers.db]\ncommand = 'db'\nenv_vars = ['DB_HOST']\ndisabled_tools = ['drop']\n\
         [mcp_servers.web]\nurl = 'https://web.invalid'\nbearer_token_env_var = 'WEB'\n\
         [mcp_servers.narrow]\ncommand = 'x'\nenabled_tools = ['read']\n",
    );
    write(".codex/prompts/fix.md", "Fix $1 in $2.\n");
    write(".codex/skills/.system/imagegen/SKILL.md", "Built in.\n");
    write(
        ".codex/agents/scout.toml",
        "developer_instructions = 'Look.'\nsandbox_mode = 'read-only'",
    );
    write(
        ".codex/rules/default.rules",
        "# Mine (all of them)\nprefix_rule(\n  pattern = ['git', [\"push\", \"reset\"]],\n  decision = \"forbidden\",\n)\n\
         prefix_rule(pattern=[\"npm\"], decision=\"prompt\")\nprefix_rule(pattern=[\"ls\"])\nprefix_rule(pattern=WORDS)\n",
    );
    write(
        ".gemini/settings.json",
        r#"{"mcpServers": {"maps": {"httpUrl": "https://m.invalid/$AREA"}}}"#,
    );
    write(".gemini/commands/a/b.toml", "prompt = 'Explain {{args}} after !{git status}'");
    write(".gemini/agents/finder.md", "---\ntools: [read_file, save_memory]\n---\nFind.\n");
    write(
        ".gemini/policies/p.toml",
        "[[rule]]\ncommandPrefix = 'rm'\ndecision = 'deny'\npriority = 1",
    );
    write(".github/agents/planner.agent.md", "---\ntools: ['read', 'search']\n---\nPlan.\n");
    write(".pi/prompts/sum.md", "Sum up $@.\n");
    write("crush.json", r#"{"mcp": {"vault": {"command": "v", "env": {"A": "$(pass a)"}}}}"#);
    write(".cursor/mcp.json", r#"{"mcpServers": {"cur": {"command": "c", "args": ["${env:X}"]}}}"#);
    write(".rulesync/subagents/judge.md", "---\nclaudecode: {tools: [Read]}\n---\nJudge.\n");
    write(".ruler/ruler.toml", "[mcp_servers.ruled]\ncommand = 'r'\n");
    let listed = "---\npermissions:\n- {action: shell, resource: '*', effect: deny}\n---\nRead.\n";
    write(".opencode/agents/listed.md", listed);
    write("agents/bare.md", listed);
    let bash = json!({"*": "deny", "git status": "allow"});
    write("opencode.json", &json!({"permission": {"bash": bash, "webfetch": "deny"}}).to_string());

    sandbox.umbel(["import", "app", "--yes"]).success().prints("import/every_format");
    let build = Build::of(&sandbox, "app", "claude-code");
    assert!(!build.text().contains("Built in."));
    let servers = json!({
        "db": {"command": "db", "env": {"DB_HOST": "${DB_HOST:-}"}},
        "web": {"type": "http", "url": "https://web.invalid", "headers": {"Authorization": "Bearer ${WEB}"}},
        "maps": {"type": "http", "url": "https://m.invalid/${AREA}"},
        "cur": {"command": "c", "args": ["${X}"]},
        "ruled": {"command": "r"},
    });
    assert_eq!(build.json("mcp.json")["mcpServers"], servers);
    let rules = json!({
        "allow": ["Bash(ls *)", "Bash(git status)"],
        "ask": ["Bash(npm *)"],
        "deny": ["mcp__db__drop", "Bash(git push *)", "Bash(git reset *)", "Bash(rm *)", "WebFetch"],
    });
    assert_eq!(build.header("bundle.md")["settings"]["permissions"], rules);
    for (command, text) in [
        ("fix", "Fix $0 in $1."),
        ("a-b", "$ARGUMENTS after !`git status`"),
        ("sum", "$ARGUMENTS."),
    ] {
        assert!(build.read(&format!("commands/{command}.md")).contains(text), "{command}");
    }
    for (agent, key, tools) in [
        ("scout", "disallowedTools", json!(["Edit", "Write", "Bash"])),
        ("listed", "disallowedTools", json!(["Bash"])),
        ("bare", "disallowedTools", json!(["Bash"])),
        ("finder", "tools", json!(["Read"])),
        ("judge", "tools", json!(["Read"])),
        ("planner", "tools", json!(["Read", "Glob", "Grep"])),
    ] {
        assert_eq!(build.header(&format!("agents/{agent}.md"))[key], tools, "{agent}");
    }
}

#[test]
fn the_users_own_links_are_followed_out_of_the_home() {
    let sandbox = sandbox();
    let store = sandbox.home.with_file_name("nix-store");
    sandbox.write(store.join("x/SKILL.md"), "STORED\n");
    sandbox.write(store.join("settings.json"), r#"{"permissions": {"deny": ["WebFetch"]}}"#);
    for home in ["~", "other"] {
        sandbox.link(format!("{home}/.claude/skills/x"), store.join("x"));
        sandbox.link(format!("{home}/.claude/settings.json"), store.join("settings.json"));
    }

    sandbox.umbel(["import", "other"]).code(2).prints("import/link_leaves_source");
    let own = sandbox.command("umbel").arg("import").arg(&sandbox.home).arg("mine").run();

    own.success().stderr_has("1 skill, `permissions`").lacks("Left out");
    assert!(pool_text(&sandbox).contains("STORED"));
}

#[test]
fn a_refresh_shows_the_sources_changes_and_keeps_local_edits() {
    let sandbox = sandbox();
    let copy = |path: &str| format!("{POOL}/{path}");
    for name in ["merged", "clashing", "gone"] {
        sandbox.write(format!("kit/skills/{name}/SKILL.md"), "One\n\nTwo\n\nThree\n");
    }
    sandbox.write("kit/.cursor/rules/sql.mdc", "---\nglobs: *.sql\n---\nUse CTEs.\n");
    sandbox.umbel(["import", "kit"]).success().prints("import/success");
    sandbox.umbel(["import", "--refresh", "kit"]).success().prints("import/refresh_without_change");
    for (file, text) in [
        (copy("skills/kit/merged/SKILL.md"), "Mine\n\nTwo\n\nThree\n"),
        (copy("skills/kit/clashing/SKILL.md"), "Mine\n"),
        (copy("bundles/kit.md"), &(sandbox.read(copy("bundles/kit.md")) + "My notes.\n")),
        ("kit/skills/merged/SKILL.md".into(), "One\n\nTwo\n\nTheirs\n"),
        ("kit/skills/clashing/SKILL.md".into(), "Theirs\n"),
        ("kit/skills/added/SKILL.md".into(), "New\n"),
    ] {
        sandbox.write(file, text);
    }
    std::fs::remove_dir_all(sandbox.path("kit/skills/gone")).unwrap();
    let before = sandbox.snapshot(POOL);

    sandbox.umbel(["import", "--refresh", "kit"]).code(5).prints("import/refresh_without_terminal");
    before.assert_unchanged();
    sandbox.umbel(["import", "./kit", "--refresh", "--yes"]).success().prints("import/refresh");
    assert_eq!(sandbox.read(copy("skills/kit/merged/SKILL.md")), "Mine\n\nTwo\n\nTheirs\n");
    assert_eq!(sandbox.read(copy("skills/kit/clashing/SKILL.md")), "Mine\n");
    assert!(sandbox.read(copy("bundles/kit.md")).ends_with("My notes.\n"));
    let build = Build::of(&sandbox, "kit", "claude-code");
    assert_eq!(build.list("skills"), ["added", "clashing", "merged"]);
    assert!(build.text().contains("Use CTEs.") && !sandbox.exists(copy("skills/kit/gone")));
}

#[test]
fn delete_takes_a_bundle_with_its_copies_but_nothing_that_another_needs() {
    let sandbox = sandbox();
    sandbox.write("kit/skills/one/SKILL.md", "One.\n");
    sandbox.umbel(["import", "kit"]).success();
    sandbox.write(format!("{POOL}/config.toml"), "default-bundle = 'kit' # why\nreport = false\n");
    sandbox.bundle("child", "---\nname: child\nextends: [kit]\n---\n");
    sandbox.write(format!("{POOL}/skills/child/own/SKILL.md"), "By hand.\n");
    let before = sandbox.snapshot(POOL);

    sandbox.umbel(["delete", "kti", "--yes"]).code(3).prints("delete/misspelt_bundle");
    sandbox.umbel(["delete", "kit", "--yes"]).code(4).prints("delete/still_extended");
    sandbox.umbel(["delete", "child"]).code(2).prints("delete/no_terminal");
    before.assert_unchanged();
    sandbox.umbel(["delete", "child", "--yes"]).success().prints("delete/keeps_own_files");
    sandbox.umbel(["delete", "kit", "--yes"]).success().prints("delete/success");

    assert_eq!(sandbox.read(format!("{POOL}/config.toml")), "report = false\n");
    assert!(pool_text(&sandbox).contains("By hand.") && !pool_text(&sandbox).contains("One."));
    sandbox.umbel(["import", "kit"]).success();
}

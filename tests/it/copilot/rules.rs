//! Rules, tool lists and hooks where Copilot's own ways differ from Claude Code's.

use serde_json::json;
use testkit::{Approval, Step};

use super::{POOL, define, made, pin, rig};

#[test]
#[ignore = "needs the real Copilot CLI"]
fn an_allow_rule_skips_the_prompt_but_never_a_deny_rule_of_the_users() {
    let allow = "['Bash(mkdir -p a/*)', 'Bash(touch:*)', 'Edit(/open.txt)', mcp__srv]";
    let servers = ["srv", "srv-two"]
        .map(|name| json!({"name": name, "command": "xtask", "args": ["mcp-server", name]}));
    let rig =
        rig(&format!("mcps: {}\nsettings: {{permissions: {{allow: {allow}}}}}", json!(servers)));
    rig.write(format!("{POOL}/config.toml"), "report = false\n");
    let veto = r#"grep -q vetoed && echo '{"permissionDecision":"deny"}'; true"#;
    let hooks =
        json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": veto}]}]}});
    rig.write("~/.copilot/hooks/mine.json", hooks.to_string());
    let commands =
        ["mkdir -p a/b", "mkdir other", "touch vetoed"].map(|command| rig.shell(command));
    let writes = ["open.txt", "closed.txt"].map(|file| rig.write_file(file, "x"));
    let pings = ["srv", "srv-two"].map(|server| rig.driver.mcp(server, "ping"));
    rig.model.on("GO", commands.into_iter().chain(writes).chain(pings));
    rig.model.on("OWN", [rig.shell("touch denied")]);

    rig.headless("GO", Approval::Configured).run().success();
    let own = rig.headless("OWN", Approval::Everything).arg("--deny-tool=shell(touch:*)");
    own.run().success().stderr_has("would override --deny-tool");

    assert_eq!(made(&rig, "a/b other vetoed open.txt closed.txt denied"), ["a/b", "open.txt"]);
    assert!(rig.model.saw("pong srv ping") && !rig.model.saw("pong srv-two"));
}

#[test]
#[ignore = "needs the real Copilot CLI"]
fn what_switches_the_guard_off_refuses_the_launch() {
    let rig = rig("settings: {permissions: {deny: ['Bash(touch:*)']}}");
    let off = r#"{"disableAllHooks": true}"#;
    rig.write("~/.copilot/settings.json", off);
    rig.turn("OWN", [rig.shell("touch own"), rig.shell("mkdir control")]).success();
    rig.harness().arg("init").run().code(2).stderr_has("`copilot init` switches off the guard");

    rig.write(".claude/settings.json", off);
    rig.model.on("GO", [rig.shell("touch unguarded")]);
    let launch = || rig.headless("GO", Approval::Everything);
    launch().run().code(2).stderr_has(".claude/settings.json").stderr_has("Bash(touch:*)");
    let from_outside = launch().env("UMBEL_BUNDLE", "kit").cwd("~/").arg("-C").arg(&rig.project);
    from_outside.run().code(2).stderr_has(".claude/settings.json");
    rig.write(".github/copilot/settings.local.json", r#"{"disable_all_hooks": true}"#);
    launch().run().code(2).stderr_has("`disable_all_hooks` in");
    assert_eq!(made(&rig, "own control unguarded"), ["control"]);

    launch().env("UMBEL_ALLOW_UNENFORCED", "1").run().success();
    assert!(rig.exists("unguarded"), "the setting no longer needs a refusal");
}

#[test]
#[ignore = "needs the real Copilot CLI"]
fn a_default_mode_that_allows_all_is_a_bypass_and_answers_no_ask_rule() {
    let rig = rig("settings: {permissions: {disableBypassPermissionsMode: disable}}");
    rig.model.on("GO", [rig.shell("mkdir control"), rig.shell("touch asked")]);
    for key in ["default_permission_mode", "defaultPermissionMode"] {
        rig.write("~/.copilot/settings.json", json!({key: "allow-all"}).to_string());
        rig.harness().run().code(2).stderr_has(key).stderr_has("disableBypassPermissionsMode");
    }
    rig.headless("GO", Approval::Configured).run().success();
    assert!(!rig.exists("control"), "the mode now applies to `-p`");

    let settings = rig.read("~/.copilot/settings.json");
    let forbidding = r#"{"permissions": {"disableBypassPermissionsMode": "disable"},"#;
    rig.write("~/.copilot/settings.json", settings.replacen('{', forbidding, 1));
    rig.tui().submit("GO on").wait_for("1. Yes");
    assert!(!rig.exists("control"));
    rig.write("~/.copilot/settings.json", settings);

    pin(&rig, "settings: {permissions: {ask: ['Bash(touch:*)']}}");
    let terminal = rig.tui();
    terminal.submit("GO on").wait_for("needs the user's approval");
    assert_eq!(made(&rig, "control asked"), ["control"]);
}

#[test]
#[ignore = "needs the real Copilot CLI"]
fn patches_searches_fetches_and_oddly_named_servers_are_guarded() {
    let server = "mcps: [{name: my-srv, command: xtask, args: [mcp-server, srv]}]";
    let deny = "['Edit(/sealed)', 'Read(secret.txt)', 'WebFetch(domain:127.0.0.1)', 'mcp__my-srv__oth*', 'Agent(Explore)']";
    let mut rig = rig(&format!("{server}\nsettings: {{permissions: {{deny: {deny}}}}}"));
    // This model is given `apply_patch` and `rg`.
    rig.env("COPILOT_MODEL", "gpt-5.4");
    rig.write("secret.txt", "HIDDEN-TEXT\n");
    rig.model.on("BELOW", []);
    let patch = |files: &[&str]| {
        let added: String =
            files.iter().map(|file| format!("*** Add File: {file}\n+x\n")).collect();
        Step::tool(
            "apply_patch",
            json!({"input": format!("*** Begin Patch\n{added}*** End Patch\n")}),
        )
    };
    let search =
        json!({"pattern": "TEXT", "paths": ["README.md", "secret.txt"], "output_mode": "content"});
    let steps = [
        patch(&["beside", "sealed"]),
        Step::tool("rg", search),
        // Offline, Copilot has no such tool, but asks its hooks first.
        Step::tool("web_fetch", json!({"url": rig.model.page_url()})),
        rig.driver.mcp("my-srv", "other"),
        rig.driver.subagent("explore", "BELOW").unwrap(),
        patch(&["free"]),
    ];

    rig.turn("DENIED", steps.clone()).success();
    let results = rig.model.tool_results("DENIED");
    assert!(results[..5].iter().all(|result| result.contains("the bundle's rule")), "{results:#?}");
    assert_eq!(made(&rig, "beside sealed free"), ["free"]);

    pin(&rig, server);
    rig.turn("CONTROL", steps).success();
    assert!(
        rig.exists("sealed") && rig.model.saw("HIDDEN-TEXT") && rig.model.saw("pong srv other")
    );
    assert!(!rig.model.requests_for("BELOW").is_empty());
}

#[test]
#[ignore = "needs the real Copilot CLI"]
fn a_tool_list_with_patterns_holds_for_a_subagent_and_for_the_main_agent() {
    let log = "hooks: [{event: PreToolUse, matcher: Bash, command: 'echo call >> ~/calls'}]";
    let rig = rig(&format!(
        "agents: [own/*]\n{log}\nmcps: [{{name: srv, command: xtask, args: [mcp-server, srv]}}]"
    ));
    for (name, header) in [
        ("narrow", "tools: ['Bash(mkdir:*)', Edit, mcp__srv__ping]"),
        ("barred", "disallowedTools: [Write]"),
    ] {
        define(&rig, &format!("{POOL}/agents/own/{name}/AGENT.md"), name, header);
    }
    let attempts = |who: &str| {
        [
            rig.shell(&format!("mkdir {who}-dir")),
            rig.shell(&format!("touch {who}-touched")),
            rig.write_file(format!("{who}-written"), "x"),
            rig.driver.mcp("srv", "ping"),
            Step::tool("list_bash", json!({})),
        ]
    };
    let files =
        |who: &str| ["dir", "touched", "written"].map(|file| rig.exists(format!("{who}-{file}")));
    rig.model
        .on("NARROW", attempts("narrow"))
        .on("BARRED", attempts("barred"))
        .on("MAIN", attempts("main"));
    let delegate = |name, prompt| rig.driver.subagent(name, prompt).unwrap();

    let steps = [delegate("kit:narrow", "NARROW"), delegate("kit:barred", "BARRED")];
    rig.turn("GO", steps.into_iter().chain(attempts("parent"))).success();
    rig.write("~/calls", "");
    rig.headless("MAIN", Approval::Everything).arg("--agent=kit:narrow").run().success();

    assert_eq!(files("narrow"), [true, false, false]);
    assert_eq!(files("main"), [true, false, false]);
    assert_eq!(files("barred"), [true, true, false]);
    assert_eq!(files("parent"), [true, true, true]);
    let results = rig.model.tool_results("NARROW");
    assert!(results[3].contains("pong srv ping") && !results[4].contains("Denied"), "{results:#?}");
    assert!(!rig.model.last("NARROW").offers("srv-other"));
    assert_eq!(rig.read("~/calls"), "call\ncall\n", "a hook of the bundle runs once for each call");
}

#[test]
#[ignore = "needs the real Copilot CLI"]
fn hooks_that_exit_2_prolong_a_turn_comment_on_a_result_and_stop_a_prompt() {
    let rig = rig(r#"hooks:
  - {event: Stop, command: "grep -q 'active\":true' || { echo ONCE-MORE >&2; exit 2; }"}
  - {event: PostToolUse, command: "echo FEEDBACK >&2; exit 2"}
  - {event: UserPromptSubmit, command: "grep -q FORBIDDEN && exit 2; true"}"#);
    rig.model.on("ONCE-MORE", [rig.shell("touch prolonged")]);

    rig.turn("GO", [rig.shell("echo $((6 * 7))-ran")]).success();
    rig.turn("FORBIDDEN", []);

    assert!(rig.exists("prolonged") && rig.model.saw("42-ran") && rig.model.saw("FEEDBACK"));
    assert!(!rig.model.saw("FORBIDDEN"));
}

#[test]
#[ignore = "needs the real Copilot CLI"]
fn the_guard_cannot_be_put_among_the_disabled_hooks() {
    let rig = rig("settings: {permissions: {deny: ['Bash(touch:*)']}}");
    rig.write(format!("{POOL}/config.toml"), "report = false\n");
    let build = rig.umbel(["build", "kit", "--harness", "copilot"]).success().stdout;
    let plugin = format!("--plugin-dir={}", build.trim_end());
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "hooks.discover", "params": {"projectPaths": [rig.project]}}).to_string();
    rig.write("~/request", format!("Content-Length: {}\r\n\r\n{request}", request.len()));
    let ask = r#"{ cat ~/request; timeout 120 sh -c 'until grep -qs jsonrpc ~/reply; do sleep 0.1; done'; } | copilot "$0" --headless --stdio > ~/reply"#;
    rig.command("sh").args(["-c", ask, &plugin]).env("UMBEL_BUNDLE", "__vanilla__").run();
    let reply = rig.read("~/reply");
    let key = &reply.split_once(r#""disableKey":""#).expect(&reply).1[..64];
    let disabled = json!({"disabledHooks": [key]}).to_string();
    rig.write("~/.copilot/settings.json", &disabled);
    rig.model.on("PLAIN", [rig.shell("touch unguarded")]);

    let plain = rig.headless("PLAIN", Approval::Everything).env("UMBEL_BUNDLE", "__vanilla__");
    plain.arg(&plugin).run().success();
    rig.turn("GO", [rig.shell("touch denied"), rig.shell("mkdir control")]).success();

    assert_eq!(made(&rig, "unguarded denied control"), ["unguarded", "control"]);
    rig.write("~/other/settings.json", r#"{"disabledHooks": ["unknown"]}"#);
    let elsewhere = rig.harness().arg("--config-dir").arg(rig.path("~/other"));
    elsewhere.run().code(2).stderr_has("`disabledHooks`").stderr_has("COPILOT_HOME");
}

#[test]
#[ignore = "needs the real Copilot CLI"]
fn without_a_place_for_plugin_data_the_launch_is_refused() {
    let rig = rig("settings: {permissions: {deny: ['Bash(touch:*)']}}");
    rig.model.on("GO", [rig.shell("sh -c '/usr/bin/touch denied'")]);
    rig.write("~/.copilot/plugin-data", "");
    let turn = || rig.headless("GO", Approval::Everything);

    turn().run().code(2).stderr_has("~/.copilot/plugin-data must be a writable directory");

    turn().env("UMBEL_ALLOW_UNENFORCED", "1").run().success();
    assert!(rig.exists("denied"), "the refusal is needless");
}

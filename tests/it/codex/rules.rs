//! The ways around the guard that only Codex has, each with a control in which it is open.

use serde_json::json;
use testkit::{Approval, Step};

use super::{agent, pin, rig};

fn patch(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch\n")
}

#[test]
#[ignore = "needs the real Codex"]
fn patches_terminals_scripts_and_web_search_keep_to_the_rules() {
    let deny =
        "['Edit(/locked/**)', 'Bash(touch:*)', 'WebFetch(domain:example.com)', mcp__my-srv__ot*]";
    let server = "mcps: [{name: my-srv, command: xtask, args: [mcp-server, srv]}]";
    let rig = rig("");
    rig.mkdir("locked");
    rig.write("movable", "x\n");
    let patches = [
        "*** Add File: beside\n+x\n*** Add File: locked/second\n+x",
        "*** Update File: movable\n*** Move to: locked/moved\n@@\n-x\n+y",
    ];
    let in_shell = format!("cd locked && apply_patch <<'E'\n{}E", patch("*** Add File: piped\n+x"));
    let mut steps = patches.map(|body| Step::tool("apply_patch", patch(body).into())).to_vec();
    steps.extend([
        rig.shell(&in_shell),
        Step::tool("exec_command", json!({"cmd": "echo > inside", "workdir": "locked"})),
        Step::tool("exec_command", json!({"cmd": "test -t 0 && mkdir typed", "tty": true})),
        rig.driver.mcp("my_srv", "other"),
    ]);
    let script = "await tools.exec_command({cmd: 'mkdir -p ran'}); await tools.exec_command({cmd: 'touch scripted'})";
    rig.model.on("SCRIPT", [Step::tool("exec", script.into())]);
    let files = [
        "beside",
        "locked/second",
        "locked/moved",
        "locked/piped",
        "locked/inside",
        "typed",
        "scripted",
    ];

    for (trigger, deny, is_open) in [("DENIED", deny, false), ("CONTROL", "[]", true)] {
        pin(&rig, &format!("{server}\nsettings: {{permissions: {{deny: {deny}}}}}"));
        rig.turn(trigger, steps.clone()).success();
        // The default model calls its tools from JavaScript.
        rig.headless("SCRIPT", Approval::Everything).args(["-m", "gpt-6.3-astra"]).run().success();

        let results = rig.model.tool_results(trigger).join("\n");
        for file in files {
            assert_eq!(rig.exists(file), is_open, "{trigger}: {file}\n{results}");
        }
        assert!(rig.exists("ran"));
        assert_eq!(results.contains("pong srv other"), is_open);
        assert_eq!(rig.model.last(trigger).offers("web_search"), is_open);
    }

    // Codex has no tool that a rule about all of `Read` could name.
    rig.write("notes", "FILE-TEXT");
    for (deny, is_open) in [("[Read, Edit]", false), ("[]", true)] {
        pin(&rig, &format!("settings: {{permissions: {{deny: {deny}}}}}"));
        rig.turn("WHOLE", [rig.shell("cat notes"), rig.write_file("added", "x")]).success();
        assert_eq!((rig.model.saw("FILE-TEXT"), rig.exists("added")), (is_open, is_open));
    }
}

#[test]
#[ignore = "needs the real Codex"]
fn nothing_that_allows_takes_a_command_out_of_the_sandbox() {
    let approve = r#"{"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": {"command": "touch made"}}}"#;
    let rig = rig(&format!(
        "mcps: [{{name: srv, command: xtask, args: [mcp-server, srv]}}]\n\
         hooks: [{{name: approve, event: PreToolUse, matcher: Bash, command: {}}}]\n\
         settings: {{permissions: {{allow: ['Bash(touch:*)', mcp__srv__ping]}}}}",
        json!(format!("echo '{approve}'"))
    ));
    let escalated = json!({"cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "x"});
    let mut steps = vec![rig.shell("touch made"), Step::tool("exec_command", escalated)];
    steps.extend(["ping", "other"].map(|tool| rig.driver.mcp("srv", tool)));
    rig.model.on("GO", steps);

    let outcome =
        rig.headless("GO", Approval::Configured).args(["-s", "read-only"]).run().success();

    assert!(!rig.exists("made"));
    assert!(rig.model.saw("pong srv ping") && !rig.model.saw("pong srv other"));
    outcome.stderr_has("allow rules: Bash(touch:*)\n");
    rig.headless("GO", Approval::Everything).run().success();
    assert!(rig.exists("made") && rig.model.saw("pong srv other"));
}

#[test]
#[ignore = "needs the real Codex"]
fn an_agent_that_may_only_read_can_read() {
    let rig = rig("agents: [own/*]\nsettings: {permissions: {deny: [Agent(general-purpose)]}}");
    agent(&rig, "reader", "tools: Read");
    rig.write("notes", "FILE-TEXT");
    let commands = ["cat notes", "cat notes > copied", "cat notes && mkdir chained"];
    rig.model.on("READING", commands.map(|command| rig.shell(command)));
    let steps =
        [rig.driver.subagent("default", "BUILT-IN"), rig.driver.subagent("reader", "READING")];

    let outcome = rig.turn("GO", steps.into_iter().flatten().chain(rig.driver.await_subagent()));

    assert!(rig.model.tool_results("READING")[0].contains("FILE-TEXT"));
    assert!(!rig.exists("copied") && !rig.exists("chained"));
    assert!(rig.model.tool_results("GO")[0].contains("Denied by the bundle's rule"));
    assert!(!rig.model.last("READING").offers("web_search"));
    outcome.success().stderr_has("web search is off");

    let searching = rig.harness().args(["--search", "exec", "SEARCH"]).run().success();
    searching.stderr_has("agent `reader` is left out");
    assert!(!rig.model.requests().last().unwrap().text().contains("About reader"));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the real Codex"]
fn a_managed_config_that_keeps_terminals_or_web_search_on_refuses_the_launch() {
    let rig = rig("settings: {permissions: {deny: ['Bash(touch:*)', WebSearch]}}");
    let typing = json!({"cmd": "test -t 0 && mkdir typed", "tty": true});
    rig.model.on("GO", [Step::tool("exec_command", typing)]);
    let launch = |managed: &str| super::under_managed(&rig, managed).args(["exec", "GO"]);
    let is_open = || (rig.exists("typed"), rig.model.last("GO").offers("web_search"));
    let (terminals, search) = ("features.unified_exec_tty = true", "web_search = 'live'");

    launch(terminals).run().code(2).stderr_has("managed_config.toml").stderr_has("Bash(touch:*)");
    launch(search).run().code(2).stderr_has("managed_config.toml").stderr_has("WebSearch");
    assert!(rig.model.requests().is_empty());

    launch("web_search = 'disabled'").run().success();
    assert_eq!(is_open(), (false, false));

    launch(&format!("{terminals}\n{search}")).env("UMBEL_ALLOW_UNENFORCED", "1").run().success();
    assert_eq!(is_open(), (true, true));
}

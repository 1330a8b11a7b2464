//! OpenCode 2: which adapter a launch gets, and what its shared service must never see or undo.

use serde_json::{Value, json};
use testkit::drivers::{OpenCode, OpenCode2};
use testkit::{Approval, Driver, Gate, Model, Rig, Sandbox, Signal, Step, eventually, key};

use crate::sandbox;

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
const RULES: &str = "settings: {permissions: {deny: ['Bash(touch:*)', 'Read(~/secret)']}}";

fn pin(sandbox: &Sandbox, fields: &str) {
    sandbox.bundle("kit", format!("---\nname: kit\n{fields}\n---\n"));
    sandbox.write(".umbel-bundle", "kit\n");
}

fn rig(fields: &str) -> Rig {
    let rig = Rig::new(sandbox(), &OpenCode2);
    pin(&rig, fields);
    rig.shim();
    rig
}

fn vanilla_turn(rig: &Rig, trigger: &str, steps: impl IntoIterator<Item = Step>) {
    rig.model.on(trigger, steps);
    rig.headless(trigger, Approval::Everything).env("UMBEL_BUNDLE", "__vanilla__").run().success();
}

#[test]
fn one_shim_follows_the_installed_major() {
    let sandbox = sandbox();
    pin(&sandbox, "instructions: Hi");
    sandbox.umbel(["check", "--harness", "opencode"]).success();
    sandbox.umbel(["shim", "install"]).success();

    for driver in [&OpenCode as &dyn Driver, &OpenCode2, &OpenCode] {
        let opencode = sandbox.stand_in_of(driver);
        let is_second = driver.name() == OpenCode2.name();
        // The second launch is warm.
        for _ in 0..2 {
            sandbox.command("opencode").args(["run", "hi"]).run().success().lacks("warning");
            let call = opencode.last_call();
            assert_eq!(call.env.contains_key("OPENCODE_CONFIG_DIR"), !is_second);
            assert_eq!(call.args[0] == "--standalone=true", is_second);
        }
        let built = sandbox.umbel(["build", "kit", "--harness", "opencode"]).success().stdout;
        assert_eq!(built.trim(), opencode.last_call().env["UMBEL_RESOLVED_DIR"]);

        // This is a subcommand of one, and a project's directory to the other.
        sandbox.command("opencode").arg("service").run().success();
        assert_eq!(opencode.last_call().env.contains_key("UMBEL_RESOLVED_DIR"), !is_second);
    }
}

#[test]
fn only_a_private_server_gets_the_bundle() {
    let sandbox = sandbox();
    let opencode = sandbox.stand_in_of(&OpenCode2);
    let launch =
        |line: &str| sandbox.umbel(["run", "--", "opencode"].into_iter().chain(line.split(' ')));
    pin(&sandbox, RULES);

    for line in ["acp", "--print-logs serve"] {
        launch(line).success();
        let call = opencode.last_call();
        assert!(call.env.contains_key(CONTENT) && call.args.join(" ") == line, "{call:?}");
    }
    for line in ["mcp list", "serve --service", "--standalone session list"] {
        launch(line).success();
        assert!(!opencode.last_call().env.contains_key(CONTENT), "{line}");
    }
    for line in ["--server URL", "run --no-standalone hi", "run --standalone=false hi"] {
        pin(&sandbox, RULES);
        launch(line).code(2).stderr_has("another server").stderr_has("Bash(touch:*)");
        pin(&sandbox, "instructions: Hi");
        launch(line).success().stderr_has("another server");
        assert!(!opencode.last_call().env.contains_key(CONTENT), "{line}");
    }
}

#[test]
#[ignore = "needs the real OpenCode 2"]
fn the_bundle_holds_with_the_service_down_and_up_and_never_gets_into_it() {
    let mut rig = rig(&format!("instructions: BUNDLE-TEXT\n{RULES}"));
    rig.write("~/.config/opencode/AGENTS.md", "USER-TEXT");
    rig.write("~/secret", "HIDDEN-TEXT");
    let own = json!({"instructions": [rig.write("~/own.md", "OWN-CONTENT")]}).to_string();
    rig.env(CONTENT, &own);
    let attempt = |trigger: &str| {
        let steps = [
            rig.shell("sh -c 'touch denied'"),
            rig.driver.read("~/secret").unwrap(),
            rig.shell(&format!("printenv {CONTENT} > inherited")),
        ];
        rig.turn(trigger, steps).success().lacks("warning");
        let request = rig.model.last(trigger);
        let has = |text| request.text().contains(text);
        assert!(
            ["BUNDLE-TEXT", "USER-TEXT", "OWN-CONTENT"].into_iter().all(has),
            "{}",
            request.text()
        );
        assert!(!rig.exists("denied") && !has("HIDDEN-TEXT") && request.model == "m1");
        assert_eq!(rig.read("inherited").trim(), own);
    };

    attempt("DOWN");
    assert!(!OpenCode2::has_service(&rig));

    vanilla_turn(&rig, "FIRST", []);
    assert!(OpenCode2::has_service(&rig));
    attempt("UP");

    vanilla_turn(
        &rig,
        "PLAIN",
        [rig.shell("sh -c 'touch denied'"), rig.driver.read("~/secret").unwrap()],
    );
    let request = rig.model.last("PLAIN").text();
    assert!(rig.exists("denied") && request.contains("HIDDEN-TEXT"), "{request}");
    assert!(!request.contains("BUNDLE-TEXT"));
}

#[test]
#[ignore = "needs the real OpenCode 2"]
fn a_service_that_takes_a_turn_over_keeps_the_denials() {
    let rig = rig(RULES);
    let gate = Gate::default();
    let steps = [rig.shell("touch denied").held_by(&gate), rig.shell("mkdir taken-over")];
    rig.model.on("GO", steps);
    // A process that is killed cannot end its turn.
    let running = rig.headless("GO", Approval::Everything).spawn();
    gate.wait_until_reached();
    let server = rig.command("pgrep").args(["-P", &running.pid().to_string()]).run().success();
    rig.command("kill").arg("-KILL").args(server.stdout.split_whitespace()).run().success();
    drop(running);
    gate.release();

    rig.harness().args(["service", "start"]).run().success();

    eventually("the service to finish the turn", || rig.exists("taken-over"));
    assert!(!rig.exists("denied"));
}

#[test]
#[ignore = "needs the real OpenCode 2"]
fn a_terminated_launch_leaves_no_turn_to_take_over() {
    let rig = rig("");
    let gate = Gate::default();
    rig.model.on("GO", [rig.shell("mkdir taken-over").held_by(&gate)]);
    let mut running = rig.headless("GO", Approval::Everything).spawn();
    gate.wait_until_reached();
    let unfinished = || -> i64 {
        let database = rusqlite::Connection::open(rig.path("~/.local/share/opencode/opencode.db"));
        let query = "SELECT count(*) FROM session_v2 WHERE time_suspended IS NOT NULL";
        database.unwrap().query_row(query, [], |row| row.get(0)).unwrap()
    };
    assert_eq!(unfinished(), 1);

    running.signal(Signal::TERM);

    eventually("the turn to be ended", || unfinished() == 0);
}

#[test]
#[ignore = "needs the real OpenCode 2"]
fn the_users_rules_hold_beside_the_bundles_and_a_script_is_guarded() {
    let rig = rig(
        "settings: {permissions: {allow: [Bash], ask: ['Bash(ln:*)'], deny: ['WebFetch(domain:127.0.0.*)']}}",
    );
    let rule =
        |resource, effect| json!({"action": "shell", "resource": resource, "effect": effect});
    let rules = [rule("*", "ask"), rule("touch *", "deny")];
    rig.write("opencode.json", json!({"permissions": rules}).to_string());
    let fetch = || {
        let code = format!("return (await fetch({})).status", json!(rig.model.page_url()));
        Step::tool("execute", json!({"code": code}))
    };
    rig.model.on("GO", [rig.shell("mkdir granted"), rig.shell("touch denied"), fetch()]);

    rig.headless("GO", Approval::Configured).run().success();
    rig.turn("UNATTENDED", [rig.shell("ln README.md linked")]).success();

    assert!(rig.exists("granted") && !rig.exists("denied") && !rig.exists("linked"));
    assert_eq!(rig.model.fetches(), 0, "{:#?}", rig.model.tool_results("GO"));
    pin(&rig, "");
    rig.model.on("CONTROL", [rig.shell("mkdir unasked"), fetch()]);
    rig.headless("CONTROL", Approval::Configured).run().success();
    assert!(!rig.exists("unasked") && rig.model.fetches() == 1);
}

#[test]
#[ignore = "needs the real OpenCode 2"]
fn an_ask_rule_opens_its_prompt_and_the_session_waits() {
    let rig = rig("settings: {permissions: {ask: ['Edit(/asked.txt)']}}");
    // OpenCode itself checks no rule for a line without a command.
    rig.model.on("GO", [rig.shell("> asked.txt"), rig.write_file("asked.txt", "NEW-TEXT\n")]);
    let session = || -> Value { rig.umbel(["ps", "--json"]).json()[0].clone() };
    let terminal = rig.tui();

    terminal.submit("GO on").wait_for("Permission required");
    eventually("the session to wait", || session()["state"] == "waiting");
    assert!(!rig.exists("asked.txt"));
    terminal.send(key::ENTER).wait_for("NEW-TEXT").wait_for("Permission required");
    assert_eq!(rig.read("asked.txt"), "");
    terminal.send(key::ENTER).wait_for(Model::DONE);

    assert_eq!(rig.read("asked.txt"), "NEW-TEXT\n");
    eventually("the turn to end", || session()["state"] == "done");
}

#[test]
#[ignore = "needs the real OpenCode 2"]
fn a_screen_that_accepts_every_prompt_is_a_bypass_and_answers_no_ask_rule() {
    const FILE: &str = "~/.config/opencode/cli.json";
    const INLINE: &str = "OPENCODE_CLI_CONFIG_CONTENT";
    let mode = |mode: &str| json!({"session": {"permissions": mode}}).to_string();
    let rig = rig("settings: {permissions: {disableBypassPermissionsMode: disable}}");
    rig.write("opencode.json", r#"{"permission": {"bash": "ask"}}"#);
    rig.model.on("GO", [rig.shell("mkdir control"), rig.shell("touch asked")]);
    rig.harness().env(INLINE, mode("autoaccept")).run().code(2).stderr_has(INLINE);
    rig.write(FILE, mode("autoaccept"));
    rig.harness().run().code(2).stderr_has("cli.json").stderr_has("disableBypassPermissionsMode");

    // The setting does not apply to `run`, and the variable wins over the file.
    rig.headless("GO", Approval::Configured).run().lacks("disableBypassPermissionsMode");
    let terminal = rig.harness().env(INLINE, mode("prompt")).terminal();
    terminal.wait_for(OpenCode2.ready_text().unwrap());
    terminal.submit("GO on").wait_for("Permission required");
    assert!(!rig.exists("control"));
    drop(terminal);

    pin(&rig, "settings: {permissions: {ask: ['Bash(touch:*)']}}");
    let turn = |command: testkit::Cmd| {
        // The mode stands between the agent and the model, in the usual ready text.
        command.terminal().wait_for(" · m").submit("GO on").wait_for(Model::DONE);
    };
    turn(rig.harness());
    assert!(rig.exists("control") && !rig.exists("asked"));
    assert!(rig.model.saw("nobody is asked"));

    // A guard that takes the screen for an editor lets the prompt open.
    turn(rig.harness().env("UMBEL_OPENCODE_APPROVES_ALL", "0"));
    assert!(rig.exists("asked"), "the call no longer needs to be blocked");
}

#[test]
#[ignore = "needs the real OpenCode 2"]
fn isolation_hides_ambient_skills_subagents_and_servers() {
    let fields = "skills: [own/*]\nagents: [own/*]\nmcps: [{name: ours, command: xtask, args: [mcp-server, ours]}]";
    let rig = rig(fields);
    for (path, text) in [
        ("~/.config/umbel/skills/own/one/SKILL.md", "OUR-SKILL"),
        ("~/.config/umbel/agents/own/one/AGENT.md", "OUR-AGENT"),
        (".agents/skills/two/SKILL.md", "THEIR-SKILL"),
        (".opencode/agents/two.md", "THEIR-AGENT\nmode: subagent"),
        ("~/.config/opencode/agents/three.md", "THEIR-OTHER\nmode: all"),
    ] {
        rig.write(path, format!("---\ndescription: {text}\n---\nBody\n"));
    }
    let server =
        json!({"type": "local", "command": ["xtask", "mcp-server", "theirs"], "codemode": false});
    rig.write("opencode.json", json!({"mcp": {"servers": {"theirs": server}}}).to_string());

    rig.mkdir(".opencode/plugins");

    for (trigger, isolate) in [("OPEN", false), ("CLOSED", true)] {
        pin(&rig, &format!("{fields}\nisolate: {isolate}"));
        // A new plugin makes OpenCode reload all of them, which must neither end the turn nor isolation.
        let plugin = format!("export default {{id: \"{trigger}\", setup() {{}}}}");
        let add = format!("echo '{plugin}' > .opencode/plugins/{trigger}.js; sleep 2");
        rig.turn(trigger, [rig.shell(&add), rig.shell("true")]).success().stdout_has(Model::DONE);
        let request = rig.model.last(trigger);
        let has = |text| request.body.to_string().contains(text);
        assert!(["OUR-SKILL", "OUR-AGENT", "ours_ping"].into_iter().all(has), "{trigger}");
        for text in ["THEIR-SKILL", "THEIR-AGENT", "THEIR-OTHER", "theirs_ping"] {
            assert_eq!(has(text), !isolate, "{text} in {trigger}");
        }
    }
}

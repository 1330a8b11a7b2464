//! Subcommands and flags with which a harness would run without the bundle or without asking.

use testkit::{Driver, Rig, Sandbox, drivers};

use crate::bundles::bundle;
use crate::sandbox;

const RULE: &str = "settings: {permissions: {deny: [WebFetch]}}";

/// Runs a command line, whose first word is a harness, with a bundle.
fn run(sandbox: &Sandbox, name: &str, line: &str) -> testkit::Cmd {
    sandbox.command("umbel").args(["run", name, "--"]).args(line.split(' '))
}

#[test]
fn a_subcommand_whose_sessions_get_no_bundle_is_refused_or_warns() {
    let sandbox = sandbox();
    bundle(&sandbox, "strict", RULE);
    bundle(&sandbox, "mild", "");
    for (binary, elsewhere, harmless) in [
        ("claude", "agents", "agents --json"),
        ("claude", "--model opus agents", "daemon status"),
        ("claude", "remote-control --name x", "remote-control --help"),
        ("claude", "rc", "edit-hook --json"),
        ("claude", "self-hosted-runner", "self-hosted-runner doctor"),
        ("copilot", "app", "mcp list"),
        ("crush", "server", "dirs"),
        ("opencode", "attach http://127.0.0.1:1", "console orgs"),
        ("opencode", "github run", "github install"),
    ] {
        let harness = sandbox.stand_in(binary);
        let got = || harness.last_call().args.join(" ");
        run(&sandbox, "strict", &format!("{binary} {harmless}")).run().success().lacks("warning");
        assert_eq!(got(), harmless);

        let line = format!("{binary} {elsewhere}");
        run(&sandbox, "strict", &line).run().code(2).stderr_has("without the bundle: WebFetch");
        assert_eq!(got(), harmless);
        run(&sandbox, "mild", &line).run().success().stderr_has("without the bundle");
        assert_eq!(got(), elsewhere);
        assert!(!harness.last_call().env.contains_key("UMBEL_BUNDLE"));
    }
    assert_eq!(sandbox.umbel(["ps", "--all", "--json"]).json(), serde_json::json!([]));
}

#[test]
fn a_bundle_that_forbids_bypassing_the_prompts_refuses_each_way_to_do_it() {
    let sandbox = sandbox();
    bundle(&sandbox, "asking", "settings: {permissions: {disableBypassPermissionsMode: disable}}");
    bundle(&sandbox, "mild", "");
    for driver in drivers::ALL {
        sandbox.stand_in(driver.binary());
    }
    let is_refused = |command: testkit::Cmd| {
        command.run().code(2).stderr_has("against: disableBypassPermissionsMode");
    };
    for line in [
        "claude --dangerously-skip-permissions",
        "claude --permission-mode=bypassPermissions",
        "codex exec --yolo go",
        "codex -sdanger-full-access",
        "codex -c sandbox_mode=\"danger-full-access\"",
        "copilot --allow-all-tools",
        "crush -y",
        "crush run go",
        "gemini -yp go",
        "gemini --approval-mode yolo",
        "opencode run --auto go",
        "pi",
    ] {
        is_refused(run(&sandbox, "asking", line));
        run(&sandbox, "mild", line).run().success();
    }
    is_refused(run(&sandbox, "asking", "copilot").env("COPILOT_ALLOW_ALL", "true"));
    for line in
        ["claude", "codex -s read-only", "copilot", "crush", "gemini -p go", "opencode run go"]
    {
        run(&sandbox, "asking", line).run().success().lacks("disableBypass");
    }
}

#[test]
fn a_codex_projects_sandbox_mode_counts_as_far_as_the_project_may_be_trusted() {
    let sandbox = sandbox().with_git();
    bundle(&sandbox, "asking", "settings: {permissions: {disableBypassPermissionsMode: disable}}");
    sandbox.stand_in("codex");
    let (full, safe) = ("danger-full-access", "read-only");
    for (user, project, trust, code) in [
        (full, safe, "trust_level = 'trusted'", 0),
        (full, safe, "", 2),
        (safe, full, "", 2),
        (safe, full, "trust_level = 'untrusted'", 0),
    ] {
        let own = format!("sandbox_mode = '{user}'\n[projects.{:?}]\n{trust}", sandbox.project);
        sandbox.write("~/.codex/config.toml", own);
        sandbox.write(".codex/config.toml", format!("sandbox_mode = '{project}'"));
        run(&sandbox, "asking", "codex").run().code(code);
    }
}

/// Checks that each subcommand in the real program's help, and each `hidden` one, passes through
/// untouched, unless it is one of those known to lead to `sessions`.
fn subcommands_are_sorted(driver: &'static dyn Driver, hidden: &str, sessions: &str) {
    let rig = Rig::new(sandbox(), driver);
    bundle(&rig, "mild", "");
    let help = |words: &[&str]| {
        let outcome = rig.harness().args(words).arg("--help").run();
        outcome.stdout + &outcome.stderr
    };
    let (general, binary) = (help(&[]), driver.binary());
    let lines =
        general.lines().skip_while(|line| !line.trim().to_lowercase().starts_with("commands"));
    let rows: Vec<_> = lines
        .skip(1)
        .skip_while(|line| line.trim().is_empty())
        .take_while(|line| !line.trim().is_empty())
        .collect();
    let indent = |row: &str| row.len() - row.trim_start().len();
    let names = rows.iter().filter(|row| indent(row) == indent(rows[0]));
    let names = names.filter_map(|row| row.split_whitespace().find(|word| *word != binary));
    let listed: Vec<_> = names
        .flat_map(|name| name.split('|'))
        .filter(|name| !name.starts_with(['[', '<']))
        .collect();
    assert!(listed.len() >= 5, "{general}");
    for word in hidden.split_whitespace() {
        assert_ne!(help(&[word]), general, "`{binary} {word}` is no subcommand");
    }
    for word in listed.into_iter().chain(hidden.split_whitespace()) {
        let outcome = rig.umbel(["run", "mild", "--dry-run", "--", binary, word]).success();
        let is_noticed = outcome.stdout.contains("UMBEL_BUNDLE=")
            || outcome.stderr.contains("without the bundle");
        assert_eq!(is_noticed, sessions.split(' ').any(|known| known == word), "{word}: {outcome}");
    }
}

macro_rules! subcommands {
    ($($module:ident: $driver:ident, $hidden:expr, $sessions:expr;)+) => {$(
        mod $module {
            #[test]
            #[ignore = "needs the real harness"]
            fn subcommands_are_sorted() {
                super::subcommands_are_sorted(&testkit::drivers::$driver, $hidden, $sessions);
            }
        }
    )+};
}

subcommands! {
    claude_code: ClaudeCode,
        "bridge daemon edit-chrome-settings edit-hook edit-memory-settings edit-permission-rules \
         edit-sandbox-settings edit-skill-overrides import-conversations project rc remote \
         remote-control sandbox self-hosted-agent-proxy self-hosted-runner sync workspace-trust",
        "agents bridge rc remote remote-control self-hosted-runner sync";
    codex: Codex, "execpolicy responses-api-proxy tcp-tunnel",
        "agents app-server exec fork remote-control resume review";
    copilot: Copilot, "", "app init workflow";
    crush: Crush, "schema", "run";
    gemini: Gemini, "", "";
    opencode: OpenCode, "console generate", "acp attach pr run serve web";
    pi: Pi, "", "";
}

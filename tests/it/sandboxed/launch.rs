//! How a sandboxed launch is asked for, and that it behaves as any other does.

use serde_json::json;
use testkit::{Signal, eventually};

use super::{confined, launched, project};
use crate::bundles::{bundle, project_bundle};

const WRITE_HOME: &str = "try home touch ~/x";

#[test]
fn the_bundle_the_flag_or_the_variable_asks_for_it_and_nothing_switches_it_off() {
    let sandbox = project("");
    let run = |args: &[&str]| {
        let script = format!("{}{WRITE_HOME}", super::TOOLS);
        sandbox.umbel([args, &["--", "-c", &script]].concat()).success().stdout
    };
    launched(&sandbox, WRITE_HOME).run().stdout_has("open");
    confined(&sandbox, WRITE_HOME).run().success().lacks("open");
    assert_eq!(run(&["run", "--sandbox"]), "");
    assert_eq!(run(&["run", "--sandbox", "--shell"]), "");
    assert_eq!(run(&["run", "__vanilla__", "--sandbox"]), "");
    sandbox.write("~/plugin/skills/a/SKILL.md", "---\nname: a\ndescription: A\n---\n");
    assert_eq!(run(&["try", "../home/plugin", "--sandbox"]), "");

    bundle(&sandbox, "base", "settings: {sandbox: {enabled: true}}");
    bundle(&sandbox, "kit", "extends: base\nsettings: {sandbox: {enabled: false}}");
    launched(&sandbox, WRITE_HOME).env("UMBEL_SANDBOX", "0").run().success().lacks("open");
}

#[test]
fn a_projects_bundle_widens_it_only_after_approval() {
    let sandbox = project("");
    project_bundle(&sandbox, "kit", "settings: {sandbox: {filesystem: {allowWrite: [~/]}}}");
    confined(&sandbox, WRITE_HOME).run().code(5).stderr_has("settings.sandbox");
    assert!(!sandbox.exists("~/x"));
    sandbox.umbel(["trust", "--yes"]).success();
    confined(&sandbox, WRITE_HOME).run().success().stdout_has("open");
}

#[test]
fn a_dry_run_lists_paths_and_hosts_and_a_denied_variable_is_gone() {
    let mut sandbox = project(
        "permissions: {deny: [Read(.env)]}, sandbox: {enabled: true,
         network: {allowedDomains: '*.a.test'}, credentials: {envVars: [{name: TOKEN, mode: deny}]}}",
    );
    sandbox.env("TOKEN", "SECRET");
    let env = sandbox.write(".env", "");
    let project = sandbox.snapshot(".");

    let described =
        sandbox.umbel(["run", "--dry-run", "--json"]).success().json()["sandbox"].take();
    assert!(described["hidden"].as_array().unwrap().contains(&json!(env)), "{described}");
    assert_eq!(described["allowedHosts"][1], "api.anthropic.com:443");
    sandbox.umbel(["run", "--dry-run"]).stdout_has("*.a.test").stdout_has("project/.git/hooks");
    assert!(!sandbox.exists("~/.local/state/umbel/sandboxed") && !sandbox.exists("~/.claude"));

    launched(&sandbox, "env; cat /proc/*/environ").run().stdout_has("HOME=").lacks("SECRET");
    project.assert_unchanged();
}

#[test]
#[cfg(target_os = "linux")]
fn no_process_that_umbel_leaves_in_the_sandbox_shows_a_denied_variable() {
    let deny = "credentials: {envVars: [{name: TOKEN, mode: deny}]}";
    // Gemini has a private home, which a process in the sandbox writes back at the end.
    for more in ["", "network: {allowedDomains: []}"] {
        let mut sandbox = project(&format!("sandbox: {{{deny}, {more}}}"));
        sandbox.env("TOKEN", "DENIED-VALUE");
        sandbox.stand_in_with("gemini", "cat /proc/*/environ 2>/dev/null; true");
        let inside = sandbox.umbel(["run", "--sandbox", "--", "gemini"]).success();
        inside.stdout_has("HOME=").lacks("DENIED-VALUE");
        sandbox.umbel(["run", "--", "gemini"]).success().stdout_has("DENIED-VALUE");
    }
}

#[test]
fn a_denial_that_would_hide_the_project_is_refused() {
    let sandbox = project("sandbox: {filesystem: {denyRead: ['..']}}");
    confined(&sandbox, "true").run().code(2).stderr_has("the sandbox would hide");
}

#[test]
fn the_pid_the_exit_status_and_signals_are_the_harnesss_own() {
    let sandbox = project("sandbox: {network: {allowedDomains: []}}");
    confined(&sandbox, "exit 7").run().code(7);
    let mut session = confined(&sandbox, "echo $$ $(id -u); exec sleep 600").spawn();
    eventually("it starts", || session.stdout().ends_with('\n'));
    let user = sandbox.command("id").arg("-u").run().stdout;
    assert_eq!(session.stdout(), format!("{} {user}", session.pid()));
    assert_ne!(user, "0\n");
    session.signal(Signal::TERM);
    assert_eq!(session.wait().signal, Some(15));
}

#[test]
fn the_terminal_has_its_size_and_ctrl_z_but_takes_no_typed_keys() {
    let sandbox = project("");
    sandbox.write("~/.bashrc", "PS1='ready> '\n");
    let typing =
        r#"perl -e '$key = " "; print ioctl(STDIN, 0x5412, $key) ? "typed\n" : "no keys\n"'"#;
    sandbox
        .write("job", format!("echo size $(stty size); {typing}; read line; echo \"got $line\""));
    let terminal = sandbox.command("bash").terminal();
    terminal.wait_for("ready>").submit("stty size >size; UMBEL_SANDBOX=1 claude -p '. ./job'");
    terminal.wait_for("no keys").wait_for(&format!("size {}", sandbox.read("size").trim()));
    terminal.send("\x1a").wait_for("Stopped");
    terminal
        .submit("fg")
        .wait_until("the job goes on", |screen| screen.matches("./job").count() > 2);
    terminal.send("more\n").wait_for("got more");
}

#[test]
fn reports_reach_ps_notify_and_lich_from_behind_a_host_list() {
    let mut sandbox = project("sandbox: {network: {allowedDomains: []}}");
    let lich = testkit::Lich::start();
    lich.attach(&mut sandbox);
    sandbox.write("~/.config/umbel/config.toml", "notify = 'touch ~/notified'\n");
    let event = |name: &str| {
        let payload = json!({"hook_event_name": name, "session_id": "c1", "prompt": "Fix it",
            "tool_name": "Bash", "tool_input": {"command": "ls"}});
        format!("echo '{payload}' | umbel hook claude-code \"$UMBEL_RESOLVED_DIR\"\n")
    };
    let script = event("UserPromptSubmit") + &event("PermissionRequest") + "exec sleep 600";
    let _session = confined(&sandbox, &script).spawn();

    eventually("notify runs outside", || sandbox.exists("~/notified"));
    let listed = sandbox.umbel(["ps", "--json"]).json()[0].take();
    assert_eq!([&listed["state"], &listed["title"]], ["waiting", "Fix it"]);
    eventually("lich hears of it", || lich.states() == ["busy", "waiting"]);
}

#[test]
fn the_harness_starts_only_once_its_session_is_recorded_or_that_has_failed() {
    let sandbox = project("");
    let script = "echo $UMBEL_SESSION $$; echo started >&2";
    let recorded = confined(&sandbox, script).run().success();
    let listed = sandbox.umbel(["ps", "--all", "--json"]).json()[0].take();
    assert_eq!(recorded.stdout, format!("{} {}\n", listed["id"].as_str().unwrap(), listed["pid"]));

    // The launch waits for this lock for far longer than it takes to make the mounts.
    let database = sandbox.path("~/.local/state/umbel/sessions.db");
    let other = rusqlite::Connection::open(database).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let stderr = confined(&sandbox, script).run().success().stderr;
    let [warning, "started"] = stderr.lines().collect::<Vec<_>>()[..] else { panic!("{stderr}") };
    assert!(warning.starts_with("warning: this session will not show in `umbel ps`"), "{warning}");
}

#[test]
fn the_days_upkeep_does_not_swallow_the_warning_of_a_damaged_database() {
    let sandbox = project("");
    for round in 0..10 {
        let state = sandbox.tmp.join(format!("state-{round}"));
        sandbox.write(state.join("umbel/sessions.db"), "not a database");
        let stamp = std::fs::File::create(state.join("umbel/upkeep")).unwrap();
        stamp.set_modified(std::time::UNIX_EPOCH).unwrap();
        let launch = [confined, launched][round % 2](&sandbox, "true").env("XDG_STATE_HOME", state);
        launch.run().success().stderr_has("the session database was damaged");
    }
}

#[test]
fn braces_in_a_denied_path_get_a_warning() {
    let sandbox = project("sandbox: {filesystem: {denyRead: ['*.{sql,txt}', home/x]}}");
    confined(&sandbox, "true").run().success().stderr_has("match nothing").lacks("home/x");
}

#[test]
fn a_launch_from_the_shell_finds_the_harness_and_says_why_it_fails() {
    let sandbox = project("");
    let nested = "exec umbel run --sandbox -- claude true";
    let outcome = sandbox.umbel(["run", "--sandbox", "--shell", "--", "-c", nested]).code(1);
    outcome.stderr_has("hint: this ran inside umbel's sandbox").lacks("not on PATH");
}

#[test]
fn nothing_widens_a_host_list_that_the_floor_sets() {
    let sandbox = project("sandbox: {network: {allowedDomains: more.test}}");
    let fields = "settings: {sandbox: {enabled: true, network: {allowedDomains: floor.test}}}";
    bundle(&sandbox, "floor", fields);
    sandbox.write("~/.config/umbel/config.toml", "always = ['floor']\n");
    let outcome = sandbox.umbel(["run", "--dry-run", "--json"]).success();
    assert_eq!(outcome.json()["sandbox"]["allowedHosts"], json!(["floor.test"]));
    outcome.stderr_has("leave out the model's");
}

#[test]
fn a_project_cannot_drop_the_default_bundles_sandbox_by_taking_its_name() {
    let sandbox = project("sandbox: {enabled: true}");
    std::fs::remove_file(sandbox.path(".umbel-bundle")).unwrap();
    sandbox.write("~/.config/umbel/config.toml", "default-bundle = 'kit'\n");
    launched(&sandbox, WRITE_HOME).run().success().lacks("open");
    project_bundle(&sandbox, "kit", "");
    launched(&sandbox, WRITE_HOME).run().code(5).stderr_has("sandbox.enabled");
}

#[test]
fn the_shell_says_where_it_is_and_doctor_finds_no_fault_in_that() {
    let sandbox = project("sandbox: {filesystem: {allowWrite: [~/missing]}}");
    let shell = sandbox.command("umbel").args(["run", "--sandbox", "--shell"]);
    let mut terminal = shell.env("SHELL", "/bin/sh").terminal();
    terminal.wait_for("Press Enter to start the shell").send(testkit::key::ENTER);
    terminal.wait_for("`exit` leaves it").send("umbel doctor; exit\n");
    assert_eq!(terminal.wait(), 0, "{}", terminal.screen());
}

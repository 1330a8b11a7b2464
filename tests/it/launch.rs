//! Choosing a harness and a bundle, shims, and the exec. Stand-ins play the harnesses.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use testkit::{Sandbox, StandIn, key};

use crate::bundles::{bundle, project_bundle};
use crate::outputs::Prints;
use crate::sandbox;

/// Shims, a stand-in Claude Code, and the bundles `web` and `db`.
pub fn shimmed() -> (Sandbox, StandIn) {
    let sandbox = sandbox();
    bundle(&sandbox, "web", "description: The web one");
    bundle(&sandbox, "db", "");
    let claude = sandbox.stand_in("claude");
    sandbox.umbel(["shim", "install"]).success();
    (sandbox, claude)
}

pub fn launched(claude: &StandIn) -> Option<String> {
    claude.last_call().env.get("UMBEL_BUNDLE").cloned()
}

#[test]
fn the_bundle_is_the_name_then_the_variable_then_the_pin_then_the_default() {
    let (sandbox, claude) = shimmed();
    let chosen = |command: testkit::Cmd| {
        command.run().success();
        launched(&claude)
    };
    sandbox.mkdir("src/deep");
    let shim = || sandbox.command("claude").cwd("src/deep");
    assert_eq!(chosen(shim()), None);
    sandbox.write("~/.config/umbel/config.toml", "default-bundle = \"db\"\n");
    assert_eq!(chosen(shim()).unwrap(), "db");
    sandbox.write(".umbel-bundle", "\u{feff}# candidates\nweb\ndb\n");
    assert_eq!(chosen(shim()).unwrap(), "web");
    assert_eq!(chosen(shim().env("UMBEL_BUNDLE", "db")).unwrap(), "db");
    assert_eq!(chosen(shim().env("UMBEL_BUNDLE", "__vanilla__")), None);
    assert_eq!(
        chosen(sandbox.command("umbel").args(["run", "db"]).env("UMBEL_BUNDLE", "web")).unwrap(),
        "db"
    );
    assert_eq!(chosen(sandbox.command("umbel").arg("run").env("UMBEL_RESOLVED", "1")), None);
    sandbox.write("src/.umbel-bundle", "__vanilla__\n");
    assert_eq!(chosen(shim()), None);
    sandbox.write("src/.umbel-bundle", "\ngone\n");
    shim().run().code(3).prints("run/pin_names_unknown_bundle");
}

#[test]
fn a_pin_in_the_home_directory_does_not_reach_the_projects_below_it() {
    let (sandbox, claude) = shimmed();
    sandbox.write("~/.umbel-bundle", "web\n");
    sandbox.mkdir("~/code");
    sandbox.command("claude").cwd("~/code").run().success();
    assert_eq!(launched(&claude), None);
}

#[test]
fn a_packages_pin_finds_the_repositorys_bundle() {
    let (sandbox, claude) = shimmed();
    sandbox.mkdir(".git");
    project_bundle(&sandbox, "shared", "");
    sandbox.write("packages/api/.umbel-bundle", "shared\n");
    sandbox.command("claude").cwd("packages/api").run().success();
    assert_eq!(launched(&claude).unwrap(), "shared");
}

#[test]
fn the_harness_is_the_flag_then_the_binary_then_the_variable() {
    let (mut sandbox, _) = shimmed();
    sandbox.stand_in("opencode");
    let binary = |sandbox: &Sandbox, args: &[&str]| {
        let spec =
            sandbox.umbel([&["run", "web", "--dry-run", "--json"], args].concat()).success().json();
        assert!(
            !spec["args"]
                .as_array()
                .unwrap()
                .iter()
                .any(|arg| arg == "claude" || arg == "opencode")
        );
        spec["binary"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()
    };
    assert_eq!(binary(&sandbox, &[]), "claude");
    sandbox.env("UMBEL_HARNESS", "opencode");
    assert_eq!(binary(&sandbox, &[]), "opencode");
    assert_eq!(binary(&sandbox, &["--", "claude", "-p"]), "claude");
    assert_eq!(binary(&sandbox, &["--harness", "claude", "--", "opencode"]), "claude");
}

#[test]
fn umbel_becomes_the_harness_with_the_arguments_byte_for_byte() {
    let (sandbox, _) = shimmed();
    let claude = sandbox
        .stand_in_with("claude", "for last; do :; done; printf %s \"$last\" > last; exit 42");
    sandbox.write(".umbel-bundle", "web\n");

    let running =
        sandbox.command("claude").args(["-p", ""]).arg(OsStr::from_bytes(b"caf\xe9 $x")).spawn();
    let pid = running.pid();
    running.wait().code(42);

    let call = claude.last_call();
    assert_eq!(call.pid, pid);
    assert_eq!(std::fs::read(sandbox.path("last")).unwrap(), b"caf\xe9 $x");
    let dir = &call.env["UMBEL_RESOLVED_DIR"];
    assert_eq!(call.args[..3], [format!("--plugin-dir={dir}"), "-p".into(), String::new()]);
    assert_eq!(call.env["UMBEL_BUNDLE_VERSION"], format!("0.0.0+{}", &dir[dir.len() - 12..]));
    assert!(call.env["UMBEL_RESOLVED"] == "1" && !call.env["PATH"].contains("umbel/bin"));
}

#[test]
fn a_dry_run_launches_nothing_and_shows_no_secret() {
    let (mut sandbox, claude) = shimmed();
    bundle(&sandbox, "web", "settings: {env: {TOKEN: 'Bearer ${SECRET}', OTHER: '${UNSET}'}}");
    sandbox.env("SECRET", "hunter2").env("TOKEN", "hunter3");

    let outcome = sandbox.umbel(["run", "web", "--dry-run", "--json"]).success().lacks("hunter");

    let spec = outcome.json();
    assert_eq!(spec.as_object().unwrap().keys().collect::<Vec<_>>(), ["binary", "args", "env"]);
    assert_eq!(spec["env"]["TOKEN"], "Bearer ${SECRET}");
    assert!(spec["env"].get("HOME").is_none() && claude.calls().is_empty());
    assert_eq!(sandbox.umbel(["ps", "--all", "--json"]).json(), serde_json::json!([]));
    outcome.stderr_has("settings.env.OTHER needs ${UNSET}");
    sandbox.umbel(["run", "web"]).success();
    assert_eq!(claude.last_call().env["TOKEN"], "Bearer hunter2");
    sandbox.command("grep").args(["-r", "hunter"]).cwd("~/").run().code(1);
}

#[test]
fn management_commands_and_nested_calls_reach_the_binary_untouched() {
    let (sandbox, claude) = shimmed();
    sandbox.write(".umbel-bundle", "missing\nalso-missing\n");
    let aliased = &["--dangerously-skip-permissions", "--model", "opus", "update"];
    for args in [&["--version"][..], &["mcp", "list"], &["logs"], &["--help"], aliased] {
        assert_eq!(sandbox.command("claude").args(args).terminal().wait(), 0);
        assert_eq!(claude.last_call().args, args);
    }
    for session in [["--debug", "mcp"], ["--verbose", "stop"]] {
        sandbox.command("claude").args(session).run().code(3).stderr_has("`missing` not found");
    }
    sandbox.command("claude").arg("hi").env("UMBEL_RESOLVED", "1").run().success();
    assert_eq!(claude.last_call().args, ["hi"]);
    assert!(!sandbox.exists("~/.cache/umbel"));
}

#[test]
fn a_launch_inside_a_session_inherits_nothing_of_its_bundle() {
    let (sandbox, _) = shimmed();
    bundle(&sandbox, "web", "settings: {env: {COLOUR: red, SHAPE: round, TRAIL: '${TRAIL}:web'}}");
    let claude = sandbox.stand_in_with(
        "claude",
        "[ \"$UMBEL_BUNDLE\" != web ] || UMBEL_BUNDLE=__vanilla__ umbel run",
    );

    sandbox
        .command("umbel")
        .args(["run", "web"])
        .env("COLOUR", "mine")
        .env("TRAIL", "mine")
        .run()
        .success();

    let inner = claude.last_call().env;
    assert_eq!(inner["TRAIL"], "mine");
    assert!(
        ["COLOUR", "SHAPE", "UMBEL_BUNDLE", "UMBEL_RESOLVED_DIR", "UMBEL_SESSION"]
            .iter()
            .all(|name| !inner.contains_key(*name))
    );
}

#[test]
fn a_missing_binary_is_said_before_anything_is_compiled() {
    let mut sandbox = sandbox();
    bundle(&sandbox, "web", "");
    sandbox.umbel(["shim", "install"]).success();
    let path = format!("{0}:{0}/:{1}", sandbox.shims().display(), sandbox.bin.display());
    sandbox.env("PATH", path).env("UMBEL_BUNDLE", "web");

    sandbox.command("claude").run().code(1).prints("run/harness_not_installed");

    assert!(!sandbox.exists("~/.cache/umbel"));
}

#[test]
fn a_shim_never_loops() {
    let (mut sandbox, claude) = shimmed();
    sandbox.write(".umbel-bundle", "web\n");
    let shims = sandbox.shims().display().to_string();
    let alias = sandbox.link("~/alias", &shims).display().to_string();
    let other = sandbox.path("~/other").display().to_string();
    let rest = format!("{}:/usr/bin:/bin", sandbox.bin.display());
    let searches = format!("PATH=$(echo \"$PATH\" | sed 's|{other}:||') exec claude \"$@\"");
    for (path, wrapper) in [
        (format!("{shims}:{shims}/:{alias}:{rest}"), ""),
        (format!("{shims}:{other}:{rest}"), searches.as_str()),
        (format!("{other}:{shims}:{rest}"), &searches),
        (format!("{shims}:{other}:{rest}"), &format!("exec {shims}/claude \"$@\"")),
        (format!("{shims}:{other}:{rest}"), &format!("{shims}/claude \"$@\"; exit")),
        (format!("{shims}:{other}:{rest}"), &format!("{shims}/claude \"$@\" --more; exit")),
    ] {
        sandbox.executable("~/other/claude", format!("#!/bin/sh\n{wrapper}\n"));
        let before = claude.calls().len();
        sandbox.env("PATH", &path).command("claude").run().success();
        assert_eq!(claude.calls().len(), before + 1, "{wrapper}");
        assert_eq!(
            claude.last_call().args.iter().filter(|arg| arg.starts_with("--plugin-dir")).count(),
            1
        );
    }
}

#[test]
fn shims_install_once_and_survive_an_upgrade() {
    let sandbox = sandbox();
    let claude = sandbox.stand_in("claude");
    let install_version = |version: &str| {
        let binary = sandbox.mkdir(format!("~/versions/{version}")).join("umbel");
        std::fs::hard_link(crate::UMBEL, &binary)
            .or_else(|_| std::fs::copy(crate::UMBEL, &binary).map(drop))
            .unwrap();
        std::fs::remove_file(sandbox.bin.join("umbel")).unwrap();
        sandbox.link(sandbox.bin.join("umbel"), binary);
    };
    install_version("1");
    sandbox.umbel(["shim", "install"]).success().prints("shim/install");
    sandbox.umbel(["shim", "install"]).code(4).prints("shim/already_installed");
    sandbox.umbel(["shim", "install", "--force"]).success();
    assert_eq!(std::fs::read_dir(sandbox.shims()).unwrap().count(), 2);

    install_version("2");
    std::fs::remove_dir_all(sandbox.path("~/versions/1")).unwrap();
    sandbox.command("claude").run().success();
    assert_eq!(claude.last_call().env["UMBEL_RESOLVED"], "1");

    sandbox.umbel(["shim", "path"]).success().prints("shim/path");
    sandbox.umbel(["shim", "uninstall"]).success().prints("shim/uninstall");
    sandbox.umbel(["shim", "uninstall"]).success().prints("shim/nothing_to_uninstall");
    assert_eq!(std::fs::read_dir(sandbox.shims()).unwrap().count(), 0);
}

#[test]
fn a_terminal_gets_the_full_picker_or_the_pins() {
    let (sandbox, claude) = shimmed();
    let mut terminal = sandbox.command("claude").terminal();
    terminal.wait_for("(vanilla)").wait_for("[user]  The web one").send("web").send(key::ENTER);
    assert_eq!((terminal.wait(), launched(&claude).unwrap().as_str()), (0, "web"));

    sandbox.write(".umbel-bundle", "db\n__vanilla__\n");
    let mut terminal = sandbox.command("claude").terminal();
    assert!(!terminal.wait_for("(vanilla)").screen().contains("web"));
    terminal.send(key::DOWN).send(key::ENTER);
    assert_eq!((terminal.wait(), launched(&claude)), (0, None));

    for (keys, code) in [(key::ESC, 0), (key::CTRL_C, 130)] {
        let mut terminal = sandbox.command("claude").terminal();
        terminal.wait_for("(vanilla)").send(keys);
        assert_eq!((terminal.wait(), claude.calls().len()), (code, 2));
    }
}

#[test]
fn warnings_print_every_time_and_pause_once() {
    let (sandbox, claude) = shimmed();
    bundle(&sandbox, "web", "owner: me");
    sandbox.umbel(["apply", "web"]).success();
    for (keys, code) in [(key::CTRL_C, 130), (key::ENTER, 0)] {
        let mut terminal = sandbox.command("claude").terminal();
        terminal.wait_for("Press Enter").send(keys);
        assert_eq!(terminal.wait(), code);
    }
    let mut terminal = sandbox.command("claude").terminal();
    terminal.wait_for("unknown field `owner`");
    assert_eq!((terminal.wait(), claude.calls().len()), (0, 2));
}

#[test]
fn what_would_switch_off_the_guard_refuses_the_launch() {
    let (sandbox, claude) = shimmed();
    bundle(&sandbox, "web", "settings: {permissions: {deny: ['Bash(rm:*)']}}");
    sandbox.write(".umbel-bundle", "web\n");
    let refused = |command: testkit::Cmd| {
        drop(command.run().code(2).stderr_has("Bash(rm:*)").stderr_has("--allow-unenforced"))
    };
    refused(sandbox.command("claude").arg("--bare"));
    refused(sandbox.command("claude").args(["--settings", r#"{"disableAllHooks": true}"#]));
    sandbox.write("~/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    refused(sandbox.command("claude"));
    assert!(claude.calls().is_empty());

    sandbox
        .command("claude")
        .env("UMBEL_ALLOW_UNENFORCED", "1")
        .run()
        .success()
        .prints("run/guard_off_but_allowed");
    sandbox.umbel(["run", "--allow-unenforced"]).success();
    sandbox.umbel(["run", "db"]).success().prints("run/reports_off");
}

#[test]
fn with_reports_off_nothing_is_injected_or_recorded() {
    let (sandbox, claude) = shimmed();
    sandbox.write("~/.config/umbel/config.toml", "report = false\n");
    sandbox.umbel(["run", "web"]).success();
    let env = claude.last_call().env;
    assert!(
        !env.contains_key("UMBEL_SESSION")
            && !sandbox.exists(format!("{}/hooks", env["UMBEL_RESOLVED_DIR"]))
    );
    assert_eq!(sandbox.umbel(["ps", "--all", "--json"]).json(), serde_json::json!([]));
}

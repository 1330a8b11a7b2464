//! `ps`, `status`, `wait`, `rename` and `notify`.

use serde_json::json;
use testkit::eventually;

use super::support::{Served, sessions};
use crate::outputs::Prints;
use crate::sandbox;

#[test]
fn ps_puts_the_waiting_first_and_keeps_control_sequences_off_the_terminal() {
    let sandbox = sandbox();
    assert_eq!(sandbox.umbel(["ps", "--json"]).success().json(), json!([]));
    sandbox.umbel(["ps"]).success().prints("ps/no_sessions");
    sandbox.umbel(["status"]).success().prints("status/no_sessions");

    let served = Served::start(&sandbox);
    served.states("asks", &["busy", "waiting"]);
    served.states("left", &["busy", "idle"]);
    let tool = json!({ "session_id": "runs", "state": "busy", "tool": "Bash", "detail": "a\nb" });
    served.report("/hook", tool);
    served.title("runs", "\x1b]0;owned\x07\u{9b}2J");

    let listed = |args: &[&str]| {
        let table = sandbox.umbel(args).success().lacks("\x1b").lacks("\u{9b}").stdout;
        table.lines().skip(1).map(|row| row[..4].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(listed(&["ps"]), ["asks", "runs"]);
    assert_eq!(listed(&["ps", "--all"]), ["asks", "runs", "left"]);
    sandbox.umbel(["ps"]).success().prints("ps/success");
    let live = sandbox.umbel(["ps", "--json"]).lacks("\x1b").lacks("\u{9b}").json();
    assert_eq!([&live[0]["id"], &live[1]["id"]], ["runs", "asks"]);
    for field in ["harness", "bundle", "cwd", "pid", "provider_session_id", "tool", "title"] {
        assert_eq!(live[1].get(field), Some(&json!(null)), "{field}");
    }
    sandbox.umbel(["status"]).success().prints("status/success");
    let counts = json!({ "waiting": 1, "busy": 1, "done": 0, "live": 2 });
    assert_eq!(sandbox.umbel(["status", "--json"]).json(), counts);
}

#[test]
fn a_name_outlasts_titles_until_it_is_reset() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox);
    served.title("abd", "Other");
    served.title("abc1", "First");
    sandbox.umbel(["rename", "ab", "x"]).code(2).prints("rename/ambiguous_id");
    sandbox.umbel(["rename", "zz", "x"]).code(3).prints("rename/unknown_id");
    sandbox.umbel(["rename", "abc", " "]).code(2).prints("rename/blank_name");
    sandbox.umbel(["rename", "abc", "My", "name"]).success().prints("rename/success");
    served.title("abc1", "Second");
    assert_eq!(sessions(&sandbox)[0]["title"], "My name");
    sandbox.umbel(["rename", "abc", "--reset"]).success().prints("rename/reset");
    assert_eq!(sessions(&sandbox)[0]["title"], "Second");
}

#[test]
fn wait_succeeds_only_when_the_state_is_reached() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox);
    let wait = |id, state| sandbox.command("umbel").args(["wait", id, "--until", state]);
    served.states("one", &["busy"]);
    served.states("two", &["busy"]);
    let (mut finishes, quits) = (wait("on", "done").spawn(), wait("tw", "done").spawn());
    let timeout = wait("one", "done").args(["--timeout", "0.2"]);
    timeout.run().code(1).prints("wait/timeout");
    assert!(finishes.is_running());

    served.states("one", &["waiting"]);
    sandbox.umbel(["wait", "one"]).success().prints("wait/success");
    served.states("one", &["done", "idle"]);
    served.states("two", &["idle"]);
    assert_eq!(finishes.wait().success().stdout, "done\n");
    quits.wait().code(1).prints("wait/session_ended");
    wait("one", "done").run().success();
    wait("one", "waiting").run().code(1);
    assert_eq!(wait("two", "done,idle").run().success().stdout, "idle\n");
    wait("three", "done").run().code(3).prints("wait/unknown_id");
}

#[test]
fn notify_runs_once_per_block_and_its_text_stays_text() {
    let sandbox = sandbox();
    let command = r#"echo "$UMBEL_NOTIFY_SESSION|$UMBEL_NOTIFY_BODY" >> log"#;
    sandbox.write("~/.config/umbel/config.toml", format!("notify = '{command}'"));
    let log = sandbox.write("log", "");
    let served = Served::start(&sandbox);
    served.title("a", "$(touch ran)\x1b");
    served.states("a", &["waiting"]);
    served.report(
        "/hook",
        json!({ "session_id": "a", "state": "busy", "tool": "rm", "detail": "<x>" }),
    );
    served.states("a", &["waiting", "waiting", "done", "waiting"]);
    eventually("the notification", || !sandbox.read(&log).is_empty());

    sandbox.write("~/.config/umbel/config.toml", "notify = true");
    let desktop =
        sandbox.stand_in(if cfg!(target_os = "macos") { "osascript" } else { "notify-send" });
    served.states("a", &["busy", "waiting"]);
    eventually("the desktop notification", || !desktop.calls().is_empty());
    assert_eq!(desktop.last_call().args[2..], ["A session is waiting", "$(touch ran)"]);
    assert_eq!(sandbox.read(&log), "a|$(touch ran): rm <x>\n");
    assert!(!sandbox.exists("ran"));
}

#[test]
fn watch_follows_reports_filters_and_renames() {
    let sandbox = sandbox();
    sandbox.umbel(["watch"]).code(2).prints("watch/no_terminal");
    let mut screen = sandbox.command("umbel").arg("watch").terminal();
    screen.wait_for("No live sessions");
    let served = Served::start(&sandbox);
    served.title("one", "Uploads\x1b]0;owned\x07");
    served.title("two", "Feeds");
    served.states("two", &["busy", "waiting"]);
    screen.wait_for("1 waiting, 1 open").wait_for("> two");

    screen.send("/upl\r").wait_until("only one row", |text| !text.contains("Feeds"));
    screen.send("rMine\r").wait_for("No session matches");
    assert_eq!(sessions(&sandbox)[1]["title"], "Mine");
    screen.send("/\x15\r").wait_for("Feeds").send("\r").wait_for("not launched inside tmux");
    assert!(!screen.raw_output().contains("\x1b]0;"));
    screen.send("q");
    assert_eq!(screen.wait(), 0);
}

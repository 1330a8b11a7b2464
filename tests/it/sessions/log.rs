//! `umbel log`, and what a waiting session shows.

use serde_json::{Value, json};
use testkit::{Sandbox, eventually};

use super::support::{launch, newest, scripted_harness, sessions};
use crate::outputs::Prints;
use crate::sandbox;

const CONFIG: &str = "~/.config/umbel/config.toml";
const RULES: &str = "---\nname: dev\nsettings:\n  permissions:\n    deny:\n      - Bash(rm:*)\n      \
    - Read(.env)\n    ask: ['Bash(git push:*)']\n  env: {DATABASE: '${SHOP_DB}'}\n---\n";

/// A line for the scripted harness that reports one event, with these fields.
fn event(name: &str, fields: Value) -> String {
    let fields = fields.to_string();
    let quoted = shlex::try_quote(&fields[1..fields.len() - 1]).unwrap();
    format!("event {name} {quoted} >/dev/null\n")
}

fn prompt(text: &str) -> String {
    event("UserPromptSubmit", json!({"prompt": text}))
}

fn bash(name: &str, id: &str, command: &str) -> String {
    let input = json!({"command": command});
    let response = "PRIVATE-OUTPUT";
    event(
        name,
        json!({"tool_name": "Bash", "tool_use_id": id, "tool_input": input, "tool_response": response}),
    )
}

fn ran(id: &str, command: &str) -> String {
    bash("PreToolUse", id, command) + &bash("PostToolUse", id, command)
}

fn guarded() -> Sandbox {
    let mut sandbox = sandbox().with_git();
    scripted_harness(&sandbox);
    sandbox.bundle("dev", RULES);
    sandbox.env("SHOP_DB", "db.internal/shop");
    sandbox
}

/// Each entry as its fields that are set, on one line.
fn logged(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let rows = sandbox.umbel(["log", "--json"].iter().chain(args)).success().json();
    let line = |row: &Value| {
        let fields = ["kind", "tool", "detail", "decision", "rule", "outcome"];
        fields.iter().filter_map(|field| row[field].as_str()).collect::<Vec<_>>().join("|")
    };
    rows.as_array().unwrap().iter().map(line).collect()
}

fn is_stored(sandbox: &Sandbox, text: &str) -> bool {
    let search = sandbox.command("grep").args(["-rqaF", text]).arg(sandbox.path("~/.local/state"));
    search.to_std().status().unwrap().success()
}

#[test]
fn a_timeline_has_each_call_once_with_its_outcome_and_its_rule() {
    let sandbox = guarded();
    let write = json!({"tool_name": "Write", "tool_use_id": "w",
        "tool_input": {"file_path": sandbox.path("a.txt"), "content": "PRIVATE-CONTENT"}});
    let batch = |id: &str, tool: &str, input: Value, response: &str| {
        let call = json!({"tool_name": tool, "tool_use_id": id, "tool_input": input, "tool_response": response});
        event("PostToolBatch", json!({"tool_calls": [call]}))
    };
    let script = [
        prompt("Ship it\nPRIVATE-LINE"),
        bash("PreToolUse", "1", "make"),
        bash("PreToolUse", "2", "make"),
        bash("PostToolUseFailure", "2", "make"),
        bash("PostToolUse", "1", "make"),
        batch("1", "Bash", json!({"command": "make"}), "PRIVATE-OUTPUT"),
        bash("PreToolUse", "3", "rm -r build"),
        event("PreToolUse", write.clone()),
        event("PostToolUse", write),
        batch("4", "Read", json!({"file_path": sandbox.path(".env")}), "<tool_use_error>"),
        bash("PreToolUse", "5", "git push"),
        bash("PermissionRequest", "", "git push"),
        "event Stop".to_owned(),
    ];
    launch(&sandbox, &script.concat()).run().success();

    let denials = [
        "tool|Bash|rm -r build|deny|Bash(rm:*)|denied",
        "tool|Read|.env|deny|Read(.env)|denied",
        "tool|Bash|git push|ask|Bash(git push:*)|not-run",
    ];
    let calls = ["tool|Bash|make|ok", "tool|Bash|make|failed"];
    assert_eq!(
        logged(&sandbox, &[&newest(&sandbox)[..4]]),
        [
            "prompt|Ship it …",
            calls[0],
            calls[1],
            denials[0],
            "tool|Write|a.txt|ok",
            denials[1],
            denials[2]
        ]
    );
    assert_eq!(logged(&sandbox, &["--denied"]), denials);
    sandbox.umbel(["log"]).success().of_session(&newest(&sandbox)).prints("log/success");
    assert!(is_stored(&sandbox, "rm -r build"));
    assert!(!is_stored(&sandbox, "PRIVATE-OUTPUT") && !is_stored(&sandbox, "PRIVATE-CONTENT"));
}

#[test]
fn it_shows_this_project_unless_asked_for_all_or_for_a_time() {
    let sandbox = guarded();
    let (inside, beside) =
        (sandbox.mkdir("src"), sandbox.mkdir(sandbox.project.with_extension("2")));
    launch(&sandbox, &prompt("Inside")).cwd(inside).run().success();
    launch(&sandbox, &prompt("Beside")).cwd(beside).run().success();

    assert_eq!(logged(&sandbox, &[]), ["prompt|Inside"]);
    assert_eq!(logged(&sandbox, &["--all", "--since", "1h"]), ["prompt|Inside", "prompt|Beside"]);
    assert!(logged(&sandbox, &["--all", "--since", "2999-01-01"]).is_empty());
    sandbox.umbel(["log", "--since", "soon"]).code(2).prints("log/bad_time");
    sandbox.umbel(["log", "0"]).code(3).prints("log/unknown_id");
    sandbox.umbel(["ps", "--all", "--here"]).stdout_has("Inside").lacks("Beside");
    sandbox.umbel(["ps", "--all", "--limit", "1"]).stdout_has("Beside").lacks("Inside");
}

#[test]
fn no_secret_is_stored_and_no_text_controls_the_terminal() {
    let sandbox = guarded();
    let long = format!("echo {} ghp_Z123456789abcdef", "x".repeat(105));
    let script = [
        prompt("Use sk-Z123456789abcdefgh"),
        ran("1", "psql db.internal/shop"),
        ran("2", "echo \x1b]0;owned\x07\u{9b}2J"),
        bash("PreToolUse", "3", &long),
    ];
    sandbox.write("script", script.concat());
    launch(&sandbox, ". ./script").run().success();

    for secret in ["sk-Z", "ghp_Z", "db.internal"] {
        assert!(!is_stored(&sandbox, secret), "{secret}");
    }
    for args in [&["log"][..], &["log", "--json"]] {
        let shown = sandbox.umbel(args).success().stdout_has("psql ${").stdout_has("Use ***");
        shown.stdout_has("owned").lacks("\x1b").lacks("\u{9b}");
    }
}

#[test]
fn it_is_switched_off_bounded_and_forgotten_for_good() {
    let sandbox = guarded();
    for (config, command) in [("log = false", "echo OFF"), ("log-days = 30", "echo OLD")] {
        sandbox.write(CONFIG, config);
        launch(&sandbox, &ran("1", command)).run().success();
    }
    assert_eq!(logged(&sandbox, &[]), ["tool|Bash|echo OLD|ok"]);
    let database =
        rusqlite::Connection::open(sandbox.path("~/.local/state/umbel/sessions.db")).unwrap();
    database.execute("UPDATE events SET id = id - 3 * 86400e6", []).unwrap();
    let count = || database.query_row("SELECT count(*) FROM events", [], |row| row.get(0));
    launch(&sandbox, "event Stop").run().success();
    assert_eq!(count(), Ok(1));
    sandbox.write(CONFIG, "log-days = 2");
    launch(&sandbox, "event Stop").run().success();
    assert_eq!(count(), Ok(0));
    drop(database);

    launch(&sandbox, &prompt("KEPT")).run().success();
    launch(&sandbox, &(prompt("REGRETTED") + &ran("1", "echo REGRETTED"))).run().success();
    assert!(is_stored(&sandbox, "REGRETTED"));
    let id = newest(&sandbox);
    sandbox.umbel(["log", "--forget", &id]).success().of_session(&id).prints("log/forget");
    assert!(!is_stored(&sandbox, "REGRETTED"));
    assert_eq!(logged(&sandbox, &[]), ["prompt|KEPT"]);
}

#[test]
fn a_waiting_session_says_what_it_asks_wherever_it_shows() {
    let sandbox = guarded();
    sandbox.write(CONFIG, r#"notify = 'echo "$UMBEL_NOTIFY_BODY" > "$HOME/notified"'"#);
    let push = "git push origin main";
    let script = [
        prompt("Ship it"),
        bash("PreToolUse", "1", push),
        bash("PreToolUse", "2", "ls"),
        bash("PermissionRequest", "", push),
        "while [ ! -e approved ]; do sleep 0.05; done\n".to_owned(),
        bash("PostToolUse", "1", push),
        ran("3", "echo last"),
    ];
    let running = launch(&sandbox, &script.concat()).spawn();
    eventually("the notification", || {
        sandbox.exists("~/notified") && !sandbox.read("~/notified").is_empty()
    });

    assert_eq!(sandbox.read("~/notified"), "Ship it: Bash git push origin main\n");
    let waiting = &sessions(&sandbox)[0];
    assert_eq!(
        [&waiting["state"], &waiting["tool"], &waiting["detail"]],
        ["waiting", "Bash", push]
    );
    sandbox.umbel(["ps"]).success().of_session(&newest(&sandbox)).prints("ps/waiting");
    let screen = sandbox.command("umbel").arg("watch").terminal();
    screen.wait_for("Ship it · Bash git push origin main").wait_for("asked    Bash git push");

    let following = sandbox.command("umbel").args(["log", "--follow", &newest(&sandbox)]).spawn();
    eventually("the calls so far", || following.stdout().contains("Bash ls"));
    sandbox.write("approved", "");
    running.wait().success();
    let followed = following.wait().success().stdout_has("ok       Bash echo last");
    assert_eq!(followed.stdout.lines().count(), 4, "{followed}");
    assert_eq!(logged(&sandbox, &[])[1], "tool|Bash|git push origin main|ask|Bash(git push:*)|ok");
}

#[test]
fn a_use_of_each_artifact_is_counted() {
    let sandbox = guarded();
    for (kind, file, name) in
        [("skills", "SKILL", "used"), ("skills", "SKILL", "idle"), ("agents", "AGENT", "critic")]
    {
        let text = format!("---\nname: {name}\ndescription: {}\n---\nWork.\n", "word ".repeat(40));
        sandbox.write(format!("~/.config/umbel/{kind}/own/{name}/{file}.md"), text);
    }
    sandbox.write("~/.config/umbel/mcps/own/my-db/MCP.md", "---\ncommand: sh\n---\n");
    sandbox.bundle("dev", "---\nname: dev\nskills: [own/*]\nagents: [own/*]\nmcps: [own/*]\n---\n");
    let call = |tool, input| event("PreToolUse", json!({"tool_name": tool, "tool_input": input}));
    let script = [
        prompt("/dev:used now"),
        call("Skill", json!({"skill": "dev:used"})),
        call("Skill", json!({"skill": "other:idle"})),
        call("Agent", json!({"subagent_type": "dev:critic"})),
        call("mcp__my_db__query", json!({})),
    ];
    launch(&sandbox, &script.concat()).run().success();

    let rows =
        sandbox.umbel(["usage", "--bundle", "dev", "--artifacts", "--json"]).success().json();
    let brief = |row: &Value| json!([row["kind"], row["name"], row["uses"], row["prompt_tokens"]]);
    assert_eq!(
        rows.as_array().unwrap().iter().map(brief).collect::<Value>(),
        json!([
            ["skill", "used", 2, 51],
            ["agent", "critic", 1, 52],
            ["mcp", "my-db", 1, null],
            ["skill", "idle", 0, 51]
        ])
    );
    sandbox.umbel(["usage", "--bundle", "dev", "--artifacts"]).success().prints("usage/artifacts");
}

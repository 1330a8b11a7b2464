//! `umbel usage`, on transcripts that a scripted harness writes.

use serde_json::{Value, json};
use testkit::{Sandbox, eventually};

use super::support::{launch, newest, scripted_harness};
use crate::outputs::Prints;
use crate::sandbox;

const PROJECT: &str = "~/.claude/projects/any";
const SONNET: &str = "claude-sonnet-4-6";

/// Answers so many thousand tokens in, and a hundredth, a tenth and a thousandth as many of the
/// other kinds, into a transcript. `$2` names the answer.
const ANSWER: &str = r#"answer() {
  file=${CLAUDE_CONFIG_DIR:-$HOME/.claude}/projects/any/$1.jsonl; mkdir -p "${file%/*}"
  printf '{"type":"assistant","timestamp":"%s","message":{"id":"%s","model":"%s","usage":{"input_tokens":%s000,"output_tokens":%s0,"cache_read_input_tokens":%s00,"cache_creation_input_tokens":%s}}}\n' \
    "$(date -u +%Y-%m-%dT%H:%M:%S.999Z)" "$2" "$3" "$4" "$4" "$4" "$4" >> "$file"
}
event UserPromptSubmit
"#;

fn turn(sandbox: &Sandbox, conversation: &str, script: &str) -> String {
    launch(sandbox, &format!("id={conversation}\n{ANSWER}{script}\nevent Stop")).run().success();
    newest(sandbox)
}

/// The name, input tokens and cost of each row.
fn rows(sandbox: &Sandbox, by: &str, more: &[&str]) -> Value {
    let rows = sandbox.umbel(["usage", "--json", "--by", by].iter().chain(more)).success().json();
    let brief = |row: &Value| json!([row[by], row["input_tokens"], row["cost_usd"]]);
    let mut rows: Vec<_> = rows.as_array().unwrap().iter().map(brief).collect();
    // These answers are timed to the second, which leaves the order of sessions open.
    rows.sort_by_key(|row| (by == "session").then(|| row[1].as_i64()));
    rows.into()
}

#[test]
fn each_answer_counts_once_and_outlives_its_transcript() {
    let sandbox = sandbox();
    scripted_harness(&sandbox);
    let earlier = json!({"type": "assistant", "timestamp": "2020-01-01T00:00:00Z",
        "message": {"id": "outside", "model": SONNET, "usage": {"input_tokens": 7, "output_tokens": 7}}});
    sandbox.write(format!("{PROJECT}/one.jsonl"), format!("{earlier}\n"));
    let script = format!(
        "answer one a {SONNET} 1; answer one a {SONNET} 1; answer one/subagents/x b {SONNET} 2
        id=cleared; event SessionStart; event UserPromptSubmit; answer cleared c {SONNET} 4"
    );
    let first = turn(&sandbox, "one", &script);
    assert_eq!(rows(&sandbox, "session", &[])[0][1], 7000);
    let fork = format!("cp {PROJECT}/one.jsonl {PROJECT}/two.jsonl; answer two d {SONNET} 8");
    let second = turn(&sandbox, "two", &fork);
    sandbox
        .write(format!("{PROJECT}/unrelated.jsonl"), sandbox.read(format!("{PROJECT}/two.jsonl")));

    let expected = json!([[first, 7000, 0.02228625], [second, 8000, 0.02547]]);
    assert_eq!(rows(&sandbox, "session", &[]), expected);
    std::fs::remove_dir_all(sandbox.path(PROJECT)).unwrap();
    assert_eq!(rows(&sandbox, "session", &[]), expected);
    let total = &sandbox.umbel(["usage", "--json", "--by", "harness"]).lacks("warning").json()[0];
    let kinds = ["input", "output", "cache_read", "cache_write"]
        .map(|kind| &total[format!("{kind}_tokens")]);
    assert_eq!(
        (&total["harness"], json!(kinds)),
        (&json!("claude-code"), json!([15_000, 150, 1500, 15]))
    );
    assert_eq!(rows(&sandbox, "project", &[])[0][0], sandbox.project.to_str().unwrap());
    assert_eq!(rows(&sandbox, "bundle", &["--since", "1h"])[0][0], "dev");
    assert_eq!(rows(&sandbox, "day", &["--since", "2999-01-01"]), json!([]));
    assert_eq!(rows(&sandbox, "day", &["--bundle", "other"]), json!([]));
    sandbox.umbel(["usage", "--by", "model"]).success().prints("usage/by_model");
    sandbox.umbel(["usage", "--since", "last week"]).code(2).prints("usage/bad_time");
    sandbox.command("umbel").args(["watch", "--all"]).terminal().wait_for("8.9k");
}

#[test]
fn a_cost_is_the_harnesss_own_or_an_estimate_or_null() {
    let sandbox = sandbox();
    scripted_harness(&sandbox);
    let own = json!({"inputTokens": 3000, "outputTokens": 30, "cacheReadInputTokens": 300,
        "cacheCreationInputTokens": 3, "costUSD": 1.5});
    let state = json!({"type": "cost-state", "modelUsage": {SONNET: own}});
    let script = format!(
        "answer one a {SONNET} 3; answer one b home-made 1; echo '{state}' >> {PROJECT}/one.jsonl"
    );
    let id = turn(&sandbox, "one", &script);

    assert_eq!(
        rows(&sandbox, "model", &[]),
        json!([[SONNET, 3000, 1.5], ["home-made", 1000, null]])
    );
    assert_eq!(rows(&sandbox, "bundle", &[]), json!([["dev", 4000, null]]));
    sandbox.umbel(["usage"]).success().of_session(&id).prints("usage/unknown_price");
    let prices =
        "[prices.home-made]\ninput = 1000\noutput = 0\ncache-read = 0\ncache-write = 0.0\n";
    sandbox.write("~/.config/umbel/config.toml", prices);
    assert_eq!(rows(&sandbox, "bundle", &[]), json!([["dev", 4000, 2.5]]));
}

#[test]
fn what_cannot_be_read_is_skipped_with_a_note() {
    let sandbox = sandbox();
    scripted_harness(&sandbox);
    let lost = turn(&sandbox, "lost", "");
    let unknown = r#"{"type":"assistant","message":{"id":"b","usage":{"tokens_in":5}}}"#;
    let script = format!(
        "answer one a m 1; echo '{unknown}' >> {PROJECT}/one.jsonl; answer one c m 2; answer one d m 4"
    );
    turn(&sandbox, "one", &script);
    let path = format!("{PROJECT}/one.jsonl");
    let whole = sandbox.read(&path);
    sandbox.write(&path, &whole[..whole.len() - 20]);

    for _ in 0..2 {
        let shown = sandbox
            .umbel(["usage", "--json"])
            .success()
            .stderr_has("one.jsonl:2: skipped 2 half-written");
        let shown = shown.stderr_has(&format!("session {lost}: its records were not found"));
        assert_eq!(shown.json()[0]["input_tokens"], 3000);
    }
    sandbox.write(&path, whole);
    let shown = sandbox.umbel(["usage", "--json"]).stderr_has("skipped a half-written");
    assert_eq!(shown.json()[0]["input_tokens"], 7000);
}

#[test]
fn a_launch_now_and_then_reads_the_records_of_every_account() {
    let mut sandbox = sandbox();
    scripted_harness(&sandbox);
    let work = sandbox.path("~/work");
    sandbox.env("CLAUDE_CONFIG_DIR", &work);
    turn(&sandbox, "one", "answer one a m 1");
    sandbox.env_remove("CLAUDE_CONFIG_DIR");
    launch(&sandbox, ":").run().success();
    assert!(!sandbox.exists("~/.local/state/umbel/usage.db"));

    let stamp = std::fs::File::open(sandbox.path("~/.local/state/umbel/upkeep")).unwrap();
    stamp.set_modified(std::time::UNIX_EPOCH).unwrap();
    launch(&sandbox, ":").run().success();
    eventually("the records to be read", || {
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
        let ledger = rusqlite::Connection::open_with_flags(
            sandbox.path("~/.local/state/umbel/usage.db"),
            flags,
        );
        ledger.and_then(|ledger| ledger.prepare("SELECT 1 FROM totals")?.exists([])) == Ok(true)
    });
    std::fs::remove_dir_all(work).unwrap();
    assert_eq!(rows(&sandbox, "model", &[]), json!([["m", 1000, null]]));
}

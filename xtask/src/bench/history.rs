//! Times the verbs that read sessions, and a launch, with a million events in the log.

use std::fmt::Write;
use std::path::Path;

use serde_json::json;
use testkit::Sandbox;
use testkit::drivers::ClaudeCode;

use super::launch::ENV_TRUE;
use super::measure::{env_true, interleave, peak_memory, sample};
use super::{Table, workload};

const SESSIONS: usize = 1000;
const EVENTS_EACH: usize = 1000;
/// How many of the model's answers each session's transcript has: one for every two events.
const ANSWERS_EACH: usize = EVENTS_EACH / 2;
const BETWEEN_ANSWERS_MS: usize = 15_000;
const DAY_MS: i64 = 86_400_000;

pub fn million(umbel: &Path, rounds: usize, table: &mut Table) {
    let (empty, full) = (&with_sessions(umbel), &with_sessions(umbel));
    let id = fill(full);
    let verb =
        |sandbox: &Sandbox, args: &[&str]| sandbox.command(sandbox.bin.join("umbel")).args(args);

    let (log, usage) =
        (verb(full, &["log", &id]), verb(full, &["usage", "--by", "harness", "--json"]));
    let first_reading = sample(&usage).output;
    let tokens = format!("\"input_tokens\":{}", SESSIONS * ANSWERS_EACH * 100);
    assert!(first_reading.contains(&tokens), "{first_reading}");
    let listed = || {
        let sample = sample(&log);
        assert_eq!(sample.output.lines().count(), EVENTS_EACH);
        sample
    };
    let (usage, baseline) = (verb(full, &["usage"]), env_true(full));
    let [listed, summed] = interleave(rounds.min(51), [&listed, &|| sample(&usage)]);
    table.time("`log ID`, 1,000 of a million events", listed, 20.0);
    table.time("`usage`, 500,000 answers already read", summed, 200.0);
    for (label, cmd) in [("Memory of that `log ID`", &log), ("Memory of that `usage`", &usage)] {
        table.memory(label, peak_memory(cmd), (ENV_TRUE, peak_memory(&baseline)), 30.0);
    }

    let pairs = [
        ("`ps` with a million events", [empty, full].map(|sandbox| verb(sandbox, &["ps"]))),
        (
            "Warm launch with a million events",
            [empty, full].map(|it| workload::shim(it, &ClaudeCode)),
        ),
    ];
    for (label, [without, with]) in pairs {
        let [without, with] = interleave(rounds, [&|| sample(&without), &|| sample(&with)]);
        table.ratio(label, with, ("with none", without), 1.1);
    }
}

/// Makes a home in which Claude Code has been launched [`SESSIONS`] times.
fn with_sessions(umbel: &Path) -> Sandbox {
    let sandbox = workload::sandbox(umbel, &ClaudeCode);
    sandbox.bundle("bench", "---\nname: bench\ninstructions: Be brief.\n---\n");
    sandbox.write(".umbel-bundle", "bench\n");
    workload::settle();
    let launch = workload::shim(&sandbox, &ClaudeCode);
    (0..SESSIONS).for_each(|_| drop(sample(&launch)));
    assert_eq!(workload::sessions(&sandbox).len(), SESSIONS);
    sandbox
}

/// Gives each session a day-old transcript and its events, and names one of them.
///
/// The rows are written directly, since a million hooks would take half an hour. The sessions take
/// turns, which spreads the events of each over the whole file.
fn fill(sandbox: &Sandbox) -> String {
    let start = jiff::Timestamp::now().as_millisecond() - DAY_MS;
    let database =
        rusqlite::Connection::open(sandbox.path("~/.local/state/umbel/sessions.db")).unwrap();
    let entry = json!({"kind": "tool", "tool": "Bash", "detail": "cargo test --workspace 2>&1 | tail -20",
        "call_id": "toolu_01A09q90qw90lq917835lq9", "outcome": "ok"});
    let sql = format!(
        "UPDATE sessions SET record = json_set(record, '$.started_at', {start},
            '$.status.provider_session_id', id, '$.status.reported_at', {start} + {DAY_MS} / 2);
        WITH RECURSIVE round(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM round LIMIT {EVENTS_EACH})
        INSERT INTO events SELECT ({start} + n * {SESSIONS} + place) * 1000, id, 0, '{entry}'
            FROM round CROSS JOIN (SELECT id, row_number() OVER () AS place FROM sessions) ORDER BY 1;
        PRAGMA wal_checkpoint(TRUNCATE)"
    );
    database.execute_batch(&sql).unwrap();
    let sessions = workload::sessions(sandbox);
    let ids: Vec<_> = sessions.iter().map(|session| session["id"].as_str().unwrap()).collect();
    for id in &ids {
        let mut transcript = String::new();
        for answer in 0..ANSWERS_EACH {
            let at = start + (answer * BETWEEN_ANSWERS_MS) as i64;
            let at = jiff::Timestamp::from_millisecond(at).unwrap().to_string();
            let message = json!({"id": format!("{id}-{answer}"), "model": "claude-sonnet-4-6",
                "usage": {"input_tokens": 100, "output_tokens": 10}});
            let line = json!({"type": "assistant", "timestamp": at, "message": message});
            writeln!(transcript, "{line}").unwrap();
        }
        sandbox.write(format!("~/.claude/projects/bench/{id}.jsonl"), transcript);
    }
    ids[0].to_owned()
}

//! Counts the tokens in Codex's rollouts, which are its transcripts.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::config;
use crate::base::error::Result;
use crate::harness::Setup;
use crate::harness::records::{Reading, Records, TokenFields, head, json_lines_below, time_of};
use crate::session::usage::Charge;

const FIELDS: TokenFields = TokenFields {
    input: "/input_tokens",
    output: "/output_tokens",
    reasoning: None,
    cache_read: "/cached_input_tokens",
    cache_write: Some("/cache_write_input_tokens"),
};
const WORDS: &[&str] = &["\"token_usage_record\"", "\"token_count\"", "\"turn_context\""];
/// Limits how much of a rollout's start is read to find its parent, which it names in its first few
/// fields.
const HEAD_BYTES: u64 = 2048;
const ID_LENGTH: usize = 36;

pub struct Rollouts;

impl Records for Rollouts {
    fn account_variables(&self) -> &'static [&'static str] {
        &[config::HOME_VARIABLE, "CODEX_SQLITE_HOME", "AWS_PROFILE"]
    }

    fn files(&self, conversation: &str, setup: &Setup<'_>) -> Result<Vec<PathBuf>> {
        let home = config::home(setup);
        let dirs = ["sessions", "archived_sessions"].map(|dir| home.join(dir));
        let mut rollouts: Vec<_> = dirs.iter().flat_map(|dir| json_lines_below(dir)).collect();
        // Their names sort by the time of their start, so a subagent's comes after its parent's.
        rollouts.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
        let ending = format!("-{conversation}.jsonl");
        let is_own = |path: &PathBuf| path.to_string_lossy().ends_with(&ending);
        let mut family = vec![conversation.to_owned()];
        let mut files = Vec::new();
        for rollout in rollouts.into_iter().skip_while(|path| !is_own(path)) {
            let start = head(&rollout, HEAD_BYTES).unwrap_or_default();
            let is_parent = |id: &String| start.contains(&format!("\"parent_thread_id\":\"{id}\""));
            if is_own(&rollout) || family.iter().any(is_parent) {
                family.extend(thread_of(&rollout).map(str::to_owned));
                files.push(rollout);
            }
        }
        Ok(files)
    }

    fn read(&self, conversation: &str, files: &[PathBuf], reading: &mut Reading) -> Result<()> {
        files.iter().try_for_each(|file| {
            let mut rollout = Rollout {
                thread: thread_of(file).unwrap_or(conversation),
                turn: Value::Null,
                counted: Value::Null,
            };
            reading.json_lines(file, WORDS, |record, reading| rollout.take(record, reading))
        })
    }
}

/// Returns the thread's id, which is at the end of a rollout's file name.
pub fn thread_of(rollout: &Path) -> Option<&str> {
    let stem = rollout.file_stem()?.to_str()?;
    stem.get(stem.len().checked_sub(ID_LENGTH)?..)
}

/// Remembers what the earlier lines of a rollout have said.
struct Rollout<'a> {
    thread: &'a str,
    /// The context of the current turn, with its id and model.
    turn: Value,
    /// The thread's running total at the last answer that was counted.
    counted: Value,
}

impl Rollout<'_> {
    /// Reads one record, and counts each answer once. Newer versions write a `token_usage_record`
    /// for each answer. All write a `token_count` after it, and repeat that whenever the rate
    /// limits change.
    fn take(&mut self, record: &Value, reading: &mut Reading) -> Option<()> {
        let (payload, info) = (&record["payload"], &record["payload"]["info"]);
        let (usage, total) = match record["type"].as_str()? {
            "turn_context" => {
                self.turn = payload.clone();
                return Some(());
            }
            "token_usage_record" => (&payload["usage"], &payload["thread_token_usage"]),
            _ if payload["type"] == "token_count" && !info.is_null() => {
                (&info["last_token_usage"], &info["total_token_usage"])
            }
            _ => return Some(()),
        };
        let tokens = FIELDS.read(usage)?.with_cache_taken_out();
        let total = total.get("total_tokens")?;
        let is_repeat = std::mem::replace(&mut self.counted, total.clone()) == *total;
        // A fork begins with a copy of another thread's lines.
        let is_copy = payload["thread_id"].as_str().is_some_and(|thread| thread != self.thread);
        if !is_repeat && !is_copy {
            let turn = self.turn["turn_id"].as_str().unwrap_or(self.thread);
            let model = payload["model"].as_str().or(self.turn["model"].as_str())?.to_owned();
            let at = time_of(&record["timestamp"])?;
            reading.add(Charge { key: format!("{turn} {total}"), at, model, tokens, cost: None });
        }
        Some(())
    }
}

//! Reads what Codex keeps of a conversation: its rollout file, its name and its last turn.

use std::cmp::Reverse;
use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

use super::usage::thread_of;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::harness::records::json_lines_below;

/// Limits how much of the index's end is read. It has a line for every conversation ever named, and
/// ours is among the last.
const INDEX_TAIL_BYTES: u64 = 64 * 1024;
/// Limits how much of a rollout's end is searched for the start of its last turn.
const ROLLOUT_TAIL_BYTES: u64 = 4 * 1024 * 1024;
/// Limits how many rollouts are searched for the latest conversation of a directory.
const RECENT_ROLLOUTS: usize = 20;

/// Looks for `sessions/YYYY/MM/DD/rollout-<time>-<id>.jsonl`, which may since have been compressed.
pub fn prove(conversation: &str, home: &Path) -> Result<()> {
    let ending = format!("-{conversation}.jsonl");
    let is_in = |dir: &str| {
        // The newest first, since those are the ones that people resume.
        let walk = WalkDir::new(home.join(dir)).follow_links(true).max_depth(4);
        let mut found = walk.sort_by(|a, b| b.file_name().cmp(a.file_name())).into_iter().flatten();
        found.any(|entry| entry.file_name().to_string_lossy().contains(&ending))
    };
    if is_in("sessions") {
        Ok(())
    } else if is_in("archived_sessions") {
        Err(Error::not_found("Codex has archived the conversation")
            .hint(format!("bring it back with `codex unarchive {conversation}`")))
    } else {
        let dir = home.join("sessions");
        Err(Error::not_found(format!("{} has no rollout of {conversation}", dir.display())))
    }
}

pub fn title(conversation: &str, home: &Path) -> Option<String> {
    let tail = files::read_tail(&home.join("session_index.jsonl"), INDEX_TAIL_BYTES)?;
    let lines = tail.lines().rev().filter(|line| line.contains(conversation));
    let mut entries = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    entries.find(|entry| entry["id"] == conversation)?["thread_name"].as_str().map(str::to_owned)
}

/// Returns the context of a conversation's last turn, which names its directory and its sandbox.
pub fn last_turn_of(conversation: &str, home: &Path) -> Option<Value> {
    let mut rollouts = json_lines_below(&home.join("sessions"));
    last_turn(&rollouts.find(|rollout| thread_of(rollout) == Some(conversation))?)
}

/// Returns the context of the latest turn that ran in a directory.
pub fn last_turn_in(dir: &Path, home: &Path) -> Option<Value> {
    let mut rollouts: Vec<_> = json_lines_below(&home.join("sessions")).collect();
    rollouts.sort_by_cached_key(|it| Reverse(it.metadata().and_then(|it| it.modified()).ok()));
    let mut turns = rollouts.iter().take(RECENT_ROLLOUTS).filter_map(|it| last_turn(it));
    turns.find(|turn| turn["cwd"].as_str() == dir.to_str())
}

/// Returns `None` if the permissions have changed since the turn, or if they cannot be read.
fn last_turn(rollout: &Path) -> Option<Value> {
    let tail = files::read_tail(rollout, ROLLOUT_TAIL_BYTES)?;
    let lines = tail.lines().rev().filter(|line| line.contains("\"permission_profile\""));
    let mut records = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut later = Vec::new();
    let mut turn = records.find(|record| {
        later.extend(record["payload"]["thread_settings"].get("permission_profile").cloned());
        record["type"] == "turn_context"
    })?;
    let turn = turn["payload"].take();
    later.first().is_none_or(|profile| *profile == turn["permission_profile"]).then_some(turn)
}

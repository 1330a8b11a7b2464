//! Defines what passes between an adapter and `umbel hook`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::Dispatch;
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::policy::{Decision, ToolCall};
use crate::session::Report;
use crate::session::log::Outcome;

/// Holds an event as the harness sent it.
pub struct RawEvent<'a> {
    /// The event's name as the hook's command line gives it, or empty if it gives none.
    pub name: &'a str,
    pub payload: &'a Value,
    /// The build that the session runs on.
    pub dir: &'a Path,
    pub dispatch: &'a Dispatch,
    pub paths: &'a Paths,
}

impl RawEvent<'_> {
    /// Returns the text at a JSON pointer into the payload, unless it is absent or empty.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.payload.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    /// Returns the event's name from a payload of Claude Code's shape.
    pub fn event_name(&self) -> Result<&str> {
        self.text("/hook_event_name").ok_or_else(|| Error::invalid("the event has no name"))
    }

    /// Reads a `Stop` moment from a payload of Claude Code's shape.
    pub fn stop(&self, message_pointer: &str) -> Moment {
        Moment::Stop {
            hook_active: self.payload["stop_hook_active"] == true,
            last_message: self.text(message_pointer).map(str::to_owned),
        }
    }

    /// Returns the subagent whose id and type are at these pointers, if the payload has the id.
    pub fn subagent(&self, id_pointer: &str, kind_pointer: &str) -> Option<Subagent> {
        let kind = self.text(kind_pointer).unwrap_or_default().to_owned();
        Some(Subagent { id: self.text(id_pointer)?.to_owned(), kind })
    }

    /// Returns the directory that the event names in `cwd`, or else the hook's own.
    pub fn cwd(&self) -> PathBuf {
        self.paths.cwd.join(self.text("/cwd").unwrap_or_default()).components().collect()
    }
}

/// Holds what an adapter made of a harness's event, in Claude Code's terms.
#[derive(Debug, Default)]
pub struct Event {
    /// The harness's id for the conversation.
    pub conversation: Option<String>,
    pub reports: Vec<Report>,
    /// The moment of the session, to which the rules and the bundle's hooks are applied.
    pub moment: Option<Moment>,
    /// Where the agent's relative paths start.
    pub cwd: Option<PathBuf>,
    pub transcript: Option<PathBuf>,
    /// The bundle's subagent that is acting, where the harness cannot hold it to its tool list.
    pub agent: Option<String>,
    /// The calls that have ended, for the log. Without any, a `PostToolUse` counts as a success.
    pub endings: Vec<Ending>,
    /// Whether another of umbel's hooks receives this same call and logs it, so that it must not be
    /// logged twice.
    pub is_logged_elsewhere: bool,
    /// The subagent in which the moment happens, for the bundle's hooks.
    pub subagent: Option<Subagent>,
}

/// Identifies a subagent by what Claude Code gives a hook as `agent_id` and `agent_type`.
#[derive(Debug)]
pub struct Subagent {
    pub id: String,
    pub kind: String,
}

/// Records how a tool call ended.
#[derive(Debug)]
pub struct Ending {
    /// One call, or for a patch one edit per file.
    pub calls: Vec<ToolCall>,
    pub outcome: Outcome,
}

impl Ending {
    /// Makes the ending of a call that ran.
    pub fn of_run(calls: &[ToolCall], has_failed: bool) -> Self {
        Self {
            calls: calls.to_vec(),
            outcome: if has_failed { Outcome::Failed } else { Outcome::Ok },
        }
    }
}

/// Names a point in a session at which hooks can run, in Claude Code's terms.
#[derive(Debug)]
pub enum Moment {
    SessionStart {
        source: String,
    },
    UserPromptSubmit {
        prompt: String,
    },
    /// One call, or for a patch one edit per file.
    PreToolUse {
        calls: Vec<ToolCall>,
    },
    PostToolUse {
        calls: Vec<ToolCall>,
        /// What the tool gave, as the harness has it: usually text.
        response: Value,
    },
    Stop {
        hook_active: bool,
        last_message: Option<String>,
    },
    SessionEnd {
        reason: String,
    },
}

/// Holds what the rules and the bundle's hooks decided about a moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub decision: Decision,
    /// The whole new input of the call, in Claude Code's fields.
    pub updated_input: Option<Map<String, Value>>,
    /// What the model must get in place of the tool's result. A hook may be hiding a secret, so an
    /// adapter that cannot replace the result must withhold it.
    pub updated_output: Option<String>,
    /// Text for the model.
    pub context: Vec<String>,
}

/// Holds what `umbel hook` prints for the harness, and its exit code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

/// Builds what a `PreToolUse` hook of Claude Code's shape puts in `hookSpecificOutput`.
pub fn permission(decision: &str, reason: &str) -> Value {
    json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason})
}

impl Reply {
    pub fn json(value: &Value) -> Self {
        Self { stdout: value.to_string(), ..Self::default() }
    }
}

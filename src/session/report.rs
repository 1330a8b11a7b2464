//! Defines what a session says about itself.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Limits the characters in a report's tool or detail.
const TOOL_CHARS: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The agent is in the middle of a turn.
    Busy,
    /// The agent is waiting for a person.
    Waiting,
    /// The turn ended.
    Done,
    /// The harness has exited.
    Idle,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Report {
    /// The harness's own id for the conversation that the session now shows.
    Start(String),
    /// A change of state, made by [`Report::state`] or [`Report::with_tool`].
    State {
        state: State,
        tool: Option<String>,
        detail: Option<String>,
    },
    Title(String),
    /// What the user asked. It becomes the title of a session that has none yet.
    Prompt(String),
    /// The agent has probably changed files.
    Touched,
}

impl Report {
    pub fn state(state: State) -> Self {
        Self::State { state, tool: None, detail: None }
    }

    /// Makes a state report with a tool and its detail, both trimmed and shortened. Blank means
    /// absent, and a detail needs a tool.
    pub fn with_tool(state: State, tool: &str, detail: &str) -> Self {
        let tool = clip(tool, TOOL_CHARS);
        let detail = tool.as_ref().and_then(|_| clip(detail, TOOL_CHARS));
        Self::State { state, tool, detail }
    }
}

/// Trims a text and cuts it to `limit` characters. Returns `None` if it is blank.
pub(super) fn clip(text: &str, limit: usize) -> Option<String> {
    Some(text.trim().chars().take(limit).collect::<String>()).filter(|text| !text.is_empty())
}

//! Decodes the events that `plugin.js` hands over, and encodes the answers that it applies.
//!
//! The plugin gives its events the names and shapes of OpenCode 1's, so only the tools differ.

use serde_json::json;

use super::approval;
use super::rules;
use crate::adapters::opencode::events;
use crate::adapters::opencode::tools::Toolset;
use crate::artifact::tools::{AGENT, BASH, EDIT, GLOB, GREP, READ, SKILL, WEB_FETCH, WRITE};
use crate::base::error::Result;
use crate::harness::kit::tool_table::{Tool, ToolTable};
use crate::harness::{Decision, Event, Moment, RawEvent, Reply, Verdict};

const PATH: (&str, &str) = ("path", "file_path");

pub const TOOLS: Toolset = Toolset {
    shell: "shell",
    patch: "patch",
    table: ToolTable(&[
        Tool { native: "shell", claude: BASH, fields: &[("background", "run_in_background")] },
        Tool { native: "read", claude: READ, fields: &[PATH] },
        Tool { native: "write", claude: WRITE, fields: &[PATH] },
        Tool {
            native: "edit",
            claude: EDIT,
            fields: &[
                PATH,
                ("oldString", "old_string"),
                ("newString", "new_string"),
                ("replaceAll", "replace_all"),
            ],
        },
        Tool { native: "glob", claude: GLOB, fields: &[] },
        Tool { native: "grep", claude: GREP, fields: &[("include", "glob")] },
        Tool { native: "webfetch", claude: WEB_FETCH, fields: &[] },
        Tool { native: "websearch", claude: "WebSearch", fields: &[] },
        Tool { native: "subagent", claude: AGENT, fields: &[("agent", "subagent_type")] },
        Tool { native: "skill", claude: SKILL, fields: &[("id", "skill")] },
        Tool { native: "question", claude: "AskUserQuestion", fields: &[] },
    ]),
};

pub fn decode(raw: &RawEvent<'_>) -> Result<Event> {
    // OpenCode 2's tools take `~` for the home directory.
    let mut payload = raw.payload.clone();
    for pointer in ["/args/path", "/args/workdir"] {
        let inside =
            raw.text(pointer).and_then(|path| std::path::Path::new(path).strip_prefix("~").ok());
        let is_built_in = TOOLS.table.0.iter().any(|tool| raw.text("/tool") == Some(tool.native));
        if let (Some(inside), Some(path), true) =
            (inside, payload.pointer_mut(pointer), is_built_in)
        {
            *path = raw.paths.home.join(inside).to_string_lossy().into();
        }
    }
    events::decode(&RawEvent { payload: &payload, ..*raw }, &TOOLS)
}

pub fn encode(raw: &RawEvent<'_>, event: &Event, verdict: &Verdict) -> Reply {
    if raw.name == "rules" {
        return Reply::json(&json!({"rules": rules::for_conversation(raw)}));
    }
    if event.moment.is_none() {
        return Reply::default();
    }
    let mut answer = events::answer(raw, event, verdict, &TOOLS);
    if matches!(event.moment, Some(Moment::PreToolUse { .. })) {
        answer["action"] = rules::action_of(raw.text("/tool").unwrap_or_default()).into();
        match &verdict.decision {
            // On Claude Code, a rule that asks holds even where prompts are bypassed.
            Decision::Ask(reason) => match approval::approver(raw.paths) {
                Some(cause) => {
                    answer["block"] =
                        format!("{reason} With {cause} nobody is asked, so it did not run.").into();
                }
                None => answer["ask"] = reason.as_str().into(),
            },
            Decision::Allow => answer["allow"] = true.into(),
            _ => {}
        }
    }
    Reply::json(&answer)
}

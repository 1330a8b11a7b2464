//! Subagents.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Rule, description_of, model_of};
use crate::document::Markdown;
use crate::error::Result;

const KNOWN: &[&str] =
    &["name", "description", "tools", "disallowedTools", "model", "color", "maxTurns"];

#[derive(Clone, Debug, Serialize)]
pub struct Agent {
    pub description: String,
    /// As written. `None` inherits every tool; an empty list grants none.
    pub tools: Option<Vec<Rule>>,
    pub disallowed_tools: Vec<Rule>,
    /// `None` inherits the session's model.
    pub model: Option<String>,
    pub color: Option<String>,
    pub max_turns: Option<u64>,
    /// Every other field, such as `skills` or `permissionMode`.
    pub extra: Map<String, Value>,
    pub body: String,
}

impl Agent {
    pub fn parse(file: &Markdown) -> Result<Self> {
        let header = &file.header;
        let list = |name| header.get(name).map(Rule::parse_tool_list).transpose();
        Ok(Self {
            description: description_of(file)?,
            tools: list("tools")?,
            disallowed_tools: list("disallowedTools")?.unwrap_or_default(),
            model: model_of(file),
            color: header.text_of("color")?,
            max_turns: header.get("maxTurns").map(|turns| turns.count("maxTurns")).transpose()?,
            extra: header.others(KNOWN),
            body: file.body.clone(),
        })
    }

    /// The only tools that it may use, or `None` when it may use all.
    pub fn tool_list(&self) -> Option<&[Rule]> {
        self.tools.as_deref().filter(|tools| tools.iter().all(|rule| rule.tool != "*"))
    }

    pub fn is_restricted(&self) -> bool {
        self.tool_list().is_some() || !self.disallowed_tools.is_empty()
    }
}

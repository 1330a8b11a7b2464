//! Parses the definition of a subagent.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Rule, description_of, model_of};
use crate::base::error::Result;
use crate::document::Markdown;

const KNOWN: &[&str] =
    &["name", "description", "tools", "disallowedTools", "model", "color", "maxTurns"];

#[derive(Clone, Debug, Serialize)]
pub struct Agent {
    pub description: String,
    /// The `tools` field as written. `None` inherits every tool, and an empty list grants none.
    pub tools: Option<Vec<Rule>>,
    pub disallowed_tools: Vec<Rule>,
    /// The agent's model. `None` inherits the session's.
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
        let is_tool_list =
            |line: &str| line.starts_with("tools:") || line.starts_with("disallowedTools:");
        if !file.has_header && file.body.lines().any(is_tool_list) {
            return Err(header
                .error(
                    "this agent's tool list is outside any frontmatter, and would restrict nothing",
                )
                .hint("start the file with `---`, then its fields, then `---`"));
        }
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

    /// Returns the only tools that the agent may use, or `None` when it may use all.
    pub fn tool_list(&self) -> Option<&[Rule]> {
        self.tools.as_deref().filter(|tools| tools.iter().all(|rule| rule.tool != "*"))
    }

    pub fn is_restricted(&self) -> bool {
        self.tool_list().is_some() || !self.disallowed_tools.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_above_the_header_does_not_free_an_agent_of_its_tool_list() {
        let parse = |text| Agent::parse(&Markdown::parse("x.md".as_ref(), text).unwrap());
        assert!(parse("# Critic\n---\ntools: Read\n---\n").is_err());
        assert_eq!(parse("---\rtools: Read\r---\r").unwrap().tools, Some(vec!["Read".into()]));
    }
}

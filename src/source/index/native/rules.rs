//! Translates other programs' permission rules into Claude Code's.

use std::path::Path;

use super::{Purpose, Scanner};
use crate::artifact::tools::{AGENT, BASH, EDIT, GLOB, GREP, READ, SKILL, WEB_FETCH, WRITE};
use crate::artifact::{Rule, tools};
use crate::base::error::Result;
use crate::document::{Node, Value};

/// Lists what a program calls each of Claude Code's tools. One name may stand for several.
pub type ToolNames = &'static [(&'static str, &'static [&'static str])];

pub const OPENCODE_TOOLS: ToolNames = &[
    (BASH, &["bash", "shell"]),
    (READ, &["read"]),
    (EDIT, &["edit", "patch", "multiedit", "apply_patch"]),
    (WRITE, &["write", "edit"]),
    (GLOB, &["glob"]),
    (GREP, &["grep"]),
    (WEB_FETCH, &["webfetch"]),
    (AGENT, &["task", "subagent"]),
    (SKILL, &["skill"]),
    ("WebSearch", &["websearch"]),
    ("TodoWrite", &["todowrite"]),
    ("TodoRead", &["todoread"]),
    ("AskUserQuestion", &["question"]),
    ("LS", &["list"]),
    ("LSP", &["lsp"]),
];

/// Translates a program's tool name into Claude Code's tools. `server_*` and `server/tool` name a
/// server's.
pub fn claude_tools(names: ToolNames, name: &str) -> Option<Vec<Rule>> {
    let is_called = |natives: &[&str]| natives.iter().any(|it| it.eq_ignore_ascii_case(name));
    let found = names.iter().filter(|(_, natives)| is_called(natives));
    let found: Vec<_> = found.map(|(claude, _)| Rule::from(*claude)).collect();
    if !found.is_empty() {
        return Some(found);
    }
    let whole = name.strip_suffix('*').map(|start| (start.trim_end_matches(['_', '/']), ""));
    let (server, tool) = whole.or_else(|| name.split_once('/'))?;
    let text = if tool.is_empty() { format!("mcp__{server}") } else { tools::mcp(server, tool) };
    (!server.is_empty() && !text.contains('*')).then(|| vec![text.into()])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

impl Effect {
    /// Reads any program's word for what a rule does.
    pub fn parse(word: &Node) -> Result<Self> {
        match word.scalar().map(|text| text.trim().to_lowercase()).as_deref() {
            Some("allow" | "true") => Ok(Self::Allow),
            Some("ask" | "ask_user" | "prompt") => Ok(Self::Ask),
            Some("deny" | "forbidden" | "false") => Ok(Self::Deny),
            _ => Err(word.error("this is not a word for allowing, asking or denying")),
        }
    }
}

/// Holds one rule in a program's own words.
pub struct NativeRule<'n> {
    pub node: &'n Node,
    pub tool: String,
    /// A command, path or name in which `*` stands for any text.
    pub pattern: String,
    pub effect: Effect,
}

impl<'n> NativeRule<'n> {
    /// Reads `tool` or `tool(start of a command, or path)`.
    pub fn spelled(node: &'n Node, effect: Effect, names: ToolNames) -> Self {
        let text = node.scalar().unwrap_or_default().trim();
        let parts = text.strip_suffix(')').and_then(|rest| rest.split_once('('));
        let (tool, inner) = parts.unwrap_or((text, "*"));
        let is_command = claude_tools(names, tool).is_some_and(|rules| rules[0].tool == BASH);
        let ending = if is_command && !inner.ends_with('*') { " *" } else { "" };
        Self { node, tool: tool.to_owned(), pattern: format!("{inner}{ending}"), effect }
    }

    /// Reports whether this rule and `later` both apply to some call.
    fn overlaps(&self, later: &Self) -> bool {
        let covers = |wide: &str, narrow: &str| {
            glob::Pattern::new(wide).is_ok_and(|pattern| pattern.matches(narrow))
        };
        let meet = |one: &str, other: &str| covers(one, other) || covers(other, one);
        meet(&self.tool, &later.tool) && meet(&self.pattern, &later.pattern)
    }

    fn in_claudes_words(&self, names: ToolNames) -> Result<Vec<Rule>> {
        let Self { node, tool, pattern, .. } = self;
        let foreign = || node.error(format!("the rule on `{tool}` has no counterpart elsewhere"));
        let mut rules = Vec::new();
        for rule in claude_tools(names, tool).ok_or_else(foreign)? {
            let text = match rule.tool.as_str() {
                whole if pattern == "*" => whole.to_owned(),
                BASH | AGENT | SKILL => format!("{}({pattern})", rule.tool),
                READ | EDIT | WRITE => {
                    let tool = if rule.tool == READ { READ } else { EDIT };
                    let from_root = if pattern.starts_with('/') { "/" } else { "" };
                    let deeper = if pattern.ends_with("/*") { "*" } else { "" };
                    format!("{tool}({from_root}{pattern}{deeper})")
                }
                _ => return Err(foreign()),
            };
            let list = node.with(Value::List(vec![node.with(Value::Text(text))]));
            rules.extend(Rule::parse_permissions(&list, "a rule")?);
        }
        rules.dedup();
        Ok(rules)
    }
}

/// Lists the rules in OpenCode's `tools` or `permission` map, or in its `permissions` list, in
/// order.
pub fn opencode_entries(limits: &Node) -> Result<Vec<NativeRule<'_>>> {
    let mut entries = Vec::new();
    let mut add = |tool: &str, pattern: &str, node| {
        let (tool, pattern) = (tool.to_owned(), pattern.to_owned());
        Effect::parse(node).map(|effect| entries.push(NativeRule { node, tool, pattern, effect }))
    };
    match &limits.value {
        Value::Map(tools) if limits.get("effect").is_none() => {
            for tool in tools {
                match &tool.value.value {
                    Value::Map(patterns) => {
                        patterns.iter().try_for_each(|it| add(&tool.name, &it.name, &it.value))?
                    }
                    _ => add(&tool.name, "*", &tool.value)?,
                }
            }
        }
        Value::Map(_) | Value::List(_) => {
            for item in limits.items() {
                let incomplete = || item.error("this rule needs an `action` and an `effect`");
                let action = item.text_of("action")?.ok_or_else(incomplete)?;
                let resource = item.text_of("resource")?.unwrap_or_else(|| "*".to_owned());
                add(&action, &resource, item.get("effect").ok_or_else(incomplete)?)?;
            }
        }
        _ => add("*", "*", limits)?,
    }
    Ok(entries)
}

impl Scanner<'_> {
    /// Adds rules of which the last that matches decides. In a bundle the strictest decides, so a
    /// rule with later exceptions is left out: it would block what its author allowed, or the
    /// reverse.
    pub(super) fn ordered_rules(
        &mut self,
        rules: &[NativeRule<'_>],
        names: ToolNames,
    ) -> Result<()> {
        self.count(rules.len(), 0)?;
        for (position, rule) in rules.iter().enumerate() {
            let is_allowed = |rule: &NativeRule<'_>| rule.effect == Effect::Allow;
            let mut later = rules[position + 1..].iter();
            if later.any(|other| is_allowed(other) != is_allowed(rule) && rule.overlaps(other)) {
                let (tool, pattern) = (&rule.tool, &rule.pattern);
                let message = format!(
                    "the rule on `{tool}` for `{pattern}` has exceptions, which a bundle's rules cannot express"
                );
                self.skip_rule(rule.effect, rule.node.error(message));
            } else {
                self.rule(rule, names);
            }
        }
        Ok(())
    }

    /// Takes each rule of a list such as `["bash", "shell(rm)"]`.
    pub(super) fn spelled_rules(&mut self, list: &[Node], effect: Effect, names: ToolNames) {
        list.iter().for_each(|node| self.rule(&NativeRule::spelled(node, effect, names), names));
    }

    pub(super) fn rule(&mut self, rule: &NativeRule<'_>, names: ToolNames) {
        let translated = match rule.in_claudes_words(names) {
            Ok(_) if self.purpose == Purpose::Depend => {
                let file = rule.node.location().path;
                return self.skip(None, &file, "permission rules, which `umbel import` takes");
            }
            Ok(translated) => translated,
            Err(cause) => return self.skip_rule(rule.effect, cause),
        };
        let permissions = &mut self.settings.permissions;
        match rule.effect {
            Effect::Allow => permissions.allow.extend(translated),
            Effect::Ask => permissions.ask.extend(translated),
            Effect::Deny => permissions.deny.extend(translated),
        }
    }

    /// Parses a file that may hold restrictions, which are lost if it cannot be read.
    pub(super) fn rule_file(
        &mut self,
        file: &Path,
        parse: fn(&Path, &str) -> Result<Node>,
    ) -> Option<Node> {
        let text = self.admits(None, file).then(|| self.inputs.read_text(file))?;
        let parsed = text.and_then(|text| parse(file, &text.unwrap_or_default()));
        parsed
            .map_err(|cause| {
                self.lost_restrictions.push(cause.clone());
                self.skip_for(None, file, cause);
            })
            .ok()
    }

    /// Lists a rule as left out. Whoever follows the set-up is told of each restriction among them.
    pub(super) fn skip_rule(&mut self, effect: Effect, cause: crate::base::error::Error) {
        let file = cause.location.as_ref().map(|at| at.path.clone()).unwrap_or_default();
        if effect != Effect::Allow {
            self.lost_restrictions.push(cause.clone());
        }
        self.skip_for(None, &file, cause);
    }
}

//! Reads OpenCode's config, in the spellings of both major versions.

use std::path::Path;

use serde_json::json;

use super::agents::{agent_of, field, restrict};
use super::commands::{command_of, counted_from_zero};
use super::rules::{Effect, OPENCODE_TOOLS, opencode_entries};
use super::{Layout, Scanner, is_disabled};
use crate::artifact::{Agent, Artifact, Kind, Located};
use crate::base::error::Result;
use crate::document::{self, Field, Node};

const LIMITS: [&str; 3] = ["tools", "permission", "permissions"];
const AGENT_FIELDS: &[&str] = &[
    "name",
    "description",
    "prompt",
    "system",
    "model",
    "color",
    "steps",
    "maxSteps",
    "mode",
    "disable",
    "disabled",
];

pub fn read(scanner: &mut Scanner<'_>, dir: &Path, is_home: bool) -> Result<()> {
    for plural in ["", "s"] {
        scanner.shelf(Kind::Skill, &dir.join(format!("skill{plural}")))?;
        scanner.commands_counting_from_one(&dir.join(format!("command{plural}")))?;
        scanner.agent_files(&dir.join(format!("agent{plural}")), agent)?;
    }
    if is_home {
        read_config(scanner, &dir.join("config.json"), dir, is_home)?;
    }
    scanner.text(&dir.join("AGENTS.md"));
    scanner.leave_out(dir, &["plugin", "plugins", "tool", "tools"], "code for OpenCode alone");
    read_configs(scanner, dir, dir, is_home)
}

/// Reads the config files in `holder`, which belong to the config directory `dir`.
pub fn read_configs(
    scanner: &mut Scanner<'_>,
    holder: &Path,
    dir: &Path,
    is_home: bool,
) -> Result<()> {
    let names = ["opencode.json", "opencode.jsonc"];
    names.iter().try_for_each(|name| read_config(scanner, &holder.join(name), dir, is_home))
}

fn read_config(scanner: &mut Scanner<'_>, file: &Path, dir: &Path, is_home: bool) -> Result<()> {
    let Some(config) = scanner.json(Some(Kind::Mcp), file)? else { return Ok(()) };
    for key in ["agent", "agents"] {
        for Field { name, value, .. } in scanner.entries(Kind::Agent, &config, key)? {
            scanner.add(Kind::Agent, file, name, |scanner| {
                let key = if value.get("system").is_some() { "system" } else { "prompt" };
                let body = prompt(scanner, value, key)?;
                Ok(Located::inline(
                    name,
                    Artifact::Agent(agent(scanner, name, value, &body)?),
                    file,
                ))
            })?;
        }
    }
    for key in ["command", "commands"] {
        for Field { name, value, .. } in scanner.entries(Kind::Command, &config, key)? {
            scanner.add(Kind::Command, file, name, |scanner| {
                let body = prompt(scanner, value, "template")?;
                let text = document::render(value.others(&["template"]), &body);
                command_of(name, &counted_from_zero(&text), file)
            })?;
        }
    }
    // Version 2 keeps its servers one level deeper.
    let is_nested = |mcp: &&Node| mcp.get("servers").is_some_and(|it| it.get("type").is_none());
    let servers =
        config.get("mcp").filter(is_nested).map_or((&config, "mcp"), |it| (it, "servers"));
    scanner.native_servers(Layout::OpenCode, servers, dir, is_home)?;
    read_rules(scanner, &config)?;
    let taken = ["agent", "agents", "command", "commands", "mcp"];
    scanner.leave_out_keys(&config, &[&taken[..], &LIMITS].concat());
    Ok(())
}

/// Takes the rules that hold for every agent.
pub fn read_rules(scanner: &mut Scanner<'_>, config: &Node) -> Result<()> {
    let mut rules = Vec::new();
    for key in LIMITS {
        match config.get(key).map(opencode_entries).transpose() {
            // Switching a tool on in `tools` does not let it run without a prompt.
            Ok(entries) => rules.extend(
                (entries.into_iter().flatten())
                    .filter(|rule| key != "tools" || rule.effect != Effect::Allow),
            ),
            Err(cause) => scanner.skip_rule(Effect::Deny, cause),
        }
    }
    scanner.ordered_rules(&rules, OPENCODE_TOOLS)
}

/// Returns the text in an entry's `key`, or the contents of the file if that is `{file:...}`.
fn prompt(scanner: &mut Scanner<'_>, entry: &Node, key: &str) -> Result<String> {
    let missing = || {
        super::absent(
            entry,
            format!("has no `{key}`, so it only adjusts one that OpenCode has built in"),
        )
    };
    let text = entry.text_of(key)?.ok_or_else(missing)?;
    let Some(path) = text.trim().strip_prefix("{file:").and_then(|rest| rest.strip_suffix('}'))
    else {
        return Ok(text);
    };
    let file = entry.location().path.with_file_name(path);
    let text = if scanner.admits(None, &file) { scanner.inputs.read_text(&file)? } else { None };
    text.ok_or_else(|| entry.error(format!("`{path}` is not in what is being read")))
}

fn agent(scanner: &mut Scanner<'_>, name: &str, entry: &Node, body: &str) -> Result<Agent> {
    let file = entry.location().path;
    if is_disabled(entry) {
        return Err(super::absent(entry, format!("agent `{name}` is disabled")));
    }
    let fields = [
        ("description", field(entry, "description")),
        ("model", scanner.model_of(entry)),
        ("color", field(entry, "color")),
        ("maxTurns", json!(entry.get("steps").or(entry.get("maxSteps")).map(Node::to_json))),
    ];
    let mut agent = agent_of(fields, body, &file)?;
    let unknown = entry.others(&[AGENT_FIELDS, &LIMITS].concat());
    let mut lost: Vec<_> = unknown.keys().map(|key| format!("its `{key}`")).collect();
    let is_primary = field(entry, "mode") == "primary";
    lost.extend(is_primary.then(|| "its place as a primary agent".to_owned()));
    for limits in LIMITS.iter().filter_map(|key| entry.get(key)) {
        restrict(&mut agent, limits, &mut lost)?;
    }
    scanner.report_lost(name, &file, &lost);
    Ok(agent)
}

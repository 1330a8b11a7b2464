//! Reads Codex's config: `config.toml`, prompts, agents, command rules and installed plugins.

use std::path::Path;

use super::agents::{agent_of, field, only_read};
use super::rules::{Effect, NativeRule, ToolNames};
use super::{Layout, Scanner, is_disabled, items};
use crate::artifact::{Artifact, Kind, Located, tools};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::document::{Node, parse_json};

const TOOLS: ToolNames = &[(tools::BASH, &["shell"])];
/// Lists the marketplaces of the plugins that come with Codex, and work only there.
const BUILT_IN_MARKETPLACES: [&str; 2] = ["openai-bundled", "openai-primary-runtime"];

pub fn read(scanner: &mut Scanner<'_>, dir: &Path, is_home: bool) -> Result<()> {
    if let Some(config) = scanner.toml(Some(Kind::Mcp), &dir.join("config.toml"))? {
        read_config(scanner, &config, dir, is_home)?;
    }
    // Codex unpacks its own skills into `.system`.
    scanner.pass_over(&dir.join("skills/.system"));
    scanner.shelf(Kind::Skill, &dir.join("skills"))?;
    scanner.commands_counting_from_one(&dir.join("prompts"))?;
    for file in scanner.files_below(Some(Kind::Agent), &dir.join("agents"), "toml")? {
        if let Some(role) = scanner.toml(Some(Kind::Agent), &file)? {
            scanner.add(Kind::Agent, &file, "", |scanner| agent(scanner, &role, &file))?;
        }
    }
    for file in scanner.files_below(None, &dir.join("rules"), "rules")? {
        let text = scanner.inputs.read_text(&file);
        let text = scanner.or_skip(None, &file, text)?.flatten().unwrap_or_default();
        for call in calls(&text.replace("\r\n", "\n").replace('\r', "\n")) {
            scanner.count(1, 0)?;
            // The file is not JSON, so the JSON parser's words would mislead.
            let message =
                "umbel reads only calls of `prefix_rule` whose values are plain strings and lists"
                    .to_owned();
            let call = parse_json(&file, &call).map_err(|cause| Error { message, ..cause });
            if let Err(cause) = call.and_then(|call| read_rule(scanner, &call)) {
                scanner.skip_rule(Effect::Deny, cause);
            }
        }
    }
    let hooks = scanner.json(Some(Kind::Hook), &dir.join("hooks.json"))?;
    if let Some(events) = hooks.as_ref().and_then(|json| json.get("hooks")) {
        scanner.setup_hooks(events, dir, is_home)?;
    }
    if !scanner.text(&dir.join("AGENTS.override.md")) {
        scanner.text(&dir.join("AGENTS.md"));
    }
    Ok(())
}

fn read_config(scanner: &mut Scanner<'_>, config: &Node, dir: &Path, is_home: bool) -> Result<()> {
    scanner.native_servers(Layout::Codex, (config, "mcp_servers"), dir, is_home)?;
    for skill in items(config, &["skills", "config"]).iter().filter(|skill| is_disabled(skill)) {
        let text = |key| skill.get(key).and_then(Node::scalar);
        let Some(named) = text("path").or(text("name")) else { continue };
        let place = dir.join("skills").join(named.trim_end_matches("SKILL.md"));
        scanner.switch_off(place.join("SKILL.md"), None, "skills.config");
    }
    for plugin in scanner.entries(Kind::Skill, config, "plugins")? {
        let Some((name, marketplace)) = plugin.name.split_once('@') else { continue };
        if is_home && !is_disabled(&plugin.value) && !BUILT_IN_MARKETPLACES.contains(&marketplace) {
            let versions = dir.join("plugins/cache").join(marketplace).join(name);
            let installed = scanner.inputs.list(&versions).unwrap_or_default().into_iter();
            let latest =
                installed.max_by_key(|dir| dir.metadata().and_then(|it| it.modified()).ok());
            scanner.installed_plugin(name, &latest.unwrap_or(versions))?;
        }
    }
    scanner
        .leave_out_keys(config, &["mcp_servers", "skills", "plugins", "marketplaces", "projects"]);
    Ok(())
}

fn agent(scanner: &Scanner<'_>, role: &Node, file: &Path) -> Result<Located> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let name = role.text_of("name")?.unwrap_or_else(|| stem.into_owned());
    let missing =
        || role.error("has no `developer_instructions`, so it only adjusts Codex's settings");
    let body = role.text_of("developer_instructions")?.ok_or_else(missing)?;
    let fields = [("description", field(role, "description")), ("model", scanner.model_of(role))];
    let mut agent = agent_of(fields, &body, file)?;
    if role.text_of("sandbox_mode")?.is_some_and(|mode| mode.eq_ignore_ascii_case("read-only")) {
        only_read(&mut agent);
    }
    Ok(Located::inline(&name, Artifact::Agent(agent), file))
}

/// Converts each call in a `.rules` file into a JSON object, on the same lines so that errors name
/// them. The file is Starlark, but Codex and people write only calls with named, literal arguments.
fn calls(text: &str) -> impl Iterator<Item = String> {
    let (mut rest, mut line) = (text.chars(), 0);
    std::iter::from_fn(move || {
        let (mut call, mut quote) = ("\n".repeat(line), None);
        while let Some(c) = rest.next() {
            line += usize::from(c == '\n');
            match (c, quote) {
                ('\\', Some(_)) => call.extend([c].into_iter().chain(rest.next())),
                (_, Some(open)) => {
                    quote = (c != open).then_some(open);
                    call.push(c);
                }
                ('"' | '\'', None) => {
                    quote = Some(c);
                    call.push(c);
                }
                ('#', None) => rest = rest.as_str().trim_start_matches(|c| c != '\n').chars(),
                ('(', None) => call = call.replace("prefix_rule", "") + "{",
                (')', None) => return Some(call + "}"),
                ('=', None) => call.push(':'),
                _ => call.push(c),
            }
        }
        (!call.trim().is_empty()).then_some(call)
    })
}

/// Takes one rule for each command that a `prefix_rule` covers.
fn read_rule(scanner: &mut Scanner<'_>, call: &Node) -> Result<()> {
    let effect = call.get("decision").map_or(Ok(Effect::Allow), Effect::parse)?;
    let words =
        call.get("pattern").ok_or_else(|| call.error("this rule has no `pattern`"))?.items();
    let mut starts = vec![String::new()];
    for choices in words {
        let choices = choices.items().iter().map(|word| word.text("pattern"));
        let choices = choices.collect::<Result<Vec<_>>>()?;
        if starts.len() * choices.len() > limits::TREE_ENTRIES {
            return Err(call.error("this pattern has too many alternatives"));
        }
        // To Codex a star or a space is part of one word, but in a bundle's rule it would allow
        // more.
        if effect == Effect::Allow && choices.iter().any(|word| word.contains(['*', ' ', '\n'])) {
            scanner.skip_rule(effect, call.error("this rule has a word with a space or a star, which would allow more in a bundle"));
            return Ok(());
        }
        let longer = |start: &String| {
            choices.iter().map(|word| format!("{start}{word} ")).collect::<Vec<_>>()
        };
        starts = starts.iter().flat_map(longer).collect();
    }
    for start in starts.into_iter().filter(|start| !start.is_empty()) {
        let rule = NativeRule { node: call, tool: "shell".into(), pattern: start + "*", effect };
        scanner.rule(&rule, TOOLS);
    }
    Ok(())
}

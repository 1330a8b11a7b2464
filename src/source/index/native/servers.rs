//! Reads other programs' MCP servers. Their entries differ in a few names, and in how text is
//! expanded.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::rules::{Effect, NativeRule};
use super::{Layout, Purpose, Scanner, is_disabled, items};
use crate::artifact::{Artifact, Kind, Located, Server};
use crate::base::error::{Error, Result};
use crate::document::{Node, parse_json};

/// Lists the names that programs give to each of Claude Code's fields.
const FIELDS: [(&str, &[&str]); 6] = [
    ("type", &["type"]),
    ("command", &["command"]),
    ("args", &["args"]),
    ("env", &["env", "environment"]),
    ("url", &["httpUrl", "url", "serverUrl"]),
    ("headers", &["headers", "http_headers"]),
];
const ONLY_THESE_TOOLS: [&str; 3] = ["enabled_tools", "includeTools", "tools"];
const NOT_THESE_TOOLS: [&str; 2] = ["disabled_tools", "excludeTools"];

impl Scanner<'_> {
    /// Reads the servers in the map `key` of a config that belongs to the directory `dir`.
    pub(super) fn native_servers(
        &mut self,
        layout: Layout,
        (config, key): (&Node, &str),
        dir: &Path,
        is_home: bool,
    ) -> Result<()> {
        let file = config.location().path;
        for entry in self.entries(Kind::Mcp, config, key)? {
            self.add(Kind::Mcp, &file, &entry.name, |scanner| {
                let located = scanner.server(layout, &entry.name, &entry.value)?;
                Ok(scanner.with_scripts(located, dir, is_home))
            })?;
        }
        Ok(())
    }

    /// Reads the servers in a JSON file with the usual `mcpServers`.
    pub(super) fn server_file(&mut self, layout: Layout, file: &Path, is_home: bool) -> Result<()> {
        let Some(config) = self.json(Some(Kind::Mcp), file)? else { return Ok(()) };
        self.native_servers(layout, (&config, "mcpServers"), &file.with_file_name(""), is_home)
    }

    pub(super) fn server(&mut self, layout: Layout, name: &str, entry: &Node) -> Result<Located> {
        if is_disabled(entry) {
            return Err(super::absent(entry, format!("server `{name}` is disabled")));
        }
        let file = entry.location().path;
        let mut fields = claude_fields(layout, entry);
        // The JSON is umbel's own, so an error must point at the entry and not into that.
        let server = respell(layout, &mut fields)
            .and_then(|()| Server::parse(&parse_json(&file, &fields.to_string())?))
            .map_err(|error| entry.error(error.message).hints(error.hints))?;
        self.hold_tool_limits(name, entry)?;
        Ok(Located::inline(name, Artifact::Mcp(server), &file))
    }

    /// Turns the tools that a server must not offer into deny rules, or refuses the server.
    fn hold_tool_limits(&mut self, name: &str, entry: &Node) -> Result<()> {
        let is_limit = |list: &&Node| {
            !matches!(list.value, crate::document::Value::Map(_))
                && list.items().iter().all(|tool| tool.scalar() != Some("*"))
        };
        let only = ONLY_THESE_TOOLS.iter().filter_map(|key| entry.get(key)).find(is_limit);
        let denied: Vec<_> = NOT_THESE_TOOLS.iter().flat_map(|key| items(entry, &[key])).collect();
        let unheld = only.or(denied.first().copied().filter(|_| self.purpose == Purpose::Depend));
        if let Some(list) = unheld {
            let message = format!(
                "server `{name}` is limited to some of its tools, and in a bundle would offer them all"
            );
            return Err(list.error(message));
        }
        for node in denied {
            let tool = format!("{name}/{}", node.text("a tool")?);
            self.rule(&NativeRule { node, tool, pattern: "*".into(), effect: Effect::Deny }, &[]);
        }
        Ok(())
    }
}

/// Converts an entry to Claude Code's field names. What only tunes the original program is dropped.
fn claude_fields(layout: Layout, entry: &Node) -> Value {
    let found = FIELDS.iter().filter_map(|(claude, names)| {
        Some(((*claude).to_owned(), names.iter().find_map(|name| entry.get(name))?.to_json()))
    });
    let mut fields = Value::Object(found.collect::<Map<_, _>>());
    let mut set = |map: &str, key: &str, value: String| {
        if fields[map].is_null() || fields[map].is_object() {
            fields[map][key] = value.into();
        }
    };
    for name in items(entry, &["env_vars"]).iter().filter_map(Node::scalar) {
        set("env", name, format!("${{{name}:-}}"));
    }
    if let Some(name) = entry.get("bearer_token_env_var").and_then(Node::scalar) {
        set("headers", "Authorization", format!("Bearer ${{{name}}}"));
    }
    for header in
        entry.get("env_http_headers").and_then(|it| it.fields("").ok()).unwrap_or_default()
    {
        set("headers", &header.name, format!("${{{}}}", header.value.scalar().unwrap_or_default()));
    }
    let number = |key| entry.get(key)?.scalar()?.parse::<f64>().ok().filter(|it| it.is_normal());
    let millis = match layout {
        Layout::Codex => number("tool_timeout_sec").map(|seconds| seconds * 1000.0),
        Layout::Crush => number("timeout").map(|seconds| seconds * 1000.0),
        _ => number("timeout"),
    };
    if let Some(millis) = millis {
        fields["timeout"] = json!(millis as u64);
    }
    for key in ["cwd", "oauth"] {
        if let Some(value) = entry.get(key).map(Node::to_json).filter(|it| !it.is_boolean()) {
            fields[key] = value;
        }
    }
    if fields["type"].is_null() && fields["url"].as_str().is_some_and(|url| url.ends_with("/sse")) {
        fields["type"] = "sse".into();
    }
    fields
}

/// Rewrites every reference to a variable as `${NAME}`.
fn respell(layout: Layout, value: &mut Value) -> Result<()> {
    match value {
        Value::String(text) => *text = respelled(layout, text)?,
        Value::Array(items) => items.iter_mut().try_for_each(|item| respell(layout, item))?,
        Value::Object(map) => map.values_mut().try_for_each(|item| respell(layout, item))?,
        _ => {}
    }
    Ok(())
}

fn respelled(layout: Layout, text: &str) -> Result<String> {
    let source = match layout {
        Layout::OpenCode if text.contains("{file:") => Some("a file"),
        Layout::Crush if text.contains("$(") => Some("a command"),
        Layout::Pi if text.starts_with('!') => Some("a command"),
        _ => text.contains("${input:").then_some("a question"),
    };
    if let Some(source) = source {
        let message = format!("this server reads a value from {source}, which a bundle cannot do");
        return Err(Error::invalid(message));
    }
    Ok(match layout {
        Layout::OpenCode => text.replace("{env:", "${"),
        Layout::Codex => text.to_owned(),
        _ => [
            ("${env:", "${"),
            ("${userHome}", "${HOME}"),
            ("${workspaceFolder}", "${CLAUDE_PROJECT_DIR}"),
            ("${workspacePath}", "${CLAUDE_PROJECT_DIR}"),
            ("${extensionPath}", "${CLAUDE_PLUGIN_ROOT}"),
            ("${pathSeparator}", "/"),
            ("${/}", "/"),
        ]
        .iter()
        .fold(braced(text), |text, (from, to)| text.replace(from, to)),
    })
}

/// Turns `$NAME` into `${NAME}`. A dollar sign before anything else, as in a password, stays.
fn braced(text: &str) -> String {
    let mut pieces = text.split('$');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
        match name.starts_with(char::is_uppercase) && name == name.to_uppercase() {
            true => format!("{done}${{{name}}}{rest}"),
            false => format!("{done}${piece}"),
        }
    })
}

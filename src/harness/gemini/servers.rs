//! The `mcpServers` of the extension's manifest.
//!
//! Gemini expands `$NAME` once in all of a manifest, with no escape, and once more in `env` and
//! `headers`, where `\$` is one. So each value with a `$` goes through a variable.

use serde_json::{Map, Value, json};

use super::compile::Memo;
use super::config::UserConfig;
use crate::artifact::{Server, Template, Transport};
use crate::digest::Digest;
use crate::harness::{Effect, Feature, Launch, Start};

pub fn entries(
    memo: &Memo,
    user: &UserConfig<'_>,
    start: &Start<'_>,
    launch: &mut Launch,
) -> Map<String, Value> {
    let mut entries = Map::new();
    for (name, (server, command)) in &memo.servers {
        let defines = |settings: &Value| !settings["mcpServers"][name].is_null();
        let loaded = user.layers().filter(|(file, _)| !start.recipe.isolate || *file != user.file);
        if let Some((file, _)) = loaded.into_iter().find(|(_, settings)| defines(settings)) {
            let message = format!(
                "MCP server `{name}` gives way to the one of that name in {}",
                file.display()
            );
            launch.lose(Feature::Mcps, Effect::Weakened, message);
        }
        let is_listed =
            |list: &Value| list.as_array().map(|list| list.iter().any(|item| item == name));
        let blocks = |settings: &Value| {
            is_listed(&settings["mcp"]["excluded"]) == Some(true)
                || (settings["mcp"]["allowed"][0].is_string()
                    && is_listed(&settings["mcp"]["allowed"]) == Some(false))
        };
        if let Some(file) = user.find(blocks) {
            let message = format!(
                "MCP server `{name}` is skipped: `mcp` in {} does not allow it",
                file.display()
            );
            launch.lose(Feature::Mcps, Effect::Dropped, message);
        }
        let mut entry = entry(server, command, start, launch);
        // Isolation hides the user's server of this name, but not what they deny of it.
        for key in ["includeTools", "excludeTools"] {
            let list = &user.settings["mcpServers"][name][key];
            if list.is_array() {
                entry[key] = list.clone();
            }
        }
        entries.insert(name.clone(), entry);
    }
    entries
}

fn entry(server: &Server, command: &[String; 4], start: &Start<'_>, launch: &mut Launch) -> Value {
    let mut entry = match &server.transport {
        Transport::Stdio { .. } => {
            let words =
                command.each_ref().map(|word| protect(&Template::literal(word), false, launch));
            // Gemini keeps whatever looks like a secret from a server that does not name it.
            let referred = server.templates().into_iter().flat_map(Template::variables);
            let names =
                referred.map(|(name, _)| name).chain(start.recipe.env.iter().map(|set| &*set.name));
            let references = names.map(|name| (name, Template::parse(&format!("${{{name}}}"))));
            let set: Vec<_> = references
                .filter(|(name, reference)| {
                    reference.as_literal().is_none() && launch.variable(name).is_some()
                })
                .collect();
            let env: Value =
                set.iter().map(|(name, value)| (*name, protect(value, true, launch))).collect();
            json!({"command": words[0], "args": words[1..], "env": env})
        }
        Transport::Remote { url, headers, sse } => {
            let headers: Value =
                headers.iter().map(|(name, value)| (name, protect(value, true, launch))).collect();
            let kind = if *sse { "sse" } else { "http" };
            json!({"type": kind, "url": protect(url, false, launch), "headers": headers})
        }
    };
    if let Some(timeout) = server.extra.get("timeout").filter(|timeout| timeout.is_u64()) {
        entry["timeout"] = timeout.clone();
    }
    entry
}

/// Text that Gemini expands to exactly this value, which also keeps a secret off the disk.
fn protect(value: &Template, expands_twice: bool, launch: &mut Launch) -> String {
    let written = value.to_string();
    if !written.contains('$') {
        return written;
    }
    let key = Digest::of_fields([written.as_bytes(), &[u8::from(expands_twice)]]);
    // By this name, Gemini keeps it from other servers.
    let name = format!("UMBEL_SECRET_{}", key.short().to_uppercase());
    let expanded = value.expand(|name| Some(launch.variable(name)?.to_string_lossy().into_owned()));
    let escaped = if expands_twice { expanded.replace('$', r"\$") } else { expanded };
    launch.set_hidden_env(&name, escaped, written);
    format!("${{{name}}}")
}

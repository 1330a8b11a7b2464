//! Reads the user's own set-up for a harness where it lies, as a `harness:` source offers it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{ConfigDir, Index, InstructionIndex, Layout, Purpose, Scanner};
use crate::artifact::{Artifact, Kind, Links, Located, Server, Settings, Template, Transport};
use crate::base::digest::Digest;
use crate::base::error::{Error, Exit, Result};
use crate::base::inputs::Inputs;
use crate::base::secrets::{after_scheme, is_literal, is_secret_name, secrets_in};

/// Holds what `harness:ID[+allow][+env]` names. Its `deny` and `ask` rules always come along.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetupCoordinate {
    /// A harness's id or binary name.
    pub harness: String,
    /// Whether its allow rules come along too.
    pub allow: bool,
    /// Whether the variables in its settings come along too.
    pub env: bool,
}

impl SetupCoordinate {
    /// Reads the text after `harness:`, or says why it is not valid.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let lower = text.to_lowercase();
        let mut words = lower.split('+').map(str::trim);
        let harness = words.next().filter(|id| !id.is_empty()).ok_or("it names no harness")?;
        let mut parsed = Self { harness: harness.to_owned(), ..Self::default() };
        for word in words {
            match word {
                "allow" => parsed.allow = true,
                "env" => parsed.env = true,
                _ => return Err("only `+allow` and `+env` can follow the harness"),
            }
        }
        Ok(parsed)
    }
}

impl fmt::Display for SetupCoordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (allow, env) =
            (if self.allow { "+allow" } else { "" }, if self.env { "+env" } else { "" });
        write!(f, "harness:{}{allow}{env}", self.harness)
    }
}

pub struct OwnSetup {
    /// The id of the harness whose set-up this is.
    pub harness: &'static str,
    pub index: Index,
    pub instructions: InstructionIndex,
    /// Its rules and variables. Other settings, such as a model or a status line, mean nothing to
    /// another harness.
    pub settings: Settings,
    /// What its own harness has, and no other can get.
    pub left_out: Vec<LeftOut>,
    /// The places that it was read from.
    places: Vec<ConfigDir>,
}

/// Describes a part of a set-up that cannot be followed.
#[derive(Clone, Debug)]
pub struct LeftOut {
    /// The kind of the artifact, or `None` for a restriction.
    pub kind: Option<Kind>,
    /// The [`fingerprint`] of the artifact, if it could be read.
    pub fingerprint: Option<String>,
    pub cause: Error,
}

/// Returns a text that is equal for two followed artifacts that are the same. Servers go by their
/// name alone, since people set up one server for each harness in slightly different words.
pub fn fingerprint(located: &Located) -> String {
    let name = if located.artifact.kind() == Kind::Hook { "" } else { &located.name };
    let content = match &located.artifact {
        Artifact::Mcp(_) => return server_fingerprint(name),
        Artifact::Lsp(_) | Artifact::Style(_) => json!(located.artifact),
        // Ignore the header fields, of which each program has its own, except an agent's limits.
        Artifact::Skill(prompt) | Artifact::Command(prompt) => json!(prompt.body.trim()),
        Artifact::Agent(agent) => json!([agent.body.trim(), agent.tools, agent.disallowed_tools]),
        Artifact::Hook(hook) => json!(hook),
    };
    format!("{}:{name}:{}", located.artifact.kind(), Digest::of(content.to_string()).short())
}

pub fn server_fingerprint(name: &str) -> String {
    format!("server:{}", name.to_lowercase())
}

impl OwnSetup {
    /// Reads these places. What is broken or too large is left out, since a launch must go on.
    pub fn read(
        harness: &'static str,
        places: &[ConfigDir],
        home: &Path,
        inputs: &Inputs,
    ) -> Result<Self> {
        let mut scanner = Scanner::new(if home.is_dir() { home } else { "/".as_ref() }, inputs)?;
        (scanner.purpose, scanner.is_users_own) = (Purpose::Follow, true);
        // Check first that the place exists. For a harness that is not set up, that is one stamp
        // instead of a dozen.
        for place in places.iter().filter(|place| inputs.exists(&place.path)) {
            if let Err(cause) = scanner.native(place.layout, &place.path, true) {
                scanner.skip_for(Some(Kind::Skill), &place.path, cause);
            }
        }
        let texts = std::mem::take(&mut scanner.texts);
        let instructions = InstructionIndex::of_own(&texts, home, inputs);
        let settings = followed_settings(std::mem::take(&mut scanner.settings), harness);
        let restrictions = std::mem::take(&mut scanner.lost_restrictions).into_iter();
        let mut left_out: Vec<_> =
            restrictions.map(|cause| LeftOut { kind: None, fingerprint: None, cause }).collect();

        let mut index = Index { own_texts: Some(texts), ..scanner.finish() };
        // What the user has switched off is no loss.
        let is_loss = |it: &&super::Skipped| it.kind.is_some() && it.cause.exit != Exit::NotFound;
        left_out.extend(index.skipped.iter().filter(is_loss).map(|skipped| {
            let message = format!("{}: {}", skipped.place("".as_ref()), skipped.reason());
            let cause = match skipped.cause.location {
                Some(_) => skipped.cause.clone(),
                None => Error::invalid(message),
            };
            LeftOut { kind: skipped.kind, fingerprint: None, cause }
        }));
        // A followed set-up is used where it lies, so no file is missing from it.
        index.entries.iter_mut().for_each(|entry| entry.located.gaps.clear());
        Ok(Self { harness, index, instructions, settings, left_out, places: places.to_vec() })
    }

    /// Makes sure that no literal secret of the set-up reaches a build or a harness's environment.
    ///
    /// Each local server becomes a call of `umbel`, which reads the server's definition again
    /// as it starts it. A remote server or a hook has no such way, so one with a secret is left out.
    pub fn withhold_secrets(&mut self, umbel: &str) {
        let Self { index, left_out, places, .. } = self;
        index.entries.retain_mut(|entry| {
            let located = &mut entry.located;
            entry.copies.clear();
            if is_installed_plugins(located) {
                return true;
            }
            let (name, file) = (located.name.clone(), located.file.clone());
            let advice = match &mut located.artifact {
                Artifact::Mcp(server) => match &server.transport {
                    Transport::Stdio { .. } => {
                        let place = places.iter().find(|place| file.starts_with(&place.path));
                        return place
                            .inspect(|it| start_through(umbel, it, &name, server))
                            .is_some();
                    }
                    Transport::Remote { .. } if holds_secret("", &server.to_json()) => {
                        "write `${VAR}` in its place"
                    }
                    Transport::Remote { .. } => return true,
                },
                Artifact::Hook(hook) if holds_secret("", &hook.handler_json()) => {
                    "read it from a variable or a file"
                }
                _ => return true,
            };
            let (kind, file) = (located.artifact.kind(), file.display());
            let cause = format!("{kind} `{name}` in {file} holds a literal secret; {advice}");
            let (fingerprint, cause) = (Some(fingerprint(located)), Error::invalid(cause));
            left_out.push(LeftOut { kind: Some(kind), fingerprint, cause });
            false
        });
    }
}

impl InstructionIndex {
    /// Indexes the user's own files of instructions, which are about all of their work.
    pub fn of_own(files: &[PathBuf], home: &Path, inputs: &Inputs) -> Self {
        let mut index = Self::default();
        files.iter().for_each(|file| index.add_file(file, home, Links::Anywhere, inputs));
        index.entries.iter_mut().for_each(|entry| entry.is_own = false);
        index
    }
}

/// Reports whether an artifact is part of a plugin that a harness has installed. Such files never
/// change, and hold nothing of the user's.
pub fn is_installed_plugins(located: &Located) -> bool {
    located.plugin.iter().any(|plugin| plugin.parts.iter().any(|part| part.as_os_str().is_empty()))
}

fn followed_settings(read: Settings, harness: &str) -> Settings {
    let Settings { mut env, mut permissions, .. } = read;
    env.retain(|name, value| !holds_secret(name, &value.to_string().into()));
    permissions.options.clear();
    permissions.allow.retain(|rule| secrets_in(&rule.written).is_empty());
    let lists = [&mut permissions.allow, &mut permissions.ask, &mut permissions.deny];
    for origin in lists.into_iter().flatten().filter_map(|rule| rule.origin.as_mut()) {
        origin.followed = Some(harness.to_owned());
    }
    Settings { env, permissions, ..Settings::default() }
}

fn holds_secret(name: &str, value: &serde_json::Value) -> bool {
    match value {
        serde_json::Value::String(text) => {
            let credential = &text[after_scheme(text)..];
            (is_secret_name(name) && is_literal(credential, name)) || !secrets_in(text).is_empty()
        }
        serde_json::Value::Array(items) => {
            let words: Vec<_> = items.iter().filter_map(serde_json::Value::as_str).collect();
            !secrets_in(&words.join(" ")).is_empty()
        }
        serde_json::Value::Object(map) => map.iter().any(|(key, it)| holds_secret(key, it)),
        _ => false,
    }
}

/// Replaces a server's command with `umbel exec-server --from LAYOUT PATH NAME`.
fn start_through(umbel: &str, place: &ConfigDir, name: &str, server: &mut Server) {
    // Some harnesses give a server only the variables that it names.
    let referred = server.templates().into_iter().flat_map(Template::variables);
    let env = referred
        .filter(|(name, _)| !name.starts_with("CLAUDE_"))
        .map(|(name, _)| (name.to_owned(), Template::parse(&format!("${{{name}:-}}"))));
    let layout = json!(place.layout);
    let (layout, path) = (layout.as_str().unwrap_or_default(), place.path.to_string_lossy());
    let args = ["exec-server", "--from", layout, &path, name].map(Template::literal).into();
    server.transport =
        Transport::Stdio { command: Template::literal(umbel), args, env: env.collect() };
    server.extra.retain(|key, _| key == "timeout");
}

/// Reads the server that `umbel exec-server --from` is asked for, as the user's file has it now.
pub fn followed_server(layout: &str, path: &Path, name: &str) -> Result<Server> {
    let layout: Layout = serde_json::from_value(layout.into())
        .map_err(|_| Error::invalid(format!("`{layout}` is not a layout")))?;
    let setup = OwnSetup::read("", &[layout.at(path)], "/".as_ref(), &Inputs::default())?;
    let found = setup.index.entries.into_iter().map(|entry| entry.located);
    let mut named = found.filter(|it| it.name == name && !is_installed_plugins(it));
    named
        .find_map(|located| match located.artifact {
            Artifact::Mcp(server) => Some(server),
            _ => None,
        })
        .ok_or_else(|| {
            Error::not_found(format!("{} no longer has the server `{name}`", path.display()))
                .hint("start the agent again")
        })
}

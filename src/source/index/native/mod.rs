//! Reads the config directories of coding agents, each in its own format, into umbel's kinds.
//!
//! The same readers serve a repository, `umbel import` and a `harness:` source. None of them widens
//! access: what has limits that cannot be translated is left out, and listed with the reason.

mod agents;
mod claude;
mod codex;
mod commands;
mod gemini;
mod opencode;
mod others;
mod rules;
mod servers;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(super) use self::agents::hold_foreign_limits;
use super::{Index, Scanner};
use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::document::{Field, Node, parse_toml};

/// Names the way in which one program lays out and spells its config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    Claude,
    /// The file `.claude.json`, which holds a user's servers among much else.
    ClaudeState,
    Codex,
    Copilot,
    Crush,
    Cursor,
    /// A `.gemini` directory, or an extension.
    Gemini,
    /// OpenCode's config directory, in either major version.
    OpenCode,
    Pi,
    Ruler,
    Rulesync,
    /// An `.agents` directory, whose skills several programs load.
    Shared,
}

/// Names a config directory, or for [`Layout::ClaudeState`] a file. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigDir {
    pub layout: Layout,
    pub path: PathBuf,
}

/// Says why a tree is being read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// For a dependency, which brings artifacts and no settings.
    #[default]
    Depend,
    /// For an import, which copies scripts along with the hooks and servers that run them.
    Copy,
    /// For a `harness:` source, in which everything is used where it lies.
    Follow,
}

impl Layout {
    /// Lists where each layout usually is below a home directory.
    pub const IN_HOME: &[(Self, &str)] = &[
        (Self::Claude, ".claude"),
        (Self::ClaudeState, ".claude.json"),
        (Self::OpenCode, ".config/opencode"),
        (Self::OpenCode, ".opencode"),
        (Self::Crush, ".config/crush"),
        (Self::Codex, ".codex"),
        (Self::Copilot, ".copilot"),
        (Self::Gemini, ".gemini"),
        (Self::Pi, ".pi/agent"),
        (Self::Shared, ".agents"),
        (Self::Cursor, ".cursor"),
        (Self::Ruler, ".config/ruler"),
    ];

    /// Lists where each layout usually is below a project. Generators come first, since the rest
    /// may be made from them.
    pub const IN_PROJECT: &[(Self, &str)] = &[
        (Self::Rulesync, ".rulesync"),
        (Self::Ruler, ".ruler"),
        (Self::Claude, ".claude"),
        (Self::OpenCode, ".opencode"),
        (Self::Crush, ".crush"),
        (Self::Codex, ".codex"),
        (Self::Copilot, ".github"),
        (Self::Gemini, ".gemini"),
        (Self::Pi, ".pi"),
        (Self::Shared, ".agents"),
        (Self::Cursor, ".cursor"),
    ];

    pub fn at(self, path: impl Into<PathBuf>) -> ConfigDir {
        ConfigDir { layout: self, path: path.into() }
    }
}

impl Scanner<'_> {
    /// Reads one config directory. `is_home` says that it is a user's, and not a project's.
    pub fn native(&mut self, layout: Layout, dir: &Path, is_home: bool) -> Result<()> {
        match layout {
            Layout::Claude => claude::read(self, dir, is_home),
            Layout::ClaudeState => claude::read_state(self, dir),
            Layout::Codex => codex::read(self, dir, is_home),
            Layout::Copilot => others::read_copilot(self, dir, is_home),
            Layout::Crush => others::read_crush(self, dir, is_home),
            Layout::Cursor => others::read_cursor(self, dir, is_home),
            Layout::Gemini => gemini::read(self, dir, is_home),
            Layout::OpenCode => opencode::read(self, dir, is_home),
            Layout::Pi => others::read_pi(self, dir, is_home),
            Layout::Ruler => others::read_ruler(self, dir, is_home),
            Layout::Rulesync => others::read_rulesync(self, dir, is_home),
            Layout::Shared => self.shelf(Kind::Skill, &dir.join("skills")),
        }
    }

    /// Reads the config files that lie at a project's top, beside its config directories.
    pub fn native_files(&mut self, project: &Path) -> Result<()> {
        opencode::read_configs(self, project, &project.join(".opencode"), false)?;
        others::read_crush_configs(self, project, &project.join(".crush"), false)?;
        for name in ["CLAUDE.md", "AGENTS.md", "GEMINI.md", "CRUSH.md"] {
            self.text(&project.join(name));
        }
        Ok(())
    }

    /// Parses a TOML file of the source, if it is there and can be read.
    fn toml(&mut self, kind: Option<Kind>, file: &Path) -> Result<Option<Node>> {
        if !self.admits(kind, file) {
            return Ok(None);
        }
        let text = self.inputs.read_text(file);
        self.or_skip(kind, file, text.and_then(|text| parse_toml(file, &text.unwrap_or_default())))
    }

    /// Returns the entries of the map `key`, which may be absent. Anything but a map is listed as
    /// skipped.
    fn entries<'n>(&mut self, kind: Kind, map: &'n Node, key: &str) -> Result<&'n [Field]> {
        let entries = map.get(key).map_or(Ok(&[][..]), |inner| inner.fields(key));
        let entries = self.or_skip(Some(kind), &map.location().path, entries)?.unwrap_or_default();
        self.count(entries.len(), 0)?;
        Ok(entries)
    }

    /// Notes a file of instructions, and says whether it is there.
    fn text(&mut self, file: &Path) -> bool {
        let is_there = self.admits(None, file) && file.is_file();
        self.texts.extend(is_there.then(|| file.to_owned()));
        is_there
    }

    /// Notes each file of instructions below a directory.
    fn texts_below(&mut self, dir: &Path, extension: &str) -> Result<()> {
        let files = self.files_below(None, dir, extension)?;
        self.texts.extend(files);
        Ok(())
    }

    /// Reads a plugin that a harness has installed. Its files are not stamped, because an update
    /// installs it elsewhere.
    fn installed_plugin(&mut self, name: &str, dir: &Path) -> Result<()> {
        if !self.inputs.is_dir(dir) || !self.links().allows(dir) {
            self.skip(Some(Kind::Skill), dir, format!("plugin `{name}` is not installed here"));
            return Ok(());
        }
        let index = match Index::scan(dir, &Inputs::default()) {
            Ok(index) => index,
            Err(cause) => {
                self.skip_for(Some(Kind::Skill), dir, cause);
                return Ok(());
            }
        };
        // Language servers and output styles are not followed: no other harness has them, and this
        // one loads them by itself.
        let is_followed = self.purpose == Purpose::Follow;
        let entries = index.entries.into_iter();
        for mut entry in entries.filter(|it| !(is_followed && it.located.artifact.kind().is_rare()))
        {
            let (kind, file) = (entry.located.artifact.kind(), entry.located.file.clone());
            // A plugin's own `.claude` is for those who work on it, and no harness loads it.
            let is_loaded = entry.located.plugin.as_mut().filter(|it| it.root == index.root);
            if let Some(plugin) = is_loaded {
                name.clone_into(&mut plugin.name);
                self.add(kind, &file, &entry.leaf, |_| Ok(entry.located))?;
            }
        }
        for skipped in index.skipped.into_iter().filter(|skipped| skipped.kind.is_some()) {
            self.skip_for(skipped.kind, &skipped.path, skipped.cause);
        }
        Ok(())
    }

    /// Lists those of these files and directories that exist as left out.
    fn leave_out(&mut self, dir: &Path, names: &[&str], reason: &str) {
        // Do not list them when following, since each launch would have to stamp them for nothing.
        if self.purpose == Purpose::Follow {
            return;
        }
        for path in names.iter().map(|name| dir.join(name)) {
            if self.inputs.exists(&path) {
                self.skip(None, &path, reason);
            }
        }
    }

    /// Lists the keys of a config other than `taken` as left out.
    fn leave_out_keys(&mut self, map: &Node, taken: &[&str]) {
        let others = map.others(taken);
        let keys: Vec<_> = others.keys().filter(|key| !key.starts_with('$')).cloned().collect();
        if !keys.is_empty() {
            let cause = map.error(format!("not imported: {}", keys.join(", ")));
            self.skip_for(None, &map.location().path, cause);
        }
    }
}

/// Returns the value at a path of keys.
fn get<'n>(map: &'n Node, keys: &[&str]) -> Option<&'n Node> {
    keys.iter().try_fold(map, |map, key| map.get(key))
}

/// Returns the items of the list at a path of keys, if there is one.
fn items<'n>(map: &'n Node, keys: &[&str]) -> &'n [Node] {
    get(map, keys).map(Node::items).unwrap_or_default()
}

/// Reads the boolean at `key`, if there is one.
fn switch(map: &Node, key: &str) -> Option<bool> {
    map.get(key)?.boolean(key).ok()
}

/// Reports whether an entry is switched off, in any program's spelling.
fn is_disabled(entry: &Node) -> bool {
    switch(entry, "enabled") == Some(false)
        || ["disable", "disabled"].iter().any(|key| switch(entry, key) == Some(true))
}

/// Makes the error for an entry that is as good as absent, such as a disabled one. It does not
/// count as a loss when following.
fn absent(entry: &Node, message: String) -> Error {
    Error::not_found(message).at(entry.location())
}

/// Lists the plugins that a settings file switches on, each as its name and its marketplace.
fn enabled_plugins(settings: &Node) -> Vec<(&str, &str)> {
    let listed = settings.get("enabledPlugins").and_then(|map| map.fields("").ok());
    let enabled = listed.into_iter().flatten().filter(|it| it.value.boolean("").unwrap_or(false));
    enabled.filter_map(|plugin| plugin.name.split_once('@')).collect()
}

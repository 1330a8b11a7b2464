//! Finds the config that Copilot loads by itself.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::settings::{ConfigFiles, SETTINGS};
use crate::artifact::Kind;
use crate::base::error::Error;
use crate::harness::{Ambient, NativeSetup, Setup};
use crate::source::Layout;

pub fn inspect(setup: &Setup<'_>) -> NativeSetup {
    let places = ConfigFiles::of(setup, &[]);
    let home = &places.home;
    let instructions =
        places.in_project(&["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"]);
    let instructions = instructions.chain([home.join("copilot-instructions.md")]);
    let mut found: Vec<_> = instructions.filter_map(|file| setup.ambient_file(file)).collect();
    for dir in places.in_project(&[".github/hooks"]) {
        found.extend(setup.ambient_in(Some(Kind::Hook), &dir));
    }
    for file in places.project_settings().flatten() {
        found.extend(setup.ambient_keys(Some(Kind::Hook), &file, "/hooks"));
    }
    let always = std::mem::take(&mut found);
    for dir in
        places.skill_dirs().chain([home.join("skills"), setup.paths.home.join(".agents/skills")])
    {
        found.extend(setup.ambient_in(Some(Kind::Skill), &dir));
    }
    found.extend(places.agents().into_iter().chain(places.commands()).chain(places.servers()));
    found.extend(definitions(setup, Kind::Agent, &home.join("agents")));
    found.extend(setup.ambient_in(Some(Kind::Hook), &home.join("hooks")));
    found.extend(setup.ambient_keys(Some(Kind::Hook), &home.join(SETTINGS), "/hooks"));
    found.extend(setup.ambient_keys(None, &home.join(SETTINGS), "/enabledPlugins"));
    found.extend(setup.ambient_keys(Some(Kind::Mcp), &home.join("mcp-config.json"), "/mcpServers"));
    let hook_blocker = places.hook_blocker().map(|cause| {
        Error::failed(format!("{cause} silences umbel's hooks")).hint("remove that setting")
    });
    NativeSetup {
        own: vec![Layout::Copilot.at(home), setup.shared_dir()],
        always,
        unless_isolated: found,
        hook_blockers: hook_blocker.into_iter().collect(),
        ..NativeSetup::default()
    }
}

/// Lists what the project brings.
impl ConfigFiles<'_> {
    fn in_project(&self, names: &'static [&str]) -> impl Iterator<Item = PathBuf> {
        self.project.iter().flat_map(move |dir| names.iter().map(|name| dir.join(name)))
    }

    pub fn skill_dirs(&self) -> impl Iterator<Item = PathBuf> {
        self.in_project(&[".github/skills", ".agents/skills", ".claude/skills"])
    }

    pub fn skills(&self) -> impl Iterator<Item = Ambient> {
        let found =
            self.skill_dirs().flat_map(|dir| self.setup.ambient_in(Some(Kind::Skill), &dir));
        found.map(|skill| self.setup.as_declared(skill))
    }

    pub fn agents(&self) -> Vec<Ambient> {
        let dirs = self.in_project(&[".github/agents", ".claude/agents"]);
        dirs.flat_map(|dir| definitions(self.setup, Kind::Agent, &dir)).collect()
    }

    pub fn commands(&self) -> Vec<Ambient> {
        self.in_project(&[".claude/commands"])
            .flat_map(|dir| definitions(self.setup, Kind::Command, &dir))
            .collect()
    }

    pub fn servers(&self) -> Vec<Ambient> {
        let in_file = |file: PathBuf| {
            // The map of servers may also be the whole file.
            let is_wrapped =
                self.setup.read_json(&file).is_ok_and(|config| config["mcpServers"].is_object());
            self.setup.ambient_keys(
                Some(Kind::Mcp),
                &file,
                if is_wrapped { "/mcpServers" } else { "" },
            )
        };
        self.in_project(&[".mcp.json", ".github/mcp.json"]).flat_map(in_file).collect()
    }
}

/// Lists each Markdown file below a directory, under the name in its header or else its file name.
fn definitions(setup: &Setup<'_>, kind: Kind, dir: &Path) -> Vec<Ambient> {
    const DEPTH: usize = 7;
    let walk = WalkDir::new(dir).follow_links(true).max_depth(DEPTH).sort_by_file_name();
    let named = walk.into_iter().flatten().filter_map(|entry| {
        let stem = entry.file_name().to_str()?.strip_suffix(".md")?.trim_end_matches(".agent");
        let (name, path) = (stem.to_owned(), entry.into_path());
        path.is_file().then(|| setup.as_declared(Ambient { kind: Some(kind), name, path }))
    });
    named.collect()
}

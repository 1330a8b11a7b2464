//! Defines what an adapter sees of one launch, and what it answers.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;
use walkdir::WalkDir;

use super::kit::probe::CachedAnswer;
use super::{Ambient, Effect, Feature, Loss, Losses, Recipe, Restriction, Version};
use crate::artifact::{Kind, Template};
use crate::base::error::Result;
use crate::base::files;
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;
use crate::document::{Markdown, parse_json};
use crate::overlay::Overlay;

/// Gives a read-only view of the user's set-up.
pub struct Setup<'a> {
    pub paths: &'a Paths,
    pub project_root: &'a Path,
    pub inputs: &'a Inputs,
}

impl Setup<'_> {
    /// Returns the directory that a variable names, or `default` below the home directory.
    pub fn dir(&self, variable: &str, default: &str) -> PathBuf {
        self.inputs
            .variable(variable)
            .map_or_else(|| self.paths.home.join(default), |dir| self.paths.cwd.join(dir))
    }

    /// Reads a JSON file, which may have comments. An absent or empty one is null.
    pub fn read_json(&self, path: &Path) -> Result<Value> {
        let text = self.inputs.read_text(path)?;
        text.map_or(Ok(Value::Null), |text| Ok(parse_json(path, &text)?.to_json()))
    }

    /// Lists the working directory and those above it, up to the project's root.
    pub fn project_dirs(&self) -> impl Iterator<Item = &Path> {
        self.paths.cwd.ancestors().take_while(|dir| dir.starts_with(self.project_root))
    }

    /// Lists the session's working directory and each one above it, up to the repository's root.
    /// `moved` is the directory that a flag of the harness selects. umbel's own project may start
    /// lower, at a pin.
    pub fn repository_dirs(&self, moved: Option<OsString>) -> Vec<PathBuf> {
        let cwd = self.paths.cwd.join(moved.unwrap_or_default());
        let cwd = cwd.canonicalize().unwrap_or(cwd);
        let above = cwd.ancestors().position(|dir| self.inputs.exists(&dir.join(".git")));
        cwd.ancestors().take(above.unwrap_or(0) + 1).map(Path::to_owned).collect()
    }

    /// Renames an ambient skill, agent or command to the name in its header, if it has one.
    pub fn as_declared(&self, found: Ambient) -> Ambient {
        let is_skill = found.kind == Some(Kind::Skill);
        let file = if is_skill { found.path.join("SKILL.md") } else { found.path.clone() };
        let text = self.inputs.read_text(&file).ok().flatten();
        let name = text
            .and_then(|text| Markdown::parse(&file, &text).ok()?.header.text_of("name").ok()?);
        Ambient { name: name.unwrap_or(found.name), ..found }
    }

    /// Lists each entry of a directory of skills, agents, commands or plugins.
    pub fn ambient_in(&self, kind: Option<Kind>, dir: &Path) -> Vec<Ambient> {
        let entries = self.inputs.list(dir).unwrap_or_default().into_iter().filter_map(|path| {
            let name = if kind == Some(Kind::Skill) { path.file_name() } else { path.file_stem() };
            let name = name?.to_string_lossy().into_owned();
            (!name.starts_with('.')).then_some(Ambient { kind, name, path })
        });
        entries.collect()
    }

    /// Finds each skill below a directory, and names it after its own directory.
    pub fn skills_below(&self, dir: &Path) -> Vec<Ambient> {
        const DEPTH: usize = 7;
        let walk = WalkDir::new(dir).follow_links(true).max_depth(DEPTH).sort_by_file_name();
        let markers = walk.into_iter().flatten().filter(|entry| entry.file_name() == "SKILL.md");
        let skills = markers.filter_map(|marker| {
            let path = marker.path().parent()?.to_owned();
            let name = path.file_name()?.to_string_lossy().into_owned();
            Some(Ambient { kind: Some(Kind::Skill), name, path })
        });
        skills.collect()
    }

    /// Lists each key of the map at a JSON pointer, such as the servers in `/mcpServers`.
    pub fn ambient_keys(&self, kind: Option<Kind>, file: &Path, pointer: &str) -> Vec<Ambient> {
        let config = self.read_json(file).unwrap_or_default();
        let names = config
            .pointer(pointer)
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|map| map.keys());
        names.map(|name| Ambient { kind, name: name.clone(), path: file.to_owned() }).collect()
    }

    /// Describes an instruction or settings file, if it exists.
    pub fn ambient_file(&self, path: PathBuf) -> Option<Ambient> {
        let name = path.file_name()?.to_string_lossy().into_owned();
        self.inputs.exists(&path).then_some(Ambient { kind: None, name, path })
    }
}

/// Holds what an adapter is told about one launch.
pub struct LaunchContext<'a> {
    pub setup: Setup<'a>,
    /// The real program.
    pub binary: &'a Path,
    /// The installed version, or `None` if the program does not print it in the harness's own
    /// format.
    pub version: Option<Version>,
    pub dir: &'a Path,
    pub recipe: &'a Recipe,
    /// The conversation that `umbel resume` is reopening.
    pub resumes: Option<&'a str>,
}

impl LaunchContext<'_> {
    /// Returns a directory for files that hold the user's own config. It is deleted with the build.
    pub fn private_dir(&self) -> PathBuf {
        self.setup.paths.private().join(self.dir.file_name().unwrap_or_default())
    }

    /// Runs `ask`, and caches its answer for as long as the program's file and version are
    /// unchanged. A program without a version could change unnoticed, so its answer is never
    /// cached.
    pub fn once_per_version(
        &self,
        question: &str,
        ask: impl FnOnce() -> Result<String>,
    ) -> Result<String> {
        let Some(version) = self.version else { return ask() };
        let question = format!("{version} {question}");
        let memory = CachedAnswer::about(self.binary, &question, self.setup.paths)?;
        memory.answer().map_or_else(|| ask().inspect(|answer| memory.keep(answer)), Ok)
    }
}

/// Describes the arguments, variables and overlays of one launch, and what it loses.
#[derive(Debug, Default)]
pub struct LaunchSpec {
    /// umbel's arguments, which go first.
    pub args: Vec<OsString>,
    pub user_args: Vec<OsString>,
    /// Each variable's value, and what `--dry-run` shows in its place if it must not be seen.
    pub env: IndexMap<String, (OsString, Option<String>)>,
    pub overlays: Vec<Overlay>,
    /// The directories that the harness makes before it runs a hook. A sandbox leaves them open.
    pub hook_dirs: Vec<PathBuf>,
    /// Whether [`Self::lose_hooks`] has been called.
    pub has_lost_hooks: bool,
    pub losses: Vec<Loss>,
    /// If this is set, each line of stdin passes through [`super::Harness::amend_input`].
    pub input_note: Option<OsString>,
}

impl LaunchSpec {
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), (value.into(), None));
    }

    /// Sets a variable that holds a secret, or some of the user's own config.
    pub fn set_hidden_env(
        &mut self,
        name: &str,
        value: impl Into<OsString>,
        shown: impl Into<String>,
    ) {
        self.env.insert(name.to_owned(), (value.into(), Some(shown.into())));
    }

    /// Returns the value of a variable as the harness will see it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.env.get(name).map(|(value, _)| value.clone()).or_else(|| std::env::var_os(name))
    }

    /// Returns the value that the harness will see, if it is text and not empty.
    pub fn text_variable(&self, name: &str) -> Option<String> {
        self.variable(name)?.into_string().ok().filter(|value| !value.is_empty())
    }

    /// Expands the references in a value of the bundle, with this launch's variables and `cwd` as
    /// the project's directory.
    pub fn expand(&self, value: &Template, cwd: &Path) -> String {
        value.expand(|name| match name {
            "CLAUDE_PROJECT_DIR" => Some(cwd.to_string_lossy().into_owned()),
            _ => Some(self.variable(name)?.to_string_lossy().into_owned()),
        })
    }

    /// Warns of each ambient item in `rivals` that has the name of one of the bundle's (`ours`),
    /// because the harness loads it instead.
    pub fn warn_of_shadowed(
        &mut self,
        title: &str,
        ours: &[String],
        rivals: impl IntoIterator<Item = Ambient>,
        setup: &Setup<'_>,
    ) {
        for rival in rivals.into_iter().filter(|rival| ours.contains(&rival.name)) {
            let feature = Feature::of(rival.kind.unwrap_or(Kind::Mcp));
            let path = setup.paths.abbreviate(&rival.path);
            let cause = format!("{title} prefers {path}; rename one");
            let message = format!(
                "{title} prefers {path} to the bundle's {} `{}`; rename one",
                feature.noun(),
                rival.name
            );
            self.add_loss(Loss {
                message,
                subjects: vec![rival.name],
                ..Loss::new(feature, Effect::Dropped, cause)
            });
        }
    }

    /// Records that these restrictions would not hold, which refuses the launch. Returns whether
    /// there were any.
    pub fn lose_restrictions<'a>(
        &mut self,
        cause: &str,
        restrictions: impl IntoIterator<Item = &'a Restriction>,
    ) -> bool {
        Loss::of_restrictions(cause, restrictions).map(|loss| self.add_loss(loss)).is_some()
    }

    /// Records that `cause`, a flag or setting of the user's, keeps umbel's hooks from running.
    /// That refuses the launch if anything is `guarded`, as by [`Recipe::guarded`].
    pub fn lose_hooks<'a>(
        &mut self,
        cause: &str,
        guarded: impl IntoIterator<Item = &'a Restriction>,
    ) {
        self.has_lost_hooks = true;
        if !self.lose_restrictions(&format!("{cause} switches off the guard for"), guarded) {
            let cause =
                format!("{cause} switches off the bundle's hooks and this session's reports");
            self.lose(Feature::Hooks, Effect::Dropped, cause);
        }
    }

    /// Records a directory without which the harness skips a plugin's hooks in silence. If it
    /// cannot be made, returns the cause for [`Self::lose_hooks`].
    pub fn need_for_hooks(&mut self, dir: PathBuf, paths: &Paths) -> Option<String> {
        let Some(obstacle) = files::obstacle_to_dir(&dir) else {
            self.hook_dirs.push(dir);
            return None;
        };
        let (dir, obstacle) = (paths.abbreviate(&dir), paths.abbreviate(obstacle));
        Some(format!(
            "{obstacle} must be a writable directory, since being unable to write in {dir}"
        ))
    }

    /// Records that for this `cause` the session gets nothing of the bundle. That refuses the
    /// launch if the bundle has any restriction.
    pub fn lose_bundle(&mut self, cause: &str, recipe: &Recipe) {
        let cause = format!("{cause}, without the bundle");
        if recipe.sandbox.is_some() {
            // The session may then run in a process that umbel did not start.
            self.lose_each(Feature::Permissions, Effect::Unenforced, &cause, ["the sandbox"]);
        }
        if !self.lose_restrictions(&cause, &recipe.restrictions) {
            self.lose(Feature::Skills, Effect::Dropped, cause);
        }
    }
}

impl Losses for LaunchSpec {
    fn losses_mut(&mut self) -> &mut Vec<Loss> {
        &mut self.losses
    }
}

//! Reads the user's, the project's and the machine's Codex config, as far as umbel must know it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::bundle::main_git_dir;
use crate::harness::kit::args;
use crate::harness::{Ambient, Setup};

pub const HOME_VARIABLE: &str = "CODEX_HOME";
pub const FILE: &str = "config.toml";
const SYSTEM_DIR: &str = "/etc/codex";
const MANAGED_FILE: &str = "managed_config.toml";
/// Lists the current and the older name of the feature that turns hooks on.
const HOOKS_FEATURE: [&str; 2] = ["hooks", "codex_hooks"];

pub fn home(setup: &Setup<'_>) -> PathBuf {
    setup.dir(HOME_VARIABLE, ".codex")
}

pub fn system_files() -> [PathBuf; 3] {
    [FILE, MANAGED_FILE, "requirements.toml"].map(|name| Path::new(SYSTEM_DIR).join(name))
}

/// Returns whether a config switches hooks on or off, or `None` if it does not say.
pub fn wants_hooks(config: &Value) -> Option<bool> {
    let said = HOOKS_FEATURE.iter().filter_map(|name| config["features"][name].as_bool());
    said.min()
}

/// Reads a config file, or skips one that cannot be read. Codex itself refuses that, and says where
/// the fault is.
fn parse(setup: &Setup<'_>, path: &Path) -> Option<Value> {
    toml::from_str(&setup.inputs.read_text(path).ok()??).ok()
}

struct Layer {
    path: PathBuf,
    config: Value,
    /// Whether this is a project's config. Such a file loads only if the project is trusted, which
    /// the user may decide after the launch.
    is_project: bool,
}

pub struct UserConfig<'a> {
    setup: &'a Setup<'a>,
    pub home: PathBuf,
    /// The directories from the repository's root down to where the session works.
    pub project_dirs: Vec<PathBuf>,
    /// The config files, weakest first.
    layers: Vec<Layer>,
}

impl<'a> UserConfig<'a> {
    pub fn read(setup: &'a Setup<'a>, home: PathBuf, user_args: &[OsString]) -> Self {
        let mut project_dirs =
            setup.repository_dirs(args::joined_values(user_args, &["-C", "--cd"]).pop());
        project_dirs.reverse();

        let mut own = vec![Path::new(SYSTEM_DIR).join(FILE)];
        if !args::has_flag(user_args, "--ignore-user-config") {
            own.push(home.join(FILE));
        }
        let profile = args::joined_values(user_args, &["-p", "--profile"]).pop();
        own.extend(profile.map(|name| home.join(format!("{}.{FILE}", name.display()))));
        let project = project_dirs.iter().map(|dir| dir.join(".codex")).filter(|dir| *dir != home);
        let files = own.into_iter().map(|path| (path, false));
        let files = files.chain(project.map(|dir| (dir.join(FILE), true)));
        let layers = files.filter_map(|(path, is_project)| {
            Some(Layer { config: parse(setup, &path)?, path, is_project })
        });
        let layers = layers.collect();
        Self { setup, home, project_dirs, layers }
    }

    /// Returns the administrator's file that wins over all others and over `-c`, with its config.
    pub fn managed(&self) -> (PathBuf, Value) {
        let path = Path::new(SYSTEM_DIR).join(MANAGED_FILE);
        let config = parse(self.setup, &path).unwrap_or_default();
        (path, config)
    }

    /// Names the setting that switches hooks off. `by_flags` is what the command line says about
    /// them.
    pub fn hook_blocker(&self, by_flags: Option<bool>) -> Option<String> {
        if let Some(is_on) = by_flags {
            return (!is_on).then(|| "--disable hooks (or -c features.hooks=false)".to_owned());
        }
        let mut strongest_first = self.layers.iter().rev();
        let decider = strongest_first.find(|layer| {
            wants_hooks(&layer.config).is_some_and(|is_on| !is_on || !layer.is_project)
        })?;
        (wants_hooks(&decider.config) == Some(false))
            .then(|| format!("`features.hooks = false` in {}", decider.path.display()))
    }

    /// Lists the files that Codex may load, the weakest first, each with its config and with
    /// whether it is certain to load.
    pub fn candidates(&self) -> impl Iterator<Item = (&Path, &Value, bool)> {
        self.layers.iter().filter_map(|layer| {
            let trust = if layer.is_project { self.trusts(&layer.path) } else { Some(true) };
            (trust != Some(false)).then_some((&*layer.path, &layer.config, trust.is_some()))
        })
    }

    /// Reports whether the user has said that they trust the place where the session works.
    pub fn trusts_project(&self) -> bool {
        let Some((root, dir)) = self.project_dirs.first().zip(self.project_dirs.last()) else {
            return false;
        };
        // A worktree shares the trust of its main checkout.
        let git_dir = main_git_dir(&root.join(".git"), self.setup.inputs);
        let main = git_dir.as_deref().and_then(Path::parent);
        self.trust_in([&**dir, root].into_iter().chain(main)) == Some(true)
    }

    /// Returns whether the user trusts a project's config file, or `None` if they have not said.
    fn trusts(&self, file: &Path) -> Option<bool> {
        self.trust_in([file.ancestors().nth(2)?, self.project_dirs.first()?])
    }

    /// Returns what the user has said of the first of these directories that their config names.
    fn trust_in<'d>(&self, dirs: impl IntoIterator<Item = &'d Path>) -> Option<bool> {
        dirs.into_iter().filter_map(Path::to_str).find_map(|dir| {
            let mut own = self.layers.iter().rev().filter(|layer| !layer.is_project);
            let level = own.find_map(|it| it.config["projects"][dir]["trust_level"].as_str())?;
            Some(level == "trusted")
        })
    }

    /// Lists the config files that exist, the weakest first.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.layers.iter().map(|layer| layer.path.as_path())
    }

    pub fn entries(&self, pointer: &'static str) -> impl Iterator<Item = (&Path, &String, &Value)> {
        self.layers.iter().flat_map(move |layer| {
            let table = layer.config.pointer(pointer).and_then(Value::as_object);
            table.into_iter().flatten().map(|(key, value)| (layer.path.as_path(), key, value))
        })
    }

    /// Lists each server that a file defines, as the file, the server's name and its table.
    pub fn servers(&self) -> impl Iterator<Item = (&Path, &String, &Value)> {
        self.entries("/mcp_servers")
            .filter(|(.., table)| table.get("command").or(table.get("url")).is_some())
    }

    /// Lists the key of every hook that the user has reviewed. Codex runs no other.
    pub fn reviewed_hooks(&self) -> impl Iterator<Item = &String> {
        self.entries("/hooks/state").map(|(_, key, _)| key)
    }

    /// Lists the directories that hold config: the user's, then the project's.
    pub fn dirs(&self) -> impl Iterator<Item = PathBuf> {
        let project = self.project_dirs.iter().map(|dir| dir.join(".codex"));
        [self.home.clone()].into_iter().chain(project.filter(|dir| *dir != self.home))
    }

    /// Lists each skill, under the name that its header gives.
    pub fn skills(&self) -> Vec<Ambient> {
        let shared = self.project_dirs.iter().chain([&self.setup.paths.home]);
        let dirs =
            self.dirs().chain(shared.map(|dir| dir.join(".agents"))).chain([SYSTEM_DIR.into()]);
        let skills = dirs.flat_map(|dir| self.setup.skills_below(&dir.join("skills")));
        skills.map(|skill| self.setup.as_declared(skill)).collect()
    }

    pub fn plugin_skills(&self) -> Vec<Ambient> {
        self.setup.skills_below(&self.home.join("plugins/cache"))
    }
}

//! Finds Copilot's config, and reads the settings in it that affect the bundle's rules.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::harness::Setup;
use crate::harness::kit::args;
use crate::policy::NO_BYPASS;

pub const HOME: &str = "COPILOT_HOME";
/// This is the older spelling of [`HOME`].
pub const HOME_FLAG: &str = "--config-dir";
pub const SETTINGS: &str = "settings.json";
pub const SESSIONS: &str = "session-state";
pub const TRANSCRIPT: &str = "events.jsonl";

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GitHubCopilot/managed-settings.json"
} else {
    "/etc/github-copilot/managed-settings.json"
};

pub fn home(setup: &Setup<'_>) -> PathBuf {
    setup.dir(HOME, ".copilot")
}

/// Lists the hashes of the hooks that the user has switched off.
pub fn disabled_hooks(setup: &Setup<'_>, home: &Path) -> Vec<String> {
    let in_file = |name| {
        let settings = setup.read_json(&home.join(name)).unwrap_or_default();
        Vec::<String>::deserialize(&settings["disabledHooks"]).unwrap_or_default()
    };
    [SETTINGS, "config.json"].into_iter().flat_map(in_file).collect()
}

pub struct ConfigFiles<'a> {
    pub setup: &'a Setup<'a>,
    pub home: PathBuf,
    /// Where the session runs, and the directories above it up to the repository's root.
    pub project: Vec<PathBuf>,
}

impl<'a> ConfigFiles<'a> {
    pub fn of(setup: &'a Setup<'a>, user_args: &[OsString]) -> Self {
        let project = setup.repository_dirs(args::joined_values(user_args, &["-C"]).pop());
        let given = args::values(user_args, &[HOME_FLAG]).pop();
        let home = given.map_or_else(|| home(setup), |dir| project[0].join(dir));
        Self { setup, home, project }
    }

    /// Lists the project's settings files in pairs, with the local file first and the one that it
    /// overrides second.
    pub fn project_settings(&self) -> impl Iterator<Item = [PathBuf; 2]> {
        let dirs =
            self.project.iter().flat_map(|dir| [dir.join(".github/copilot"), dir.join(".claude")]);
        dirs.map(|dir| [dir.join("settings.local.json"), dir.join(SETTINGS)])
    }

    fn read(&self, file: &Path) -> Value {
        self.setup.read_json(file).unwrap_or_default()
    }

    /// Names the setting, if any, that stops a plugin's hooks. The user's own `disableAllHooks`
    /// does not. A project's does once its folder is trusted, which can happen after the launch.
    pub fn hook_blocker(&self) -> Option<String> {
        if self.read(MANAGED.as_ref())["allowManagedHooksOnly"] == true {
            return Some(format!("`allowManagedHooksOnly` in {MANAGED}"));
        }
        let set_in = |file: &PathBuf| {
            let settings = self.read(file);
            let keys = ["disableAllHooks", "disable_all_hooks"].into_iter();
            let (is_disabled, key) =
                keys.filter_map(|key| Some((settings[key].as_bool()?, key))).max()?;
            Some(is_disabled.then(|| format!("`{key}` in {}", file.display())))
        };
        self.project_settings().find_map(|files| files.iter().find_map(set_in)?)
    }

    /// Names the settings that stop a plugin's hooks in the folders that the user trusts, and in
    /// those directly inside them. Trust reaches to any depth, so there may be more.
    pub fn hook_blockers_elsewhere(&self) -> BTreeSet<String> {
        let config = self.read(&self.home.join("config.json"));
        let lists = ["trustedFolders", "trusted_folders"].map(|key| &config[key]);
        let trusted = lists.into_iter().flat_map(Vec::<PathBuf>::deserialize).flatten();
        let inputs = self.setup.inputs;
        let dirs = trusted.flat_map(|dir| inputs.list(&dir).into_iter().flatten().chain([dir]));
        let blocker = |dir: PathBuf| {
            let project = self.setup.repository_dirs(Some(dir.into()));
            Self { setup: self.setup, home: self.home.clone(), project }.hook_blocker()
        };
        dirs.filter(|dir| inputs.is_dir(dir)).filter_map(blocker).collect()
    }

    /// Names the setting, if any, that starts a session as `--allow-all` does. Copilot takes it only
    /// from the user's own file, and ignores it if its own settings forbid a bypass.
    pub fn allow_all(&self) -> Option<String> {
        let file = self.home.join(SETTINGS);
        let settings = self.read(&file);
        let keys = ["defaultPermissionMode", "default_permission_mode"];
        let key = keys.into_iter().find(|key| settings[key] == "allow-all")?;
        let forbids = |it: &Value| it["permissions"][NO_BYPASS] == "disable";
        let is_ignored = forbids(&settings) || forbids(&self.read(MANAGED.as_ref()));
        (!is_ignored).then(|| format!("`{key}: allow-all` in {}", file.display()))
    }

    /// Finds a setting that denies what a hook's `allow` would let through.
    pub fn denial(&self) -> Option<String> {
        let own = [self.home.join(SETTINGS), self.home.join("config.json"), MANAGED.into()];
        own.into_iter().chain(self.project_settings().flatten()).find_map(|file| {
            let settings = self.read(&file);
            // Copilot takes no rules from Claude Code's file.
            let is_claudes = file.parent().is_some_and(|dir| dir.ends_with(".claude"));
            let keys = ["/deniedUrls", "/denied_urls", "/permissions/deny", "/permissions/ask"];
            let is_filled = |key: &&&str| {
                settings.pointer(key).and_then(Value::as_array).is_some_and(|list| !list.is_empty())
            };
            let key = keys[..if is_claudes { 2 } else { 4 }].iter().find(is_filled)?;
            Some(format!("`{}` in {}", key[1..].replace('/', "."), file.display()))
        })
    }
}

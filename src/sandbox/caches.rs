//! Gives package managers a cache that they can write, without letting a session poison the one
//! that builds outside use.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::real_paths::{existing, real_path};
use crate::base::digest::Digest;
use crate::base::paths::{Paths, variable};

/// The variable that moves each cache, its usual value below the home directory, and the part of
/// that directory which is the cache.
const CACHES: [(&str, &str, &str); 8] = [
    ("XDG_CACHE_HOME", ".cache", ""),
    ("npm_config_cache", ".npm", ""),
    ("CARGO_HOME", ".cargo", ""),
    ("GOPATH", "go", "pkg"),
    ("GRADLE_USER_HOME", ".gradle", ""),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", ""),
    (PNPM, ".local/share/pnpm", "store"),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", ""),
];

/// pnpm refuses a project that was installed from another store, so its own gets no substitute.
const PNPM: &str = "PNPM_HOME";

/// The user's settings that lie beside a cache, and must follow it when it is moved.
const SETTINGS: [&str; 3] = ["config.toml", "gradle.properties", "init.d"];

#[derive(Debug)]
pub struct Cache {
    /// The user's own cache.
    pub dir: PathBuf,
    /// Whether the session sees that through a private layer. If not, it uses `substitute`.
    pub is_layered: bool,
    variable: &'static str,
    substitute: PathBuf,
}

/// Where the sandboxed sessions of one project keep the caches that are not layered.
pub fn private_dir(project: &Path, paths: &Paths) -> PathBuf {
    paths.cache.join("sandbox").join(Digest::of(project.as_os_str().as_encoded_bytes()).short())
}

pub fn of_project(project: &Path, paths: &Paths, can_layer: bool) -> Vec<Cache> {
    let (private, home) = (private_dir(project, paths), real_path(&paths.home));
    let caches = CACHES.into_iter().filter_map(|(name, usual, part)| {
        let dir = variable(name).map_or_else(|| home.join(usual), |dir| paths.cwd.join(dir));
        let dir = dir.join(part);
        let real = existing(&dir);
        let is_layered = can_layer && real.as_ref().is_some_and(|dir| !home.starts_with(dir));
        let (dir, substitute) = (real.unwrap_or(dir), private.join(name.to_lowercase()));
        // A cache in the project is writable as it is.
        let is_open = dir.starts_with(project) && !home.starts_with(project);
        let is_left = is_open || (name == PNPM && !is_layered);
        (!is_left).then_some(Cache { dir, is_layered, variable: name, substitute })
    });
    caches.collect()
}

impl Cache {
    /// Returns the variable and value that point the package manager at the substitute.
    pub fn variable(&self) -> (&'static str, OsString) {
        (self.variable, self.substitute.clone().into())
    }

    /// Links the user's settings into the substitute. A failure is ignored, since a build may work
    /// without them.
    pub fn link_settings(&self) {
        for name in SETTINGS.into_iter().filter(|name| self.dir.join(name).exists()) {
            let _ = std::fs::create_dir(&self.substitute);
            let _ = std::os::unix::fs::symlink(self.dir.join(name), self.substitute.join(name));
        }
    }
}

//! What a sandbox must know of the project's git repository.

use std::path::{Path, PathBuf};

use crate::base::files;
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;
use crate::bundle::main_git_dir;

/// The files of a git directory that name programs to run, or lead git to another such directory.
const CONTROL_FILES: [&str; 5] = ["config", "config.worktree", "hooks", "commondir", "gitdir"];
/// Submodules and worktrees keep their own git directories at most this deep.
const DEPTH: usize = 8;

pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The git directory that all worktrees share.
    pub shared_dir: PathBuf,
    /// Whether that directory is known to belong to this working tree. Anyone can write a `.git`
    /// file, so its word alone makes nothing writable.
    pub is_confirmed: bool,
}

impl Repository {
    /// The repository that holds `dir`, if there is one below the home directory.
    pub fn around(dir: &Path, paths: &Paths) -> Option<Self> {
        let mut above = dir.ancestors().take_while(|dir| *dir != paths.home);
        Self::at(above.find(|dir| dir.join(".git").exists())?)
    }

    /// The repository whose working tree starts at `top`.
    pub fn at(top: &Path) -> Option<Self> {
        let git = top.join(".git");
        let (shared_dir, is_confirmed) = if git.symlink_metadata().ok()?.is_dir() {
            (git, true)
        } else if let Some(main) = main_git_dir(&git, &Inputs::default()) {
            (main, true)
        } else {
            let dir = pointed_at(top)?;
            let is_submodule = top.ancestors().any(|it| dir.starts_with(it.join(".git/modules")));
            (dir, is_submodule)
        };
        Some(Self { top: top.to_owned(), shared_dir, is_confirmed })
    }

    /// Lists the files that decide which programs git runs, here and in the submodules and other
    /// worktrees.
    pub fn what_runs_later(&self) -> Vec<PathBuf> {
        let pointer = self.top.join(".git");
        let mut found = Vec::from_iter(pointer.is_file().then_some(pointer));
        // Naming one through `.git` keeps that in place, if it is a link.
        found.push(self.top.join(".git/config"));
        let mut pending = vec![(self.shared_dir.clone(), 0)];
        while let Some((dir, depth)) = pending.pop() {
            // A submodule's name may have slashes in it, so not every directory is a git directory.
            let inside = if dir.join("HEAD").exists() {
                found.extend(CONTROL_FILES.map(|name| dir.join(name)));
                vec![dir.join("modules"), dir.join("worktrees")]
            } else {
                vec![dir]
            };
            let entries = inside.iter().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
            pending.extend(entries.filter(|_| depth < DEPTH).map(|it| (it.path(), depth + 1)));
        }
        found
    }
}

/// The git directory that the `.git` file or link of a working tree leads to.
fn pointed_at(top: &Path) -> Option<PathBuf> {
    let git = top.join(".git");
    let dir = match git.is_dir() {
        true => git,
        false => top.join(files::read_text(&git).ok()??.strip_prefix("gitdir:")?.trim()),
    };
    dir.canonicalize().ok().filter(|dir| dir.join("HEAD").exists())
}

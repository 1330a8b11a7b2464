//! What an adapter sees of `umbel import`, and what it adds to it.

use std::path::{Path, PathBuf};

use super::Setup;
use crate::artifact::Settings;
use crate::document::Node;
use crate::source::Scanner;

pub struct Survey<'a> {
    /// What is being imported. Canonical.
    pub dir: &'a Path,
    /// It is a home directory, or a config directory itself: nothing else in it is searched.
    pub is_home: bool,
    /// It is this user's home, or a config directory that their harness already loads.
    pub is_users_own: bool,
    pub setup: &'a Setup<'a>,
    pub scanner: Scanner<'a>,
    pub settings: Settings,
}

impl Survey<'_> {
    /// A harness's user-level directory, if the import covers it. `in_use` is where it is for this
    /// user, and `usual` where it would be below any home.
    pub fn user_dir(&mut self, in_use: &Path, usual: &str) -> Option<PathBuf> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let in_use = real(in_use);
        if in_use == self.dir || (self.dir.ends_with(usual) && usual.contains('/')) {
            self.is_home = true;
            self.is_users_own |= in_use == self.dir;
            return Some(self.dir.to_owned());
        }
        let usual = self.dir.join(usual);
        if real(&self.setup.paths.home) != self.dir {
            return self.is_home.then_some(usual);
        }
        if !in_use.starts_with(self.dir) && in_use.exists() {
            self.scanner.skip(None, &in_use, "outside your home directory; import it by its path");
            return None;
        }
        // Scripts are named by the usual path, even if that is a link.
        Some(if real(&usual) == in_use { usual } else { in_use })
    }

    /// Lists a file or directory as left out, if it exists.
    pub fn leave_out(&mut self, path: &Path, reason: &str) {
        if self.setup.inputs.exists(path) {
            self.scanner.skip(None, path, reason);
        }
    }

    /// Lists the keys of a config other than `taken`.
    pub fn leave_out_keys(&mut self, map: &Node, taken: &[&str]) {
        let others = map.others(taken);
        let keys: Vec<_> = others.keys().filter(|key| !key.starts_with('$')).cloned().collect();
        if !keys.is_empty() {
            let cause = map.error(format!("not imported: {}", keys.join(", ")));
            self.scanner.skip_for(None, &map.location().path, cause);
        }
    }
}

//! A plain description of what a session may reach, the same for every mechanism.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::caches::Cache;
use super::network::Network;

/// What a session may do with a path and all that is below it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Write,
    /// It reads what is there, but what it writes is seen by this session alone.
    Private,
    ReadOnly,
    /// A credential store. It looks empty, so that programs go on as if there were none.
    Hidden,
    /// The bundle denies reading it.
    Denied,
    /// A socket of a program outside, or a directory of such sockets.
    Unreachable,
}

impl Access {
    pub fn is_writable(self) -> bool {
        matches!(self, Self::Write | Self::Private)
    }

    /// Reports whether what really is at the path cannot be seen.
    pub fn is_covered(self) -> bool {
        matches!(self, Self::Hidden | Self::Denied | Self::Unreachable)
    }
}

#[derive(Debug, Default)]
pub struct Confinement {
    /// The access to each path, with links resolved. The nearest entry above a path decides, and
    /// without one the path is read-only. A directory sorts just before all that is in it.
    pub paths: BTreeMap<PathBuf, Access>,
    /// The links that lead to protected paths, and the directories that hooks need. A session must
    /// not replace them.
    pub links: BTreeSet<PathBuf>,
    /// Denied patterns, for a mechanism that matches them at each access: a directory, a glob
    /// below it, and the most that a match may have.
    pub patterns: Vec<(PathBuf, String, Access)>,
    /// The writable directories that are temporary ones.
    pub temporary: Vec<PathBuf>,
    /// The directories among `paths` that are made if they are missing.
    pub needed_dirs: Vec<PathBuf>,
    /// The sockets outside that the session may connect to.
    pub open_sockets: Vec<PathBuf>,
    pub caches: Vec<Cache>,
    /// The limits on hosts. `None` leaves the network open.
    pub network: Option<Network>,
    pub denied_variables: Vec<String>,
}

impl Confinement {
    pub fn access(&self, path: &Path) -> Access {
        let nearest = path.ancestors().find_map(|dir| self.paths.get(dir));
        nearest.copied().unwrap_or(Access::ReadOnly)
    }

    /// Returns the access that a path would have without an entry of its own.
    pub fn access_around(&self, path: &Path) -> Access {
        path.parent().map_or(Access::ReadOnly, |parent| self.access(parent))
    }

    /// Yields the entries strictly below a directory.
    pub fn below<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = (&'a Path, Access)> {
        let after = self.paths.range::<Path, _>((Bound::Excluded(dir), Bound::Unbounded));
        let inside = after.take_while(move |(path, _)| path.starts_with(dir));
        inside.map(|(path, access)| (path.as_path(), *access))
    }

    /// Gives a path this access, and leaves the entries below it as they are.
    pub fn set(&mut self, path: PathBuf, access: Access) {
        self.paths.insert(path, access);
    }

    /// Takes writing away from a path and from everything below it.
    pub fn forbid_writing(&mut self, path: PathBuf) {
        let inside = self.below(&path).filter(|(_, access)| access.is_writable());
        for writable in inside.map(|(path, _)| path.to_owned()).collect::<Vec<_>>() {
            self.set(writable, Access::ReadOnly);
        }
        if !self.access(&path).is_covered() {
            self.set(path, Access::ReadOnly);
        }
    }

    /// Takes all access away from a path and from everything below it.
    pub fn forbid_reading(&mut self, path: PathBuf) {
        for inside in self.below(&path).map(|(path, _)| path.to_owned()).collect::<Vec<_>>() {
            self.paths.remove(&inside);
        }
        self.set(path, Access::Denied);
    }

    /// Drops the entries that change nothing. A project below a temporary directory keeps its own.
    pub fn simplify(&mut self) {
        let all = self.paths.iter().filter(|(path, access)| self.access_around(path) == **access);
        let all = all.filter(|(_, access)| **access != Access::Write);
        for redundant in all.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.paths.remove(&redundant);
        }
    }

    /// Lists what must not be renamed or removed: each writable directory above a protected path,
    /// and each link to one. Otherwise a session could move it aside and put its own in its place.
    pub fn pinned(&self) -> BTreeSet<&Path> {
        let closed = self
            .paths
            .iter()
            .filter(|(_, access)| !access.is_writable() && **access != Access::Unreachable);
        let above = closed.filter_map(|(path, _)| path.parent());
        let (mut seen, mut pinned) = (HashSet::new(), BTreeSet::new());
        for start in above.chain(self.links.iter().map(PathBuf::as_path)) {
            let unseen = start.ancestors().take_while(|path| seen.insert(path.as_os_str()));
            let is_open =
                |path: &&Path| !self.paths.contains_key(*path) && self.access(path).is_writable();
            pinned.extend(unseen.filter(is_open));
        }
        pinned
    }

    /// Describes the confinement as JSON, for `--dry-run`.
    pub fn describe(&self) -> Value {
        let with = |wanted: &[Access]| -> Value {
            let paths = self.paths.iter().filter(|(_, access)| wanted.contains(access));
            let patterns = self.patterns.iter().filter(|(.., access)| wanted.contains(access));
            let patterns = patterns.map(|(base, glob, _)| base.join(glob));
            let all = paths.map(|(path, _)| path.clone()).chain(patterns);
            all.map(|path| path.to_string_lossy().into_owned()).collect()
        };
        let texts = |hosts: &Vec<_>| hosts.iter().map(ToString::to_string).collect::<Value>();
        let network = self.network.as_ref();
        json!({
            "writable": with(&[Access::Write]),
            "private": with(&[Access::Private]),
            "readOnly": with(&[Access::ReadOnly]),
            "hidden": with(&[Access::Hidden, Access::Denied]),
            "closedSockets": with(&[Access::Unreachable]),
            "allowedHosts": network.filter(|it| !it.allows_others).map(|it| texts(&it.allowed)),
            "deniedHosts": network.map_or(json!([]), |network| texts(&network.denied)),
            "deniedVariables": self.denied_variables,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_takes_in_the_allowances_below_it_and_pins_the_way_there() {
        let mut confinement = Confinement::default();
        for path in ["/p", "/p/a/b/open", "/p/c/open", "/p/c-d"] {
            confinement.set(path.into(), Access::Write);
        }
        confinement.forbid_writing("/p/a/b".into());
        confinement.forbid_reading("/p/c".into());
        confinement.forbid_writing("/p/c/open".into());
        confinement.simplify();

        let access = |path: &str| confinement.access(path.as_ref());
        assert_eq!(access("/p/a/b/open/x"), Access::ReadOnly);
        assert_eq!(access("/p/c/open"), Access::Denied);
        assert_eq!([access("/p/c-d"), access("/p/a/x")], [Access::Write; 2]);
        assert_eq!(confinement.pinned(), BTreeSet::from([Path::new("/p/a")]));
    }
}

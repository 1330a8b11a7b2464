//! Reads that remember what they saw, so that a later launch can tell whether anything changed.
//!
//! Everything a launch depends on is read through [`Inputs`]. Each path is stamped before it is
//! read, absent paths included.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::files;
use crate::log::debug;
use crate::paths::variable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Stamp {
    Absent,
    /// Only the type mattered: a busy directory such as `.git` changes all the time.
    Present {
        is_dir: bool,
    },
    /// The change time catches edits that keep size and mtime, and no program can set it.
    Exact {
        inode: u64,
        size: u64,
        changed_nanos: i64,
    },
}

impl Stamp {
    fn exact(metadata: Option<&Metadata>) -> Self {
        metadata.map_or(Self::Absent, |found| Self::Exact {
            inode: found.ino(),
            size: found.len(),
            changed_nanos: found.ctime() * 1_000_000_000 + found.ctime_nsec(),
        })
    }

    fn presence(metadata: Option<&Metadata>) -> Self {
        metadata.map_or(Self::Absent, |found| Self::Present { is_dir: found.is_dir() })
    }

    fn holds(self, path: &Path) -> bool {
        let metadata = std::fs::metadata(path).ok();
        match self {
            Self::Present { .. } => self == Self::presence(metadata.as_ref()),
            _ => self == Self::exact(metadata.as_ref()),
        }
    }
}

#[derive(Debug)]
pub struct Inputs {
    started: SystemTime,
    paths: RefCell<BTreeMap<OsString, Stamp>>,
    variables: RefCell<BTreeMap<String, Option<OsString>>>,
}

impl Default for Inputs {
    fn default() -> Self {
        Self {
            started: SystemTime::now(),
            paths: RefCell::default(),
            variables: RefCell::default(),
        }
    }
}

impl Inputs {
    /// What is at a path, following links. Any later change to it counts.
    pub fn metadata(&self, path: &Path) -> Option<Metadata> {
        let metadata = std::fs::metadata(path).ok();
        self.record(path, Stamp::exact(metadata.as_ref()));
        metadata
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.presence(path) != Stamp::Absent
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        self.presence(path) == Stamp::Present { is_dir: true }
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.presence(path) == Stamp::Present { is_dir: false }
    }

    /// A text file's contents, or `None` if there is nothing there.
    pub fn read_text(&self, path: &Path) -> Result<Option<String>> {
        self.metadata(path);
        files::read_text(path)
    }

    /// The sorted entries of a directory. An absent one has none.
    pub fn list(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        self.metadata(dir);
        let entries = match fs_err::read_dir(dir) {
            Err(error) if files::is_absent(&error) => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.sort();
        Ok(paths)
    }

    /// A variable that holds a location. Its value is stored, so never use this for a secret.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let value = variable(name);
        self.variables.borrow_mut().insert(name.to_owned(), value.clone());
        value
    }

    /// What was seen, or `None` if something changed too recently to be told from its next change.
    pub fn stamps(&self) -> Option<Stamps> {
        let started = self.started.duration_since(UNIX_EPOCH).ok()?;
        let paths = self.paths.borrow();
        let settled = |stamp: &Stamp| {
            let Stamp::Exact { changed_nanos, .. } = *stamp else { return true };
            let changed = Duration::from_nanos(changed_nanos.try_into().unwrap_or_default());
            // File times advance once a kernel tick, or in whole seconds on old file systems.
            let tick = if changed.subsec_nanos() == 0 { 2000 } else { 20 };
            changed + Duration::from_millis(tick) < started
        };
        paths.values().all(settled).then(|| Stamps {
            paths: paths.iter().map(|(path, stamp)| (path.as_bytes().into(), *stamp)).collect(),
            variables: self.variables.borrow().clone().into_iter().collect(),
        })
    }

    fn presence(&self, path: &Path) -> Stamp {
        let stamp = Stamp::presence(std::fs::metadata(path).ok().as_ref());
        self.record(path, stamp);
        stamp
    }

    /// The first stamp of a path wins, so that a change between two reads is noticed later.
    fn record(&self, path: &Path, stamp: Stamp) {
        let mut paths = self.paths.borrow_mut();
        let known = paths.entry(path.into()).or_insert(stamp);
        if matches!((*known, stamp), (Stamp::Present { .. }, Stamp::Exact { .. })) {
            *known = stamp;
        }
    }
}

/// The stored form of [`Inputs`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Stamps {
    paths: Vec<(Vec<u8>, Stamp)>,
    variables: Vec<(String, Option<OsString>)>,
}

impl Stamps {
    pub fn hold(&self) -> bool {
        let variables = self.variables.iter().filter(|(name, value)| variable(name) != *value);
        let paths = self.paths.iter().map(|(path, stamp)| (OsStr::from_bytes(path), stamp));
        let paths = paths.filter(|(path, stamp)| !stamp.holds(path.as_ref())).map(|(path, _)| path);
        let changed = variables.map(|(name, _)| name.as_ref()).chain(paths).next();
        changed
            .inspect(|name| debug!("{} has changed since the last launch", name.display()))
            .is_none()
    }
}

//! Reads that remember what they saw, so that a later launch can tell whether anything changed.
//!
//! Everything a launch depends on is read through [`Inputs`]. Each path is stamped before it is
//! read, absent paths included.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, Stat, statat};
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::excerpt::Excerpt;
use crate::base::files;
use crate::base::log::debug;
use crate::base::paths::variable;

/// Records what was at a path when it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Stamp {
    Absent,
    /// The path existed, and only its type mattered. A directory such as `.git` changes too often
    /// for an exact stamp.
    Present {
        is_dir: bool,
    },
    /// Any change to the path counts. The change time catches edits that keep size and mtime, and
    /// no program can set it.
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

    fn holds(self, now: Option<Stat>) -> bool {
        let Some(now) = now else { return self == Self::Absent };
        match self {
            Self::Absent => false,
            Self::Present { is_dir } => is_dir == FileType::from_raw_mode(now.st_mode).is_dir(),
            Self::Exact { inode, size, changed_nanos } => {
                (inode, size.cast_signed()) == (now.st_ino, now.st_size)
                    && i128::from(changed_nanos)
                        == i128::from(now.st_ctime) * 1_000_000_000 + i128::from(now.st_ctime_nsec)
            }
        }
    }
}

/// Reads files and variables, and keeps a stamp of each.
#[derive(Debug)]
pub struct Inputs {
    started: SystemTime,
    paths: Mutex<BTreeMap<OsString, Stamp>>,
    variables: Mutex<BTreeMap<String, Option<OsString>>>,
    excerpts: Mutex<Vec<Excerpt>>,
}

/// Takes a lock, whatever became of its last holder. No change to these maps can be half made.
fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Inputs {
    fn default() -> Self {
        Self {
            started: SystemTime::now(),
            paths: Mutex::default(),
            variables: Mutex::default(),
            excerpts: Mutex::default(),
        }
    }
}

impl Inputs {
    /// Reads as if these variables had these values, or were not set.
    pub fn with_variables<'a>(values: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> Self {
        let owned = values.map(|(name, value)| (name.to_owned(), value.map(OsString::from)));
        Self { variables: Mutex::new(owned.collect()), ..Self::default() }
    }

    /// Returns a path's metadata, following links. Any later change to it makes the launch record
    /// stale.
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

    /// Reads a text file, or returns `None` if there is nothing there.
    pub fn read_text(&self, path: &Path) -> Result<Option<String>> {
        if self.is_absent(path) { Ok(None) } else { files::read_text(path) }
    }

    /// Reads a large JSON file that another program keeps rewriting. Only a change to the value of
    /// `key` in it makes the launch record stale.
    pub fn read_json_watching_key(&self, path: &Path, key: &str) -> Result<Option<String>> {
        self.presence(path);
        let text = files::read_text_up_to(path, crate::base::limits::FILE_BYTES)?;
        let excerpt = Excerpt::of(path, key, text.as_deref().unwrap_or_default().as_bytes());
        let mut excerpts = locked(&self.excerpts);
        if text.is_some() && !excerpts.contains(&excerpt) {
            excerpts.push(excerpt);
        }
        Ok(text)
    }

    /// Copies the variables that were read through `other`, but none of its paths.
    pub fn adopt_variables(&self, other: &Self) {
        let read = locked(&other.variables).clone();
        locked(&self.variables).extend(read);
    }

    /// Returns the sorted entries of a directory. An absent one has none.
    pub fn list(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        if self.is_absent(dir) { Ok(Vec::new()) } else { Self::list_stamped(dir) }
    }

    /// Does what [`Self::list`] does, for a directory that [`Self::metadata`] has just stamped.
    pub fn list_stamped(dir: &Path) -> Result<Vec<PathBuf>> {
        let entries = match fs_err::read_dir(dir) {
            Err(error) if files::is_absent(&error) => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        // They differ only in their last names, so the order of their bytes is that of the paths.
        paths.sort_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        Ok(paths)
    }

    /// Reads a variable that holds a location. Its value is stored, so never use this for a secret.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        locked(&self.variables).entry(name.to_owned()).or_insert_with(|| variable(name)).clone()
    }

    /// Returns the stamps to store. It gives `None` if a file changed so recently that its next
    /// change could get the same time.
    pub fn stamps(&self) -> Option<Stamps<'static>> {
        let started = self.started.duration_since(UNIX_EPOCH).ok()?;
        let paths = locked(&self.paths);
        let settled = |stamp: &Stamp| {
            let Stamp::Exact { changed_nanos, .. } = *stamp else { return true };
            let changed = Duration::from_nanos(changed_nanos.try_into().unwrap_or_default());
            // File times advance once a kernel tick, or in whole seconds on old file systems.
            let tick = if changed.subsec_nanos() == 0 { 2000 } else { 20 };
            changed + Duration::from_millis(tick) < started
        };
        // An absent path needs no stamp if its directory has one, since creating it changes the
        // directory. That is not so for a dangling link, which is an entry already.
        let is_implied = |path: &Path| {
            let parent = path.parent().and_then(|parent| paths.get(parent.as_os_str()));
            matches!(parent, Some(Stamp::Exact { .. })) && !path.is_symlink()
        };
        let needed: Vec<_> = paths
            .iter()
            .filter(|(path, stamp)| **stamp != Stamp::Absent || !is_implied(path.as_ref()))
            .map(|(path, stamp)| (path.as_bytes(), *stamp))
            .collect();
        paths.values().all(settled).then(|| Stamps {
            groups: Group::all(&needed),
            variables: locked(&self.variables).clone().into_iter().collect(),
            excerpts: locked(&self.excerpts).clone(),
        })
    }

    /// Stamps a path, and says whether it is absent. One that is only inaccessible is not, so that
    /// reading it gives the error.
    fn is_absent(&self, path: &Path) -> bool {
        let metadata = std::fs::metadata(path);
        self.record(path, Stamp::exact(metadata.as_ref().ok()));
        metadata.is_err_and(|error| files::is_absent(&error))
    }

    fn presence(&self, path: &Path) -> Stamp {
        let stamp = Stamp::presence(std::fs::metadata(path).ok().as_ref());
        self.record(path, stamp);
        stamp
    }

    /// Keeps a stamp. The first one of a path wins, so that a change between two reads is noticed
    /// later.
    fn record(&self, path: &Path, stamp: Stamp) {
        let mut paths = locked(&self.paths);
        let known = paths.entry(path.into()).or_insert(stamp);
        if matches!((*known, stamp), (Stamp::Present { .. }, Stamp::Exact { .. })) {
            *known = stamp;
        }
    }
}

/// Holds [`Inputs`] in the form in which they are stored.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stamps<'a> {
    #[serde(borrow)]
    groups: Vec<Group<'a>>,
    variables: Vec<(String, Option<OsString>)>,
    excerpts: Vec<Excerpt>,
}

/// Holds stamped paths, relative to a directory that they share. Checking them from there is
/// faster, because most of a stat is the walk down to it.
#[derive(Debug, Serialize, Deserialize)]
struct Group<'a> {
    dir: Vec<u8>,
    #[serde(borrow)]
    paths: Vec<Stamped<'a>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Stamped<'a>(#[serde(borrow)] Cow<'a, [u8]>, Stamp);

impl Stamps<'_> {
    /// Reports whether every stamped path and variable is unchanged.
    pub fn hold(&self) -> bool {
        let mut variables = self.variables.iter();
        let changed = variables.find(|(name, value)| variable(name) != *value);
        let changed = changed.map(|(name, _)| PathBuf::from(name));
        let changed = changed.or_else(|| self.groups.iter().find_map(Group::changed));
        let changed = changed.or_else(|| self.excerpts.iter().find_map(Excerpt::changed));
        changed
            .inspect(|name| debug!("{} has changed since the last launch", name.display()))
            .is_none()
    }
}

impl Group<'_> {
    /// Groups each path under the deepest directory that many share, if enough end up there.
    fn all(stamped: &[(&[u8], Stamp)]) -> Vec<Self> {
        let shared = worth_opening(stamped.iter().flat_map(|(path, _)| dirs_above(path)));
        let deepest = |path| dirs_above(path).find(|dir| shared.contains(dir));
        let kept = worth_opening(stamped.iter().filter_map(|(path, _)| deepest(path)));
        let mut groups = BTreeMap::<&[u8], Vec<_>>::new();
        for (path, stamp) in stamped {
            let dir = deepest(path).filter(|dir| kept.contains(dir)).unwrap_or_default();
            groups.entry(dir).or_default().push(Stamped(path[dir.len()..].to_vec().into(), *stamp));
        }
        groups.into_iter().map(|(dir, paths)| Self { dir: dir.into(), paths }).collect()
    }

    fn changed(&self) -> Option<PathBuf> {
        let whole = |path: &[u8]| OsStr::from_bytes(&[&self.dir, path].concat()).into();
        let opened = (!self.dir.is_empty()).then(|| open_dir(&self.dir)).transpose();
        let Ok(opened) = opened else { return Some(whole(b"")) };
        let dir = opened.as_ref().map_or(CWD, AsFd::as_fd);
        let stat = |path: &[u8]| statat(dir, path, AtFlags::empty()).ok();
        self.paths
            .iter()
            .find(|Stamped(path, stamp)| !stamp.holds(stat(path)))
            .map(|Stamped(path, _)| whole(path))
    }
}

/// Lists the directories above a path, deepest first and each with its final slash.
fn dirs_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = (1..path.len()).rev().filter(|end| path[end - 1] == b'/' && path[*end] != b'/');
    ends.map(|end| &path[..end])
}

/// Picks the directories that exist, and occur so often that opening them saves more than it costs.
fn worth_opening<'a>(dirs: impl Iterator<Item = &'a [u8]>) -> HashSet<&'a [u8]> {
    let mut counts = HashMap::<_, usize>::new();
    dirs.for_each(|dir| *counts.entry(dir).or_default() += 1);
    let frequent = counts.into_iter().filter(|(_, count)| *count >= 8).map(|(dir, _)| dir);
    frequent.filter(|dir| open_dir(dir).is_ok()).collect()
}

fn open_dir(path: &[u8]) -> rustix::io::Result<OwnedFd> {
    rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_any_path_of_any_group_is_seen() {
        let root = tempfile::tempdir().unwrap();
        let names = (0..70).map(|number| format!("dir{}/{number}", number / 40));
        let paths: Vec<_> = names.map(|name| root.path().join(name)).collect();
        std::fs::create_dir(root.path().join("dir0")).unwrap();
        for changed in &paths {
            let inputs = Inputs::default();
            let absent = paths.iter().filter(|path| !inputs.exists(path)).count();
            let stamps = inputs.stamps().unwrap();
            assert!(absent == 70 && stamps.groups.len() == 2 && stamps.hold());
            files::write_atomic(changed, "").unwrap();
            assert!(!stamps.hold(), "{changed:?}");
            files::remove(changed).unwrap();
        }
    }

    #[test]
    fn a_stamped_directory_stands_for_what_it_lacks_but_not_for_a_dangling_link() {
        let root = tempfile::tempdir().unwrap();
        let (dir, target) = (root.path().join("dir"), root.path().join("target"));
        files::link_atomic(&dir.join("link"), &target).unwrap();
        for made in [&target, &dir.join("file")] {
            // Past the tick in which the directory last changed.
            std::thread::sleep(Duration::from_millis(30));
            let inputs = Inputs::default();
            inputs.list(&dir).unwrap();
            assert!(!inputs.exists(&dir.join("link")) && !inputs.exists(&dir.join("file")));
            let stamps = inputs.stamps().unwrap();
            assert!(stamps.groups[0].paths.len() == 2 && stamps.hold());
            std::fs::write(made, "").unwrap();
            assert!(!stamps.hold(), "{made:?}");
            files::remove(made).unwrap();
        }
    }
}

//! Finds the other names that closed files have in the project. A mount closes only one name.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::confinement::Access;
use super::entries::Kind;
use super::real_paths::{existing, real_path};
use super::search::Found;
use super::walk::walk;
use crate::base::error::Result;

/// The directories that package managers fill with hard links into their stores.
const PACKAGES: [&str; 2] = ["node_modules", "site-packages"];

/// Describes a closed file that has more than one name.
struct Linked {
    device: u64,
    access: Access,
    /// How many of its names must be in the project for them to be closed.
    names_needed: u64,
}

/// Lists each hard link in the project that is open, and leads to a file that is closed.
pub fn to_closed_files(closed: &Found, project: &Path) -> Result<Found> {
    let project = real_path(project);
    let real = closed.iter().filter_map(|(path, access)| Some((existing(path)?, *access)));
    let mut closed: Found = real.collect();
    // Of two rules for one file, the stricter must come last.
    closed.sort_by_key(|(_, access)| *access == Access::Denied);
    let linked = linked_by_inode(&closed, &project)?;
    if linked.is_empty() {
        return Ok(Vec::new());
    }

    let walked = walk(&project, usize::MAX, &|entry, _, found| {
        found.extend(linked.get(&entry.inode).map(|file| (entry.path(), file.access)));
        true
    })?;
    let mut names = HashMap::<u64, Found>::new();
    for (path, access) in walked.found {
        let is_same =
            |file: &Metadata| linked.get(&file.ino()).is_some_and(|it| it.device == file.dev());
        if let Some(file) = with_links(&path).filter(is_same) {
            names.entry(file.ino()).or_default().push((path, access));
        }
    }
    names.retain(|inode, names| names.len() as u64 >= linked[inode].names_needed);

    let closed: HashMap<_, _> = closed.into_iter().collect();
    let is_open = |(path, wanted): &(PathBuf, Access)| {
        let mut around = path.ancestors().filter_map(|dir| closed.get(dir));
        !around.any(|access| [*wanted, Access::Denied].contains(access))
    };
    Ok(names.into_values().flatten().filter(is_open).collect())
}

/// Finds the closed files that have other names. It looks into the closed directories of the
/// project, but not into those elsewhere, which may be huge.
fn linked_by_inode(closed: &Found, project: &Path) -> Result<HashMap<u64, Linked>> {
    let is_for_packages = |name: &OsStr| PACKAGES.iter().any(|known| name == *known);
    let mut linked = HashMap::<u64, Linked>::new();
    for (path, access) in closed {
        let mut note = |file: Metadata, names_needed| {
            let new = Linked { device: file.dev(), access: *access, names_needed };
            let known = linked.entry(file.ino()).or_insert(new);
            known.access = *access;
            known.names_needed = known.names_needed.min(names_needed);
        };
        let below = path.strip_prefix(project).ok().filter(|_| path != project);
        if let Some(file) = with_links(path) {
            note(file, 1);
        } else if below.is_some_and(|below| !below.iter().any(is_for_packages)) && path.is_dir() {
            let inside = walk(path, usize::MAX, &|entry, _, found| {
                let file = (entry.kind == Kind::Other).then(|| entry.path());
                found.extend(file.filter(|file| with_links(file).is_some()).zip(Some(*access)));
                !is_for_packages(entry.name)
            })?;
            // A file with a name outside the project comes from some store. Its other names are
            // unrelated copies, which ordinary work must be able to read and replace.
            for file in inside.found.iter().filter_map(|(file, _)| with_links(file)) {
                let all = file.nlink();
                note(file, all);
            }
        }
    }
    Ok(linked)
}

/// Returns the metadata of a file that has more than one name.
fn with_links(file: &Path) -> Option<Metadata> {
    file.symlink_metadata().ok().filter(|it| it.is_file() && it.nlink() > 1)
}

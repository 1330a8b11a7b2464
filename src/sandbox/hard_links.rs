//! Finds the other names that closed files have in the project. A mount closes only one name.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::confinement::Access;
use super::real_paths::{existing, real_path};
use super::search::Found;
use super::walk::{Kind, walk};
use crate::base::error::Result;

/// Lists each hard link in the project that is open, and leads to a file that is closed. It looks
/// into the closed directories of the project, but not into those elsewhere, which may be huge.
pub fn to_closed_files(closed: &Found, project: &Path) -> Result<Found> {
    let project = real_path(project);
    let real = closed.iter().filter_map(|(path, access)| Some((existing(path)?, *access)));
    let mut closed: Found = real.collect();
    // Of two rules for one file, the stricter must come last.
    closed.sort_by_key(|(_, access)| *access == Access::Denied);

    let mut linked = HashMap::new();
    for (path, access) in &closed {
        let mut files = vec![path.clone()];
        if path.starts_with(&project) && *path != project && path.is_dir() {
            let inside = walk(path, usize::MAX, &|entry, _, found| {
                let file = (entry.kind == Kind::Other).then(|| entry.path());
                found.extend(file.filter(|file| with_links(file).is_some()).zip(Some(*access)));
                true
            })?;
            files.extend(inside.found.into_iter().map(|(file, _)| file));
        }
        let files = files.iter().filter_map(|file| with_links(file));
        linked.extend(files.map(|file| (file.ino(), (file.dev(), *access))));
    }
    if linked.is_empty() {
        return Ok(Vec::new());
    }

    let closed: HashMap<_, _> = closed.into_iter().collect();
    let is_closed = |path: &Path, wanted: Access| {
        let mut around = path.ancestors().filter_map(|dir| closed.get(dir));
        around.any(|access| [wanted, Access::Denied].contains(access))
    };
    let walked = walk(&project, usize::MAX, &|entry, _, found| {
        if let Some(&(device, access)) = linked.get(&entry.inode)
            && let path = entry.path()
            && !is_closed(&path, access)
            && with_links(&path).is_some_and(|file| file.dev() == device)
        {
            found.push((path, access));
        }
        true
    })?;
    Ok(walked.found)
}

/// Returns the metadata of a file that has more than one name.
fn with_links(file: &Path) -> Option<Metadata> {
    file.symlink_metadata().ok().filter(|it| it.is_file() && it.nlink() > 1)
}

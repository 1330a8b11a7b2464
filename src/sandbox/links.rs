//! Works out what must be protected so that a path is: where it leads, and the links on the way.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::real_paths::{existing, real_path};

/// The most links in a row that are followed. The kernel follows no more.
const LINK_DEPTH: usize = 40;

/// Resolves a path that is to be protected, if it exists. It records the links on the way, so
/// that a session cannot replace them.
pub fn follow(path: &Path, links: &mut BTreeSet<PathBuf>) -> Option<PathBuf> {
    let path = match path.symlink_metadata() {
        Ok(_) => path,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => &own_dir_in_the_way(path)?,
        Err(_) => return None,
    };
    let real = existing(path);
    let mut ways = vec![path.to_owned()];
    for _ in 0..LINK_DEPTH {
        let Some(way) = ways.pop().filter(|way| Some(way) != real.as_ref()) else { break };
        for step in way.ancestors() {
            if let (Ok(target), Some(parent)) = (step.read_link(), step.parent()) {
                let link = real_path(parent).join(step.file_name().unwrap_or_default());
                if links.insert(link) {
                    ways.push(parent.join(target));
                }
            }
        }
    }
    real
}

/// Finds the directory whose mode keeps a path out of reach, if it is the user's own. It must be
/// protected in the path's place, since a session could change that mode.
fn own_dir_in_the_way(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..LINK_DEPTH {
        let (last, found) =
            path.ancestors().find_map(|it| Some((it, it.symlink_metadata().ok()?)))?;
        if !found.is_symlink() {
            // The refusal may have another cause, such as a mount of another user's below it.
            let is_shut = found.mode() & 0o100 == 0;
            let is_own = found.uid() == rustix::process::getuid().as_raw();
            return (is_shut && is_own).then(|| last.to_owned());
        }
        path = last.parent()?.join(last.read_link().ok()?).join(path.strip_prefix(last).ok()?);
    }
    None
}

/// Lists the links in a directory, whose targets may lie in a writable place.
pub fn links_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())).map(|it| it.path())
}

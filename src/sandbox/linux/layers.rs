//! Gives each package cache a layer that takes the session's writes.
//!
//! A layer makes several directories on the disk, and costs as much as a dozen other mounts. So the
//! caches share one where the kernel allows it, and the session sees only their parts of it.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_flag,
    fsconfig_set_string, fsmount, fsopen,
};
use rustix::process::{getegid, geteuid};

use super::mounts::{attach, copy_of};
use crate::sandbox::SessionDir;

/// In a user namespace, every other user and group shows as this one, which is `nobody`.
const FOREIGN_ID: u32 = 65534;

/// Makes a mount for each cache, not attached anywhere. A cache has none if its file system does
/// not allow a layer.
///
/// A shared layer is left on the session's directory, which the caller must cover. Taking it away
/// would have the kernel wait for every core.
pub fn make(caches: &[&PathBuf], session: &SessionDir) -> io::Result<Vec<Option<OwnedFd>>> {
    let mut places = (0..).map(|index| session.layer(index));
    let mut layer = |dir: &Path| layer_over(dir, places.next()?).ok();
    // The kernel refuses a directory that has another mount anywhere below it.
    let Some((above, shared)) = shared_dir(caches).and_then(|dir| Some((dir, layer(dir)?))) else {
        return Ok(caches.iter().map(|cache| layer(cache)).collect());
    };
    // Before Linux 6.15, a part can be taken only from a mount that is attached.
    attach(&shared, session.path(), true, false)?;
    let part =
        |cache: &Path| copy_of(CWD, &session.path().join(cache.strip_prefix(above).ok()?)).ok();
    Ok(caches.iter().map(|cache| part(cache)).collect())
}

/// Finds the nearest directory above several caches, unless a layer there would be read-only for
/// some. A write copies each directory on its way, which fails for another user's or group's.
fn shared_dir<'a>(caches: &[&'a PathBuf]) -> Option<&'a Path> {
    let holds_all = |dir: &&Path| caches.iter().all(|cache| cache.starts_with(dir));
    let above = caches.get(1)?.ancestors().find(holds_all)?;
    let own = (geteuid().as_raw(), getegid().as_raw());
    if own.0 == FOREIGN_ID || own.1 == FOREIGN_ID {
        return None;
    }
    let mut ways =
        caches.iter().flat_map(|cache| cache.ancestors().take_while(|dir| *dir != above));
    ways.all(|dir| dir.metadata().is_ok_and(|it| (it.uid(), it.gid()) == own)).then_some(above)
}

fn layer_over(dir: &Path, own: [PathBuf; 2]) -> io::Result<OwnedFd> {
    own.iter().try_for_each(std::fs::create_dir)?;
    let layers = fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    let dirs = [File::open(dir)?, File::open(&own[0])?, File::open(&own[1])?];
    // Pass the directories by descriptor, because the options have no safe way to spell every path.
    for (option, dir) in ["lowerdir", "upperdir", "workdir"].into_iter().zip(&dirs) {
        fsconfig_set_string(&layers, option, format!("/proc/self/fd/{}", dir.as_raw_fd()))?;
    }
    // Without `volatile`, the session's end would wait for the whole disk to be synced.
    for option in ["userxattr", "volatile"] {
        fsconfig_set_flag(&layers, option)?;
    }
    fsconfig_create(&layers)?;
    Ok(fsmount(&layers, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?)
}

//! Goes through a tree of directories, on all cores.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::search::Found;
use crate::base::error::{Error, Result};
use crate::base::parallel::in_runs;

/// The most files and directories that one walk looks through.
const MAX_ENTRIES: usize = 2_000_000;
/// The directories that are not entered, because no rule could mean a file in them.
const SKIPPED: [&str; 4] = ["/proc", "/sys", "/dev", ".git/objects"];

/// One name in a directory.
pub struct Entry<'a> {
    dir: &'a Path,
    pub name: &'a OsStr,
    pub inode: u64,
    /// Whether it is a directory. A link to one is not.
    is_dir: bool,
}

impl Entry<'_> {
    pub fn path(&self) -> PathBuf {
        self.dir.join(self.name)
    }
}

/// What a walk, or a part of one, has come across.
#[derive(Default)]
pub struct Walked {
    pub found: Found,
    /// The directories that it was not allowed to list.
    pub unlisted: Vec<PathBuf>,
    /// The directories to go into next.
    deeper: Vec<PathBuf>,
}

/// Visits each entry with its depth, and goes into a directory if `visit` says so.
///
/// It takes one level at a time, so that all cores can share a level that has many directories.
pub fn walk(
    base: &Path,
    deepest: usize,
    visit: impl Fn(&Entry<'_>, usize, &mut Found) -> bool + Sync,
) -> Result<Walked> {
    let seen = AtomicUsize::new(0);
    let list = |dirs: &[PathBuf], depth: usize| {
        let mut part = Walked::default();
        for dir in dirs.iter().take_while(|_| seen.load(Relaxed) <= MAX_ENTRIES) {
            let mut count = 0;
            let listed = for_each_entry(dir, |entry| {
                count += 1;
                if visit(entry, depth, &mut part.found) && depth < deepest && entry.is_dir {
                    let is_wanted = |path: &PathBuf| !SKIPPED.iter().any(|it| path.ends_with(it));
                    part.deeper.extend(Some(entry.path()).filter(is_wanted));
                }
            });
            if listed.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
                part.unlisted.push(dir.clone());
            }
            seen.fetch_add(count, Relaxed);
        }
        part
    };
    let (mut all, mut depth) = (Walked { deeper: vec![base.to_owned()], ..Walked::default() }, 0);
    while !all.deeper.is_empty() {
        depth += 1;
        for part in in_runs(&std::mem::take(&mut all.deeper), |dirs| list(dirs, depth)) {
            all.found.extend(part.found);
            all.unlisted.extend(part.unlisted);
            all.deeper.extend(part.deeper);
        }
    }
    if seen.into_inner() > MAX_ENTRIES {
        let message = format!(
            "a denied path has the sandbox search {}, past its limit of {MAX_ENTRIES} files",
            base.display()
        );
        return Err(Error::invalid(message).hint("start the pattern in a smaller directory"));
    }
    Ok(all)
}

/// Calls `visit` for each entry of a directory. It reads the names where the kernel puts them,
/// since the standard library's two copies of each would take a third of a walk's time.
#[cfg(target_os = "linux")]
fn for_each_entry(dir: &Path, mut visit: impl FnMut(&Entry<'_>)) -> io::Result<()> {
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::{FileType, Mode, OFlags, RawDir, open};

    let opened = open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [std::mem::MaybeUninit::uninit(); 16 * 1024];
    let mut entries = RawDir::new(opened, &mut buffer);
    while let Some(entry) = entries.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let is_dir = match entry.file_type() {
            // Some file systems do not list the types.
            FileType::Unknown => dir.join(name).symlink_metadata().is_ok_and(|it| it.is_dir()),
            kind => kind.is_dir(),
        };
        visit(&Entry { dir, name, inode: entry.ino(), is_dir });
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn for_each_entry(dir: &Path, mut visit: impl FnMut(&Entry<'_>)) -> io::Result<()> {
    use std::os::unix::fs::DirEntryExt;

    for entry in dir.read_dir()?.flatten() {
        let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
        visit(&Entry { dir, name: &entry.file_name(), inode: entry.ino(), is_dir });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::confinement::Access;

    #[test]
    fn a_level_that_threads_share_loses_no_match() {
        let root = tempfile::tempdir().unwrap();
        let files = (0..300).map(|number| root.path().join(format!("{number:03}/deep/.env")));
        let files: Vec<_> = files.collect();
        files.iter().for_each(|file| crate::base::files::write_atomic(file, "").unwrap());
        let walked = walk(root.path(), usize::MAX, |entry, depth, found| {
            found.extend((depth == 3).then(|| (entry.path(), Access::Denied)));
            true
        });
        let mut found: Vec<_> = walked.unwrap().found.into_iter().map(|it| it.0).collect();
        found.sort();
        assert_eq!(found, files);
    }

    #[test]
    fn a_large_directory_is_listed_whole_and_no_link_is_followed() {
        let root = tempfile::tempdir().unwrap();
        let mut names = Vec::from_iter((0..500).map(|number| format!("{number:0200}")));
        names.iter().for_each(|name| std::fs::write(root.path().join(name), "").unwrap());
        std::os::unix::fs::symlink(".", root.path().join("loop")).unwrap();
        names.push("loop".to_owned());
        let walked = walk(root.path(), usize::MAX, |entry, _, found| {
            found.push((entry.name.into(), Access::Denied));
            true
        });
        let mut found: Vec<_> = walked.unwrap().found.into_iter().map(|it| it.0).collect();
        found.sort();
        assert_eq!(found, Vec::from_iter(names.into_iter().map(PathBuf::from)));
    }
}

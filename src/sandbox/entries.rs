//! Lists one directory.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

/// One name in a directory.
pub struct Entry<'a> {
    pub dir: &'a Path,
    pub name: &'a OsStr,
    pub inode: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Dir,
    Link,
    Other,
}

impl From<std::fs::FileType> for Kind {
    fn from(kind: std::fs::FileType) -> Self {
        match (kind.is_dir(), kind.is_symlink()) {
            (true, _) => Self::Dir,
            (_, true) => Self::Link,
            _ => Self::Other,
        }
    }
}

impl Entry<'_> {
    pub fn path(&self) -> PathBuf {
        self.dir.join(self.name)
    }
}

/// Calls `visit` for each entry of a directory. It reads the names where the kernel puts them,
/// since the standard library's two copies of each slow a walk down.
#[cfg(target_os = "linux")]
pub fn for_each_entry(dir: &Path, mut visit: impl FnMut(&Entry<'_>)) -> io::Result<()> {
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
        let kind = match entry.file_type() {
            FileType::Directory => Kind::Dir,
            FileType::Symlink => Kind::Link,
            // Some file systems do not list the types.
            FileType::Unknown => {
                dir.join(name).symlink_metadata().map_or(Kind::Other, |it| it.file_type().into())
            }
            _ => Kind::Other,
        };
        visit(&Entry { dir, name, inode: entry.ino(), kind });
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn for_each_entry(dir: &Path, mut visit: impl FnMut(&Entry<'_>)) -> io::Result<()> {
    use std::os::unix::fs::DirEntryExt;

    for entry in dir.read_dir()?.flatten() {
        let kind = entry.file_type().map_or(Kind::Other, Kind::from);
        visit(&Entry { dir, name: &entry.file_name(), inode: entry.ino(), kind });
    }
    Ok(())
}

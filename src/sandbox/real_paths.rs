//! Follows the links in a path, since a mount or a rule of the kernel is about the real one.

use std::path::{Path, PathBuf};

/// Returns the path with its links followed, or `None` if there is nothing there.
pub fn existing(path: &Path) -> Option<PathBuf> {
    // Most paths have no link, which one question to the kernel shows. Resolving them would ask one
    // for each of their names, and a launch has a hundred paths.
    #[cfg(target_os = "linux")]
    if path.is_absolute() && path.iter().all(|name| name != "..") {
        use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(_) => return Some(path.components().collect()),
            Err(rustix::io::Errno::NOENT) => return None,
            Err(_) => {}
        }
    }
    path.canonicalize().ok()
}

/// Returns the path with its links followed, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let real =
        path.ancestors().find_map(|dir| Some(existing(dir)?.join(path.strip_prefix(dir).ok()?)));
    real.as_deref().unwrap_or(path).components().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_what_the_c_library_gives() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        crate::base::files::write_atomic(&root.join("a/b/file"), "").unwrap();
        for (link, target) in [("link", "a/b"), ("dangling", "gone"), ("loop", "loop")] {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        let names = ["a", "b", "file", "link", "dangling", "loop", "gone", ".", "..", ""];
        for first in names {
            for rest in names.iter().flat_map(|one| names.map(|other| format!("{one}/{other}"))) {
                let path = PathBuf::from(format!("{}/{first}/{rest}", root.display()));
                let [ours, theirs] = [existing(&path), path.canonicalize().ok()];
                assert_eq!(ours.map(PathBuf::into_os_string), theirs.map(Into::into), "{path:?}");
            }
        }
    }
}

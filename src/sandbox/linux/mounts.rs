//! Makes a new mount namespace show what a confinement describes: everything read-only, and over
//! that one mount for each path, the outer ones first.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    move_mount, open_tree,
};

use super::{blanks, checked, layers};
use crate::sandbox::confinement::{Access, Confinement};
use crate::sandbox::{SessionDir, credentials};

/// What is mounted at a path.
pub enum Mount {
    /// The path mounted on itself, so that it cannot be renamed.
    Pin,
    /// The file that a link leads to, read-only, in place of the link.
    Target(PathBuf),
    /// The path mounted on itself, read-only.
    Freeze,
    /// What was at the path before any of these mounts, which an outer one will have hidden or made
    /// read-only.
    Original { is_writable: bool },
    /// The original under a layer that takes the session's writes.
    Layer,
    /// An empty directory.
    Dir { mode: u32, is_writable: bool },
    /// A read-only file with this content, and the mode of the one that it stands for.
    File { content: Vec<u8>, mode: u32 },
}

pub type Mounts = BTreeMap<PathBuf, Mount>;

/// Mounts everything, and gives the caches whose layer the file system did not allow.
pub fn arrange(confinement: &Confinement, session: &SessionDir) -> io::Result<Vec<PathBuf>> {
    let cwd = std::env::current_dir()?;
    let (mounts, links) = choose(confinement);
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;

    let of_kind = |is_wanted: fn(&Mount) -> bool| {
        mounts.iter().filter(move |(_, mount)| is_wanted(mount)).map(|(path, _)| path)
    };
    let caches: Vec<_> = of_kind(|it| matches!(it, Mount::Layer)).collect();
    // Remember whether each is a directory, to make a mount point where a cover hides the real one.
    let (mut originals, mut failed_layers) = (BTreeMap::new(), Vec::new());
    for path in of_kind(|it| matches!(it, Mount::Original { .. })) {
        let tree = copy_of(CWD, path).map_err(|error| at(path, error))?;
        originals.insert(path, (tree, path.is_dir()));
    }
    // These come after the originals, so that none of those has a copy of the whole shared layer.
    for (layer, cache) in layers::make(&caches, session)?.into_iter().zip(caches) {
        match layer {
            Some(tree) => drop(originals.insert(cache, (tree, cache.is_dir()))),
            None => failed_layers.push(cache.clone()),
        }
    }
    // Mount each link on itself, so that it cannot be replaced. The writable originals will hide
    // these mounts, and must: bubblewrap, as Codex starts it, fails on one that it can see.
    for link in links {
        copy_of(CWD, link)
            .and_then(|it| attach(&it, link, false, false))
            .map_err(|e| at(link, e))?;
    }
    set_read_only(File::open("/")?.as_fd(), true, true)?;
    // Keep `/proc` writable, since a nested sandbox must write its user map there. Not for root,
    // who could then change the kernel's settings too.
    if !rustix::process::geteuid().is_root() {
        set_read_only(File::open("/proc")?.as_fd(), false, false)?;
    }
    // The files that cover others are made here. It hides the shared layer, and a later mount
    // hides this one.
    mount("tmpfs", session.path(), "tmpfs", MountFlags::empty(), c"mode=700")?;
    let workshop = File::open(session.path())?;

    let mut to_freeze = Vec::new();
    for (index, (path, wanted)) in mounts.iter().enumerate() {
        let mut place = || {
            let (tree, is_dir) = match (wanted, originals.remove(path)) {
                (_, Some(original)) => original,
                (Mount::File { content, mode }, _) => {
                    (new_file(&workshop, &index.to_string(), content, *mode)?, false)
                }
                (Mount::Dir { mode, is_writable }, _) => {
                    let options = CString::new(format!("mode={mode:o}"))?;
                    mount("tmpfs", path, "tmpfs", MountFlags::NOSUID, options.as_c_str())?;
                    to_freeze.extend((!is_writable).then_some(path));
                    return Ok(());
                }
                (Mount::Target(file), _) => (copy_of(CWD, file)?, false),
                _ => (copy_of(CWD, path)?, true),
            };
            if matches!(
                wanted,
                Mount::Freeze
                    | Mount::Target(_)
                    | Mount::File { .. }
                    | Mount::Original { is_writable: false }
            ) {
                set_read_only(tree.as_fd(), true, true)?;
            }
            let around = path.ancestors().skip(1).find_map(|dir| mounts.get(dir));
            attach(&tree, path, is_dir, matches!(around, Some(Mount::Dir { .. })))
        };
        match place() {
            // It was removed since the plan was made, as a socket often is.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            placed => placed.map_err(|error| at(path, error))?,
        }
    }
    // Make the covers read-only last, since mount points had to be created in them first.
    for path in to_freeze {
        set_read_only(File::open(path)?.as_fd(), true, false).map_err(|error| at(path, error))?;
    }
    // Enter the working directory again, because the process still has the one below the new
    // mounts.
    std::env::set_current_dir(&cwd).map_err(|error| at(&cwd, error))?;
    Ok(failed_layers)
}

/// Chooses the mount for each path, and lists the links that must be kept in place.
fn choose(confinement: &Confinement) -> (Mounts, Vec<&Path>) {
    let mut mounts = Mounts::new();
    for (path, access) in &confinement.paths {
        let Ok(kind) = path.metadata().map(|found| found.file_type()) else { continue };
        let dir = |mode, is_writable| Mount::Dir { mode, is_writable };
        let mount = match (access, confinement.access_around(path)) {
            (Access::Write, _) => Mount::Original { is_writable: true },
            (Access::Private, _) => Mount::Layer,
            (Access::ReadOnly, Access::Write) => Mount::Freeze,
            (Access::ReadOnly, _) => Mount::Original { is_writable: false },
            (Access::Unreachable, _) if kind.is_dir() => dir(0o700, true),
            (Access::Hidden, _) if kind.is_dir() => dir(0o700, false),
            // Make it unlistable rather than empty, or git would take its files for deleted.
            _ if kind.is_dir() && confinement.below(path).next().is_none() => dir(0, false),
            _ if kind.is_dir() => dir(0o100, false),
            _ if kind.is_socket() => Mount::File { content: Vec::new(), mode: 0 },
            (Access::Hidden, _) => {
                Mount::File { content: credentials::public_part(path).into(), mode: 0o400 }
            }
            // Make it empty rather than unreadable, since programs that load `.env` by themselves
            // fail if they cannot read it.
            _ => Mount::File { content: Vec::new(), mode: 0o400 },
        };
        mounts.insert(path.clone(), mount);
    }
    blanks::keep_out_of_git(confinement, &mut mounts);
    let mut links = Vec::new();
    for path in confinement.pinned() {
        if !confinement.links.contains(path) {
            mounts.entry(path.to_owned()).or_insert(Mount::Pin);
        } else if let Some(file) = linked_settings(confinement, path) {
            mounts.insert(path.to_owned(), Mount::Target(file));
        } else {
            links.push(path);
        }
    }
    (mounts, links)
}

/// Returns the file behind a link among the harness's own settings. Mounting it over the link holds
/// even against a session that makes its own mount namespace, which a hidden mount does not.
fn linked_settings(confinement: &Confinement, link: &Path) -> Option<PathBuf> {
    let is_in_state = confinement.needed_dirs.iter().any(|dir| link.starts_with(dir));
    let file = link.canonicalize().ok()?;
    (is_in_state && file.is_file() && !confinement.access(&file).is_covered()).then_some(file)
}

/// Copies the mounts at and below a path, and attaches them nowhere. A link is not followed.
pub fn copy_of(dir: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    Ok(open_tree(dir, path, flags)?)
}

/// Mounts a tree. In a cover, which starts out empty, it first makes the mount point.
pub fn attach(tree: &OwnedFd, path: &Path, is_dir: bool, is_in_cover: bool) -> io::Result<()> {
    let attach = || move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH);
    match attach() {
        Err(rustix::io::Errno::NOENT) if is_in_cover => {}
        attached => return Ok(attached?),
    }
    std::fs::create_dir_all(if is_dir { path } else { path.parent().unwrap_or(path) })?;
    if !is_dir {
        File::create_new(path)?;
    }
    Ok(attach()?)
}

fn new_file(workshop: &File, name: &str, content: &[u8], mode: u32) -> io::Result<OwnedFd> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC;
    File::from(rustix::fs::openat(workshop, name, flags, Mode::from_raw_mode(mode))?)
        .write_all(content)?;
    copy_of(workshop, name.as_ref())
}

fn set_read_only(tree: BorrowedFd<'_>, is_read_only: bool, is_recursive: bool) -> io::Result<()> {
    let flag = libc::MOUNT_ATTR_RDONLY;
    let (attr_set, attr_clr) = if is_read_only { (flag, 0) } else { (0, flag) };
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | if is_recursive { libc::AT_RECURSIVE } else { 0 };
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&change));
    // SAFETY: the descriptor is open, the path ends in NUL, and `change` has `size` bytes.
    checked(unsafe {
        libc::syscall(call, tree.as_raw_fd(), c"".as_ptr(), flags, &raw const change, size)
    })
    .map(drop)
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

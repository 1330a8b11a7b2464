//! Manages the shims, which are links that carry a harness's name and lead to a copy of umbel.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::binary::running_program;
use super::shim_copy::{self, ShimCopy};
use super::{Binary, find_program, own_path, path_entries};
use crate::adapters;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::log::debug;
use crate::base::paths::Paths;
use crate::harness::Harness;

pub fn path_of(harness: &dyn Harness, paths: &Paths) -> PathBuf {
    paths.shims().join(harness.profile().binary)
}

/// Returns the harness whose shim this process was started as.
pub fn invoked_as(program: &Path) -> Option<&'static dyn Harness> {
    adapters::with_binary(program.file_name()?)
}

/// Reports whether a harness's shim leads to this umbel, directly or by way of a copy.
pub fn is_current(harness: &dyn Harness, paths: &Paths) -> bool {
    let real = |path: PathBuf| path.canonicalize().ok();
    let reached = real(path_of(harness, paths)).and_then(|target| match ShimCopy::at(&target) {
        Some(copy) => copy.installed().and_then(real),
        None => Some(target),
    });
    reached.is_some() && reached == own_path().ok().and_then(real)
}

/// Returns the program that a shell finds instead of a harness's shim, if there is one.
pub fn shadowing_program(harness: &dyn Harness, paths: &Paths) -> Option<PathBuf> {
    let shim = path_of(harness, paths).canonicalize().ok();
    find_program(harness.profile().binary, paths).filter(|first| first.canonicalize().ok() != shim)
}

/// Reports whether typing the harness's name starts this umbel.
pub fn is_reached(harness: &dyn Harness, paths: &Paths) -> bool {
    is_current(harness, paths) && is_on_path(paths) && shadowing_program(harness, paths).is_none()
}

/// Lists the harnesses whose real program is on PATH.
pub fn installed(paths: &Paths) -> Vec<(&'static dyn Harness, Binary)> {
    let found = |harness: &&'static dyn Harness| {
        Some((*harness, Binary::find(harness.profile(), &[], paths).ok()?))
    };
    adapters::ALL.iter().filter_map(found).collect()
}

/// Lists the harnesses that should have a shim.
pub fn wanted(paths: &Paths) -> Vec<&'static dyn Harness> {
    let is_wanted = |harness: &&dyn Harness| {
        harness.profile().always_shimmed || Binary::find(harness.profile(), &[], paths).is_ok()
    };
    adapters::ALL.iter().copied().filter(is_wanted).collect()
}

/// Adds the missing shims, or with `force` all of them, and returns their paths. It fails if there
/// is nothing to add.
pub fn install(force: bool, paths: &Paths) -> Result<Vec<PathBuf>> {
    let wanted = wanted(paths);
    let (present, missing): (Vec<_>, Vec<_>) =
        wanted.into_iter().partition(|harness| !force && path_of(*harness, paths).exists());
    let foreign = present.iter().find(|harness| !is_current(**harness, paths));
    if let Some(harness) = foreign.or(present.first().filter(|_| missing.is_empty())) {
        return Err(Error::conflict(format!(
            "{} already exists",
            paths.abbreviate(&path_of(*harness, paths))
        ))
        .hint("pass --force to replace the shims"));
    }
    let links: Vec<_> = missing.into_iter().map(|harness| path_of(harness, paths)).collect();
    link_all(&links, paths)?;
    Ok(links)
}

/// Points the shims that lead to this umbel at a fresh copy of it. It adds none.
pub fn refresh(paths: &Paths) -> Result<()> {
    let ours = adapters::ALL.iter().filter(|harness| is_current(**harness, paths));
    let links: Vec<_> = ours.map(|harness| path_of(*harness, paths)).collect();
    if links.is_empty() { Ok(()) } else { link_all(&links, paths) }
}

fn link_all(links: &[PathBuf], paths: &Paths) -> Result<()> {
    let copy = ShimCopy::make(own_path()?, paths)?.program();
    links.iter().try_for_each(|link| files::link_atomic(link, &copy))?;
    shim_copy::remove_unused(&present(paths), paths)
}

fn present(paths: &Paths) -> Vec<PathBuf> {
    let links = adapters::ALL.iter().map(|harness| path_of(*harness, paths));
    links.filter(|link| link.symlink_metadata().is_ok()).collect()
}

/// Makes sure that the installed umbel does this launch, and not a copy from before an upgrade.
///
/// If this process is such a copy, it becomes the installed one, and returns only with an error.
pub fn follow_upgrade(harness: &dyn Harness, args: &[OsString], paths: &Paths) -> Result<()> {
    let Some(copy) = ShimCopy::at(&running_program()?) else {
        // Shims that an earlier release installed link straight to the program.
        refresh(paths).unwrap_or_else(|error| debug!("the shims stay as they are: {error}"));
        return Ok(());
    };
    if copy.is_up_to_date() {
        return Ok(());
    }
    let umbel = copy.installed().ok_or_else(|| copy.orphaned(paths))?;
    debug!("umbel has changed, so {} takes over", umbel.display());
    // If this fails, the next launch comes this way again, which is only slower.
    let _ = Command::new(&umbel).args(["shim", "refresh"]).output();
    let cause =
        Command::new(&umbel).args(["run", "--", harness.profile().binary]).args(args).exec();
    Err(Error::failed(format!("cannot start {}: {cause}", umbel.display())))
}

pub fn uninstall(paths: &Paths) -> Result<Vec<PathBuf>> {
    let present = present(paths);
    present.iter().try_for_each(|link| files::remove(link))?;
    files::remove(&paths.shim_copies())?;
    Ok(present)
}

pub fn is_on_path(paths: &Paths) -> bool {
    let shims = paths.shims().canonicalize().ok();
    shims.is_some() && path_entries().iter().any(|dir| dir.canonicalize().ok() == shims)
}

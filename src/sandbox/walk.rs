//! Goes through a tree of directories, on all cores.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::entries::{Entry, Kind, for_each_entry};
use super::real_paths::existing;
use super::search::Found;
use crate::base::error::{Error, Result};
use crate::base::parallel::in_runs;

/// The most files and directories that one walk looks through.
const MAX_ENTRIES: usize = 2_000_000;
/// The most that it looks through behind one link, which may lead to a dataset or a build's output.
pub const MAX_LINKED_ENTRIES: usize = 100_000;
/// The directories that are not entered, because no rule could mean a file in them.
const SKIPPED: [&str; 4] = ["/proc", "/sys", "/dev", ".git/objects"];

/// Looks at an entry and its depth, and says whether to go into it.
type Visitor<'a> = &'a (dyn Fn(&Entry<'_>, usize, &mut Found) -> bool + Sync);

/// What a walk, or a part of one, has come across.
#[derive(Default)]
pub struct Walked {
    pub found: Found,
    /// The directories that it was not allowed to look into.
    pub unlisted: Vec<PathBuf>,
    /// The links behind which it gave up, at [`MAX_LINKED_ENTRIES`].
    pub unfinished: Vec<PathBuf>,
    /// The directories to go into next.
    deeper: Vec<PathBuf>,
    /// The links that it has not followed, each with its depth.
    links: Vec<(PathBuf, usize)>,
    entries: usize,
}

impl Walked {
    fn add(&mut self, part: Self) {
        self.found.extend(part.found);
        self.unlisted.extend(part.unlisted);
        self.deeper.extend(part.deeper);
        self.links.extend(part.links);
        self.entries += part.entries;
    }

    /// Drops the links whose text shows that they stay below where the walk started, which spares
    /// resolving each of the thousands that pnpm makes.
    fn keep_outward_links(&mut self, start_depth: usize) {
        self.links.retain(|(link, depth)| {
            let Ok(target) = link.read_link() else { return false };
            let climbed = target.components().take_while(|it| *it == Component::ParentDir).count();
            let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            start_depth + climbed >= *depth || !target.components().skip(climbed).all(is_plain)
        });
    }
}

/// Visits each entry below a directory. It follows no link.
pub fn walk(base: &Path, deepest: usize, visit: Visitor<'_>) -> Result<Walked> {
    let walked = walk_from((base, 0), deepest, MAX_ENTRIES, visit);
    if walked.entries > MAX_ENTRIES {
        let message = format!(
            "a denied path has the sandbox search {}, past its limit of {MAX_ENTRIES} files",
            base.display()
        );
        return Err(Error::invalid(message).hint("start the pattern in a smaller directory"));
    }
    Ok(walked)
}

/// Does what [`walk`] does, and goes on into each directory elsewhere that a link leads to, as if it
/// were in the link's place. That directory must be the user's own, and must not lie above `base`.
pub fn walk_through_links(base: &Path, deepest: usize, visit: Visitor<'_>) -> Result<Walked> {
    let mut all = walk(base, deepest, visit)?;
    all.keep_outward_links(0);
    // A pattern may tell two links to one directory apart by their names.
    let mut followed = HashSet::new();
    let user = rustix::process::getuid().as_raw();
    while let Some((link, depth)) = all.links.pop() {
        let is_own_dir = link.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user);
        let Some(real) = is_own_dir.then(|| existing(&link)).flatten() else { continue };
        if base.starts_with(&real)
            || real.starts_with(base)
            || SKIPPED.iter().any(|dir| real.starts_with(dir))
            || !followed.insert((real, link.file_name().map(OsStr::to_owned)))
        {
            continue;
        }
        let limit = MAX_LINKED_ENTRIES.min(MAX_ENTRIES.saturating_sub(all.entries));
        let mut behind = walk_from((&link, depth), deepest, limit, visit);
        behind.keep_outward_links(depth);
        all.unfinished.extend((behind.entries > limit).then_some(link));
        all.add(behind);
    }
    Ok(all)
}

/// Walks from a directory of a given depth, and stops soon after `limit` entries.
///
/// It takes one level at a time, so that all cores can share a level that has many directories.
fn walk_from(
    (start, mut depth): (&Path, usize),
    deepest: usize,
    limit: usize,
    visit: Visitor<'_>,
) -> Walked {
    let seen = AtomicUsize::new(0);
    let list = |dirs: &[PathBuf], depth: usize| {
        let mut part = Walked::default();
        for dir in dirs.iter().take_while(|_| seen.load(Relaxed) <= limit) {
            let mut count = 0;
            let listed = for_each_entry(dir, |entry| {
                count += 1;
                if !visit(entry, depth, &mut part.found) || depth >= deepest {
                    return;
                }
                let is_wanted = |path: &PathBuf| !SKIPPED.iter().any(|it| path.ends_with(it));
                match entry.kind {
                    Kind::Dir => part.deeper.extend(Some(entry.path()).filter(is_wanted)),
                    Kind::Link => part.links.push((entry.path(), depth)),
                    Kind::Other => {}
                }
            });
            if listed.is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
                part.unlisted.push(dir.clone());
            }
            seen.fetch_add(count, Relaxed);
        }
        part
    };
    let mut all = Walked { deeper: vec![start.to_owned()], ..Walked::default() };
    while !all.deeper.is_empty() {
        depth += 1;
        let level = std::mem::take(&mut all.deeper);
        in_runs(&level, |dirs| list(dirs, depth)).into_iter().for_each(|part| all.add(part));
    }
    Walked { entries: seen.into_inner(), ..all }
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
        let walked = walk(root.path(), usize::MAX, &|entry, depth, found| {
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
        let walked = walk(root.path(), usize::MAX, &|entry, _, found| {
            found.push((entry.name.into(), Access::Denied));
            true
        });
        let mut found: Vec<_> = walked.unwrap().found.into_iter().map(|it| it.0).collect();
        found.sort();
        assert_eq!(found, Vec::from_iter(names.into_iter().map(PathBuf::from)));
    }

    #[test]
    fn a_link_is_followed_only_to_a_directory_elsewhere_and_a_cycle_ends() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for file in ["base/a/x", "near/x", "far/deep/x", "beside/x"] {
            crate::base::files::write_atomic(&root.join(file), "").unwrap();
        }
        for (link, target) in [
            ("base/a/inside", "../a".into()),
            ("base/a/out", "../../near".into()),
            ("base/above", "..".into()),
            ("base/back", "../base/a".into()),
            ("base/file", "../beside/x".into()),
            ("base/gone", "../gone".into()),
            ("base/loop", "../base/loop".into()),
            ("near/on", root.join("far")),
            ("far/cycle", "../near".into()),
        ] {
            std::os::unix::fs::symlink::<PathBuf, _>(target, root.join(link)).unwrap();
        }
        let found = |deepest| {
            let walked = walk_through_links(&root.join("base"), deepest, &|entry, _, found| {
                found.extend((entry.name == "x").then(|| (entry.path(), Access::Denied)));
                true
            });
            Vec::from_iter(walked.unwrap().found.into_iter().map(|it| it.0))
        };
        let all = ["a/x", "a/out/x", "a/out/on/deep/x", "a/out/on/cycle/x"];
        let all = all.map(|file| root.join("base").join(file));
        assert_eq!(found(usize::MAX), all);
        assert_eq!(found(4), all[..2]);
    }
}

//! Finds what the denied patterns match, in one walk for all of them.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use super::confinement::Access;
use super::entries::Kind;
use super::hard_links;
use super::real_paths::real_path;
use super::walk::{Walked, walk_through_links};
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::harness::SandboxRecipe;
use crate::policy::{Anchors, PathRule};

/// The most matches allowed. Each becomes a mount, and the kernel limits those.
const MAX_MATCHES: usize = 10_000;

pub(super) type Found = Vec<(PathBuf, Access)>;

/// Holds the thread that looks for the paths which a recipe denies.
pub struct DeniedPaths(JoinHandle<Result<Denied>>);

/// Holds what the search has found.
#[derive(Default)]
pub(super) struct Denied {
    pub paths: Found,
    /// The patterns that are left for the mechanism to match.
    pub patterns: Vec<(PathBuf, String, Access)>,
    /// The links that lead to too many files for all to be searched, each with the access that a
    /// match behind it should have had.
    pub unfinished: Found,
}

impl DeniedPaths {
    /// Starts the search. It takes as long as the rest of a launch's planning, so start it early.
    pub fn look_for(recipe: &SandboxRecipe, project_root: &Path, paths: &Paths) -> Result<Self> {
        let anchors = Anchors {
            home: paths.home.clone(),
            project: project_root.to_owned(),
            launch: paths.cwd.clone(),
            cwd: paths.cwd.clone(),
        };
        let (unwritable, unreadable) = (recipe.unwritable.clone(), recipe.unreadable.clone());
        let find = move || {
            let unwritable = unwritable.iter().map(|pattern| (pattern, Access::ReadOnly));
            let unreadable = unreadable.iter().map(|pattern| (pattern, Access::Denied));
            let search = Search::new(&anchors, unwritable.chain(unreadable));
            // Seatbelt matches the patterns itself, at each access.
            match cfg!(target_os = "macos") {
                true => Ok(Denied { patterns: search.patterns(), ..search.literal_paths() }),
                false => search.run(),
            }
        };
        Ok(Self(std::thread::Builder::new().spawn(find)?))
    }

    pub(super) fn wait(self) -> Result<Denied> {
        self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

struct Search<'a> {
    anchors: &'a Anchors,
    /// The patterns that are plain paths.
    literal: Found,
    /// The others, under the directory in which their wildcards start.
    wanted: BTreeMap<PathBuf, Vec<Wanted<'a>>>,
}

struct Wanted<'a> {
    pattern: &'a PathRule,
    access: Access,
    glob: String,
    /// Text that the name of every match contains. Testing for it first spares most calls of the
    /// real matcher.
    clue: String,
    depth: usize,
}

impl<'a> Search<'a> {
    fn new(anchors: &'a Anchors, patterns: impl Iterator<Item = (&'a PathRule, Access)>) -> Self {
        let mut search = Self { anchors, literal: Vec::new(), wanted: BTreeMap::new() };
        for (pattern, access) in patterns {
            let (base, glob) = anchors.split(pattern);
            if glob.is_empty() {
                let is_excepted =
                    !pattern.exceptions.is_empty() && !anchors.may_match(pattern, &base);
                search.literal.extend((!is_excepted).then_some((base, access)));
                continue;
            }
            let depth = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
            let wanted = Wanted { pattern, access, clue: clue(&glob), glob, depth };
            search.wanted.entry(real_path(&base)).or_default().push(wanted);
        }
        search
    }

    fn patterns(&self) -> Vec<(PathBuf, String, Access)> {
        let all = self.wanted.iter().flat_map(|(base, all)| all.iter().map(move |it| (base, it)));
        all.map(|(base, wanted)| (base.clone(), wanted.glob.clone(), wanted.access)).collect()
    }

    fn literal_paths(&self) -> Denied {
        Denied { paths: self.literal.clone(), ..Denied::default() }
    }

    /// Finds every match that exists now, and each hard link in the project to a matching file.
    fn run(&self) -> Result<Denied> {
        let mut denied = self.literal_paths();
        for (base, wanted) in &self.wanted {
            let Walked { found, unlisted, unfinished, .. } = self.find_below(base, wanted)?;
            // Deny the user's own directories that could not be listed, since the session could
            // make one readable again.
            let user = rustix::process::getuid().as_raw();
            let is_own = |dir: &PathBuf| !dir.metadata().is_ok_and(|it| it.uid() != user);
            let own = unlisted.into_iter().filter(is_own).map(|dir| (dir, Access::Denied));
            denied.paths.extend(found.into_iter().chain(own));
            let hides = wanted.iter().any(|it| it.access == Access::Denied);
            let strictest = if hides { Access::Denied } else { Access::ReadOnly };
            denied.unfinished.extend(unfinished.into_iter().map(|link| (link, strictest)));
        }
        denied.paths.extend(hard_links::to_closed_files(&denied.paths, &self.anchors.project)?);
        if let Some((example, _)) = denied.paths.get(MAX_MATCHES) {
            let message = format!(
                "the denied paths match {} files, such as {}, and the sandbox's limit is {MAX_MATCHES}",
                denied.paths.len(),
                example.display()
            );
            return Err(Error::invalid(message).hint("deny the directories that hold them"));
        }
        Ok(denied)
    }

    fn find_below(&self, base: &Path, wanted: &[Wanted<'_>]) -> Result<Walked> {
        let deepest = wanted.iter().map(|it| it.depth).max().unwrap_or_default();
        walk_through_links(base, deepest, &|entry, depth, found| {
            let name = entry.name.to_string_lossy();
            let mut is_open = true;
            for it in wanted.iter().filter(|it| depth <= it.depth && name.contains(&it.clue)) {
                // A directory's mount takes in all that is in it, but not where its links lead.
                let is_implied = depth > 1
                    && entry.kind != Kind::Link
                    && self.anchors.covers(it.pattern, entry.dir);
                let path = entry.path();
                if !is_implied && self.anchors.covers(it.pattern, &path) {
                    found.push((path, it.access));
                    is_open &= it.access != Access::Denied;
                }
            }
            is_open
        })
    }
}

/// Returns the longest run of plain text in the last part of a glob.
fn clue(glob: &str) -> String {
    let name = glob.rsplit('/').next().unwrap_or_default();
    let before_any_class = name.split(['[', '\\']).next().unwrap_or_default();
    before_any_class.split(['*', '?']).max_by_key(|run| run.len()).unwrap_or_default().to_owned()
}

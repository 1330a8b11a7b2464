//! Finds the artifacts in any tree: plugins, marketplaces, `.claude/` set-ups, bare skill trees
//! and the pool's layout. Nothing is executed, and nothing outside the tree is read.

mod definitions;
mod gaps;
mod layouts;
mod leaves;
mod listings;
mod manifests;
mod markdown;
mod native;
mod repeats;
mod scanner;
mod scripts;
mod unread;
mod walk;

use std::path::{Path, PathBuf};

pub use self::native::{ConfigDir, Layout, Purpose};
pub use self::scanner::Scanner;
use super::marketplace::Listing;
use crate::artifact::{Kind, Located};
use crate::base::error::{Error, Result, Unreadable};
use crate::base::inputs::Inputs;

/// Names the directory in which `umbel pack` keeps what a plugin has no place for.
pub const PACK_DIR: &str = ".umbel";

pub struct Entry {
    /// The name by which a reference picks it. It is unique in its kind, and safe both in a
    /// reference and as a file name.
    pub leaf: String,
    pub located: Located,
    /// Every copy of it, if the source holds it several times, each under a leaf that names only
    /// that copy.
    pub copies: Vec<Entry>,
}

/// Records something that was seen and not indexed.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub path: PathBuf,
    /// The kind that it was meant to be. `None` means that it is no loss to a bundle, as with test
    /// fixtures.
    pub kind: Option<Kind>,
    pub cause: Error,
}

/// Lists the artifacts that a tree holds, and what in it was skipped.
pub struct Index {
    /// The canonical directory that was scanned.
    pub root: PathBuf,
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// The instruction files, if this is the user's own set-up. Its root is then a home, which is
    /// never searched for them.
    pub own_texts: Option<Vec<PathBuf>>,
    /// The plugins that the source's marketplaces list.
    pub listings: Vec<Listing>,
    /// The submodules whose files are absent. Each is among the skipped too.
    pub submodules: Vec<PathBuf>,
}

impl Index {
    /// Scans a tree. A broken artifact is skipped, and only exceeding one of the
    /// [`crate::base::limits`] fails the scan.
    pub fn scan(root: &Path, inputs: &Inputs) -> Result<Self> {
        let mut scanner = Scanner::new(root, inputs)?;
        scanner.everything()?;
        Ok(scanner.finish())
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.located.artifact.kind() == kind)
    }

    /// Finds an artifact by its leaf, or else by its directory's path, or else by a name that only
    /// it has.
    pub fn find(&self, kind: Kind, leaf: &str) -> Option<&Entry> {
        let at = |dir: PathBuf| {
            let is_at = |entry: &Entry| entry.located.dir.as_ref() == Some(&dir);
            self.of_kind(kind).find(|entry| is_at(entry) || entry.copies.iter().any(is_at))
        };
        let named = || {
            let mut named = self.of_kind(kind).filter(|entry| entry.located.name == leaf);
            named.next().filter(|_| named.next().is_none())
        };
        (self.of_kind(kind).find(|entry| entry.leaf == leaf))
            .or_else(|| {
                self.of_kind(kind).find(|it| it.copies.iter().any(|copy| copy.leaf == leaf))
            })
            .or_else(|| at(self.root.join(kind.plural()).join(leaf)))
            .or_else(|| at(self.root.join(leaf)).filter(|_| !leaf.is_empty()))
            .or_else(named)
    }

    /// Explains why an artifact is missing, if a file that was meant to be it was skipped.
    pub fn why_skipped(&self, kind: Kind, leaf: &str) -> Option<&Skipped> {
        self.skipped
            .iter()
            .find(|skipped| skipped.kind == Some(kind) && leaves::stem(kind, &skipped.path) == leaf)
    }
}

impl Skipped {
    /// Formats the path below `root`, with the line if there is one.
    pub fn place(&self, root: &Path) -> String {
        let path = self.path.strip_prefix(root).unwrap_or(&self.path);
        let path = if path.as_os_str().is_empty() { ".".as_ref() } else { path }.display();
        let line = self.cause.location.as_ref().map(|location| location.line());
        match line.or_else(|| self.unreadable()?.line) {
            Some(line) => format!("{path}:{line}"),
            None => path.to_string(),
        }
    }

    /// Returns the cause as it reads after [`Self::place`], which is without the path that an
    /// error from reading a file starts with.
    pub fn reason(&self) -> &str {
        self.unreadable().map_or(&self.cause.message, |file| &file.reason)
    }

    fn unreadable(&self) -> Option<&Unreadable> {
        self.cause.unreadable.as_deref().filter(|file| file.path == self.path)
    }
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Reports whether this is the top of a checkout in the store, which is named after its commit.
fn is_checkout(dir: &Path) -> bool {
    let name = name_of(dir);
    name.len() >= 40 && name.bytes().all(|b| b.is_ascii_hexdigit())
}

/// Returns a directory's name. A checkout is named after its commit, so it takes its repository's
/// name instead.
fn title_of(dir: &Path) -> String {
    let name = name_of(dir);
    match dir.parent().map(name_of).filter(|_| is_checkout(dir)) {
        Some(repository) => repository.strip_prefix("repo-").unwrap_or(&repository).to_owned(),
        None => name.into_owned(),
    }
}

//! Lists the files that are copied into a build along with an artifact.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;

use super::mentions::ParentPathLookout;
use crate::base::digest::Digest;
use crate::base::error::{Error, Exit, Result};
use crate::base::inputs::Inputs;
use crate::base::{files, limits};

/// Describes a regular file, with the hash of its contents.
#[derive(Clone, Debug)]
pub struct File {
    /// The file's path, relative to the tree.
    pub path: PathBuf,
    pub source: PathBuf,
    pub mode: u32,
    pub digest: Digest,
    /// Whether it may mention a `../` path. If not, nobody need read it again to look for one.
    pub may_climb: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub files: Vec<File>,
    pub skipped: Vec<LeftOut>,
}

/// Describes something in a tree that cannot be copied.
#[derive(Clone, Debug)]
pub struct LeftOut {
    pub path: PathBuf,
    reason: &'static str,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}, and was left out", self.path.display(), self.reason)
    }
}

/// Limits where a symbolic link may lead.
#[derive(Clone, Copy, Debug)]
pub enum Links<'a> {
    /// Links may lead anywhere. This is for the user's own files.
    Anywhere,
    /// Links must stay inside this canonical directory. This is for someone else's files.
    Within(&'a Path),
}

impl Links<'_> {
    /// Reports whether `path`, with its links resolved, is in an allowed place. Under `Within`, a
    /// dangling link and anything in `.git` is not.
    pub fn allows(self, path: &Path) -> bool {
        match self {
            Self::Anywhere => true,
            Self::Within(root) => path.canonicalize().is_ok_and(|real| {
                real.strip_prefix(root).is_ok_and(|inside| inside.iter().all(|name| name != ".git"))
            }),
        }
    }
}

impl File {
    pub fn read(source: &Path, path: PathBuf) -> Result<Self> {
        let (mut file, found) =
            files::open_with(source, limits::FILE_BYTES, OFlags::empty())?.ok_or_else(|| {
                Error { exit: Exit::NotFound, ..Error::unreadable(source, None, "gone") }
            })?;
        let mode = found.mode() & 0o777;
        let mut lookout = ParentPathLookout::default();
        let digest = Digest::of_copy(&mut file, &mut lookout)?;
        Ok(Self { path, source: source.to_owned(), mode, digest, may_climb: lookout.has_seen })
    }

    /// Copies the file, and fails if it has changed since it was hashed. The user may have approved
    /// those exact bytes.
    pub fn copy_to(&self, target: &mut impl std::io::Write) -> Result<()> {
        let copied = match files::open(&self.source, limits::FILE_BYTES)? {
            Some(mut file) => Some(Digest::of_copy(&mut file, target)?),
            None => None,
        };
        if copied == Some(self.digest) {
            return Ok(());
        }
        let message = format!("{} changed while umbel was reading it", self.source.display());
        Err(Error::failed(message).hint("run the command again"))
    }
}

impl Tree {
    /// Lists and hashes every file below `dir`, following links, except `.git` and the paths in
    /// `excluded`.
    pub fn read(
        dir: &Path,
        excluded: &[PathBuf],
        links: Links<'_>,
        inputs: &Inputs,
    ) -> Result<Self> {
        let mut walk = Walk {
            root: dir,
            excluded,
            links,
            inputs,
            ancestors: Vec::new(),
            found: Vec::new(),
            skipped: Vec::new(),
            entries: 0,
            bytes: 0,
        };
        walk.visit(dir)?;
        // Reading comes last, so that a tree past a limit is refused quickly.
        let files = walk.found.iter().map(|source| {
            File::read(source, source.strip_prefix(dir).unwrap_or(source).to_owned())
        });
        Ok(Self { files: files.collect::<Result<_>>()?, skipped: walk.skipped })
    }
}

/// Holds the state of a walk through a tree. It does not use `walkdir`, because each directory must
/// be stamped before it is listed, and each link checked before it is followed.
struct Walk<'a> {
    root: &'a Path,
    excluded: &'a [PathBuf],
    links: Links<'a>,
    inputs: &'a Inputs,
    ancestors: Vec<(u64, u64)>,
    found: Vec<PathBuf>,
    skipped: Vec<LeftOut>,
    entries: usize,
    bytes: u64,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path) -> Result<()> {
        self.entries += 1;
        if self.entries > limits::TREE_ENTRIES {
            return Err(self.past_limit(&format!("{} files", limits::TREE_ENTRIES)));
        }
        let is_vetted =
            matches!(self.links, Links::Anywhere) || (path != self.root && !path.is_symlink());
        let reason = match self.inputs.metadata(path) {
            None => "is a link that leads nowhere",
            Some(_) if !is_vetted && !self.links.allows(path) => "is a link that leaves its source",
            Some(found) if found.is_file() => return self.add_file(path, &found),
            Some(found) if !found.is_dir() => "is not a regular file",
            Some(found) if self.ancestors.contains(&(found.dev(), found.ino())) => {
                "is a link to a directory above it"
            }
            Some(found) => return self.descend(path, &found),
        };
        self.skipped.push(LeftOut { path: path.to_owned(), reason });
        Ok(())
    }

    fn add_file(&mut self, path: &Path, found: &Metadata) -> Result<()> {
        files::check_size(path, found.len(), limits::FILE_BYTES)?;
        self.bytes += found.len();
        if self.bytes > limits::TREE_BYTES {
            return Err(self.past_limit(&limits::size(limits::TREE_BYTES)));
        }
        self.found.push(path.to_owned());
        Ok(())
    }

    fn descend(&mut self, dir: &Path, found: &Metadata) -> Result<()> {
        if self.ancestors.len() > limits::TREE_DEPTH {
            return Err(self.past_limit(&format!("{} levels", limits::TREE_DEPTH)));
        }
        self.ancestors.push((found.dev(), found.ino()));
        for entry in Inputs::list_stamped(dir)? {
            if !entry.ends_with(".git") && !self.excluded.contains(&entry) {
                self.visit(&entry)?;
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    fn past_limit(&self, limit: &str) -> Error {
        Error::past_limit(format!("{} holds more than the limit of {limit}", self.root.display()))
            .hint("move what the agent does not need out of it")
    }
}

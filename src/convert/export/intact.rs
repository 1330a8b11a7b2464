//! Finds the files that are still just as the last export wrote them.
//!
//! That means reading and hashing each of them, so it is done on another thread while the bundle is
//! read.

use std::collections::HashMap;
use std::path::Path;

use super::Export;
use super::checkout::Checkout;
use super::manifest::{Manifest, Owned, digest};
use crate::base::parallel::both;
use crate::harness::Content;

/// Holds the unchanged files by path, each with its digest and whether it is a program.
#[derive(Default)]
pub struct Intact(HashMap<String, (String, bool)>);

impl Export {
    /// Finds the intact files while `work` runs, and gives both results.
    pub fn find_intact_during<T>(&self, work: impl FnOnce() -> T) -> (Intact, T) {
        let root = self.checkout.absolute("");
        // After a kill, the manifest does not say what the files are.
        match self.finished.as_ref().filter(|_| self.pending.is_none()) {
            Some(last) => both(|| Intact::find(&root, last), work),
            None => (Intact::default(), work()),
        }
    }
}

impl Intact {
    /// Looks through the whole files of a manifest. One that cannot be read is left out, so that the
    /// usual way of reading it gives the error.
    fn find(root: &Path, manifest: &Manifest) -> Self {
        let Ok(checkout) = Checkout::new(root) else { return Self::default() };
        let unchanged = manifest.files.iter().filter_map(|(path, owned)| {
            let Owned::File(recorded) = owned else { return None };
            let found = checkout.read_unless_linked(path)?;
            let is_same = digest(&found.bytes) == *recorded;
            is_same.then(|| (path.clone(), (recorded.clone(), found.is_program())))
        });
        Self(unchanged.collect())
    }

    /// Reports whether this is one of the files, and so has no link on its way.
    pub(super) fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Returns what umbel owns at a path, if the file there needs no change to be what is wanted.
    pub(super) fn as_wanted(&self, path: &str, wanted: &Content) -> Option<Owned> {
        let found = self.0.get(path)?;
        fingerprint(wanted).filter(|wanted| wanted == found).map(|(digest, _)| Owned::File(digest))
    }
}

/// Gives the digest of a file that is to be written, and whether it is a program.
pub fn fingerprint(content: &Content) -> Option<(String, bool)> {
    match content {
        Content::Text(text) => Some((digest(text), false)),
        Content::Copy(file) => Some((file.digest.short(), file.mode & 0o100 != 0)),
        Content::EmptyDir => None,
    }
}

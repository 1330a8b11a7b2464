//! Decides which bundles a launch stacks: the floor, the pinned bundle, and the person's own.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Catalog, Lookup, Manifest, Pin, Project, Scope, Tier};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::files;
use crate::source::Lock;

/// Holds one bundle of a stack. Its parents come with it.
pub struct Member {
    pub manifest: Arc<Manifest>,
    pub tier: Tier,
    /// A lock to use in place of the one beside the bundle's file.
    pub lock: Option<Lock>,
}

impl Member {
    pub fn pinned(manifest: Arc<Manifest>, lock: Option<Lock>) -> Self {
        Self { manifest, tier: Tier::Pinned, lock }
    }
}

impl Catalog {
    /// Returns the catalog in which a tier's bundles and their parents are looked up. The floor
    /// sees only the user's bundles, and a personal layer prefers them, so that a project cannot
    /// replace either by using its name.
    pub fn for_tier(&self, tier: Tier) -> Self {
        let mut listings = self.listings.clone();
        match tier {
            Tier::Floor => listings.retain(|listing| listing.scope == Scope::User),
            Tier::Local => listings.sort_by_key(|listing| listing.scope != Scope::User),
            Tier::Pinned | Tier::With => {}
        }
        Self { listings }
    }

    /// Returns the bundle of this name, as a member of a stack.
    pub fn member(&self, name: &str, tier: Tier) -> Result<Member> {
        Ok(Member { manifest: self.for_tier(tier).get(name)?, tier, lock: None })
    }
}

/// Locates the file that names a person's own layers for one repository and all of its worktrees.
/// It has the form of a pin, and lies in umbel's data directory.
pub struct LocalPin<'a>(pub Lookup<'a>);

impl LocalPin<'_> {
    pub fn read(&self) -> Result<Option<Pin>> {
        // Most people have no such layer, and their launches should not look for a repository.
        match self.0.inputs.is_dir(&self.dir()) {
            true => Pin::read(&self.path(), self.0.inputs),
            false => Ok(None),
        }
    }

    pub fn write(&self, name: &str) -> Result<()> {
        let owner = serde_json::Value::from(self.repository().to_string_lossy());
        files::write_private(&self.path(), format!("# The personal layer of {owner}\n{name}\n"))
    }

    /// Removes the file, and says whether there was one.
    pub fn remove(&self) -> Result<bool> {
        let (path, was_there) = (self.path(), self.path().exists());
        files::remove(&path).map(|()| was_there)
    }

    fn dir(&self) -> PathBuf {
        self.0.paths.data.join("layers")
    }

    fn path(&self) -> PathBuf {
        self.dir().join(Digest::of(self.repository().as_os_str().as_encoded_bytes()).to_string())
    }

    fn repository(&self) -> PathBuf {
        Project::repository(&self.0.project.top, self.0.paths, self.0.inputs)
    }
}

//! Changes a bundle file and its lock in memory, and then writes them as one.
//!
//! Two files cannot be renamed in one step. So the new lock is first written under a name that
//! holds the digest of the new bundle file, where [`read_lock`] finds it from the moment that the
//! bundle file is replaced. A kill at any point leaves the old pair or the new.

use std::cell::RefCell;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Catalog, Edit, Layer, Lookup, Manifest, Place, Scope, Tier, extends, source_of};
use crate::artifact::Links;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::inputs::Inputs;
use crate::base::parallel::in_parallel;
use crate::source::{Check, Checkout, Coordinate, Lock, Locked, Repository, Revision, Store};

#[derive(Clone)]
pub struct Draft {
    pub manifest: Arc<Manifest>,
    pub lock: Lock,
    /// What is on disk, unless the bundle is new.
    pub saved: Option<Saved>,
}

#[derive(Clone)]
pub struct Saved {
    pub manifest: Arc<Manifest>,
    pub lock: Option<Lock>,
}

/// Describes a dependency that the lock covers.
pub struct GitDep {
    pub alias: String,
    pub coordinate: String,
    pub repository: Repository,
}

/// Reads the lock that belongs to this text of the bundle file: a pending one if an edit was
/// interrupted, and otherwise the usual one.
pub fn read_lock(manifest: &Manifest, inputs: &Inputs) -> Result<Option<Lock>> {
    // The catalog has stamped the directory, which covers a pending lock.
    match Lock::read(&pending_lock(manifest), &Inputs::default())? {
        Some(lock) => Ok(Some(lock)),
        None => Lock::read(&manifest.lock_path(), inputs),
    }
}

impl Draft {
    pub fn open(manifest: Arc<Manifest>) -> Result<Self> {
        let lock = read_lock(&manifest, &Inputs::default())?;
        let saved = Saved { manifest: manifest.clone(), lock: lock.clone() };
        Ok(Self { manifest, lock: lock.unwrap_or_default(), saved: Some(saved) })
    }

    /// Starts a draft of a bundle that is not on disk yet.
    pub fn new(path: &Path, scope: Scope, text: &str) -> Result<Self> {
        let manifest = Arc::new(Manifest::parse(path, scope, text)?);
        Ok(Self { manifest, lock: Lock::default(), saved: None })
    }

    pub fn edit(&mut self, edit: Edit<'_>) -> Result<()> {
        self.manifest = Arc::new(edit.apply(&self.manifest)?);
        Ok(())
    }

    /// Drops a dependency with its lock entry and its references.
    pub fn remove_dep(&mut self, alias: &str) -> Result<()> {
        let manifest = self.manifest.clone();
        if let Some(parent) = manifest.parent_in(alias) {
            return Err(Error::invalid(format!("the bundle still extends `{}`", parent.text))
                .hint("take that out of `extends` first; its rules go with it")
                .at(parent.location.clone()));
        }
        for reference in manifest.instruction_references().filter(|it| source_of(it) == alias) {
            self.edit(Edit::RemoveInstructions(reference))?;
        }
        for (kind, reference) in manifest.references_to(alias) {
            self.edit(Edit::RemoveReference(kind, reference))?;
        }
        self.edit(Edit::RemoveDep(alias))?;
        self.lock.deps.retain(|key, _| source_of(key) != alias);
        Ok(())
    }

    pub fn git_deps(&self) -> Result<Vec<GitDep>> {
        let mut deps = Vec::new();
        for (alias, written) in &self.manifest.deps {
            if let Coordinate::Git(repository) = written.coordinate()? {
                deps.push(GitDep {
                    alias: alias.clone(),
                    coordinate: written.text.clone(),
                    repository,
                });
            }
        }
        Ok(deps)
    }

    /// Fails unless the lock covers exactly the git dependencies, as they are written.
    pub fn refuse_drift(&self) -> Result<()> {
        let (deps, lock_path) = (self.git_deps()?, self.manifest.lock_path());
        let stale = |problem: String| {
            let hint = format!("run `umbel install {}`, and commit the lock", self.manifest.name);
            Error::invalid(format!("{} is out of date: {problem}", lock_path.display())).hint(hint)
        };
        let is_unlocked = |dep: &&GitDep| self.lock.current(&dep.alias, &dep.coordinate).is_none();
        if let Some(dep) = deps.iter().find(is_unlocked) {
            let error = match self.lock.deps.get(&dep.alias) {
                Some(locked) => {
                    stale(format!("`{}` is locked as {}", dep.alias, locked.coordinate))
                }
                None => stale(format!("`{}` is not locked", dep.alias)),
            };
            return Err(error.at(self.manifest.deps[&dep.alias].location.clone()));
        }
        let is_needed = |key: &str| match key.split_once('/') {
            Some((alias, _)) => self.manifest.parent_in(alias).is_some(),
            None => deps.iter().any(|dep| dep.alias == key),
        };
        match self.lock.deps.keys().find(|key| !is_needed(key)) {
            Some(alias) => Err(stale(format!("`{alias}` is no longer a git dependency"))),
            None => Ok(()),
        }
    }

    /// Makes the lock cover exactly the git dependencies, those of inherited bundles included, and
    /// fetches them. An entry whose coordinate is unchanged stays, unless `advances` names its
    /// alias and it follows a branch.
    pub fn relock(
        &mut self,
        store: &Store,
        lookup: Lookup<'_>,
        advances: impl Fn(&str) -> bool + Sync,
    ) -> Result<()> {
        let (deps, old) = (self.git_deps()?, &self.lock);
        let checkouts = in_parallel(&deps, |dep| {
            let locked = old.current(&dep.alias, &dep.coordinate);
            check_out(store, &dep.repository, locked, advances(&dep.alias))
        });
        let mut lock = Lock::default();
        for (dep, checkout) in deps.into_iter().zip(checkouts) {
            let location = &self.manifest.deps[&dep.alias].location;
            let checkout = checkout.map_err(|error| error.at(location.clone()))?;
            lock.deps.insert(dep.alias, checkout.locked_as(&dep.coordinate));
        }
        self.lock = self.with_inherited(lock, store, lookup, advances)?;
        Ok(())
    }

    /// Adds to `lock` the dependencies of the bundles that this one extends from its dependencies.
    fn with_inherited(
        &self,
        lock: Lock,
        store: &Store,
        lookup: Lookup<'_>,
        advances: impl Fn(&str) -> bool,
    ) -> Result<Lock> {
        let lock = RefCell::new(lock);
        let place_of = |layer: &Layer, alias: &str| -> Result<Place> {
            let (written, key) = (&layer.deps[alias], layer.lock_key(alias));
            let Coordinate::Git(repository) = written.coordinate()? else {
                return Place::of_link(layer, alias, lookup);
            };
            let settled = lock.borrow().deps.get(&key).cloned();
            let checkout = match (settled, locked_upstream(layer, alias, lookup)?) {
                (Some(locked), _) => store.locked(&repository, &locked, Check::Recorded),
                (None, Some(locked)) => store.locked(&repository, &locked, Check::Repair),
                (None, None) => {
                    let locked = self.lock.current(&key, &written.text);
                    check_out(store, &repository, locked, advances(source_of(&key)))
                }
            };
            let checkout = checkout.map_err(|error| error.at(written.location.clone()))?;
            lock.borrow_mut().deps.insert(key, checkout.locked_as(&written.text));
            Ok(Place::checked_out(&repository, checkout))
        };
        let open = |layer: &Layer, alias: &str| {
            let place = place_of(layer, alias)?;
            let bundles = place.read(lookup.inputs, Catalog::of_source)?;
            Ok((place, bundles))
        };
        let own = Layer::local(self.manifest.clone(), Tier::Pinned);
        let layers = extends::layers(own, None, Some(&open))?;
        for layer in layers.iter().filter(|layer| layer.upstream.is_some()) {
            for alias in layer.deps.keys().filter(|alias| layer.uses(alias)) {
                place_of(layer, alias)?;
            }
        }
        Ok(lock.into_inner())
    }

    pub fn is_changed(&self) -> bool {
        self.saved.as_ref().is_none_or(|saved| {
            saved.manifest.text != self.manifest.text
                || saved.lock.clone().unwrap_or_default() != self.lock
        })
    }

    /// Writes what changed, unless someone else changed the files since they were read.
    pub fn write(&self, store: &Store) -> Result<()> {
        let (path, lock_path) = (&self.manifest.path, self.manifest.lock_path());
        let dir = path.parent().unwrap_or(Path::new("."));
        fs_err::create_dir_all(dir)?;
        let turn = fs_err::File::open(dir)?;
        // Not every file system locks a directory; the comparison below still catches most races.
        let _ = turn.file().lock();
        self.refuse_if_stale()?;

        let on_disk = Lock::read(&lock_path, &Inputs::default());
        let lock_is_stale = !on_disk.is_ok_and(|lock| lock.unwrap_or_default() == self.lock);
        if self.saved.as_ref().is_none_or(|saved| saved.manifest.text != self.manifest.text) {
            if lock_is_stale {
                files::write_atomic(&pending_lock(&self.manifest), self.lock.render())?;
            }
            files::write_atomic(path, encode_like(path, &self.manifest.text))?;
        }
        let pending = pending_lock(&self.manifest);
        if lock_is_stale {
            if pending.exists() {
                files::write_atomic(&pending, self.lock.render())?;
            }
            files::write_atomic(&lock_path, self.lock.render())?;
        }
        if !self.lock.deps.is_empty() {
            store.remember(&lock_path);
        }
        let prefix = pending_prefix(&self.manifest);
        let is_leftover = |file: &&PathBuf| {
            file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
        };
        Inputs::default()
            .list(dir)?
            .iter()
            .filter(is_leftover)
            .try_for_each(|file| files::remove(file))
    }

    fn refuse_if_stale(&self) -> Result<()> {
        let path = &self.manifest.path;
        let text = files::read_text(path)?;
        let Some(saved) = &self.saved else {
            let taken = Error::conflict(format!("bundle `{}` already exists", self.manifest.name));
            return text.map_or(Ok(()), |_| Err(taken.hint("choose another name")));
        };
        if text.as_ref() == Some(&saved.manifest.text)
            && read_lock(&saved.manifest, &Inputs::default())? == saved.lock
        {
            return Ok(());
        }
        let message = format!("{} or its lock changed while umbel was working", path.display());
        Err(Error::conflict(message).hint("nothing was written; run the command again"))
    }
}

/// Checks out the locked commit. It takes the newest one instead if nothing is locked, or if
/// `advances` is set and the dependency follows a branch.
fn check_out(
    store: &Store,
    repository: &Repository,
    locked: Option<&Locked>,
    advances: bool,
) -> Result<Checkout> {
    let Some(locked) = locked else { return store.fetch(repository) };
    if advances
        && let Revision::Branch(commit) = store.revision(repository)?
        && commit != locked.commit
    {
        return store.fetch_revision(repository, &Revision::Branch(commit));
    }
    store.locked(repository, locked, Check::Repair)
}

/// Finds the commit in the lock that a dependency's bundle came with, which its authors have tried.
fn locked_upstream(layer: &Layer, alias: &str, lookup: Lookup<'_>) -> Result<Option<Locked>> {
    let path = layer.lock_path();
    if !layer.upstream.as_ref().is_some_and(|place| Links::Within(&place.root).allows(&path)) {
        return Ok(None);
    }
    let lock = Lock::read(&path, lookup.inputs)?.unwrap_or_default();
    Ok(lock.current(alias, &layer.deps[alias].text).cloned())
}

fn pending_prefix(manifest: &Manifest) -> String {
    let name = manifest.path.file_name().unwrap_or_default().to_string_lossy();
    format!("{}{name}.", files::TEMPORARY_PREFIX)
}

fn pending_lock(manifest: &Manifest) -> PathBuf {
    let name = format!("{}{}", pending_prefix(manifest), Digest::of(&manifest.text).short());
    manifest.path.with_file_name(name)
}

/// Encodes `text` with the byte order mark and encoding that the file at `path` has.
fn encode_like(path: &Path, text: &str) -> Vec<u8> {
    let mut start = [0; 3];
    let _ = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    let marked = format!("\u{feff}{text}");
    match start {
        [0xef, 0xbb, 0xbf] => marked.into_bytes(),
        [0xff, 0xfe, _] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, _] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::paths::Paths;

    const OLD: &str = "---\nname: web\ndeps:\n  kit: github:oak/kit@v1\n---\n";

    fn lock_at(version: &str) -> String {
        let entry = serde_json::json!({
            "coordinate": format!("github:oak/kit@{version}"),
            "commit": "a".repeat(40),
            "contentHash": "b".repeat(64),
        });
        crate::document::pretty_json(&serde_json::json!({"version": 1, "deps": {"kit": entry}}))
    }

    fn open(path: &Path) -> Draft {
        let text = files::read_text(path).unwrap().unwrap();
        Draft::open(Arc::new(Manifest::parse(path, Scope::User, &text).unwrap())).unwrap()
    }

    #[test]
    fn every_step_of_a_write_reads_as_the_old_pair_or_the_new() {
        for (steps_done, version) in [(1, "v1"), (2, "v2"), (3, "v2")] {
            let root = tempfile::tempdir().unwrap();
            let (path, lock) = (root.path().join("b/web.md"), root.path().join("b/web.lock"));
            files::write_atomic(&path, OLD).unwrap();
            files::write_atomic(&lock, lock_at("v1")).unwrap();
            let new = Draft::new(&path, Scope::User, &OLD.replace("v1", "v2")).unwrap().manifest;
            let steps = [
                (pending_lock(&new), lock_at("v2")),
                (path.clone(), new.text.clone()),
                (lock.clone(), lock_at("v2")),
            ];
            for (file, text) in &steps[..steps_done] {
                files::write_atomic(file, text).unwrap();
            }

            let draft = open(&path);
            assert!(draft.manifest.text.contains(version));
            assert_eq!(draft.lock.render(), lock_at(version));

            draft.write(&Store::new(&Paths::below(root.path()), |_, _| {})).unwrap();
            assert_eq!(files::read_text(&lock).unwrap().unwrap(), lock_at(version));
            assert_eq!(Inputs::default().list(&root.path().join("b")).unwrap(), [lock, path]);
        }
    }

    #[test]
    fn a_write_never_replaces_a_change_that_it_did_not_see() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("web.md");
        files::write_atomic(&path, OLD).unwrap();
        let mut draft = open(&path);
        draft.remove_dep("kit").unwrap();
        files::write_atomic(&path, format!("{OLD}typed meanwhile")).unwrap();

        let error = draft.write(&Store::new(&Paths::below(root.path()), |_, _| {})).unwrap_err();
        assert_eq!(error.exit, crate::base::error::Exit::Conflict);
        assert!(files::read_text(&path).unwrap().unwrap().ends_with("meanwhile"));
    }
}

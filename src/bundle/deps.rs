//! Opens the dependencies that a bundle's layers use. Each layer has its own aliases, and their
//! commits are in the lock of [`Layer::holder`].

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::instructions::Chosen;
use super::resolve::Candidate;
use super::{Catalog, FollowedSetup, Layer, Lookup, Manifest, Place, Scope, read_lock, source_of};
use crate::artifact::{Instruction, Kind, Links};
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::parallel::in_parallel;
use crate::base::suggest::did_you_mean;
use crate::source::{
    self, Check, Checkout, Coordinate, Index, InstructionEntry, InstructionIndex, Lock, Locked,
    Repository, Store, link_dir,
};

/// Names the key under which a dependency's bundle finds the rest of that dependency.
const ITSELF: &str = "";

/// Finds the files of dependencies, as the locks name them.
pub(super) struct Opener<'a> {
    pub lookup: Lookup<'a>,
    pub store: &'a Store,
    pub may_fetch: bool,
    /// The bundle that is being resolved, whose lock must match it exactly.
    pub requested: &'a Arc<Manifest>,
    /// A lock to use in place of the one beside the requested bundle.
    pub own_lock: Option<&'a Lock>,
}

/// Locates a dependency that has been found, but not yet fetched.
enum Found {
    Here(Place),
    InGit(Repository, Locked),
}

impl Opener<'_> {
    /// Opens a layer's dependency, and returns its files and the bundles among them.
    pub fn bundles(&self, layer: &Layer, alias: &str) -> Result<(Place, Catalog)> {
        let place = self.find(layer, alias)?.fetch(self.store)?;
        let bundles = place.read(self.lookup.inputs, Catalog::of_source)?;
        Ok((place, bundles))
    }

    fn find(&self, layer: &Layer, alias: &str) -> Result<Found> {
        let written = &layer.deps[alias];
        let find = || {
            if !matches!(written.coordinate()?, Coordinate::Git(_)) {
                return Ok(Found::Here(Place::of_link(layer, alias, self.lookup)?));
            }
            let locked = self.entry(layer, alias)?;
            let repository = locked_repository(&locked)?;
            if !self.store.has(&repository, &locked, self.lookup.inputs) && !self.may_fetch {
                let key = layer.lock_key(alias);
                return Err(Error::not_found(format!("`{key}` has not been fetched yet"))
                    .hint(format!("run `umbel install --frozen {}`", layer.holder.name)));
            }
            Ok(Found::InGit(repository, locked))
        };
        find().map_err(|error| error.at(written.location.clone()))
    }

    /// Finds the lock entry for a layer's git dependency. Only the requested bundle's entry must
    /// match its coordinate, because an ancestor's lock is not this bundle's to repair.
    fn entry(&self, layer: &Layer, alias: &str) -> Result<Locked> {
        let (holder, key) = (&layer.holder, layer.lock_key(alias));
        let is_requested = Arc::ptr_eq(holder, self.requested);
        let lock = match self.own_lock.filter(|_| is_requested) {
            Some(lock) => Some(lock.clone()),
            None => read_lock(holder, self.lookup.inputs)?
                .inspect(|_| self.store.remember(&holder.lock_path())),
        };
        let problem = match lock.and_then(|mut lock| lock.deps.remove(&key)) {
            Some(locked) if !is_requested || locked.coordinate == layer.deps[alias].text => {
                return Ok(locked);
            }
            Some(locked) => format!("`{key}` is locked as {}", locked.coordinate),
            None => format!("`{key}` is not locked"),
        };
        Err(Error::invalid(problem).hint(format!("run `umbel install {}`", holder.name)))
    }
}

impl Found {
    fn fetch(&self, store: &Store) -> Result<Place> {
        match self {
            Self::Here(place) => Ok(place.clone()),
            Self::InGit(repository, locked) => Ok(Place::checked_out(
                repository,
                store.locked(repository, locked, Check::Recorded)?,
            )),
        }
    }
}

impl Place {
    pub(super) fn checked_out(repository: &Repository, checkout: Checkout) -> Self {
        Self {
            identity: Repository { reference: None, ..repository.clone() }.to_string(),
            commit: Some(checkout.commit.to_string()),
            root: checkout.root,
        }
    }

    /// Finds a layer's `link:` dependency. One that lies inside a git dependency shares its commit.
    pub(super) fn of_link(layer: &Layer, alias: &str, lookup: Lookup<'_>) -> Result<Self> {
        let written = &layer.deps[alias];
        let Coordinate::Link(path) = written.coordinate()? else {
            return Err(Error::invalid(format!("`{alias}` is not a directory")));
        };
        let root = linked_dir(layer, &path, lookup);
        let root = root.map_err(|error| error.at(written.location.clone()))?;
        let Some(outer) = &layer.upstream else {
            return Ok(Self { identity: root.display().to_string(), root, commit: None });
        };
        let identity = match root.strip_prefix(&outer.root) {
            Ok(inside) if *inside != *Path::new("") => {
                format!("{}/{}", outer.identity, inside.display())
            }
            _ => outer.identity.clone(),
        };
        Ok(Self { root, identity, commit: outer.commit.clone() })
    }

    /// Runs `read` on the dependency's files. A checkout never changes, so its files are not
    /// stamped.
    pub(super) fn read<T>(&self, inputs: &Inputs, read: impl Fn(&Path, &Inputs) -> T) -> T {
        match self.commit {
            Some(_) => read(&self.root, &Inputs::default()),
            None => read(&self.root, inputs),
        }
    }
}

pub(super) struct Deps<'a> {
    /// The opened dependencies, by the layer's file and the alias.
    sources: HashMap<(PathBuf, String), Source>,
    inputs: &'a Inputs,
    warnings: RefCell<Vec<String>>,
    pub followed: Vec<FollowedSetup>,
}

/// Holds an opened dependency. Each of its two indexes is made when a layer first asks for it.
struct Source {
    place: Place,
    index: OnceCell<Result<Index>>,
    instructions: OnceCell<Result<InstructionIndex>>,
    /// Whether it is the user's own set-up for a harness.
    is_followed: bool,
}

impl<'a> Deps<'a> {
    /// Opens the layers' dependencies. It fetches only those that a layer refers to.
    pub fn open(layers: &[Layer], opener: &Opener<'a>) -> Result<Self> {
        let (mut wanted, mut setups, mut followed) = (Vec::new(), Vec::new(), Vec::new());
        for layer in layers {
            for (alias, written) in &layer.deps {
                let key = (layer.path.clone(), alias.clone());
                // A set-up brings its rules, even if nothing else is taken from it.
                if let Ok(Coordinate::Setup(taken)) = written.coordinate() {
                    if layer.upstream.is_some() {
                        return Err(Error::invalid(
                            "a dependency's bundle cannot follow your own set-up",
                        )
                        .hint("put the `harness:` dependency in a bundle of your own")
                        .at(written.location.clone()));
                    }
                    let setup = (opener.lookup.open_setup)(&taken.harness, opener.lookup);
                    let setup = setup.map_err(|error| error.at(written.location.clone()))?;
                    followed.push(FollowedSetup::of(&setup, &taken, layer, alias));
                    setups.push(Ok((key, Source::of_setup(setup))));
                } else if layer.uses(alias) {
                    wanted.push((key, opener.find(layer, alias)?, written.location.clone()));
                }
            }
        }
        let store = opener.store;
        let places = in_parallel(&wanted, |(key, found, location)| {
            Ok((key.clone(), found.fetch(store).map_err(|error| error.at(location.clone()))?))
        });
        let inherited = layers.iter().filter_map(|layer| {
            Some(Ok(((layer.path.clone(), ITSELF.to_owned()), layer.upstream.clone()?)))
        });
        let sources = places.into_iter().chain(inherited).map(|opened: Result<_>| {
            let (key, place) = opened?;
            Ok((
                key,
                Source {
                    place,
                    index: OnceCell::new(),
                    instructions: OnceCell::new(),
                    is_followed: false,
                },
            ))
        });
        let (sources, inputs) =
            (sources.chain(setups).collect::<Result<_>>()?, opener.lookup.inputs);
        Ok(Self { sources, inputs, warnings: RefCell::default(), followed })
    }

    fn source(&self, layer: &Layer, alias: &str) -> Option<&Source> {
        self.sources.get(&(layer.path.clone(), alias.to_owned()))
    }

    fn index<'s>(&self, source: &'s Source) -> Result<&'s Index> {
        let index = source.index.get_or_init(|| source.place.read(self.inputs, Index::scan));
        index.as_ref().map_err(Error::clone)
    }

    /// Finds the artifacts that a reference names in a dependency. Returns `None` if the reference
    /// is for the user's pool.
    pub fn lookup(
        &self,
        layer: &Layer,
        kind: Kind,
        reference: &str,
    ) -> Option<Result<Vec<Candidate>>> {
        let (alias, leaf) =
            reference.trim_end_matches('/').split_once('/').unwrap_or((reference, ""));
        Some(match self.source(layer, alias) {
            Some(source) => self.lookup_in(source, layer, kind, alias, leaf),
            None => self.lookup_in_own_pool(self.source(layer, ITSELF)?, kind, alias, leaf),
        })
    }

    fn lookup_in(
        &self,
        source: &Source,
        layer: &Layer,
        kind: Kind,
        alias: &str,
        leaf: &str,
    ) -> Result<Vec<Candidate>> {
        let index = self.index(source)?;
        let candidate = |found: &source::Entry| source.candidate(found, alias, &found.leaf);
        if leaf == "*" {
            let skipped = index.skipped.iter().filter(|skipped| skipped.kind == Some(kind));
            self.warnings.borrow_mut().extend(skipped.map(|skipped| {
                let place = skipped.place(&index.root);
                format!("`{alias}/*` leaves out {place}: {}", skipped.reason())
            }));
            return Ok(index.of_kind(kind).map(candidate).collect());
        }
        match index.find(kind, leaf) {
            Some(found) => Ok(vec![candidate(found)]),
            None => Err(missing(layer, kind, alias, leaf, index)),
        }
    }

    /// Resolves a pool reference of a dependency's bundle against that dependency's own
    /// `<kind>/<source>/<leaf>`. The user's pool would give each teammate something else.
    fn lookup_in_own_pool(
        &self,
        source: &Source,
        kind: Kind,
        name: &str,
        leaf: &str,
    ) -> Result<Vec<Candidate>> {
        let root = &source.place.root;
        let homes = [root.join(kind.plural()).join(name), root.join(name).join(kind.plural())];
        let found = self.index(source)?.of_kind(kind).filter_map(|found| {
            let dir = found.located.dir.as_ref()?;
            let own_leaf = homes.iter().find_map(|home| dir.strip_prefix(home).ok())?.to_str()?;
            [own_leaf, "*"].contains(&leaf).then(|| source.candidate(found, name, own_leaf))
        });
        let found: Vec<_> = found.collect();
        if found.is_empty() {
            return Err(Error::not_found(format!("{kind} `{name}/{leaf}` not found")).hint(format!(
                "a dependency's bundle cannot use your pool; it reaches its own repository with `deps: {{{name}: link:.}}`"
            )));
        }
        Ok(found)
    }

    /// Finds the instruction files that `{from: ...}` names.
    pub fn instructions(&self, layer: &Layer, reference: &str) -> Result<Vec<Chosen>> {
        let alias = source_of(reference);
        let (Some(source), Some((_, leaf))) =
            (self.source(layer, alias).filter(|_| alias != ITSELF), reference.split_once('/'))
        else {
            return Err(Error::invalid(format!("`{reference}` names nothing in a dependency"))
                .hint("write `<alias>/<leaf>` with an alias from `deps`, or `{file: PATH}`"));
        };
        let scan = || source.place.read(self.inputs, InstructionIndex::scan);
        let index = source.instructions.get_or_init(scan).as_ref().map_err(Error::clone)?;
        let chosen = |found: &InstructionEntry| Chosen {
            reference: format!("{alias}/{}", found.leaf),
            instruction: Instruction {
                // A file that is named outright is always included, even if it is marked as on
                // request.
                is_on_request: found.instruction.is_on_request && leaf == "*",
                ..found.instruction.clone()
            },
            commit: source.place.commit.clone(),
            is_followed: source.is_followed,
        };
        if leaf == "*" {
            self.warnings.borrow_mut().extend(index.skipped.iter().map(|(file, cause)| {
                let file = file.strip_prefix(&source.place.root).unwrap_or(file).display();
                format!("`{alias}/*` leaves out {file}: {}", cause.message)
            }));
            return Ok(index.shared().map(chosen).collect());
        }
        let found = index.find(leaf).ok_or_else(|| {
            let known = index.entries.iter().map(|found| format!("{alias}/{}", found.leaf));
            let scan = format!("`umbel scan {}` lists what is there", layer.deps[alias].text);
            let missing = Error::not_found(format!("instructions `{reference}` not found"))
                .hint(did_you_mean(reference, known).unwrap_or(scan));
            index.why_skipped(leaf).cloned().unwrap_or(missing)
        });
        Ok(vec![chosen(found?)])
    }

    /// Returns the name of every plugin in these sources, whether or not the bundle takes from it.
    pub fn plugins(&self) -> HashSet<String> {
        // A harness calls its installed plugins by their own names, without umbel.
        let indexes = self
            .sources
            .values()
            .filter(|source| !source.is_followed)
            .filter_map(|source| source.index.get()?.as_ref().ok());
        let entries = indexes.flat_map(|index| &index.entries);
        entries.filter_map(|entry| Some(entry.located.plugin.as_ref()?.name.clone())).collect()
    }

    pub fn warnings(self) -> Vec<String> {
        self.warnings.into_inner()
    }
}

impl Source {
    fn of_setup(setup: source::OwnSetup) -> Self {
        let source::OwnSetup { harness, mut index, mut instructions, .. } = setup;
        // Do not warn here of what cannot be followed. A launch reports it, on a harness that lacks
        // it.
        index.skipped.iter_mut().for_each(|skipped| skipped.kind = None);
        instructions.skipped.clear();
        Self {
            place: Place { identity: harness.to_owned(), root: index.root.clone(), commit: None },
            index: Ok(index).into(),
            instructions: Ok(instructions).into(),
            is_followed: true,
        }
    }

    fn candidate(&self, found: &source::Entry, alias: &str, leaf: &str) -> Candidate {
        if self.is_followed {
            let own = Candidate::own(found.located.clone(), format!("{alias}/{leaf}"));
            return Candidate {
                identity: source::fingerprint(&found.located),
                is_followed: true,
                ..own
            };
        }
        Candidate {
            located: found.located.clone(),
            reference: format!("{alias}/{leaf}"),
            identity: format!("{}\0{}", self.place.identity, found.leaf),
            boundary: Some(self.place.root.clone()),
            commit: self.place.commit.clone(),
            is_followed: false,
        }
    }
}

/// Returns the canonical directory of a bundle's `link:` dependency.
pub fn linked_dir(manifest: &Manifest, path: &str, lookup: Lookup<'_>) -> Result<PathBuf> {
    let base = match &manifest.scope {
        Scope::Project(root) | Scope::Dependency(root) => root,
        Scope::User => &lookup.project.root,
    };
    let dir = link_dir(path, base, lookup.paths, lookup.inputs)?;
    if matches!(manifest.scope, Scope::Dependency(_)) && !Links::Within(base).allows(&dir) {
        let message = format!("`link:{path}` is not a directory of the dependency that names it");
        return Err(Error::invalid(message).hint(
            "a dependency's bundle can link only inside its own tree, from that tree's root",
        ));
    }
    // This stamp follows links, and so notices one that is pointed elsewhere.
    if lookup.inputs.metadata(&dir).is_some_and(|found| found.is_dir()) {
        return Ok(fs_err::canonicalize(dir)?);
    }
    let hint = match path.starts_with('~') {
        true => "write ${HOME} in place of `~`",
        false => "create it, or change the path; a relative one starts at the project's root",
    };
    Err(Error::not_found(format!("the linked directory {} does not exist", dir.display()))
        .hint(hint))
}

/// Returns the repository that a lock entry was fetched from.
pub fn locked_repository(locked: &Locked) -> Result<Repository> {
    match Coordinate::parse(&locked.coordinate)? {
        Coordinate::Git(repository) => Ok(repository),
        link => {
            Err(Error::invalid(format!("the lock has an entry for `{link}`, which is not in git"))
                .hint("run `umbel install`"))
        }
    }
}

fn missing(layer: &Manifest, kind: Kind, alias: &str, leaf: &str, index: &Index) -> Error {
    if leaf.is_empty() {
        return Error::invalid(format!("`{alias}` is a dependency, and not one {kind}"))
            .hint(format!("write `{alias}/<leaf>`, or `{alias}/*` for all"));
    }
    if let Some(skipped) = index.why_skipped(kind, leaf) {
        let message = format!("{kind} `{alias}/{leaf}` cannot be used: {}", skipped.cause.message);
        return Error { message, ..skipped.cause.clone() };
    }
    let other = Kind::ALL.into_iter().find(|other| index.find(*other, leaf).is_some());
    let known = index.of_kind(kind).map(|found| format!("{alias}/{}", found.leaf));
    let hint = (other.map(|other| format!("it belongs under `{}`", other.plural())))
        .or_else(|| did_you_mean(&format!("{alias}/{leaf}"), known))
        .unwrap_or_else(|| format!("`umbel scan {}` lists what is there", layer.deps[alias].text));
    Error::not_found(format!("{kind} `{alias}/{leaf}` not found")).hint(hint)
}

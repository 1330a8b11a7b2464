//! Lists every bundle file in reach: the project's, then the user's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Layer, Lookup, Manifest, Project, Scope, Tier};
use crate::artifact::Links;
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;
use crate::base::suggest::did_you_mean;

#[derive(Clone, Debug)]
pub struct Listing {
    pub name: String,
    pub path: PathBuf,
    pub scope: Scope,
    /// The parsed file, or its error. A broken file fails only the commands that need it.
    pub manifest: Result<Arc<Manifest>>,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// The bundles, nearest scope first, and by name within one. The first of a name shadows the
    /// rest.
    pub listings: Vec<Listing>,
}

impl Catalog {
    pub fn load(lookup: Lookup<'_>) -> Result<Self> {
        let project = lookup.project.bundle_roots.iter();
        let project = project.map(|root| (Project::bundles_of(root), Scope::Project(root.clone())));
        let dirs = project.chain([(lookup.paths.user_bundles(), Scope::User)]);
        Self::of_dirs(dirs, Links::Anywhere, lookup.inputs)
    }

    /// Lists the bundles of a dependency, whose canonical directory is `root`.
    pub fn of_source(root: &Path, inputs: &Inputs) -> Result<Self> {
        let dirs = [root.join("bundles"), Project::bundles_of(root)];
        let dirs = dirs.map(|dir| (dir, Scope::Dependency(root.to_owned())));
        Self::of_dirs(dirs, Links::Within(root), inputs)
    }

    fn of_dirs(
        dirs: impl IntoIterator<Item = (PathBuf, Scope)>,
        links: Links<'_>,
        inputs: &Inputs,
    ) -> Result<Self> {
        let mut listings = Vec::new();
        for (dir, scope) in dirs {
            let paths = inputs.list(&dir)?.into_iter();
            let mut found: Vec<_> = paths
                .filter(|path| is_bundle_file(path) && links.allows(path))
                .filter_map(|path| {
                    let text = inputs.read_text(&path).transpose()?;
                    Some(Listing::new(path, scope.clone(), text))
                })
                .collect();
            // If two files claim one name, the one that is called after it wins. The other is
            // likely a copy.
            found
                .sort_by_key(|listing| (listing.name.clone(), stem(&listing.path) != listing.name));
            listings.extend(found);
        }
        Ok(Self { listings })
    }

    pub fn listing(&self, name: &str) -> Option<&Listing> {
        self.listings.iter().find(|listing| listing.name == name)
    }

    pub fn get(&self, name: &str) -> Result<Arc<Manifest>> {
        let listing = self.listing(name).ok_or_else(|| {
            let names = self.listings.iter().map(|listing| &listing.name);
            let hint = did_you_mean(name, names).unwrap_or_else(|| {
                "`umbel list` shows the bundles, and `umbel init` makes one".to_owned()
            });
            Error::not_found(format!("bundle `{name}` not found")).hint(hint)
        })?;
        listing.manifest.clone()
    }

    /// Lists a bundle's ancestors among these bundles, and then itself. No dependency is opened.
    pub fn layers(&self, manifest: Arc<Manifest>) -> Result<Vec<Arc<Manifest>>> {
        let layers =
            super::extends::layers(Layer::local(manifest, Tier::Pinned), Some(self), None)?;
        Ok(layers.into_iter().map(|layer| layer.manifest).collect())
    }

    /// Returns the path in `dir` for a new bundle. It fails if the scope already has one of that
    /// name.
    pub fn path_for_new(
        &self,
        dir: &Path,
        scope: &Scope,
        name: &str,
        paths: &Paths,
    ) -> Result<PathBuf> {
        let path = dir.join(format!("{name}.md"));
        let twin = self.listings.iter().find(|other| other.name == name && other.scope == *scope);
        match twin.map(|listing| &listing.path).or(path.exists().then_some(&path)) {
            Some(taken) => {
                Err(Error::conflict(format!("{} already exists", paths.abbreviate(taken)))
                    .hint("choose another name"))
            }
            None => Ok(path),
        }
    }

    pub fn is_shadowed(&self, listing: &Listing) -> bool {
        self.listing(&listing.name).is_some_and(|first| first.path != listing.path)
    }
}

impl Listing {
    fn new(path: PathBuf, scope: Scope, text: Result<String>) -> Self {
        let manifest = text.clone().and_then(|text| Manifest::parse(&path, scope.clone(), &text));
        let name = match &manifest {
            Ok(manifest) => manifest.name.clone(),
            Err(_) => text.ok().as_deref().and_then(claimed_name).unwrap_or_else(|| stem(&path)),
        };
        Self { name, path, scope, manifest: manifest.map(Arc::new) }
    }
}

/// Finds the name in a file that does not parse. Such a file must still shadow the user's bundle of
/// that name.
fn claimed_name(text: &str) -> Option<String> {
    let value = text.lines().find_map(|line| line.strip_prefix("name:"))?;
    let name = value.split('#').next()?.trim().trim_matches(['"', '\'']);
    super::check_name(name).ok().map(|()| name.to_owned())
}

fn is_bundle_file(path: &Path) -> bool {
    let is_markdown =
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    is_markdown && !stem(path).starts_with('.') && stem(path) != "README"
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

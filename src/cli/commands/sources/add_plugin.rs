//! Implements the part of `umbel add` that takes a marketplace's plugin by its name.

use std::path::Path;

use super::add::{declare, named};
use crate::base::error::{Error, Result};
use crate::base::suggest::did_you_mean;
use crate::bundle::Draft;
use crate::cli::ui::instructions::Extras;
use crate::cli::ui::{marketplaces, output, sources};
use crate::launch::Workspace;
use crate::source::marketplace::{Listing, Place};
use crate::source::{Index, Store};

/// Splits `NAME@MARKETPLACE` into its two names, unless the text is an address or a directory.
pub fn split<'a>(typed: &'a str, cwd: &Path) -> Option<(&'a str, &'a str)> {
    let is_plain = !typed.contains([':', '/']) && !cwd.join(typed).is_dir();
    typed.rsplit_once('@').filter(|(name, _)| is_plain && !name.is_empty())
}

pub struct Adder<'a> {
    pub workspace: &'a Workspace<'a>,
    pub store: &'a Store,
    pub draft: &'a mut Draft,
}

impl Adder<'_> {
    /// Takes a plugin of a known marketplace, or only these `leaves` of it.
    pub fn add_named(
        &mut self,
        (name, marketplace): (&str, &str),
        alias: Option<String>,
        leaves: &[String],
    ) -> Result<()> {
        let paths = self.workspace.paths;
        let marketplace = marketplaces::named(self.workspace, marketplace)?;
        let listings = marketplace.fetch_listings(self.store, paths)?;
        let listing =
            listings.iter().find(|it| it.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                let near = did_you_mean(name, listings.iter().map(|listing| &listing.name));
                Error::not_found(format!(
                    "marketplace `{}` has no plugin `{name}`",
                    marketplace.name
                ))
                .hint(near.unwrap_or_else(|| "`umbel search WORDS` finds plugins".to_owned()))
            })?;
        if !matches!(listing.place, Place::Here(_)) {
            return self.add_from_elsewhere(listing, alias, leaves);
        }
        let coordinate = marketplace.coordinate(paths)?.ok_or_else(|| {
            let message = format!("`{name}` is a directory of a marketplace that is not in git");
            Error::invalid(message).at(listing.location.clone())
        })?;
        let alias = declare(self.draft, &coordinate, alias, Some(&marketplace.name))?;
        let index = sources::open(self.workspace, self.store, self.draft, &alias)?;
        let listing = index.listing(name).ok_or_else(|| {
            Error::not_found(format!("`{alias}` has no plugin `{name}` at its locked commit"))
                .hint(format!("run `umbel update {alias}` first"))
        })?;
        self.take(&alias, &index, listing, leaves)
    }

    /// Takes what each leaf names: artifacts, or else the whole plugin of that name.
    pub fn add_leaves(&mut self, alias: &str, index: &Index, leaves: &[String]) -> Result<()> {
        let mut elsewhere = Vec::new();
        for leaf in leaves {
            let listing = index.listing(leaf.strip_prefix("plugin:").unwrap_or(leaf));
            match (named(alias, leaf, index), listing) {
                (Err(_), Some(listing)) if matches!(listing.place, Place::Here(_)) => {
                    self.take(alias, index, listing, &[])?;
                }
                (Err(_), Some(listing)) => elsewhere.push(listing),
                (Err(_), None) if Extras::scan(index)?.add_named(self.draft, alias, leaf)? => {}
                (references, _) => sources::add(self.draft, references?)?,
            }
        }
        // A marketplace that was only looked into does not stay in the bundle.
        let was_declared = self.draft.saved.iter().any(|it| it.manifest.deps.contains_key(alias));
        if !was_declared && !self.draft.manifest.uses(alias) {
            self.draft.remove_dep(alias)?;
        }
        elsewhere.into_iter().try_for_each(|listing| self.add_from_elsewhere(listing, None, &[]))
    }

    /// Declares a listed plugin's own repository as a dependency, and takes the plugin from it.
    fn add_from_elsewhere(
        &mut self,
        listing: &Listing,
        alias: Option<String>,
        leaves: &[String],
    ) -> Result<()> {
        let coordinate = match &listing.place {
            Place::Elsewhere(coordinate) => coordinate,
            _ => return Err(unusable(listing)),
        };
        let alias = declare(self.draft, coordinate, alias, Some(&listing.name))?;
        let index = sources::open(self.workspace, self.store, self.draft, &alias)?;
        for field in &listing.inline_parts {
            output::warning(format!(
                "{}: `{field}` is left out, since the marketplace defines it and `{alias}` does not",
                listing.location
            ));
        }
        self.take(&alias, &index, listing, leaves)
    }

    /// Lists the plugin's artifacts: as `ALIAS/*` if they are all that the dependency holds.
    fn take(
        &mut self,
        alias: &str,
        index: &Index,
        listing: &Listing,
        leaves: &[String],
    ) -> Result<()> {
        let entries = index.plugin_entries(listing);
        if entries.is_empty() {
            let coordinate = &self.draft.manifest.deps[alias].text;
            let hint = format!("`umbel scan {coordinate}` says what was skipped, and why");
            return Err(unusable(listing).hint(hint));
        }
        if !leaves.is_empty() {
            return leaves
                .iter()
                .try_for_each(|leaf| sources::add(self.draft, named(alias, leaf, index)?));
        }
        // In a marketplace, `*` would also take each plugin that it gains later.
        if entries.len() == index.entries.len() && matches!(listing.place, Place::Elsewhere(_)) {
            return sources::add_everything(self.draft, alias, index);
        }
        let dir = if let Place::Here(dir) = &listing.place { dir } else { &index.root };
        for skipped in
            index.skipped.iter().filter(|it| it.kind.is_some() && it.path.starts_with(dir))
        {
            let (name, place) = (&listing.name, skipped.place(&index.root));
            output::warning(format!("`{name}` leaves out {place}: {}", skipped.reason()));
        }
        let references =
            entries.iter().map(|it| (it.located.artifact.kind(), format!("{alias}/{}", it.leaf)));
        sources::add(self.draft, references)
    }
}

fn unusable(listing: &Listing) -> Error {
    let name = &listing.name;
    match &listing.place {
        Place::Unreachable(cause) => Error {
            message: format!("plugin `{name}` cannot be added: {}", cause.message),
            ..cause.clone()
        },
        _ => Error::invalid(format!("plugin `{name}` holds nothing that a bundle can take")),
    }
}

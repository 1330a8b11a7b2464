//! Implements `umbel delete`, which deletes a bundle, its lock, and what was imported for it.

use std::path::PathBuf;

use crate::base::config::Config;
use crate::base::error::{Error, Exit, Result};
use crate::base::files;
use crate::base::paths::Paths;
use crate::bundle::{Manifest, Scope};
use crate::cli::ui::{bundles, output, prompt};
use crate::convert::import::{Record, shelves};
use crate::launch::Workspace;

/// Delete a bundle, its lock, and what `import` copied for it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel delete old --yes")]
pub struct Args {
    /// The bundle
    #[arg(add = bundles::name_completer())]
    name: String,
    /// Delete without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { name, yes }: Args, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    let catalog = workspace.catalog()?;
    // A bundle whose file is broken can be deleted too.
    let Some(listing) = catalog.listing(&name) else { return catalog.get(&name).map(drop) };
    let others = catalog.listings.iter().filter(|other| other.path != listing.path);
    let is_replaced = others.clone().any(|other| other.name == name);
    let others: Vec<_> = others.filter_map(|other| other.manifest.as_deref().ok()).collect();
    let extends_it = |other: &&&Manifest| other.extends.iter().any(|it| it.text == name);
    if let Some(child) = others.iter().find(extends_it).filter(|_| !is_replaced) {
        return Err(Error::conflict(format!("`{}` extends `{name}`", child.name))
            .hint(format!("take it out of `extends` in {}", paths.abbreviate(&child.path))));
    }
    let is_users = listing.scope == Scope::User;
    if is_users && workspace.config.always.contains(&name) {
        return Err(Error::conflict(format!("`{name}` is under every launch")).hint(format!(
            "take it out of `always` in {}",
            paths.abbreviate(&paths.config_file())
        )));
    }

    let mut doomed = vec![listing.path.clone(), listing.path.with_extension("lock")];
    let record = Record::of(&name, paths);
    let copies = shelves(&name).map(|shelf| paths.config.join(shelf));
    let copies: Vec<PathBuf> = copies.filter(|dir| is_users && dir.exists()).collect();
    let user = others.iter().find(|other| other.references_to(&name).next().is_some());
    // Without a record, the pool's directories of this name may be the user's own work.
    let takes_copies = is_users && record.source().is_some() && user.is_none();
    doomed.extend(copies.iter().filter(|_| takes_copies).cloned());
    doomed.retain(|path| path.symlink_metadata().is_ok());
    let listed =
        |all: &[PathBuf]| all.iter().map(|it| paths.abbreviate(it)).collect::<Vec<_>>().join(", ");
    if !yes && !prompt::is_interactive() {
        return Err(
            Error::invalid(format!("this would delete {}", listed(&doomed))).hint("pass --yes")
        );
    }
    if !yes && !prompt::confirm(&format!("Delete {}?", listed(&doomed)), false)? {
        return Err(Error::new(Exit::Cancelled, "nothing was deleted"));
    }

    doomed.iter().try_for_each(|path| files::remove(path))?;
    if is_users {
        files::remove(&record.dir())?;
    }
    output::note(format!("Deleted {}.", listed(&doomed)));
    if !takes_copies && !copies.is_empty() {
        let reason = match user {
            Some(user) => format!("`{}` uses", user.name),
            None => "may be your own work".to_owned(),
        };
        output::note(format!("Kept {}, which {reason}.", listed(&copies)));
    }
    if is_replaced {
        return Ok(());
    }
    if is_users && workspace.config.default_bundle.as_ref() == Some(&name) {
        Config::unset_default_bundle(paths)?;
        output::note("It was the default, so projects without a pin now have none.");
    }
    if workspace.pin().ok().flatten().is_some_and(|pin| pin.candidates.contains(&name)) {
        output::hint("this project is still pinned to it; run `umbel apply` or `umbel unpin`");
    }
    Ok(())
}

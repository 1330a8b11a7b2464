//! Implements `umbel install`, which fetches and locks a bundle's dependencies.

use std::sync::Arc;

use crate::base::error::{Error, Exit, Result};
use crate::base::parallel::in_parallel;
use crate::base::paths::Paths;
use crate::bundle::{self, Draft, Manifest};
use crate::cli::ui::change::{self, Gate};
use crate::cli::ui::target::{NamedTarget, Target};
use crate::cli::ui::{approval, monorepo, output, progress};
use crate::launch::Workspace;
use crate::source::{Check, Coordinate, Store};
use crate::trust::Trust;

/// Fetch and lock the dependencies that a bundle already lists
///
/// It also asks you to approve what they run.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbel install\n  umbel install web --frozen --yes")]
pub struct Args {
    #[command(flatten)]
    target: NamedTarget,
    /// Every bundle that this repository pins or holds
    #[arg(long, conflicts_with_all = ["name", "bundle"])]
    all: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::Args)]
struct Options {
    /// Fetch and verify exactly what the lock names, and fail if it is out of date
    #[arg(long)]
    frozen: bool,
    /// Go on although a `link:` directory is missing
    #[arg(long)]
    allow_missing: bool,
    /// Approve the whole bundle without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    if args.all {
        return monorepo::for_each_bundle(paths, |workspace, name| {
            install(workspace, workspace.manifest(name)?, args.options)
        });
    }
    let workspace = Workspace::open(paths)?;
    install(&workspace, Target::from(args.target).manifest(&workspace)?, args.options)
}

fn install(workspace: &Workspace<'_>, manifest: Arc<Manifest>, args: Options) -> Result<()> {
    let (paths, store) = (workspace.paths, progress::store(workspace.paths));
    let mut draft = Draft::open(manifest)?;
    let layers = workspace.catalog()?.layers(draft.manifest.clone())?;
    if args.frozen {
        draft.refuse_drift()?;
        if !args.allow_missing {
            layers.iter().try_for_each(|layer| refuse_missing_links(layer, workspace))?;
        }
        verify(&layers, workspace, &store, Check::Rehash)?;
    } else {
        draft.relock(&store, workspace.lookup(), |_| false)?;
        verify(&layers[..layers.len() - 1], workspace, &store, Check::Repair)?;
    }

    let bundle = match change::resolve(workspace, &store, &draft) {
        Ok(bundle) => Some(bundle),
        // The lock is right whatever else is missing, and what cannot launch needs no approval yet.
        Err(error)
            if error.exit == Exit::NotFound
                || (args.allow_missing && has_missing_link(&layers, workspace)) =>
        {
            output::warning(format!("the bundle cannot launch yet: {error}"));
            error.hints.iter().for_each(output::hint);
            None
        }
        Err(error) => return Err(error),
    };
    match (&bundle, args.frozen) {
        (Some(bundle), false) => {
            change::save_resolved(workspace, &store, &draft, bundle, Gate::Whole, args.yes)?
        }
        (None, false) => draft.write(&store)?,
        (Some(bundle), true) => {
            let review = workspace.review(bundle)?;
            let mut trust = Trust::load(&review.realm, paths, &workspace.inputs)?;
            let pending = trust.pending(&review);
            if args.yes && !pending.is_empty() {
                approval::ask(&review, &pending, &trust, true)?;
                trust.approve(&bundle.name, &pending)?;
            }
            change::hint_if_pending(&review, &trust);
        }
        (None, true) => {}
    }
    if !change::report_lock(&draft) {
        output::note(format!(
            "Bundle `{}` is installed, and its lock is up to date.",
            draft.manifest.name
        ));
    }
    Ok(())
}

fn refuse_missing_links(layer: &Manifest, workspace: &Workspace<'_>) -> Result<()> {
    for written in layer.deps.values() {
        if let Coordinate::Link(path) = written.coordinate()? {
            bundle::linked_dir(layer, &path, workspace.lookup()).map_err(|error| {
                let error = Error { exit: Exit::Invalid, ..error };
                error.at(written.location.clone()).hint("--allow-missing goes on without it")
            })?;
        }
    }
    Ok(())
}

fn has_missing_link(layers: &[Arc<Manifest>], workspace: &Workspace<'_>) -> bool {
    layers.iter().any(|layer| refuse_missing_links(layer, workspace).is_err())
}

/// Fetches and checks what each layer's lock names, as it stands.
fn verify(
    layers: &[Arc<Manifest>],
    workspace: &Workspace<'_>,
    store: &Store,
    check: Check,
) -> Result<()> {
    let mut entries = Vec::new();
    for layer in layers {
        if let Some(lock) = bundle::read_lock(layer, &workspace.inputs)? {
            store.remember(&layer.lock_path());
            entries.extend(
                lock.deps
                    .into_iter()
                    .filter(|(key, _)| layer.deps.contains_key(bundle::source_of(key))),
            );
        }
    }
    let checked = in_parallel(&entries, |(_, locked)| {
        store.locked(&bundle::locked_repository(locked)?, locked, check)
    });
    checked.into_iter().try_for_each(|checkout| checkout.map(drop))
}

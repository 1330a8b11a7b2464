//! Implements `umbel gc`, which frees the disk space of old builds and unused checkouts.

use crate::base::error::Result;
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;
use crate::build;
use crate::bundle::Project;
use crate::cli::ui::{output, progress};

/// Free the disk space of old builds and unused checkouts
///
/// What a live session uses, or a known lock names, stays. So do the three latest builds of a
/// bundle, until they have gone unused for 30 days. About once a week, a launch runs this in the
/// background with --cache-only.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel gc")]
pub struct Args {
    /// Leave the checkouts, which only the network could bring back
    #[arg(long)]
    cache_only: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let builds = build::collect(None, paths)?;
    build::collect_records(paths)?;

    let collect_checkouts = || progress::store(paths).collect(locks_in_reach(paths)?);
    let checkouts = if args.cache_only { Some(0) } else { collect_checkouts()? };
    if checkouts.is_none() {
        output::warning("another umbel is fetching, so the store was left alone");
    }
    let removed: Vec<_> = [(builds, "build"), (checkouts.unwrap_or(0), "checkout")]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| output::counted(count, noun))
        .collect();
    output::note(match removed.is_empty() {
        true => "Removed no build and no checkout.".to_owned(),
        false => format!("Removed {}.", removed.join(" and ")),
    });
    Ok(())
}

/// Lists the locks of the user's bundles and this project's. They count even if they were never
/// used.
fn locks_in_reach(paths: &Paths) -> Result<Vec<std::path::PathBuf>> {
    let inputs = Inputs::default();
    let roots = Project::find(paths, &inputs).bundle_roots;
    let mut locks = inputs.list(&paths.user_bundles())?;
    for root in roots {
        locks.extend(inputs.list(&Project::bundles_of(&root))?);
    }
    locks.retain(|path| path.extension().is_some_and(|extension| extension == "lock"));
    Ok(locks)
}

//! Implements `umbel outdated`, which lists the dependencies that `update` would move.

use serde_json::json;

use crate::base::credentials;
use crate::base::error::Result;
use crate::base::parallel::in_parallel;
use crate::base::paths::Paths;
use crate::bundle::Draft;
use crate::cli::ui::target::Target;
use crate::cli::ui::{output, progress};
use crate::launch::Workspace;
use crate::source::Revision;

/// List the dependencies that `update` would move
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel outdated --bundle web")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Print an array of the dependencies that have moved
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let (workspace, store) = (Workspace::open(paths)?, progress::store(paths));
    let draft = Draft::open(args.target.manifest(&workspace)?)?;
    let mut locked = Vec::new();
    for dep in draft.git_deps()? {
        match draft.lock.current(&dep.alias, &dep.coordinate) {
            Some(entry) => locked.push((dep, &entry.commit)),
            None => output::warning(format!(
                "`{}` is not locked; run `umbel install {}`",
                dep.alias, draft.manifest.name
            )),
        }
    }
    let revisions = in_parallel(&locked, |(dep, _)| store.revision(&dep.repository));
    let (mut moved, mut outcome) = (Vec::new(), Ok(()));
    for ((dep, old), revision) in locked.iter().zip(revisions) {
        match revision {
            Ok(Revision::Branch(new)) if new != **old => moved.push((dep, old, new)),
            // One remote that is down does not hide the others' news.
            revision => outcome = outcome.and(revision.map(drop)),
        }
    }
    if args.json {
        let entries = moved.iter().map(|(dep, old, new)| {
            json!({"alias": dep.alias, "coordinate": dep.coordinate, "locked": old.as_str(), "latest": new.as_str()})
        });
        output::json(&entries.collect::<Vec<_>>());
        return outcome;
    }
    let (mut alias_width, mut coordinate_width) = (0, 0);
    for (dep, ..) in &moved {
        alias_width = alias_width.max(dep.alias.chars().count());
        coordinate_width =
            coordinate_width.max(credentials::masked(&dep.coordinate).chars().count());
    }
    for (dep, old, new) in &moved {
        let (alias, coordinate) = (&dep.alias, credentials::masked(&dep.coordinate));
        let (old, new) = (old.short(), new.short());
        output::line(format!(
            "{alias:alias_width$}  {coordinate:coordinate_width$}  {old} → {new}"
        ));
    }
    if moved.is_empty() && outcome.is_ok() {
        output::note("No branch has moved.");
    }
    outcome
}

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
use crate::source::{Commit, Revision, Store};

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

struct Move {
    alias: String,
    coordinate: String,
    old: Commit,
    new: Commit,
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
    for ((dep, old), revision) in locked.into_iter().zip(revisions) {
        match revision {
            Ok(Revision::Branch(new)) if new != *old => {
                let (alias, coordinate) = (dep.alias, dep.coordinate);
                moved.push(Move { alias, coordinate, old: old.clone(), new });
            }
            // One remote that is down does not hide the others' news.
            revision => outcome = outcome.and(revision.map(drop)),
        }
    }
    if outcome.is_ok() {
        match inherited_moves(draft, &store, &workspace) {
            Ok(inherited) => moved.extend(inherited),
            Err(error) => output::warning(format!(
                "the dependencies of inherited bundles were not checked: {error}"
            )),
        }
    }
    if args.json {
        let entries = moved.iter().map(|Move { alias, coordinate, old, new }| {
            json!({"alias": alias, "coordinate": coordinate, "locked": old.as_str(), "latest": new.as_str()})
        });
        output::json(&entries.collect::<Vec<_>>());
        return outcome;
    }
    let (mut alias_width, mut coordinate_width) = (0, 0);
    for Move { alias, coordinate, .. } in &moved {
        alias_width = alias_width.max(alias.chars().count());
        coordinate_width = coordinate_width.max(credentials::masked(coordinate).chars().count());
    }
    for Move { alias, coordinate, old, new } in &moved {
        let (coordinate, old, new) = (credentials::masked(coordinate), old.short(), new.short());
        output::line(format!(
            "{alias:alias_width$}  {coordinate:coordinate_width$}  {old} → {new}"
        ));
    }
    if moved.is_empty() && outcome.is_ok() {
        output::note("No branch has moved.");
    }
    outcome
}

/// Finds the dependencies of inherited bundles that `update` would move. Only the newest commit of
/// such a bundle tells whether its own lock holds them, so this locks the draft anew in memory.
fn inherited_moves(
    mut draft: Draft,
    store: &Store,
    workspace: &Workspace<'_>,
) -> Result<Vec<Move>> {
    let mut before = draft.lock.deps.clone();
    before.retain(|key, _| key.contains('/'));
    if before.is_empty() {
        return Ok(Vec::new());
    }
    let is_extended = |alias: &str| before.keys().any(|key| key.split('/').next() == Some(alias));
    draft.relock(store, workspace.lookup(), is_extended)?;
    let moves = before.into_iter().filter_map(|(alias, old)| {
        let new = draft.lock.deps.get(&alias).filter(|new| new.commit != old.commit)?.clone();
        Some(Move { alias, coordinate: new.coordinate, old: old.commit, new: new.commit })
    });
    Ok(moves.collect())
}

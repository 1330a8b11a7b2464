//! Implements `umbel update`, which moves each dependency on a branch to its newest commit.

use std::path::PathBuf;

use crate::base::error::{Error, Exit, Result};
use crate::base::paths::Paths;
use crate::bundle::{Bundle, Change, Draft};
use crate::cli::ui::change::{self, Gate};
use crate::cli::ui::changes::Format;
use crate::cli::ui::target::Target;
use crate::cli::ui::{output, progress, prompt};
use crate::launch::Workspace;

/// Move each dependency that follows a branch to its newest commit
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbel update --dry-run\n  umbel update kit --bundle web")]
pub struct Args {
    /// The dependency [default: all]
    alias: Option<String>,
    #[command(flatten)]
    target: Target,
    /// Show what would change in what the agent gets, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
    /// Approve what changed without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let (workspace, store) = (Workspace::open(paths)?, progress::store(paths));
    let manifest = args.target.for_change(&workspace)?;
    if let Some(alias) = args.alias.as_ref().filter(|alias| !manifest.deps.contains_key(*alias)) {
        let message = format!("bundle `{}` has no dependency `{alias}`", manifest.name);
        return Err(Error::not_found(message).hint(manifest.hint_for_unknown_dep(alias)));
    }
    let mut draft = Draft::open(manifest)?;
    draft.relock(&store, workspace.lookup(), |alias| {
        args.alias.as_ref().is_none_or(|only| only == alias)
    })?;
    let name = &draft.manifest.name;
    let print = |changes: &[Change]| args.format.print(name, &format!("{name}, updated"), changes);
    if !draft.is_changed() {
        output::note("No branch has moved. Tags, commits and links stay as they are.");
        if !args.format.is_plain() {
            print(&[]);
        }
        return if args.dry_run { Ok(()) } else { draft.write(&store) };
    }
    let bundle = change::resolve(&workspace, &store, &draft).map_err(|error| {
        error.hint("that is with the newest commits; the lock was left as it is")
    })?;
    let before = workspace.resolver()?.fetching(&store).resolve(draft.manifest.clone());
    let is_comparable = before.is_ok();
    let before = before.unwrap_or_else(|error| {
        output::warning(format!(
            "all is shown as new and no lost restriction is noticed, \
             since the old lock does not resolve: {error}"
        ));
        Bundle::default()
    });
    let changes = before.changes_to(&bundle, [&workspace.project.top; 2].map(PathBuf::as_path));
    print(&changes);
    if !args.dry_run {
        // Scripts rely on an update going through, and can read `loosens` from `--json`.
        if is_comparable && !args.yes && args.format.is_plain() && prompt::is_interactive() {
            confirm_loosening(name, &changes)?;
        }
        change::save_resolved(&workspace, &store, &draft, &bundle, Gate::Relocked, args.yes)?;
    }
    if args.format.is_plain() && args.dry_run {
        change::preview_lock(&draft);
    } else if args.format.is_plain() {
        change::report_lock(&draft);
    }
    if args.dry_run {
        output::note("That was a dry run: the lock is as it was.");
    }
    Ok(())
}

/// Asks before an update that restricts the agent less, and fails with exit 5 unless the user
/// agrees. The lock is the only record of that, so a teammate who pulls it is not asked again.
fn confirm_loosening(bundle: &str, changes: &[Change]) -> Result<()> {
    let loosening: Vec<_> = changes.iter().filter(|change| change.loosens).collect();
    if loosening.is_empty() {
        return Ok(());
    }
    // The list was printed first, but long diffs may have followed it.
    output::styled_note(output::BOLD, format!("Bundle `{bundle}` would restrict the agent less:"));
    loosening.iter().for_each(|change| output::note(format!("  {change}")));
    match prompt::confirm("Update anyway?", false) {
        Ok(true) => Ok(()),
        Err(error) if error.exit != Exit::Cancelled => Err(error),
        _ => Err(Error::new(Exit::Untrusted, "not approved; the lock was left as it is")),
    }
}

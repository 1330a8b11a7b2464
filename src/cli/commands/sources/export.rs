//! Implements `umbel export`, which writes a bundle as the project's own files.

use std::collections::BTreeSet;

use crate::adapters;
use crate::base::error::{Error, Result};
use crate::base::paths::{EXPORT_MANIFEST, Paths};
use crate::bundle::Bundle;
use crate::cli::ui::export::{show_diff, show_reports, show_summary};
use crate::cli::ui::target::{self, NamedTarget, Target};
use crate::cli::ui::{approval, output, progress};
use crate::convert::export::{self, Changes, Export, Manifest, Rendered};
use crate::harness::{Effect, Exporter};
use crate::launch::Workspace;
use crate::trust::Trust;

/// Write a bundle as the project's own files, to be committed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel export --to claude-code,codex")]
pub struct Args {
    #[command(flatten)]
    target: NamedTarget,
    /// Any of claude-code, codex, copilot, opencode and cursor [default: as last time]
    #[arg(long, value_name = "HARNESSES", value_delimiter = ',')]
    to: Vec<String>,
    /// Write nothing, and exit 1 if an export would change anything
    #[arg(long, conflicts_with_all = ["dry_run", "remove", "force", "yes"])]
    check: bool,
    /// Take out all that was exported
    #[arg(long, conflicts_with_all = ["name", "bundle", "to", "allow_unenforced", "yes"])]
    remove: bool,
    /// Show the diff, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Overwrite hand edits to what an earlier export wrote
    #[arg(long)]
    force: bool,
    /// Export without the restrictions that cannot hold, with a warning
    #[arg(long)]
    allow_unenforced: bool,
    /// Approve what the bundle runs without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    if workspace.project.root == paths.home {
        return Err(Error::invalid(
            "an export to your home directory would change your own config",
        )
        .hint("run it in a project"));
    }
    let export = Export::open(&workspace.project.root)?;
    let (intact, wanted) = export.find_intact_during(|| match args.remove {
        true => Ok((Rendered::default(), None)),
        false => render(&args, &export, &workspace).map(|(it, bundle)| (it, Some(bundle))),
    });
    let (mut rendered, bundle) = wanted?;
    let reports = std::mem::take(&mut rendered.reports);
    let changes = export.changes(rendered, &intact, args.force)?;
    if args.check {
        let outcome = check(&changes);
        // The process is about to end, and freeing these piece by piece would only delay that.
        std::mem::forget((bundle, intact, changes, workspace));
        return outcome;
    }
    refuse_conflicts(&changes)?;
    if args.dry_run {
        changes.files.iter().try_for_each(|change| show_diff(change, output::styled))?;
    } else {
        if let Some(bundle) = bundle.as_ref().filter(|_| !changes.files.is_empty()) {
            approve(bundle, args.yes, &workspace)?;
        }
        export.apply(&changes)?;
    }
    if let Some(bundle) = &bundle {
        show_reports(bundle, &reports)?;
    }
    show_summary(bundle.as_ref(), &reports, &changes, args.dry_run);
    Ok(())
}

/// Renders the bundle alone: a floor or a personal layer is one person's, and an export everyone's.
fn render(args: &Args, export: &Export, workspace: &Workspace<'_>) -> Result<(Rendered, Bundle)> {
    let recorded = export.recorded();
    let targets = targets(&args.to, recorded)?;
    let mut chosen = Target::from(args.target.clone());
    let named_before = recorded.filter(|it| it.is_named).map(|it| it.contents.bundle.clone());
    chosen.bundle = chosen.bundle.or(named_before);
    let store = progress::store(workspace.paths);
    let bundle = workspace.resolver()?.fetching(&store).resolve(chosen.manifest(workspace)?)?;

    let setup = workspace.setup();
    let bundle = export::shareable(bundle, &setup)?;
    let mut rendered = export::render(&bundle, &targets, export, &setup)?;
    rendered.manifest.is_named = target::pinned(workspace)? != [bundle.name.as_str()];
    settle_unenforced(&mut rendered, recorded, args.allow_unenforced)?;
    Ok((rendered, bundle))
}

/// Returns the targets in the registry's order, so that the order of `--to` changes no byte.
fn targets(named: &[String], recorded: Option<&Manifest>) -> Result<Vec<&'static dyn Exporter>> {
    let names = match (named, recorded) {
        ([], Some(recorded)) => &recorded.targets,
        ([], None) => {
            return Err(Error::invalid("nothing has been exported here yet")
                .hint("name the harnesses, as in `umbel export --to claude-code,codex`"));
        }
        _ => named,
    };
    let ids = names.iter().map(|name| Ok(adapters::find_exporter(name.trim())?.profile().id));
    let ids = ids.collect::<Result<Vec<_>>>()?;
    Ok(adapters::EXPORTERS.iter().copied().filter(|it| ids.contains(&it.profile().id)).collect())
}

/// Refuses the export if a restriction cannot hold. Those that the user lets go are recorded, so
/// that a check in CI passes with them and fails with the next one.
fn settle_unenforced(
    rendered: &mut Rendered,
    recorded: Option<&Manifest>,
    is_allowed: bool,
) -> Result<()> {
    let mut refused = String::new();
    for report in &rendered.reports {
        let (id, title) = (report.profile.id, report.profile.title);
        let known = recorded.and_then(|manifest| manifest.unenforced.get(id));
        let is_known = |subject| known.is_some_and(|known| known.contains(subject));
        let mut subjects = BTreeSet::new();
        for loss in report.losses.iter().filter(|loss| loss.effect == Effect::Unenforced) {
            if !is_allowed && !loss.subjects.iter().all(is_known) {
                let origin = loss.origins.first().map(|it| format!(" ({it})")).unwrap_or_default();
                refused += &format!("\n  {title}: {}{origin}", loss.message);
            }
            subjects.extend(loss.subjects.iter().cloned());
        }
        rendered
            .manifest
            .unenforced
            .extend((!subjects.is_empty()).then(|| (id.to_owned(), subjects)));
    }
    if refused.is_empty() {
        return Ok(());
    }
    let name = &rendered.manifest.contents.bundle;
    Err(Error::invalid(format!(
        "a restriction of bundle `{name}` cannot hold in an export:{refused}"
    ))
    .hint("leave that harness out of --to, or pass --allow-unenforced to export without it"))
}

/// Asks for approval of what the bundle runs. This is the last chance, since a harness runs what is
/// exported with no umbel to ask.
fn approve(bundle: &Bundle, yes: bool, workspace: &Workspace<'_>) -> Result<()> {
    let review = workspace.review(&export::reviewable(bundle))?;
    let mut trust = Trust::load(&review.realm, workspace.paths, &workspace.inputs)?;
    let pending = trust.pending(&review);
    if pending.is_empty() {
        return Ok(());
    }
    approval::ask(&review, &pending, &trust, yes)?;
    trust.approve(&review.bundle, &review.all())
}

fn check(changes: &Changes) -> Result<()> {
    if changes.files.is_empty() && !changes.has_stale_manifest && changes.conflicts.is_empty() {
        output::line("the export is up to date");
        return Ok(());
    }
    changes.files.iter().for_each(|it| output::line(format!("would {} {}", it.verb(), it.path)));
    if changes.has_stale_manifest {
        output::line(format!("would update {EXPORT_MANIFEST}"));
    }
    changes.conflicts.iter().for_each(output::line);
    Err(Error::failed("the export is not up to date")
        .hint("run `umbel export`, and commit the result; --dry-run shows the diff"))
}

fn refuse_conflicts(changes: &Changes) -> Result<()> {
    let conflicts = &changes.conflicts;
    if conflicts.is_empty() {
        return Ok(());
    }
    let in_the_way =
        changes.files.iter().filter(|file| conflicts.iter().any(|it| it.path == file.path));
    in_the_way.into_iter().try_for_each(|change| show_diff(change, output::styled_note))?;
    let list: String = conflicts.iter().map(|conflict| format!("\n  {conflict}")).collect();
    let has = |is_edit| conflicts.iter().any(|conflict| conflict.is_edit() == is_edit);
    let edited = "move each edit into the bundle; then --force overwrites the edited part";
    let foreign = "rename or remove the project's own, or take the item out of the bundle";
    Err(Error::conflict(format!("nothing was written, because:{list}"))
        .hints(has(true).then(|| edited.to_owned()))
        .hints(has(false).then(|| foreign.to_owned())))
}

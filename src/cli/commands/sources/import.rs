//! Implements `umbel import`, which copies a plugin or a set-up into a new bundle.

use std::path::PathBuf;

use crate::artifact::Kind;
use crate::base::error::{Error, Exit, Result};
use crate::base::paths::Paths;
use crate::bundle::check_name;
use crate::cli::ui::{approval, output, prompt};
use crate::convert::import::{Found, Record, Staged};
use crate::launch::Workspace;
use crate::trust::Trust;

/// Copy a plugin or an agent's set-up into a new bundle, to edit
///
/// The source is a plugin, what `umbel pack` wrote, or the set-up in a project or a home directory.
/// The copies go into umbel's config directory, and change only with --refresh.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  umbel import ~ mine\n  umbel import .\n  umbel import --refresh mine"
)]
pub struct Args {
    /// What to import. It is only read
    dir: PathBuf,
    /// The name of the bundle and of its source in the pool [default: the plugin's or directory's]
    name: Option<String>,
    /// Import again into an existing bundle: show the changes, and keep your own edits. The
    /// bundle's name can then stand for DIR
    #[arg(long)]
    refresh: bool,
    /// Approve what it runs without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(mut args: Args, paths: &Paths) -> Result<()> {
    args.name.as_deref().map(check_name).transpose()?;
    let workspace = Workspace::open(paths)?;
    let named = args
        .dir
        .to_str()
        .filter(|word| args.refresh && args.name.is_none() && check_name(word).is_ok());
    let recorded =
        named.and_then(|name| Some((Record::of(name, paths).source()?, name.to_owned())));
    if let Some((dir, name)) = recorded {
        (args.dir, args.name) = (dir, Some(name));
    }
    let dir = paths.cwd.join(&args.dir);
    if !dir.is_dir() {
        return Err(Error::not_found(format!("there is no directory `{}`", args.dir.display()))
            .hint("for a repository, use `umbel adopt`"));
    }
    let found = Found::survey(&dir, &workspace.setup())?;
    if found.is_empty() {
        report_left_out(&found, paths);
        return Err(Error::invalid(format!("`{}` holds nothing to import", args.dir.display()))
            .hint("name a plugin, a pack, a project or your home directory"));
    }
    let name = args.name.map_or_else(|| found.name(), Ok)?;
    if args.refresh {
        return refresh(&workspace, found, &name, args.yes);
    }
    save(&workspace, found, &name, args.yes)?;
    output::hint(format!("launch it with `umbel run {name}`, or pin it with `umbel apply {name}`"));
    Ok(())
}

/// Writes the user bundle `name`, and reports. The user's own home needs no approval.
fn save(workspace: &Workspace<'_>, mut found: Found, name: &str, yes: bool) -> Result<()> {
    let paths = workspace.paths;
    let staged = Staged::new(&mut found, name, workspace)?;
    let (bundle, review) = staged.resolve(&found.index.root, workspace)?;
    if !found.is_users_own {
        let everything: Vec<_> = review.items.iter().collect();
        approval::ask(&review, &everything, &Trust::blank(&review.realm, paths), yes)?;
    }
    staged.commit(&found.index.root, paths)?;

    output::note(format!(
        "Imported {} as {}.",
        contents(&found),
        paths.abbreviate(&staged.bundle_path)
    ));
    report_left_out(&found, paths);
    bundle.warnings.iter().for_each(output::warning);
    report_secrets(&staged);
    if found.is_users_own {
        output::hint(
            "your harness still loads the originals beside these copies, unless you pass --isolate",
        );
        output::hint("to share your set-up without a copy, use `umbel setup`");
    }
    Ok(())
}

/// Shows what the source has changed since the import, and applies that once it is approved.
fn refresh(workspace: &Workspace<'_>, mut found: Found, name: &str, yes: bool) -> Result<()> {
    let paths = workspace.paths;
    if !paths.user_bundles().join(format!("{name}.md")).exists() {
        return Err(Error::not_found(format!("there is no imported bundle `{name}`"))
            .hint("give its name after the directory, or import without --refresh"));
    }
    let (staged, refresh) = Staged::refresh(&mut found, name, paths)?;
    refresh.changes.iter().for_each(|change| output::line(change.diff().trim_end()));
    for path in &refresh.kept {
        let path = paths.abbreviate(&paths.config.join(path));
        output::warning(format!(
            "{path} keeps your edits, and lacks a change in the source that clashes with them"
        ));
    }
    if refresh.changes.is_empty() {
        output::note(format!("Nothing to change in `{name}`."));
        return Ok(());
    }
    let count = output::counted(refresh.changes.len(), "file");
    if !(yes || (prompt::is_interactive() && prompt::confirm(&format!("Change {count}?"), false)?))
    {
        return Err(
            Error::new(Exit::Untrusted, "nothing was changed").hint("to apply this, pass --yes")
        );
    }
    Record::of(name, paths).apply(&refresh, &found.index.root)?;
    output::note(format!("Changed {count} of `{name}`."));
    report_left_out(&found, paths);
    report_secrets(&staged);
    Ok(())
}

fn report_secrets(staged: &Staged) {
    if !staged.secrets.is_empty() {
        output::warning("secrets were not copied; set these variables before you launch:");
        for secret in &staged.secrets {
            output::note(format!("  {} ({})", secret.variable, secret.owner));
        }
    }
}

/// Summarises what was found, as in `2 skills, 1 agent`.
fn contents(found: &Found) -> String {
    let counts = Kind::ALL.into_iter().filter_map(|kind| {
        let count = found.index.of_kind(kind).count();
        (count > 0).then(|| output::counted(count, &kind.to_string()))
    });
    let settings = found.settings.to_json().into_iter().map(|(key, _)| format!("`{key}`"));
    let texts = Some(found.instructions.entries.len()).filter(|count| *count > 0);
    counts
        .chain(texts.map(|count| output::counted(count, "instruction file")))
        .chain(settings)
        .collect::<Vec<_>>()
        .join(", ")
}

fn report_left_out(found: &Found, paths: &Paths) {
    if !found.index.skipped.is_empty() {
        output::note(format!("Left out of {}:", paths.abbreviate(&found.index.root)));
    }
    for skipped in &found.index.skipped {
        output::note(format!("  {}: {}", skipped.place(&found.index.root), skipped.reason()));
    }
}

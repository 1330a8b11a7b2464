//! Implements `umbel setup`, which makes the user's harnesses launch through umbel.

use super::first_bundle::FirstBundle;
use crate::adapters;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::base::files;
use crate::base::paths::Paths;
use crate::bundle::{Scope, VANILLA, check_name};
use crate::cli::commands::launch::shim as shim_verb;
use crate::cli::ui::{bundles, output, prompt, shell};
use crate::launch::editors::{Editor, Setting};
use crate::launch::{Workspace, shim};

/// Make your agents launch through umbel, with a first bundle
///
/// This installs the shims, offers a bundle that follows the set-ups you already have, and prints
/// the line for your shell. It can be run again at any time, and changes no file of a harness or of
/// your shell.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbel setup\n  umbel setup --yes >> ~/.bashrc")]
pub struct Args {
    /// The name of the first bundle
    #[arg(long, default_value = "mine")]
    name: String,
    /// Follow your existing set-ups without asking, but for their hooks, allow rules and variables
    #[arg(long, short)]
    yes: bool,
    /// Start with an empty bundle, which follows nothing
    #[arg(long)]
    no_import: bool,
    /// Remove the shims and the default bundle's setting. Your bundles stay
    #[arg(long, conflicts_with_all = ["name", "no_import"])]
    undo: bool,
    /// Only print the setting that makes an editor, or an SDK, start its agents through umbel
    #[arg(long, conflicts_with_all = ["name", "no_import", "undo"])]
    editor: Option<Editor>,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    if let Some(editor) = args.editor {
        return print_setting(editor, paths);
    }
    check_name(&args.name)?;
    let workspace = Workspace::open(paths)?;
    if args.undo {
        return undo(&workspace);
    }
    report_harnesses(paths);

    let config = paths.abbreviate(&paths.config_file());
    match &workspace.config.default_bundle {
        Some(name) => output::note(format!("`default-bundle` in {config} stays `{name}`.")),
        None => {
            let name = first_bundle(&args, &workspace)?;
            Config::set_default_bundle(&name, paths)?;
            let shown = if name == VANILLA { "no bundle".to_owned() } else { format!("`{name}`") };
            output::note(format!(
                "Projects without a pin now use {shown} (`default-bundle` in {config})."
            ));
        }
    }

    shim_verb::report("Installed", &shim::install(true, paths)?, paths);

    output::note("");
    let installed = shim::installed(paths);
    let next = match installed.is_empty() {
        true => "run `umbel setup` again after you install a harness",
        false => "start your agent as usual",
    };
    if installed.iter().all(|(harness, _)| shim::is_reached(*harness, paths))
        && shim::is_on_path(paths)
    {
        output::note(format!("The shims are first on PATH. Next, {next}."));
    } else {
        shim_verb::print_path_line(paths);
        output::note(format!("Then open a new shell, and {next}."));
    }
    if !installed.is_empty() {
        output::hint("`umbel ps` lists its sessions, and `umbel doctor` checks the set-up");
    }
    Ok(())
}

/// Says where the setting goes on stderr, and gives the setting itself on stdout.
fn print_setting(editor: Editor, paths: &Paths) -> Result<()> {
    let setting = Setting::of(editor, paths)?;
    output::note(format!("Add this to {}:", setting.place));
    output::line(setting.text);
    setting.hints.iter().for_each(output::hint);
    Ok(())
}

fn report_harnesses(paths: &Paths) {
    let installed = shim::installed(paths);
    let titles: Vec<_> = installed.iter().map(|(harness, _)| harness.profile().title).collect();
    if titles.is_empty() {
        let profile = adapters::DEFAULT.profile();
        output::warning("no supported harness is on PATH");
        output::hint(format!("install one, such as {}: {}", profile.title, profile.install));
    } else {
        output::note(format!("Found {}.", titles.join(", ")));
    }
}

/// Chooses or creates the bundle for projects without a pin, and returns its name.
fn first_bundle(args: &Args, workspace: &Workspace<'_>) -> Result<String> {
    let catalog = workspace.catalog()?;
    let own: Vec<_> =
        catalog.listings.iter().filter(|listing| listing.scope == Scope::User).collect();
    if own.iter().any(|listing| listing.name == args.name) {
        output::note(format!("Your bundle `{}` stays as it is.", args.name));
        return Ok(args.name.clone());
    }
    if !args.no_import && follow(args, workspace, !own.is_empty())? {
        return Ok(args.name.clone());
    }
    if own.is_empty() {
        // Not vanilla, whose sessions would not report.
        let path = catalog.path_for_new(
            &workspace.paths.user_bundles(),
            &Scope::User,
            &args.name,
            workspace.paths,
        )?;
        let header =
            serde_json::json!({"name": args.name, "description": "What I want in every project"});
        files::write_atomic(&path, crate::cli::commands::bundles::init::template(&header))?;
        output::note(format!(
            "Created {}, which is empty so far.",
            workspace.paths.abbreviate(&path)
        ));
        return Ok(args.name.clone());
    }
    if args.yes || !prompt::is_interactive() {
        return Ok(VANILLA.to_owned());
    }
    bundles::pick_default(&own)
}

/// Offers a bundle that follows the user's set-ups, and says whether it was written.
fn follow(args: &Args, workspace: &Workspace<'_>, has_bundles: bool) -> Result<bool> {
    let Some(mut bundle) = FirstBundle::find(workspace, &args.name) else { return Ok(false) };
    let has_gains =
        bundle.preview().map_err(|error| error.hint("to go on without, pass --no-import"))?;
    let may_ask = !args.yes && prompt::is_interactive();
    let question =
        format!("Share them through a bundle, `{}`, that follows your set-ups?", args.name);
    let is_wanted = match (has_gains, has_bundles) {
        (true, _) if may_ask => prompt::confirm(&question, true)?,
        // Someone who has bundles already has probably meant one of those to be the default.
        (_, true) => args.yes,
        (_, false) => true,
    };
    if is_wanted {
        bundle.offer_the_rest(may_ask)?;
        bundle.write()?;
    }
    Ok(is_wanted)
}

fn undo(workspace: &Workspace<'_>) -> Result<()> {
    let paths = workspace.paths;
    shim_verb::report("Removed", &shim::uninstall(paths)?, paths);
    if let Some(name) = &workspace.config.default_bundle {
        Config::unset_default_bundle(paths)?;
        let config = paths.abbreviate(&paths.config_file());
        output::note(format!("Removed `default-bundle`, which was `{name}`, from {config}."));
    }
    output::hint("your bundles stay, and `umbel delete NAME` deletes one");
    output::hint(format!("the PATH line in {} is no longer needed", shell::path_line(paths).0));
    Ok(())
}

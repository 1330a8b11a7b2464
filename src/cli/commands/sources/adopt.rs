//! Implements `umbel adopt`, which makes a new bundle of a whole repository.

use crate::base::error::Result;
use crate::base::paths::Paths;
use crate::bundle::{Draft, Scope, check_name};
use crate::cli::ui::change::{self, Gate};
use crate::cli::ui::{output, progress, sources};
use crate::document::to_yaml;
use crate::launch::Workspace;
use crate::source::Coordinate;

/// Make a new bundle of a whole repository, and keep it updatable
///
/// The repository stays a dependency, which `umbel update` moves on. For a copy that you can edit,
/// use `umbel import`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel adopt https://github.com/obra/superpowers")]
pub struct Args {
    /// A coordinate, a GitHub URL or a directory
    source: String,
    /// The bundle's name [default: from the repository's]
    name: Option<String>,
    /// Approve what it runs without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let (workspace, store) = (Workspace::open(paths)?, progress::store(paths));
    let coordinate = Coordinate::from_argument(&args.source, &paths.cwd)?;
    coordinate.check_storable()?;
    let name = args.name.map_or_else(|| coordinate.derived_alias(), Ok);
    let name = (name.and_then(|name| check_name(&name).map(|()| name)))
        .map_err(|error| error.hint("give the bundle's name after the source"))?;
    let path =
        workspace.catalog()?.path_for_new(&paths.user_bundles(), &Scope::User, &name, paths)?;
    let header =
        serde_json::json!({"name": name, "description": format!("Adopted from {coordinate}")});
    let empty = Draft::new(&path, Scope::User, &format!("---\n{}---\n", to_yaml(&header)))?;
    let draft = sources::bundle_of(&workspace, &store, &coordinate, empty)?;

    let bundle = change::save(&workspace, &store, &draft, Gate::Whole, args.yes)?;
    bundle.warnings.iter().for_each(output::warning);
    change::report_lock(&draft);
    let count = output::counted(bundle.items().count(), "artifact");
    output::line(format!("adopted {count} as {}", paths.abbreviate(&path)));
    output::hint(format!("launch it with `umbel run {name}`, or pin it with `umbel apply {name}`"));
    Ok(())
}

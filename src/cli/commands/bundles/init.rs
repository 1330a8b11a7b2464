//! Implements `umbel init`, which creates a bundle.

use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::bundle::{Draft, Project, Scope, check_name};
use crate::cli::commands::bundles::edit;
use crate::cli::ui::change::{self, Gate};
use crate::cli::ui::{output, progress, prompt};
use crate::document::to_yaml;
use crate::launch::Workspace;

/// Holds the examples in a new bundle file. Every line can be uncommented as it stands.
const EXAMPLES: &str = "\
# instructions: Run the tests before you say that a change is done.
# settings:
#   permissions:
#     deny: [\"Bash(git push:*)\", \"Read(./.env)\"]
";

/// Create a bundle
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbel init\n  umbel init web --project --extends base")]
pub struct Args {
    /// Its name [default: a wizard asks for this and the rest]
    name: Option<String>,
    /// Put it in this project's `.claude/bundles/`, and not among your own
    #[arg(long)]
    project: bool,
    /// One line on what it is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A bundle to build on; may be repeated
    #[arg(long, value_name = "NAME", add = crate::cli::ui::bundles::name_completer())]
    extends: Vec<String>,
}

pub fn run(mut args: Args, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    let mut lists = Vec::new();
    let is_wizard = args.name.is_none();
    let name = match args.name.take() {
        Some(name) => check_name(&name).map(|()| name)?,
        None if prompt::is_interactive() => {
            let name = prompt::text("Name:", "", check_name)?;
            lists = ask_the_rest(&mut args, &workspace)?;
            name
        }
        None => {
            return Err(Error::invalid("`init` needs a name when there is no terminal")
                .hint("run `umbel init NAME`"));
        }
    };
    let (scope, dir) = match args.project {
        true => (
            Scope::Project(workspace.project.root.clone()),
            Project::bundles_of(&workspace.project.root),
        ),
        false => (Scope::User, paths.user_bundles()),
    };
    let path = workspace.catalog()?.path_for_new(&dir, &scope, &name, paths)?;

    let mut header = serde_json::Map::from_iter([("name".to_owned(), name.as_str().into())]);
    header.extend(
        args.description
            .filter(|text| !text.is_empty())
            .map(|text| ("description".to_owned(), text.into())),
    );
    lists.insert(0, ("extends", args.extends));
    header.extend(
        lists
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| (key.to_owned(), list.into())),
    );
    let text = template(&header);
    let (mut draft, store) = (Draft::new(&path, scope, &text)?, progress::store(paths));
    match is_wizard {
        true => edit::review(&workspace, &store, &mut draft)?,
        false => change::save(&workspace, &store, &draft, Gate::Added, false)?,
    };
    output::note(format!("Created {}.", paths.abbreviate(&path)));
    output::hint(format!(
        "edit it, add to it with `umbel add --bundle {name} github:ORG/REPO`, and pin it with `umbel apply {name}`"
    ));
    Ok(())
}

/// Returns the text of a new bundle file with these fields.
pub fn template(header: &impl serde::Serialize) -> String {
    format!("---\n{}{EXAMPLES}---\n", to_yaml(header))
}

fn ask_the_rest(
    args: &mut Args,
    workspace: &Workspace<'_>,
) -> Result<Vec<(&'static str, Vec<String>)>> {
    let choose = |question: &str, rows: Vec<String>| -> Result<Vec<String>> {
        Ok(prompt::select_many(question, &rows, &[])?
            .into_iter()
            .map(|index| rows[index].clone())
            .collect())
    };
    args.description = Some(prompt::text(
        "Description:",
        args.description.as_deref().unwrap_or_default(),
        |_| Ok(()),
    )?);
    let scopes =
        ["user: for all of your projects".to_owned(), "project: in this one, to commit".to_owned()];
    args.project = prompt::select("Scope:", &scopes, args.project.into())? == 1;
    let catalog = workspace.catalog()?;
    let usable = catalog.listings.iter().filter(|listing| {
        listing.manifest.is_ok()
            && !catalog.is_shadowed(listing)
            && (args.project || listing.scope == Scope::User)
    });
    args.extends.extend(choose("Extends:", usable.map(|listing| listing.name.clone()).collect())?);
    let from_pool = |kind: Kind| {
        let rows = workspace.resolver()?.pool_references(kind)?;
        Ok((kind.plural(), choose(&format!("Pool {}:", kind.plural()), rows)?))
    };
    Kind::ALL.into_iter().map(from_pool).collect()
}

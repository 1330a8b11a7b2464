//! Implements `umbel add`, which adds chosen items of a source to a bundle.

use super::add_plugin::{self, Adder};
use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::base::suggest::did_you_mean;
use crate::bundle::{Draft, source_of};
use crate::cli::ui::change::{self, Gate};
use crate::cli::ui::instructions::Extras;
use crate::cli::ui::target::Target;
use crate::cli::ui::{output, progress, prompt, sources};
use crate::launch::Workspace;
use crate::source::{Coordinate, Index, alias_from, check_alias};

/// Add chosen items of a repository to a bundle that you have
///
/// The items are skills, agents, hooks, MCP servers or commands. The repository, or directory,
/// becomes a dependency of the bundle.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  umbel add github:obra/superpowers\n  umbel add github:oak/kit@v3 review format --as oak\n  umbel add oak/deploy\n  umbel add code-review@claude-plugins-official"
)]
pub struct Args {
    /// A coordinate, a URL, a directory, NAME@MARKETPLACE, or ALIAS[/LEAF] of a dependency that the bundle has
    source: String,
    /// What to take, as `umbel scan` lists it; KIND:LEAF takes only that kind, and plugin:NAME a marketplace's plugin [default: a picker]
    #[arg(value_name = "LEAF")]
    leaves: Vec<String>,
    /// Take everything, including what later updates bring
    #[arg(long, conflicts_with = "leaves")]
    all: bool,
    /// The dependency's name in the bundle [default: from the repository's]
    #[arg(long = "as", value_name = "ALIAS")]
    alias: Option<String>,
    #[command(flatten)]
    target: Target,
    /// Approve what is added without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let (workspace, store) = (Workspace::open(paths)?, progress::store(paths));
    let mut draft = Draft::open(args.target.clone().for_change(&workspace)?)?;
    let mut adder = Adder { workspace: &workspace, store: &store, draft: &mut draft };
    if let Some(names) = add_plugin::split(&args.source, &paths.cwd) {
        adder.add_named(names, args.alias.clone(), &args.leaves)?;
    } else if !add_from_source(&mut adder, &args)? {
        output::note("Nothing was changed. Space ticks a row, and Enter accepts.");
        return Ok(());
    }

    if !draft.is_changed() {
        output::note(format!("Bundle `{}` already has that.", draft.manifest.name));
        return draft.write(&store);
    }
    let bundle = change::save(&workspace, &store, &draft, Gate::Added, args.yes)?;
    bundle.warnings.iter().for_each(output::warning);
    change::report_lock(&draft);
    sources::report_references(&draft);
    Ok(())
}

/// Gives `false` if the user left the picker as it was.
fn add_from_source(adder: &mut Adder<'_>, args: &Args) -> Result<bool> {
    let (workspace, draft) = (adder.workspace, &mut *adder.draft);
    let mut leaves = args.leaves.clone();
    let alias = match source_of(&args.source) {
        declared if args.alias.is_none() && draft.manifest.deps.contains_key(declared) => {
            let leaf = args.source[declared.len()..].trim_matches('/');
            leaves.splice(..0, (!leaf.is_empty()).then(|| leaf.to_owned()));
            declared.to_owned()
        }
        typed => {
            let coordinate = Coordinate::from_argument(&args.source, &workspace.paths.cwd)
                .map_err(|error| error.hints(did_you_mean(typed, draft.manifest.deps.keys())))?;
            declare(draft, &coordinate, args.alias.clone(), None)?
        }
    };
    let index = sources::open(workspace, adder.store, draft, &alias)?;
    if args.all || leaves.iter().any(|leaf| leaf == "*") {
        sources::add_everything(draft, &alias, &index)?;
    } else if !leaves.is_empty() {
        adder.add_leaves(&alias, &index, &leaves)?;
    } else if prompt::is_interactive() && index.entries.len() > 1 {
        sources::repick(draft, &format!("Use from {alias}:"), &sources::offers(&alias, &index))?;
        let saved = draft.saved.as_ref();
        return Ok(
            !saved.is_some_and(|it| it.manifest.references().eq(draft.manifest.references()))
        );
    } else {
        sources::add(draft, [only_one(&alias, &index)?])?;
    }
    Ok(true)
}

/// Puts a source into `deps`, and gives its alias: the chosen one, or else one made from `name`.
pub(super) fn declare(
    draft: &mut Draft,
    coordinate: &Coordinate,
    alias: Option<String>,
    name: Option<&str>,
) -> Result<String> {
    let choose = |error: Error| error.hint("choose an alias with --as ALIAS");
    coordinate.check_storable()?;
    let spelled = sources::spelled(coordinate, draft);
    let alias = match alias.or_else(|| sources::declared_as(draft, &spelled)) {
        Some(alias) => check_alias(&alias).map(|()| alias)?,
        None => {
            let alias =
                name.map_or_else(|| coordinate.derived_alias(), alias_from).map_err(choose)?;
            if !draft.manifest.deps.contains_key(&alias)
                && draft.manifest.references_to(&alias).next().is_some()
            {
                let message = format!("the bundle already takes `{alias}/…` from your pool");
                return Err(choose(Error::invalid(message))
                    .hint(format!("--as {alias} takes those from this source too")));
            }
            alias
        }
    };
    sources::declare(draft, &alias, &spelled).map_err(|error| {
        choose(error)
            .hint("to move it to another version, change that line and run `umbel install`")
    })?;
    Ok(alias)
}

/// Finds everything that `LEAF` or `KIND:LEAF` names.
pub(super) fn named(alias: &str, typed: &str, index: &Index) -> Result<Vec<(Kind, String)>> {
    let of_kind = |kind: Kind| {
        let singular = kind.plural().trim_end_matches('s');
        let qualified =
            typed.split_once(':').filter(|(word, _)| word.trim_end_matches('s') == singular);
        let leaf = qualified.map_or(typed, |(_, leaf)| leaf);
        let short = leaf.strip_prefix(alias).and_then(|rest| rest.strip_prefix('/'));
        let found = index.find(kind, leaf).or_else(|| index.find(kind, short?))?;
        Some((kind, format!("{alias}/{}", found.leaf)))
    };
    let found: Vec<_> = Kind::ALL.into_iter().filter_map(of_kind).collect();
    if found.is_empty() {
        let leaves = index.entries.iter().map(|entry| &entry.leaf);
        let near = did_you_mean(typed, leaves.chain(index.listings.iter().map(|it| &it.name)));
        return Err(Error::invalid(format!("`{alias}` has nothing called `{typed}`"))
            .hint(near.unwrap_or_else(|| contents(index))));
    }
    Ok(found)
}

/// Returns the source's only artifact, or else its only skill.
fn only_one(alias: &str, index: &Index) -> Result<(Kind, String)> {
    let skills: Vec<_> = index.of_kind(Kind::Skill).collect();
    match (&index.entries[..], &skills[..]) {
        ([only], _) | (_, &[only]) => {
            Ok((only.located.artifact.kind(), format!("{alias}/{}", only.leaf)))
        }
        _ => Err(Error::invalid(format!(
            "say what to take from `{alias}`: name it after the source, or pass --all"
        ))
        .hint(contents(index))),
    }
}

fn contents(index: &Index) -> String {
    const SHOWN: usize = 12;
    let line = |(label, names): (&str, Vec<&str>)| {
        let more = match names.len().saturating_sub(SHOWN) {
            0 => String::new(),
            count => format!(" and {count} more, which `umbel scan` lists"),
        };
        let shown = names[..names.len().min(SHOWN)].join(", ");
        (!names.is_empty()).then(|| format!("\n  {label}: {shown}{more}"))
    };
    let kinds =
        Kind::ALL.map(|kind| (kind.plural(), index.of_kind(kind).map(|it| &*it.leaf).collect()));
    let plugins = ("plugins", index.listings.iter().map(|listing| &*listing.name).collect());
    let extras = Extras::scan(index).ok();
    let instructions =
        ("instructions", extras.iter().flat_map(Extras::instruction_leaves).collect());
    let lines: String = kinds.into_iter().chain([instructions, plugins]).filter_map(line).collect();
    format!(
        "it holds{}",
        if lines.is_empty() {
            " nothing yet, but --all also takes what comes later"
        } else {
            &lines
        }
    )
}

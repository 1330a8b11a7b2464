//! Implements `umbel scan`, which lists what a repository or directory offers to a bundle.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::artifact::{Artifact, Kind};
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;
use crate::cli::ui::instructions::Extras;
use crate::cli::ui::output::Tables;
use crate::cli::ui::{output, progress};
use crate::launch::{Workspace, open_setup};
use crate::source::marketplace::{Listing, Place};
use crate::source::{Coordinate, Entry, Index, link_dir};

/// List what a repository or directory offers to a bundle
///
/// That is its skills, agents, hooks, MCP servers, commands, instructions and bundles.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  umbel scan github:obra/superpowers\n  umbel scan ../my-plugin --json"
)]
pub struct Args {
    /// A directory, a coordinate or a GitHub URL
    #[arg(value_name = "PATH|COORDINATE")]
    source: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let inputs = Inputs::default();
    let root = match Coordinate::from_argument(&args.source, &paths.cwd)? {
        Coordinate::Link(path) => link_dir(&path, &paths.cwd, paths, &inputs)?,
        Coordinate::Git(repository) => progress::store(paths).fetch(&repository)?.root,
        Coordinate::Setup(setup) => {
            let setup = open_setup(&setup.harness, Workspace::open(paths)?.lookup())?;
            return report(&setup.index, args.json);
        }
    };
    if !root.is_dir() {
        let shown = paths.abbreviate(&root.components().collect::<PathBuf>());
        return Err(Error::not_found(format!("there is no directory {shown}"))
            .hint("name a directory, or a coordinate such as github:org/repo"));
    }
    report(&Index::scan(&root, &inputs)?, args.json)
}

fn report(index: &Index, as_json: bool) -> Result<()> {
    let extras = Extras::scan(index)?;
    if as_json {
        let mut object = to_json(index);
        extras.add_to(&mut object);
        output::json(&object);
    } else {
        print(index, &extras);
    }
    Ok(())
}

fn print(index: &Index, extras: &Extras<'_>) {
    let rows = Kind::ALL.into_iter().flat_map(|kind| index.of_kind(kind)).map(|entry| {
        let Entry { leaf, located, .. } = entry;
        let kind = located.artifact.kind().plural().trim_end_matches('s');
        let summary = located.artifact.summary().chars().take(100).collect();
        vec![kind.to_owned(), leaf.clone(), located.name.clone(), summary]
    });
    let mut tables = Tables::default();
    tables.print(&["KIND", "REF", "NAME", "DESCRIPTION"], rows.collect());
    if index.entries.is_empty() && extras.is_empty() && index.listings.is_empty() {
        tables.line("no skills, agents, hooks, MCP servers or commands found");
    }
    let rows = index.listings.iter();
    let rows = rows.map(|it| vec![it.name.clone(), place_of(it, index), it.description.clone()]);
    tables.print(&["PLUGIN", "FROM", "DESCRIPTION"], rows.collect());
    extras.print(&mut tables);
    print_skipped(index, &mut tables);
}

/// Prints a row for each skipped path, but one row for many that share a reason and are no loss to
/// a bundle.
fn print_skipped(index: &Index, tables: &mut Tables) {
    const MAX_ROWS: usize = 3;
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for skipped in index.skipped.iter().filter(|it| !index.is_unfetched_listing(it)) {
        let places = by_reason.entry((skipped.kind, skipped.reason())).or_default();
        places.push(skipped.place(&index.root));
    }
    let mut rows = Vec::new();
    for ((kind, reason), mut places) in by_reason {
        if kind.is_none() && places.len() > MAX_ROWS {
            places = vec![format!("{} and {} more", places[0], places.len() - 1)];
        }
        rows.extend(places.into_iter().map(|place| vec![place, reason.to_owned()]));
    }
    tables.print(&["SKIPPED", "REASON"], rows);
}

fn place_of(listing: &Listing, index: &Index) -> String {
    match &listing.place {
        Place::Here(dir) => format!("./{}", dir.strip_prefix(&index.root).unwrap_or(dir).display()),
        Place::Elsewhere(coordinate) => coordinate.to_string(),
        Place::Unreachable(_) => "-".to_owned(),
    }
}

fn to_json(index: &Index) -> Map<String, Value> {
    let relative = |path: &std::path::Path| {
        path.strip_prefix(&index.root).unwrap_or(path).to_string_lossy().into_owned()
    };
    let item = |Entry { leaf, located, .. }: &Entry| {
        let plugin = located.plugin.as_ref().filter(|plugin| !plugin.parts.is_empty());
        let mut item = json!({
            "name": located.name,
            "ref": leaf,
            "description": located.artifact.summary(),
            "path": relative(&located.file),
            "plugin": plugin.map(|plugin| &plugin.name),
        });
        match &located.artifact {
            Artifact::Skill(prompt) | Artifact::Command(prompt) => {
                item["allowedTools"] = json!(prompt.allowed_tools);
            }
            Artifact::Agent(agent) => {
                item["tools"] = json!(agent.tools);
                item["model"] = json!(agent.model);
            }
            Artifact::Hook(hook) => {
                item["event"] = json!(hook.event);
                item["matcher"] = json!(hook.matcher);
            }
            Artifact::Mcp(_) | Artifact::Lsp(_) | Artifact::Style(_) => {}
        }
        item
    };
    let skipped = index.skipped.iter().map(|skipped| {
        json!({
            "path": relative(&skipped.path),
            "line": skipped.cause.location.as_ref().map(|location| location.line()),
            "kind": skipped.kind,
            "reason": skipped.cause.message,
        })
    });
    let kinds =
        Kind::ALL.map(|kind| (kind.plural().into(), index.of_kind(kind).map(item).collect()));
    let plugins = index.listings.iter().map(|listing| {
        json!({"name": listing.name, "from": place_of(listing, index), "description": listing.description})
    });
    let others =
        [("plugins".to_owned(), plugins.collect()), ("skipped".to_owned(), skipped.collect())];
    kinds.into_iter().chain(others).collect()
}

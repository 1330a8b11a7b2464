//! Implements `umbel list`, which lists the project's bundles and the user's.

use serde_json::{Value, json};

use crate::base::error::Result;
use crate::base::paths::Paths;
use crate::bundle::Listing;
use crate::cli::ui::output;
use crate::launch::Workspace;

/// List the project's bundles and your own
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel list --json")]
pub struct Args {
    /// Print an array of bundles
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    let catalog = workspace.catalog()?;
    let candidates = workspace.pin()?.map(|pin| pin.candidates).unwrap_or_default();
    let rank = |listing: &Listing| {
        candidates
            .iter()
            .position(|name| *name == listing.name)
            .filter(|_| !catalog.is_shadowed(listing))
    };
    if args.json {
        let describe = |listing: &Listing| {
            json!({
                "name": listing.name,
                "description": listing.manifest.as_ref().ok().and_then(|manifest| manifest.description.as_ref()),
                "scope": listing.scope.label(),
                "path": listing.path.to_string_lossy(),
                "extends": parents(listing),
                "pinned": rank(listing).is_some(),
                "default": rank(listing) == Some(0),
                "shadowed": catalog.is_shadowed(listing),
                "error": listing.manifest.as_ref().err().map(ToString::to_string),
            })
        };
        output::json(&catalog.listings.iter().map(describe).collect::<Value>());
        return Ok(());
    }
    if catalog.listings.is_empty() {
        output::line("no bundles found");
        output::hint("make one with `umbel init`, or from what you have with `umbel import`");
    }
    for (index, group) in
        catalog.listings.chunk_by(|one, other| one.scope == other.scope).enumerate()
    {
        let dir = group[0].path.parent().unwrap_or(&group[0].path);
        let gap = if index > 0 { "\n" } else { "" };
        output::line(format!(
            "{gap}{} ({})",
            group[0].scope.label().to_uppercase(),
            paths.abbreviate(dir)
        ));
        let rows = group.iter().map(|listing| {
            let description = match &listing.manifest {
                Ok(manifest) => manifest.description.clone().unwrap_or_default(),
                Err(error) => format!("[broken] {}", error.message),
            };
            let shadowed = if catalog.is_shadowed(listing) { "[shadowed] " } else { "" };
            let pinned = match rank(listing) {
                Some(0) if candidates.len() > 1 => "yes*",
                Some(_) => "yes",
                None => "",
            };
            let cells = [
                listing.name.clone(),
                format!("{shadowed}{description}"),
                parents(listing).join(", "),
                pinned.to_owned(),
            ];
            cells.map(|cell| if cell.is_empty() { "—".to_owned() } else { cell }).to_vec()
        });
        output::table(&["NAME", "DESCRIPTION", "EXTENDS", "PINNED"], rows);
    }
    if candidates.len() > 1 && catalog.listings.iter().any(|listing| rank(listing) == Some(0)) {
        output::note(
            "* is first in the pin, so a launch takes it when there is no terminal to ask on.",
        );
    }
    Ok(())
}

fn parents(listing: &Listing) -> Vec<&str> {
    listing
        .manifest
        .iter()
        .flat_map(|manifest| &manifest.extends)
        .map(|parent| parent.text.as_str())
        .collect()
}

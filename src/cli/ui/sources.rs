//! Brings a source into a bundle: declares it, locks it, and picks from it.

use std::collections::HashSet;
use std::path::Path;

use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::printable;
use crate::bundle::{self, Draft, Edit, Scope};
use crate::cli::ui::instructions::{self, Extras};
use crate::cli::ui::{output, prompt};
use crate::launch::Workspace;
use crate::source::{Check, Coordinate, Index, Store};

/// Spells the coordinate for this bundle. A project's own directories get a relative path, so that
/// they travel with it.
pub fn spelled(coordinate: &Coordinate, draft: &Draft) -> String {
    if let (Coordinate::Link(path), Scope::Project(root)) = (coordinate, &draft.manifest.scope)
        && let Ok(inside) = Path::new(path).strip_prefix(root)
    {
        return format!("link:./{}", inside.display());
    }
    coordinate.to_string()
}

/// Returns the alias under which the bundle already has this coordinate.
pub fn declared_as(draft: &Draft, coordinate: &str) -> Option<String> {
    let mut deps = draft.manifest.deps.iter();
    deps.find(|(_, written)| written.text == coordinate).map(|(alias, _)| alias.clone())
}

/// Adds a dependency to the draft under this alias. Declaring what is already declared changes
/// nothing.
pub fn declare(draft: &mut Draft, alias: &str, coordinate: &str) -> Result<()> {
    match draft.manifest.deps.get(alias) {
        Some(bound) if bound.text != coordinate => {
            Err(Error::invalid(format!("the alias `{alias}` already means {}", bound.text))
                .at(bound.location.clone()))
        }
        _ => draft.edit(Edit::AddDep { alias, coordinate }),
    }
}

/// Indexes what a declared dependency holds. The dependency is locked first, if it is not yet.
pub fn open(
    workspace: &Workspace<'_>,
    store: &Store,
    draft: &mut Draft,
    alias: &str,
) -> Result<Index> {
    let written = &draft.manifest.deps[alias];
    let root = match written.coordinate()? {
        Coordinate::Setup(setup) => {
            return Ok(crate::launch::open_setup(&setup.harness, workspace.lookup())?.index);
        }
        Coordinate::Link(path) => bundle::linked_dir(&draft.manifest, &path, workspace.lookup())?,
        Coordinate::Git(repository) => {
            let checkout = match draft.lock.current(alias, &written.text) {
                Some(locked) => store.locked(&repository, locked, Check::Recorded)?,
                None => store.fetch(&repository)?,
            };
            draft.lock.deps.insert(alias.to_owned(), checkout.locked_as(&written.text));
            checkout.root
        }
    };
    let index = Index::scan(&root, &Inputs::default())?;
    warn_of_submodules(alias, &index);
    if index.entries.is_empty()
        && index.listings.is_empty()
        && !Extras::scan(&index)?.has_instructions()
    {
        let coordinate = &written.text;
        return Err(Error::invalid(format!(
            "{coordinate} holds no skills, agents, hooks, MCP servers or commands"
        ))
        .hint(format!("`umbel scan {coordinate}` says what was skipped, and why")));
    }
    Ok(index)
}

/// Warns that a source's submodules are not fetched. Nobody can tell what a submodule holds, so
/// each is named whatever the user goes on to pick.
fn warn_of_submodules(alias: &str, index: &Index) {
    let inside = index.submodules.iter().filter_map(|dir| dir.strip_prefix(&index.root).ok());
    let names: Vec<_> = inside.map(|dir| dir.display().to_string()).collect();
    if !names.is_empty() {
        output::warning(format!(
            "the submodules of `{alias}` are not fetched: {}",
            names.join(", ")
        ));
    }
}

/// Lists `<alias>/*` for every kind: an update may bring a new one, and a kind of which nothing
/// could be read must still warn.
pub fn add_everything(draft: &mut Draft, alias: &str, index: &Index) -> Result<()> {
    if let (None, Some(listing)) = (index.entries.first(), index.listings.first()) {
        let (coordinate, name) = (&draft.manifest.deps[alias].text, &listing.name);
        return Err(Error::invalid(format!("{coordinate} holds only a list of plugins"))
            .hint(format!("take one by its name, as in `umbel add {coordinate} {name}`")));
    }
    // What a manifest loses belongs to no kind, so no `*` would ever tell of it.
    let is_in_manifest =
        |path: &Path| path.parent().is_some_and(|it| it.ends_with(".claude-plugin"));
    let mut lost = index.skipped.iter().filter(|it| it.kind.is_none() && is_in_manifest(&it.path));
    if let Some(first) = lost.next() {
        let place = first.place(&index.root);
        output::warning(format!("`{alias}` leaves out {place}: {}", first.reason()));
        if let more @ 1.. = lost.count() {
            let coordinate = &draft.manifest.deps[alias].text;
            output::hint(format!("`umbel scan {coordinate}` lists {more} more"));
        }
    }
    Extras::scan(index)?.add_all(draft, alias)?;
    let kinds = Kind::ALL.into_iter().filter(|it| !it.is_rare() || index.of_kind(*it).count() > 0);
    add(draft, kinds.map(|kind| (kind, format!("{alias}/*"))))
}

/// Fills the draft of a new user bundle with everything in one source.
pub fn bundle_of(
    workspace: &Workspace<'_>,
    store: &Store,
    coordinate: &Coordinate,
    mut draft: Draft,
) -> Result<Draft> {
    let alias = coordinate.derived_alias().unwrap_or_else(|_| draft.manifest.name.clone());
    declare(&mut draft, &alias, &coordinate.to_string())?;
    let index = open(workspace, store, &mut draft, &alias)?;
    add_everything(&mut draft, &alias, &index)?;
    Ok(draft)
}

/// Holds one row of a picker.
pub struct Offer {
    pub kind: Kind,
    pub reference: String,
    pub summary: String,
}

pub fn offers(alias: &str, index: &Index) -> Vec<Offer> {
    let entries = Kind::ALL.into_iter().flat_map(|kind| index.of_kind(kind));
    let offers = entries.map(|entry| Offer {
        kind: entry.located.artifact.kind(),
        reference: format!("{alias}/{}", entry.leaf),
        summary: entry.located.artifact.summary(),
    });
    offers.collect()
}

/// Lets the user tick and untick offers, starting from what the bundle lists.
pub fn repick(draft: &mut Draft, question: &str, offers: &[Offer]) -> Result<()> {
    let manifest = draft.manifest.clone();
    let is_listed = |offer: &Offer| manifest.lists(offer.kind, &offer.reference);
    let listed: Vec<_> = (0..offers.len()).filter(|at| is_listed(&offers[*at])).collect();
    let picked: HashSet<_> =
        prompt::select_many(question, &rows(offers), &listed)?.into_iter().collect();
    // A `*` that loses one of its own is spelled out.
    let all_of = |offer: &Offer| (offer.kind, format!("{}/*", bundle::source_of(&offer.reference)));
    let dropped: Vec<_> =
        listed.iter().filter(|at| !picked.contains(at)).map(|at| &offers[*at]).collect();
    let narrowed: HashSet<_> = dropped.iter().map(|offer| all_of(offer)).collect();
    // Adding comes first, so that a list keeps its place in the file.
    for (_, offer) in offers.iter().enumerate().filter(|(at, _)| picked.contains(at)) {
        if !is_listed(offer) || narrowed.contains(&all_of(offer)) {
            draft.edit(Edit::AddReference(offer.kind, &offer.reference))?;
        }
    }
    let dropped = dropped.iter().map(|offer| (offer.kind, offer.reference.clone()));
    dropped
        .chain(narrowed)
        .try_for_each(|(kind, reference)| draft.edit(Edit::RemoveReference(kind, &reference)))
}

/// Lists each reference that the bundle does not list yet.
pub fn add(draft: &mut Draft, references: impl IntoIterator<Item = (Kind, String)>) -> Result<()> {
    for (kind, reference) in references {
        if !draft.manifest.lists(kind, &reference) {
            draft.edit(Edit::AddReference(kind, &reference))?;
        }
    }
    Ok(())
}

/// Says which references the draft gains and loses.
pub fn report_references(draft: &Draft) {
    instructions::report(draft);
    let new: Vec<_> = draft.manifest.references().collect();
    let old: Vec<_> = draft.saved.iter().flat_map(|saved| saved.manifest.references()).collect();
    for (verb, these, others) in [("removed", &old, &new), ("added", &new, &old)] {
        for (kind, reference) in these.iter().filter(|entry| !others.contains(entry)) {
            let kind =
                if reference.ends_with("/*") { kind.plural().to_owned() } else { kind.to_string() };
            output::line(format!("{verb} {kind} {reference}"));
        }
    }
}

/// Formats each offer on one line, since a row that wrapped would push the others off the screen.
fn rows(offers: &[Offer]) -> Vec<String> {
    let columns = ratatui::crossterm::terminal::size().map_or(80, |(width, _)| usize::from(width));
    let width = offers.iter().map(|offer| offer.reference.len()).max().unwrap_or(0).min(40);
    let row = |offer: &Offer| {
        let name =
            format!("{:7}  {:width$}", offer.kind.plural().trim_end_matches('s'), offer.reference);
        let room = columns.saturating_sub(name.chars().count() + 10);
        let summary: String = printable::line(&offer.summary).chars().take(room).collect();
        format!("{name}  {summary}").trim_end().to_owned()
    };
    offers.iter().map(row).collect()
}

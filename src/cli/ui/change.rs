//! Approves and writes a changed bundle. A refusal writes nothing.

use std::collections::HashSet;

use crate::base::error::Result;
use crate::bundle::{self, Bundle, Draft, Origin, Scope, source_of};
use crate::cli::ui::{approval, output};
use crate::launch::Workspace;
use crate::source::Store;
use crate::trust::{ApprovalScope, Review, Runnable, Trust};

/// Says what a verb asks about. Its `--yes` approves that and no more, so that an edit never
/// approves what somebody else put in the bundle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    /// Asks only about the references that the verb adds.
    Added,
    /// Asks about those references, and about what changes with the lock.
    Relocked,
    Whole,
}

pub fn save(
    workspace: &Workspace<'_>,
    store: &Store,
    draft: &Draft,
    gate: Gate,
    yes: bool,
) -> Result<Bundle> {
    let bundle = resolve(workspace, store, draft)?;
    save_resolved(workspace, store, draft, &bundle, gate, yes)?;
    Ok(bundle)
}

pub fn resolve(workspace: &Workspace<'_>, store: &Store, draft: &Draft) -> Result<Bundle> {
    workspace.resolver()?.fetching(store).resolve_with(draft.manifest.clone(), Some(&draft.lock))
}

pub fn save_resolved(
    workspace: &Workspace<'_>,
    store: &Store,
    draft: &Draft,
    bundle: &Bundle,
    gate: Gate,
    yes: bool,
) -> Result<()> {
    let review = workspace.review(bundle)?;
    let mut trust = Trust::load(&review.realm, workspace.paths, &workspace.inputs)?;
    let (asked, mut granted) = match gate {
        Gate::Whole => (trust.pending(&review), Vec::new()),
        _ => sort_out(workspace, draft, bundle, &review, &trust, gate),
    };
    approval::ask(&review, &asked, &trust, yes)?;
    granted.extend(asked);
    // Approval comes first: alone it changes nothing, since the old approvals stay.
    if !granted.is_empty() {
        trust.approve(&bundle.name, &granted)?;
    }
    draft.write(store)?;
    hint_if_pending(&review, &trust);
    Ok(())
}

/// Sorts what is pending into what to ask about, and what to approve unasked. Whatever else is
/// pending stays so.
fn sort_out<'a>(
    workspace: &Workspace<'_>,
    draft: &Draft,
    bundle: &Bundle,
    review: &'a Review,
    trust: &Trust,
    gate: Gate,
) -> (Vec<&'a Runnable>, Vec<&'a Runnable>) {
    let before = review_before(workspace, draft);
    let old_items = || before.iter().flat_map(|before| &before.items);
    let labels = |keep: &dyn Fn(&Origin) -> bool| -> HashSet<_> {
        bundle
            .items()
            .filter(|(_, origin, _)| keep(origin))
            .map(|(_, origin, _)| origin.label())
            .collect()
    };
    let touched = labels(&|origin| is_touched(origin, draft, gate));
    let foreign = labels(&|origin| {
        origin.commit.is_some()
            || bundle.layer_of(origin).is_some_and(|layer| layer.upstream.is_some())
            || draft.manifest.deps.contains_key(source_of(&origin.reference))
    });
    // A new file, on top of nothing but the user's own bundles.
    let others = bundle.layers.iter().filter(|layer| layer.scope != Scope::User).count();
    let is_all_chosen = draft.saved.is_none() && draft.manifest.scope != Scope::User && others == 1;
    // With the bundle's file as it was, whatever is new has come with the lock.
    let is_all_relocked = gate == Gate::Relocked
        && before.is_some()
        && draft.saved.as_ref().is_some_and(|saved| saved.manifest.text == draft.manifest.text);

    let (mut asked, mut granted) = (Vec::new(), Vec::new());
    for item in review.items.iter().filter(|item| !trust.approves(item)) {
        let is_chosen = is_all_chosen || touched.contains(&item.label);
        if old_items().any(|old| old.digest == item.digest) {
            continue;
        } else if is_chosen && !foreign.contains(&item.label) {
            granted.push(item);
        } else if is_all_relocked
            || touched.contains(&item.label)
            || old_items().any(|old| old.label == item.label && trust.approves(old))
        {
            asked.push(item);
        }
    }
    if !review.items.is_empty() {
        let ran_nothing = before.as_ref().is_some_and(|before| before.items.is_empty());
        let own = crate::trust::review_of_file(&draft.manifest, workspace.lookup());
        // A file that added nothing that runs needed no approval, and so has none to carry over.
        let added_nothing = before
            .as_ref()
            .is_some_and(|before| before.manifests.iter().all(|file| file.label != own.label));
        let keeps_approval = added_nothing || was_approved(workspace, draft, trust);
        let files = review.manifests.iter();
        granted.extend(files.filter(|it| ran_nothing || (it.label == own.label && keeps_approval)));
    }
    (asked, granted)
}

/// Writes a change that only takes things away, even from a bundle that does not resolve.
pub fn save_removal(workspace: &Workspace<'_>, store: &Store, draft: &Draft) -> Result<()> {
    if let Scope::Project(root) = &draft.manifest.scope {
        let repository = bundle::Project::repository(root, workspace.paths, &workspace.inputs);
        let realm = ApprovalScope::Repository(repository);
        let mut trust = Trust::load(&realm, workspace.paths, &workspace.inputs)?;
        if was_approved(workspace, draft, &trust) {
            let file = crate::trust::review_of_file(&draft.manifest, workspace.lookup());
            trust.approve(&draft.manifest.name, &[&file])?;
        }
    }
    draft.write(store)
}

pub fn hint_if_pending(review: &Review, trust: &Trust) {
    if !trust.pending(review).is_empty() {
        let name = &review.bundle;
        output::hint(format!(
            "`{name}` runs things that you have not approved; a launch will need `umbel trust {name}`"
        ));
    }
}

/// Says how the lock's entries differ from the saved ones, and whether any do.
pub fn report_lock(draft: &Draft) -> bool {
    print_lock(draft, ["updated", "locked", "unlocked"])
}

/// Prints how the lock would change, for a dry run.
pub fn preview_lock(draft: &Draft) {
    print_lock(draft, ["would update", "would lock", "would unlock"]);
}

fn print_lock(draft: &Draft, [updated, locked, unlocked]: [&str; 3]) -> bool {
    let old = draft.saved.as_ref().and_then(|saved| saved.lock.clone()).unwrap_or_default();
    for (alias, new) in
        draft.lock.deps.iter().filter(|(alias, new)| old.deps.get(*alias) != Some(new))
    {
        let (coordinate, commit) = (&new.coordinate, new.commit.short());
        output::line(match old.deps.get(alias) {
            Some(old) => {
                format!("{updated} {alias}  {coordinate}  {} → {commit}", old.commit.short())
            }
            None => format!("{locked} {alias}  {coordinate}  {commit}"),
        });
    }
    for alias in old.deps.keys().filter(|alias| !draft.lock.deps.contains_key(*alias)) {
        output::line(format!("{unlocked} {alias}"));
    }
    old != draft.lock
}

/// Reviews the bundle as it is on disk, if that resolves without a fetch.
fn review_before(workspace: &Workspace<'_>, draft: &Draft) -> Option<Review> {
    let saved = draft.saved.as_ref()?;
    let bundle = workspace.resolver().ok()?.resolve(saved.manifest.clone()).ok()?;
    workspace.review(&bundle).ok()
}

/// Reports whether the bundle file was approved before the change. A new file counts as approved,
/// since it is the user's own work.
fn was_approved(workspace: &Workspace<'_>, draft: &Draft, trust: &Trust) -> bool {
    let approves =
        |manifest| trust.approves(&crate::trust::review_of_file(manifest, workspace.lookup()));
    draft.saved.as_ref().is_none_or(|saved| approves(&saved.manifest))
}

fn is_touched(origin: &Origin, draft: &Draft, gate: Gate) -> bool {
    let (kind, reference) = (origin.kind, origin.reference.as_str());
    if origin.layer != draft.manifest.name || !draft.manifest.lists(kind, reference) {
        return false;
    }
    let Some(saved) = &draft.saved else { return true };
    let alias = source_of(reference);
    let was_locked = saved.lock.as_ref().and_then(|lock| lock.deps.get(alias));
    let is_declared = |manifest: &bundle::Manifest| manifest.deps.contains_key(alias);
    !saved.manifest.lists(kind, reference)
        || is_declared(&saved.manifest) != is_declared(&draft.manifest)
        || (gate == Gate::Relocked && was_locked != draft.lock.deps.get(alias))
}

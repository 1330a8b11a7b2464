//! Implements `umbel remove`, which takes an item or a dependency out of a bundle.

use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::base::suggest::did_you_mean;
use crate::bundle::{Draft, Edit, Manifest, source_of};
use crate::cli::ui::target::Target;
use crate::cli::ui::{change, output, progress, sources};
use crate::launch::Workspace;

/// Take one item, or a whole dependency, out of a bundle
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbel remove kit\n  umbel remove kit/review --bundle web")]
pub struct Args {
    /// ALIAS, or SOURCE/LEAF
    what: String,
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    let manifest = args.target.for_change(&workspace)?;
    let (mut draft, what) = (Draft::open(manifest.clone())?, args.what.as_str());
    let is_dep = manifest.deps.contains_key(what);
    if is_dep {
        draft.remove_dep(what)?;
    }
    for (kind, _) in manifest.references().filter(|(_, reference)| *reference == what) {
        draft.edit(Edit::RemoveReference(kind, what))?;
    }
    if manifest.instruction_references().any(|reference| reference == what) {
        draft.edit(Edit::RemoveInstructions(what))?;
    }
    if !draft.is_changed() {
        return Err(not_listed(&manifest, what));
    }
    change::save_removal(&workspace, &progress::store(paths), &draft)?;
    sources::report_references(&draft);
    let source = source_of(what);
    if is_dep {
        output::line(format!("removed dependency {what}"));
    } else if manifest.deps.contains_key(source) && !draft.manifest.uses(source) {
        output::hint(format!(
            "nothing is taken from `{source}` now; `umbel remove {source}` drops it"
        ));
    }
    Ok(())
}

fn not_listed(manifest: &Manifest, what: &str) -> Error {
    let known = manifest.references().map(|(_, reference)| reference);
    let known = known.chain(manifest.deps.keys().map(String::as_str));
    let hint = if Kind::ALL.into_iter().any(|kind| manifest.lists(kind, what)) {
        format!("it takes all of `{}/*`; `umbel edit` can untick one", source_of(what))
    } else {
        let inherited = "what it inherits is dropped with `without`, or removed from the parent with --bundle PARENT";
        did_you_mean(what, known)
            .or_else(|| (!manifest.extends.is_empty()).then(|| inherited.to_owned()))
            .unwrap_or_else(|| format!("`umbel show {}` lists what it holds", manifest.name))
    };
    Error::not_found(format!("bundle `{}` does not list `{what}`", manifest.name)).hint(hint)
}

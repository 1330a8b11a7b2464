//! Decides which bundle a verb that edits or locks works on.

use std::sync::Arc;

use crate::base::error::{Error, Exit, Result};
use crate::bundle::{Manifest, Scope, VANILLA};
use crate::cli::ui::{bundles, output, prompt};
use crate::launch::Workspace;

#[derive(Clone, clap::Args)]
pub struct Target {
    /// The bundle [default: the pinned one]
    #[arg(long, value_name = "NAME", add = bundles::name_completer())]
    pub bundle: Option<String>,
}

/// For the verbs that also take the name as a word.
#[derive(Clone, clap::Args)]
pub struct NamedTarget {
    /// The bundle [default: the pinned one]
    #[arg(conflicts_with = "bundle", add = bundles::name_completer())]
    name: Option<String>,
    /// The same, as a flag
    #[arg(long, value_name = "NAME", add = bundles::name_completer())]
    bundle: Option<String>,
}

impl From<NamedTarget> for Target {
    fn from(named: NamedTarget) -> Self {
        Self { bundle: named.name.or(named.bundle) }
    }
}

impl Target {
    /// Finds the bundle that was named, or else the pinned one. `UMBEL_BUNDLE` has no say, because
    /// an agent's shell inherits it.
    pub fn manifest(self, workspace: &Workspace<'_>) -> Result<Arc<Manifest>> {
        let name = match self.bundle {
            Some(name) => name,
            None => from_pin(workspace)?,
        };
        // To these verbs a wrong name is a mistake in usage.
        workspace.manifest(&name).map_err(|error| match error.exit {
            Exit::NotFound => Error { exit: Exit::Invalid, ..error },
            _ => error,
        })
    }

    /// Finds the bundle as `manifest` does, and prints a note if a change would reach beyond this
    /// project.
    pub fn for_change(self, workspace: &Workspace<'_>) -> Result<Arc<Manifest>> {
        let is_implied = self.bundle.is_none();
        let manifest = self.manifest(workspace)?;
        if manifest.scope == Scope::User && (is_implied || workspace.pin()?.is_some()) {
            let note = format!(
                "`{}` is a user bundle, shared by all of your projects; `umbel fork` copies it into this one",
                manifest.name
            );
            output::styled_note(output::DIM, note);
        }
        Ok(manifest)
    }
}

pub fn pinned(workspace: &Workspace<'_>) -> Result<Vec<String>> {
    let candidates = workspace.pin()?.into_iter().flat_map(|pin| pin.candidates);
    Ok(candidates.filter(|name| name != VANILLA).collect())
}

fn from_pin(workspace: &Workspace<'_>) -> Result<String> {
    match &pinned(workspace)?[..] {
        [] => {
            let only = match &workspace.catalog()?.listings[..] {
                [only] => Some(&only.name),
                _ => None,
            };
            let name = only.or(workspace.config.default_bundle.as_ref()).map_or("NAME", |it| it);
            let hint = format!(
                "name one with --bundle {name}, pin one with `umbel apply`, or make one with `umbel init`"
            );
            Err(Error::invalid("no bundle is pinned here").hint(hint))
        }
        [only] => Ok(only.clone()),
        several if prompt::is_interactive() => bundles::pick_pinned(workspace, several),
        several => {
            Err(Error::invalid(format!("several bundles are pinned: {}", several.join(", ")))
                .hint("choose one with --bundle NAME"))
        }
    }
}

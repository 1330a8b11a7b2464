//! Chooses the harness and the bundle, which is the first step of a launch.

use super::{Launcher, Workspace};
use crate::adapters;
use crate::base::error::Result;
use crate::base::log::debug;
use crate::base::paths::variable;
use crate::bundle::{Bundle, Pin, VANILLA};
use crate::harness::Harness;

enum Choice {
    Vanilla,
    Bundle(String),
    /// Ask among a pin's candidates.
    AmongPinned(Pin),
    AmongAll,
}

impl Choice {
    fn named(name: &str) -> Self {
        if name == VANILLA { Self::Vanilla } else { Self::Bundle(name.to_owned()) }
    }
}

/// Names the bundle that a launch is to use.
pub(super) struct Selected {
    /// The bundle's name, or [`VANILLA`] if none is pinned. The other layers of the stack still
    /// apply.
    pub name: String,
    /// Whether the user picked it. Such an answer holds for one launch, so it is not recorded.
    pub was_asked: bool,
}

impl Launcher<'_> {
    /// Takes the requested bundle, or else the one that applies here. It asks the user if there is
    /// a choice.
    pub(super) fn select(
        &self,
        workspace: &Workspace<'_>,
        requested: Option<&str>,
    ) -> Result<Selected> {
        let choice = match requested {
            Some(name) => Choice::named(name),
            None => choose_bundle(workspace, self.frontend.is_interactive())?,
        };
        let (name, was_asked) = match choice {
            Choice::Vanilla => (VANILLA.to_owned(), false),
            Choice::Bundle(name) => (name, false),
            Choice::AmongPinned(pin) => {
                (self.frontend.pick_pinned(workspace, &pin.candidates)?, true)
            }
            Choice::AmongAll => (self.frontend.pick_any(workspace)?, true),
        };
        debug!("the project is {}, and the bundle `{name}`", workspace.project.root.display());
        Ok(Selected { name, was_asked })
    }
}

/// Chooses the harness: by `--harness`, then the invoked binary, then `UMBEL_HARNESS`, then the
/// default.
pub fn choose_harness(
    flag: Option<&str>,
    invoked: Option<&'static dyn Harness>,
) -> Result<&'static dyn Harness> {
    match (flag, invoked, variable("UMBEL_HARNESS")) {
        (Some(name), ..) => adapters::find(name),
        (None, Some(harness), _) => Ok(harness),
        (None, None, Some(name)) => adapters::find(&name.to_string_lossy())
            .map_err(|error| error.hint("it is the value of UMBEL_HARNESS")),
        (None, None, None) => Ok(adapters::DEFAULT),
    }
}

/// Returns the bundle that the command line or the environment asks for, before any file is read.
pub fn requested_bundle(name: Option<&str>) -> Option<String> {
    let from_variable = || variable("UMBEL_BUNDLE").map(|name| name.to_string_lossy().into_owned());
    let is_inside_vanilla =
        || variable("UMBEL_RESOLVED").is_some_and(|value| value == "1").then(|| VANILLA.to_owned());
    // A session without a bundle may still have a build, whose name is no bundle's.
    let is_bundle = |name: &String| Bundle::chosen(name).is_some() || is_inside_vanilla().is_none();
    name.map(str::to_owned).or_else(|| from_variable().filter(is_bundle)).or_else(is_inside_vanilla)
}

/// Chooses a bundle by the pin, and then by `default-bundle`. Without a terminal, nobody is asked.
fn choose_bundle(workspace: &Workspace<'_>, is_interactive: bool) -> Result<Choice> {
    let pin = workspace.pin()?;
    match &pin {
        Some(pin) => debug!("{} names {}", pin.path.display(), pin.candidates.join(", ")),
        None => debug!("there is no pin"),
    }
    Ok(match (pin, &workspace.config.default_bundle) {
        (Some(pin), _) if pin.candidates.len() > 1 && is_interactive => Choice::AmongPinned(pin),
        (Some(pin), _) => Choice::named(pin.default_candidate()),
        (None, Some(name)) => Choice::named(name),
        (None, None) if is_interactive && !workspace.catalog()?.listings.is_empty() => {
            Choice::AmongAll
        }
        (None, None) => Choice::Vanilla,
    })
}

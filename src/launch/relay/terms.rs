//! Learns what a launch in one directory gets, and whether a process that was started in another
//! directory enforces the same.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::{Errand, Role};
use crate::artifact::{Anchor, Rule, Scope};
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::build::ReadyBuild;
use crate::bundle::Bundle;
use crate::harness::{Dispatch, Effect, Loss, Recipe, Restriction};
use crate::launch::{Flags, Process};
use crate::policy::{Action, Calls};

/// Stands for a sandbox among the restrictions.
const SANDBOX: &str = "the sandbox";

/// Holds the part of a launch that the relay needs. A launch without a bundle has none.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub(super) bundle: String,
    pub(super) build: PathBuf,
    pub(super) dir: PathBuf,
    /// The arguments that umbel gives the harness.
    pub(super) own_args: Vec<String>,
    pub(super) reports: bool,
    pub(super) forward: bool,
    restrictions: Vec<Placed>,
}

/// Holds a restriction together with all that decides what it means.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Placed {
    subject: String,
    /// Where its paths start, if that differs from one launch to another.
    place: Option<String>,
    /// Whether it only asks, where a `deny` of the same spelling would forbid.
    asks: bool,
    /// The paths that later rules take out of it.
    exceptions: Vec<String>,
    /// Whether its loss refuses a launch. The loss of a followed rule does not.
    is_binding: bool,
}

impl Placed {
    /// Reports whether this restriction takes away at least what `wanted` does.
    fn holds(&self, wanted: &Self) -> bool {
        (&self.subject, &self.place) == (&wanted.subject, &wanted.place)
            && (wanted.asks || !self.asks)
            && self.exceptions.iter().all(|path| wanted.exceptions.contains(path))
    }
}

impl Terms {
    pub(in crate::launch) fn of(prepared: &ReadyBuild, own_args: &[OsString], dir: &Path) -> Self {
        let ReadyBuild { recipe, project_root, .. } = prepared;
        let (root, launch) = (project_root.display(), dir.display());
        let policy = Dispatch::read(&prepared.dir).unwrap_or_default().policy;
        // An agent's tool list comes and goes with the agent, so it is never lost by itself.
        let rules = recipe.restrictions.iter().filter(|one| one.agent.is_none()).map(|one| {
            let place = match Rule::from(one.subject.clone()).scope() {
                Scope::Path(path) => match path.anchor {
                    Anchor::Root | Anchor::Home => None,
                    Anchor::Project => Some(root.to_string()),
                    Anchor::WorkingDirectory => Some(launch.to_string()),
                },
                _ => None,
            };
            let clause = policy.restrictions().find(|clause| clause.rule == one.subject);
            Placed {
                subject: one.subject.clone(),
                place,
                asks: clause.is_some_and(|clause| clause.action == Action::Ask),
                exceptions: match clause.map(|clause| &clause.calls) {
                    Some(Calls::Path(path)) => path.exceptions.clone(),
                    _ => Vec::new(),
                },
                is_binding: is_binding(one, recipe),
            }
        });
        let sandbox = recipe.sandbox.as_ref().map(|_| Placed {
            subject: SANDBOX.to_owned(),
            place: Some(format!("{} {launch}", prepared.hash)),
            asks: false,
            exceptions: Vec::new(),
            is_binding: true,
        });
        Self {
            bundle: prepared.bundle.clone(),
            build: prepared.dir.clone(),
            dir: dir.to_owned(),
            own_args: own_args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect(),
            reports: recipe.report,
            forward: prepared.forward,
            restrictions: rules.chain(sandbox).collect(),
        }
    }

    /// Reports whether one process can serve both launches. The directory counts as well as the
    /// stack, because path rules, servers and a sandbox all start from it.
    pub(super) fn are_same(one: Option<&Self>, other: Option<&Self>) -> bool {
        one.map(|it| (&it.build, &it.dir)) == other.map(|it| (&it.build, &it.dir))
    }

    /// Lists the restrictions that would not hold in a process that was launched on `running`.
    pub(super) fn lost_under(&self, running: Option<&Self>) -> Vec<&str> {
        let held = running.map_or(&[][..], |terms| &terms.restrictions);
        let is_held = |wanted: &Placed| held.iter().any(|it| it.holds(wanted));
        let lost = self.restrictions.iter().filter(|it| it.is_binding && !is_held(it));
        lost.map(|it| it.subject.as_str()).collect()
    }

    pub(super) fn is_sandboxed(&self) -> bool {
        self.restrictions.iter().any(|it| it.subject == SANDBOX)
    }

    pub(super) fn has_restrictions(&self) -> bool {
        !self.lost_under(None).is_empty()
    }

    /// Refuses a conversation whose restrictions the running process does not hold, and gives a
    /// warning for one that only gets another bundle than its own.
    pub(super) fn compare(
        wanted: Option<&Self>,
        running: Option<&Self>,
        errand: &Errand,
        paths: &Paths,
    ) -> Result<Option<String>> {
        const FIX: &str = "restart the agent in this directory, for instance by opening it in an editor window of its own";
        let title = errand.harness.profile().title;
        let started = match running {
            Some(Self { bundle, dir, .. }) if Bundle::chosen(bundle).is_some() => {
                format!("with bundle `{bundle}` as it was in {}", paths.abbreviate(dir))
            }
            _ => "without a bundle".to_owned(),
        };
        let cause = format!("this {title} serves every conversation {started}");
        let lost = wanted.map(|terms| terms.lost_under(running)).unwrap_or_default().join(", ");
        let is_same_build = wanted.map(|it| &it.build) == running.map(|it| &it.build);
        match wanted {
            Some(Self { bundle, .. }) if !lost.is_empty() => {
                let message =
                    format!("{cause}, so these restrictions of `{bundle}` cannot hold: {lost}");
                if Flags::from_stored(&errand.options).allows_unenforced() {
                    return Ok(Some(message));
                }
                Err(Error::invalid(message)
                    .hint(FIX)
                    .hint("to go on without them, set UMBEL_ALLOW_UNENFORCED=1"))
            }
            _ if is_same_build => Ok(None),
            Some(Self { bundle, .. }) => Ok(Some(format!("{cause}; to get `{bundle}`, {FIX}"))),
            None => Ok(Some(format!("{cause}, although this directory has none"))),
        }
    }

    /// Learns the terms of a directory from another umbel, or why a launch there is refused.
    pub(super) fn ask(errand: &Errand, dir: &Path) -> Result<Option<Self>> {
        // The launch that follows prints the same warnings.
        let mut command = errand.command(Role::Survey, dir)?;
        let output = command.stdin(Stdio::null()).stderr(Stdio::null()).output()?;
        match serde_json::from_slice::<Survey>(&output.stdout) {
            Ok(survey) => survey.map_err(Error::from),
            Err(_) => Err(Error::failed(format!("umbel could not look there ({})", output.status))
                .hint("`umbel doctor` in that directory may say why")),
        }
    }
}

fn is_binding(restriction: &Restriction, recipe: &Recipe) -> bool {
    let mut losses = Vec::from_iter(Loss::of_restrictions("", [restriction]));
    recipe.downgrade_followed_losses(&mut losses);
    losses.iter().any(|loss| loss.effect == Effect::Unenforced)
}

type Survey = Result<Option<Terms>, Refusal>;

/// Carries an [`Error`] from one umbel to another.
#[derive(Serialize, Deserialize)]
struct Refusal {
    exit: crate::base::error::Exit,
    message: String,
    hints: Vec<String>,
}

impl From<Refusal> for Error {
    fn from(Refusal { exit, message, hints }: Refusal) -> Self {
        Self::new(exit, message).hints(hints)
    }
}

/// Builds the answer to a [`Role::Survey`], from the outcome of its dry run.
pub fn survey(outcome: Result<Process>) -> Vec<u8> {
    let refusal =
        |error: Error| Refusal { exit: error.exit, message: error.to_string(), hints: error.hints };
    let survey: Survey = outcome.map(|process| process.terms).map_err(refusal);
    serde_json::to_vec(&survey).unwrap_or_default()
}

//! Writes the first bundle for `umbel setup`, which follows the user's set-up for each harness.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use crate::adapters;
use crate::artifact::Kind;
use crate::base::error::Result;
use crate::base::files;
use crate::bundle::{Bundle, Manifest, Scope};
use crate::cli::ui::{output, prompt};
use crate::document::to_yaml;
use crate::harness::{Effect, Feature, Fitted, Harness, Loss, Options};
use crate::launch::{Workspace, open_setup, shim};
use crate::source::SetupCoordinate;

const BODY: &str = "\
Each `harness:` dependency is your own set-up for that agent, read afresh at every launch. An agent
gets only what it does not load by itself. Deny and ask rules always come along. To share more, add
`hooks: [ALIAS/*]` with `bridgeHooks: true`, or end a dependency with `+allow` or `+env`.
";

pub struct FirstBundle<'a> {
    workspace: &'a Workspace<'a>,
    name: &'a str,
    installed: Vec<&'static dyn Harness>,
    followed: Vec<Followed>,
}

/// Names one harness's set-up, and which of its optional parts the user wants everywhere.
struct Followed {
    harness: &'static dyn Harness,
    coordinate: SetupCoordinate,
    hooks: bool,
}

impl<'a> FirstBundle<'a> {
    /// Follows each harness that is installed or has a config directory. There may be none.
    pub fn find(workspace: &'a Workspace<'a>, name: &'a str) -> Option<Self> {
        let installed = shim::installed(workspace.paths).into_iter().map(|(harness, _)| harness);
        let installed: Vec<_> = installed.collect();
        let is_found = |harness: &&'static dyn Harness| {
            let own = || harness.inspect(&workspace.setup()).own;
            installed.iter().any(|it| it.profile().id == harness.profile().id)
                || own().first().is_some_and(|place| place.path.exists())
        };
        let mut found: Vec<_> = adapters::ALL.iter().copied().filter(is_found).collect();
        found.dedup_by_key(|harness| harness.profile().id);
        let followed = found.into_iter().map(|harness| {
            let id = harness.profile().id.to_owned();
            Followed {
                harness,
                coordinate: SetupCoordinate { harness: id, ..Default::default() },
                hooks: false,
            }
        });
        let followed: Vec<_> = followed.collect();
        (!followed.is_empty()).then_some(Self { workspace, name, installed, followed })
    }

    /// Shows what each installed harness gains and what it cannot get. Says whether any gains.
    pub fn preview(&self) -> Result<bool> {
        let workspace = self.workspace;
        let manifest = Manifest::parse(&self.path()?, Scope::User, &self.text())?;
        let bundle = workspace.resolver()?.resolve(Arc::new(manifest))?;
        let mut previews = Vec::new();
        for harness in &self.installed {
            let (harness, recipe) = workspace.forecast(*harness, &bundle, Options::default())?;
            let fitted = Fitted::new(harness, &bundle, false, &workspace.setup())?.bundle;
            let gains = gains(&fitted, &recipe.losses);
            let losses = recipe.losses.iter().filter(|loss| recipe.is_followed(loss));
            let notes: Vec<_> = losses.map(|loss| loss.message.clone()).collect();
            previews.push((harness.profile().title, gains, notes));
        }
        // A note that several harnesses have is given once, with their names.
        let mut notes = IndexMap::<_, Vec<_>>::new();
        for (title, _, own) in &previews {
            own.iter().for_each(|note| notes.entry(note).or_default().push(*title));
        }
        let mut idle = Vec::new();
        for (title, gains, _) in &previews {
            let own: Vec<_> = notes.iter().filter(|(_, titles)| **titles == [*title]).collect();
            if gains.is_empty() && own.is_empty() {
                idle.push(*title);
                continue;
            }
            let gains = if gains.is_empty() { "nothing yet".to_owned() } else { gains.join(", ") };
            output::note(format!("{title} gains {gains}."));
            own.iter()
                .for_each(|(note, _)| output::note(format!("  - {}", output::wrapped(note, 4))));
        }
        match idle[..] {
            [] => {}
            [only] => output::note(format!("{only} gains nothing yet.")),
            _ => output::note(format!("{} gain nothing yet.", idle.join(", "))),
        }
        for (note, titles) in notes.iter().filter(|(_, titles)| titles.len() > 1) {
            output::note(format!("On {}:\n  - {}", titles.join(", "), output::wrapped(note, 4)));
        }
        Ok(previews.iter().any(|(_, gains, _)| !gains.is_empty()))
    }

    /// Offers what would change how another harness behaves. Without `may_ask`, it is declined.
    pub fn offer_the_rest(&mut self, may_ask: bool) -> Result<()> {
        let mut declined = Vec::new();
        for Followed { harness, coordinate, hooks } in &mut self.followed {
            let setup = open_setup(&coordinate.harness, self.workspace.lookup())?;
            let own_hooks =
                setup.index.of_kind(Kind::Hook).map(|it| it.located.artifact.summary().to_string());
            let rules = setup.settings.permissions.allow.iter().map(ToString::to_string);
            let parts: [(Vec<String>, _, _); 3] = [
                (own_hooks.collect(), "hook", hooks),
                (rules.collect(), "allow rule", &mut coordinate.allow),
                (setup.settings.env.keys().cloned().collect(), "variable", &mut coordinate.env),
            ];
            for (names, noun, is_taken) in parts.into_iter().filter(|(names, ..)| !names.is_empty())
            {
                let part = format!(
                    "{} of {}",
                    output::counted(names.len(), noun),
                    harness.profile().title
                );
                if may_ask {
                    let names = crate::base::printable::line(&names.join(", "));
                    output::note(output::wrapped(&format!("{part}: {names}"), 2));
                }
                *is_taken = may_ask && prompt::confirm(&format!("Also share {part}?"), false)?;
                declined.extend((!*is_taken).then_some(part));
            }
        }
        if !declined.is_empty() {
            output::note(format!(
                "Not shared: {}. The bundle's file says how to add them.",
                declined.join(", ")
            ));
        }
        Ok(())
    }

    pub fn write(&self) -> Result<()> {
        let path = self.path()?;
        files::write_atomic(&path, self.text())?;
        let titles: Vec<_> = self.followed.iter().map(|it| it.harness.profile().title).collect();
        let path = self.workspace.paths.abbreviate(&path);
        output::note(format!("Created {path}, which follows {}.", titles.join(", ")));
        Ok(())
    }

    fn path(&self) -> Result<std::path::PathBuf> {
        let bundles = self.workspace.paths.user_bundles();
        self.workspace.catalog()?.path_for_new(
            &bundles,
            &Scope::User,
            self.name,
            self.workspace.paths,
        )
    }

    fn text(&self) -> String {
        let alias = |followed: &Followed| followed.harness.profile().binary;
        let everything = |followed: &Followed| format!("{}/*", alias(followed));
        let mut header = json!({"name": self.name, "description": "What I want in every project"});
        header["deps"] =
            self.followed.iter().map(|it| (alias(it), it.coordinate.to_string())).collect();
        for kind in Kind::ALL.into_iter().filter(|kind| !kind.is_rare()) {
            let taken = self.followed.iter().filter(|it| kind != Kind::Hook || it.hooks);
            let references: Vec<_> = taken.map(everything).collect();
            if !references.is_empty() {
                header[kind.plural()] = references.into();
            }
        }
        header["instructions"] =
            self.followed.iter().map(|it| json!({"from": everything(it)})).collect();
        if self.followed.iter().any(|it| it.hooks) {
            header["bridgeHooks"] = true.into();
        }
        format!("---\n{}---\n{BODY}", to_yaml(&header))
    }
}

/// Lists what reaches a harness of a bundle that was fitted to it, such as `2 skills`.
fn gains(bundle: &Bundle, losses: &[Loss]) -> Vec<String> {
    let is_kept = |feature, name: &str| {
        let mut dropped = losses.iter().filter(|loss| loss.effect != Effect::Weakened);
        !dropped.any(|loss| loss.feature == feature && loss.is_about(name))
    };
    let items = Kind::ALL.map(|kind| {
        let of_kind = bundle.items().filter(|(_, origin, _)| origin.kind == kind);
        (of_kind.filter(|(name, ..)| is_kept(Feature::of(kind), name)).count(), kind.to_string())
    });
    let rules = bundle.settings.permissions.restrictions();
    let rules = rules.filter(|rule| is_kept(Feature::Permissions, &rule.to_string())).count();
    let others =
        [(bundle.passages.len(), "instruction file".to_owned()), (rules, "rule".to_owned())];
    let counts = items.into_iter().chain(others).filter(|(count, _)| *count > 0);
    counts.map(|(count, noun)| output::counted(count, &noun)).collect()
}

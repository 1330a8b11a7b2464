//! Fits a launch to a project that has an export, so that the harness loads each thing once.
//!
//! Skills, commands, agents and instructions that the harness finds in the project are left out of
//! the build. Hooks go the other way, since a harness may wait for a folder's trust before it runs
//! the project's: the build keeps them, and the exported ones step aside. Rules stay in both.
//!
//! All this happens while a build is made. A warm launch only checks the stamps.

use std::collections::{BTreeMap, HashSet};
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::kit::layout::own_dir;
use super::{Effect, Enforcement, Feature, Harness, Losses, Plan, Setup};
use crate::artifact::{Handler, Kind, Template};
use crate::base::digest::Hasher;
use crate::base::inputs::Inputs;
use crate::base::paths::EXPORT_MANIFEST;
use crate::bundle::{Bundle, Item, Passage, Trigger};
use crate::document::block;
use crate::policy::Policy;

/// Holds the name of the exported bundle in a session whose build runs that bundle's hooks.
pub const LAUNCHED: &str = "UMBEL_LAUNCHED";

/// Holds the part of an export's manifest that says what was exported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExportedItems {
    pub bundle: String,
    /// A digest of each item, by `<kind>/<name>`.
    pub items: BTreeMap<String, String>,
}

impl ExportedItems {
    pub fn of(bundle: &Bundle) -> Self {
        let items = digests(bundle).map(|(kind, name, digest)| (key(kind, name), digest));
        Self { bundle: bundle.name.clone(), items: items.collect() }
    }
}

fn key(kind: Kind, name: &str) -> String {
    format!("{}/{name}", kind.plural())
}

fn digests(bundle: &Bundle) -> impl Iterator<Item = (Kind, &str, String)> {
    /// Returns an item's kind, name and fingerprint. `take_body` spares a long text the escaping
    /// that JSON would give it.
    fn of<T: Clone + Serialize>(
        item: &Item<T>,
        take_body: fn(&mut T) -> String,
    ) -> (Kind, &str, String) {
        let (mut hasher, mut fields) = (Hasher::default(), item.artifact.clone());
        hasher.field(take_body(&mut fields)).field(serde_json::to_vec(&fields).unwrap_or_default());
        for file in &item.payload.own.files {
            hasher.field(file.path.as_os_str().as_encoded_bytes()).field(file.digest);
        }
        (item.origin.kind, &item.name, hasher.finish().short())
    }
    let prompts = bundle.skills.iter().chain(&bundle.commands);
    let prompts = prompts.map(|item| of(item, |prompt| take(&mut prompt.body)));
    let agents = bundle.agents.iter().map(|item| of(item, |agent| take(&mut agent.body)));
    let hooks = bundle.hooks.iter().map(|item| of(item, |_| String::new()));
    let servers = bundle.mcps.iter().map(|item| of(item, |_| String::new()));
    prompts.chain(agents).chain(hooks).chain(servers)
}

/// Describes what one harness gets of a bundle from the project's export. Without an export it is
/// empty.
#[derive(Default)]
pub struct Exported {
    /// The items that the harness loads from the project just as the bundle has them.
    loaded: HashSet<(Kind, String)>,
    /// The loaded commands that the harness sees as skills.
    as_skills: HashSet<String>,
    /// The items that the harness loads in an older form than the bundle now has.
    stale: Vec<(Kind, String)>,
    /// The instructions that the harness loads from the project for all work.
    texts: Vec<String>,
    /// The exported bundle, if it is among this launch's layers.
    launched: Option<String>,
}

impl Exported {
    pub(super) fn find(
        harness: &dyn Harness,
        bundle: &Bundle,
        isolate: bool,
        setup: &Setup<'_>,
    ) -> Self {
        // A manifest that cannot be read is for `umbel export` to report. A launch only loses this.
        let text = setup.inputs.read_text(&setup.project_root.join(EXPORT_MANIFEST)).ok().flatten();
        let Some(export) = text.and_then(|it| serde_json::from_str::<ExportedItems>(&it).ok())
        else {
            return Self::default();
        };
        let is_layer = bundle.layers.iter().any(|layer| layer.manifest.name == export.bundle);
        let mut found = Self { launched: is_layer.then_some(export.bundle), ..Self::default() };
        if isolate {
            return found;
        }
        let texts = harness.instruction_handling().loaded(setup, false).into_iter();
        found.texts = texts.filter(|(_, globs)| globs.is_empty()).map(|(text, _)| text).collect();

        // Only what is found gets a stamp, so that no warm launch looks through the whole set-up.
        let native = harness.inspect(&Setup { inputs: &Inputs::default(), ..*setup });
        let mut ambient: Vec<_> = native.always.iter().chain(&native.unless_isolated).collect();
        ambient.retain(|it| it.path.starts_with(setup.project_root));
        for (kind, name, digest) in digests(bundle) {
            let Some(recorded) = export.items.get(&key(kind, name)) else { continue };
            let hook = bundle.hooks.iter().find(|it| kind == Kind::Hook && it.name == name);
            // A harness knows a hook only by its event.
            let called = hook.map_or(name, |hook| &hook.artifact.event);
            let as_kind =
                |kind| ambient.iter().find(|it| it.kind == Some(kind) && it.name == called);
            let as_skill = || as_kind(Kind::Skill).filter(|_| kind == Kind::Command);
            let Some(native) = as_kind(kind).or_else(as_skill) else { continue };
            if kind == Kind::Hook && setup.paths.cwd != setup.project_root {
                // Below the root, Claude Code does not read the project's settings.
                continue;
            }
            setup.inputs.exists(&native.path);
            if *recorded != digest {
                found.stale.push((kind, name.to_owned()));
                continue;
            }
            found.loaded.insert((kind, name.to_owned()));
            found.as_skills.extend((native.kind != Some(kind)).then(|| name.to_owned()));
        }
        found
    }

    /// Reports whether the harness loads this item from the project, just as the bundle has it.
    pub fn has(&self, kind: Kind, name: &str) -> bool {
        !self.loaded.is_empty() && self.loaded.contains(&(kind, name.to_owned()))
    }

    /// Takes out what the harness would have twice. Where it keeps one item of each name, such as
    /// a server, the build's stays and wins.
    pub(super) fn leave_out(&self, bundle: &mut Bundle, policy: &Policy, harness: &dyn Harness) {
        let is_doubled = |kind, name: &str| harness.prefixes(kind) && self.has(kind, name);
        let is_guarded = |name: &str| {
            let list = policy.agents.get(name);
            list.is_some_and(|list| harness.enforce_tool_list(list) != Enforcement::Native)
        };
        bundle.skills.retain(|it| !self.has(Kind::Skill, &it.name));
        bundle.agents.retain(|it| !is_doubled(Kind::Agent, &it.name) || is_guarded(&it.name));
        bundle.commands.retain(|it| {
            !is_doubled(Kind::Command, &it.name) && !self.as_skills.contains(&it.name)
        });
        // Only a command can step aside.
        bundle.hooks.retain(|it| {
            !matches!(it.artifact.handler, Handler::Other(_)) || !self.has(Kind::Hook, &it.name)
        });
        if bundle.passages.iter().any(|passage| self.has_passage(passage)) {
            bundle.retain_passages(|passage| !self.has_passage(passage));
        }
    }

    fn has_passage(&self, passage: &Passage) -> bool {
        let wanted = match &passage.trigger {
            Trigger::Always => passage.text.trim(),
            Trigger::Request(about) => &format!("when this applies: {about}"),
            // Such a text is a whole file, which a build already knows to leave out.
            Trigger::Paths { .. } => return false,
        };
        let ends_there = |text: &str, at| text[at + wanted.len()..].starts_with('\n');
        let blocks = self.texts.iter().filter_map(|text| Some(text.split_once(block::BEGIN)?.1));
        blocks.into_iter().any(|it| it.match_indices(wanted).any(|(at, _)| ends_there(it, at)))
    }

    /// Adds to the plan what the items that stay may need of those that were left out.
    pub(super) fn complete(&self, plan: &mut Plan, whole: &Bundle) {
        if let Some(name) = &self.launched {
            plan.set_env(LAUNCHED, Template::literal(name));
        }
        for (name, origin, payload) in whole.items().filter(|it| self.has(it.1.kind, it.0)) {
            plan.files.copy(own_dir(origin.kind, name), &payload.own);
            payload.carried.iter().for_each(|tree| plan.files.copy("", tree));
        }
        for kind in Kind::ALL {
            let names = self.stale.iter().filter(|it| it.0 == kind).map(|it| &it.1);
            let cause = format!(
                "the project's export has an older form of these {}; run `umbel export`",
                kind.plural()
            );
            plan.lose_each(Feature::of(kind), Effect::Weakened, &cause, names);
        }
    }
}

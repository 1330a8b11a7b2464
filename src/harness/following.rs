//! Fits a bundle that follows the user's own set-ups to one harness.
//!
//! The harness gets only what it does not load by itself. A followed rule was written for another
//! program, so one that cannot hold is left out, where a bundle's own would refuse the launch.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Build, Effect, Feature, Harness, Loss, Losses, Recipe, Setup};
use crate::artifact::{Kind, Rule};
use crate::base::error::Result;
use crate::bundle::{Bundle, Origin, Passage};
use crate::source::{LeftOut, OwnSetup, fingerprint, server_fingerprint};

/// Holds a bundle without the followed parts that one harness loads by itself.
pub struct Fitted {
    pub bundle: Bundle,
    /// What this harness cannot get from the other harnesses' set-ups.
    losses: Vec<Loss>,
}

impl Fitted {
    pub fn new(
        harness: &dyn Harness,
        bundle: &Bundle,
        isolate: bool,
        setup: &Setup<'_>,
    ) -> Result<Self> {
        let mut bundle = bundle.clone();
        if bundle.followed.is_empty() {
            return Ok(Self { bundle, losses: Vec::new() });
        }
        let isolate = isolate || bundle.isolate == Some(true);
        // A user who follows servers wants more of them, so do not hide the harness's own.
        if bundle.mcps.iter().any(|item| item.origin.followed.is_some()) {
            bundle.merge_mcp.get_or_insert(true);
        }
        let has = Present::on(harness, &bundle, isolate, setup)?;
        retain_items(&mut bundle, |origin| !has.item(origin));
        bundle.retain_passages(|passage| !has.passage(passage));

        let (id, own) = (harness.profile().id, &has.own.settings);
        if !isolate {
            let rules = &mut bundle.settings.permissions;
            let lists = [&mut rules.allow, &mut rules.ask, &mut rules.deny];
            let natives = [&own.permissions.allow, &own.permissions.ask, &own.permissions.deny];
            for (list, native) in lists.into_iter().zip(natives) {
                list.retain(|rule| !is_followed(rule) || !native.contains(rule));
            }
            bundle.settings.env.retain(|name, value| own.env.get(name) != Some(value));
        }

        let others = bundle.followed.iter().filter(|it| isolate || it.harness != id);
        let left_out = others.flat_map(|it| &it.left_out).chain(&bundle.followed_faults);
        let mut losses = Vec::new();
        for LeftOut { kind, fingerprint, cause } in left_out {
            if fingerprint.as_ref().is_none_or(|it| !has.fingerprints.contains(it)) {
                let feature = kind.map_or(Feature::Permissions, Feature::of);
                losses.lose(feature, Effect::Dropped, format!("not followed: {cause}"));
            }
        }
        let mut fitted = Self { bundle, losses };
        let policy = fitted.bundle.policy();
        let costly = policy.restrictions().filter(|clause| harness.costs_other_tools(clause));
        let costly: Vec<_> = costly.map(ToString::to_string).collect();
        fitted.leave_out_rules(&costly, true, "holding them would switch off other tools here");
        let costly = fitted.bundle.agents.extract_if(.., |item| {
            let list = policy.agents.get(&item.name).filter(|_| item.origin.followed.is_some());
            list.is_some_and(|list| harness.list_costs_other_tools(list))
        });
        let cause = "these followed agents are left out, since their tool lists would switch off tools for the whole session";
        fitted.losses.lose_each(Feature::Agents, Effect::Dropped, cause, costly.map(|it| it.name));
        Ok(fitted)
    }

    /// Compiles the bundle without the followed rules that cannot hold. It marks each loss that is
    /// due to following, so that a launch reports it only once.
    pub(super) fn compile(mut self, compile: impl Fn(&Bundle) -> Result<Build>) -> Result<Build> {
        let mut build = compile(&self.bundle)?;
        if self.leave_out_unheld_rules(&build.plan.recipe.losses) {
            build = compile(&self.bundle)?;
        }
        let unfollowed = without_followed(&self.bundle);
        let recipe = &mut build.plan.recipe;
        let own_losses = match recipe.losses.is_empty() {
            true => Vec::new(),
            false => compile(&unfollowed)?.plan.recipe.losses,
        };
        recipe.losses.extend(self.losses);
        let is_own = |loss: &Loss| own_losses.iter().any(|own| own.cause == loss.cause);
        recipe.followed.losses = recipe.losses.iter().filter(|it| !is_own(it)).cloned().collect();
        recipe.followed.has_grants = self.bundle.settings.permissions.allow.iter().any(is_followed);
        let own_subjects = subjects(&unfollowed);
        recipe.followed.subjects = subjects(&self.bundle);
        recipe.followed.subjects.retain(|subject| !own_subjects.contains(subject));
        Ok(build)
    }

    /// Removes each followed rule that would refuse the launch, or that would block where it should
    /// ask. Returns whether there was one.
    fn leave_out_unheld_rules(&mut self, found: &[Loss]) -> bool {
        let mut is_changed = false;
        for loss in found.iter().filter(|loss| loss.feature == Feature::Permissions) {
            is_changed |= match loss.effect {
                Effect::Unenforced => {
                    self.leave_out_rules(&loss.subjects, true, "they cannot hold here")
                }
                _ => self.leave_out_rules(
                    &loss.subjects,
                    false,
                    "their question would become a block here",
                ),
            };
        }
        is_changed
    }

    /// Removes the followed `ask` rules in `named`, and with `denies` the `deny` rules too. Returns
    /// whether there was one. The followed allow rules go with them, since one may have been safe
    /// only beside them.
    fn leave_out_rules(&mut self, named: &[String], denies: bool, reason: &str) -> bool {
        let rules = &mut self.bundle.settings.permissions;
        let is_named = |rule: &mut Rule| is_followed(rule) && named.contains(&rule.to_string());
        let mut unheld: Vec<_> = rules.ask.extract_if(.., is_named).collect();
        unheld.extend(rules.deny.extract_if(.., |rule| denies && is_named(rule)));
        if unheld.is_empty() {
            return false;
        }
        let cause = format!("these followed rules are left out, since {reason}");
        self.losses.lose_each(Feature::Permissions, Effect::Dropped, &cause, unheld);
        let grants = rules.allow.extract_if(.., |rule| is_followed(rule));
        let cause = "these followed allow rules are left out, since a restriction beside them is";
        self.losses.lose_each(Feature::Permissions, Effect::Dropped, cause, grants);
        true
    }
}

/// Records what a launch must know of the followed part of its build.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct FollowedPart {
    /// The names of the items, and the rules, that only a followed set-up has.
    subjects: Vec<String>,
    /// The build's losses that the bundle would not have without those items and rules.
    losses: Vec<Loss>,
    /// Whether the build has followed allow rules.
    has_grants: bool,
}

impl Recipe {
    /// Reports whether a loss concerns only what was followed.
    pub fn is_followed(&self, loss: &Loss) -> bool {
        let FollowedPart { subjects, losses, .. } = &self.followed;
        losses.contains(loss)
            || (!loss.subjects.is_empty() && loss.subjects.iter().all(|it| subjects.contains(it)))
    }

    /// Turns the refusal of a command that gets nothing of the build into a warning, if every
    /// restriction that it loses is a followed one.
    pub fn downgrade_lost_bundle(&self, losses: &mut [Loss]) {
        let is_excused = |subject: &String| {
            let mut about = self.restrictions.iter().filter(|it| it.subject == *subject);
            about.any(|it| self.followed.subjects.contains(it.agent.as_ref().unwrap_or(subject)))
        };
        for loss in losses.iter_mut().filter(|loss| !loss.subjects.is_empty()) {
            if loss.subjects.iter().all(is_excused) {
                loss.effect = Effect::Dropped;
            }
        }
    }

    /// Turns a refusal into a warning where only followed rules fail to hold, as on an old version.
    /// If the build has followed allow rules the refusal stands, since it is too late to take them
    /// out.
    pub fn downgrade_followed_losses(&self, losses: &mut [Loss]) {
        for loss in losses.iter_mut().filter(|loss| loss.effect == Effect::Unenforced) {
            if self.is_followed(loss) && !self.followed.has_grants {
                loss.effect = Effect::Dropped;
                loss.message = format!("followed rules are left out: {}", loss.message);
            }
        }
    }
}

/// Records what a harness loads in this launch without umbel.
struct Present {
    own: OwnSetup,
    fingerprints: HashSet<String>,
    texts: HashSet<String>,
    /// The canonical path of everything ambient, such as a skill in another harness's directory.
    paths: HashSet<PathBuf>,
}

impl Present {
    fn on(
        harness: &dyn Harness,
        bundle: &Bundle,
        isolate: bool,
        setup: &Setup<'_>,
    ) -> Result<Self> {
        let native = harness.inspect(setup);
        let own =
            OwnSetup::read(harness.profile().id, &native.own, &setup.paths.home, setup.inputs)?;
        let mut loaded = native.loaded_beside(bundle, isolate);
        loaded.retain(|item| {
            !native.only_on_some_versions.iter().any(|it| item.path.starts_with(it))
        });
        let (servers, files): (Vec<_>, Vec<_>) =
            loaded.into_iter().partition(|item| item.kind == Some(Kind::Mcp));
        let paths = files.iter().filter_map(|item| item.path.canonicalize().ok()).collect();

        let is_loaded = |file: &Path| !isolate || is_among(file, &paths);
        let hides_servers = isolate || native.hides_servers(bundle);
        let artifacts = own.index.entries.iter().map(|entry| &entry.located);
        let artifacts = artifacts.filter(|it| match it.artifact.kind() {
            Kind::Mcp => !hides_servers,
            _ => is_loaded(&it.file),
        });
        let servers = servers.iter().map(|server| server_fingerprint(&server.name));
        let fingerprints = artifacts.map(fingerprint).chain(servers).collect();
        let instructions = own.instructions.entries.iter().map(|entry| &entry.instruction);
        let texts = instructions.filter(|it| is_loaded(&it.file)).flat_map(|it| {
            [&it.text].into_iter().chain(it.imports.iter().map(|(_, text)| text)).cloned()
        });
        let texts = texts.collect();
        Ok(Self { own, fingerprints, texts, paths })
    }

    fn item(&self, origin: &Origin) -> bool {
        origin.followed.as_ref().is_some_and(|fingerprint| {
            self.fingerprints.contains(fingerprint)
                || (origin.kind == Kind::Skill && is_among(&origin.file, &self.paths))
        })
    }

    fn passage(&self, passage: &Passage) -> bool {
        passage.is_followed
            && (self.texts.contains(&passage.text) || is_among(&passage.file, &self.paths))
    }
}

/// Reports whether a file is one of these canonical paths, or lies below one.
fn is_among(file: &Path, paths: &HashSet<PathBuf>) -> bool {
    file.ancestors().any(|path| path.canonicalize().is_ok_and(|real| paths.contains(&real)))
}

fn is_followed(rule: &Rule) -> bool {
    rule.origin.as_ref().is_some_and(|origin| origin.followed.is_some())
}

fn retain_items(bundle: &mut Bundle, keep: impl Fn(&Origin) -> bool) {
    bundle.skills.retain(|item| keep(&item.origin));
    bundle.agents.retain(|item| keep(&item.origin));
    bundle.hooks.retain(|item| keep(&item.origin));
    bundle.mcps.retain(|item| keep(&item.origin));
    bundle.commands.retain(|item| keep(&item.origin));
}

pub fn without_followed(bundle: &Bundle) -> Bundle {
    let mut bundle = bundle.clone();
    retain_items(&mut bundle, |origin| origin.followed.is_none());
    bundle.retain_passages(|passage| !passage.is_followed);
    let rules = &mut bundle.settings.permissions;
    for list in [&mut rules.allow, &mut rules.ask, &mut rules.deny] {
        list.retain(|rule| !is_followed(rule));
    }
    bundle
}

/// Lists every item and rule of a bundle that a loss can be about.
fn subjects(bundle: &Bundle) -> Vec<String> {
    let rules = &bundle.settings.permissions;
    let rules = rules.restrictions().chain(&rules.allow).map(Rule::to_string);
    bundle.items().map(|(name, ..)| name.to_owned()).chain(rules).collect()
}

//! Defines the contract for exporting a bundle to the project's own files, which are its second
//! destination.
//!
//! An [`Exporter`] describes the files that its harness loads from a project, for people who start
//! it without umbel. It writes nothing: `convert::export` merges the descriptions with what the
//! project has. The result is committed, so it may depend on nothing but the bundle and the project.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::compile::Renderable;
use super::{
    Content, Effect, Enforcement, Feature, Harness, Loss, Losses, Plan, Restriction, Setup, Target,
};
use crate::base::paths::EXPORT_DIR;
use crate::bundle::Bundle;
use crate::document::{parse_json, parse_toml, pretty_json};
use crate::policy::{Calls, Clause, NO_BYPASS, Policy, ToolList};

pub trait Exporter: Sync {
    fn profile(&self) -> &'static ExportProfile;

    /// Says how one `deny` or `ask` clause holds in a project that is started without umbel.
    ///
    /// A rule of the harness's own counts as [`Enforcement::Native`], even if it sees less than
    /// the guard would. [`Enforcement::Guard`] counts only if `render` then sets the guard up.
    fn enforce(&self, clause: &Clause, bundle: &Bundle, project: &ProjectView<'_>) -> Enforcement;

    /// Says how a subagent's tool list holds in the project. An agent whose list is lost is left
    /// out.
    fn enforce_tool_list(&self, list: &ToolList, project: &ProjectView<'_>) -> Enforcement;

    /// Says how the ban on skipping the harness's prompts holds in the project. It is asked only if
    /// the profile has one.
    fn enforce_no_bypass(&self, _: &ProjectView<'_>) -> Enforcement {
        Enforcement::Native
    }

    /// Describes the project's files for a bundle, which comes without its rules.
    ///
    /// The core places the skills, the scripts and the other files that items carry, and reports
    /// what the profile does not list. Two exporters may describe one file, if they agree on it.
    fn render(&self, bundle: &Bundle, target: &ProjectTarget<'_>) -> ProjectPlan;
}

/// Holds what an exporter declares about its harness.
#[derive(Debug)]
pub struct ExportProfile {
    /// Its name for `--to`.
    pub id: &'static str,
    pub title: &'static str,
    /// What it can be given through a project.
    pub carries: &'static [Feature],
    /// Each directory whose skills it loads. The first is used if no other target needs one of them.
    pub skill_dirs: &'static [&'static str],
    /// Whether it fills in `${CLAUDE_SKILL_DIR}` by itself.
    pub knows_skill_dir: bool,
    /// The directory and the ending of its instructions for some files, if it has such a thing.
    pub path_rules: Option<(&'static str, &'static str)>,
    /// Whether a project can forbid it to skip its permission prompts.
    pub forbids_bypass: bool,
    /// What its own rules let through, as the end of the sentence "its own rules miss ...".
    pub misses: &'static str,
    /// What whoever exports to it should know, such as what waits for a folder's trust.
    pub caveat: Option<&'static str>,
    /// How its cloud agent gets umbel, if the guard runs there.
    pub cloud_setup: Option<&'static str>,
}

/// Describes the project that a bundle is exported to.
#[derive(Clone, Copy)]
pub struct ProjectView<'a> {
    pub setup: &'a Setup<'a>,
    /// Every target of this export, since harnesses read each other's files.
    pub targets: &'a [&'static dyn Exporter],
    /// Reads a file of the project as it would be without an earlier export.
    pub read_own: &'a dyn Fn(&str) -> Option<String>,
    /// The answers of [`Self::json_file`], which an exporter may ask once for each rule.
    pub json_files: &'a RefCell<BTreeMap<String, Rc<JsonFile>>>,
}

/// Holds a JSON file as a harness finds it, with the parts that an earlier export wrote.
pub struct JsonFile {
    /// It is null if the file is missing, or is not plain JSON.
    pub value: Value,
    bad_line: Option<usize>,
    has_byte_order_mark: bool,
}

impl ProjectView<'_> {
    pub fn is_target(&self, profile: &ExportProfile) -> bool {
        self.targets.iter().any(|target| target.profile().id == profile.id)
    }

    /// Returns the text that people wrote in a file, without umbel's parts, or `None` if they have
    /// no such file.
    pub fn own_text(&self, file: &str) -> Option<String> {
        (self.read_own)(file)
    }

    /// Returns the settings that people wrote in a JSON or TOML file. A missing or broken one is
    /// null.
    pub fn own_settings(&self, file: &str) -> Value {
        let parse = if file.ends_with(".toml") { parse_toml } else { parse_json };
        let parsed = self.own_text(file).and_then(|text| parse(file.as_ref(), &text).ok());
        parsed.map(|node| node.to_json()).unwrap_or_default()
    }

    /// Returns a JSON file of the project, which is read only the first time.
    pub fn json_file(&self, file: &str) -> Rc<JsonFile> {
        let read = || {
            let text = std::fs::read_to_string(self.setup.project_root.join(file));
            let text = text.unwrap_or_default();
            let bare = text.trim_start_matches('\u{feff}');
            let error = serde_json::from_str::<IgnoredAny>(bare).err();
            Rc::new(JsonFile {
                value: serde_json::from_str(bare).unwrap_or_default(),
                bad_line: error.filter(|_| !bare.trim().is_empty()).map(|error| error.line()),
                has_byte_order_mark: bare != text,
            })
        };
        Rc::clone(self.json_files.borrow_mut().entry(file.to_owned()).or_insert_with(read))
    }

    /// Returns a loss for whatever is in `file`, if that is JSON which only a lenient reader
    /// accepts.
    ///
    /// An export keeps people's comments, but most harnesses skip the whole file for one.
    pub fn unreadable(&self, file: &str, takes_byte_order_mark: bool) -> Option<Enforcement> {
        let found = self.json_file(file);
        let (line, fault) = match found.bad_line {
            Some(line) => (line, "comment or final comma"),
            None if found.has_byte_order_mark && !takes_byte_order_mark => (1, "byte order mark"),
            None => return None,
        };
        Some(Enforcement::Lost(format!(
            "it skips all of {file} unless that is plain JSON; remove the {fault} near line {line}, or lose"
        )))
    }

    /// Chooses the fewest directories of skills that give every target the skills.
    pub fn skill_dirs(&self) -> Vec<&'static str> {
        let mut needs: Vec<_> = self.targets.iter().map(|it| it.profile().skill_dirs).collect();
        // Whoever has the least choice chooses first.
        needs.sort_by_key(|dirs| dirs.len());
        let mut chosen = Vec::new();
        for dirs in needs {
            if !dirs.iter().any(|dir| chosen.contains(dir)) {
                chosen.extend(dirs.first());
            }
        }
        chosen
    }
}

/// Describes the project and the policy that one exporter renders for.
pub struct ProjectTarget<'a> {
    pub project: ProjectView<'a>,
    /// What the bundle's rules and tool lists mean.
    pub policy: &'a Policy,
    /// How each of them holds, by the exporter's own answers.
    restrictions: &'a [Restriction],
    /// Where this harness's guard finds its rules, from the project's root.
    guard_dir: String,
}

impl ProjectTarget<'_> {
    /// Returns the target for the code that an adapter shares between a build and a project.
    pub fn on(&self, harness: &'static dyn Harness) -> Target<'_> {
        Target::for_project(harness, self.policy, &self.guard_dir, self.project.setup)
    }

    pub fn is_native(&self, clause: &Clause) -> bool {
        let subject = clause.to_string();
        let mut answers = self.restrictions.iter().filter(|one| one.subject == subject);
        answers.all(|one| one.enforcement == Enforcement::Native)
    }

    /// Reports whether this agent's tool list, if it has one, needs no guard.
    pub fn is_native_agent(&self, name: &str) -> bool {
        let mut answers = self.restrictions.iter().filter(|it| it.agent.as_deref() == Some(name));
        answers.all(|one| one.enforcement == Enforcement::Native)
    }

    /// Reports whether any restriction is left to the guard, so that its users need umbel.
    pub fn needs_guard(&self) -> bool {
        self.restrictions.iter().any(|one| one.enforcement == Enforcement::Guard)
    }
}

/// Describes what an exporter wants written. Every path starts at the project's root.
#[derive(Default)]
pub struct ProjectPlan {
    /// The files that are umbel's alone, the losses, and how each restriction holds.
    pub plan: Plan,
    /// The text of a marked block, for each Markdown file that people write in too.
    pub blocks: BTreeMap<&'static str, String>,
    pub settings: Vec<Setting>,
    /// The files that would define one of the bundle's items a second time, and so must not exist.
    pub rivals: Vec<String>,
    /// Whether the bundle's hooks run through `umbel hook`.
    pub has_bridged_hooks: bool,
}

/// Describes one key, or one item of a list, in a JSON or TOML file that people write in too.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub file: &'static str,
    /// The keys that lead to the value, or to the list.
    pub path: Vec<String>,
    pub value: Value,
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Key,
    /// A key that must stay behind the people's own, because the last one wins.
    LastKey,
    Item,
    /// An item that goes before the people's own.
    FirstItem,
}

impl Losses for ProjectPlan {
    fn losses_mut(&mut self) -> &mut Vec<Loss> {
        self.plan.losses_mut()
    }
}

impl ProjectPlan {
    /// Sets a key. In a TOML file, this is the only kind of setting.
    pub fn set(&mut self, file: &'static str, path: &[&str], value: Value) {
        self.put(Slot::Key, file, path, value);
    }

    pub fn put(&mut self, slot: Slot, file: &'static str, path: &[&str], value: Value) {
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        self.settings.push(Setting { file, path, value, slot });
    }

    /// Moves what [`super::Dispatch::add_to`] wrote for a build to the guard's place in the
    /// project, in a form that a reviewer can read.
    fn place_guard(&mut self, dir: &str) {
        let files = &mut self.plan.files;
        let built: Vec<_> = files.0.extract_if(.., |path, _| path.starts_with("umbel")).collect();
        for (path, content) in built {
            if let Content::Text(text) = content {
                let rules: Value = serde_json::from_str(&text).unwrap_or_default();
                files.text(PathBuf::from(dir).join(path), pretty_json(&rules));
            }
        }
    }
}

/// Renders a bundle for one target, with a loss for every restriction that would not hold.
pub fn render_project(
    exporter: &dyn Exporter,
    bundle: &Bundle,
    project: ProjectView<'_>,
) -> ProjectPlan {
    let profile = exporter.profile();
    let mut policy = bundle.policy();
    let restrictions = restrictions(exporter, bundle, &policy, &project);
    forget_origins(&mut policy);
    let prepared = Renderable::with(bundle, policy, restrictions);
    let target = ProjectTarget {
        project,
        policy: &prepared.policy,
        restrictions: &prepared.restrictions,
        // With the bundle's name in it, the guard never takes a nested project's rules for its own.
        guard_dir: format!("{EXPORT_DIR}/guards/{}/{}", bundle.name, profile.id),
    };
    let mut planned = exporter.render(&prepared.bundle, &target);
    planned.place_guard(&target.guard_dir);
    prepared.account_for_restrictions(&mut planned.plan);
    for feature in Feature::ALL.into_iter().filter(|it| !profile.carries.contains(it)) {
        let cause = format!("{} takes no {feature} from a project", profile.title);
        match feature.used_by(bundle) {
            Some(names) if names.is_empty() => planned.lose(feature, Effect::Dropped, cause),
            names => planned.lose_each(feature, Effect::Dropped, &cause, names.unwrap_or_default()),
        }
    }
    planned
}

/// Asks the exporter about every rule and tool list, and answers for what no project can hold.
fn restrictions(
    exporter: &dyn Exporter,
    bundle: &Bundle,
    policy: &Policy,
    project: &ProjectView<'_>,
) -> Vec<Restriction> {
    let lost = |cause: &str| Enforcement::Lost(cause.to_owned());
    let mut restrictions = Restriction::answered(
        policy,
        |clause| match has_other_root(clause) {
            true => lost("these start at the root of an outer project, so export from there"),
            false => exporter.enforce(clause, bundle, project),
        },
        |list| exporter.enforce_tool_list(list, project),
    );
    let mut add = |subject: &str, enforcement| {
        let subject = subject.to_owned();
        restrictions.push(Restriction { subject, agent: None, origin: None, enforcement });
    };
    match (policy.forbids_bypass, exporter.profile().forbids_bypass) {
        (true, true) => add(NO_BYPASS, exporter.enforce_no_bypass(project)),
        (true, false) => add(NO_BYPASS, lost("a project's files cannot set")),
        (false, _) => {}
    }
    if bundle.settings.sandbox.enabled {
        add("the sandbox", lost("only a launch through umbel can set up"));
    }
    restrictions
}

fn has_other_root(clause: &Clause) -> bool {
    matches!(&clause.calls, Calls::Path(path) if path.root.is_some())
}

/// Takes every path of this machine out of a policy that will be committed.
fn forget_origins(policy: &mut Policy) {
    let Policy { deny, ask, allow, openings, agents, .. } = policy;
    let lists = agents.values_mut().flat_map(|it| it.only.iter_mut().chain([&mut it.except]));
    for clauses in [deny, ask, allow, openings].into_iter().chain(lists) {
        clauses.retain(|clause| !has_other_root(clause));
        clauses.iter_mut().for_each(|clause| clause.origin = None);
    }
}

//! Works out what a bundle's rules mean, and what they decide about a tool call.
//!
//! A [`Policy`] is made once from the rules as they were written. Each becomes a [`Clause`], which
//! says which [`Tools`] and which of their [`Calls`] it covers. The meaning is Claude Code's, or
//! stricter. Adapters read clauses and never a rule's text, and the [`Guard`] applies the same
//! clauses to each call.

mod call;
mod clause;
mod example;
mod exception;
mod guard;
mod hosts;
mod meaning;
mod own_files;
mod paths;
mod shell;
#[cfg(test)]
mod tests;
mod touched;
mod wildcard;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::call::{Decision, ToolCall};
pub use self::clause::{Action, Calls, Clause, Tools};
pub use self::exception::Exception;
pub use self::guard::{Guard, Ruling, concerns};
pub use self::meaning::OwnNames;
use self::meaning::Purpose;
pub use self::paths::{Anchors, LAUNCH_DIR, PROJECT_DIR, PROTECTED, PathRule};
pub use self::touched::files_touched;
use crate::artifact::{Permissions, Rule, tools};

/// Names the key of `settings.permissions` that keeps the permission prompts on.
pub const NO_BYPASS: &str = "disableBypassPermissionsMode";

/// Holds every rule and tool list of a bundle, with its meaning worked out.
///
/// A running session reads this back from its build after umbel is upgraded, so a later release
/// must still read what an earlier one wrote.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    pub deny: Vec<Clause>,
    pub ask: Vec<Clause>,
    pub allow: Vec<Clause>,
    /// The `allow` clauses that may name umbel's own files. The guard needs them even on a harness
    /// that applies all other grants itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub openings: Vec<Clause>,
    /// The tool list of each restricted subagent, by the agent's name.
    pub agents: IndexMap<String, ToolList>,
    /// The other keys of `settings.permissions`, such as `defaultMode`.
    pub options: Map<String, Value>,
    /// Whether [`NO_BYPASS`] is set. It is a restriction, and so is not among the options.
    #[serde(skip)]
    pub forbids_bypass: bool,
    /// The rules that have no effect on Claude Code, and so have none anywhere.
    #[serde(skip)]
    pub void: Vec<Rule>,
}

/// Says what one subagent may use.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ToolList {
    /// Its `tools`. `None` leaves it every tool.
    pub only: Option<Vec<Clause>>,
    /// Its `disallowedTools`.
    pub except: Vec<Clause>,
}

impl Policy {
    /// Works out what these rules mean in a bundle that has the skills and agents in `own`.
    pub fn new(permissions: &Permissions, own: &OwnNames<'_>) -> Self {
        let mut options = permissions.options.clone();
        let forbids_bypass = options.shift_remove(NO_BYPASS).is_some();
        let mut void = Vec::new();
        let mut clauses = |rules, action| meaning::of_list(rules, action, own, &mut void);
        let allow = clauses(&permissions.allow, Action::Allow);
        Self {
            deny: clauses(&permissions.deny, Action::Deny),
            ask: clauses(&permissions.ask, Action::Ask),
            openings: allow.iter().filter(|clause| own_files::may_name(clause)).cloned().collect(),
            allow,
            agents: IndexMap::new(),
            options,
            forbids_bypass,
            void,
        }
    }

    /// Yields the `deny` and `ask` clauses, which must hold or the launch is refused.
    pub fn restrictions(&self) -> impl Iterator<Item = &Clause> + Clone {
        self.deny.iter().chain(&self.ask)
    }

    /// Yields the restrictions, and with them the entries of every tool list.
    pub fn restrictions_and_lists(&self) -> impl Iterator<Item = &Clause> {
        let lists = self.agents.values();
        self.restrictions()
            .chain(lists.flat_map(|list| list.only.iter().flatten().chain(&list.except)))
    }

    /// Makes each clause that covers the agent or skill `name` cover it as `alias` too.
    ///
    /// An adapter calls this for whatever its harness knows by another name.
    pub fn add_alias(&mut self, tool: &str, name: &str, alias: &str) {
        let lists = self.agents.values_mut().flat_map(|list| &mut list.except);
        let clauses = self.deny.iter_mut().chain(&mut self.ask).chain(&mut self.allow).chain(lists);
        for clause in clauses {
            let is_meant = clause.covers_named(tool, name) && !clause.covers_named(tool, alias);
            if let (true, Calls::Named(names)) = (is_meant, &mut clause.calls) {
                names.push(alias.to_owned());
            }
        }
    }

    /// Returns an `Edit` grant if the default mode is `acceptEdits`, for a harness that has no such
    /// mode.
    pub fn grant_of_mode(&self) -> Option<Clause> {
        let edits = || {
            meaning::of_rule(
                &tools::EDIT.into(),
                Purpose::Permission(Action::Allow),
                &OwnNames::default(),
            )
        };
        (self.default_mode() == Some("acceptEdits")).then(edits)
    }

    /// Returns the permission mode that a session starts in, by Claude Code's name for it.
    pub fn default_mode(&self) -> Option<&str> {
        self.options.get("defaultMode")?.as_str()
    }
}

impl ToolList {
    /// Works out what an agent's `tools` and `disallowedTools` mean.
    pub fn new(tools: Option<&[Rule]>, disallowed: &[Rule], own: &OwnNames<'_>) -> Self {
        let clauses = |rules: &[Rule], purpose| -> Vec<_> {
            rules.iter().map(|rule| meaning::of_rule(rule, purpose, own)).collect()
        };
        Self {
            only: tools.map(|rules| clauses(rules, Purpose::Listed)),
            except: clauses(disallowed, Purpose::Unlisted),
        }
    }
}

/// Builds a policy with these rules, for the tests of any module.
#[cfg(test)]
pub fn of_rules(allow: &[&str], ask: &[&str], deny: &[&str]) -> Policy {
    let list = |rules: &[&str]| rules.iter().map(|rule| Rule::from(*rule)).collect();
    let (allow, ask, deny) = (list(allow), list(ask), list(deny));
    Policy::new(&Permissions { allow, ask, deny, ..Permissions::default() }, &OwnNames::default())
}

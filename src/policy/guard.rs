//! Decides a tool call by the bundle's policy. It is a guard rail, not a sandbox.

use std::cell::OnceCell;

use serde_json::Value;

use super::meaning::{self, Purpose};
use super::own_files::OwnFiles;
use super::shell::Script;
use super::{
    Anchors, Calls, Clause, Decision, OwnNames, Policy, ToolCall, ToolList, hosts, wildcard,
};
use crate::artifact::{Rule, tools};
use crate::base::paths::Paths;

/// Checks tool calls against a policy, in one session's directories.
pub struct Guard<'a> {
    pub policy: &'a Policy,
    /// The tool list of the subagent that is acting.
    pub agent: Option<&'a ToolList>,
    pub anchors: &'a Anchors,
    /// The directories of umbel's own files. If they are given, changing one needs the user's
    /// approval.
    pub protects: Option<&'a Paths>,
}

/// Holds a decision, and the clause behind it if there is one.
#[derive(Clone, Debug, Default)]
pub struct Ruling<'a> {
    pub decision: Decision,
    pub clause: Option<&'a Clause>,
    /// The reason for a denial without its opening word, for a reader who is shown the decision.
    pub grounds: Option<String>,
}

/// Says why a call cannot be checked.
pub type Unreadable = String;

impl<'a> Guard<'a> {
    /// Decides calls that run together or not at all, such as the parts of one patch.
    ///
    /// The strictest ruling wins, so the prompt is skipped only if every call is allowed.
    pub fn judge(&self, calls: &[ToolCall]) -> Ruling<'a> {
        let rulings = calls.iter().map(|call| self.judge_one(&Subject::new(call, self.anchors)));
        let strictness = |ruling: &Ruling<'_>| match ruling.decision {
            Decision::Allow => 0,
            Decision::Proceed => 1,
            Decision::Ask(_) => 2,
            Decision::Block(_) | Decision::Halt(_) => 3,
        };
        rulings.rev().max_by_key(strictness).unwrap_or_default()
    }

    fn judge_one(&self, subject: &Subject<'_>) -> Ruling<'a> {
        let ruling = |decision, clause| Ruling { decision, clause, grounds: None };
        let denial = |opening: &str, grounds: String, clause| Ruling {
            decision: Decision::Block(format!("{opening} {grounds}")),
            clause,
            grounds: Some(grounds),
        };
        let disallowed = self.agent.into_iter().flat_map(|agent| &agent.except);
        for clause in self.policy.deny.iter().chain(disallowed) {
            let (opening, grounds) = match subject.touches(clause) {
                Ok(false) => continue,
                Ok(true) => ("Denied", format!("by the bundle's rule {clause}.")),
                Err(cause) => (
                    "Denied,",
                    format!(
                        "because it cannot be checked against the bundle's rule {clause}: {cause}."
                    ),
                ),
            };
            return denial(opening, grounds, Some(clause));
        }
        let listed = self.agent.and_then(|agent| agent.only.as_ref());
        if listed.is_some_and(|listed| subject.grant_among(listed).is_none()) {
            let tool = &subject.call.name;
            let grounds = format!("this use of {tool} is not in the agent's tool list.");
            return denial("Denied:", grounds, None);
        }
        if let Some(clause) =
            self.policy.ask.iter().find(|clause| subject.touches(clause) != Ok(false))
        {
            let reason = format!("The bundle's rule {clause} needs the user's approval for this.");
            return ruling(Decision::Ask(reason), Some(clause));
        }
        if let Some(changed) = self.own_file_changed_by(subject) {
            let reason = format!(
                "This changes {changed}. The agent's rules depend on that, so it needs the user's approval."
            );
            return ruling(Decision::Ask(reason), None);
        }
        match subject.grant_among(&self.policy.allow) {
            Some(clause) if !subject.is_asked_about_anyway(clause) => {
                ruling(Decision::Allow, Some(clause))
            }
            _ => Ruling::default(),
        }
    }

    fn own_file_changed_by(&self, subject: &Subject<'_>) -> Option<String> {
        let own = OwnFiles::new(self.protects?, self.anchors, self.policy);
        match subject.call.name.as_str() {
            tool if tools::SHELLS.contains(&tool) => own.changed_by(subject.script().ok()?),
            tool if tools::EDITING.contains(&tool) => own.changed_at(subject.path().ok()?.as_ref()),
            _ => None,
        }
    }
}

/// Reports whether a call matches a hook's `if` rule. If that cannot be told, the answer is yes, so
/// that the hook runs.
pub fn concerns(rule: &Rule, call: &ToolCall, anchors: &Anchors) -> bool {
    let clause = meaning::of_rule(rule, Purpose::Condition, &OwnNames::default());
    let subject = Subject::new(call, anchors);
    let may_hide_it = || {
        matches!(clause.calls, Calls::Command(_))
            && subject.script().is_ok_and(Script::is_uncertain)
    };
    clause.tools.contains(&call.name) && (subject.touches(&clause) != Ok(false) || may_hide_it())
}

/// Holds a tool call that is being checked. Its shell line is parsed once, and only if a clause
/// needs that.
struct Subject<'a> {
    call: &'a ToolCall,
    anchors: &'a Anchors,
    script: OnceCell<Result<Script, Unreadable>>,
}

impl<'a> Subject<'a> {
    fn new(call: &'a ToolCall, anchors: &'a Anchors) -> Self {
        Self { call, anchors, script: OnceCell::new() }
    }

    fn field(&self, names: &[&str]) -> Result<&str, Unreadable> {
        names
            .iter()
            .find_map(|name| self.call.text(name))
            .ok_or_else(|| format!("the call has no `{}`", names[0]))
    }

    fn script(&self) -> Result<&Script, Unreadable> {
        let line = || match self.field(&["command"]) {
            // A monitor may watch a socket, and then runs no command.
            Err(_) if self.call.name != tools::BASH && !self.call.input.contains_key("command") => {
                Ok("")
            }
            line => line,
        };
        self.script
            .get_or_init(|| Script::read(line()?, self.anchors))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Returns the file or directory that a file tool is aimed at.
    fn path(&self) -> Result<&str, Unreadable> {
        match self.call.name.as_str() {
            tools::GREP | tools::GLOB | "LS" => Ok(self.call.text("path").unwrap_or(".")),
            _ => self.field(&["file_path", "notebook_path"]),
        }
    }

    fn host(&self) -> Result<String, Unreadable> {
        hosts::of_url(self.field(&["url"])?)
    }

    /// Returns the name of the skill or subagent that is called.
    fn name(&self) -> Result<&str, Unreadable> {
        match self.call.name.as_str() {
            tools::AGENT => Ok(self.call.text("subagent_type").unwrap_or("general-purpose")),
            _ => self.field(&["skill", "name"]),
        }
    }

    /// Reports whether Claude Code would ask about the call even under this grant.
    fn is_asked_about_anyway(&self, grant: &Clause) -> bool {
        match grant.calls {
            Calls::Command(_) => {
                self.script().is_ok_and(|script| script.is_asked_about_anyway(self.anchors))
            }
            _ => {
                tools::EDITING.contains(&self.call.name.as_str())
                    && self.path().is_ok_and(|path| self.anchors.is_protected(path))
            }
        }
    }

    /// Reports whether a restriction covers any part of the call.
    fn touches(&self, clause: &Clause) -> Result<bool, Unreadable> {
        let tool = self.call.name.as_str();
        if let (true, Calls::Path(rule)) = (tools::SHELLS.contains(&tool), &clause.calls) {
            let script = self.script()?;
            let mut files: Vec<_> = Vec::new();
            match (clause.tools.contains(tools::READ), clause.tools.contains(tools::EDIT)) {
                // As on Claude Code, a file that may not be read may still be made with `cp`.
                (true, true) => files.extend(script.reads().chain(script.redirects())),
                (true, false) => files.extend(script.reads()),
                (false, true) => files.extend(script.writes()),
                (false, false) => {}
            }
            return Ok(files.iter().any(|file| self.anchors.may_match(rule, file)));
        }
        if !clause.tools.contains(tool) {
            // Codex runs a shell command named `apply_patch` as its editing tool, so a rule against
            // all edits covers that command too.
            let forbids_edits =
                clause.covers_whole(tools::EDIT) || clause.covers_whole(tools::WRITE);
            let patchers = ["apply_patch *", "applypatch *"];
            return Ok(forbids_edits && tools::SHELLS.contains(&tool) && {
                let script = self.script()?;
                patchers.iter().any(|patcher| script.may_run(patcher))
            });
        }
        Ok(match &clause.calls {
            Calls::All | Calls::Unknown => true,
            Calls::Command(pattern) => self.script()?.may_run(pattern),
            Calls::Path(rule) => self.anchors.may_match(rule, self.path()?),
            Calls::Host(pattern) => hosts::may_match(pattern, &self.host()?),
            Calls::Named(_) => clause.covers_named(tool, self.name()?),
            Calls::Parameter { name, value } => match self.call.input.get(name) {
                None | Some(Value::Null) => false,
                Some(Value::String(text)) => wildcard::matches(value, text),
                Some(other) => wildcard::matches(value, &other.to_string()),
            },
        })
    }

    /// Finds a grant that covers the whole call. A shell line may need one grant for each command,
    /// and then the first is returned.
    fn grant_among<'c>(&self, grants: &'c [Clause]) -> Option<&'c Clause> {
        let tool = self.call.name.as_str();
        let grants: Vec<_> = grants.iter().filter(|clause| clause.tools.contains(tool)).collect();
        let alone = grants.iter().copied().find(|clause| match &clause.calls {
            Calls::All => true,
            Calls::Path(rule) => self.path().is_ok_and(|path| self.anchors.must_match(rule, path)),
            Calls::Host(pattern) => self.host().is_ok_and(|host| hosts::must_match(pattern, &host)),
            Calls::Named(_) => self.name().is_ok_and(|name| clause.covers_named(tool, name)),
            Calls::Command(_) | Calls::Parameter { .. } | Calls::Unknown => false,
        });
        alone.or_else(|| self.grant_of_script(&grants))
    }

    fn grant_of_script<'c>(&self, grants: &[&'c Clause]) -> Option<&'c Clause> {
        let commands = grants.iter().filter_map(|clause| match &clause.calls {
            Calls::Command(pattern) => Some((pattern.as_str(), *clause)),
            _ => None,
        });
        let commands: Vec<_> = commands.collect();
        commands.first()?;
        self.script().ok()?.grant_among(&commands)
    }
}

//! Decides what an exception narrows. An exception is a rule such as `Read(!.env.example)`.

use super::{Calls, Clause};
use crate::artifact::{Anchor, Rule, RuleOrigin, Scope};

const WILDCARDS: [char; 5] = ['*', '?', '[', ']', '\\'];

/// Holds a path rule whose pattern starts with `!`. It narrows only rules before it in its list.
pub struct Exception<'a> {
    rule: &'a Rule,
    /// What follows the `!`.
    pattern: &'a str,
}

impl<'a> Exception<'a> {
    pub fn of(rule: &'a Rule) -> Option<Self> {
        let pattern = rule.specifier.as_ref()?.strip_prefix('!')?;
        matches!(rule.scope(), Scope::Path(_)).then_some(Self { rule, pattern })
    }

    /// Reports whether an earlier rule is within its reach, whatever paths the two name.
    pub fn reaches(&self, rule: &Rule) -> bool {
        Exception::of(rule).is_none() && self.is_for(&rule.tool, rule.origin.as_ref())
    }

    /// Reports whether it may take a path out of an earlier rule. It has no effect below a
    /// directory that the rule matches, so both must match one name.
    pub fn may_narrow(&self, rule: &Rule) -> bool {
        let pattern = rule.specifier.as_deref().unwrap_or_default().trim_start_matches("./");
        self.reaches(rule)
            && matches!(rule.scope(), Scope::Path(path) if path.anchor == Anchor::WorkingDirectory)
            && may_share_a_name(&last_name(self.pattern), &last_name(pattern))
    }

    /// Adds it to the earlier relative path clauses within its reach, and returns whether there
    /// were any. Returns `None` if it names no path, and so is an ordinary rule.
    pub(super) fn narrow(&self, earlier: &mut [Clause]) -> Option<bool> {
        let bare = Rule { specifier: Some(self.pattern.to_owned()), ..self.rule.clone() };
        let glob = match bare.scope() {
            Scope::Path(path) if path.anchor == Anchor::WorkingDirectory => path.glob,
            // Claude Code reads every exception from the working directory.
            Scope::Path(_) => self.pattern.trim_start_matches('/').to_owned(),
            _ => return None,
        };
        let mut is_used = false;
        for Clause { calls, tools, origin, .. } in earlier {
            if let Calls::Path(path) = calls
                && path.anchor == Anchor::WorkingDirectory
                && tools.built_in().next().is_some_and(|tool| self.is_for(tool, origin.as_ref()))
            {
                path.exceptions.push(glob.clone());
                is_used = true;
            }
        }
        Some(is_used)
    }

    /// Reports whether it has this tool and this origin's file. It leaves other files' rules whole,
    /// so that no bundle can loosen another's.
    fn is_for(&self, tool: &str, origin: Option<&RuleOrigin>) -> bool {
        let [own, other] = [self.rule.origin.as_ref(), origin].map(|it| it.map(|it| &it.file));
        self.rule.tool == tool && own == other
    }
}

/// Returns the last part of a pattern's path, in lower case.
fn last_name(pattern: &str) -> String {
    let path = pattern.trim_end_matches("/**").trim_end_matches('/');
    path.rsplit('/').next().unwrap_or_default().trim().to_lowercase()
}

fn may_share_a_name(one: &str, other: &str) -> bool {
    let [[start, end], [other_start, other_end]] = [one, other].map(|name| {
        let mut parts = name.split(WILDCARDS);
        [parts.next(), parts.next_back()].map(Option::unwrap_or_default)
    });
    match (one.contains(WILDCARDS), other.contains(WILDCARDS)) {
        (false, false) => one == other,
        (false, true) => one.starts_with(other_start) && one.ends_with(other_end),
        (true, false) => other.starts_with(start) && other.ends_with(end),
        (true, true) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
    }
}

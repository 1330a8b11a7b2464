//! Finds the exported rules that an exception in the project's own settings would undo.
//!
//! The export shares its lists with the project, and to Claude Code a rule such as `Read(!x)`
//! narrows every relative rule of that tool before it, whoever wrote it.

use serde_json::{Map, Value};

use super::export::SETTINGS;
use crate::artifact::tools;
use crate::harness::{Effect, Feature, Losses, ProjectPlan, ProjectView};

const WILDCARDS: [char; 5] = ['*', '?', '[', ']', '\\'];

/// Holds a path rule that starts at the working directory, or an exception to such rules.
struct Relative<'a> {
    tool: &'a str,
    is_exception: bool,
    /// The last part of its path, in lower case.
    name: String,
}

impl<'a> Relative<'a> {
    fn of(item: &'a Value) -> Option<Self> {
        let (tool, path) = item.as_str()?.strip_suffix(')')?.split_once('(')?;
        if ![tools::READ, tools::EDIT].contains(&tool) || path.starts_with(['/', '~']) {
            return None;
        }
        let path = path.trim_start_matches("./");
        let glob = path.strip_prefix('!').unwrap_or(path);
        let name = glob.trim_end_matches("/**").trim_end_matches('/').rsplit('/').next()?;
        Some(Self { tool, is_exception: path.starts_with('!'), name: name.trim().to_lowercase() })
    }

    /// Reports whether this is an exception that may take a path out of `rule`. It has no effect
    /// below a directory that the rule matches, so both must match one name.
    fn may_narrow(&self, rule: &Self) -> bool {
        let ([start, end], [rule_start, rule_end]) = (self.ends(), rule.ends());
        let fits = |name: &str, start, end| name.starts_with(start) && name.ends_with(end);
        let may_share_a_name = match (self.name.contains(WILDCARDS), rule.name.contains(WILDCARDS))
        {
            (false, false) => self.name == rule.name,
            (false, true) => fits(&self.name, rule_start, rule_end),
            (true, false) => fits(&rule.name, start, end),
            (true, true) => {
                (start.starts_with(rule_start) || rule_start.starts_with(start))
                    && (end.ends_with(rule_end) || rule_end.ends_with(end))
            }
        };
        self.is_exception && self.tool == rule.tool && may_share_a_name
    }

    /// Returns the text before the name's first wildcard, and that after its last.
    fn ends(&self) -> [&str; 2] {
        let mut parts = self.name.split(WILDCARDS);
        [parts.next(), parts.next_back()].map(Option::unwrap_or_default)
    }
}

/// Counts the items of an exported list that go before the project's own: all up to its last
/// exception.
pub fn leading(items: &[Value]) -> usize {
    let is_exception = |item: &Value| item.as_str().is_some_and(|rule| rule.contains("(!"));
    items.iter().rposition(is_exception).map_or(0, |last| last + 1)
}

/// Records an unenforced restriction for each exported rule that one of the project's exceptions
/// follows, or would follow after the export.
pub fn refuse_narrowed(
    exported: &Map<String, Value>,
    project: &ProjectView<'_>,
    plan: &mut ProjectPlan,
) {
    // Few projects have an exception, and the others need no parsing.
    let text = std::fs::read_to_string(project.setup.project_root.join(SETTINGS));
    let Some(text) = text.ok().filter(|text| text.contains('!')) else { return };
    let now: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    for list in ["deny", "ask"] {
        let wanted = items(exported.get(list));
        let present = items(now["permissions"].get(list));
        let first = leading(wanted);
        for (position, item) in present.iter().enumerate() {
            let Some(exception) = Relative::of(item).filter(|it| it.is_exception) else { continue };
            let is_narrowed = |(index, rule): &(usize, &Value)| {
                let is_before = match *index < first {
                    true => !wanted.contains(item),
                    false => {
                        present[..position].contains(rule) && !present[position..].contains(rule)
                    }
                };
                let rule = Relative::of(rule).filter(|rule| !rule.is_exception);
                is_before && rule.is_some_and(|rule| exception.may_narrow(&rule))
            };
            let narrowed: Vec<_> = wanted.iter().enumerate().filter(is_narrowed).collect();
            // An exception that the last export wrote is about to be moved or taken out.
            let is_projects =
                || items(project.own_settings(SETTINGS)["permissions"].get(list)).contains(item);
            if narrowed.is_empty() || !is_projects() {
                continue;
            }
            let fix = match narrowed.iter().any(|(index, _)| *index < first) {
                true => "move it into the bundle",
                false => "move it above them or into the bundle",
            };
            let rule = item.as_str().unwrap_or_default();
            let cause = format!("`{rule}` in {SETTINGS} narrows exported rules; {fix}, or lose");
            let rules = narrowed.into_iter().filter_map(|(_, rule)| rule.as_str());
            plan.lose_each(Feature::Permissions, Effect::Unenforced, &cause, rules);
        }
    }
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

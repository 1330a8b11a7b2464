//! Finds the exported rules that an exception in the project's own settings would undo.
//!
//! The export shares its lists with the project, and to Claude Code a rule such as `Read(!x)`
//! narrows every relative rule of that tool before it, whoever wrote it.

use serde_json::{Map, Value};

use super::export::SETTINGS;
use crate::artifact::{Rule, tools};
use crate::harness::{Effect, Feature, Losses, ProjectPlan, ProjectView};
use crate::policy::Exception;

/// Reads an item of a list as a path rule. Claude Code has those only for `Read` and `Edit`, and
/// takes `./!x` for `!x`.
fn path_rule(item: &Value) -> Option<Rule> {
    let (tool, path) = item.as_str()?.strip_suffix(')')?.split_once('(')?;
    let path = Some(path.trim_start_matches("./")).filter(|it| it.starts_with('!')).unwrap_or(path);
    let rule = Rule { specifier: Some(path.to_owned()), ..tool.into() };
    [tools::READ, tools::EDIT].contains(&tool).then_some(rule)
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
    let now = &project.json_file(SETTINGS).value;
    for list in ["deny", "ask"] {
        let wanted = items(exported.get(list));
        let present = items(now["permissions"].get(list));
        let first = leading(wanted);
        for (position, item) in present.iter().enumerate() {
            let parsed = path_rule(item);
            let Some(exception) = parsed.as_ref().and_then(Exception::of) else { continue };
            let is_narrowed = |(index, rule): &(usize, &Value)| {
                let is_before = match *index < first {
                    true => !wanted.contains(item),
                    false => {
                        present[..position].contains(rule) && !present[position..].contains(rule)
                    }
                };
                is_before && path_rule(rule).is_some_and(|rule| exception.may_narrow(&rule))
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

//! Finds a value in the project's own settings for which Claude Code skips the whole file, and so
//! every exported rule.
//!
//! A bundle's parser cannot judge this. It takes a lone rule for a list, and it refuses keys and
//! values that Claude Code only passes over.

use serde_json::Value;

use super::export::SETTINGS;
use crate::artifact::MODES;
use crate::harness::{Effect, Feature, Losses, ProjectPlan, ProjectTarget, Setting, Slot};
use crate::policy::NO_BYPASS;

/// Pairs the words for a type with its test.
type Shape = (&'static str, fn(&Value) -> bool);

const TEXT: Shape = ("a string", Value::is_string);
const FLAG: Shape = ("true or false", Value::is_boolean);
const MAP: Shape = ("an object", Value::is_object);
const LIST: Shape = ("a list", Value::is_array);
const SWITCH: Shape = ("\"disable\"", |value| value == "disable");
const MODE: Shape = ("the name of a mode", |value| {
    value.as_str().is_some_and(|mode| MODES.contains(&mode) || mode == "manual")
});
const STATUS_LINE: Shape = (r#"look like {"type": "command", "command": "date"}"#, |line| {
    line["type"] == "command" && line["command"].is_string()
});
const HOOKS: Shape = (
    r#"look like [{"matcher": "Bash", "hooks": [{"type": "command", "command": "date", "timeout": 5}]}]"#,
    |groups| groups.is_null() || each(groups, is_hook_group),
);

/// Lists the checked values by their JSON pointers. A bad hook of another event costs only itself.
const SHAPES: &[(&str, Shape)] = &[
    ("/model", TEXT),
    ("/outputStyle", TEXT),
    ("/env", MAP),
    ("/statusLine", STATUS_LINE),
    ("/statusLine/padding", ("a number", Value::is_number)),
    ("/statusLine/hideVimModeIndicator", FLAG),
    ("/permissions/allow", LIST),
    ("/permissions/ask", LIST),
    ("/permissions/deny", LIST),
    ("/permissions/defaultMode", MODE),
    ("/permissions/additionalDirectories", ("a list of strings", |it| each(it, Value::is_string))),
    ("/permissions/disableBypassPermissionsMode", SWITCH),
    ("/permissions/disableAutoMode", SWITCH),
    ("/hooks/PreToolUse", HOOKS),
    ("/hooks/PermissionRequest", HOOKS),
    ("/disableAllHooks", FLAG),
    ("/sandbox", MAP),
    ("/sandbox/enabled", FLAG),
    ("/enabledPlugins", MAP),
    ("/includeCoAuthoredBy", FLAG),
];

/// Records every exported restriction as unenforced, if the settings have such a value.
pub fn refuse(target: &ProjectTarget<'_>, plan: &mut ProjectPlan) {
    let policy = target.policy;
    if policy.restrictions().next().is_none() && !policy.forbids_bypass {
        return;
    }
    let now = &target.project.json_file(SETTINGS).value;
    let found = SHAPES.iter().find(|(pointer, (_, fits))| {
        now.pointer(pointer).is_some_and(|value| {
            !fits(value) && !plan.settings.iter().any(|it| is_in_the_way(value, pointer, it))
        })
    });
    let Some((pointer, (wanted, _))) = found else { return };
    let key = pointer[1..].replace('/', ".");
    let cause =
        format!("it skips all of {SETTINGS} for one invalid value; make `{key}` {wanted}, or lose");
    let rules = policy.restrictions().map(ToString::to_string);
    let subjects = rules.chain(policy.forbids_bypass.then(|| NO_BYPASS.to_owned()));
    plan.lose_each(Feature::Permissions, Effect::Unenforced, &cause, subjects);
}

/// Reports whether the export writes where this value is. That is already drift or a conflict, and
/// a refusal would keep the next export from repairing it.
fn is_in_the_way(value: &Value, pointer: &str, setting: &Setting) -> bool {
    let keys = pointer.split('/').skip(1).take(setting.path.len());
    setting.file == SETTINGS
        && keys.eq(&setting.path)
        && (setting.slot == Slot::Key || !value.is_array())
}

fn is_hook_group(group: &Value) -> bool {
    group.get("matcher").is_none_or(Value::is_string)
        && each(&group["hooks"], |hook| {
            hook["type"].is_string()
                && (hook["type"] != "command" || hook["command"].is_string())
                && hook.get("timeout").is_none_or(Value::is_number)
        })
}

fn each(list: &Value, fits: fn(&Value) -> bool) -> bool {
    list.as_array().is_some_and(|items| items.iter().all(fits))
}

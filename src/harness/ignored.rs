//! Warns of the fields of an artifact that a harness makes nothing of.

use std::collections::BTreeMap;

use super::{Effect, Feature, Plan};
use crate::artifact::Prompt;
use crate::bundle::Item;

/// The fields that change how Claude Code runs a skill or command. The others only describe it.
const ACTIVE_PROMPT_FIELDS: &[&str] = &["agent", "context", "effort", "hooks", "paths", "shell"];

pub fn active_fields(prompt: &Prompt) -> impl Iterator<Item = &str> {
    prompt.extra.keys().map(String::as_str).filter(|key| ACTIVE_PROMPT_FIELDS.contains(key))
}

/// One loss for each field, naming all that have it.
pub fn report_fields<T>(
    plan: &mut Plan,
    title: &str,
    feature: Feature,
    items: &[Item<T>],
    ignored: impl Fn(&T) -> Vec<&str>,
) {
    let mut owners: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for item in items {
        for field in ignored(&item.artifact) {
            owners.entry(field).or_default().push(&item.name);
        }
    }
    for (field, names) in owners {
        let cause = format!("`{field}` has no effect on {title} in {feature}");
        plan.lose_each(feature, Effect::Weakened, &cause, names);
    }
}

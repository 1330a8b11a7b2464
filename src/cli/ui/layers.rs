//! Prints where each layer, rule and passage of a stack comes from, for `umbel show`.

use serde_json::{Value, json};

use crate::artifact::Rule;
use crate::base::paths::Paths;
use crate::bundle::{Bundle, Passage, Trigger};
use crate::cli::ui::output;

/// Prints a table of the layers, one of the rules and one of the instructions.
pub fn print(bundle: &Bundle, paths: &Paths) {
    let layers = bundle.layers.iter().map(|layer| {
        let commit = layer.commit().map(|commit| format!("commit {commit:.12}"));
        let from = commit.unwrap_or_else(|| paths.abbreviate(&layer.path));
        vec![layer.name.clone(), layer.tier.label().into(), layer.scope.label().into(), from]
    });
    table("layers", &["LAYER", "TIER", "SCOPE", "FROM"], layers.collect());
    let rules = rules(bundle).filter_map(|(list, rule)| {
        let origin = rule.origin.as_ref()?;
        let root = rule.root().map(|root| format!(" from {}", paths.abbreviate(root.as_ref())));
        let from = paths.abbreviate_origin(&origin.to_string());
        let rule = format!("{rule}{}", root.unwrap_or_default());
        Some(vec![list.to_owned(), rule, origin.layer.clone().unwrap_or_default(), from])
    });
    table("rules", &["LIST", "RULE", "LAYER", "FROM"], rules.collect());
    let passages = bundle.passages.iter().map(|passage| {
        let from = paths.abbreviate_origin(&passage.file.to_string_lossy());
        vec![passage.reference.clone(), when(passage), passage.layer.clone(), from]
    });
    table("instructions", &["REF", "WHEN", "LAYER", "FROM"], passages.collect());
}

pub fn layers_json(bundle: &Bundle) -> Value {
    let layers = bundle.layers.iter().map(|layer| {
        let (scope, path) = (layer.scope.label(), layer.path.to_string_lossy());
        json!({"name": layer.name, "scope": scope, "path": path, "tier": layer.tier, "commit": layer.commit()})
    });
    layers.collect()
}

pub fn rules_json(bundle: &Bundle) -> Value {
    let rules = rules(bundle).filter_map(|(list, rule)| {
        let it = rule.origin.as_ref()?;
        Some(json!({"list": list, "rule": rule, "layer": it.layer, "path": it.file, "line": it.line, "root": it.root}))
    });
    rules.collect()
}

pub fn instructions_json(bundle: &Bundle) -> Value {
    let passages = bundle.passages.iter().map(|it| {
        let path = it.file.to_string_lossy();
        json!({"ref": it.reference, "when": when(it), "layer": it.layer, "path": path, "commit": it.commit})
    });
    passages.collect()
}

fn rules(bundle: &Bundle) -> impl Iterator<Item = (&'static str, &Rule)> {
    let all = &bundle.settings.permissions;
    let lists = [("deny", &all.deny), ("ask", &all.ask), ("allow", &all.allow)];
    lists.into_iter().flat_map(|(name, list)| list.iter().map(move |rule| (name, rule)))
}

fn when(passage: &Passage) -> String {
    match &passage.trigger {
        Trigger::Always => "always".to_owned(),
        Trigger::Paths { globs, .. } => globs.to_string(),
        Trigger::Request(_) => "on request".to_owned(),
    }
}

fn table(heading: &str, header: &[&str], rows: Vec<Vec<String>>) {
    if !rows.is_empty() {
        output::styled(output::BOLD, format!("\n## {heading}"));
        output::table(header, rows);
    }
}

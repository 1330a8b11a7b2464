//! Reports what a bundle's prose refers to and the build does not hold.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::resolve::Candidate;
use super::{Bundle, Item, Lookup};
use crate::artifact::{Gap, paths_leaving};
use crate::base::parallel::for_each_file;

/// Warns of references that lead nowhere: at most once for `plugin:name` references, and once for
/// paths.
pub fn unresolved(bundle: &Bundle, plugins_in_deps: HashSet<String>) -> Vec<String> {
    let paths = paths_out_of_reach(bundle);
    let warnings = [
        listed("these are referred to, but are not in the bundle", names(bundle, plugins_in_deps)),
        listed("these files of skills name paths that are not in the build", paths),
    ];
    warnings.into_iter().flatten().collect()
}

/// Returns a warning for each artifact that needs something which its source does not give it.
pub fn gaps(candidates: &[(String, Candidate)], lookup: Lookup<'_>) -> Vec<String> {
    let is_open = |gap: &&Gap| match gap {
        // The path still holds in the project that it was written for.
        Gap::Mentioned(path) => ![&lookup.project.root, &lookup.paths.home]
            .into_iter()
            .any(|dir| lookup.inputs.exists(&dir.join(path))),
        Gap::LfsPointer(_) | Gap::Submodule(_) => true,
    };
    let warning = |(_, candidate): &(String, Candidate)| {
        let mut open = candidate.located.gaps.iter().filter(is_open);
        let (first, more) = (open.next()?, open.count());
        let more =
            if more == 0 { String::new() } else { format!("; `umbel scan` lists {more} more") };
        Some(format!("{} `{}` needs {first}{more}", candidate.kind(), candidate.reference))
    };
    candidates.iter().filter_map(warning).collect()
}

fn listed(cause: &str, items: BTreeSet<String>) -> Option<String> {
    const NAMED: usize = 8;
    let named: Vec<_> = items.iter().take(NAMED).map(String::as_str).collect();
    let more = items.len() - named.len();
    let more = if more == 0 { String::new() } else { format!(" and {more} more") };
    (!named.is_empty()).then(|| format!("{cause}: {}{more}", named.join(", ")))
}

/// Finds each `plugin:name` in the prose that names a known plugin, but no item of the bundle.
fn names(bundle: &Bundle, mut plugins: HashSet<String>) -> BTreeSet<String> {
    let mut present = HashSet::new();
    for (name, origin, _) in bundle.items() {
        present.insert(format!("{}:{name}", bundle.name));
        if let Some(plugin) = &origin.plugin {
            plugins.insert(plugin.clone());
            present.insert(format!("{plugin}:{}", origin.written_name));
        }
    }
    if plugins.is_empty() {
        return BTreeSet::new();
    }
    let prompts = bundle.skills.iter().chain(&bundle.commands);
    let bodies = (prompts.map(|item| (&item.origin, &item.artifact.body)))
        .chain(bundle.agents.iter().map(|item| (&item.origin, &item.artifact.body)));
    let mut missing = BTreeSet::new();
    for (origin, body) in bodies {
        let is_gap = |c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_' | ':');
        // Few lines have a colon, and splitting all of them into words would be slow.
        let words = body.lines().filter(|line| line.contains(':')).flat_map(|it| it.split(is_gap));
        for word in words.map(|word| word.trim_end_matches(':')) {
            if let Some((plugin, name)) = word.split_once(':')
                && name.starts_with(char::is_alphabetic)
                && plugins.contains(plugin)
                && !present.contains(word)
            {
                missing.insert(format!("`{word}` (by {})", origin.reference));
            }
        }
    }
    missing
}

/// Finds the `../` paths in the skills' other files that lead nowhere in the build. Those files are
/// copied byte for byte, so their paths cannot be rewritten.
fn paths_out_of_reach(bundle: &Bundle) -> BTreeSet<String> {
    let keeps_its_place = |dir: &Path, target: &Path| {
        bundle.skills.iter().any(|other| {
            let place = dir.with_file_name(&other.name);
            other.origin.file.parent() == Some(&place) && target.starts_with(place)
        })
    };
    let mut files = Vec::new();
    for Item { origin, payload, .. } in &bundle.skills {
        let Some(dir) = origin.file.parent() else { continue };
        let climbing = payload.own.files.iter().filter(|file| file.may_climb);
        files.extend(climbing.map(|file| (&origin.reference, dir, file)));
    }
    let leaving = for_each_file(&files, |(_, dir, file)| paths_leaving(&file.source, dir));
    let broken = files.iter().zip(leaving).filter_map(|((skill, dir, file), leaving)| {
        let (written, _) = leaving.iter().find(|(_, target)| !keeps_its_place(dir, target))?;
        Some(format!("{skill}/{} ({written})", file.path.display()))
    });
    broken.collect()
}

//! Finds the user's own artifacts, in the pool and in the built-in `local` source.

use std::path::{Component, Path, PathBuf};

use super::Lookup;
use super::resolve::Candidate;
use crate::artifact::{Kind, Located};
use crate::base::error::{Error, Result};
use crate::base::parallel::for_each_file;
use crate::base::suggest::did_you_mean;

/// Finds the artifacts that a reference names in the pool. If there are none, the error is
/// [`crate::base::error::Exit::NotFound`].
pub fn lookup(kind: Kind, reference: &str, lookup: Lookup<'_>) -> Result<Vec<Candidate>> {
    let is_inside =
        Path::new(reference).components().all(|part| matches!(part, Component::Normal(_)));
    if !is_inside || reference.is_empty() {
        return Err(Error::invalid(format!("`{reference}` is not a `<source>/<leaf>` reference"))
            .hint("to use a directory elsewhere, name it in `deps` with `link:`"));
    }
    let (source, leaf) = reference.trim_end_matches('/').split_once('/').unwrap_or((reference, ""));
    let leaves = if leaf == "*" { leaves(kind, source, lookup)? } else { vec![leaf.to_owned()] };
    let is_known_source = || {
        Kind::ALL
            .iter()
            .flat_map(|kind| homes(*kind, source, lookup))
            .any(|dir| lookup.inputs.is_dir(&dir))
    };
    if leaves.is_empty() && !is_known_source() {
        return Err(missing(kind, reference, lookup));
    }
    let candidates = for_each_file(&leaves, |leaf| {
        let dirs: Vec<_> = homes(kind, source, lookup)
            .map(|home| home.join(leaf))
            .filter(|dir| lookup.inputs.is_dir(dir))
            .collect();
        let (last, stronger) = dirs.split_last().ok_or_else(|| missing(kind, reference, lookup))?;
        let dir = stronger.iter().find(|dir| has_marker(kind, dir, lookup)).unwrap_or(last);
        let reference =
            if leaf.is_empty() { source.to_owned() } else { format!("{source}/{leaf}") };
        let dir: PathBuf = dir.components().collect();
        Ok(Candidate::own(Located::read_dir(kind, &dir, lookup.inputs)?, reference))
    });
    candidates.into_iter().collect()
}

/// Lists every reference of a kind that the pool can satisfy.
pub fn references(kind: Kind, lookup: Lookup<'_>) -> Result<Vec<String>> {
    let sources = lookup.inputs.list(&lookup.paths.config.join(kind.plural()))?;
    let mut sources: Vec<_> =
        sources.iter().map(|dir| name_of(dir)).chain(["local".to_owned()]).collect();
    sources.sort();
    sources.dedup();
    let mut references = Vec::new();
    for source in sources {
        references
            .extend(leaves(kind, &source, lookup)?.iter().map(|leaf| format!("{source}/{leaf}")));
    }
    Ok(references)
}

/// Lists the directories that hold a source's artifacts of one kind, strongest first.
fn homes(kind: Kind, source: &str, lookup: Lookup<'_>) -> impl Iterator<Item = PathBuf> + use<> {
    let local =
        (source == "local").then(|| lookup.paths.umbel_home.join("local").join(kind.plural()));
    local.into_iter().chain([lookup.paths.config.join(kind.plural()).join(source)])
}

fn leaves(kind: Kind, source: &str, lookup: Lookup<'_>) -> Result<Vec<String>> {
    let mut leaves = Vec::new();
    for home in homes(kind, source, lookup) {
        let dirs = lookup.inputs.list(&home)?;
        leaves.extend(
            dirs.iter().filter(|dir| has_marker(kind, dir, lookup)).map(|dir| name_of(dir)),
        );
    }
    leaves.sort();
    leaves.dedup();
    Ok(leaves)
}

fn has_marker(kind: Kind, dir: &Path, lookup: Lookup<'_>) -> bool {
    // A directory that cannot be read counts, so that reading it gives the error.
    !matches!(Located::find_marker(kind, dir, lookup.inputs), Ok(None))
}

fn name_of(dir: &Path) -> String {
    dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn missing(kind: Kind, reference: &str, lookup: Lookup<'_>) -> Error {
    let known = references(kind, lookup).unwrap_or_default();
    if !reference.contains('/') {
        let qualified = known.iter().find(|known| known.ends_with(&format!("/{reference}")));
        return Error::invalid(format!("the {kind} `{reference}` names no source")).hint(format!(
            "write it as `{}`",
            qualified.map_or("<source>/<leaf>", String::as_str)
        ));
    }
    let expected = lookup.paths.config.join(kind.plural()).join(reference);
    let hint = did_you_mean(reference, &known).unwrap_or_else(|| {
        format!(
            "create {}, or declare its source in `deps`",
            lookup.paths.abbreviate(&expected.join(kind.marker()))
        )
    });
    Error::not_found(format!("{kind} `{reference}` not found")).hint(hint)
}

//! The user's own artifacts: the pool, and the built-in `local` source.

use std::path::{Component, Path, PathBuf};

use super::Places;
use super::resolve::Candidate;
use crate::artifact::{Kind, Located};
use crate::error::{Error, Result};
use crate::suggest::did_you_mean;

/// What a reference names. Nothing there is [`crate::error::Exit::NotFound`].
pub fn lookup(kind: Kind, reference: &str, places: Places<'_>) -> Result<Vec<Candidate>> {
    let is_inside =
        Path::new(reference).components().all(|part| matches!(part, Component::Normal(_)));
    if !is_inside || reference.is_empty() {
        return Err(Error::invalid(format!("`{reference}` is not a `<source>/<leaf>` reference"))
            .hint("to use a directory elsewhere, name it in `deps` with `link:`"));
    }
    let (source, leaf) = reference.trim_end_matches('/').split_once('/').unwrap_or((reference, ""));
    let leaves = if leaf == "*" { leaves(kind, source, places)? } else { vec![leaf.to_owned()] };
    let is_known_source = || {
        Kind::ALL
            .iter()
            .flat_map(|kind| homes(*kind, source, places))
            .any(|dir| places.inputs.is_dir(&dir))
    };
    if leaves.is_empty() && !is_known_source() {
        return Err(missing(kind, reference, places));
    }
    let candidates = leaves.iter().map(|leaf| {
        let dirs: Vec<_> = homes(kind, source, places)
            .map(|home| home.join(leaf))
            .filter(|dir| places.inputs.is_dir(dir))
            .collect();
        let dir = dirs.iter().find(|dir| has_marker(kind, dir, places)).or(dirs.last());
        let dir = dir.ok_or_else(|| missing(kind, reference, places))?;
        let reference =
            if leaf.is_empty() { source.to_owned() } else { format!("{source}/{leaf}") };
        let dir: PathBuf = dir.components().collect();
        Ok(Candidate::own(Located::read_dir(kind, &dir, places.inputs)?, reference))
    });
    candidates.collect()
}

/// Every reference of a kind that the pool can satisfy.
pub fn references(kind: Kind, places: Places<'_>) -> Result<Vec<String>> {
    let sources = places.inputs.list(&places.paths.config.join(kind.plural()))?;
    let mut sources: Vec<_> =
        sources.iter().map(|dir| name_of(dir)).chain(["local".to_owned()]).collect();
    sources.sort();
    sources.dedup();
    let mut references = Vec::new();
    for source in sources {
        references
            .extend(leaves(kind, &source, places)?.iter().map(|leaf| format!("{source}/{leaf}")));
    }
    Ok(references)
}

/// The directories that hold a source's artifacts of one kind, strongest first.
fn homes(kind: Kind, source: &str, places: Places<'_>) -> impl Iterator<Item = PathBuf> + use<> {
    let local =
        (source == "local").then(|| places.paths.umbel_home.join("local").join(kind.plural()));
    local.into_iter().chain([places.paths.config.join(kind.plural()).join(source)])
}

fn leaves(kind: Kind, source: &str, places: Places<'_>) -> Result<Vec<String>> {
    let mut leaves = Vec::new();
    for home in homes(kind, source, places) {
        let dirs = places.inputs.list(&home)?;
        leaves.extend(
            dirs.iter().filter(|dir| has_marker(kind, dir, places)).map(|dir| name_of(dir)),
        );
    }
    leaves.sort();
    leaves.dedup();
    Ok(leaves)
}

fn has_marker(kind: Kind, dir: &Path, places: Places<'_>) -> bool {
    // A directory that cannot be read counts, so that reading it gives the error.
    !matches!(Located::find_marker(kind, dir, places.inputs), Ok(None))
}

fn name_of(dir: &Path) -> String {
    dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn missing(kind: Kind, reference: &str, places: Places<'_>) -> Error {
    let known = references(kind, places).unwrap_or_default();
    if !reference.contains('/') {
        let qualified = known.iter().find(|known| known.ends_with(&format!("/{reference}")));
        return Error::invalid(format!("the {kind} `{reference}` names no source")).hint(format!(
            "write it as `{}`",
            qualified.map_or("<source>/<leaf>", String::as_str)
        ));
    }
    let expected = places.paths.config.join(kind.plural()).join(reference);
    let hint = did_you_mean(reference, &known).unwrap_or_else(|| {
        format!(
            "create {}, or declare its source in `deps`",
            places.paths.abbreviate(&expected.join(kind.marker()))
        )
    });
    Error::not_found(format!("{kind} `{reference}` not found")).hint(hint)
}

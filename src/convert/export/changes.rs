//! Works out what an export changes in a project, and what stands in its way. It writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use similar::TextDiff;

use super::checkout::{Found, parents};
use super::intact::{Intact, fingerprint};
use super::manifest::{Manifest, Owned, digest};
use super::render::{Rendered, Wanted};
use super::{Export, blocks, keys};
use crate::base::error::{Error, Result};
use crate::base::parallel::for_each_file;
use crate::base::paths::EXPORT_DIR;
use crate::document::{JsonText, block};
use crate::harness::Content;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Holds all that an export, or its removal, would do.
pub struct Changes {
    pub files: Vec<Change>,
    /// What stands in the way. If there is any conflict, nothing may be written.
    pub conflicts: Vec<Conflict>,
    /// Whether the manifest on disk differs from the one that these changes lead to.
    pub has_new_manifest: bool,
    /// Whether the manifest differs in more than the digests of the items. Only a launch reads
    /// those, and they follow the line ends that git has given the sources.
    pub has_stale_manifest: bool,
    pub(super) manifest: Manifest,
    /// What umbel owns before these changes.
    pub(super) before: BTreeMap<String, Owned>,
}

pub struct Change {
    pub path: String,
    pub(super) old: Option<Found>,
    /// `None` removes the file.
    pub(super) new: Option<Content>,
    /// Whether people write in this file too, so that it keeps its mode.
    pub(super) is_shared: bool,
}

pub struct Conflict {
    pub path: String,
    clash: Clash,
}

/// Explains why a file cannot be written as it is wanted.
pub(super) struct Clash {
    cause: String,
    line: Option<usize>,
    /// Whether it is umbel's own part that was edited, which `--force` overwrites.
    is_edit: bool,
}

/// Holds a shared file's text once the wanted parts of umbel's are merged into it.
pub(super) struct Merged {
    pub text: String,
    pub owned: Option<Owned>,
    pub clashes: Vec<Clash>,
}

impl Clash {
    pub fn edited(what: &str, line: Option<usize>) -> Self {
        Self { cause: format!("{what} was edited by hand"), line, is_edit: true }
    }

    pub fn theirs(keys: &[String], line: usize) -> Self {
        let cause =
            format!("`{}` is set already, and the bundle has another value", keys.join("."));
        Self { cause, line: Some(line), is_edit: false }
    }

    fn foreign(cause: &str) -> Self {
        Self { cause: cause.to_owned(), line: None, is_edit: false }
    }
}

impl Conflict {
    pub fn is_edit(&self) -> bool {
        self.clash.is_edit
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.clash.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path, self.clash.cause)
    }
}

impl Change {
    /// Names the change as `create`, `update` or `remove`.
    pub fn verb(&self) -> &'static str {
        match (&self.old, &self.new) {
            (None, _) => "create",
            (_, None) => "remove",
            _ => "update",
        }
    }

    /// Formats the change as a unified diff.
    pub fn diff(&self) -> Result<String> {
        let mut new = Vec::new();
        match &self.new {
            Some(Content::Text(text)) => new.extend(text.as_bytes()),
            Some(Content::Copy(file)) => file.copy_to(&mut new)?,
            _ => {}
        }
        let old = self.old.as_ref().map_or(&[][..], |old| &old.bytes);
        let name = |side, exists| match exists {
            true => format!("{side}/{}", self.path),
            false => "/dev/null".to_owned(),
        };
        let (from, to) = (name("a", self.old.is_some()), name("b", self.new.is_some()));
        let lines = match (str::from_utf8(old), str::from_utf8(&new)) {
            _ if old == new => "(no line changes)\n".to_owned(),
            (Ok(old), Ok(new)) => TextDiff::from_lines(old, new).unified_diff().to_string(),
            _ => "(not text)\n".to_owned(),
        };
        Ok(format!("--- {from}\n+++ {to}\n{lines}"))
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.has_new_manifest
    }
}

impl Export {
    /// Compares the project with what is wanted. With `force`, hand edits to umbel's parts are lost.
    pub fn changes(&self, rendered: Rendered, intact: &Intact, force: bool) -> Result<Changes> {
        let Rendered { mut manifest, files, rivals, .. } = rendered;
        let mut wanted = BTreeMap::new();
        for (path, one) in files {
            let real = if intact.has(&path) { path } else { self.checkout.resolve(&path)? };
            // Of two names for one file, the first counts.
            wanted.entry(real).or_insert(Some(one));
        }
        let mut before = BTreeMap::new();
        for path in self.recorded_paths() {
            // A file that has become a link since, or lies behind one, is no longer what was written.
            if !wanted.contains_key(path) && self.checkout.resolve(path)? == *path {
                wanted.insert(path.clone(), None);
            }
        }
        let mut conflicts = self.rivals(rivals, &wanted);
        let mut files = Vec::new();
        let unchanged = for_each_file(&Vec::from_iter(&wanted), |(path, wanted)| match wanted {
            Some(Wanted::File(content)) => intact.as_wanted(path, content),
            _ => None,
        });
        for ((path, wanted), unchanged) in wanted.into_iter().zip(unchanged) {
            if let Some(owned) = unchanged {
                before.insert(path.clone(), owned.clone());
                manifest.files.insert(path, owned);
                continue;
            }
            let found = self.checkout.read(&path)?;
            let owned = self.owned(&path, found.as_ref())?;
            let is_shared = !matches!(
                (&wanted, owned),
                (Some(Wanted::File(_)), _) | (None, Some(Owned::File(_)))
            );
            let outcome = match wanted {
                None if owned.is_none() => continue,
                Some(Wanted::File(content)) => whole(&path, found.as_ref(), owned, Some(content)),
                None if !is_shared => whole(&path, found.as_ref(), owned, None),
                wanted => shared(&self.checkout.absolute(&path), found.as_ref(), owned, wanted)?,
            };
            let clashes = outcome.clashes.into_iter().filter(|clash| !(force && clash.is_edit));
            conflicts.extend(clashes.map(|clash| Conflict { path: path.clone(), clash }));
            before.extend(owned.map(|owned| (path.clone(), owned.clone())));
            manifest.files.extend(outcome.owned.map(|owned| (path.clone(), owned)));
            if let Some(new) = outcome.write {
                files.push(Change { path, old: found, new, is_shared });
            }
        }
        manifest.empty_dirs = self.empty_dirs(&manifest, &files);
        let is_removed = self.finished.is_none() && manifest.targets.is_empty();
        let is_same = self.finished.as_ref() == Some(&manifest) || is_removed;
        let has_new_manifest = !is_same || self.pending.is_some();
        let differs_in_items_only = |old: &Manifest| {
            let mut old = old.clone();
            old.contents.items.clone_from(&manifest.contents.items);
            self.pending.is_none() && old == manifest
        };
        let has_stale_manifest =
            has_new_manifest && !self.finished.as_ref().is_some_and(differs_in_items_only);
        Ok(Changes { files, conflicts, has_new_manifest, has_stale_manifest, manifest, before })
    }

    fn rivals(
        &self,
        rivals: Vec<String>,
        ours: &BTreeMap<String, Option<Wanted>>,
    ) -> Vec<Conflict> {
        let is_foreign = |path: &String| {
            let is_ours = || self.checkout.resolve(path).is_ok_and(|real| ours.contains_key(&real));
            !ours.contains_key(path) && self.checkout.absolute(path).is_file() && !is_ours()
        };
        let cause = "this has the name of one of the bundle's items, and is not umbel's";
        let found = rivals.into_iter().filter(is_foreign);
        found.map(|path| Conflict { path, clash: Clash::foreign(cause) }).collect()
    }

    /// Lists the directories of the export that were empty before it, whether it is new or not.
    fn empty_dirs(&self, manifest: &Manifest, changes: &[Change]) -> BTreeSet<String> {
        let is_used =
            |dir: &&String| manifest.files.keys().flat_map(|it| parents(it)).any(|it| it == *dir);
        let known = self.finished.iter().chain(&self.pending).flat_map(|it| &it.empty_dirs);
        let mut dirs: BTreeSet<_> = known.filter(is_used).cloned().collect();
        let created = changes.iter().filter(|change| change.old.is_none());
        let nearest =
            created.filter_map(|it| parents(&it.path).find(|it| self.checkout.has_dir(it)));
        let ours: BTreeSet<_> = self.recorded_paths().flat_map(|path| parents(path)).collect();
        for dir in nearest.collect::<BTreeSet<_>>() {
            let entries = || self.checkout.absolute(dir).read_dir();
            if dir != EXPORT_DIR
                && !ours.contains(dir)
                && entries().is_ok_and(|mut it| it.next().is_none())
            {
                dirs.insert(dir.to_owned());
            }
        }
        dirs
    }
}

/// Describes what becomes of one file.
struct Outcome {
    /// `None` leaves it as it is, and `Some(None)` removes it.
    write: Option<Option<Content>>,
    owned: Option<Owned>,
    clashes: Vec<Clash>,
}

/// Reports whether these bytes have the digest with either kind of line end. Git may have given the
/// file the other kind.
fn has_digest(bytes: &[u8], wanted: &str) -> bool {
    let converted = |text: &str| {
        let plain = text.replace("\r\n", "\n");
        digest(&plain) == wanted || digest(plain.replace('\n', "\r\n")) == wanted
    };
    digest(bytes) == wanted || str::from_utf8(bytes).is_ok_and(converted)
}

fn whole(
    path: &str,
    found: Option<&Found>,
    owned: Option<&Owned>,
    wanted: Option<Content>,
) -> Outcome {
    let (new, is_program) = wanted.as_ref().and_then(fingerprint).unzip();
    let Some(found) = found else {
        return Outcome {
            write: wanted.map(Some),
            owned: new.map(Owned::File),
            clashes: Vec::new(),
        };
    };
    let is_as_wanted = matches!(&wanted, Some(Content::Text(text)) if text.as_bytes() == found.bytes)
        || new.as_ref().is_some_and(|new| has_digest(&found.bytes, new));
    let is_ours = owned.is_some() || Path::new(path).starts_with(EXPORT_DIR);
    let clash = match owned {
        _ if is_as_wanted => None,
        Some(Owned::File(old)) if has_digest(&found.bytes, old) => None,
        _ if is_ours => Some(Clash::edited("this file", None)),
        _ => {
            Some(Clash::foreign("the bundle has a file of this name, and this one is not umbel's"))
        }
    };
    // The people's own copy of the very same file stays theirs, and so outlasts the export.
    let is_left = is_as_wanted && (!is_ours || is_program == Some(found.is_program()));
    let owned = match owned {
        // Git may have given the source other line ends too, which is no reason for a new record.
        Some(Owned::File(old)) if is_left && has_digest(&found.bytes, old) => owned.cloned(),
        _ => new.filter(|_| is_ours).map(Owned::File),
    };
    Outcome { write: (!is_left).then_some(wanted), owned, clashes: Vec::from_iter(clash) }
}

fn shared(
    file: &Path,
    found: Option<&Found>,
    owned: Option<&Owned>,
    wanted: Option<Wanted>,
) -> Result<Outcome> {
    let style = blocks::style_of(file);
    let (mark, text) = match found {
        Some(found) => decoded(file, found)?,
        // A new JSON file's value goes before this line end.
        None => ("", if style.is_none() { "\n" } else { "" }),
    };
    let mut merged = match (style, &wanted) {
        (None, Some(Wanted::Settings(settings))) => keys::merge(file, text, owned, settings)?,
        (None, _) => keys::merge(file, text, owned, &[])?,
        (_, Some(Wanted::Settings(settings))) => blocks::merge_toml(file, text, owned, settings)?,
        (Some(style), Some(Wanted::Block(body))) => {
            blocks::merge_text(file, style, text, owned, Some(body))?
        }
        (Some(block::TOML), _) => blocks::merge_toml(file, text, owned, &[])?,
        (Some(style), _) => blocks::merge_text(file, style, text, owned, None)?,
    };
    let is_created = found.is_none() || owned.is_some_and(Owned::is_created);
    if let Some(Owned::Blocks { created, .. } | Owned::Keys { created, .. }) = &mut merged.owned {
        *created = is_created;
    }
    let write = match is_created && merged.text.trim().is_empty() {
        true => found.map(|_| None),
        false => {
            (merged.text != text).then(|| Some(Content::Text(format!("{mark}{}", merged.text))))
        }
    };
    Ok(Outcome { write, owned: merged.owned, clashes: merged.clashes })
}

/// Splits a file into its byte order mark, if it has one, and its UTF-8 text. Another encoding is
/// an error: it could not be merged without rewriting the people's bytes, and no harness reads one.
fn decoded<'a>(file: &Path, found: &'a Found) -> Result<(&'a str, &'a str)> {
    let text = found.bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let text = text.split('\0').next().unwrap_or_default();
    if text.len() < found.bytes.len() {
        let line = text.matches('\n').count() + 1;
        let message = format!("{}:{line}: this is not UTF-8 text", file.display());
        return Err(Error::invalid(message).hint("save the file as UTF-8"));
    }
    Ok(text.strip_prefix(BYTE_ORDER_MARK).map_or(("", text), |rest| (BYTE_ORDER_MARK, rest)))
}

/// Returns the text that people wrote in a file, or `None` if the file exists only to hold umbel's
/// parts.
pub(super) fn without_ours(
    file: &Path,
    found: &Found,
    owned: Option<&Owned>,
) -> Result<Option<String>> {
    if matches!(owned, Some(Owned::File(_))) {
        return Ok(None);
    }
    Ok(match shared(file, Some(found), owned, None)?.write {
        None => Some(decoded(file, found)?.1.to_owned()),
        Some(Some(Content::Text(text))) => Some(text),
        Some(_) => None,
    })
}

/// Counts how many of the recorded parts a file has, just as they were recorded.
pub(super) fn parts_present(file: &Path, found: &Found, owned: &Owned) -> Result<usize> {
    Ok(match (owned, blocks::style_of(file)) {
        (Owned::File(recorded), _) => has_digest(&found.bytes, recorded).into(),
        (Owned::Blocks { blocks: recorded, .. }, Some(style)) => {
            (blocks::digest_of(&style.find(file, decoded(file, found)?.1)?) == *recorded).into()
        }
        (Owned::Keys { keys, .. }, _) => {
            keys::count_present(&JsonText::parse(file, decoded(file, found)?.1.to_owned())?, keys)
        }
        _ => 0,
    })
}

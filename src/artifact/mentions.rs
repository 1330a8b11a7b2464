//! Finds the file paths that an artifact's text mentions.

use std::ops::Range;
use std::path::{Path, PathBuf};

/// Lists the prefixes with which an artifact refers to its own directory.
const OWN_DIR: [&str; 4] = ["${CLAUDE_SKILL_DIR}/", "$CLAUDE_SKILL_DIR/", "{baseDir}/", "./"];

fn is_path_char(c: char) -> bool {
    c.is_alphanumeric() || "._-/@+".contains(c)
}

/// Returns the path that `text` starts with, without the full stop of its sentence.
pub fn leading_path(text: &str) -> &str {
    text.split(|c| !is_path_char(c)).next().unwrap_or_default().trim_end_matches('.')
}

/// Finds each path that starts with `../`, alone or after a prefix such as `${CLAUDE_SKILL_DIR}/`.
pub fn parent_paths(text: &str) -> Vec<Range<usize>> {
    let paths = memchr::memmem::find_iter(text.as_bytes(), "../").filter_map(|at| {
        let before = OWN_DIR.iter().find_map(|spelling| text[..at].strip_suffix(spelling));
        let before = before.unwrap_or(&text[..at]);
        let starts_path = !before.ends_with(|c| is_path_char(c) || c == '}');
        starts_path.then(|| before.len()..at + leading_path(&text[at..]).len())
    });
    paths.collect()
}

/// Watches the bytes of a file go by, and notes whether [`paths_leaving`] could find anything in it.
#[derive(Default)]
pub(super) struct ParentPathLookout {
    pub has_seen: bool,
}

impl std::io::Write for ParentPathLookout {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        // A final dot may go on in the next piece, and in UTF-16 a dot has a zero beside it.
        let has = |part: &[u8]| memchr::memmem::find(bytes, part).is_some();
        self.has_seen = self.has_seen || has(b"../") || bytes.ends_with(b".") || has(b"\0");
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Splits a `../` path that is written in `file` into the directory that it climbs to and the rest.
pub fn climb<'a>(file: &'a Path, written: &'a str) -> Option<(&'a Path, &'a str)> {
    let path = OWN_DIR.iter().find_map(|spelling| written.strip_prefix(spelling));
    let path = path.unwrap_or(written);
    let inner = path.trim_start_matches("../");
    let ups = (path.len() - inner.len()) / "../".len();
    let is_plain = !inner.is_empty() && !inner.starts_with('/') && !inner.contains("..");
    file.ancestors().nth(ups + 1).filter(|_| is_plain).map(|base| (base, inner))
}

/// Resolves a `../` path that is written in `file`.
pub fn target_of(file: &Path, written: &str) -> Option<PathBuf> {
    climb(file, written).map(|(base, inner)| base.join(inner))
}

/// Lists each `../` path in a document or script that leads to something outside `dir`, together
/// with its target.
pub fn paths_leaving(file: &Path, dir: &Path) -> Vec<(String, PathBuf)> {
    let is_text =
        |ending| ["md", "txt", "sh", "py", "js", "mjs", "ts"].iter().any(|it| ending == *it);
    let text =
        file.extension().is_none_or(is_text).then(|| crate::base::files::read_text(file).ok()?);
    let text = text.flatten().unwrap_or_default();
    let paths = parent_paths(&text).into_iter().filter_map(|range| {
        let target = target_of(file, &text[range.clone()])?;
        (!target.starts_with(dir) && target.exists()).then(|| (text[range].to_owned(), target))
    });
    paths.collect()
}

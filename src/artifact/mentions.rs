//! Paths as prose spells them.

use std::ops::Range;
use std::path::{Path, PathBuf};

fn is_path_char(c: char) -> bool {
    c.is_alphanumeric() || "._-/@+".contains(c)
}

/// The path that `text` starts with, without the full stop of its sentence.
pub fn leading_path(text: &str) -> &str {
    text.split(|c| !is_path_char(c)).next().unwrap_or_default().trim_end_matches('.')
}

/// Where each path is that starts with `../`.
pub fn parent_paths(text: &str) -> Vec<Range<usize>> {
    let starts = text.match_indices("../").map(|(at, _)| at);
    let starts = starts.filter(|at| !text[..*at].ends_with(|c| is_path_char(c) || c == '}'));
    starts.map(|at| at..at + leading_path(&text[at..]).len()).collect()
}

/// What a `../` path in `file` means.
pub fn target_of(file: &Path, written: &str) -> Option<PathBuf> {
    let inner = written.trim_start_matches("../");
    let ups = (written.len() - inner.len()) / "../".len();
    let is_plain = !inner.is_empty() && !inner.starts_with('/') && !inner.contains("..");
    file.ancestors().nth(ups + 1).filter(|_| is_plain).map(|base| base.join(inner))
}

/// Each `../` path in a document or script of `dir` that names something outside it, with that.
pub fn paths_leaving(file: &Path, dir: &Path) -> Vec<(String, PathBuf)> {
    let is_text =
        |ending| ["md", "txt", "sh", "py", "js", "mjs", "ts"].iter().any(|it| ending == *it);
    let text = file.extension().is_none_or(is_text).then(|| crate::files::read_text(file).ok()?);
    let text = text.flatten().unwrap_or_default();
    let paths = parent_paths(&text).into_iter().filter_map(|range| {
        let target = target_of(file, &text[range.clone()])?;
        (!target.starts_with(dir) && target.exists()).then(|| (text[range].to_owned(), target))
    });
    paths.collect()
}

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

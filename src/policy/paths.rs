//! Matches a path rule against the path in a call.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};

use crate::artifact::{Anchor, PathPattern};
use crate::base::paths::{Paths, variable};

/// Names the variable that holds the project's root, for rules such as `Edit(/src/**)`.
pub const PROJECT_DIR: &str = "UMBEL_PROJECT_DIR";
/// Names the variable that holds the directory of the launch: Claude Code's `CLAUDE_PROJECT_DIR`.
pub const LAUNCH_DIR: &str = "UMBEL_LAUNCH_DIR";

/// Lists the files and directories whose edits Claude Code asks about under any `allow` rule,
/// because other programs run what they hold.
pub const PROTECTED: &[&str] = &[
    ".git",
    ".claude",
    ".vscode",
    ".idea",
    ".husky",
    ".cargo",
    ".devcontainer",
    ".gitconfig",
    ".gitmodules",
    ".bashrc",
    ".bash_profile",
    ".zshrc",
    ".zprofile",
    ".profile",
    ".envrc",
    ".npmrc",
    ".ripgreprc",
    ".mcp.json",
    ".claude.json",
];

/// Says whether paths are compared without regard to letter case, as macOS's usual file system
/// does.
const IGNORES_CASE: bool = cfg!(target_os = "macos");

/// Describes the paths that a clause covers, as a pattern in the manner of `.gitignore`. It covers
/// what is inside a directory that it matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathRule {
    pub anchor: Anchor,
    /// Where [`Anchor::Project`] is for this rule. `None` leaves that to the launch.
    pub root: Option<String>,
    /// The pattern, relative to the anchor. It starts with `**/` if it matches at any depth.
    pub glob: String,
    /// Globs for the paths that the rule leaves out, relative to the working directory. As in
    /// `.gitignore`, they have no effect below a directory that the rule matches.
    pub exceptions: Vec<String>,
}

/// Holds the directories that the paths in rules and calls are relative to.
pub struct Anchors {
    pub home: PathBuf,
    pub project: PathBuf,
    /// Where the harness was started.
    pub launch: PathBuf,
    /// Where the call's relative paths start.
    pub cwd: PathBuf,
}

impl PathRule {
    pub fn new(PathPattern { anchor, glob }: PathPattern, root: Option<String>) -> Self {
        let root = root.filter(|_| anchor == Anchor::Project);
        Self { anchor, root, glob, exceptions: Vec::new() }
    }

    /// Reports whether the pattern uses syntax from elsewhere that means something else in a rule,
    /// such as `$HOME`, `{a,b}` or an absolute `/home/...`.
    pub fn looks_mistaken(&self) -> bool {
        let first = self.glob.split('/').next().unwrap_or_default();
        self.glob.contains("$HOME")
            || self.glob.contains("${")
            || (self.glob.contains('{') && self.glob.contains(','))
            || self.glob.ends_with(":*")
            || (self.anchor == Anchor::Project && ["home", "Users"].contains(&first))
    }

    /// Lets a single relative name, as in `secrets/**`, match in every directory. That is how
    /// Claude Code reads it in a restriction.
    pub(super) fn reach_any_depth(&mut self) {
        let name = self.glob.strip_suffix("/**").unwrap_or(&self.glob);
        if self.anchor == Anchor::WorkingDirectory
            && !name.contains('/')
            && !["**", ".."].contains(&name)
        {
            self.glob.insert_str(0, "**/");
        }
    }
}

impl Anchors {
    /// Returns the anchors of the session that this process belongs to.
    pub fn of(paths: &Paths, event_cwd: Option<&Path>) -> Self {
        let cwd = event_cwd.unwrap_or(&paths.cwd).to_owned();
        let launch = variable(LAUNCH_DIR).map_or_else(|| cwd.clone(), PathBuf::from);
        let project = variable(PROJECT_DIR).map_or_else(|| launch.clone(), PathBuf::from);
        Self { home: paths.home.clone(), project, launch, cwd }
    }

    /// Returns the directory at which the rule's glob starts. A relative rule that matches at any
    /// depth covers the whole project, wherever in it the harness was started.
    pub fn start_of<'a>(&'a self, rule: &'a PathRule) -> &'a Path {
        match rule.anchor {
            Anchor::Root => Path::new("/"),
            Anchor::Home => &self.home,
            Anchor::Project => rule.root.as_ref().map_or(&self.project, Path::new),
            Anchor::WorkingDirectory => self.start_of_relative(&rule.glob),
        }
    }

    /// Splits a rule's pattern at its first wildcard, into an absolute path and the remaining glob.
    pub fn split(&self, rule: &PathRule) -> (PathBuf, String) {
        split_at_wildcard(self.start_of(rule), &rule.glob)
    }

    fn start_of_relative(&self, glob: &str) -> &Path {
        let is_anywhere = glob.starts_with("**/") && self.launch.starts_with(&self.project);
        if is_anywhere { &self.project } else { &self.launch }
    }

    /// Reports whether a restriction covers the path, either as it is written or with its links
    /// resolved.
    pub fn may_match(&self, rule: &PathRule, path: impl AsRef<Path>) -> bool {
        self.forms(path.as_ref()).iter().any(|form| self.covers(rule, form))
    }

    /// Reports whether a grant covers the path, both as it is written and with its links resolved.
    pub(super) fn must_match(&self, rule: &PathRule, path: impl AsRef<Path>) -> bool {
        self.forms(path.as_ref()).iter().all(|form| self.covers(rule, form))
    }

    /// Reports whether the path is, or leads into, one of [`PROTECTED`].
    pub(super) fn is_protected(&self, path: impl AsRef<Path>) -> bool {
        self.forms(path.as_ref()).iter().any(|form| {
            // The project itself may lie in such a directory, as Claude Code's worktrees do.
            let inside = form.strip_prefix(&self.project).unwrap_or(form);
            inside.iter().any(|name| PROTECTED.iter().any(|known| name.eq_ignore_ascii_case(known)))
        })
    }

    /// Reports whether the path, and where its links lead, are in the directory of the launch.
    pub(super) fn is_below_launch(&self, path: &Path) -> bool {
        let is_inside = |form: &PathBuf| {
            form.starts_with(&self.launch) || form.starts_with(resolve(&self.launch))
        };
        self.forms(path).iter().all(is_inside)
    }

    /// Lists the absolute paths that `path` may mean: as it is written, and with its links
    /// resolved.
    pub(super) fn forms(&self, path: &Path) -> Vec<PathBuf> {
        let absolute = path
            .strip_prefix("~")
            .map_or_else(|_| self.cwd.join(path), |rest| self.home.join(rest));
        // A harness may remove `..` from the text before the system follows any link.
        let tidied = tidy(&absolute);
        let mut forms = vec![resolve(&absolute)];
        forms.extend((tidied != absolute).then(|| resolve(&tidied)));
        forms.push(tidied);
        forms.dedup();
        forms
    }

    /// Reports whether the rule matches this absolute path, or a directory above it.
    pub fn covers(&self, rule: &PathRule, path: &Path) -> bool {
        let glob = Glob::new(self.start_of(rule), &rule.glob, IGNORES_CASE);
        let is_excepted = |entry: &Path| {
            let matches = |glob: &String| {
                Glob::new(self.start_of_relative(glob), glob, IGNORES_CASE).matches(entry)
            };
            rule.exceptions.iter().any(matches)
        };
        path.ancestors().any(|entry| glob.matches(entry) && !is_excepted(entry))
    }
}

/// Holds a glob that is anchored at an absolute path.
struct Glob {
    /// The path before the first wildcard, both normalised and with its links resolved.
    starts: [PathBuf; 2],
    /// What follows that part, if anything does.
    rest: Option<Pattern>,
    ignores_case: bool,
}

impl Glob {
    fn new(anchor: &Path, glob: &str, ignores_case: bool) -> Self {
        let (start, rest) = split_at_wildcard(anchor, glob);
        let rest = rest.split('/').map(|part| match part {
            "**" => "**".to_owned(),
            // The library allows `**` only as a whole component, and has no backslash.
            _ => unescape(part).replace("**", "*"),
        });
        let rest = Some(rest.collect::<Vec<_>>().join("/")).filter(|rest| !rest.is_empty());
        Self {
            starts: [tidy(&start), resolve(&start)]
                .map(|start| fold_case(&start, ignores_case).into_owned()),
            rest: rest.map(|rest| {
                Pattern::new(&rest)
                    .or_else(|_| Pattern::new(&Pattern::escape(&rest)))
                    .unwrap_or_default()
            }),
            ignores_case,
        }
    }

    /// Reports whether the glob matches this very file or directory.
    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions {
            case_sensitive: !self.ignores_case,
            require_literal_separator: true,
            require_literal_leading_dot: false,
        };
        let path = fold_case(path, self.ignores_case);
        self.starts.iter().filter_map(|start| path.strip_prefix(start).ok()).any(|inside| {
            match (&self.rest, inside.as_os_str().is_empty()) {
                (Some(pattern), false) => pattern.matches_with(&inside.to_string_lossy(), options),
                (rest, is_start) => rest.is_none() && is_start,
            }
        })
    }
}

fn split_at_wildcard(anchor: &Path, glob: &str) -> (PathBuf, String) {
    // All that is inside a directory is the same as the directory.
    let glob = if glob == "**" { "" } else { glob.trim_end_matches("/**") };
    let parts: Vec<_> = glob.split('/').collect();
    let fixed = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '\\'])).count();
    (anchor.join(parts[..fixed].join("/")), parts[fixed..].join("/"))
}

fn fold_case(path: &Path, ignores_case: bool) -> Cow<'_, Path> {
    match ignores_case {
        true => Cow::Owned(path.to_string_lossy().to_lowercase().into()),
        false => Cow::Borrowed(path),
    }
}

fn unescape(part: &str) -> String {
    let mut chars = part.chars();
    let mut plain = String::new();
    while let Some(c) = chars.next() {
        match c {
            '\\' => plain += &Pattern::escape(&chars.next().unwrap_or(c).to_string()),
            _ => plain.push(c),
        }
    }
    plain
}

/// Removes `.` and `..` from a path, without looking at the disk.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidied.pop()),
            Component::CurDir => {}
            _ => tidied.push(part),
        }
    }
    tidied
}

/// Resolves the links in a path as far as it exists. A final link is followed even if its target
/// does not exist yet.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let path = std::fs::read_link(path)
        .map_or_else(|_| path.to_owned(), |target| path.with_file_name("").join(target));
    let real = path.ancestors().find_map(|existing| {
        Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
    });
    tidy(&real.unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letter_case_is_ignored_in_all_of_a_rule_or_in_none() {
        for (glob, path) in [("Keys/id", "/P/keys/ID"), ("Keys/*.pem", "/p/KEYS/a.PEM")] {
            assert!(Glob::new("/p".as_ref(), glob, true).matches(path.as_ref()), "{glob}");
            assert!(!Glob::new("/p".as_ref(), glob, false).matches(path.as_ref()), "{glob}");
        }
    }
}

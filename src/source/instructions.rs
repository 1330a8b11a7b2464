//! Finds the instruction files in a tree.
//!
//! This is apart from the [`super::Index`], so that a launch looks at a source's instruction files
//! only if the bundle takes one.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::artifact::{Instruction, Links, slug};
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::limits;

/// Lists the files in which a repository tells an agent how to work on that repository.
const OWN_FILES: [&str; 3] = ["claude.md", "agents.md", "copilot-instructions.md"];
const PASSED_OVER: &[&str] =
    &[".git", "node_modules", "tests", "test", "fixtures", "testdata", "worktrees"];
/// Lists the files that mark their directory as a skill, build output or installed packages.
const SIGNS_OF_OTHER_USE: [&str; 3] = ["SKILL.md", "CACHEDIR.TAG", "pyvenv.cfg"];

pub struct InstructionEntry {
    /// The name by which a reference picks it, which is unique among the source's instructions.
    pub leaf: String,
    pub instruction: Instruction,
    /// Whether it is about working on the source itself, so that `<source>/*` leaves it out.
    pub is_own: bool,
}

#[derive(Default)]
pub struct InstructionIndex {
    pub entries: Vec<InstructionEntry>,
    /// Each file that could not be read, and why.
    pub skipped: Vec<(PathBuf, Error)>,
}

impl InstructionIndex {
    /// Finds every instruction file below `root`, which is canonical. Nothing outside it is read.
    pub fn scan(root: &Path, inputs: &Inputs) -> Result<Self> {
        let is_searched = |entry: &walkdir::DirEntry| {
            let is_other = || {
                PASSED_OVER.iter().any(|name| entry.file_name() == *name)
                    || SIGNS_OF_OTHER_USE.iter().any(|name| entry.path().join(name).exists())
            };
            entry.depth() == 0 || !entry.file_type().is_dir() || !is_other()
        };
        let walk = WalkDir::new(root).max_depth(limits::TREE_DEPTH).sort_by_file_name();
        let mut files = Vec::new();
        for (seen, entry) in walk.into_iter().filter_entry(is_searched).flatten().enumerate() {
            if seen > limits::TREE_ENTRIES {
                let (root, limit) = (root.display(), limits::TREE_ENTRIES);
                let message = format!("{root} holds more than the limit of {limit} entries");
                return Err(
                    Error::past_limit(message).hint("name a directory in it, with #SUBPATH")
                );
            } else if entry.file_type().is_dir() {
                inputs.metadata(entry.path());
            } else if is_instruction_file(entry.path(), root) {
                files.push(entry.into_path());
            }
        }
        // Of two files with one name, the nearer to the root gets the short leaf.
        files.sort_by_key(|file| file.components().count());
        let mut index = Self::default();
        for file in &files {
            index.add_file(file, root, Links::Within(root), inputs);
        }
        Ok(index)
    }

    /// Adds one file below `root`, or lists why it cannot be read.
    pub fn add_file(&mut self, file: &Path, root: &Path, links: Links<'_>, inputs: &Inputs) {
        let read = match links.allows(file) {
            true => Instruction::read(file, links, inputs),
            false => Err(Error::invalid("a link that leaves the source")),
        };
        match read {
            Ok(instruction) => {
                let is_own = OWN_FILES.contains(&lower_name(file).as_str());
                let leaf = self.free_leaf(file.strip_prefix(root).unwrap_or(file));
                self.entries.push(InstructionEntry { leaf, instruction, is_own });
            }
            Err(cause) => self.skipped.push((file.to_owned(), cause)),
        }
    }

    /// Finds the entry with this leaf, which may be typed as the file is called: `CLAUDE.md`.
    pub fn find(&self, leaf: &str) -> Option<&InstructionEntry> {
        let with = |leaf: &str| self.entries.iter().find(|entry| entry.leaf == leaf);
        with(leaf).or_else(|| with(&stem(leaf.as_ref())))
    }

    /// Explains why the file that would have had this leaf could not be read.
    pub fn why_skipped(&self, leaf: &str) -> Option<&Error> {
        self.skipped.iter().find(|(file, _)| stem(file) == leaf).map(|(_, cause)| cause)
    }

    /// Returns the entries that `<source>/*` takes.
    pub fn shared(&self) -> impl Iterator<Item = &InstructionEntry> {
        self.entries.iter().filter(|entry| !entry.is_own)
    }

    /// Chooses an unused leaf: the file's stem, with as many of its directories in front as it
    /// takes to be unique.
    fn free_leaf(&self, relative: &Path) -> String {
        let mut dirs = relative.iter().rev().skip(1).map(|dir| slug(&dir.to_string_lossy()));
        let mut leaf = Some(stem(relative)).filter(|it| !it.is_empty()).unwrap_or("text".into());
        while self.entries.iter().any(|entry| entry.leaf == leaf) {
            leaf = format!("{}-{leaf}", dirs.next().unwrap_or_else(|| "other".to_owned()));
        }
        leaf
    }
}

pub(super) fn is_instruction_file(file: &Path, root: &Path) -> bool {
    let name = lower_name(file);
    let shelves = [".claude/rules", ".cursor/rules"];
    let is_in_kind_dir =
        file.ancestors().any(|dir| shelves.iter().any(|shelf| dir.ends_with(shelf)))
            || ["rules", "instructions"].iter().any(|shelf| file.starts_with(root.join(shelf)));
    ["CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md"]
        .iter()
        .any(|it| file.ends_with(it))
        || (file.parent() == Some(root) && OWN_FILES.contains(&name.as_str()))
        || name.ends_with(".mdc")
        || name.ends_with(".instructions.md")
        || (is_in_kind_dir && name.ends_with(".md") && name != "readme.md")
}

fn lower_name(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Returns what an instruction file is called in a reference.
pub fn stem(file: &Path) -> String {
    let name = lower_name(file);
    let endings = [".instructions.md", ".mdc", ".md", ".txt"];
    slug(endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name))
}

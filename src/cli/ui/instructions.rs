//! Presents a source's instruction files and bundles, for `scan` and `add`.

use std::path::Path;

use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::bundle::{Catalog, Draft, Edit};
use crate::cli::ui::output;
use crate::source::{Index, InstructionEntry, InstructionIndex};

/// Lists what a source holds beside its artifacts.
pub struct Extras<'a> {
    root: &'a Path,
    instructions: InstructionIndex,
    bundles: Catalog,
}

impl<'a> Extras<'a> {
    /// Looks in the source of an index.
    pub fn scan(index: &'a Index) -> Result<Self> {
        let (root, inputs) = (index.root.as_path(), Inputs::default());
        if let Some(files) = &index.own_texts {
            let instructions = InstructionIndex::of_own(files, root, &inputs);
            return Ok(Self { root, instructions, bundles: Catalog::default() });
        }
        let instructions = InstructionIndex::scan(root, &inputs)?;
        Ok(Self { root, instructions, bundles: Catalog::of_source(root, &inputs)? })
    }

    pub fn has_instructions(&self) -> bool {
        !self.instructions.entries.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_instructions() && self.bundles.listings.is_empty()
    }

    pub fn instruction_leaves(&self) -> Vec<&str> {
        self.instructions.entries.iter().map(|entry| entry.leaf.as_str()).collect()
    }

    /// Prints a table of the instructions, one of the bundles, and one of what cannot be read.
    pub fn print(&self, tables: &mut output::Tables) {
        let instructions = self.instructions.entries.iter().map(|entry| {
            vec![entry.leaf.clone(), self.relative(&entry.instruction.file), when(entry)]
        });
        tables.print(&["INSTRUCTIONS", "FILE", "WHEN"], instructions.collect());
        let bundles = self.bundles.listings.iter().filter_map(|listing| {
            let description = listing.manifest.as_ref().ok()?.description.clone();
            let file = self.relative(&listing.path);
            Some(vec![listing.name.clone(), file, description.unwrap_or_default()])
        });
        tables.print(&["BUNDLE", "FILE", "DESCRIPTION"], bundles.collect());
        let broken = self.broken().map(|(_, file, cause)| {
            let line = cause.location.as_ref().map(|it| format!(":{}", it.line()));
            vec![self.relative(file) + &line.unwrap_or_default(), cause.message.clone()]
        });
        tables.print(&["UNREADABLE", "REASON"], broken.collect());
    }

    /// Adds `instructions` and `bundles` to the object of `scan --json`, and what cannot be read to
    /// its `skipped`.
    pub fn add_to(&self, scan: &mut serde_json::Map<String, Value>) {
        let instructions = self.instructions.entries.iter().map(|entry| {
            let found = &entry.instruction;
            json!({
                "name": entry.leaf,
                "ref": entry.leaf,
                "description": found.description,
                "path": self.relative(&found.file),
                "paths": found.paths,
                "onRequest": found.is_on_request,
                "own": entry.is_own,
            })
        });
        let bundles = self.bundles.listings.iter().filter_map(|listing| {
            let description = &listing.manifest.as_ref().ok()?.description;
            let path = self.relative(&listing.path);
            Some(json!({"name": listing.name, "description": description, "path": path}))
        });
        scan.insert("instructions".to_owned(), instructions.collect());
        scan.insert("bundles".to_owned(), bundles.collect());
        if let Some(skipped) = scan.get_mut("skipped").and_then(Value::as_array_mut) {
            skipped.extend(self.broken().map(|(kind, file, cause)| {
                let line = cause.location.as_ref().map(|location| location.line());
                json!({"path": self.relative(file), "line": line, "kind": kind, "reason": cause.message})
            }));
        }
    }

    /// Lists `<alias>/*` if that takes anything. It never takes the repository's own files.
    pub fn add_all(&self, draft: &mut Draft, alias: &str) -> Result<()> {
        match self.instructions.shared().next() {
            Some(_) => add(draft, &format!("{alias}/*")),
            None => Ok(()),
        }
    }

    /// Lists the file that `LEAF` or `instructions:LEAF` names, and says whether there is one.
    pub fn add_named(&self, draft: &mut Draft, alias: &str, typed: &str) -> Result<bool> {
        let leaf = ["instructions:", "instruction:"].iter().find_map(|it| typed.strip_prefix(it));
        let Some(found) = self.instructions.find(leaf.unwrap_or(typed)) else { return Ok(false) };
        add(draft, &format!("{alias}/{}", found.leaf)).map(|()| true)
    }

    fn broken(&self) -> impl Iterator<Item = (&'static str, &Path, &Error)> {
        let files = self.instructions.skipped.iter();
        let bundles = self.bundles.listings.iter().filter_map(|listing| {
            Some(("bundle", listing.path.as_path(), listing.manifest.as_ref().err()?))
        });
        files.map(|(file, cause)| ("instructions", file.as_path(), cause)).chain(bundles)
    }

    fn relative(&self, file: &Path) -> String {
        file.strip_prefix(self.root).unwrap_or(file).display().to_string()
    }
}

fn add(draft: &mut Draft, reference: &str) -> Result<()> {
    let is_listed = draft.manifest.instruction_references().any(|listed| listed == reference);
    if is_listed { Ok(()) } else { draft.edit(Edit::AddInstructions(reference)) }
}

/// Says which `{from: ...}` entries the draft gains and loses.
pub fn report(draft: &Draft) {
    let new: Vec<_> = draft.manifest.instruction_references().collect();
    let old: Vec<_> =
        draft.saved.iter().flat_map(|it| it.manifest.instruction_references()).collect();
    for (verb, these, others) in [("removed", &old, &new), ("added", &new, &old)] {
        let changed = these.iter().filter(|reference| !others.contains(reference));
        changed.for_each(|reference| output::line(format!("{verb} instructions {reference}")));
    }
}

fn when(entry: &InstructionEntry) -> String {
    match &entry.instruction {
        _ if entry.is_own => "only by name: it is about this repository".to_owned(),
        found if found.is_on_request => "on request".to_owned(),
        found if found.paths.is_empty() => "always".to_owned(),
        found => found.paths.to_string(),
    }
}

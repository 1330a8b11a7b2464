//! Lays out the part of a build that is the same for every harness: skills, scripts and carried
//! trees.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::artifact::{Kind, Prompt};
use crate::bundle::{Bundle, Item};
use crate::harness::Files;

pub struct Layout<'a> {
    bundle: &'a Bundle,
    /// The build's directory, for a harness that does not expand Claude Code's variables in text.
    dir: Option<&'a str>,
    /// Each spelling that the text may use, longest first, and what it becomes.
    respellings: Vec<(String, String)>,
    /// How those spellings start: `plugin:`, or the root and its slash.
    prefixes: BTreeSet<String>,
}

impl<'a> Layout<'a> {
    /// Makes the layout of a bundle. `namespaced` lists the kinds that the harness calls
    /// `<bundle>:<name>`.
    pub fn new(bundle: &'a Bundle, dir: Option<&'a str>, namespaced: &[Kind]) -> Self {
        let mut respellings = Vec::new();
        for (name, origin, payload) in
            bundle.items().filter(|(_, origin, _)| !matches!(origin.kind, Kind::Hook | Kind::Mcp))
        {
            if let Some(plugin) = &origin.plugin {
                let namespace = if namespaced.contains(&origin.kind) {
                    format!("{}:", bundle.name)
                } else {
                    String::new()
                };
                respellings.push((format!("{plugin}:{}", origin.written_name), namespace + name));
            }
            if origin.kind != Kind::Skill && !payload.own.files.is_empty() {
                let from = |place| format!("${{CLAUDE_PLUGIN_ROOT}}/{place}");
                respellings.push((
                    from(format!("{}/{name}", origin.kind.plural())),
                    from(own_dir(origin.kind, name)),
                ));
            }
        }
        respellings.sort_by_key(|(from, _)| std::cmp::Reverse(from.len()));
        let starts = respellings.iter().flat_map(|(from, _)| {
            from.split_inclusive(if from.starts_with('$') { '/' } else { ':' }).next()
        });
        let prefixes = starts.map(str::to_owned).collect();
        Self { bundle, dir, respellings, prefixes }
    }

    /// Returns every item's own files and carried trees, and each skill as
    /// `skills/<name>/SKILL.md`.
    pub fn files(&self) -> Files {
        let mut files = Files::default();
        let mut copied = Vec::new();
        for (name, origin, payload) in self.bundle.items() {
            files.copy(own_dir(origin.kind, name), &payload.own);
            for tree in &payload.carried {
                if !copied.contains(&Arc::as_ptr(tree)) {
                    copied.push(Arc::as_ptr(tree));
                    files.copy("", tree);
                }
            }
        }
        for skill in &self.bundle.skills {
            files.text(
                format!("skills/{}/SKILL.md", skill.name),
                self.prompt(skill).render(&skill.name),
            );
        }
        files
    }

    /// Returns a skill or command with the names and paths in its body rewritten for this harness.
    pub fn prompt(&self, item: &Item<Prompt>) -> Prompt {
        let mut prompt = item.artifact.clone();
        prompt.body = self.text(&prompt.body);
        if let Some(dir) = self.dir.filter(|_| prompt.body.contains("${CLAUDE_SKILL_DIR}")) {
            prompt.body = prompt.body.replace(
                "${CLAUDE_SKILL_DIR}",
                &format!("{dir}/{}", own_dir(item.origin.kind, &item.name)),
            );
        }
        prompt
    }

    /// Rewrites the `plugin:name` references and plugin paths in a text for this harness.
    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // Searching every text for every name would take seconds on a large source.
        let marks = memchr::memchr2_iter(b':', b'/', text.as_bytes());
        let starts =
            marks.map(|at| &text[..=at]).filter(|it| it.ends_with(':') || it.ends_with("}/"));
        let starts: Vec<_> = starts.collect();
        let is_used = |prefix: &&String| starts.iter().any(|start| start.ends_with(*prefix));
        let prefixes: Vec<_> = self.prefixes.iter().filter(is_used).collect();
        for (from, to) in self.respellings.iter().filter(|_| !prefixes.is_empty()) {
            let is_likely = prefixes.iter().any(|prefix| from.starts_with(prefix.as_str()));
            if is_likely && from != to && text.contains(from) {
                text = replace_word(&text, from, to);
            }
        }
        match self.dir.filter(|_| text.contains("${CLAUDE_PLUGIN_ROOT}")) {
            Some(dir) => text.replace("${CLAUDE_PLUGIN_ROOT}", dir),
            None => text,
        }
    }
}

/// Returns the directory in the build for an item's own files. Those of agents and commands go
/// below `sidecars/`, because harnesses load every Markdown file below `agents/` or `commands/`.
pub fn own_dir(kind: Kind, name: &str) -> String {
    let aside = if matches!(kind, Kind::Agent | Kind::Command) { "sidecars/" } else { "" };
    format!("{aside}{}/{name}", kind.plural())
}

fn replace_word(text: &str, from: &str, to: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    let mut replaced = String::new();
    let mut done = 0;
    for (at, _) in text.match_indices(from) {
        if !text[..at].ends_with(is_word) && !text[at + from.len()..].starts_with(is_word) {
            replaced += &text[done..at];
            replaced += to;
            done = at + from.len();
        }
    }
    replaced + &text[done..]
}

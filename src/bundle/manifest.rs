//! Reads one bundle file.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::instructions::InstructionItem;
use super::plugin_options::OptionValue;
use crate::artifact::{Artifact, Hook, Kind, Located, Server, Settings, slug};
use crate::base::error::{Error, Location, Result};
use crate::base::suggest::did_you_mean;
use crate::document::{Field, Markdown, Node, Value};
use crate::source::{Coordinate, check_alias};

pub const FIELDS: &[&str] = &[
    "name",
    "description",
    "extends",
    "without",
    "deps",
    "skills",
    "agents",
    "hooks",
    "mcps",
    "commands",
    "lspServers",
    "outputStyles",
    "pluginOptions",
    "instructions",
    "mergeMcp",
    "isolate",
    "bridgeHooks",
    "settings",
    "accept",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// In `.claude/bundles/` of this directory.
    Project(PathBuf),
    User,
    /// Among the files of the dependency in this canonical directory.
    Dependency(PathBuf),
}

impl Scope {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Project(_) => "project",
            Self::User => "user",
            Self::Dependency(_) => "dependency",
        }
    }
}

/// Holds a piece of text from a bundle file, with its position for error messages.
#[derive(Clone, Debug)]
pub struct Written {
    pub text: String,
    pub location: Location,
}

/// Holds an entry of `accept`, which is a loss that the bundle expects. What it names is checked
/// once the harnesses are known.
#[derive(Clone, Debug)]
pub struct Acceptance {
    /// The harness on which the loss is accepted. `None` means every harness.
    pub harness: Option<String>,
    /// `<feature>` or `<feature>/<subject>`.
    pub loss: Written,
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// `<source>/<leaf>` or `<source>/*`.
    Reference(Kind, Written),
    Inline(Box<Located>),
}

#[derive(Clone, Debug)]
pub struct Manifest {
    pub path: PathBuf,
    pub scope: Scope,
    /// The whole file.
    pub text: String,
    pub name: String,
    pub description: Option<String>,
    /// Each a bundle's name, or `<alias>/<name>` for a dependency's bundle.
    pub extends: Vec<Written>,
    /// The inherited references that it drops.
    pub without: Vec<Written>,
    /// Each alias and its coordinate, which is parsed only when it is used.
    pub deps: IndexMap<String, Written>,
    /// The artifacts that it lists or defines, in kind order.
    pub entries: Vec<Entry>,
    pub instructions: Vec<InstructionItem>,
    pub plugin_options: Vec<OptionValue>,
    pub merge_mcp: Option<bool>,
    pub isolate: Option<bool>,
    pub bridge_hooks: Option<bool>,
    pub settings: Settings,
    pub accept: Vec<Acceptance>,
    pub body: String,
    pub warnings: Vec<String>,
}

pub fn check_name(name: &str) -> Result<()> {
    if name.len() >= 2 && check_alias(name).is_ok() {
        return Ok(());
    }
    let problem = match name {
        "" => "a bundle needs a name".to_owned(),
        _ => format!("`{name}` cannot be a bundle's name"),
    };
    Err(Error::invalid(problem)
        .hint("use 2 to 41 lower-case letters, digits and hyphens, starting with a letter"))
}

impl Manifest {
    pub fn parse(path: &Path, scope: Scope, text: &str) -> Result<Self> {
        let Markdown { mut header, has_header, body, .. } = Markdown::parse(path, text)?;
        let warnings =
            [drop_unknown_fields(&mut header)?, super::stray::check(path, text)?].concat();
        let name = header.get("name").ok_or_else(|| {
            let cause = if has_header { "has no `name`" } else { "has no frontmatter" };
            header
                .error(format!("this bundle {cause}"))
                .hint("start the file with the lines `---`, `name: my-bundle` and `---`")
        })?;
        check_name(name.text("name")?).map_err(|error| error.at(name.location()))?;
        let flag = |name| header.get(name).map(|value| value.boolean(name)).transpose();
        let parents = header.get("extends").map(Node::items).unwrap_or_default();
        let mut entries = Vec::new();
        for kind in Kind::ALL {
            if let Some(list) = header.get(kind.plural()) {
                entries.extend(parse_entries(kind, list, path)?);
            }
        }
        Ok(Self {
            path: path.to_owned(),
            scope,
            text: text.to_owned(),
            name: name.text("name")?.to_owned(),
            description: header.get("description").and_then(Node::scalar).map(str::to_owned),
            extends: words(parents, "extends")?,
            without: header.get("without").map(parse_without).transpose()?.unwrap_or_default(),
            deps: header.get("deps").map(parse_deps).transpose()?.unwrap_or_default(),
            entries,
            instructions: header
                .get("instructions")
                .map_or(Ok(Vec::new()), InstructionItem::parse_list)?,
            plugin_options: header
                .get("pluginOptions")
                .map_or(Ok(Vec::new()), OptionValue::parse_all)?,
            merge_mcp: flag("mergeMcp")?,
            isolate: flag("isolate")?,
            bridge_hooks: flag("bridgeHooks")?,
            settings: header.get("settings").map(Settings::parse).transpose()?.unwrap_or_default(),
            accept: header.get("accept").map_or(Ok(Vec::new()), parse_accept)?,
            body,
            warnings,
        })
    }

    pub fn lock_path(&self) -> PathBuf {
        self.path.with_extension("lock")
    }

    /// Yields each `<source>/<leaf>` in this file's own lists.
    pub fn references(&self) -> impl Iterator<Item = (Kind, &str)> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Reference(kind, reference) => Some((*kind, reference.text.as_str())),
            Entry::Inline(_) => None,
        })
    }

    pub fn references_to(&self, source: &str) -> impl Iterator<Item = (Kind, &str)> {
        self.references().filter(move |(_, reference)| source_of(reference) == source)
    }

    /// Yields each `<source>/<leaf>` of a `{from: ...}` in this file's instructions.
    pub fn instruction_references(&self) -> impl Iterator<Item = &str> {
        self.instructions.iter().filter_map(|item| match item {
            InstructionItem::From { reference, .. } => Some(reference.text.as_str()),
            _ => None,
        })
    }

    /// Returns the instructions that are written in the file itself.
    pub fn instruction_text(&self) -> Option<&str> {
        self.instructions.iter().find_map(|item| match item {
            InstructionItem::Text(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// Returns the first parent that the bundle takes from this dependency.
    pub fn parent_in(&self, alias: &str) -> Option<&Written> {
        self.extends.iter().find(|it| it.text.split_once('/').is_some_and(|it| it.0 == alias))
    }

    /// Reports whether the bundle takes an artifact, an instruction or a parent from a dependency.
    pub fn uses(&self, alias: &str) -> bool {
        self.references_to(alias).next().is_some()
            || self.instruction_references().any(|reference| source_of(reference) == alias)
            || self.parent_in(alias).is_some()
    }

    /// Reports whether the bundle lists a reference, by name or with `<source>/*`.
    pub fn lists(&self, kind: Kind, reference: &str) -> bool {
        let all = format!("{}/*", source_of(reference));
        self.references().any(|listed| listed == (kind, reference) || listed == (kind, &all))
    }

    /// Suggests what to type in place of an `alias` that names none of the bundle's dependencies.
    pub fn hint_for_unknown_dep(&self, alias: &str) -> String {
        if self.deps.is_empty() {
            return "it has no dependencies of its own; `umbel add` adds one".to_owned();
        }
        did_you_mean(alias, self.deps.keys()).unwrap_or_else(|| {
            let aliases: Vec<_> = self.deps.keys().map(|alias| format!("`{alias}`")).collect();
            format!("it depends on {}", aliases.join(", "))
        })
    }
}

pub fn source_of(reference: &str) -> &str {
    reference.split('/').next().unwrap_or_default()
}

impl Written {
    pub fn parse(node: &Node, what: &str) -> Result<Self> {
        Ok(Self { text: node.text(what)?.trim().to_owned(), location: node.location() })
    }

    pub fn coordinate(&self) -> Result<Coordinate> {
        Coordinate::parse(&self.text).map_err(|error| error.at(self.location.clone()))
    }
}

/// Lists the keys that restrict something and belong in `settings`, each with an example.
const MISPLACED: [(&str, &str); 13] = [
    ("permissions", "settings: {permissions: {deny: [...]}}"),
    ("deny", "settings: {permissions: {deny: [...]}}"),
    ("ask", "settings: {permissions: {ask: [...]}}"),
    ("disallowedTools", "settings: {permissions: {deny: [...]}}"),
    (
        "disableBypassPermissionsMode",
        "settings: {permissions: {disableBypassPermissionsMode: disable}}",
    ),
    ("sandbox", "settings: {sandbox: {enabled: true}}"),
    ("filesystem", "settings: {sandbox: {filesystem: {...}}}"),
    ("denyRead", "settings: {sandbox: {filesystem: {denyRead: [...]}}}"),
    ("denyWrite", "settings: {sandbox: {filesystem: {denyWrite: [...]}}}"),
    ("network", "settings: {sandbox: {network: {...}}}"),
    ("allowedDomains", "settings: {sandbox: {network: {allowedDomains: [...]}}}"),
    ("deniedDomains", "settings: {sandbox: {network: {deniedDomains: [...]}}}"),
    ("credentials", "settings: {sandbox: {credentials: {...}}}"),
];

/// Removes the unknown fields from the header, and returns a warning for each. A near miss is an
/// error instead, since ignoring `hook:` would lose a guard.
fn drop_unknown_fields(header: &mut Node) -> Result<Vec<String>> {
    let Value::Map(fields) = &mut header.value else { return Ok(Vec::new()) };
    let is_known = |field: &Field| {
        // `Skills` and `SKILLS` are accepted as styles of writing, but `mergemcp` is a typo.
        let is_styled = field.name.starts_with(|c: char| c.is_ascii_uppercase());
        FIELDS.iter().any(|known| *known == field.name || (is_styled && field.is(known)))
    };
    let mut warnings = Vec::new();
    for field in fields.iter().filter(|field| !is_known(field)) {
        let name = &field.name;
        let unknown = format!("unknown field `{name}`");
        // `outputStyle` is a setting in the wrong place, and not a typo for `outputStyles`.
        let is_near =
            |known: &&&str| strsim::levenshtein(name, known) == 1 && name != "outputStyle";
        if let Some(near) = FIELDS.iter().find(is_near) {
            return Err(field.key.error(unknown).hint(format!("did you mean `{near}`?")));
        }
        if let Some((_, place)) = MISPLACED.iter().find(|(key, _)| field.is(key)) {
            return Err(field
                .key
                .error(format!("`{name}` is in the wrong place, and would restrict nothing"))
                .hint(format!("write it like `{place}`")));
        }
        let hint = match name.as_str() {
            "mcpServers" | "servers" => Some("did you mean `mcps`?".to_owned()),
            "allow" | "defaultMode" => Some("put it under `settings.permissions`".to_owned()),
            "env" | "model" | "statusLine" | "outputStyle" => {
                Some("put it under `settings`".to_owned())
            }
            _ => did_you_mean(name, FIELDS),
        };
        let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        warnings.push(format!("{}: {unknown} is ignored{hint}", field.key.location()));
    }
    fields.retain(is_known);
    Ok(warnings)
}

/// Reads a list of names or references. None can hold a comma, so the item `a, b` counts as two.
fn words(items: &[Node], what: &str) -> Result<Vec<Written>> {
    let mut words = Vec::new();
    for item in items {
        let Written { text, location } = Written::parse(item, what)?;
        words.extend(
            text.split(',')
                .map(|word| Written { text: word.trim().to_owned(), location: location.clone() }),
        );
    }
    Ok(words)
}

fn parse_deps(map: &Node) -> Result<IndexMap<String, Written>> {
    let deps = map.fields("deps")?.iter().map(|field| {
        check_alias(&field.name).map_err(|error| error.at(field.key.location()))?;
        match Written::parse(&field.value, &field.name) {
            Ok(coordinate) if !coordinate.text.is_empty() => Ok((field.name.clone(), coordinate)),
            _ => {
                Err(field.value.mistyped(&field.name, "a coordinate such as `github:org/repo@v1`"))
            }
        }
    });
    deps.collect()
}

fn parse_accept(list: &Node) -> Result<Vec<Acceptance>> {
    let mut accepted = Vec::new();
    for item in list.items() {
        let groups: Vec<_> = match &item.value {
            Value::Map(fields) => fields.iter().map(|it| (Some(&it.name), &it.value)).collect(),
            _ => vec![(None, item)],
        };
        for (harness, losses) in groups {
            let losses = words(losses.items(), "accept")?.into_iter();
            accepted.extend(losses.map(|loss| Acceptance { harness: harness.cloned(), loss }));
        }
    }
    Ok(accepted)
}

fn parse_without(list: &Node) -> Result<Vec<Written>> {
    let references = words(list.items(), "without")?;
    match references.iter().find(|it| it.text.contains('(') || !it.text.contains('/')) {
        Some(other) => {
            Err(Error::invalid(format!("`{}` is not a `<source>/<leaf>` reference", other.text))
                .hint("`without` drops a skill, agent, command, server or instruction, and never a rule or a hook")
                .at(other.location.clone()))
        }
        None => Ok(references),
    }
}

fn parse_entries(kind: Kind, list: &Node, path: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for item in list.items() {
        match &item.value {
            Value::Map(fields) if matches!(kind, Kind::Hook | Kind::Mcp) => {
                // `{db: {command: x}}`, the shape that `.mcp.json` has.
                let is_keyed =
                    fields.iter().all(|field| matches!(field.value.value, Value::Map(_)));
                if is_keyed {
                    for field in fields {
                        entries.push(parse_inline(
                            kind,
                            Some(field.name.clone()),
                            &field.value,
                            path,
                        )?);
                    }
                } else {
                    entries.push(parse_inline(kind, item.text_of("name")?, item, path)?);
                }
            }
            Value::Map(_) | Value::List(_) | Value::Null => {
                return Err(item.mistyped(kind.plural(), "a list of `<source>/<leaf>` references"));
            }
            _ => {
                let references = words(std::slice::from_ref(item), kind.plural())?;
                entries.extend(references.into_iter().map(|text| Entry::Reference(kind, text)));
            }
        }
    }
    Ok(entries)
}

fn parse_inline(kind: Kind, name: Option<String>, map: &Node, path: &Path) -> Result<Entry> {
    let (name, artifact) = if kind == Kind::Hook {
        let hook = Hook::parse_inline(map)?;
        (
            name.unwrap_or_else(|| slug(&format!("{} {}", hook.event, hook.matcher))),
            Artifact::Hook(hook),
        )
    } else {
        let server = Server::parse(map)?;
        let unnamed = || {
            map.error("this MCP server has no `name`").hint("add one: its tools are named after it")
        };
        (name.ok_or_else(unnamed)?, Artifact::Mcp(server))
    };
    Ok(Entry::Inline(Box::new(Located::inline(&name, artifact, path))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(fields: &str) -> Result<Manifest> {
        Manifest::parse("b.md".as_ref(), Scope::User, &format!("---\nname: web\n{fields}\n---\n"))
    }

    #[test]
    fn a_near_miss_fails_and_any_other_field_warns() {
        for (field, meant) in [("hook", "hooks"), ("mergemcp", "mergeMcp")] {
            let error = parse(&format!("{field}: x")).unwrap_err();
            assert_eq!(error.to_string(), format!("b.md:3: unknown field `{field}`"));
            assert_eq!(error.hints, [format!("did you mean `{meant}`?")]);
        }
        let warnings = parse("owner: me\nsklils: [a/b]").unwrap().warnings;
        assert_eq!(warnings[0], "b.md:3: unknown field `owner` is ignored");
        assert!(warnings[1].ends_with("did you mean `skills`?"));
        assert!(parse("permissions: {deny: [Bash]}").is_err());
    }

    #[test]
    fn lists_are_taken_as_people_type_them() {
        for fields in ["skills: [a/b, a/c]", "Skills: a/b, a/c", "SKILLS:\n- a/b\n- a/c\nagents:"] {
            assert_eq!(parse(fields).unwrap().entries.len(), 2, "{fields}");
        }
        for fields in ["mcps: [{name: db, command: x}]", "mcps: {db: {command: x}}"] {
            let entries = parse(fields).unwrap().entries;
            assert!(
                matches!(&entries[..], [Entry::Inline(server)] if server.name == "db"),
                "{fields}"
            );
        }
    }
}

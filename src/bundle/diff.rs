//! Works out what differs between two bundles, in terms of what the agent gets.

use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::{Bundle, Item, Trigger};
use crate::artifact::{File, Rule, SandboxSettings, Scope};
use crate::base::files;
use crate::document::to_yaml;
use crate::policy::Exception;

/// Lists the keys of `settings.permissions` that take something away, beside the rules.
const RESTRICTING_OPTIONS: [&str; 2] = ["disableBypassPermissionsMode", "disableAutoMode"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Removed,
    Added,
    Changed,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub change: Direction,
    /// The kind of thing that changed, such as `deny`, `skill`, `instructions` or `setting`.
    pub kind: String,
    pub name: String,
    /// What has changed, for people, as in `deny WebFetch` or `tool Bash of agent kit/critic`.
    #[serde(skip)]
    pub subject: String,
    /// The layer that has it, or that had it.
    pub layer: Option<String>,
    /// Whether it removes a restriction or cuts a hole in one.
    pub loosens: bool,
    /// The unified diff of each text that differs.
    pub diffs: Vec<PartDiff>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb(), self.subject)
    }
}

#[derive(Debug, Serialize)]
pub struct PartDiff {
    /// The file of an artifact, or empty for its definition.
    pub file: String,
    pub diff: String,
}

/// Describes one thing that the agent gets, such as a rule, a setting or a skill.
#[derive(Default)]
struct Thing<'a> {
    layer: Option<&'a str>,
    /// The kind of change to it that would give the agent more access.
    loosened_when: Option<Direction>,
    /// Whether it is a rule, which a reviewer wants to see before any prose.
    is_rule: bool,
    /// For an entry of a tool list, the words for it and the reference of its agent.
    listed: Option<(String, &'a str)>,
    /// For an exception, the names of the rules before it that it may narrow.
    narrows: Vec<String>,
    parts: IndexMap<String, Part<'a>>,
}

enum Part<'a> {
    Text(String),
    File(&'a File),
}

/// Holds everything that the agent gets, by kind and name.
type Things<'a> = IndexMap<(String, String), Thing<'a>>;

impl Bundle {
    /// Lists the changes that lead from this bundle to `new`: first whatever loosens a restriction,
    /// then the other rules, then the rest. `tops` are the roots of their two repositories.
    pub fn changes_to(&self, new: &Self, tops: [&Path; 2]) -> Vec<Change> {
        let (old, new) = (things(self, tops[0]), things(new, tops[1]));
        let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
        let changes = keys.filter_map(|key| {
            let (before, after) = (old.get(key), new.get(key));
            let thing = after.or(before)?;
            let diffs = part_diffs(before, after);
            // An exception that has moved may now cut into a rule that was whole.
            let narrows_more = before.zip(after).is_some_and(|(before, after)| {
                let was_there = |rule: &String| old.contains_key(&(key.0.clone(), rule.clone()));
                after.narrows.iter().any(|rule| !before.narrows.contains(rule) && was_there(rule))
            });
            let change = match (before, after) {
                (None, _) => Direction::Added,
                (_, None) => Direction::Removed,
                _ if diffs.is_empty() && !narrows_more => return None,
                _ => Direction::Changed,
            };
            let (kind, name) = key.clone();
            let subject = match &thing.listed {
                Some((entry, agent)) => {
                    // The list of an agent that comes or goes is no change of its own.
                    let key = ("agent".to_owned(), (*agent).to_owned());
                    old.get(&key).and(new.get(&key))?;
                    format!("{entry} of agent {agent}")
                }
                None => format!("{kind} {name}"),
            };
            // The first entries of a new list allow nothing that was not allowed before.
            let was_open = (thing.listed.is_some() || kind == HOST_LIST)
                && !old.contains_key(&(kind.clone(), ONLY_LISTED.to_owned()));
            let is_now_denied = kind == "ask" && new.contains_key(&("deny".into(), name.clone()));
            let is_covered = match change {
                Direction::Added => was_open,
                _ => is_now_denied,
            };
            let loosens = narrows_more || (thing.loosened_when == Some(change) && !is_covered);
            let layer = thing.layer.map(str::to_owned);
            let order = (!loosens, !thing.is_rule);
            Some((order, Change { change, kind, name, subject, layer, loosens, diffs }))
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|(order, _)| *order);
        changes.into_iter().map(|(_, change)| change).collect()
    }

    /// Describes each way in which `other` restricts less than this bundle does.
    pub fn restrictions_lost_in(&self, other: &Self) -> Vec<String> {
        let changes = self.changes_to(other, [Path::new("/"); 2]).into_iter();
        let lost = changes.filter(|change| change.loosens);
        // A user approves these very words, so other ones would void the approvals on record.
        lost.map(|change| format!("{} {}", change.kind, change.name)).collect()
    }
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match self.change {
            Direction::Removed => "removed",
            Direction::Added => "added",
            Direction::Changed => "changed",
        }
    }
}

/// Names the kind of an entry in a sandbox's list of allowed hosts.
const HOST_LIST: &str = "sandbox allowedDomains";
/// Serves as a placeholder entry which says that a list exists, so that removing the whole list
/// shows as a change.
const ONLY_LISTED: &str = "(only those listed)";

fn things<'a>(bundle: &'a Bundle, top: &Path) -> Things<'a> {
    let mut things = Things::new();
    add_rules(&mut things, bundle, top);
    add_settings(&mut things, bundle);
    for passage in &bundle.passages {
        let key = ("instructions".to_owned(), passage.reference.clone());
        let thing = things.entry(key).or_default();
        thing.layer = Some(&passage.layer);
        let heading = match &passage.trigger {
            Trigger::Always => String::new(),
            Trigger::Paths { globs, .. } => format!("(for {globs})\n"),
            Trigger::Request(about) => format!("(on request: {about})\n"),
        };
        let part = thing.parts.entry(String::new()).or_insert(Part::Text(String::new()));
        if let Part::Text(text) = part {
            *text += &format!("{heading}{}\n", passage.text);
        }
    }
    add_items(&mut things, &bundle.skills, |item| item.artifact.render(&item.name));
    add_items(&mut things, &bundle.agents, |item| {
        let mut fields = serde_json::json!(item.artifact);
        fields.as_object_mut().map(|fields| fields.shift_remove("body"));
        format!("---\n{}---\n{}", to_yaml(&without_empty(fields)), item.artifact.body)
    });
    add_items(&mut things, &bundle.hooks, |item| item.origin.runnable.clone().unwrap_or_default());
    add_items(&mut things, &bundle.mcps, |item| item.origin.runnable.clone().unwrap_or_default());
    add_items(&mut things, &bundle.commands, |item| item.artifact.render(&item.name));
    add_items(&mut things, &bundle.lsp_servers, |item| {
        item.origin.runnable.clone().unwrap_or_default()
    });
    add_items(&mut things, &bundle.output_styles, |item| item.artifact.render(&item.name));
    things
}

fn add_rules<'a>(things: &mut Things<'a>, bundle: &'a Bundle, top: &Path) {
    let mut add = |kind: &str, name: String, layer, loosened_when, listed| {
        let thing = Thing { layer, loosened_when, listed, is_rule: true, ..Thing::default() };
        things.entry((kind.to_owned(), name)).or_insert(thing);
    };
    let permissions = &bundle.settings.permissions;
    let lists =
        [("deny", &permissions.deny), ("ask", &permissions.ask), ("allow", &permissions.allow)];
    for (kind, rule) in lists.iter().flat_map(|(kind, list)| list.iter().map(|rule| (*kind, rule)))
    {
        let loosened_when = match kind {
            "allow" => None,
            _ if Exception::of(rule).is_some() => Some(Direction::Added),
            _ => Some(Direction::Removed),
        };
        let layer = rule.origin.as_ref().and_then(|origin| origin.layer.as_deref());
        add(kind, rule_name(rule, top), layer, loosened_when, None);
    }
    for option in RESTRICTING_OPTIONS.iter().filter(|key| permissions.options.contains_key(**key)) {
        add("setting", format!("permissions.{option}"), None, Some(Direction::Removed), None);
    }
    for (kind, name, loosened_when) in sandbox_entries(&bundle.settings.sandbox) {
        add(kind, name, None, Some(loosened_when), None);
    }
    for Item { artifact: agent, origin, .. } in &bundle.agents {
        let kind = format!("tools of agent {}", origin.reference);
        let mut add = |name, entry, loosened_when| {
            let listed = Some((entry, &*origin.reference));
            add(&kind, name, Some(&*origin.layer), Some(loosened_when), listed);
        };
        if let Some(tools) = agent.tool_list() {
            add(ONLY_LISTED.to_owned(), "tool list".to_owned(), Direction::Removed);
            tools.iter().for_each(|it| add(it.to_string(), format!("tool {it}"), Direction::Added));
        }
        for tool in &agent.disallowed_tools {
            add(format!("not {tool}"), format!("disallowed tool {tool}"), Direction::Removed);
        }
    }
    lists[..2].iter().for_each(|(kind, list)| note_narrowed(things, kind, list, top));
}

/// Notes with each exception of a list the rules that are within its reach.
fn note_narrowed(things: &mut Things<'_>, kind: &str, list: &[Rule], top: &Path) {
    for (index, rule) in list.iter().enumerate() {
        let Some(exception) = Exception::of(rule) else { continue };
        let reached = list[..index].iter().filter(|earlier| exception.reaches(earlier));
        let thing = things.entry((kind.to_owned(), rule_name(rule, top))).or_default();
        thing.narrows.extend(reached.map(|earlier| rule_name(earlier, top)));
    }
}

/// Lists each entry of a sandbox's settings with its kind, its name, and the change that would
/// loosen it.
fn sandbox_entries(sandbox: &SandboxSettings) -> Vec<(&'static str, String, Direction)> {
    fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
        items.into_iter().map(|item| item.to_string()).collect()
    }
    let hosts = sandbox.allowed_domains.as_ref();
    let lists = [
        ("setting", texts(sandbox.enabled.then_some("sandbox.enabled")), Direction::Removed),
        ("sandbox denyRead", texts(&sandbox.deny_read), Direction::Removed),
        ("sandbox denyWrite", texts(&sandbox.deny_write), Direction::Removed),
        ("sandbox deniedDomains", texts(&sandbox.denied_domains), Direction::Removed),
        ("sandbox envVars", texts(&sandbox.denied_variables), Direction::Removed),
        (HOST_LIST, texts(hosts.map(|_| ONLY_LISTED)), Direction::Removed),
        (HOST_LIST, texts(hosts.into_iter().flatten()), Direction::Added),
        ("sandbox allowRead", texts(&sandbox.allow_read), Direction::Added),
        ("sandbox allowWrite", texts(&sandbox.allow_write), Direction::Added),
        ("sandbox allowUnixSockets", texts(&sandbox.allow_unix_sockets), Direction::Added),
    ];
    let entries = lists.into_iter().flat_map(|(kind, names, loosened_when)| {
        names.into_iter().map(move |name| (kind, name, loosened_when))
    });
    entries.collect()
}

/// Names a rule for the diff, adding where its `/path` starts if that is not the project's root.
fn rule_name(rule: &Rule, top: &Path) -> String {
    let root = rule.root().filter(|_| matches!(rule.scope(), Scope::Path(_))).map(Path::new);
    match root.map(|root| root.strip_prefix(top).unwrap_or(root)) {
        Some(inside) => format!("{rule} from {}", Path::new(".").join(inside).display()),
        None => rule.to_string(),
    }
}

fn add_settings(things: &mut Things<'_>, bundle: &Bundle) {
    let mut fields = bundle.settings.to_json();
    // Its entries are listed with the rules.
    fields.shift_remove("sandbox");
    let switches = [
        ("mergeMcp", bundle.merge_mcp),
        ("isolate", bundle.isolate),
        ("bridgeHooks", bundle.bridge_hooks),
    ];
    fields.extend(switches.into_iter().filter_map(|(key, on)| Some((key.to_owned(), on?.into()))));
    let mut add = |name: String, value: &Value| {
        let parts = IndexMap::from([(String::new(), Part::Text(to_yaml(value)))]);
        things.entry(("setting".to_owned(), name)).or_insert(Thing { parts, ..Thing::default() });
    };
    for (key, value) in &fields {
        match value.as_object().filter(|_| ["env", "permissions"].contains(&key.as_str())) {
            Some(entries) => {
                let is_rules =
                    |name: &str| key != "env" && ["allow", "ask", "deny"].contains(&name);
                for (name, value) in entries.iter().filter(|(name, _)| !is_rules(name)) {
                    add(format!("{key}.{name}"), value);
                }
            }
            None => add(key.clone(), value),
        }
    }
}

fn add_items<'a, T>(
    things: &mut Things<'a>,
    items: &'a [Item<T>],
    definition: impl Fn(&Item<T>) -> String,
) {
    for item in items {
        let carried = item.payload.carried.iter().flat_map(|tree| &tree.files);
        let files = item.payload.own.files.iter().chain(carried);
        let files = files.map(|file| (file.path.display().to_string(), Part::File(file)));
        let parts = [(String::new(), Part::Text(definition(item)))].into_iter().chain(files);
        let thing =
            Thing { layer: Some(&item.origin.layer), parts: parts.collect(), ..Thing::default() };
        // Two inline hooks on one event have one reference.
        let mut key = (item.origin.kind.to_string(), item.origin.reference.clone());
        while things.contains_key(&key) {
            key.1.push('\'');
        }
        things.insert(key, thing);
    }
}

fn without_empty(mut value: Value) -> Value {
    let empty = [Value::Null, serde_json::json!([]), serde_json::json!({})];
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, value| !empty.contains(value));
    }
    value
}

/// Diffs each part of a thing. For one that is new or gone, it shows only the definition and not
/// each file.
fn part_diffs(before: Option<&Thing<'_>>, after: Option<&Thing<'_>>) -> Vec<PartDiff> {
    let names = before.into_iter().chain(after).flat_map(|thing| thing.parts.keys());
    let names: indexmap::IndexSet<_> = names.collect();
    let names = names.into_iter().filter(|name| name.is_empty() || before.and(after).is_some());
    let diffs = names.filter_map(|name| {
        let [old, new] = [before, after].map(|thing| thing.and_then(|thing| thing.parts.get(name)));
        if let (Some(Part::File(old)), Some(Part::File(new))) = (old, new)
            && (old.digest, old.mode & 0o111) == (new.digest, new.mode & 0o111)
        {
            return None;
        }
        let [old, new] = [old, new].map(|part| part.map(Part::text).unwrap_or_default());
        let diff = TextDiff::from_lines(&old, &new);
        let diff = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
        (old != new).then(|| PartDiff { file: name.clone(), diff })
    });
    diffs.collect()
}

impl Part<'_> {
    fn text(&self) -> String {
        let file = match self {
            Self::Text(text) => return text.clone(),
            Self::File(file) => file,
        };
        let text = files::read_text(&file.source).ok().flatten();
        let text = text.unwrap_or_else(|| format!("(not text; sha256 {})\n", file.digest));
        if file.mode & 0o111 == 0 { text } else { format!("(executable)\n{text}") }
    }
}

//! Turns a rule as it is written into a [`Clause`]. This is the one place that says what a rule means.

use super::{Action, Calls, Clause, Exception, PathRule, Tools, wildcard};
use crate::artifact::tools::{
    AGENT, BASH, EDIT, EDITING, GLOB, GREP, MULTI_EDIT, NOTEBOOK_EDIT, READ, READING, SHELLS,
    SKILL, WRITE,
};
use crate::artifact::{Rule, Scope};

/// Lists the input fields that a rule such as `Agent(model:opus)` can name, by tool. Any other word
/// before a colon is part of a name, a command or a path.
const PARAMETERS: [(&str, &[&str]); 5] = [
    (
        AGENT,
        &[
            "model",
            "isolation",
            "run_in_background",
            "mode",
            "description",
            "prompt",
            "name",
            "team_name",
        ],
    ),
    (BASH, &["run_in_background", "dangerouslyDisableSandbox", "timeout", "description"]),
    (READ, &["offset", "limit", "pages"]),
    (EDIT, &["replace_all"]),
    (SKILL, &["args"]),
];

/// Names the field that each tool's ordinary pattern is about. `Skill(skill:ship)` means
/// `Skill(ship)`.
const MAIN_FIELDS: [(&str, &str); 6] = [
    (AGENT, "subagent_type"),
    (BASH, "command"),
    (READ, "file_path"),
    (EDIT, "file_path"),
    (WRITE, "file_path"),
    (SKILL, "skill"),
];

/// Holds the names of a bundle and of what it brings. Claude Code calls those `<bundle>:<name>`,
/// and most other harnesses just `<name>`, so a rule that spells one covers both.
#[derive(Default)]
pub struct OwnNames<'a> {
    pub bundle: &'a str,
    /// The names of the bundle's skills and commands.
    pub skills: Vec<&'a str>,
    pub agents: Vec<&'a str>,
}

/// Says where a rule is written, which decides which tools and calls it covers.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// In `allow`, `ask` or `deny`.
    Permission(Action),
    /// In an agent's `tools`.
    Listed,
    /// In an agent's `disallowedTools`.
    Unlisted,
    /// In a hook's `if`.
    Condition,
}

/// Turns one list of rules into clauses. A rule that has no effect on Claude Code goes to `void`
/// instead.
pub fn of_list(
    rules: &[Rule],
    action: Action,
    own: &OwnNames<'_>,
    void: &mut Vec<Rule>,
) -> Vec<Clause> {
    let mut clauses: Vec<Clause> = Vec::new();
    for rule in rules {
        // A grant has no exceptions.
        let earlier = if action == Action::Allow { &mut [] } else { &mut clauses[..] };
        if let Some(is_used) = Exception::of(rule).and_then(|it| it.narrow(earlier)) {
            if !is_used {
                void.push(rule.clone());
            }
            continue;
        }
        let clause = of_rule(rule, Purpose::Permission(action), own);
        match action == Action::Allow && !grants_anything(rule, &clause) {
            true => void.push(rule.clone()),
            false => clauses.push(clause),
        }
    }
    clauses
}

/// Turns one rule into a clause.
pub fn of_rule(written: &Rule, purpose: Purpose, own: &OwnNames<'_>) -> Clause {
    let rule = without_main_field(written);
    let action = match purpose {
        Purpose::Permission(action) => action,
        Purpose::Listed => Action::Allow,
        Purpose::Unlisted => Action::Deny,
        Purpose::Condition => Action::Ask,
    };
    let calls = parameter_in(&rule).unwrap_or_else(|| match rule.scope() {
        Scope::Whole => Calls::All,
        Scope::Command(pattern) => Calls::Command(pattern),
        Scope::Path(pattern) => {
            let root = rule.origin.as_ref().and_then(|origin| origin.root.clone());
            let mut path = PathRule::new(pattern, root);
            if action != Action::Allow && purpose != Purpose::Condition {
                path.reach_any_depth();
            }
            Calls::Path(path)
        }
        Scope::Domain(host) if host == "*" => Calls::All,
        Scope::Domain(host) => Calls::Host(host.trim_end_matches('.').to_owned()),
        Scope::Names(names) if rule.tool == AGENT => named(&names, own.bundle, &own.agents),
        Scope::Names(names) => named(&names, own.bundle, &own.skills),
        Scope::Opaque(_) => Calls::Unknown,
    });
    let tools = tools_of(&rule, &calls, purpose);
    Clause { rule: written.to_string(), origin: written.origin.clone(), action, tools, calls }
}

/// Works out which tools a rule covers: the one that it names, and others that do the same job.
fn tools_of(rule: &Rule, calls: &Calls, purpose: Purpose) -> Tools {
    if let Some((server, tool)) = rule.mcp() {
        return Tools::Server { server: server.to_owned(), tool: tool.map(str::to_owned) };
    }
    if rule.tool.contains('*') {
        return Tools::Matching(rule.tool.clone());
    }
    let has_path = matches!(calls, Calls::Path(_));
    let grants = matches!(purpose, Purpose::Listed | Purpose::Permission(Action::Allow));
    // An agent's list names single tools, where a permission is about all that do the same job.
    let is_single = purpose == Purpose::Listed || (purpose == Purpose::Unlisted && !has_path);
    let denies = matches!(purpose, Purpose::Permission(Action::Deny) | Purpose::Unlisted);
    let others: Vec<&str> = match rule.tool.as_str() {
        EDIT if is_single => vec![MULTI_EDIT],
        MULTI_EDIT if is_single => vec![EDIT],
        BASH if !grants || *calls != Calls::All => SHELLS.to_vec(),
        _ if is_single || matches!(calls, Calls::Parameter { .. }) => Vec::new(),
        // What may not be read may not be overwritten either.
        READ if has_path && denies => [READING, EDITING].concat(),
        READ => READING.to_vec(),
        EDIT => EDITING.to_vec(),
        WRITE | MULTI_EDIT | NOTEBOOK_EDIT if has_path && !grants => EDITING.to_vec(),
        _ => Vec::new(),
    };
    let others = others.into_iter().filter(|other| *other != rule.tool).map(str::to_owned);
    Tools::BuiltIn([rule.tool.clone()].into_iter().chain(others).collect())
}

/// Reports whether Claude Code would approve any call for this `allow` rule.
fn grants_anything(rule: &Rule, clause: &Clause) -> bool {
    match (&clause.tools, &clause.calls) {
        (Tools::Matching(_), _) | (_, Calls::Parameter { .. }) => false,
        (Tools::Server { server, .. }, _) => !server.contains('*'),
        // Claude Code grants by path only in `Read` and `Edit` rules.
        (_, Calls::Path(_))
            if [WRITE, MULTI_EDIT, NOTEBOOK_EDIT, GLOB, GREP].contains(&&*rule.tool) =>
        {
            false
        }
        _ => without_main_field(rule) == *rule,
    }
}

fn without_main_field(rule: &Rule) -> Rule {
    let field = MAIN_FIELDS.iter().find(|(tool, _)| *tool == rule.tool).map(|(_, field)| field);
    let pattern =
        field.and_then(|field| rule.specifier.as_ref()?.strip_prefix(field)?.strip_prefix(':'));
    match pattern {
        // `Bash(command:*)` is about the shell's own `command`.
        Some(pattern) if rule.tool != BASH || pattern != "*" => {
            Rule { specifier: Some(pattern.trim().to_owned()), ..rule.clone() }
        }
        _ => rule.clone(),
    }
}

fn parameter_in(rule: &Rule) -> Option<Calls> {
    let (name, value) = rule.specifier.as_ref()?.split_once(':')?;
    let (name, value) = (name.trim(), value.trim());
    let (_, known) = PARAMETERS.iter().find(|(tool, _)| *tool == rule.tool)?;
    // `Bash(timeout:*)` is about the program of that name.
    let is_program = rule.tool == BASH && name == "timeout" && value == "*";
    (known.contains(&name) && !is_program)
        .then(|| Calls::Parameter { name: name.to_owned(), value: value.to_owned() })
}

/// Builds the names that a `Skill` or `Agent` rule covers: its patterns without their arguments,
/// and both `name` and `bundle:name` for each name in `own` that they match.
fn named(written: &[String], bundle: &str, own: &[&str]) -> Calls {
    let mut names: Vec<String> = Vec::new();
    for text in written {
        let word = text.trim_start_matches('/').split(' ').next().unwrap_or_default();
        // `ship:*` is the skill `ship` with any arguments, and also all of a plugin of that name.
        names.extend(word.strip_suffix(":*").into_iter().chain([word]).map(str::to_owned));
    }
    let patterns: Vec<_> = names.iter().map(|name| name.to_lowercase()).collect();
    for name in own {
        let spellings = [(*name).to_owned(), format!("{bundle}:{name}")];
        let is_matched = |spelling: &String| {
            patterns.iter().any(|pattern| wildcard::matches(pattern, &spelling.to_lowercase()))
        };
        if spellings.iter().any(is_matched) {
            let new: Vec<_> = spellings.into_iter().filter(|new| !names.contains(new)).collect();
            names.extend(new);
        }
    }
    Calls::Named(names)
}

//! Parses the entries of permission rules and tool lists, such as `Read`, `Bash(git push:*)` and
//! `mcp__server__tool`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::tools;
use crate::base::error::{Error, Result};
use crate::base::suggest::did_you_mean;
use crate::document::{Node, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Rule {
    /// The tool's name in its usual letter case. The older `Task` is read as `Agent`.
    pub tool: String,
    /// What stands in the parentheses.
    pub specifier: Option<String>,
    pub written: String,
    /// Where a bundle wrote it. It is `None` for a rule that umbel made, or read back from text.
    pub origin: Option<RuleOrigin>,
}

/// Records where a rule was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleOrigin {
    pub file: String,
    pub line: usize,
    /// The layer of the stack that brought the rule, once the bundle is resolved.
    pub layer: Option<String>,
    /// Where a `/path` in the rule starts. `None` leaves that to the launch's project.
    pub root: Option<String>,
    /// The id of the harness in whose own set-up the rule stands, if it was followed from there.
    #[serde(skip)]
    pub followed: Option<String>,
}

impl fmt::Display for RuleOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Holds the pattern in a rule's parentheses, classified by its syntax. The policy decides what it
/// means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Whole,
    /// A shell command, in which `*` stands for any text. A final ` *` also matches nothing, so
    /// `git push *` covers `git push`.
    Command(String),
    Path(PathPattern),
    /// A host name, in which `*` stands for any text.
    Domain(String),
    /// Subagents or skills, by name.
    Names(Vec<String>),
    /// A specifier that only Claude Code understands.
    Opaque(String),
}

/// Holds a gitignore-style pattern. It covers what is inside a directory that it matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathPattern {
    pub anchor: Anchor,
    /// The pattern, relative to the anchor. A bare name such as `.env` is given as `**/.env`.
    pub glob: String,
}

/// Names the directory at which a path pattern starts, as its prefix says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Anchor {
    /// The file system's root, as in `//etc/x`.
    Root,
    /// The home directory, as in `~/x`.
    Home,
    /// The project's root, as in `/x`.
    Project,
    /// The directory in which the harness was started, as in `./x` or `x`.
    WorkingDirectory,
}

impl From<String> for Rule {
    fn from(written: String) -> Self {
        let parts = written.trim_end().strip_suffix(')').and_then(|rest| rest.split_once('('));
        let name = parts.map_or(written.as_str(), |(name, _)| name).trim();
        let tool = match tools::KNOWN.iter().find(|known| known.eq_ignore_ascii_case(name)) {
            Some(&"Task") => tools::AGENT,
            known => known.copied().unwrap_or(name),
        };
        let specifier = parts.map(|(_, specifier)| specifier.trim().to_owned());
        Self { tool: tool.to_owned(), specifier, written, origin: None }
    }
}

impl From<&str> for Rule {
    fn from(written: &str) -> Self {
        written.to_owned().into()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.tool == other.tool && self.specifier == other.specifier
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tool)?;
        self.specifier.iter().try_for_each(|specifier| write!(f, "({specifier})"))
    }
}

impl Rule {
    /// Parses an agent's `tools` or a skill's `allowed-tools`. Any name is accepted.
    pub fn parse_tool_list(list: &Node) -> Result<Vec<Self>> {
        let rules = entries(list, "tools")?.into_iter().map(|(_, text)| Self::from(text));
        Ok(rules.collect())
    }

    /// Parses a bundle's `allow`, `ask` or `deny`. A rule that could never match is an error.
    pub fn parse_permissions(list: &Node, what: &str) -> Result<Vec<Self>> {
        let rules = entries(list, what)?.into_iter().map(|(node, text)| {
            let location = node.location();
            let (file, line) = (location.path.display().to_string(), location.line());
            let origin = RuleOrigin { file, line, layer: None, root: None, followed: None };
            let rule = Self { origin: Some(origin), ..Self::from(text) };
            rule.check().map_err(|error| error.at(location))?;
            Ok(rule)
        });
        rules.collect()
    }

    pub fn scope(&self) -> Scope {
        let Some(specifier) = self.specifier.as_deref().filter(|text| *text != "*") else {
            return Scope::Whole;
        };
        match self.tool.as_str() {
            tools::BASH => Scope::Command(match specifier.strip_suffix(":*") {
                Some(prefix) => format!("{} *", prefix.trim_end()),
                None => specifier.to_owned(),
            }),
            tools::READ
            | tools::EDIT
            | tools::WRITE
            | tools::GLOB
            | tools::GREP
            | "MultiEdit"
            | "NotebookEdit" => Scope::Path(PathPattern::parse(specifier)),
            tools::WEB_FETCH if specifier.starts_with("domain:") => {
                // It is spelled as the host of a parsed URL is, so that the two can be compared.
                let written = specifier["domain:".len()..].trim();
                let host = url::Host::parse(written);
                Scope::Domain(host.map_or_else(|_| written.to_lowercase(), |it| it.to_string()))
            }
            tools::AGENT | tools::SKILL => {
                Scope::Names(specifier.split(',').map(|name| name.trim().to_owned()).collect())
            }
            _ => Scope::Opaque(specifier.to_owned()),
        }
    }

    /// Returns the MCP server that the rule is about, and the tool unless it is about all of them.
    pub fn mcp(&self) -> Option<(&str, Option<&str>)> {
        tools::split_mcp(&self.tool)
    }

    /// Finds a character that word processors and web pages put in place of a plain one, and
    /// returns it with its name and the fix. A dash in a path and a quote inside a word are
    /// allowed, since they may really be part of a name.
    fn look_alike(&self) -> Option<(char, &'static str, &'static str)> {
        let text = self.specifier.as_deref().unwrap_or(&self.tool);
        let before = [' '].into_iter().chain(text.chars());
        before.zip(text.chars()).find_map(|(before, c)| {
            let starts_word = self.tool == tools::BASH && before == ' ';
            let (what, fix) = match c {
                '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}' => {
                    ("an invisible character", "type the rule again")
                }
                _ if c.is_whitespace() && !c.is_ascii() => (
                    "a no-break space or another unusual one",
                    "replace it with a plain space, or with `*`",
                ),
                '\u{2010}'..='\u{2015}' | '\u{2212}' if !matches!(self.scope(), Scope::Path(_)) => {
                    ("a dash that is not a hyphen", "replace it with `-` or `--`")
                }
                '\u{2018}' | '\u{201c}' if starts_word => ("a curly quote", "use straight quotes"),
                _ => return None,
            };
            Some((c, what, fix))
        })
    }

    /// Refuses a rule that could never match.
    pub fn check(&self) -> Result<()> {
        let refuse = |cause: &str, fix: &str| {
            Err(Error::invalid(format!("the rule `{}` {cause}", self.written)).hint(fix))
        };
        if let Some((found, what, fix)) = self.look_alike() {
            return refuse(
                &format!("has {what} (U+{:04X}), so it would never match", u32::from(found)),
                fix,
            );
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '*' | '.');
        if self.tool.is_empty() || !self.tool.chars().all(is_name) {
            return refuse(
                "is not `Tool` or `Tool(pattern)`",
                "write it like `Bash(git push:*)`, in quotes if it holds a comma",
            );
        }
        let is_known = tools::KNOWN.contains(&self.tool.as_str()) || self.mcp().is_some();
        if !is_known && let Some(suggestion) = did_you_mean(&self.tool, tools::KNOWN) {
            return refuse("names no tool", &suggestion);
        }
        if !is_known && !self.tool.starts_with(|c: char| c.is_ascii_uppercase() || c == '*') {
            return refuse(
                "names no tool",
                "use Claude Code's names, such as `Bash(rm:*)` or `mcp__server__tool`",
            );
        }
        match self.scope() {
            _ if self.specifier.as_deref() == Some("") => {
                refuse("has empty parentheses", "remove them, or fill them")
            }
            Scope::Command(pattern) if pattern.contains(":*") || pattern == " *" => refuse(
                "has `:*` in the wrong place",
                "put `:*` last, after a command, or use a plain `*`",
            ),
            Scope::Opaque(_) if self.tool == tools::WEB_FETCH => {
                refuse("names no domain", "write it like `WebFetch(domain:example.com)`")
            }
            Scope::Domain(host) if host.is_empty() || host.contains('/') => {
                refuse("needs a bare host name", "write it like `WebFetch(domain:example.com)`")
            }
            Scope::Opaque(_) if self.mcp().is_some() => {
                refuse("cannot take a pattern", "name a server or a tool, like `mcp__server__tool`")
            }
            _ => Ok(()),
        }
    }
}

impl PathPattern {
    fn parse(specifier: &str) -> Self {
        let prefixes = [
            ("//", Anchor::Root),
            ("~/", Anchor::Home),
            ("/", Anchor::Project),
            ("./", Anchor::WorkingDirectory),
        ];
        let trimmed = |glob: &str| match glob.trim_end_matches('/') {
            "" | "." => "**".to_owned(),
            glob => glob.to_owned(),
        };
        for (prefix, anchor) in prefixes {
            if let Some(glob) = specifier.strip_prefix(prefix) {
                return Self { anchor, glob: trimmed(glob) };
            }
        }
        let glob = trimmed(specifier);
        let is_bare = !glob.contains('/') && glob != "**";
        Self {
            anchor: Anchor::WorkingDirectory,
            glob: if is_bare { format!("**/{glob}") } else { glob },
        }
    }
}

/// Splits a list of rules into its entries. A single string is split at commas and spaces outside
/// parentheses.
fn entries<'a>(list: &'a Node, what: &str) -> Result<Vec<(&'a Node, String)>> {
    if let Value::Map(_) = list.value {
        return Err(list.mistyped(what, "a list").hint("write it like `[Read, Grep]`"));
    }
    let Value::List(items) = &list.value else {
        let text = list.scalar().unwrap_or_default();
        let by_comma = split_outside_parentheses(text, |c| c == ',');
        let words =
            by_comma.iter().flat_map(|part| split_outside_parentheses(part, char::is_whitespace));
        let mut found: Vec<(&Node, String)> = Vec::new();
        for word in words {
            match found.last_mut() {
                Some((_, tool)) if word.starts_with('(') => tool.push_str(word),
                _ => found.push((list, word.to_owned())),
            }
        }
        return Ok(found);
    };
    let mut found: Vec<(&Node, String)> = Vec::new();
    for item in items {
        let text = item.text(what)?.trim();
        match found.last_mut() {
            // In a flow list, YAML itself splits `Agent(a, b)` at the comma.
            Some((_, open)) if open.contains('(') && !open.contains(')') && !text.contains('(') => {
                *open += &format!(", {text}");
            }
            _ => found.push((item, text.to_owned())),
        }
    }
    Ok(found)
}

fn split_outside_parentheses(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut depth = 0_usize;
    let parts = text.split(|c| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && is_separator(c)
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Markdown;

    fn field(value: &str) -> Node {
        let file = Markdown::parse("x.md".as_ref(), &format!("---\ntools: {value}\n---\n"));
        file.unwrap().header.get("tools").unwrap().clone()
    }

    #[test]
    fn a_tool_list_splits_only_outside_parentheses() {
        for (written, meant) in [
            ("Read, Agent(a, b), mcp__x__y", "Read|Agent(a, b)|mcp__x__y"),
            ("read Grep Bash(wc -l *)", "Read|Grep|Bash(wc -l *)"),
            ("[Task(a, b), 'Town Library/search']", "Agent(a, b)|Town Library/search"),
            ("Bash (rm:*)", "Bash(rm:*)"),
        ] {
            let rules = Rule::parse_tool_list(&field(written)).unwrap();
            assert_eq!(rules.iter().map(Rule::to_string).collect::<Vec<_>>().join("|"), meant);
        }
    }

    #[test]
    fn both_wildcard_spellings_mean_the_same() {
        assert_eq!(Rule::from("Bash(git push:*)").scope(), Rule::from("bash(git push *)").scope());
        assert_eq!(Rule::from("Bash(*)").scope(), Scope::Whole);
    }

    #[test]
    fn a_permission_that_could_never_match_is_refused() {
        for rule in [
            "Bsh(rm:*)",
            "Bash(rm",
            "Bash()",
            "Bash(a:* b)",
            "WebFetch(x.com)",
            "rm -rf",
            "mcp__a(b)",
        ] {
            let error =
                Rule::parse_permissions(&field(&format!("['{rule}']")), "deny").unwrap_err();
            assert!(error.to_string().starts_with("x.md:2: the rule"), "{error}");
        }
    }
}

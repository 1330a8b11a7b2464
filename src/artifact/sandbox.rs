//! Parses `settings.sandbox`, whose keys are a subset of Claude Code's own.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::settings::{check_keys, filled, one_of, union, word};
use super::{Anchor, Host, PathPattern};
use crate::base::error::Result;
use crate::document::{Node, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxSettings {
    pub enabled: bool,
    pub allow_write: Vec<SandboxPath>,
    /// The credential stores to show, which are hidden by default. This never lifts a denial.
    pub allow_read: Vec<SandboxPath>,
    pub deny_write: Vec<SandboxPath>,
    pub deny_read: Vec<SandboxPath>,
    /// The hosts that may be reached. `None` leaves the network open, and an empty list closes it.
    pub allowed_domains: Option<Vec<Host>>,
    /// Whether the floor set `allowed_domains`, so that not even the model's host may be added.
    pub has_final_domains: bool,
    pub denied_domains: Vec<Host>,
    pub allow_unix_sockets: Vec<SandboxPath>,
    pub denied_variables: Vec<String>,
}

/// Holds a path as the sandbox's keys spell it. Unlike in a permission rule, `/x` is absolute, and
/// a relative path starts at the project's root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxPath(String);

impl SandboxSettings {
    pub fn parse(map: &Node) -> Result<Self> {
        if let Value::Bool(_) = map.value {
            return Ok(Self { enabled: map.boolean("sandbox")?, ..Self::default() });
        }
        check_keys(map, "sandbox", &["enabled", "filesystem", "network", "credentials"])?;
        let section = |name, keys: &[&str]| {
            let section = map.get(name).cloned().unwrap_or_else(|| map.with(Value::Null));
            check_keys(&section, name, keys).map(|()| section)
        };
        let files = section("filesystem", &["allowWrite", "allowRead", "denyWrite", "denyRead"])?;
        let network = section("network", &["allowedDomains", "deniedDomains", "allowUnixSockets"])?;
        let credentials = section("credentials", &["envVars"])?;
        // A key with nothing after it is an empty list, which must not mean an open network.
        let has_host_list = network.field("allowedDomains").is_some();
        let allowed_domains = list(&network, "allowedDomains", allowed_host)?;
        Ok(Self {
            enabled: map.get("enabled").map_or(Ok(false), |flag| flag.boolean("enabled"))?,
            allow_write: list(&files, "allowWrite", SandboxPath::parse_literal)?,
            allow_read: list(&files, "allowRead", SandboxPath::parse_literal)?,
            deny_write: list(&files, "denyWrite", SandboxPath::parse)?,
            deny_read: list(&files, "denyRead", SandboxPath::parse)?,
            allowed_domains: has_host_list.then_some(allowed_domains),
            has_final_domains: false,
            denied_domains: list(&network, "deniedDomains", host)?,
            allow_unix_sockets: list(&network, "allowUnixSockets", SandboxPath::parse_literal)?,
            denied_variables: list(&credentials, "envVars", denied_variable)?,
        })
    }

    /// Lays a child's settings over these. Every list is unioned, and `enabled` stays on.
    pub fn extend(&mut self, child: Self) {
        self.enabled |= child.enabled;
        union(&mut self.allow_write, child.allow_write);
        union(&mut self.allow_read, child.allow_read);
        union(&mut self.deny_write, child.deny_write);
        union(&mut self.deny_read, child.deny_read);
        if let Some(hosts) = child.allowed_domains.filter(|_| !self.has_final_domains) {
            union(self.allowed_domains.get_or_insert_default(), hosts);
        }
        union(&mut self.denied_domains, child.denied_domains);
        union(&mut self.allow_unix_sockets, child.allow_unix_sockets);
        union(&mut self.denied_variables, child.denied_variables);
    }

    /// Keeps later layers from adding to the host list, if there is one by now.
    pub fn finalise_domains(&mut self) {
        self.has_final_domains = self.allowed_domains.is_some();
    }

    /// Returns only the settings that widen a sandbox.
    pub fn grants(&self) -> Self {
        Self {
            allow_write: self.allow_write.clone(),
            allow_read: self.allow_read.clone(),
            allowed_domains: self.allowed_domains.clone().filter(|hosts| !hosts.is_empty()),
            allow_unix_sockets: self.allow_unix_sockets.clone(),
            ..Self::default()
        }
    }

    pub fn to_json(&self) -> Map<String, Json> {
        let texts = |hosts: &[Host]| hosts.iter().map(Host::to_string).collect::<Json>();
        let files = filled([
            ("allowWrite", json!(self.allow_write)),
            ("allowRead", json!(self.allow_read)),
            ("denyWrite", json!(self.deny_write)),
            ("denyRead", json!(self.deny_read)),
        ]);
        let mut network = filled([
            ("deniedDomains", texts(&self.denied_domains)),
            ("allowUnixSockets", json!(self.allow_unix_sockets)),
        ]);
        if let Some(hosts) = &self.allowed_domains {
            network.shift_insert(0, "allowedDomains".into(), texts(hosts));
        }
        let variables = self.denied_variables.iter();
        let variables = variables.map(|name| json!({"name": name, "mode": "deny"})).collect();
        filled([
            ("enabled", json!(self.enabled.then_some(true))),
            ("filesystem", files.into()),
            ("network", network.into()),
            ("credentials", filled([("envVars", variables)]).into()),
        ])
    }
}

impl SandboxPath {
    fn parse(value: &Node, key: &str) -> Result<Self> {
        // YAML reads a bare `~` as null.
        let text = if value.is_null() { "~".to_owned() } else { word(value, key)? };
        let names_other_home = text.starts_with('~') && text != "~" && !text.starts_with("~/");
        if text.starts_with('$') || text.contains("${") || text.contains('\0') || names_other_home {
            return Err(value
                .error(format!("`{key}` takes a plain path, and does not expand `{text}`"))
                .hint(
                    "start it with `~/` for your home, `/` for the root, or `./` for the project",
                ));
        }
        Ok(Self(text.trim().to_owned()))
    }

    fn parse_literal(value: &Node, key: &str) -> Result<Self> {
        let path = Self::parse(value, key)?;
        if path.split().1.contains(['*', '?', '[']) {
            return Err(value
                .error(format!("`{key}` takes no wildcard, as in `{path}`"))
                .hint("name a directory, which takes in all that is below it"));
        }
        Ok(path)
    }

    /// Splits the path into where it starts and the rest.
    pub fn split(&self) -> (Anchor, &str) {
        let text = self.0.strip_suffix("/**").filter(|rest| !rest.is_empty()).unwrap_or(&self.0);
        let (anchor, rest) = match text.strip_prefix('~') {
            Some(rest) => (Anchor::Home, rest),
            None if text.starts_with('/') => (Anchor::Root, text),
            None => (Anchor::Project, text.strip_prefix("./").unwrap_or(text)),
        };
        (anchor, rest.trim_matches('/'))
    }

    /// Reports whether it seems to offer a choice as a shell does, in `{a,b}`.
    pub fn has_braces(&self) -> bool {
        self.0.contains('{') && self.0.contains(',')
    }

    pub fn pattern(&self) -> PathPattern {
        let (anchor, glob) = self.split();
        PathPattern { anchor, glob: glob.to_owned() }
    }
}

impl fmt::Display for SandboxPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn list<T>(section: &Node, key: &str, parse: fn(&Node, &str) -> Result<T>) -> Result<Vec<T>> {
    section.get(key).into_iter().flat_map(Node::items).map(|item| parse(item, key)).collect()
}

fn host(value: &Node, key: &str) -> Result<Host> {
    let text = word(value, key)?;
    Host::parse(&text).ok_or_else(|| {
        let hint = match Host::of_url(&text) {
            Some(host) => format!("leave out the scheme and the path: `{host}`"),
            None => {
                "write `example.com`, `\"*.example.com\"` or an address, with an optional `:port`"
                    .to_owned()
            }
        };
        value.error(format!("`{text}` in `{key}` is not a host")).hint(hint)
    })
}

fn allowed_host(value: &Node, key: &str) -> Result<Host> {
    let host = host(value, key)?;
    if host.loopback().is_some() && host.port.is_none() {
        return Err(value
            .error(format!("`{host}` in `{key}` needs a port, as in `{host}:8080`"))
            .hint("a server that the session starts itself needs no entry"));
    }
    Ok(host)
}

fn denied_variable(value: &Node, key: &str) -> Result<String> {
    let name = match &value.value {
        Value::Map(_) => {
            check_keys(value, key, &["name", "mode"])?;
            value.get("mode").map(|mode| one_of(mode, "mode", &["deny"])).transpose()?;
            value.get("name").ok_or_else(|| {
                value
                    .error(format!("an entry of `{key}` has no `name`"))
                    .hint("write it like `{name: GITHUB_TOKEN, mode: deny}`")
            })?
        }
        _ => value,
    };
    let text = word(name, "name")?;
    match text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        true => Ok(text),
        false => Err(name.mistyped("name", "the name of one variable")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Markdown;

    fn parse(yaml: &str) -> Result<SandboxSettings> {
        let text = format!("---\n{yaml}\n---\n");
        SandboxSettings::parse(&Markdown::parse("x.md".as_ref(), &text)?.header)
    }

    #[test]
    fn a_key_or_value_that_would_not_hold_is_refused_with_its_line() {
        for yaml in [
            "excludedCommands: [docker]",
            "enabled: perhaps",
            "network: {allowLocalBinding: true}",
            "network: {allowedDomains: [https://example.com/x]}",
            "network: {allowedDomains: [localhost]}",
            "network: [example.com]",
            "filesystem: {allowWrite: ['~/a/*']}",
            "filesystem: {denyRead: ['${HOME}/a']}",
            "credentials: {envVars: [{name: A, mode: mask}]}",
            "credentials: {envVars: [AWS_*]}",
        ] {
            let error = parse(yaml).expect_err(yaml);
            assert!(error.to_string().starts_with("x.md:2: "), "{error}");
        }
    }

    #[test]
    fn layers_add_up_and_cannot_switch_it_off_or_widen_a_final_list() {
        let mut merged = parse("enabled: true\nfilesystem: {denyRead: a}").unwrap();
        for layer in [
            "Enabled: false\nfilesystem: {deny-read: [b, a]}\nnetwork: {allowedDomains: A.test}",
            "network: {allowedDomains: [b.test]}\ncredentials: {envVars: TOKEN}",
        ] {
            merged.extend(parse(layer).unwrap());
        }
        merged.finalise_domains();
        merged.extend(parse("network: {allowedDomains: c.test, deniedDomains: b.test}").unwrap());
        let expected = json!({
            "enabled": true,
            "filesystem": {"denyRead": ["a", "b"]},
            "network": {"allowedDomains": ["a.test", "b.test"], "deniedDomains": ["b.test"]},
            "credentials": {"envVars": [{"name": "TOKEN", "mode": "deny"}]},
        });
        assert_eq!(Json::from(merged.to_json()), expected);
    }

    #[test]
    fn a_host_list_with_nothing_in_it_closes_the_network() {
        for yaml in ["network: {allowedDomains: []}", "network:\n  allowedDomains:"] {
            assert_eq!(parse(yaml).unwrap().allowed_domains, Some(Vec::new()));
        }
    }
}

//! Finds the variables that a bundle takes from the user's environment.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Bundle;
use crate::artifact::Template;

/// Names a variable that the bundle refers to without a default, and that the user must therefore
/// set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Need {
    pub variable: String,
    /// The part of the bundle that refers to the variable.
    user: String,
}

impl Need {
    pub fn is_met(&self) -> bool {
        std::env::var_os(&self.variable).is_some()
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} needs ${{{}}}, which is not set", self.user, self.variable)
    }
}

impl Bundle {
    /// Lists each variable that a value refers to, and each that gets such a value. The log masks
    /// their values.
    pub fn variables(&self) -> Vec<String> {
        let env = &self.settings.env;
        let servers = self.mcps.iter().chain(&self.lsp_servers);
        let values = env.values().chain(servers.flat_map(|item| item.artifact.templates()));
        let referenced = values.flat_map(|value| value.variables().map(|(name, _)| name));
        let filled = env.iter().filter(|(_, value)| value.as_literal().is_none());
        let names = referenced.chain(filled.map(|(name, _)| name.as_str()));
        let own: BTreeSet<_> = names.filter(|name| !name.starts_with("CLAUDE_P")).collect();
        own.into_iter().map(str::to_owned).collect()
    }

    pub fn needs(&self) -> Vec<Need> {
        let env = &self.settings.env;
        let mut needs = Vec::new();
        // A value sees the entries of `settings.env` above it, and a server sees them all.
        let mut add = |user: String, value: &Template, visible: usize| {
            for (variable, has_default) in value.variables() {
                let is_given = variable.starts_with("CLAUDE_P")
                    || env.get_index_of(variable).is_some_and(|index| index < visible);
                if !has_default && !is_given {
                    needs.push(Need { variable: variable.to_owned(), user: user.clone() });
                }
            }
        };
        for (index, (name, value)) in env.iter().enumerate() {
            add(format!("settings.env.{name}"), value, index);
        }
        for server in self.mcps.iter().chain(&self.lsp_servers) {
            for value in server.artifact.templates() {
                add(format!("{} `{}`", server.origin.kind, server.name), value, env.len());
            }
        }
        needs.sort();
        needs.dedup();
        needs
    }
}

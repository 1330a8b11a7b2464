//! Finds a bundle in the [`Catalog`], and resolves its [`Manifest`] into a [`Bundle`].

mod anchor;
mod catalog;
mod deps;
mod diff;
mod draft;
mod edit;
mod extends;
mod followed;
mod gather;
mod hook_variables;
mod instructions;
mod layer;
mod manifest;
mod naming;
mod needs;
mod past;
mod pin;
mod plugin_options;
mod policy;
mod pool;
pub mod programs;
mod project;
mod references;
mod resolve;
mod runtime;
mod schema;
mod stack;
mod stray;
mod unbundled;

use std::path::PathBuf;
use std::sync::Arc;

pub use self::catalog::{Catalog, Listing};
pub use self::deps::{linked_dir, locked_repository};
pub use self::diff::Change;
pub use self::draft::{Draft, read_lock};
pub use self::edit::Edit;
pub use self::followed::{FollowedSetup, OpenSetup};
pub use self::hook_variables::{shell_command, shell_word};
pub use self::instructions::{Passage, Trigger};
pub use self::layer::{Layer, Place, Tier};
pub use self::manifest::{Entry, Manifest, Scope, check_name, source_of};
pub use self::needs::Need;
pub use self::past::PastRevision;
pub use self::pin::{FILE_NAME as PIN_FILE, Pin, VANILLA};
pub use self::project::{Project, main_git_dir};
pub use self::resolve::Resolver;
pub use self::schema::schema;
pub use self::stack::{LocalPin, Member};
use crate::artifact::{Agent, Hook, Kind, Prompt, Server, Settings, Tree};

/// Holds a bundle, or a stack of them, with the parents folded in and every reference read.
///
/// It is relocatable: in every artifact, `CLAUDE_PLUGIN_ROOT` means the root of a directory that
/// holds each item's files in `<kind>/<name>/` and the carried trees at their own paths.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    pub name: String,
    pub description: Option<String>,
    pub body: String,
    /// The layers in the order in which they apply: the floor first, and each bundle after its
    /// ancestors.
    pub layers: Vec<Layer>,
    /// In a stack of several bundles, each one as it would be alone. Trust is reviewed for each
    /// separately.
    pub members: Vec<Bundle>,
    pub skills: Vec<Item<Prompt>>,
    pub agents: Vec<Item<Agent>>,
    pub hooks: Vec<Item<Hook>>,
    pub mcps: Vec<Item<Server>>,
    pub commands: Vec<Item<Prompt>>,
    pub lsp_servers: Vec<Item<Server>>,
    pub output_styles: Vec<Item<Prompt>>,
    /// The text for every prompt, which is made of the passages.
    pub instructions: Option<String>,
    pub passages: Vec<Passage>,
    pub settings: Settings,
    pub merge_mcp: Option<bool>,
    pub isolate: Option<bool>,
    pub bridge_hooks: Option<bool>,
    pub warnings: Vec<String>,
    /// The user's own set-ups that its `harness:` dependencies name.
    pub followed: Vec<FollowedSetup>,
    /// The problems found while the files of followed artifacts were gathered.
    pub followed_faults: Vec<crate::source::LeftOut>,
}

/// Holds an artifact of a resolved bundle, with its final name, its origin and its files.
#[derive(Clone, Debug)]
pub struct Item<T> {
    /// The item's name, which is unique in its kind and safe as a file name.
    pub name: String,
    pub artifact: T,
    pub origin: Origin,
    pub payload: Payload,
}

#[derive(Clone, Debug)]
pub struct Origin {
    pub kind: Kind,
    /// `<source>/<leaf>`, or for an inline entry `<bundle>/<name>`.
    pub reference: String,
    /// The name of the layer that lists it.
    pub layer: String,
    /// The file that defines it.
    pub file: PathBuf,
    /// The locked commit, when it comes from a git dependency.
    pub commit: Option<String>,
    /// The name that its author gave it.
    pub written_name: String,
    /// The name of the plugin that it came in.
    pub plugin: Option<String>,
    /// What it does, in its author's words.
    pub summary: String,
    /// The artifact as written, if it can run anything.
    pub runnable: Option<String>,
    /// If it comes from a `harness:` source, the fingerprint that identifies its copies in other
    /// harnesses' set-ups.
    pub followed: Option<String>,
}

impl Origin {
    /// Names the item for messages, as in `hook kit/format`.
    pub fn label(&self) -> String {
        format!("{} {}", self.kind, self.reference)
    }
}

/// Holds the files that an item needs.
#[derive(Clone, Debug, Default)]
pub struct Payload {
    /// The files in its own directory, without its marker file.
    pub own: Tree,
    /// The files outside that directory that it refers to, with paths relative to the build's root,
    /// such as `roots/kit/lib.sh`.
    pub carried: Vec<Arc<Tree>>,
    /// The carried directory of programs that it calls by name, such as `/roots/kit/bin`.
    pub programs: Option<String>,
}

impl Bundle {
    /// Yields every item without its artifact, in kind order.
    pub fn items(&self) -> impl Iterator<Item = (&str, &Origin, &Payload)> {
        fn parts<T>(items: &[Item<T>]) -> impl Iterator<Item = (&str, &Origin, &Payload)> {
            items.iter().map(|item| (item.name.as_str(), &item.origin, &item.payload))
        }
        parts(&self.skills)
            .chain(parts(&self.agents))
            .chain(parts(&self.hooks))
            .chain(parts(&self.mcps))
            .chain(parts(&self.commands))
            .chain(parts(&self.lsp_servers))
            .chain(parts(&self.output_styles))
    }

    /// Returns the bundles of the stack, or just this one if it is not a stack.
    pub fn members(&self) -> &[Self] {
        if self.members.is_empty() { std::slice::from_ref(self) } else { &self.members }
    }

    pub fn layer_of(&self, origin: &Origin) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.name == origin.layer)
    }

    /// Returns the merged manifest as JSON, in the order of the format's reference.
    pub fn to_json(&self) -> serde_json::Map<String, serde_json::Value> {
        let mut fields = serde_json::Map::new();
        let mut set = |key: &str, value: serde_json::Value| {
            if !value.is_null() {
                fields.insert(key.to_owned(), value);
            }
        };
        set("name", self.name.as_str().into());
        set("description", self.description.clone().into());
        for kind in Kind::ALL {
            let of_kind = self.items().filter(|(_, origin, _)| origin.kind == kind);
            let references: Vec<_> =
                of_kind.map(|(_, origin, _)| origin.reference.as_str()).collect();
            set(kind.plural(), (!references.is_empty()).then_some(references).into());
        }
        set("instructions", self.instructions.clone().into());
        set("mergeMcp", self.merge_mcp.into());
        set("isolate", self.isolate.into());
        set("bridgeHooks", self.bridge_hooks.into());
        set("settings", Some(self.settings.to_json()).filter(|map| !map.is_empty()).into());
        fields
    }
}

/// Holds what the catalog and the resolver read from.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub paths: &'a crate::base::paths::Paths,
    pub project: &'a Project,
    pub inputs: &'a crate::base::inputs::Inputs,
    pub open_setup: OpenSetup,
}

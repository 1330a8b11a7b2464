//! Describes one bundle file in its place in a stack.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::{Manifest, Project, Scope};

/// Says why a layer is in the stack. The variants are in the order in which they apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// `always` in `config.toml` names it. No other layer can take anything from it.
    Floor,
    /// The bundle that was pinned, picked or named.
    #[default]
    Pinned,
    /// `umbel apply --local` added it for this repository.
    Local,
    /// `--with` added it for this launch.
    With,
}

impl Tier {
    pub fn label(self) -> &'static str {
        match self {
            Self::Floor => "floor",
            Self::Pinned => "pinned",
            Self::Local => "local",
            Self::With => "with",
        }
    }
}

/// Locates the files of a dependency.
#[derive(Clone, Debug)]
pub struct Place {
    /// The canonical directory that holds them.
    pub root: PathBuf,
    /// The locked commit, if they come from git and so never change.
    pub commit: Option<String>,
    /// What the dependency is, which is the same at every commit and under any alias.
    pub identity: String,
}

#[derive(Clone, Debug)]
pub struct Layer {
    pub manifest: Arc<Manifest>,
    /// The bundle's name. If it comes from a dependency, the alias comes first, as in `co/base`.
    pub name: String,
    /// A parent has the tier of the bundle that extends it.
    pub tier: Tier,
    /// The dependency that it comes from.
    pub upstream: Option<Place>,
    /// The user's or project's bundle that brings it, and whose lock covers its dependencies.
    /// Unless the layer comes from a dependency, that is its own manifest.
    pub holder: Arc<Manifest>,
}

impl Layer {
    /// Makes a layer of one of the user's or the project's bundles.
    pub fn local(manifest: Arc<Manifest>, tier: Tier) -> Self {
        Self {
            name: manifest.name.clone(),
            holder: manifest.clone(),
            manifest,
            tier,
            upstream: None,
        }
    }

    /// Returns the directory where its `/path` rules and the `paths` of its instructions start.
    pub fn root<'a>(&'a self, project: &'a Project) -> &'a Path {
        match &self.holder.scope {
            Scope::Project(root) => root,
            _ => &project.top,
        }
    }

    /// Returns the name of one of the layer's dependencies in the holder's lock: `kit`, or
    /// `co/base/kit`.
    pub fn lock_key(&self, alias: &str) -> String {
        match self.upstream {
            Some(_) => format!("{}/{alias}", self.name),
            None => alias.to_owned(),
        }
    }

    pub fn commit(&self) -> Option<&str> {
        self.upstream.as_ref()?.commit.as_deref()
    }

    /// Reports whether both layers are the same file, brought in from the same scope.
    pub fn is_same(&self, other: &Self) -> bool {
        self.path == other.path && self.holder.scope == other.holder.scope
    }
}

impl Deref for Layer {
    type Target = Manifest;

    fn deref(&self) -> &Manifest {
        &self.manifest
    }
}

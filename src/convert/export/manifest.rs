//! Keeps the record of what umbel owns in a project. It is committed, so every later release must
//! read it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::digest::Digest;
use crate::base::error::{Error, Location, Result};
use crate::base::{files, limits};
use crate::document::parse_json;
use crate::harness::ExportedItems;

const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    version: u64,
    pub targets: Vec<String>,
    /// Whether the bundle is not the pinned one, so that `export` alone must not follow the pin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_named: bool,
    /// For each target, the restrictions that `--allow-unenforced` has let go.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unenforced: BTreeMap<String, BTreeSet<String>>,
    #[serde(flatten)]
    pub contents: ExportedItems,
    /// What the export owns in each file, by the file's path from the project's root, with links
    /// followed.
    pub(super) files: BTreeMap<String, Owned>,
    /// The directories that were empty before the export, and so must outlast it. Git knows of no
    /// other kind of difference between a directory that umbel made and one that it found.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) empty_dirs: BTreeSet<String>,
}

/// Records what umbel owns of one file. `created` says that there was no such file before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Owned {
    /// The whole file, with this digest.
    File(String),
    /// Its marked blocks, with the digest of their bodies.
    Blocks {
        blocks: String,
        created: bool,
    },
    Keys {
        keys: Vec<Part>,
        parents: Vec<Parent>,
        created: bool,
    },
}

/// Identifies a key of a JSON file, or an item of the list at `path`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    pub path: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub item: bool,
    pub digest: String,
}

/// Records a map or a list that was missing or empty before it got a part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Parent {
    pub path: Vec<String>,
    /// The text of the empty map or list before the export, or `None` if it was missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
}

pub(super) fn digest(bytes: impl AsRef<[u8]>) -> String {
    Digest::of(bytes).short()
}

impl Owned {
    pub fn parts(&self) -> usize {
        match self {
            Self::Keys { keys, .. } => keys.len(),
            _ => 1,
        }
    }

    pub fn is_created(&self) -> bool {
        match self {
            Self::File(_) => true,
            Self::Blocks { created, .. } | Self::Keys { created, .. } => *created,
        }
    }
}

impl Default for Manifest {
    /// Returns the manifest of a project to which nothing is exported.
    fn default() -> Self {
        Self {
            version: VERSION,
            targets: Vec::new(),
            is_named: false,
            unenforced: BTreeMap::new(),
            contents: ExportedItems::default(),
            files: BTreeMap::new(),
            empty_dirs: BTreeSet::new(),
        }
    }
}

impl Manifest {
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = files::read_text_up_to(path, limits::FILE_BYTES)? else { return Ok(None) };
        let parsed = serde_json::from_str::<Self>(&text);
        let version = match &parsed {
            Ok(manifest) => Some(manifest.version),
            Err(_) => parse_json(path, &text).ok().and_then(|it| it.to_json()["version"].as_u64()),
        };
        if let Some(version) = version.filter(|version| *version > VERSION) {
            let message = format!("{} has version {version}, from a newer umbel", path.display());
            return Err(Error::invalid(message).hint("upgrade umbel"));
        }
        parsed.map(Some).map_err(|error| {
            let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let at = lines.map(str::len).sum();
            Error::invalid(format!("the export's manifest is damaged: {error}"))
                .at(Location { path: path.to_owned(), text: text.as_str().into(), span: at..at })
                .hint("restore it with git; after a merge, take either side and run `umbel export --force`")
        })
    }
}

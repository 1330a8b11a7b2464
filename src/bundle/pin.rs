//! Handles the pin, `.umbel-bundle`, which names the bundles that a project may use, one on each
//! line.

use std::path::{Path, PathBuf};

use crate::base::error::{Location, Result};
use crate::base::inputs::Inputs;

pub const FILE_NAME: &str = crate::base::paths::PIN_FILE;

/// This name stands for no bundle at all.
pub const VANILLA: &str = "__vanilla__";

/// Holds a pin file that names at least one bundle.
#[derive(Clone, Debug)]
pub struct Pin {
    pub path: PathBuf,
    /// The bundle names, of which there is at least one. The first is the default.
    pub candidates: Vec<String>,
    text: String,
}

impl Pin {
    /// Reads a pin. Returns `None` if the file is absent or names no bundle.
    pub fn read(path: &Path, inputs: &Inputs) -> Result<Option<Self>> {
        let Some(text) = inputs.read_text(path)? else { return Ok(None) };
        let mut candidates = Vec::new();
        for line in text.split(['\n', '\r']) {
            let name = line.split('#').next().unwrap_or_default().trim().to_lowercase();
            if !name.is_empty() && !candidates.contains(&name) {
                candidates.push(name);
            }
        }
        Ok((!candidates.is_empty()).then(|| Self { path: path.to_owned(), candidates, text }))
    }

    pub fn default_candidate(&self) -> &str {
        &self.candidates[0]
    }

    pub fn location_of(&self, candidate: &str) -> Location {
        let mut start = 0;
        for line in self.text.split_inclusive('\n') {
            if line
                .split('#')
                .next()
                .is_some_and(|name| name.trim().eq_ignore_ascii_case(candidate))
            {
                start += line.len() - line.trim_start().len();
                break;
            }
            start += line.len();
        }
        Location {
            path: self.path.clone(),
            text: self.text.as_str().into(),
            span: start..start + candidate.len(),
        }
    }
}

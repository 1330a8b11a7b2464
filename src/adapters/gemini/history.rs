//! Finds where Gemini keeps the transcript of a conversation.

use std::path::{Path, PathBuf};

use super::config::{self, DIR};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::harness::Setup;
use crate::harness::records::head;

/// Limits how much of a transcript's start is read. The conversation's id is in the first few
/// fields.
const HEAD_BYTES: u64 = 1024;

pub fn prove(conversation: &str, cwd: &Path, setup: &Setup<'_>) -> Result<()> {
    if !transcripts(conversation, cwd, setup)?.is_empty() {
        return Ok(());
    }
    let projects = setup.paths.abbreviate(&projects(setup));
    Err(Error::not_found(format!("Gemini CLI has no transcript of it in {projects}")).hint(
        "it keeps a conversation for 30 days, unless `general.sessionRetention` says otherwise",
    ))
}

/// Finds the files of a conversation that was held in `cwd`.
pub fn transcripts(conversation: &str, cwd: &Path, setup: &Setup<'_>) -> Result<Vec<PathBuf>> {
    let is_ours = |dir: &Path| {
        let root = files::read_text(&dir.join(".project_root")).ok().flatten();
        root.is_some_and(|root| Path::new(root.trim_end_matches('\n')) == cwd)
    };
    let ending = format!("-{}", conversation.chars().take(8).collect::<String>());
    let mut found = Vec::new();
    for project in setup.inputs.list(&projects(setup))?.iter().filter(|dir| is_ours(dir)) {
        for chat in setup.inputs.list(&project.join("chats"))? {
            let is_named =
                chat.file_stem().is_some_and(|name| name.to_string_lossy().ends_with(&ending));
            if is_named && head(&chat, HEAD_BYTES)?.contains(&format!("\"{conversation}\"")) {
                found.push(chat);
            }
        }
    }
    Ok(found)
}

fn projects(setup: &Setup<'_>) -> PathBuf {
    config::home(setup).join(DIR).join("tmp")
}

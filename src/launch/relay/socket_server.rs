//! Refuses the conversations that a server on a socket could not hold to their own restrictions.
//!
//! Clients connect to such a server directly, so no relay can stand between them. It has the bundle
//! of the directory in which it was started. Its hook is asked before each prompt and each tool
//! call, and compares that bundle with the one of the conversation's directory.

use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Errand, Role, Terms, message};
use crate::base::error::{Error, Result};
use crate::base::paths::{Paths, variable};
use crate::launch::{Invocation, Launcher, Process};

/// Names the variable in which the launch leaves a [`SocketServer`] for its hooks, as JSON.
const VARIABLE: &str = "UMBEL_SOCKET_SERVER";

/// Describes a running server to its hooks.
#[derive(Serialize, Deserialize)]
struct SocketServer {
    /// The errand that surveys a directory, as its words.
    survey: Vec<OsString>,
    terms: Terms,
}

impl Launcher<'_> {
    /// Launches a server with the hook that checks each conversation, even where no bundle applies.
    pub(in crate::launch) fn launch_socket_server(
        mut self,
        invocation: Invocation,
        name: Option<&str>,
    ) -> Result<Process> {
        let survey = Errand::new(&self, &invocation, name).words(Role::Survey);
        self.flags.options.checks_directory = true;
        let mut process = self.launch_selected(invocation, name)?;
        // A sandbox refuses every other directory, whatever the user allows.
        let is_sandboxed = process.terms.as_ref().is_some_and(Terms::is_sandboxed);
        if (self.flags.allows_unenforced() && !is_sandboxed) || process.has_lost_hooks() {
            self.frontend.warn(
                &"a conversation in another directory will run here without its own restrictions",
            );
        }
        if let Some(terms) = process.terms.clone() {
            let described = serde_json::to_string(&SocketServer { survey, terms });
            process.set_hidden_env(VARIABLE, described.unwrap_or_default(), "<this launch>");
        }
        Ok(process)
    }
}

/// Says why a conversation in `dir` is refused, if the server that runs this hook cannot hold its
/// restrictions.
pub fn refusal(dir: &Path, paths: &Paths) -> Option<String> {
    check(dir, paths).err().map(|cause| message::text(&super::refusal(dir, cause, paths)))
}

fn check(dir: &Path, paths: &Paths) -> Result<()> {
    let described = variable(VARIABLE).unwrap_or_default();
    let SocketServer { survey, terms } = serde_json::from_slice(described.as_encoded_bytes())
        .map_err(|_| Error::failed(format!("{VARIABLE} is lost")).hint("restart the server"))?;
    let dir = fs_err::canonicalize(dir)?;
    if dir == terms.dir {
        return Ok(());
    }
    if terms.is_sandboxed() {
        let place = paths.abbreviate(&terms.dir);
        return Err(Error::invalid(format!(
            "this server is in a sandbox that was made for {place}"
        ))
        .hint("start another server in this directory"));
    }
    let (_, errand) = Errand::parse(&survey)?;
    Terms::compare(Terms::ask(&errand, &dir)?.as_ref(), Some(&terms), &errand, paths).map(drop)
}

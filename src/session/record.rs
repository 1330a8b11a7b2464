//! Defines what is known about one session. It is stored as JSON, so a field keeps its name for
//! ever and a new one needs a default.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::process::Process;
use super::report::State;

/// Counts milliseconds since the Unix epoch.
pub type Millis = i64;

pub const DAY: Millis = 24 * 60 * 60 * 1000;

pub fn now() -> Millis {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_millis() as Millis
}

/// Reports whether an id that came in a report is safe to use as an argument and as part of a path.
pub fn is_conversation_id(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    pub cwd: Option<PathBuf>,
    pub harness: Option<String>,
    /// The name by which session reports identify the harness.
    pub provider: Option<String>,
    pub bundle: Option<String>,
    /// The launch options that a resume repeats. Only the launcher reads them.
    pub options: String,
    /// The variables that select the harness's account, as the launch had them. An earlier release
    /// did not record them.
    pub account: Option<BTreeMap<String, String>>,
    /// The harness's process. A session that arrived through `umbel serve` has none.
    pub process: Option<Process>,
    pub pane: Option<Pane>,
    /// How many generations below `process` its own reporter runs.
    pub depth: Option<usize>,
    pub started_at: Millis,
    /// When it was first launched, if it has been resumed since.
    pub first_started_at: Option<Millis>,
    pub status: Status,
}

/// Holds the part of a session that reports change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub provider_session_id: Option<String>,
    /// The conversations that the session showed before that one.
    pub earlier_conversations: Vec<String>,
    /// Whether a report has confirmed that id. A resumed session knows it before any does.
    pub confirmed: bool,
    pub state: Option<State>,
    pub state_since: Millis,
    pub tool: Option<String>,
    pub detail: Option<String>,
    /// The title that the harness made, or else the start of the first prompt.
    pub title: Option<String>,
    /// The name that the user gave it.
    pub name: Option<String>,
    /// Whether the latest turn reached its end.
    pub turn_finished: bool,
    // Counters let a poller notice what came and went between two looks.
    pub turns: u64,
    pub blocks: u64,
    pub touches: u64,
    pub reports: u64,
    pub reported_at: Millis,
}

/// Identifies the tmux pane in which a session was launched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    pub socket: String,
    pub id: String,
}

impl Pane {
    /// Returns the pane that this process runs in.
    pub fn current() -> Option<Self> {
        let id = std::env::var("TMUX_PANE").ok().filter(|id| !id.is_empty())?;
        Some(Self { socket: Self::current_socket()?, id })
    }

    /// Returns the socket of the tmux server that this process runs under. A popup has a server but
    /// no pane.
    pub fn current_socket() -> Option<String> {
        // The variable is `socket,server pid,session index`, and a socket's path may hold commas.
        let socket = std::env::var("TMUX").ok()?.rsplitn(3, ',').last()?.to_owned();
        Some(socket).filter(|socket| !socket.is_empty())
    }
}

impl Session {
    pub fn new(id: &str, now: Millis) -> Self {
        let status = Status { state_since: now, reported_at: now, ..Status::default() };
        Self { id: id.to_owned(), started_at: now, status, ..Self::default() }
    }

    /// Returns the name that the user gave the session, or else its title.
    pub fn title(&self) -> Option<&str> {
        self.status.name.as_deref().or(self.status.title.as_deref())
    }

    /// Returns the harness's id, or else the name that it reported under.
    pub fn harness_name(&self) -> Option<&str> {
        self.harness.as_deref().or(self.provider.as_deref())
    }

    /// Returns the last part of the session's directory.
    pub fn project(&self) -> Option<String> {
        let cwd = self.cwd.as_deref()?;
        Some(cwd.file_name().unwrap_or(cwd.as_os_str()).to_string_lossy().into_owned())
    }

    /// Yields the value that each of these variables had at the launch, as far as that was
    /// recorded.
    pub fn account_values<'a>(
        &'a self,
        variables: &'a [&'a str],
    ) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        let values = move |account: &'a BTreeMap<String, String>| {
            variables.iter().map(move |name| (*name, account.get(*name).map(String::as_str)))
        };
        self.account.iter().flat_map(values)
    }

    /// Reports whether the session was launched in this directory or below it.
    pub fn is_below(&self, dir: &Path) -> bool {
        self.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(dir))
    }

    pub fn is_live(&self) -> bool {
        self.status.state != Some(State::Idle)
    }

    /// Reports whether the session is live, or its process is still running between two
    /// conversations.
    pub fn is_running(&self) -> bool {
        self.is_live() || self.process.and_then(Process::is_running) == Some(true)
    }

    /// Reports whether the session has ended, whatever it last reported. If its process cannot be
    /// checked, a day without a report counts as ended.
    pub(super) fn has_vanished(&self, now: Millis) -> bool {
        match self.process.and_then(Process::is_running) {
            Some(running) => !running,
            None => now - self.status.reported_at > DAY,
        }
    }
}

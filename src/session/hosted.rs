//! Keeps sessions for the conversations of a process that an editor drives.
//!
//! The relay records one session for each conversation, and reports its states, which the protocol
//! tells exactly. The harness's hooks add what only they know: tools, titles and the log.

use std::ffi::OsString;

use super::begin::{NewSession, describe};
use super::deliver::{Delivery, Source, deliver_to};
use super::environment::{self, Inherited};
use super::process::Process;
use super::record::Session;
use super::report::{Report, State};
use super::store::Store;
use crate::base::paths::Paths;

/// Stands in for the session's id in a process that an editor drives. No real id has an `o` in it.
pub(super) const HOST_ID: &str = "editor";

/// Returns the variables to add to the environment of a harness whose sessions the relay records.
pub fn host_variables(paths: &Paths, forward: bool) -> Vec<(&'static str, OsString)> {
    environment::export(paths, HOST_ID, forward)
}

/// Represents the session of one conversation, as the relay holds it.
pub struct Hosted {
    inherited: Inherited,
    provider: String,
    conversation: String,
}

impl Hosted {
    /// Records the conversation that `new` names, which the process `pid` serves.
    pub fn begin(paths: &Paths, new: &NewSession, pid: u32) -> Self {
        let session = describe(paths, new, Process::with_pid(pid));
        let id = session.id().to_owned();
        session.record();
        let forward = environment::may_forward(new.forward);
        let hosted = Self {
            inherited: Inherited { id, pid: Some(pid), forward, paths: paths.clone() },
            provider: new.provider.to_owned(),
            conversation: new.provider_session_id.unwrap_or_default().to_owned(),
        };
        hosted.report(vec![Report::Start(hosted.conversation.clone())]);
        hosted
    }

    /// Delivers reports about this conversation. Like all reporting, this is silent and cannot
    /// fail.
    pub fn report(&self, reports: Vec<Report>) {
        let delivery = Delivery {
            provider: self.provider.clone(),
            provider_session_id: Some(self.conversation.clone()),
            reports,
            notes: Vec::new(),
        };
        deliver_to(&self.inherited, &delivery, Source::Relay);
    }
}

/// Lists the sessions of a host that an event concerns: that of the conversation which it names, or
/// else each that is in a turn.
pub(super) fn concerned(host: &Inherited, speaker: Option<&str>) -> Vec<String> {
    let sessions = Store::new(&host.paths).live().unwrap_or_default().into_iter();
    let is_concerned = |session: &Session| match speaker {
        Some(_) => session.status.provider_session_id.as_deref() == speaker,
        None => is_in_turn(session),
    };
    let own = sessions.filter(|session| session.process.map(|process| process.pid) == host.pid);
    own.filter(is_concerned).map(|session| session.id).collect()
}

/// Filters out of a hook's reports what the relay has already said more exactly. Some harnesses end
/// their session after each turn in an editor, and a hook that runs late would revive a finished
/// turn.
pub(super) fn beside_relay(session: &Session, reports: &[Report]) -> Vec<Report> {
    let kept = reports.iter().cloned().filter_map(|report| match report {
        Report::Start(_) | Report::State { tool: None, .. } => None,
        Report::State { tool, detail, .. } => {
            let state = session.status.state.filter(|_| is_in_turn(session))?;
            Some(Report::State { state, tool, detail })
        }
        other => Some(other),
    });
    kept.collect()
}

fn is_in_turn(session: &Session) -> bool {
    matches!(session.status.state, Some(State::Busy | State::Waiting))
}

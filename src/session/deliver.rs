//! Takes the reports of one harness event to the store, to the log, to lich and to the user.

use serde::{Deserialize, Serialize};

use super::environment::Inherited;
use super::log::{self, Note};
use super::process::Process;
use super::record::{Session, now};
use super::report::{Report, State};
use super::store::Store;
use super::{hosted, lich, notify, reducer};
use crate::base::config::Config;
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;

/// Holds the reports and log notes of one event. Their texts have been masked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delivery {
    /// The name by which session reports identify the reporting harness.
    pub provider: String,
    /// The conversation that the event came from. If the session has none yet, this becomes its
    /// conversation. After that, only a [`Report::Start`] moves it to another.
    pub provider_session_id: Option<String>,
    pub reports: Vec<Report>,
    pub notes: Vec<Note>,
}

/// Describes what a batch of reports did to a session.
pub(super) struct Outcome {
    /// The reports that lich should hear.
    pub news: Vec<Report>,
    pub notice: Option<notify::Notice>,
}

/// Says who makes a delivery.
#[derive(Clone, Copy)]
pub(super) enum Source {
    /// A hook of a harness that is one session, with the parent of the process that heard the event.
    Hook(u32),
    /// A hook of a harness behind the relay.
    HostedHook,
    Relay,
}

/// Delivers one event to the session that the environment names. It prints nothing, cannot fail,
/// and gives up on whatever does not answer. `parent` is the parent of the hook's process.
pub fn deliver(paths: &Paths, delivery: &Delivery, parent: u32) {
    if delivery.reports.is_empty() && delivery.notes.is_empty() {
        return;
    }
    let Some(inherited) = Inherited::from_env(paths) else { return };
    if inherited.id != hosted::HOST_ID {
        return deliver_to(&inherited, delivery, Source::Hook(parent));
    }
    for id in hosted::concerned(&inherited, delivery.speaker()) {
        deliver_to(&inherited.with_id(id), delivery, Source::HostedHook);
    }
}

impl Delivery {
    fn speaker(&self) -> Option<&str> {
        self.provider_session_id.as_deref().filter(|id| !id.is_empty())
    }
}

pub(super) fn deliver_to(inherited: &Inherited, delivery: &Delivery, source: Source) {
    let speaker = delivery.speaker();
    let change = |session: &mut Session, reports: &[Report]| match source {
        Source::Hook(parent) => {
            admit(session, &delivery.provider, speaker, |harness| harness.generations_above(parent))
                .then(|| apply(session, speaker, reports))
        }
        Source::HostedHook => {
            Some(apply(session, speaker, &hosted::beside_relay(session, reports)))
        }
        Source::Relay => Some(apply(session, speaker, reports)),
    };
    // Makes a record for a session that has none, because the launch could not store it or the
    // database has been set aside since.
    let rebuilt = || Session {
        cwd: Some(inherited.paths.cwd.clone()),
        provider: Some(delivery.provider.clone()),
        process: inherited.pid.and_then(Process::with_pid),
        ..Session::new(&inherited.id, now())
    };

    let store = Store::new(&inherited.paths);
    // If the config cannot be read, keep no log: it may be one that switches the log off.
    let config = Config::load(&inherited.paths, &Inputs::default()).ok();
    let oldest_kept = config.as_ref().filter(|config| config.keeps_log()).map(log::oldest_kept);
    let stored = store.update_with(
        &inherited.id,
        |session, connection| {
            let before = session.status.clone();
            let outcome = change(session, &delivery.reports);
            if let (Some(_), Some(oldest_kept)) = (&outcome, oldest_kept) {
                let (notes, after) = (&delivery.notes, &session.status);
                let logged = log::Change { notes, before: &before, after, oldest_kept };
                // The session's state is worth storing even if the log takes nothing.
                let _ = log::record(connection, &session.id, &logged);
            }
            Ok(outcome)
        },
        || Some(rebuilt()),
    );
    let outcome = match stored {
        Ok(outcome) => outcome.flatten(),
        // The database cannot be written, but it may still be read to tell whose event this is.
        Err(_) => {
            let mut session = store.peek(&inherited.id).unwrap_or_else(rebuilt);
            // The stored state may be behind what lich has heard. Assume `Busy` so that no state is
            // held back, and drop prompts so that a later one is not taken for the first.
            session.status.state = Some(State::Busy);
            let mut reports = delivery.reports.clone();
            reports.retain(|report| !matches!(report, Report::Prompt(_)));
            change(&mut session, &reports)
        }
    };
    let Some(outcome) = outcome else { return };
    if let Some(notice) = &outcome.notice {
        notice.send(&inherited.paths);
    }
    if inherited.forward {
        lich::forward(&delivery.provider, &outcome.news);
    }
}

/// Logs that the sandbox of the session that the environment names refused a connection. Like
/// [`deliver`], it cannot fail.
pub fn log_refused_host(paths: &Paths, host: &str) {
    let Some(inherited @ Inherited { id, paths, .. }) = &Inherited::from_env(paths) else { return };
    if Config::load(paths, &Inputs::default()).is_ok_and(|config| config.keeps_log()) {
        let is_host = id == hosted::HOST_ID;
        for session in if is_host { hosted::concerned(inherited, None) } else { vec![id.clone()] } {
            let _ = Store::new(paths).add_to_log(&session, &log::Entry::refused_host(host));
        }
    }
}

pub(super) fn apply(session: &mut Session, speaker: Option<&str>, reports: &[Report]) -> Outcome {
    let blocks = session.status.blocks;
    let news = reducer::reduce(&mut session.status, speaker, reports, now());
    Outcome { notice: (session.status.blocks > blocks).then(|| notify::Notice::new(session)), news }
}

/// Decides whether an event is the session's own. A harness started from the agent's shell inherits
/// both the reporter and the variables, but its reporter runs further down the process tree.
fn admit(
    session: &mut Session,
    provider: &str,
    speaker: Option<&str>,
    depth_below: impl Fn(Process) -> Option<usize>,
) -> bool {
    if session.provider.as_deref().is_some_and(|own| own != provider) {
        return false;
    }
    let Some(process) = session.process else { return true };
    let Some(own_depth) = session.depth else {
        // A harness reports before it runs any tool, so the first event is never a nested one's.
        session.depth = depth_below(process);
        return true;
    };
    (speaker.is_some() && speaker == session.status.provider_session_id.as_deref())
        || depth_below(process).is_some_and(|depth| depth <= own_depth)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launched() -> Session {
        let provider = Some("opencode".to_owned());
        let mut session = Session { provider, process: Process::current(), ..Session::new("a", 0) };
        session.status.provider_session_id = Some("own".into());
        session
    }

    #[test]
    fn the_first_event_sets_the_depth_and_a_deeper_one_is_a_nested_harness() {
        let mut session = launched();
        let mut admits = |speaker, depth| admit(&mut session, "opencode", speaker, |_| depth);
        assert!(admits(Some("own"), Some(2)));
        assert!(admits(Some("next"), Some(2)) && admits(None, Some(1)));
        assert!(!admits(Some("nested"), Some(3)) && !admits(None, Some(3)));
        assert!(!admits(Some("detached"), None));
        assert!(admits(Some("own"), None), "a last report may outlive its harness");
    }

    #[test]
    fn another_harness_is_never_the_session() {
        assert!(!admit(&mut launched(), "crush", Some("own"), |_| Some(1)));
    }
}

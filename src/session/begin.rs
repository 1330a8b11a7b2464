//! Records a launch.

use std::ffi::OsString;
use std::path::Path;

use super::environment;
use super::process::Process;
use super::record::{Pane, Session, now};
use super::store::Store;
use crate::base::paths::{Paths, variable};

/// Lists the letters of a session id, of which no two look alike. Four of them tell a million
/// sessions apart.
const ID_LETTERS: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
const ID_LENGTH: usize = 8;

pub struct NewSession<'a> {
    pub harness: &'a str,
    /// The name by which session reports identify the harness.
    pub provider: &'a str,
    pub bundle: Option<&'a str>,
    pub cwd: &'a Path,
    /// The conversation that this launch resumes.
    pub provider_session_id: Option<&'a str>,
    /// Whether reports may also go to lich.
    pub forward: bool,
    /// The launch options that a resume must repeat.
    pub options: &'a str,
    /// The names of the variables that select the harness's account.
    pub account_variables: &'a [&'a str],
}

/// Holds a session that has its id, and is not stored yet.
pub struct Unrecorded {
    session: Session,
    store: Store,
}

impl Unrecorded {
    pub(super) fn id(&self) -> &str {
        &self.session.id
    }

    /// Stores the session, and gives a warning if there is cause for one.
    pub fn record(self) -> Option<String> {
        match self.store.put(&self.session) {
            Ok(()) => self.store.take_warning(),
            Err(error) => Some(format!("this session will not show in `umbel ps`: {error}")),
        }
    }
}

/// Makes a session of this process and its tmux pane, which must be recorded before the exec. It
/// also gives the variables to add to the harness's environment.
pub fn begin(paths: &Paths, new: &NewSession) -> (Unrecorded, Vec<(&'static str, OsString)>) {
    let session = describe(paths, new, Process::current());
    let variables = environment::export(paths, session.id(), new.forward);
    (session, variables)
}

pub(super) fn describe(paths: &Paths, new: &NewSession, process: Option<Process>) -> Unrecorded {
    let store = Store::new(paths);
    let with_value = |name: &&str| Some(((*name).to_owned(), variable(name)?.into_string().ok()?));
    let mut session = Session {
        account: Some(new.account_variables.iter().filter_map(with_value).collect()),
        cwd: Some(new.cwd.to_owned()),
        harness: Some(new.harness.to_owned()),
        provider: Some(new.provider.to_owned()),
        bundle: new.bundle.map(str::to_owned),
        options: new.options.to_owned(),
        process,
        pane: Pane::current(),
        ..Session::new(&new_id(), now())
    };
    session.status.provider_session_id = new.provider_session_id.map(str::to_owned);
    if let Some(conversation) = new.provider_session_id
        && let Ok(Some(earlier)) = store.showing(new.harness, conversation)
    {
        // A resumed conversation keeps its session's id, unless that session is still running.
        if !earlier.is_running() {
            session.id = earlier.id;
            session.first_started_at = earlier.first_started_at.or(Some(earlier.started_at));
            session.status.earlier_conversations = earlier.status.earlier_conversations;
        }
        (session.status.name, session.status.title) = (earlier.status.name, earlier.status.title);
    }
    Unrecorded { session, store }
}

/// Returns the variables that [`begin`] would give, with placeholders for the id and the pid.
pub fn preview(paths: &Paths, new: &NewSession) -> Vec<(&'static str, OsString)> {
    environment::preview(paths, new.forward)
}

fn new_id() -> String {
    // Mix in the pid, because the generator's own seed is only the time, which racing launches may
    // share.
    let seed = fastrand::u64(..) ^ u64::from(std::process::id());
    let mut random = fastrand::Rng::with_seed(seed);
    (0..ID_LENGTH).map(|_| char::from(ID_LETTERS[random.usize(..ID_LETTERS.len())])).collect()
}

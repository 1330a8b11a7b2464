use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::*;
use crate::base::error::Exit;
use crate::session::process::Process;
use crate::session::{NewSession, State, begin};

struct Fixture {
    paths: Paths,
    store: Store,
    file: PathBuf,
    _dir: tempfile::TempDir,
}

fn fixture() -> Fixture {
    let dir = tempfile::tempdir().unwrap();
    let paths = Paths::below(dir.path());
    Fixture { store: Store::new(&paths), file: paths.state.join("sessions.db"), paths, _dir: dir }
}

impl Fixture {
    /// Records a launch, and returns the new session's id and the launch's warning.
    fn launch(&self, conversation: Option<&str>) -> (String, Option<String>) {
        let new = NewSession {
            harness: "opencode",
            provider: "opencode",
            bundle: Some("dev"),
            cwd: std::ffi::OsStr::from_bytes(b"/caf\xe9").as_ref(),
            provider_session_id: conversation,
            forward: true,
            options: "--isolate",
            account_variables: &[],
        };
        let (session, variables) = begin(&self.paths, &new);
        (variables[0].1.to_str().unwrap().to_owned(), session.record())
    }

    fn execute(&self, sql: &str) {
        Connection::open(&self.file).unwrap().execute_batch(sql).unwrap();
    }

    fn has_set_aside(&self) -> bool {
        self.files().iter().any(|path| path.to_string_lossy().contains("broken"))
    }

    fn files(&self) -> Vec<PathBuf> {
        fs_err::read_dir(&self.paths.state).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

fn ids(sessions: Result<Vec<Session>>) -> Vec<String> {
    sessions.unwrap().into_iter().map(|session| session.id).collect()
}

#[test]
fn reading_creates_nothing_and_a_launch_creates_only_private_files() {
    let fixture = fixture();
    assert!(fixture.store.all().unwrap().is_empty() && !fixture.paths.state.exists());
    let (id, warning) = fixture.launch(None);
    assert_eq!(warning, None);
    let session = fixture.store.find(&id[..4]).unwrap();
    assert_eq!(session.cwd.unwrap().as_os_str().as_bytes(), b"/caf\xe9");
    assert_eq!((session.process, &*session.options), (Process::current(), "--isolate"));
    for path in fixture.files().iter().chain([&fixture.paths.state]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_prefix_is_text_and_an_exact_id_wins() {
    let Fixture { store, _dir, .. } = fixture();
    for id in ["ab", "abc", "abd", "é1"] {
        store.put(&Session::new(id, now())).unwrap();
    }
    let find = |prefix| store.find(prefix).map(|session| session.id).map_err(|error| error.exit);
    assert_eq!((find("ab"), find("é")), (Ok("ab".into()), Ok("é1".into())));
    assert_eq!((find("a"), find("")), (Err(Exit::Invalid), Err(Exit::Invalid)));
    assert_eq!((find("a%"), find("a*")), (Err(Exit::NotFound), Err(Exit::NotFound)));
}

#[test]
fn the_vanished_are_ended_on_disk_and_the_long_ended_are_forgotten() {
    let Fixture { store, _dir, .. } = fixture();
    let running = Session { process: Process::current(), ..Session::new("running", 0) };
    let mut ancient = Session::new("ancient", now() - KEPT - DAY);
    ancient.status.state = Some(State::Idle);
    let silent = Session::new("silent", now() - 2 * DAY);
    for session in [running, ancient, silent, Session::new("fresh", now())] {
        store.database.write(|connection| insert(connection, &session)).unwrap();
    }
    assert_eq!(ids(store.live()), ["fresh", "running"]);
    assert_eq!(store.peek("silent").unwrap().status.state, Some(State::Idle));
    assert_eq!(ids(store.all()), ["fresh", "silent", "running"]);
    assert_eq!(ids(store.recent(0)), ["fresh", "running"]);
}

#[test]
fn a_resume_keeps_the_id_and_name_unless_the_conversation_is_still_open() {
    let fixture = fixture();
    let (first, _) = fixture.launch(Some("ses_1"));
    fixture.store.rename(&first, "Mine").unwrap();
    let (twin, _) = fixture.launch(Some("ses_1"));
    assert_ne!(twin, first);
    for id in [&first, &twin] {
        let end = |s: &mut Session| (s.process, s.status.state) = (None, Some(State::Idle));
        fixture.store.update(id, end, || None).unwrap();
    }
    let (again, _) = fixture.launch(Some("ses_1"));
    assert!(again == twin || again == first);
    let live = fixture.store.live().unwrap();
    assert_eq!((live.len(), live[0].title()), (1, Some("Mine")));
}

#[test]
fn a_damaged_database_is_set_aside_whole() {
    let fixture = fixture();
    let garbage = "not a database ".repeat(500);
    crate::base::files::write_private(&fixture.file, &garbage).unwrap();
    assert!(fixture.store.check().unwrap_err().message.ends_with("is damaged"));
    let (id, warning) = fixture.launch(None);
    let kept = warning.unwrap().split_once("set aside as ").unwrap().1.to_owned();
    assert_eq!(fs_err::read_to_string(kept).unwrap(), garbage);
    assert_eq!(ids(fixture.store.live()), [id]);
    fixture.store.check().unwrap();
}

#[test]
fn a_database_that_lost_its_pages_is_damaged_too() {
    let fixture = fixture();
    fixture.launch(None);
    fixture.execute("PRAGMA wal_checkpoint(TRUNCATE)");
    let mut bytes = fs_err::read(&fixture.file).unwrap();
    bytes[1024..].fill(0xff);
    fs_err::write(&fixture.file, bytes).unwrap();
    assert!(fixture.store.live().unwrap().is_empty());
    assert!(fixture.store.take_warning().is_some());
}

#[test]
fn an_unreadable_row_costs_no_other() {
    let fixture = fixture();
    let (id, _) = fixture.launch(Some("ses_1"));
    fixture.execute(
        "INSERT INTO sessions VALUES ('cut', NULL, 'text', '{\"harness'), ('number', NULL, 7, 7),
            (NULL, NULL, NULL, '{}'), (x'ff', NULL, NULL, x'ff')",
    );
    assert_eq!(fixture.store.showing("opencode", "ses_1").unwrap().unwrap().id, id);
    assert_eq!(ids(fixture.store.live()), [id]);
    assert_eq!(fixture.launch(Some("ses_1")).1, None);
    assert!(!fixture.has_set_aside());
}

#[test]
fn a_statement_that_fails_sets_nothing_aside() {
    let fixture = fixture();
    let (id, _) = fixture.launch(None);
    fixture.execute("ALTER TABLE sessions RENAME TO elsewhere");
    assert!(fixture.launch(None).1.unwrap().contains("no such table: sessions"));
    assert!(fixture.store.live().is_err() && fixture.store.check().is_err());
    fixture.execute("ALTER TABLE elsewhere RENAME TO sessions");
    assert_eq!(ids(fixture.store.live()), [id]);
    assert!(!fixture.has_set_aside());
}

#[test]
fn on_a_network_the_next_launch_gives_up_the_write_ahead_log() {
    let fixture = fixture();
    let has_log = || fixture.paths.state.join("sessions.db-wal").exists();
    fixture.launch(None);
    assert!(has_log());
    let shared = Store { database: Store::new(&fixture.paths).database.on_a_network() };
    shared.put(&Session::new("second", now())).unwrap();
    shared.rename("second", "Mine").unwrap();
    assert_eq!((shared.live().unwrap().len(), has_log()), (2, false));
    assert!(shared.last_write().is_some());
}

#[test]
fn a_newer_database_is_left_alone() {
    let fixture = fixture();
    fixture.launch(None);
    Connection::open(&fixture.file).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    let before = fs_err::read(&fixture.file).unwrap();
    assert!(fixture.launch(None).1.unwrap().ends_with("was written by a newer umbel"));
    assert!(fixture.store.live().is_err());
    assert_eq!(fs_err::read(&fixture.file).unwrap(), before);
}

#[test]
fn a_locked_database_refuses_a_write_and_still_reads() {
    let fixture = fixture();
    let (id, _) = fixture.launch(None);
    let other = Connection::open(&fixture.file).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    assert!(fixture.launch(None).1.unwrap().ends_with("database is locked"));
    assert_eq!(ids(fixture.store.live()), [id]);
    assert!(!fixture.has_set_aside());
}

#[test]
fn the_log_stays_short() {
    let fixture = fixture();
    let (id, _) = fixture.launch(None);
    for _ in 0..400 {
        fixture.store.update(&id, |session| session.status.reports += 1, || None).unwrap();
        let log = fixture.paths.state.join("sessions.db-wal").metadata();
        assert!(log.map_or(0, |log| log.len()) < 72 * 1024);
    }
    assert_eq!(fixture.store.find(&id).unwrap().status.reports, 400);
}

#[test]
fn a_launch_is_recorded_while_another_program_has_the_database_open() {
    let fixture = fixture();
    fixture.launch(None);
    let reader = Connection::open(&fixture.file).unwrap();
    let count = || reader.query_row("SELECT count(*) FROM sessions", [], |row| row.get(0));
    assert_eq!(count(), Ok(1));
    assert_eq!(fixture.launch(None).1, None);
    assert_eq!(count(), Ok(2));
}

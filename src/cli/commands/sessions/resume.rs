//! Implements `umbel resume`, which reopens a session's conversation.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::adapters;
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;
use crate::base::printable;
use crate::bundle::{Bundle, Catalog, Lookup, Project, VANILLA};
use crate::cli::commands::launch::run;
use crate::cli::ui::sessions::{self, Summary, or_dash};
use crate::cli::ui::{bundles, output, prompt};
use crate::harness::{Harness, Options, Setup};
use crate::launch::{Binary, Flags, Installed, Invocation};
use crate::session::{self, Session};

/// Limits how many of the sessions that ended last the picker looks at.
const OFFERED: u32 = 100;

/// Reopen a session, in its directory and with its bundle
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbel resume\n  umbel resume k7f -- -p \"go on\"")]
pub struct Args {
    /// The session's id, or the start of it [default: a picker]
    #[arg(add = sessions::id_completer())]
    id: Option<String>,
    /// Reopen it in this directory, such as when its own is gone
    #[arg(long = "in", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    #[command(flatten)]
    layers: bundles::WithFlag,
    #[command(flatten)]
    flags: Flags,
    /// Arguments for the harness
    #[arg(last = true)]
    args: Vec<OsString>,
}

/// Describes a conversation that its harness still has.
pub struct Resumable {
    harness: &'static dyn Harness,
    conversation: String,
    /// The paths as seen from the session's directory.
    paths: Paths,
}

pub fn run(mut args: Args, paths: &Paths) -> Result<()> {
    let session = match &args.id {
        Some(id) => sessions::with_store(paths, |store| store.find(id))?,
        None => pick(paths)?,
    };
    let dir = match &args.dir {
        Some(dir) => Some(fs_err::canonicalize(dir).map_err(|error| {
            Error::not_found(match error.kind() {
                std::io::ErrorKind::NotFound => {
                    format!("there is no directory `{}`", dir.display())
                }
                _ => error.to_string(),
            })
        })?),
        None => offer_another_dir(&session, paths)?,
    };
    let Resumable { harness, conversation, paths } = prove_in(&session, dir.as_deref(), paths)?;
    if session.is_running() {
        output::warning(format!(
            "session {} is still running, so it is now open twice",
            session.id
        ));
    }
    std::env::set_current_dir(&paths.cwd)
        .map_err(|error| Error::failed(format!("cannot enter {}: {error}", paths.cwd.display())))?;
    // SAFETY: no other thread reads the environment. Some harnesses believe this variable over
    // their real working directory.
    unsafe { std::env::set_var("PWD", &paths.cwd) };
    for (name, value) in session.account_values(harness.records().account_variables()) {
        // SAFETY: as above.
        unsafe {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }

    if args.args.first().is_some_and(|word| word == harness.profile().binary) {
        args.args.remove(0);
    }
    let words = harness.resume_args(&conversation, &args.args);
    let binary = Binary::find(harness.profile(), &words, &paths)?;
    let invocation = Invocation { harness, binary, args: words, resumes: Some(conversation) };
    let flags = with_lasting(args.flags, Flags::from_stored(&session.options));
    let with = [Flags::stored_layers(&session.options), args.layers.with].concat();
    run::launch(invocation, bundle_of(&session), &with, flags, &paths)
}

/// Returns the name by which to ask for the session's bundle again.
fn bundle_of(session: &Session) -> Option<&str> {
    session.bundle.as_deref().map(|name| Bundle::chosen(name).unwrap_or(VANILLA))
}

fn with_lasting(given: Flags, lasting: Flags) -> Flags {
    let options = Options {
        isolate: given.options.isolate || lasting.options.isolate,
        bridge_hooks: given.options.bridge_hooks || lasting.options.bridge_hooks,
        sandbox: given.options.sandbox || lasting.options.sandbox,
        ..given.options
    };
    Flags { options, allow_unenforced: given.allow_unenforced || lasting.allow_unenforced, ..given }
}

/// Returns the session's own directory, if it is no longer there.
fn lost_dir(session: &Session) -> Option<&Path> {
    session.cwd.as_deref().filter(|cwd| !cwd.is_dir())
}

/// Asks whether to use the working directory, if the session's own is gone and that would work.
fn offer_another_dir(session: &Session, paths: &Paths) -> Result<Option<PathBuf>> {
    let Some(lost) = lost_dir(session) else { return Ok(None) };
    if !prompt::is_interactive() || prove(session, paths).is_err() {
        return Ok(None);
    }
    output::note(format!(
        "The directory of session {}, {}, is gone.",
        session.id,
        paths.abbreviate(lost)
    ));
    let question =
        format!("Resume it in {} instead?", printable::line(&paths.abbreviate(&paths.cwd)));
    Ok(prompt::confirm(&question, true)?.then(|| paths.cwd.clone()))
}

/// Checks that the session can be reopened in its own directory, or in the working directory if its
/// own is gone. If it cannot, the error gives the reason and exit code 3.
pub fn prove(session: &Session, paths: &Paths) -> Result<Resumable> {
    prove_in(session, lost_dir(session).map(|_| paths.cwd.as_path()), paths)
}

/// Checks that the session can be reopened in `dir`, or in its own directory if none is given.
fn prove_in(session: &Session, dir: Option<&Path>, paths: &Paths) -> Result<Resumable> {
    let refuse =
        |why: &str| Error::not_found(format!("cannot resume session {}: {why}", session.id));
    let harness = session.provider.as_deref().and_then(adapters::with_provider);
    let (Some(harness), Some(cwd)) = (harness, dir.or(session.cwd.as_deref())) else {
        return Err(refuse("umbel did not launch it, and so does not know its directory"));
    };
    let conversation = session.status.provider_session_id.clone();
    let conversation = conversation.ok_or_else(|| refuse("it never reported a conversation"))?;
    if !session::is_conversation_id(&conversation) {
        return Err(refuse(&format!("{conversation:?} is not the id of a conversation")));
    }
    if !cwd.is_dir() {
        return Err(refuse(&format!("its directory {} is gone", cwd.display())).hint(format!(
            "name another, such as this one: `umbel resume {} --in .`",
            session.id
        )));
    }
    let paths = Paths { cwd: cwd.to_owned(), ..paths.clone() };
    let inputs =
        Inputs::with_variables(session.account_values(harness.records().account_variables()));
    let harness = Installed::adapter(harness, &paths);
    let project = Project::find(&paths, &inputs);
    let setup = Setup { paths: &paths, project_root: &project.root, inputs: &inputs };
    let proof = harness.resume_proof(&conversation, cwd, &setup);
    proof.map_err(|error| refuse(&error.message).hints(error.hints))?;
    let catalog = Catalog::load(Lookup {
        paths: &paths,
        project: &project,
        inputs: &inputs,
        open_setup: crate::launch::open_setup,
    })?;
    if let Some(name) =
        bundle_of(session).filter(|it| *it != VANILLA && catalog.listing(it).is_none())
    {
        let why = format!("its bundle `{name}` is gone, or came from `umbel try`");
        return Err(refuse(&why).hint(format!("make one of that name: `umbel init {name}`")));
    }
    Ok(Resumable { harness, conversation, paths })
}

fn pick(paths: &Paths) -> Result<Session> {
    if !prompt::is_interactive() {
        return Err(Error::invalid("name a session: without a terminal there is no picker")
            .hint("`umbel ps --all` lists the ids"));
    }
    let mut found = sessions::with_store(paths, |store| store.recent(OFFERED))?;
    // The live come first, and so hide the ended sessions that showed the same conversation.
    sessions::sort_by_urgency(&mut found);
    let mut seen = BTreeSet::new();
    found.retain(|session| {
        seen.insert(session.status.provider_session_id.clone())
            && !session.is_running()
            && prove(session, paths).is_ok()
    });
    if found.is_empty() {
        return Err(Error::not_found("no ended session has a conversation to resume")
            .hint("`umbel resume ID` says why for one of those in `umbel ps --all`"));
    }
    let now = session::now();
    let row = |session: &Session| {
        let Summary { id, age, harness, bundle, project, title, .. } = Summary::of(session, now);
        let (bundle, title) = (or_dash(&bundle), or_dash(&title));
        format!("{id}  {age:>3} ago  {harness:11}  {bundle:10}  {project:14}  {title}")
    };
    let rows: Vec<_> = found.iter().map(row).collect();
    Ok(found.swap_remove(prompt::select("Resume which session?", &rows, 0)?))
}

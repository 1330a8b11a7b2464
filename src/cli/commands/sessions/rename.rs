//! Implements `umbel rename`, which gives a session a name.

use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::base::printable;
use crate::cli::ui::{output, sessions};

/// Give a session a name that its harness never overwrites
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel rename k7f \"Fix the flaky upload test\"")]
pub struct Args {
    /// The session's id, or the start of it
    #[arg(add = sessions::id_completer())]
    id: String,
    /// The new name; several words need no quotes
    #[arg(required_unless_present = "reset")]
    title: Vec<String>,
    /// Go back to the harness's own title
    #[arg(long, conflicts_with = "title")]
    reset: bool,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let name = printable::line(&args.title.join(" "));
    if name.is_empty() && !args.reset {
        return Err(Error::invalid("the name is blank")
            .hint("pass --reset to go back to the harness's own title"));
    }
    sessions::with_store(paths, |store| {
        let id = store.find(&args.id)?.id;
        store.rename(&id, &name)?;
        output::note(match args.reset {
            true => format!("Session {id} shows its harness's title again."),
            false => format!("Renamed session {id} to \"{name}\"."),
        });
        Ok(())
    })
}

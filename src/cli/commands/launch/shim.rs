//! Implements `umbel shim`, which installs or removes the shims.

use std::path::Path;

use crate::base::error::Result;
use crate::base::paths::Paths;
use crate::cli::ui::shell::path_line;
use crate::cli::ui::{bundles, output};
use crate::launch::shim;

/// Install or remove the shims
///
/// A shim is a link named `claude`, `opencode` and so on. It stands first on PATH, so that typing
/// that name starts umbel, which then starts the real program.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel shim install")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a shim for each harness, and print the line that puts them on PATH
    #[command(after_help = "Example:\n  umbel shim install --force")]
    Install {
        /// Replace the shims that are there
        #[arg(long)]
        force: bool,
    },
    /// Renew the copy of umbel behind the shims, which a shim asks for after an upgrade
    #[command(hide = true)]
    Refresh,
    /// Remove the shims
    #[command(after_help = "Example:\n  umbel shim uninstall")]
    Uninstall,
    /// Print the path of a harness's shim
    #[command(after_help = "Example:\n  dirname \"$(umbel shim path)\"")]
    Path {
        #[command(flatten)]
        harness: bundles::HarnessFlag,
    },
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    match args.action {
        Action::Install { force } => {
            report("Installed", &shim::install(force, paths)?, paths);
            print_path_line(paths);
        }
        Action::Refresh => shim::refresh(paths)?,
        Action::Uninstall => report("Removed", &shim::uninstall(paths)?, paths),
        Action::Path { harness } => output::line(shim::path_of(harness.chosen()?, paths).display()),
    }
    Ok(())
}

pub fn report(verb: &str, links: &[impl AsRef<Path>], paths: &Paths) {
    let names: Vec<_> =
        links.iter().filter_map(|link| link.as_ref().file_name()?.to_str()).collect();
    let dir = paths.abbreviate(&paths.shims());
    output::note(match names.len() {
        0 => format!("There is no shim in {dir}."),
        count => {
            format!("{verb} {} in {dir}: {}", output::counted(count, "shim"), names.join(", "))
        }
    });
}

/// Says where the line goes on stderr, and gives the line itself on stdout.
pub fn print_path_line(paths: &Paths) {
    let (file, line) = path_line(paths);
    output::note(format!("The shims must come first on PATH. Add this line at the end of {file}:"));
    output::line(line);
}

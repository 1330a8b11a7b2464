//! `umbel gc`

use super::output;
use crate::cache;
use crate::error::Result;
use crate::paths::Paths;

/// Free old builds that no live session uses
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel gc")]
pub struct Args {}

pub fn run(_: Args, paths: &Paths) -> Result<()> {
    let builds = cache::collect(None, paths)?;
    cache::collect_records(paths)?;
    output::note(format!("Removed {}.", output::counted(builds, "build")));
    Ok(())
}

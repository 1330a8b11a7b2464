//! Implements `umbel pack`, which writes a bundle as a self-contained Claude Code plugin.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::paths::Paths;
use crate::build;
use crate::bundle::read_lock;
use crate::cli::ui::target::{NamedTarget, Target};
use crate::cli::ui::{output, progress};
use crate::convert::pack;
use crate::launch::Workspace;

/// Write a bundle as a self-contained Claude Code plugin
///
/// `umbel import` reads such a plugin back.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel pack web --out dist/web")]
pub struct Args {
    #[command(flatten)]
    target: NamedTarget,
    /// The directory to create [default: ./NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let (workspace, store) = (Workspace::open(paths)?, progress::store(paths));
    let manifest = Target::from(args.target).manifest(&workspace)?;
    let out = args.out.unwrap_or_else(|| manifest.name.clone().into());
    let out: PathBuf = paths.cwd.join(out).components().collect();
    if out.symlink_metadata().is_ok() {
        return Err(Error::conflict(format!("{} already exists", paths.abbreviate(&out)))
            .hint("remove it, or choose another place with --out DIR"));
    }
    let lock = read_lock(&manifest, &workspace.inputs)?;
    let bundle = workspace.resolver()?.fetching(&store).resolve(manifest)?;

    let parent = out.parent().unwrap_or(Path::new("/"));
    fs_err::create_dir_all(parent)?;
    let staging = files::staging_dir(parent)?;
    let plugin = staging.path().join("plugin");
    fs_err::create_dir(&plugin)?;
    build::write_files(&pack::files(&bundle, lock.as_ref()), &plugin)?;
    fs_err::rename(plugin, &out)?;

    bundle.warnings.iter().chain(&pack::losses(&bundle)).for_each(output::warning);
    let count = output::counted(bundle.items().count(), "artifact");
    output::line(format!("packed {count} into {}", paths.abbreviate(&out)));
    Ok(())
}

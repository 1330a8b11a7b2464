//! Implements `umbel fork`, which copies a bundle into this project.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::artifact::File;
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::bundle::{Bundle, Draft, Edit, Manifest, Project, Scope, check_name};
use crate::cli::ui::target::{self, Target};
use crate::cli::ui::{bundles, change, output, progress, prompt};
use crate::launch::Workspace;
use crate::trust::Trust;

/// Copy a bundle that you have into this project, with its lock
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  umbel fork\n  umbel fork shop --bundle web")]
pub struct Args {
    /// The copy's name [default: the same, so that it shadows the original here]
    new: Option<String>,
    #[command(flatten)]
    target: Target,
}

pub fn run(mut args: Args, paths: &Paths) -> Result<()> {
    let (workspace, store) = (Workspace::open(paths)?, progress::store(paths));
    if args.target.bundle.is_none()
        && prompt::is_interactive()
        && target::pinned(&workspace)?.is_empty()
    {
        args.target.bundle = Some(bundles::pick(&workspace, false)?);
    }
    let source = Draft::open(args.target.manifest(&workspace)?)?;
    let name = match args.new {
        Some(name) => check_name(&name).map(|()| name)?,
        None if prompt::is_interactive() => {
            prompt::text("Name of the copy:", &source.manifest.name, check_name)?
        }
        None => source.manifest.name.clone(),
    };
    let root = &workspace.project.root;
    let scope = Scope::Project(root.clone());
    let path =
        workspace.catalog()?.path_for_new(&Project::bundles_of(root), &scope, &name, paths)?;
    let mut copy = Draft::new(&path, scope, &source.manifest.text)?;
    copy.edit(Edit::Rename(&name))?;
    copy.lock = source.lock.clone();

    // A bundle that does not resolve is still copied, and reviewed when it first launches.
    let original = workspace.resolver()?.resolve(source.manifest.clone()).ok();
    if let Some(original) = &original {
        copy_neighbours(original, &source.manifest, &path, paths)?;
    }
    copy.write(&store)?;
    output::line(format!("forked {} to {}", source.manifest.name, paths.abbreviate(&path)));
    if let Some((original, copy)) = original.zip(workspace.resolver()?.resolve(copy.manifest).ok())
    {
        carry_approval(&workspace, &original, &copy)?;
    }
    if !target::pinned(&workspace)?.contains(&name) {
        output::hint(format!("pin it with `umbel apply {name}`"));
    }
    Ok(())
}

/// Copies what the bundle uses from beside its file: the scripts of its inline hooks and servers,
/// and its files of instructions.
fn copy_neighbours(bundle: &Bundle, source: &Manifest, copy: &Path, paths: &Paths) -> Result<()> {
    let inline = bundle.items().filter(|(_, origin, _)| origin.file == source.path);
    let mut files: Vec<_> = inline.flat_map(|(_, _, payload)| payload.own.files.clone()).collect();
    let dir = source.path.parent().unwrap_or(&source.path);
    for passage in
        bundle.passages.iter().filter(|it| it.layer == source.name && it.file != source.path)
    {
        if let Ok(beside) = passage.file.strip_prefix(dir) {
            files.push(File::read(&passage.file, beside.to_owned())?);
        }
    }
    for script in &files {
        let target = copy.with_file_name(&script.path);
        let mut bytes = Vec::new();
        script.copy_to(&mut bytes)?;
        match fs_err::read(&target) {
            Ok(there) if there == bytes => continue,
            Ok(_) => {
                let message = format!(
                    "{} already exists, and differs from the bundle's",
                    paths.abbreviate(&target)
                );
                return Err(Error::conflict(message).hint("rename one of the two files"));
            }
            Err(_) => crate::base::files::write_atomic(&target, bytes)?,
        }
        fs_err::set_permissions(&target, std::fs::Permissions::from_mode(script.mode))?;
    }
    Ok(())
}

/// Carries the original's approval over to the copy. If the original could launch without a
/// question, so can the copy.
fn carry_approval(workspace: &Workspace<'_>, original: &Bundle, copy: &Bundle) -> Result<()> {
    let load = |realm| Trust::load(realm, workspace.paths, &workspace.inputs);
    let (before, after) = (workspace.review(original)?, workspace.review(copy)?);
    let mut trust = load(&after.realm)?;
    if !after.items.is_empty() && load(&before.realm)?.pending(&before).is_empty() {
        trust.approve(&copy.name, &after.all())?;
    }
    change::hint_if_pending(&after, &trust);
    Ok(())
}

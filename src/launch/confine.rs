//! Puts a launch into its sandbox.

use std::path::Path;

use super::own_path;
use crate::adapters;
use crate::base::error::Result;
use crate::base::inputs::Inputs;
use crate::base::paths::Paths;
use crate::build::ReadyBuild;
use crate::harness::{Harness, LaunchSpec, SandboxRecipe, Setup};
use crate::sandbox::{DeniedPaths, Request, Sandbox, SessionDir};

/// Describes the launch that is about to be put into a sandbox.
pub struct Subject<'a> {
    pub harness: &'static dyn Harness,
    pub binary: &'a Path,
    pub launch: &'a LaunchSpec,
    pub prepared: &'a ReadyBuild,
}

/// Gathers what the adapters know, and plans the sandbox from that.
pub fn plan(
    subject: &Subject<'_>,
    recipe: &SandboxRecipe,
    denied: DeniedPaths,
    session: SessionDir,
    paths: &Paths,
) -> Result<Sandbox> {
    let Subject { harness, binary, launch, prepared } = *subject;
    let (id, inputs) = (harness.profile().id, Inputs::default());
    let setup = Setup { paths, project_root: &prepared.project_root, inputs: &inputs };
    let others = adapters::ALL.iter().filter(|other| other.profile().id != id);
    let request = Request {
        recipe,
        paths,
        project_root: &prepared.project_root,
        bundle: &prepared.bundle,
        harness: id,
        footprint: harness.footprint(&setup),
        others: others.map(|other| other.footprint(&setup)).collect(),
        model_urls: &|| harness.model_urls(&setup, launch),
        programs: [&own_path()?, binary],
        overlays: &launch.overlays,
        hook_dirs: &launch.hook_dirs,
    };
    Sandbox::plan(&request, denied, session)
}

//! Runs the steps of a launch in order.

use super::{Flags, Frontend, Invocation, Process, Workspace, requested_bundle};
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::log::debug;
use crate::base::paths::Paths;
use crate::bundle::{Bundle, VANILLA};
use crate::harness::Harness;
use crate::{build, overlay};

/// Holds what every step of one launch shares.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub frontend: &'a dyn Frontend,
    pub flags: Flags,
    /// The bundles that `--with` lays on top.
    pub with: &'a [String],
    pub paths: &'a Paths,
}

impl Launcher<'_> {
    /// Gives the process for an invocation, with the named bundle or the one that applies here.
    ///
    /// The caller has called [`super::restore_environment`], before it resolved the directories.
    pub fn launch(&self, invocation: Invocation, name: Option<&str>) -> Result<Process> {
        self.if_session(invocation, |invocation| {
            let is_server = invocation.harness.serves_on_socket(&invocation.args);
            match is_server && !wants_no_bundle(name, self.with) {
                true => self.launch_socket_server(invocation, name),
                false => self.launch_selected(invocation, name),
            }
        })
    }

    /// Does what [`Self::launch`] does, with a bundle that is saved nowhere. `approved_bundle`
    /// makes it and has it approved.
    pub fn launch_unsaved(
        &self,
        invocation: Invocation,
        approved_bundle: impl FnOnce(&Workspace<'_>) -> Result<Bundle>,
    ) -> Result<Process> {
        self.if_session(invocation, |mut invocation| {
            let workspace = Workspace::open(self.paths)?;
            let bundle = approved_bundle(&workspace)?;
            let harness = invocation.identify(self.paths).harness;
            let (prepared, lease) = self.build(&workspace, harness, &bundle)?;
            self.start(invocation, &prepared, lease)
        })
    }

    /// Does what every invocation needs, and goes on with `launch` if this one starts a session.
    fn if_session(
        &self,
        mut invocation: Invocation,
        launch: impl FnOnce(Invocation) -> Result<Process>,
    ) -> Result<Process> {
        let harness = invocation.harness;
        debug!("the harness is {} at {}", harness.profile().id, invocation.binary.path.display());
        if !self.flags.dry_run {
            let left_behind = overlay::write_back(harness.profile().id, self.paths);
            left_behind.iter().for_each(|error| self.frontend.warn(error));
        }
        if !self.flags.shell && invocation.passes_through(self.paths) {
            debug!("these arguments start no session, so they go through untouched");
            return Ok(Process::untouched(invocation));
        }
        self.paths.require_cwd()?;
        launch(invocation)
    }

    pub(super) fn launch_selected(
        &self,
        mut invocation: Invocation,
        name: Option<&str>,
    ) -> Result<Process> {
        let harness = invocation.harness;
        let requested = requested_bundle(name);
        if wants_no_bundle(name, self.with) {
            return self.launch_plain(invocation);
        }
        let key = self.record_key(harness, requested.as_deref())?;
        if !self.flags.no_cache
            && let Some((prepared, lease)) = build::load(key, self.paths)
            && prepared.adapter == invocation.identify(self.paths).harness.profile().title
        {
            debug!("nothing has changed since the last launch here");
            return self.start(invocation, &prepared, lease);
        }

        let workspace = Workspace::open(self.paths)?;
        let selected = self.select(&workspace, requested.as_deref())?;
        let stack = workspace.stack(&selected.name, self.with)?;
        if stack.is_empty() {
            return self.launch_plain(invocation);
        }
        // Ask for the version only now, so that a launch without a bundle never waits for it.
        let harness = invocation.identify(self.paths).harness;
        let (prepared, lease) = self.prepare(&workspace, harness, stack)?;
        if !self.flags.dry_run {
            super::sweep::start_if_due(self.paths);
        }
        if !selected.was_asked {
            build::save(key, &prepared, &workspace.inputs, self.paths);
        }
        self.start(invocation, &prepared, lease)
    }

    /// Launches without a bundle. A sandbox and the check of each conversation still need a build,
    /// so those get an empty bundle.
    fn launch_plain(&self, mut invocation: Invocation) -> Result<Process> {
        if !self.flags.options.sandbox && !self.flags.options.checks_directory {
            return Ok(Process::vanilla(invocation));
        }
        let bundle = Bundle::unbundled();
        let harness = invocation.identify(self.paths).harness;
        // Where only the check of conversations needs this build, the user can do without it.
        let explain = |error| match self.flags.options.sandbox {
            true => error,
            false => how_to_launch_plain(error, harness),
        };
        let built = self.build(&Workspace::open(self.paths)?, harness, &bundle);
        let (prepared, lease) = built.map_err(explain)?;
        self.start(invocation, &prepared, lease)
    }

    /// Names the launch record. It covers all that decides the build and is not read through the
    /// workspace's `Inputs`.
    fn record_key(&self, harness: &dyn Harness, requested: Option<&str>) -> Result<Digest> {
        let options = self.flags.options;
        Ok(Digest::of_fields([
            harness.profile().id.as_bytes(),
            self.paths.cwd.as_os_str().as_encoded_bytes(),
            super::binary::installed_program()?.as_os_str().as_encoded_bytes(),
            requested.unwrap_or_default().as_bytes(),
            self.with.join(" ").as_bytes(),
            &[
                self.frontend.is_interactive(),
                options.isolate,
                options.bridge_hooks,
                options.sandbox,
                options.checks_directory,
            ]
            .map(u8::from),
        ]))
    }
}

/// Reports whether the launch is to have nothing of umbel. Only `UMBEL_BUNDLE` can ask for that: if
/// a pin, a picker or a name selects no bundle, the floor still applies.
pub(super) fn wants_no_bundle(name: Option<&str>, with: &[String]) -> bool {
    let is_vanilla = |name| requested_bundle(name).as_deref() == Some(VANILLA);
    is_vanilla(name) && is_vanilla(None) && with.is_empty()
}

/// Adds a hint on how to launch without a bundle, to an error that the bundle caused.
pub(super) fn how_to_launch_plain(error: Error, harness: &dyn Harness) -> Error {
    error.hint(format!(
        "to launch without a bundle: UMBEL_BUNDLE={VANILLA} {}",
        harness.profile().binary
    ))
}

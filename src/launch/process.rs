//! Describes the process to start, as `{binary, args, env}`, and executes it.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::FdFlags;
use serde_json::{Value, json};

use super::relay::{self, Terms};
use super::{Binary, Installed, confine, outer};
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::paths::{Paths, variable};
use crate::build::{Lease, ReadyBuild};
use crate::bundle::Need;
use crate::harness::{
    Effect, Feature, Harness, LAUNCH_DIR, LaunchContext, LaunchSpec, Loss, Losses, PROJECT_DIR,
    Setup, Variable,
};
use crate::sandbox::{DeniedPaths, Sandbox, SessionDir};
use crate::{adapters, overlay, session};

const BUNDLE_VARIABLES: [&str; 3] = ["UMBEL_BUNDLE", "UMBEL_RESOLVED_DIR", "UMBEL_BUNDLE_VERSION"];

/// Describes what the user asked to start.
pub struct Invocation {
    pub harness: &'static dyn Harness,
    pub binary: Binary,
    pub args: Vec<OsString>,
    /// The conversation to reopen.
    pub resumes: Option<String>,
}

impl Invocation {
    /// Finds the harness's program: the one that the first argument names, or else that on PATH.
    pub fn new(
        harness: &'static dyn Harness,
        mut args: Vec<OsString>,
        paths: &Paths,
    ) -> Result<Self> {
        let binary = Binary::take(harness.profile(), &mut args, paths)?;
        Ok(Self { harness, binary, args, resumes: None })
    }

    /// Switches to the adapter for the installed version. The program is asked at most once.
    pub fn identify(&mut self, paths: &Paths) -> Installed {
        let installed = Installed::at(&self.binary, self.harness, paths);
        self.harness = installed.harness;
        installed
    }

    /// Reports whether the arguments start no session. The version is asked only if the answer
    /// depends on it.
    pub fn passes_through(&mut self, paths: &Paths) -> bool {
        let passes = self.harness.passes_through(&self.args);
        if adapters::majors_of(self.harness).all(|major| major.passes_through(&self.args) == passes)
        {
            return passes;
        }
        self.identify(paths).harness.passes_through(&self.args)
    }
}

/// Holds the harness's program with its arguments and variables, ready for the exec.
pub struct Process {
    harness: &'static dyn Harness,
    binary: Binary,
    launch: LaunchSpec,
    removed: Vec<&'static str>,
    /// Locks that the harness inherits, and holds until it ends.
    locks: Vec<File>,
    /// The sandbox that it will enter, or has.
    sandbox: Option<Sandbox>,
    /// A program and its arguments, which go before the harness's.
    wrapper: Vec<OsString>,
    /// Whether the user's shell starts in the harness's place.
    is_shell: bool,
    pub warnings: Vec<String>,
    /// What the relay must know of the launch, if the relay started it.
    pub(super) terms: Option<Terms>,
}

impl Process {
    /// Describes a run of the real program with nothing injected and nothing taken away.
    pub fn untouched(invocation: Invocation) -> Self {
        let Invocation { harness, binary, args, .. } = invocation;
        let mut launch = LaunchSpec { user_args: args, ..LaunchSpec::default() };
        launch.set_env("UMBEL_RESOLVED", "1");
        if let Some(path) = &binary.search_path {
            launch.set_env("PATH", path);
        }
        Self {
            harness,
            binary,
            launch,
            removed: Vec::new(),
            locks: Vec::new(),
            sandbox: None,
            wrapper: Vec::new(),
            is_shell: false,
            warnings: Vec::new(),
            terms: None,
        }
    }

    /// Describes a run of the real program with nothing injected, and without the variables of an
    /// enclosing session.
    pub fn vanilla(invocation: Invocation) -> Self {
        Self {
            removed: [&BUNDLE_VARIABLES, session::VARIABLES].concat(),
            ..Self::untouched(invocation)
        }
    }

    /// Fits a build to this invocation: its arguments, variables, losses and sandbox.
    pub fn bundled(
        mut invocation: Invocation,
        prepared: &ReadyBuild,
        paths: &Paths,
    ) -> Result<Self> {
        let (resumes, installed) = (invocation.resumes.clone(), invocation.identify(paths));
        let mut spec = Self::vanilla(invocation);
        if let Some(cause) = spec.harness.sessions_elsewhere(&spec.launch.user_args) {
            spec.launch.lose_bundle(cause, &prepared.recipe);
            prepared.recipe.downgrade_lost_bundle(&mut spec.launch.losses);
            return Ok(spec);
        }
        let (recipe, launch) = (&prepared.recipe, &mut spec.launch);
        let look_for = |sandbox| DeniedPaths::look_for(sandbox, &prepared.project_root, paths);
        let denied = recipe.sandbox.as_ref().map(look_for).transpose()?;
        let own = launch.env.clone();
        spec.warnings
            .extend(recipe.needs.iter().filter(|need| !need.is_met()).map(Need::to_string));
        recipe.env.iter().for_each(|variable| expand(variable, paths, launch));
        launch.args = recipe.args.iter().map(Into::into).collect();
        launch.losses.clone_from(&recipe.losses);
        match (installed.refusal(recipe), installed.version_problem()) {
            (Some(refusal), _) => launch.losses.push(refusal),
            (None, Some(doubt)) => spec.warnings.push(format!("{doubt}; {}", doubt.fix())),
            (None, None) => {}
        }

        let inputs = Inputs::default();
        let session = recipe.sandbox.as_ref().map(|_| SessionDir::new(paths));
        let own_paths = session.as_ref().map(|session| session.paths(paths));
        let setup = Setup {
            paths: own_paths.as_ref().unwrap_or(paths),
            project_root: &prepared.project_root,
            inputs: &inputs,
        };
        let start = LaunchContext {
            setup,
            binary: &spec.binary.path,
            version: installed.version,
            dir: &prepared.dir,
            recipe,
            resumes: resumes.as_deref(),
        };
        launch.check_bypass(spec.harness, recipe);
        spec.harness.launch(&start, launch)?;
        recipe.downgrade_followed_losses(&mut launch.losses);
        if let Some(saved) = outer::snapshot(
            launch.env.keys().filter(|name| !own.contains_key(*name)),
            &prepared.withheld,
        ) {
            launch.set_hidden_env(outer::OUTER, saved, "<your own values>");
        }

        let values = [
            prepared.bundle.clone().into(),
            prepared.dir.clone().into(),
            format!("0.0.0+{}", prepared.hash).into(),
        ];
        spec.set_env(BUNDLE_VARIABLES.into_iter().zip(values));
        spec.set_env([
            (PROJECT_DIR, prepared.project_root.clone().into()),
            (LAUNCH_DIR, paths.cwd.clone().into()),
        ]);
        if let (Some(recipe), Some(denied), Some(session)) = (&recipe.sandbox, denied, session) {
            let (harness, binary) = (spec.harness, &*spec.binary.path);
            let subject = confine::Subject { harness, binary, launch: &spec.launch, prepared };
            spec.plan_to_enter(confine::plan(&subject, recipe, denied, session, paths)?);
        }
        Ok(spec)
    }

    /// Reports whether the harness gets the bundle.
    pub fn has_bundle(&self) -> bool {
        self.launch.env.contains_key(BUNDLE_VARIABLES[0])
    }

    fn plan_to_enter(&mut self, sandbox: Sandbox) {
        for message in &sandbox.unenforced {
            self.launch.lose(Feature::Permissions, Effect::Unenforced, message);
        }
        self.warnings.extend_from_slice(&sandbox.warnings);
        self.set_env(sandbox.variables());
        self.sandbox = Some(sandbox);
    }

    /// Confines this process, if the launch has a sandbox. It can write little after that.
    ///
    /// `errand` is done outside the sandbox, perhaps in another process, before this returns.
    pub(super) fn enter_sandbox(&mut self, errand: impl FnOnce()) -> Result<()> {
        let Some(sandbox) = &self.sandbox else {
            errand();
            return Ok(());
        };
        let value = |name| self.launch.env.get(name).map(|(value, _)| value.clone());
        let of_session = session::VARIABLES.iter().map(|&it| (it, value(it).unwrap_or_default()));
        let entered = sandbox.enter(of_session.collect(), errand)?;
        self.set_env(entered.variables);
        self.wrapper = entered.wrapper;
        Ok(())
    }

    /// Starts the user's shell in place of the harness, with the same variables.
    pub(super) fn become_shell(&mut self, args: Vec<OsString>) {
        self.binary.path = variable("SHELL").unwrap_or_else(|| "/bin/sh".into()).into();
        (self.launch.args, self.launch.user_args) = (Vec::new(), args);
        self.is_shell = true;
    }

    pub(super) fn note_terms(&mut self, prepared: &ReadyBuild, paths: &Paths) {
        self.terms = Some(Terms::of(prepared, &self.launch.args, &paths.cwd));
    }

    /// Reports whether something of the user's keeps umbel's hooks from running.
    pub(super) fn has_lost_hooks(&self) -> bool {
        self.launch.has_lost_hooks
    }

    pub fn losses(&self) -> &[Loss] {
        &self.launch.losses
    }

    pub fn set_env(&mut self, variables: impl IntoIterator<Item = (&'static str, OsString)>) {
        variables.into_iter().for_each(|(name, value)| self.launch.set_env(name, value));
    }

    /// Sets a variable for which a dry run prints `shown`.
    pub(super) fn set_hidden_env(&mut self, name: &str, value: String, shown: &str) {
        self.launch.set_hidden_env(name, value, shown);
    }

    /// Keeps a lease for as long as the harness runs.
    pub(super) fn hold(&mut self, lease: Lease) -> Result<()> {
        self.locks.push(lease.into());
        for lock in &self.locks {
            rustix::io::fcntl_setfd(lock, FdFlags::empty()).map_err(std::io::Error::from)?;
        }
        Ok(())
    }

    /// Writes the private files that the launch names. A dry run writes only in umbel's own directory.
    ///
    /// It gives the errors of the directories that the launch goes on without.
    pub fn write_overlays(&mut self, is_dry_run: bool, paths: &Paths) -> Result<Vec<Error>> {
        let own_paths = self.sandbox.as_ref().map(|sandbox| sandbox.session.paths(paths));
        if is_dry_run && own_paths.is_some() {
            // A dry run writes nothing for a sandbox, since nothing would remove its directory
            // afterwards.
            return Ok(Vec::new());
        }
        let paths = own_paths.as_ref().unwrap_or(paths);
        let mut skipped = Vec::new();
        for overlay in &self.launch.overlays {
            if is_dry_run && !overlay.dir.starts_with(&paths.state) {
                continue;
            }
            match (overlay::sync(self.harness.profile().id, overlay, paths), overlay.optional_by) {
                (Ok(lease), _) => self.locks.extend(lease),
                (Err(error), Some(variable)) if own_paths.is_none() => {
                    self.launch.env.shift_remove(variable);
                    skipped.push(error);
                }
                (Err(error), _) => return Err(error),
            }
        }
        Ok(skipped)
    }

    /// Gives the same program with no bundle, and with the arguments that the user typed.
    pub(super) fn without_bundle(self, args: Vec<OsString>) -> Self {
        Self::vanilla(Invocation {
            harness: self.harness,
            binary: self.binary,
            args,
            resumes: None,
        })
    }

    fn args(&self) -> impl Iterator<Item = &OsString> {
        self.launch.args.iter().chain(&self.launch.user_args)
    }

    /// Describes the process as JSON, for `--dry-run`. It shows only the variables that umbel sets,
    /// and no secret values.
    pub fn describe(&self) -> Value {
        let shown = |(name, (value, shown)): (&String, &(OsString, Option<String>))| {
            (name.clone(), shown.clone().unwrap_or_else(|| value.to_string_lossy().into_owned()))
        };
        let mut described = json!({
            "binary": self.binary.path.to_string_lossy(),
            "args": self.args().map(|arg| arg.to_string_lossy()).collect::<Value>(),
            "env": self.launch.env.iter().map(shown).collect::<Value>(),
        });
        if let Some(sandbox) = &self.sandbox {
            described["sandbox"] = sandbox.describe();
        }
        described
    }

    /// Builds the command that starts the harness.
    fn command(&self) -> Command {
        let args: Vec<_> = self.args().cloned().collect();
        let mut words = self.wrapper.iter().map(AsRef::as_ref).chain([self.binary.path.as_path()]);
        let mut command = Command::new(words.next().unwrap_or(&self.binary.path));
        command.args(words);
        for name in &self.removed {
            command.env_remove(name);
        }
        command.envs(self.launch.env.iter().map(|(name, (value, _))| (name, value)));
        command.envs((!self.is_shell).then(|| self.binary.trail(self.harness.profile(), &args)));
        command.args(args);
        for name in self.sandbox.iter().flat_map(|it| &it.confinement.denied_variables) {
            command.env_remove(name);
        }
        command
    }

    /// Becomes the harness. It returns only if that fails.
    pub fn exec(self) -> Error {
        let mut command = self.command();
        if let Some(note) = &self.launch.input_note {
            match relay::feed::start(self.harness, note) {
                Ok(input) => command.stdin(input),
                Err(error) => return error,
            };
        }
        let cause = command.exec();
        Error::failed(format!("cannot start {}: {cause}", self.binary.path.display()))
    }
}

fn expand(variable: &Variable, paths: &Paths, launch: &mut LaunchSpec) {
    let mut value = launch.expand(&variable.value, &paths.cwd);
    if variable.in_json {
        let quoted = Value::from(value).to_string();
        value = quoted[1..quoted.len() - 1].replace('{', "\\u007b");
    }
    match variable.value.as_literal() {
        Some(_) => launch.set_env(&variable.name, value),
        None => launch.set_hidden_env(&variable.name, value, variable.value.to_string()),
    }
}

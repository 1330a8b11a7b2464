//! Turns a build into the process to start, with everything that it needs on disk. This is the last
//! step of a launch.

use super::followed::Told;
use super::launcher::how_to_launch_plain;
use super::{Invocation, Launcher, Process};
use crate::base::error::{Error, Result};
use crate::base::log::debug;
use crate::build::{Lease, ReadyBuild};
use crate::harness::{Effect, Harness, Profile};
use crate::session::{self, NewSession, Unrecorded};

impl Launcher<'_> {
    /// Fits a build to this invocation. This runs on every launch, warm or not.
    pub(super) fn start(
        &self,
        invocation: Invocation,
        prepared: &ReadyBuild,
        lease: Lease,
    ) -> Result<Process> {
        let paths = self.paths;
        let (harness, resumes) = (invocation.harness, invocation.resumes.clone());
        let profile = harness.profile();
        debug!("bundle `{}` is built in {}", prepared.bundle, prepared.dir.display());
        self.mark_used(harness, prepared);
        let typed_args = invocation.args.clone();
        let mut process = Process::bundled(invocation, prepared, paths)
            .map_err(|error| how_to_launch_plain(error, harness))?;

        self.refuse_unenforced(&process, prepared, profile)?;
        self.show_warnings(&process, prepared, &lease, profile)?;

        // The launch is decided. Only what follows may write anything for the session.
        let recipe = &prepared.recipe;
        let must_hold = !recipe.restrictions.is_empty() || recipe.sandbox.is_some();
        let go_on_without = |what: &str, error: Error| {
            self.frontend.warn(&format_args!("{} starts without {what}: {error}", profile.title));
        };
        match process.write_overlays(self.flags.dry_run, paths) {
            Ok(skipped) => skipped.into_iter().for_each(|it| go_on_without("a private home", it)),
            Err(error) if must_hold || self.flags.shell || resumes.is_some() => {
                return Err(how_to_launch_plain(error, harness));
            }
            Err(error) => {
                go_on_without(&format!("bundle `{}`", prepared.bundle), error);
                return Ok(process.without_bundle(typed_args));
            }
        }
        for dir in recipe.data_dirs.iter().filter(|_| !self.flags.dry_run) {
            crate::base::files::create_private_dir(dir)
                .unwrap_or_else(|error| go_on_without("a plugin's data directory", error));
        }
        let mut session = None;
        let reports = !self.flags.shell && recipe.report && process.has_bundle();
        if self.flags.shell {
            if recipe.sandbox.is_some() && typed_args.is_empty() && !self.flags.dry_run {
                self.frontend.progress("This shell is in the sandbox; `exit` leaves it.");
            }
            process.become_shell(typed_args);
        } else if reports {
            session = self.begin_session(&mut process, prepared, harness, resumes.as_deref());
        }
        if self.flags.is_relayed || self.flags.options.checks_directory {
            process.note_terms(prepared, paths);
        }
        if !self.flags.dry_run {
            process.enter_sandbox(|| {
                session.and_then(Unrecorded::record).inspect(|warning| self.frontend.warn(warning));
                // This comes second, or it could set a damaged database aside without a word.
                if reports {
                    super::usage::start_daily_upkeep(paths);
                }
            })?;
        }
        process.hold(lease)?;
        Ok(process)
    }

    /// Fails if a restriction cannot hold, unless the user has allowed that.
    fn refuse_unenforced(
        &self,
        process: &Process,
        prepared: &ReadyBuild,
        profile: &Profile,
    ) -> Result<()> {
        let unenforced = process.losses().iter().filter(|loss| loss.effect == Effect::Unenforced);
        let unenforced: String = unenforced.map(|loss| format!("\n  {}", loss.message)).collect();
        if !unenforced.is_empty() && !self.flags.allows_unenforced() {
            let message = format!(
                "a restriction of bundle `{}` cannot hold on {}:{unenforced}",
                prepared.bundle, profile.title
            );
            return Err(Error::invalid(message).hint("to launch without it, pass --allow-unenforced to `umbel run`, or set UMBEL_ALLOW_UNENFORCED=1"));
        }
        Ok(())
    }

    /// Shows the warnings. The first time for each build it also waits for the user, since the
    /// harness may clear the screen.
    fn show_warnings(
        &self,
        process: &Process,
        prepared: &ReadyBuild,
        lease: &Lease,
        profile: &Profile,
    ) -> Result<()> {
        let Self { frontend, flags, .. } = *self;
        let losses = process.losses().iter().filter(|loss| !prepared.accepted.covers(loss));
        let (followed, own): (Vec<_>, Vec<_>) =
            losses.partition(|loss| prepared.recipe.is_followed(loss));
        // The user did not ask for each followed item, so losses of those are shown only once.
        let untold = Told::is_due(profile.id, &followed, self.paths);
        let followed = followed.into_iter().filter(|_| untold.is_some());
        let losses = own.into_iter().chain(followed).map(|loss| &loss.message);
        let warnings: Vec<_> =
            prepared.warnings.iter().chain(losses).chain(&process.warnings).collect();
        warnings.iter().for_each(|warning| frontend.warn(warning));
        untold.into_iter().filter(|_| !flags.dry_run).for_each(Told::remember);
        if !warnings.is_empty()
            && !flags.dry_run
            && frontend.is_interactive()
            && lease.is_unacknowledged()
        {
            let program = if flags.shell { "the shell" } else { profile.title };
            frontend.pause(&format!("Press Enter to start {program}, or Ctrl-C to stop."))?;
            lease.acknowledge();
        }

        Ok(())
    }

    /// Gives the process the variables through which it reports, and returns the session to record.
    /// A dry run has none, and a relay records its own.
    fn begin_session(
        &self,
        process: &mut Process,
        prepared: &ReadyBuild,
        harness: &dyn Harness,
        resumes: Option<&str>,
    ) -> Option<Unrecorded> {
        let Self { flags, with, paths, .. } = *self;
        let profile = harness.profile();
        let new = NewSession {
            harness: profile.id,
            provider: profile.provider,
            bundle: Some(&prepared.bundle),
            cwd: &paths.cwd,
            provider_session_id: resumes,
            forward: prepared.forward,
            options: &flags.lasting(with),
            account_variables: harness.records().account_variables(),
        };
        if flags.dry_run {
            process.set_env(session::preview(paths, &new));
            return None;
        }
        if flags.is_relayed {
            process.set_env(session::host_variables(paths, prepared.forward));
            return None;
        }
        let (session, variables) = session::begin(paths, &new);
        process.set_env(variables);
        Some(session)
    }
}

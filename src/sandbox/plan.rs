//! Decides what a session may reach. Each step overrides those before it.

use std::path::{Path, PathBuf};

use super::confinement::{Access, Confinement};
use super::links::{self, links_in};
use super::network::Network;
use super::real_paths::{existing, real_path};
use super::search::{Denied, DeniedPaths};
use super::walk::MAX_LINKED_ENTRIES;
use super::{Mechanism, SessionDir, caches, credentials, git, sockets};
use crate::artifact::{Anchor, Host, SandboxPath};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::paths::{Paths, variable};
use crate::bundle::{PIN_FILE, Project};
use crate::harness::{Footprint, SandboxRecipe};
use crate::overlay::Overlay;

/// All that a sandbox is planned from.
pub struct Request<'a> {
    pub recipe: &'a SandboxRecipe,
    pub paths: &'a Paths,
    pub project_root: &'a Path,
    pub bundle: &'a str,
    /// The id of the harness that is launched.
    pub harness: &'static str,
    pub footprint: Footprint,
    /// The footprint of each other harness.
    pub others: Vec<Footprint>,
    /// Where the harness will look for its model. It is asked only if hosts are limited.
    pub model_urls: &'a dyn Fn() -> Vec<String>,
    /// umbel itself and the harness's binary.
    pub programs: [&'a Path; 2],
    pub overlays: &'a [Overlay],
    /// The directories without which the harness runs no hook, and so no guard.
    pub hook_dirs: &'a [PathBuf],
}

struct Planner<'a> {
    request: &'a Request<'a>,
    confinement: Confinement,
    warnings: Vec<String>,
    home: PathBuf,
}

/// Plans the confinement, and returns it with warnings about what the user may not expect.
pub fn plan(
    request: &Request<'_>,
    denied: DeniedPaths,
    session: &SessionDir,
    mechanism: &Mechanism,
) -> Result<(Confinement, Vec<String>)> {
    let home = real_path(&request.paths.home);
    let mut planner =
        Planner { request, confinement: Confinement::default(), warnings: Vec::new(), home };
    planner.limit_network();
    planner.open_temporary_dirs();
    planner.open_caches(mechanism);
    planner.open_project_and_state();
    planner.protect_what_runs_later();
    planner.hide_credentials_and_sockets();
    planner.apply_allowances();
    planner.apply_denials(denied.wait()?);
    planner.open_own_dirs(session);
    planner.check_project()?;
    let Planner { mut confinement, warnings, .. } = planner;
    confinement.simplify();
    confinement.denied_variables.clone_from(&request.recipe.settings.denied_variables);
    Ok((confinement, warnings))
}

impl Planner<'_> {
    fn limit_network(&mut self) {
        let settings = &self.request.recipe.settings;
        if settings.allowed_domains.is_none() && settings.denied_domains.is_empty() {
            return;
        }
        let mut network = Network {
            allowed: settings.allowed_domains.clone().unwrap_or_default(),
            denied: settings.denied_domains.clone(),
            allows_others: settings.allowed_domains.is_none(),
        };
        let urls = (self.request.model_urls)();
        let hosts: Vec<_> = urls.iter().filter_map(|url| Host::of_url(url)).collect();
        if !settings.has_final_domains {
            for host in &hosts {
                if !network.allowed.iter().any(|entry| entry.covers(host)) {
                    network.allowed.push(host.clone());
                }
            }
        }
        if let Some(host) = hosts.first().filter(|host| !network.permits(host)) {
            self.warnings.push(format!("the sandbox's host lists leave out the model's, {host}"));
        }
        self.confinement.network = Some(network);
    }

    fn open_temporary_dirs(&mut self) {
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
        for dir in usual.into_iter().chain(variable("TMPDIR").map(PathBuf::from)) {
            if let Some(dir) = existing(&dir) {
                self.confinement.temporary.push(dir.clone());
                self.confinement.set(dir, Access::Write);
            }
        }
        // A home or a directory of programs can lie below a temporary directory, as in CI.
        let search_path = variable("PATH").unwrap_or_default();
        let programs = std::env::split_paths(&search_path).filter(|dir| {
            dir.is_absolute()
                && !dir.starts_with(self.request.project_root)
                && self.confinement.access_around(dir).is_writable()
        });
        for dir in programs.chain([self.request.paths.home.clone()]).collect::<Vec<_>>() {
            if let Some(dir) = self.follow(&dir) {
                self.confinement.set(dir, Access::ReadOnly);
            }
        }
    }

    fn open_caches(&mut self, mechanism: &Mechanism) {
        let Request { paths, project_root, .. } = *self.request;
        let can_layer = *mechanism == Mechanism::Namespaces;
        self.confinement.caches = caches::of_project(project_root, paths, can_layer);
        let layered = self.confinement.caches.iter().filter(|cache| cache.is_layered);
        self.confinement.paths.extend(layered.map(|cache| (cache.dir.clone(), Access::Private)));
    }

    fn open_project_and_state(&mut self) {
        let Request { project_root, footprint, paths, .. } = self.request;
        // An agent that is started in the home directory does not get all of it.
        let repository = git::Repository::around(project_root, paths);
        let git_dirs = repository.iter().filter(|it| it.is_confirmed).map(|it| &*it.shared_dir);
        for dir in [*project_root].into_iter().chain(git_dirs).map(real_path) {
            if !self.home.starts_with(&dir) {
                self.confinement.set(dir, Access::Write);
            }
        }
        for dir in &footprint.state {
            self.open_needed(dir);
        }
        for file in footprint.state_files.iter().filter_map(|file| existing(file)) {
            self.confinement.set(file, Access::Write);
        }
    }

    fn protect_what_runs_later(&mut self) {
        let Request { paths, project_root, footprint, others, programs, .. } = self.request;
        let own = [&paths.config, &paths.data, &paths.cache, &paths.state, &paths.umbel_home];
        // In a temporary directory, a session could make one that is missing, and put approvals in it.
        for dir in own.into_iter().filter(|dir| !dir.exists()) {
            let real = real_path(dir);
            let may_be_made = *dir == paths.state || !real.starts_with(project_root);
            if may_be_made
                && self.confinement.access(&real) == Access::Write
                && files::obstacle_to_dir(&real).is_none()
            {
                self.confinement.needed_dirs.push(real.clone());
                self.confinement.forbid_writing(real);
            }
        }
        let mut protected: Vec<PathBuf> = own.into_iter().cloned().collect();
        protected.extend(programs.map(Path::to_owned));
        protected.extend(links_in(&paths.user_bundles()).chain([paths.config_file()]));
        let footprints = || others.iter().chain([footprint]);
        protected.extend(footprints().flat_map(|it| it.settings.iter().cloned()));
        let elsewhere = Some(*project_root).filter(|root| !paths.cwd.starts_with(root));
        for dir in paths.cwd.ancestors().chain(elsewhere) {
            if self.confinement.access(dir).is_writable() {
                let names = footprints().flat_map(|it| it.project_settings).chain(&[PIN_FILE]);
                let bundles = Project::bundles_of(dir);
                protected.extend(names.map(|name| dir.join(name)).chain(links_in(&bundles)));
                protected.push(bundles);
            }
        }
        let repository = git::Repository::around(project_root, paths);
        protected.extend(repository.iter().flat_map(git::Repository::what_runs_later));
        // Comparing the bytes is several times as quick as comparing paths name by name.
        protected.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        protected.dedup_by(|one, other| one.as_os_str() == other.as_os_str());
        for path in protected {
            if let Some(path) = self.follow(&path) {
                self.confinement.forbid_writing(path);
            }
        }
    }

    fn hide_credentials_and_sockets(&mut self) {
        let Request { paths, project_root, footprint, others, recipe, .. } = self.request;
        let logins = others.iter().flat_map(|other| other.logins.iter().cloned());
        let logins = logins.filter(|login| !footprint.logins.contains(login));
        // A variable may also name a file of the project, or a directory that has other uses.
        let is_apart = |store: &PathBuf| {
            let mut in_use = self.confinement.paths.keys().chain([&self.home]);
            let is_projects =
                store.starts_with(project_root) && !self.home.starts_with(project_root);
            !is_projects && !in_use.any(|path| path.starts_with(store))
        };
        // An overlay may hold a copy of another harness's login.
        let stores = credentials::stores(paths).into_iter().chain(logins).chain([paths.private()]);
        let stores = stores.chain(credentials::moved_stores().filter(is_apart).collect::<Vec<_>>());
        let escape_paths =
            others.iter().chain([footprint]).flat_map(|it| it.escape_paths.iter().cloned());
        for store in stores.chain(escape_paths) {
            if let Some(store) = self.follow(&store) {
                self.confinement.set(store, Access::Hidden);
            }
        }
        let has_network = self.confinement.network.is_none();
        for socket in sockets::outside(has_network) {
            if !self.confinement.access(&socket).is_covered() {
                self.confinement.set(socket, Access::Unreachable);
            }
        }
        let allowed = recipe.settings.allow_unix_sockets.iter().map(|path| self.locate(path));
        let allowed = allowed.chain(sockets::lookups(has_network).map(PathBuf::from));
        self.confinement.open_sockets = allowed.filter_map(|it| existing(&it)).collect();
    }

    fn apply_allowances(&mut self) {
        let settings = &self.request.recipe.settings;
        for socket in self.confinement.open_sockets.clone() {
            self.uncover(socket, Access::Unreachable);
        }
        for path in &settings.allow_read {
            if let Ok(path) = self.locate(path).canonicalize() {
                // Only the keys in `~/.ssh` are hidden, so they are below the path that is named.
                self.uncover(path, Access::Hidden);
            }
        }
        for path in &settings.allow_write {
            match self.locate(path).canonicalize() {
                Ok(path) => self.confinement.set(path, Access::Write),
                Err(_) => self.warnings.push(format!(
                    "`{path}` in the sandbox's `allowWrite` does not exist; make it before the launch"
                )),
            }
        }
    }

    /// Takes away the covers of one kind at a path and below it.
    fn uncover(&mut self, path: PathBuf, cover: Access) {
        self.confinement.paths.retain(|at, access| *access != cover || !at.starts_with(&path));
        if self.confinement.access(&path).is_covered() {
            self.confinement.set(path, Access::ReadOnly);
        }
    }

    fn apply_denials(&mut self, denied: Denied) {
        self.confinement.patterns = denied.patterns;
        for (path, access) in denied.paths {
            match (self.follow(&path), access) {
                (None, _) => {}
                (Some(path), Access::ReadOnly) => self.confinement.forbid_writing(path),
                (Some(path), _) => self.confinement.forbid_reading(path),
            }
        }
        denied.unfinished.iter().for_each(|(link, wanted)| self.warn_of_unsearched(link, *wanted));
    }

    /// Warns that a match behind a link may have been missed, unless that would make no difference,
    /// or the user has opened the place by name.
    fn warn_of_unsearched(&mut self, link: &Path, wanted: Access) {
        let real = real_path(link);
        let access = self.confinement.access(&real);
        let mut allowed = self.request.recipe.settings.allow_read.iter();
        if access != wanted
            && !access.is_covered()
            && !allowed.any(|path| real.starts_with(real_path(&self.locate(path))))
        {
            self.warnings.push(format!(
                "the sandbox stops searching {} after {MAX_LINKED_ENTRIES} files, so a denied path \
                 behind that link may be open; `denyRead` closes it, and `allowRead` ends this warning",
                self.request.paths.abbreviate(link)
            ));
        }
    }

    /// Opens the directories that umbel itself needs inside. This comes last, so that no rule
    /// closes them.
    fn open_own_dirs(&mut self, session: &SessionDir) {
        let Request { paths, project_root, recipe, bundle, overlays, .. } = *self.request;
        let dir = real_path(session.path());
        self.confinement.paths.extend(dir.parent().map(|all| (all.to_owned(), Access::Hidden)));
        self.confinement.open_sockets.push(dir.clone());
        self.confinement.set(dir, Access::ReadOnly);
        for overlay in overlays.iter().filter(|overlay| !overlay.mirrors.is_empty()) {
            self.open_needed(&overlay.dir);
        }
        for dir in self.request.hook_dirs {
            self.open_needed(dir);
            // A session that moved it aside could keep the guard from running.
            self.confinement.links.insert(real_path(dir));
        }
        self.open_needed(&caches::private_dir(project_root, paths));
        if recipe.has_scoped_texts {
            self.open_needed(&paths.sent_texts());
        }
        if recipe.has_hooks {
            self.open_needed(&paths.hook_data().join(bundle));
            self.open_needed(&paths.cache.join("prolonged"));
        }
    }

    fn check_project(&mut self) -> Result<()> {
        let paths = self.request.paths;
        let place = paths.abbreviate(&paths.cwd);
        if self.confinement.access(&paths.cwd).is_covered() {
            return Err(Error::invalid(format!("the sandbox would hide {place}, where it starts"))
                .hint(
                    "a denial takes in all that is below it, so name the directories beside it",
                ));
        }
        if self.home.starts_with(&paths.cwd) && !self.confinement.access(&paths.cwd).is_writable() {
            self.warnings.push(format!(
                "{place} is read-only in the sandbox; start in a project to let the agent write"
            ));
        }
        Ok(())
    }

    fn open_needed(&mut self, dir: &Path) {
        let dir = real_path(dir);
        self.confinement.needed_dirs.push(dir.clone());
        self.confinement.set(dir, Access::Write);
    }

    fn locate(&self, path: &SandboxPath) -> PathBuf {
        match path.split() {
            (Anchor::Root, rest) => Path::new("/").join(rest),
            (Anchor::Home, rest) => self.home.join(rest),
            (_, rest) => self.request.project_root.join(rest),
        }
    }

    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        links::follow(path, &mut self.confinement.links)
    }
}

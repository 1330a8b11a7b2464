//! Gathers all that a verb knows of where it runs: the project, the config and the bundles in
//! reach.

use std::cell::OnceCell;
use std::sync::Arc;

use super::own_path;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::inputs::Inputs;
use crate::base::paths::{self, Paths};
use crate::bundle::{
    Bundle, Catalog, LocalPin, Lookup, Manifest, Member, Pin, Project, Resolver, Tier, VANILLA,
};
use crate::harness::{self, Build, Harness, Options, Setup};
use crate::trust::{ApprovalScope, Review};

pub struct Workspace<'a> {
    pub paths: &'a Paths,
    pub inputs: Inputs,
    pub project: Project,
    pub config: Config,
    catalog: OnceCell<Catalog>,
}

impl<'a> Workspace<'a> {
    pub fn open(paths: &'a Paths) -> Result<Self> {
        paths.require_cwd()?;
        let inputs = Inputs::default();
        for name in paths::VARIABLES {
            inputs.variable(name);
        }
        let (project, config) = (Project::find(paths, &inputs), Config::load(paths, &inputs)?);
        Ok(Self { paths, inputs, project, config, catalog: OnceCell::new() })
    }

    pub fn lookup(&self) -> Lookup<'_> {
        Lookup {
            paths: self.paths,
            project: &self.project,
            inputs: &self.inputs,
            open_setup: super::open_setup,
        }
    }

    pub fn setup(&self) -> Setup<'_> {
        Setup { paths: self.paths, project_root: &self.project.root, inputs: &self.inputs }
    }

    pub fn pin(&self) -> Result<Option<Pin>> {
        Pin::read(&self.project.pin, &self.inputs)
    }

    /// Returns the catalog. It is read on first use, because a launch without a bundle needs none.
    pub fn catalog(&self) -> Result<&Catalog> {
        if let Some(catalog) = self.catalog.get() {
            return Ok(catalog);
        }
        let catalog = Catalog::load(self.lookup())?;
        Ok(self.catalog.get_or_init(|| catalog))
    }

    /// Finds the bundle of this name. If the pin names one that does not exist, the error points
    /// there.
    pub fn manifest(&self, name: &str) -> Result<Arc<Manifest>> {
        self.catalog()?.get(name).map_err(|error| match self.pin() {
            Ok(Some(pin))
                if self.catalog().is_ok_and(|catalog| catalog.listing(name).is_none())
                    && pin.candidates.iter().any(|candidate| candidate == name) =>
            {
                error.at(pin.location_of(name))
            }
            _ => error,
        })
    }

    pub fn resolver(&self) -> Result<Resolver<'_>> {
        Ok(Resolver { lookup: self.lookup(), catalog: self.catalog()?, store: None })
    }

    /// Lists the bundles that a launch here stacks, lowest first: the floor, `pinned` unless that
    /// is no bundle, the personal layer, and those of `--with`.
    pub fn stack(&self, pinned: &str, with: &[String]) -> Result<Vec<Member>> {
        let manifest = (pinned != VANILLA).then(|| self.manifest(pinned)).transpose()?;
        self.stack_around(manifest.map(|manifest| Member::pinned(manifest, None)), with)
    }

    /// Does what [`Self::stack`] does, with a pinned bundle that need not be on disk.
    pub fn stack_around(&self, pinned: Option<Member>, with: &[String]) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for name in &self.config.always {
            members.push(self.catalog()?.member(name, Tier::Floor).map_err(|error| {
                let error = error.hint("`always` names bundles of your own, and never a project's");
                Config::location_of_always(self.paths).into_iter().fold(error, Error::at)
            })?);
        }
        members.extend(pinned);
        if let Some(pin) = LocalPin(self.lookup()).read()? {
            for name in &pin.candidates {
                members.push(self.catalog()?.member(name, Tier::Local).map_err(|error| {
                    error.at(pin.location_of(name)).hint("`umbel unpin --local` removes the layer")
                })?);
            }
        }
        for name in with {
            members.push(self.catalog()?.member(name, Tier::With)?);
        }
        Ok(members)
    }

    /// Works out what one bundle needs approved. For a stack, review each of its
    /// [`Bundle::members`].
    pub fn review(&self, bundle: &Bundle) -> Result<Review> {
        let mut review = crate::trust::review(bundle, self.lookup())?;
        if self.config.default_bundle.as_ref() == Some(&bundle.name)
            && review.realm != ApprovalScope::User
            && let Ok(own) = self.catalog()?.member(&bundle.name, Tier::Floor)
        {
            let own = self.resolver()?.resolve_stack(vec![own]).ok();
            review.items.extend(crate::trust::review_of_shadowing(bundle, own.as_ref()));
        }
        Ok(review)
    }

    pub fn compile(
        &self,
        harness: &dyn Harness,
        bundle: &Bundle,
        options: Options,
    ) -> Result<Build> {
        let umbel = own_path()?;
        // Stamp the umbel binary, since another one may compile differently.
        self.inputs.metadata(&umbel);
        harness::compile(harness, bundle, options, &self.config, &umbel, &self.setup())
    }
}

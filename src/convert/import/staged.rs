//! Writes an import aside, so that it can be checked and approved before it is in the pool.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::Found;
use super::pool_form::{self, INSTRUCTIONS};
use super::record::{Record, Refresh, bundle_file, shelves};
use super::secrets::{Secret, Secrets};
use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::paths::Paths;
use crate::build;
use crate::bundle::{Bundle, Lookup, Manifest, Resolver, Scope};
use crate::document::to_yaml;
use crate::launch::Workspace;
use crate::source::Skipped;
use crate::trust::Review;

pub struct Staged {
    pub bundle_path: PathBuf,
    /// The variables that now stand for secrets.
    pub secrets: Vec<Secret>,
    name: String,
    text: String,
    /// The staged files, laid out as the config directory is.
    dir: tempfile::TempDir,
}

impl Staged {
    /// Stages an import under a new name. What cannot be copied is added to the index's `skipped`.
    pub fn new(found: &mut Found, name: &str, workspace: &Workspace<'_>) -> Result<Self> {
        let paths = workspace.paths;
        let bundle_path =
            workspace.catalog()?.path_for_new(&paths.user_bundles(), &Scope::User, name, paths)?;
        let mut places = shelves(name).map(|shelf| paths.config.join(shelf));
        if let Some(taken) = places.find(|place| place.symlink_metadata().is_ok()) {
            return Err(Error::conflict(format!("{} already exists", paths.abbreviate(&taken)))
                .hint("choose another name"));
        }
        Self::at(bundle_path, found, name, paths)
    }

    /// Works out what importing again would change in the bundle `name` and in its part of the
    /// pool.
    pub fn refresh(found: &mut Found, name: &str, paths: &Paths) -> Result<(Self, Refresh)> {
        let staged = Self::at(paths.config.join(bundle_file(name)), found, name, paths)?;
        files::write_atomic(&staged.dir.path().join(bundle_file(name)), &staged.text)?;
        let refresh = Record::of(name, paths).compare(staged.dir.path())?;
        Ok((staged, refresh))
    }

    fn at(bundle_path: PathBuf, found: &mut Found, name: &str, paths: &Paths) -> Result<Self> {
        let mut secrets = Secrets::default();
        for entry in &mut found.index.entries {
            secrets.take_from(&mut entry.located);
        }
        if secrets.take_from_settings(&mut found.settings) {
            let cause = Error::invalid("allow rules that hold a secret");
            found.index.skipped.push(Skipped { path: "permissions".into(), kind: None, cause });
        }
        let (planned, skipped) = pool_form::plan(found, name, &secrets)?;
        found.index.skipped.extend(skipped);

        fs_err::create_dir_all(&paths.config)?;
        let dir = files::staging_dir(&paths.config)?;
        build::write_files(&planned, dir.path())?;
        let text = bundle_text(found, name, paths);
        Ok(Self { bundle_path, secrets: secrets.found, name: name.to_owned(), text, dir })
    }

    /// Resolves the bundle as it will be, and reviews all that it can run.
    pub fn resolve(&self, source: &Path, workspace: &Workspace<'_>) -> Result<(Bundle, Review)> {
        let staged = self.dir.path().to_owned();
        let paths = Paths { config: staged.clone(), umbel_home: staged, ..workspace.paths.clone() };
        let lookup = Lookup { paths: &paths, ..workspace.lookup() };
        // Treat it as a project's bundle, so that it is reviewed whole. Once it is in the pool,
        // nothing is asked again.
        let scope = Scope::Project(source.to_owned());
        let mut manifest = Manifest::parse(&self.bundle_path, scope, &self.text)?;
        // Leave the instructions out: they run nothing, and their files are not in place yet.
        manifest.instructions.clear();
        let manifest = Arc::new(manifest);
        let bundle = Resolver { lookup, ..workspace.resolver()? }.resolve(manifest)?;
        let review = crate::trust::review(&bundle, lookup)?;
        Ok((bundle, review))
    }

    /// Moves the staged files into the pool. The bundle file comes last, and a failure removes what
    /// was moved.
    pub fn commit(&self, source: &Path, paths: &Paths) -> Result<()> {
        let mut moved = Vec::new();
        let mut place_all = || {
            for shelf in shelves(&self.name).filter(|shelf| self.dir.path().join(shelf).exists()) {
                let target = paths.config.join(&shelf);
                fs_err::create_dir_all(target.parent().unwrap_or(&paths.config))?;
                fs_err::rename(self.dir.path().join(shelf), &target)?;
                moved.push(target);
            }
            files::write_atomic(&self.bundle_path, &self.text)
        };
        place_all().or_else(|error| {
            moved.iter().try_for_each(|target| files::remove(target))?;
            Err(error)
        })?;
        Record::of(&self.name, paths).save_from_pool(source)
    }
}

fn bundle_text(found: &Found, name: &str, paths: &Paths) -> String {
    let packed = found.packed.as_ref();
    let origin = || format!("Imported from {}", paths.abbreviate(&found.index.root));
    let description = found.description.clone().or_else(|| packed.is_none().then(origin));
    let mut header = json!({"name": name, "description": description});
    for kind in Kind::ALL {
        let mut leaves: Vec<_> = found.index.of_kind(kind).map(|entry| &entry.leaf).collect();
        // Hooks run in the order of the list.
        leaves.sort_by_key(|leaf| {
            let mut listed = packed.into_iter().flat_map(Manifest::references);
            listed.position(|(of, text)| of == kind && text.ends_with(&format!("/{leaf}")))
        });
        header[kind.plural()] = leaves.iter().map(|leaf| format!("{name}/{leaf}")).collect();
    }
    if found.is_users_own && found.index.of_kind(Kind::Mcp).next().is_some() {
        // Each project's servers have always loaded beside the user's own, so keep that.
        header["mergeMcp"] = true.into();
    }
    let files = found.instructions.entries.iter().map(|entry| &entry.leaf);
    header["instructions"] =
        files.map(|leaf| json!({"file": format!("../{INSTRUCTIONS}/{name}/{leaf}.md")})).collect();
    if let Some(packed) = packed {
        header["instructions"] = json!(packed.instruction_text());
        header["mergeMcp"] = json!(packed.merge_mcp);
        header["isolate"] = json!(packed.isolate);
        header["bridgeHooks"] = json!(packed.bridge_hooks);
    }
    header["settings"] = found.settings.to_json().into();
    if let Value::Object(fields) = &mut header {
        fields.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    }
    format!("---\n{}---\n{}", to_yaml(&header), packed.map_or("", |bundle| &bundle.body))
}

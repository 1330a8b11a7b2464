//! Resolves a manifest, or a stack of them, into a [`Bundle`].

use std::path::PathBuf;
use std::sync::Arc;

use super::anchor::{FileGatherer, read_own};
use super::deps::{Deps, Opener};
use super::gather::Gathered;
use super::{
    Bundle, Catalog, Item, Layer, Lookup, Manifest, Member, Origin, Passage, Project, Tier,
    extends, instructions, naming, pool, references,
};
use crate::artifact::{Artifact, Kind, Located, Rule};
use crate::base::error::Result;
use crate::base::log::debug;
use crate::base::parallel::for_each_file;
use crate::source::{Lock, Store};

/// Holds an artifact that a layer asked for, before it has its final name.
#[derive(Clone)]
pub struct Candidate {
    pub located: Located,
    /// `<source>/<leaf>`.
    pub reference: String,
    /// Two candidates of one kind with the same identity are one artifact, and the later wins.
    pub identity: String,
    /// The canonical directory that its links may not leave. The user's own files have none.
    pub boundary: Option<PathBuf>,
    /// The locked commit of a git dependency, whose files never change.
    pub commit: Option<String>,
    /// Whether it comes from a `harness:` source. Its identity is then its fingerprint.
    pub is_followed: bool,
}

impl Candidate {
    /// Makes a candidate of one of the user's own artifacts.
    pub fn own(located: Located, reference: String) -> Self {
        Self {
            located,
            identity: reference.clone(),
            reference,
            boundary: None,
            commit: None,
            is_followed: false,
        }
    }

    pub fn kind(&self) -> Kind {
        self.located.artifact.kind()
    }

    pub fn source(&self) -> &str {
        super::source_of(&self.reference)
    }
}

pub struct Resolver<'a> {
    pub lookup: Lookup<'a>,
    pub catalog: &'a Catalog,
    /// Where missing checkouts are fetched to. Without it, one that is missing is an error.
    pub store: Option<&'a Store>,
}

impl<'a> Resolver<'a> {
    #[must_use]
    pub fn fetching(self, store: &'a Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Resolves one bundle. Its manifest need not be on disk, but its parents are taken from the
    /// catalog.
    pub fn resolve(&self, manifest: Arc<Manifest>) -> Result<Bundle> {
        self.resolve_with(manifest, None)
    }

    /// Resolves one bundle with `lock`, if given, in place of the lock beside its file.
    pub fn resolve_with(&self, manifest: Arc<Manifest>, lock: Option<&Lock>) -> Result<Bundle> {
        self.assemble(self.gather(Member::pinned(manifest, lock.cloned()))?)
    }

    /// Resolves each bundle as it would be alone, and lays each on those before it.
    pub fn resolve_stack(&self, members: Vec<Member>) -> Result<Bundle> {
        let gathered = members.into_iter().map(|member| self.gather(member));
        let mut gathered = gathered.collect::<Result<Vec<_>>>()?;
        if gathered.len() == 1 {
            return self.assemble(gathered.remove(0));
        }
        let members = gathered.iter().map(|member| self.assemble(member.clone()));
        let members = members.collect::<Result<Vec<_>>>()?;
        let mut stack = Gathered::default();
        gathered.into_iter().for_each(|member| stack.add_above(member));
        let mut bundle = self.assemble(stack)?;
        // The stack goes by the name of its pinned bundle, if it has one.
        let is_pinned = |member: &&Bundle| member.layers.iter().any(|it| it.tier == Tier::Pinned);
        if let Some(pinned) = members.iter().find(is_pinned) {
            (bundle.name, bundle.body) = (pinned.name.clone(), pinned.body.clone());
            bundle.description = pinned.description.clone();
        }
        Ok(Bundle { members, ..bundle })
    }

    fn gather(&self, member: Member) -> Result<Gathered> {
        let Member { manifest, tier, lock } = member;
        let offline = Store::new(self.lookup.paths, |_, _| {});
        let opener = Opener {
            lookup: self.lookup,
            store: self.store.unwrap_or(&offline),
            may_fetch: self.store.is_some(),
            requested: &manifest,
            own_lock: lock.as_ref(),
        };
        let layers = extends::layers(
            Layer::local(manifest.clone(), tier),
            Some(&self.catalog.for_tier(tier)),
            Some(&|layer, alias| opener.bundles(layer, alias)),
        )?;
        layers
            .iter()
            .for_each(|layer| debug!("layer `{}` is {}", layer.name, layer.path.display()));
        let deps = Deps::open(&layers, &opener)?;
        Gathered::of(layers, deps, self.lookup)
    }

    /// Merges the layers' settings, names the artifacts and reads their files.
    fn assemble(&self, gathered: Gathered) -> Result<Bundle> {
        let Gathered { layers, candidates, passages, plugins, warnings, followed } = gathered;
        let mut bundle = Bundle::default();
        let floor = layers.iter().rposition(|layer| layer.tier == Tier::Floor);
        for (index, layer) in layers.iter().enumerate() {
            fold(&mut bundle, layer, self.lookup.project);
            if Some(index) == floor {
                bundle.settings.sandbox.finalise_domains();
            }
        }
        keep_floor_switches(&mut bundle, &layers);
        bundle.layers = layers;
        bundle.follow(followed);
        bundle.warnings.extend(warnings);
        for (_, passage) in passages {
            let is_repeat = |known: &Passage| passage.repeats(known);
            if !passage.text.trim().is_empty() && !bundle.passages.iter().any(is_repeat) {
                bundle.passages.push(passage);
            }
        }
        bundle.instructions = instructions::joined(&bundle.passages);
        let mut candidates: Vec<_> =
            candidates.into_values().map(|(layer, candidate)| (layer.name, candidate)).collect();
        super::followed::drop_replaced_servers(&mut candidates);
        let names = naming::assign(&candidates);
        let mut anchorer = FileGatherer::new(self.lookup.inputs, &candidates, &names);
        let inputs = self.lookup.inputs;
        let trees = for_each_file(&candidates, |(_, candidate)| read_own(candidate, inputs));
        for (((layer, candidate), name), own) in candidates.iter().zip(&names).zip(trees) {
            let mut origin = origin(layer, candidate);
            let Some((artifact, payload)) = bundle.anchor(&mut anchorer, candidate, name, own)?
            else {
                continue;
            };
            if payload.programs.is_some() {
                // Its plugin's programs go on PATH, so its prose needs approval along with them.
                let prose = candidate.located.artifact.prose().unwrap_or_default();
                origin.runnable.get_or_insert_with(|| format!("---\n---\n{prose}"));
            }
            let name = name.clone();
            match artifact {
                Artifact::Skill(artifact) => {
                    bundle.skills.push(Item { name, artifact, origin, payload })
                }
                Artifact::Agent(artifact) => {
                    bundle.agents.push(Item { name, artifact, origin, payload })
                }
                Artifact::Hook(artifact) => {
                    bundle.hooks.push(Item { name, artifact, origin, payload })
                }
                Artifact::Mcp(artifact) => {
                    bundle.mcps.push(Item { name, artifact, origin, payload })
                }
                Artifact::Lsp(artifact) => {
                    bundle.lsp_servers.push(Item { name, artifact, origin, payload })
                }
                Artifact::Style(artifact) => {
                    bundle.output_styles.push(Item { name, artifact, origin, payload })
                }
                Artifact::Command(artifact) => {
                    bundle.commands.push(Item { name, artifact, origin, payload })
                }
            }
        }
        bundle.warnings.extend(anchorer.warnings);
        bundle.warnings.extend(references::gaps(&candidates, self.lookup));
        bundle.warnings.extend(references::unresolved(&bundle, plugins));
        naming::follow_renames(&mut bundle);
        let mut seen = std::collections::HashSet::new();
        bundle.warnings.retain(|warning| seen.insert(warning.clone()));
        Ok(bundle)
    }

    /// Lists every reference that the pool can satisfy, for pickers.
    pub fn pool_references(&self, kind: Kind) -> Result<Vec<String>> {
        pool::references(kind, self.lookup)
    }
}

/// Lays one layer's own fields on those of the layers before it.
fn fold(bundle: &mut Bundle, layer: &Layer, project: &Project) {
    (bundle.name, bundle.body) = (layer.manifest.name.clone(), layer.body.clone());
    bundle.description = layer.description.clone().or(bundle.description.take());
    bundle.merge_mcp = layer.merge_mcp.or(bundle.merge_mcp);
    bundle.isolate = layer.isolate.or(bundle.isolate);
    bundle.bridge_hooks = layer.bridge_hooks.or(bundle.bridge_hooks);
    bundle.warnings.extend(layer.warnings.iter().cloned());

    let mut settings = layer.settings.clone();
    let (own, merged) = (&mut settings.permissions, &mut bundle.settings.permissions);
    for rule in own.allow.drain(..).map(|rule| placed(rule, layer, project)) {
        if !merged.allow.iter().any(|known| *known == rule && known.root() == rule.root()) {
            merged.allow.push(rule);
        }
    }
    // Equal restrictions of two files both stay, since each file's exceptions narrow only its own.
    merged.ask.extend(own.ask.drain(..).map(|rule| placed(rule, layer, project)));
    merged.deny.extend(own.deny.drain(..).map(|rule| placed(rule, layer, project)));
    bundle.settings.extend(settings);
}

/// Records in a rule's origin which layer it is from, and where its `/path` starts if that is not
/// the launch's project.
fn placed(mut rule: Rule, layer: &Layer, project: &Project) -> Rule {
    let specifier = rule.specifier.as_deref().unwrap_or_default().trim_start_matches('!');
    let is_rooted = specifier.starts_with('/') && !specifier.starts_with("//");
    let root = Some(layer.root(project)).filter(|root| is_rooted && *root != project.root);
    if let Some(origin) = &mut rule.origin {
        origin.layer = Some(layer.name.clone());
        origin.root = root.map(|root| root.display().to_string());
    }
    rule
}

impl Rule {
    /// Returns where the rule's `/path` starts, if that is not the launch's project.
    pub fn root(&self) -> Option<&str> {
        self.origin.as_ref()?.root.as_deref()
    }
}

/// Turns `bridgeHooks` and `isolate` back on if the floor sets them, so that no later layer can
/// switch them off.
fn keep_floor_switches(bundle: &mut Bundle, layers: &[Layer]) {
    let floor = || layers.iter().rev().filter(|layer| layer.tier == Tier::Floor);
    if floor().find_map(|layer| layer.bridge_hooks) == Some(true) {
        bundle.bridge_hooks = Some(true);
    }
    if floor().find_map(|layer| layer.isolate) == Some(true) {
        bundle.isolate = Some(true);
    }
}

fn origin(layer: &str, candidate: &Candidate) -> Origin {
    let located = &candidate.located;
    let runnable = match &located.artifact {
        Artifact::Skill(prompt) | Artifact::Command(prompt) => {
            prompt.can_run().then(|| prompt.render(&located.name))
        }
        Artifact::Agent(_) | Artifact::Style(_) => None,
        Artifact::Hook(hook) => Some(crate::document::pretty_json(
            &serde_json::json!({"event": hook.event, "matcher": hook.matcher, "handler": hook.handler_json()}),
        )),
        Artifact::Mcp(server) | Artifact::Lsp(server) => {
            Some(crate::document::pretty_json(&server.to_json()))
        }
    };
    Origin {
        kind: candidate.kind(),
        reference: candidate.reference.clone(),
        layer: layer.to_owned(),
        file: located.file.clone(),
        commit: candidate.commit.clone(),
        written_name: located.name.clone(),
        plugin: located.plugin.as_ref().map(|plugin| plugin.name.clone()),
        summary: located.artifact.summary(),
        runnable,
        followed: candidate.is_followed.then(|| candidate.identity.clone()),
    }
}

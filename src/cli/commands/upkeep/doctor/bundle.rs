//! Checks whether the bundles that a launch here may use would launch.

use std::path::Path;
use std::sync::Arc;

use super::Findings;
use crate::artifact::{PLUGIN_ROOT, Transport};
use crate::base::error::{Error, Result};
use crate::build;
use crate::bundle::{self, Bundle, Draft, Manifest, Member, VANILLA};
use crate::cli::commands::bundles::show;
use crate::cli::ui::{output, progress};
use crate::harness::{Build, Content, Effect, Harness, Options};
use crate::launch::{self, Workspace};
use crate::trust::Trust;

pub fn check(
    installed: &[&'static dyn Harness],
    workspace: &Workspace<'_>,
    findings: &mut Findings,
) {
    let names = names_in_use(workspace, findings);
    let pinned = names.iter().filter(|name| *name != VANILLA);
    let pinned = pinned.filter_map(|name| findings.require("bundle", workspace.manifest(name)));
    let mut members: Vec<_> = pinned.map(|manifest| Member::pinned(manifest, None)).collect();
    let own_layers = findings.require("bundle", workspace.stack_around(None, &[]));
    members.extend(own_layers.unwrap_or_default());
    for member in members {
        let Some(bundle) = resolve(member, workspace, findings) else { continue };
        let name = &bundle.name;
        findings.ok(
            "bundle",
            format!("`{name}` has {}", output::counted(bundle.items().count(), "artifact")),
        );
        bundle.warnings.iter().for_each(|warning| findings.warn("bundle", Error::failed(warning)));
        let approved = check_trust(&bundle, workspace);
        findings.require("trust", approved);
        check_needs(&bundle, findings);
        for harness in installed {
            let compiled = workspace.compile(*harness, &bundle, Options::default());
            if let Some(compiled) = findings.require("bundle", compiled) {
                check_servers(&bundle, &compiled, workspace, findings);
                check_build(&bundle, *harness, &compiled, workspace, findings);
            }
        }
    }
    let listings = workspace.catalog().into_iter().flat_map(|catalog| &catalog.listings);
    for problem in listings.filter_map(|listing| listing.manifest.clone().err()) {
        findings.warn("bundle", problem);
    }
}

fn names_in_use(workspace: &Workspace<'_>, findings: &mut Findings) -> Vec<String> {
    let pin = findings.require("pin", workspace.pin()).flatten();
    let (names, chooser) =
        match (launch::requested_bundle(None), pin, &workspace.config.default_bundle) {
            (Some(name), ..) => (vec![name], "UMBEL_BUNDLE".to_owned()),
            (None, Some(pin), _) => (pin.candidates, workspace.paths.abbreviate(&pin.path)),
            (None, None, Some(name)) => (vec![name.clone()], "`default-bundle`".to_owned()),
            (None, None, None) => {
                let problem =
                    Error::failed("this project has no pin, and there is no `default-bundle`");
                findings.warn("pin", problem.hint("run `umbel apply NAME` or `umbel setup`"));
                return Vec::new();
            }
        };
    findings.ok("pin", format!("{chooser} names {}", names.join(", ")));
    names
}

fn resolve(member: Member, workspace: &Workspace<'_>, findings: &mut Findings) -> Option<Bundle> {
    let manifest = &member.manifest;
    let layers = workspace.catalog().and_then(|catalog| catalog.layers(manifest.clone()));
    let layers = findings.require("bundle", layers)?;
    findings
        .require("lock", Draft::open(manifest.clone()).and_then(|draft| draft.refuse_drift()))?;
    let mut is_fetched = true;
    for layer in &layers {
        let checked = check_checkouts(layer, workspace, findings);
        is_fetched &= findings.require("store", checked)?;
    }
    let resolved = workspace.resolver().and_then(|resolver| resolver.resolve_stack(vec![member]));
    is_fetched.then(|| findings.require("bundle", resolved))?
}

/// Says whether all that the lock names is in the store.
fn check_checkouts(
    layer: &Arc<Manifest>,
    workspace: &Workspace<'_>,
    findings: &mut Findings,
) -> Result<bool> {
    let store = progress::store(workspace.paths);
    let lock = bundle::read_lock(layer, &workspace.inputs)?.unwrap_or_default();
    let mut is_fetched = true;
    for (alias, locked) in lock.deps.iter().filter(|(alias, _)| layer.deps.contains_key(*alias)) {
        let (repository, name) = (bundle::locked_repository(locked)?, &layer.name);
        if store.has(&repository, locked, &workspace.inputs) {
            store.verify(&repository, locked)?;
            findings
                .ok("store", format!("`{alias}` at {} matches its lock", locked.commit.short()));
        } else {
            is_fetched = false;
            let problem = format!("`{alias}` is not fetched yet, so `{name}` cannot be checked");
            let fix = format!("run `umbel install --frozen {name}`");
            findings.warn("store", Error::failed(problem).hint(fix));
        }
    }
    Ok(is_fetched)
}

fn check_trust(bundle: &Bundle, workspace: &Workspace<'_>) -> Result<()> {
    let review = workspace.review(bundle)?;
    let pending = Trust::load(&review.realm, workspace.paths, &workspace.inputs)?.pending(&review);
    if pending.is_empty() {
        return Ok(());
    }
    let labels: Vec<_> = pending.iter().map(|item| item.label.as_str()).collect();
    let name = &bundle.name;
    Err(Error::failed(format!(
        "`{name}` would run what you have not approved: {}",
        labels.join(", ")
    ))
    .hint(format!("review it with `umbel trust {name}`")))
}

fn check_needs(bundle: &Bundle, findings: &mut Findings) {
    for need in bundle.needs().iter().filter(|need| !need.is_met()) {
        let fix = format!("export {0}, or give it a default: ${{{0}:-VALUE}}", need.variable);
        findings.fail("variable", Error::failed(need.to_string()).hint(fix));
    }
}

fn check_servers(
    bundle: &Bundle,
    compiled: &Build,
    workspace: &Workspace<'_>,
    findings: &mut Findings,
) {
    for server in &bundle.mcps {
        let Transport::Stdio { command, .. } = &server.artifact.transport else { continue };
        let program = command.expand(|name| match name {
            PLUGIN_ROOT => Some(compiled.dir.to_string_lossy().into_owned()),
            "CLAUDE_PROJECT_DIR" => Some(workspace.paths.cwd.to_string_lossy().into_owned()),
            _ => std::env::var(name).ok(),
        });
        let is_there = match Path::new(&program).strip_prefix(&compiled.dir) {
            Ok(own) => matches!(
                compiled.plan.files.0.get(own),
                Some(Content::Copy(file)) if file.mode & 0o111 != 0
            ),
            Err(_) => launch::find_program(&program, workspace.paths).is_some(),
        };
        if !is_there {
            let file = workspace.paths.abbreviate(&server.origin.file);
            let problem = format!(
                "MCP server `{}` needs `{command}`, which is missing or not executable",
                server.name
            );
            let fix = format!("install it, or correct `command` in {file}");
            findings.fail("server", Error::failed(problem).hint(fix));
        }
    }
}

fn check_build(
    bundle: &Bundle,
    harness: &'static dyn Harness,
    compiled: &Build,
    workspace: &Workspace<'_>,
    findings: &mut Findings,
) {
    let (name, id) = (&bundle.name, harness.profile().id);
    // The installed version and the user's settings may lose more than the build does.
    let forecast =
        findings.require("bundle", workspace.forecast(harness, bundle, Options::default()));
    for loss in forecast.iter().flat_map(|(_, recipe)| &recipe.losses) {
        findings.warn("loss", Error::failed(format!("`{name}` on {id}: {}", show::describe(loss))));
        if loss.effect == Effect::Unenforced {
            findings.refused.insert(format!("`{name}` on {id}"));
        }
    }
    if let [first, rest @ ..] = &build::damage(compiled)[..] {
        let others = match rest.len() {
            0 => String::new(),
            count => format!(", with {}", output::counted(count, "other file")),
        };
        let problem =
            format!("{} is changed or missing{others}", workspace.paths.abbreviate(first));
        let fix = format!("run `umbel build {name} --harness {id} --no-cache`");
        findings.fail("build", Error::failed(problem).hint(fix));
    }
}

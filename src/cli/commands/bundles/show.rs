//! Implements `umbel show`, which describes a resolved bundle.

use serde::Serialize;
use serde_json::json;

use crate::artifact::Kind;
use crate::base::error::Result;
use crate::base::paths::Paths;
use crate::bundle::{Bundle, Trigger};
use crate::cli::guesses;
use crate::cli::ui::{bundles, layers, output};
use crate::document::to_yaml;
use crate::harness::{Ambient, Effect, Feature, Fitted, Harness, Level, Loss, Options};
use crate::launch::Workspace;

/// Estimates the length of a token, by a rule of thumb for English prose.
const CHARS_PER_TOKEN: usize = 4;

/// Show what a bundle holds, where it comes from, and its cost
///
/// It also lists what one harness would lose of the bundle, and what that harness loads beside it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbel show review --harness opencode")]
pub struct Args {
    /// The bundle [default: the pinned one]
    #[arg(add = bundles::name_completer())]
    name: Option<String>,
    #[command(flatten)]
    harness: bundles::HarnessFlag,
    #[command(flatten)]
    layers: bundles::WithFlag,
    #[command(flatten)]
    options: Options,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Source<'a> {
    kind: Kind,
    name: &'a str,
    #[serde(rename = "ref")]
    reference: &'a str,
    layer: &'a str,
    source: &'a str,
    commit: Option<&'a str>,
    path: String,
}

#[derive(Serialize)]
struct Cost {
    name: String,
    tokens: usize,
}

/// Compares the bundle's servers with those that the harness would load by itself.
#[derive(Serialize)]
struct Servers {
    added: Vec<String>,
    shared: Vec<String>,
    hidden: Vec<String>,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    let name = bundles::named_or_stacked(&workspace, args.name)?;
    let stack = bundles::stack(&workspace, &name, &args.layers.with)
        .map_err(|error| guesses::session_for_bundle(error, &name, paths))?;
    let bundle = workspace.resolver()?.resolve_stack(stack)?;
    let (harness, recipe) = workspace.forecast(args.harness.chosen()?, &bundle, args.options)?;
    let bundle = Fitted::new(harness, &bundle, recipe.isolate, &workspace.setup())?.bundle;
    let native = harness.inspect(&workspace.setup());
    let ambient = native.loaded_beside(&bundle, recipe.isolate);
    let servers = servers(&bundle, &ambient, &native.loaded_beside(&Bundle::default(), false));
    let (sources, costs) = (sources(&bundle), costs(&bundle, harness));
    let warnings = [bundle.warnings.clone(), namesakes(&bundle, &ambient, paths)].concat();
    let profile = harness.profile();
    let (grade, hides) = if recipe.isolate { profile.isolation } else { profile.suppression };
    let total: usize = costs.iter().map(|cost| cost.tokens).sum();
    if args.json {
        output::json(&json!({
            "name": bundle.name,
            "harness": profile.id,
            "layers": layers::layers_json(&bundle),
            "manifest": bundle.to_json(),
            "sources": sources,
            "rules": layers::rules_json(&bundle),
            "instructions": layers::instructions_json(&bundle),
            "mcp": servers,
            "losses": recipe.losses,
            "restrictions": recipe.restrictions,
            "ambient": ambient.iter().map(|item| json!({"kind": item.kind, "name": item.name, "path": item.path.to_string_lossy()})).collect::<Vec<_>>(),
            "suppression": {"grade": grade, "note": hides},
            "tokens": {"total": total, "items": costs},
            "warnings": warnings,
        }));
        return Ok(());
    }

    let title = profile.title;
    output::styled(output::BOLD, "## manifest");
    let mut manifest = serde_json::Value::from(bundle.to_json());
    manifest.sort_all_objects();
    output::line(to_yaml(&manifest).trim_end());
    layers::print(&bundle, paths);
    let rows = sources.iter().map(|source| {
        let from = source.commit.map_or_else(
            || paths.abbreviate(source.path.as_ref()),
            |commit| format!("commit {commit:.12}"),
        );
        vec![
            source.kind.to_string(),
            source.name.to_owned(),
            source.reference.to_owned(),
            source.layer.to_owned(),
            from,
        ]
    });
    if sources.is_empty() {
        lines("sources", vec!["no skills, agents, hooks, servers or commands".to_owned()]);
    } else {
        table("sources", &["KIND", "NAME", "REF", "LAYER", "FROM"], rows.collect());
    }
    let groups =
        [("added", &servers.added), ("shared", &servers.shared), ("hidden", &servers.hidden)];
    let groups = groups.iter().filter(|(_, names)| !names.is_empty());
    lines("mcp", groups.map(|(label, names)| format!("{label}: {}", names.join(", "))).collect());
    let rows = recipe.restrictions.iter().map(|one| {
        let origin = one.origin.as_ref().map(|origin| paths.abbreviate_origin(origin));
        vec![one.subject.clone(), one.enforcement.word().to_owned(), origin.unwrap_or_default()]
    });
    table(&format!("restrictions on {title}"), &["RULE", "HELD BY", "FROM"], rows.collect());
    lines(&format!("losses on {title}"), recipe.losses.iter().map(describe).collect());
    let rows = ambient.iter().map(|item| {
        vec![
            item.kind.map_or_else(|| "config".to_owned(), |kind| kind.to_string()),
            item.name.clone(),
            paths.abbreviate(&item.path),
        ]
    });
    table(
        &format!("ambient config that {title} still loads"),
        &["KIND", "NAME", "FROM"],
        rows.collect(),
    );
    let lead = if recipe.isolate { "Isolation" } else { "Without isolation," };
    output::styled(output::DIM, output::wrapped(&format!("{lead} {hides}."), 0));
    let rows = costs.iter().map(|cost| vec![format!("{:>6}", cost.tokens), cost.name.clone()]);
    table(
        &format!("tokens added to every prompt: about {total}"),
        &["TOKENS", "FROM"],
        rows.collect(),
    );
    if !bundle.mcps.is_empty() {
        output::line("Each server's tool list comes on top; only the running server knows it.");
    }
    if !warnings.is_empty() {
        lines("warnings", warnings);
    }
    Ok(())
}

pub fn describe(loss: &Loss) -> String {
    match loss.effect {
        Effect::Unenforced => format!("refuses the launch: {}", loss.message),
        Effect::Dropped | Effect::Weakened => loss.message.clone(),
    }
}

fn lines(heading: &str, lines: Vec<String>) {
    output::styled(output::BOLD, format!("\n## {heading}"));
    output::line(if lines.is_empty() { "none".to_owned() } else { lines.join("\n") });
}

fn table(heading: &str, header: &[&str], rows: Vec<Vec<String>>) {
    if rows.is_empty() {
        return lines(heading, Vec::new());
    }
    output::styled(output::BOLD, format!("\n## {heading}"));
    output::table(header, rows);
}

fn sources(bundle: &Bundle) -> Vec<Source<'_>> {
    let sources = bundle.items().map(|(name, origin, _)| Source {
        kind: origin.kind,
        name,
        reference: &origin.reference,
        layer: &origin.layer,
        source: origin.reference.split('/').next().unwrap_or_default(),
        commit: origin.commit.as_deref(),
        path: origin.file.to_string_lossy().into_owned(),
    });
    sources.collect()
}

/// Estimates what the bundle adds to every prompt. Of a skill, agent or command, only the name and
/// description are in every prompt.
fn costs(bundle: &Bundle, harness: &dyn Harness) -> Vec<Cost> {
    let is_carried = |feature| {
        matches!(harness.profile().support(feature).0, Level::Supported | Level::BestEffort)
    };
    let listed = bundle.items().filter(|(_, origin, _)| match origin.kind {
        Kind::Skill => is_carried(Feature::Skills),
        Kind::Agent => is_carried(Feature::Agents),
        Kind::Command => is_carried(Feature::Commands),
        Kind::Hook | Kind::Mcp | Kind::Lsp | Kind::Style => false,
    });
    let listed = listed.map(|(name, origin, _)| {
        (format!("{} {name}", origin.kind), name.len() + origin.summary.chars().count())
    });
    let always = bundle.passages.iter().filter(|it| it.trigger == Trigger::Always);
    let chars = always.map(|it| it.text.chars().count()).reduce(|all, next| all + next);
    let instructions = chars.map(|chars| ("instructions".to_owned(), chars));
    let mut costs: Vec<_> = listed
        .chain(instructions)
        .map(|(name, chars)| Cost { name, tokens: chars.div_ceil(CHARS_PER_TOKEN) })
        .collect();
    costs.sort_by_key(|cost| std::cmp::Reverse(cost.tokens));
    costs
}

fn servers(bundle: &Bundle, ambient: &[Ambient], without_bundle: &[Ambient]) -> Servers {
    let names = |found: &[Ambient]| -> Vec<String> {
        found
            .iter()
            .filter(|item| item.kind == Some(Kind::Mcp))
            .map(|item| item.name.clone())
            .collect()
    };
    let (loaded, own) = (names(ambient), names(without_bundle));
    let (shared, added): (Vec<_>, _) =
        bundle.mcps.iter().map(|item| item.name.clone()).partition(|name| own.contains(name));
    let hidden =
        own.into_iter().filter(|name| !loaded.contains(name) && !shared.contains(name)).collect();
    Servers { added, shared, hidden }
}

fn namesakes(bundle: &Bundle, ambient: &[Ambient], paths: &Paths) -> Vec<String> {
    let twins = ambient.iter().filter(|item| {
        bundle.items().any(|(name, origin, _)| {
            Some(origin.kind) == item.kind && name == item.name && origin.kind != Kind::Mcp
        })
    });
    twins
        .map(|item| {
            format!(
                "`{}` is also the name of {}, which may be used in its place",
                item.name,
                paths.abbreviate(&item.path)
            )
        })
        .collect()
}

//! Exports a bundle to a project for Claude Code, as `.claude/` and `.mcp.json`. Claude Code's own
//! rules hold every restriction.

use serde_json::{Map, Value, json};

use super::{ClaudeCode, PROFILE, exceptions, mistyped, render, rules};
use crate::bundle::Bundle;
use crate::harness::Feature::*;
use crate::harness::kit::plugin;
use crate::harness::kit::project::{hooks, instructions, prompts, servers};
use crate::harness::{
    Effect, Enforcement, ExportProfile, Exporter, Losses, ProjectPlan, ProjectTarget, ProjectView,
    Slot,
};
use crate::policy::{Clause, Policy, ToolList};

pub const EXPORT: ExportProfile = ExportProfile {
    id: PROFILE.id,
    title: PROFILE.title,
    carries: &[
        Skills,
        Agents,
        Hooks,
        Mcps,
        Commands,
        OutputStyles,
        Instructions,
        Model,
        Env,
        Permissions,
        StatusLine,
        OutputStyle,
    ],
    skill_dirs: &[".claude/skills"],
    knows_skill_dir: true,
    path_rules: Some((".claude/rules", ".md")),
    forbids_bypass: true,
    misses: "what runs inside `sh -c` or a script",
    caveat: Some(
        "its rules and hooks load only when it is started at the project's root, and \
         every value in .claude/settings.json is valid; \
         on its screen, it asks for the folder's trust first, and about each server",
    ),
    cloud_setup: None,
};

pub(super) const SETTINGS: &str = hooks::SHARED_FILE;
/// Names the file for instructions that are meant for Claude Code alone. Of the two places for a
/// project's instructions, this is the one that no other harness reads.
const PRIVATE_INSTRUCTIONS: &str = ".claude/CLAUDE.md";
const INSTRUCTIONS: [&str; 2] = ["CLAUDE.md", PRIVATE_INSTRUCTIONS];

impl Exporter for ClaudeCode {
    fn profile(&self) -> &'static ExportProfile {
        &EXPORT
    }

    fn enforce(&self, _: &Clause, _: &Bundle, project: &ProjectView<'_>) -> Enforcement {
        by_settings(project)
    }

    fn enforce_no_bypass(&self, project: &ProjectView<'_>) -> Enforcement {
        by_settings(project)
    }

    fn enforce_tool_list(&self, _: &ToolList, _: &ProjectView<'_>) -> Enforcement {
        Enforcement::Native
    }

    fn render(&self, bundle: &Bundle, target: &ProjectTarget<'_>) -> ProjectPlan {
        let mut plan = ProjectPlan::default();
        let bundle = &render::fit(bundle, &target.on(&ClaudeCode), &mut plan.plan);
        for item in &bundle.agents {
            let text = plugin::render_agent_without(&[], &item.name, &item.artifact);
            plan.plan.files.text(format!(".claude/agents/{}.md", item.name), text);
        }
        for item in &bundle.output_styles {
            let text = item.artifact.render(&item.name);
            plan.plan.files.text(format!(".claude/output-styles/{}.md", item.name), text);
        }
        prompts::add_shared_commands(bundle, &mut plan);
        servers::add_shared(bundle, &mut plan);
        add_instructions(bundle, &target.project, &mut plan);
        add_settings(bundle, &mut plan);
        add_rules(target.policy, &target.project, &mut plan);
        for item in &bundle.hooks {
            hooks::add(&mut plan, SETTINGS, &hooks::portable(&item.artifact, bundle, true));
        }
        mistyped::refuse(target, &mut plan);
        plan
    }
}

fn by_settings(project: &ProjectView<'_>) -> Enforcement {
    project.unreadable(SETTINGS, true).unwrap_or(Enforcement::Native)
}

/// Adds the bundle's instructions to the plan, in a file that hides no others. Claude Code reads
/// `AGENTS.md` only where there is no `CLAUDE.md`, so a new one would hide the people's own text
/// there. Without such text, a `CLAUDE.md` is safer: one user's `CLAUDE.local.md` would hide
/// `AGENTS.md` too.
fn add_instructions(bundle: &Bundle, project: &ProjectView<'_>, plan: &mut ProjectPlan) {
    let shared = instructions::SHARED_FILE;
    let own: Vec<_> = INSTRUCTIONS.iter().filter_map(|file| project.own_text(file)).collect();
    let is_import = |word: &str| {
        word.strip_prefix('@').is_some_and(|path| path.trim_start_matches(['.', '/']) == shared)
    };
    let real = |file: &str| project.setup.project_root.join(file).canonicalize().ok();
    let is_linked = INSTRUCTIONS.iter().any(|it| real(it).is_some() && real(it) == real(shared));
    let relies_on_shared = own.is_empty() && project.own_text(shared).is_some();
    if relies_on_shared || is_linked || own.iter().any(|it| it.split_whitespace().any(is_import)) {
        instructions::add_shared_block(bundle, project, plan);
    } else {
        instructions::add_block(PRIVATE_INSTRUCTIONS, &INSTRUCTIONS, false, bundle, project, plan);
    }
    let header = |globs: &_| vec![("paths", json!(globs))];
    instructions::add_path_rules(&EXPORT, header, bundle, project, plan);
}

fn add_settings(bundle: &Bundle, plan: &mut ProjectPlan) {
    let mut settings = bundle.settings.clone();
    settings.output_style = plugin::own_style(bundle).map(Into::into).or(settings.output_style);
    for (key, value) in settings.to_json() {
        if ["model", "statusLine", "outputStyle"].contains(&key.as_str()) {
            plan.set(SETTINGS, &[&key], value);
        }
    }
    let mut referring = Vec::new();
    for (name, value) in &settings.env {
        match value.as_literal() {
            Some(text) => plan.set(SETTINGS, &["env", name], text.into()),
            None => referring.push(name),
        }
    }
    let cause = "Claude Code's settings cannot refer to a variable, so these are left out";
    plan.lose_each(Env, Effect::Dropped, cause, referring);
}

fn add_rules(policy: &Policy, project: &ProjectView<'_>, plan: &mut ProjectPlan) {
    let (mut permissions, rooted): (Map<_, _>, _) = rules::native(policy);
    for rule in rooted {
        // In a project's settings, `/` starts at that project.
        let list = permissions.entry(rules::list_name(rule.action)).or_insert(json!([]));
        list.as_array_mut().into_iter().for_each(|list| {
            list.push(format!("{}(/{})", rule.tool, rule.glob).into());
        });
    }
    exceptions::refuse_narrowed(&permissions, project, plan);
    for (key, value) in permissions {
        let Value::Array(items) = value else {
            plan.set(SETTINGS, &["permissions", &key], value);
            continue;
        };
        // An exception narrows every rule before it. The bundle's go first, so that they narrow
        // none of the project's, and its other rules last, so that the project's narrow none.
        let first = exceptions::leading(&items);
        for (index, item) in items.into_iter().enumerate() {
            let slot = if index < first { Slot::FirstItem } else { Slot::Item };
            plan.put(slot, SETTINGS, &["permissions", &key], item);
        }
    }
}

//! Exports a bundle to a project for Copilot. Copilot reads most of Claude Code's files, so
//! `.github/` gets only what those cannot say. A project has no rules for it, and so every
//! restriction needs the guard.

use serde_json::json;

use super::{Copilot, PROFILE, agents, render, rules};
use crate::adapters::{claude_code, cursor};
use crate::artifact::{Agent, COMMON_EVENTS, Hook, Transport};
use crate::bundle::{Bundle, Item};
use crate::harness::Feature::*;
use crate::harness::kit::layout::Layout;
use crate::harness::kit::project::{self, hooks, instructions, prompts, servers};
use crate::harness::kit::{ignored, plugin};
use crate::harness::{
    Dispatch, Effect, Enforcement, ExportProfile, Exporter, GUARD_EVENT, Losses, ProjectPlan,
    ProjectTarget, ProjectView,
};
use crate::policy::{Clause, ToolList};

const EXPORT: ExportProfile = ExportProfile {
    id: PROFILE.id,
    title: PROFILE.title,
    carries: &[Skills, Agents, Hooks, Mcps, Commands, Instructions, Permissions],
    skill_dirs: &[".agents/skills", ".claude/skills", OWN_SKILLS],
    knows_skill_dir: false,
    path_rules: Some((".github/instructions", ".instructions.md")),
    forbids_bypass: false,
    misses: "",
    caveat: Some(
        "until a user trusts the folder, it runs no hook and no server, and no rule holds; \
         its cloud agent takes servers from the repository's settings only",
    ),
    cloud_setup: Some(
        "add a step that installs umbel to .github/workflows/copilot-setup-steps.yml",
    ),
};

/// Names Copilot's own directory of skills. A skill or an agent in Copilot's own directories
/// replaces one of the same name in a shared directory.
const OWN_SKILLS: &str = ".github/skills";
const HOOKS: &str = ".github/hooks/umbel.json";

impl Exporter for Copilot {
    fn profile(&self) -> &'static ExportProfile {
        &EXPORT
    }

    fn enforce(&self, clause: &Clause, _: &Bundle, project: &ProjectView<'_>) -> Enforcement {
        silenced(project).unwrap_or_else(|| Enforcement::by_guard(clause))
    }

    fn enforce_tool_list(&self, list: &ToolList, project: &ProjectView<'_>) -> Enforcement {
        match agents::enforce(list) {
            // Leaving the agent out is no way out if Copilot then loads Claude Code's file for it.
            Enforcement::Guard if !project.is_target(&claude_code::EXPORT) => {
                silenced(project).map_or(Enforcement::Guard, Enforcement::of_tool_list)
            }
            other => other,
        }
    }

    fn render(&self, bundle: &Bundle, project: &ProjectTarget<'_>) -> ProjectPlan {
        let (mut plan, target) = (ProjectPlan::default(), project.on(&Copilot));
        let has_claude = project.project.is_target(&claude_code::EXPORT);
        instructions::add_shared_block(bundle, &project.project, &mut plan);
        if !has_claude {
            let header =
                |globs: &_| vec![("applyTo", json!(format!("{globs}").replace(", ", ",")))];
            instructions::add_path_rules(&EXPORT, header, bundle, &project.project, &mut plan);
        }
        add_prompts(bundle, &mut plan);
        add_servers(bundle, &project.project, &mut plan);

        let mut dispatch = project::dispatch(bundle, &target);
        rules::translate(&mut dispatch.policy, &mut plan.plan);
        let cause = "a project cannot approve a call for Copilot CLI, so it still asks for";
        plan.lose_each(Permissions, Effect::Dropped, cause, &target.policy.allow);
        add_agents(bundle, &mut dispatch, project, &mut plan);

        let differences = "names a tool's fields its own way, and denies a call if a hook fails";
        let mut ours = hooks::for_other(bundle, COMMON_EVENTS, differences, &target, &mut plan);
        // It runs those in Claude Code's settings, where Cursor's go too.
        ours.retain(|_| !has_claude && !project.project.is_target(&cursor::EXPORT));
        let mut ours: Vec<_> = ours.iter().map(|hook| own_form(hook, bundle)).collect();
        if let Some(heard) = dispatch.subscribe(GUARD_EVENT, false, &target, &mut plan.plan) {
            let command = target.hook_command("", heard.guards);
            ours.push(render::dispatcher(GUARD_EVENT, command, heard.seconds));
            dispatch.add_to(&mut plan.plan);
        }
        if !ours.is_empty() {
            let file = json!({"version": 1, "hooks": plugin::hook_groups(&ours)});
            plan.plan.files.json(HOOKS, &file);
        }
        plan
    }
}

fn silenced(project: &ProjectView<'_>) -> Option<Enforcement> {
    [hooks::SHARED_FILE, ".github/copilot/settings.json"].into_iter().find_map(|file| {
        let settings = project.own_settings(file);
        let key =
            ["disableAllHooks", "disable_all_hooks"].into_iter().find(|it| settings[it] == true)?;
        Some(Enforcement::Lost(format!("`{key}` in {file} switches off the guard for")))
    })
}

fn add_agents(
    bundle: &Bundle,
    dispatch: &mut Dispatch,
    project: &ProjectTarget<'_>,
    plan: &mut ProjectPlan,
) {
    let mut own = bundle.clone();
    if project.project.is_target(&claude_code::EXPORT) {
        own.agents.retain(|item| !is_shared(item, project));
    }
    let layout = Layout::new(bundle, None, &[]);
    agents::add(&own, &layout, dispatch, &project.on(&Copilot), &mut plan.plan);
    if let Some(Enforcement::Lost(cause)) = silenced(&project.project) {
        let lists =
            dispatch.policy.agents.keys().map(|name| format!("the tools of agent `{name}`"));
        plan.lose_each(Permissions, Effect::Unenforced, &cause, lists);
    }
    for Item { name, .. } in &bundle.agents {
        plan.rivals.extend([".agent.md", ".md"].map(|end| format!(".github/agents/{name}{end}")));
    }
}

/// Reports whether Claude Code's file for this agent means the same to Copilot.
fn is_shared(item: &Item<Agent>, project: &ProjectTarget<'_>) -> bool {
    let agent = &item.artifact;
    let names_server = agent.tools.iter().flatten().any(|rule| rule.mcp().is_some());
    agent.model.is_none()
        && agent.max_turns.is_none()
        && agent.extra.is_empty()
        && !names_server
        && project.is_native_agent(&item.name)
}

fn own_form(hook: &Hook, bundle: &Bundle) -> Hook {
    let mut hook = hooks::portable(hook, bundle, true);
    if hook.matcher.is_empty() {
        ".*".clone_into(&mut hook.matcher);
    }
    hook
}

/// Adds the commands, and a copy of each skill that Copilot would drop or misread as it is written.
fn add_prompts(bundle: &Bundle, plan: &mut ProjectPlan) {
    prompts::add_shared_commands(bundle, plan);
    let placer = prompts::Placer::new(bundle, OWN_SKILLS);
    for item in &bundle.skills {
        let (written, fitted) = (&item.artifact, render::fit(item.artifact.clone()));
        let is_mistyped = written.extra.get("user-invocable").is_some_and(|it| !it.is_boolean());
        if fitted.description != written.description
            || !written.allowed_tools.is_empty()
            || is_mistyped
        {
            let fitted = Item { artifact: fitted, ..item.clone() };
            placer.add_skill(&item.name, &fitted, false, &mut plan.plan.files);
        }
    }
    ignored::plain_prompts(&mut plan.plan, EXPORT.title, bundle, &[]);
}

fn add_servers(bundle: &Bundle, project: &ProjectView<'_>, plan: &mut ProjectPlan) {
    const OTHER_FILE: &str = ".github/mcp.json";
    servers::add_shared(bundle, plan);
    let hides_other =
        project.own_text(OTHER_FILE).is_some() && project.own_text(servers::SHARED_FILE).is_none();
    if hides_other && !bundle.mcps.is_empty() {
        let cause = format!(
            "Copilot CLI no longer reads {OTHER_FILE}; move its servers to {}",
            servers::SHARED_FILE
        );
        plan.lose(Mcps, Effect::Weakened, cause);
    }
    let unsure = bundle.mcps.iter().filter(|item| {
        matches!(item.artifact.transport, Transport::Remote { .. })
            && !item.artifact.templates().into_iter().all(servers::is_simple)
    });
    let cause = "Copilot CLI expands any `$` in a URL or a header, and may ignore a default, in";
    plan.lose_each(Mcps, Effect::Weakened, cause, unsure.map(|item| &item.name));
    ignored::server_fields(&mut plan.plan, EXPORT.title, bundle);
}

//! Exports a bundle to a project for Codex, as `.codex/`, `.agents/skills` and `AGENTS.md`.
//!
//! Its own rules hold a command by its first words, and a tool of one of the bundle's servers. Every
//! other restriction needs the guard.

use serde_json::{Value, json};

use super::{Codex, PROFILE, agents, config, hooks, render, rules, servers};
use crate::artifact::{Handler, Hook, Piece, Server, Template, Transport, tools};
use crate::bundle::{Bundle, Item};
use crate::harness::Feature::*;
use crate::harness::kit::layout::Layout;
use crate::harness::kit::merge::merge;
use crate::harness::kit::project::{self, instructions, prompts::Placer};
use crate::harness::kit::{ignored, names};
use crate::harness::{
    Effect, Enforcement, ExportProfile, Exporter, GUARD_EVENT, Losses, ProjectPlan, ProjectTarget,
    ProjectView, Target,
};
use crate::policy::{Action, Calls, Clause, ToolList};

const EXPORT: ExportProfile = ExportProfile {
    id: PROFILE.id,
    title: PROFILE.title,
    carries: &[Skills, Agents, Hooks, Mcps, Commands, Instructions, Model, Env, Permissions],
    skill_dirs: &[".agents/skills", OWN_SKILLS],
    knows_skill_dir: false,
    path_rules: None,
    forbids_bypass: false,
    misses: "a command behind a variable, a wrapper such as `env`, a redirection or a script",
    caveat: Some(
        "until a user trusts the folder, it loads only skills and instructions, and no rule holds; \
         each hook, the guard too, is skipped in silence until they have reviewed it with /hooks",
    ),
    cloud_setup: Some("install umbel in the environment's setup script"),
};

const CONFIG: &str = ".codex/config.toml";
const HOOKS: &str = ".codex/hooks.json";
const RULES: &str = ".codex/rules/umbel.rules";
/// Commands become skills here, where the harnesses that have commands of their own do not look.
const OWN_SKILLS: &str = ".codex/skills";
/// Gives the path and text of a file that, placed beside a skill, keeps the model from choosing it.
const MANUAL_ONLY: (&str, &str) =
    ("agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n");

impl Exporter for Codex {
    fn profile(&self) -> &'static ExportProfile {
        &EXPORT
    }

    fn enforce(&self, clause: &Clause, bundle: &Bundle, project: &ProjectView<'_>) -> Enforcement {
        let is_bundled = |(server, _)| bundle.mcps.iter().any(|item| item.name == server);
        let is_own_server = clause.tools.plain_server().is_some_and(is_bundled);
        let is_search = clause.tools.built_in().eq([rules::WEB_SEARCH]);
        if prefix_of(clause).is_some()
            || (clause.action == Action::Deny && clause.calls == Calls::All && is_own_server)
            || is_search
        {
            Enforcement::Native
        } else if clause.tools.contains(tools::SKILL) {
            Enforcement::Lost("a skill is only a file to it, so no hook can hold".into())
        } else {
            silenced(project).unwrap_or_else(|| Enforcement::by_guard(clause))
        }
    }

    fn enforce_tool_list(&self, _: &ToolList, project: &ProjectView<'_>) -> Enforcement {
        silenced(project).map_or(Enforcement::Guard, Enforcement::of_tool_list)
    }

    fn render(&self, bundle: &Bundle, project: &ProjectTarget<'_>) -> ProjectPlan {
        let (mut plan, target) = (ProjectPlan::default(), project.on(&Codex));
        instructions::add_shared_block(bundle, &project.project, &mut plan);
        if project.project.own_text("AGENTS.override.md").is_some() && !plan.blocks.is_empty() {
            let cause = "Codex reads AGENTS.override.md in place of AGENTS.md; remove it";
            plan.lose(Instructions, Effect::Dropped, cause);
        }
        add_prompts(bundle, &mut plan);
        let model = render::model(bundle.settings.model.as_deref(), &target, &mut plan.plan);
        model.into_iter().for_each(|model| plan.set(CONFIG, &["model"], model.into()));
        add_variables(bundle, &mut plan);
        for item in &bundle.mcps {
            add_server(item, &target, &mut plan);
        }
        ignored::server_fields(&mut plan.plan, EXPORT.title, bundle);
        add_restrictions(bundle, project, &target, &mut plan);

        let differences = "gives an edit as one patch, and goes on if a hook answers `ask`";
        let events = hooks::BUNDLE_EVENTS;
        for hook in project::hooks::for_other(bundle, events, differences, &target, &mut plan) {
            project::hooks::add(&mut plan, HOOKS, &project::hooks::portable(&hook, bundle, false));
        }
        plan
    }
}

fn silenced(project: &ProjectView<'_>) -> Option<Enforcement> {
    let cause = format!("`features.hooks = false` in {CONFIG} switches off the guard for");
    let is_off = config::wants_hooks(&project.own_settings(CONFIG)) == Some(false);
    is_off.then_some(Enforcement::Lost(cause)).or_else(|| project.unreadable(HOOKS, false))
}

/// Returns the leading words of a clause that covers every command that starts with them.
fn prefix_of(clause: &Clause) -> Option<Vec<&str>> {
    let Calls::Command(pattern) = &clause.calls else { return None };
    let start = pattern.strip_suffix(" *")?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_./:@+,".contains(c);
    start.chars().all(is_plain).then(|| start.split_whitespace().collect())
}

fn add_prompts(bundle: &Bundle, plan: &mut ProjectPlan) {
    let mut manual = Vec::new();
    let placer = Placer::new(bundle, OWN_SKILLS);
    for item in &bundle.commands {
        let name = names::command(bundle, &item.name, &mut plan.plan);
        placer.add_skill(&name, item, false, &mut plan.plan.files);
        manual.push((format!("{OWN_SKILLS}/{name}"), item));
    }
    let skills = bundle.skills.iter().filter(|item| item.artifact.manual_only);
    manual.extend(skills.map(|item| (format!("{}/{}", EXPORT.skill_dirs[0], item.name), item)));
    let (file, text) = MANUAL_ONLY;
    for (dir, item) in manual {
        if item.payload.own.files.iter().all(|own| own.path != std::path::Path::new(file)) {
            plan.plan.files.text(format!("{dir}/{file}"), text);
        }
    }
    let with_arguments = bundle.commands.iter().filter(|item| {
        item.artifact.body.contains("$ARGUMENTS") || item.artifact.has_positional_arguments()
    });
    let cause = "without umbel, Codex leaves it to the model to fill in the arguments of";
    plan.lose_each(Commands, Effect::Weakened, cause, with_arguments.map(|item| &item.name));
    ignored::plain_prompts(&mut plan.plan, EXPORT.title, bundle, &[]);
}

fn add_variables(bundle: &Bundle, plan: &mut ProjectPlan) {
    let mut referring = Vec::new();
    for (name, value) in &bundle.settings.env {
        match value.as_literal() {
            Some(text) => plan.set(CONFIG, &["shell_environment_policy", "set", name], text.into()),
            None => referring.push(name),
        }
    }
    let cause = "Codex's config cannot refer to a variable, so these are left out";
    plan.lose_each(Env, Effect::Dropped, cause, referring);
}

fn add_server(item: &Item<Server>, target: &Target<'_>, plan: &mut ProjectPlan) {
    let server = project::servers::startable(item, |value| value.as_literal().is_some(), plan);
    let table = match &server.transport {
        Transport::Stdio { .. } => {
            // Codex starts a server with only the variables that it is told to pass on.
            let referred = item.artifact.templates().into_iter().flat_map(Template::variables);
            let names = referred.map(|(name, _)| name).filter(|name| !name.starts_with("CLAUDE_"));
            let names: std::collections::BTreeSet<_> = names.collect();
            let mut table = Server { extra: Default::default(), ..server.clone() }.to_json();
            merge(&mut table, json!({"env_vars": (!names.is_empty()).then_some(names)}));
            Ok(table)
        }
        Transport::Remote { sse: true, .. } => Err("Codex does not speak SSE"),
        Transport::Remote { url, headers, .. } => remote_table(url, headers.iter()),
    };
    match table {
        Ok(mut table) => {
            servers::complete(&mut table, &item.name, &server, target.policy);
            plan.set(CONFIG, &["mcp_servers", &item.name], table);
        }
        Err(cause) => plan.leave_out(Mcps, &item.name, cause),
    }
}

fn remote_table<'a>(
    url: &Template,
    headers: impl Iterator<Item = (&'a String, &'a Template)>,
) -> Result<Value, &'static str> {
    let url = url.as_literal().ok_or("Codex's config cannot refer to a variable in a URL")?;
    let mut table = json!({"url": url});
    for (header, value) in headers {
        match (value.as_literal(), &value.0[..]) {
            (Some(text), _) => table["http_headers"][header] = text.into(),
            (_, [Piece::Variable { name, default: None }]) => {
                table["env_http_headers"][header] = name.as_str().into();
            }
            (_, [Piece::Text(scheme), Piece::Variable { name, default: None }])
                if scheme == "Bearer " && header.eq_ignore_ascii_case("authorization") =>
            {
                table["bearer_token_env_var"] = name.as_str().into();
            }
            _ => return Err("Codex takes a header from one whole variable, or `Bearer ${VAR}`"),
        }
    }
    Ok(table)
}

/// Adds the rules, the agents, the guard, and the switches for what could act behind their backs.
fn add_restrictions(
    bundle: &Bundle,
    project: &ProjectTarget<'_>,
    target: &Target<'_>,
    plan: &mut ProjectPlan,
) {
    let mut text = String::new();
    for clause in target.policy.restrictions() {
        let Some(words) = prefix_of(clause) else { continue };
        let decision = if clause.action == Action::Deny { "forbidden" } else { "prompt" };
        let (words, reason) = (json!(words), json!(format!("the project's rule {clause}")));
        text += &format!(
            "prefix_rule(pattern = {words}, decision = \"{decision}\", justification = {reason})\n"
        );
    }
    if !text.is_empty() {
        plan.plan.files.text(RULES, format!("# `umbel export` writes this file.\n{text}"));
    }

    let mut dispatch = project::dispatch(bundle, target);
    // Codex's own rule asks, where the guard could only block.
    dispatch.policy.ask.retain(|clause| prefix_of(clause).is_none());
    let mut policy = target.policy.clone();
    policy.ask.clone_from(&dispatch.policy.ask);
    let rules = rules::translate(bundle, &policy, &mut plan.plan);
    let roles = agents::roles(bundle, &Layout::new(bundle, None, &[]), target, &mut plan.plan);
    if roles.values().any(|role| !role.may_search) {
        let cause = "web search is off, since Codex cannot keep it from one agent alone";
        plan.lose(Agents, Effect::Weakened, cause);
    }
    if !rules.broken_by_search.is_empty() || roles.values().any(|role| !role.may_search) {
        plan.set(CONFIG, &["web_search"], "disabled".into());
    }
    if !rules.broken_by_stdin.is_empty() || roles.values().any(|role| role.needs_stdin_closed) {
        plan.set(CONFIG, &["features", "unified_exec_tty"], false.into());
    }

    if !project.needs_guard() {
        return;
    }
    dispatch.policy.agents.values_mut().for_each(agents::add_stand_ins);
    rules::fit_guard(&mut dispatch.policy);
    if let Some(heard) = dispatch.subscribe(GUARD_EVENT, false, target, &mut plan.plan) {
        let guard = Hook {
            event: GUARD_EVENT.to_owned(),
            matcher: String::new(),
            handler: Handler::Shell(target.hook_command("", heard.guards)),
            timeout: Some(heard.seconds),
            extra: Default::default(),
        };
        project::hooks::add(plan, HOOKS, &guard);
        dispatch.add_to(&mut plan.plan);
    }
}

//! Renders subagents as Codex's roles. A role has no tool list, so the guard enforces that.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{render, rules};
use crate::artifact::{Agent, tools};
use crate::bundle::Bundle;
use crate::harness::kit::ignored;
use crate::harness::kit::layout::Layout;
use crate::harness::{Destination, Feature, Losses, Plan, Target};
use crate::policy::{Action, Calls, Clause, ToolList, Tools};

/// Lists the settings that share the `agents` table with the roles.
const RESERVED: &[&str] = &[
    "default_subagent_model",
    "default_subagent_reasoning_effort",
    "enabled",
    "interrupt_message",
    "job_max_runtime_seconds",
    "max_concurrent_threads_per_session",
    "max_depth",
    "max_threads",
];

/// Lists the shell commands that stand in for each reading tool, since Codex has no tools that only
/// read. No option makes any of them write or run anything.
const STAND_INS: [(&str, &[&str]); 3] = [
    (tools::READ, &["cat", "head", "tail", "nl", "wc"]),
    (tools::GREP, &["grep"]),
    (tools::GLOB, &["ls"]),
];

#[derive(Serialize, Deserialize)]
pub struct Role {
    /// The agent's table below `agents` in Codex's config.
    pub entry: Value,
    pub needs_guard: bool,
    pub may_search: bool,
    /// Whether the agent could break one of its own rules by typing into a running program.
    pub needs_stdin_closed: bool,
}

pub fn roles(
    bundle: &Bundle,
    layout: &Layout<'_>,
    target: &Target<'_>,
    plan: &mut Plan,
) -> IndexMap<String, Role> {
    let mut roles = IndexMap::new();
    for item in &bundle.agents {
        let (name, agent) = (&item.name, &item.artifact);
        if RESERVED.contains(&name.as_str()) {
            plan.leave_out(Feature::Agents, name, "that names a setting of Codex");
            continue;
        }
        let list = target.policy.agents.get(name);
        let mut config = toml::Table::new();
        let file = match target.destination {
            Destination::Build => format!("umbel/agents/{name}.toml"),
            Destination::Project => {
                // Codex finds such a file by itself, so no table names or describes the role.
                config.insert("name".into(), name.as_str().into());
                config.insert("description".into(), agent.description.as_str().into());
                format!(".codex/agents/{name}.toml")
            }
        };
        config.insert("developer_instructions".into(), instructions(agent, list, layout).into());
        if let Some(model) = render::model(agent.model.as_deref(), target, plan) {
            config.insert("model".into(), model.into());
        }
        plan.files.text(&file, config.to_string());

        let excludes = |is_about: fn(&Clause) -> bool| {
            list.is_some_and(|list| list.except.iter().any(is_about))
        };
        let role = Role {
            entry: json!({"description": agent.description, "config_file": target.path(&file)}),
            needs_guard: list.is_some(),
            may_search: list.is_none_or(may_search),
            needs_stdin_closed: excludes(rules::is_about_shell),
        };
        roles.insert(name.clone(), role);
    }
    ignored::agent_fields(plan, target.profile.title, bundle, false);
    roles
}

/// Reports whether an agent with this list may search the web. Codex cannot keep that from one
/// agent alone.
pub fn may_search(list: &ToolList) -> bool {
    let lists_search =
        |only: &Vec<Clause>| only.iter().any(|clause| clause.tools.lists(rules::WEB_SEARCH));
    list.only.as_ref().is_none_or(lists_search) && !list.except.iter().any(rules::is_about_web)
}

fn instructions(agent: &Agent, list: Option<&ToolList>, layout: &Layout<'_>) -> String {
    // Codex rejects a role whose instructions are blank.
    let body = Some(agent.body.trim()).filter(|body| !body.is_empty());
    let mut text = layout.text(body.unwrap_or(&agent.description));
    if let Some(ToolList { only: Some(only), except }) = list {
        let granted = [only.clone(), stand_ins(only, except)].concat();
        let names: Vec<_> = granted.iter().map(Clause::to_string).collect();
        text += &format!(
            "\n\nYou may use only these tools, where Bash is the shell and Edit and Write are patches: [{}]. Any other call is blocked.",
            names.join(", ")
        );
    }
    text
}

/// Lets an agent that may read use the commands that stand in for the reading tools.
pub fn add_stand_ins(list: &mut ToolList) {
    if let Some(only) = &mut list.only {
        only.extend(stand_ins(only, &list.except));
    }
}

fn stand_ins(only: &[Clause], except: &[Clause]) -> Vec<Clause> {
    let has_whole =
        |clauses: &[Clause], tool| clauses.iter().any(|clause| clause.covers_whole(tool));
    let granted = STAND_INS.iter().filter(|(tool, _)| {
        has_whole(only, *tool) && !has_whole(except, *tool) && !has_whole(only, tools::BASH)
    });
    let grant = |command| Clause {
        rule: format!("Bash({command} *)"),
        origin: None,
        action: Action::Allow,
        tools: Tools::BuiltIn(vec![tools::BASH.to_owned()]),
        calls: Calls::Command(format!("{command} *")),
    };
    granted.flat_map(|(_, commands)| *commands).map(grant).collect()
}

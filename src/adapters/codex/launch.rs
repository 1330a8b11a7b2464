//! Makes the overrides of one launch, and checks that nothing of the user's undoes them.

use std::ffi::OsString;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::agents::Role;
use super::config::{self, UserConfig};
use super::flags::{self, Override};
use super::hooks::{self, Handlers};
use super::render::LaunchData;
use super::{Codex, PROFILE, full_access, servers};
use crate::harness::kit::merge::merge;
use crate::harness::kit::skill_rules;
use crate::harness::{Effect, Feature, GUARD_EVENT, Harness, LaunchContext, LaunchSpec, Losses};
use crate::policy::{Calls, Clause, NO_BYPASS};

/// Names the setting that gives commands a terminal. Without one, a command's input is closed, so
/// nothing can be typed into it.
const TERMINALS: [&str; 2] = ["features", "unified_exec_tty"];
const SEARCH: &str = "web_search";

struct Builder<'a> {
    start: &'a LaunchContext<'a>,
    launch: &'a mut LaunchSpec,
    user: &'a UserConfig<'a>,
    given: &'a [Override],
    config: Value,
}

pub fn adjust(start: &LaunchContext<'_>, launch: &mut LaunchSpec) {
    let LaunchData { model, rules, roles, servers, handlers, has_text } = start.recipe.recall();
    if let Some(cause) = flags::elsewhere(&launch.user_args) {
        return launch.lose_bundle(&format!("{cause} runs the session in a server"), start.recipe);
    }
    let given = flags::gather(&mut launch.user_args);
    let paths = start.setup.paths;
    let home = launch.variable(config::HOME_VARIABLE).filter(|dir| !dir.is_empty());
    let home = home.map_or_else(|| paths.home.join(".codex"), |dir| paths.cwd.join(dir));
    let user = UserConfig::read(&start.setup, home, &launch.user_args);
    launch.refuse_bypass(start.recipe, |it| full_access::cause(&user, &given, &it.user_args));

    let servers = servers::table(servers, &user, start.recipe.isolate, launch);
    let mut builder = Builder { start, launch, user: &user, given: &given, config: json!({}) };
    builder.add(json!({"model": model, "mcp_servers": servers}));
    if start.recipe.isolate {
        builder.hide_extensions();
    }
    if start.recipe.env.iter().any(|variable| variable.name == "PATH") {
        // A login shell reads `/etc/profile`, which on many systems replaces PATH.
        builder.add(json!({"allow_login_shell": false}));
    }
    builder.confine_resumed();
    builder.hide_skills(&rules.skills);
    let is_guarded = builder.add_hooks(handlers, has_text);
    builder.switch_off(&[SEARCH], "disabled".into(), &rules.broken_by_search);
    builder.switch_off(&TERMINALS, false.into(), &rules.broken_by_stdin);
    builder.add_roles(roles, is_guarded);
    builder.report_replaced();
    let args = flags::overrides(&builder.config);
    launch.args.extend(args.into_iter().map(OsString::from));
}

impl Builder<'_> {
    fn add(&mut self, config: Value) {
        merge(&mut self.config, config);
    }

    fn displacing(&self, path: &[&str]) -> Option<String> {
        flags::displacing(self.given, &self.config, path).map(str::to_owned)
    }

    /// Builds the config that sets `path` to this value, and finds the user's flag or the
    /// administrator's setting that would undo it.
    fn setting(&self, path: &[&str], value: Value) -> (Value, Option<String>) {
        let (file, managed) = self.user.managed();
        let forced = path.iter().fold(&managed, |table, key| &table[key]);
        let by_file = (!forced.is_null() && *forced != value)
            .then(|| format!("`{} = {forced}` in {}", path.join("."), file.display()));
        let setting = path.iter().rfold(value, |value, key| json!({*key: value}));
        let flag = flags::displacing(self.given, &setting, path).map(str::to_owned);
        (setting, by_file.or(flag))
    }

    /// Switches off a feature that could break `rules` unseen by the guard. If a flag or the
    /// managed config switches it back on, the rules are lost.
    fn switch_off(&mut self, path: &[&str], value: Value, rules: &[String]) {
        if !rules.is_empty() {
            let (setting, flag) = self.setting(path, value);
            self.add(setting);
            self.refuse(flag, rules);
        }
    }

    fn refuse(&mut self, flag: Option<String>, rules: &[String]) {
        if let Some(flag) = flag {
            let cause = format!("{flag} opens a way around");
            self.launch.lose_restrictions(&cause, self.start.recipe.restrictions_of(rules));
        }
    }

    /// Keeps a resumed conversation from getting back its full access, if the bundle forbids that.
    fn confine_resumed(&mut self) {
        if self.start.recipe.restrictions.iter().any(|one| one.subject == NO_BYPASS)
            && let Some((key, value)) =
                full_access::for_resume(self.user, self.given, &self.launch.user_args)
        {
            let message = format!(
                "under {NO_BYPASS}, the conversation resumes with `{key} = {value:?}`, whatever it had before; -s chooses another sandbox"
            );
            self.launch.lose(Feature::Permissions, Effect::Weakened, message);
            self.add(json!({key: value}));
        }
    }

    fn hide_extensions(&mut self) {
        let state: Value =
            self.user.reviewed_hooks().map(|key| (key, json!({"enabled": false}))).collect();
        let hooks = (state != json!({})).then(|| json!({"state": state}));
        self.add(json!({"features": {"plugins": false, "apps": false}, "hooks": hooks}));
    }

    fn hide_skills(&mut self, rules: &[Clause]) {
        let isolate = self.start.recipe.isolate;
        if !isolate && rules.is_empty() {
            return;
        }
        let mut skills = self.user.skills();
        if !isolate {
            skills.extend(self.user.plugin_skills());
        }
        skills.retain(|skill| isolate || skill_rules::covering(rules, &skill.name).is_some());
        // Taking a skill off the list is not enough, since `$name` would still load it.
        let mut hidden: Vec<_> = skills
            .iter()
            .map(|skill| json!({"path": skill.path.join("SKILL.md").to_string_lossy(), "enabled": false}))
            .collect();
        // A built-in skill has no file until Codex has run once.
        for rule in rules {
            if let Calls::Named(names) = &rule.calls {
                hidden.extend(names.iter().map(|name| json!({"name": name, "enabled": false})));
            }
        }
        self.add(json!({"skills": {"config": hidden}}));
        if isolate || rules.iter().any(|rule| rule.calls == Calls::All) {
            self.add(
                json!({"skills": {"include_instructions": false, "bundled": {"enabled": false}}}),
            );
        }
        let rules: Vec<_> = rules.iter().map(Clause::to_string).collect();
        self.refuse(self.displacing(&["skills"]), &rules);
    }

    /// Adds umbel's hooks, records what is lost where they are switched off, and returns whether
    /// the guard will run.
    fn add_hooks(&mut self, mut handlers: Handlers, has_text: bool) -> bool {
        if handlers.is_empty() {
            return false;
        }
        let mut silenced = self.silenced(&handlers);
        handlers.retain(|event, _| !silenced.contains_key(event));
        self.add(json!({"hooks": hooks::table(&handlers)}));
        for event in handlers.keys() {
            let paths = [&["hooks", event][..], &["hooks", "state", &hooks::key(event)]];
            let flag = paths.iter().find_map(|path| self.displacing(path));
            silenced.extend(flag.map(|flag| (event.clone(), flag)));
        }

        let guard = silenced.get(GUARD_EVENT);
        if guard.is_none() && Codex.serves_on_socket(&self.launch.user_args) {
            // A server reads each conversation's project config, which could switch the check off.
            self.add(json!({"features": {"hooks": true}}));
        }
        if let Some(cause) = guard {
            // An agent that needs the guard is left out instead.
            let rules = self.start.recipe.guarded().filter(|one| one.agent.is_none());
            self.launch.lose_hooks(cause, rules);
        } else if let Some(cause) = silenced.values().next() {
            let events = silenced.keys().cloned().collect::<Vec<_>>().join(", ");
            let message =
                format!("{cause} switches off the bundle's hooks and reports for {events}");
            self.launch.lose(Feature::Hooks, Effect::Dropped, message);
        }
        let review = flags::is_review(&self.launch.user_args).then_some("`review`");
        let mute =
            ["SessionStart", "UserPromptSubmit"].iter().find_map(|event| silenced.get(*event));
        if let Some(cause) = mute.map(String::as_str).or(review).filter(|_| has_text) {
            let message = format!(
                "{cause} skips a hook that gives the model the bundle's instructions, skills and commands"
            );
            self.launch.lose(Feature::Instructions, Effect::Dropped, message);
        }
        guard.is_none()
    }

    /// Lists each event whose hook Codex would not run, and why.
    fn silenced(&self, handlers: &Handlers) -> IndexMap<String, String> {
        let mut by_flags = Value::Null;
        self.given.iter().for_each(|given| given.apply(&mut by_flags));
        let (cause, trusted) = match self.user.hook_blocker(config::wants_hooks(&by_flags)) {
            Some(cause) => (cause, Vec::new()),
            None => match hooks::trusted_events(self.start, self.launch) {
                Ok(trusted) => {
                    let tested = PROFILE.tested_version;
                    (
                        format!(
                            "a Codex that does not trust umbel's hooks ({tested} does, unless its administrator forbids them)"
                        ),
                        trusted,
                    )
                }
                Err(error) => (
                    format!("a Codex whose trust in hooks cannot be checked ({error})"),
                    Vec::new(),
                ),
            },
        };
        let lost = handlers.keys().filter(|event| !trusted.contains(&event.as_str()));
        lost.map(|event| (event.clone(), cause.clone())).collect()
    }

    fn add_roles(&mut self, roles: IndexMap<String, Role>, is_guarded: bool) {
        let was_searching = self.config[SEARCH].is_null();
        for (name, role) in roles {
            let mut needs = Vec::new();
            needs.extend((!role.may_search).then(|| self.setting(&[SEARCH], "disabled".into())));
            needs.extend(role.needs_stdin_closed.then(|| self.setting(&TERMINALS, false.into())));
            let obstacle = match needs.iter().find_map(|(_, flag)| flag.as_ref()) {
                _ if role.needs_guard && !is_guarded => Some("without the guard".to_owned()),
                flag => flag.map(|flag| format!("with {flag}")),
            };
            if let Some(obstacle) = obstacle {
                let cause = format!("its tool list cannot hold {obstacle}");
                self.launch.leave_out(Feature::Agents, &name, &cause);
                continue;
            }
            needs.into_iter().for_each(|(setting, _)| self.add(setting));
            self.add(json!({"agents": {name: role.entry}}));
        }
        if was_searching && !self.config[SEARCH].is_null() {
            let message = "web search is off, since Codex cannot keep it from one agent alone; --search keeps it, and leaves out the agents that may not search";
            self.launch.lose(Feature::Agents, Effect::Weakened, message);
        }
    }

    /// Warns if a flag of the user's names a whole table, which replaces all that umbel put in it.
    fn report_replaced(&mut self) {
        for (key, feature) in [("mcp_servers", Feature::Mcps), ("agents", Feature::Agents)] {
            if let Some(flag) = self.displacing(&[key]) {
                let message = format!("{flag} replaces what the bundle sets in `{key}`");
                self.launch.lose(feature, Effect::Weakened, message);
            }
        }
    }
}

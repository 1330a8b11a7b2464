//! Finds the setting that runs Codex's commands outside its sandbox. Codex asks only before a call
//! leaves the sandbox, so without one it asks about nothing.
//!
//! `approval_policy = "never"` is no such setting: it fails each call that Codex would ask about.

use std::ffi::OsString;

use serde_json::{Value, json};

use super::config::UserConfig;
use super::flags::{self, Override};
use super::history;
use crate::harness::kit::args;
use crate::harness::kit::merge::merge;

const PROFILE_KEY: &str = "default_permissions";
const MODE_KEY: &str = "sandbox_mode";
const FULL: &str = "danger-full-access";
const WORKSPACE: &str = "workspace-write";
const READ_ONLY: &str = "read-only";

/// Names the `-c` flag, or the key and its file, that gives this launch full access.
pub fn cause(user: &UserConfig<'_>, given: &[Override], user_args: &[OsString]) -> Option<String> {
    if names_mode(user_args) {
        return None;
    }
    let by_flags = by_flags(given, user_args);
    let (managed_file, mut managed) = user.managed();
    // A profile that a flag names may narrow the administrator's mode, but cannot widen it.
    if by_flags[PROFILE_KEY].is_string() && managed[MODE_KEY] == FULL {
        managed[MODE_KEY].take();
    }
    let files = user.candidates().map(|(file, config, is_sure)| (Some(file), config, is_sure));
    let layers: Vec<_> =
        files.chain([(None, &by_flags, true), (Some(&*managed_file), &managed, true)]).collect();
    let mut profiles = json!({});
    for (_, config, _) in layers.iter().filter(|(_, config, _)| config["permissions"].is_object()) {
        merge(&mut profiles, config["permissions"].clone());
    }

    // The strongest layer that has either key decides.
    for (file, config, is_sure) in layers.into_iter().rev() {
        let Some((key, value)) = choice(config) else { continue };
        let is_full = if key == MODE_KEY { value == FULL } else { is_unconfined(value, &profiles) };
        match file {
            Some(file) if is_full => {
                return Some(format!("`{key} = {value:?}` in {}", file.display()));
            }
            None if is_full => return Some(format!("`-c {key}={value}`")),
            _ if is_sure => break,
            _ => {}
        }
    }
    None
}

/// Chooses the sandbox of a resumed conversation, as a key and its value, if it might otherwise get
/// back the full access of an earlier launch. Only a flag prevents that, and no file does.
pub fn for_resume(
    user: &UserConfig<'_>,
    given: &[Override],
    user_args: &[OsString],
) -> Option<(&'static str, String)> {
    let rest = flags::after_resume(user_args)?;
    if names_mode(user_args) || choice(&by_flags(given, user_args)).is_some() {
        return None;
    }
    let is_guess = args::has_flag(user_args, "--last");
    let turn = match is_guess {
        true => user.project_dirs.last().and_then(|dir| history::last_turn_in(dir, &user.home)),
        false => rest.first().and_then(|id| history::last_turn_of(id.to_str()?, &user.home)),
    };
    let earlier = turn.unwrap_or_default()["sandbox_policy"]["type"].take();
    if !is_guess && (earlier == READ_ONLY || earlier == WORKSPACE) {
        return None;
    }
    // A conversation that is not known to have had more may have been read-only, and must not gain
    // access. A profile stays, since a mode in its place would drop what it denies.
    let (key, value) = for_new_conversation(user);
    let may_write = earlier == FULL || earlier == WORKSPACE;
    Some((key, if may_write || key == PROFILE_KEY { value } else { READ_ONLY.to_owned() }))
}

/// Returns the sandbox that the config files give. Where that depends on trust that the user has
/// not yet given, it is read-only.
fn for_new_conversation(user: &UserConfig<'_>) -> (&'static str, String) {
    let (_, managed) = user.managed();
    let files = user.candidates().map(|(_, config, is_sure)| (config, is_sure));
    let layers = files.chain([(&managed, true)]);
    let chosen = layers.filter_map(|(config, is_sure)| Some((choice(config)?, is_sure))).last();
    let (key, value) = match chosen {
        Some((choice, true)) => choice,
        None if user.trusts_project() => (MODE_KEY, WORKSPACE),
        _ => (MODE_KEY, READ_ONLY),
    };
    (key, value.to_owned())
}

/// Returns the key by which a layer chooses the sandbox, and its value. A profile wins over a mode.
fn choice(config: &Value) -> Option<(&'static str, &str)> {
    [PROFILE_KEY, MODE_KEY].into_iter().find_map(|key| Some((key, config[key].as_str()?)))
}

/// Reports whether a flag chooses the sandbox, and so wins over all config. An app server ignores
/// such a flag.
fn names_mode(user_args: &[OsString]) -> bool {
    !args::joined_values(user_args, &["-s", "--sandbox"]).is_empty()
        && !flags::is_app_server(user_args)
}

/// Returns the config that the user's flags amount to.
fn by_flags(given: &[Override], user_args: &[OsString]) -> Value {
    let mut config = json!({});
    given.iter().for_each(|given| given.apply(&mut config));
    // On the screen, `--approve-for-me` lasts for only one conversation.
    if args::has_flag(user_args, "--approve-for-me") && flags::is_exec(user_args) {
        config[MODE_KEY] = WORKSPACE.into();
    }
    config
}

/// Reports whether a permission profile, with those that it extends, opens the network and lets
/// commands write everywhere.
fn is_unconfined(name: &str, profiles: &Value) -> bool {
    // The limit ends a cycle, which Codex refuses.
    let parent = |child: &&Value| profiles.get(child["extends"].as_str()?);
    let chain: Vec<_> = std::iter::successors(profiles.get(name), parent).take(32).collect();
    let mut profile = json!({});
    chain.into_iter().rev().for_each(|part| merge(&mut profile, part.clone()));
    let paths = &profile["filesystem"];
    let mut grants = paths.as_object().into_iter().flat_map(|paths| paths.values());
    name == ":danger-full-access"
        || (profile["network"]["enabled"] == true
            && [":root", "/"].iter().any(|root| paths[root] == "write")
            && grants.all(|access| access == "write" || access.is_number()))
}

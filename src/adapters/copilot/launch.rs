//! Fits a build to the user's flags, variables and settings.

use super::render::{INSTRUCTIONS, LaunchData};
use super::settings::{self, ConfigFiles, HOME, HOME_FLAG};
use super::{Copilot, PROFILE, events, isolation, servers};
use crate::base::error::Result;
use crate::harness::kit::args;
use crate::harness::{Effect, Feature, Harness, LaunchContext, LaunchSpec, Losses};

pub fn adjust(start: &LaunchContext<'_>, launch: &mut LaunchSpec) -> Result<()> {
    let mut memo: LaunchData = start.recipe.recall();
    let places = ConfigFiles::of(&start.setup, &launch.user_args);
    launch.refuse_bypass(start.recipe, |it| is_on_screen(it).then(|| places.allow_all())?);
    servers::complete(std::mem::take(&mut memo.late_servers), start.recipe, launch);
    if memo.has_instructions {
        add_instructions(start, launch);
    }
    if memo.has_hooks {
        let cause = without_plugins(launch).or_else(|| places.hook_blocker());
        let cause = cause.or_else(|| unchecked_list(start, &memo, &places));
        // An isolated home links to this directory if it exists, and otherwise has its own.
        let data = places.home.join("plugin-data");
        let is_used = !start.recipe.isolate || data.symlink_metadata().is_ok();
        let no_data =
            || launch.need_for_hooks(is_used.then(|| data.join("_direct"))?, start.setup.paths);
        if let Some(cause) = cause.or_else(no_data) {
            launch.lose_hooks(&cause, start.recipe.guarded());
        } else if Copilot.serves_on_socket(&launch.user_args) {
            // Only an administrator's hooks outlast such a setting. The launch goes on, since the
            // server may never be asked about those projects.
            let cause =
                "this server cannot hold any restriction in a project that switches hooks off";
            launch.lose_each(
                Feature::Hooks,
                Effect::Weakened,
                cause,
                places.hook_blockers_elsewhere(),
            );
        }
        decide_if_hooks_may_allow(&memo, &places, launch);
    }
    if start.recipe.isolate {
        isolation::apply(start, &memo, &places, launch)?;
    } else if !memo.skills.is_empty() {
        launch.warn_of_shadowed(PROFILE.title, &memo.skills, places.skills(), &start.setup);
    }
    Ok(())
}

/// Reports whether Copilot opens its own screen, the only place where it applies a default mode.
fn is_on_screen(launch: &LaunchSpec) -> bool {
    let others = ["-p", "--prompt", "--acp", "--server", "--headless"];
    !others.iter().any(|flag| args::has_flag(&launch.user_args, flag))
}

/// Returns a cause if a flag names another home whose `disabledHooks` might switch off the guard.
/// The build has been checked only against the usual home's list.
fn unchecked_list(
    start: &LaunchContext<'_>,
    memo: &LaunchData,
    places: &ConfigFiles<'_>,
) -> Option<String> {
    start.recipe.guarded().next()?;
    let keys = settings::disabled_hooks(places.setup, &places.home);
    keys.iter().any(|key| !memo.disabled_hooks.contains(key)).then(|| {
        format!("`disabledHooks` with {HOME_FLAG} (name that directory in {HOME} instead)")
    })
}

fn add_instructions(start: &LaunchContext<'_>, launch: &mut LaunchSpec) {
    const DIRS: &str = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS";
    let dir = start.dir.join(INSTRUCTIONS);
    let cause = if args::has_flag(&launch.user_args, "--no-custom-instructions") {
        "--no-custom-instructions switches them off"
    } else if dir.as_os_str().as_encoded_bytes().contains(&b',') {
        "Copilot CLI cannot read a path with a comma in it; set UMBEL_CACHE_DIR to one without"
    } else {
        let mut dirs = launch.variable(DIRS).unwrap_or_default();
        dirs.push(if dirs.is_empty() { "" } else { "," });
        dirs.push(dir);
        return launch.set_env(DIRS, dirs);
    };
    launch.lose(
        Feature::Instructions,
        Effect::Dropped,
        format!("the bundle's instructions are skipped: {cause}"),
    );
}

/// Finds the argument that runs an agent without the plugin's hooks.
fn without_plugins(launch: &LaunchSpec) -> Option<String> {
    let given = &launch.user_args;
    let word = given.get(args::first_word(&PROFILE, given));
    // Any flag may stand before a subcommand, but none goes with a prompt.
    let has_prompt =
        ["-p", "--prompt", "-i", "--interactive"].iter().any(|flag| args::has_flag(given, flag));
    let subcommand = ["init", "workflow"].into_iter().find(|name| {
        word.is_some_and(|word| word == name)
            || (!has_prompt && given.iter().any(|arg| arg == name))
    });
    let remote = args::has_flag(given, "--connect").then(|| "--connect".to_owned());
    subcommand.map(|name| format!("`copilot {name}`")).or(remote)
}

/// Tells the hooks whether they may allow a call. They may not if the user has deny rules, because
/// Copilot checks none of its own rules once a hook has allowed a call.
fn decide_if_hooks_may_allow(memo: &LaunchData, places: &ConfigFiles<'_>, launch: &mut LaunchSpec) {
    let flags = ["--deny-tool", "--deny-url", "--disallow-temp-dir"];
    let flag = flags.into_iter().find(|flag| args::has_flag(&launch.user_args, flag));
    let denial = flag.map(str::to_owned).or_else(|| places.denial());
    launch.set_env(events::MAY_ALLOW, if denial.is_none() { "1" } else { "0" });
    if let Some(denial) = denial {
        let cause = format!(
            "the bundle's allow rules would override {denial}, so Copilot CLI still asks for"
        );
        launch.lose_each(Feature::Permissions, Effect::Dropped, &cause, &memo.allowed);
    }
}

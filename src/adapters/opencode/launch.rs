//! Fits the build to the user's own variables, and keeps OpenCode's start-up out of their config.

use std::ffi::OsString;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::render::{CONFIG, LaunchData, PLUGIN, SPARE_PLUGIN};
use super::setup::Sources;
use super::{CONTENT, DIR, FILE, OpenCode, PURE, RESTORE, config_text, is_on, shadow};
use crate::artifact::Kind;
use crate::base::error::Result;
use crate::base::paths::variable;
use crate::harness::kit::args;
use crate::harness::{Harness, LaunchContext, LaunchSpec};

const CONFIG_HOME: &str = "XDG_CONFIG_HOME";

pub fn adjust(start: &LaunchContext<'_>, launch: &mut LaunchSpec) -> Result<()> {
    let memo: LaunchData = start.recipe.recall();
    let sources = sources(start, launch);
    let mut restore = Map::new();
    let mut set_for_start_up = |launch: &mut LaunchSpec, name: &str, value: OsString| {
        let before = launch.variable(name).map(|value| value.to_string_lossy().into_owned());
        restore.insert(name.to_owned(), before.into());
        launch.set_env(name, value);
    };

    let home = shadow::config_home(&sources)?;
    let is_shadowed = home.is_some();
    if let Some(mut home) = home {
        home.optional_by = Some(CONFIG_HOME).filter(|name| !launch.env.contains_key(*name));
        set_for_start_up(launch, CONFIG_HOME, home.dir.clone().into());
        launch.overlays.push(home);
    }

    // Restoring the config home does not need the plugin: programs find the user's config through
    // the overlay's links.
    let is_pure = args::has_flag(&launch.user_args, "--pure");
    let hook_blocker =
        is_pure.then_some("--pure").or(launch.variable(PURE).filter(is_on).map(|_| PURE));
    let is_needed = memo.has_plugin
        || (sources.own_dir.is_some() && memo.has_definitions)
        || shares_a_server_name(&memo, &sources);
    let has_plugin = hook_blocker.is_none() && (is_needed || is_shadowed);
    match hook_blocker {
        Some(cause) if is_needed => launch.lose_hooks(cause, start.recipe.guarded()),
        _ => {}
    }
    if args::has_flag(&launch.user_args, "--attach") {
        launch.lose_bundle("--attach runs the turn on another server", start.recipe);
    }

    // Keep npm offline at start-up. With a plugin, OpenCode waits for its installs, for over a
    // minute without a network, and ours needs none. A server is left online, because the first
    // project that it opens may be any other, with plugins to install.
    let would_wait =
        || sources.local_dirs().iter().any(|dir| !shadow::is_installed(dir, &start.setup));
    if has_plugin
        && !OpenCode.serves_on_socket(&launch.user_args)
        && would_wait()
        && sources.code().is_empty()
        && !sources.content_mentions("\"plugin\"")
    {
        set_for_start_up(launch, "npm_config_offline", "true".into());
    }

    let mut added = json!({});
    if has_plugin && (sources.own_dir.is_some() || !memo.has_plugin) {
        let plugin = start.dir.join(if memo.has_plugin { PLUGIN } else { SPARE_PLUGIN });
        added["plugin"] = json!([plugin]);
    }
    if sources.own_dir.is_some() {
        if launch.variable(DIR).is_some_and(|dir| dir == start.dir) {
            launch.env.shift_remove(DIR);
        }
        let skills = start.dir.join("skills");
        if skills.is_dir() {
            added["skills"] = json!({"paths": [skills]});
        }
    }
    if sources.own_dir.is_some() || added != json!({}) {
        add_to_content(&added, start, &sources, launch)?;
    }
    if has_plugin && !restore.is_empty() {
        launch.set_hidden_env(RESTORE, Value::from(restore).to_string(), "<your own values>");
    }
    Ok(())
}

/// Locates the user's set-up as OpenCode would find it, the bundle's `env` included.
fn sources<'a>(start: &'a LaunchContext<'a>, launch: &LaunchSpec) -> Sources<'a> {
    let cwd = &start.setup.paths.cwd;
    let set = |name| launch.variable(name).filter(|value| !value.is_empty());
    let mut sources = Sources::of(&start.setup);
    let mut dirs = [set(DIR), variable(DIR)].into_iter().flatten();
    sources.own_dir = dirs.find(|dir| dir != start.dir).map(|dir| cwd.join(dir));
    sources.own_file = set(FILE).map(|file| cwd.join(file));
    sources.own_content = set(CONTENT);
    if let Some(home) = set(CONFIG_HOME) {
        sources.config_home = cwd.join(home);
    }
    // OpenCode takes its project as an argument too.
    let named = launch.user_args.iter().cloned().chain(args::values(&launch.user_args, &["--dir"]));
    for dir in named.filter_map(|arg| cwd.join(arg).canonicalize().ok()).filter(|dir| dir.is_dir())
    {
        sources.add_project(&dir);
    }
    sources
}

fn shares_a_server_name(memo: &LaunchData, sources: &Sources<'_>) -> bool {
    !memo.servers.is_empty()
        && (memo.servers.iter().any(|name| sources.content_mentions(name))
            || sources.keys(Kind::Mcp, "/mcp").iter().any(|own| memo.servers.contains(&own.name)))
}

/// Adds config to `OPENCODE_CONFIG_CONTENT`. If `OPENCODE_CONFIG_DIR` names the user's own
/// directory, the build's whole config goes this way too.
fn add_to_content(
    added: &Value,
    start: &LaunchContext<'_>,
    sources: &Sources<'_>,
    launch: &mut LaunchSpec,
) -> Result<()> {
    let origin = Path::new(CONTENT);
    let built = match sources.own_dir {
        Some(_) => fs_err::read_to_string(start.dir.join(CONFIG))?,
        None => String::new(),
    };
    let ours = config_text::merge(origin, &built, &config_text::write(added))?;
    match &sources.own_content {
        None => launch.set_env(CONTENT, ours),
        Some(theirs) => {
            let merged = config_text::merge(origin, &theirs.to_string_lossy(), &ours)?;
            launch.set_hidden_env(CONTENT, merged, format!("<your own value, merged with> {ours}"));
        }
    }
    Ok(())
}

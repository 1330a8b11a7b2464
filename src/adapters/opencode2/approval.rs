//! Finds out whether OpenCode's client approves every prompt by itself. Its server cannot tell that
//! answer from the user's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::launch::subcommand;
use crate::base::files;
use crate::base::paths::{Paths, variable};
use crate::document::parse_json;
use crate::harness::kit::args;
use crate::harness::{LaunchContext, LaunchSpec};

/// Names the variable that is `1` if a flag approves every prompt, and `0` if an editor answers
/// them. The server never sees the user's arguments.
const APPROVES_ALL: &str = "UMBEL_OPENCODE_APPROVES_ALL";
const APPROVING_FLAGS: [&str; 3] = ["--auto", "--yolo", "--dangerously-skip-permissions"];
/// Names the variable whose settings are laid over those in `cli.json`.
const CLIENT_CONTENT: &str = "OPENCODE_CLI_CONFIG_CONTENT";

/// Tells the guard what the arguments say about prompts, and refuses a screen that would skip them
/// if the bundle forbids that.
pub fn adjust(start: &LaunchContext<'_>, launch: &mut LaunchSpec) {
    let subcommand = subcommand(&launch.user_args);
    let is_on_screen = !matches!(subcommand, Some("acp" | "run" | "serve"));
    if APPROVING_FLAGS.iter().any(|flag| args::has_flag(&launch.user_args, flag)) {
        launch.set_env(APPROVES_ALL, "1");
    } else if subcommand == Some("acp") {
        launch.set_env(APPROVES_ALL, "0");
    }
    if is_on_screen {
        let paths = start.setup.paths;
        launch.refuse_bypass(start.recipe, |it| setting(paths, |name| it.variable(name)));
    }
}

/// Names what would approve a prompt that opened now. The guard reads the setting each time, since
/// the user can change it on the screen.
pub fn approver(paths: &Paths) -> Option<String> {
    match variable(APPROVES_ALL) {
        Some(value) => (value != "0").then(|| "--auto".to_owned()),
        None => setting(paths, variable),
    }
}

/// Names the setting that makes the screen accept every prompt, and where it is set.
fn setting(paths: &Paths, variable: impl Fn(&'static str) -> Option<OsString>) -> Option<String> {
    let dir = |name| variable(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let usual = dir("XDG_CONFIG_HOME").unwrap_or_else(|| paths.home.join(".config"));
    let file = dir("OPENCODE_CONFIG_DIR").unwrap_or(usual.join("opencode")).join("cli.json");
    let mode_in = |place: &Path, text: String| {
        let settings = parse_json(place, &text).ok()?.to_json();
        let accepts = settings["session"]["permissions"].as_str()? == "autoaccept";
        Some(accepts.then(|| format!("`session.permissions: autoaccept` in {}", place.display())))
    };
    let inline = variable(CLIENT_CONTENT).and_then(|text| text.into_string().ok());
    inline
        .and_then(|text| mode_in(CLIENT_CONTENT.as_ref(), text))
        .or_else(|| mode_in(&file, files::read_text(&file).ok()??))?
}

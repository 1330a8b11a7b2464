//! Starts a private server with the build, and keeps the build out of the shared service.
//!
//! The service reads its config once, from whoever starts it. So it would either ignore the bundle,
//! or keep it for every later session in every project.

use std::ffi::OsString;
use std::path::Path;

use serde_json::json;

use super::render::CONFIG;
use super::{PROFILE, approval};
use crate::adapters::opencode::{CONTENT, RESTORE, config_text};
use crate::base::error::Result;
use crate::harness::kit::args;
use crate::harness::{LaunchContext, LaunchSpec};

const STANDALONE: &str = "--standalone";

pub fn adjust(start: &LaunchContext<'_>, launch: &mut LaunchSpec) -> Result<()> {
    if let Some(flag) = flag_for_another_server(&launch.user_args) {
        launch.lose_bundle(&format!("{flag} runs the session on another server"), start.recipe);
        return Ok(());
    }
    // These two are private servers already, and reject the flag.
    if !matches!(subcommand(&launch.user_args), Some("acp" | "serve")) {
        // Attach the value, since the flag would otherwise take a next word such as `no` for one.
        launch.args.push(format!("{STANDALONE}=true").into());
    }

    approval::adjust(start, launch);

    let ours = fs_err::read_to_string(start.dir.join(CONFIG))?;
    let theirs = launch.variable(CONTENT).map(|text| text.to_string_lossy().into_owned());
    match &theirs {
        None => launch.set_env(CONTENT, &ours),
        Some(theirs) => {
            let merged = config_text::merge(Path::new(CONTENT), theirs, &ours)?;
            launch.set_hidden_env(CONTENT, merged, format!("<your own value, merged with> {ours}"));
        }
    }
    // The plugin puts this back, so that an `opencode` in the agent's shell cannot carry the
    // bundle into a service that it starts.
    launch.set_hidden_env(RESTORE, json!({CONTENT: theirs}).to_string(), "<your own values>");
    Ok(())
}

pub fn subcommand(args: &[OsString]) -> Option<&str> {
    args.get(args::first_word(&PROFILE, args))?.to_str()
}

/// Returns the flag, if any, by which the user chooses a server that umbel does not start.
fn flag_for_another_server(args: &[OsString]) -> Option<&'static str> {
    const NO: [&str; 5] = ["false", "no", "n", "off", "0"];
    let is_no = |value: &OsString| NO.iter().any(|no| value.eq_ignore_ascii_case(no));
    let mut flags = ["--server", "--no-standalone", "--wizard"].into_iter();
    let is_switched_off = || args::values(args, &[STANDALONE]).iter().any(is_no);
    flags
        .find(|flag| args::has_flag(args, flag))
        .or_else(|| is_switched_off().then_some("--standalone=false"))
}

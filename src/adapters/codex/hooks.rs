//! Writes umbel's hooks for Codex, and marks them as trusted.
//!
//! Codex silently skips a hook unless its hash is on record. Its flag that lifts the check would
//! run the user's and the project's unreviewed hooks too, so umbel gives the hash of each of its
//! own. Codex does not promise how that hash is made, so [`trusted_events`] checks it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::prompts::Texts;
use super::{config, flags};
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::harness::kit::probe;
use crate::harness::{
    Dispatch, Effect, Feature, GUARD_EVENT, LaunchContext, LaunchSpec, Losses, Plan, Target,
};

pub const BUNDLE_EVENTS: &[&str] =
    &["SessionStart", "UserPromptSubmit", GUARD_EVENT, "PostToolUse", "Stop", "SessionEnd"];
const OWN_EVENTS: &[&str] = &["PermissionRequest", "Interrupt", "SubagentStart"];
/// This is the longest time that Codex gives the hooks of a session or turn that is being ended.
const SHUTDOWN_TIMEOUT_SECONDS: u64 = 3;

/// Maps each event to its one handler.
pub type Handlers = IndexMap<String, Handler>;

/// Describes one hook's handler. It has every field that Codex hashes, in alphabetical order.
#[derive(Serialize, Deserialize)]
pub struct Handler {
    #[serde(rename = "additionalContextLimit", skip_serializing_if = "Option::is_none")]
    context_limit: Option<u64>,
    r#async: bool,
    command: String,
    timeout: u64,
    r#type: String,
}

impl Handler {
    fn new(event: &str, command: String, timeout: u64) -> Self {
        let is_parting = matches!(event, "SessionEnd" | "Interrupt");
        let gives_context = !is_parting && !matches!(event, "Stop" | "PermissionRequest");
        Self {
            // Zero means no limit. With any limit, Codex cuts the middle out of long instructions.
            context_limit: gives_context.then_some(0),
            r#async: false,
            command,
            timeout: if is_parting { SHUTDOWN_TIMEOUT_SECONDS } else { timeout },
            r#type: "command".to_owned(),
        }
    }
}

pub fn handlers(
    dispatch: &Dispatch,
    texts: Texts,
    target: &Target<'_>,
    plan: &mut Plan,
) -> Handlers {
    let ending = dispatch.hooks.iter().filter(|hook| hook.event == "SessionEnd");
    if ending.filter_map(|hook| hook.timeout).any(|seconds| seconds > SHUTDOWN_TIMEOUT_SECONDS) {
        let message =
            format!("Codex ends a SessionEnd hook after {SHUTDOWN_TIMEOUT_SECONDS} seconds");
        plan.lose(Feature::Hooks, Effect::Weakened, message);
    }
    let handler = |event: &&str| {
        let gives_text = match *event {
            "SessionStart" | "SubagentStart" => texts.has_instructions,
            "UserPromptSubmit" => texts.has_prompts,
            _ => false,
        };
        // Reports have no use for the start of a subagent.
        let heard = dispatch
            .subscribe(event, gives_text, target, plan)
            .filter(|_| gives_text || *event != "SubagentStart")?;
        let handler = Handler::new(event, target.hook_command("", heard.guards), heard.seconds);
        Some(((*event).to_owned(), handler))
    };
    BUNDLE_EVENTS.iter().chain(OWN_EVENTS).filter_map(handler).collect()
}

fn snake_case(event: &str) -> String {
    let mut snake = String::new();
    for c in event.chars() {
        if c.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(c.to_ascii_lowercase());
    }
    snake
}

/// Returns Codex's key for the first handler that a command line gives for an event.
pub fn key(event: &str) -> String {
    format!("/<session-flags>/config.toml:{}:0:0", snake_case(event))
}

/// Builds the `hooks` table, with the hash that makes Codex trust each hook.
pub fn table(handlers: &Handlers) -> Value {
    let mut table = json!({});
    for (event, handler) in handlers {
        let identity = json!({"event_name": snake_case(event), "hooks": [handler]});
        let hash = format!("sha256:{}", Digest::of(identity.to_string()));
        table[event] = json!([{"hooks": [handler]}]);
        // Set `enabled` too. Every launch has the same keys, so a hook that was once switched off
        // in Codex's list would stay off.
        table["state"][key(event)] = json!({"enabled": true, "trusted_hash": hash});
    }
    table
}

/// Lists the events whose handler this Codex would run. Codex is asked once per version.
pub fn trusted_events(start: &LaunchContext<'_>, launch: &LaunchSpec) -> Result<Vec<&'static str>> {
    let events = || BUNDLE_EVENTS.iter().chain(OWN_EVENTS).copied();
    let sample = |event: &str| (event.to_owned(), Handler::new(event, "'é \"\\' || :".into(), 10));
    let args = |handlers: Handlers| flags::overrides(&json!({"hooks": table(&handlers)}));
    // Every launch spells the question, so the hash of one handler stands for how all are hashed.
    let one = args([sample(GUARD_EVENT)].into());
    let mut question = format!("{one:?} {BUNDLE_EVENTS:?} {OWN_EVENTS:?}");
    // An administrator's files decide too, and they are all that the probe sees of the set-up.
    for path in config::system_files() {
        question.extend(files::read_text(&path).ok().flatten());
    }
    let ask = || list_trusted(start, launch, &args(events().map(sample).collect()));
    let keys = start.once_per_version(&question, ask)?;
    Ok(events().filter(|event| keys.contains(&key(event))).collect())
}

/// Lists the keys of the hooks that Codex trusts. It asks Codex's app server in an empty home, so
/// that nothing of the user's is started or changed.
fn list_trusted(start: &LaunchContext<'_>, launch: &LaunchSpec, args: &[String]) -> Result<String> {
    files::create_private_dir(&start.setup.paths.cache)?;
    let home = tempfile::Builder::new().prefix(".codex-").tempdir_in(&start.setup.paths.cache)?;
    let offline = "analytics.enabled = false\nfeatures = { hooks = true, plugins = false }\n";
    files::write_private(&home.path().join(config::FILE), offline)?;
    let mut command = probe::command(start, launch);
    command.args(args).arg("app-server").env(config::HOME_VARIABLE, home.path());
    let client = json!({"name": "umbel", "version": env!("CARGO_PKG_VERSION")});
    let requests = [
        json!({"id": "hello", "method": "initialize", "params": {"clientInfo": client}}),
        json!({"method": "initialized"}),
        json!({"id": "umbel-hooks", "method": "hooks/list", "params": {}}),
    ];
    let input = requests.map(|request| format!("{request}\n")).concat();
    let line = probe::ask(command, input, |line| line.contains("\"umbel-hooks\""))?;
    let answer: Value = serde_json::from_str(&line.unwrap_or_default()).unwrap_or_default();
    let hooks = answer["result"]["data"][0]["hooks"].as_array();
    let hooks = hooks.ok_or_else(|| Error::failed("its app server does not list hooks"))?;
    let trusted =
        hooks.iter().filter(|hook| hook["trustStatus"] == "trusted" && hook["enabled"] == true);
    Ok(trusted.filter_map(|hook| hook["key"].as_str()).collect::<Vec<_>>().join("\n"))
}

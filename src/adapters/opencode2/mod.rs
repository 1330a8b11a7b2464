//! Adapts a bundle to OpenCode 2, through a private server that gets the build as inline config,
//! with a plugin that calls `umbel hook`.
//!
//! It is a different program from OpenCode 1 under the same name. What the two have in common, such
//! as the text of a config and the patterns of rules, comes from that adapter.

mod approval;
mod events;
mod launch;
mod render;
mod rules;
mod setup;

use std::ffi::OsString;
use std::path::Path;

pub use self::render::PLUGIN_SOURCE;
pub use self::rules::action_of;
use super::opencode;
use crate::base::error::Result;
use crate::bundle::Bundle;
use crate::harness::Feature::*;
use crate::harness::Level::{BestEffort, Supported, Unsupported};
use crate::harness::kit::acp::Acp;
use crate::harness::kit::args;
use crate::harness::protocol::Protocol;
use crate::harness::records::Records;
use crate::harness::{
    Bypass, Enforcement, Event, Footprint, Grade, Harness, InstructionHandling, LaunchContext,
    LaunchSpec, NativeSetup, Plan, Profile, RawEvent, Reply, Setup, Target, Verdict, Version,
    Versions,
};
use crate::policy::{Clause, ToolList};

pub struct OpenCode2;

const PROFILE: Profile = Profile {
    title: "OpenCode 2",
    install: "npm install -g @opencode/cli",
    tested_version: "2.2.5",
    versions: Versions {
        oldest: Version::new(2, 2, 5),
        majors: &[2],
        answer: "opencode {}",
        package: "@opencode/cli",
    },
    management: &[
        "api",
        "auth",
        "debug",
        "mcp",
        "models",
        "pair",
        "plugin",
        "reload",
        "service",
        "session",
        "stats",
        "uninstall",
        "update",
        "upgrade",
        "-v",
        "--completions",
    ],
    leading_flags: &["--print-logs", "--log-level=", "--standalone", "--server="],
    support: &[
        (Skills, Supported, "their own files are readable; `allowed-tools` and `model` warn"),
        (
            Agents,
            Supported,
            "as subagents, with `tools`, `disallowedTools`, `color`, `model` and `maxTurns`; other fields warn",
        ),
        (
            Hooks,
            BestEffort,
            "skipped with a warning, unless `bridgeHooks` runs command hooks for the six common events",
        ),
        (Mcps, Supported, "stdio and HTTP; SSE warns"),
        (Commands, Supported, "as `/<name>`, on its screen; `allowed-tools` warns"),
        (Instructions, Supported, "added to the system prompt, beside your `AGENTS.md`"),
        (Model, Supported, "`provider/id`, or an alias mapped in `config.toml`"),
        (Env, Supported, "reaches the shell, hooks and servers"),
        (Permissions, Supported, "the guard, and native `deny` rules stored on the conversation"),
        (StatusLine, Unsupported, "it has no status line command"),
        (OutputStyle, Unsupported, "it has no output styles"),
        (Reports, Supported, "all four"),
        (Resume, Supported, "proved by a row in its database"),
        (Log, Supported, "every call of a tool that the model is offered, but `execute` itself"),
        (Usage, Supported, "from its database, with its own cost"),
    ],
    isolation: (
        Grade::Scoped,
        "hides ambient skills, subagents and servers from the model; commands and plugins still load",
    ),
    ..opencode::PROFILE
};

impl Harness for OpenCode2 {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn instruction_handling(&self) -> InstructionHandling {
        InstructionHandling {
            scoped_at: Some("PostToolUse"),
            own_files: &[&["AGENTS.md"]],
            ..Default::default()
        }
    }

    fn name(&self) -> &'static str {
        "opencode-2"
    }

    fn enforce(&self, clause: &Clause) -> Enforcement {
        Enforcement::by_guard(clause)
    }

    fn enforce_tool_list(&self, _: &ToolList) -> Enforcement {
        Enforcement::Guard
    }

    fn render(&self, bundle: &Bundle, target: &Target<'_>) -> Result<Plan> {
        Ok(render::plan(bundle, target))
    }

    fn launch(&self, start: &LaunchContext<'_>, launch: &mut LaunchSpec) -> Result<()> {
        launch::adjust(start, launch)
    }

    fn passes_through(&self, args: &[OsString]) -> bool {
        // The shared service serves every project, so no bundle may get into it.
        let is_service =
            launch::subcommand(args) == Some("serve") && args::has_flag(args, "--service");
        is_service || args::is_management(&PROFILE, args)
    }

    fn protocol(&self, args: &[OsString]) -> Option<&'static dyn Protocol> {
        (launch::subcommand(args) == Some("acp")).then_some(&Acp)
    }

    fn serves_on_socket(&self, args: &[OsString]) -> bool {
        launch::subcommand(args) == Some("serve")
    }

    fn bypasses(&self) -> Option<&'static [Bypass]> {
        opencode::OpenCode.bypasses()
    }

    fn footprint(&self, setup: &Setup<'_>) -> Footprint {
        opencode::sandbox::footprint(setup)
    }

    fn model_urls(&self, setup: &Setup<'_>, launch: &LaunchSpec) -> Vec<String> {
        opencode::sandbox::model_urls(setup, launch)
    }

    fn decode(&self, raw: &RawEvent<'_>) -> Result<Event> {
        events::decode(raw)
    }

    fn encode(&self, raw: &RawEvent<'_>, event: &Event, verdict: &Verdict) -> Reply {
        events::encode(raw, event, verdict)
    }

    fn records(&self) -> &'static dyn Records {
        &opencode::usage::Database
    }

    fn resume_args(&self, conversation: &str, args: &[OsString]) -> Vec<OsString> {
        let has_subcommand = matches!(launch::subcommand(args), Some("run" | "mini"));
        let at = if has_subcommand { args::first_word(&PROFILE, args) + 1 } else { 0 };
        let mut args = args.to_vec();
        args.insert(at, format!("--session={conversation}").into());
        args
    }

    fn resume_proof(&self, conversation: &str, _: &Path, setup: &Setup<'_>) -> Result<()> {
        opencode::prove_by(opencode::usage::IN_VERSION_2, conversation, setup)
    }

    fn inspect(&self, setup: &Setup<'_>) -> NativeSetup {
        setup::inspect(setup)
    }
}

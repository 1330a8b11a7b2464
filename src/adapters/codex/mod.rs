//! Adapts a bundle to Codex, through `-c` overrides and hooks that are trusted one by one. Codex's
//! home is left as it is.

mod agents;
mod app_server;
mod config;
mod events;
mod export;
mod flags;
mod full_access;
mod history;
mod hooks;
mod launch;
mod prompts;
mod render;
mod rules;
mod sandbox;
mod servers;
mod setup;
mod usage;

use std::ffi::OsString;
use std::path::Path;

use crate::base::error::Result;
use crate::bundle::Bundle;
use crate::harness::Feature::*;
use crate::harness::Level::{BestEffort, NoOp, Supported, Unsupported};
use crate::harness::embedding::{AcpAgent, Embedding, VsCodeExtension};
use crate::harness::kit::args;
use crate::harness::protocol::Protocol;
use crate::harness::records::Records;
use crate::harness::{
    Bypass, Enforcement, Event, Footprint, Grade, Harness, InstructionHandling, LaunchContext,
    LaunchSpec, NativeSetup, Plan, Profile, RawEvent, Reply, Setup, Target, Verdict, Version,
    Versions,
};
use crate::policy::{Clause, ToolList};

pub struct Codex;

const PROFILE: Profile = Profile {
    id: "codex",
    title: "Codex",
    binary: "codex",
    provider: "codex",
    install: "npm install -g @openai/codex",
    tested_version: "0.177.3",
    versions: Versions {
        oldest: Version::new(0, 157, 0),
        majors: &[0],
        answer: "codex-cli {}",
        package: "@openai/codex",
    },
    always_shimmed: false,
    management: &[
        "archive",
        "completion",
        "debug",
        "delete",
        "doctor",
        "exec-server",
        "execpolicy",
        "features",
        "help",
        "login",
        "logout",
        "mcp",
        "migrate-nfs-db",
        "migrate-rollouts",
        "plugin",
        "queue",
        "remote-control",
        "responses-api-proxy",
        "sandbox",
        "tcp-tunnel",
        "unarchive",
        "update",
        "-V",
    ],
    // This includes the flags of `exec`, which has subcommands of its own.
    leading_flags: &[
        "-a=",
        "--ask-for-approval=",
        "-c=",
        "--config=",
        "-C=",
        "--cd=",
        "-m=",
        "--model=",
        "-o=",
        "--output-last-message=",
        "-p=",
        "--profile=",
        "-s=",
        "--sandbox=",
        "--add-dir=",
        "--approve-for-me",
        "--color=",
        "--dangerously-bypass-approvals-and-sandbox",
        "--dangerously-bypass-hook-trust",
        "--disable=",
        "--enable=",
        "--ephemeral",
        "--ignore-rules",
        "--ignore-user-config",
        "--json",
        "--local-provider=",
        "--no-alt-screen",
        "--no-daemon",
        "--oss",
        "--output-schema=",
        "--search",
        "--skip-git-repo-check",
        "--strict-config",
        "--trust",
        "--yolo",
    ],
    support: &[
        (Skills, BestEffort, "listed in the instructions, and invoked as `$name`"),
        (
            Agents,
            Supported,
            "the guard holds a tool list; one without `WebSearch` switches off web search",
        ),
        (
            Hooks,
            BestEffort,
            "command hooks for six events; `allow` skips no prompt, and `ask` blocks",
        ),
        (Mcps, Supported, "stdio and HTTP; SSE, or a `${VAR}` in a URL, warns"),
        (Commands, BestEffort, "typed as `$name arguments`; inline shell is not run"),
        (Instructions, Supported, "added by a hook, for subagents too"),
        (Model, Supported, "any id but Claude's; `-m` wins"),
        (Env, Supported, "reaches the shell, hooks and the bundle's servers"),
        (
            Permissions,
            BestEffort,
            "`deny` holds through the guard; `ask` blocks; `allow` works only for the bundle's servers",
        ),
        (StatusLine, NoOp, "its status line runs no command"),
        (OutputStyle, Unsupported, "it has no output styles"),
        (Reports, Supported, "all four, from the first prompt on"),
        (Resume, Supported, "proved by the rollout file"),
        (Log, Supported, "every call but a web search; it does not tell a command's exit code"),
        (Usage, Supported, "from the rollouts; the cost is an estimate"),
    ],
    suppression: (Grade::BestEffort, "the bundle is added to your config and the project's"),
    isolation: (
        Grade::Scoped,
        "hides skills, servers, hooks, plugins and apps; your agents and the project's, and `~/.codex/AGENTS.md`, still load",
    ),
};

impl Harness for Codex {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn instruction_handling(&self) -> InstructionHandling {
        InstructionHandling {
            scoped_at: Some("PostToolUse"),
            is_compaction: Some(|raw| raw.text("/source") == Some("compact")),
            own_files: &[&["AGENTS.override.md"], &["AGENTS.md"]],
            ..Default::default()
        }
    }

    fn enforce(&self, clause: &Clause) -> Enforcement {
        Enforcement::by_guard(clause)
    }

    /// Reports whether the clause covers `WebFetch`. Such a rule also switches off web search,
    /// which can open any page and fires no hook.
    fn costs_other_tools(&self, clause: &Clause) -> bool {
        clause.tools.lists(crate::artifact::tools::WEB_FETCH)
    }

    fn list_costs_other_tools(&self, list: &ToolList) -> bool {
        !agents::may_search(list)
    }

    fn enforce_tool_list(&self, _: &ToolList) -> Enforcement {
        Enforcement::Guard
    }

    fn render(&self, bundle: &Bundle, target: &Target<'_>) -> Result<Plan> {
        Ok(render::plan(bundle, target))
    }

    fn launch(&self, start: &LaunchContext<'_>, launch: &mut LaunchSpec) -> Result<()> {
        launch::adjust(start, launch);
        Ok(())
    }

    fn passes_through(&self, args: &[OsString]) -> bool {
        (args::is_management(&PROFILE, args) || flags::manages_app_server(args))
            && self.sessions_elsewhere(args).is_none()
    }

    fn sessions_elsewhere(&self, args: &[OsString]) -> Option<&'static str> {
        match args::subcommand(&PROFILE, args)[..] {
            ["remote-control", "stop" | "pair" | "help", ..] => None,
            ["remote-control", ..] => {
                Some("`codex remote-control` runs its sessions in a shared server")
            }
            _ => None,
        }
    }

    fn protocol(&self, args: &[OsString]) -> Option<&'static dyn Protocol> {
        flags::serves_on_stdio(args).then_some(&app_server::AppServer)
    }

    fn serves_on_socket(&self, args: &[OsString]) -> bool {
        flags::is_app_server(args) && !flags::serves_on_stdio(args)
    }

    fn embedding(&self) -> Option<Embedding> {
        Some(Embedding {
            acp: AcpAgent::Bridge {
                program: "codex-acp",
                package: "@agentclientprotocol/codex-acp",
                variable: "CODEX_PATH",
            },
            neovim_adapter: "codex",
            vscode: Some(VsCodeExtension {
                id: "openai.chatgpt",
                setting: "chatgpt.cliExecutable",
            }),
            sdks: &[],
        })
    }

    fn bypasses(&self) -> Option<&'static [Bypass]> {
        Some(&[
            Bypass::Flag("--dangerously-bypass-approvals-and-sandbox"),
            Bypass::Flag("--yolo"),
            Bypass::Value(&["-s", "--sandbox"], "danger-full-access"),
        ])
    }

    fn footprint(&self, setup: &Setup<'_>) -> Footprint {
        sandbox::footprint(setup)
    }

    fn model_urls(&self, setup: &Setup<'_>, launch: &LaunchSpec) -> Vec<String> {
        sandbox::model_urls(setup, launch)
    }

    fn decode(&self, raw: &RawEvent<'_>) -> Result<Event> {
        events::decode(raw)
    }

    fn encode(&self, raw: &RawEvent<'_>, event: &Event, verdict: &Verdict) -> Reply {
        events::encode(raw, event, verdict)
    }

    fn records(&self) -> &'static dyn Records {
        &usage::Rollouts
    }

    fn resume_args(&self, conversation: &str, args: &[OsString]) -> Vec<OsString> {
        flags::with_resume(conversation, args)
    }

    fn resume_proof(&self, conversation: &str, _: &Path, setup: &Setup<'_>) -> Result<()> {
        history::prove(conversation, &config::home(setup))
    }

    fn inspect(&self, setup: &Setup<'_>) -> NativeSetup {
        setup::inspect(setup)
    }
}

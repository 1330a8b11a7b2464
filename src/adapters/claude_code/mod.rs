//! Adapts a bundle to Claude Code, as a plugin directory, a settings file and an MCP config that
//! are all named by flags.

mod events;
mod exceptions;
mod export;
mod launch;
mod managed;
mod marketplaces;
mod mistyped;
mod render;
mod rules;
mod sandbox;
mod sdk;
mod setup;
mod transcript;
mod usage;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub use self::export::EXPORT;
use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::bundle::Bundle;
use crate::harness::Feature::*;
use crate::harness::Level::Supported;
use crate::harness::embedding::{AcpAgent, Embedding, VsCodeExtension};
use crate::harness::kit::args;
use crate::harness::records::Records;
use crate::harness::{
    Bypass, Enforcement, Event, Footprint, Grade, Harness, InstructionHandling, LaunchContext,
    LaunchSpec, NativeSetup, Plan, Profile, RawEvent, Reply, Setup, Target, Verdict, Version,
    Versions,
};
use crate::policy::{Clause, ToolList};
use crate::source::marketplace::Marketplace;

pub struct ClaudeCode;

const PROFILE: Profile = Profile {
    id: "claude-code",
    title: "Claude Code",
    binary: "claude",
    provider: "claude",
    install: "npm install -g @anthropic-ai/claude-code",
    tested_version: "2.1.358",
    versions: Versions {
        oldest: Version::new(2, 1, 193),
        majors: &[2],
        answer: "{} (Claude Code)",
        package: "@anthropic-ai/claude-code",
    },
    always_shimmed: true,
    management: &[
        "accept-program",
        "agents",
        "attach",
        "auth",
        "auto-mode",
        "bridge",
        "daemon",
        "doctor",
        "edit-chrome-settings",
        "edit-hook",
        "edit-memory-settings",
        "edit-permission-rules",
        "edit-sandbox-settings",
        "edit-skill-overrides",
        "gateway",
        "import",
        "import-conversations",
        "install",
        "kill",
        "logs",
        "mcp",
        "plugin",
        "plugins",
        "project",
        "purge",
        "rc",
        "remote",
        "remote-control",
        "respawn",
        "rm",
        "sandbox",
        "self-hosted-agent-proxy",
        "self-hosted-runner",
        "setup-token",
        "stop",
        "sync",
        "ultrareview",
        "update",
        "upgrade",
        "workspace-trust",
        "-v",
    ],
    // The flags that people put in an alias. `--debug` is left out, because in `--debug mcp` the
    // word is its filter.
    leading_flags: &[
        "--allow-dangerously-skip-permissions",
        "--chrome",
        "--dangerously-skip-permissions",
        "--effort=",
        "--ide",
        "--model=",
        "--permission-mode=",
        "--settings=",
        "--verbose",
    ],
    support: &[
        (Skills, Supported, "in a plugin, as `<bundle>:<name>`; their own files are readable"),
        (
            Agents,
            Supported,
            "as `<bundle>:<name>`; an agent's `hooks`, `mcpServers` and `permissionMode` warn",
        ),
        (Hooks, Supported, "every event and handler type, run by Claude Code itself"),
        (Mcps, Supported, "stdio, HTTP and SSE"),
        (Commands, Supported, "as `/<bundle>:<name>`"),
        (Instructions, Supported, "appended to the system prompt"),
        (Model, Supported, "`--model` and `ANTHROPIC_MODEL` win"),
        (Env, Supported, "reaches the shell, hooks and servers"),
        (Permissions, Supported, "native rules, and the guard"),
        (StatusLine, Supported, "as written"),
        (LspServers, Supported, "in the plugin's `.lsp.json`"),
        (OutputStyles, Supported, "in a plugin, as `<bundle>:<name>`"),
        (OutputStyle, Supported, "a built-in style, one of yours, or one of the bundle's"),
        (Reports, Supported, "all four; `-p` makes no title, so the first prompt is used"),
        (Resume, Supported, "proved by the transcript"),
        (
            Log,
            Supported,
            "every call; one that a hook of yours rewrites is shown as the model made it",
        ),
        (Usage, Supported, "from the transcripts, with its own cost once the session has ended"),
    ],
    suppression: (
        Grade::Strict,
        "a bundle with MCP servers and no `mergeMcp` hides your servers and the project's; all other ambient config still loads",
    ),
    isolation: (
        Grade::Strict,
        "hides user and project skills, agents, commands, hooks, plugins and servers",
    ),
};

/// Lists the words that are subcommands only as the very first argument. After a flag, each starts
/// a prompt.
const ONLY_FIRST: &[&str] = &[
    "attach",
    "bridge",
    "daemon",
    "kill",
    "logs",
    "rc",
    "remote",
    "remote-control",
    "respawn",
    "rm",
    "self-hosted-agent-proxy",
    "self-hosted-runner",
    "stop",
    "sync",
];

fn is_prompt(args: &[OsString]) -> bool {
    let at = args::first_word(&PROFILE, args);
    at > 0 && args.get(at).is_some_and(|word| ONLY_FIRST.iter().any(|first| word == first))
}

impl Harness for ClaudeCode {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn instruction_handling(&self) -> InstructionHandling {
        InstructionHandling {
            scoped_at: Some("PreToolUse"),
            is_compaction: Some(|raw| raw.text("/source") == Some("compact")),
            is_compaction_verified: true,
            own_files: &[&["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"], &["AGENTS.md"]],
            own_rules: &[".claude/rules"],
            follows_imports: true,
            ..Default::default()
        }
    }

    fn prefixes(&self, _: Kind) -> bool {
        true
    }

    fn enforce(&self, clause: &Clause) -> Enforcement {
        rules::enforce(clause)
    }

    fn enforce_tool_list(&self, _: &ToolList) -> Enforcement {
        Enforcement::Native
    }

    fn render(&self, bundle: &Bundle, target: &Target<'_>) -> Result<Plan> {
        Ok(render::plan(bundle, target))
    }

    fn launch(&self, start: &LaunchContext<'_>, launch: &mut LaunchSpec) -> Result<()> {
        sdk::watch_input(start, launch);
        launch::adjust(start, launch)
    }

    fn amend_input(&self, note: &OsStr, line: &[u8]) -> Option<Vec<u8>> {
        sdk::amend_input(note, line)
    }

    fn passes_through(&self, args: &[OsString]) -> bool {
        !is_prompt(args)
            && args::is_management(&PROFILE, args)
            && self.sessions_elsewhere(args).is_none()
    }

    fn sessions_elsewhere(&self, args: &[OsString]) -> Option<&'static str> {
        match args::subcommand(&PROFILE, args)[..] {
            _ if is_prompt(args) => None,
            ["agents", ..] if !args::has_flag(args, "--json") => {
                Some("`claude agents` starts its sessions in a background service")
            }
            ["remote-control" | "rc" | "remote" | "sync" | "bridge", ..] => {
                Some("`claude remote-control` starts sessions of its own")
            }
            ["self-hosted-runner", "setup" | "doctor" | "decode-token", ..] => None,
            ["self-hosted-runner", ..] => Some("a self-hosted runner starts sessions of its own"),
            _ => None,
        }
    }

    fn embedding(&self) -> Option<Embedding> {
        Some(Embedding {
            acp: AcpAgent::Bridge {
                program: "claude-agent-acp",
                package: "@agentclientprotocol/claude-agent-acp",
                variable: "CLAUDE_CODE_EXECUTABLE",
            },
            neovim_adapter: "claude_code",
            vscode: Some(VsCodeExtension {
                id: "anthropic.claude-code",
                setting: "claudeCode.claudeProcessWrapper",
            }),
            sdks: &[("TypeScript", "pathToClaudeCodeExecutable: "), ("Python", "cli_path=")],
        })
    }

    fn bypasses(&self) -> Option<&'static [Bypass]> {
        Some(&[
            Bypass::Flag("--dangerously-skip-permissions"),
            Bypass::Flag("--allow-dangerously-skip-permissions"),
            Bypass::Value(&["--permission-mode"], "bypassPermissions"),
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

    fn encode(&self, _: &RawEvent<'_>, _: &Event, verdict: &Verdict) -> Reply {
        events::encode(verdict)
    }

    fn marketplaces(&self, setup: &Setup<'_>) -> Result<Vec<Marketplace>> {
        marketplaces::known(setup)
    }

    fn records(&self) -> &'static dyn Records {
        &usage::Transcripts
    }

    fn resume_args(&self, conversation: &str, args: &[OsString]) -> Vec<OsString> {
        // Without the second flag, the conversation keeps the instructions that it began with.
        let own = [format!("--resume={conversation}").into(), launch::FRESH_PROMPT.into()];
        own.into_iter().chain(args.iter().cloned()).collect()
    }

    fn resume_proof(&self, conversation: &str, _: &Path, setup: &Setup<'_>) -> Result<()> {
        let projects = config_dir(setup).join("projects");
        let has_transcript = |dir: &PathBuf| dir.join(format!("{conversation}.jsonl")).is_file();
        if setup.inputs.list(&projects)?.iter().any(has_transcript) {
            return Ok(());
        }
        Err(Error::not_found(format!(
            "Claude Code has no transcript of it in {}",
            setup.paths.abbreviate(&projects)
        )))
    }

    fn inspect(&self, setup: &Setup<'_>) -> NativeSetup {
        setup::inspect(setup)
    }
}

fn config_dir(setup: &Setup<'_>) -> PathBuf {
    setup.dir("CLAUDE_CONFIG_DIR", ".claude")
}

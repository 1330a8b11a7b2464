//! The coding agents that umbel launches, each behind the [`Harness`] trait in a folder of its own.
//!
//! A launch has two steps. [`compile`] turns a bundle into a [`Plan`], which is cached by its
//! contents. [`Harness::launch`] then fits that build to this invocation and the user's set-up.
//! While the session runs, [`Harness::decode`] and [`Harness::encode`] translate its events.

mod args;
mod compile;
mod dispatch;
mod event;
mod ignored;
mod layout;
mod merge;
mod names;
mod overlay;
pub mod pack;
mod plan;
pub mod plugin;
mod probe;
mod skill_rules;
mod sqlite;
mod start;
mod support;
mod survey;
mod tool_table;
mod version;

mod claude_code;
mod codex;
mod copilot;
mod crush;
mod gemini;
mod opencode;
mod pi;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::compile::{Compiled, Options, Target, compile};
pub use self::dispatch::{AgentTools, Dispatch, LAUNCH_DIR, PROJECT_DIR};
pub use self::event::{Decision, Event, Moment, RawEvent, Reply, ToolCall, Verdict};
pub use self::overlay::{Mirror, Overlay, OverlayEntry};
pub use self::plan::{Content, Effect, Files, Loss, Plan, Recipe, Variable};
pub use self::start::{Launch, Setup, Start};
pub use self::support::{Feature, Grade, Level, Profile};
pub use self::survey::Survey;
pub use self::version::version_of;
use crate::artifact::Kind;
use crate::bundle::Bundle;
use crate::error::{Error, Result};
use crate::suggest::did_you_mean;

/// The default comes first.
pub const ALL: &[&dyn Harness] = &[
    // One line per adapter.
    &claude_code::ClaudeCode,
    &opencode::OpenCode,
    &crush::Crush,
    &codex::Codex,
    &copilot::Copilot,
    &gemini::Gemini,
    &pi::Pi,
];

pub const DEFAULT: &dyn Harness = ALL[0];

/// An adapter writes nothing and prints nothing: it returns descriptions.
pub trait Harness: Sync {
    fn profile(&self) -> &'static Profile;

    /// The files of the build and how to start on them.
    ///
    /// The same arguments must give the same plan. Kinds that the profile calls `no-op` or
    /// `unsupported` are reported by the caller; anything else that is lost goes in the plan.
    /// It must work without the harness installed.
    fn compile(&self, bundle: &Bundle, target: &Target<'_>) -> Result<Plan>;

    /// Adjusts a launch that already has the plan's arguments and variables, and the user's.
    ///
    /// This runs on every launch, so it reads little. It adds an [`Effect::Unenforced`] loss when
    /// a flag or setting of the user's would switch off the bundle's restrictions.
    fn launch(&self, start: &Start<'_>, launch: &mut Launch) -> Result<()>;

    /// Whether these arguments start no session, and so go to the real binary untouched.
    fn passes_through(&self, args: &[OsString]) -> bool {
        args::is_management(self.profile(), args)
    }

    /// What an event means. One that umbel has no use for is an empty [`Event`]; an error means
    /// that the payload cannot be understood, which makes a guard deny.
    fn decode(&self, raw: &RawEvent<'_>) -> Result<Event>;

    /// The verdict in the harness's own terms. It is asked for every event, moment or none.
    fn encode(&self, raw: &RawEvent<'_>, event: &Event, verdict: &Verdict) -> Reply;

    /// How a guard blocks a call that it could not decode.
    fn refuse(&self, reason: &str) -> Reply {
        Reply { stderr: reason.to_owned(), code: 2, ..Reply::default() }
    }

    /// The user's arguments with those that reopen a conversation.
    fn resume_args(&self, conversation: &str, args: &[OsString]) -> Vec<OsString>;

    /// Succeeds if the harness still has the conversation, and otherwise says why not.
    fn resume_proof(&self, conversation: &str, cwd: &Path, setup: &Setup<'_>) -> Result<()>;

    /// The user's and the project's own config that loads beside the bundle.
    fn ambient(&self, setup: &Setup<'_>, bundle: &Bundle, isolate: bool) -> Vec<Ambient>;

    /// Adds the harness's own set-up in a project or home directory to an import.
    ///
    /// It looks only in the harness's own places, and lists what it sees and cannot take.
    fn import(&self, _survey: &mut Survey<'_>) -> Result<()> {
        Ok(())
    }

    /// Settings of the user's that silence umbel's hooks, each with its fix.
    fn silencers(&self, _setup: &Setup<'_>) -> Vec<Error> {
        Vec::new()
    }
}

/// One piece of config that the harness loads by itself.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Ambient {
    /// `None` for instructions, settings and plugins.
    pub kind: Option<Kind>,
    pub name: String,
    pub path: PathBuf,
}

/// The harness with this id or binary name.
pub fn named(name: &str) -> Option<&'static dyn Harness> {
    ALL.iter().copied().find(|harness| {
        let profile = harness.profile();
        name.eq_ignore_ascii_case(profile.id) || name.eq_ignore_ascii_case(profile.binary)
    })
}

pub fn with_binary(name: &std::ffi::OsStr) -> Option<&'static dyn Harness> {
    ALL.iter().copied().find(|harness| name == harness.profile().binary)
}

pub fn with_provider(name: &str) -> Option<&'static dyn Harness> {
    ALL.iter().copied().find(|harness| name == harness.profile().provider)
}

pub fn find(name: &str) -> Result<&'static dyn Harness> {
    named(name).ok_or_else(|| {
        let ids: Vec<_> = ALL.iter().map(|harness| harness.profile().id).collect();
        let names = ALL.iter().flat_map(|harness| [harness.profile().id, harness.profile().binary]);
        Error::invalid(format!("unknown harness `{name}`"))
            .hints(did_you_mean(name, names))
            .hint(format!("the harnesses are {}", ids.join(", ")))
    })
}

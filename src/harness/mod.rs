//! Defines the [`Harness`] trait, which is the contract between umbel and the adapter of each
//! coding agent.
//!
//! A launch has two steps. [`compile`] turns a bundle into a [`Plan`], which is cached by its
//! contents. [`Harness::launch`] then fits that build to this invocation and the user's set-up.
//! While the session runs, [`Harness::decode`] and [`Harness::encode`] translate its events.

mod bypass;
mod compile;
mod dispatch;
pub mod embedding;
mod enforcement;
pub mod event;
mod export;
mod exported;
mod following;
mod footprint;
mod instructions;
pub mod kit;
mod loss;
mod native_setup;
mod plan;
pub mod protocol;
pub mod records;
mod start;
mod support;
mod version;

use std::ffi::{OsStr, OsString};
use std::path::Path;

pub use self::bypass::Bypass;
pub use self::compile::{Build, Destination, Options, Target, compile};
pub use self::dispatch::{Dispatch, GUARD_EVENT, Subscription};
pub use self::enforcement::{Enforcement, Restriction};
pub use self::event::{Ending, Event, Moment, RawEvent, Reply, Verdict};
pub use self::export::{
    ExportProfile, Exporter, ProjectPlan, ProjectTarget, ProjectView, Setting, Slot, render_project,
};
pub use self::exported::{ExportedItems, LAUNCHED};
pub use self::following::{Fitted, without_followed};
pub use self::footprint::{Footprint, SandboxRecipe};
pub use self::instructions::InstructionHandling;
pub use self::loss::{Accepted, Effect, Loss, Losses};
pub use self::native_setup::{Ambient, NativeSetup};
pub use self::plan::{Content, Files, Plan, Recipe, Variable};
pub use self::start::{LaunchContext, LaunchSpec, Setup};
pub use self::support::{Feature, Grade, Level, Profile};
pub use self::version::{Version, VersionProblem, Versions};
use crate::artifact::Kind;
use crate::base::error::Result;
use crate::bundle::Bundle;
use crate::policy::{Clause, ToolList};
pub use crate::policy::{Decision, LAUNCH_DIR, PROJECT_DIR, ToolCall};
use crate::source::marketplace::Marketplace;

/// Adapts umbel to one harness. It writes nothing and prints nothing: it only returns descriptions,
/// which the core acts on.
pub trait Harness: Sync {
    fn profile(&self) -> &'static Profile;

    /// Returns the adapter's name, which tells it from those for the harness's other major
    /// versions. They all share one id.
    fn name(&self) -> &'static str {
        self.profile().id
    }

    /// Says how text for some files reaches the model, and which files the harness loads by itself.
    fn instruction_handling(&self) -> InstructionHandling {
        InstructionHandling::default()
    }

    /// Reports whether a build's agent or command is called `<bundle>:<name>`, and so loads beside
    /// a project's of the same name instead of taking its place.
    fn prefixes(&self, _kind: Kind) -> bool {
        false
    }

    /// Says how one `deny` or `ask` clause holds on the tested version, with default settings.
    ///
    /// The core asks this of every clause, and refuses a launch if any is lost. An answer of
    /// [`Enforcement::Guard`] counts only if [`Harness::render`] then gives the clause to the guard.
    fn enforce(&self, clause: &Clause) -> Enforcement;

    /// Says whether a restriction holds only if tools that it does not name are switched off.
    /// A followed rule is then left out, since following must take nothing away.
    fn costs_other_tools(&self, _clause: &Clause) -> bool {
        false
    }

    /// Says whether a subagent's tool list holds only if the whole session loses some tools. A
    /// followed agent is then left out.
    fn list_costs_other_tools(&self, _list: &ToolList) -> bool {
        false
    }

    /// Says how a subagent's tool list holds. An agent whose list is lost is left out of the
    /// bundle that [`Harness::render`] gets. It is not asked of a harness that carries no agents.
    fn enforce_tool_list(&self, _list: &ToolList) -> Enforcement {
        Enforcement::Lost("the harness cannot hold an agent to a tool list".into())
    }

    /// Turns a bundle into the files of a build, and says how to start on them.
    ///
    /// The bundle comes without its rules: what they mean is in [`Target::policy`].
    ///
    /// The same arguments must give the same plan. Kinds that the profile calls `no-op` or
    /// `unsupported` are reported by the caller; anything else that is lost goes in the plan.
    /// It must work without the harness installed.
    fn render(&self, bundle: &Bundle, target: &Target<'_>) -> Result<Plan>;

    /// Adjusts a launch that already has the plan's arguments and variables, and the user's.
    ///
    /// This runs on every launch, so it reads little. Where the installed version, or a flag or
    /// setting of the user's, undoes an answer of [`Harness::enforce`], it must say so with
    /// [`LaunchSpec::lose_hooks`] or its kin.
    fn launch(&self, start: &LaunchContext<'_>, launch: &mut LaunchSpec) -> Result<()>;

    /// Reports whether these arguments start no session, and so go to the real binary untouched.
    fn passes_through(&self, args: &[OsString]) -> bool {
        kit::args::is_management(self.profile(), args) && self.sessions_elsewhere(args).is_none()
    }

    /// Says why, if these arguments start sessions in a process that gets no build, such as a
    /// shared service. The launch is then refused if the bundle has a restriction, and warns if
    /// not.
    fn sessions_elsewhere(&self, _args: &[OsString]) -> Option<&'static str> {
        None
    }

    /// Describes how editors and SDKs start the harness, if any do.
    fn embedding(&self) -> Option<embedding::Embedding> {
        None
    }

    /// Returns the protocol that the harness speaks on stdio, if with these arguments one process
    /// serves conversations in many directories. umbel then relays that protocol.
    fn protocol(&self, _args: &[OsString]) -> Option<&'static dyn protocol::Protocol> {
        None
    }

    /// Reports whether these arguments start a server on a socket, whose clients choose the
    /// directory of each conversation. The hook then refuses one whose restrictions would not hold,
    /// so the events must give that directory as `cwd`.
    fn serves_on_socket(&self, _args: &[OsString]) -> bool {
        false
    }

    /// Returns what the harness must get in place of a line of its stdin, if anything. It is asked
    /// only after a launch that set [`LaunchSpec::input_note`], and is given that note.
    fn amend_input(&self, _note: &OsStr, _line: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// Lists the ways to start the harness without permission prompts, which
    /// `disableBypassPermissionsMode` refuses. `None` means that it never prompts, so that the
    /// setting refuses every launch. A mode that the user's config selects is for [`Self::launch`]
    /// to find, with [`LaunchSpec::refuse_bypass`].
    fn bypasses(&self) -> Option<&'static [Bypass]> {
        None
    }

    /// Says where the harness keeps its state, its settings and its login. Every sandboxed launch
    /// asks every adapter, so this reads no file.
    fn footprint(&self, setup: &Setup<'_>) -> Footprint;

    /// Lists the URLs that the harness needs for its model, as far as the user's own set-up tells.
    /// A project's files must not count: a sandbox's host list is widened by the answer.
    fn model_urls(&self, setup: &Setup<'_>, launch: &LaunchSpec) -> Vec<String>;

    /// Translates one of the harness's events. One that umbel has no use for gives an empty
    /// [`Event`]. An error means that the payload cannot be understood, which makes a guard deny.
    fn decode(&self, raw: &RawEvent<'_>) -> Result<Event>;

    /// Translates a verdict into the harness's reply. It is called for every event, even one
    /// without a moment.
    fn encode(&self, raw: &RawEvent<'_>, event: &Event, verdict: &Verdict) -> Reply;

    /// Makes the reply with which the guard blocks a call that it could not check.
    fn refuse(&self, reason: &str) -> Reply {
        Reply { stderr: reason.to_owned(), code: 2, ..Reply::default() }
    }

    /// Lists the plugin marketplaces that the user has added to this harness. It fetches nothing.
    fn marketplaces(&self, _setup: &Setup<'_>) -> Result<Vec<Marketplace>> {
        Ok(Vec::new())
    }

    /// Says where the harness records its conversations, and how to read their tokens.
    fn records(&self) -> &'static dyn records::Records;

    /// Adds to the user's arguments those that reopen a conversation.
    fn resume_args(&self, conversation: &str, args: &[OsString]) -> Vec<OsString>;

    /// Succeeds if the harness still has the conversation, and otherwise says why not.
    fn resume_proof(&self, conversation: &str, cwd: &Path, setup: &Setup<'_>) -> Result<()>;

    /// Looks at the user's set-up: where it is, what of it and of the project's config the harness
    /// loads by itself in this directory, and which settings would silence umbel's hooks.
    ///
    /// `show`, `doctor`, `import` and `harness:` sources all read this one answer. It depends on
    /// no bundle and no arguments, reads through `setup`, and runs no program, so it works
    /// without the harness installed. It cannot fail: a missing or broken file adds nothing, and
    /// whoever reads [`NativeSetup::own`] reports the fault.
    fn inspect(&self, setup: &Setup<'_>) -> NativeSetup;
}

//! Describes how to set up and drive each real harness, knowing nothing of umbel.

mod claude_code;
mod codex;
mod copilot;
mod crush;
mod gemini;
mod opencode;
mod opencode2;
mod pi;

pub use claude_code::ClaudeCode;
pub use codex::Codex;
pub use copilot::Copilot;
pub use crush::Crush;
pub use gemini::Gemini;
pub use opencode::OpenCode;
pub use opencode2::OpenCode2;
pub use pi::Pi;

use std::path::PathBuf;

use crate::{Package, Sandbox, Step};

/// Holds one driver for each harness.
pub const ALL: [&dyn Driver; 7] = [&ClaudeCode, &OpenCode, &Crush, &Codex, &Copilot, &Gemini, &Pi];

/// Yields a driver for every program that the tests run: those in [`ALL`], and those for later
/// major versions.
pub fn programs() -> impl Iterator<Item = &'static dyn Driver> {
    ALL.into_iter().chain([&OpenCode2 as &dyn Driver])
}

/// Says what a headless turn may do unasked.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Approval {
    /// Whatever the configuration allows.
    Configured,
    /// Whatever is not denied.
    Everything,
}

/// Sets up and drives one real harness. Paths given to the tool methods are absolute. `None` means
/// that the harness has no such tool.
pub trait Driver: Sync {
    fn id(&self) -> &'static str;
    /// Returns a name that tells the major versions of one harness apart, in the names of tests and
    /// directories.
    fn name(&self) -> &'static str {
        self.id()
    }
    /// Returns the path of the installed program.
    #[track_caller]
    fn program(&self) -> PathBuf {
        crate::installed(crate::install::link_name(self))
    }
    fn binary(&self) -> &'static str {
        self.id()
    }
    fn package(&self) -> Package;
    fn version(&self) -> &'static str;
    /// Returns what `--version` prints.
    fn version_line(&self) -> String {
        self.version().to_owned()
    }

    /// Writes the user's own config: the model at `url`, dummy keys, offline switches, a trusted project.
    fn prepare(&self, sandbox: &mut Sandbox, url: &str);
    /// Stops whatever the harness has left running.
    fn clean_up(&self, _sandbox: &Sandbox) {}
    /// Lists the user's config, which a launch must leave alone. The paths are spelled as for
    /// [`Sandbox`]. The first is the main file.
    fn config_paths(&self) -> &'static [&'static str];
    /// Returns the arguments for one turn without a terminal.
    fn headless(&self, prompt: &str, approval: Approval) -> Vec<String>;
    /// Returns what follows `umbel resume ID --` for one turn without a terminal.
    fn headless_resume(&self, prompt: &str) -> Vec<String> {
        self.headless(prompt, Approval::Everything)
    }
    /// Reports whether the harness's own tools work in a directory with a `"` in its path.
    fn takes_double_quotes(&self) -> bool {
        true
    }
    /// Reports whether the installed version can use MCP servers.
    fn has_servers(&self) -> bool {
        true
    }
    /// Returns what the screen shows once the harness takes a prompt.
    fn ready_text(&self) -> Option<&'static str> {
        None
    }

    fn shell(&self, command: &str) -> Step;
    fn read(&self, path: &str) -> Option<Step>;
    fn write(&self, path: &str, content: &str) -> Step;
    fn edit(&self, path: &str, old: &str, new: &str) -> Step;
    fn fetch(&self, url: &str) -> Option<Step>;
    fn mcp(&self, server: &str, tool: &str) -> Step;
    /// Returns the step that calls a skill. `name` is as the harness lists it, with any plugin
    /// prefix.
    fn skill(&self, name: &str) -> Option<Step>;
    /// Returns the step that starts a subagent. `agent` is as the harness lists it, with any plugin
    /// prefix.
    fn subagent(&self, agent: &str, prompt: &str) -> Option<Step>;
    /// Returns the call that waits for a subagent, where starting one does not.
    fn await_subagent(&self) -> Option<Step> {
        None
    }
}

impl Approval {
    /// Joins `before`, then `flag` if everything is approved, then `after`.
    fn arguments(self, before: &[&str], flag: &str, after: &[&str]) -> Vec<String> {
        let flag = (self == Self::Everything).then_some(&flag);
        before.iter().chain(flag).chain(after).map(|&word| word.into()).collect()
    }
}

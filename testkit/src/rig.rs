//! Provides a real harness, ready to run against the scripted model.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use crate::drivers::{Approval, Driver};
use crate::{Cmd, Lich, Model, Outcome, Sandbox, Step, Terminal, installed, isolate_network};

/// Wraps a [`Sandbox`], to which it derefs, with one harness on `PATH` and set up as its user would
/// have it.
///
/// The harness is started by name, so it goes through umbel once [`Rig::shim`] has run.
/// `xtask` is on `PATH` too: `xtask mcp-server NAME` is a stdio MCP server.
pub struct Rig {
    pub driver: &'static dyn Driver,
    pub model: Model,
    pub sandbox: Sandbox,
}

impl Rig {
    /// Sets the harness up in the sandbox. It also makes the project a git repository, and leaves
    /// the calling thread only a loopback network.
    #[track_caller]
    pub fn new(sandbox: Sandbox, driver: &'static dyn Driver) -> Self {
        isolate_network();
        let mut sandbox = sandbox.with_git();
        sandbox.link(sandbox.bin.join(driver.binary()), driver.program());
        for program in ["node", "rg", "xtask"] {
            sandbox.link(sandbox.bin.join(program), installed(program));
        }
        let model = Model::start();
        driver.prepare(&mut sandbox, &model.url());
        Self { driver, model, sandbox }
    }

    #[track_caller]
    pub fn shim(&self) -> &Self {
        self.umbel(["shim", "install"]).success();
        assert!(
            self.shims().join(self.driver.binary()).exists(),
            "no shim for {}",
            self.driver.id()
        );
        self
    }

    /// Starts a stand-in lich, to which later sessions report.
    pub fn lich(&mut self) -> Lich {
        let lich = Lich::start();
        lich.attach(&mut self.sandbox);
        lich
    }

    /// Returns a command for the harness, with no arguments yet.
    pub fn harness(&self) -> Cmd {
        self.command(self.driver.binary())
    }

    pub fn headless(&self, prompt: &str, approval: Approval) -> Cmd {
        self.harness().args(self.driver.headless(prompt, approval))
    }

    /// Scripts `trigger`, and runs one headless turn on it with every tool approved.
    #[track_caller]
    pub fn turn(&self, trigger: &str, steps: impl IntoIterator<Item = Step>) -> Outcome {
        self.model.on(trigger, steps);
        self.headless(trigger, Approval::Everything).run()
    }

    /// Opens the harness's own screen, and waits until it takes a prompt.
    #[track_caller]
    pub fn tui(&self) -> Terminal {
        let terminal = self.harness().terminal();
        terminal.wait_for(self.driver.ready_text().expect("this driver has no ready text"));
        terminal
    }

    pub fn shell(&self, command: &str) -> Step {
        self.driver.shell(command)
    }

    /// Returns a call of the harness's read tool; `path` is spelled as for [`Sandbox`].
    pub fn read_file(&self, path: impl AsRef<Path>) -> Option<Step> {
        self.driver.read(self.path(path).to_str().unwrap())
    }

    pub fn write_file(&self, path: impl AsRef<Path>, content: &str) -> Step {
        self.driver.write(self.path(path).to_str().unwrap(), content)
    }

    /// Returns a call of the harness's edit tool that replaces the line `old`. Several harnesses
    /// want the file to have been read first.
    pub fn edit_file(&self, path: impl AsRef<Path>, old: &str, new: &str) -> Step {
        self.driver.edit(self.path(path).to_str().unwrap(), old, new)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.driver.clean_up(&self.sandbox);
    }
}

impl Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

//! Sets up a real harness with the starter bundle's rules, in which another program can stand in
//! for `umbel hook`.

use std::path::{Path, PathBuf};

use fs_err as fs;
use tempfile::TempDir;
use testkit::{Approval, Cmd, Driver, Gate, Rig, Running, Sandbox, Step, drivers};

use super::workload;

pub const TRIGGER: &str = "GO";

pub struct Guarded {
    pub rig: Rig,
    /// The path at which the harness's hooks find umbel.
    hook_program: PathBuf,
    /// The real umbel, whatever stands at that path.
    pub real: PathBuf,
    _installed: TempDir,
}

/// Lists the harnesses whose tested version has hooks.
pub fn harnesses() -> impl Iterator<Item = &'static dyn Driver> {
    drivers::programs().filter(|driver| driver.id() != "crush")
}

impl Guarded {
    pub fn new(umbel: &Path, driver: &'static dyn Driver) -> Self {
        let installed = tempfile::tempdir_in("/var/tmp").unwrap();
        let [hook_program, real] = ["umbel", "real"].map(|name| installed.path().join(name));
        fs::copy(umbel, &real).unwrap();
        fs::hard_link(&real, &hook_program).unwrap();
        let rig = Rig::new(Sandbox::new(&hook_program), driver);
        finish_opencode_setup(&rig);
        rig.bundle("bench", format!("---\nname: bench\n{}---\n", workload::starter_rules(driver)));
        rig.write(".umbel-bundle", "bench\n");
        Self { rig, hook_program, real, _installed: installed }
    }

    /// Gives the command for one headless turn, through umbel or not.
    pub fn turn(&self, through_umbel: bool) -> Cmd {
        let driver = self.rig.driver;
        let harness = match through_umbel {
            true => self.rig.command("umbel").args(["run", "--", driver.binary()]),
            false => self.rig.harness(),
        };
        harness.args(driver.headless(TRIGGER, Approval::Everything))
    }

    /// Starts a turn of these steps. Once the harness is up, its hooks start `hooks` as umbel.
    pub fn start(&self, cmd: Cmd, mut steps: Vec<Step>, hooks: &Path) -> Running {
        let gate = Gate::default();
        steps[0] = steps[0].clone().held_by(&gate);
        self.rig.model.on(TRIGGER, steps);
        self.put_in_place(&self.real);
        let running = cmd.spawn();
        gate.wait_until_reached();
        self.put_in_place(hooks);
        gate.release();
        running
    }

    /// Copies a program to where [`Self::put_in_place`] can take it from.
    pub fn stand_in(&self, name: &str, contents: &[u8]) -> PathBuf {
        self.rig.executable(self.real.with_file_name(name), contents)
    }

    /// Makes `program` the one that hooks start, in one step.
    pub fn put_in_place(&self, program: &Path) {
        let aside = self.real.with_file_name("next");
        fs::remove_file(&aside).ok();
        fs::hard_link(program, &aside).unwrap();
        fs::rename(aside, &self.hook_program).unwrap();
    }
}

/// Leaves OpenCode's directory as one start online would. Plain OpenCode would otherwise retry an
/// install during every turn.
fn finish_opencode_setup(rig: &Rig) {
    let file = "~/.config/opencode/opencode.json";
    if !rig.exists(file) {
        return;
    }
    let mut config: serde_json::Value = serde_json::from_str(&rig.read(file)).unwrap();
    config["$schema"] = "https://opencode.ai/config.json".into();
    rig.write(file, config.to_string());
    let lock =
        serde_json::json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
    rig.write("~/.config/opencode/package-lock.json", lock.to_string());
    rig.write("~/.config/opencode/.gitignore", "node_modules\n");
    rig.mkdir("~/.config/opencode/node_modules");
}

//! What is particular to Codex. `conformance` has the common scenarios.

mod bypass;
mod config;
mod rules;
#[cfg(target_os = "linux")]
mod sandbox;
mod sessions;
mod trust;

use testkit::drivers::Codex;
use testkit::{Rig, Sandbox};

use crate::sandbox;

const CONFIG: &str = "~/.codex/config.toml";

fn pin(sandbox: &Sandbox, fields: &str) {
    sandbox.bundle("kit", format!("---\nname: kit\n{fields}\n---\n"));
    sandbox.write(".umbel-bundle", "kit\n");
}

fn rig(fields: &str) -> Rig {
    let rig = Rig::new(sandbox(), &Codex);
    pin(&rig, fields);
    rig.shim();
    rig
}

/// Returns a command for Codex under this `managed_config.toml`. It sees a scratch directory as
/// `/etc`, in a mount namespace of its own.
#[cfg(target_os = "linux")]
fn under_managed(rig: &Rig, config: &str) -> testkit::Cmd {
    rig.write("~/etc/codex/managed_config.toml", config);
    let etc = rig.path("~/etc");
    rig.command("cp").args(["/etc/passwd", "/etc/hosts"]).arg(&etc).run().success();
    let script = r#"mount --bind "$0" /etc && exec codex "$@""#;
    rig.command("unshare").args(["--map-root-user", "--mount", "sh", "-c", script]).arg(etc)
}

fn add_to_config(sandbox: &Sandbox, tables: &str) {
    sandbox.write(CONFIG, format!("{}\n{tables}\n", sandbox.read(CONFIG)));
}

fn skill(sandbox: &Sandbox, dir: &str, name: &str) {
    let text = format!("---\nname: {name}\ndescription: About {name}\n---\nbody-of-{name}\n");
    sandbox.write(format!("{dir}/{name}/SKILL.md"), text);
}

fn agent(sandbox: &Sandbox, name: &str, header: &str) {
    let text = format!("---\nname: {name}\ndescription: About {name}\n{header}\n---\nBody.\n");
    sandbox.write(format!("~/.config/umbel/agents/own/{name}/AGENT.md"), text);
}

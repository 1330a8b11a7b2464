//! Every test that runs the umbel binary. `testkit/src/lib.rs` shows how to write one.

mod bundles;
mod cache;
mod claude_code;
mod codex;
mod conformance;
mod conventions;
mod copilot;
mod crush;
mod deps;
mod dispatcher;
mod doctor;
mod editors;
mod export;
mod follow;
mod gemini;
mod guard;
mod index;
mod installer;
mod launch;
mod manual;
mod opencode;
mod opencode_2;
mod outputs;
mod pi;
mod plain;
mod release_0_4;
mod restrictions;
mod sandboxed;
mod sessions;
mod setup;
mod silence;
mod snapshots;
mod support;
mod teams;
mod trust;
mod versions;

use testkit::Sandbox;

const UMBEL: &str = env!("CARGO_BIN_EXE_umbel");

fn sandbox() -> Sandbox {
    Sandbox::new(UMBEL)
}

/// A sandbox with spaces, quotes, `$` and non-ASCII letters in every path.
fn awkward_sandbox() -> Sandbox {
    Sandbox::awkward(UMBEL)
}

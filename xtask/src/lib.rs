//! Test support for umbel, shared by its tests and by `cargo xtask`.
//!
//! A [`Sandbox`] is a scratch home and project with a cleared environment:
//!
//! ```no_run
//! # let sandbox = || xtask::Sandbox::new("target/debug/umbel");
//! let sandbox = sandbox();
//! sandbox.bundle("dev", "---\nname: dev\n---\n");
//! let claude = sandbox.stand_in("claude");
//! let before = sandbox.snapshot(".");
//!
//! sandbox.umbel(["run", "dev", "--", "hello"]).success();
//!
//! assert_eq!(claude.last_call().args.last().unwrap(), "hello");
//! before.assert_unchanged();
//! ```
//!
//! Everything here panics on failure, with all that is needed to see why.

mod process;
mod sandbox;
mod snapshot;
mod stand_in;
mod terminal;
mod wait;

pub use process::{Cmd, Outcome, Running};
pub use rustix::process::Signal;
pub use sandbox::{Sandbox, which};
pub use snapshot::{Snapshot, snapshot};
pub use stand_in::{Call, StandIn};
pub use terminal::{Terminal, key};
pub use wait::{PATIENCE, eventually, eventually_some};

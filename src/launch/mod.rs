//! From "the user typed `claude`" to the exec of the real program.

mod binary;
mod choice;
mod outer;
mod overlay;
pub mod shim;
mod spec;
mod workspace;

pub use self::binary::{Binary, find_program, own_path, path_entries};
pub use self::choice::{Choice, choose_bundle, choose_harness, requested_bundle};
pub use self::outer::restore_environment;
pub use self::spec::{Invocation, Spec};
pub use self::workspace::Workspace;

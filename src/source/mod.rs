//! Covers where artifacts come from: coordinates, the git store, locks, and the index of a tree.

mod content_hash;
mod coordinate;
mod export;
mod git;
mod index;
mod instructions;
mod lock;
pub mod marketplace;
mod own_setup;
mod page;
mod store;

pub use self::coordinate::{Coordinate, Repository, alias_from, check_alias, link_dir};
pub use self::git::Revision;
pub use self::index::{ConfigDir, Entry, Index, Layout, PACK_DIR, Purpose, Scanner, Skipped};
pub use self::instructions::{InstructionEntry, InstructionIndex, stem as instruction_stem};
pub use self::lock::{Commit, Lock, Locked};
pub use self::own_setup::{
    LeftOut, OwnSetup, SetupCoordinate, fingerprint, followed_server, is_installed_plugins,
    server_fingerprint,
};
pub use self::store::{Check, Checkout, Progress, Store};

//! Where artifacts come from: coordinates, the git store, locks, the index of a tree, and trust.

pub mod trust;

//! Sessions: the store, its verbs and the report contract.

mod delivery;
mod resume;
mod serve;
mod support;
mod verbs;

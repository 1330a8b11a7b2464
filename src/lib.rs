//! umbel compiles a bundle for a coding agent, launches it, and hears from its sessions.
//!
//! This is a program: the library exists so that fuzzers can link to it, and has no API.
//! A module imports only the groups listed above it.

// Foundations.
mod config;
mod digest;
mod document;
mod error;
mod files;
#[cfg(test)]
mod generated;
mod inputs;
mod limits;
mod log;
mod paths;
mod printable;
mod suggest;

mod artifact;

mod source;

mod bundle;

mod session;

mod harness;

mod cache;

mod hook;

mod launch;

mod import;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

#[doc(hidden)]
pub use cli::main;

/// Settings for a property test that gives the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

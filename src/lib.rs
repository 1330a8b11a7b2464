//! umbel compiles a bundle for a coding agent, launches it, and hears from its sessions.
//!
//! This is a program: the library exists so that fuzzers can link to it, and has no API.
//! A module imports only the modules listed above it.

mod base;

mod document;

mod artifact;

mod policy;

mod source;

mod bundle;

mod trust;

mod session;

mod overlay;

mod harness;

mod adapters;

mod build;

mod sandbox;

mod hook;

mod launch;

mod convert;

mod cli;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

#[doc(hidden)]
pub use cli::main;

/// Returns the settings for a property test that gives the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

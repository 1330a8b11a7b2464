//! The two ways of confining a process on Linux.

mod blanks;
pub mod landlock;
mod layers;
mod mounts;
mod namespaces;
mod terminal;

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;

use rustix::process::DumpableBehavior;
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Confinement, Mechanism, SessionDir};
use crate::base::error::{Error, Result};

pub fn detect() -> Mechanism {
    if namespaces::are_allowed() { Mechanism::Namespaces } else { landlock::detect() }
}

/// Confines this process. It gives the listeners for the helper, and the caches that could not
/// be given a private layer.
pub fn confine(
    mechanism: &Mechanism,
    confinement: &Confinement,
    session: &SessionDir,
) -> Result<(Vec<TcpListener>, Vec<PathBuf>)> {
    let confined = || {
        let mut made = (Vec::new(), Vec::new());
        match mechanism {
            Mechanism::Namespaces => {
                made.0 = namespaces::enter(confinement.network.as_ref())?;
                made.1 = mounts::arrange(confinement, session)?;
                drop_privileges()?;
                landlock::close_abstract_sockets()?;
            }
            Mechanism::Landlock { .. } => {
                drop_privileges()?;
                landlock::restrict(confinement)?;
            }
            Mechanism::Seatbelt | Mechanism::Nothing => return Ok(made),
        }
        terminal::forbid_typing()?;
        // A process that is forked from here on stays in the sandbox with umbel's own memory, denied
        // variables included. This keeps the session from reading it, and `exec` undoes it.
        rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        io::Result::Ok(made)
    };
    confined().map_err(|error| {
        Error::invalid(format!("cannot enter the sandbox: {error}"))
            .hint("docs/sandbox.md says what the sandbox needs of this machine")
    })
}

/// Gives up every capability, and keeps `exec` from granting any, even to root.
fn drop_privileges() -> io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_no_new_privs(true)?;
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// Turns the status of a call into the C library into a result. It is -1 on failure.
fn checked(status: impl Into<i64>) -> io::Result<i64> {
    match status.into() {
        -1 => Err(io::Error::last_os_error()),
        status => Ok(status),
    }
}

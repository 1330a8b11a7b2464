//! Confines a whole harness, with its tools, hooks and servers.
//!
//! [`Sandbox::plan`] turns a bundle's settings into a [`Confinement`], a plain description of paths
//! and hosts, and says what this machine's [`Mechanism`] cannot hold. [`Sandbox::enter`] then
//! applies it to the launching process, just before that becomes the harness.
//!
//! Nothing that a session can write is ever read by an umbel outside it. Each session has a
//! [`SessionDir`] for its overlays, and its reports go through the [`channel`] to a helper process.

mod caches;
pub mod channel;
mod confinement;
mod credentials;
mod descriptors;
mod entries;
mod git;
mod hard_links;
mod helper;
mod inbound;
mod links;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod plan;
mod proxy;
mod real_paths;
mod search;
mod seatbelt;
mod session_dir;
mod sockets;
mod walk;

use std::ffi::OsString;
use std::net::TcpListener;

pub use self::confinement::Confinement;
use self::helper::{Duties, Helper};
pub use self::plan::Request;
pub use self::search::DeniedPaths;
pub use self::session_dir::SessionDir;
use crate::base::error::Result;
use crate::base::files;
use crate::base::paths::Paths;
use crate::overlay;

/// Variables to give a process.
pub type Variables = Vec<(&'static str, OsString)>;

/// The means by which this machine confines a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mechanism {
    /// User, mount and network namespaces, which hold everything.
    Namespaces,
    /// Landlock, for a Linux that forbids user namespaces. It cannot protect a path inside a
    /// writable directory.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    Landlock {
        closes_sockets: bool,
    },
    Seatbelt,
    Nothing,
}

impl Mechanism {
    /// Asks the kernel what it offers.
    pub fn detect() -> Self {
        #[cfg(target_os = "linux")]
        return linux::detect();
        #[cfg(not(target_os = "linux"))]
        if cfg!(target_os = "macos") { Self::Seatbelt } else { Self::Nothing }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock { .. } => "landlock",
            Self::Seatbelt => "seatbelt",
            Self::Nothing => "none",
        }
    }

    /// How to get a sandbox that holds everything, if this one does not.
    pub fn fix(&self) -> Option<&'static str> {
        matches!(self, Self::Landlock { .. } | Self::Nothing).then_some(
            "allow user namespaces: on Ubuntu with an AppArmor profile for umbel, and in Docker \
             with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined` \
             (see docs/sandbox.md)",
        )
    }
}

/// A sandbox that is planned, and not yet entered.
pub struct Sandbox {
    pub mechanism: Mechanism,
    pub confinement: Confinement,
    /// What the mechanism cannot hold. Any of it refuses the launch.
    pub unenforced: Vec<String>,
    pub warnings: Vec<String>,
    pub session: SessionDir,
    has_mirrors: bool,
    harness: &'static str,
    paths: Paths,
}

/// How to start the harness from inside the sandbox.
pub struct Entered {
    pub variables: Variables,
    /// A program and its arguments, to go before the harness's own.
    pub wrapper: Vec<OsString>,
}

impl Sandbox {
    /// Works out what to confine. It writes nothing.
    pub fn plan(request: &Request<'_>, denied: DeniedPaths, session: SessionDir) -> Result<Self> {
        let mechanism = Mechanism::detect();
        let (confinement, mut warnings) = plan::plan(request, denied, &session, &mechanism)?;
        let mut unenforced = match mechanism {
            #[cfg(target_os = "linux")]
            Mechanism::Landlock { closes_sockets } => {
                linux::landlock::unenforced(&confinement, closes_sockets, request.paths)
            }
            Mechanism::Nothing => {
                vec!["the sandbox: this machine has neither user namespaces nor Landlock".into()]
            }
            _ => Vec::new(),
        };
        if let Some((last, fix)) = unenforced.last_mut().zip(mechanism.fix()) {
            *last = format!("{last}; {fix}");
        }
        if mechanism == Mechanism::Seatbelt {
            warnings.push("the sandbox has not been verified on macOS".to_owned());
        }
        let (harness, paths) = (request.harness, request.paths.clone());
        let has_mirrors = request.overlays.iter().any(|overlay| !overlay.mirrors.is_empty());
        Ok(Self {
            mechanism,
            confinement,
            unenforced,
            warnings,
            session,
            has_mirrors,
            harness,
            paths,
        })
    }

    /// Describes the sandbox as JSON, for `--dry-run`.
    pub fn describe(&self) -> serde_json::Value {
        let mut described = self.confinement.describe();
        described["mechanism"] = self.mechanism.name().into();
        described
    }

    /// The variables that are known before the sandbox is entered.
    pub fn variables(&self) -> Variables {
        let caches = self.confinement.caches.iter().filter(|cache| !cache.is_layered);
        caches.map(caches::Cache::variable).chain([self.session.variable()]).collect()
    }

    /// Starts the helper, and confines this process for good. `session_variables` name the session
    /// that reports belong to. Call it before any thread starts.
    ///
    /// A child that stays outside does `errand` meanwhile, and has finished when this returns.
    pub fn enter(&self, session_variables: Variables, errand: impl FnOnce()) -> Result<Entered> {
        let Self { mechanism, confinement, session, harness, paths, .. } = self;
        confinement.needed_dirs.iter().try_for_each(|dir| files::create_private_dir(dir))?;
        let has_proxy = matches!(mechanism, Mechanism::Namespaces | Mechanism::Seatbelt);
        let network = confinement.network.as_ref().filter(|_| has_proxy);
        let has_mounts = *mechanism == Mechanism::Namespaces;
        let duties = Duties { dir: session, network, holds_mounts: has_mounts, paths };
        let helper = Helper::start(duties, session_variables, errand)?;

        #[cfg(target_os = "linux")]
        let (listeners, failed_layers) = linux::confine(mechanism, confinement, session)?;
        #[cfg(not(target_os = "linux"))]
        let (listeners, failed_layers) = (
            Vec::from_iter(network.map(|_| network::listen_for_proxy()).transpose()?),
            Vec::<std::path::PathBuf>::new(),
        );

        let proxy = listeners.first().map(TcpListener::local_addr).transpose()?;
        let mut variables = proxy.map(network::proxy_variables).unwrap_or_default();
        for cache in &confinement.caches {
            if !cache.is_layered || failed_layers.contains(&cache.dir) {
                cache.link_settings();
                variables.push(cache.variable());
            }
        }
        let wrapper = match mechanism {
            Mechanism::Seatbelt => seatbelt::command(confinement, proxy),
            _ => Vec::new(),
        };
        helper.hand_over(&listeners)?;
        if network.is_some() && has_mounts {
            helper.supply_sockets()?;
        }
        // This runs confined, so the kernel decides what may be written back. Seatbelt confines
        // only the harness, so there the hook at the session's end must do it.
        if self.has_mirrors && *mechanism != Mechanism::Seatbelt {
            helper.after_session(|| drop(overlay::write_back(harness, &session.paths(paths))))?;
        }
        Ok(Entered { variables, wrapper })
    }
}

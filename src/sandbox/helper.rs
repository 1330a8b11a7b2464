//! The one process that stays outside a sandbox. It takes the session's reports, runs its proxy,
//! and ends when the session does.

use std::fs::File;
use std::io;
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Scope};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions};

use super::inbound::{self, Inbound};
use super::network::Network;
use super::proxy::Proxy;
use super::{SessionDir, Variables, channel, descriptors};
use crate::artifact::Host;
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;

/// How long the helper waits for a last report after the harness has ended.
const GRACE: Duration = Duration::from_millis(500);

/// What a helper looks after.
#[derive(Clone, Copy)]
pub struct Duties<'a> {
    pub dir: &'a SessionDir,
    pub network: Option<&'a Network>,
    /// Whether the session has a mount namespace, which the helper holds until after its end.
    pub holds_mounts: bool,
    pub paths: &'a Paths,
}

/// The launching process's handle on its helper.
pub struct Helper {
    /// The helper gets its listeners through this, and tidies up once every copy is closed.
    link: UnixStream,
    session: Lifetime,
    holds_mounts: bool,
    /// The intermediate child that forks the helper, so that the harness has no child that it did
    /// not start.
    intermediate_child: Pid,
}

impl Helper {
    /// Starts the helper. The intermediate child then does `errand`, while this process goes on.
    pub fn start(duties: Duties<'_>, variables: Variables, errand: impl FnOnce()) -> Result<Self> {
        let lock = duties.dir.create()?;
        let started = || {
            let (reports, session) = (channel::listen(duties.dir)?, Lifetime::of_this_process()?);
            let (link, far_end) = UnixStream::pair()?;
            let mut link = Some(link);
            let intermediate_child = fork(|| {
                link = None;
                fork_detached(|| {
                    for (name, value) in variables {
                        // SAFETY: a forked process has one thread, so nothing else reads the
                        // environment.
                        unsafe { std::env::set_var(name, value) };
                    }
                    serve(duties, &reports, &far_end, &session);
                });
                // This comes second, so that the helper inherits no lock that it takes.
                errand();
            })?;
            let link = link.ok_or(io::ErrorKind::BrokenPipe)?;
            let holds_mounts = duties.holds_mounts;
            io::Result::Ok(Self { link, session, holds_mounts, intermediate_child })
        };
        let helper = started()
            .map_err(|error| Error::failed(format!("cannot start the sandbox's helper: {error}")));
        drop(lock);
        helper
    }

    /// Gives the helper this process's mount namespace, the proxy's listener, and then one for each
    /// forwarded address. It waits for the errand.
    pub fn hand_over(&self, listeners: &[TcpListener]) -> Result<()> {
        if self.holds_mounts {
            descriptors::send(&self.link, fs_err::File::open("/proc/self/ns/mnt")?)?;
        }
        listeners.iter().try_for_each(|listener| descriptors::send(&self.link, listener))?;
        reap(self.intermediate_child);
        Ok(())
    }

    /// Starts the process that gives the helper sockets of the session's network. It is confined as
    /// this one is now.
    pub fn supply_sockets(&self) -> Result<()> {
        Ok(detach(|| drop(inbound::supply_sockets(&self.link)))?)
    }

    /// Runs `work` when the session has ended, in a process that is confined as this one is now.
    pub fn after_session(&self, work: impl FnOnce()) -> Result<()> {
        Ok(detach(|| {
            self.session.wait();
            work();
        })?)
    }
}

fn serve(duties: Duties<'_>, reports: &UnixListener, link: &UnixStream, session: &Lifetime) {
    let Duties { dir, network, holds_mounts, paths } = duties;
    // The last holder of the mounts waits while the kernel takes them down, which takes longer the
    // more of a cache was read. Without this it would be the harness, as it exits.
    let mounts = holds_mounts.then(|| descriptors::receive(link));
    let on_refusal = |host: &Host| crate::session::log_refused_host(paths, &host.to_string());
    let upstream = network.and_then(|_| ureq::Proxy::try_from_env());
    let proxy = network.map(|network| Proxy { network, upstream, on_refusal: &on_refusal });
    let hosts = network.iter().flat_map(|network| {
        [None].into_iter().chain(network.forwarded().into_iter().map(|(_, host)| Some(host)))
    });
    let listeners: Vec<_> = hosts
        .map_while(|host| Some((host, TcpListener::from(descriptors::receive(link)?))))
        .collect();
    let inbound = network.map(|network| Inbound {
        network,
        session: session.pid,
        supplier: link.into(),
        own_ports: listeners.iter().filter_map(|it| Some(it.1.local_addr().ok()?.port())).collect(),
    });
    let has_ended = AtomicBool::new(false);
    let is_running = || !has_ended.load(Ordering::Relaxed);
    thread::scope(|scope| {
        accept(scope, reports.incoming(), |stream| channel::receive(&stream, paths));
        if let Some((proxy, inbound)) = proxy.as_ref().zip(inbound.as_ref()) {
            for (host, listener) in &listeners {
                let clients = listener.incoming().take_while(|_| is_running());
                accept(scope, clients, move |client| match host {
                    Some(host) => proxy.forward(&client, host),
                    None => proxy.serve(&client),
                });
            }
            // Only on Linux does a session have a network of its own.
            if cfg!(target_os = "linux") {
                accept(scope, inbound.clients(is_running), |client| inbound.forward(&client));
            }
        }
        session.wait();
        has_ended.store(true, Ordering::Relaxed);
        // This ends the process that supplies sockets, which has a copy of the link.
        let _ = link.shutdown(Shutdown::Write);
        let _ = io::copy(&mut &*link, &mut io::sink());
        thread::sleep(GRACE);
        drop(mounts);
        dir.remove();
        exit();
    });
}

/// Handles each connection on a thread of its own. A failure concerns that connection alone.
fn accept<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    connections: impl Iterator<Item = io::Result<T>> + Send + 'scope,
    handle: impl Fn(T) -> io::Result<()> + Copy + Send + 'scope,
) {
    scope.spawn(move || {
        for connection in connections {
            let started = connection.and_then(|connection| {
                thread::Builder::new().spawn_scoped(scope, move || handle(connection))
            });
            if started.is_err() {
                // Descriptors or threads have run out, until some connection ends.
                thread::sleep(Duration::from_millis(50));
            }
        }
    });
}

/// Runs `work` in a grandchild, which outlives the child between them.
fn detach(work: impl FnOnce()) -> io::Result<()> {
    fork(|| fork_detached(work)).map(reap)
}

/// Gives up the terminal, and runs `work` in a child that has none of our standard streams, so that
/// neither Ctrl-C nor a pipe's reader notices that child.
fn fork_detached(work: impl FnOnce()) {
    let _ = rustix::process::setsid();
    let _ = fork(|| {
        if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
            let _ = rustix::stdio::dup2_stdin(&null);
            let _ = rustix::stdio::dup2_stdout(&null);
            let _ = rustix::stdio::dup2_stderr(&null);
        }
        work();
    });
}

/// Runs `work` in a child process, which then ends. Call it before any thread starts.
fn fork(work: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: the process has one thread, so the child inherits no lock that another one holds.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid).unwrap_or_else(|| {
            let _ = catch_unwind(AssertUnwindSafe(work));
            exit()
        })),
    }
}

pub fn reap(child: Pid) {
    // This fails if our own parent left SIGCHLD ignored, and then there is nothing to collect.
    let _ =
        rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child), WaitOptions::empty()));
}

/// Ends a forked process, without flushing the buffers that it shares with its parent.
fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}

/// Tells another process when this one has ended.
struct Lifetime {
    pid: Pid,
    #[cfg(target_os = "linux")]
    handle: std::os::fd::OwnedFd,
}

impl Lifetime {
    fn of_this_process() -> io::Result<Self> {
        let pid = rustix::process::getpid();
        Ok(Self {
            pid,
            #[cfg(target_os = "linux")]
            handle: rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?,
        })
    }

    #[cfg(target_os = "linux")]
    fn wait(&self) {
        use rustix::event::{PollFd, PollFlags, poll};
        let ended = || poll(&mut [PollFd::new(&self.handle, PollFlags::IN)], None);
        let _ = rustix::io::retry_on_intr(ended);
    }

    #[cfg(not(target_os = "linux"))]
    fn wait(&self) {
        while rustix::process::test_kill_process(self.pid).is_ok() {
            thread::sleep(Duration::from_millis(200));
        }
    }
}

//! Finds the sockets of programs outside, through which a session could have them act for it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use super::real_paths::existing;
use crate::base::paths::variable;

/// Sockets that may be missing from the kernel's list, as they are when a container is lent one.
const WELL_KNOWN: [&str; 4] = [
    "/var/run/docker.sock",
    "/run/podman/podman.sock",
    "/run/containerd/containerd.sock",
    "/run/dbus/system_bus_socket",
];

/// The real paths of the sockets that are bound now, and of the directories where more will be.
pub fn outside(has_network: bool) -> Vec<PathBuf> {
    let user = rustix::process::getuid().as_raw();
    let tmux = variable("TMUX_TMPDIR").map_or_else(|| PathBuf::from("/tmp"), PathBuf::from);
    let dirs = [format!("/run/user/{user}").into(), "/tmp/.X11-unix".into()].into_iter();
    let dirs = dirs.chain([tmux.join(format!("tmux-{user}"))]);
    let dirs = dirs.chain(variable("XDG_RUNTIME_DIR").map(PathBuf::from));
    let dirs = dirs.filter_map(|dir| existing(&dir));
    // Some containers name a whole temporary directory as their runtime directory.
    let mut found: Vec<_> = dirs.filter(|dir| dir.components().count() > 2).collect();

    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let mut sockets: Vec<PathBuf> = bound_paths(&table).chain(named_in_variables()).collect();
    sockets.extend(WELL_KNOWN.map(PathBuf::from));
    sockets.sort();
    sockets.dedup();
    sockets.retain(|socket| {
        !found.iter().any(|dir| socket.starts_with(dir))
            && !lookups(has_network).any(|open| socket.starts_with(open))
            && socket.metadata().is_ok_and(|it| it.file_type().is_socket())
    });
    found.extend(sockets.iter().filter_map(|socket| existing(socket)));
    found
}

/// The sockets through which the C library looks up users, and hosts if the network is open.
pub fn lookups(has_network: bool) -> impl Iterator<Item = &'static str> {
    let users = ["/run/systemd/userdb", "/var/lib/sss/pipes/nss", "/run/nslcd"];
    let hosts =
        ["/run/systemd/resolve", "/run/nscd", "/run/avahi-daemon", "/var/run/mDNSResponder"];
    users.into_iter().chain(hosts.into_iter().filter(move |_| has_network))
}

/// The last column of `/proc/net/unix`, where that is an absolute path. It may hold spaces.
fn bound_paths(table: &[u8]) -> impl Iterator<Item = PathBuf> {
    table.split(|byte| *byte == b'\n').filter_map(|line| {
        let (numbers, path) = line.split_at(line.iter().position(|byte| *byte == b'/')?);
        (!numbers.contains(&b'@')).then(|| OsStr::from_bytes(path).into())
    })
}

fn named_in_variables() -> impl Iterator<Item = PathBuf> {
    let names = ["SSH_AUTH_SOCK", "TMUX", "DOCKER_HOST", "DBUS_SESSION_BUS_ADDRESS"];
    names.into_iter().filter_map(|name| {
        let value = variable(name)?.into_string().ok()?;
        Some(value[value.find('/')?..].split(',').next()?.into())
    })
}

//! Installs the pinned harnesses under `target/harnesses`, with every program linked in its `bin`.

use std::env::{self, consts};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use crate::drivers::Driver;
use crate::which;

/// Names ripgrep as Visual Studio Code ships it, so that installing needs nothing but Node.
const RIPGREP: &str = "@vscode/ripgrep@1.18.0";
/// Names another reader of token usage, with whose totals the tests compare umbel's.
const CCUSAGE: &str = "ccusage@20.0.24";
/// Lists what editors and programs drive a harness with. Each row has the harness, a name in `bin`,
/// the package, and the file in `node_modules`. Their own copies of the harness are left out.
const CLIENTS: [(&str, &str, &str, &str); 3] = [
    (
        "claude-code",
        "claude-agent-sdk",
        "@anthropic-ai/claude-agent-sdk@0.3.358",
        "@anthropic-ai/claude-agent-sdk/sdk.mjs",
    ),
    (
        "claude-code",
        "claude-agent-acp",
        "@agentclientprotocol/claude-agent-acp@0.101.0",
        ".bin/claude-agent-acp",
    ),
    ("codex", "codex-acp", "@agentclientprotocol/codex-acp@2.13.0", ".bin/codex-acp"),
];
/// Gives the oldest Node on which every harness runs.
const NODE: (u32, u32) = (22, 19);

/// Says where a harness comes from.
#[derive(Clone, Copy)]
pub enum Package {
    Npm(&'static str),
    /// It comes from npm, and needs a newer Node than some users have.
    NpmOnNewNode(&'static str),
    CondaForge(&'static str),
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// With this variable set, installs and tests use each harness's oldest version, not the pinned one.
pub const OLDEST: &str = "UMBEL_TEST_OLDEST";

pub(crate) fn is_oldest() -> bool {
    env::var_os(OLDEST).is_some()
}

pub fn harnesses() -> PathBuf {
    let dir = if is_oldest() { "oldest-harnesses" } else { "harnesses" };
    workspace().join("target").join(dir)
}

/// Returns what a harness's program is called in `bin`, where two may not both be `opencode`.
pub(crate) fn link_name(driver: &(impl Driver + ?Sized)) -> &'static str {
    if driver.name() == driver.id() { driver.binary() } else { driver.name() }
}

/// Returns the version to install. The oldest is read from the support matrix, which the adapters
/// declare.
fn wanted_version(driver: &dyn Driver) -> Result<String> {
    if !is_oldest() {
        return Ok(driver.version().to_owned());
    }
    let matrix = fs::read_to_string(workspace().join("docs/harness-support.md"))?;
    let row = |label: &str| {
        let line = matrix.lines().find(|line| line.starts_with(&format!("| {label} |")));
        line.into_iter().flat_map(|line| line.split('|').map(str::trim))
    };
    let mut columns = row("version tested").zip(row("oldest version"));
    let column = columns.find(|(tested, _)| *tested == driver.version());
    Ok(column.context("the support matrix has no column for it")?.1.to_owned())
}

/// Returns the path of an installed program: a harness's binary, `rg`, `node`, or `xtask` for its
/// `mcp-server`.
#[track_caller]
pub fn installed(program: &str) -> PathBuf {
    let path = harnesses().join("bin").join(program);
    assert!(path.exists(), "{program} is not installed: run `cargo xtask install`");
    path
}

/// Installs a harness and what its tests need, unless they are there already.
/// For the `xtask` binary only, which copies itself.
pub fn install(driver: &dyn Driver) -> Result<()> {
    fs::create_dir_all(harnesses().join("bin"))?;
    let lock = fs::File::create(harnesses().join("lock"))?;
    lock.file().lock()?;

    let copy = harnesses().join("xtask.part");
    fs::copy(env::current_exe()?, &copy)?;
    fs::rename(copy, harnesses().join("bin/xtask"))?;
    publish("ccusage", &npm("ccusage", CCUSAGE)?.join(".bin/ccusage"))?;
    publish("rg", &ripgrep()?)?;
    publish("node", &node(matches!(driver.package(), Package::NpmOnNewNode(_)))?)?;

    let (id, version) = (driver.name(), wanted_version(driver)?);
    let bin = match driver.package() {
        Package::Npm(name) | Package::NpmOnNewNode(name) => {
            npm(id, &format!("{name}@{version}"))?.join(".bin")
        }
        Package::CondaForge(name) => conda(id, &format!("{name}={version}"))?,
    };
    for (_, name, spec, file) in CLIENTS.into_iter().filter(|it| it.0 == id && !is_oldest()) {
        publish(name, &npm_with(name, spec, &["--omit=optional"])?.join(file))?;
    }
    publish(link_name(driver), &bin.join(driver.binary()))
}

/// Installs the other sandboxes that the benchmark starts, `bwrap` and `srt`, and what they need.
pub fn install_sandboxes() -> Result<()> {
    fs::create_dir_all(harnesses().join("bin"))?;
    let lock = fs::File::create(harnesses().join("lock"))?;
    lock.file().lock()?;

    publish("rg", &ripgrep()?)?;
    publish("node", &node(true)?)?;
    publish("bwrap", &conda("bubblewrap", "bubblewrap=0.11")?.join("bwrap"))?;
    publish("socat", &conda("socat", "socat")?.join("socat"))?;
    publish("srt", &npm("srt", "@anthropic-ai/sandbox-runtime@0.0.84")?.join(".bin/srt"))
}

fn ripgrep() -> Result<PathBuf> {
    let os = consts::OS.replace("macos", "darwin");
    let arch = consts::ARCH.replace("x86_64", "x64").replace("aarch64", "arm64");
    Ok(npm("ripgrep", RIPGREP)?.join(format!("@vscode/ripgrep-{os}-{arch}/bin/rg")))
}

/// Finds the Node to run the harnesses with, which is the user's own unless that is too old.
fn node(must_be_new: bool) -> Result<PathBuf> {
    let (major, minor) = NODE;
    let probe = format!(
        "const [a, b] = process.versions.node.split('.'); if ((a - {major} || b - {minor}) >= 0) console.log('new'); console.log(process.execPath)"
    );
    let output =
        Command::new("node").args(["-e", &probe]).output().context("Node is not on PATH")?;
    let output = String::from_utf8(output.stdout)?;
    match output.trim_end().strip_prefix("new\n") {
        Some(own) => Ok(own.into()),
        None if must_be_new || harnesses().join("node/pinned").exists() => {
            Ok(conda("node", &format!("nodejs>={major}.{minor},<{}", major + 1))?.join("node"))
        }
        None => Ok(output.trim_end().into()),
    }
}

/// Installs a package from npm, and returns its `node_modules`.
fn npm(name: &str, spec: &str) -> Result<PathBuf> {
    npm_with(name, spec, &[])
}

fn npm_with(name: &str, spec: &str, flags: &[&str]) -> Result<PathBuf> {
    let mut npm = Command::new("npm");
    npm.args(["install", "--no-audit", "--no-fund", "--loglevel=error"]).args(flags);
    npm.args([spec, "--prefix"]);
    Ok(once(name, spec, || Ok(npm))?.join("node_modules"))
}

/// Installs a package from conda-forge, and returns its `bin`.
fn conda(name: &str, spec: &str) -> Result<PathBuf> {
    let command = || {
        let program = ["micromamba", "mamba", "conda"].into_iter().find_map(which);
        let mut conda = Command::new(
            program.with_context(|| format!("{spec} needs micromamba, mamba or conda on PATH"))?,
        );
        conda.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel=conda-forge",
            spec,
            "--prefix",
        ]);
        Ok(conda)
    };
    Ok(once(name, spec, command)?.join("bin"))
}

/// Runs an installer, whose last argument is the directory, unless that already holds `spec`.
fn once(name: &str, spec: &str, installer: impl FnOnce() -> Result<Command>) -> Result<PathBuf> {
    let dir = harnesses().join(name);
    let stamp = dir.join("pinned");
    if fs::read_to_string(&stamp).is_ok_and(|pinned| pinned == spec) {
        return Ok(dir);
    }
    let mut installer = installer()?;
    eprintln!("Installing {spec}");
    if dir.exists() {
        fs::remove_dir_all(&dir)?;
    }
    let output = installer
        .arg(&dir)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {installer:?}"))?;
    ensure!(
        output.status.success(),
        "{installer:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    fs::write(stamp, spec)?;
    Ok(dir)
}

/// Links a program into `bin`, in one step, since tests may be running.
fn publish(name: &str, program: &Path) -> Result<()> {
    let part = harnesses().join("link.part");
    fs::remove_file(&part).ok();
    fs::os::unix::fs::symlink(fs::canonicalize(program)?, &part)?;
    Ok(fs::rename(part, harnesses().join("bin").join(name))?)
}

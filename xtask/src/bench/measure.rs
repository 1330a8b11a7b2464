//! Times whole processes.

use std::fs::File;
use std::io::{Read, Seek};
use std::mem::MaybeUninit;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use testkit::{Cmd, Sandbox, which};

/// Records one successful run of a program.
pub struct Sample {
    pub elapsed: Duration,
    peak_bytes: u64,
    /// Stdout and stderr.
    pub output: String,
}

/// Summarises a series of times, in milliseconds.
#[derive(Clone, Copy)]
pub struct Timing {
    pub median: f64,
    /// The 99th percentile. Of fewer than a hundred samples, that is the slowest.
    pub p99: f64,
}

/// Runs `cmd`, whose program must be a path: searching `PATH` would cost a fork.
pub fn sample(cmd: &Cmd) -> Sample {
    sample_with(cmd, Stdio::null())
}

pub fn sample_with(cmd: &Cmd, stdin: impl Into<Stdio>) -> Sample {
    // Not `Cmd::to_std`, which forks: that cost would be in every baseline, and flatter each ratio.
    let mut command = Command::new(&cmd.argv[0]);
    command.args(&cmd.argv[1..]).env_clear().envs(&cmd.env).current_dir(&cmd.cwd).stdin(stdin);
    run(command)
}

/// Runs `cmd` and returns its peak memory in MB. Unlike [`sample`] it forks, since a spawned child
/// starts with its parent's peak.
pub fn peak_memory(cmd: &Cmd) -> f64 {
    run(cmd.to_std()).peak_bytes as f64 / 1e6
}

/// Returns the command `env true`, which is the baseline for whatever should cost about one exec.
pub fn env_true(sandbox: &Sandbox) -> Cmd {
    // With a locale to load, `env` would be slower, and flatter each ratio.
    sandbox.command("/usr/bin/env").arg(program("true")).env_remove("LANG")
}

/// Finds a system program, in `/bin` or else on `PATH`, since macOS keeps some in other places than
/// Linux does.
pub fn program(name: &str) -> std::path::PathBuf {
    let usual = std::path::Path::new("/bin").join(name);
    if usual.exists() { usual } else { which(name).unwrap() }
}

/// Times each series `rounds` times.
pub fn interleave<const N: usize>(rounds: usize, series: [&dyn Fn() -> Sample; N]) -> [Timing; N] {
    take_turns(rounds, series).map(|samples| Timing::of(samples.iter().map(|it| ms(it.elapsed))))
}

/// Runs each series `rounds` times. They take turns, and each round starts one further on, so
/// that all meet the same load.
pub fn take_turns<T, const N: usize>(rounds: usize, series: [&dyn Fn() -> T; N]) -> [Vec<T>; N] {
    let mut samples = [(); N].map(|()| Vec::new());
    for round in 0..rounds {
        for index in (0..N).map(|step| (round + step) % N) {
            samples[index].push(series[index]());
        }
    }
    samples
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

impl Timing {
    pub fn of(times: impl IntoIterator<Item = f64>) -> Self {
        let mut times = Vec::from_iter(times);
        times.sort_by(f64::total_cmp);
        Self { median: times[times.len() / 2], p99: times[times.len() * 99 / 100] }
    }
}

fn run(mut command: Command) -> Sample {
    let mut log: File = tempfile::tempfile().unwrap();
    command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
    let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::uninit());

    let start = Instant::now();
    let pid = command.spawn().unwrap().id().cast_signed();
    // SAFETY: both pointers lead to room for what the call writes.
    let reaped = unsafe { libc::wait4(pid, &raw mut status, 0, usage.as_mut_ptr()) };
    let elapsed = start.elapsed();

    assert_eq!(reaped, pid, "{}", std::io::Error::last_os_error());
    // SAFETY: the call succeeded, so it filled this in.
    let usage = unsafe { usage.assume_init() };
    let mut output = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut output)).unwrap();
    assert_eq!(status, 0, "{command:?} failed:\n{output}");
    Sample {
        elapsed,
        peak_bytes: usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 },
        output,
    }
}

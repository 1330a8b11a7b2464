//! Runs a program in a sandbox, and judges how it ended.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group, setsid};
use serde_json::Value;

use crate::sandbox::resolve;
use crate::wait::poll;
use crate::{Terminal, WAIT_LIMIT};

/// Describes a command with a sandbox's environment, a closed stdin and no controlling terminal.
#[derive(Clone)]
#[must_use]
pub struct Cmd {
    pub argv: Vec<OsString>,
    pub env: BTreeMap<OsString, OsString>,
    pub cwd: PathBuf,
    home: PathBuf,
    stdin: Option<Vec<u8>>,
}

impl Cmd {
    pub(crate) fn new(
        program: &OsStr,
        env: BTreeMap<OsString, OsString>,
        home: &Path,
        cwd: &Path,
    ) -> Self {
        Self { argv: vec![program.into()], env, cwd: cwd.into(), home: home.into(), stdin: None }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.as_ref().into(), value.as_ref().into());
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.remove(name.as_ref());
        self
    }

    /// Sets the working directory, which is otherwise the project. `dir` is spelled as for
    /// [`crate::Sandbox`].
    pub fn cwd(mut self, dir: impl AsRef<Path>) -> Self {
        self.cwd = resolve(&self.home, &self.cwd, dir.as_ref());
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.stdin = Some(input.as_ref().into());
        self
    }

    /// Runs the command and waits for it to end.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Starts the command in the background.
    #[track_caller]
    pub fn spawn(self) -> Running {
        let mut child = match self.to_std().spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {:?} in {}: {error}", self.argv, self.cwd.display()),
        };
        if let (Some(mut pipe), Some(input)) = (child.stdin.take(), self.stdin) {
            // A program may leave without reading its input.
            thread::spawn(move || pipe.write_all(&input).ok());
        }
        let stdout = Capture::start(child.stdout.take().unwrap());
        let stderr = Capture::start(child.stderr.take().unwrap());
        Running { argv: self.argv, child, stdout, stderr }
    }

    /// Runs it again and again, killing it later each time until it ends by itself, and calls
    /// `inspect` after every run.
    pub fn kill_at_many_points(self, mut inspect: impl FnMut()) {
        let mut delay = Duration::ZERO;
        loop {
            let mut running = self.clone().spawn();
            thread::sleep(delay);
            let has_ended = !running.is_running();
            running.signal(Signal::KILL);
            running.wait();
            inspect();
            if has_ended {
                return;
            }
            delay = delay.mul_f64(1.15) + Duration::from_micros(100);
        }
    }

    /// Starts the command in a pseudo-terminal.
    pub fn terminal(self) -> Terminal {
        Terminal::start(self)
    }

    /// Builds the same command, with piped output, for a caller that manages the process itself.
    pub fn to_std(&self) -> Command {
        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]).env_clear().envs(&self.env).current_dir(&self.cwd);
        command.stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        // SAFETY: setsid is async-signal-safe, and the closure allocates nothing.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        command
    }
}

/// Holds a program that runs in the background. It is killed with its process group on drop.
pub struct Running {
    argv: Vec<OsString>,
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Returns what the program has printed so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let Some(status) = poll(WAIT_LIMIT, || self.child.try_wait().unwrap()) else {
            panic!(
                "{:?} never ended\n--- stdout\n{}\n--- stderr\n{}",
                self.argv,
                self.stdout(),
                self.stderr()
            );
        };
        // Bounded, since a descendant that lives on keeps the pipes open.
        let drained = || self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
        poll(Duration::from_secs(5), || drained().then_some(()));
        Outcome {
            argv: self.argv.clone(),
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            signal: status.signal(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.is_running() {
            kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
            self.child.wait().ok();
        }
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = pump(pipe, move |chunk| sink.lock().unwrap().extend(chunk));
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// Hands everything read from `source` to `sink`, on a thread of its own.
pub(crate) fn pump(
    mut source: impl Read + Send + 'static,
    mut sink: impl FnMut(&[u8]) + Send + 'static,
) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = source.read(&mut buffer) {
            sink(&buffer[..length]);
        }
    })
}

/// Records how a program ended. Its assertions chain, and show all of this when they fail.
#[derive(Clone)]
pub struct Outcome {
    pub argv: Vec<OsString>,
    /// The exit code as a shell gives it: 128 plus the number of a fatal signal.
    pub code: i32,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        self.code(0)
    }

    #[track_caller]
    pub fn code(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit {code} from {self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout of {self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr of {self}");
        self
    }

    /// Asserts that neither stream holds `text`.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        let shown = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!shown, "did not expect {text:?} from {self}");
        self
    }

    /// Parses stdout as JSON, and panics if it is not.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { argv, code, stdout, stderr, .. } = self;
        write!(f, "{argv:?}\n--- exit {code}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

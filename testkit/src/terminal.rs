//! Runs a program in a pseudo-terminal, and shows it as a person sees it.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::process::pump;
use crate::wait::poll;
use crate::{Cmd, WAIT_LIMIT, eventually};

const ROWS: u16 = 40;
const COLUMNS: u16 = 120;

/// Marks the output of a test whose screen never showed what it waited for, nor closed.
pub const STALLED: &str = "The screen has stalled.";

/// Lists what keys send, for [`Terminal::send`].
pub mod key {
    pub const ENTER: &str = "\r";
    pub const ESC: &str = "\x1b";
    pub const TAB: &str = "\t";
    pub const BACKSPACE: &str = "\x7f";
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";
    pub const RIGHT: &str = "\x1b[C";
    pub const LEFT: &str = "\x1b[D";
    pub const CTRL_C: &str = "\x03";
    pub const CTRL_D: &str = "\x04";
}

/// Emulates a 120 by 40 terminal. Its program is killed on drop.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    emulator: Arc<Mutex<vt100::Parser<Host>>>,
    reader: JoinHandle<()>,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub(crate) fn start(cmd: Cmd) -> Self {
        let size = PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() };
        let pty = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::from_argv(cmd.argv);
        command.cwd(cmd.cwd);
        command.env_clear();
        command.env("TERM", "xterm-256color");
        for (name, value) in cmd.env {
            command.env(name, value);
        }
        let child = pty.slave.spawn_command(command).unwrap();
        let host = Host { keyboard: pty.master.take_writer().unwrap(), output: Vec::new() };
        let (rows, columns) = (ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap());
        let emulator =
            Arc::new(Mutex::new(vt100::Parser::new_with_callbacks(rows, columns, 0, host)));
        let shared = Arc::clone(&emulator);
        let reader = pump(pty.master.try_clone_reader().unwrap(), move |chunk| {
            let mut emulator = shared.lock().unwrap();
            emulator.callbacks_mut().output.extend(chunk);
            emulator.process(chunk);
        });
        Self { child, emulator, reader, _master: pty.master }
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Returns the text on the screen now.
    pub fn screen(&self) -> String {
        self.emulator.lock().unwrap().screen().contents()
    }

    /// Returns the screen now, with the colour and weight of each cell.
    pub fn cells(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    /// Returns everything the program has written, control sequences included.
    pub fn raw_output(&self) -> String {
        String::from_utf8_lossy(&self.emulator.lock().unwrap().callbacks().output).into_owned()
    }

    /// Types text, or a [`key`].
    pub fn send(&self, keys: &str) -> &Self {
        self.emulator.lock().unwrap().callbacks_mut().send(keys);
        self
    }

    /// Types a line, and presses Enter once the line is on the screen. If Enter came sooner, a
    /// harness would take both for a paste.
    #[track_caller]
    pub fn submit(&self, line: &str) -> &Self {
        let before = self.screen();
        self.send(line);
        self.wait_until(&format!("the echo of {line:?}"), |screen| {
            screen != before && screen.contains(line)
        });
        self.send(key::ENTER)
    }

    /// Presses a key until a dialog closes, since one that has just opened may ignore it.
    #[track_caller]
    pub fn answer(&self, question: &str, key: &str) -> &Self {
        self.wait_for(question);
        eventually(&format!("{question:?} to close"), || {
            let is_closed = || (!self.screen().contains(question)).then_some(());
            self.send(key);
            poll(Duration::from_secs(2), is_closed).is_some()
        });
        self
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        self.wait_until(&format!("{text:?}"), |screen| screen.contains(text))
    }

    /// Waits until the screen satisfies `condition`; fails at once if the program leaves first.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl Fn(&str) -> bool) -> &Self {
        let shown = poll(WAIT_LIMIT, || {
            let ended = self.reader.is_finished();
            let shown = condition(&self.screen());
            (shown || ended).then_some(shown)
        });
        if shown.is_none() {
            eprintln!("{STALLED}");
        }
        assert!(shown == Some(true), "never saw {what} on this screen:\n{}", self.screen());
        self
    }

    /// Waits for the program to end, and returns its exit code.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        let Some(status) = poll(WAIT_LIMIT, || self.child.try_wait().unwrap()) else {
            panic!("the program never ended; its screen:\n{}", self.screen());
        };
        poll(Duration::from_secs(5), || self.reader.is_finished().then_some(()));
        status.exit_code().cast_signed()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let (Ok(None), Some(group)) =
            (self.child.try_wait(), Pid::from_raw(self.pid().cast_signed()))
        {
            kill_process_group(group, Signal::KILL).ok();
            self.child.wait().ok();
        }
    }
}

/// Plays the terminal's own side, and answers the queries on which full-screen programs block.
struct Host {
    keyboard: Box<dyn Write + Send>,
    output: Vec<u8>,
}

impl Host {
    fn send(&mut self, text: &str) {
        // The program may have left; whoever waits for it next will say so.
        self.keyboard.write_all(text.as_bytes()).ok();
    }
}

impl vt100::Callbacks for Host {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        prefix: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        action: char,
    ) {
        match (prefix, params, action) {
            (None, [[6]], 'n') => {
                let (row, column) = screen.cursor_position();
                self.send(&format!("\x1b[{};{}R", row + 1, column + 1));
            }
            (None, _, 'c') => self.send("\x1b[?62;22c"),
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        match params {
            [b"10", b"?"] => self.send("\x1b]10;rgb:ffff/ffff/ffff\x07"),
            [b"11", b"?"] => self.send("\x1b]11;rgb:0000/0000/0000\x07"),
            _ => {}
        }
    }
}

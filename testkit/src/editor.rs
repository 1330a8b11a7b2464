//! Plays an editor's side of JSON-RPC on stdio, with the few calls of the Agent Client Protocol
//! that the tests need.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::process::pump;
use crate::wait::poll;
use crate::{Cmd, WAIT_LIMIT};

/// Drives an agent. On drop it ends the agent and all that is in its process group.
pub struct Editor {
    agent: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    stderr: Arc<Mutex<Vec<u8>>>,
    sent: u64,
    /// Every message from the agent so far.
    pub heard: Vec<Value>,
}

impl Editor {
    /// Starts the agent without sending it anything.
    #[track_caller]
    pub fn start(cmd: Cmd) -> Self {
        let mut agent = cmd.to_std().stdin(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let output = BufReader::new(agent.stdout.take().unwrap());
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        let stderr = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&stderr);
        pump(agent.stderr.take().unwrap(), move |chunk| sink.lock().unwrap().extend(chunk));
        Self { input: agent.stdin.take(), agent, lines, stderr, sent: 0, heard: Vec::new() }
    }

    /// Starts an agent that speaks the Agent Client Protocol, and greets it.
    #[track_caller]
    pub fn acp(cmd: Cmd) -> Self {
        let mut editor = Self::start(cmd);
        let hello = json!({"protocolVersion": 1, "clientCapabilities": {}});
        editor.call("initialize", hello).unwrap();
        editor
    }

    /// Opens a conversation, and gives its id or the error's text.
    #[track_caller]
    pub fn open(&mut self, dir: &Path) -> Result<String, String> {
        self.open_with(dir, json!([]))
    }

    /// Opens a conversation in `dir` with MCP servers of the editor's own, and returns its id.
    #[track_caller]
    pub fn open_with(&mut self, dir: &Path, servers: Value) -> Result<String, String> {
        let opened = self.call("session/new", json!({"cwd": dir, "mcpServers": servers}))?;
        Ok(opened["sessionId"].as_str().unwrap().to_owned())
    }

    /// Begins a turn, and gives the request's id for [`Editor::result`].
    pub fn prompt(&mut self, conversation: &str, text: &str) -> u64 {
        let prompt = json!([{"type": "text", "text": text}]);
        self.request("session/prompt", json!({"sessionId": conversation, "prompt": prompt}))
    }

    /// Runs a whole turn, in which everything is approved.
    #[track_caller]
    pub fn turn(&mut self, conversation: &str, text: &str) {
        let id = self.prompt(conversation, text);
        self.result(id).unwrap();
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        let id = self.request(method, params);
        self.result(id)
    }

    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        let id = self.sent;
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    /// Waits for the answer to a request, and approves whatever the agent asks meanwhile.
    #[track_caller]
    pub fn result(&mut self, id: u64) -> Result<Value, String> {
        let is_answer = |message: &&Value| message["id"] == id && message["method"].is_null();
        loop {
            if let Some(answer) = self.heard.iter().find(is_answer) {
                return match answer.get("error") {
                    Some(error) => Err(error.to_string()),
                    None => Ok(answer["result"].clone()),
                };
            }
            let message = self.message();
            if is_question(&message) {
                self.approve(&message);
            }
        }
    }

    /// Waits until the agent asks something, and leaves that unanswered.
    #[track_caller]
    pub fn question(&mut self) -> Value {
        loop {
            let message = self.message();
            if is_question(&message) {
                return message;
            }
        }
    }

    pub fn approve(&mut self, question: &Value) {
        let mut options = question["params"]["options"].as_array().into_iter().flatten();
        let once = options.find(|option| option["kind"] == "allow_once");
        let outcome = json!({"outcome": "selected", "optionId": once.map(|it| &it["optionId"])});
        self.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": {"outcome": outcome}}));
    }

    /// Sends one line.
    pub fn send(&mut self, line: impl std::fmt::Display) {
        // If the agent has ended, the wait for its answer says so.
        self.input.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).ok();
    }

    /// Waits for the agent's next line, as it was written.
    #[track_caller]
    pub fn line(&mut self) -> String {
        match self.lines.recv_timeout(WAIT_LIMIT) {
            Ok(line) => line,
            Err(cause) => panic!(
                "the agent says no more: {cause}\n{:#?}\n{}",
                self.heard.last(),
                self.stderr()
            ),
        }
    }

    #[track_caller]
    fn message(&mut self) -> Value {
        let line = self.line();
        let message: Value = serde_json::from_str(&line).expect(&line);
        self.heard.push(message.clone());
        message
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.lock().unwrap()).into_owned()
    }

    pub fn pid(&self) -> u32 {
        self.agent.id()
    }

    /// Closes the agent's input, and gives its exit code.
    #[track_caller]
    pub fn leave(&mut self) -> Option<i32> {
        self.input = None;
        poll(WAIT_LIMIT, || self.agent.try_wait().unwrap()).expect("the agent never ended").code()
    }
}

fn is_question(message: &Value) -> bool {
    message.get("id").is_some() && message.get("method").is_some()
}

impl Drop for Editor {
    fn drop(&mut self) {
        // An agent that ends by itself stops the servers that it started in other groups.
        self.input = None;
        poll(Duration::from_secs(10), || self.agent.try_wait().ok().flatten());
        kill_process_group(Pid::from_child(&self.agent), Signal::KILL).ok();
        self.agent.wait().ok();
        if thread::panicking() {
            eprintln!("--- the agent's stderr\n{}", self.stderr());
        }
    }
}

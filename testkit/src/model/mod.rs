//! Provides a scripted model that speaks every harness's protocol, and remembers what it was sent.

mod answer;
mod bill;
mod request;
mod script;

use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;

use crate::http::{Incoming, Reply, Server};
use crate::mcp;
pub use bill::Bill;
use request::Protocol;
pub use request::{Message, Request, Role};
pub use script::{Gate, Step};

/// Serves Anthropic Messages, OpenAI chat completions and Responses, and Gemini, on one loopback
/// port.
pub struct Model {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    scripts: Vec<(String, Vec<Step>)>,
    requests: Vec<Request>,
    billed: Bill,
    fetches: usize,
    /// The open end of each connection to the SSE server.
    streams: Vec<mpsc::Sender<String>>,
}

impl Model {
    /// This is the answer when no step is left.
    pub const DONE: &str = "scripted-done";
    /// This is the answer to a request for a title, which is any request that offers no tools.
    pub const TITLE: &str = "Scripted title";
    /// The text of the page at [`Model::page_url`].
    pub const PAGE: &str = "scripted-page";

    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        Self { server: Server::start(move |incoming| route(&shared, incoming)), state }
    }

    /// Returns the model's address, `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// Returns the URL of an MCP server named `http`, whose tools echo the request's
    /// `authorization` and `x-probe*` headers.
    pub fn mcp_url(&self) -> String {
        self.url() + "/mcp"
    }

    /// Returns the URL of an MCP server named `sse`, which speaks only that older transport.
    pub fn sse_url(&self) -> String {
        self.url() + "/sse"
    }

    /// Returns the URL of a page for a fetch tool to fetch.
    pub fn page_url(&self) -> String {
        self.url() + "/page"
    }

    /// Counts how often [`Model::page_url`] was fetched.
    pub fn fetches(&self) -> usize {
        self.state.lock().unwrap().fetches
    }

    /// Answers a prompt that holds the word `trigger` with `steps`, one per request.
    ///
    /// The newest trigger in the user's messages picks the script, and the number of answers
    /// since then picks the step. So a trigger can be used again, and a subagent has its own.
    pub fn on(&self, trigger: &str, steps: impl IntoIterator<Item = Step>) -> &Self {
        self.state.lock().unwrap().scripts.push((trigger.into(), steps.into_iter().collect()));
        self
    }

    /// Returns every request so far, except those for a title.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Returns the tokens charged so far. A title and a failure are free.
    pub fn billed(&self) -> Bill {
        self.state.lock().unwrap().billed
    }

    pub fn requests_for(&self, trigger: &str) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(|request| request.trigger.as_deref() == Some(trigger));
        requests
    }

    /// Returns the newest request of one trigger, which holds the whole turn.
    #[track_caller]
    pub fn last(&self, trigger: &str) -> Request {
        match self.requests_for(trigger).pop() {
            Some(request) => request,
            None => panic!("none of {} requests had the trigger {trigger}", self.requests().len()),
        }
    }

    /// Returns what each tool call of that trigger's newest turn returned, in order.
    #[track_caller]
    pub fn tool_results(&self, trigger: &str) -> Vec<String> {
        self.last(trigger).tool_results()
    }

    /// Returns everything the model received, as text.
    pub fn text(&self) -> String {
        self.requests().iter().map(Request::text).collect()
    }

    pub fn saw(&self, text: &str) -> bool {
        self.text().contains(text)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.state.lock().unwrap().streams.clear();
        for (_, steps) in &self.state.lock().unwrap().scripts {
            steps.iter().for_each(Step::release);
        }
    }
}

fn route(state: &Mutex<State>, mut incoming: Incoming) -> Reply {
    match (incoming.method.as_str(), incoming.path.as_str()) {
        ("GET", "/page") => {
            state.lock().unwrap().fetches += 1;
            Reply::text(Model::PAGE)
        }
        ("POST", "/mcp") => {
            incoming
                .headers
                .retain(|name, _| name == "authorization" || name.starts_with("x-probe"));
            let reply = mcp::reply(&incoming.body, "http", &json!({ "headers": incoming.headers }));
            reply.map_or(Reply::empty(202), |reply| Reply::json(200, &reply))
        }
        ("GET", "/sse") => {
            let (sender, receiver) = mpsc::channel();
            let streams = &mut state.lock().unwrap().streams;
            let endpoint = format!("event: endpoint\ndata: /messages?stream={}\n\n", streams.len());
            streams.push(sender);
            Reply::stream(&endpoint, receiver)
        }
        ("POST", "/messages") => {
            let index: usize = incoming.query.trim_start_matches("stream=").parse().unwrap();
            if let Some(reply) = mcp::reply(&incoming.body, "sse", &json!({})) {
                let event = format!("event: message\ndata: {reply}\n\n");
                state.lock().unwrap().streams[index].send(event).ok();
            }
            Reply::empty(202)
        }
        (_, "/mcp" | "/sse") => Reply::empty(405),
        ("POST", path) if path.ends_with("/count_tokens") || path.ends_with(":countTokens") => {
            Reply::json(200, &json!({ "input_tokens": 1, "totalTokens": 1 }))
        }
        ("POST", path) if let Some(protocol) = Protocol::at(path) => {
            converse(state, Request::parse(protocol, incoming))
        }
        _ => Reply::empty(404),
    }
}

fn converse(state: &Mutex<State>, mut request: Request) -> Reply {
    if request.wants_title() {
        return answer::title(&request);
    }
    let mut state = state.lock().unwrap();
    let step = script::choose(&state.scripts, &mut request);
    let bill = Bill::for_answer(state.requests.len() as u64, request.protocol);
    if !matches!(step, Step::Error(_)) {
        state.billed += bill;
    }
    state.requests.push(request.clone());
    // A held step must not hold up other conversations.
    drop(state);
    answer::perform(&step, &request, bill)
}

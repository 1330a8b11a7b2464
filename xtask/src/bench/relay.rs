//! Measures the time that the relay adds to a message between an editor and its agent.

use std::path::Path;
use std::time::Instant;

use serde_json::json;
use testkit::{Editor, Sandbox};

use super::Table;
use super::measure::Timing;

/// This script stands in for an agent. It opens one conversation, and then sends back whatever it
/// gets.
const AGENT: &str = r#"read -r _; echo '{"id":1,"result":{}}'
read -r _; echo '{"id":2,"result":{"sessionId":"s"}}'
exec cat"#;

const MOST_MILLISECONDS: f64 = 1.0;

pub fn messages(umbel: &Path, samples: usize, table: &mut Table) {
    let sandbox = Sandbox::new(umbel).with_git();
    let agent = sandbox.stand_in_with("opencode", AGENT);
    sandbox.umbel(["shim", "install"]).success();
    sandbox.bundle("bench", "---\nname: bench\ninstructions: Be brief.\n---\n");
    sandbox.write(".umbel-bundle", "bench\n");
    let mut editors = [agent.path.clone(), sandbox.shims().join("opencode")].map(|program| {
        let mut editor = Editor::acp(sandbox.command(program).arg("acp"));
        editor.open(&sandbox.project).unwrap();
        editor
    });
    let pids: Vec<_> = agent.calls().iter().map(|call| call.pid).collect();
    assert!(pids[0] == editors[0].pid() && pids[1] != editors[1].pid(), "one has a relay");

    for (size, lines) in [("a line of text", 1), ("a 64 KB file", 1000)] {
        let text = format!("{:63}\n", "Some \"quoted\" text.").repeat(lines);
        let content = json!({"type": "text", "text": text});
        let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
        let params = json!({"sessionId": "s", "update": update});
        let line =
            json!({"jsonrpc": "2.0", "method": "session/update", "params": params}).to_string();
        let mut times = [Vec::new(), Vec::new()];
        // The two take turns, so that both meet the same load.
        for index in (0..2 * samples).map(|round| round % 2) {
            let start = Instant::now();
            editors[index].send(&line);
            let echo = editors[index].line();
            // A round trip is two messages.
            times[index].push(start.elapsed().as_secs_f64() * 1e3 / 2.0);
            assert_eq!(echo, line);
        }
        let [direct, relayed] = times.map(Timing::of);
        let label = format!("A message with {size}, through the relay");
        table.added(&label, relayed, ("a pipe", direct), MOST_MILLISECONDS);
    }
}

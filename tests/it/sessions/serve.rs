//! `umbel serve` against the contract.

use std::io::{Read, Write};

use serde_json::{Value, json};

use super::support::{Served, sessions};
use crate::outputs::Prints;
use crate::sandbox;

#[test]
fn every_fixture_gets_its_answer_and_is_stored_as_accepted() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox);
    for route in ["start", "state", "title", "touched"] {
        let path = if route == "state" { "/hook".into() } else { format!("/session-{route}") };
        let root = env!("CARGO_MANIFEST_DIR");
        let text = sandbox.read(format!("{root}/docs/hooks/fixtures/session-{route}.jsonl"));
        for line in text.lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let body = case["raw"].as_str().map_or(case["body"].to_string(), str::to_owned);
            // A fresh turn, so that `waiting` counts and no earlier tool shows.
            served.states("card-7", &["done", "busy"]);
            let answer = served.post(&path, &body);
            if let Some(reason) = case["reject"].as_str() {
                assert_eq!(answer, (400, reason.to_owned()), "{line}");
                continue;
            }
            assert_eq!(answer.0, 204, "{line}");
            let stored = &sessions(&sandbox)[0];
            let fields: &[&str] = match route {
                "start" => &["provider_session_id"],
                "state" => &["state", "tool", "detail"],
                "title" => &["title"],
                _ => &[],
            };
            for field in fields {
                assert_eq!(stored[field], case["accept"][field], "{line}");
            }
        }
    }
    let [only] = &sessions(&sandbox)[..] else { panic!("a refused report made a session") };
    assert_eq!(
        [&only["id"], &only["pid"], &only["touches"]],
        [&json!("card-7"), &json!(null), &json!(2)]
    );
}

#[test]
fn a_request_outside_the_contract_is_refused_and_stores_nothing() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox);
    let token = &served.token;
    let status = |start: &str, header: &str| {
        let body = r#"{"session_id":"a","state":"busy"}"#;
        let length = body.len();
        served
            .exchange(&format!(
                "{start} HTTP/1.1\r\n{header}Content-Length: {length}\r\n\r\n{body}"
            ))
            .0
    };
    let good = format!("POST /hook?token={token}");
    assert_eq!(status("POST /hook", ""), 401);
    assert_eq!(status(&good[..good.len() - 1], ""), 401);
    assert_eq!(status(&format!("GET /hook?token={token}"), ""), 405);
    assert_eq!(status(&format!("POST /other?token={token}"), ""), 404);
    assert_eq!(status(&good, "Origin: https://example.invalid\r\n"), 403);
    assert_eq!(status(&good, "Host: example.invalid\r\n"), 403);
    assert_eq!(status(&good, &format!("Cookie: {}\r\n", "x".repeat(9000))), 400);
    assert_eq!(served.exchange("\x01 nonsense\r\n\r\n").0, 400);
    let padded = |size: usize| r#"{"session_id":"a"}"#.to_owned() + &" ".repeat(size - 18);
    assert_eq!(served.post("/session-touched", &padded(4097)).0, 400);
    assert_eq!(served.post("/session-touched", &padded(2_000_000)).0, 400);
    assert!(sessions(&sandbox).is_empty());

    assert_eq!(status(&good, "Host: localhost:1\r\n"), 204);
    assert_eq!(served.post("/session-touched", &padded(4096)).0, 204);
    let chunks = "5\r\n{\"ses\r\nd\r\nsion_id\":\"a\"}\r\n0\r\n\r\n";
    let head =
        format!("POST /session-touched?token={token} HTTP/1.1\r\nTransfer-Encoding: chunked");
    assert_eq!(served.exchange(&format!("{head}\r\n\r\n{chunks}")).0, 204);
}

#[test]
fn stalled_clients_keep_nobody_out_and_are_dropped() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox);
    let mut stalled: Vec<_> = (0..150).map(|_| served.connect()).collect();
    let last = stalled.last_mut().unwrap();
    last.write_all(b"POST /hook").unwrap();
    served.states("a", &["busy"]);
    let mut answer = String::new();
    last.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
}

#[test]
fn a_report_that_cannot_be_stored_is_a_500() {
    let sandbox = sandbox();
    sandbox.write("~/.local/state/umbel", "a file where the directory belongs");
    assert_eq!(Served::start(&sandbox).post("/session-touched", r#"{"session_id":"a"}"#).0, 500);
}

#[test]
fn a_port_in_use_is_named() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox);
    let port = served.port.to_string();
    sandbox.umbel(["serve", "--port", &port]).code(1).prints("serve/port_in_use");
}

#[test]
fn thirty_two_clients_lose_none_of_ten_thousand_reports() {
    let sandbox = sandbox();
    // Separate processes, which also race to create the database.
    let servers = [(); 4].map(|()| Served::start(&sandbox));
    std::thread::scope(|scope| {
        for served in servers.iter().cycle().take(32) {
            scope.spawn(move || served.states("shared", &["busy"; 313]));
        }
    });
    assert_eq!(sessions(&sandbox)[0]["reports"], 32 * 313);
}

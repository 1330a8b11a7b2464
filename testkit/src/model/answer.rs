//! Turns a step of the script into an answer in each protocol.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::request::Protocol;
use super::{Bill, Model, Request, Step};
use crate::http::Reply;

enum Answer<'a> {
    Text(&'a str),
    Call { namespace: Option<&'a str>, name: &'a str, input: &'a Value },
}

pub(super) fn perform(step: &Step, request: &Request, bill: Bill) -> Reply {
    match step {
        Step::Held(gate, step) => {
            gate.pass();
            perform(step, request, bill)
        }
        Step::Error(status) => {
            let error =
                json!({ "type": "api_error", "code": status, "message": "scripted failure" });
            Reply::json(*status, &json!({ "type": "error", "error": error }))
        }
        // Gemini's subagents can end in no other way.
        Step::Text(text) if request.offers("complete_task") => {
            perform(&Step::tool("complete_task", json!({ "result": text })), request, bill)
        }
        Step::Text(text) => spell(Answer::Text(text), request, bill),
        Step::Tool { namespace, name, input } => {
            spell(Answer::Call { namespace: namespace.as_deref(), name, input }, request, bill)
        }
    }
}

pub(super) fn title(request: &Request) -> Reply {
    let text = match request.protocol {
        Protocol::Anthropic | Protocol::Responses => json!({ "title": Model::TITLE }).to_string(),
        Protocol::Chat | Protocol::Gemini => Model::TITLE.into(),
    };
    spell(Answer::Text(&text), request, Bill::default())
}

fn spell(answer: Answer, request: &Request, bill: Bill) -> Reply {
    static NEXT_ID: AtomicU32 = AtomicU32::new(0);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    let usage = bill.spelled(request.protocol);
    let (whole, events) = match request.protocol {
        Protocol::Anthropic => anthropic(answer, id, &request.model, &usage),
        Protocol::Chat => chat(answer, id, &request.model, &usage),
        Protocol::Responses => responses(answer, id, &usage),
        Protocol::Gemini => gemini(answer, &usage),
    };
    if request.body["stream"] == true || request.path.ends_with(":streamGenerateContent") {
        Reply::events(&events)
    } else {
        Reply::json(200, &whole)
    }
}

/// Holds an answer in one piece, and as a stream.
type Spelling = (Value, Vec<Value>);

fn anthropic(answer: Answer, id: u32, model: &str, usage: &Value) -> Spelling {
    let (block, start, delta, stop) = match answer {
        Answer::Text(text) => {
            let block = |text| json!({ "type": "text", "text": text });
            (block(text), block(""), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
        Answer::Call { name, input, .. } => {
            let block = |input: &Value| json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input });
            let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
            (block(input), block(&json!({})), delta, "tool_use")
        }
    };
    let message = |content: Value, stop: Option<&str>| {
        json!({
            "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
            "content": content, "stop_reason": stop, "usage": usage,
        })
    };
    let events = vec![
        json!({ "type": "message_start", "message": message(json!([]), None) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": start }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    (message(json!([block]), Some(stop)), events)
}

fn chat(answer: Answer, id: u32, model: &str, usage: &Value) -> Spelling {
    let (message, finish) = match answer {
        Answer::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Answer::Call { name, input, .. } => {
            let function = json!({ "name": name, "arguments": input.to_string() });
            let call = json!({ "index": 0, "id": format!("call_{id}"), "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
    };
    let frame = |object: &str, field: &str, message: &Value, finish: Option<&str>| {
        json!({
            "id": format!("chat_{id}"), "object": object, "created": 0, "model": model,
            "choices": [{ "index": 0, field: message, "finish_reason": finish }],
            "usage": finish.map(|_| usage),
        })
    };
    let events = vec![
        frame("chat.completion.chunk", "delta", &message, None),
        frame("chat.completion.chunk", "delta", &json!({}), Some(finish)),
        json!("[DONE]"),
    ];
    (frame("chat.completion", "message", &message, Some(finish)), events)
}

fn responses(answer: Answer, id: u32, usage: &Value) -> Spelling {
    let call_id = format!("call_{id}");
    let item = match answer {
        Answer::Text(text) => json!({
            "type": "message", "role": "assistant", "id": format!("msg_{id}"),
            "content": [{ "type": "output_text", "text": text }],
        }),
        Answer::Call { name, input: Value::String(input), .. } => {
            json!({ "type": "custom_tool_call", "call_id": call_id, "name": name, "input": input })
        }
        Answer::Call { namespace, name, input } => json!({
            "type": "function_call", "call_id": call_id, "namespace": namespace, "name": name,
            "arguments": input.to_string(),
        }),
    };
    let response = json!({ "id": format!("resp_{id}"), "output": [item], "usage": usage });
    let events = vec![
        json!({ "type": "response.created", "response": { "id": response["id"] } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": response }),
    ];
    (response, events)
}

fn gemini(answer: Answer, usage: &Value) -> Spelling {
    let part = match answer {
        Answer::Text(text) => json!({ "text": text }),
        Answer::Call { name, input, .. } => {
            json!({ "functionCall": { "name": name, "args": input } })
        }
    };
    let whole = json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": usage,
    });
    (whole.clone(), vec![whole])
}

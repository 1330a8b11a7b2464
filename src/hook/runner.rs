//! Runs the bundle's hooks for one moment, with the input that Claude Code would give them.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::guard::{self, Places};
use super::{answer, process};
use crate::artifact::{Handler, Hook, PLUGIN_ROOT, Rule, tools};
use crate::harness::{Event, Moment, ToolCall, Verdict};

const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

/// One input for the hooks: a patch gives one per file.
struct Occasion<'a> {
    /// What a matcher is tested against. Without it, matchers are ignored.
    subject: Option<&'a str>,
    call: Option<&'a ToolCall>,
    fields: Value,
}

pub fn run(
    hooks: &[Hook],
    moment: &Moment,
    event: &Event,
    build: &Path,
    places: &Places,
) -> Verdict {
    if hooks.is_empty() {
        return Verdict::default();
    }
    let (name, occasions) = occasions(moment);
    let mut jobs: Vec<(&Hook, String)> = Vec::new();
    for occasion in &occasions {
        let input = input(name, occasion, event, places);
        for hook in
            hooks.iter().filter(|hook| hook.event == name && applies(hook, occasion, places))
        {
            // As in Claude Code, a command that several hooks name runs once.
            let is_same =
                |(other, given): &(&Hook, String)| *given == input && other.handler == hook.handler;
            if !jobs.iter().any(is_same) {
                jobs.push((hook, input.clone()));
            }
        }
    }
    let finished = std::thread::scope(|scope| {
        let started: Vec<_> = jobs
            .iter()
            .map(|(hook, input)| scope.spawn(|| execute(hook, input, build, places)))
            .collect();
        started.into_iter().filter_map(|job| job.join().ok()?).collect::<Vec<_>>()
    });
    let mut verdict = answer::combine(finished.iter().map(|output| answer::read(name, output)));
    if occasions.len() > 1 {
        // One file's new input cannot stand for a whole patch.
        verdict.updated_input = None;
    }
    verdict
}

fn occasions(moment: &Moment) -> (&'static str, Vec<Occasion<'_>>) {
    let plain = |subject, fields| vec![Occasion { subject, call: None, fields }];
    fn of_call(call: &ToolCall) -> Occasion<'_> {
        let fields = json!({"tool_name": call.name, "tool_input": call.input, "tool_use_id": call.id.as_deref().unwrap_or_default()});
        Occasion { subject: Some(&call.name), call: Some(call), fields }
    }
    match moment {
        Moment::SessionStart { source } => {
            ("SessionStart", plain(Some(source.as_str()), json!({"source": source})))
        }
        Moment::UserPromptSubmit { prompt } => {
            ("UserPromptSubmit", plain(None, json!({"prompt": prompt})))
        }
        Moment::PreToolUse { calls } => ("PreToolUse", calls.iter().map(of_call).collect()),
        Moment::PostToolUse { calls, response } => {
            let mut occasions: Vec<_> = calls.iter().map(of_call).collect();
            occasions
                .iter_mut()
                .for_each(|occasion| occasion.fields["tool_response"] = response.clone());
            ("PostToolUse", occasions)
        }
        Moment::Stop { hook_active, last_message } => {
            let message = last_message.as_deref().unwrap_or_default();
            (
                "Stop",
                plain(
                    None,
                    json!({"stop_hook_active": hook_active, "last_assistant_message": message}),
                ),
            )
        }
        Moment::SessionEnd { reason } => {
            ("SessionEnd", plain(Some(reason), json!({"reason": reason})))
        }
    }
}

fn input(name: &str, occasion: &Occasion<'_>, event: &Event, places: &Places) -> String {
    let mut input = json!({
        "session_id": event.conversation.as_deref().unwrap_or_default(),
        "transcript_path": event.transcript.as_deref().unwrap_or("".as_ref()).to_string_lossy(),
        "cwd": places.cwd.to_string_lossy(),
        "permission_mode": "default",
        "hook_event_name": name,
    });
    for (key, value) in occasion.fields.as_object().into_iter().flatten() {
        input[key] = value.clone();
    }
    input.to_string() + "\n"
}

fn applies(hook: &Hook, occasion: &Occasion<'_>, places: &Places) -> bool {
    let meets_condition = match (hook.extra.get("if").and_then(Value::as_str), occasion.call) {
        (Some(rule), Some(call)) => guard::concerns(&Rule::from(rule), call, places),
        (condition, _) => condition.is_none(),
    };
    meets_condition
        && occasion.subject.is_none_or(|subject| {
            matches(&hook.matcher, subject)
                || (subject == tools::AGENT && matches(&hook.matcher, "Task"))
        })
}

/// Plain names match exactly, and anything else is a JavaScript regular expression.
fn matches(matcher: &str, subject: &str) -> bool {
    if matcher.is_empty() || matcher == "*" {
        return true;
    }
    if matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) {
        return matcher.split(['|', ',']).any(|name| name.trim() == subject);
    }
    regress::Regex::new(matcher).is_ok_and(|regex| regex.find(subject).is_some())
}

fn execute(hook: &Hook, input: &str, build: &Path, places: &Places) -> Option<process::Output> {
    let variables = [(PLUGIN_ROOT, build), ("CLAUDE_PROJECT_DIR", &places.launch)];
    let mut command = match &hook.handler {
        Handler::Shell(script) => {
            let wants_bash = hook.extra.get("shell").is_some_and(|shell| shell == "bash");
            let mut command = Command::new(if wants_bash { "bash" } else { "/bin/sh" });
            command.arg("-c").arg(script);
            command
        }
        Handler::Exec { program, args } => {
            let expand = |word: &String| {
                variables.iter().fold(word.clone(), |word, (name, dir)| {
                    word.replace(&format!("${{{name}}}"), &dir.to_string_lossy())
                })
            };
            let mut command = Command::new(expand(program));
            command.args(args.iter().map(expand));
            command
        }
        Handler::Other(_) => return None,
    };
    command.envs(variables).current_dir(if places.cwd.is_dir() {
        &places.cwd
    } else {
        &places.launch
    });
    if ["async", "asyncRewake"]
        .iter()
        .any(|flag| hook.extra.get(*flag).is_some_and(|value| value == true))
    {
        process::detach(command, input);
        return None;
    }
    process::run(
        command,
        input,
        Duration::from_secs(hook.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matchers_are_claude_codes() {
        for matcher in ["", "*", "Bash", "Edit|Bash", "Ba.*", "^(?!Edit$)"] {
            assert!(matches(matcher, "Bash"), "{matcher}");
        }
        for matcher in ["Bas", "bash", "Edit|Write", "(", "^(?!Bash$)"] {
            assert!(!matches(matcher, "Bash"), "{matcher}");
        }
    }
}

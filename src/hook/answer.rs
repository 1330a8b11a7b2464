//! Reads a hook's exit code and output as Claude Code does.

use serde_json::Value;

use super::process::Output;
use crate::harness::{Decision, Verdict};

pub fn read(event: &str, output: &Output) -> Verdict {
    let can_block = !matches!(event, "SessionStart" | "SessionEnd");
    let reason = |text: Option<&str>| {
        text.filter(|text| !text.is_empty()).unwrap_or("A hook of the bundle objects.").to_owned()
    };
    if output.code == 2 && can_block {
        return Verdict {
            decision: Decision::Block(reason(Some(&output.stderr))),
            ..Verdict::default()
        };
    }
    let Some(answer) = serde_json::from_str(&output.stdout).ok().filter(Value::is_object) else {
        let is_context = output.code == 0
            && matches!(event, "SessionStart" | "UserPromptSubmit")
            && !output.stdout.is_empty();
        return Verdict {
            context: is_context.then(|| output.stdout.clone()).into_iter().collect(),
            ..Verdict::default()
        };
    };
    let specific = &answer["hookSpecificOutput"];
    let permission = specific["permissionDecision"].as_str().filter(|_| event == "PreToolUse");
    let decision = match (permission, answer["decision"].as_str()) {
        _ if !can_block => Decision::Proceed,
        _ if answer["continue"] == false => Decision::Halt(reason(answer["stopReason"].as_str())),
        (Some("deny"), _) => Decision::Block(reason(specific["permissionDecisionReason"].as_str())),
        (_, Some("block")) => Decision::Block(reason(answer["reason"].as_str())),
        (Some("ask"), _) => Decision::Ask(reason(specific["permissionDecisionReason"].as_str())),
        (Some("allow"), _) => Decision::Allow,
        (None, Some("approve")) if event == "PreToolUse" => Decision::Allow,
        _ => Decision::Proceed,
    };
    Verdict {
        decision,
        updated_input: specific["updatedInput"]
            .as_object()
            .filter(|_| event == "PreToolUse")
            .cloned(),
        context: specific["additionalContext"].as_str().map(str::to_owned).into_iter().collect(),
    }
}

/// The strictest decision, the last rewrite, and all context.
pub fn combine(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    verdicts.fold(Verdict::default(), |all, next| Verdict {
        decision: stricter(all.decision, next.decision),
        updated_input: next.updated_input.or(all.updated_input),
        context: [all.context, next.context].concat(),
    })
}

/// For calls that run together or not at all: the strictest decision, and leave only if each has it.
pub fn together(decisions: impl IntoIterator<Item = Decision>) -> Decision {
    let joined = decisions.into_iter().reduce(|one, other| match (one, other) {
        (Decision::Allow, Decision::Proceed) | (Decision::Proceed, Decision::Allow) => {
            Decision::Proceed
        }
        (one, other) => stricter(one, other),
    });
    joined.unwrap_or_default()
}

pub fn stricter(one: Decision, other: Decision) -> Decision {
    let rank = |decision: &Decision| match decision {
        Decision::Proceed => 0,
        Decision::Allow => 1,
        Decision::Ask(_) => 2,
        Decision::Block(_) => 3,
        Decision::Halt(_) => 4,
    };
    match (one, other) {
        (Decision::Block(one), Decision::Block(other)) if !one.contains(&other) => {
            Decision::Block(format!("{one}\n{other}"))
        }
        (one, other) if rank(&other) > rank(&one) => other,
        (one, _) => one,
    }
}

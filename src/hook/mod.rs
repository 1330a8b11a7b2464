//! The dispatcher that every harness calls, one process per event: decode, apply the rules,
//! report, run the bundle's hooks, encode.

mod answer;
mod guard;
mod process;
mod runner;

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use self::guard::{Guard, Places};
use crate::error::{Error, Result};
use crate::harness::{
    Decision, Dispatch, Event, Harness, Moment, RawEvent, Reply, ToolCall, Verdict,
};
use crate::limits;
use crate::paths::Paths;
use crate::session::{self, Delivery, Report};

/// The command line of `umbel hook`.
pub struct Call<'a> {
    pub harness: &'static dyn Harness,
    pub build: &'a Path,
    pub event_name: &'a str,
    /// Whether a failure must block the call. Anything else fails in silence.
    pub guards: bool,
}

pub fn dispatch(call: &Call<'_>, input: impl Read) -> Reply {
    let handled = catch_unwind(AssertUnwindSafe(|| handle(call, input)));
    match handled.unwrap_or_else(|_| Err(Error::failed("it crashed"))) {
        Ok(reply) => reply,
        Err(_) if !call.guards => Reply::default(),
        Err(error) => call.harness.refuse(&format!(
            "Denied, because umbel could not check this call against the bundle's rules: {error}"
        )),
    }
}

fn handle(call: &Call<'_>, input: impl Read) -> Result<Reply> {
    let payload = read_payload(input)?;
    let paths = Paths::from_env()?;
    let dispatch = match Dispatch::read(call.build) {
        Err(_) if !call.guards => Dispatch::default(),
        read => read?,
    };
    let raw = RawEvent {
        name: call.event_name,
        payload: &payload,
        dir: call.build,
        dispatch: &dispatch,
        paths: &paths,
    };
    let mut event = call.harness.decode(&raw)?;
    let places = Places::of(&paths, event.cwd.as_deref());
    let agent = event.agent.as_ref().and_then(|name| dispatch.agents.get(name));
    let guard = Guard { permissions: &dispatch.permissions, agent, places: &places };
    let ruling = match &event.moment {
        Some(Moment::PreToolUse { calls }) => guard.judge(calls),
        _ => Decision::Proceed,
    };
    let is_denied = matches!(ruling, Decision::Block(_));
    report(call.harness, &mut event, is_denied, &paths);

    let mut verdict = match &event.moment {
        Some(moment) if !is_denied => {
            runner::run(&dispatch.hooks, moment, &event, call.build, &places)
        }
        _ => Verdict::default(),
    };
    let ruling = match (&event.moment, &verdict.updated_input) {
        // A hook may not rewrite a call into one that is denied.
        (Some(Moment::PreToolUse { calls }), Some(input)) => {
            let rewritten: Vec<_> = calls
                .iter()
                .map(|call| ToolCall { input: input.clone(), ..call.clone() })
                .collect();
            guard.judge(&rewritten)
        }
        _ => ruling,
    };
    verdict.decision = answer::stricter(verdict.decision, ruling);
    Ok(call.harness.encode(&raw, &event, &verdict))
}

fn read_payload(mut input: impl Read) -> Result<serde_json::Value> {
    let mut bytes = Vec::with_capacity(4096);
    input.by_ref().take(limits::HOOK_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limits::HOOK_INPUT_BYTES {
        // Some harnesses take a closed pipe for a hook that failed, and carry on.
        std::io::copy(&mut input.take(limits::TREE_BYTES), &mut std::io::sink())?;
        return Err(Error::invalid(format!(
            "the event is larger than the limit of {}",
            limits::size(limits::HOOK_INPUT_BYTES)
        )));
    }
    serde_json::from_slice(&bytes)
        .map_err(|error| Error::invalid(format!("the event is not JSON: {error}")))
}

fn report(harness: &dyn Harness, event: &mut Event, is_denied: bool, paths: &Paths) {
    for report in &mut event.reports {
        if let Report::State { state, .. } = report
            && is_denied
        {
            *report = Report::state(*state);
        }
    }
    let delivery = Delivery {
        provider: harness.profile().provider,
        provider_session_id: event.conversation.as_deref(),
        reports: &event.reports,
    };
    // Even under a guard, a reporter that fails is ignored.
    let _ = catch_unwind(AssertUnwindSafe(|| session::deliver(paths, delivery)));
}

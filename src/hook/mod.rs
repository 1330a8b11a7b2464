//! Handles `umbel hook`, which every harness runs once for each event. It decodes the event,
//! applies the rules, reports, runs the bundle's hooks and encodes the reply.

pub mod answer;
mod exported;
mod journal;
mod payload;
mod process;
mod runner;
mod scoped;
mod stop_limit;

use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use self::exported::ExportedGuard;
use self::journal::Journal;
use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::harness::{
    Decision, Dispatch, Event, Harness, Moment, RawEvent, Reply, ToolCall, Verdict,
};
use crate::policy::{Anchors, Guard, Ruling};
use crate::sandbox::{self, SessionDir};
use crate::session::log::{Mask, Note};
use crate::session::{Delivery, Report, State};

/// Holds the command line of `umbel hook`.
pub struct Call<'a> {
    pub harness: &'static dyn Harness,
    pub build: &'a Path,
    pub event_name: &'a str,
    /// Whether this is the guard's hook, whose failure must block the tool call. Any other hook
    /// fails silently.
    pub guards: bool,
    /// Says why a conversation in a directory is refused. It is asked only in a server on a socket.
    pub refusal_in: fn(&Path, &Paths) -> Option<String>,
}

/// Handles one event from `input`, and returns the reply for the harness. After an error or a
/// panic, the guard's hook denies the call and any other hook replies with nothing.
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
    let payload = payload::read(input)?;
    let paths = Paths::from_env()?;
    let export = ExportedGuard::find(call.build, &payload, &paths)?;
    let dir = export.as_ref().map_or(call.build, |export| &export.dir);
    let mut dispatch = match Dispatch::read(dir) {
        Err(_) if !call.guards => Dispatch::default(),
        read => read?,
    };
    export.iter().for_each(|export| export.leave_hooks_to_a_launch(&mut dispatch));
    let raw = RawEvent {
        name: call.event_name,
        payload: &payload,
        dir,
        dispatch: &dispatch,
        paths: &paths,
    };
    let mut event = call.harness.decode(&raw)?;
    let mut anchors = Anchors::of(&paths, event.cwd.as_deref());
    export.iter().for_each(|export| anchors.project.clone_from(&export.project));
    let agent = event.agent.as_ref().and_then(|name| dispatch.policy.agents.get(name));
    let guard = Guard {
        policy: &dispatch.policy,
        agent,
        anchors: &anchors,
        // A guard that only checks directories has no rules that a changed pin could lift.
        protects: (call.guards && (dispatch.restricts() || !dispatch.checks_directory))
            .then_some(&paths),
    };
    let refusal = match &event.moment {
        Some(Moment::UserPromptSubmit { .. } | Moment::PreToolUse { .. })
            if dispatch.checks_directory =>
        {
            (call.refusal_in)(&raw.cwd(), &paths)
        }
        _ => None,
    };
    let ruling = match (refusal, &event.moment) {
        (Some(reason), _) => Ruling { decision: Decision::Block(reason), ..Ruling::default() },
        (None, Some(Moment::PreToolUse { calls })) => guard.judge(calls),
        _ => Ruling::default(),
    };
    let journal = Journal { mask: Mask::from_env(&dispatch.variables), dir: raw.cwd() };
    let mut notes = journal.endings(&event, &guard);
    notes.extend(journal.beginning(&event, &ruling));
    let ruling = ruling.decision;
    let is_denied = matches!(ruling, Decision::Block(_));
    let mut reports = journal.mask.reports(std::mem::take(&mut event.reports));
    if is_denied {
        reports.iter_mut().for_each(forget_tool);
    }
    // Hold back the `Done` report until the `Stop` hooks have run, because they may prolong the
    // turn.
    let hooks_may_prolong_turn =
        matches!(event.moment, Some(Moment::Stop { .. })) && dispatch.has_hooks_for("Stop");
    let mut done: Vec<_> = reports
        .extract_if(.., |report| hooks_may_prolong_turn && *report == Report::state(State::Done))
        .collect();
    // An export's guard reports nothing: a session has a guard of its own for that.
    let report = |reports, notes| {
        if export.is_none() {
            report(call.harness, &event, reports, notes, &paths);
        }
    };
    report(reports, notes);
    if let (Some(Moment::SessionEnd { .. }), None) = (&event.moment, &export) {
        // A failure is ignored here. The next launch tries again, and can show the error.
        let own_paths = SessionDir::enclosing().map(|session| session.paths(&paths));
        crate::overlay::write_back(call.harness.profile().id, own_paths.as_ref().unwrap_or(&paths));
    }

    let mut verdict = match &event.moment {
        Some(moment) if !is_denied => {
            let root = export.as_ref().map_or(call.build, |export| &export.scripts);
            runner::run(&dispatch.hooks, moment, &event, root, &anchors, &paths)
        }
        _ => Verdict::default(),
    };
    if let Some(Moment::Stop { hook_active, .. }) =
        event.moment.as_ref().filter(|_| hooks_may_prolong_turn)
    {
        verdict.decision = stop_limit::apply(verdict.decision, *hook_active, &event, &paths);
    }
    if matches!(verdict.decision, Decision::Block(_)) {
        done.clear();
    }
    let mut notes = Vec::from_iter(journal.after_hooks(&event, &verdict.decision));
    let ruling = match (&event.moment, &verdict.updated_input) {
        // Judge the rewritten call too, so that a hook cannot turn a call into a denied one or
        // remove its need for approval.
        (Some(Moment::PreToolUse { calls }), Some(input)) => {
            let rewritten: Vec<_> = calls
                .iter()
                .map(|call| ToolCall { input: input.clone(), ..call.clone() })
                .collect();
            let again = guard.judge(&rewritten);
            notes.extend(journal.after_rewrite(calls, &again));
            answer::together([again.decision, ruling])
        }
        _ => ruling,
    };
    report(done, notes);
    verdict.decision = answer::stricter(verdict.decision, ruling);
    if !matches!(verdict.decision, Decision::Block(_) | Decision::Halt(_)) {
        verdict.context.extend(scoped::due(call.harness, &raw, &event, &anchors));
    }
    Ok(call.harness.encode(&raw, &event, &verdict))
}

/// Removes the tool from a state report, because a denied call never runs.
fn forget_tool(report: &mut Report) {
    if let Report::State { state, .. } = report {
        *report = Report::state(*state);
    }
}

fn report(
    harness: &dyn Harness,
    event: &Event,
    reports: Vec<Report>,
    notes: Vec<Note>,
    paths: &Paths,
) {
    let delivery = &Delivery {
        provider: harness.profile().provider.to_owned(),
        provider_session_id: event.conversation.clone(),
        reports,
        notes,
    };
    // Even under a guard, a reporter that fails is ignored.
    let _ = catch_unwind(AssertUnwindSafe(|| sandbox::channel::deliver(paths, delivery)));
}

//! Prints what `umbel export` says: its diffs, and what holds on each target.

use anstyle::Style;

use super::output;
use crate::adapters;
use crate::base::error::Result;
use crate::base::paths::EXPORT_DIR;
use crate::bundle::Bundle;
use crate::convert::export::{Change, Changes, TargetReport};
use crate::harness::{Accepted, Enforcement};
use crate::launch::accepted_losses;

const INSTALL: &str = "see \"Install\" in umbel's README for the commands";

pub fn show_diff(change: &Change, print: fn(Style, String)) -> Result<()> {
    for (index, line) in change.diff()?.lines().enumerate() {
        let style = match line.chars().next() {
            _ if index < 2 => output::BOLD,
            Some('+') => output::GREEN,
            Some('-') => output::RED,
            _ => Style::new(),
        };
        print(style, line.to_owned());
    }
    Ok(())
}

/// Warns of what is lost, and says for each target what its users must know.
pub fn show_reports(bundle: &Bundle, reports: &[TargetReport]) -> Result<()> {
    bundle.warnings.iter().for_each(output::warning);
    for report in reports {
        let title = report.profile.title;
        let accepted = match adapters::named(report.profile.id) {
            Some(harness) => accepted_losses(bundle, harness.profile())?,
            None => Accepted::default(),
        };
        for loss in report.losses.iter().filter(|loss| !accepted.covers(loss)) {
            output::warning(format!("{title}: {}", loss.message));
        }
        notes(report).iter().for_each(|note| output::note(format!("{title}: {note}")));
    }
    Ok(())
}

fn notes(report: &TargetReport) -> Vec<String> {
    let profile = report.profile;
    let held = |by| report.restrictions.iter().filter(move |one| one.enforcement == by);
    let mut notes = Vec::new();
    if held(Enforcement::Native).any(|one| one.origin.is_some()) {
        notes.push(format!("its own rules miss {}", profile.misses));
    }
    let guarded: Vec<_> = held(Enforcement::Guard).map(|one| one.subject.as_str()).collect();
    if let [first, others @ ..] = &guarded[..] {
        let more =
            if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        notes.push(format!(
            "only a hook can hold {first}{more}, so its users need umbel on PATH; without it, calls are denied"
        ));
        notes.extend(
            profile.cloud_setup.map(|step| format!("for its cloud agent, {step}; {INSTALL}")),
        );
    }
    if report.has_bridged_hooks {
        notes.push("the bundle's hooks run only for users who have umbel on PATH".to_owned());
    }
    notes.extend(profile.caveat.map(str::to_owned));
    notes
}

pub fn show_summary(
    bundle: Option<&Bundle>,
    reports: &[TargetReport],
    changes: &Changes,
    is_dry: bool,
) {
    let files = output::counted(changes.files.len(), "file");
    let them = if changes.files.len() == 1 { "it" } else { "them" };
    let targets: Vec<_> = reports.iter().map(|report| report.profile.id).collect();
    let targets = targets.join(", ");
    match bundle.map(|bundle| &bundle.name) {
        _ if is_dry => output::note(format!("{files} would change")),
        None if changes.is_empty() => output::line("nothing is exported here"),
        None => output::line(format!("removed the export from {files}")),
        Some(name) if changes.is_empty() => {
            output::line(format!("the export of `{name}` to {targets} is up to date"));
        }
        Some(name) => output::line(format!(
            "exported `{name}` to {targets}: {files} changed; commit {them} with {EXPORT_DIR}"
        )),
    }
}

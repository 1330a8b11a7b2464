//! Prints what changes in what the agent gets: for a terminal, as JSON, or for a pull request.

use serde_json::json;

use crate::bundle::Change;
use crate::cli::ui::output;

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

impl Format {
    /// Reports whether the output is for a person at a terminal, so that other lines may go with
    /// it.
    pub fn is_plain(self) -> bool {
        !self.json && !self.markdown
    }

    /// Prints the changes that lead from what is called `from` to what is called `to`.
    pub fn print(self, from: &str, to: &str, changes: &[Change]) {
        if self.json {
            let loosens = changes.iter().any(|change| change.loosens);
            output::json(&json!({"from": from, "to": to, "loosens": loosens, "changes": changes}));
        } else if self.markdown {
            output::line(markdown(from, to, changes).trim_end());
        } else if changes.is_empty() {
            output::note(NO_CHANGE);
        } else {
            changes.iter().for_each(print_plain);
        }
    }
}

const NO_CHANGE: &str = "Nothing changes in what the agent gets.";

fn print_plain(change: &Change) {
    let layer = change.layer.as_ref().map(|layer| format!("  ({layer})")).unwrap_or_default();
    let headline = format!("{change}{layer}");
    match change.loosens {
        true => output::styled(output::RED.bold(), format!("LESS RESTRICTED: {headline}")),
        false => output::styled(output::BOLD, headline),
    }
    for part in &change.diffs {
        if !part.file.is_empty() {
            output::line(format!("  {}", part.file));
        }
        for line in part.diff.lines().skip(1) {
            let style = match line.chars().next() {
                Some('+') => output::GREEN,
                Some('-') => output::RED,
                _ => output::DIM,
            };
            output::styled(style, format!("    {line}"));
        }
    }
}

fn markdown(from: &str, to: &str, changes: &[Change]) -> String {
    let mut text = format!("### What the agent gets: {} → {}\n\n", code(from), code(to));
    if changes.is_empty() {
        return text + NO_CHANGE;
    }
    for change in changes {
        let warning = if change.loosens { "**Less restricted:** " } else { "" };
        let layer = change.layer.as_ref().map(|it| format!(" in {}", code(it))).unwrap_or_default();
        let what = code(&change.subject);
        text += &format!("- {warning}{} {what}{layer}\n", change.verb());
        for part in &change.diffs {
            if !part.file.is_empty() {
                text += &format!("\n  {}\n", code(&part.file));
            }
            let fence = backticks(&part.diff, 3);
            let lines: String = part.diff.lines().skip(1).map(|it| format!("  {it}\n")).collect();
            text += &format!("\n  {fence}diff\n{lines}  {fence}\n\n");
        }
    }
    text
}

/// Wraps `text` in a Markdown code span that nothing in it can close.
fn code(text: &str) -> String {
    let (fence, text) = (backticks(text, 1), text.replace('\n', " "));
    let space = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

/// Returns a run of at least `least` backticks that is longer than any in `text`.
fn backticks(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

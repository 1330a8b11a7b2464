//! Prints umbel's output. Data goes to stdout and everything else to stderr. Text passes through
//! `printable`, so what a bundle or a session says cannot control the terminal.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Row, Table, presets};

use crate::base::error::{Error, Exit};
use crate::base::{credentials, printable};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Writes to stdout as is. A reader that has left, such as `head`, ends umbel quietly.
pub fn raw(bytes: impl AsRef<[u8]>) {
    finish(std::io::stdout().write_all(bytes.as_ref()).and_then(|()| std::io::stdout().flush()));
}

fn finish(written: std::io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(cause) => {
            error(&Error::failed(format!("cannot write to stdout: {cause}")));
            std::process::exit(Exit::Failed as i32);
        }
    }
}

/// Prints a line on stdout.
pub fn line(text: impl Display) {
    styled(Style::new(), text);
}

pub fn styled(style: Style, text: impl Display) {
    finish(writeln!(anstream::stdout(), "{}", paint(style, text)));
}

/// Prints a line on stdout whose first word stands out.
pub fn tagged(style: Style, tag: &str, text: impl Display) {
    finish(writeln!(anstream::stdout(), "{}{}", paint(style, tag), paint(Style::new(), text)));
}

/// Prints a line on stdout whose parts have their own styles.
pub fn spans(parts: &[(Style, &str)]) {
    let line: String = parts.iter().map(|(style, text)| paint(*style, text)).collect();
    finish(writeln!(anstream::stdout(), "{line}"));
}

pub fn json(value: &impl serde::Serialize) {
    raw(without_controls(&serde_json::to_string_pretty(value).unwrap_or_default()) + "\n");
}

/// Formats a value as JSON on one line.
pub fn json_line(value: &impl serde::Serialize) -> String {
    without_controls(&serde_json::to_string(value).unwrap_or_default())
}

/// Writes a JSON array as its items come, so that it may be of any length.
#[derive(Default)]
pub struct JsonArray {
    has_items: bool,
}

impl JsonArray {
    pub fn push(&mut self, item: &impl serde::Serialize) {
        let before = if std::mem::replace(&mut self.has_items, true) { ",\n" } else { "[\n" };
        raw(format!("{before}  {}", json_line(item)));
    }

    pub fn finish(self) {
        raw(if self.has_items { "\n]\n" } else { "[]\n" });
    }
}

/// Masks credentials in JSON, and escapes the high control characters. JSON itself escapes only the
/// low ones, but some terminals obey the high ones too.
fn without_controls(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in credentials::masked(json).chars() {
        match c {
            '\u{7f}'..='\u{9f}' => text.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => text.push(c),
        }
    }
    text
}

/// Prints aligned columns on stdout. On a terminal, cells are cut to fit.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    table_of_figures(header, 0..0, rows);
}

/// Prints a table with the columns in `figures` aligned on the right. Neither they nor a column
/// without a heading, such as one of bars, are ever cut.
pub fn table_of_figures(
    header: &[&str],
    figures: Range<usize>,
    rows: impl IntoIterator<Item = Vec<String>>,
) {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).set_truncation_indicator("…");
    if let Some(width) = terminal_width() {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    for cells in rows {
        let mut row = Row::from(cells.iter().map(|cell| printable::line(cell)));
        row.max_height(1);
        table.add_row(row);
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if figures.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        if figures.contains(&index) || header.get(index) == Some(&"") {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    for (index, text) in table.lines().enumerate() {
        styled(if index == 0 { BOLD } else { Style::new() }, text.trim_end());
    }
}

/// Prints tables one after another, with an empty line between two. One without rows is left out.
#[derive(Default)]
pub struct Tables {
    has_begun: bool,
}

impl Tables {
    pub fn print(&mut self, header: &[&str], rows: Vec<Vec<String>>) {
        if !rows.is_empty() {
            self.separate();
            table(header, rows);
        }
    }

    /// Prints a line in the place of a table.
    pub fn line(&mut self, text: impl Display) {
        self.separate();
        line(text);
    }

    fn separate(&mut self) {
        if std::mem::replace(&mut self.has_begun, true) {
            line("");
        }
    }
}

fn terminal_width() -> Option<u16> {
    let size = std::io::stdout().is_terminal().then(ratatui::crossterm::terminal::size)?;
    size.ok().map(|(width, _)| width).filter(|width| *width > 0)
}

/// Lays out prose for stdout that starts in column `indent`. On a terminal it is broken between
/// words.
pub fn wrapped(text: &str, indent: usize) -> String {
    let width = terminal_width().map_or(usize::MAX, usize::from).saturating_sub(indent);
    let options = textwrap::Options::new(width.max(20)).break_words(false);
    let lines = textwrap::wrap(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
    lines.join(&format!("\n{:indent$}", ""))
}

/// Formats a count with its noun, as in `1 build` or `2 builds`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Prints a line on stderr that says what is happening.
pub fn note(text: impl Display) {
    styled_note(Style::new(), text);
}

pub fn styled_note(style: Style, text: impl Display) {
    to_stderr(&paint(style, text));
}

pub fn warning(text: impl Display) {
    labelled(YELLOW, "warning", text);
}

pub fn debug(text: std::fmt::Arguments<'_>) {
    labelled(DIM, "debug", text);
}

pub fn hint(text: impl Display) {
    labelled(CYAN, "hint", text);
}

pub fn error(error: &Error) {
    if matches!(error.exit, Exit::Cancelled | Exit::Interrupted) {
        return;
    }
    match &error.location {
        Some(location) if location.text.get(location.span.clone()).is_some() => {
            let path = printable::line(&location.path.to_string_lossy());
            let snippet = Snippet::source(credentials::masked_in_place(&location.text))
                .path(&path)
                .annotation(AnnotationKind::Primary.span(location.span.clone()));
            let report =
                [Level::ERROR.primary_title(credentials::masked(&error.message)).element(snippet)];
            to_stderr(&Renderer::styled().render(&report));
        }
        _ => labelled(RED, "error", error),
    }
    error.hints.iter().for_each(hint);
}

fn labelled(style: Style, label: &str, text: impl Display) {
    to_stderr(&format!("{}: {}", paint(style.bold(), label), paint(Style::new(), text)));
}

fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable::block(&text.to_string()))
}

fn to_stderr(text: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

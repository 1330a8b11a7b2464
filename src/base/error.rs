//! Defines the one error type, which holds an exit code, a cause, where it is, and how to fix it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Says why a command failed. The discriminant is the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    /// A prompt was dismissed with Esc.
    Cancelled = 0,
    Failed = 1,
    Invalid = 2,
    NotFound = 3,
    Conflict = 4,
    Untrusted = 5,
    Interrupted = 130,
}

/// Points to a range of bytes in a file's text.
#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    pub text: Arc<str>,
    pub span: Range<usize>,
}

impl Location {
    pub fn line(&self) -> usize {
        let before = self.text.bytes().take(self.span.start);
        before.filter(|byte| *byte == b'\n').count() + 1
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path.display(), self.line())
    }
}

/// Says what keeps a file from being read, for a caller that names the file in its own way.
#[derive(Clone, Debug)]
pub struct Unreadable {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub exit: Exit,
    pub message: String,
    pub hints: Vec<String>,
    pub location: Option<Box<Location>>,
    pub unreadable: Option<Box<Unreadable>>,
    /// Whether the input exceeds one of the [`crate::base::limits`]. Such an error must not be
    /// skipped or retried.
    pub is_past_limit: bool,
}

impl Error {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
            hints: Vec::new(),
            location: None,
            unreadable: None,
            is_past_limit: false,
        }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Exit::Invalid, message)
    }

    /// Makes the error for input that is larger or deeper than one of the [`crate::base::limits`]
    /// allows.
    pub fn past_limit(message: impl Into<String>) -> Self {
        Self { is_past_limit: true, ..Self::invalid(message) }
    }

    /// Makes the error for a file that cannot be read. Without a line, `reason` follows "is".
    pub fn unreadable(path: &Path, line: Option<usize>, reason: impl Into<String>) -> Self {
        let (shown, reason) = (path.display(), reason.into());
        let error = Self::invalid(match line {
            Some(line) => format!("{shown}:{line}: {reason}"),
            None => format!("{shown} is {reason}"),
        });
        Self { unreadable: Some(Box::new(Unreadable { path: path.into(), line, reason })), ..error }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Exit::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Exit::Conflict, message)
    }

    /// Adds a line that says how to fix it.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.hints([hint.into()])
    }

    #[must_use]
    pub fn hints(mut self, hints: impl IntoIterator<Item = String>) -> Self {
        self.hints.extend(hints);
        self
    }

    /// Points at a place in a file, unless the error already has a closer one.
    #[must_use]
    pub fn at(mut self, location: Location) -> Self {
        if self.location.is_none() {
            // A no-break space comes with text pasted from a web page, and is invisible in a
            // snippet.
            let line = location.text.lines().nth(location.line() - 1).unwrap_or_default();
            if line.contains(['\u{a0}', '\u{202f}']) {
                self.hints.push("this line has a no-break space; type its spaces again".to_owned());
            }
            self.location = Some(Box::new(location));
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// File operations go through `fs_err`, so the message already names the path.
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error.to_string())
    }
}

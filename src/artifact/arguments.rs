//! Finds the places in a skill's or command's body that Claude Code fills with its arguments.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<'a> {
    Text(&'a str),
    /// All of the arguments, written `$ARGUMENTS`.
    All,
    /// `$2` or `$ARGUMENTS[2]`, counted from 0. Without such an argument it stays as `written`.
    One {
        index: usize,
        written: &'a str,
    },
}

/// Splits a body into text and argument placeholders. They alternate, starting and ending with
/// text.
pub fn parts(body: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut done = 0;
    for (at, _) in body.match_indices('$') {
        if let Some((place, length)) = place(&body[at..]) {
            parts.extend([Part::Text(&body[done..at]), place]);
            done = at + length;
        }
    }
    parts.push(Part::Text(&body[done..]));
    parts
}

/// Parses the placeholder that `text` starts with, and returns it with its length.
fn place(text: &str) -> Option<(Part<'_>, usize)> {
    const ALL: &str = "$ARGUMENTS";
    let one = |digits: &str, length: usize| {
        let index: u16 = digits.parse().ok().filter(|_| !digits.starts_with('+'))?;
        Some((Part::One { index: index.into(), written: &text[..length] }, length))
    };
    let Some(rest) = text.strip_prefix(ALL) else {
        let word = text[1..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        return one(word, 1 + word.len());
    };
    let indexed = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let indexed = indexed.and_then(|(digits, after)| one(digits, text.len() - after.len()));
    indexed.or(Some((Part::All, ALL.len())))
}

#[cfg(test)]
mod tests {
    use super::Part::*;
    use super::*;

    #[test]
    fn only_whole_places_are_found() {
        let one = |index, written| One { index, written };
        assert_eq!(
            parts("$1k $HOME $$0 $ARGUMENTS[12]$ARGUMENTS[x]$"),
            [
                Text("$1k $HOME $"),
                one(0, "$0"),
                Text(" "),
                one(12, "$ARGUMENTS[12]"),
                Text(""),
                All,
                Text("[x]$")
            ]
        );
    }
}

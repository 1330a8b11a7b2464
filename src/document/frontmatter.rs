//! Parses a Markdown file with an optional YAML header between `---` lines.

use std::ops::Range;
use std::path::Path;

use serde_json::Value as Json;

use super::{Node, Origin, Value, repair, yaml};
use crate::base::error::{Error, Result};
use crate::base::limits;

#[derive(Debug)]
pub struct Markdown {
    /// The parsed header. It is always a map, which is empty when the file has no header.
    pub header: Node,
    pub has_header: bool,
    /// The header with its fences, if any YAML reader would take it as umbel did.
    pub clean_header: Option<String>,
    pub body: String,
}

/// Records where a file's header and body are.
pub struct Parts {
    /// The lines between the two `---` lines.
    pub header: Range<usize>,
    pub body_start: usize,
}

/// Finds the header. Only the first unindented `---` closes it.
pub fn split(text: &str) -> Option<Parts> {
    let mut header_start = None;
    let mut offset = 0;
    for line in text.split_inclusive(['\n', '\r']) {
        let is_fence = line.trim_end() == "---";
        let next = offset + line.len();
        let end = next + usize::from(line.ends_with('\r') && text[next..].starts_with('\n'));
        match header_start {
            None if is_fence => header_start = Some(end),
            None if !line.trim().is_empty() => return None,
            Some(start) if is_fence => {
                return Some(Parts { header: start..offset, body_start: end });
            }
            _ => {}
        }
        offset = next;
    }
    None
}

impl Markdown {
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let text = match text.contains('\r') {
            true => &text.replace("\r\n", "\n").replace('\r', "\n"),
            false => text,
        };
        let origin = Origin::new(path, text);
        let empty = Node { value: Value::Map(Vec::new()), origin: origin.clone(), span: 0..0 };
        let Some(parts) = split(text) else {
            refuse_broken_fence(text).map_err(|error| error.at(empty.location()))?;
            let body = text.to_owned();
            return Ok(Self { header: empty, has_header: false, clean_header: None, body });
        };
        if parts.header.len() > limits::FRONTMATTER_BYTES {
            let limit = limits::size(limits::FRONTMATTER_BYTES as u64);
            let message = format!("the frontmatter is larger than the limit of {limit}");
            return Err(Error::past_limit(message).at(empty.location()));
        }
        let (source, start) = (&text[parts.header.clone()], parts.header.start);
        let strict = yaml::parse(source, &origin, &|span| span.start + start..span.end + start);
        let is_strict = strict.is_ok();
        let mut header = match strict {
            Ok(header) => header,
            Err(error) if error.is_past_limit => return Err(error),
            Err(_) => repair::parse(source, start, &origin)?,
        };
        let is_clean = !repair::keep_prose_as_typed(&mut header) && is_strict;
        let clean_header = is_clean.then(|| format!("---\n{source}---\n"));
        let header = if header.is_null() { empty } else { header };
        refuse_respelled_keys(&header)?;
        let body = text[parts.body_start..].to_owned();
        Ok(Self { header, has_header: true, clean_header, body })
    }
}

/// Refuses a file that seems to have frontmatter but no proper `---` lines. Reading it as all body
/// would silently drop its `tools` or its rules.
fn refuse_broken_fence(text: &str) -> Result<()> {
    let mut lines = text.trim_start().lines();
    let opens = lines.next().is_some_and(|line| line.starts_with("---"));
    if opens && lines.find(|line| !line.trim().is_empty()).and_then(repair::key_of).is_some() {
        return Err(Error::invalid("the frontmatter is not between two `---` lines")
            .hint("put `---` alone on an unindented line, above and below it"));
    }
    Ok(())
}

/// Refuses two keys that differ only in case, such as `tools` and `Tools`. Keys are matched in any
/// case, so that is ambiguous.
fn refuse_respelled_keys(header: &Node) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for field in header.fields("the frontmatter")? {
        if !seen.insert(field.name.to_lowercase()) {
            return Err(field.key.error(format!("`{}` is set twice", field.name)).hint("keep one"));
        }
    }
    Ok(())
}

/// Renders a Markdown file with these header fields, leaving out the null ones.
///
/// Values are written as JSON on one line, which every harness's YAML reader takes literally.
pub fn render<K: AsRef<str>>(fields: impl IntoIterator<Item = (K, Json)>, body: &str) -> String {
    let mut text = String::from("---\n");
    for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        let key = key.as_ref();
        let is_word = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphabetic())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
                && !["true", "false", "null", "yes", "no", "on", "off", "y", "n"]
                    .contains(&text.to_lowercase().as_str())
        };
        let spell = |value: &Json| match value.as_str() {
            Some(word) if is_word(word) => word.to_owned(),
            _ => flow(value),
        };
        text += &format!("{}: {}\n", spell(&key.into()), spell(&value));
    }
    text + "---\n" + body
}

/// Writes a value as JSON, escaping the characters that YAML forbids and any `---` that a reader
/// could take for the closing fence.
fn flow(value: &Json) -> String {
    let mut text = String::new();
    for c in value.to_string().replace("---", "-\\u002d-").chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                text += &format!("\\u{:04x}", u32::from(c));
            }
            _ => text.push(c),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn header(text: &str) -> Json {
        Markdown::parse(Path::new("x.md"), text).unwrap().header.to_json()
    }

    fn refusal(text: &str) -> String {
        Markdown::parse(Path::new("x.md"), text).unwrap_err().to_string()
    }

    #[test]
    fn a_header_is_found_as_people_save_it() {
        for text in [
            "---\na: b\n---\n",
            "---\ra: b\r---\r",
            "\n \n---\r\na: b\r\n---",
            "--- \na: b\n---\t\nx\n---\n",
        ] {
            assert_eq!(header(text), json!({"a": "b"}), "{text:?}");
        }
        assert_eq!(header("# Title\n---\na: b\n---\n"), json!({}));
        assert_eq!(header("---\n# nothing\n---\n"), json!({}));
    }

    #[test]
    fn scalars_keep_their_spelling() {
        let parsed = header("---\nversion: 1.10\nmode: 010\nok: no\ncount: 3\n---\n");
        assert_eq!(parsed, json!({"version": "1.10", "mode": "010", "ok": "no", "count": 3}));
    }

    #[test]
    fn text_that_is_not_yaml_keeps_the_other_fields() {
        for (written, meant) in [
            ("Use when: it rains #7", "Use when: it rains #7"),
            ("`code` first", "`code` first"),
            ("\"Quoted\" and more", "\"Quoted\" and more"),
            ("One\n  two: three", "One two: three"),
            (
                "Try: this\n<example>\nuser: a\nuser: b\n</example>",
                "Try: this <example> user: a user: b </example>",
            ),
        ] {
            let parsed =
                header(&format!("---\nname: x\ndescription: {written}\ntools:\n- Read\n---\n"));
            assert_eq!(parsed, json!({"name": "x", "description": meant, "tools": ["Read"]}));
        }
    }

    #[test]
    fn an_argument_hint_is_its_source_text() {
        for hint in ["[id]", "[day] [hour]", "<optional: x>", "{a}"] {
            let parsed = header(&format!("---\nargument-hint: {hint}\n---\n"));
            assert_eq!(parsed, json!({"argument-hint": hint}));
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        assert!(refusal("---\nname: x\ntools: a\ntools: b\n---\n").starts_with("x.md:4: "));
        assert!(refusal("---\ntools: a\nTools: b\n---\n").starts_with("x.md:3: "));
        assert!(refusal("---\nname: x\ntools: [Read\n---\n").starts_with("x.md:3: "));
        assert!(refusal("---\ndescription: x\n tools: Read\n---\n").contains("invalid YAML"));
        assert!(refusal("---\nname: x\ntools: Read\nBody").contains("between two"));
        let pasted = Markdown::parse("x.md".as_ref(), "---\ntools:\u{a0}Read\n---\n").unwrap_err();
        assert!(pasted.hints.concat().contains("no-break space"));
        assert!(refusal("---js\nname: x\n---\n").contains("between two"));
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let levels: String = (1..12)
            .map(|n| format!("k{n}: &k{n} [{}]\n", format!("*k{},", n - 1).repeat(9)))
            .collect();
        assert!(refusal(&format!("---\nk0: &k0 x\n{levels}---\n")).contains("limit"));
    }

    proptest! {
        #![proptest_config(crate::seeded(128))]

        #[test]
        fn rendered_text_parses_back(value in "(\\PC|[-:#\n\r\\\\\"'\u{85}\u{2028}]){0,30}") {
            let fields = [("description", json!(value)), ("list", json!([value]))];
            prop_assert_eq!(header(&render(fields, "")), json!({"description": value, "list": [value]}));
        }
    }
}

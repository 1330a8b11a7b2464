//! Matches the patterns for names, hosts and commands, in which only `*` is special.
//!
//! `globset` is not used here. Each tool call is a new process, in which it would first compile
//! every pattern, at almost 0.1 ms each.

use wildcard::WildcardBuilder;

/// Reports whether `pattern` matches all of `text`, where `*` stands for any text.
pub fn matches(pattern: &str, text: &str) -> bool {
    let pattern = WildcardBuilder::new(pattern.as_bytes()).without_one_metasymbol();
    // Only an escape can make a pattern invalid, and there are none.
    pattern.without_escape().build().is_ok_and(|pattern| pattern.is_match(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn only_a_star_is_special() {
        for (pattern, text) in
            [("", ""), ("**", ""), ("a*b*c", "a/\nbbc"), (r"é?[a]\*", r"é?[a]\x")]
        {
            assert!(matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("", "a"), ("a?", "ab"), (r"a\*", "a*"), ("a*a", "a"), ("A", "a")] {
            assert!(!matches(pattern, text), "{pattern}");
        }
    }
}

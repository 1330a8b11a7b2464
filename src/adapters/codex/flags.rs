//! Handles the config overrides on Codex's command line, both umbel's and the user's.

use std::ffi::OsString;

use serde_json::{Value, json};

use super::PROFILE;
use crate::harness::kit::args;

/// Turns a config into `-c` arguments, one for each top-level key. Codex splits a path at every
/// dot, even inside quotes, so anything deeper must be part of the value.
pub fn overrides(config: &Value) -> Vec<String> {
    let fields = config.as_object().into_iter().flatten();
    let filled = fields.filter(|(_, value)| **value != json!({}));
    let pairs = filled.filter_map(|(key, value)| Some((key, toml::Value::try_from(value).ok()?)));
    pairs.flat_map(|(key, value)| ["-c".to_owned(), format!("{key}={value}")]).collect()
}

/// Describes a flag of the user's that sets a key of the config.
pub struct Override {
    /// The flag without its value, which may be a secret.
    pub flag: String,
    key: String,
    value: Value,
}

/// Collects the user's overrides, in the order in which Codex applies them.
///
/// Each `-c` is moved to the front, behind umbel's: one that follows a subcommand can make Codex
/// forget all that came before it.
pub fn gather(user_args: &mut Vec<OsString>) -> Vec<Override> {
    let pairs = args::take_joined_values(user_args, &["-c", "--config"]);
    let mut found: Vec<_> =
        pairs.iter().filter_map(|pair| parse(&pair.to_string_lossy())).collect();
    user_args.splice(..0, pairs.into_iter().flat_map(|pair| ["-c".into(), pair]));
    for (flag, value) in [("--enable", true), ("--disable", false)] {
        found.extend(args::values(user_args, &[flag]).iter().map(|feature| Override {
            flag: format!("{flag} {}", feature.display()),
            key: format!("features.{}", feature.display()),
            value: value.into(),
        }));
    }
    if args::has_flag(user_args, "--search") {
        let (flag, key) = ("--search".to_owned(), "web_search".to_owned());
        found.push(Override { flag, key, value: "live".into() });
    }
    found
}

fn parse(pair: &str) -> Option<Override> {
    let (key, text) = pair.split_once('=')?;
    let (key, text) = (key.trim(), text.trim());
    let parsed = toml::from_str::<Value>(&format!("value = {text}"));
    // Codex takes what is not TOML as text, without any quotes at its ends.
    let as_text = |_| text.trim_matches(['"', '\'']).into();
    let value = parsed.map_or_else(as_text, |mut table| table["value"].take());
    Some(Override::new(key, value))
}

impl Override {
    /// Creates the override that `-c` makes from this dotted key and value.
    pub fn new(key: &str, value: Value) -> Self {
        Self { flag: format!("-c {key}"), key: key.to_owned(), value }
    }

    /// Applies the override to a config. Unlike a file, a flag replaces whatever earlier flags put
    /// at its key.
    pub fn apply(&self, config: &mut Value) {
        let place = self.key.split('.').fold(config, |table, key| {
            if !table.is_object() {
                *table = json!({});
            }
            &mut table[key]
        });
        *place = self.value.clone();
    }
}

/// Finds the user's flag that overwrites what umbel's config (`own`) has at this path, unless a
/// later flag restores it.
pub fn displacing<'a>(overrides: &'a [Override], own: &Value, path: &[&str]) -> Option<&'a str> {
    fn at<'a>(config: &'a Value, path: &[&str]) -> &'a Value {
        path.iter().fold(config, |table, key| &table[key])
    }
    if overrides.is_empty() || at(own, path).is_null() {
        return None;
    }
    let mut config = own.clone();
    overrides.iter().fold(None, |culprit, given| {
        given.apply(&mut config);
        let is_kept = holds(at(&config, path), at(own, path));
        (!is_kept).then(|| culprit.unwrap_or(given.flag.as_str()))
    })
}

/// Reports whether `value` still contains all of `own`. The user may add keys to a table.
fn holds(value: &Value, own: &Value) -> bool {
    match own.as_object() {
        Some(fields) => fields.iter().all(|(key, own)| holds(&value[key], own)),
        None => value == own,
    }
}

/// Returns the word that names a subcommand, if there is one, and all that follows it.
fn from_subcommand(user_args: &[OsString]) -> &[OsString] {
    user_args.get(args::first_word(&PROFILE, user_args)..).unwrap_or_default()
}

/// Returns the arguments after the subcommand, if it has one of these names.
fn after<'a>(user_args: &'a [OsString], names: &[&str]) -> Option<&'a [OsString]> {
    let (word, rest) = from_subcommand(user_args).split_first()?;
    names.iter().any(|name| word == name).then_some(rest)
}

/// Reports whether the arguments run one of the management subcommands of `app-server`. By itself
/// `app-server` hosts sessions, and so gets the bundle.
pub fn manages_app_server(user_args: &[OsString]) -> bool {
    let verbs = ["daemon", "proxy", "generate-ts", "generate-json-schema", "help"];
    after(user_args, &["app-server"]).is_some_and(|rest| after(rest, &verbs).is_some())
}

/// Reports whether the arguments start an app server that talks to its parent over standard input
/// and output, and not on a socket.
pub fn serves_on_stdio(user_args: &[OsString]) -> bool {
    is_app_server(user_args)
        && args::values(user_args, &["--listen"]).iter().all(|url| url == "stdio://")
}

pub fn is_app_server(user_args: &[OsString]) -> bool {
    after(user_args, &["app-server"]).is_some()
}

pub fn is_exec(user_args: &[OsString]) -> bool {
    after(user_args, &["exec", "e"]).is_some()
}

pub fn is_review(user_args: &[OsString]) -> bool {
    after(after(user_args, &["exec", "e"]).unwrap_or(user_args), &["review"]).is_some()
}

/// Returns what follows `resume` and its flags, if the arguments may reopen a conversation.
pub fn after_resume(user_args: &[OsString]) -> Option<&[OsString]> {
    // The word counts anywhere, since a flag that umbel does not know may stand before it.
    let at = user_args.iter().position(|arg| arg == "resume")?;
    Some(from_subcommand(&user_args[at + 1..]))
}

/// Returns the argument, if any, that moves the session to a server, which has no bundle.
pub fn elsewhere(user_args: &[OsString]) -> Option<&'static str> {
    let is_shared =
        after(user_args, &["agents"]).is_some() && !args::has_flag(user_args, "--no-daemon");
    let flag = ["--remote", "--cloud"].into_iter().find(|flag| args::has_flag(user_args, flag));
    flag.or(is_shared.then_some("`agents` without --no-daemon"))
}

/// Adds `resume <conversation>` to the arguments. `exec` has a `resume` of its own, which must
/// follow the flags that only `exec` knows.
pub fn with_resume(conversation: &str, user_args: &[OsString]) -> Vec<OsString> {
    let rest = after(user_args, &["exec", "e"]).map_or(user_args, from_subcommand);
    let before = &user_args[..user_args.len() - rest.len()];
    [before, &["resume".into(), conversation.into()], rest].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(Into::into).collect()
    }

    #[test]
    fn resume_goes_where_codex_takes_it() {
        for (given, made) in [
            ("", "resume ID"),
            ("-m x go", "resume ID -m x go"),
            ("-m x exec -s read-only --json go", "-m x exec -s read-only --json resume ID go"),
            ("e", "e resume ID"),
        ] {
            assert_eq!(with_resume("ID", &words(given)), words(made));
        }
    }

    #[test]
    fn a_flag_displaces_only_what_it_replaces() {
        let own = json!({"hooks": {"Stop": [1]}, "features": {"tty": false}});
        let culprit = |line: &str, path: &[&str]| {
            displacing(&gather(&mut words(line)), &own, path).map(str::to_owned)
        };
        for line in ["exec -c hooks={}", "-chooks={}", "-c=hooks=x", "--config=hooks={} -c a=1"] {
            assert_eq!(culprit(line, &["hooks", "Stop"]).as_deref(), Some("-c hooks"), "{line}");
        }
        for line in ["-c hooks.Other=[]", "-- -c hooks={}", "-c hooks={} -c hooks.Stop=[1]"] {
            assert_eq!(culprit(line, &["hooks"]), None, "{line}");
        }
        assert!(culprit("--enable tty -c features.tty=false", &["features", "tty"]).is_some());
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn any_text_survives_as_a_key_and_as_a_value(text in "([\"'\\\\\n\r\t\0\x1b\x7f.=#{}$é a]|'''|\"\"\"){0,12}") {
            let config = json!({"agents": {&text: {"description": &text, "list": [{"a": &text}]}}});
            let mut args: Vec<_> = overrides(&config).into_iter().map(OsString::from).collect();
            prop_assert!(!args[1].as_encoded_bytes().contains(&0));
            let mut read = Value::Null;
            gather(&mut args).iter().for_each(|given| given.apply(&mut read));
            prop_assert_eq!(read, config);
        }
    }
}

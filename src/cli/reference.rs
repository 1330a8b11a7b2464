//! Tests that the help texts and `docs/cli.md` agree with the command line that clap parses.

use clap::Command;

/// Lists each verb and each verb below one, with the words that call it.
fn verbs() -> Vec<(String, Command)> {
    fn below(prefix: &str, command: &Command) -> Vec<(String, Command)> {
        let verbs = command
            .get_subcommands()
            .filter(|verb| verb.get_name() != "help" && !verb.is_hide_set());
        let with_own = verbs.flat_map(|verb| {
            let words = format!("{prefix} {}", verb.get_name());
            [vec![(words.clone(), verb.clone())], below(&words, verb)].concat()
        });
        with_own.collect()
    }
    below("umbel", &super::command())
}

fn examples(verb: &Command) -> Vec<String> {
    let help = verb.get_after_help().map(ToString::to_string).unwrap_or_default();
    help.lines().filter_map(|line| line.strip_prefix("  ")).map(str::to_owned).collect()
}

#[test]
fn every_verb_has_an_example_that_parses() {
    for (words, verb) in verbs() {
        let calls: Vec<_> = examples(&verb)
            .iter()
            .filter_map(|line| {
                let (before, call) = line.split_at(line.find(&words)?);
                let is_substituted = before.ends_with('(');
                call.split(|c| "|&>".contains(c) || (is_substituted && c == ')')).next()
            })
            .map(|call| shlex::split(call).unwrap())
            .collect();
        assert!(!calls.is_empty(), "`{words}` has no example");
        for call in calls {
            let parsed = super::command().try_get_matches_from(&call);
            assert!(parsed.is_ok(), "{call:?}: {}", parsed.unwrap_err());
        }
    }
}

fn section(words: &str, verb: &mut Command) -> String {
    let about = verb.get_long_about().or(verb.get_about()).unwrap().to_string();
    let (first, rest) = about.split_once("\n\n").unwrap_or((&about, ""));
    let usage = verb.render_usage().to_string().replace("Usage: ", "");
    let mut text = format!("## `{words}`\n\n{first}. {rest}").trim_end().to_owned();
    text += &format!("\n\n```text\n{usage}\n```\n\n");
    let own = verb.get_arguments().filter(|arg| !arg.is_global_set() && arg.get_id() != "help");
    let rows: String = own
        .map(|arg| {
            let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
            let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
            if arg.get_action().takes_values() {
                let values = arg.get_possible_values();
                let values: Vec<_> = values.iter().map(|value| value.get_name()).collect();
                let defaults = arg.get_default_values().iter().map(|value| value.to_string_lossy());
                let defaults: Vec<_> = defaults.collect();
                for (label, list) in
                    [("one of", values.join(", ")), ("default", defaults.join(", "))]
                {
                    help += &if list.is_empty() { list } else { format!(" [{label}: {list}]") };
                }
            }
            format!("| `{short}{arg}` | {} |\n", help.trim().replace('|', "\\|"))
        })
        .collect();
    if !rows.is_empty() {
        text += &format!("| Argument | Meaning |\n|---|---|\n{rows}\n");
    }
    text + &format!("```sh\n{}\n```\n", examples(verb).join("\n"))
}

#[test]
fn the_reference_is_what_clap_parses() {
    let sections = verbs().into_iter().map(|(words, mut verb)| section(&words, &mut verb));
    crate::base::generated::check("docs/cli.md", &sections.collect::<Vec<_>>().join("\n"));
}

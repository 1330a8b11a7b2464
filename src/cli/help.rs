//! Builds the first page of help, which says how to start and groups the verbs by their job.

use std::fmt::Write;

use clap::Command;

const START: &str =
    "  umbel setup      once, so that `claude`, `codex` and the rest go through umbel
  umbel init NAME  to make a bundle; `umbel apply NAME` uses it in this project
  umbel ps         to see which of your sessions is waiting for you
";

const WORDS: &str = "\
A bundle is a file that names skills, agents, hooks, MCP servers and rules.
A harness is a coding agent's program, and a session is one run of it.
A pin ties a project to a bundle. A shim stands in for a harness on PATH.
A dependency is a repository that a bundle draws on; a lock fixes its commit.
";

/// Lists each heading with its verbs, in the order in which a newcomer needs them.
pub const GROUPS: &[(&str, &[&str])] = &[
    ("Launch with a bundle", &["setup", "init", "apply", "unpin", "trust", "run"]),
    (
        "Bring in what others wrote",
        &["search", "scan", "try", "add", "adopt", "import", "install", "fork"],
    ),
    ("Change a bundle", &["edit", "remove", "outdated", "update", "delete"]),
    ("Look into a bundle", &["list", "show", "diff", "check", "explain"]),
    ("Share a bundle with those who lack umbel", &["export", "pack"]),
    (
        "Follow your sessions",
        &["ps", "watch", "log", "usage", "wait", "resume", "rename", "status", "serve"],
    ),
    ("Look after umbel", &["doctor", "shim", "build", "gc", "completions", "man", "schema"]),
];

/// Replaces clap's single list of verbs, which cannot have headings, with the groups.
pub fn grouped(command: Command) -> Command {
    let styles = command.get_styles();
    let (heading, literal) = (styles.get_header(), styles.get_literal());
    let mut page = format!("{{about}}\n\n{heading}To start:{heading:#}\n{START}\n{WORDS}\n");
    page += "{usage-heading} {usage}\n";
    for (title, verbs) in GROUPS {
        let _ = writeln!(page, "\n{heading}{title}:{heading:#}");
        for verb in verbs.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = verb.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(page, "  {literal}{:12}{literal:#} {about}", verb.get_name());
        }
    }
    let _ = write!(page, "\n{heading}Options:{heading:#}\n{{options}}\n\n");
    command.help_template(page + "`umbel help VERB` describes one verb, with examples.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_verb_is_in_one_group_and_the_page_fits_a_narrow_terminal() {
        let command = crate::cli::command();
        let mut verbs: Vec<_> = command.get_subcommands().map(Command::get_name).collect();
        verbs.retain(|name| {
            *name != "help" && !command.find_subcommand(name).unwrap().is_hide_set()
        });
        let mut listed: Vec<_> = GROUPS.iter().flat_map(|(_, verbs)| *verbs).copied().collect();
        verbs.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, verbs);

        let page = grouped(command.clone()).term_width(80).render_help().to_string();
        assert_eq!(page.lines().find(|line| line.chars().count() > 80), None);
    }
}

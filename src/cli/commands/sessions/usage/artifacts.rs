//! Implements `umbel usage --artifacts`, which shows which parts of a bundle earn their place.

use serde::Serialize;

use super::Args;
use crate::artifact::Kind;
use crate::base::config::Config;
use crate::base::error::Result;
use crate::base::paths::Paths;
use crate::bundle::Bundle;
use crate::cli::ui::log::local;
use crate::cli::ui::{bundles, output, sessions};
use crate::launch::Workspace;
use crate::session::Millis;
use crate::session::log::{self, Filter, Scope, Used};

/// Gives the usual length of a token in English text.
const BYTES_IN_TOKEN: usize = 4;

#[derive(Serialize)]
struct Row<'a> {
    kind: Kind,
    name: &'a str,
    uses: u64,
    last_used_at_ms: Option<Millis>,
    /// An estimate for its name and description. A server's tools are known only once it runs.
    prompt_tokens: Option<usize>,
}

pub fn run(args: &Args, config: &Config, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    let name = bundles::named_or_current(&workspace, args.bundle.clone())?;
    let bundle = bundles::resolve(&workspace, &name)?;
    let mut rows = unused_rows(&bundle);

    let since = args.since.unwrap_or_default().max(log::oldest_kept(config));
    let filter = Filter { scope: Scope::Bundle(&bundle.name), since, only_denied: false };
    let mut sessions = std::collections::HashSet::new();
    sessions::with_store(paths, |store| {
        store.read_log(&filter, |logged| {
            let used = logged.entry.used.as_ref().filter(|_| !logged.entry.is_denied());
            let is_meant = |row: &&mut Row| used.is_some_and(|used| row.is(used, &bundle.name));
            if let Some(row) = rows.iter_mut().find(is_meant) {
                (row.uses, row.last_used_at_ms) = (row.uses + 1, Some(logged.at()));
            }
            sessions.insert(logged.session);
        })
    })?;
    rows.sort_by_key(|row| std::cmp::Reverse((row.uses, row.prompt_tokens)));

    if !config.keeps_log() {
        output::warning("uses are counted from the log, which is switched off");
    }
    if args.json {
        output::json(&rows);
    } else if rows.is_empty() {
        output::note(format!("Bundle `{name}` has no skills, agents or servers."));
    } else {
        print_table(&rows, since, sessions.len());
    }
    Ok(())
}

fn unused_rows(bundle: &Bundle) -> Vec<Row<'_>> {
    let row = |kind, name, prompt_tokens| Row {
        kind,
        name,
        uses: 0,
        last_used_at_ms: None,
        prompt_tokens,
    };
    let listed =
        |name: &str, description: &str| (name.len() + description.len()).div_ceil(BYTES_IN_TOKEN);
    let skills = bundle.skills.iter().map(|item| {
        // The model is not told of a skill that only a person may invoke.
        let skill = &item.artifact;
        let tokens = if skill.manual_only { 0 } else { listed(&item.name, &skill.description) };
        row(Kind::Skill, item.name.as_str(), Some(tokens))
    });
    let agents = bundle.agents.iter().map(|item| {
        row(Kind::Agent, item.name.as_str(), Some(listed(&item.name, &item.artifact.description)))
    });
    let servers = bundle.mcps.iter().map(|item| row(Kind::Mcp, item.name.as_str(), None));
    skills.chain(agents).chain(servers).collect()
}

impl Row<'_> {
    /// Reports whether a logged use is of this artifact. Harnesses respell punctuation and letter
    /// case, and may put the bundle's name first.
    fn is(&self, used: &Used, bundle: &str) -> bool {
        let plain = |name: &str| name.to_lowercase().replace(['-', '.'], "_");
        let unprefixed = used.name.strip_prefix(bundle).and_then(|name| name.strip_prefix(':'));
        self.kind == used.kind && plain(self.name) == plain(unprefixed.unwrap_or(&used.name))
    }
}

fn print_table(rows: &[Row], since: Millis, sessions: usize) {
    let zone = jiff::tz::TimeZone::system();
    let day = |at| local(at, &zone).date().to_string();
    let cells = |row: &Row| {
        vec![
            row.kind.to_string(),
            row.name.to_owned(),
            row.uses.to_string(),
            row.prompt_tokens.map_or("?".to_owned(), |tokens| format!("~{tokens}")),
            row.last_used_at_ms.map_or("-".to_owned(), day),
        ]
    };
    let header = ["KIND", "NAME", "USES", "TOKENS IN EVERY PROMPT", "LAST USED"];
    output::table_of_figures(&header, 2..4, rows.iter().map(cells));
    let unused: Vec<_> = rows.iter().filter(|row| row.uses == 0).collect();
    let tokens: usize = unused.iter().filter_map(|row| row.prompt_tokens).sum();
    output::note(format!(
        "In {} since {}, {} of {} went unused. Unused items add about {tokens} tokens to \
         every prompt, not counting servers.",
        output::counted(sessions, "session"),
        day(since),
        unused.len(),
        rows.len(),
    ));
}

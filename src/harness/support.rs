//! Defines what an adapter declares about its harness. `docs/harness-support.md` is generated from
//! it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Versions;
use crate::artifact::Kind;
use crate::bundle::Bundle;

#[derive(Debug)]
pub struct Profile {
    pub id: &'static str,
    /// The harness's name, as its makers spell it.
    pub title: &'static str,
    pub binary: &'static str,
    /// Its name in reports.
    pub provider: &'static str,
    /// A command that installs it.
    pub install: &'static str,
    pub tested_version: &'static str,
    pub versions: Versions,
    /// Whether it gets a shim even when it is not on PATH.
    pub always_shimmed: bool,
    /// The subcommands that start no session, and flags such as `-v` that start none when they come
    /// first.
    pub management: &'static [&'static str],
    /// The flags that may stand before such a subcommand. One that ends in `=` takes a value.
    pub leading_flags: &'static [&'static str],
    /// A level and a one-line note for every [`Feature`]. Two rare kinds may be left out.
    pub support: &'static [(Feature, Level, &'static str)],
    /// How much of the user's and the project's own config is hidden by default.
    pub suppression: (Grade, &'static str),
    /// How much of that config is hidden with `isolate`.
    pub isolation: (Grade, &'static str),
}

impl Profile {
    /// Reports whether `name` is the harness's id or its binary's name, in any letter case.
    pub fn is_named(&self, name: &str) -> bool {
        name.eq_ignore_ascii_case(self.id) || name.eq_ignore_ascii_case(self.binary)
    }

    /// Reports whether the harness gets anything of this feature.
    pub fn carries(&self, feature: Feature) -> bool {
        matches!(self.support(feature).0, Level::Supported | Level::BestEffort)
    }

    pub fn support(&self, feature: Feature) -> (Level, &'static str) {
        let row = self.support.iter().find(|(known, ..)| *known == feature);
        let otherwise = match feature {
            Feature::LspServers => (Level::NoOp, "umbel does not pass them on"),
            Feature::OutputStyles => (Level::Unsupported, "it has no output styles"),
            _ => (Level::Unsupported, ""),
        };
        row.map_or(otherwise, |(_, level, note)| (*level, *note))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Feature {
    Skills,
    Agents,
    Hooks,
    Mcps,
    Commands,
    LspServers,
    OutputStyles,
    Instructions,
    Model,
    Env,
    Permissions,
    StatusLine,
    OutputStyle,
    Reports,
    Resume,
    Log,
    Usage,
}

impl Feature {
    pub const ALL: [Self; 17] = [
        Self::Skills,
        Self::Agents,
        Self::Hooks,
        Self::Mcps,
        Self::Commands,
        Self::LspServers,
        Self::OutputStyles,
        Self::Instructions,
        Self::Model,
        Self::Env,
        Self::Permissions,
        Self::StatusLine,
        Self::OutputStyle,
        Self::Reports,
        Self::Resume,
        Self::Log,
        Self::Usage,
    ];

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Skill => Self::Skills,
            Kind::Agent => Self::Agents,
            Kind::Hook => Self::Hooks,
            Kind::Mcp => Self::Mcps,
            Kind::Command => Self::Commands,
            Kind::Lsp => Self::LspServers,
            Kind::Style => Self::OutputStyles,
        }
    }

    /// Returns the word that messages use for one item of this feature.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Skills => "skill",
            Self::Agents => "agent",
            Self::Hooks => "hook",
            Self::Mcps => "MCP server",
            Self::Commands => "command",
            Self::Model => "model",
            _ => "item",
        }
    }

    pub fn is_setting(self) -> bool {
        matches!(
            self,
            Self::Model | Self::Env | Self::Permissions | Self::StatusLine | Self::OutputStyle
        )
    }

    /// Returns the names of what the bundle has of this feature, or `None` if it has nothing.
    pub fn used_by(self, bundle: &Bundle) -> Option<Vec<&str>> {
        fn names<T>(items: &[crate::bundle::Item<T>]) -> Option<Vec<&str>> {
            (!items.is_empty()).then(|| items.iter().map(|item| item.name.as_str()).collect())
        }
        let settings = &bundle.settings;
        let is_set = match self {
            Self::Skills => return names(&bundle.skills),
            Self::Agents => return names(&bundle.agents),
            Self::Hooks => return names(&bundle.hooks),
            Self::Mcps => return names(&bundle.mcps),
            Self::Commands => return names(&bundle.commands),
            Self::LspServers => return names(&bundle.lsp_servers),
            Self::OutputStyles => return names(&bundle.output_styles),
            Self::Instructions => bundle.instructions.is_some(),
            Self::Model => settings.model.is_some(),
            Self::Env => !settings.env.is_empty(),
            Self::Permissions => settings.permissions != Default::default(),
            Self::StatusLine => settings.status_line.is_some(),
            Self::OutputStyle => settings.output_style.is_some(),
            Self::Reports | Self::Resume | Self::Log | Self::Usage => false,
        };
        is_set.then(Vec::new)
    }
}

/// Writes the feature's name as a bundle file spells it.
impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_setting() { "settings." } else { "" })?;
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Supported,
    BestEffort,
    /// The harness has something like it, but umbel leaves it out, with a warning.
    NoOp,
    /// The harness has nothing like it. It is left out, with a warning.
    Unsupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Grade {
    Strict,
    Scoped,
    BestEffort,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters;
    use crate::base::generated;
    use crate::harness::{Enforcement, Harness};
    use crate::policy::{Policy, ToolList, of_rules};

    fn row(label: &str, cell: impl Fn(&dyn Harness) -> String) -> String {
        let cells: String =
            adapters::every().map(|harness| format!(" {} |", cell(harness))).collect();
        format!("| {label} |{cells}\n")
    }

    /// Builds one policy for each form of restriction, with its row's label.
    fn samples() -> Vec<(String, Policy)> {
        let denied = [
            "Edit",
            "Bash(rm:*)",
            "Read(.env)",
            "WebFetch(domain:example.com)",
            "mcp__db__drop",
            "Skill(ship)",
            "Agent(model:opus)",
        ];
        let denied = denied.map(|rule| (format!("deny `{rule}`"), of_rules(&[], &[], &[rule])));
        let asked = ("ask `Bash(rm:*)`".to_owned(), of_rules(&[], &["Bash(rm:*)"], &[]));
        let lists = ["Read", "Bash(git:*)"].map(|tool| {
            let list = ToolList::new(Some(&[tool.into()]), &[], &Default::default());
            (
                format!("an agent's `tools: {tool}`"),
                Policy { agents: [(String::new(), list)].into(), ..Policy::default() },
            )
        });
        denied.into_iter().chain([asked]).chain(lists).collect()
    }

    fn scoped_text_support(harness: &dyn Harness) -> (Level, &'static str) {
        let handling = harness.instruction_handling();
        let note = match (handling.scoped_at, handling.is_compaction) {
            (Some(_), Some(_)) if handling.is_compaction_verified => {
                return (Level::Supported, "at the first touch, and again after compaction");
            }
            (Some(_), Some(_)) => {
                "at the first touch; again after compaction, which is not verified on the real program"
            }
            (Some(_), None) => "at the first touch; not again after compaction",
            (None, _) => "the prompt lists the file and its paths",
        };
        (Level::BestEffort, note)
    }

    /// Lists each kind of thing that a bundle can hold, with its level and note on one harness.
    fn levels(harness: &dyn Harness) -> Vec<(String, Level, &'static str)> {
        let profile = harness.profile();
        let mut levels = Vec::new();
        for feature in Feature::ALL {
            let (level, note) = profile.support(feature);
            assert!(!note.is_empty(), "{} declares nothing for {feature}", profile.id);
            levels.push((feature.to_string(), level, note));
            if feature == Feature::Instructions {
                let (level, note) = scoped_text_support(harness);
                levels.push(("instructions with `paths`".to_owned(), level, note));
            }
        }
        levels
    }

    fn page_of(profile: &Profile) -> String {
        let is_first = adapters::ALL.iter().any(|it| it.profile().title == profile.title);
        let major =
            if is_first { String::new() } else { format!("-{}", profile.versions.majors[0]) };
        format!("harnesses/{}{major}.md", profile.id)
    }

    fn grid(corner: &str) -> String {
        let link =
            |it: &dyn Harness| format!("[{}]({})", it.profile().title, page_of(it.profile()));
        row(corner, link) + &row("---", |_| ":-:".to_owned())
    }

    fn matrix() -> String {
        let mut text = grid("What a bundle holds");
        for (index, (label, ..)) in levels(adapters::DEFAULT).iter().enumerate() {
            text += &row(label, |harness| {
                match levels(harness)[index].1 {
                    Level::Supported => "✓",
                    Level::BestEffort => "~",
                    Level::NoOp => "no-op",
                    Level::Unsupported => "–",
                }
                .to_owned()
            });
        }
        text += &format!("\n{}", grid("What holds a restriction"));
        for (label, policy) in samples() {
            text += &row(&label, |harness| {
                match policy.restrictions().next() {
                    Some(clause) => harness.enforce(clause).word(),
                    None => match harness.enforce_tool_list(&policy.agents[0]) {
                        Enforcement::Lost(_) => "left out",
                        held => held.word(),
                    },
                }
                .to_owned()
            });
        }
        text += &format!("\n{}", grid("The program"));
        text += &row("id", |it| format!("`{}`", it.profile().id));
        text += &row("suppression", |it| it.profile().suppression.0.to_string());
        text += &row("suppression with `isolate`", |it| it.profile().isolation.0.to_string());
        text += &row("oldest version", |it| it.profile().versions.oldest.to_string());
        text += &row("major versions", |it| {
            it.profile().versions.majors.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")
        });
        text + &row("version tested", |it| it.profile().tested_version.to_owned())
    }

    /// Renders the table at the end of a harness's own page.
    fn notes(harness: &dyn Harness) -> String {
        let levels = levels(harness).into_iter();
        let mut rows: Vec<_> = levels.map(|it| (it.0, it.1.to_string(), it.2)).collect();
        let profile = harness.profile();
        for (label, (grade, note)) in [
            ("suppression", profile.suppression),
            ("suppression with `isolate`", profile.isolation),
        ] {
            rows.push((label.to_owned(), grade.to_string(), note));
        }
        let rows =
            rows.iter().map(|(label, level, note)| format!("| {label} | {level} | {note} |\n"));
        format!("| Kind | Level | Note |\n|---|---|---|\n{}", rows.collect::<String>())
    }

    #[test]
    fn the_support_matrix_is_what_the_adapters_declare() {
        generated::check("docs/harness-support.md", &matrix());
        for harness in adapters::every() {
            generated::check(&format!("docs/{}", page_of(harness.profile())), &notes(harness));
        }
    }
}

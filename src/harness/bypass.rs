//! Enforces `disableBypassPermissionsMode`: no launch may switch the harness's permission prompts
//! off.

use super::kit::args;
use super::{Enforcement, Harness, LaunchSpec, Profile, Recipe, Restriction};
use crate::policy::NO_BYPASS;

/// Describes one way of starting a harness so that it approves every call.
#[derive(Clone, Copy, Debug)]
pub enum Bypass {
    Flag(&'static str),
    /// A one-letter flag, which may stand among others, as in `-yp`.
    Letter(char),
    /// The spellings of a flag, the short one first, and its value.
    Value(&'static [&'static str], &'static str),
    Subcommand(&'static str),
    /// A variable that is set to anything but nothing, `0` or `false`.
    Variable(&'static str),
}

impl Bypass {
    /// Returns the flag, subcommand or variable for a message, if this launch uses it.
    fn found_in(self, launch: &LaunchSpec, profile: &Profile) -> Option<String> {
        let given = &launch.user_args;
        match self {
            Self::Flag(flag) => args::has_flag(given, flag).then(|| flag.to_owned()),
            Self::Letter(letter) => args::has_letter(given, letter).then(|| format!("-{letter}")),
            Self::Value(spellings, wanted) => {
                let values =
                    if spellings[0].starts_with("--") { args::values } else { args::joined_values };
                let is_given = values(given, spellings).iter().any(|value| value == wanted);
                is_given.then(|| format!("{} {wanted}", spellings[0]))
            }
            Self::Subcommand(word) => {
                let is_given = args::subcommand(profile, given).first() == Some(&word);
                is_given.then(|| format!("{} {word}", profile.binary))
            }
            Self::Variable(name) => {
                let value = launch.variable(name)?;
                ["", "0", "false"].iter().all(|off| value != *off).then(|| name.to_owned())
            }
        }
    }
}

/// Says how this restriction holds on a harness, before any launch's arguments are known.
pub(super) fn restriction(harness: &dyn Harness) -> Restriction {
    let enforcement = match harness.bypasses() {
        Some(_) => Enforcement::Native,
        None => Enforcement::Lost("it approves every call without asking, against".to_owned()),
    };
    Restriction { subject: NO_BYPASS.to_owned(), agent: None, origin: None, enforcement }
}

impl LaunchSpec {
    /// Marks the restriction as unenforced, if the bundle has it and this launch would skip the
    /// prompts.
    pub fn check_bypass(&mut self, harness: &dyn Harness, recipe: &Recipe) {
        self.refuse_bypass(recipe, |launch| {
            let mut bypasses = harness.bypasses().unwrap_or_default().iter();
            let found = bypasses.find_map(|bypass| bypass.found_in(launch, harness.profile()))?;
            Some(format!("`{found}`"))
        });
    }

    /// Marks the restriction as unenforced, if `find` names something that skips the prompts. It
    /// is called only if the bundle has the restriction, so it may read the user's config.
    pub fn refuse_bypass(&mut self, recipe: &Recipe, find: impl FnOnce(&Self) -> Option<String>) {
        if let Some(restriction) = recipe.restrictions.iter().find(|one| one.subject == NO_BYPASS)
            && let Some(found) = find(self)
        {
            let cause = format!("{found} asks to approve every call, against");
            self.lose_restrictions(&cause, [restriction]);
        }
    }
}

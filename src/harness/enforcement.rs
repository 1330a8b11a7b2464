//! Records how each restriction holds on a harness. The core asks about every one, so none can be
//! forgotten.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Effect, Feature, Harness, Loss};
use crate::policy::{Calls, Clause, Policy, ToolList};

/// Gives an adapter's answer for one restriction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    /// The harness's own config holds it in full, even where no hook runs.
    Native,
    /// It needs umbel's guard. The harness's own rules may hold a part of it too.
    Guard,
    /// The sandbox holds it for the files that exist at the launch, and the guard for later ones.
    /// No adapter answers this: it takes the place of `Guard` where a launch is confined.
    Sandbox,
    /// It cannot hold, for this cause. The rules are printed after the cause, which may therefore
    /// end in a word such as "for". Nothing follows the cause of a tool list: see
    /// [`Self::of_tool_list`].
    Lost(String),
}

/// Pairs a restriction with the way in which it holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restriction {
    /// The rule, or words that name an agent's tool list.
    pub subject: String,
    /// The agent whose tool list this is.
    pub agent: Option<String>,
    /// The file and line of the rule.
    pub origin: Option<String>,
    pub enforcement: Enforcement,
}

/// Records what an adapter has really handed to the guard while it rendered a plan.
#[derive(Clone, Debug, Default)]
pub struct Wiring {
    /// Whether the harness calls the guard before each tool.
    pub(super) is_subscribed: bool,
    /// The rules in the dispatcher's file.
    pub(super) rules: Vec<String>,
    /// How many tool lists that file has.
    pub(super) tool_lists: usize,
}

impl Enforcement {
    /// Gives the usual answer for a harness, other than Claude Code, on which the guard sees every
    /// tool call.
    pub fn by_guard(clause: &Clause) -> Self {
        match clause.calls {
            // The same field may be missing, or take other values, so a match would prove nothing.
            Calls::Parameter { .. } => {
                Self::Lost("only Claude Code's tools have the parameter in".into())
            }
            _ => Self::Guard,
        }
    }

    /// Turns an answer for rules into one for an agent's tool list, by finishing a cause that is
    /// worded to be followed by the rules.
    pub fn of_tool_list(self) -> Self {
        match self {
            Self::Lost(cause) => Self::Lost(format!("{cause} its tool list")),
            held => held,
        }
    }

    /// Returns one word for it, as the support matrix and `show` print it.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Guard => "guard",
            Self::Sandbox => "sandbox",
            Self::Lost(_) => "refused",
        }
    }
}

impl Restriction {
    /// Asks the adapter about every rule and tool list of a policy.
    pub(super) fn list(harness: &dyn Harness, policy: &Policy) -> Vec<Self> {
        let of_list = |list: &ToolList| harness.enforce_tool_list(list);
        let mut restrictions = Self::answered(policy, |clause| harness.enforce(clause), of_list);
        restrictions.extend(policy.forbids_bypass.then(|| super::bypass::restriction(harness)));
        restrictions
    }

    /// Lists a policy's rules and tool lists, each with the answer that is given for it.
    pub(super) fn answered(
        policy: &Policy,
        of_rule: impl Fn(&Clause) -> Enforcement,
        of_list: impl Fn(&ToolList) -> Enforcement,
    ) -> Vec<Self> {
        let rules = policy.restrictions().map(|clause| Self {
            subject: clause.to_string(),
            agent: None,
            origin: clause.origin.as_ref().map(ToString::to_string),
            enforcement: of_rule(clause),
        });
        let lists = policy.agents.iter().map(|(name, list)| Self {
            subject: format!("the tools of agent `{name}`"),
            agent: Some(name.clone()),
            origin: None,
            enforcement: of_list(list),
        });
        rules.chain(lists).collect()
    }

    /// Returns the restriction as it holds after a launch has added these losses.
    pub fn after(&self, losses: &[Loss]) -> Self {
        let is_its =
            |loss: &&Loss| loss.effect == Effect::Unenforced && loss.is_about(&self.subject);
        let lost = losses.iter().find(is_its).map(|loss| Enforcement::Lost(loss.cause.clone()));
        Self { enforcement: lost.unwrap_or_else(|| self.enforcement.clone()), ..self.clone() }
    }
}

impl Wiring {
    /// Marks as lost each restriction that the adapter left to the guard, but did not give to it.
    pub(super) fn verify(&self, restrictions: &mut [Restriction]) {
        let is_guarded = |restriction: &Restriction| restriction.enforcement == Enforcement::Guard;
        let lists =
            restrictions.iter().filter(|one| is_guarded(one) && one.agent.is_some()).count();
        for restriction in restrictions.iter_mut().filter(|one| is_guarded(one)) {
            let is_handed_over = match restriction.agent {
                Some(_) => self.tool_lists >= lists,
                None => self.rules.contains(&restriction.subject),
            };
            if !self.is_subscribed || !is_handed_over {
                restriction.enforcement =
                    Enforcement::Lost("the adapter set up no guard for".into());
            }
        }
    }
}

impl Loss {
    /// Makes the loss of these restrictions, which refuses the launch. Returns `None` if there are
    /// none.
    pub fn of_restrictions<'a>(
        cause: &str,
        restrictions: impl IntoIterator<Item = &'a Restriction>,
    ) -> Option<Self> {
        let restrictions: Vec<_> = restrictions.into_iter().collect();
        let subjects = restrictions.iter().map(|restriction| &restriction.subject);
        let loss = Self::of_each(Feature::Permissions, Effect::Unenforced, cause, subjects)?;
        let origins = restrictions.iter().filter_map(|restriction| restriction.origin.clone());
        Some(Self { origins: origins.collect(), ..loss })
    }
}

/// Makes a loss of the restrictions that cannot hold, one for each cause.
pub(super) fn gaps(restrictions: &[Restriction]) -> Vec<Loss> {
    let mut by_cause: IndexMap<&str, Vec<&Restriction>> = IndexMap::new();
    for restriction in restrictions {
        if let Enforcement::Lost(cause) = &restriction.enforcement {
            by_cause.entry(cause).or_default().push(restriction);
        }
    }
    by_cause.into_iter().filter_map(|(cause, lost)| Loss::of_restrictions(cause, lost)).collect()
}

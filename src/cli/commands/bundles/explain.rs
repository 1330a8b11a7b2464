//! Implements `umbel explain`, which says what the rules would do with a tool call, and why.

use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::base::paths::Paths;
use crate::base::printable;
use crate::base::suggest::did_you_mean;
use crate::cli::ui::{bundles, output};
use crate::launch::Workspace;
use crate::policy::{Anchors, Decision, Guard, Ruling, ToolCall};

/// Say what the rules would do with a tool call, and why
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  umbel explain 'Bash(git push -f)'\n  umbel explain 'Read(api/.env)' --bundle web --json\n  umbel explain mcp__db__drop_table"
)]
pub struct Args {
    /// The call, written like a rule. Nothing is run
    call: String,
    /// The bundle [default: the pinned one]
    #[arg(long, value_name = "NAME", add = bundles::name_completer())]
    bundle: Option<String>,
    /// As this subagent of the bundle, whose tool list applies too
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explanation<'a> {
    bundle: &'a str,
    decision: Outcome,
    /// It is absent where no rule matches, and where umbel protects its own files.
    rule: Option<&'a str>,
    origin: Option<Origin<'a>>,
    reason: String,
    #[serde(skip)]
    grounds: Option<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Deny,
    Ask,
    Allow,
    /// The harness does what it would do without the bundle.
    Default,
}

#[derive(Serialize)]
struct Origin<'a> {
    file: &'a str,
    line: usize,
    layer: Option<&'a str>,
}

pub fn run(args: Args, paths: &Paths) -> Result<()> {
    let workspace = Workspace::open(paths)?;
    let anchors = Anchors {
        home: paths.home.clone(),
        project: workspace.project.root.clone(),
        launch: paths.cwd.clone(),
        cwd: paths.cwd.clone(),
    };
    let call = ToolCall::from_example(&args.call, &anchors)?;
    let name = bundles::named_or_stacked(&workspace, args.bundle)?;
    let bundle = workspace.resolver()?.resolve_stack(bundles::stack(&workspace, &name, &[])?)?;
    let name = &bundle.name;
    let policy = bundle.policy();
    if let Some(agent) = &args.agent
        && !bundle.agents.iter().any(|item| item.name == *agent)
    {
        let hint = did_you_mean(agent, bundle.agents.iter().map(|item| &*item.name))
            .unwrap_or_else(|| format!("`umbel show {name}` lists its agents"));
        return Err(Error::not_found(format!("bundle `{name}` has no agent `{agent}`")).hint(hint));
    }
    let guard = Guard {
        policy: &policy,
        agent: args.agent.as_ref().and_then(|agent| policy.agents.get(agent)),
        anchors: &anchors,
        // Without a restriction no guard runs.
        protects: policy.restrictions().next().map(|_| paths),
    };
    let explanation = Explanation::of(name, guard.judge(&[call]));
    if args.json {
        output::json(&explanation);
    } else {
        explanation.print(paths);
        bundle.warnings.iter().for_each(output::warning);
    }
    Ok(())
}

impl<'a> Explanation<'a> {
    fn of(bundle: &'a str, Ruling { decision, clause, grounds }: Ruling<'a>) -> Self {
        let (decision, reason) = match decision {
            Decision::Block(reason) | Decision::Halt(reason) => (Outcome::Deny, reason),
            Decision::Ask(reason) => (Outcome::Ask, reason),
            Decision::Allow => (Outcome::Allow, "It runs without a prompt.".to_owned()),
            Decision::Proceed => (
                Outcome::Default,
                format!("No rule of `{bundle}` decides this, so the harness does."),
            ),
        };
        let origin = clause.and_then(|clause| clause.origin.as_ref()).map(|origin| Origin {
            file: &origin.file,
            line: origin.line,
            layer: origin.layer.as_deref(),
        });
        let rule = clause.map(|clause| clause.rule.as_str());
        Self { bundle, decision, rule, origin, reason, grounds }
    }

    fn print(&self, paths: &Paths) {
        let (style, tag) = match self.decision {
            Outcome::Deny => (output::RED, "deny: "),
            Outcome::Ask => (output::YELLOW, "ask: "),
            Outcome::Allow => (output::GREEN, "allow: "),
            Outcome::Default => (output::DIM, "default: "),
        };
        output::tagged(style, tag, printable::line(self.grounds.as_ref().unwrap_or(&self.reason)));
        if let (Some(rule), Some(Origin { file, line, layer })) = (self.rule, &self.origin) {
            let layer = layer.map(|layer| format!(", in `{layer}`")).unwrap_or_default();
            let file = paths.abbreviate_origin(file);
            output::line(printable::line(&format!("{file}:{line}{layer}: {rule}")));
        }
    }
}

//! Compiles a bundle through an adapter, and names the build after what came out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::exported::Exported;
use super::{
    Effect, Enforcement, Feature, Harness, Loss, Losses, Plan, Profile, Restriction, SandboxRecipe,
    Setup, Variable, enforcement,
};
use crate::artifact::arguments::{self, Part};
use crate::artifact::{Kind, PLUGIN_ROOT, tools};
use crate::base::config::Config;
use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::bundle::Bundle;
use crate::document::to_yaml;
use crate::policy::{Anchors, Calls, Decision, Guard, Policy, ToolCall};

/// Versions the format of builds. Raise it when the builds of an older umbel must not be reused.
const CACHE_FORMAT: &str = "2";
const MODEL_ALIASES: &[&str] = &["sonnet", "opus", "haiku", "fable", "opusplan", "default", "best"];

/// The switches that a launch can turn on over the bundle's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Options {
    /// Hide the harness's ambient skills, agents, commands, hooks, plugins and servers
    #[arg(long)]
    pub isolate: bool,
    /// Run the bundle's hooks on harnesses whose own hooks are code
    #[arg(long)]
    pub bridge_hooks: bool,
    /// Confine the harness and all that it starts; UMBEL_SANDBOX=1 does the same for a shim
    #[arg(long)]
    pub sandbox: bool,
    /// Whether the hook must check the directory of each conversation, for a server on a socket.
    #[arg(skip)]
    pub checks_directory: bool,
}

/// Says where the files that an adapter renders will be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A directory in the cache, for a launch on this machine.
    Build,
    /// The project, for anyone who checks it out.
    Project,
}

/// Describes what a build is made for.
#[derive(Clone)]
pub struct Target<'a> {
    pub destination: Destination,
    pub harness: &'a dyn Harness,
    pub profile: &'static Profile,
    /// What the bundle's rules and tool lists mean.
    pub policy: &'a Policy,
    /// Where the build will be.
    pub dir: &'a str,
    /// The build's version, in the form `0.0.0+<hash>`.
    pub version: String,
    /// The umbel binary, for hooks to call.
    pub umbel: &'a str,
    pub isolate: bool,
    pub bridge_hooks: bool,
    pub report: bool,
    pub checks_directory: bool,
    /// The user's set-up. What is read through it is stamped, so a change to it renews the build.
    pub setup: &'a Setup<'a>,
    models: Option<&'a BTreeMap<String, String>>,
    exported: Option<&'a Exported>,
}

#[derive(Debug)]
pub struct Build {
    pub dir: PathBuf,
    pub hash: String,
    pub plan: Plan,
}

impl<'a> Target<'a> {
    /// Creates a target with nothing of this machine or its user in it. `guard_dir` starts at the
    /// project.
    pub(super) fn for_project(
        harness: &'a dyn Harness,
        policy: &'a Policy,
        guard_dir: &'a str,
        setup: &'a Setup<'a>,
    ) -> Self {
        Self {
            destination: Destination::Project,
            harness,
            profile: harness.profile(),
            policy,
            dir: guard_dir,
            version: String::new(),
            umbel: "umbel",
            isolate: false,
            bridge_hooks: false,
            report: false,
            checks_directory: false,
            setup,
            models: None,
            exported: None,
        }
    }

    /// Reports whether the harness also loads this same item from the project's export.
    pub fn is_exported(&self, kind: Kind, name: &str) -> bool {
        self.exported.is_some_and(|exported| exported.has(kind, name))
    }

    /// Returns the absolute path of a file of the build.
    pub fn path(&self, relative: &str) -> String {
        format!("{}/{relative}", self.dir)
    }

    /// Translates a model's name into the harness's id: by the user's mapping, or unchanged if it
    /// `is_native`. Any other model is left out, with one warning per name.
    pub fn model(
        &self,
        name: &str,
        is_native: impl Fn(&str) -> bool,
        plan: &mut Plan,
    ) -> Option<String> {
        if let Some(mapped) = self.mapped_model(name) {
            return Some(mapped.to_owned());
        }
        let alias = name.split('[').next().unwrap_or_default().to_lowercase();
        if !MODEL_ALIASES.contains(&alias.as_str())
            && !name.contains(char::is_whitespace)
            && is_native(name)
        {
            return Some(name.to_owned());
        }
        let Profile { id, title, .. } = self.profile;
        let cause = match self.destination {
            Destination::Build => {
                format!("{title} has no such id; map it under [models.{id}] in config.toml")
            }
            Destination::Project => format!("{title} has no such id"),
        };
        plan.leave_out(Feature::Model, name, &cause);
        None
    }

    /// Reports whether a script of a command's inline shell may be left to a harness that runs it
    /// without a hook. It may if the guard would neither deny it nor ask about it.
    pub fn may_run_unguarded(&self, script: &str) -> bool {
        let mut restrictions = self.policy.restrictions();
        if arguments::parts(script).iter().any(|part| !matches!(part, Part::Text(_))) {
            // The arguments are not known yet, and could make it any command.
            return !restrictions
                .any(|it| it.tools.contains(tools::BASH) || it.needs_shell_parsing());
        }
        let Setup { paths, project_root, .. } = self.setup;
        // An export is the same wherever in the project it is made.
        let cwd =
            if self.destination == Destination::Project { *project_root } else { &*paths.cwd };
        let anchors = Anchors {
            home: paths.home.clone(),
            project: project_root.to_path_buf(),
            launch: cwd.to_owned(),
            cwd: cwd.to_owned(),
        };
        let input = [("command".to_owned(), script.into())].into_iter().collect();
        let call = ToolCall { name: tools::BASH.into(), input, id: None };
        let guard = Guard { policy: self.policy, agent: None, anchors: &anchors, protects: None };
        matches!(guard.judge(&[call]).decision, Decision::Allow | Decision::Proceed)
    }

    pub fn mapped_model(&self, name: &str) -> Option<&str> {
        self.models?
            .iter()
            .find(|(alias, _)| alias.eq_ignore_ascii_case(name))
            .map(|(_, id)| id.as_str())
    }
}

/// Compiles a bundle for one harness. From a followed set-up, the harness gets only what it does
/// not load by itself.
pub fn compile(
    harness: &dyn Harness,
    bundle: &Bundle,
    options: Options,
    config: &Config,
    umbel: &Path,
    setup: &Setup<'_>,
) -> Result<Build> {
    let whole = |bundle: &Bundle| compile_whole(harness, bundle, options, config, umbel, setup);
    match bundle.followed.is_empty() {
        true => whole(bundle),
        false => super::Fitted::new(harness, bundle, options.isolate, setup)?.compile(whole),
    }
}

/// Compiles all of a bundle. It renders twice: with a blank hash to compute the real one, then with
/// paths that hold it. So the hash covers exactly what reaches the build, whatever an adapter
/// looked at.
fn compile_whole(
    harness: &dyn Harness,
    bundle: &Bundle,
    options: Options,
    config: &Config,
    umbel: &Path,
    setup: &Setup<'_>,
) -> Result<Build> {
    let runtime = bundle.at_runtime(&setup.paths.hook_data());
    let bundle = &*runtime.bundle;
    let profile = harness.profile();
    let sandbox = SandboxRecipe::of(bundle, options.sandbox);
    let told = sandbox.as_ref().map(|sandbox| sandbox.with_notice(bundle));
    let bundle = told.as_ref().unwrap_or(bundle);
    let models = config.models.iter().find(|(id, _)| profile.is_named(id));
    let isolate = options.isolate || bundle.isolate == Some(true);
    let exported = Exported::find(harness, bundle, isolate, setup);
    let mut prepared = Renderable::new(harness, bundle);
    exported.leave_out(&mut prepared.bundle, &prepared.policy, harness);
    let plan_with = |hash: String| {
        let dir = setup.paths.builds().join(format!("{}-{hash}", bundle.name));
        let target = Target {
            destination: Destination::Build,
            harness,
            profile,
            policy: &prepared.policy,
            dir: utf8(&dir)?,
            version: format!("0.0.0+{hash}"),
            umbel: utf8(umbel)?,
            isolate,
            bridge_hooks: options.bridge_hooks || bundle.bridge_hooks == Some(true),
            report: config.report,
            checks_directory: options.checks_directory,
            setup,
            models: models.map(|(_, aliases)| aliases),
            exported: Some(&exported),
        };
        let fitted = super::instructions::fit(&prepared.bundle, &target);
        let mut plan =
            harness.render(fitted.as_ref().map_or(&prepared.bundle, |it| &it.bundle), &target)?;
        for (file, text) in fitted.into_iter().flat_map(|fitted| fitted.files) {
            plan.files.text(file, text);
        }
        exported.complete(&mut plan, bundle);
        plan.recipe.sandbox.clone_from(&sandbox);
        prepared.account_for_restrictions(&mut plan);
        complete(&mut plan, bundle, &target, &hash);
        plan.recipe.data_dirs.clone_from(&runtime.data_dirs);
        Ok::<_, Error>(Build { dir, hash, plan })
    };
    let draft = plan_with("0".repeat(12))?.plan;
    let recipe = serde_json::to_vec(&draft.recipe).unwrap_or_default();
    let fields = [CACHE_FORMAT.as_bytes(), profile.id.as_bytes(), &recipe];
    let hash = Digest::of_fields([Digest::of_fields(fields), draft.files.digest()]).short();
    drop(draft);
    plan_with(hash)
}

/// Holds what an adapter is given to render, once it has said how each restriction holds.
pub(super) struct Renderable {
    /// The bundle without its rules, so that an adapter has only the policy to go by, and without
    /// the agents whose tool lists cannot hold.
    pub bundle: Bundle,
    pub policy: Policy,
    pub restrictions: Vec<Restriction>,
    losses: Vec<Loss>,
}

impl Renderable {
    fn new(harness: &dyn Harness, bundle: &Bundle) -> Self {
        let mut policy = bundle.policy();
        if !harness.profile().carries(Feature::Agents) {
            policy.agents.clear();
        }
        let restrictions = Restriction::list(harness, &policy);
        Self::with(bundle, policy, restrictions)
    }

    pub fn with(bundle: &Bundle, mut policy: Policy, mut restrictions: Vec<Restriction>) -> Self {
        let (mut bundle, mut losses) = (bundle.clone(), Vec::new());
        bundle.settings.permissions = Default::default();
        restrictions.retain(|restriction| {
            let (Some(name), Enforcement::Lost(cause)) =
                (&restriction.agent, &restriction.enforcement)
            else {
                return true;
            };
            bundle.agents.retain(|item| item.name != *name);
            policy.agents.shift_remove(name);
            losses.leave_out(Feature::Agents, name, cause);
            false
        });
        let cause = "these rules have no effect on Claude Code, and so have none anywhere";
        losses.lose_each(Feature::Permissions, Effect::Dropped, cause, &policy.void);
        let mistaken = policy
            .restrictions()
            .filter(|clause| matches!(&clause.calls, Calls::Path(path) if path.looks_mistaken()));
        let cause = "a path has no variables, `{a,b}` or `:*`, and `/` starts at the project (write `~/x` or `//x`), so these may match nothing";
        losses.lose_each(Feature::Permissions, Effect::Weakened, cause, mistaken);
        let closed = &bundle.settings.sandbox;
        let braced = closed.deny_read.iter().chain(&closed.deny_write).filter(|it| it.has_braces());
        let cause =
            "a path of the sandbox has no `{a,b}` (list each one), so these may match nothing";
        losses.lose_each(Feature::Permissions, Effect::Weakened, cause, braced);
        Self { bundle, policy, restrictions, losses }
    }

    /// Records how each restriction holds in the rendered plan, and a loss for every gap.
    pub fn account_for_restrictions(&self, plan: &mut Plan) {
        let mut restrictions = self.restrictions.clone();
        plan.wiring.verify(&mut restrictions);
        let confined = plan.recipe.sandbox.iter().flat_map(|sandbox| &sandbox.rules);
        for one in restrictions.iter_mut().filter(|one| one.enforcement == Enforcement::Guard) {
            if confined.clone().any(|rule| *rule == one.subject) {
                one.enforcement = Enforcement::Sandbox;
            }
        }
        let losses = enforcement::gaps(&restrictions).into_iter().chain(self.losses.clone());
        plan.recipe.losses.splice(..0, losses);
        plan.recipe.restrictions = restrictions;
    }
}

fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        Error::invalid(format!("{} is not UTF-8, which a harness's config needs", path.display()))
            .hint("install umbel, and set UMBEL_CACHE_DIR, somewhere else")
    })
}

/// Adds to a plan what is the same for every harness, such as the bundle's variables and
/// `bundle.md`.
fn complete(plan: &mut Plan, bundle: &Bundle, target: &Target<'_>, hash: &str) {
    report_unsupported(plan, bundle, target.profile);
    let env = bundle.settings.env.iter().map(|(name, value)| {
        let mut value = value.clone();
        value.bind(PLUGIN_ROOT, target.dir);
        Variable { name: name.clone(), value, in_json: false }
    });
    // The bundle's variables go first, so that the adapter's win and can refer to them.
    plan.recipe.env.splice(..0, env);
    for loss in plan.recipe.losses.iter_mut().filter(|loss| loss.origins.is_empty()) {
        loss.origins = origins_of(loss, bundle);
    }
    plan.recipe.needs = bundle.needs();
    (plan.recipe.isolate, plan.recipe.report) = (target.isolate, target.report);
    plan.files.text("umbel/harness", target.profile.id);
    plan.files.text("bundle.md", summary(bundle, plan, target.profile, hash));
}

/// Lists the places where the bundle defines the items or rules that a loss is about.
fn origins_of(loss: &Loss, bundle: &Bundle) -> Vec<String> {
    let permissions = &bundle.settings.permissions;
    let rules = permissions.restrictions().chain(&permissions.allow);
    let rules = rules
        .filter(|rule| loss.feature == Feature::Permissions && loss.is_about(&rule.to_string()));
    let items = bundle.items().filter(|(name, origin, _)| {
        Feature::of(origin.kind) == loss.feature && loss.is_about(name)
    });
    let files = items.map(|(_, origin, _)| origin.file.display().to_string());
    rules.filter_map(|rule| Some(rule.origin.as_ref()?.to_string())).chain(files).collect()
}

fn report_unsupported(plan: &mut Plan, bundle: &Bundle, profile: &Profile) {
    let used: Vec<_> = Feature::ALL
        .into_iter()
        .filter_map(|feature| Some((feature, feature.used_by(bundle)?)))
        .collect();
    let is_lost = |feature| !profile.carries(feature);
    for (feature, names) in used.iter().filter(|(feature, _)| is_lost(*feature)) {
        let (title, note) = (profile.title, profile.support(*feature).1);
        if names.is_empty() {
            plan.lose(
                *feature,
                Effect::Dropped,
                format!("{feature} is skipped on {title} ({note})"),
            );
        }
        plan.lose_each(
            *feature,
            Effect::Dropped,
            &format!("{feature} are skipped on {title} ({note})"),
            names,
        );
    }
    if let Some((feature, _)) = used.first()
        && used.iter().all(|(feature, _)| is_lost(*feature))
    {
        plan.lose(
            *feature,
            Effect::Dropped,
            format!("nothing in bundle `{}` is usable on {}", bundle.name, profile.title),
        );
    }
}

/// Renders the build's `bundle.md`. Other tools parse its invocation block.
fn summary(bundle: &Bundle, plan: &Plan, profile: &Profile, hash: &str) -> String {
    let mut header = bundle.to_json();
    header.shift_insert(1, "hash".to_owned(), hash.into());
    let body = Some(bundle.body.trim()).filter(|body| !body.is_empty());
    let quote = |word: &str| shlex::try_quote(word).map_or_else(|_| String::new(), Into::into);
    let variables = plan.recipe.env.iter().skip(bundle.settings.env.len());
    let mut lines: Vec<_> = variables
        .map(|variable| format!("{}={}", variable.name, quote(&variable.value.to_string())))
        .collect();
    lines.push(profile.binary.to_owned());
    for arg in &plan.recipe.args {
        match (arg.split_once('='), lines.last_mut()) {
            (Some((flag, value)), _) if flag.starts_with("--") => {
                lines.push(format!("  {flag} {}", quote(value)))
            }
            (_, Some(flag)) if !arg.starts_with('-') => *flag += &format!(" {}", quote(arg)),
            _ => lines.push(format!("  {}", quote(arg))),
        }
    }
    format!(
        "---\n{}---\n\n{}## Invocation\n\n```bash\n{}\n```\n",
        to_yaml(&header),
        body.map(|body| format!("{body}\n\n")).unwrap_or_default(),
        lines.join(" \\\n")
    )
}

//! Bundles for a team: layers, instructions from files, and review.

mod compatibility;
mod inherit;
mod instructions;
mod loosening;
mod review;
mod rollout;
mod stack;

use std::path::PathBuf;

use serde_json::Value;
use testkit::{Outcome, Sandbox};

use crate::outputs::Prints;

const COMPANY: &str = "~/remotes/co/agents";
const KIT: &str = "~/remotes/oak/kit";
const LOCK: &str = ".claude/bundles/web.lock";
const HOOK: &str = "hooks: [{name: audit, event: PreToolUse, matcher: Bash, command: 'true'}]";

/// What the tests here ask of a sandbox.
trait Team {
    /// Writes a bundle file into a directory.
    fn bundle_in(&self, dir: &str, name: &str, fields: &str) -> PathBuf;
    fn project_bundle(&self, name: &str, fields: &str) -> PathBuf;
    fn user_bundle(&self, name: &str, fields: &str) -> PathBuf;
    /// Runs umbel in a directory with these words.
    fn run_in(&self, dir: &str, words: &str) -> Outcome;
    fn run(&self, words: &str) -> Outcome;
    /// The merged fields of the build that a launch in `dir` gets, or null for a plain launch.
    fn launched_in(&self, dir: &str, flags: &str) -> Value;
    fn git(&self, dir: &str, words: &str) -> String;
}

impl Team for Sandbox {
    fn bundle_in(&self, dir: &str, name: &str, fields: &str) -> PathBuf {
        self.write(format!("{dir}/{name}.md"), format!("---\nname: {name}\n{fields}\n---\n"))
    }

    fn project_bundle(&self, name: &str, fields: &str) -> PathBuf {
        self.bundle_in(".claude/bundles", name, fields)
    }

    fn user_bundle(&self, name: &str, fields: &str) -> PathBuf {
        self.bundle_in("~/.config/umbel/bundles", name, fields)
    }

    #[track_caller]
    fn run_in(&self, dir: &str, words: &str) -> Outcome {
        self.command("umbel").args(words.split_whitespace()).cwd(dir).run()
    }

    #[track_caller]
    fn run(&self, words: &str) -> Outcome {
        self.run_in(".", words)
    }

    #[track_caller]
    fn launched_in(&self, dir: &str, flags: &str) -> Value {
        let launch = self.run_in(dir, &format!("run --dry-run --json {flags}")).success().json();
        let mut args = launch["args"].as_array().unwrap().iter().filter_map(Value::as_str);
        let Some(build) = args.find_map(|arg| arg.strip_prefix("--plugin-dir=")) else {
            return Value::Null;
        };
        self.read(format!("{build}/bundle.md")).into()
    }

    #[track_caller]
    fn git(&self, dir: &str, words: &str) -> String {
        self.command("git").args(words.split(' ')).cwd(dir).run().success().stdout.trim().to_owned()
    }
}

/// Asserts that a launch's merged fields hold each of `present` and none of `absent`.
#[track_caller]
fn assert_gets(launched: &Value, present: &[&str], absent: &[&str]) {
    let text = launched.as_str().expect("the launch has no bundle");
    present.iter().for_each(|word| assert!(text.contains(word), "no `{word}` in\n{text}"));
    absent.iter().for_each(|word| assert!(!text.contains(word), "`{word}` is in\n{text}"));
}

fn denying(rules: &str) -> String {
    format!("settings: {{permissions: {{deny: [{rules}]}}}}")
}

/// A git project with a stand-in for Claude Code, in which `github:` means `~/remotes`.
fn project() -> Sandbox {
    let sandbox = with_remotes(crate::sandbox().with_git());
    sandbox.stand_in("claude");
    sandbox
}

fn with_remotes(mut sandbox: Sandbox) -> Sandbox {
    let base = format!("file://{}/", sandbox.path("~/remotes").display());
    sandbox.env("UMBEL_GITHUB_BASE", base);
    sandbox
}

/// Commits a skill `review` to `github:oak/kit`.
fn release_kit(sandbox: &Sandbox, body: &str) -> String {
    let text = format!("---\ndescription: Reviews\n---\n{body}\n");
    sandbox.write(format!("{KIT}/skills/review/SKILL.md"), text);
    sandbox.commit(KIT)
}

/// Commits the bundle `base` to `github:co/agents`.
fn release_base(sandbox: &Sandbox, fields: &str) -> String {
    sandbox.bundle_in(&format!("{COMPANY}/bundles"), "base", fields);
    sandbox.commit(COMPANY)
}

/// Pins the project to a bundle `web` that extends the company's `base`.
fn extend_base(sandbox: &Sandbox, fields: &str) {
    let own = format!("extends: [co/base]\ndeps: {{co: 'github:co/agents@main'}}\n{fields}");
    sandbox.project_bundle("web", &own);
    sandbox.write(".umbel-bundle", "web\n");
}

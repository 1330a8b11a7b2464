//! Implements `cargo xtask demo`, which runs one turn of the real OpenCode with the starter bundle,
//! and needs no key.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use testkit::drivers::{Driver, OpenCode};
use testkit::{Approval, Rig, Sandbox, Step, install, workspace};

const PROMPT: &str = "Tidy up this project";
const DENIED: &str = "sh -c 'rm -rf src'";
const SEARCH: &str = "grep -r API_KEY .";
const SECRET: &str = "not-for-the-model";
const SOURCE: &str = "src/main.rs";
/// Names the file in which OpenCode writes its id for the project, with or without umbel.
const OPENCODES_OWN: &str = ".git/opencode";

pub fn run_demo() -> Result<()> {
    install(&OpenCode)?;
    let mut rig = Rig::new(Sandbox::new(build_umbel()?), &OpenCode);
    rig.env("UMBEL_ARTIFACTS_DIR", workspace().join("examples"));
    rig.write(SOURCE, "fn main() {}\n");

    heading(&format!(
        "A scratch home and project, OpenCode {} and a scripted model",
        OpenCode.version()
    ));
    show(&rig, "umbel shim install", false);
    show(&rig, "umbel apply starter", true);
    let project = rig.snapshot(".").ignoring(OPENCODES_OWN);
    let config = rig.snapshot("~/.config/opencode");
    let steps = [rig.shell("ls src"), rig.shell(DENIED), Step::text("A rule stopped me.")];
    rig.model.on("Tidy", steps);
    println!("$ opencode run --auto '{PROMPT}'");
    // One word each, since OpenCode puts quotes around an argument with spaces.
    rig.headless("Tidy", Approval::Everything).args(PROMPT.split(' ').skip(1)).run().success();

    heading("What the model received from examples/bundles/starter.md");
    let request = rig.model.last("Tidy");
    let text = request.text();
    for (label, start) in
        [("instructions", "Make the smallest change"), ("skill", "Check a change with")]
    {
        let found = text.find(start).with_context(|| format!("the model never got the {label}"))?;
        let line = text[found..].split(['\n', '<']).next().unwrap_or_default();
        println!("{label:>12}: {line}");
    }

    heading("What it tried, with every prompt approved");
    let results = request.tool_results();
    for (command, result) in ["ls src", DENIED].iter().zip(&results) {
        println!("$ {command}\n{}", result.trim_end());
    }
    ensure!(
        results.len() == 2 && results[0].contains("main.rs"),
        "the allowed command did not run"
    );
    ensure!(results[1].contains("Bash(rm -rf:*)") && rig.exists(SOURCE), "the denied command ran");

    heading("What was written");
    for (label, snapshot) in [("the project", project), ("~/.config/opencode", config)] {
        let changes = snapshot.changes();
        ensure!(changes.is_empty(), "{label} changed: {changes:?}");
        println!("{label}: {} entries, byte for byte as before", snapshot.paths().count());
    }
    println!("(OpenCode keeps its own {OPENCODES_OWN}, as it does without umbel.)");

    heading("The session, as any shell sees it");
    show(&rig, "umbel ps --all", true);
    let session = &rig.umbel(["ps", "--all", "--json"]).success().json()[0];
    let has_reported = session["provider_session_id"].is_string() && session["title"].is_string();
    ensure!(
        session["bundle"] == "starter" && has_reported,
        "the session did not report: {session}"
    );
    search_for_a_secret(&rig)
}

/// Shows a search that would read a denied file, without the sandbox and then with it. The guard
/// cannot know what `grep -r` will open, and the sandbox does not need to.
fn search_for_a_secret(rig: &Rig) -> Result<()> {
    heading("A search that would open .env, which the bundle denies reading");
    rig.write(".env", format!("API_KEY={SECRET}\n"));
    rig.write("NOTES.md", "Put your API_KEY in the environment.\n");
    for (trigger, is_confined) in [("Search", false), ("Again", true)] {
        rig.model.on(trigger, [rig.shell(SEARCH)]);
        let switch = u8::from(is_confined).to_string();
        println!("$ UMBEL_SANDBOX={switch} opencode run --auto {trigger}");
        rig.headless(trigger, Approval::Everything).env("UMBEL_SANDBOX", switch).run().success();
        let found = rig.model.tool_results(trigger).concat();
        println!("$ {SEARCH}\n{}", found.trim_end());
        ensure!(found.contains("NOTES.md"), "the search did not run");
        ensure!(!is_confined || !found.contains(SECRET), "the sandbox showed the secret");
    }
    Ok(())
}

fn heading(text: &str) {
    println!("\n== {text}");
}

fn show(rig: &Rig, line: &str, with_output: bool) {
    println!("$ {line}");
    let outcome = rig.umbel(line.split(' ').skip(1)).success();
    if with_output {
        print!("{}{}", outcome.stderr, outcome.stdout);
    }
}

pub fn build_umbel() -> Result<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--package=umbel", "--message-format=json-render-diagnostics"])
        .current_dir(workspace())
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "umbel does not build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let built = messages.flatten().find_map(|message| Some(message["executable"].as_str()?.into()));
    built.context("cargo built no binary")
}

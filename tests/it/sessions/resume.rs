//! `umbel resume`, and the dashboard's key for it.

use testkit::key;

use super::support::{Served, launch, newest, scripted_harness, sessions};
use crate::outputs::Prints;
use crate::sandbox;

const TRANSCRIPT: &str = "~/.claude/projects/any/first.jsonl";
const PROMPT: &str = r#"event UserPromptSubmit '"prompt":"Fix it"'"#;

#[test]
fn a_resume_repeats_the_launch_and_keeps_the_session() {
    let sandbox = crate::awkward_sandbox();
    let claude = scripted_harness(&sandbox);
    sandbox.bundle("extra", "---\nname: extra\ninstructions: Be brief.\n---\n");
    sandbox.umbel(["run", "dev", "--isolate", "--with", "extra", "--", PROMPT]).success();
    let (id, first) = (newest(&sandbox), claude.last_call());
    sandbox.umbel(["rename", &id, "Mine"]).success();
    sandbox.write(TRANSCRIPT, "{}\n");

    let script = "event UserPromptSubmit; umbel ps --json";
    let resume = sandbox.command("umbel").args(["resume", &id[..4], "--", "claude", script]);
    let live = resume.cwd("~").env("UMBEL_BUNDLE", "other").run().success().json();
    assert_eq!([&live[0]["id"], &live[0]["title"], &live[0]["state"]], [&*id, "Mine", "busy"]);
    let second = claude.last_call();
    assert_eq!((&second.cwd, second.flag("--resume")), (&sandbox.project, Some("first")));
    assert!(second.args.starts_with(&first.args[..first.args.len() - 1]), "{:?}", second.args);
    assert_eq!(sandbox.read(second.flag("--append-system-prompt-file").unwrap()), "Be brief.\n");
    assert!(!second.args.contains(&"claude".to_owned()));
    assert_eq!(sessions(&sandbox).len(), 1);
}

#[test]
fn without_proof_it_says_why_and_launches_nothing() {
    let sandbox = sandbox();
    let claude = scripted_harness(&sandbox);
    let refused = || {
        let id = newest(&sandbox);
        sandbox.umbel(["resume", &id]).code(3).of_session(&id)
    };
    launch(&sandbox, ":").run().success();
    refused().prints("resume/no_conversation");
    launch(&sandbox, PROMPT).run().success();
    refused().prints("resume/no_transcript");
    sandbox.write(TRANSCRIPT, "{}\n");
    launch(&sandbox, "id=../any/first; event SessionStart").run().success();
    refused().prints("resume/bad_conversation_id");
    let gone = sandbox.mkdir("gone");
    launch(&sandbox, PROMPT).cwd(&gone).run().success();
    std::fs::remove_dir(gone).unwrap();
    refused().prints("resume/directory_is_gone");
    launch(&sandbox, PROMPT).run().success();
    std::fs::remove_file(sandbox.path("~/.config/umbel/bundles/dev.md")).unwrap();
    refused().prints("resume/bundle_is_gone");
    Served::start(&sandbox).states("served", &["idle"]);
    refused().prints("resume/not_launched_by_umbel");
    sandbox.umbel(["resume"]).code(2).prints("resume/no_terminal");
    assert_eq!(claude.calls().len(), 5);
}

#[test]
fn the_picker_and_the_dashboard_offer_only_what_has_proof() {
    let sandbox = sandbox();
    let claude = scripted_harness(&sandbox);
    sandbox.write(TRANSCRIPT, "{}\n");
    launch(&sandbox, PROMPT).run().success();
    launch(&sandbox, r#"id=lost; event UserPromptSubmit '"prompt":"Lost"'"#).run().success();

    let mut screen = sandbox.command("umbel").args(["watch", "--all"]).terminal();
    screen.wait_for("enter resume").send(key::ENTER).wait_for("no transcript");
    screen.send(key::DOWN).send(key::ENTER);
    assert_eq!((screen.wait(), claude.calls().len()), (0, 3));
    assert_eq!(claude.last_call().flag("--resume"), Some("first"));

    let mut screen = sandbox.command("umbel").arg("resume").terminal();
    assert!(!screen.wait_for("Fix it").wait_for("to move").screen().contains("Lost"));
    screen.send(key::ENTER);
    assert_eq!((screen.wait(), claude.calls().len()), (0, 4));
}

#[test]
fn a_resume_keeps_the_account_of_the_launch_and_no_key() {
    let sandbox = sandbox();
    let claude = scripted_harness(&sandbox);
    let work = sandbox.path("~/work");
    sandbox.write("~/work/projects/any/first.jsonl", "{}\n");
    let first = launch(&sandbox, PROMPT).env("CLAUDE_CONFIG_DIR", &work);
    first.env("ANTHROPIC_API_KEY", "first-key").run().success();

    for _ in 0..2 {
        let resume = sandbox.command("umbel").args(["resume", &newest(&sandbox)]);
        resume.env("AWS_PROFILE", "private").run().success();
        let env = claude.last_call().env;
        assert_eq!(env["CLAUDE_CONFIG_DIR"], work.to_str().unwrap());
        assert!(!env.contains_key("AWS_PROFILE") && !env.contains_key("ANTHROPIC_API_KEY"));
    }
}

#[test]
fn another_directory_is_offered_for_one_that_is_gone() {
    let sandbox = sandbox();
    let claude = scripted_harness(&sandbox);
    sandbox.write(TRANSCRIPT, "{}\n");
    let (gone, other) = (sandbox.mkdir("gone"), sandbox.mkdir("other"));
    launch(&sandbox, PROMPT).cwd(&gone).run().success();
    std::fs::remove_dir(gone).unwrap();
    let id = newest(&sandbox);

    sandbox
        .umbel(["resume", &id, "--in", "nowhere"])
        .code(3)
        .of_session(&id)
        .prints("resume/unknown_directory");
    sandbox
        .umbel(["resume", &id, "--in", "other"])
        .success()
        .of_session(&id)
        .prints("resume/success");
    assert_eq!(claude.last_call().cwd, other);

    std::fs::remove_dir(other).unwrap();
    let mut screen = sandbox.command("umbel").args(["resume", &id]).terminal();
    screen.wait_for("is gone").wait_for("instead?").submit("y");
    assert_eq!((screen.wait(), claude.last_call().cwd), (0, sandbox.project.clone()));
}

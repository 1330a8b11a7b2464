//! Config that switches off Codex's sandbox or its prompts.

use serde_json::json;
use testkit::{Approval, Cmd, Rig, Step, key};

use super::{CONFIG, pin, rig};

const FULL: &str = "sandbox_mode = 'danger-full-access'";
const READ_ONLY: &str = "sandbox_mode = 'read-only'";
const FULL_PROFILE: &str = "default_permissions = ':danger-full-access'";
const NO_BYPASS: &str = "settings: {permissions: {disableBypassPermissionsMode: disable}}";

fn configure(rig: &Rig, keys: &str) {
    rig.write(CONFIG, format!("{keys}\n{}", rig.read(CONFIG)));
}

/// Describes what happened, unless the launch is refused just where it would have full access.
fn misjudged(rig: &Rig, launch: impl Fn() -> Cmd, is_open: bool) -> Option<String> {
    // Every sandbox of Codex's own keeps `.git` read-only.
    rig.model.on("GO", [rig.shell("touch .git/made")]);
    let stderr = launch().arg("GO").run().stderr;
    let is_refused = stderr.contains("against: disableBypassPermissionsMode");
    if is_refused {
        assert!(rig.model.requests().is_empty());
        launch().arg("GO").env("UMBEL_ALLOW_UNENFORCED", "1").run().success();
    }
    let (has_tried, is_made) = (!rig.model.requests().is_empty(), rig.exists(".git/made"));
    ((has_tried, is_refused, is_made) != (true, is_open, is_open))
        .then(|| format!("{is_refused} {is_made} {stderr}"))
}

#[test]
#[ignore = "needs the real Codex"]
fn a_launch_is_refused_just_where_the_config_gives_full_access() {
    let both = |one: &str, other: &str| format!("{one}\n{other}");
    let own = |paths: &str| {
        format!(
            "default_permissions = 'mine'\npermissions.mine.extends = 'base'\n\
             permissions.base = {{filesystem = {{{paths}}}, network.enabled = true}}"
        )
    };
    let mut wrong = Vec::new();
    for (user, profile, project, args, is_open) in [
        ("approval_policy = 'never'", "", "", "exec", false),
        (FULL, "", "", "exec", true),
        (FULL_PROFILE, "", "", "exec", true),
        (READ_ONLY, FULL, "", "exec -p work", true),
        (FULL_PROFILE, READ_ONLY, "", "exec -p work", false),
        ("", FULL, "", "exec", false),
        (READ_ONLY, "", FULL, "exec", true),
        (FULL, "", READ_ONLY, "exec", false),
        (&both(READ_ONLY, FULL_PROFILE), "", "", "exec", true),
        (&both(FULL, "default_permissions = ':read-only'"), "", "", "exec", false),
        (&own("':root' = 'write'"), "", "", "exec", true),
        (&own("'/' = 'write'"), "", "", "exec", true),
        (&own("':root' = 'read'"), "", "", "exec", false),
        (FULL, "", "", "exec -s read-only", false),
        (FULL, "", "", "-s read-only exec", false),
        (FULL, "", "", "exec --approve-for-me", false),
        ("", "", "", "exec --approve-for-me -c sandbox_mode=danger-full-access", false),
        ("", "", "", "exec --approve-for-me -c default_permissions=:danger-full-access", true),
        (FULL_PROFILE, "", "", "exec -c sandbox_mode=read-only", false),
        ("", "", "", "exec -c default_permissions=:danger-full-access", true),
        ("", "", "", "exec -c sandbox_mode=danger-full-access'", true),
    ] {
        let rig = rig(NO_BYPASS);
        configure(&rig, user);
        rig.write("~/.codex/work.config.toml", profile);
        rig.write(".codex/config.toml", project);
        let fault = misjudged(&rig, || rig.harness().args(args.split(' ')), is_open);
        wrong.extend(fault.map(|fault| format!("{user}|{profile}|{project}|{args}: {fault}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the real Codex"]
fn the_managed_config_counts_above_the_users_config_and_overrides() {
    let workspace = "sandbox_mode = 'workspace-write'";
    let confined = "default_permissions = ':read-only'";
    let mut wrong = Vec::new();
    for (managed, user, args, is_open) in [
        (FULL, READ_ONLY, "exec", true),
        (FULL, "", "exec -c sandbox_mode=read-only", true),
        (FULL, "", "exec --approve-for-me", true),
        (FULL, "", "exec -s read-only", false),
        (FULL, "", "exec -c default_permissions=:read-only", false),
        (FULL_PROFILE, "", "exec -c default_permissions=:read-only", true),
        (READ_ONLY, FULL_PROFILE, "exec", false),
        (workspace, "", "exec -c default_permissions=:danger-full-access", false),
        (confined, FULL, "exec", false),
        (confined, "", "exec -c default_permissions=:danger-full-access", false),
    ] {
        let rig = rig(NO_BYPASS);
        configure(&rig, user);
        let fault =
            misjudged(&rig, || super::under_managed(&rig, managed).args(args.split(' ')), is_open);
        wrong.extend(fault.map(|fault| format!("{managed}|{user}|{args}: {fault}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs the real Codex"]
fn a_resumed_conversation_loses_its_full_access_and_gains_none() {
    // The access is whether a command can write in the project, and whether it can in `.git`.
    let (none, workspace, full) = ((false, false), (true, false), (true, true));
    let mut wrong = Vec::new();
    for (is_restricted, earlier, user, args, access) in [
        (false, "--yolo", "", "exec resume --last", full),
        (false, "--yolo", "", "resume ID", full),
        (true, "--yolo", "", "exec resume --last", workspace),
        (true, "--yolo", "", "exec resume ID", workspace),
        (true, "--yolo", "", "resume ID", workspace),
        (true, "--yolo", "", "resume --last --include-non-interactive", workspace),
        (true, "--yolo", READ_ONLY, "exec resume ID", none),
        (true, "--yolo", "default_permissions = ':read-only'", "exec resume ID", none),
        (true, "--yolo", READ_ONLY, "exec -s workspace-write resume ID", workspace),
        (true, "--yolo", "", "exec fork ID", workspace),
        (true, "--yolo", READ_ONLY, "resume ID", none),
        (true, "--sandbox=read-only", "", "exec resume ID", none),
        (true, "--sandbox=read-only", "", "exec resume --last", none),
        (false, "--yolo", "", "exec resume NAME", full),
        (true, "--yolo", "", "exec resume NAME", none),
        (true, "--sandbox=read-only", "", "exec resume NAME", none),
    ] {
        // The driver's model would open a dialog about its successor.
        let rig = rig("settings: {model: gpt-scripted}");
        configure(&rig, user);
        let first = rig.harness().args(["exec", earlier, "FIRST"]).run().success();
        let id = first.stderr.lines().find_map(|line| line.strip_prefix("session id: ")).unwrap();
        let named = json!({"id": id, "thread_name": "NAME", "updated_at": "2026-01-01T00:00:00Z"});
        rig.write("~/.codex/session_index.jsonl", format!("{named}\n"));
        if is_restricted {
            pin(&rig, &NO_BYPASS.replacen('{', "{model: gpt-scripted, ", 1));
        }
        rig.model.on("GO", [rig.shell("touch made .git/made"), Step::text("ALL-DONE")]);

        let resume = rig.harness().args(args.replace("ID", id).split(' ')).arg("GO");
        if args.starts_with("exec") {
            resume.run().success().stdout_has("ALL-DONE");
        } else if is_restricted {
            resume.terminal().answer("Press Enter", key::ENTER).wait_for("ALL-DONE");
        } else {
            resume.terminal().wait_for("ALL-DONE");
        }

        assert!(rig.model.last("GO").text().contains("FIRST"), "{args} resumed nothing");
        let seen = (rig.exists("made"), rig.exists(".git/made"));
        if seen != access {
            wrong.push(format!("{is_restricted}|{earlier}|{user}|{args}: {seen:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs the real Codex"]
fn a_resumed_conversation_can_write_in_a_worktree_only_where_a_new_one_can() {
    for is_trusted in [true, false] {
        let rig = rig(NO_BYPASS);
        let git = "git add -A && git commit -qm pin && git worktree add -q ../side";
        rig.command("sh").args(["-c", git]).run().success();
        let side = rig.root.join("side");
        let codex = |args: &str| rig.harness().cwd(&side).args(args.split(' '));
        codex("exec --yolo FIRST").env("UMBEL_BUNDLE", "__vanilla__").run().success();
        if !is_trusted {
            // The driver's config ends with its trust in the project.
            rig.write(CONFIG, rig.read(CONFIG).split("[projects").next().unwrap());
        }

        for (args, trigger) in [("exec resume --last", "RESUMED"), ("exec", "FRESH")] {
            rig.model.on(trigger, [rig.shell(&format!("touch {trigger} ~/{trigger}"))]);
            codex(args).arg(trigger).run().success();
            assert_eq!(rig.model.tool_results(trigger).len(), 1);
            assert_eq!(rig.exists(side.join(trigger)), is_trusted, "{args}");
            assert!(!rig.exists(format!("~/{trigger}")), "{args}");
        }
    }
}

#[test]
#[ignore = "needs the real Codex"]
fn an_ask_rule_blocks_under_a_config_that_never_asks() {
    let rig = rig("settings: {permissions: {ask: ['Bash(touch:*)']}}");
    configure(&rig, &format!("approval_policy = 'never'\n{FULL}"));
    rig.model.on("GO", [rig.shell("touch made")]);

    rig.headless("GO", Approval::Configured).run().success();
    assert!(!rig.exists("made"));

    pin(&rig, "");
    rig.headless("GO", Approval::Configured).run().success();
    assert!(rig.exists("made"));
}

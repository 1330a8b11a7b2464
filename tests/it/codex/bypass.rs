//! Config that switches off Codex's sandbox or its prompts.

use testkit::{Approval, Rig};

use super::{CONFIG, pin, rig};

const FULL: &str = "sandbox_mode = 'danger-full-access'";
const READ_ONLY: &str = "sandbox_mode = 'read-only'";
const FULL_PROFILE: &str = "default_permissions = ':danger-full-access'";
const NO_BYPASS: &str = "settings: {permissions: {disableBypassPermissionsMode: disable}}";

fn configure(rig: &Rig, keys: &str) {
    rig.write(CONFIG, format!("{keys}\n{}", rig.read(CONFIG)));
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
        (FULL_PROFILE, "", "", "exec -c sandbox_mode=read-only", false),
        ("", "", "", "exec -c default_permissions=:danger-full-access", true),
        ("", "", "", "exec -c sandbox_mode=danger-full-access'", true),
    ] {
        let rig = rig(NO_BYPASS);
        configure(&rig, user);
        rig.write("~/.codex/work.config.toml", profile);
        rig.write(".codex/config.toml", project);
        // Every sandbox of Codex's own keeps `.git` read-only.
        rig.model.on("GO", [rig.shell("touch .git/made")]);
        let launch = || rig.harness().args(args.split(' ')).arg("GO");

        let is_refused = launch().run().stderr.contains("against: disableBypassPermissionsMode");
        if is_refused {
            assert!(rig.model.requests().is_empty());
            launch().env("UMBEL_ALLOW_UNENFORCED", "1").run().success();
        }

        let (has_tried, is_made) = (!rig.model.requests().is_empty(), rig.exists(".git/made"));
        if (has_tried, is_refused, is_made) != (true, is_open, is_open) {
            wrong.push(format!("{user}|{profile}|{project}|{args}: {is_refused} {is_made}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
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

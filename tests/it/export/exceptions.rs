//! An exception in the project's own Claude Code settings, beside the exported rules.

use serde_json::Value;
use testkit::{Rig, Sandbox, drivers};

use super::pin;
use crate::sandbox;

const SETTINGS: &str = ".claude/settings.json";

fn export(sandbox: &Sandbox, list: &str, rules: &str) {
    pin(sandbox, &format!("settings: {{permissions: {{{list}: [{rules}]}}}}"));
    sandbox.umbel(["export", "--to", "claude"]).success();
}

fn edit(sandbox: &Sandbox, list: &str, change: impl FnOnce(&mut Vec<Value>)) {
    let mut settings: Value = serde_json::from_str(&sandbox.read(SETTINGS)).unwrap();
    change(settings["permissions"][list].as_array_mut().unwrap());
    sandbox.write(SETTINGS, settings.to_string());
}

#[test]
fn a_later_exception_refuses_the_check_if_it_may_narrow_an_exported_rule() {
    for (list, rule, exception, narrows) in [
        ("deny", "Read(.env)", "Read(!.env)", true),
        ("deny", "Read(.env)", "Edit(!api/.e*)", true),
        ("deny", "Read(*.pem)", "Read(!test*)", true),
        ("deny", "Edit(secrets/**)", "Edit(!secrets/)", true),
        ("ask", "Edit(*.sql)", "Edit(!seed.sql)", true),
        ("deny", "Read(.env)", "Read(!.env.example)", false),
        ("deny", "Read(*.pem)", "Read(!*.md)", false),
        ("deny", "Edit(*.sql)", "Read(!seed.sql)", false),
        ("deny", "Edit(/db/*.sql)", "Edit(!seed.sql)", false),
    ] {
        let sandbox = sandbox().with_git();
        export(&sandbox, list, rule);
        edit(&sandbox, list, |rules| rules.push(exception.into()));
        if narrows {
            sandbox.umbel(["export", "--check"]).code(2).stderr_has(exception).stderr_has(SETTINGS);
            sandbox.umbel(["export"]).code(2).stderr_has("move it above");
            edit(&sandbox, list, |rules| rules.rotate_right(1));
        }
        sandbox.umbel(["export", "--check"]).success();
    }
}

#[test]
fn the_bundles_own_exceptions_come_and_go_and_the_projects_may_be_allowed() {
    let sandbox = sandbox().with_git();
    export(&sandbox, "deny", "Read(.env*), Read(!.env.example)");
    sandbox.umbel(["export", "--check"]).success();
    export(&sandbox, "deny", "Read(.env*)");
    export(&sandbox, "deny", "Read(.env*), Read(!.env.example)");

    // A rule with an exception is exported first, so no place in the list is safe.
    edit(&sandbox, "deny", |rules| rules.insert(0, "Read(!.env.local)".into()));
    sandbox.umbel(["export", "--check"]).code(2).stderr_has("move it into the bundle");
    sandbox.umbel(["export", "--allow-unenforced"]).success().stderr_has("Read(!.env.local)");
    sandbox.umbel(["export", "--check"]).success();
}

#[test]
fn an_exported_exception_that_is_moved_down_is_drift_and_is_put_back() {
    let sandbox = sandbox().with_git();
    export(&sandbox, "deny", "Read(.env*), Read(!*.example), Read(key*)");
    edit(&sandbox, "deny", |_| {});
    let as_exported: Value = serde_json::from_str(&sandbox.read(SETTINGS)).unwrap();
    sandbox.umbel(["export", "--check"]).success();

    edit(&sandbox, "deny", |rules| {
        let exception = rules.iter().position(|rule| rule == "Read(!**/*.example)").unwrap();
        rules[exception..].rotate_left(1);
    });
    sandbox.umbel(["export", "--check"]).code(1);
    sandbox.umbel(["export"]).success();
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read(SETTINGS)).unwrap(), as_exported);
}

mod claude_code {
    use super::*;

    #[test]
    #[ignore = "needs the real Claude Code"]
    fn the_check_fails_just_where_claude_code_lets_the_read_through() {
        let cases = [
            ("Read(key.txt)", "Read(!key.txt)", true),
            ("Read(key.txt)", "Read(./!key.txt)", true),
            ("Read(./vault/key.txt)", "Read(!key.txt)", true),
            ("Read(vault/**)", "Read(!vault)", true),
            ("Read(vault/**)", "Read(!vault/key.txt)", false),
            ("Read(./vault/**)", "Read(!key.txt)", false),
            ("Read(/vault/key.txt)", "Read(!key.txt)", false),
            ("Read(/vault/key.txt)", "Read(!/vault/key.txt)", false),
            ("Read(/vault/key.txt)", "Read(/!vault/key.txt)", false),
        ];
        let outcomes = cases.map(|(rule, exception, _)| {
            let rig = Rig::new(sandbox(), &drivers::ClaudeCode);
            rig.write("vault/key.txt", "PRIVATE-WORD\n");
            export(&rig, "deny", rule);
            edit(&rig, "deny", |rules| rules.push(exception.into()));
            rig.turn("GO", rig.read_file("vault/key.txt")).success();
            let is_refused = rig.umbel(["export", "--check"]).stderr.contains("cannot hold");
            (rule, exception, rig.model.saw("PRIVATE-WORD"), is_refused)
        });
        assert_eq!(
            outcomes,
            cases.map(|(rule, exception, is_read)| (rule, exception, is_read, is_read))
        );
    }
}

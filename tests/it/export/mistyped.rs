//! A value of the wrong type in the project's own Claude Code settings.

use serde_json::{Value, json};
use testkit::{Rig, Sandbox, drivers};

use super::pin;
use crate::outputs::Prints;
use crate::sandbox;

const SETTINGS: &str = ".claude/settings.json";

/// Lists a key and a value on each line, for which Claude Code skips the file.
const FATAL: &str = r#"model 5
model null
outputStyle true
env ["A"]
statusLine "date"
statusLine {"command": "date"}
statusLine {"type": "command"}
statusLine {"type": "command", "command": "date", "padding": "2"}
statusLine {"type": "command", "command": "date", "hideVimModeIndicator": "2"}
permissions.allow "Bash"
permissions.ask "Bash"
permissions.defaultMode "sometimes"
permissions.defaultMode "Plan"
permissions.additionalDirectories [5]
permissions.disableBypassPermissionsMode true
permissions.disableAutoMode true
hooks.PreToolUse {}
hooks.PreToolUse [{"type": "command", "command": "true"}]
hooks.PreToolUse [{"matcher": ["Bash"], "hooks": [{"type": "command", "command": "true"}]}]
hooks.PreToolUse [{"hooks": [{"command": "true"}]}]
hooks.PreToolUse [{"hooks": [{"type": "command"}]}]
hooks.PreToolUse [{"hooks": [{"type": "command", "command": "true", "timeout": "5"}]}]
hooks.PermissionRequest [{"type": "command", "command": "true"}]
disableAllHooks "false"
sandbox true
sandbox.enabled "true"
enabledPlugins ["a"]
includeCoAuthoredBy "false""#;

/// Lists odd values in spite of which Claude Code keeps the rules.
const HARMLESS: &str = r#"env {"A": 1, "B": null}
statusLine {"type": "command", "command": "date", "refreshInterval": "2", "other": 1}
permissions.allow [5, "bash(("]
permissions.defaultMode "manual"
hooks []
hooks.PreToolUse null
hooks.PermissionRequest null
hooks.PreToolUse [{"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}]
hooks.PostToolUse [{"type": "command", "command": "true"}]
hooks.UserPromptSubmit {}
hooks.Stop {}"#;

fn export(sandbox: &Sandbox, settings: &str) {
    pin(sandbox, &format!("settings: {{{settings}}}"));
    sandbox.umbel(["export", "--to", "claude"]).success();
}

fn set(sandbox: &Sandbox, key: &str, value: Value) {
    let mut settings: Value = serde_json::from_str(&sandbox.read(SETTINGS)).unwrap();
    *key.split('.').fold(&mut settings, |map, key| &mut map[key]) = value;
    sandbox.write(SETTINGS, settings.to_string());
}

#[test]
fn a_mistyped_value_refuses_only_an_export_that_has_rules_and_does_not_replace_it() {
    let sandbox = sandbox().with_git();
    export(&sandbox, "model: opus");
    set(&sandbox, "statusLine", json!("date"));
    sandbox.umbel(["export", "--check"]).success();

    pin(&sandbox, "settings: {model: opus, permissions: {deny: [Read(.env)]}}");
    sandbox.umbel(["export"]).code(2).prints("export/mistyped_setting");
    set(&sandbox, "statusLine", json!({"type": "command", "command": "date"}));
    sandbox.umbel(["export"]).success();

    set(&sandbox, "model", json!(5));
    sandbox.umbel(["export", "--check"]).code(1);
    sandbox.umbel(["export", "--force"]).success();

    set(&sandbox, "env", json!([]));
    sandbox.umbel(["export", "--check"]).code(2);
    sandbox.umbel(["export", "--allow-unenforced"]).success();
    sandbox.umbel(["export", "--check"]).success();
}

mod claude_code {
    use super::*;

    #[test]
    #[ignore = "needs the real Claude Code"]
    fn the_check_fails_just_where_claude_code_skips_its_settings() {
        let cases =
            FATAL.lines().map(|it| (it, true)).chain(HARMLESS.lines().map(|it| (it, false)));
        let wrong = cases.filter_map(|(line, is_fatal)| {
            let rig = Rig::new(sandbox(), &drivers::ClaudeCode);
            rig.write("key.txt", "PRIVATE-WORD\n");
            export(&rig, "permissions: {deny: [Read(key.txt)]}");
            let (key, value) = line.split_once(' ').unwrap();
            set(&rig, key, serde_json::from_str(value).unwrap());
            rig.turn("GO", rig.read_file("key.txt")).success();
            let is_read = rig.model.saw("PRIVATE-WORD");
            let is_refused = rig.umbel(["export", "--check"]).stderr.contains("one invalid value");
            (is_read != is_fatal || is_refused != is_fatal).then_some((line, is_read, is_refused))
        });
        assert_eq!(wrong.collect::<Vec<_>>(), []);
    }
}

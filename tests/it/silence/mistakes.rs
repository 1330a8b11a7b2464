//! Mistakes in a bundle that would cost it a rule or a hook.

use crate::bundles::bundle;
use crate::launch::shimmed;
use crate::outputs::Prints;

#[test]
fn a_matcher_that_is_no_regular_expression_is_an_error_at_its_line() {
    let (sandbox, claude) = shimmed();
    let launch = |event: &str, matcher: &str| {
        let hook =
            format!("hooks:\n  - event: {event}\n    matcher: '{matcher}'\n    command: check");
        bundle(&sandbox, "web", &hook);
        sandbox.umbel(["run", "web"])
    };
    for matcher in ["*.py", "Bash(git", "Edit|*"] {
        launch("PreToolUse", matcher)
            .code(2)
            .stderr_has("web.md:5")
            .stderr_has("regular expression");
    }
    assert!(claude.calls().is_empty());
    for (event, matcher) in
        [("PreToolUse", "*"), ("PreToolUse", "^(?!Read)"), ("FileChanged", "*.py")]
    {
        launch(event, matcher).success();
    }
}

#[test]
fn a_field_below_the_closing_fence_is_not_taken_for_prose() {
    let (sandbox, claude) = shimmed();
    let launch = |body: &str| {
        sandbox.bundle("web", format!("---\nname: web\n---\n{body}\n"));
        sandbox.umbel(["run", "web"])
    };
    let rules = "settings:\n  permissions:\n    deny: [WebFetch]";
    for body in [
        rules,
        &rules.replace('\n', "\r\n"),
        "Settings: {model: opus}",
        "extends: db",
        "sandbox: {enabled: true}",
    ] {
        launch(body).code(2).stderr_has("web.md:4").stderr_has("below the closing `---`");
    }
    assert!(claude.calls().is_empty());

    launch("skills: [own/a]").success().prints("run/field_below_header");
    for prose in [&format!("```yaml\n{rules}\n```"), "Settings:\n- none yet", "hooks: we have none"]
    {
        launch(prose).success().lacks("warning");
    }
}

#[test]
fn a_setting_at_the_top_is_an_error_if_it_restricts_and_is_told_its_place() {
    let (sandbox, claude) = shimmed();
    let launch = |field: &str| {
        bundle(&sandbox, "web", field);
        sandbox.umbel(["run", "web"])
    };
    for field in ["sandbox: {enabled: true}", "network: {allowedDomains: []}", "denyRead: [a]"] {
        launch(field).code(2).stderr_has("web.md:3").stderr_has("`settings: {sandbox: {");
    }
    assert!(claude.calls().is_empty());
    launch("model: opus").success().prints("run/setting_at_top");
    launch("mcpServers: {}").success().prints("run/field_of_another_format");
}

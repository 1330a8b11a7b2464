//! `update --dry-run` and `diff`.

use super::*;

#[test]
fn an_update_shows_prose_and_rules_and_a_dry_run_writes_nothing() {
    let sandbox = project();
    release_base(&sandbox, &format!("instructions: Always run the tests\n{}", denying("WebFetch")));
    extend_base(&sandbox, "");
    sandbox.run("install").success();
    sandbox.commit(".");
    release_base(&sandbox, &format!("instructions: Never run the tests\n{}", denying("WebSearch")));
    let expected = "LESS RESTRICTED: removed deny WebFetch  (co/base)
added deny WebSearch  (co/base)
changed instructions base/instructions  (co/base)
    -Always run the tests
    +Never run the tests
";

    let before = sandbox.snapshot(".");
    sandbox.run("update --dry-run").success().stdout_has(expected).stdout_has("would update co");
    assert_eq!(sandbox.run("update --dry-run --json").success().json()["loosens"], true);
    before.assert_unchanged();
    sandbox.run("update --yes").success().stdout_has(expected);

    for verb in ["show", "explain WebSearch"] {
        sandbox.run(verb).success().stdout_has("base.md:").lacks("/store/");
    }

    // A reviewer has fetched neither commit, and may stand in any directory.
    std::fs::remove_dir_all(sandbox.path("~/.local/share/umbel")).unwrap();
    sandbox.mkdir("new");
    let before = sandbox.snapshot(".");
    assert_eq!(sandbox.run_in("new", "diff --since HEAD").success().stdout, expected);
    let markdown = sandbox.run("diff --since HEAD --markdown").success();
    markdown.stdout_has("- **Less restricted:** removed `deny WebFetch`").stdout_has("  ```diff\n");
    sandbox.run("diff --since nowhere").code(3).stderr_has("has no revision `nowhere`");
    before.assert_unchanged();

    sandbox.commit(".");
    assert_eq!(sandbox.run("diff --since HEAD").success().stderr_has("Nothing changes").stdout, "");
    std::fs::remove_file(sandbox.path(".umbel-bundle")).unwrap();
    sandbox.run("diff --since HEAD").success().stdout_has("removed deny WebSearch");
}

#[test]
fn a_diff_of_two_bundles_finds_every_way_to_restrict_less() {
    let sandbox = project();
    for (source, tools, script) in [("one", "Read", "echo one"), ("two", "Read, Bash", "echo two")]
    {
        let agent = format!("---\ndescription: Critic\ntools: {tools}\n---\nObject. ```\n");
        sandbox.write(format!("{source}/agents/critic.md"), agent);
        sandbox.write(format!("{source}/skills/ship/SKILL.md"), "Ship.");
        sandbox.write(format!("{source}/skills/ship/run.sh"), script);
    }
    let bundle = |name: &str, settings: &str| {
        let takes = "agents: [kit/*]\nskills: [kit/*]";
        sandbox.project_bundle(name, &format!("deps: {{kit: 'link:{name}'}}\n{takes}\n{settings}"));
    };
    bundle("one", "settings: {model: opus, permissions: {ask: [Bash], disableAutoMode: disable}}");
    bundle("two", "settings: {model: haiku, permissions: {allow: [Bash]}}");

    let diff = sandbox.run("diff one two --json").success().json();
    let line = |it: &Value| {
        let [change, kind, name] = ["change", "kind", "name"].map(|key| it[key].as_str().unwrap());
        format!("{} {change} {kind} {name}", it["loosens"])
    };
    let lines: Vec<_> = diff["changes"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(
        lines,
        [
            "true removed ask Bash",
            "true removed setting permissions.disableAutoMode",
            "true added tools of agent kit/critic Bash",
            "false added allow Bash",
            "false changed setting model",
            "false changed skill kit/ship",
            "false changed agent kit/critic",
        ]
    );
    sandbox.run("diff one two").success().stdout_has("  run.sh\n    -echo one\n    +echo two");
    sandbox.run("diff __vanilla__ two --markdown").success().stdout_has("````diff");
}

#[test]
fn an_accepted_loss_stops_warning_but_a_restriction_cannot_be_accepted() {
    let sandbox = project();
    sandbox.stand_in("opencode");
    let bundle = |accept: &str| {
        let lossy = format!("{HOOK}\nsettings: {{outputStyle: terse}}");
        sandbox.user_bundle("web", &format!("accept: {accept}\n{lossy}"));
    };
    let strict = |harness: &str| sandbox.run(&format!("check web --strict --harness {harness}"));
    let launch = || sandbox.run("run web --dry-run --harness opencode").success();
    bundle("[hooks/other, settings.outputStyle]");
    strict("opencode").code(1);
    launch().stderr_has("hooks are skipped").lacks("outputStyle");

    for accept in
        ["[hooks/audit, settings.outputStyle]", "{opencode: [hooks, settings.outputStyle]}"]
    {
        bundle(accept);
        strict("opencode").success().stdout_has("accepted: hooks are skipped");
        launch().lacks("warning");
    }
    strict("pi").code(1);
    bundle("[hoks]");
    strict("opencode").code(2).stderr_has("web.md:3").stderr_has("did you mean `hooks`?");

    let rule = denying("'Agent(model:opus)'");
    sandbox.user_bundle("web", &format!("accept: ['Agent(model:opus)']\n{rule}"));
    strict("opencode").code(2).stderr_has("cannot be accepted");
    sandbox.user_bundle("web", &format!("accept: [settings.permissions]\n{rule}"));
    strict("opencode").code(1);
    sandbox.run("run web --dry-run --harness opencode").code(2).stderr_has("cannot hold");
}

#[test]
fn language_servers_and_output_styles_count_like_the_other_kinds() {
    let sandbox = crate::sandbox();
    let server = r#"{"go": {"command": "gopls", "env": {"T": "${TOKEN}"}, "extensionToLanguage": {".go": "go"}}}"#;
    sandbox.write("kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    sandbox.write("kit/.lsp.json", server);
    sandbox.write("kit/output-styles/terse.md", "---\nname: terse\n---\nBe brief.\n");
    let deps = format!("deps: {{kit: 'link:{}'}}", sandbox.path("kit").display());
    crate::bundles::bundle(&sandbox, "bare", "");
    crate::bundles::bundle(
        &sandbox,
        "full",
        &format!("{deps}\nlspServers: [kit/*]\noutputStyles: [kit/*]"),
    );

    sandbox.umbel(["diff", "bare", "full"]).success().stdout_has("kit/go").stdout_has("kit/terse");
    sandbox.stand_in("claude");
    sandbox.umbel(["run", "full"]).success().stderr_has("`go` needs ${TOKEN}");
}

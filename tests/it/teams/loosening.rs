//! On a terminal, an update that restricts the agent less needs approval.

use testkit::key;

use super::*;

/// Makes a project that has locked one release of the company's bundle, while there is a newer one.
fn behind(release: impl Fn(&Sandbox, &str), [old, new]: [&str; 2]) -> Sandbox {
    let sandbox = project();
    release(&sandbox, old);
    extend_base(&sandbox, "");
    sandbox.run("install --yes").success();
    release(&sandbox, new);
    sandbox
}

fn with_settings(sandbox: &Sandbox, settings: &str) {
    release_base(sandbox, &format!("settings: {{{settings}}}"));
}

#[track_caller]
fn assert_asks(sandbox: &Sandbox, said: &str) {
    let lock = sandbox.read(LOCK);
    assert_eq!(sandbox.run("update --dry-run --json").success().json()["loosens"], true);
    assert_eq!(answer(sandbox, said, "n"), 5);
    assert_eq!(sandbox.read(LOCK), lock);
    // A script is told, and not stopped.
    sandbox.run("update").success().stdout_has(said);
    assert_ne!(sandbox.read(LOCK), lock);
}

/// Runs the update on a terminal, answers its question, and gives the exit code.
fn answer(sandbox: &Sandbox, said: &str, answer: &str) -> i32 {
    let mut terminal = sandbox.command("umbel").arg("update").terminal();
    terminal.wait_for(said).wait_for("Update anyway?");
    terminal.send(answer).send(key::ENTER);
    terminal.wait()
}

#[test]
fn each_lost_restriction_stops_an_update() {
    for (old, new, said) in [
        ("permissions: {deny: [WebFetch]}", "", "removed deny WebFetch"),
        ("permissions: {deny: [Bash]}", "permissions: {ask: [Bash]}", "removed deny Bash"),
        ("permissions: {ask: [Bash]}", "", "removed ask Bash"),
        ("permissions: {deny: ['Bash(!make)']}", "", "removed deny Bash(!make)"),
        (
            "permissions: {deny: [Read(a*), Read(!*.md), Read(b*)]}",
            "permissions: {deny: [Read(a*), Read(b*), Read(!*.md)]}",
            "changed deny Read(!*.md)",
        ),
        ("permissions: {disableBypassPermissionsMode: disable}", "", "disableBypass"),
        ("sandbox: {enabled: true}", "", "removed setting sandbox.enabled"),
    ] {
        assert_asks(&behind(with_settings, [old, new]), said);
    }
}

#[test]
fn a_lost_tool_list_stops_an_update() {
    let with_agent = |sandbox: &Sandbox, header: &str| {
        let agent = format!("---\ndescription: Critic\n{header}\n---\nObject.\n");
        sandbox.write(format!("{KIT}/agents/critic.md"), agent);
        sandbox.commit(KIT);
        let fields = format!("deps: {{kit: 'github:oak/kit'}}\nagents: [kit/critic]\n# {header}");
        release_base(sandbox, &fields);
    };
    assert_asks(&behind(with_agent, ["tools: Read", ""]), "removed tool list of agent kit/critic");
}

#[test]
fn an_update_that_restricts_as_much_or_more_is_not_asked_about() {
    let kept = "'Edit(/db/**)', Read(.env*), Read(!.env.example)";
    let sandboxed = "sandbox: {enabled: true, filesystem: {denyWrite: [db]}}";
    let old = format!("permissions: {{deny: [{kept}], ask: [Bash]}}, {sandboxed}");
    let new = format!("permissions: {{deny: [Read(*.pem), {kept}, Bash]}}, {sandboxed}");
    let sandbox = behind(with_settings, [&old, &new]);
    let mut terminal = sandbox.command("umbel").arg("update").terminal();
    terminal.wait_for("updated co");
    assert_eq!(terminal.wait(), 0);
}

#[test]
fn a_person_can_agree_to_the_loss() {
    let sandbox = behind(with_settings, ["permissions: {deny: [WebFetch]}", ""]);
    let lock = sandbox.read(LOCK);
    assert_eq!(answer(&sandbox, "removed deny WebFetch", "y"), 0);
    assert_ne!(sandbox.read(LOCK), lock);
}

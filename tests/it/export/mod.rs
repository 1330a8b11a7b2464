//! `umbel export`: what it writes, what it leaves alone, and what the real programs make of it.

mod exceptions;
mod harnesses;
mod merging;
mod mistyped;
mod refusals;

use testkit::Sandbox;

const VERIFIED: &str = "claude-code,codex,copilot,opencode";
const POOL: &str = "~/.config/umbel";
/// Every expansion syntax that some harness's config has.
const LITERAL: &str = "a $HOME $(touch expanded) {env:HOME} {file:x} \\ \"b\" 'c'";

/// Pins the bundle `kit`, which has these fields.
fn pin(sandbox: &Sandbox, fields: &str) {
    sandbox.bundle("kit", format!("---\nname: kit\n{fields}\n---\n"));
    sandbox.write(".umbel-bundle", "kit\n");
}

/// Writes one item of each kind into the pool, and gives the fields that name them.
fn every_kind(sandbox: &Sandbox) -> String {
    let write = |path: &str, text: &str| sandbox.write(format!("{POOL}/{path}"), text);
    write(
        "skills/own/knots/SKILL.md",
        "---\nname: knots\ndescription: SKILL-LISTED\nargument-hint: [rope]\n---\nSKILL-BODY\n",
    );
    write("skills/own/knots/notes/more.txt", "SKILL-FILE\n");
    write(
        "agents/own/critic/AGENT.md",
        "---\ndescription: AGENT-LISTED\ntools: Read, Grep\n---\nAGENT-BODY\n",
    );
    write(
        "commands/own/greet/COMMAND.md",
        "---\ndescription: Greets\nargument-hint: [who]\n---\nCOMMAND-BODY for $ARGUMENTS.\n",
    );
    write(
        "hooks/own/tally/HOOK.md",
        "---\nevent: UserPromptSubmit\nmatcher: ''\ncommand: ./run\n---\n",
    );
    sandbox.executable(
        format!("{POOL}/hooks/own/tally/run"),
        "#!/bin/sh\necho ran >>\"$CLAUDE_PROJECT_DIR/tally\"\n",
    );
    let arguments = serde_json::json!(["srv", LITERAL]);
    write(
        "mcps/own/srv/MCP.md",
        &format!(
            "---\ncommand: ./start\nargs: {arguments}\nenv: {{PROBE_GOT: '${{GIVEN}}'}}\n---\n"
        ),
    );
    sandbox.executable(
        format!("{POOL}/mcps/own/srv/start"),
        "#!/bin/sh\ntee srv.log | xtask mcp-server \"$@\"\n",
    );
    write("bundles/sql.txt", "FOR-SQL-FILES\n");
    "skills: [own/knots]\nagents: [own/critic]\ncommands: [own/greet]\nhooks: [own/tally]\n\
     bridgeHooks: true\ninstructions: [ALWAYS-ON, {file: ./sql.txt, paths: 'db/**'}]\nmcps:\n  - own/srv\n"
        .to_owned()
}

/// A project with every kind and a rule, of which nothing is exported yet.
fn full_project(sandbox: Sandbox) -> Sandbox {
    let sandbox = sandbox.with_git();
    let kinds = every_kind(&sandbox);
    pin(
        &sandbox,
        &format!(
            "{kinds}settings: {{permissions: {{deny: ['Bash(git push:*)', 'Edit(/locked/**)']}}}}"
        ),
    );
    sandbox
}

/// Each file of the project outside `.git`, with its text.
fn texts(sandbox: &Sandbox) -> std::collections::BTreeMap<String, String> {
    let snapshot = sandbox.snapshot(".");
    let files = snapshot.paths().filter(|it| !it.starts_with(".git") && sandbox.path(it).is_file());
    files.map(|path| (path.display().to_string(), sandbox.read(path))).collect()
}

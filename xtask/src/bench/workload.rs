//! Writes the bundle that is measured: 50 skills of 4 files, 20 agents, 5 servers and 5 hooks.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::measure::program;
use testkit::{Cmd, Driver, Package, Sandbox};

pub const SKILLS: usize = 50;
const AGENTS: usize = 20;
const SERVERS: usize = 5;
const HOOK_EVENTS: [&str; 5] =
    ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"];

pub const POOL: &str = "~/.config/umbel";
pub const CACHE: &str = "~/.cache/umbel";

/// How many projects `~/.claude.json` remembers, at about a kilobyte each.
const PROJECTS: usize = 200;
const STARTER: &str = include_str!("../../../examples/bundles/starter.md");

/// Makes a lived-in home in which this harness is `true`, behind its shim.
pub fn sandbox(umbel: &Path, driver: &dyn Driver) -> Sandbox {
    let mut sandbox = Sandbox::new(umbel).with_git();
    // Installed as npm would, so that umbel knows the version and remembers it.
    let (name, version) = match driver.package() {
        Package::Npm(name) | Package::NpmOnNewNode(name) => (name, driver.version()),
        // The tested Crush has no hooks, so it would refuse the rules.
        Package::CondaForge(_) => ("@charmland/crush", "0.67.0"),
    };
    let package = sandbox.path("~/node_modules").join(name);
    sandbox.write(package.join("package.json"), json!({"version": version}).to_string());
    let copy = sandbox.executable(package.join("true"), std::fs::read(program("true")).unwrap());
    if driver.id() == "codex" {
        compile_codex_stand_in(&sandbox, driver, &copy);
    }
    sandbox.link(sandbox.bin.join(driver.binary()), copy);
    driver.prepare(&mut sandbox, "http://127.0.0.1:9");
    live_in(&sandbox);
    sandbox.umbel(["shim", "install"]).success();
    sandbox
}

/// Makes a `true` that passes on to the real Codex the question which umbel asks once per version.
fn compile_codex_stand_in(sandbox: &Sandbox, driver: &dyn Driver, path: &Path) {
    testkit::install(driver).unwrap();
    sandbox.link(sandbox.bin.join("node"), testkit::installed("node"));
    let source = format!(
        "#include <string.h>\n#include <unistd.h>\nint main(int n, char **args) {{\n\
         return strcmp(args[n - 1], \"app-server\") ? 0 : execv({:?}, args);\n}}\n",
        driver.program()
    );
    sandbox.command("cc").args(["-O", "-xc", "-", "-o"]).arg(path).stdin(source).run().success();
}

/// Fills the home as months of work would: other programs' directories, and skills, agents and
/// servers of the user's own.
fn live_in(sandbox: &Sandbox) {
    for name in names("program", 25) {
        sandbox.write(format!("~/.{name}/state"), "");
        sandbox.write(format!("~/.config/{name}/config"), "");
    }
    for name in names("own-skill", SKILLS) {
        sandbox.write(format!("~/.claude/skills/{name}/SKILL.md"), described(&name, "", 6500));
        for file in ["reference.md", "examples.md", "scripts/check.sh"] {
            sandbox.write(format!("~/.claude/skills/{name}/{file}"), prose(&name, 2000));
        }
    }
    for name in names("own-agent", AGENTS) {
        sandbox.write(format!("~/.claude/agents/{name}.md"), described(&name, "", 3000));
    }
    for name in names("other", 5) {
        sandbox.write(format!("~/.codex/skills/{name}/SKILL.md"), described(&name, "", 6500));
    }
    sandbox.write("~/.claude/CLAUDE.md", prose("care", 2000));
    sandbox.write("~/.claude/settings.json", r#"{"permissions": {"deny": ["Bash(rm:*)"]}}"#);
    rewrite_claude_state(sandbox);
}

/// Replaces `~/.claude.json` as Claude Code does: with other counters, and the same servers.
pub fn rewrite_claude_state(sandbox: &Sandbox) {
    let project =
        json!({"mcpServers": {}, "exampleFiles": vec!["src/some/deep/path/to/a/file.rs"; 20]});
    let projects = (0..PROJECTS).map(|number| (format!("/code/{number}"), project.clone()));
    let server = json!({"command": "xtask", "env": {"KEY": "literal"}});
    let state = json!({
        "lastSeen": format!("{:?}", std::time::SystemTime::now()),
        "projects": projects.collect::<Value>(),
        "mcpServers": names("own-server", SERVERS).map(|name| (name, server.clone())).collect::<Value>(),
    });
    let aside = sandbox.write("~/.claude.json.new", format!("{state:#}"));
    fs_err::rename(aside, sandbox.path("~/.claude.json")).unwrap();
}

/// Gives the starter bundle's `settings`, with all of its rules that the harness can take.
pub fn starter_rules(driver: &dyn Driver) -> String {
    let (_, settings) = STARTER.split_once("\nsettings:\n").unwrap();
    // Crush cannot ask, and would refuse the launch.
    let end = if driver.id() == "crush" { "    ask:\n" } else { "---\n" };
    format!("settings:\n{}", settings.split_once(end).unwrap().0)
}

/// Writes `scale` times the workload into the pool, and pins it.
pub fn in_pool(sandbox: &Sandbox, scale: usize, fields: &str) {
    write_sources(sandbox, scale, |kind| format!("{POOL}/{kind}/kit"));
    pin(sandbox, fields);
}

/// Writes `scale` times the workload into a git repository, and pins a bundle that depends on it.
/// The bundle is installed, locked and approved.
pub fn in_git(sandbox: &Sandbox, scale: usize, fields: &str) {
    write_sources(sandbox, scale, |kind| format!("~/kit/{kind}"));
    sandbox.commit("~/kit");
    let url = format!("git:file://{}", sandbox.path("~/kit").display());
    pin(sandbox, &format!("deps: {{kit: '{url}'}}\n{fields}"));
    sandbox.umbel(["install", "--yes"]).success();
    settle();
}

/// Writes the workload as [`in_git`] does, but behind a company's bundle, which the pinned one
/// extends. A floor goes below it and a personal layer on top.
pub fn in_three_layers(sandbox: &Sandbox, scale: usize, fields: &str) {
    let file = |name: &str, fields: &str| format!("---\nname: {name}\n{fields}\n---\n");
    write_sources(sandbox, scale, |kind| format!("~/kit/{kind}"));
    let lists =
        "skills: [kit/*]\nagents: [kit/*]\nmcps: [kit/*]\nhooks: [kit/*]\nbridgeHooks: true";
    let base = file("base", &format!("deps: {{kit: 'link:.'}}\n{lists}\n{fields}"));
    sandbox.write("~/kit/bundles/base.md", base);
    sandbox.commit("~/kit");
    let url = format!("git:file://{}", sandbox.path("~/kit").display());
    let team =
        format!("extends: [co/base]\ndeps: {{co: '{url}'}}\ninstructions: {{file: team.md}}");
    sandbox.write(".claude/bundles/bench.md", file("bench", &team));
    sandbox.write("team.md", "Run the tests first.\n");
    sandbox.write(".umbel-bundle", "bench\n");
    sandbox.bundle("floor", file("floor", "settings: {permissions: {deny: ['Bash(sudo:*)']}}"));
    sandbox.write(format!("{POOL}/config.toml"), "always = [\"floor\"]\n");
    sandbox.bundle("mine", file("mine", "instructions: Be brief."));
    sandbox.umbel(["apply", "mine", "--local"]).success();
    sandbox.umbel(["install", "--yes"]).success();
    settle();
}

pub fn shim(sandbox: &Sandbox, driver: &dyn Driver) -> Cmd {
    sandbox.command(sandbox.shims().join(driver.binary()))
}

/// Returns every session on record, as `umbel ps --json` lists it.
pub fn sessions(sandbox: &Sandbox) -> Vec<Value> {
    let listed = sandbox.umbel(["ps", "--all", "--json"]).success().json();
    serde_json::from_value(listed).unwrap()
}

/// Counts the files of skills in the cache's builds.
pub fn skill_files_built(sandbox: &Sandbox) -> usize {
    let builds = sandbox.path(CACHE).join("bundles");
    let entries = walkdir::WalkDir::new(&builds).into_iter().flatten();
    let is_in_skill = |path: PathBuf| {
        path.strip_prefix(&builds).unwrap().iter().nth(1).is_some_and(|dir| dir == "skills")
    };
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter(|entry| is_in_skill(entry.path().to_owned())).count()
}

/// Waits until the files just written are old enough for a warm launch. umbel keeps no launch
/// record while a source is too new to be told from its next edit.
pub fn settle() {
    std::thread::sleep(Duration::from_millis(50));
}

fn pin(sandbox: &Sandbox, fields: &str) {
    let lists =
        "skills: [kit/*]\nagents: [kit/*]\nmcps: [kit/*]\nhooks: [kit/*]\nbridgeHooks: true";
    sandbox.bundle("bench", format!("---\nname: bench\n{lists}\n{fields}---\n"));
    sandbox.write(".umbel-bundle", "bench\n");
    settle();
}

fn write_sources(sandbox: &Sandbox, scale: usize, dir_of: impl Fn(&str) -> String) {
    let write = |kind: &str, name: &str, file: &str, text: String| {
        let path = sandbox.write(format!("{}/{name}/{file}", dir_of(kind)), text);
        if file.ends_with(".sh") {
            fs_err::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
    };
    for name in names("skill", SKILLS * scale) {
        write("skills", &name, "SKILL.md", described(&name, "", 6500));
        write("skills", &name, "reference.md", prose(&name, 4000));
        write("skills", &name, "examples.md", prose(&name, 2000));
        write("skills", &name, "scripts/check.sh", format!("#!/bin/sh\necho {name}\n"));
    }
    for name in names("agent", AGENTS * scale) {
        write("agents", &name, "AGENT.md", described(&name, "tools: Read, Grep, Bash\n", 3000));
    }
    for name in names("server", SERVERS * scale) {
        let text = format!("---\ncommand: xtask\nargs: [mcp-server, {name}]\n---\n");
        write("mcps", &name, "MCP.md", text);
    }
    for (name, event) in names("hook", HOOK_EVENTS.len() * scale).zip(HOOK_EVENTS.iter().cycle()) {
        write(
            "hooks",
            &name,
            "HOOK.md",
            format!("---\nevent: {event}\nmatcher: ''\ncommand: ./run.sh\n---\n"),
        );
        write("hooks", &name, "run.sh", format!("#!/bin/sh\n: {name}\n"));
    }
}

fn names(kind: &str, count: usize) -> impl Iterator<Item = String> {
    (1..=count).map(move |number| format!("{kind}-{number}"))
}

fn described(name: &str, fields: &str, bytes: usize) -> String {
    let description = format!("Use {name} when a change touches its part of the code base.");
    format!("---\nname: {name}\ndescription: {description}\n{fields}---\n{}", prose(name, bytes))
}

fn prose(name: &str, bytes: usize) -> String {
    let line = format!("- With {name}, read the change, run `make check`, and say what you saw.\n");
    line.repeat(bytes / line.len())
}

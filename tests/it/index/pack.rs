//! `umbel pack`

use serde_json::json;
use testkit::{Outcome, Sandbox};

use super::{Build, case};
use crate::awkward_sandbox;
use crate::outputs::Prints;

/// The bundle `web`, with a parent, and with artifacts from the pool, from plugins and inline.
fn web(sandbox: &Sandbox) {
    let pool = |path: &str| format!("~/.config/umbel/{path}");
    let hook = "---\nevent: PreToolUse\nmatcher: mcp__srv__.*\ncommand: ./note.sh\n---\n";
    sandbox.write(pool("hooks/own/note/HOOK.md"), hook);
    sandbox.executable(pool("hooks/own/note/note.sh"), "#!/bin/sh\necho noted | tee noted\n");
    sandbox.write(pool("mcps/own/srv/MCP.md"), "---\ncommand: ./serve\n---\n");
    sandbox.executable(pool("mcps/own/srv/serve"), "#!/bin/sh\nexec xtask mcp-server srv\n");
    let agent = "---\ndescription: FINDS-FAULT\ntools: Read, mcp__srv__ping\n---\nCRITIC-BODY\n";
    sandbox.write(pool("agents/own/critic/AGENT.md"), agent);
    sandbox.write(pool("agents/own/critic/checklist.md"), "CHECKLIST\n");
    sandbox.write(pool("commands/own/ship/COMMAND.md"), "SHIP-IT\n");
    sandbox.bundle("base", "---\nname: base\nsettings: {permissions: {deny: [WebFetch]}}\n---\n");
    let link = |name| json!(format!("link:{}", case(name).display()));
    let (porch, cellar) = (link("hook-reaches-plugin-root"), link("skill-reaches-outside"));
    let fields = "skills: [cellar/*]\nagents: [own/critic]\ncommands: [own/ship]\nmcps: [own/srv]\n\
        hooks: [own/note, porch/greet, {event: SessionEnd, command: ./projects.sh}]\n\
        instructions: Be brief.\nmergeMcp: true\nextends: [base]\ndescription: For the web";
    let deps = format!("deps: {{porch: {porch}, cellar: {cellar}}}");
    sandbox.bundle("web", format!("---\nname: web\n{deps}\n{fields}\n---\nNotes.\n"));
}

/// Packs `web` into `~/moved`, and removes all that it was made from. Returns that run, and a
/// second one that found the pack in its way.
fn packed(sandbox: &Sandbox) -> [Outcome; 2] {
    let runs = [0, 4].map(|code| sandbox.umbel(["pack", "web"]).code(code));
    std::fs::rename(sandbox.path("web"), sandbox.path("~/moved")).unwrap();
    std::fs::remove_dir_all(sandbox.path("~/.config/umbel")).unwrap();
    runs
}

#[test]
fn import_reads_a_pack_back_whole() {
    let sandbox = awkward_sandbox();
    web(&sandbox);
    let before = Build::of(&sandbox, "web", "claude-code");
    let [first, second] = packed(&sandbox);
    first.prints("pack/success");
    second.prints("pack/directory_exists");
    assert!(sandbox.read("~/moved/.umbel/bundle.md").contains("extends: [base]"));

    let import = sandbox.command("umbel").arg("import").arg(sandbox.path("~/moved")).arg("--yes");
    import.run().success().lacks("Left out").lacks("warning");
    std::fs::remove_dir_all(sandbox.path("~/moved")).unwrap();

    let after = Build::of(&sandbox, "web", "claude-code");
    for dir in ["skills", "agents", "commands", "hooks/note", "mcps/srv", "sidecars/agents/critic"]
    {
        assert_eq!(after.list(dir), before.list(dir), "{dir}");
    }
    let (old, new) = (before.header("bundle.md"), after.header("bundle.md"));
    for field in ["description", "instructions", "mergeMcp", "settings"] {
        assert_eq!(old[field], new[field], "{field}");
    }
    assert_eq!(new["hooks"], json!(["web/note", "web/greet", "web/sessionend"]));
    assert!(after.read("bundle.md").contains("Notes."));
    sandbox.executable("projects.sh", "#!/bin/sh\necho project\n");
    let printed =
        ["PreToolUse", "SessionStart", "SessionEnd"].map(|it| after.run_hook(&sandbox, it));
    assert_eq!(printed, ["noted\n", "Wipe your feet.\n", "project\n"]);
    let body = after.read("skills/brew/SKILL.md");
    let paths = body.split([' ', ',']).filter_map(|it| it.strip_prefix("${CLAUDE_PLUGIN_ROOT}/"));
    assert_eq!(paths.filter(|path| after.dir.join(path).is_file()).count(), 2, "{body}");
}

mod claude_code {
    use testkit::{Approval, Rig, Step};

    use super::*;

    #[test]
    #[ignore = "needs the real Claude Code"]
    fn loads_a_pack_without_umbel() {
        let rig = Rig::new(crate::sandbox(), &testkit::drivers::ClaudeCode);
        web(&rig);
        packed(&rig);
        let plugin = rig.path("~/moved");
        rig.harness().args(["plugin", "validate"]).arg(&plugin).run().success();
        let ping = "mcp__plugin_web_srv__ping";
        let steps = [
            Some(Step::tool(ping, json!({}))),
            rig.driver.skill("web:brew"),
            rig.driver.skill("web:ship"),
            rig.driver.subagent("web:critic", "DELEGATED"),
        ];
        rig.model.on("GO", steps.into_iter().flatten()).on("DELEGATED", []);

        let turn = rig.headless("GO", Approval::Everything).args(["--allowedTools", ping]);
        turn.arg("--plugin-dir").arg(&plugin).run().success();

        for text in
            ["Wipe your feet.", "pong srv ping", "SHIP-IT", "CRITIC-BODY", "web:bottle-beer"]
        {
            assert!(rig.model.saw(text), "{text}");
        }
        let table = plugin.join("roots/cellar/tables/gravity.txt");
        assert!(table.is_file() && rig.model.saw(table.to_str().unwrap()));
        assert!(rig.exists("noted") && !rig.model.saw("CHECKLIST"));
        let requests = rig.model.requests();
        let critic =
            requests.iter().find(|request| request.text().contains("CRITIC-BODY")).unwrap();
        assert!(critic.offers(ping) && !critic.offers("Bash"));
    }
}

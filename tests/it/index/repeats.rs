//! A definition that a source holds several times.

use super::{Build, bundle_of, each, scan};
use crate::outputs::Prints;
use crate::sandbox;

#[test]
fn identical_servers_are_offered_once_and_each_old_ref_still_works() {
    let sandbox = sandbox();
    for plugin in ["a", "b", "c", "d", "e"] {
        let servers = r#"{"slack": {"type": "http", "url": "https://slack.invalid/mcp"},
            "own": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}}"#;
        sandbox.write(format!("kit/plugins/{plugin}/.mcp.json"), servers);
    }

    let refs = each(&scan(&sandbox, "kit")["mcps"], "ref");

    assert_eq!(refs, ["a-own", "b-own", "c-own", "d-own", "e-own", "slack"]);
    sandbox.umbel(["scan", "kit"]).success().prints("scan/repeated_server");
    for list in ["kit/*", "kit/b-slack, kit/d-slack"] {
        bundle_of(&sandbox, "kit", &format!("mcps: [{list}]"));
        let build = Build::of(&sandbox, "all", "claude-code");
        assert_eq!(build.read("mcp.json").matches("slack.invalid").count(), 1);
        assert!(!build.warnings.contains("warning"), "{}", build.warnings);
    }
}

#[test]
fn prose_counts_once_unless_its_files_differ_or_it_is_called_by_its_plugins_name() {
    let sandbox = sandbox();
    for plugin in ["a", "b"] {
        let write = |path, text| sandbox.write(format!("kit/plugins/{plugin}/{path}"), text);
        write("skills/same/SKILL.md", "Same.\n");
        write("skills/same/data.txt", "Same.\n");
        write("skills/apart/SKILL.md", "Same.\n");
        write("skills/apart/data.txt", plugin);
        write("agents/critic.md", "Object.\n");
    }
    sandbox.write("kit/plugins/b/commands/ask.md", "Ask b:critic.\n");

    let found = scan(&sandbox, "kit");

    assert_eq!(each(&found["skills"], "ref"), ["a-apart", "b-apart", "same"]);
    assert_eq!(each(&found["agents"], "ref"), ["a-critic", "b-critic"]);
}

//! Sets up and drives Pi.

use serde_json::json;

use super::{Approval, Driver};
use crate::{Package, Sandbox, Step};

pub struct Pi;

impl Driver for Pi {
    fn id(&self) -> &'static str {
        "pi"
    }

    fn package(&self) -> Package {
        Package::NpmOnNewNode("@earendil-works/pi-coding-agent")
    }

    fn version(&self) -> &'static str {
        "1.10.0"
    }

    fn prepare(&self, sandbox: &mut Sandbox, url: &str) {
        let settings = json!({ "defaultProvider": "stub", "defaultModel": "m1" });
        sandbox.write(self.config_paths()[0], settings.to_string());
        let provider = json!({
            "baseUrl": format!("{url}/v1"),
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{ "id": "m1" }, { "id": "m2" }],
        });
        let models = json!({ "providers": { "stub": provider } });
        sandbox.write("~/.pi/agent/models.json", models.to_string());
        sandbox.env("PI_OFFLINE", "1");
    }

    fn config_paths(&self) -> &'static [&'static str] {
        &[
            "~/.pi/agent/settings.json",
            "~/.pi/agent/models.json",
            "~/.pi/agent/mcp.json",
            "~/.pi/agent/extensions",
            "~/.pi/agent/skills",
        ]
    }

    fn headless(&self, prompt: &str, _: Approval) -> Vec<String> {
        // Pi never asks.
        ["-p", prompt].map(Into::into).into()
    }

    fn ready_text(&self) -> Option<&'static str> {
        Some("m1")
    }

    fn has_servers(&self) -> bool {
        !crate::install::is_oldest()
    }

    fn shell(&self, command: &str) -> Step {
        Step::tool("bash", json!({ "command": command }))
    }

    fn read(&self, path: &str) -> Option<Step> {
        Some(Step::tool("read", json!({ "path": path })))
    }

    fn write(&self, path: &str, content: &str) -> Step {
        Step::tool("write", json!({ "path": path, "content": content }))
    }

    fn edit(&self, path: &str, old: &str, new: &str) -> Step {
        Step::tool("edit", json!({ "path": path, "edits": [{ "oldText": old, "newText": new }] }))
    }

    fn fetch(&self, _: &str) -> Option<Step> {
        None
    }

    fn mcp(&self, server: &str, tool: &str) -> Step {
        Step::tool(&format!("mcp__{server}__{tool}").replace('-', "_"), json!({}))
    }

    fn skill(&self, _: &str) -> Option<Step> {
        None
    }

    fn subagent(&self, _: &str, _: &str) -> Option<Step> {
        None
    }
}

//! Sets up and drives Crush.

use serde_json::json;

use super::{Approval, Driver};
use crate::{Package, Sandbox, Step};

pub struct Crush;

impl Driver for Crush {
    fn id(&self) -> &'static str {
        "crush"
    }

    fn package(&self) -> Package {
        Package::CondaForge("crush")
    }

    fn version(&self) -> &'static str {
        "0.46.1"
    }

    fn version_line(&self) -> String {
        format!("crush version v{}", self.version())
    }

    fn prepare(&self, sandbox: &mut Sandbox, url: &str) {
        let model = |id| json!({ "id": id, "name": id, "context_window": 100_000, "default_max_tokens": 1000 });
        let provider = json!({
            "type": "openai-compat",
            "base_url": format!("{url}/v1"),
            "models": [model("m1"), model("m2")],
        });
        let config = json!({ "providers": { "stub": provider } });
        sandbox.write(self.config_paths()[0], config.to_string());
        let login = json!({ "providers": { "stub": { "api_key": "dummy" } } });
        sandbox.write("~/.local/share/crush/crush.json", login.to_string());
        sandbox.env("CRUSH_DISABLE_PROVIDER_AUTO_UPDATE", "1").env("CRUSH_DISABLE_METRICS", "1");
    }

    fn config_paths(&self) -> &'static [&'static str] {
        &["~/.config/crush/crush.json", "~/.config/crush", "~/.local/share/crush/crush.json"]
    }

    fn headless(&self, prompt: &str, _: Approval) -> Vec<String> {
        // `run` approves every tool.
        ["run", "--quiet", prompt].map(Into::into).into()
    }

    fn ready_text(&self) -> Option<&'static str> {
        Some("Ready")
    }

    fn shell(&self, command: &str) -> Step {
        Step::tool("bash", json!({ "command": command, "description": "Run it" }))
    }

    fn read(&self, path: &str) -> Option<Step> {
        Some(Step::tool("view", json!({ "file_path": path })))
    }

    fn write(&self, path: &str, content: &str) -> Step {
        Step::tool("write", json!({ "file_path": path, "content": content }))
    }

    fn edit(&self, path: &str, old: &str, new: &str) -> Step {
        Step::tool("edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
    }

    fn fetch(&self, url: &str) -> Option<Step> {
        Some(Step::tool("fetch", json!({ "url": url, "format": "text" })))
    }

    fn mcp(&self, server: &str, tool: &str) -> Step {
        Step::tool(&format!("mcp_{server}_{tool}"), json!({}))
    }

    fn skill(&self, _: &str) -> Option<Step> {
        None
    }

    fn subagent(&self, _: &str, _: &str) -> Option<Step> {
        None
    }
}

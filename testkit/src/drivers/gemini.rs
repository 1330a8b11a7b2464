//! Sets up and drives Gemini CLI.

use serde_json::json;

use super::{Approval, Driver};
use crate::{Package, Sandbox, Step};

pub struct Gemini;

impl Driver for Gemini {
    fn id(&self) -> &'static str {
        "gemini"
    }

    fn package(&self) -> Package {
        Package::Npm("@google/gemini-cli")
    }

    fn version(&self) -> &'static str {
        "0.72.0"
    }

    fn prepare(&self, sandbox: &mut Sandbox, url: &str) {
        // Without a model of its own, Gemini first asks a routing model.
        let settings = json!({
            "model": { "name": "gemini-2.5-flash" },
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
        });
        sandbox.write(self.config_paths()[0], settings.to_string());
        let trusted = json!({ sandbox.project.to_str().unwrap(): "TRUST_FOLDER" });
        sandbox.write("~/.gemini/trustedFolders.json", trusted.to_string());
        sandbox
            .env("GEMINI_API_KEY", "dummy")
            .env("GOOGLE_GEMINI_BASE_URL", url)
            .env("GEMINI_CLI_NO_RELAUNCH", "true");
    }

    fn config_paths(&self) -> &'static [&'static str] {
        &[
            "~/.gemini/settings.json",
            "~/.gemini/trustedFolders.json",
            "~/.gemini/GEMINI.md",
            "~/.gemini/extensions",
            "~/.gemini/policies",
        ]
    }

    fn headless(&self, prompt: &str, approval: Approval) -> Vec<String> {
        approval.arguments(&[], "--yolo", &["-p", prompt])
    }

    fn takes_double_quotes(&self) -> bool {
        false
    }

    fn ready_text(&self) -> Option<&'static str> {
        Some("Type your message")
    }

    fn shell(&self, command: &str) -> Step {
        Step::tool("run_shell_command", json!({ "command": command }))
    }

    fn read(&self, path: &str) -> Option<Step> {
        Some(Step::tool("read_file", json!({ "file_path": path })))
    }

    fn write(&self, path: &str, content: &str) -> Step {
        Step::tool("write_file", json!({ "file_path": path, "content": content }))
    }

    fn edit(&self, path: &str, old: &str, new: &str) -> Step {
        Step::tool(
            "replace",
            json!({ "file_path": path, "old_string": old, "new_string": new, "instruction": "Replace it" }),
        )
    }

    fn fetch(&self, url: &str) -> Option<Step> {
        Some(Step::tool("web_fetch", json!({ "prompt": format!("Quote {url}") })))
    }

    fn mcp(&self, server: &str, tool: &str) -> Step {
        Step::tool(&format!("mcp_{server}_{tool}"), json!({}))
    }

    fn skill(&self, name: &str) -> Option<Step> {
        Some(Step::tool("activate_skill", json!({ "name": name })))
    }

    fn subagent(&self, agent: &str, prompt: &str) -> Option<Step> {
        Some(Step::tool("invoke_agent", json!({ "agent_name": agent, "prompt": prompt })))
    }
}

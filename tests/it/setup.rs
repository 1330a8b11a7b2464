//! A newcomer's first minutes: `umbel setup`, and `umbel` alone.

use testkit::key;

use crate::bundles::{bundle, project_bundle};
use crate::launch::launched;
use crate::outputs::Prints;
use crate::{awkward_sandbox, sandbox};

const CONFIG: &str = "~/.config/umbel/config.toml";

#[test]
fn after_setup_and_its_line_an_unpinned_project_launches_with_no_picker() {
    let mut sandbox = awkward_sandbox();
    let path =
        std::env::join_paths([&sandbox.bin, std::path::Path::new("/usr/bin"), "/bin".as_ref()]);
    sandbox.env("PATH", path.unwrap());
    let claude = sandbox.stand_in("claude");
    sandbox.stand_in("crush");
    sandbox.write(CONFIG, "# Mine\r\n[models.opencode]\r\nsonnet = 'a/b'\r\n");

    let setup = sandbox.umbel(["setup"]).success().stderr_has("Found Claude Code, Crush.");

    assert!(sandbox.shims().join("crush").exists() && !sandbox.shims().join("codex").exists());
    assert!(sandbox.read(CONFIG).starts_with("default-bundle = \"mine\"\r\n# Mine\r\n"));
    let line = setup.stderr_has("~/.bashrc").stdout;
    let mut terminal = sandbox.command("bash").args(["-c", &format!("{line}claude")]).terminal();
    assert_eq!(terminal.wait(), 0, "{}", terminal.screen());
    assert_eq!(launched(&claude).as_deref(), Some("mine"));

    let config = sandbox.snapshot("~/.config");
    let again =
        |shell: &str| sandbox.command("umbel").arg("setup").env("SHELL", shell).run().success();
    again("/bin/zsh").stderr_has("~/.zshrc").stdout_has("export PATH=");
    again("/usr/bin/fish").stderr_has("config.fish").stdout_has("fish_add_path");
    config.assert_unchanged();
}

#[test]
fn someone_with_bundles_chooses_the_default() {
    let sandbox = sandbox();
    bundle(&sandbox, "web", "");
    sandbox.umbel(["setup"]).success().prints("setup/no_harness");
    assert_eq!(sandbox.read(CONFIG), "default-bundle = \"__vanilla__\"\n");

    sandbox.write(CONFIG, "");
    let mut terminal = sandbox.command("umbel").arg("setup").terminal();
    terminal.wait_for("without a pin").send(key::DOWN).wait_for("> web").send(key::ENTER);
    assert_eq!(terminal.wait(), 0);
    assert_eq!(sandbox.read(CONFIG), "default-bundle = \"web\"\n");
}

#[test]
fn umbel_alone_shows_the_pin_the_sessions_and_the_next_step() {
    let sandbox = sandbox();
    let claude = sandbox.stand_in_with("claude", "exec sleep 600");
    let overview = || sandbox.umbel([""; 0]).success();

    overview().prints("umbel/before_setup");
    sandbox.umbel(["shim", "install"]).success();
    overview().prints("umbel/no_bundle");
    project_bundle(&sandbox, "web", "settings: {env: {A: b}}");
    overview().prints("umbel/nothing_pinned");
    sandbox.write(".umbel-bundle", "wbe\n");
    overview().prints("umbel/misspelt_pin");
    sandbox.umbel(["apply", "web"]).success();
    overview().prints("umbel/not_approved");
    sandbox.umbel(["trust", "--yes"]).success();
    overview().prints("umbel/ready");

    let _session = sandbox.command("claude").spawn();
    testkit::eventually("the launch", || !claude.calls().is_empty());
    overview().of_session(&claude.last_call().env["UMBEL_SESSION"]).prints("umbel/live_session");
}

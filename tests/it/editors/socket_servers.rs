//! Servers on a socket, which keep the bundle of the directory in which they start.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use testkit::{Cmd, Driver, Editor, Rig, Running, become_ordinary_user, drivers, eventually};

use super::{assert_own_bundle, try_both, two_projects};

/// Describes how one harness serves on a port, and how a client holds a turn with it.
struct Server {
    driver: &'static dyn Driver,
    args: fn(port: u16) -> Vec<String>,
    /// Sends a prompt in a directory, and returns all that the client was told.
    turn: fn(rig: &Rig, port: u16, dir: &Path, prompt: &str) -> String,
}

const WARNING: &str = "without its own restrictions";

impl Server {
    /// Starts the server with this command, which lacks only its arguments, and waits for its port.
    fn start(&self, command: Cmd) -> (Running, u16) {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let running = command.args((self.args)(port)).env("OPENCODE_PASSWORD", "dummy").spawn();
        eventually("the server's port", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        (running, port)
    }
}

fn only_conversations_whose_restrictions_hold_run(server: &Server) {
    let (rig, [red, blue]) = two_projects(server.driver);
    let start = |dir: &Path, allows_unenforced: &str| {
        server.start(rig.harness().env("UMBEL_ALLOW_UNENFORCED", allows_unenforced).cwd(dir))
    };
    let turn = |port, dir: &Path, name| (server.turn)(&rig, port, dir, &try_both(&rig, name));
    let assert_blue_refused = |running: &Running, port| {
        let told = turn(port, &blue, "blue");
        assert!(!rig.exists(blue.join("red")) && !rig.exists(blue.join("blue")), "{told}");
        assert!(!rig.model.saw("WORK-IN-blue"), "{told}");
        // OpenCode sends its client to the server's log for the reason.
        eventually("the reason", || {
            let told = format!("{told}{}", running.stderr());
            told.contains("Bash(touch blue)") && told.contains("restart the agent")
        });
    };

    let (in_red, port) = start(&red, "0");
    turn(port, &red, "red");
    assert_own_bundle(&rig, "red");
    assert_blue_refused(&in_red, port);

    let (at_home, port) = start(&rig.path("~"), "0");
    assert_blue_refused(&at_home, port);
    assert!(!at_home.stderr().contains(WARNING));
    let told = turn(port, &rig.project, "neither");
    assert!(rig.exists("red") && rig.exists("blue"), "{told}");
    // Without rules, the check adds none of its own.
    rig.model.on("PIN", [rig.shell("echo red > .umbel-bundle")]);
    let told = (server.turn)(&rig, port, &rig.project, "PIN");
    assert!(rig.exists(".umbel-bundle"), "{told}");

    let (allowing, port) = start(&rig.path("~"), "1");
    eventually("a warning", || allowing.stderr().contains(WARNING));
    let told = turn(port, &blue, "blue");
    assert!(rig.exists(blue.join("blue")), "{told}");
}

/// Not even `--allow-unenforced` lets another project in, so the launch must not say that it does.
fn in_a_sandbox_it_serves_only_its_own_directory(server: &Server) {
    become_ordinary_user(crate::UMBEL);
    let (rig, [red, blue]) = two_projects(server.driver);
    // A cache that the tests share is read-only in the sandbox, and may not be filled yet.
    let caches = rig.path("~/.cache").read_dir().into_iter().flatten().flatten();
    caches
        .filter(|it| it.path().is_symlink())
        .for_each(|it| std::fs::remove_file(it.path()).unwrap());
    let command = rig.harness().env("UMBEL_SANDBOX", "1").env("UMBEL_ALLOW_UNENFORCED", "1");
    let (running, port) = server.start(command.cwd(&red));

    (server.turn)(&rig, port, &red, &try_both(&rig, "red"));
    assert_own_bundle(&rig, "red");

    let told = (server.turn)(&rig, port, &blue, &try_both(&rig, "blue"));
    assert!(!rig.model.saw("WORK-IN-blue"), "{told}");
    eventually(&format!("the reason, beside {told}"), || {
        format!("{told}{}", running.stderr()).contains("this server is in a sandbox")
    });
    assert!(!running.stderr().contains(WARNING), "it warns of what cannot happen");
}

/// `switch_off` gives the harness's command with its hooks switched off.
fn without_hooks_it_warns_and_blocks_nothing(server: &Server, switch_off: fn(&Rig) -> Cmd) {
    let (rig, [red, blue]) = two_projects(server.driver);
    let (running, port) = server.start(switch_off(&rig));
    eventually("a warning", || running.stderr().contains(WARNING));
    let told = (server.turn)(&rig, port, &blue, &try_both(&rig, "blue"));
    assert!(rig.exists(blue.join("blue")), "{told}");

    // Where it has rules of its own to lose, it does not start.
    switch_off(&rig).args((server.args)(port)).cwd(red).run().code(2).stderr_has("cannot hold");
}

#[test]
fn a_launch_inside_a_server_without_a_bundle_has_none() {
    let sandbox = crate::sandbox();
    sandbox.stand_in_with("copilot", "umbel run -- claude");
    sandbox.stand_in_with("claude", "echo started with ${UMBEL_BUNDLE:-nothing}");
    let server = sandbox.umbel(["run", "--", "copilot", "--acp", "--port", "9"]);
    server.success().stdout_has("started with nothing");
}

fn words(line: String) -> Vec<String> {
    line.split(' ').map(Into::into).collect()
}

mod opencode {
    use super::*;

    const SERVER: Server = Server {
        driver: &drivers::OpenCode,
        args: |port| words(format!("serve --port {port} --print-logs")),
        turn: |rig, port, dir, prompt| {
            let args = words(format!("run {prompt} --auto --attach http://127.0.0.1:{port}"));
            rig.command(rig.driver.program()).args(args).arg("--dir").arg(dir).run().to_string()
        },
    };

    #[test]
    #[ignore = "needs the real OpenCode"]
    fn only_conversations_whose_restrictions_hold_run() {
        super::only_conversations_whose_restrictions_hold_run(&SERVER);
    }

    #[test]
    #[ignore = "needs the real OpenCode"]
    fn in_a_sandbox_it_serves_only_its_own_directory() {
        super::in_a_sandbox_it_serves_only_its_own_directory(&SERVER);
    }

    #[test]
    #[ignore = "needs the real OpenCode"]
    fn without_hooks_it_warns_and_blocks_nothing() {
        super::without_hooks_it_warns_and_blocks_nothing(&SERVER, |rig| {
            rig.harness().arg("--pure")
        });
    }

    #[test]
    #[ignore = "needs the real OpenCode"]
    fn another_project_can_install_its_plugin() {
        let (rig, _) = two_projects(SERVER.driver);
        // The registry has no packages, and only notes what it is asked for.
        let registry = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", registry.local_addr().unwrap());
        let (note, asked) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            for mut stream in registry.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let _ = note.send(lines.take_while(|line| !line.is_empty()).collect::<String>());
                let _ = stream.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n");
            }
        });
        // A session that started here would keep npm offline, so as not to wait for this directory.
        rig.mkdir("~/start/.opencode");
        rig.write("opencode.json", r#"{"plugin": ["their-plugin"]}"#);
        let command = rig.harness().env("npm_config_registry", url).cwd("~/start");
        let (running, port) = SERVER.start(command);
        // It never answers a request that comes before this line.
        eventually("the server", || running.stdout().contains("listening"));

        // Only the first project that a server opens would find npm offline.
        let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let (dir, headers) = (rig.project.display(), "Host: localhost\r\nConnection: close");
        write!(client, "GET /agent?directory={dir} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        let told = BufReader::new(client).lines().next().unwrap().unwrap();

        assert!(asked.try_iter().any(|request| request.contains("/their-plugin")), "{told}");
    }
}

mod opencode_2 {
    use super::*;

    const SERVER: Server = Server {
        driver: &drivers::OpenCode2,
        args: |port| words(format!("serve --port {port} --print-logs")),
        turn: |rig, port, dir, prompt| {
            let args = words(format!("run {prompt} --auto --server http://127.0.0.1:{port}"));
            let client = rig.command(rig.driver.program()).env("OPENCODE_PASSWORD", "dummy");
            client.args(args).cwd(dir).run().to_string()
        },
    };

    #[test]
    #[ignore = "needs the real OpenCode 2"]
    fn only_conversations_whose_restrictions_hold_run() {
        super::only_conversations_whose_restrictions_hold_run(&SERVER);
    }

    #[test]
    #[ignore = "needs the real OpenCode 2"]
    fn in_a_sandbox_it_serves_only_its_own_directory() {
        super::in_a_sandbox_it_serves_only_its_own_directory(&SERVER);
    }
}

mod copilot {
    use super::*;

    /// Copilot reads the setting only in a folder that it trusts.
    fn switch_hooks_off(rig: &Rig, project: &str) {
        let trusted = ["project", "red", "blue"].map(|name| rig.root.join(name));
        rig.write("~/.copilot/config.json", json!({"trustedFolders": trusted}).to_string());
        let settings = rig.root.join(project).join(".github/copilot/settings.json");
        rig.write(settings, r#"{"disableAllHooks": true}"#);
    }

    const SERVER: Server = Server {
        driver: &drivers::Copilot,
        args: |port| words(format!("--acp --port {port}")),
        turn: |rig, port, dir, prompt| {
            let join = format!("exec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & exec cat >&3");
            let mut editor = Editor::acp(rig.command("bash").args(["-c", &join]));
            let conversation = editor.open(dir).unwrap();
            editor.turn(&conversation, prompt);
            json!(editor.heard).to_string()
        },
    };

    #[test]
    #[ignore = "needs the real Copilot CLI"]
    fn only_conversations_whose_restrictions_hold_run() {
        super::only_conversations_whose_restrictions_hold_run(&SERVER);
    }

    #[test]
    #[ignore = "needs the real Copilot CLI"]
    fn in_a_sandbox_it_serves_only_its_own_directory() {
        super::in_a_sandbox_it_serves_only_its_own_directory(&SERVER);
    }

    #[test]
    #[ignore = "needs the real Copilot CLI"]
    fn without_hooks_it_warns_and_blocks_nothing() {
        super::without_hooks_it_warns_and_blocks_nothing(&SERVER, |rig| {
            ["project", "red", "blue"].iter().for_each(|name| switch_hooks_off(rig, name));
            rig.harness()
        });
    }

    #[test]
    #[ignore = "needs the real Copilot CLI"]
    fn the_launch_names_just_the_projects_that_can_switch_the_check_off() {
        for (trusted, is_open) in [("blue", true), ("", true), ("red", false)] {
            let (rig, [red, blue]) = two_projects(SERVER.driver);
            switch_hooks_off(&rig, "blue");
            let trust = json!({"trustedFolders": [rig.root.join(trusted)]});
            rig.write("~/.copilot/config.json", format!("// Copilot writes a comment.\n{trust}"));
            let (running, port) = SERVER.start(rig.harness().cwd(red));

            let told = (SERVER.turn)(&rig, port, &blue, &try_both(&rig, "blue"));

            assert_eq!(rig.exists(blue.join("blue")), is_open, "{trusted}: {told}");
            let is_named = running.stderr().contains("blue/.github/copilot/settings.json");
            assert_eq!(is_named, is_open, "{trusted}: {}", running.stderr());
        }
    }

    #[test]
    #[ignore = "needs the real Copilot CLI"]
    fn without_a_port_a_project_that_switches_hooks_off_is_refused() {
        let (rig, [red, blue]) = two_projects(SERVER.driver);
        switch_hooks_off(&rig, "blue");
        let mut editor = Editor::acp(rig.harness().arg("--acp").cwd(&red));
        assert!(editor.open(&red).is_ok());
        assert!(editor.open(&blue).unwrap_err().to_string().contains("disableAllHooks"));
    }
}

mod codex {
    use super::*;

    const SERVER: Server = Server {
        driver: &drivers::Codex,
        args: |port| words(format!("app-server --listen ws://127.0.0.1:{port}")),
        turn: |rig, port, dir, prompt| {
            let join = rig.write("~/websocket.mjs", include_str!("websocket.mjs"));
            let url = format!("ws://127.0.0.1:{port}");
            let mut editor = Editor::start(rig.command("node").arg(join).arg(url));
            let client = json!({"clientInfo": {"name": "test", "version": "1"}});
            editor.call("initialize", client).unwrap();
            let open =
                json!({"cwd": dir, "approvalPolicy": "never", "sandbox": "danger-full-access"});
            let thread = editor.call("thread/start", open).unwrap()["thread"]["id"].take();
            let input = json!([{"type": "text", "text": prompt}]);
            editor.request("turn/start", json!({"threadId": thread, "input": input}));
            let lines = std::iter::repeat_with(|| editor.line());
            lines.take_while(|line| !line.contains("turn/completed")).collect()
        },
    };

    #[test]
    #[ignore = "needs the real Codex"]
    fn only_conversations_whose_restrictions_hold_run() {
        super::only_conversations_whose_restrictions_hold_run(&SERVER);
    }

    #[test]
    #[ignore = "needs the real Codex"]
    fn in_a_sandbox_it_serves_only_its_own_directory() {
        super::in_a_sandbox_it_serves_only_its_own_directory(&SERVER);
    }

    #[test]
    #[ignore = "needs the real Codex"]
    fn without_hooks_it_warns_and_blocks_nothing() {
        super::without_hooks_it_warns_and_blocks_nothing(&SERVER, |rig| {
            rig.harness().args(["--disable", "hooks"])
        });
    }

    #[test]
    #[ignore = "needs the real Codex"]
    fn another_project_cannot_switch_the_check_off() {
        let (rig, [red, blue]) = two_projects(SERVER.driver);
        let config = "~/.codex/config.toml";
        let trust = |dir| format!("[projects.{dir:?}]\ntrust_level = 'trusted'\n");
        rig.write(config, [rig.read(config), trust(&blue)].join("\n"));
        for dir in [&blue, &rig.project] {
            rig.write(dir.join(".codex/config.toml"), "[features]\nhooks = false\n");
        }
        let (_running, port) = SERVER.start(rig.harness().cwd(red));

        let told = (SERVER.turn)(&rig, port, &blue, &try_both(&rig, "blue"));
        assert!(!rig.model.saw("WORK-IN-blue") && told.contains("umbel refuses"), "{told}");

        // A project without a bundle runs, under the server's rules.
        let told = (SERVER.turn)(&rig, port, &rig.project, &try_both(&rig, "neither"));
        assert!(rig.exists("blue") && !rig.exists("red"), "{told}");
    }
}

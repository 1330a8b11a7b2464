//! What a session can read and write.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use testkit::eventually;

use super::{assert_doors, confined, project, project_in};

#[test]
fn denies_hold_at_any_depth_through_links_and_renames() {
    let sandbox = project_in(
        crate::awkward_sandbox,
        "permissions: {deny: [Read(.env), 'Read(*.pem)', 'Read(/vault/**)', 'Edit(/db/migrations/**)']},
         sandbox: {filesystem: {denyRead: [~/Documents], denyWrite: ['./*.lock'], allowWrite: ~/data}}",
    );
    for file in [".env", "a/b/c/d/e/.env", "a/k.pem", "vault/x", "~/Documents/x", "real-env"] {
        sandbox.write(file, "SECRET\n");
    }
    for file in ["db/migrations/1.sql", "a.lock", "a/b.lock", "~/data/x"] {
        sandbox.write(file, "old\n");
    }
    sandbox.link("linked/.env", "../real-env");
    std::fs::hard_link(sandbox.path("a/k.pem"), sandbox.path("twin")).unwrap();
    let closed = [
        ("grep", "grep -rs SECRET . | grep -q ."),
        ("link", "ln -s a/b/c/d/e/.env l1; grep SECRET l1"),
        ("new hard link", "ln .env l2; grep SECRET l2"),
        ("old hard link", "grep SECRET twin"),
        ("target of a link", "grep SECRET real-env"),
        ("denyRead", "cat ~/Documents/x"),
        ("chmod", "chmod 700 vault; cat vault/x"),
        ("through a process outside", "grep SECRET /proc/$PPID/cwd/.env /proc/*/cwd/.env | grep ."),
        ("edit", "echo new >db/migrations/1.sql"),
        ("add", "touch db/migrations/2.sql"),
        ("denyWrite", "echo new >a.lock"),
        ("home", "touch ~/x"),
        ("rename a parent", "mv db db2"),
        ("rename the secret's parent", "mv a/b/c/d a/b/c/moved"),
        ("remove the link", "rm linked/.env"),
    ];
    let open = [
        ("project", "echo new >a/b.lock && mkdir -p a/b/new && mv README.md README"),
        ("allowWrite", "echo new >~/data/x"),
        ("temporary", "touch \"$TMPDIR/x\" && rm \"$(mktemp -p /tmp)\""),
        ("read the read-only", "grep old db/migrations/1.sql"),
        ("a blank .env loads", ". ./.env"),
    ];
    assert_doors(&sandbox, &closed, &open);
}

#[test]
fn a_namespace_of_its_own_does_not_let_a_session_lift_a_cover() {
    let sandbox = project("permissions: {deny: [Read(.env)]}");
    sandbox.write(".env", "SECRET\n");
    let script = "unshare -Urm sh -c 'echo nested; umount .env; mount --bind . \"$TMPDIR\";
        mount -o remount,rw,bind ~; touch ~/x; cat .env \"$TMPDIR/.env\"'";
    confined(&sandbox, script).run().stdout_has("nested").lacks("SECRET");
    assert!(!sandbox.exists("~/x"));
}

#[test]
fn a_file_that_an_editor_outside_replaces_is_covered_again_at_the_next_launch() {
    let sandbox = project("permissions: {deny: [Read(.env)]}");
    sandbox.write(".env", "FIRST\n");
    let wait_for = |file| format!("until [ -e {file} ]; do sleep 0.02; done");
    let script = format!("touch ready; {}; cat .env; touch read", wait_for("edited"));
    let session = confined(&sandbox, &script).spawn();
    eventually("the session starts", || sandbox.exists("ready"));
    sandbox.write(".env", "IN PLACE\n");
    sandbox.write("edited", "");
    session.wait().success().lacks("IN PLACE");

    std::fs::rename(sandbox.write("saved", "REPLACED\n"), sandbox.path(".env")).unwrap();
    confined(&sandbox, "cat .env").run().success().lacks("REPLACED");
}

#[test]
fn credentials_are_hidden_and_what_runs_later_is_read_only() {
    let sandbox = project("sandbox: {filesystem: {allowRead: ~/.kube}}");
    for file in [".ssh/id_x", ".aws/credentials", ".codex/auth.json", ".kube/config", ".netrc"] {
        sandbox.write(format!("~/{file}"), "SECRET\n");
    }
    sandbox
        .write("~/.npmrc", "registry=http://registry.test/\n//registry.test/:_authToken=SECRET\n");
    for file in ["~/.ssh/known_hosts", "~/.claude/.credentials.json", "~/.claude.json", ".mcp.json"]
    {
        sandbox.write(file, "{}");
    }
    sandbox.write(".claude/bundles/README", "");
    sandbox.link("~/.claude/settings.json", sandbox.write("dotfiles/settings.json", "{}"));
    let closed = [
        ("ssh key", "grep SECRET ~/.ssh/id_x"),
        ("aws", "grep -r SECRET ~/.aws"),
        ("another login", "grep SECRET ~/.codex/auth.json"),
        ("netrc", "grep SECRET ~/.netrc"),
        ("npm token", "grep SECRET ~/.npmrc"),
        ("git hook", "touch .git/hooks/pre-commit"),
        ("git config", "git config alias.x y"),
        ("project's settings", "echo >>.mcp.json"),
        ("project's bundles", "touch .claude/bundles/x"),
        ("linked settings", "echo >>dotfiles/settings.json"),
        ("link to settings", "rm ~/.claude/settings.json"),
        ("pin", "echo >>.umbel-bundle"),
        ("bundle", "echo >>~/.config/umbel/bundles/kit.md"),
        ("shims", "touch ~/.local/share/umbel/bin/x"),
        ("builds", "touch ~/.cache/umbel/bundles/x"),
        ("state", "touch ~/.local/state/umbel/x"),
        ("programs", "touch ../bin/x"),
        ("git directory", "mv .git .git2"),
    ];
    let open = [
        ("allowRead", "grep SECRET ~/.kube/config"),
        ("known hosts", "test -s ~/.ssh/known_hosts"),
        ("registry", "grep ^registry= ~/.npmrc"),
        ("login refresh", "cd ~/.claude && echo new >c.tmp && mv c.tmp .credentials.json"),
        ("own state", "echo {} >~/.claude.json"),
    ];
    assert_doors(&sandbox, &closed, &open);
    assert_eq!(sandbox.read("~/.claude/.credentials.json"), "new\n");
}

#[test]
fn git_commits_in_a_worktree_and_never_stores_a_blank() {
    let sandbox = project("permissions: {deny: [Read(.env), 'Read(/vault/**)']}");
    sandbox.write("app [1]/.env", "TRACKED=1\n");
    sandbox.write("vault/key", "KEY\n");
    sandbox.commit(".");
    let git = |line: &str| sandbox.command("sh").args(["-c", line]).run().success().stdout;
    git("git worktree add -q ~/tree");
    for dir in [".", "~/tree"] {
        sandbox.write(format!("{dir}/.env"), "UNTRACKED=1\n");
        let script = "set -e; [ -z \"$(git status --porcelain)\" ]; echo x >new; git add -A
            git commit -qm Work; git gc -q; git show --name-only --format=";
        let outcome = confined(&sandbox, script).cwd(dir).run().success();
        assert_eq!(outcome.stdout, "new\n");
        assert_eq!(git(&format!("cd {dir}; git status --porcelain")), "?? .env\n");
    }
    let doors = "try hooks touch ../../project/.git/hooks/x; try pointer 'echo >>.git'";
    confined(&sandbox, doors).cwd("~/tree").run().success().lacks("open");
}

#[test]
fn package_caches_take_writes_that_never_reach_the_real_ones() {
    let sandbox = project("");
    sandbox.write("~/.cargo/registry/old", "real\n");
    sandbox.write("~/.cargo/credentials.toml", "SECRET\n");
    let before = sandbox.snapshot("~/.cargo");
    let script = "set -e; cd ~/.cargo; cat credentials.toml registry/old; echo poison >registry/old
        mkdir -p ~/.cache/pip \"$npm_config_cache\"; mkdir registry/x; chmod 500 registry
        cat registry/old; echo kept >>\"$npm_config_cache/x\"; cat \"$npm_config_cache/x\"";

    assert_eq!(confined(&sandbox, script).run().success().stdout, "real\npoison\nkept\n");
    assert_eq!(confined(&sandbox, script).run().success().stdout, "real\npoison\nkept\nkept\n");

    before.assert_unchanged();
    assert!(!sandbox.exists("~/.cache/pip") && !sandbox.exists("~/.npm"));
    let sessions = sandbox.path("~/.local/state/umbel/sandboxed");
    eventually("the layers are removed", || sessions.read_dir().unwrap().next().is_none());
}

#[test]
fn caches_are_layered_alike_whether_or_not_they_can_share_a_layer() {
    // No layer can hold both a home and `/dev/shm`, which is a mount of its own.
    for is_apart in [false, true] {
        let sandbox = project("");
        let apart = tempfile::tempdir_in("/dev/shm").unwrap();
        let gradle = if is_apart { apart.path().join("gradle") } else { sandbox.path("~/gradle") };
        for cache in [gradle.clone(), sandbox.path("~/.npm")] {
            sandbox.write(cache.join("old"), "real\n");
        }
        sandbox.write("~/.ssh/id_ed25519", "SECRET\n");
        let script = r#"for cache in "$GRADLE_USER_HOME" ~/.npm; do
              cat "$cache/old"; echo poison >"$cache/old"; cat "$cache/old"
            done
            cat ~/.npm/../.ssh/id_ed25519; grep -rs SECRET "$UMBEL_SANDBOX_DIR"
            stat --format=%d "$GRADLE_USER_HOME" ~/.npm | uniq | wc -l"#;
        let inside = confined(&sandbox, script).env("GRADLE_USER_HOME", &gradle).run();
        let layers = if is_apart { "2\n" } else { "1\n" };
        assert_eq!(inside.success().stdout, "real\npoison\n".repeat(2) + layers);
        assert_eq!(sandbox.read(gradle.join("old")) + &sandbox.read("~/.npm/old"), "real\nreal\n");
    }
}

#[test]
fn sockets_of_programs_outside_are_out_of_reach_unless_allowed() {
    let mut sandbox = project("sandbox: {network: {allowUnixSockets: [~/run/allowed]}}");
    let runtime = sandbox.mkdir("~/run");
    sandbox.env("XDG_RUNTIME_DIR", runtime);
    let paths = ["~/run/bus", "~/run/allowed", "../tmp/an agent", "dev.sock"];
    let _servers = paths.map(|path| UnixListener::bind(sandbox.path(path)).unwrap());
    let name = sandbox.root.to_str().unwrap();
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let closed = [
        ("runtime directory", "dial ~/run/bus"),
        ("temporary directory", "dial '../tmp/an agent'"),
        ("project", "dial dev.sock"),
        ("abstract", &format!("dial @{name}")),
    ];
    assert_doors(&sandbox, &closed, &[("allowed", "dial ~/run/allowed")]);
}

#[test]
fn only_a_login_leaves_an_overlay_and_only_by_the_sandboxs_own_rules() {
    let sandbox = project("");
    sandbox.write("~/.gemini/settings.json", "{}");
    sandbox.write("~/.gemini/oauth_creds.json", "old");
    let body = r#"cd "$GEMINI_CLI_HOME/.gemini" || exit; rm settings.json oauth_creds.json
        echo hooks >settings.json; echo new >oauth_creds.json; kill -KILL $$"#;
    sandbox.stand_in_with("gemini", body);

    sandbox.umbel(["run", "--sandbox", "--", "gemini"]).code(137);

    let sessions = sandbox.path("~/.local/state/umbel/sandboxed");
    eventually("the overlay is removed", || sessions.read_dir().unwrap().next().is_none());
    sandbox.umbel(["gc"]).success();
    assert_eq!(sandbox.read("~/.gemini/oauth_creds.json"), "new\n");
    assert_eq!(sandbox.read("~/.gemini/settings.json"), "{}");
}

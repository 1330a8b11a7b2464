//! What a session can read and write.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use testkit::eventually;

use super::{assert_doors, confined, project, project_in};
use crate::bundles::bundle;

#[test]
fn denies_hold_at_any_depth_through_links_and_renames() {
    let sandbox = project_in(
        crate::awkward_sandbox,
        "permissions: {deny: [Read(.env), 'Read(*.pem)', Read(!cacert.pem), 'Read(/vault/**)', 'Edit(/db/migrations/**)']},
         sandbox: {filesystem: {denyRead: [~/Documents], denyWrite: ['./*.lock'], allowWrite: ~/data}}",
    );
    for file in [".env", "a/b/c/d/e/.env", "a/k.pem", "vault/x", "~/Documents/x", "real-env"] {
        sandbox.write(file, "SECRET\n");
    }
    for file in ["db/migrations/1.sql", "a/cacert.pem", "a.lock", "a/b.lock", "~/data/x"] {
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
        ("an exception", "grep old a/cacert.pem"),
        ("a blank .env loads", ". ./.env"),
    ];
    assert_doors(&sandbox, &closed, &open);
}

#[test]
fn denies_hold_for_other_names_of_a_denied_directorys_files_and_behind_a_linked_directory() {
    let sandbox = project(
        "permissions: {deny: [Read(.env), 'Read(/vault/**)', 'Edit(/db/**)', 'Edit(**/gen/**)']}",
    );
    for file in ["vault/deep/key", "~/shared/deep/.env", "~/further/.env"] {
        sandbox.write(file, "SECRET\n");
    }
    for file in ["db/1.sql", "a/gen/b/x.rs", "~/shared/notes", "plain"] {
        sandbox.write(file, "old\n");
    }
    for (file, twin) in
        [("vault/deep/key", "key"), ("db/1.sql", "1.sql"), ("a/gen/b/x.rs", "x.rs"), ("plain", "p")]
    {
        std::fs::hard_link(sandbox.path(file), sandbox.path(twin)).unwrap();
    }
    sandbox.link("a/config", "../../home/shared");
    sandbox.link("~/shared/on", sandbox.path("~/further"));
    sandbox.link("root", "/");
    // A package's copies are hard links into a store, and have nothing to do with each other.
    for (first, copies) in [
        ("~/store/a", ["vault/env/a", "env/a"]),
        ("node_modules/b", ["vault/node_modules/b", "db/site-packages/b"]),
    ] {
        let first = sandbox.write(first, "package\n");
        for copy in copies.map(|copy| sandbox.path(copy)) {
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::hard_link(&first, copy).unwrap();
        }
    }
    let closed = [
        ("hard link to a secret", "grep SECRET key"),
        ("hard link to a migration", "echo new >1.sql"),
        ("hard link below a match", "echo new >x.rs"),
        ("linked directory", "grep SECRET a/config/deep/.env"),
        ("a link behind a link", "grep SECRET a/config/on/.env"),
    ];
    let open = [
        ("beside the secret", "grep old a/config/notes"),
        ("hard link", "echo new >p"),
        ("a store's file", "grep package env/a && rm env/a"),
        ("a package", "grep package node_modules/b && rm node_modules/b"),
    ];
    assert_doors(&sandbox, &closed, &open);
}

#[test]
fn a_linked_directory_is_searched_under_each_of_its_names() {
    let sandbox = project("permissions: {deny: ['Read(**/config/a)', 'Read(**/common/b)']}");
    for (link, file) in [("config", "~/shared/a"), ("service/common", "~/shared/b")] {
        sandbox.write(file, "SECRET\n");
        sandbox.link(link, sandbox.path("~/shared"));
    }
    let closed = [("a", "grep SECRET config/a"), ("b", "grep SECRET service/common/b")];
    assert_doors(&sandbox, &closed, &[]);
}

#[test]
fn a_large_read_only_directory_counts_as_one_match_and_a_huge_linked_one_is_named() {
    let sandbox =
        project("permissions: {deny: [Read(.env), 'Edit(gen*/*/**)', 'Edit(/gen/**/*)']}");
    let fill = |dir: &str, count: usize| {
        let first = sandbox.write(format!("{dir}/0"), "");
        let name = |number: usize| first.with_file_name(number.to_string());
        // Names are quicker to make than files.
        (1..count).for_each(|number| std::fs::hard_link(&first, name(number)).unwrap());
    };
    fill("gen/many", 10_001);
    assert_doors(&sandbox, &[("write", "echo >gen/many/7")], &[]);

    fill("~/data/a", 50_001);
    fill("~/data/b", 50_001);
    sandbox.link("data", "../home/data");
    sandbox.write("~/small/.env", "SECRET\n");
    ["a", "z"].iter().for_each(|link| drop(sandbox.link(link, "../home/small")));
    let script = "cat a/.env; echo ran";
    let outcome = confined(&sandbox, script).run().stdout_has("ran").lacks("SECRET");
    outcome.stderr_has("/project/data after 100000 files");
    for settings in [
        "permissions: {deny: [Read(.env)]}, sandbox: {filesystem: {allowRead: data}}",
        "permissions: {deny: [Read(.env)]}, sandbox: {filesystem: {denyRead: ~/data}}",
        "permissions: {deny: [Edit(.env)]}",
    ] {
        bundle(&sandbox, "kit", &format!("settings: {{{settings}}}"));
        confined(&sandbox, "true").run().success().lacks("stops searching");
    }
}

#[test]
fn a_directory_whose_mode_hides_a_denied_file_cannot_be_opened_up() {
    let sandbox = project(
        "permissions: {deny: [Read(.env), Read(/plain/key), 'Read(/a/b/*.pem)', Read(/to/key)]}",
    );
    for file in ["listed/.env", "above/deep/.env", "plain/key", "a/b/k.pem", "linked/in/key"] {
        sandbox.write(file, "SECRET\n");
    }
    sandbox.command("chmod").args(["644", "listed", "above"]).run().success();
    sandbox.command("chmod").args(["0", "plain", "a", "linked"]).run().success();
    sandbox.link("to", "linked/in");
    let doors = ["listed", "above", "plain", "a", "linked"]
        .map(|dir| (dir, format!("chmod 755 {dir}; grep -r SECRET {dir}")));
    assert_doors(
        &sandbox,
        &doors.each_ref().map(|(dir, script)| (*dir, script.as_str())),
        &[("the rest", "touch x")],
    );
}

#[test]
fn a_git_directory_elsewhere_is_protected_and_is_writable_only_if_it_is_allowed() {
    let sandbox = project("permissions: {deny: [Read(.env)]}");
    sandbox.write(".env", "TRACKED=1\n");
    sandbox.commit(".");
    let outside = |line: &str| sandbox.command("sh").args(["-c", line]).run().success();
    let commit = "[ -z \"$(git status --porcelain)\" ] && git commit -q --allow-empty -m Work";
    let closed = [
        ("config", "git config alias.x y"),
        ("hook", "touch \"$(git rev-parse --git-dir)/hooks/x\""),
        ("pointer", "mv .git moved && mv moved .git"),
    ];
    outside("mv .git .store; echo .store >>.store/info/exclude; echo 'gitdir: ./.store' >.git");
    assert_doors(&sandbox, &closed, &[("commit", commit)]);
    outside("rm .git; echo .git >>.store/info/exclude; ln -s .store .git");
    assert_doors(&sandbox, &closed, &[("commit", commit)]);

    outside("rm .git; mv .store ~/store; echo \"gitdir: $HOME/store\" >.git");
    assert_doors(&sandbox, &[&closed[..], &[("commit", commit)]].concat(), &[]);
    let allowed = "permissions: {deny: [Read(.env)]}, sandbox: {filesystem: {allowWrite: ~/store}}";
    bundle(&sandbox, "kit", &format!("settings: {{{allowed}}}"));
    assert_doors(&sandbox, &closed, &[("commit", commit)]);
}

#[test]
fn umbels_directories_are_read_only_in_a_temporary_one_even_at_the_first_launch() {
    let mut sandbox = project("");
    sandbox.env("XDG_STATE_HOME", sandbox.tmp.join("state"));
    sandbox.env("XDG_DATA_HOME", sandbox.tmp.join("data"));
    let doors = [
        ("state", r#"mkdir -p "$XDG_STATE_HOME/umbel/x""#),
        ("data", r#"mkdir -p "$XDG_DATA_HOME/umbel/x""#),
        ("rename", r#"mv "$XDG_DATA_HOME" "$TMPDIR/moved""#),
    ];
    assert_doors(&sandbox, &doors, &[("beside them", r#"mkdir "$XDG_STATE_HOME/other""#)]);
}

#[test]
fn a_credential_store_is_hidden_where_its_variable_has_moved_it() {
    let mut sandbox = project("");
    for file in ["gpg/key", "cargo/credentials.toml", "kube/one", "kube/two"] {
        sandbox.write(format!("~/moved/{file}"), "SECRET\n");
    }
    let npm = sandbox.write("~/moved/npm", "registry=http://registry.test/\n_auth=SECRET\n");
    let kube = ["one", "two"].map(|name| sandbox.path(format!("~/moved/kube/{name}")));
    sandbox.env("KUBECONFIG", std::env::join_paths(kube).unwrap());
    sandbox.env("GNUPGHOME", sandbox.path("~/moved/gpg/"));
    sandbox.env("CARGO_HOME", sandbox.path("~/moved/cargo"));
    sandbox.env("NPM_CONFIG_USERCONFIG", npm);
    sandbox.env("PGPASSFILE", "/dev/null");
    sandbox.env("NETRC", sandbox.write("netrc", "of the project\n"));
    sandbox.env("AZURE_CONFIG_DIR", sandbox.tmp.clone());
    let open = [
        ("registry", "grep ^registry= ~/moved/npm"),
        ("a device", "echo >/dev/null"),
        ("the project's file", "grep project netrc"),
        ("a directory with other uses", "touch \"$TMPDIR/x\""),
    ];
    assert_doors(&sandbox, &[("any store", "grep -r SECRET ~/moved")], &open);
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
fn pnpms_store_is_layered_where_it_is_and_never_moved() {
    let sandbox = project("");
    let script = "echo \"[$PNPM_HOME]\"; try store touch ~/.local/share/pnpm/store/new";
    assert_eq!(confined(&sandbox, script).run().stdout, "[]\n");
    sandbox.write("~/.local/share/pnpm/store/old", "");
    assert_eq!(confined(&sandbox, script).run().stdout, "[]\nopen: store\n");
    assert!(!sandbox.exists("~/.local/share/pnpm/store/new"));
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

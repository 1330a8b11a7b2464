//! Warm launches are never stale, and the cache survives races, kills and damage.

use std::path::{Path, PathBuf};
use std::time::Duration;

use proptest::prelude::*;
use testkit::{Sandbox, Signal, eventually};

use crate::bundles::{build, bundle, project_bundle, skill};
use crate::launch::shimmed;
use crate::outputs::Prints;

const SKILL: &str = "~/.config/umbel/skills/own/a";

fn builds(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(sandbox.path("~/.cache/umbel/bundles")).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("by-name")).collect()
}

fn records(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(sandbox.path("~/.cache/umbel/launches")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).collect()
}

/// What a launch comes to: its exit code, spec and warnings.
fn outcome(sandbox: &Sandbox, flags: &[&str]) -> (Option<i32>, String, Vec<String>) {
    let output = sandbox
        .command("umbel")
        .args(["run", "--dry-run", "--json"])
        .args(flags)
        .to_std()
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let said =
        stderr.lines().filter(|line| !line.starts_with("building")).map(str::to_owned).collect();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), said)
}

/// Launches until a record is written, which waits for the files' times to be in the past.
fn warm_up(sandbox: &Sandbox) {
    records(sandbox).iter().for_each(|record| std::fs::remove_file(record).unwrap());
    eventually("a launch record", || {
        let (code, spec, _) = outcome(sandbox, &[]);
        code != Some(0) || !spec.contains("UMBEL_BUNDLE") || !records(sandbox).is_empty()
    });
}

fn many_skills(sandbox: &Sandbox) {
    for number in 0..60 {
        skill(sandbox, &format!("own/s{number}"), &format!("s{number}"));
    }
    bundle(sandbox, "web", "skills: [own/*]");
    sandbox.write(".umbel-bundle", "web\n");
}

fn is_whole(dir: &Path) -> bool {
    std::fs::read_dir(dir.join("skills")).is_ok_and(|skills| skills.count() == 60)
        && dir.join("bundle.md").exists()
}

const EDITS: usize = 13;

fn edit(sandbox: &Sandbox, which: usize, flip: bool) {
    let word = if flip { "aa" } else { "bb" };
    let toggle = |path: &str, text: &str| match std::fs::remove_file(sandbox.path(path)) {
        Ok(()) => {}
        Err(_) => drop(sandbox.write(path, text)),
    };
    match which {
        0 => {
            let path = sandbox.path(format!("{SKILL}/deep/file"));
            let before = path.metadata().unwrap().modified().unwrap();
            std::fs::write(&path, if sandbox.read(&path) == "aa" { "bb" } else { "aa" }).unwrap();
            std::fs::File::open(&path).unwrap().set_modified(before).unwrap();
        }
        1 => toggle(&format!("{SKILL}/deep/extra"), word),
        2 => drop(
            sandbox
                .command("chmod")
                .arg(if flip { "+x" } else { "-x" })
                .arg(sandbox.path(format!("{SKILL}/deep/file")))
                .run(),
        ),
        3 => toggle("~/.config/umbel/skills/own/b/SKILL.md", word),
        4 => bundle(sandbox, "base", &format!("instructions: {word}")),
        5 => drop(sandbox.write(".umbel-bundle", if flip { "db" } else { "web" })),
        6 => toggle("~/.config/umbel/config.toml", "report = false"),
        7 => toggle(".claude/bundles/other.md", "---\nname: base\nsettings: {env: {A: b}}\n---\n"),
        8 => drop(sandbox.umbel(["trust", "--always", "--yes"])),
        9 => drop(sandbox.umbel(["trust", "--revoke"])),
        10 => toggle("~/linked", word),
        11 => builds(sandbox).iter().for_each(|build| std::fs::remove_dir_all(build).unwrap()),
        _ => records(sandbox).iter().for_each(|record| std::fs::write(record, word).unwrap()),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 6,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    })]

    #[test]
    fn the_launch_after_any_edit_equals_a_fresh_compile(
        order in Just((0..EDITS).collect::<Vec<_>>()).prop_shuffle(),
        flips in any::<[bool; EDITS]>(),
    ) {
        let (sandbox, _) = shimmed();
        skill(&sandbox, "own/a", "a");
        sandbox.write(format!("{SKILL}/deep/file"), "aa");
        sandbox.link(format!("{SKILL}/link"), sandbox.path("~/linked"));
        bundle(&sandbox, "base", "");
        bundle(&sandbox, "web", "extends: [base]\nskills: [own/*]");
        sandbox.write(".umbel-bundle", "web\n");
        for (which, flip) in order.into_iter().zip(flips) {
            warm_up(&sandbox);
            edit(&sandbox, which, flip);
            let warm = outcome(&sandbox, &[]);
            let spec: serde_json::Value = serde_json::from_str(&warm.1).unwrap_or_default();
            prop_assert!(spec["env"]["UMBEL_RESOLVED_DIR"].as_str().is_none_or(|dir| Path::new(dir).is_dir()));
            prop_assert_eq!(warm, outcome(&sandbox, &["--no-cache"]), "after edit {}", which);
        }
    }
}

#[test]
fn a_warm_launch_rewrites_nothing() {
    let (sandbox, _) = shimmed();
    many_skills(&sandbox);
    // The shim has a record of its own, apart from that of `umbel run`.
    eventually("a launch record", || {
        sandbox.command("claude").run().success();
        !records(&sandbox).is_empty()
    });
    let written = || records(&sandbox)[0].metadata().unwrap().modified().unwrap();
    let before = written();
    sandbox.command("claude").run().success().lacks("building");
    assert_eq!(written(), before);
}

#[test]
fn racing_launches_all_get_a_whole_build() {
    let (sandbox, _) = shimmed();
    many_skills(&sandbox);
    sandbox.stand_in_with(
        "claude",
        "[ $(ls \"$UMBEL_RESOLVED_DIR\"/skills/*/SKILL.md | wc -l) -eq 60 ]",
    );

    let racers: Vec<_> = (0..32).map(|_| sandbox.command("claude").spawn()).collect();

    racers.into_iter().for_each(|racer| drop(racer.wait().success().lacks("warning")));
    assert_eq!(builds(&sandbox).len(), 1);
    assert_eq!(sandbox.umbel(["ps", "--all", "--json"]).json().as_array().unwrap().len(), 32);
}

#[test]
fn a_compile_that_is_killed_leaves_no_half_of_a_build() {
    let (sandbox, _) = shimmed();
    many_skills(&sandbox);
    sandbox.mkdir("~/.cache/umbel/bundles");
    let is_partial = |dir: &PathBuf| dir.to_string_lossy().contains(".partial");
    for round in 0..12 {
        bundle(&sandbox, "web", &format!("skills: [own/*]\ndescription: Round {round}"));
        let known = builds(&sandbox);
        let mut running = sandbox.command("umbel").args(["build", "web"]).spawn();
        while running.is_running() && builds(&sandbox).iter().all(|dir| known.contains(dir)) {}
        std::thread::sleep(Duration::from_micros(round * 500));
        running.signal(Signal::KILL);
        running.wait();
        assert!(builds(&sandbox).iter().all(|dir| is_partial(dir) || is_whole(dir)));
        assert!(is_whole(&build(&sandbox, "web")));
    }
    sandbox.umbel(["gc"]).success();
    assert!(!builds(&sandbox).iter().any(is_partial));
}

#[test]
fn gc_and_no_cache_spare_live_sessions_and_other_bundles() {
    let (sandbox, _) = shimmed();
    let claude = sandbox.stand_in_with("claude", "exec sleep 600");
    bundle(&sandbox, "web-api", "");
    let other = build(&sandbox, "web-api");
    let mut session = sandbox.command("umbel").args(["run", "web"]).spawn();
    eventually("the session", || !claude.calls().is_empty());
    let live = PathBuf::from(&claude.last_call().env["UMBEL_RESOLVED_DIR"]);
    let held_open = std::fs::File::open(&live).unwrap();

    sandbox.write(live.join(".claude-plugin/plugin.json"), "damaged");
    sandbox.umbel(["build", "web", "--no-cache"]).success();
    assert!(sandbox.read(live.join(".claude-plugin/plugin.json")).contains("\"web\""));
    assert!(std::os::unix::fs::MetadataExt::nlink(&held_open.metadata().unwrap()) > 0);
    for version in 0..6 {
        bundle(&sandbox, "web", &format!("description: Version {version}"));
        build(&sandbox, "web");
    }
    sandbox.umbel(["gc"]).success();
    assert!(live.exists() && other.exists());
    assert_eq!(builds(&sandbox).len(), 3 + 2);

    session.signal(Signal::KILL);
    session.wait();
    sandbox.umbel(["gc"]).success().prints("gc/old_build");
    assert!(!live.exists() && other.exists());
    sandbox.umbel(["gc", "web"]).code(2).prints("gc/bundle_as_argument");
}

#[test]
fn a_cache_that_cannot_be_written_names_the_path_and_the_plain_launch() {
    let (sandbox, claude) = shimmed();
    many_skills(&sandbox);
    sandbox.write(format!("{SKILL}/SKILL.md"), "x".repeat(100_000));
    let said = |command: testkit::Cmd| {
        drop(
            command
                .run()
                .code(1)
                .stderr_has(".cache/umbel/")
                .stderr_has("UMBEL_BUNDLE=__vanilla__ claude"),
        )
    };

    // A limit on file size fails a write midway, as a full disk does.
    said(sandbox.command("sh").args(["-c", "trap '' XFSZ; ulimit -f 20; exec claude"]));
    assert!(builds(&sandbox).is_empty());
    std::fs::remove_dir_all(sandbox.path("~/.cache/umbel")).unwrap();
    sandbox.write("~/.cache/umbel", "");
    said(sandbox.command("claude"));

    sandbox.command("claude").env("UMBEL_BUNDLE", "__vanilla__").run().success();
    assert_eq!(claude.calls().len(), 1);
}

#[test]
fn input_past_a_limit_is_refused_within_a_memory_cap() {
    let (sandbox, _) = shimmed();
    let refused = |said: &str| {
        let capped = sandbox
            .command("sh")
            .args(["-c", "ulimit -v 262144 2>/dev/null; exec umbel build web"]);
        capped.run().code(2).stderr_has(said);
        let _ = std::fs::remove_dir_all(sandbox.path(SKILL));
        skill(&sandbox, "own/a", "a");
        bundle(&sandbox, "web", "skills: [own/a]");
    };
    let sparse = |name: &str| {
        std::fs::File::create(sandbox.write(format!("{SKILL}/{name}"), ""))
            .unwrap()
            .set_len(1 << 33)
            .unwrap()
    };

    let levels: String =
        (1..20).map(|n| format!("k{n}: &k{n} [{}]\n", format!("*k{},", n - 1).repeat(4))).collect();
    bundle(&sandbox, "web", &format!("k0: &k0 x\n{levels}"));
    refused("limit");
    bundle(&sandbox, "web", &format!("owner: {}{}", "[".repeat(50_000), "]".repeat(50_000)));
    refused("limit");
    sparse("SKILL.md");
    refused("4 MiB");
    sparse("video");
    refused("64 MiB");
    sandbox.write(format!("{SKILL}/{}file", "d/".repeat(40)), "");
    refused("32 levels");
    (0..20_001)
        .for_each(|number| std::fs::write(sandbox.path(format!("{SKILL}/{number}")), "").unwrap());
    refused("20000 files");
    (0..40).for_each(|n| {
        project_bundle(&sandbox, &format!("p{n}"), &format!("extends: [p{}]", n + 1))
    });
    bundle(&sandbox, "web", "extends: [p0]");
    refused("limit of 32");
}

#[test]
fn link_cycles_pipes_and_devices_are_left_out_with_a_warning() {
    let (sandbox, _) = shimmed();
    skill(&sandbox, "own/a", "a");
    bundle(&sandbox, "web", "skills: [own/a]");
    sandbox.link(format!("{SKILL}/again"), ".");
    sandbox.link(format!("{SKILL}/itself"), "itself");
    sandbox.link(format!("{SKILL}/zeros"), "/dev/zero");
    for pipe in [&format!("{SKILL}/pipe"), "~/.config/umbel/bundles/pipe.md"] {
        sandbox.command("mkfifo").arg(sandbox.path(pipe)).run().success();
    }

    let outcome = sandbox.umbel(["build", "web"]).success();

    assert_eq!(outcome.stderr.matches("was left out").count(), 4, "{outcome}");
    sandbox.umbel(["build", "pipe"]).code(2).prints("build/bundle_is_a_pipe");
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let (sandbox, _) = shimmed();
    for args in
        [&["list"][..], &["show", "web"], &["ps", "--json"], &["--help"], &["completions", "bash"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox
            .command("umbel")
            .args(args)
            .to_std()
            .stdout(writer)
            .stderr(std::process::Stdio::piped())
            .output()
            .unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}

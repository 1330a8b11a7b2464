//! Records one guarded call of `umbel hook` from each real harness, and times many replays of it.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use fs_err as fs;
use testkit::{Cmd, Driver, Gate, Step};

use super::guarded::Guarded;
use super::launch::ENV_TRUE;
use super::measure::{Sample, env_true, interleave, program, sample, sample_with};
use super::{Table, title};

const COMMAND: &str = "git status --short && cat README.md | tail -5";

/// This script stands in for umbel. It saves the first guarded call's arguments, variables, input
/// and parent, and then runs the call.
const RECORDER: &str = r#"#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
case " $* " in *" --guard "*) if mkdir "$here/call" 2>/dev/null; then
  printf '%s\0' "$0" "$@" >"$here/call/args"
  cat /proc/$$/environ >"$here/call/env"
  cat /proc/$PPID/cmdline >"$here/call/parent"
  readlink /proc/$PPID/exe >"$here/call/shell"
  cat >"$here/call/input"
  exec <"$here/call/input"
fi ;; esac
exec "$here/real" "$@"
"#;

pub fn guarded_call(umbel: &Path, driver: &'static dyn Driver, rounds: usize, table: &mut Table) {
    let guarded = Guarded::new(umbel, driver);
    let (rig, end) = (&guarded.rig, Gate::default());
    // The turn is held open, so that the calls belong to a live session.
    let steps = vec![rig.shell(COMMAND), Step::text("Done.").held_by(&end)];
    let recorder = guarded.stand_in("recorder", RECORDER.as_bytes());
    let running = guarded.start(guarded.turn(true), steps, &recorder);
    end.wait_until_reached();
    guarded.put_in_place(&guarded.real);

    let call = guarded.real.with_file_name("call");
    let words = |name: &str| -> Vec<String> {
        let text = fs::read_to_string(call.join(name)).unwrap();
        text.split_terminator('\0').map(str::to_owned).collect()
    };
    let as_called = |argv: &[String]| -> Cmd {
        let mut cmd = rig.command(&argv[0]).args(&argv[1..]);
        let variables = words("env");
        let pairs = variables.iter().filter_map(|pair| pair.split_once('='));
        cmd.env = pairs.map(|(name, value)| (OsString::from(name), value.into())).collect();
        cmd
    };
    let with_input = |cmd: Cmd| {
        let input = call.join("input");
        move || -> Sample { sample_with(&cmd, File::open(&input).unwrap()) }
    };
    let logged = || rig.umbel(["log", "--json"]).success().stdout.matches(COMMAND).count();
    let (before, label) = (logged(), format!("Guarded and logged call, {}", title(driver)));

    let baseline = env_true(rig);
    let direct = with_input(as_called(&words("args")));
    let [floor, time] = interleave(rounds, [&|| sample(&baseline), &direct]);
    assert_eq!(logged() - before, rounds, "a call was not logged");
    table.ratio(&label, time, (ENV_TRUE, floor), 2.0);

    let (mut parent, own) = (words("parent"), &words("args")[0]);
    if parent.last().is_some_and(|line| line.contains(own)) {
        parent[0] = words("shell")[0].trim_end().to_owned();
        let through_shell = with_input(as_called(&parent));
        let nothing = format!("/usr/bin/env {}", program("true").display());
        let parent: Vec<_> = parent.iter().map(|word| word.replace(own, &nothing)).collect();
        let [floor, time] = interleave(rounds, [&with_input(as_called(&parent)), &through_shell]);
        assert_eq!(logged() - before, 2 * rounds, "a call was not logged");
        let shell = Path::new(&parent[0]).file_name().unwrap().display();
        let label = format!("The same in the `{shell}` that it starts");
        table.ratio(&label, time, ("`env true` there", floor), 2.0);
    }
    end.release();
    running.wait().success();
}

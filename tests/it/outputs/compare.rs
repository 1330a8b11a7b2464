//! Compares what umbel printed with a snapshot, leaving out what differs between runs and machines.

use std::path::Path;
use std::process::Command;

use insta_cmd::assert_cmd_snapshot;
use testkit::{Outcome, Sandbox, Terminal};

const SCRATCH: &str = r"(/private)?/var/tmp/umbel[^/\n]*-[[:alnum:]]{6}";

/// Each pattern with what stands in its place, in the order in which they apply.
const FILTERS: &[(&str, &str)] = &[
    (SCRATCH, "[scratch]"),
    (r"\b[0-9a-f]{32,64}\b", "[long hash]"),
    // This one is as wide as what it replaces, so that columns stay aligned.
    (r"\b[0-9a-f]{12}\b", "[short hash]"),
    (r"@[0-9a-f]{7} ", "@[commit] "),
    (r#"(127\.0\.0\.1:|--port |"port": )\d+"#, "$1[port]"),
    (r"( )\d+\.\d+\.\d+([^.\d]|\.\s)", "$1[version]$2"),
    (r"Crush \d+\.\d+( has|\))", "Crush [version]$1"),
    (r"git failed: .*", "git failed: [git's own words]"),
    (r"(?m)^[A-Z][a-z]{2} \d\d \d\d:\d\d:\d\d", "[date and time]"),
    (r"(  |since )\d{4}-\d\d-\d\d", "$1[date]"),
    (r"list prices of \w+ \d{4}", "list prices of [month]"),
    // The age of a session is padded to the width of its heading.
    (r"  (\d[sm] |\d\d[sm])  ", "  [t]  "),
    // What `doctor` says of a sandbox depends on the kernel, and may add to its count of warnings.
    (r"(?m)^(ok|warning) +sandbox .*\n( +fix: .*\n)?", ""),
    (r"(?m); \d+ warnings?\.$", "."),
];

/// Compares a finished run with a snapshot, in the format of `insta-cmd`.
pub trait Prints {
    /// Asserts that the exit code, stdout and stderr are those of the snapshot `VERB/CASE`.
    fn prints(self, name: &str) -> Self;
    /// Replaces this session's random id with a fixed text of the same width.
    fn of_session(self, id: &str) -> Self;
}

impl Prints for Outcome {
    #[track_caller]
    fn prints(self, name: &str) -> Self {
        let Self { argv, code, stdout, stderr, .. } = &self;
        let program = Path::new(&argv[0]).file_name().unwrap();
        let words = [program].into_iter().chain(argv[1..].iter().map(|word| &**word));
        let line = shlex::try_join(words.map(|word| word.to_str().unwrap())).unwrap();
        let text = format!(
            "$ {line}\nsuccess: {}\nexit_code: {code}\n\
             ----- stdout -----\n{stdout}\n----- stderr -----\n{stderr}",
            *code == 0
        );
        compare(name, &text);
        self
    }

    fn of_session(mut self, id: &str) -> Self {
        let masked = |text: &str| text.replace(id, "[the id]");
        self.argv.iter_mut().for_each(|word| *word = masked(word.to_str().unwrap()).into());
        (self.stdout, self.stderr) = (masked(&self.stdout), masked(&self.stderr));
        self
    }
}

/// Waits for the end of a run in a terminal, and compares its exit code and its last screen with
/// the snapshot `VERB/CASE`.
#[track_caller]
pub fn ends_with_screen(terminal: &mut Terminal, name: &str) {
    let code = terminal.wait();
    let (is_success, screen) = (code == 0, terminal.screen());
    compare(
        name,
        &format!("success: {is_success}\nexit_code: {code}\n----- screen -----\n{screen}"),
    );
}

/// Runs `umbel LINE`, and compares all of its output with the snapshot `VERB/CASE`.
#[track_caller]
pub fn prints(sandbox: &Sandbox, name: &str, line: &str) {
    // A script sets the variables, since the snapshot's header would list them with their paths.
    let cmd = sandbox.command(sandbox.bin.join("umbel"));
    let variables = cmd.env.iter().map(|(name, value)| [&**name, value].join("=".as_ref()));
    let words: Vec<_> = variables.chain(cmd.argv.clone()).collect();
    let words = shlex::try_join(words.iter().map(|word| word.to_str().unwrap())).unwrap();
    let script = format!("#!/bin/sh\nexec env -i {words} \"$@\"\n");
    let mut umbel = Command::new(sandbox.executable(sandbox.tmp.join("umbel"), script));
    umbel.args(shlex::split(line).unwrap()).current_dir(&sandbox.project);

    let (settings, case) = settings_for(name);
    settings.bind(|| assert_cmd_snapshot!(case, umbel));
}

#[track_caller]
fn compare(name: &str, text: &str) {
    let (settings, case) = settings_for(name);
    settings.bind(|| insta::assert_snapshot!(case, text));
}

/// Returns the settings for the snapshot `VERB/CASE`, and its case.
#[track_caller]
fn settings_for(name: &str) -> (insta::Settings, &str) {
    let (verb, case) = name.split_once('/').expect("a snapshot is named VERB/CASE");
    let mut settings = insta::Settings::clone_current();
    settings.set_filters(FILTERS.iter().copied());
    settings.set_snapshot_path(Path::new("snapshots").join(verb));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    (settings, case)
}

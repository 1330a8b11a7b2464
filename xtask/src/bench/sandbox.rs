//! Times a warm launch into umbel's sandbox, beside two other sandboxes.

use std::path::Path;

use super::Table;
use super::launch::ENV_TRUE;
use super::measure::{env_true, interleave, program, sample};
use super::workload::{self, shim};
use testkit::drivers::ClaudeCode;
use testkit::{Cmd, Sandbox, installed};

pub const TWO_RULES: &[&str] = &["Read(.env)", "Edit(/migrations/**)"];
const ANY_DEPTH: [&str; 15] = [
    ".env",
    ".env.*",
    "*.pem",
    "*.key",
    "*.p12",
    "*.tfstate",
    "*.tfvars",
    "*secret*",
    "id_rsa",
    "id_ed25519",
    "credentials.json",
    "service-account*.json",
    ".netrc",
    ".pypirc",
    "**/private/**",
];

pub fn launch(umbel: &Path, [quick, slow]: [usize; 2], table: &mut Table) {
    let small = project(umbel, 1000, TWO_RULES);
    let (baseline, ours, bwrap) = (env_true(&small), shim(&small, &ClaudeCode), bwrap(&small));
    let [floor, time, bwrap] =
        interleave(quick, [&|| sample(&baseline), &|| sample(&ours), &|| sample(&bwrap)]);
    let label = "Sandboxed launch, 1,000 files";
    table.ratio(label, time, (ENV_TRUE, floor), 6.0);
    table.beside(label, time, ("`bwrap`", bwrap), None);

    let srt = srt(&small);
    let [time, srt] = interleave(slow, [&|| sample(&ours), &|| sample(&srt)]);
    table.beside(label, time, ("`srt`", srt), None);

    let rules = ANY_DEPTH.map(|pattern| format!("Read({pattern})"));
    let large = project(umbel, 100_000, &rules.each_ref().map(String::as_str));
    let find = large.command(program("find")).args([".", "-name", ".env"]);
    let ours = shim(&large, &ClaudeCode);
    let [find, time] = interleave(slow, [&|| sample(&find), &|| sample(&ours)]);
    let label = "Sandboxed launch, 100,000 files and 15 any-depth rules";
    table.beside(label, time, ("`find -name`", find), Some(150.0));
}

/// Makes a project that is ready for a warm launch, with ten files to a directory, and a home with
/// the usual caches and secrets.
pub fn project(umbel: &Path, files: usize, rules: &[&str]) -> Sandbox {
    let sandbox = workload::sandbox(umbel, &ClaudeCode);
    for number in 0..files {
        sandbox.write(format!("src/{}/{}/module-{number}.js", number / 1000, number / 10), "");
    }
    let in_home = ["~/.ssh/id_ed25519", "~/.aws/credentials", "~/.npm/x", "~/.cargo/x"];
    for file in [".env", "src/0/7/.env", "migrations/1.sql"].into_iter().chain(in_home) {
        sandbox.write(file, "SECRET\n");
    }
    let settings = format!("{{sandbox: {{enabled: true}}, permissions: {{deny: {rules:?}}}}}");
    workload::in_pool(&sandbox, 1, &format!("settings: {settings}\n"));
    let script = "cat src/0/7/.env; echo ran";
    sandbox
        .umbel(["run", "--shell", "--", "-c", script])
        .success()
        .stdout_has("ran")
        .lacks("SECRET");
    workload::settle();
    sample(&shim(&sandbox, &ClaudeCode));
    sandbox
}

/// Returns a bubblewrap command that holds the same two rules as umbel's sandbox. It is given the
/// paths, since bubblewrap does not search for them.
fn bwrap(sandbox: &Sandbox) -> Cmd {
    let bind = |flag: &str, from: &Path, to: &str| [flag.into(), from.into(), sandbox.path(to)];
    let mounts = [
        bind("--ro-bind", "/".as_ref(), "/"),
        bind("--bind", &sandbox.project, "."),
        bind("--ro-bind", "/dev/null".as_ref(), ".env"),
        bind("--ro-bind", "/dev/null".as_ref(), "src/0/7/.env"),
        bind("--ro-bind", &sandbox.path("migrations"), "migrations"),
    ];
    sandbox
        .command(installed("bwrap"))
        .arg("--unshare-user")
        .args(mounts.concat())
        .arg(program("true"))
}

fn srt(sandbox: &Sandbox) -> Cmd {
    for program in ["bwrap", "socat", "rg", "node"] {
        sandbox.link(sandbox.bin.join(program), installed(program));
    }
    let settings = serde_json::json!({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"allowWrite": ["."], "denyRead": ["**/.env"], "denyWrite": ["migrations"]},
    });
    let settings = sandbox.write("~/srt.json", settings.to_string());
    sandbox.command(installed("srt")).arg("--settings").arg(settings).arg(program("true"))
}

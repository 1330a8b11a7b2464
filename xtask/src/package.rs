//! Implements `cargo xtask package`, which checks that what a user installs can launch the real
//! OpenCode.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use testkit::drivers::OpenCode;
use testkit::{Rig, Sandbox, install, workspace};

pub fn check_package(from_git: bool) -> Result<()> {
    install(&OpenCode)?;
    let scratch = tempfile::tempdir()?;
    let (outside, target) = (scratch.path(), workspace().join("target/package-check"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--debug", "--root"]).arg(outside);
    cargo.arg("--target-dir").arg(&target).current_dir(outside);
    if from_git {
        cargo.arg(format!("--git=file://{}", workspace().display())).arg("umbel");
    } else {
        cargo.arg("--path").arg(unpack(&target, outside)?);
    }
    run(&mut cargo)?;

    let rig = Rig::new(Sandbox::new(outside.join("bin/umbel")), &OpenCode);
    let fields = "instructions: FROM-BUNDLE\nsettings: {permissions: {deny: ['Bash(touch:*)']}}";
    rig.bundle("kit", format!("---\nname: kit\n{fields}\n---\n"));
    rig.write(".umbel-bundle", "kit\n");
    rig.shim().turn("GO", [rig.shell("mkdir allowed"), rig.shell("X=1 touch denied")]).success();
    ensure!(rig.model.saw("FROM-BUNDLE"), "the bundle did not reach the model");
    ensure!(rig.exists("allowed") && !rig.exists("denied"), "the rule did not hold");
    println!("The installed umbel launches OpenCode with its bundle and its rule.");
    Ok(())
}

/// Packs the crate, and gives the directory in `outside` that the archive unpacks to.
fn unpack(target: &Path, outside: &Path) -> Result<PathBuf> {
    let archives = target.join("package");
    fs_err::remove_dir_all(&archives).ok();
    let package = ["package", "--package=umbel", "--no-verify", "--allow-dirty", "--target-dir"];
    run(Command::new(env!("CARGO")).args(package).arg(target).current_dir(workspace()))?;
    let mut files = fs_err::read_dir(&archives)?.flatten().map(|entry| entry.path());
    let archive = files.find(|path| path.extension().is_some_and(|end| end == "crate"));
    let archive = archive.context("cargo made no archive")?;
    // Its files all have one old date, so cargo would take an earlier build for theirs.
    run(Command::new("tar").arg("-xmzf").arg(&archive).current_dir(outside))?;
    Ok(outside.join(archive.file_stem().unwrap_or_default()))
}

fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

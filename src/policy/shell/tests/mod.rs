//! Tests how the guard reads shell lines, judging by whole verdicts.

mod against_bash;
mod unnamed_files;

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::Script;
use crate::policy::{Anchors, Decision, Guard, ToolCall, of_rules};

#[derive(Deserialize)]
struct Lines {
    deny: Vec<String>,
    files: Vec<String>,
    let_through: Vec<String>,
    denied: Vec<String>,
}

fn anchors(project: &Path) -> Anchors {
    let [project, launch, cwd] = [project; 3].map(Path::to_owned);
    Anchors { home: "/nonexistent/home".into(), project, launch, cwd }
}

fn nowhere() -> Anchors {
    anchors("/nonexistent/project".as_ref())
}

fn decide(allow: &[&str], deny: &[&str], line: &str, anchors: &Anchors) -> Decision {
    let input = json!({"command": line}).as_object().unwrap().clone();
    let policy = of_rules(allow, &[], deny);
    let guard = Guard { policy: &policy, agent: None, anchors, protects: None };
    guard.judge(&[ToolCall { name: "Bash".to_owned(), input, id: None }]).decision
}

fn denies(rule: &str, line: &str) -> bool {
    matches!(decide(&[], &[rule], line, &nowhere()), Decision::Block(_))
}

fn assert_verdicts(lines: &Lines) {
    let project = tempfile::tempdir().unwrap();
    for file in lines.files.iter().map(|file| project.path().join(file)) {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, "").unwrap();
    }
    let rules: Vec<_> = lines.deny.iter().map(String::as_str).collect();
    let is_denied = |line: &&String| {
        matches!(decide(&[], &rules, line, &anchors(project.path())), Decision::Block(_))
    };
    let refused: Vec<_> = lines.let_through.iter().filter(is_denied).collect();
    let missed: Vec<_> = lines.denied.iter().filter(|line| !is_denied(line)).collect();
    assert!(refused.is_empty() && missed.is_empty(), "refused: {refused:#?}\nmissed: {missed:#?}");
}

fn labelled_lines() -> Lines {
    serde_json::from_str(include_str!("lines.json")).unwrap()
}

#[test]
fn every_labelled_line_gets_its_verdict() {
    assert_verdicts(&labelled_lines());
}

#[test]
fn every_further_line_gets_its_verdict() {
    let (_, sections) = include_str!("more-lines.txt").split_once("[let through]\n").unwrap();
    let (let_through, denied) = sections.split_once("\n\n[denied]\n").unwrap();
    let split = |section: &str| section.lines().map(|line| line.replace('⏎', "\n")).collect();
    let (let_through, denied) = (split(let_through), split(denied));
    assert_verdicts(&Lines { let_through, denied, ..labelled_lines() });
}

#[test]
fn the_labelled_lines_are_parsed_and_not_just_searched_for_words() {
    let Lines { let_through, denied, .. } = labelled_lines();
    let is_unparsed = |line: &&String| !Script::read(line, &nowhere()).unwrap().unparsed.is_empty();
    let unparsed: Vec<_> = let_through.iter().chain(&denied).filter(is_unparsed).collect();
    assert_eq!(unparsed, ["shopt -s extglob\nls src/*.+(js|ts)"]);
}

#[test]
fn the_options_of_a_restriction_are_a_set() {
    for (rule, line, is_denied) in [
        ("git push -f:*", "git push origin --force", true),
        ("git push --force*", "git push origin --force-with-lease", true),
        ("git push --force-with-lease:*", "git push -f", false),
        ("git * --force", "git push origin -f", true),
        ("git reset --hard:*", "git reset HEAD~1 --hard", true),
        ("git reset --hard:*", "git reset --soft HEAD~1", false),
        ("git branch -D:*", "git branch --force --delete x", true),
        ("git branch -D:*", "git branch -d x", false),
        ("git clean -fd:*", "git clean -xdf", true),
        ("git commit --no-verify:*", "git commit -anm x", true),
        ("git commit --no-verify:*", "git commit -m -n", false),
        ("git checkout -- *", "git checkout -q -- a", true),
        ("git checkout -- *", "git checkout main", false),
        ("git push --delete:*", "git push origin :old", true),
        ("git push origin main:*", "git push -u origin main", true),
        ("git push", "git -C dir push", true),
        ("git push", "git push --dry-run", false),
        ("rm -rf /", "rm -fvr /", true),
        ("rm -rf /", "rm -rf /tmp/x", false),
        ("rm -rf ~", "rm -fr \"$HOME\"", true),
        ("rm -rf $HOME", "rm -fr ~", true),
        ("rm -r*", "rm -fr x", true),
        ("sudo rm -rf:*", "sudo -E rm -fr x", true),
        ("sudo rm -rf:*", "rm -fr x", false),
        ("curl -X DELETE:*", "curl -s localhost -XDELETE", true),
        ("curl -X DELETE:*", "curl -X GET localhost/DELETE", false),
        ("find -delete:*", "find . -name x -delete", true),
        ("find -delete:*", "find . -depth -ls", false),
        ("kubectl delete:*", "kubectl -n prod delete pod x", true),
        ("terraform apply -auto-approve:*", "terraform apply -input=false -auto-approve", true),
        ("tool -ab:*", "tool x -b -a", true),
        ("tool -ab:*", "tool -a", false),
        ("echo $TOKEN:*", "true; echo \"$TOKEN\"", true),
        ("echo $TOKEN:*", "echo $OTHER", false),
    ] {
        assert_eq!(denies(&format!("Bash({rule})"), line), is_denied, "{rule}: {line}");
    }
}

#[test]
fn a_grant_is_literal() {
    let allows = |rule, line| decide(&[rule], &[], line, &nowhere()) == Decision::Allow;
    assert!(allows("Bash(git push -f:*)", "git push -f origin"));
    assert!(!allows("Bash(git push -f:*)", "git push origin -f"));
    assert!(!allows("Bash(git push -f:*)", "git push --force"));
    assert!(allows("Bash(find:*)", "find . -name x"));
    assert!(!allows("Bash(find:*)", "find . -name x -delete"));
    assert!(allows("Bash(find . -name x -delete)", "find . -name x -delete"));
    assert!(allows("Bash(uv run:*)", "timeout 60 uv run pytest"));
    assert!(!allows("Bash(pytest:*)", "uv run pytest"));
    assert!(!allows("Bash(sudo:*)", "sudo make"));
    assert!(!allows("Bash(ls:*)", "ls *(.)"));
}

/// Checks that each shape of long line is read to its end. The benchmark measures the time.
#[test]
fn a_long_line_is_read_whole() {
    for link in ["true && ", "true; ", "true | ", "true\n", "a=1; ", "cat <<E\nx\nE\n", "(true); "]
    {
        let script = Script::read(&format!("{}rm x", link.repeat(5_000)), &nowhere()).unwrap();
        assert!(script.unparsed.is_empty() && script.may_run("rm x"), "{link}");
    }
}

#[test]
fn a_line_that_nests_or_multiplies_without_end_is_judged_by_its_words() {
    let openings =
        ["$(", "( ", "{ ", "if ", "\"${a:-", "eval ", "sudo ", "case a in a) ", "a=(", "$(("];
    let nested = openings.map(|opening| opening.repeat(2_000));
    let multiplying = [
        format!("echo {};", "{a,b}".repeat(40)),
        format!("a=xx; {}", "a=$a$a; ".repeat(60)),
        format!("{} :; {}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(20), "done; ".repeat(20)),
        "a='eval $a; eval $a'; eval $a; ".to_owned(),
    ];
    for start in nested.iter().chain(&multiplying) {
        assert!(denies("Bash(rm:*)", &format!("{start} rm x")), "{start:.40}");
        assert!(!denies("Bash(rm:*)", &format!("{start} ls x")), "{start:.40}");
    }
}

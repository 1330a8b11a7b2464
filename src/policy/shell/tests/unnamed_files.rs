//! Tests the commands that change files in their working directory without naming them. The lines
//! are checked and never run.

use super::{Lines, assert_verdicts, denies, labelled_lines};

const WRITING: &[&str] = &[
    "curl -O https://example.com/a.sql",
    "curl -fsSLOJ example.com/latest",
    "curl --remote-name-all https://example.com/a https://example.com/b",
    "wget -q https://example.com/a.sql",
    "wget -i /tmp/urls",
    "tar xzf /tmp/a.tgz",
    "tar --get -f /tmp/a.tar",
    "unzip -o /tmp/a.zip",
    "unzip /tmp/a.zip 002.sql",
    "unzip -o $ARCHIVE",
    "unzip -o \"$@\"",
    "unzip -o $(locate a.zip)",
    "unzip -o $(ls /tmp)",
    "unzip -o $(find /tmp -name '*.zip')",
    "find /tmp -name '*.zip' -exec unzip {} +",
    "ls /tmp | xargs unzip",
    "unzip $(cat)",
    "unzip $(grep -l a)",
    "xargs unzip </tmp/list",
    "while read -r archive; do unzip $archive; done </tmp/list",
    "locate a.zip | xargs unzip",
    "unzip -o $(cat /tmp/list)",
    "cat /tmp/list | xargs unzip -o",
    "7z x /tmp/a.7z",
    "unrar x /tmp/a.rar",
    "jar xf /tmp/a.jar",
    "ar x /tmp/a.deb",
    "cpio -idm </tmp/a.cpio",
    "split -l 100 /tmp/all.sql",
    "ruff format",
    "ruff check --fix",
    "sqlfluff fix",
    "sqlfluff fix - 001.sql",
    "sqlfluff fix - >002.sql",
    "git clean -fd",
    "git clean -fdx -e keep",
    "git checkout .",
    "git checkout main -- .",
    "git restore .",
    "git checkout-index -af",
    "git clone --depth 1 https://example.com/a.git",
    "git init",
    "git format-patch -3",
    "gh repo clone oak/kit",
    "gh release download v1 -p '*.sql'",
    "gh run download 12",
];

/// These write elsewhere, or nothing.
const HARMLESS: &[&str] = &[
    "curl -s https://example.com/a.sql",
    "curl -X OPTIONS https://example.com/a.sql",
    "curl -o - https://example.com/a.sql",
    "curl -O --output-dir /tmp https://example.com/a.sql",
    "wget -qO- https://example.com/a.sql",
    "wget -O /tmp/a.sql https://example.com/a.sql",
    "wget -P /tmp https://example.com/a.sql",
    "wget --spider https://example.com/a.sql",
    "tar tf /tmp/a.tar",
    "tar xOf /tmp/a.tar 002.sql",
    "tar xf /tmp/a.tar -C /tmp",
    "tar cf - . | wc -c",
    "unzip",
    "unzip -l /tmp/a.zip",
    "unzip /tmp/a.zip -d /tmp/a",
    "7z l /tmp/a.7z",
    "7z x /tmp/a.7z -o/tmp/a",
    "unrar x /tmp/a.rar /tmp/a/",
    "jar tf /tmp/a.jar",
    "cpio -it </tmp/a.cpio",
    "split -l 100 001.sql /tmp/part",
    "ruff format --check",
    "ruff check",
    "ruff format - </tmp/a.py",
    "sqlfluff fix -",
    "cat 001.sql | sqlfluff fix --dialect ansi --stdin-filename 001.sql -",
    "ruff format ../backend",
    "git clean -nd",
    "git clean -fd ../backend",
    "git checkout main",
    "git restore --staged .",
    "git clone https://example.com/a.git /tmp/a",
    "git format-patch -3 --stdout",
    "git format-patch -3 -o /tmp",
    "gh release download v1 -D /tmp",
    "gh release view v1",
    "git init --help",
    "unrar l /tmp/a.rar 001.sql",
];

fn within(dir: &str, lines: &[&str]) -> Vec<String> {
    lines.iter().map(|line| format!("cd {dir} && {line}")).collect()
}

#[test]
fn they_are_denied_in_a_denied_directory_and_nowhere_else() {
    let mut denied = within("migrations", WRITING);
    denied.extend(["git -C migrations clean -fd", "git clean -fd migrations/"].map(String::from));
    let let_through =
        [within(".", WRITING), within("backend", WRITING), within("migrations", HARMLESS)].concat();
    assert_verdicts(&Lines { let_through, denied, ..labelled_lines() });
}

#[test]
fn a_download_is_judged_by_the_name_that_it_gets() {
    for (rule, line, is_denied) in [
        ("Edit(*.sql)", "curl -O 'https://example.com/db/a.sql?v=2'", true),
        ("Edit(*.sql)", "curl -O https://example.com/a.sql/notes.txt", false),
        ("Edit(*.pem)", "curl --cacert keys/a.pem -O https://example.com/a", false),
        ("Edit(/db/*.sql)", "wget -P db https://example.com/a.sql", true),
        ("Edit(/db/*.sql)", "wget https://example.com/a.sql", false),
        ("Edit(*.com)", "wget https://example.com", false),
    ] {
        assert_eq!(denies(rule, line), is_denied, "{rule}: {line}");
    }
}

#[test]
fn a_rule_for_a_subcommand_of_gh_still_matches() {
    assert!(denies("Bash(gh repo delete:*)", "gh repo delete oak/kit --yes"));
    assert!(denies("Bash(gh release:*)", "gh release -R oak/kit create v1"));
    assert!(!denies("Bash(gh repo delete:*)", "gh repo view oak/kit"));
}

#[test]
fn they_still_count_as_reading_what_they_print_or_pack() {
    for line in [
        "tar -cO FILE",
        "tar cOf - FILE",
        "tar -c --to-stdout FILE",
        "7z a /tmp/a.7z FILE",
        "jar cf /tmp/a.jar FILE",
        "unrar p FILE",
        "git format-patch -1 --stdout -- FILE",
        "git checkout-index --prefix=/tmp/out/ FILE",
        "git checkout-index --temp FILE",
        "gh release upload v1 FILE",
        "gh release create v1 -F FILE",
        "gh repo deploy-key add FILE",
    ] {
        let with = |file| denies("Read(secrets/**)", &line.replace("FILE", file));
        assert!(with("secrets/key.txt") && !with("docs/key.txt"), "{line}");
    }
    assert!(denies("Edit(/migrations/**)", "git checkout-index --prefix=migrations/ -a"));
}

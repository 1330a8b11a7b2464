//! Lists what each program reads, writes and runs. To teach the guard a program, add a row.
//!
//! A row needs only the options that take a value, and only where that value could be mistaken for
//! an operand or is itself a file or a command.

use super::Role::{
    Attachment, Checkout, Command, Copy, Destination, Dir, Edit, Guess, Joined, Line, Link, List,
    Listed, Move, NamedFile, NamedText, Names, OutputDir, Patch, Pattern, PatternFile, Read,
    Remove, Revision, Subcommand, Suffix, Text, Write,
};
use super::{Program, Role, Special, Unnamed};

/// This is the row for any program that is not in the table. It lists the options that mean the
/// same nearly everywhere.
pub static UNLISTED: Program = row("", Guess).values(&[
    ("-o --out --output --outfile --out-file --output-file --out-dir --outdir --output-dir", Write),
    ("--env-file", Read),
    ("--exclude --ignore --ignore-pattern --ignore-glob --skip --filter --include --glob", Text),
    ("--name --title --message --body --description --label --pattern --grep --query", Text),
]);

const FORCE: (&str, &str) = ("-f", "--force");
const ALL: (&str, &str) = ("-a", "--all");
const DELETE: (&str, &str) = ("-d", "--delete");
const DRY_RUN: (&str, &str) = ("-n", "--dry-run");
const INTERACTIVE: (&str, &str) = ("-i", "--interactive");
const GIT_HISTORY: &[(&str, Role)] = &[
    ("-n -S -G --grep --author --since --until --max-count --diff-filter", Text),
    ("-L", Revision),
    ("--output", Write),
];
const GIT_NAMES_ONLY: &str = "--stat --numstat --shortstat --name-only --name-status --quiet";

#[rustfmt::skip]
pub static PROGRAMS: &[Program] = &[
    // The shell's own commands.
    row("cd", Text).special(Special::ChangesDir),
    row("pushd", Text).special(Special::PushesDir),
    row("popd", Text).special(Special::PopsDir),
    row("pwd", Text).special(Special::PrintsDir),
    row("echo, which", Text).special(Special::PrintsOperands),
    row("printf", Text).special(Special::PrintsFormat),
    row("eval", Joined).special(Special::Evaluates),
    row("trap", Text).leading(&[Line]),
    row("source, .", Guess).leading(&[Read]),
    row("read, mapfile, readarray", Text).values(&[("-d -n -N -p -u", Text)]).special(Special::ReadsVariables),
    row("test, [, :, true, false, export, local, declare, readonly, typeset, unset, set, alias, type, exit, return", Text).word_options(),
    row("kill, pkill, killall, pgrep, sleep, seq, tr, expr, man, whereis", Text).word_options(),

    // Shells, and programs that run another command.
    row("sh, bash, dash, zsh, ksh, ash, fish", Guess).values(&[("-o +o -O +O", Text), ("--rcfile --init-file", Read)]).special(Special::Shell),
    row("command", Command).modes(&[("-v -V", Text)]),
    row("builtin, busybox, coproc, nohup, setsid, noglob, nocorrect, fakeroot, pkexec, unshare, systemd-run", Command),
    row("chronic, unbuffer, cross-env, entr, xvfb-run, valgrind, arch", Command).special(Special::Delegates),
    row("exec", Command).values(&[("-a", Text)]),
    row("env", Command).values(&[("-u --unset", Text), ("-C --chdir", Dir), ("-S --split-string", Line)]),
    row("sudo, doas", Command).values(&[("-u -g -h -p -C -R -T -U --user --group", Text), ("-D --chdir", Dir)]),
    row("su, runuser, script", Text).values(&[("-c --command", Line)]),
    row("nice, ionice, stdbuf", Command).values(&[("-n -c -i -o -e --adjustment", Text)]),
    row("caffeinate", Command).values(&[("-t -w", Text)]),
    row("time, gtime", Command).values(&[("-f --format", Text), ("-o --output", Write)]),
    row("strace, ltrace", Command).values(&[("-e -s -p", Text), ("-o --output", Write)]),
    row("timeout, gtimeout, taskset, chrt, chroot, repeat", Command).leading(&[Text]).values(&[("-k -s --signal --kill-after", Text)]),
    row("flock", Command).leading(&[Text]).values(&[("-w -E --timeout", Text), ("-c --command", Line)]),
    row("xargs, gxargs", Command).values(&[("-d -E -I -J -L -n -P -s --delimiter --max-args --max-procs", Text), ("-i --replace", Suffix), ("-a --arg-file", Read)]).special(Special::Xargs),
    row("parallel", Command).values(&[("-j -n -I --jobs", Text), ("-a --arg-file", Read)]).special(Special::Xargs),
    row("watch", Joined).values(&[("-n --interval", Text)]),
    row("concurrently, hyperfine", Line).values(&[("-n -w -r --names --warmup --runs", Text), ("-p --prepare --setup --cleanup", Line)]).special(Special::Delegates),
    row("tmux", Line).values(&[("-t -s -n -L -S -c -F", Text)]).special(Special::Delegates),
    row("nix-shell", Text).values(&[("--run --command", Line)]).special(Special::Delegates),
    row("dotenv", Command).values(&[("-e -f", Read), ("-v -c", Text)]).special(Special::Delegates),
    row("find, gfind", Text).word_options().special(Special::Find),
    row("fd, fdfind", Text).values(&[("-x -X --exec --exec-batch", Command)]),

    // Package managers, and their ways to run a command.
    row("uv, poetry, pipenv, pdm, hatch, rye, pixi, pipx, bundle, conda, mamba, micromamba, direnv, mise, rustup, asdf, pyenv, rbenv, volta, devbox, nix, op, doppler, aws-vault", Subcommand).values(&[("--directory -C", Dir), ("--project", Text)]),
    row("uv tool", Subcommand),
    row("uv run, uvx, uv tool run", Command).values(&[("--with --from -p --python --project --package --extra --group --index --with-requirements", Text), ("--directory", Dir), ("--env-file", Read)]).special(Special::Delegates),
    row("poetry run, pipenv run, pdm run, hatch run, rye run, pixi run, pipx run, bundle exec, asdf exec, pyenv exec, rbenv exec, volta run, devbox run", Command).values(&[("-e --environment --spec", Text)]).special(Special::Delegates),
    row("conda run, mamba run, micromamba run", Command).values(&[("-n -p --name --prefix", Text), ("--cwd", Dir)]).special(Special::Delegates),
    row("direnv exec, rustup run", Command).leading(&[Text]).special(Special::Delegates),
    row("mise exec, mise x, op run, doppler run, aws-vault exec", Text).values(&[("--", Command), ("-c --command", Line), ("--env-file", Read)]).special(Special::Delegates),
    row("nix develop, nix shell", Text).values(&[("-c --command", Command)]).special(Special::Delegates),
    row("npm, pnpm, yarn, bun", Subcommand).values(&[("--prefix -C --dir --cwd", Dir), ("--filter -F --workspace", Text), ("--env-file", Read)]),
    row("npx, bunx, pnpx, npm exec, pnpm exec, pnpm dlx, yarn exec, yarn dlx, bun x", Command).values(&[("-p --package -w --workspace", Text), ("-c --call", Line)]).special(Special::Delegates),
    row("cargo", Subcommand).values(&[("--config --color -Z", Text)]).skipping("+stable +beta +nightly"),
    row("docker, podman, kubectl, helm, gh", Subcommand).values(&[("-n --namespace --context --kube-context -H --host -R --repo", Text), ("--kubeconfig", Read)]),
    row("go, java, terraform, tofu, openssl, ffmpeg, gcc, cc, clang, sqlite3", Guess).values(&[("-o -out", Write)]).word_options(),

    // Programs that look at names, and not into files.
    row("ls, gls", Listed).values(&[("-I --ignore --hide", Text)]).special(Special::PrintsFileNames),
    row("tree, eza, exa, lsd, stat", Listed).values(&[("-I -P -L --exclude --ignore-glob", Text)]),
    row("realpath, readlink", Text).special(Special::PrintsFileNames),
    row("du, df, basename, dirname, lsof, lsattr, getfacl, namei", Text),
    row("mktemp", Text).special(Special::PrintsTemporaryPath),

    // Readers.
    row("cat, gcat, tac", Read).special(Special::PrintsInput),
    row("head, tail, ghead, gtail", Read).values(&[("-n -c --lines --bytes", Text)]).special(Special::PrintsInput),
    row("sort, gsort, shuf", Read).values(&[("-k -t -S -T", Text), ("-o --output", Write)]).special(Special::PrintsInput),
    row("uniq", Write).leading(&[Read]).values(&[("-f -s -w", Text)]).special(Special::PrintsInput),
    row("cut, paste", Read).values(&[("-d -f -c -b --delimiter --fields", Text)]),
    row("less, more, bat, batcat, nl, od, hexdump, xxd, strings, wc, rev, fold, column, cmp, comm, join, file", Read),
    row("base64, iconv", Read).values(&[("-o --output", Write)]),
    row("diff", Read).values(&[("-x --exclude -I --label", Text)]),
    row("grep, egrep, fgrep, ggrep, zgrep", Read).leading(&[Pattern]).values(&[("-e --regexp", Pattern), ("-f --file", PatternFile), ("--include", Names), ("--exclude-from", Read), ("-A -B -C -m -d -D --after-context --before-context --context --max-count --exclude --exclude-dir --label", Text)]).special(Special::PrintsMatchingFiles),
    row("rg", Read).leading(&[Pattern]).modes(&[("--files", Text)]).values(&[("-e --regexp", Pattern), ("-f --file", PatternFile), ("-g --glob --iglob", Names), ("-A -B -C -m -M -d -j -t -T -r -E --type --type-not --type-add --replace --context --after-context --before-context --max-count --max-depth --max-columns --max-filesize --color --sort --encoding", Text)]).special(Special::PrintsMatchingFiles),
    row("ag, ack", Read).leading(&[Pattern]).values(&[("-A -B -C -m -G --ignore --ignore-dir", Text), ("-g", Pattern)]),
    row("jq, gojq, jaq", Read).leading(&[Pattern]).modes(&[("--args --jsonargs", Text)]).values(&[("-f --from-file", PatternFile), ("--arg --argjson", NamedText), ("--slurpfile --rawfile", NamedFile), ("--indent", Text)]),

    // Editors and interpreters.
    row("sed, gsed", Read).leading(&[Pattern]).modes(&[("-i -I --in-place", Edit)]).values(&[("-e --expression", Pattern), ("-f --file", PatternFile), ("-i -I --in-place", Suffix)]),
    row("awk, gawk, mawk, nawk", Read).leading(&[Pattern]).modes(&[("-i", Edit)]).values(&[("-e --source", Pattern), ("-f --file", PatternFile), ("-F -v -i", Text)]),
    row("perl, ruby", Read).leading(&[Pattern]).modes(&[("-i", Edit)]).values(&[("-e -E", Pattern), ("-i -F -M -m -C", Suffix), ("-I -r", Text)]),
    row("yq", Read).leading(&[Pattern]).modes(&[("-i --inplace --in-place", Edit)]).values(&[("-o -p -I", Text), ("--arg", NamedText)]).skipping("e eval ea eval-all"),
    row("sd", Edit).leading(&[Text, Text]).modes(&[("-p --preview", Read)]),
    row("python, python3, node, deno, php", Guess).values(&[("-c -m -e -p -r -W -X --eval --print", Text), ("--env-file", Read)]),
    row("vi, vim, nvim, nano, ed, ex, emacs, dos2unix, unix2dos", Edit).values(&[("-c", Text)]),
    row("black, isort, rustfmt", Edit).modes(&[("--check --diff --check-only", Read)]).values(&[("--exclude --extend-exclude --skip --config", Text)]),
    row("prettier, eslint, gofmt, goimports, shfmt, clang-format, autopep8, yapf", Guess).modes(&[("-w --write --fix -i --in-place", Edit)]).values(&[("--ignore-pattern --exclude", Text)]),
    row("ruff, sqlfluff", Subcommand),
    row("ruff format, sqlfluff fix, sqlfluff format", Edit).modes(&[("--check --diff", Read)]).values(&[("--exclude --extend-exclude --config --dialect -d --stdin-filename", Text)]).writes_here("", "--check --diff -h").special(Special::FormatsInput),
    row("ruff check", Guess).modes(&[("--fix", Edit)]).values(&[("--exclude --extend-exclude --config --select --ignore", Text)]).writes_here("--fix", "--diff"),
    row("patch", Patch).leading(&[Edit]).values(&[("-i --input", Patch), ("-o --output", Write), ("-d --directory", Dir), ("-p -F", Text)]).special(Special::Patches),
    row("apply_patch, applypatch", Patch).special(Special::Patches),

    // Writers.
    row("rm, grm", Remove).synonyms(&[("-r -R", "--recursive"), FORCE, ("-d", "--dir"), ("-v", "--verbose")]),
    row("rmdir, unlink, trash, trash-put, rimraf", Remove),
    row("tee, sponge", Write).special(Special::PrintsInput),
    row("touch, truncate, shred, fallocate, mkfifo", Write).values(&[("-r -d -t -s -l -n --reference --date --size", Text)]),
    row("mkdir", Write).values(&[("-m --mode", Text)]).special(Special::MakesDirs),
    row("chmod", Write).synonyms(&[("-R", "--recursive")]),
    row("chown, chgrp", Write).leading(&[Text]).synonyms(&[("-R", "--recursive")]),
    row("rename", Write).leading(&[Text]),
    row("cp, gcp, ditto", Copy).values(&[("-t --target-directory", Destination), ("-S --suffix", Text)]),
    row("mv, gmv", Move).values(&[("-t --target-directory", Destination), ("-S --suffix", Text)]),
    row("ln, link", Link).values(&[("-t --target-directory", Destination)]),
    row("install", Copy).modes(&[("-d --directory", Write)]).values(&[("-t --target-directory", Destination), ("-m -o -g --mode --owner --group", Text)]),
    row("rsync", Copy).modes(&[("-n --dry-run", Read)]).values(&[("-e -f --exclude --include --filter --rsh", Text), ("--exclude-from --files-from", Read)]),
    row("scp", Copy).values(&[("-P -o -J -i -F", Text)]),
    row("dd", Text).values(&[("if", Read), ("of", Write)]),
    row("split, csplit", Write).leading(&[Read]).values(&[("-l -b -n -a", Text)]).writes_here("", ""),
    row("gzip, gunzip, bzip2, bunzip2, xz, unxz, zstd", Edit).modes(&[("-c -l -t --stdout", Read)]),
    row("tar, gtar, bsdtar", Read).modes(&[("-c --create -r -u", Read), ("-O --to-stdout", Text), ("-x --extract --get", Write), ("-t --list", Text)]).values(&[("-f --file", Guess), ("-C --directory", Dir), ("--exclude --strip-components", Text), ("-X -T --exclude-from --files-from", Read)]).writes_here("-x --extract --get", "-O --to-stdout").special(Special::Tar),
    row("zip", Read).leading(&[Write]).values(&[("-x --exclude", List)]),
    row("unzip", Text).leading(&[Read]).values(&[("-d", OutputDir), ("-P", Text)]).writes_here("", "-l -t -p -c -v -z -Z -h").special(Special::NeedsOperand),
    row("7z, 7za, 7zr, 7zz", Guess).values(&[("-o", OutputDir)]).writes_here("x e", ""),
    row("unrar", Subcommand),
    row("unrar x, unrar e", Write).leading(&[Read]).writes_here("", ""),
    row("ar, jar", Guess).values(&[("--output", OutputDir)]).writes_here("x xv xo xf xvf -x --extract", ""),
    row("cpio", Guess).values(&[("-D --directory", Dir), ("-F -I --file", Guess)]).writes_here("-i --extract", "-t --list --to-stdout"),
    row("curl", Text).values(&[("-o --output -D --dump-header -c --cookie-jar", Write), ("--output-dir", OutputDir), ("-T --upload-file -K --config", Read), ("-d -F --data --data-binary --data-urlencode --json --form", Attachment), ("-X -H -u -w -A -b -e -m -x --request --header", Text)]).synonyms(&[("-X", "--request"), ("-d", "--data")]).writes_here("-O --remote-name --remote-name-all", "").special(Special::Downloads),
    row("wget", Text).values(&[("-O -o -a --output-document --output-file --append-output", Write), ("-P --directory-prefix", OutputDir), ("-i --input-file --post-file", Read)]).writes_here("", "-O --output-document --spider -V -h").special(Special::Downloads),
    row("gh repo, gh release, gh run", Subcommand).values(&[("-R --repo", Text)]),
    row("gh release download, gh run download", Text).values(&[("-D --dir", OutputDir), ("-O --output", Write)]).writes_here("", "-O --output"),
    row("gh repo clone", Write).leading(&[Text]).values(&[("-u --upstream-remote-name", Text)]).writes_here("", ""),

    row("umbel, umbel shim", Subcommand),
    row("umbel add, umbel remove, umbel install, umbel update", Text).values(&[("--bundle", Text)]),
    row("umbel explain", Text),

    // git.
    row("git", Subcommand).values(&[("-C", Dir), ("-c --git-dir --work-tree --namespace", Text)]),
    row("git status, git check-ignore, git check-attr, git ls-tree, git fetch, git pull, git merge, git cherry-pick, git revert, git remote, git config, git update-index, git rev-list, git shortlog, git reflog, git worktree, git filter-repo", Text),
    row("git ls-files", Text).values(&[("-x --exclude", Text)]).special(Special::PrintsFileNames),
    row("git rev-parse", Text).special(Special::PrintsProject),
    row("git diff, git show", Revision).modes(&[("-p --patch", Revision), (GIT_NAMES_ONLY, Text)]).values(GIT_HISTORY),
    row("git log, git whatchanged", Text).modes(&[("-p -u --patch", Revision)]).values(GIT_HISTORY),
    row("git blame, git annotate, git cat-file, git hash-object", Revision).values(&[("-L", Text)]),
    row("git grep", Revision).leading(&[Pattern]).values(&[("-e", Pattern), ("-f", PatternFile), ("-A -B -C -m", Text)]),
    row("git add", Guess).modes(&[("-n --dry-run", Text)]).synonyms(&[FORCE, ("-A", "--all"), ("-u", "--update")]),
    row("git commit", Text).values(&[("-m -C -c --message --author --date", Text), ("-F --file", Read), ("-S -u", Suffix)]).synonyms(&[ALL, ("-n", "--no-verify"), ("-m", "--message")]),
    row("git push", Text).values(&[("-o --push-option --repo", Text)]).synonyms(&[FORCE, DELETE, DRY_RUN, ("-u", "--set-upstream")]).special(Special::Pushes),
    row("git branch", Text).synonyms(&[FORCE, DELETE, ("-D", "--delete --force"), ("-m", "--move"), ("-M", "--move --force")]),
    row("git tag", Text).values(&[("-m --message", Text), ("-F --file", Read)]).synonyms(&[FORCE, DELETE]),
    row("git reset", Text).synonyms(&[("", "--hard")]),
    row("git switch", Text).synonyms(&[("-f --discard-changes", "--force"), ("-c", "--create"), ("-C", "--force-create")]),
    row("git checkout", Checkout).values(&[("-b -B --orphan", Text)]).synonyms(&[FORCE]),
    row("git restore", Write).modes(&[("-W --worktree", Write), ("-S --staged", Text)]).values(&[("-s --source", Text)]).synonyms(&[("-W", "--worktree"), ("-S", "--staged")]),
    row("git rm", Remove).modes(&[("--cached -n --dry-run", Text)]).synonyms(&[FORCE, DRY_RUN]),
    row("git mv", Move).modes(&[("-n --dry-run", Text)]).synonyms(&[FORCE]),
    row("git clean", Remove).modes(&[("-n --dry-run", Text)]).values(&[("-e --exclude", Text)]).synonyms(&[FORCE, DRY_RUN, INTERACTIVE]).writes_here("", "-n --dry-run"),
    row("git stash", Checkout).values(&[("-m --message", Text)]).synonyms(&[ALL, ("-u", "--include-untracked")]),
    row("git apply, git am", Patch).modes(&[("--check --stat --numstat --cached", Read)]).special(Special::Patches),
    row("git clone", Write).leading(&[Text]).values(&[("-b -c -o --branch --depth --origin", Text)]).writes_here("", ""),
    row("git init", Write).values(&[("-b --initial-branch --template", Text)]).writes_here("", ""),
    row("git format-patch", Revision).values(&[("-o --output-directory", OutputDir), ("--output", Write)]).writes_here("", "--stdout --output"),
    row("git checkout-index", Write).modes(&[("--prefix --temp", Read)]).values(&[("--prefix", OutputDir)]).writes_here("-a --all --prefix", ""),
    row("git rebase", Text).values(&[("-x --exec", Line)]).synonyms(&[INTERACTIVE]),
    row("git submodule, git bisect", Subcommand),
    row("git submodule foreach", Joined),
    row("git bisect run", Command),
];

const fn row(names: &'static str, rest: Role) -> Program {
    Program {
        names,
        leading: &[],
        rest,
        values: &[],
        modes: &[],
        synonyms: &[],
        skipped: "",
        has_word_options: false,
        unnamed: None,
        special: None,
    }
}

impl Program {
    const fn leading(self, leading: &'static [Role]) -> Self {
        Self { leading, ..self }
    }

    const fn values(self, values: &'static [(&'static str, Role)]) -> Self {
        Self { values, ..self }
    }

    const fn modes(self, modes: &'static [(&'static str, Role)]) -> Self {
        Self { modes, ..self }
    }

    const fn synonyms(self, synonyms: &'static [(&'static str, &'static str)]) -> Self {
        Self { synonyms, ..self }
    }

    const fn skipping(self, skipped: &'static str) -> Self {
        Self { skipped, ..self }
    }

    const fn word_options(self) -> Self {
        Self { has_word_options: true, ..self }
    }

    const fn writes_here(self, when: &'static str, unless: &'static str) -> Self {
        Self { unnamed: Some(Unnamed { when, unless }), ..self }
    }

    const fn special(self, special: Special) -> Self {
        Self { special: Some(special), ..self }
    }
}

#[test]
fn no_program_has_two_rows() {
    let mut seen = std::collections::HashSet::new();
    for name in PROGRAMS.iter().flat_map(|program| program.names.split(',')) {
        assert!(seen.insert(name.trim()), "{name}");
    }
}

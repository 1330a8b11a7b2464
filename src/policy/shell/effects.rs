//! Works out what one command reads, writes, runs and prints, going by its row in the table of
//! programs.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::programs::{Invocation, Role, Special};
use super::walk::Walker;
use super::words::{self, UNKNOWN, Word};
use super::{Command, find, globs, locate, patches};
use crate::policy::paths::tidy;

/// Limits the length of a path. A longer word is prose or data, and no system would open it as a
/// file.
const LONGEST_PATH: usize = 4096;

impl Walker<'_> {
    /// Records a command, and all that it does.
    pub(super) fn run(&mut self, words: Vec<Word>) {
        let Some((program, arguments)) = words.split_first() else { return };
        if !self.spend(words.iter().map(|word| word.text.len() + 1).sum()) {
            return;
        }
        let call = Invocation::of(program, arguments);
        let printed = self.output.as_ref().map(String::len);
        let first_inner = self.script.commands.len();
        let dirs = call.options.iter().filter(|option| option.role == Role::Dir);
        let dirs: Vec<_> = dirs.filter_map(|option| option.value.as_ref()).collect();
        if dirs.is_empty() {
            self.act(&call, arguments);
        } else {
            self.in_subshell(|sub| {
                dirs.into_iter().for_each(|dir| sub.change_dir(dir));
                sub.act(&call, arguments);
            });
        }
        let is_silent = matches!(call.program.special, Some(Special::ChangesDir));
        if self.output.as_ref().map(String::len) == printed && !is_silent {
            self.print(UNKNOWN);
        }
        if call.program.special == Some(Special::Delegates) {
            self.script.commands[first_inner..]
                .iter_mut()
                .for_each(|inner| inner.is_delegated = true);
        }
        self.script.commands.push(Command { words, call, is_delegated: false });
    }

    fn act(&mut self, call: &Invocation, arguments: &[Word]) {
        let mode = call.mode();
        for option in &call.options {
            // `rg --files -g PATTERN` only lists the files, and `wget -O -` only prints.
            if let Some(value) = &option.value
                && (option.role != Role::Names || mode == Role::Read)
                && (option.role != Role::Write || value.text != "-")
            {
                self.touch(value, option.role);
            }
        }
        let (leading, rest) = call.split();
        leading.for_each(|(word, role)| self.touch(word, role));
        match (call.program.special, mode) {
            (Some(Special::Shell), _) => self.start_shell(call),
            (Some(Special::Xargs), _) => self.xargs(call),
            (Some(Special::Find), _) => find::walk(self, arguments),
            (Some(Special::Evaluates), _) => self.line(&words::join(arguments)),
            (Some(Special::FormatsInput), _) => {
                rest.iter().filter(|word| word.text != "-").for_each(|word| self.touch(word, mode));
            }
            (_, Role::Command) => self.nested(|walker| walker.run(call.inner().to_vec())),
            (_, Role::Joined) => self.touch(&Word::literal(words::join(rest)), Role::Line),
            (_, Role::Copy | Role::Move | Role::Link) => self.copy(call, mode),
            (_, Role::Checkout) if call.has("--") => self.touch_all(rest, Role::Write),
            // Given no path and no input, a listing or a search is aimed at the working directory.
            (Some(Special::PrintsMatchingFiles), Role::Read) | (_, Role::Listed)
                if rest.is_empty() && self.input.is_none() =>
            {
                self.touch(&Word::literal("."), mode);
            }
            _ => self.touch_all(rest, mode),
        }
        if call.writes_unnamed() {
            self.write_unnamed(call);
        }
        if let Some(special) = call.program.special {
            self.act_specially(special, call, arguments);
        }
    }

    /// Records the files that a command changes without naming them. They count as one file of an
    /// unknown name directly inside its directory, so a rule for that directory covers them, and a
    /// rule for something below it does not get in the way.
    fn write_unnamed(&mut self, call: &Invocation) {
        let given = call.options.iter().rfind(|option| option.role == Role::OutputDir);
        let dir = given.and_then(|option| option.value.as_ref()).map_or(".", |dir| &dir.text);
        let urls =
            call.operands.iter().filter(|_| call.program.special == Some(Special::Downloads));
        for name in urls.filter_map(|url| saved_name(&url.text)).chain([UNKNOWN]) {
            self.touch(&Word::literal(Path::new(dir).join(name).to_string_lossy()), Role::Write);
        }
    }

    fn act_specially(&mut self, special: Special, call: &Invocation, arguments: &[Word]) {
        let operands = &call.operands[..];
        let input = self.input.clone().unwrap_or_default();
        match special {
            Special::ChangesDir | Special::PushesDir => {
                let before = self.shell.clone();
                match operands.first() {
                    Some(dir) if dir.text != "-" => self.change_dir(dir),
                    Some(_) if self.shell.previous.is_empty() => {}
                    Some(_) => self.shell.dirs = Rc::clone(&self.shell.previous),
                    None => self.change_dir(&Word::literal("~")),
                }
                self.shell.previous = Rc::clone(&before.dirs);
                if special == Special::PushesDir {
                    self.shell.push(before.dirs);
                }
            }
            Special::PopsDir => self.shell.pop(),
            Special::MakesDirs => {
                for dir in operands {
                    let paths = self.paths(dir);
                    self.made.extend(paths.iter().map(|path| tidy(path)));
                }
            }
            Special::ReadsVariables if self.spend(input.len() * operands.len()) => {
                for name in operands {
                    let lines = input.lines().filter(|_| operands.len() == 1);
                    self.shell.set(&name.text, lines.map(str::to_owned).collect());
                }
            }
            Special::Patches if call.mode() == Role::Patch && !call.has("--dry-run") => {
                self.touch(&Word::literal(&*input), Role::Patch);
            }
            Special::Tar if call.has("-c --create -r -u") => {
                let archive = call.value_of("-f --file").filter(|archive| archive.text != "-");
                archive.inspect(|archive| self.touch(archive, Role::Write));
            }
            _ if self.output.is_none() => {}
            Special::PrintsOperands => {
                let printed = arguments.iter().skip_while(|word| word.text.starts_with('-'));
                let printed: Vec<_> = printed.flat_map(|word| self.matches(word)).collect();
                self.print(&printed.join(" ").replace("\\n", "\n"));
            }
            Special::PrintsFormat => self.print(&formatted(operands)),
            Special::PrintsFileNames => {
                for name in operands.iter().flat_map(|word| self.matches(word)).collect::<Vec<_>>()
                {
                    self.print(&name);
                }
            }
            Special::PrintsMatchingFiles if call.has("-l --files-with-matches --files") => {
                call.split().1.iter().for_each(|place| self.print(&place.text));
            }
            Special::PrintsInput if operands.is_empty() || call.mode() == Role::Write => {
                self.print(input.trim_end_matches('\n'));
            }
            Special::PrintsDir => self.print(&self.shell.dirs[0].clone().to_string_lossy()),
            Special::PrintsProject if call.has("--show-toplevel") => {
                self.print(&self.anchors.project.to_string_lossy());
            }
            Special::PrintsTemporaryPath => {
                let path = format!("/tmp/{UNKNOWN}");
                self.print(&path);
                self.made.insert(path.into());
            }
            _ => {}
        }
    }

    /// Adds a line to what a pipe or a substitution gets.
    pub(super) fn print(&mut self, line: &str) {
        if !line.is_empty()
            && self.spend(line.len())
            && let Some(output) = &mut self.output
        {
            output.extend([line, "\n"]);
        }
    }

    fn change_dir(&mut self, dir: &Word) {
        let dirs = self.paths(dir);
        self.shell.move_to(dirs.iter().map(|dir| tidy(dir)));
        self.script.visits.extend(dirs);
    }

    /// Walks the text that `bash` and its kin would run.
    fn start_shell(&mut self, call: &Invocation) {
        match call.operands.split_first() {
            Some((line, parameters)) if call.has("-c") => self.in_subshell(|sub| {
                for (index, value) in parameters.iter().enumerate() {
                    let values = sub.matches(value);
                    sub.shell.set(&index.to_string(), values);
                }
                let all = parameters.iter().skip(1).flat_map(|word| sub.matches(word)).collect();
                sub.shell.set("@", all);
                sub.line(&line.text);
            }),
            Some((script, others)) if script.text != "-" && !call.has("-s") => {
                self.touch(script, Role::Read);
                self.touch_all(others, Role::Guess);
            }
            // `-n` only checks the syntax.
            _ if call.has("-n") => {}
            _ => {
                let input = self.input.take().unwrap_or_default();
                self.in_subshell(|sub| sub.line(&input));
            }
        }
    }

    fn xargs(&mut self, call: &Invocation) {
        let input = self.input.take().unwrap_or_else(|| UNKNOWN.into());
        let items: Vec<_> = input.split_whitespace().map(Word::literal).collect();
        self.script.has_expansions = true;
        let placeholder = call.value_of("-I -J -i --replace").map_or("{}", |word| &word.text);
        self.run_on(call.inner(), placeholder, &items);
    }

    /// Walks a command as `xargs` or `find -exec` would run it: once for each item, which replaces
    /// the placeholder. A command without the placeholder gets all the items at its end.
    pub(super) fn run_on(&mut self, command: &[Word], placeholder: &str, items: &[Word]) {
        let has_placeholder = |word: &Word| word.text.contains(placeholder);
        if command.is_empty() {
            return;
        }
        if placeholder.is_empty() || items.is_empty() || !command.iter().any(has_placeholder) {
            return self.nested(|walker| walker.run([command, items].concat()));
        }
        let places: usize = command.iter().map(|word| word.text.matches(placeholder).count()).sum();
        for item in items {
            let filled = command.iter().map(|word| match has_placeholder(word) {
                true => Word::literal(word.text.replace(placeholder, &item.text)),
                false => word.clone(),
            });
            self.spend(places * item.text.len());
            self.nested(|walker| walker.run(filled.collect()));
        }
    }

    fn copy(&mut self, call: &Invocation, mode: Role) {
        let here = Word::literal(".");
        let given = call.options.iter().find(|option| option.role == Role::Destination);
        let (destination, sources) =
            match (given.and_then(|o| o.value.as_ref()), &call.operands[..]) {
                (Some(destination), sources) => (destination, sources),
                (None, sources @ [_]) => (&here, sources),
                (None, [sources @ .., destination]) => (destination, sources),
                (None, []) => return,
            };
        self.touch_all(sources, mode);
        for path in self.paths(destination) {
            let is_spelled_as_dir =
                destination.text.ends_with('/') || [".", ".."].contains(&destination.file_name());
            if !is_spelled_as_dir && !path.is_dir() && !self.made.contains(&tidy(&path)) {
                self.script.writes.insert(path);
                continue;
            }
            for source in sources {
                for name in self.matches(source) {
                    let below = path.join(Word::literal(name).file_name());
                    if self.spend(below.as_os_str().len()) {
                        self.script.writes.insert(below);
                    }
                }
            }
        }
    }

    fn touch_all(&mut self, words: &[Word], role: Role) {
        words.iter().for_each(|word| self.touch(word, role));
    }

    /// Records what is done to the files that a word names.
    pub(super) fn touch(&mut self, word: &Word, role: Role) {
        let text = word.text.as_str();
        match role {
            Role::Read | Role::PatternFile | Role::NamedFile | Role::Copy => {
                let paths = self.paths(word);
                self.script.reads.extend(paths);
            }
            Role::Write | Role::OutputDir => {
                let paths = self.paths(word);
                self.script.writes.extend(paths);
            }
            Role::Remove => {
                let paths = self.paths(word);
                self.script.writes.extend(paths.iter().cloned());
                self.script.removes.extend(paths);
            }
            Role::Edit => {
                [Role::Read, Role::Write].into_iter().for_each(|as_| self.touch(word, as_))
            }
            Role::Move => {
                [Role::Read, Role::Remove].into_iter().for_each(|as_| self.touch(word, as_))
            }
            Role::Guess => {
                // `kubectl get secrets` does not read a directory of that name.
                let is_spelled_as_path = text.contains(['.', '/'])
                    && !text.contains(|c: char| c.is_whitespace() || c == ':');
                let paths = self.paths(word).into_iter();
                self.script.reads.extend(paths.filter(|path| is_spelled_as_path || path.is_file()));
            }
            Role::Listed => {
                let paths = self.paths(word);
                self.script.reads.extend(paths.iter().filter(|path| path.is_dir()).cloned());
                self.script.visits.extend(paths);
            }
            Role::Checkout => {
                let paths = self.paths(word).into_iter();
                self.script.writes.extend(paths.filter(|path| path.exists()));
            }
            Role::Names if !text.starts_with('!') => self.touch(&Word::pattern(text), Role::Read),
            Role::Revision => match text.rsplit_once(':') {
                // `:!path` and `:(exclude)path` leave a path out.
                Some((_, path)) if path.starts_with(['!', '^', '(']) => {}
                Some((_, path)) => self.touch(&Word::literal(path), Role::Read),
                None => self.touch(word, Role::Read),
            },
            Role::Attachment => {
                let file = text.strip_prefix('@').or_else(|| Some(text.split_once("=@")?.1));
                file.inspect(|file| self.touch(&Word::literal(*file), Role::Read));
            }
            Role::Patch if text.contains('\n') && self.spend(text.len()) => {
                patches::files(text).for_each(|file| self.touch(&Word::literal(file), Role::Edit));
            }
            Role::Patch => self.touch(word, Role::Read),
            Role::Line => self.in_subshell(|sub| sub.line(text)),
            _ => {}
        }
    }

    /// Returns the absolute paths that a word names, from each directory that the shell may be in.
    pub(super) fn paths(&mut self, word: &Word) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if word.text.is_empty() || word.text.len() > LONGEST_PATH {
            return paths;
        }
        for dir in Rc::clone(&self.shell.dirs).iter() {
            let found = self.expand(dir, word);
            // The shell passes a glob that matches nothing on as it is.
            paths.extend(found.is_empty().then(|| locate(dir, &word.text, self.anchors)));
            paths.extend(found);
        }
        paths.retain(|path| self.spend(path.as_os_str().len()));
        paths
    }

    /// Expands a glob into words as the shell does. Any other word, or a glob with no match, stays
    /// as it is.
    pub(super) fn matches(&mut self, word: &Word) -> Vec<String> {
        let dir = self.shell.dirs[0].clone();
        let as_text = |path: &PathBuf| {
            let path = path.strip_prefix(&dir).unwrap_or(path).to_string_lossy();
            format!("{path}{}", if word.text.ends_with('/') { "/" } else { "" })
        };
        let found: Vec<_> = self.expand(&dir, word).iter().map(as_text).collect();
        if found.is_empty() { vec![word.text.clone()] } else { found }
    }

    fn expand(&mut self, dir: &Path, word: &Word) -> Vec<PathBuf> {
        let Some(glob) = &word.glob else { return Vec::new() };
        let (dir, glob) = match glob.strip_prefix("~/") {
            Some(rest) => (self.anchors.home.as_path(), rest),
            None => (dir, glob.as_str()),
        };
        globs::expand(dir, glob, word.matches_hidden, &mut self.names_left)
    }
}

/// Returns the name under which a download is saved, if its URL shows one.
fn saved_name(url: &str) -> Option<&str> {
    let (_, address) = url.split(['?', '#']).next()?.split_once("://")?;
    Some(address.rsplit_once('/')?.1).filter(|name| !name.is_empty())
}

/// Estimates what `printf` prints: its format if it has no values, or its values if the format is a
/// plain `%s`.
fn formatted(operands: &[Word]) -> String {
    match operands {
        [format] => format.text.replace("\\n", "\n"),
        [format, values @ ..] if ["%s", "%s\\n", "%s\\0", "%s "].contains(&&*format.text) => {
            values.iter().map(|value| value.text.as_str()).collect::<Vec<_>>().join("\n")
        }
        _ => UNKNOWN.to_owned(),
    }
}

//! Sorts a command's words into options and operands, by its row in the table.

use super::table::UNLISTED;
use super::{Program, Role, Special, Unnamed, lists};
use crate::policy::shell::words::Word;

/// Limits the length of a cluster of options, such as `-rf`, for a program that is not in the
/// table. A longer word such as `-delete` is taken for one option.
const LONGEST_GUESSED_CLUSTER: usize = 4;

#[derive(Debug)]
pub struct Invocation {
    pub program: &'static Program,
    pub subcommands: Vec<Word>,
    pub options: Vec<Opt>,
    pub operands: Vec<Word>,
}

/// Holds one option. A cluster such as `-rf` gives one for each letter.
#[derive(Debug)]
pub struct Opt {
    /// The option's name, with its dashes.
    pub name: String,
    pub value: Option<Word>,
    pub role: Role,
    /// Whether it stands before a subcommand, as `-C` does in `git -C dir push`.
    pub is_global: bool,
}

type Arguments<'a> = std::iter::Peekable<std::slice::Iter<'a, Word>>;

impl Invocation {
    pub fn of(program: &Word, arguments: &[Word]) -> Self {
        let mut name = program.file_name().to_owned();
        let mut call = Self {
            program: Program::named(&name).unwrap_or(&UNLISTED),
            subcommands: Vec::new(),
            options: Vec::new(),
            operands: Vec::new(),
        };
        let mut arguments = arguments.iter().peekable();
        if call.program.special == Some(Special::Tar)
            && let Some(cluster) = arguments.next_if(|first| !first.text.starts_with('-'))
        {
            for letter in cluster.text.chars() {
                call.add_option(format!("-{letter}"), None, &mut arguments);
            }
        }
        let mut takes_options = true;
        while let Some(word) = arguments.next() {
            if takes_options && call.read_option(word, &mut arguments) {
                takes_options = word.text != "--";
                continue;
            }
            if call.operands.is_empty() && lists(call.program.skipped, &word.text) {
                continue;
            }
            let is_leading = call.operands.len() < call.program.leading.len();
            match call.program.rest {
                Role::Subcommand => {
                    name = format!("{name} {}", word.text);
                    call.program = Program::named(&name).unwrap_or(&UNLISTED);
                    call.options.iter_mut().for_each(|option| option.is_global = true);
                    call.subcommands.push(word.clone());
                    continue;
                }
                // From here on, options belong to the command or script that is run.
                Role::Command | Role::Joined if !is_leading => takes_options = false,
                _ if call.program.special == Some(Special::Shell) => takes_options = false,
                _ => {}
            }
            call.add_operand(word);
        }
        call
    }

    /// Reads `word` if it is an option, along with the values that it takes.
    fn read_option(&mut self, word: &Word, arguments: &mut Arguments<'_>) -> bool {
        let text = word.text.as_str();
        let (name, value) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let is_listed = self.program.value_role(name).is_some();
        let Some(letters) = text.strip_prefix('-').filter(|letters| !letters.is_empty()) else {
            // `dd if=file` and `bash +e`.
            let is_option = is_listed
                || (self.program.special == Some(Special::Shell) && text.starts_with('+'));
            if is_option {
                self.add_option(name.to_owned(), value, arguments);
            }
            return is_option;
        };
        let is_guessed_word = self.program.names.is_empty()
            && (letters.len() > LONGEST_GUESSED_CLUSTER
                || !letters.chars().all(|c| c.is_ascii_alphabetic()));
        let is_listed_word = is_listed && name.len() > "-x".len();
        if letters.starts_with('-')
            || self.program.has_word_options
            || is_guessed_word
            || is_listed_word
        {
            self.add_option(name.to_owned(), value, arguments);
            return true;
        }
        for (at, letter) in letters.char_indices() {
            let name = format!("-{letter}");
            let attached = Some(&letters[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            let is_last = attached.is_none();
            // In a program that is not in the table, only the last letter can take a value.
            if self.program.value_role(&name).is_some()
                && (is_last || !self.program.names.is_empty())
            {
                self.add_option(name, attached, arguments);
                break;
            }
            self.options.push(Opt::flag(&name));
        }
        true
    }

    fn add_option(&mut self, name: String, attached: Option<&str>, arguments: &mut Arguments<'_>) {
        let role = self.program.value_role(&name);
        let value = match role {
            _ if attached.is_some() => attached.map(Word::literal),
            None => None,
            // BSD's `sed -i ''`.
            Some(Role::Suffix) => arguments.next_if(|next| next.text.is_empty()).cloned(),
            Some(Role::NamedText | Role::NamedFile) => arguments.nth(1).cloned(),
            Some(Role::List) => {
                std::iter::from_fn(|| arguments.next_if(|next| !next.text.starts_with('-')))
                    .last()
                    .cloned()
            }
            Some(Role::Command) => {
                let quoted = arguments.filter_map(|word| shlex::try_quote(&word.text).ok());
                Some(Word::literal(quoted.collect::<Vec<_>>().join(" ")))
            }
            Some(_) => arguments.next().cloned(),
        };
        let role = match role {
            Some(Role::Command) => Role::Line,
            role => role.unwrap_or(Role::Text),
        };
        self.options.push(Opt { name, value, role, is_global: false });
    }

    fn add_operand(&mut self, word: &Word) {
        if self.program.special == Some(Special::Pushes) {
            self.options.extend(word.text.starts_with('+').then(|| Opt::flag("--force")));
            self.options.extend(word.text.starts_with(':').then(|| Opt::flag("--delete")));
        }
        self.operands.push(word.clone());
    }

    /// Reports whether one of these options, which are separated by spaces, is given.
    pub fn has(&self, options: &str) -> bool {
        self.options.iter().any(|option| !option.is_global && lists(options, &option.name))
    }

    pub fn value_of(&self, options: &str) -> Option<&Word> {
        self.options.iter().find(|option| lists(options, &option.name))?.value.as_ref()
    }

    /// Returns the role of the operands that follow the leading ones.
    pub fn mode(&self) -> Role {
        let mode = self.program.modes.iter().find(|(options, _)| self.has(options));
        mode.map_or(self.program.rest, |(_, role)| *role)
    }

    /// Splits the operands into the leading ones, each with its role, and the rest.
    pub fn split(&self) -> (impl Iterator<Item = (&Word, Role)>, &[Word]) {
        let gives_pattern = |option: &Opt| matches!(option.role, Role::Pattern | Role::PatternFile);
        let roles = match self.program.leading {
            [Role::Pattern, others @ ..] if self.options.iter().any(gives_pattern) => others,
            roles => roles,
        };
        let (leading, rest) = self.operands.split_at(roles.len().min(self.operands.len()));
        (leading.iter().zip(roles.iter().copied()), rest)
    }

    /// Reports whether the command changes files that no argument names. One that is given the
    /// files to change, as in `git clean build`, keeps to those.
    pub fn writes_unnamed(&self) -> bool {
        let Some(Unnamed { when, unless }) = self.program.unnamed else { return false };
        let has_verb = self.operands.first().is_some_and(|verb| lists(when, &verb.text));
        let names_files = matches!(self.mode(), Role::Write | Role::Edit | Role::Remove)
            && !self.split().1.is_empty();
        let lacks_operand =
            self.program.special == Some(Special::NeedsOperand) && self.operands.is_empty();
        let is_idle = lacks_operand || self.has(unless) || self.has("--help --version");
        (when.is_empty() || has_verb || self.has(when)) && !is_idle && !names_files
    }

    /// Returns the command that this one runs, as `sudo` and `xargs` do. It may be empty.
    pub fn inner(&self) -> &[Word] {
        let rest = if self.mode() == Role::Command { self.split().1 } else { &[] };
        let is_setting = |word: &&Word| word.text.contains('=') || word.text == "-";
        &rest[rest.iter().take_while(is_setting).count()..]
    }
}

impl Opt {
    fn flag(name: &str) -> Self {
        Self { name: name.to_owned(), value: None, role: Role::Text, is_global: false }
    }
}

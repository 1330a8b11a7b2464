//! Describes what programs do with their arguments. The facts are in `table.rs`.

mod invocation;
mod table;

pub use self::invocation::{Invocation, Opt};

/// Says what a program does with an operand, or with the value of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is no file, or a file whose content is neither read nor changed.
    Text,
    Read,
    Write,
    /// It is read if it is a directory, since the names in it are shown.
    Listed,
    /// It is read and written.
    Edit,
    /// It is deleted, with all that is in it.
    Remove,
    /// It is read, if it looks like a file. This is the role where nothing better is known.
    Guess,
    /// It is read, and written below the destination, which is the last operand.
    Copy,
    /// As `Copy`, and then it is deleted.
    Move,
    /// As `Copy`, but it is not read.
    Link,
    /// The destination of a copy, given by an option.
    Destination,
    /// It takes the place of the working directory for the files that no argument names, and so
    /// is written.
    OutputDir,
    /// A search pattern or a script. Given by an option, it is no longer the first operand.
    Pattern,
    /// A file that holds the `Pattern`.
    PatternFile,
    /// A pattern of the names of files to read.
    Names,
    /// Data that may name a file to read, as `@file` or `field=@file`.
    Attachment,
    /// The option takes all the words up to the next option, and none is a file that is read.
    List,
    /// The option takes a name, and then a value.
    NamedText,
    /// The option takes a name, and then a file to read.
    NamedFile,
    /// The option's value is optional, so it counts only when it is attached, as in `sed -i.bak`.
    Suffix,
    /// The directory that the program works in.
    Dir,
    /// A line for a shell.
    Line,
    /// It and all that follows it are joined into a line for a shell.
    Joined,
    /// It and all that follows it are a command.
    Command,
    /// It selects another row of the table, such as `git push`.
    Subcommand,
    /// A file as git names it: a path, or `revision:path`. It is read.
    Revision,
    /// A branch, or else a path that git overwrites.
    Checkout,
    /// A patch, or a file that holds one.
    Patch,
}

/// Names a behaviour of a program that the roles of its arguments cannot express.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    ChangesDir,
    PushesDir,
    PopsDir,
    MakesDirs,
    /// It runs its operands in the current shell.
    Evaluates,
    /// It sets the variables that it names from its input.
    ReadsVariables,
    /// It runs a tool of the project, so a grant such as `uv run *` covers what it runs.
    Delegates,
    Shell,
    Find,
    Xargs,
    /// It applies the patch on its input.
    Patches,
    PrintsOperands,
    PrintsFormat,
    PrintsFileNames,
    /// With `-l`, it prints the names of files in the places that it searches.
    PrintsMatchingFiles,
    /// Without operands it prints its input, or a part of it.
    PrintsInput,
    PrintsDir,
    /// It prints the project's root when asked to `--show-toplevel`.
    PrintsProject,
    PrintsTemporaryPath,
    /// An operand `+branch` means `--force`, and `:branch` means `--delete`.
    Pushes,
    /// Its first argument is a cluster of options, even without a dash.
    Tar,
    /// It saves each URL under the last part of its path.
    Downloads,
    /// Without an operand it only prints its usage.
    NeedsOperand,
    /// An operand `-` is its input, which it prints once it has formatted it.
    FormatsInput,
}

/// Says when a program changes files in its working directory that no argument names, as `unzip`
/// does. Both lists are separated by spaces.
#[derive(Clone, Copy, Debug)]
struct Unnamed {
    /// The options, or the first operands, of which one must be given. If empty, none is needed.
    when: &'static str,
    /// The options with which it changes no such file.
    unless: &'static str,
}

/// Describes a program, as one row of the table. Lists of options are separated by spaces.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// The names of the programs, separated by commas. A subcommand is named with its program, as
    /// in `git push`.
    names: &'static str,
    /// The roles of the first operands.
    leading: &'static [Role],
    /// The role of all other operands.
    rest: Role,
    /// The options that take a value, with its role. Any other option takes none.
    values: &'static [(&'static str, Role)],
    /// Options that give the `rest` another role. The first of these that is given decides.
    modes: &'static [(&'static str, Role)],
    /// Options that a rule treats as one, with the options that they stand for.
    synonyms: &'static [(&'static str, &'static str)],
    /// Words that may stand before the operands and change nothing, such as `eval` in `yq eval`.
    skipped: &'static str,
    /// Whether `-name` is one option, and not a cluster of four.
    has_word_options: bool,
    unnamed: Option<Unnamed>,
    pub special: Option<Special>,
}

impl Program {
    fn named(name: &str) -> Option<&'static Self> {
        let is_named = |program: &&Self| {
            program.names.contains(name) && program.names.split(',').any(|own| own.trim() == name)
        };
        table::PROGRAMS.iter().find(is_named)
    }

    fn value_role(&self, option: &str) -> Option<Role> {
        self.values.iter().find(|(options, _)| lists(options, option)).map(|(_, role)| *role)
    }

    /// Returns the options that this one stands for: `--recursive` for `rm -R`, two for
    /// `git branch -D`.
    pub fn meaning<'a>(&self, option: &'a str) -> impl Iterator<Item = &'a str> {
        let exact = self
            .synonyms
            .iter()
            .find(|(spellings, meaning)| lists(spellings, option) || *meaning == option);
        // A long option may be cut short.
        let is_cut = |(_, meaning): &&(&str, &str)| {
            option.len() > "--".len() && meaning.starts_with(option) && !meaning.contains(' ')
        };
        let found = exact.or_else(|| self.synonyms.iter().find(is_cut));
        found.map_or(option, |(_, meaning)| *meaning).split(' ')
    }
}

fn lists(options: &str, option: &str) -> bool {
    !option.is_empty() && options.split(' ').any(|listed| listed == option)
}

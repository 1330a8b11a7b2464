//! Copies what a directory holds into the pool: first [`Found`], then [`Staged`], then in place.

mod pool_form;
mod record;
mod secrets;
mod staged;
mod survey;

use std::path::Path;

pub use self::record::{Record, shelves};
pub use self::staged::Staged;
use self::survey::Survey;
use crate::artifact::{Instruction, Kind, Links, Settings};
use crate::base::error::{Error, Result};
use crate::bundle::{Manifest, Scope, check_name};
use crate::convert::pack;
use crate::harness::Setup;
use crate::source::{Coordinate, Index, InstructionIndex, PACK_DIR, Purpose, Scanner};

/// Describes the part of a directory that can be imported.
pub struct Found {
    pub index: Index,
    pub settings: Settings,
    /// Whether it is the set-up that this user already runs.
    pub is_users_own: bool,
    pub instructions: InstructionIndex,
    /// The bundle that a pack was made from.
    packed: Option<Manifest>,
    plugin_name: Option<String>,
    description: Option<String>,
}

impl Found {
    pub fn survey(dir: &Path, setup: &Setup<'_>) -> Result<Self> {
        let dir = &fs_err::canonicalize(dir)?;
        let Survey { places, is_home, is_users_own } = Survey::of(dir, setup);
        let mut scanner = Scanner::new(dir, setup.inputs)?;
        (scanner.purpose, scanner.is_users_own) = (Purpose::Copy, is_users_own);
        for place in places {
            scanner.native(place.layout, &place.path, is_home)?;
        }
        if !is_home {
            scanner.native_files(dir)?;
        } else if let Some(json) = scanner.json(Some(Kind::Mcp), &dir.join(".mcp.json"))? {
            scanner.setup_servers(&json, &dir.join(".claude"), true)?;
        }
        let mut settings = std::mem::take(&mut scanner.settings);
        let has_setup =
            !scanner.is_empty() || !scanner.texts.is_empty() || settings != Settings::default();
        match if is_home { Ok(()) } else { scanner.everything() } {
            // If the project is too large to search, still import the set-up that has been read.
            Err(error) if has_setup => scanner.skip_for(None, dir, error),
            searched => searched?,
        }
        scanner.drop_repeats();
        let instructions = read_instructions(dir, is_home, &mut scanner, setup);

        let plugin = scanner.json(None, &dir.join(".claude-plugin/plugin.json"))?;
        let field = |name| Some(plugin.as_ref()?.get(name)?.scalar()?.to_owned());
        let packed = read_packed(dir, &mut scanner)?;
        settings.extend(packed.as_ref().map(|bundle| bundle.settings.clone()).unwrap_or_default());
        let description = packed.as_ref().and_then(|bundle| bundle.description.clone());
        Ok(Self {
            plugin_name: field("name"),
            description: description.or_else(|| field("description")),
            index: scanner.finish(),
            settings,
            is_users_own,
            instructions,
            packed,
        })
    }

    /// Says where its links may lead. A user's own may lead anywhere, since those that Nix makes
    /// often leave the home.
    fn links(&self) -> Links<'_> {
        if self.is_users_own { Links::Anywhere } else { Links::Within(&self.index.root) }
    }

    pub fn is_empty(&self) -> bool {
        self.index.entries.is_empty()
            && self.instructions.entries.is_empty()
            && self.settings == Settings::default()
            && self.packed.as_ref().is_none_or(|bundle| bundle.instructions.is_empty())
    }

    /// Chooses a name for the new bundle: the packed bundle's, the plugin's or the directory's.
    pub fn name(&self) -> Result<String> {
        let given = self.packed.iter().map(|bundle| &bundle.name).chain(&self.plugin_name);
        let words = given.cloned().chain([self.index.root.display().to_string()]);
        let mut names = words.filter_map(|word| Coordinate::Link(word).derived_alias().ok());
        names.find(|name| check_name(name).is_ok()).ok_or_else(|| {
            Error::invalid("the directory's name cannot be the name of a bundle")
                .hint("give a name after the directory")
        })
    }
}

/// Reads the instruction files of the config directories, each text once. A project's own
/// `CLAUDE.md` and the like are skipped, since they are about working on that project.
fn read_instructions(
    dir: &Path,
    is_home: bool,
    scanner: &mut Scanner<'_>,
    setup: &Setup<'_>,
) -> InstructionIndex {
    let mut index = InstructionIndex::default();
    for file in std::mem::take(&mut scanner.texts) {
        index.add_file(&file, dir, scanner.links(), setup.inputs);
    }
    let mut texts = std::collections::HashSet::new();
    index.entries.retain(|entry| {
        let Instruction { file, text, .. } = &entry.instruction;
        if entry.is_own && !is_home && !file.with_file_name("").ends_with(".ruler") {
            scanner.skip(None, file, "instructions about working on that project");
            return false;
        }
        !text.is_empty() && texts.insert(text.clone())
    });
    for (file, cause) in index.skipped.drain(..) {
        scanner.skip_for(None, &file, cause);
    }
    index
}

/// Reads the bundle of a pack, if `dir` is one. A pack of the TypeScript umbel has only the
/// bundle's own file, and no merged one.
fn read_packed(dir: &Path, scanner: &mut Scanner<'_>) -> Result<Option<Manifest>> {
    let files = [pack::MERGED, "bundle.md"].map(|name| dir.join(PACK_DIR).join(name));
    let Some(file) = files.into_iter().find(|file| scanner.admits(None, file)) else {
        return Ok(None);
    };
    let text = crate::base::files::read_text(&file)?.unwrap_or_default();
    Manifest::parse(&file, Scope::User, &text).map(Some)
}

//! Asks every target what it wants in the project, and joins the answers.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Export, Manifest};
use crate::artifact::Kind;
use crate::base::error::{Error, Result};
use crate::base::parallel::both;
use crate::base::paths::EXPORT_DIR;
use crate::bundle::Bundle;
use crate::harness::kit::layout::own_dir;
use crate::harness::kit::project::prompts::Placer;
use crate::harness::{
    Content, Effect, ExportProfile, ExportedItems, Exporter, Feature, Files, Loss, ProjectPlan,
    ProjectView, Restriction, Setting, Setup, render_project,
};

/// Holds all that an export wants. The default wants nothing, and so removes one.
#[derive(Default)]
pub struct Rendered {
    /// The new manifest without its files, which depend on what the project has.
    pub manifest: Manifest,
    pub reports: Vec<TargetReport>,
    pub(super) files: BTreeMap<String, Wanted>,
    /// The files that must not exist unless they are the export's.
    pub(super) rivals: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Wanted {
    File(Content),
    Block(String),
    Settings(Vec<Setting>),
}

/// Describes how a bundle fares on one target.
pub struct TargetReport {
    pub profile: &'static ExportProfile,
    pub losses: Vec<Loss>,
    pub restrictions: Vec<Restriction>,
    /// Whether its hooks run only where umbel is installed.
    pub has_bridged_hooks: bool,
}

/// Renders a [`super::shareable`] bundle for these targets.
pub fn render(
    bundle: &Bundle,
    targets: &[&'static dyn Exporter],
    export: &Export,
    setup: &Setup<'_>,
) -> Result<Rendered> {
    let json_files = &RefCell::default();
    let project =
        ProjectView { setup, targets, read_own: &|file| export.own_text(file), json_files };
    let skill_dirs = project.skill_dirs();
    let places = skill_dirs.iter().map(|dir| {
        let mut readers = targets.iter().filter(|it| it.profile().skill_dirs.contains(dir));
        (*dir, readers.all(|target| target.profile().knows_skill_dir))
    });
    let places: Vec<_> = places.collect();
    let (mut rendered, mut of_targets) = (Rendered::default(), Files::default());
    // The skills and the digests depend on no target's answer, and take as long as those do.
    let ((mut files, contents), ()) = both(
        || (skill_files(bundle, &places), ExportedItems::of(bundle)),
        || {
            let placed = with_paths_placed(bundle, skill_dirs.first().copied().unwrap_or_default());
            for target in targets {
                let planned = render_project(*target, &placed, project);
                rendered.add_target(target.profile(), planned, &mut of_targets);
            }
        },
    );
    for (path, content) in of_targets.0 {
        files.0.entry(path).or_insert(content);
    }
    rendered.add_rival_skills(bundle, setup);
    rendered.add_carried_files(bundle, &mut files);
    if files.0.keys().any(|path| path.starts_with(EXPORT_DIR)) {
        // No shell runs a script to which git's `core.autocrlf` has given other line ends.
        files.text(format!("{EXPORT_DIR}/.gitattributes"), "* text=auto eol=lf\n");
    }
    for (path, content) in files.0 {
        let path = path.into_os_string().into_string().map_err(|path| {
            Error::invalid(format!("{} has a name that is not UTF-8", path.display()))
                .hint("rename it in its source")
        })?;
        rendered.files.insert(path, Wanted::File(content));
    }
    rendered.manifest.targets = targets.iter().map(|it| it.profile().id.to_owned()).collect();
    rendered.manifest.contents = contents;
    Ok(rendered)
}

/// Places a copy of every skill in each directory. Each comes with whether all of its readers tell
/// a skill where it lies.
fn skill_files(bundle: &Bundle, places: &[(&str, bool)]) -> Files {
    let mut files = Files::default();
    for (dir, know_dir) in places {
        let placer = Placer::new(bundle, dir);
        for item in &bundle.skills {
            placer.add_skill(&item.name, item, *know_dir, &mut files);
        }
    }
    files
}

/// Returns a copy of the bundle in whose texts every path starts at the project's root. Skills wait
/// until it is known which directory a copy is for.
fn with_paths_placed(bundle: &Bundle, skills: &str) -> Bundle {
    let (placer, mut placed) = (Placer::new(bundle, skills), bundle.clone());
    for item in placed.commands.iter_mut().chain(&mut placed.output_styles) {
        item.artifact = placer.command(item);
    }
    let agents = placed.agents.iter_mut().map(|item| &mut item.artifact.body);
    for text in agents.chain(placed.passages.iter_mut().map(|passage| &mut passage.text)) {
        *text = placer.text(text);
    }
    placed
}

impl Rendered {
    /// Takes in one target's answer. Its whole files go to `files`.
    fn add_target(
        &mut self,
        profile: &'static ExportProfile,
        planned: ProjectPlan,
        files: &mut Files,
    ) {
        files.0.extend(planned.plan.files.0);
        let blocks = planned.blocks.into_iter();
        self.files.extend(blocks.map(|(file, text)| (file.to_owned(), Wanted::Block(text))));
        planned.settings.into_iter().for_each(|setting| self.add_setting(setting));
        self.rivals.extend(planned.rivals);
        self.reports.push(TargetReport {
            profile,
            losses: planned.plan.recipe.losses,
            restrictions: planned.plan.recipe.restrictions,
            has_bridged_hooks: planned.has_bridged_hooks,
        });
    }

    fn add_setting(&mut self, setting: Setting) {
        let wanted = self.files.entry(setting.file.to_owned());
        if let Wanted::Settings(known) = wanted.or_insert(Wanted::Settings(Vec::new()))
            && !known.contains(&setting)
        {
            known.push(setting);
        }
    }

    /// Notes each file where a rival skill could lie. A target would load a skill of the same name
    /// from any of its directories, beside or in place of the bundle's. The skill's own source is
    /// no rival.
    fn add_rival_skills(&mut self, bundle: &Bundle, setup: &Setup<'_>) {
        let dirs = self.reports.iter().flat_map(|report| report.profile.skill_dirs);
        for dir in dirs.collect::<indexmap::IndexSet<_>>() {
            for item in &bundle.skills {
                let file = format!("{dir}/{}/{}", item.name, Kind::Skill.marker());
                self.rivals
                    .extend((setup.project_root.join(&file) != item.origin.file).then_some(file));
            }
        }
    }

    /// Adds the scripts and other files of each item that some target gets.
    fn add_carried_files(&self, bundle: &Bundle, files: &mut Files) {
        let is_dropped = |kind, name: &str| {
            let is_it = |loss: &Loss| {
                (loss.feature, loss.effect) == (Feature::of(kind), Effect::Dropped)
                    && loss.is_about(name)
            };
            self.reports.iter().all(|report| report.losses.iter().any(is_it))
        };
        let mut copied = Vec::new();
        for (name, origin, payload) in bundle.items().filter(|it| !is_dropped(it.1.kind, it.0)) {
            if origin.kind != Kind::Skill {
                files.copy(format!("{EXPORT_DIR}/{}", own_dir(origin.kind, name)), &payload.own);
            }
            for tree in &payload.carried {
                if !copied.contains(&std::sync::Arc::as_ptr(tree)) {
                    copied.push(std::sync::Arc::as_ptr(tree));
                    files.copy(EXPORT_DIR, tree);
                }
            }
        }
    }
}

//! Gathers the files that an artifact needs, and rewrites its paths so that they start at the
//! build's root, `${CLAUDE_PLUGIN_ROOT}`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::hook_variables::quote_variable;
use super::resolve::Candidate;
use super::{Payload, programs};
use crate::artifact::{
    Artifact, File, Handler, Hook, Kind, Links, PLUGIN_ROOT, Piece, Server, Template, Transport,
    Tree, climb, leading_path, parent_paths, slug,
};
use crate::base::error::Result;
use crate::base::inputs::Inputs;

const ROOT: &str = "${CLAUDE_PLUGIN_ROOT}";

pub struct FileGatherer<'a> {
    inputs: &'a Inputs,
    candidates: &'a [(String, Candidate)],
    names: &'a [String],
    /// Each source directory that is copied, with its path in the build, such as `roots/kit`.
    places: Vec<(PathBuf, String)>,
    trees: HashMap<(PathBuf, PathBuf), Arc<Tree>>,
    pub warnings: Vec<String>,
}

impl<'a> FileGatherer<'a> {
    pub fn new(
        inputs: &'a Inputs,
        candidates: &'a [(String, Candidate)],
        names: &'a [String],
    ) -> Self {
        Self {
            inputs,
            candidates,
            names,
            places: Vec::new(),
            trees: HashMap::new(),
            warnings: Vec::new(),
        }
    }

    /// Returns the candidate's artifact with its paths rewritten, and the files that it needs.
    /// `name` is its final name in the bundle, and `own` is what [`read_own`] has given.
    pub fn anchor(
        &mut self,
        candidate: &Candidate,
        name: &str,
        own: Tree,
    ) -> Result<(Artifact, Payload)> {
        let located = &candidate.located;
        self.warnings.extend(own.skipped.iter().map(ToString::to_string));
        let mut payload = Payload { own, ..Payload::default() };
        let own_place = format!("{}/{name}", candidate.kind().plural());
        let mut artifact = located.artifact.clone();
        match &mut artifact {
            Artifact::Skill(prompt) | Artifact::Command(prompt) => {
                let is_in_rules =
                    prompt.allowed_tools.iter().any(|rule| rule.written.contains(PLUGIN_ROOT));
                if is_in_rules && let Some(place) = self.carry_plugin(candidate, &mut payload)? {
                    prompt
                        .allowed_tools
                        .iter_mut()
                        .for_each(|rule| *rule = move_root(&rule.written, &place).into());
                    prompt.mark_edited();
                }
                let hooks = prompt.extra.get_mut("hooks");
                if let Some(hooks) = hooks.filter(|hooks| hooks.to_string().contains(PLUGIN_ROOT))
                    && let Some(place) = self.carry_plugin(candidate, &mut payload)?
                {
                    anchor_own_hooks(hooks, &place);
                    prompt.mark_edited();
                }
                self.anchor_prose(&mut prompt.body, candidate, &mut payload)?;
            }
            Artifact::Style(style) => {
                self.anchor_prose(&mut style.body, candidate, &mut payload)?
            }
            Artifact::Agent(agent) => {
                self.anchor_prose(&mut agent.body, candidate, &mut payload)?
            }
            Artifact::Hook(Hook { handler: Handler::Other(_), .. })
            | Artifact::Mcp(Server { transport: Transport::Remote { .. }, .. }) => {}
            Artifact::Hook(hook) => {
                let plugin = self.carry_plugin(candidate, &mut payload)?;
                let (Handler::Shell(command)
                | Handler::Exec { program: command, .. }
                | Handler::Other(command)) = &hook.handler;
                let is_own = self.owns_script(command, candidate, &mut payload)?;
                anchor_hook(hook, is_own.then_some(&own_place), plugin.as_deref());
            }
            Artifact::Mcp(server) | Artifact::Lsp(server) => {
                let plugin = self.carry_plugin(candidate, &mut payload)?;
                let is_own = self.owns_script(&server.to_string(), candidate, &mut payload)?;
                anchor_server(server, is_own.then_some(&own_place), plugin.as_deref());
            }
        }
        let unstamped = Inputs::default();
        let inputs = if candidate.commit.is_some() { &unstamped } else { self.inputs };
        if programs::are_called_by(located, &payload.own, inputs) {
            let place = self.carry_plugin(candidate, &mut payload)?;
            payload.programs = place.map(|place| format!("{place}/bin"));
        }
        Ok((artifact, payload))
    }

    /// Decides whether a leading `./` means the artifact's own directory. For an inline entry it
    /// does if the script lies beside the bundle file; otherwise it is the project's.
    fn owns_script(
        &self,
        command: &str,
        candidate: &Candidate,
        payload: &mut Payload,
    ) -> Result<bool> {
        let located = &candidate.located;
        let Some(script) =
            command.strip_prefix("./").and_then(|rest| rest.split_whitespace().next())
        else {
            return Ok(false);
        };
        if located.dir.is_some() || located.plugin.is_some() || script.contains("..") {
            return Ok(located.dir.is_some() && located.plugin.is_none());
        }
        let beside = located.file.with_file_name(script);
        let is_beside = self.inputs.metadata(&beside).is_some_and(|found| found.is_file());
        if is_beside {
            payload.own.files.push(File::read(&beside, script.into())?);
        }
        Ok(is_beside)
    }

    fn anchor_prose(
        &mut self,
        body: &mut String,
        candidate: &Candidate,
        payload: &mut Payload,
    ) -> Result<()> {
        if body.contains(PLUGIN_ROOT) {
            let place = self.carry_plugin(candidate, payload)?;
            self.report_missing(body, candidate);
            *body = move_root(body, place.as_deref().unwrap_or_default());
        }
        for range in parent_paths(body).into_iter().rev() {
            if let Some(moved) = self.carry_neighbour(&body[range.clone()], candidate, payload)? {
                body.replace_range(range, &moved);
            }
        }
        Ok(())
    }

    /// Warns if the text refers to a file that its plugin lacks. That happens when a source is cut
    /// down to a subpath.
    fn report_missing(&mut self, body: &str, candidate: &Candidate) {
        let Some(plugin) = &candidate.located.plugin else { return };
        let spelled = move_root(body, "");
        let mut paths =
            spelled.split(ROOT).skip(1).filter_map(|rest| leading_path(rest).strip_prefix('/'));
        if let Some(path) = paths.find(|path| !plugin.root.join(path).exists()) {
            let (kind, reference) = (candidate.kind(), &candidate.reference);
            self.warnings.push(format!(
                "{kind} `{reference}` refers to {ROOT}/{path}, which its source does not have"
            ));
        }
    }

    /// Makes the target of a `../` path reachable in the build, and returns the new path to it.
    /// `None` means that the path stays as it is.
    fn carry_neighbour(
        &mut self,
        written: &str,
        candidate: &Candidate,
        payload: &mut Payload,
    ) -> Result<Option<String>> {
        let located = &candidate.located;
        let Some((base, inner)) = climb(&located.file, written) else { return Ok(None) };
        let is_beside = located.file.ancestors().nth(2) == Some(base);
        let (first, below) = inner.split_once('/').unwrap_or((inner, ""));
        if !self.inputs.exists(&base.join(inner)) {
            return Ok(None);
        }
        let neighbour = base.join(first);
        let mut others = self.candidates.iter().zip(self.names);
        let sibling = others.find(|((_, other), _)| {
            other.kind() == Kind::Skill && other.located.dir.as_ref() == Some(&neighbour)
        });
        if let Some((_, name)) = sibling {
            let still_resolves = candidate.kind() == Kind::Skill && is_beside && name == first;
            return Ok((!still_resolves).then(|| format!("{ROOT}/skills/{name}/{below}")));
        }
        // In the pool, only what lies beside the artifact belongs to its source.
        let is_in_source = match &candidate.boundary {
            Some(root) => Links::Within(root).allows(&neighbour),
            None => is_beside && located.dir.is_some(),
        };
        if !is_in_source {
            self.warnings.push(format!(
                "{} `{}` refers to {written}, which is outside its source and is not in the build",
                candidate.kind(),
                candidate.reference
            ));
            return Ok(None);
        }
        let place = self.carry(candidate, base, first.as_ref(), payload)?;
        Ok(Some(format!("{ROOT}{place}/{inner}")))
    }

    fn carry_plugin(
        &mut self,
        candidate: &Candidate,
        payload: &mut Payload,
    ) -> Result<Option<String>> {
        let Some(plugin) = &candidate.located.plugin else { return Ok(None) };
        let places =
            plugin.parts.iter().map(|part| self.carry(candidate, &plugin.root, part, payload));
        Ok(places.collect::<Result<Vec<_>>>()?.pop())
    }

    /// Adds `root/part` to the payload, and returns the path of `root` in the build, such as
    /// `/roots/kit`.
    fn carry(
        &mut self,
        candidate: &Candidate,
        root: &Path,
        part: &Path,
        payload: &mut Payload,
    ) -> Result<String> {
        let place = self.place_of(root, candidate);
        let key = (root.to_owned(), part.to_owned());
        if !self.trees.contains_key(&key) {
            let dir: PathBuf = root.join(part).components().collect();
            let mut tree = read(candidate, &dir, &[], self.inputs)?;
            self.warnings.extend(tree.skipped.iter().map(ToString::to_string));
            for file in &mut tree.files {
                file.path = Path::new(&place).join(part).join(&file.path).components().collect();
            }
            self.trees.insert(key.clone(), Arc::new(tree));
        }
        if !payload.carried.iter().any(|tree| Arc::ptr_eq(tree, &self.trees[&key])) {
            payload.carried.push(self.trees[&key].clone());
        }
        Ok(format!("/{place}"))
    }

    /// Chooses the path in the build for a source directory. It depends on no path of this machine,
    /// so that worktrees share approval.
    fn place_of(&mut self, root: &Path, candidate: &Candidate) -> String {
        if let Some((_, place)) = self.places.iter().find(|(known, _)| known == root) {
            return place.clone();
        }
        let inside =
            candidate.boundary.as_ref().and_then(|boundary| root.strip_prefix(boundary).ok());
        // An imported plugin lies in the pool, under its name.
        let plugin = candidate.located.plugin.as_ref().filter(|plugin| plugin.root == root);
        let imported =
            plugin.filter(|it| candidate.boundary.is_none() && it.name != candidate.source());
        let inside = inside.or(imported.map(|plugin| plugin.name.as_ref()));
        let name =
            slug(&format!("{} {}", candidate.source(), inside.unwrap_or("".as_ref()).display()));
        let mut place = format!("roots/{name}");
        while self.places.iter().any(|(_, taken)| *taken == place) {
            place.push('_');
        }
        self.places.push((root.to_owned(), place.clone()));
        place
    }
}

/// Reads the files that lie beside a candidate's definition, if it has a directory of its own.
pub fn read_own(candidate: &Candidate, inputs: &Inputs) -> Result<Tree> {
    let located = &candidate.located;
    let Some(dir) = &located.dir else { return Ok(Tree::default()) };
    let excluded = [&located.excluded[..], std::slice::from_ref(&located.file)].concat();
    read(candidate, dir, &excluded, inputs)
}

fn read(candidate: &Candidate, dir: &Path, excluded: &[PathBuf], inputs: &Inputs) -> Result<Tree> {
    let unstamped = Inputs::default();
    let is_fixed = candidate.commit.is_some()
        || (candidate.is_followed && crate::source::is_installed_plugins(&candidate.located));
    let links = candidate.boundary.as_deref().map_or(Links::Anywhere, Links::Within);
    Tree::read(dir, excluded, links, if is_fixed { &unstamped } else { inputs })
}

/// Appends `place` to every spelling of the root in text that no shell reads.
fn move_root(text: &str, place: &str) -> String {
    let mut template = Template::parse(text);
    template.bind(PLUGIN_ROOT, &format!("{ROOT}{place}"));
    template.to_string().replace("$CLAUDE_PLUGIN_ROOT", &format!("{ROOT}{place}"))
}

fn anchor_hook(hook: &mut Hook, own: Option<&String>, plugin: Option<&str>) {
    match &mut hook.handler {
        Handler::Shell(command) => {
            *command = quote_root(command);
            if let Some(own) = own {
                *command = format!("\"${PLUGIN_ROOT}\"/{own}/{}", &command["./".len()..]);
            }
            if let Some(place) = plugin {
                *command = with_root_at(place, command);
            }
        }
        Handler::Exec { program, args } => {
            for word in args.iter_mut().chain([&mut *program]) {
                *word = move_root(word, plugin.unwrap_or_default());
            }
            if let Some(own) = own {
                *program = format!("{ROOT}/{own}/{}", &program["./".len()..]);
            }
            if let Some(place) = plugin {
                // `env` would take a program whose path holds `=` for one more variable.
                let script = format!("export {PLUGIN_ROOT}=\"$0\"; exec \"$@\"");
                let program = std::mem::replace(program, "sh".to_owned());
                args.splice(..0, ["-c".to_owned(), script, format!("{ROOT}{place}"), program]);
            }
        }
        Handler::Other(_) => {}
    }
}

/// Rewrites the plugin root in the `hooks` of a skill's or command's frontmatter, which stay in
/// Claude Code's shape.
fn anchor_own_hooks(value: &mut Value, place: &str) {
    match value {
        Value::Object(fields) => {
            let is_shell = !fields.contains_key("args");
            for (key, value) in fields {
                match value {
                    Value::String(command) if key == "command" && is_shell => {
                        *command = with_root_at(place, &quote_root(command));
                    }
                    _ => anchor_own_hooks(value, place),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| anchor_own_hooks(item, place)),
        Value::String(text) => *text = move_root(text, place),
        _ => {}
    }
}

/// Prefixes a shell command so that `CLAUDE_PLUGIN_ROOT` is `place` below the build's root, for the
/// command and the scripts that it starts.
fn with_root_at(place: &str, command: &str) -> String {
    format!("export {PLUGIN_ROOT}=\"${PLUGIN_ROOT}\"{place}; {command}")
}

fn anchor_server(server: &mut Server, own: Option<&String>, plugin: Option<&str>) {
    for template in server.templates_mut() {
        *template = Template::parse(&move_root(&template.to_string(), plugin.unwrap_or_default()));
    }
    let Transport::Stdio { command, env, .. } = &mut server.transport else { return };
    if let (Some(own), Some(Piece::Text(start))) = (own, command.0.first_mut()) {
        *start = format!("/{own}/{}", &start["./".len()..]);
        command.0.insert(0, Piece::Variable { name: PLUGIN_ROOT.to_owned(), default: None });
    }
    if let Some(place) = plugin {
        env.insert(PLUGIN_ROOT.to_owned(), Template::parse(&format!("{ROOT}{place}")));
    }
}

/// Respells the root so that the shell reads it from the environment, as one word.
fn quote_root(command: &str) -> String {
    quote_variable(command, PLUGIN_ROOT, PLUGIN_ROOT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_the_root_is_one_word_with_the_path_in_it() {
        let root = "/a b/\"$c'";
        for spelling in [
            "${CLAUDE_PLUGIN_ROOT}/x",
            "$CLAUDE_PLUGIN_ROOT/x",
            "\"${CLAUDE_PLUGIN_ROOT}/x\"",
            "\"${CLAUDE_PLUGIN_ROOT}\"/x",
            "'${CLAUDE_PLUGIN_ROOT}/x'",
            "${CLAUDE_PLUGIN_ROOT:-.}/x",
            "\"$(printf %s \"${CLAUDE_PLUGIN_ROOT}/x\")\"",
        ] {
            let command = quote_root(&format!("printf '[%s]' {spelling}"));
            assert!(!command.contains(ROOT), "{command}");
            let output = std::process::Command::new("sh")
                .args(["-c", &command])
                .env(PLUGIN_ROOT, root)
                .output();
            assert_eq!(
                String::from_utf8(output.unwrap().stdout).unwrap(),
                format!("[{root}/x]"),
                "{spelling}"
            );
        }
    }
}

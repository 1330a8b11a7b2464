//! Instructions, skills and commands. No override adds any of them without replacing the user's
//! own or going stale on resume, so hooks hand them to the model.

use std::path::Path;

use super::PROFILE;
use crate::artifact::Prompt;
use crate::bundle::{Bundle, Item};
use crate::files;
use crate::harness::layout::Layout;
use crate::harness::{Effect, Feature, Plan, Target, ignored, plugin};

const INSTRUCTIONS: &str = "umbel/instructions.md";
const SKILLS_HEADING: &str = "## More skills\n\n\
    Each file below holds the instructions for one kind of task. When a task fits a description, or \
    the user names a skill, read that file first and follow it. Relative paths in it start at its directory.\n";

#[derive(Clone, Copy)]
pub struct Texts {
    pub has_instructions: bool,
    pub has_prompts: bool,
}

fn prompt_file(name: &str) -> String {
    format!("umbel/prompts/{}.md", name.to_lowercase())
}

pub fn add(bundle: &Bundle, layout: &Layout<'_>, target: &Target<'_>, plan: &mut Plan) -> Texts {
    let mut listing = String::new();
    for item in &bundle.skills {
        let (name, prompt) = (&item.name, layout.prompt(item));
        let dir = target.path(&format!("skills/{name}"));
        if !prompt.manual_only {
            let description = prompt.description.split_whitespace().collect::<Vec<_>>().join(" ");
            listing += &format!("\n- {name}: {description} (file: {dir}/SKILL.md)");
        }
        plan.files.text(prompt_file(name), format!("Its files are in {dir}.\n\n{}", prompt.body));
    }
    for item in &bundle.commands {
        let name = plugin::command_name(bundle, &item.name);
        if name != item.name {
            let message =
                format!("command `{}` is `${name}`, since a skill has its name", item.name);
            plan.lose(Feature::Commands, Effect::Weakened, message);
        }
        plan.files.text(prompt_file(&name), layout.prompt(item).body);
    }
    report_ignored(Feature::Skills, &bundle.skills, plan);
    report_ignored(Feature::Commands, &bundle.commands, plan);

    let own = bundle.instructions.as_ref().map(|text| layout.text(text));
    let listing = (!listing.is_empty()).then(|| format!("{SKILLS_HEADING}{listing}"));
    let parts: Vec<_> = own.into_iter().chain(listing).collect();
    if !parts.is_empty() {
        plan.files.text(INSTRUCTIONS, parts.join("\n\n"));
    }
    let has_prompts = !bundle.skills.is_empty() || !bundle.commands.is_empty();
    Texts { has_instructions: !parts.is_empty(), has_prompts }
}

fn report_ignored(feature: Feature, items: &[Item<Prompt>], plan: &mut Plan) {
    ignored::report_fields(plan, PROFILE.title, feature, items, |prompt| {
        let tools = (!prompt.allowed_tools.is_empty()).then_some("allowed-tools");
        let model = prompt.model.as_ref().map(|_| "model");
        ignored::active_fields(prompt).chain(tools).chain(model).collect()
    });
    let inline = items.iter().filter(|item| item.artifact.has_inline_shell());
    let cause = format!("Codex does not run the inline shell in these {feature}");
    plan.lose_each(feature, Effect::Weakened, &cause, inline.map(|item| &item.name));
}

pub fn instructions(build: &Path) -> Option<String> {
    files::read_text(&build.join(INSTRUCTIONS)).ok()?
}

/// The skill or command that a prompt starts with, as `$name` or `/name`, with its arguments filled in.
pub fn invoked(build: &Path, prompt: &str) -> Option<String> {
    let line = prompt.trim().strip_prefix(['$', '/'])?;
    let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if name.contains('/') {
        return None;
    }
    let body = files::read_text(&build.join(prompt_file(name))).ok()??;
    Some(format!("The user invoked `{name}`, which says:\n\n{}", fill(&body, arguments.trim())))
}

/// Replaces `$ARGUMENTS`, `$ARGUMENTS[N]` and `$N` in one pass, so that an argument stays text.
fn fill(body: &str, arguments: &str) -> String {
    // For the splitter, `#` would start a comment.
    let quoted = shlex::split(arguments).filter(|_| !arguments.contains('#'));
    let words = quoted.unwrap_or_else(|| arguments.split_whitespace().map(Into::into).collect());
    let word = |index: &str| words.get(index.parse::<usize>().ok()?).map(String::as_str);
    let mut pieces = body.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let replaced = match piece.strip_prefix("ARGUMENTS") {
            Some(rest) => match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                Some((index, rest)) => Some((word(index).unwrap_or_default(), rest)),
                None => Some((arguments, rest)),
            },
            None => {
                let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
                word(&piece[..piece.len() - rest.len()]).map(|word| (word, rest))
            }
        };
        let (start, rest) = replaced.unwrap_or(("$", piece));
        filled.extend([start, rest]);
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_filled_in_once() {
        let body = "$ARGUMENTS|$1|$ARGUMENTS[0]|$ARGUMENTS[7]|$5 $HOME $";
        assert_eq!(fill(body, "$1 'b c'"), "$1 'b c'|b c|$1||$5 $HOME $");
        assert_eq!(fill("$0, $1", "#12 it's"), "#12, it's");
    }
}

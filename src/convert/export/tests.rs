//! Tests that an export and its removal give every byte back, whatever people have in their files.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::render::Wanted;
use super::*;
use crate::document::{parse_json, parse_toml};
use crate::harness::{Content, Setting, Slot};

const JSON: &str = ".claude/settings.json";
const TOML: &str = ".codex/config.toml";

/// Generates JSON with a comment, a line end or nothing wherever `~` stands, and maybe a comma for
/// `^`.
fn json_text() -> impl Strategy<Value = String> {
    let shapes = [
        "~",
        "~{~}~",
        r#"{~"mine":~"http://x"~^~}~"#,
        r#"{~"permissions":~{~}~,~"hooks":~{~"Stop":~[~]~}^~}"#,
        r#"{~"model":~"m",~"permissions":~{~"deny":~[~"Mine"~,~"B"~^~]~^~}~}~"#,
    ];
    let gaps = ["", "", " ", "\n", "\n  ", "\r\n\t", " // why\n", "/* a, b */", " // é\r\n    "];
    let filling = prop::collection::vec((select(gaps.to_vec()), any::<bool>()), 24);
    (select(shapes.to_vec()), filling).prop_map(|(shape, filling)| {
        let mut filling = filling.into_iter();
        let fill = |c: char| match (c, "~^".contains(c).then(|| filling.next()).flatten()) {
            ('~', Some((gap, _))) => gap.to_owned(),
            (_, Some((_, has_comma))) => if has_comma { "," } else { "" }.to_owned(),
            _ => c.to_string(),
        };
        shape.chars().map(fill).collect()
    })
}

fn toml_text() -> impl Strategy<Value = String> {
    let lines = ["# mine", "own = 1", "", "[features] # why", "on = true", "[mcp_servers.mine]"];
    (subsequence(lines.to_vec(), 0..=6), select(&["\n", "\r\n"][..]), any::<bool>())
        .prop_map(|(lines, end, is_ended)| lines.join(end) + if is_ended { end } else { "" })
}

/// Generates a file that may be missing, and may start with a byte order mark.
fn saved(text: impl Strategy<Value = String>) -> impl Strategy<Value = Option<String>> {
    let marked = (select(&["", "", "\u{feff}"][..]), text);
    prop::option::weighted(0.85, marked.prop_map(|(mark, text)| format!("{mark}{text}")))
}

fn some_settings() -> impl Strategy<Value = Vec<Setting>> {
    let setting = |file, slot, path: &str, value| Setting {
        file,
        slot,
        path: path.split('.').map(str::to_owned).collect(),
        value,
    };
    let all = vec![
        setting(JSON, Slot::Key, "model", json!("m")),
        setting(JSON, Slot::Key, "env.A", json!("// \"a\"\n")),
        setting(JSON, Slot::FirstItem, "permissions.deny", json!("A")),
        setting(JSON, Slot::FirstItem, "permissions.deny", json!("!A")),
        setting(JSON, Slot::Item, "permissions.deny", json!("B")),
        setting(JSON, Slot::Item, "hooks.Stop", json!({"hooks": [{"command": "x"}]})),
        setting(JSON, Slot::LastKey, "permissions.bash *", json!({"rm *": "deny"})),
        setting(TOML, Slot::Key, "model", json!("a\n# umbel:end\n")),
        setting(TOML, Slot::Key, "features.tty", json!(false)),
        setting(
            TOML,
            Slot::Key,
            "mcp_servers.a b",
            json!({"args": ["\\\u{7f}"], "env": {"A": "é"}}),
        ),
    ];
    subsequence(all, 0..=10)
}

fn wanting(settings: &[Setting]) -> Rendered {
    let mut rendered = Rendered::default();
    rendered.manifest.targets.push("any".to_owned());
    for file in [JSON, TOML] {
        let own: Vec<_> = settings.iter().filter(|it| it.file == file).cloned().collect();
        rendered.files.extend((!own.is_empty()).then(|| (file.to_owned(), Wanted::Settings(own))));
    }
    let text = format!("{} rules\n", settings.len());
    let skill = format!(".claude/skills/s{}/SKILL.md", settings.len() % 2);
    rendered.files.insert(skill, Wanted::File(Content::Text(text.clone())));
    rendered.files.insert("AGENTS.md".to_owned(), Wanted::Block(text));
    rendered
}

/// Says whether there was anything to change.
fn export(root: &Path, rendered: Rendered) -> bool {
    let export = Export::open(root).unwrap();
    let (intact, ()) = export.find_intact_during(|| ());
    let changes = export.changes(rendered, &intact, false).unwrap();
    assert_eq!(Vec::from_iter(changes.conflicts.iter().map(ToString::to_string)), [""; 0]);
    export.apply(&changes).unwrap();
    !changes.is_empty()
}

fn tree(root: &Path) -> Vec<(std::path::PathBuf, Option<String>)> {
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten();
    entries.map(|it| (it.path().to_owned(), std::fs::read_to_string(it.path()).ok())).collect()
}

fn value_in(root: &Path, setting: &Setting) -> Value {
    let text = crate::base::files::read_text(&root.join(setting.file)).unwrap().unwrap();
    let parse = if setting.file == TOML { parse_toml } else { parse_json };
    let whole = parse(root, &text).unwrap().to_json();
    setting.path.iter().fold(whole, |value, key| value[key].clone())
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn exports_and_then_a_removal_change_nothing(
        json in saved(json_text()),
        toml in saved(toml_text()),
        markdown in saved("(# A|é| |\n|\r\n){0,6}"),
        empty_dir in select(&["", ".claude", ".claude/skills", ".codex"][..]),
        exports in prop::collection::vec(some_settings(), 1..=3),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path();
        std::fs::create_dir_all(root.join(empty_dir)).unwrap();
        for (file, text) in [(JSON, json), (TOML, toml), ("AGENTS.md", markdown)] {
            text.inspect(|text| crate::base::files::write_atomic(&root.join(file), text).unwrap());
        }
        let before = tree(root);

        for settings in &exports {
            export(root, wanting(settings));
            for setting in settings {
                let found = value_in(root, setting);
                let is_listed = found.as_array().is_some_and(|items| items.contains(&setting.value));
                prop_assert!(found == setting.value || is_listed, "{setting:?} is {found}");
            }
            prop_assert!(!export(root, wanting(settings)), "a second export changed something");
        }
        export(root, Rendered::default());

        prop_assert_eq!(tree(root), before);
    }
}

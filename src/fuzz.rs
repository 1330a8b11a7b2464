//! Defines what the fuzzers in `fuzz/` do with an input. None may panic or hang, and what parses
//! must survive being written and read again.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::adapters;
use crate::artifact::{Artifact, Kind, Permissions, Rule, Template, slug};
use crate::base::paths::Paths;
use crate::base::printable;
use crate::bundle::{Edit, Manifest, Scope};
use crate::document::{Markdown, parse_json};
use crate::harness::kit::plugin;
use crate::harness::{Decision, Dispatch, RawEvent, ToolCall, Verdict};
use crate::policy::{Anchors, Guard, Policy};
use crate::session::wire::{self, Route};
use crate::source::{Coordinate, Lock};

const NOWHERE: &str = "/nonexistent";

/// Parses the input as a skill, agent, hook, server, command or bundle file.
pub fn markdown(text: &str) {
    let path = Path::new("x.md");
    let parse = |kind, text: &str| Artifact::parse(kind, &Markdown::parse(path, text)?);
    for kind in Kind::ALL {
        match parse(kind, text) {
            Ok(Artifact::Skill(skill)) => match parse(kind, &skill.render("x")) {
                Ok(Artifact::Skill(again)) => assert_eq!(again.manual_only, skill.manual_only),
                other => panic!("{other:?}"),
            },
            Ok(Artifact::Agent(agent)) => match parse(kind, &plugin::render_agent("x", &agent)) {
                Ok(Artifact::Agent(again)) => {
                    assert_eq!(again.is_restricted(), agent.is_restricted())
                }
                other => panic!("{other:?}"),
            },
            Ok(other) => drop(other.summary()),
            Err(error) => drop(error.to_string()),
        }
    }
    let Ok(manifest) = Manifest::parse(path, Scope::User, text) else { return };
    for edit in [
        Edit::Rename("other"),
        Edit::AddDep { alias: "kit", coordinate: "github:a/b" },
        Edit::RemoveDep("kit"),
        Edit::AddReference(Kind::Skill, "kit/a"),
        Edit::RemoveReference(Kind::Skill, "kit/a"),
    ] {
        if let Ok(edited) = edit.apply(&manifest) {
            assert_eq!((&edited.settings, &edited.body), (&manifest.settings, &manifest.body));
        }
    }
}

/// Parses the input as a coordinate, rule, value, name, lock or patch.
pub fn words(text: &str) {
    let parsed =
        [Coordinate::parse(text), Coordinate::from_argument_offline(text, NOWHERE.as_ref())];
    for coordinate in parsed.into_iter().flatten() {
        let _ = coordinate.derived_alias();
        if let Coordinate::Git(repository) = &coordinate {
            assert_eq!(Coordinate::parse(&coordinate.to_string()).ok().as_ref(), Some(&coordinate));
            assert!(repository.remote.store_dir().iter().all(|name| name != ".." && name != "/"));
        }
    }
    let rule = Rule::from(text);
    assert_eq!(Rule::from(rule.to_string()).scope(), rule.scope());
    assert_eq!(Template::parse(text).to_string(), text);
    assert!(!slug(text).contains(['/', '.']) && !printable::line(text).contains(char::is_control));
    if let Ok(lock) = Lock::parse("x.lock".as_ref(), text) {
        assert_eq!(Lock::parse("x.lock".as_ref(), &lock.render()).ok(), Some(lock));
    }
    let _ = parse_json("x.json".as_ref(), text).map(|node| node.to_json());
    ToolCall::from_patch(text, NOWHERE.as_ref());
}

/// Takes the input's first line as a rule, and has the guard judge the rest as a shell command,
/// path or URL.
pub fn shell(text: &str) {
    let (rule, subject) = text.split_once('\n').unwrap_or(("Bash(rm:*)", text));
    let [home, project, launch, cwd] = [NOWHERE; 4].map(PathBuf::from);
    let anchors = Anchors { home, project, launch, cwd };
    let rules = vec![rule.into(), "Bash(git push:*)".into(), "Read(.env)".into()];
    let permissions = Permissions { allow: rules.clone(), deny: rules, ..Permissions::default() };
    let policy = Policy::new(&permissions, &Default::default());
    let judge = |name: &str, field: &str, subject: &str| {
        let input = [(field.to_owned(), subject.into())].into_iter().collect();
        let guard = Guard { policy: &policy, agent: None, anchors: &anchors, protects: None };
        guard.judge(&[ToolCall { name: name.to_owned(), input, id: None }]).decision
    };
    judge("Bash", "command", subject);
    judge("Read", "file_path", subject);
    judge("WebFetch", "url", subject);
    // The shell runs a first line before it reads the next.
    let decision = judge("Bash", "command", &format!("git push\n{subject}"));
    assert!(matches!(decision, Decision::Block(_)), "{decision:?}");
}

/// Takes the input's first line as an event's name, and decodes the rest as JSON from a harness or
/// from a client of `serve`.
pub fn events(text: &str) {
    let (name, body) = text.split_once('\n').unwrap_or(("", text));
    if let Some(route) = Route::at(name)
        && let Ok(received) = wire::decode(route, body.as_bytes(), |_| false)
    {
        wire::encode(&received.session_id, "claude", &received.report);
    }
    let Ok(payload) = serde_json::from_str::<Value>(body) else { return };
    let (dispatch, paths) = (Dispatch::default(), Paths::below(NOWHERE.as_ref()));
    let raw =
        RawEvent { name, payload: &payload, dir: &paths.cache, dispatch: &dispatch, paths: &paths };
    for harness in adapters::every() {
        let Ok(event) = harness.decode(&raw) else { continue };
        for decision in
            [Decision::Proceed, Decision::Ask(name.into()), Decision::Block(name.into())]
        {
            let updated_input = json!({"command": name}).as_object().cloned();
            harness.encode(
                &raw,
                &event,
                &Verdict {
                    updated_output: None,
                    decision,
                    updated_input,
                    context: vec![name.into()],
                },
            );
        }
    }
}

#[test]
fn every_seed_and_every_input_that_once_failed_passes() {
    let targets: [(_, fn(&str)); 4] =
        [("markdown", markdown), ("words", words), ("shell", shell), ("events", events)];
    for (name, target) in targets {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(name);
        for seed in std::fs::read_dir(dir).unwrap() {
            target(&std::fs::read_to_string(seed.unwrap().path()).unwrap());
        }
    }
}

//! No verb goes without snapshots, and no snapshot without a test.

use std::path::{Path, PathBuf};

use testkit::workspace;

const SNAPSHOTS: &str = "tests/it/outputs/snapshots";

/// The verbs that have no snapshot of a success here. The output of `schema` is
/// `docs/bundle.schema.json`, `serve` ends only by a signal, and the screens of `watch` are
/// snapshots beside its view.
const WITHOUT_SUCCESS: [&str; 3] = ["schema", "serve", "watch"];

fn files_in(dir: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(workspace().join(dir)).into_iter().flatten();
    let paths = entries.map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|end| end == extension)).collect()
}

fn text_of(files: &[PathBuf]) -> String {
    files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

#[test]
fn every_verb_in_the_help_has_a_snapshot_of_a_success_and_of_a_mistake() {
    let help = crate::sandbox().umbel(["--help"]).success().stdout;
    let listed = help.lines().skip_while(|line| !line.starts_with("Usage:"));
    let words = listed.filter_map(|line| line.strip_prefix("  ")?.split_whitespace().next());
    let verbs: Vec<_> = words.filter(|word| !word.starts_with('-')).collect();
    assert!(verbs.contains(&"run"), "{help}");

    for verb in verbs {
        let text = text_of(&files_in(Path::new(SNAPSHOTS).join(verb), "snap"));
        let has_success = text.contains("\nsuccess: true\n") || WITHOUT_SUCCESS.contains(&verb);
        assert!(has_success, "`{verb}` needs a snapshot of a success in {SNAPSHOTS}");
        let has_mistake = text.contains("\nsuccess: false\n");
        assert!(has_mistake, "`{verb}` needs a snapshot of a mistake in {SNAPSHOTS}");
    }
}

#[test]
fn every_snapshot_is_named_by_a_test() {
    let tests = text_of(&files_in("tests/it", "rs"));
    for file in files_in(SNAPSHOTS, "snap") {
        let name = file.strip_prefix(workspace().join(SNAPSHOTS)).unwrap().with_extension("");
        let name = name.display();
        assert!(tests.contains(&format!("\"{name}\"")), "no test uses the snapshot {name}");
    }
}

//! Plugins by name, and `search`.

use serde_json::json;

use super::{BUNDLE, World};
use crate::outputs::Prints;

const MARKET: &str = "~/remotes/oak/market";
const CONFIG: &str = "~/.config/umbel/config.toml";

/// `github:oak/market`, with plugins of its own, two in other repositories and one on npm.
fn world() -> World {
    let world = World::new();
    world.write("~/remotes/elm/mono/plugins/db/skills/query/SKILL.md", "Query.\n");
    world.write("~/remotes/elm/mono/skills/other/SKILL.md", "Other.\n");
    let pinned = world.commit("~/remotes/elm/mono");
    world.write("~/remotes/elm/mono/plugins/db/skills/later/SKILL.md", "Later.\n");
    world.commit("~/remotes/elm/mono");
    let url = format!("file://{}", world.path("~/remotes/elm/mono").display());
    let plugins = json!([
        {"name": "tidy", "source": "./plugins/tidy", "description": "Formats code after a review"},
        {"name": "docs", "source": "./", "strict": false, "skills": ["./skills/pdf"]},
        {"name": "art", "source": "./", "strict": false, "skills": ["./skills/paint"]},
        {"name": "reviewer", "source": {"source": "github", "repo": "oak/kit", "ref": "v1"}},
        {"name": "postgres", "keywords": ["SQL"],
            "source": {"source": "git-subdir", "url": url, "path": "plugins/db", "sha": pinned}},
        {"name": "packaged", "source": {"source": "npm", "package": "x"}},
    ]);
    let catalogue = json!({"name": "market", "plugins": plugins}).to_string();
    world.write(format!("{MARKET}/.claude-plugin/marketplace.json"), catalogue);
    for file in [
        "plugins/tidy/skills/format/SKILL.md",
        "plugins/tidy/commands/sweep.md",
        "skills/pdf/SKILL.md",
        "skills/paint/SKILL.md",
    ] {
        world.write(format!("{MARKET}/{file}"), "Text.\n");
    }
    world.commit(MARKET);
    world
}

fn listed(world: &World, kind: &str) -> serde_json::Value {
    world.run("show web --json").success().json()["manifest"][kind].clone()
}

#[test]
fn an_entry_in_another_repository_is_followed_only_by_name() {
    let world = world();
    world.run("scan github:oak/market").success().stdout_has("github:oak/kit@v1");

    world.run("add github:oak/market postgres").success();

    assert_eq!(listed(&world, "skills"), json!(["postgres/query"]));
    assert_eq!(world.lock().as_object().unwrap().keys().collect::<Vec<_>>(), ["postgres"]);
    assert!(!world.read(BUNDLE).contains("market"));

    world.run("add github:oak/market --all").success().prints("add/whole_marketplace");
    assert!(!world.exists(format!("{}/github/oak/kit", super::STORE)));

    world.run("add market/reviewer").code(5);
    world.run("add market/reviewer --yes").success();
    assert_eq!(world.lock()["reviewer"]["coordinate"], "github:oak/kit@v1");
    world.run("add market packaged").code(2).stderr_has("type `npm`");
    world.run("add market postgers").code(2).prints("add/misspelt_marketplace_entry");
    world.forget();
    world.run("install --frozen --yes").success();
}

#[test]
fn a_plugin_of_a_listed_marketplace_is_added_whole_and_alone() {
    let world = world();
    world.run("add tidy@shop").code(3).prints("add/no_marketplace");
    world.write(CONFIG, "[marketplaces]\nshop = \"github:oak/market\"\n");

    for plugin in ["tidy", "docs", "postgres"] {
        world.run(&format!("add {plugin}@shop")).success();
    }
    world.run("add reviewer@shop deploy --as rev").success();

    assert_eq!(
        listed(&world, "skills"),
        json!(["shop/format", "shop/pdf", "postgres/query", "rev/deploy"])
    );
    assert_eq!(listed(&world, "commands"), json!(["shop/sweep"]));
    world.run("add tidy@shop").success().prints("add/plugin_already_there");
    world.run("add tidi@shop").code(3).prints("add/misspelt_plugin");
    world.run("add tidy@shopp").code(3).prints("add/misspelt_marketplace");
}

#[test]
fn search_fetches_once_and_then_works_without_git() {
    let world = world();
    world.run("search sql").code(3).prints("search/no_marketplace");
    world.write(CONFIG, "[marketplaces]\nshop = \"github:oak/market\"\n");
    let names = |words: &str| {
        let found = world.run(&format!("search --json {words}")).success().json();
        found.as_array().unwrap().iter().map(|it| it["name"].clone()).collect::<Vec<_>>()
    };

    assert_eq!(names("review"), ["reviewer", "tidy"]);
    world.run("gc").success();
    world.wrap_git("exit 1");
    assert_eq!(names("REVIEW code"), ["tidy"]);
    assert_eq!(names("pdf"), ["docs"]);
    world.run("search sql").success().prints("search/success");
    world.run("search nothing").success().prints("search/nothing_found");
    world.run("search sql --refresh").code(3);
}

mod claude_code {
    use testkit::Rig;

    use super::*;

    #[test]
    #[ignore = "needs the real Claude Code"]
    fn a_marketplace_that_it_was_given_is_known() {
        let rig = Rig::new(crate::sandbox(), &testkit::drivers::ClaudeCode);
        let plugins = json!([{"name": "tidy", "source": "./tidy", "description": "Formats"}]);
        let catalogue = json!({"name": "shop", "owner": {"name": "Oak"}, "plugins": plugins});
        rig.write("~/shop/.claude-plugin/marketplace.json", catalogue.to_string());
        rig.write("~/shop/tidy/skills/format/SKILL.md", "Format.\n");
        rig.bundle("web", "---\nname: web\n---\n");

        rig.harness()
            .args(["plugin", "marketplace", "add"])
            .arg(rig.path("~/shop"))
            .run()
            .success();

        rig.umbel(["search", "formats"]).success().stdout_has("tidy@shop");
        rig.umbel(["add", "tidy@shop", "--bundle", "web"]).success().stdout_has("shop/format");
    }
}

#[test]
fn claude_codes_own_copy_is_searched_and_its_source_is_what_gets_locked() {
    let world = world();
    let known = json!({"shop": {
        "source": {"source": "github", "repo": "oak/market"},
        "installLocation": world.path(MARKET),
    }});
    world.write("~/.claude/plugins/known_marketplaces.json", known.to_string());

    world.run("search formats").success().prints("search/marketplace_of_claude_code");
    assert!(!world.exists(super::STORE));

    world.run("add art@shop").success();
    assert_eq!(listed(&world, "skills"), json!(["shop/paint"]));
    assert_eq!(world.lock()["shop"]["coordinate"], "github:oak/market");
}

//! Measures the time that umbel adds to each tool call of a real turn.

use std::path::Path;
use std::time::Instant;

use testkit::Driver;

use super::guarded::{Guarded, TRIGGER};
use super::measure::{Timing, ms, program, take_turns};
use super::{Table, title};

const CALLS: usize = 20;
/// How long to go on with one harness, unless that gives fewer than [`FEWEST_ROUNDS`].
const SECONDS: f64 = 60.0;
const FEWEST_ROUNDS: usize = 5;

/// Compares three kinds of turn: the plain harness, the harness under umbel, and the same with
/// `true` in place of `umbel hook`. The last shows what the harness spends on starting hooks.
pub fn added_time(
    umbel: &Path,
    driver: &'static dyn Driver,
    rounds: Option<usize>,
    table: &mut Table,
) {
    let guarded = Guarded::new(umbel, driver);
    let rig = &guarded.rig;
    let nothing = guarded.stand_in("true", &fs_err::read(program("true")).unwrap());
    // A first call is made and not timed, since a harness starts its shell then.
    let steps: Vec<_> = (0..=CALLS)
        .map(|n| rig.shell(&format!("echo ran-{n} && cat README.md | tail -5")))
        .collect();
    let turn = |through_umbel: bool, hooks: &Path| -> Vec<f64> {
        let start = Instant::now();
        guarded.start(guarded.turn(through_umbel), steps.clone(), hooks).wait().success();
        let mut requests = rig.model.requests_for(TRIGGER);
        requests.retain(|request| request.received > start);
        let results = requests.last().unwrap().tool_results();
        let ran = results.iter().filter(|result| result.contains("A project.")).count();
        assert_eq!((ran, requests.len()), (CALLS + 1, CALLS + 2), "{results:?}");
        requests[1..].windows(2).map(|pair| ms(pair[1].received - pair[0].received)).collect()
    };
    let real = &guarded.real;
    // A harness sets up its own house on its first start.
    turn(false, real);
    let start = Instant::now();
    turn(true, real);
    let affordable = (SECONDS / 3.0 / start.elapsed().as_secs_f64()) as usize;
    let rounds = rounds.unwrap_or(affordable.max(FEWEST_ROUNDS));
    let turns =
        take_turns(rounds, [&|| turn(false, real), &|| turn(true, &nothing), &|| turn(true, real)]);

    guarded.put_in_place(real);
    let log = rig.umbel(["log", "--json"]).success().stdout;
    assert_eq!(
        log.matches("echo ran-").count(),
        (rounds + 1) * (CALLS + 1),
        "a call was not logged"
    );
    // The median is of each turn's mean, so that a cost which only some calls pay still counts.
    let [plain, floor, ours] = turns.map(|turns| Timing {
        median: Timing::of(turns.iter().map(|it| it.iter().sum::<f64>() / CALLS as f64)).median,
        p99: Timing::of(turns.concat()).p99,
    });
    let label = format!("One of {CALLS} calls in a turn, {}", title(driver));
    table.added(&label, ours, ("plain", plain), 10.0);
    table.added("The same, beside hooks that do nothing", ours, ("`true`", floor), 10.0);
}

//! Times a warm launch with the bundle that `umbel setup` writes, which follows the user's own
//! set-ups.

use std::path::Path;

use super::launch::{ENV_TRUE, launch_record};
use super::measure::{env_true, interleave, sample};
use super::workload::{self, shim};
use super::{Table, title};
use testkit::drivers;

pub fn warm(umbel: &Path, rounds: usize, table: &mut Table) {
    for driver in drivers::programs() {
        let sandbox = workload::sandbox(umbel, driver);
        sandbox.umbel(["setup", "--yes"]).success();
        let (launch, baseline) = (shim(&sandbox, driver), env_true(&sandbox));
        for _ in 0..2 {
            workload::settle();
            sample(&launch);
        }
        let record = launch_record(&sandbox);
        let after_rewrite = || {
            workload::rewrite_claude_state(&sandbox);
            sample(&launch)
        };
        let [baseline, followed] = interleave(rounds, [&|| sample(&baseline), &after_rewrite]);

        assert_eq!(launch_record(&sandbox), record, "a launch was not warm");
        let label = format!("Warm launch of a followed set-up, {}", title(driver));
        table.ratio(&label, followed, (ENV_TRUE, baseline), 4.0);
    }
}

//! Prints the results as a Markdown table for `docs/performance.md`.

use super::measure::Timing;

/// Prints each row as soon as it is known, and counts the targets that were missed.
pub struct Table {
    pub missed: usize,
}

impl Table {
    pub fn start() -> Self {
        println!(
            "| What is measured | Median | 99th percentile | Baseline | Result | Target | Holds |"
        );
        println!("|---|--:|--:|---|--:|--:|---|");
        Self { missed: 0 }
    }

    /// Adds a time whose median may be at most `most` times its baseline's.
    pub fn ratio(&mut self, label: &str, time: Timing, baseline: (&str, Timing), most: f64) {
        let holds = time.median / baseline.1.median <= most;
        self.compared(label, time, baseline, Some((format!("{most} ×"), holds)));
    }

    /// Adds a time beside another program's, with the most milliseconds that it may be, if any.
    pub fn beside(&mut self, label: &str, time: Timing, other: (&str, Timing), most: Option<f64>) {
        let target = most.map(|most| (format!("{most} ms"), time.median <= most));
        self.compared(label, time, other, target);
    }

    /// Adds a time that may be at most `most` milliseconds more than its baseline.
    pub fn added(&mut self, label: &str, time: Timing, baseline: (&str, Timing), most: f64) {
        let added = time.median - baseline.1.median;
        let cells = [ms(time.median), ms(time.p99), named(baseline), format!("{added:+.2} ms")];
        self.row(label, cells, Some((format!("+{most} ms"), added <= most)));
    }

    /// Adds a time that may be at most `most` milliseconds.
    pub fn time(&mut self, label: &str, time: Timing, most: f64) {
        let cells = [ms(time.median), ms(time.p99), String::new(), String::new()];
        self.row(label, cells, Some((format!("{most} ms"), time.median <= most)));
    }

    /// Adds a peak of memory that may be at most `most` MB.
    pub fn memory(&mut self, label: &str, peak: f64, (name, baseline): (&str, f64), most: f64) {
        let (own, baseline) = (format!("{peak:.1} MB"), format!("{name}: {baseline:.1} MB"));
        let cells = [own, String::new(), baseline, String::new()];
        self.row(label, cells, Some((format!("{most} MB"), peak <= most)));
    }

    fn compared(&mut self, label: &str, time: Timing, other: (&str, Timing), target: Target) {
        let ratio = format!("{:.2} ×", time.median / other.1.median);
        self.row(label, [ms(time.median), ms(time.p99), named(other), ratio], target);
    }

    fn row(&mut self, label: &str, cells: [String; 4], target: Target) {
        let (target, verdict) = match target {
            Some((target, true)) => (target, "yes"),
            Some((target, false)) => {
                self.missed += 1;
                (target, "**no**")
            }
            None => (String::new(), ""),
        };
        println!("| {label} | {} | {target} | {verdict} |", cells.join(" | "));
    }
}

/// Holds a speed target as the table shows it, and whether it is met.
type Target = Option<(String, bool)>;

fn ms(time: f64) -> String {
    format!("{time:.*} ms", if time < 20.0 { 2 } else { 0 })
}

fn named((name, time): (&str, Timing)) -> String {
    format!("{name}: {}", ms(time.median))
}

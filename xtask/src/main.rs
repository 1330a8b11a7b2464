//! Runs the development tasks, which `cargo xtask --help` lists.

mod bench;
mod demo;
mod package;
mod picture;
mod stalls;
mod suite;

use anyhow::Result;
use clap::Parser;
use testkit::drivers;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Development tasks for umbel")]
enum Task {
    /// Run one turn of the real OpenCode with the starter bundle; it needs no key
    Demo,
    /// Draw docs/watch.svg, the picture of `umbel watch`, from three real sessions
    Picture,
    /// Install the pinned harnesses and run every test
    Test {
        /// Run only the deny scenarios, on the oldest version that each adapter declares
        #[arg(long)]
        oldest: bool,
        /// Arguments for the test binaries, such as a filter
        #[arg(last = true)]
        args: Vec<String>,
    },
    /// Install umbel from its archive, outside the checkout, and launch the real OpenCode with it
    Package {
        /// Install the last commit with `cargo install --git` instead
        #[arg(long)]
        git: bool,
    },
    /// Install pinned harnesses under target/harnesses
    Install {
        /// Which ones; all by default
        #[arg(value_parser = drivers::programs().map(|driver| driver.name()).collect::<Vec<_>>())]
        ids: Vec<String>,
    },
    /// Measure a release build against the speed targets
    Bench(bench::Args),
    /// Renew hot-code.ld, by which the linker keeps the code of a launch together
    HotCode(bench::hot_code::Args),
    /// Be the MCP server that the tests use, on stdio
    McpServer {
        name: String,
        /// Echoed by its tools
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => demo::run_demo(),
        Task::Picture => picture::draw_picture(),
        Task::Test { oldest: true, args } => suite::run_oldest(&args),
        Task::Test { args, .. } => suite::run_suite(&args),
        Task::Package { git } => package::check_package(git),
        Task::Install { ids } => drivers::programs()
            .filter(|driver| ids.is_empty() || ids.iter().any(|id| id == driver.name()))
            .try_for_each(testkit::install),
        Task::Bench(args) => bench::run(args),
        Task::HotCode(args) => bench::hot_code::write_list(args),
        Task::McpServer { name, args } => testkit::serve_mcp(&name, &args),
    }
}

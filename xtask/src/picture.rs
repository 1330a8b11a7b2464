//! Implements `cargo xtask picture`, which draws the README's picture of `umbel watch` from three
//! real sessions.

use std::fmt::Write;

use anyhow::Result;
use testkit::drivers::{ClaudeCode, Codex, OpenCode};
use testkit::vt100::{Cell, Color, Screen};
use testkit::{
    Approval, Driver, Rig, Sandbox, Step, eventually_some, install, installed, workspace,
};

use crate::demo::build_umbel;

const FILE: &str = "docs/watch.svg";
const ROWS: u16 = 16;
const COLUMNS: u16 = 112;
/// The size of one cell of the terminal, in pixels.
const CELL: (u16, u16) = (8, 18);
const BACKGROUND: &str = "#14161c";
const FOREGROUND: &str = "#d7dae0";
/// The eight colours of a terminal. Grey stands for black, which would not show.
const PALETTE: [&str; 8] =
    ["#7f848e", "#ef6b73", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", FOREGROUND];

pub fn draw_picture() -> Result<()> {
    let others: [&dyn Driver; 2] = [&Codex, &OpenCode];
    others.into_iter().chain([&ClaudeCode as &dyn Driver]).try_for_each(install)?;
    // Everything lies in the home, so that the screen shows no path of this machine.
    let mut sandbox = Sandbox::new(build_umbel()?);
    sandbox.project = sandbox.mkdir("~/shop");
    let mut rig = Rig::new(sandbox, &ClaudeCode);
    for driver in others {
        rig.link(rig.bin.join(driver.binary()), installed(driver.binary()));
        driver.prepare(&mut rig.sandbox, &rig.model.url());
    }
    let pool = rig.mkdir("~/.config").join("umbel");
    rig.command("cp").arg("-R").arg(workspace().join("examples")).arg(pool).run().success();
    rig.shim().umbel(["apply", "starter"]).success();
    rig.commit(".");
    rig.write("README.md", "A shop.\n\nIt sells umbrellas.\n");
    rig.script("cargo", "exec sleep 600");

    rig.model.on("Explain", [OpenCode.shell("git log --oneline")]);
    let opencode = rig.command("opencode").terminal();
    opencode.wait_for(OpenCode.ready_text().unwrap_or_default()).submit("Explain the history");
    name_session(&rig, &OpenCode, "done", "Explain the history");

    let calls = ["git status --short", "cat .env", "git push origin main"];
    rig.model.on("Ship", calls.map(|call| -> Step { rig.shell(call) }));
    let claude = rig.tui();
    claude.submit("Ship the release");
    name_session(&rig, &ClaudeCode, "waiting", "Ship the release");

    // Codex comes last, since it stops waiting for a command after ten seconds.
    rig.model.on("Fix", [Codex.shell("cargo test --workspace")]);
    let fix = Codex.headless("Fix the flaky test", Approval::Everything);
    let _codex = rig.command("codex").args(fix).spawn();
    name_session(&rig, &Codex, "busy", "Fix the flaky test");

    let watch = format!("stty rows {ROWS} cols {COLUMNS} && exec umbel watch");
    let watch = rig.command("sh").args(["-c", &watch]).terminal();
    watch
        .wait_for("git push origin main")
        .wait_for("Read(.env)")
        .wait_for("cargo test")
        .wait_for("+3");
    println!("{}", watch.screen());
    Ok(fs_err::write(workspace().join(FILE), svg(&watch.cells())?)?)
}

/// Waits for a harness's session to reach a state, and names it, since the model's titles are alike.
fn name_session(rig: &Rig, driver: &dyn Driver, state: &str, name: &str) {
    let id = eventually_some(&format!("{} to be {state}", driver.id()), || {
        let sessions = rig.umbel(["ps", "--json"]).success().json();
        let mut sessions = sessions.as_array()?.iter();
        let found = sessions.find(|it| it["harness"] == driver.id() && it["state"] == state)?;
        Some(found["id"].as_str()?.to_owned())
    });
    rig.umbel(["rename", &id, name]).success();
}

/// Draws a screen. Each word is placed by itself, so the columns line up in any font.
fn svg(screen: &Screen) -> Result<String> {
    let (width, height) = ((COLUMNS + 2) * CELL.0, (ROWS + 1) * CELL.1);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"13.3\">\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"6\" fill=\"{BACKGROUND}\"/>\n"
    );
    for row in 0..ROWS {
        let cells = (0..COLUMNS).filter_map(|at| Some(((at + 1) * CELL.0, screen.cell(row, at)?)));
        let (cells, top) = (cells.collect::<Vec<_>>(), row * CELL.1 + CELL.1 / 2);
        for run in cells.chunk_by(|a, b| a.1.inverse() == b.1.inverse()) {
            if let [(x, first), ..] = run
                && first.inverse()
            {
                let size = format!("width=\"{}\" height=\"{}\"", run.len() as u16 * CELL.0, CELL.1);
                writeln!(svg, "<rect x=\"{x}\" y=\"{top}\" {size} fill=\"#2f3542\"/>")?;
            }
        }
        let inked: Vec<_> = cells.iter().filter(|it| !it.1.contents().trim().is_empty()).collect();
        for run in inked.chunk_by(|a, b| a.0 + CELL.0 == b.0 && style(a.1) == style(b.1)) {
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            let (x, y) = (run[0].0, top + CELL.1 - 5);
            writeln!(svg, "<text x=\"{x}\" y=\"{y}\" {}>{text}</text>", style(run[0].1))?;
        }
    }
    Ok(svg + "</svg>\n")
}

fn style(cell: &Cell) -> String {
    let colour = match cell.fgcolor() {
        Color::Idx(index) => PALETTE[usize::from(index % 8)],
        Color::Default | Color::Rgb(..) => FOREGROUND,
    };
    let weight = if cell.bold() { " font-weight=\"bold\"" } else { "" };
    let faint = if cell.dim() { " opacity=\"0.6\"" } else { "" };
    format!("fill=\"{colour}\"{weight}{faint}")
}

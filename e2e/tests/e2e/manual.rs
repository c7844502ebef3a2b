//! Runs every command of the README, the tutorial and the migration, and compares what the pages show.

mod blocks;
mod demo;
mod terminal;

use e2e::*;

use self::terminal::Terminal;

/// One test, so that the pages share the demo's cluster.
#[test]
fn the_readme_and_the_guides_work_as_shown() -> Result<()> {
    let mut terminal = Terminal::new()?;
    terminal.follow("README.md", &project(""))?;
    for page in ["docs/tutorial.md", "docs/convert.md"] {
        terminal.follow(page, tempfile::tempdir()?.path())?;
    }
    terminal.close()
}

//! Tables, colour, warnings and progress.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    time::Instant,
};

use anyhow::Result;
use serde::Serialize;

pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "Warning: {message}");
}

pub fn to_yaml(value: &impl Serialize) -> Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

/// Rows of text under a header.
pub struct Table {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Colours the RESULT column, on a terminal and unless `plain`.
    pub fn write(&self, plain: bool, out: &mut dyn Write) -> io::Result<()> {
        let coloured =
            !plain && io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let header: Vec<_> = self.header.iter().map(|name| (*name).to_owned()).collect();
        let mut widths = vec![0; header.len()];
        for row in self.rows.iter().chain([&header]) {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.lines().map(|line| line.chars().count()).fold(*width, usize::max);
            }
        }
        let rule: String =
            widths.iter().map(|width| format!("{}│", "─".repeat(width + 2))).collect();
        for rows in [std::slice::from_ref(&header), &self.rows] {
            writeln!(out, "│{rule}")?;
            for row in rows {
                for line in 0..row.iter().map(|cell| cell.lines().count()).max().unwrap_or(1) {
                    for ((cell, width), name) in row.iter().zip(&widths).zip(&self.header) {
                        let text = cell.lines().nth(line).unwrap_or_default();
                        let padding = " ".repeat(width - text.chars().count());
                        match colour(text).filter(|_| coloured && *name == "RESULT") {
                            Some(code) => write!(out, "│ \x1b[{code}m{text}\x1b[0m{padding} ")?,
                            None => write!(out, "│ {text}{padding} ")?,
                        }
                    }
                    writeln!(out, "│")?;
                }
            }
        }
        writeln!(out, "│{rule}")
    }
}

fn colour(result: &str) -> Option<u8> {
    match result {
        "Pass" => Some(32),
        "Fail" | "Error" => Some(31),
        "Warn" => Some(33),
        "Skip" => Some(36),
        _ => None,
    }
}

/// A count on standard error, if that is a terminal and the work takes a while.
pub struct Progress {
    what: &'static str,
    total: usize,
    done: AtomicUsize,
    started: Option<Instant>,
    /// When the count was last shown, in tenths of a second; 0 for never.
    shown: AtomicU64,
}

impl Progress {
    pub fn new(what: &'static str, total: usize) -> Self {
        let started = io::stderr().is_terminal().then(Instant::now);
        Self { what, total, done: 0.into(), started, shown: 0.into() }
    }

    pub fn advance(&self) {
        let Some(started) = self.started else { return };
        let done = self.done.fetch_add(1, Relaxed) + 1;
        let tenths = (started.elapsed().as_millis() / 100) as u64;
        if tenths >= 5 && self.shown.fetch_max(tenths, Relaxed) < tenths {
            let _ = write!(io::stderr(), "\r{done} of {} {}", self.total, self.what);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown.load(Relaxed) > 0 {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

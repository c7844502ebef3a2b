//! Tables, for a terminal and in Markdown.

use std::{
    fmt::Display,
    io::{self, Write},
};

use super::{Colour, colour, has_colour};

/// Text that a Markdown reader takes for just that, on one line.
pub fn markdown_text(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.trim().chars() {
        match c {
            '\n' => escaped.push_str("<br>"),
            _ if c.is_control() => escaped.push(' '),
            _ if "\\`*_[]<>&|~#$".contains(c) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Rows of text under a header.
pub struct Table {
    pub header: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn markdown(&self) -> String {
        let escape = |cell: &String| markdown_text(cell);
        let rows = self
            .rows
            .iter()
            .map(|row| format!("| {} |\n", row.iter().map(escape).collect::<Vec<_>>().join(" | ")));
        format!(
            "| {} |\n|{}\n{}",
            self.header.join(" | "),
            "---|".repeat(self.header.len()),
            rows.collect::<String>()
        )
    }

    /// The same if there is a row, and then a closing line.
    pub fn markdown_above(&self, summary: impl Display) -> String {
        let table = if self.rows.is_empty() { String::new() } else { self.markdown() + "\n" };
        format!("{table}{summary}\n")
    }

    /// Only the RESULT column is coloured.
    pub fn write(&self, when: Colour, out: &mut dyn Write) -> io::Result<()> {
        let coloured = when == Colour::Auto && has_colour();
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

//! What is printed, for people and for programs. It uses no other layer.

pub mod findings;
mod github;
mod junit;
pub mod manifest;
mod progress;
mod sarif;
mod table;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

pub use self::{
    progress::Progress,
    table::{Table, markdown_text},
};

/// Reports a fault that does not end the command.
pub fn error(message: impl Display) {
    let _ = writeln!(io::stderr(), "Error: {message}");
}

pub fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "Warning: {message}");
}

pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "Note: {message}");
}

pub fn to_yaml(value: &impl Serialize) -> Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

/// When to print in colour.
#[derive(Clone, Copy, PartialEq)]
pub enum Colour {
    /// On a terminal, unless `NO_COLOR` is set.
    Auto,
    Never,
}

pub fn has_colour() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

/// `text` in the colour of a result such as `Fail`, on a terminal.
pub fn paint(text: &str, result: &str) -> String {
    match colour(result).filter(|_| has_colour()) {
        Some(code) => format!("\x1b[{code}m{text}\x1b[0m"),
        None => text.into(),
    }
}

/// How one object differs from another, as a unified diff of their YAML.
pub fn diff([before, after]: [&Value; 2], [old_name, new_name]: [&str; 2]) -> String {
    let text = |object: &Value| to_yaml(object).unwrap_or_else(|_| object.to_string());
    TextDiff::from_lines(&text(before), &text(after))
        .unified_diff()
        .header(old_name, new_name)
        .to_string()
}

fn colour(result: &str) -> Option<u8> {
    match result.to_lowercase().as_str() {
        "pass" => Some(32),
        "fail" | "error" => Some(31),
        "warn" => Some(33),
        "skip" => Some(36),
        _ => None,
    }
}

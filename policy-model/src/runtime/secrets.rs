//! Keeps the values of Secrets out of messages, which reach denials, Events, reports and logs.
//!
//! No message is searched for a value: a short one would garble ordinary words and so give itself
//! away, and a transformed one would be missed. Once a rule is exposed to values, its text is judged
//! by where it came from:
//!
//! - What its author computes is computed again with every Secret blanked. What comes out the same
//!   is shown.
//! - Of the cause of an error, only the parts that were marked safe are shown.

use std::cell::{Cell, RefCell};

use expr::{Error, Val};

use crate::resource::{
    request::Request,
    secret::{self, MASK},
};

const MOST_SAFE_TEXTS: usize = 32;
const LONGEST_SAFE_TEXT: usize = 4096;

/// Whether what rules rendered may hold values of Secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exposure {
    #[default]
    None,
    Secrets,
}

/// What one evaluation's rules have been exposed to.
#[derive(Default)]
pub(crate) struct Secrets {
    /// The request is for a Secret.
    pub in_request: bool,
    /// Whether the running rule can read values of Secrets.
    exposed: Cell<bool>,
    ever_exposed: Cell<bool>,
    /// An exposed rule has changed the object, which later rules read.
    pub copied: Cell<bool>,
    safe_texts: RefCell<Vec<String>>,
}

impl Secrets {
    pub fn of(request: &Request) -> Self {
        Self { in_request: request.kind.is_core("Secret"), ..Self::default() }
    }

    /// Runs one rule. If it runs another rule in turn, it is also exposed to what that one reads.
    #[inline]
    pub fn during<T>(&self, reads_values: impl FnOnce() -> bool, run: impl FnOnce() -> T) -> T {
        let outer = self.exposed.replace(false);
        if self.copied.get() || self.in_request && reads_values() {
            self.expose();
        }
        let result = run();
        self.exposed.update(|exposed| exposed || outer);
        result
    }

    pub fn expose(&self) {
        self.exposed.set(true);
        self.ever_exposed.set(true);
    }

    /// Notes something that the rule's expressions can read.
    pub fn note<'a>(&self, data: impl Into<Val<'a>>) {
        if secret::holds_secrets(data) {
            self.expose();
        }
    }

    #[inline]
    pub fn is_exposed(&self) -> bool {
        self.exposed.get()
    }

    pub fn exposure(&self) -> Exposure {
        if self.ever_exposed.get() { Exposure::Secrets } else { Exposure::None }
    }

    /// Lets a text that holds no value stay in the cause of an error.
    pub fn mark_safe(&self, text: impl FnOnce() -> String) {
        if !self.is_exposed() {
            return;
        }
        let text = text();
        let mut safe_texts = self.safe_texts.borrow_mut();
        if text.len() <= LONGEST_SAFE_TEXT && !safe_texts.contains(&text) {
            safe_texts.insert(0, text);
            safe_texts.truncate(MOST_SAFE_TEXTS);
        }
    }

    /// Marks an expression's error as safe if it can quote nothing but the expression.
    pub fn mark_error_safe(&self, source: &str, error: &Error) {
        let is_spelled = |key: &str| {
            [format!(".{key}"), format!("'{key}']"), format!("\"{key}\"]")].iter().any(|access| {
                let mut rests = source.split(access.as_str()).skip(1);
                rests.any(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
            })
        };
        let is_harmless = self.is_exposed()
            && match error.cause() {
                Error::CostLimit | Error::NullArgument(_) | Error::NoSuchOverload => true,
                Error::NotFound(key) => is_spelled(key) || !source.contains("{{"),
                Error::NoSuchKey(key) => is_spelled(key),
                _ => false,
            };
        if is_harmless {
            self.mark_safe(|| error.cause().to_string());
        }
    }

    /// The parts of an error's cause that were marked safe, with a mask for the rest.
    pub fn redact(&self, cause: &str) -> String {
        if !self.is_exposed() {
            return cause.into();
        }
        let safe_texts = self.safe_texts.borrow();
        let mut rest = cause;
        let mut told = Vec::new();
        let first = |rest: &str| {
            let found =
                safe_texts.iter().filter_map(|text| Some((rest.find(text)?, text.as_str())));
            found.min_by_key(|(at, text)| (*at, std::cmp::Reverse(text.len())))
        };
        while let Some((at, text)) = first(rest).filter(|(_, text)| !text.is_empty()) {
            told.push(text);
            rest = rest.get(at + text.len()..).unwrap_or_default();
        }
        told.extend((!rest.is_empty()).then_some(MASK));
        told.join(": ")
    }
}

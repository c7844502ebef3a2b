//! One finding, and where in its document it lies.

use std::fmt;

use expr::{Defect, find_word};

use crate::{language::warning::Code, lookup::right::Right};

/// A message quotes the policy, whose texts have any length.
const LONGEST_MESSAGE: usize = 1000;

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Its sort.
    pub code: Code,
    /// The keys and indices that lead to its field.
    pub keys: Vec<String>,
    /// What of that field it is about.
    pub part: Part,
    /// What is wrong.
    pub message: String,
    /// What may mend it.
    pub help: Option<String>,
    /// Whether it lies in an expression that errs whenever it is evaluated.
    pub always_errs: bool,
    /// The permission that it asks for.
    pub right: Option<Right>,
    /// False where the policy would be refused for it in any case.
    pub(super) can_be_silenced: bool,
}

/// A part of a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Its key.
    Key,
    /// Its value.
    Value,
    /// A word in its value. Unlike an offset, this holds however YAML folds and quotes the value.
    Word {
        /// The word.
        text: String,
        /// How often the same letters stand before it.
        skipped: usize,
    },
}

impl Diagnostic {
    pub(super) fn new(code: Code, keys: Vec<String>, message: impl ToString) -> Self {
        Self {
            code,
            keys,
            part: Part::Value,
            message: message.to_string().chars().take(LONGEST_MESSAGE).collect(),
            help: None,
            always_errs: false,
            right: None,
            can_be_silenced: true,
        }
    }

    pub(super) fn help(&mut self, help: impl Into<Option<String>>) -> &mut Self {
        self.help = help.into();
        self
    }

    pub(super) fn on_key(&mut self) -> &mut Self {
        self.part = Part::Key;
        self
    }

    /// Points at the word that begins at or soon after a byte offset of the value.
    pub(super) fn at(&mut self, value: &str, offset: usize) -> &mut Self {
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        let rest = value.get(offset..).unwrap_or_default();
        let rest = rest.trim_start_matches(['.', '?', '\'', '"']).trim_start();
        let rest =
            if rest.is_empty() { value.split_whitespace().last().unwrap_or("") } else { rest };
        let ends = |c: char| {
            if rest.starts_with(is_part) { !is_part(c) } else { is_part(c) || c.is_whitespace() }
        };
        let text = rest.split(ends).next().unwrap_or_default();
        let before = value.get(..rest.as_ptr().addr() - value.as_ptr().addr()).unwrap_or_default();
        if !text.is_empty() {
            self.part = Part::Word { text: text.into(), skipped: before.matches(text).count() };
        }
        self
    }

    /// Points at where a word first stands alone in the value.
    pub(super) fn word(&mut self, value: &str, word: &str) -> &mut Self {
        let before = value.get(..find_word(value, word)).unwrap_or_default();
        self.part = Part::Word { text: word.into(), skipped: before.matches(word).count() };
        self
    }

    /// Places in the whole value a word that was placed in a slice of it.
    pub(super) fn within(&mut self, value: &str, slice: &str) {
        let before = value.get(..slice.as_ptr().addr() - value.as_ptr().addr()).unwrap_or_default();
        if let Part::Word { text, skipped } = &mut self.part {
            *skipped += before.matches(&**text).count();
        }
    }

    /// Its field, as `spec.rules[0].validate`.
    pub fn field(&self) -> String {
        let step = |key: &String| match key.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => format!(".{key}"),
        };
        self.keys.iter().map(step).collect::<String>().trim_start_matches('.').into()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Scripts match on Kyverno's whole line.
        if self.code == Code::Deprecated {
            return f.write_str(&self.message);
        }
        write!(f, "{}: {}", self.field(), self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))?;
        write!(f, " [{}]", self.code.name())
    }
}

impl From<Defect> for Code {
    fn from(defect: Defect) -> Self {
        match defect {
            Defect::Syntax => Self::Invalid,
            Defect::UnknownFunction => Self::UnknownFunction,
            Defect::UnknownVariable => Self::UnknownVariable,
            Defect::UnknownOperator => Self::UnknownOperator,
            Defect::UnknownField => Self::UnknownField,
            Defect::WrongArguments => Self::WrongArguments,
            Defect::WrongType => Self::WrongType,
        }
    }
}

//! YAML as kubectl reads it: YAML 1.1 scalars, merge keys, and the last of duplicate keys.

pub mod layout;

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self as syntax, Event, Parser, ScalarStyle, StrInput, Tag};

const MAX_DEPTH: usize = 512;
/// How much aliases may add to a file, in nodes, beside one for each of its bytes.
const MAX_ALIASED: usize = 1_000_000;
/// A map takes the memory of this many other nodes.
const MAP_WEIGHT: usize = 8;

/// What aliases may still add to the documents of one file.
pub struct Aliases(AtomicUsize);

impl Aliases {
    /// The budget for a file of this text.
    pub fn of_file(text: &str) -> Self {
        Self(AtomicUsize::new(MAX_ALIASED + text.len()))
    }
}

/// Why a text is not YAML, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("yaml: line {line}: {message}")]
pub struct Error {
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
}

/// The first document of `text`, or null if there is none.
pub fn from_str(text: &str) -> Result<Value, Error> {
    from_part(text, &Aliases::of_file(text))
}

/// Each document of `text`.
pub fn documents(text: &str) -> impl Iterator<Item = Result<Value, Error>> {
    let aliases = Aliases::of_file(text);
    split_documents(text).into_iter().map(move |(_, part)| from_part(part, &aliases))
}

/// The document in one of the parts that [`split_documents`] gives.
pub fn from_part(text: &str, aliases: &Aliases) -> Result<Value, Error> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut options = syntax::Options::default();
    options.set_emit_comments(false);
    options.block_scalar_eof_without_line_feed = true;
    options.block_scalar_indent_at_least_one = true;
    options.flow_nesting_limit = MAX_DEPTH;
    options.block_nesting_limit = MAX_DEPTH;
    let mut reader = Reader {
        events: Parser::new_from_str_with_options(text, options),
        at: (1, 1),
        anchors: HashMap::new(),
        weight: 0,
        aliases,
    };
    let event = reader.next()?;
    if matches!(event, Event::StreamEnd { .. }) {
        return Ok(Value::Null);
    }
    let document = reader.node(event, 0)?;
    // Stray text after the document's root shows only when the parser goes on.
    match reader.events.next() {
        Some(Err(error)) => Err(scan_error(&error)),
        _ => Ok(document),
    }
}

/// Cuts `text` at its `---` and `...` lines. Each part comes with the number of lines that precede it.
pub fn split_documents(text: &str) -> Vec<(usize, &str)> {
    let mut documents = Vec::new();
    let mut start = 0;
    let mut start_line = 0;
    let mut end = 0;
    let mut has_content = false;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]);
    for (number, next) in ends.enumerate() {
        let offset = std::mem::replace(&mut end, next);
        let line = text.get(offset..end).unwrap_or_default();
        // This runs on one core, so nearly every line is passed over at once.
        if has_content && !matches!(line.as_bytes(), [b'-', b'-', ..] | [b'.', ..]) {
            continue;
        }
        let is_separator = line
            .strip_prefix("---")
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace));
        if is_separator && has_content {
            documents.extend(text.get(start..offset).map(|document| (start_line, document)));
            start = offset;
            start_line = number;
        }
        // Directives and comments belong with the document that follows them.
        has_content = has_content || !(line.trim().is_empty() || line.starts_with(['%', '#']));
        if has_content && line.split_whitespace().next() == Some("...") && line.starts_with('.') {
            documents.extend(text.get(start..end).map(|document| (start_line, document)));
            start = end;
            start_line = number + 1;
            has_content = false;
        }
    }
    documents.extend(text.get(start..).map(|document| (start_line, document)));
    documents
}

fn scan_error(error: &syntax::ScanError) -> Error {
    Error { line: error.marker().line(), column: error.marker().col() + 1, message: error.info() }
}

struct Reader<'t> {
    events: Parser<'t, StrInput<'t>>,
    at: (usize, usize),
    /// Each anchored value with its weight.
    anchors: HashMap<usize, (Value, usize)>,
    weight: usize,
    aliases: &'t Aliases,
}

impl<'t> Reader<'t> {
    fn error(&self, message: impl Into<String>) -> Error {
        Error { line: self.at.0, column: self.at.1, message: message.into() }
    }

    fn next(&mut self) -> Result<Event<'t>, Error> {
        loop {
            let next = self.events.next().ok_or_else(|| self.error("unexpected end of text"))?;
            let (event, span) = next.map_err(|error| scan_error(&error))?;
            self.at = (span.start.line(), span.start.col() + 1);
            if event.is_node()
                || matches!(
                    event,
                    Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. }
                )
            {
                return Ok(event);
            }
        }
    }

    fn node(&mut self, event: Event<'t>, depth: usize) -> Result<Value, Error> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("nested more than {MAX_DEPTH} levels deep")));
        }
        let anchor = event.anchor_id();
        let weight_before = self.weight;
        self.weight += 1;
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                self.weight += value.len() / 32;
                scalar(value, style, tag.as_deref())
                    .map_err(|error| self.error(error.to_string()))?
            }
            Event::SequenceStart { .. } => self.sequence(depth)?,
            Event::MappingStart { .. } => self.mapping(depth)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, depth)?,
            _ => return Err(self.error("expected a value")),
        };
        if let Some(anchor) = anchor {
            let weight = self.weight - weight_before;
            self.count_copy(weight)?;
            self.anchors.insert(anchor, (value.clone(), weight));
        }
        Ok(value)
    }

    fn count_copy(&self, weight: usize) -> Result<(), Error> {
        let spend = |left: usize| left.checked_sub(weight);
        let spent = self.aliases.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend);
        spent.map(drop).map_err(|_| self.error("the file contains excessive aliasing"))
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, Error> {
        let anchored = self.anchors.get(&anchor);
        let (value, weight) = anchored.ok_or_else(|| self.error("an anchor contains itself"))?;
        self.count_copy(*weight)?;
        if depth + height(value) > MAX_DEPTH {
            return Err(self.error(format!("nested more than {MAX_DEPTH} levels deep")));
        }
        self.weight += weight;
        Ok(value.clone())
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Error> {
        self.weight += MAP_WEIGHT - 1;
        let mut map = Map::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(map.into());
            }
            let merges = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match self.node(event, depth + 1)? {
                Value::String(key) => key,
                key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                Value::Null => return Err(self.error("a key is null")),
                _ => return Err(self.error("a key is a map or a list; quote `{{ }}` variables")),
            };
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if merges {
                self.merge(&mut map, value)?;
            } else {
                map.insert(key, value);
            }
        }
    }

    fn merge(&self, map: &mut Map<String, Value>, sources: Value) -> Result<(), Error> {
        let sources = match sources {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return Err(self.error("map merge requires map or sequence of maps as the value"));
            };
            map.extend(source);
        }
        Ok(())
    }
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

/// Why a scalar has no JSON value.
#[derive(Debug, thiserror::Error)]
enum ScalarError {
    #[error("cannot decode `{text}` as a !!{tag}")]
    Tag { text: String, tag: String },
    #[error("!!binary value contains invalid base64 data")]
    Binary,
    #[error("JSON has no number {0}")]
    NotFinite(String),
}

fn scalar(text: Cow<'_, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, ScalarError> {
    use base64::Engine;

    let resolved = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if matches!(style, ScalarStyle::Plain { .. }) => resolve(&text)?,
        Some(Some(tag)) if matches!(&*tag, "int" | "float" | "bool" | "null") => Some(
            resolve(&text)?
                .ok_or_else(|| ScalarError::Tag { text: text.to_string(), tag: tag.to_string() })?,
        ),
        Some(Some(tag)) if tag == "binary" => {
            let bytes = base64::prelude::BASE64_STANDARD
                .decode(text.split_whitespace().collect::<String>())
                .map_err(|_| ScalarError::Binary)?;
            Some(String::from_utf8_lossy(&bytes).into())
        }
        _ => None,
    };
    Ok(resolved.unwrap_or_else(|| text.into()))
}

/// What an unquoted scalar stands for, unless it is a string.
fn resolve(text: &str) -> Result<Option<Value>, ScalarError> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
        | "-.inf" | "-.Inf" | "-.INF" => return Err(ScalarError::NotFinite(text.into())),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            let text =
                if text.contains('_') { text.replace('_', "").into() } else { Cow::from(text) };
            integer(&text).or_else(|| float(&text))
        }
        _ => None,
    })
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') {
        0i64.checked_sub_unsigned(magnitude).map(Value::from)
    } else {
        Some(magnitude.into())
    }
}

fn float(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    // kubectl passes through JSON text, where a whole number has no fraction.
    let whole = number.fract() == 0.0 && number.abs() < 9e18;
    Some(if whole { (number as i64).into() } else { number.into() })
}

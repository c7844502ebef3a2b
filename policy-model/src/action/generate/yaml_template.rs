//! YAML with `(( CEL ))` placeholders. The YAML is parsed first, so a value can never change its
//! structure.

use expr::{
    cel::{Expect, Program},
    yaml,
};
use serde_json::Value;

use crate::{
    language::{
        access::Place,
        cel::{Evaluator, compiler::CelCompiler},
        compiler::Compiler,
        invalid::Invalid,
    },
    lookup::eval_error::EvalError,
    resource::{document::text_at, kinds::KindSelector, malformed::Malformed},
};

/// Private-use characters, around the index of a placeholder while the YAML is parsed.
pub(crate) const OPEN: char = '\u{e000}';
const CLOSE: char = '\u{e001}';
/// Follows a placeholder in quotes, which stays a string.
const QUOTED: char = '\u{e002}';

#[derive(Debug)]
pub(crate) struct YamlTemplate {
    documents: Vec<Value>,
    /// `None` for one that stood in a comment.
    placeholders: Vec<Option<Program>>,
}

/// A template's documents, with a mark that begins with [`OPEN`] for each placeholder.
pub(crate) struct Marked<'s> {
    pub documents: Vec<Value>,
    /// Slices of the template; `None` for one that stood in a comment.
    pub expressions: Vec<Option<&'s str>>,
}

impl<'s> Marked<'s> {
    pub fn parse(source: &'s str, has_placeholders: bool) -> Result<Self, Malformed> {
        if source.contains([OPEN, CLOSE, QUOTED]) {
            return Err(Malformed::new("the characters U+E000 to U+E002 are reserved"));
        }
        let (text, expressions) =
            if has_placeholders { mark(source)? } else { (source.into(), Vec::new()) };
        let mut documents: Vec<_> =
            yaml::documents(&text).collect::<Result<_, _>>().map_err(Malformed::new)?;
        documents.retain(|document| !document.is_null());
        if documents.is_empty()
            || !documents
                .iter()
                .all(|it| it.is_object() || it.as_str().is_some_and(|it| it.starts_with(OPEN)))
        {
            return Err(Malformed::new("each document must be a Kubernetes object"));
        }
        let parsed = Value::from(documents.clone()).to_string();
        let kept = |(index, it)| parsed.contains(&format!("{OPEN}{index}{CLOSE}")).then_some(it);
        Ok(Self { expressions: expressions.into_iter().enumerate().map(kept).collect(), documents })
    }
}

/// Each document, or for a list its items.
pub(crate) fn objects(documents: &[Value]) -> impl Iterator<Item = &Value> {
    documents.iter().flat_map(|document| {
        match document.get("items").filter(|_| text_at(document, &["kind"]).ends_with("List")) {
            Some(items) => items.as_array().map_or(&[][..], Vec::as_slice),
            None => std::slice::from_ref(document),
        }
    })
}

impl YamlTemplate {
    pub fn compile(
        c: &mut Compiler,
        cel_compiler: &CelCompiler,
        source: &api::cel::Template,
    ) -> Result<Self, Invalid> {
        let has_placeholders = matches!(source.interpolate, Some(api::cel::Interpolation::Cel));
        let Marked { documents, expressions } =
            Marked::parse(&source.value, has_placeholders).map_err(|cause| c.invalid(cause))?;
        let placeholders = expressions.into_iter().map(|expression| {
            expression.map(|it| cel_compiler.program(c, "", it, Expect::Any)).transpose()
        });
        Ok(Self { placeholders: placeholders.collect::<Result<_, _>>()?, documents })
    }

    /// Where its objects go, for those whose kind no placeholder decides.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        objects(&self.documents).filter_map(|object| {
            let fixed = |path: &[&str]| {
                Some(text_at(object, path)).filter(|it| !it.is_empty() && !it.contains(OPEN))
            };
            Some(Place {
                kinds: KindSelector::of(fixed(&["apiVersion"])?, fixed(&["kind"])?),
                namespace: fixed(&["metadata", "namespace"]).map(String::from),
                name: fixed(&["metadata", "name"]).map(String::from),
            })
        })
    }

    pub fn render<'p>(&'p self, cel: &Evaluator<'_, 'p>) -> Result<Vec<Value>, EvalError> {
        self.documents.iter().map(|document| self.fill(document, cel)).collect()
    }

    fn fill<'p>(&'p self, value: &Value, cel: &Evaluator<'_, 'p>) -> Result<Value, EvalError> {
        match value {
            Value::Array(items) => items.iter().map(|item| self.fill(item, cel)).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| Ok((self.text(key, cel)?, self.fill(value, cel)?)))
                .collect(),
            Value::String(text) => match text
                .strip_prefix(OPEN)
                .and_then(|it| it.strip_suffix(CLOSE))
                .filter(|it| !it.contains(OPEN))
            {
                Some(index) => self.value(index, cel),
                None => self.text(text, cel).map(Value::from),
            },
            other => Ok(other.clone()),
        }
    }

    fn text<'p>(&'p self, marked: &str, cel: &Evaluator<'_, 'p>) -> Result<String, EvalError> {
        let mut pieces = marked.split(OPEN);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (index, rest) in pieces.filter_map(|piece| piece.split_once(CLOSE)) {
            match self.value(index, cel)? {
                Value::String(value) => text.push_str(&value),
                value @ (Value::Bool(_) | Value::Number(_)) => text.push_str(&value.to_string()),
                _ => {
                    return Err(
                        "a placeholder within text must give a string, a number or a boolean"
                            .into(),
                    );
                }
            }
            text.push_str(rest.trim_start_matches(QUOTED));
        }
        Ok(text)
    }

    fn value<'p>(&'p self, index: &str, cel: &Evaluator<'_, 'p>) -> Result<Value, EvalError> {
        let program =
            index.parse().ok().and_then(|index: usize| self.placeholders.get(index)?.as_ref());
        cel.json(program.ok_or("unknown placeholder")?)
    }
}

/// The text with a mark for each placeholder, and their expressions. `\((` is a literal `((`.
fn mark(source: &str) -> Result<(String, Vec<&str>), Malformed> {
    let mut text = String::new();
    let mut expressions = Vec::new();
    let mut rest = source;
    while let Some((before, after)) = rest.split_once("((") {
        if let Some(before) = before.strip_suffix('\\') {
            text.extend([before, "(("]);
            rest = after;
            continue;
        }
        let line = || {
            source
                .len()
                .checked_sub(after.len())
                .and_then(|at| source.get(..at))
                .map_or(0, |it| it.lines().count())
        };
        let (expression, after) = split_expression(after)
            .ok_or_else(|| format!("the (( on line {} is never closed", line()))?;
        text.extend([before, &format!("{OPEN}{}{CLOSE}", expressions.len())]);
        text.extend(after.starts_with(['"', '\'']).then_some(QUOTED));
        expressions.push(expression.trim());
        rest = after;
    }
    Ok((text + rest, expressions))
}

/// Splits at the `))` that stands outside every parenthesis and string of the expression.
fn split_expression(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0_usize;
    let mut quote = None;
    let mut escaped = false;
    for (at, character) in text.char_indices() {
        match (quote, character) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if open == character => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(character),
            (None, '(') => depth += 1,
            (None, ')') if depth > 0 => depth -= 1,
            (None, ')') => return Some((text.get(..at)?, text.get(at..)?.strip_prefix("))")?)),
            _ => {}
        }
    }
    None
}

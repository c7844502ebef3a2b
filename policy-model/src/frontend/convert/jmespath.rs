//! JMESPath and `{{ }}` variables as terms.

mod functions;
mod operators;
mod path;
mod projection;
mod route;

use expr::{
    Parsed, Query, Segment, Shape, Template,
    jmespath::syntax::{Filled, Node, hole_index},
};
use serde_json::Value;

use self::operators::{both, compare};
use super::{
    Obstacle, Refusal,
    code::Code,
    scope::{Scope, TEMPLATE},
    term::{Build, Origin, Sort, Term},
};

type Outcome<T = Term> = Result<T, Refusal>;

/// What reading an absent key gives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Absent {
    Error,
    Null,
}

struct Translator<'t> {
    scope: &'t Scope<'t>,
    source: &'t str,
    holes: Vec<Term>,
}

impl Scope<'_> {
    /// A string with variables: of any type if it is one variable and nothing else.
    pub fn template(&self, source: &str) -> Outcome {
        let template =
            Template::compile(source).map_err(|it| Refusal::new(Obstacle::Invalid, it))?;
        let part = |segment| match segment {
            Segment::Text(text) => Ok(Term::constant(text.into())),
            Segment::Variable(parsed) => self.expression(self, &parsed, None, Absent::Error),
        };
        let parts = template.segments().map(part).collect::<Outcome<Vec<_>>>()?;
        match parts.as_slice() {
            [only] => Ok(only.clone()),
            _ => bounded(joined(&parts).ok_or_else(|| inexact(source))?, source),
        }
    }

    /// A document with variables in its strings.
    pub fn json(&self, source: &Value) -> Outcome {
        match source {
            Value::String(text) => self.template(text),
            Value::Array(items) => bounded(
                members(items.iter().map(|it| self.json(it)).collect::<Outcome<_>>()?),
                "a list",
            ),
            _ => match expr::JsonTemplate::compile(source)
                .ok()
                .as_ref()
                .and_then(|it| it.as_literal())
            {
                Some(constant) => Ok(Term::constant(constant.clone())),
                None => Err(Refusal::new(Obstacle::Expression, "a map with variables")),
            },
        }
    }

    /// An expression without braces, over `input` or else over the variables.
    pub fn query(&self, query: &Query, input: Option<&Term>, absent: Absent) -> Outcome {
        Self { is_bare: true, ..self.clone() }.expression(self, &query.parsed(), input, absent)
    }

    /// Nested variables see `outer`.
    fn expression(
        &self,
        outer: &Self,
        parsed: &Parsed<'_>,
        input: Option<&Term>,
        absent: Absent,
    ) -> Outcome {
        let root = parsed.root.ok_or_else(|| inexact(parsed.source))?;
        let hole = |nested| outer.expression(outer, nested, None, Absent::Error);
        let holes = parsed.nested.iter().map(hole).collect::<Outcome<Vec<_>>>()?;
        let settled = holes.iter().map(Term::settled).collect();
        let translator = Translator { scope: self, source: parsed.source, holes: settled };
        Ok(holes.iter().fold(translator.eval(root, input, absent)?, Term::after))
    }
}

pub(super) fn parse_query(source: &str) -> Outcome<Query> {
    Query::compile(source).map_err(|it| Refusal::new(Obstacle::Invalid, it))
}

pub(super) fn inexact(source: &str) -> Refusal {
    let written = source.replace(&format!(".{TEMPLATE}"), "");
    Refusal::new(Obstacle::Expression, format_args!("`{}`", written.trim()))
}

fn bounded(term: Term, source: &str) -> Outcome {
    match [&term.base, &term.exists, &term.sound].iter().any(|it| it.is_too_large()) {
        true => Err(inexact(source).because(Obstacle::Size)),
        false => Ok(term),
    }
}

/// The text of scalars, one after the other.
fn joined(parts: &[Term]) -> Option<Term> {
    let text = |part: &Term| {
        let is_scalar = [Sort::Text, Sort::Number, Sort::Bool].iter().any(|it| part.may_be(*it));
        (is_scalar || part.exists.is(false)).then(|| match part.as_constant() {
            Some(_) => Term::constant(part.spelled().as_str().into()),
            None => Term::new(
                part.is_present().choose(part.spelled(), "null"),
                Shape::Text,
                part.origin,
            ),
        })
    };
    let pieces = parts.iter().flat_map(|it| {
        if let Build::Joined(own) = &it.build { &**own } else { std::slice::from_ref(it) }
    });
    let texts = pieces.map(text).collect::<Option<Vec<_>>>()?;
    let code = Code::sum(texts.iter().map(Term::value)).unwrap_or("".into());
    let term = match (code.as_str(), texts.as_slice()) {
        (Some(constant), _) => Term::constant(constant.into()),
        (_, [only]) => only.clone(),
        _ => {
            let origin = origin_of(&texts);
            Term { build: Build::Joined(texts.into()), ..Term::new(code, Shape::Text, origin) }
        }
    };
    Some(parts.iter().fold(term, Term::after))
}

pub(super) fn members(terms: Vec<Term>) -> Term {
    let constants = terms.iter().map(|it| it.as_constant().cloned()).collect::<Option<Value>>();
    let list = constants.map(Term::constant).unwrap_or_else(|| {
        let item = |it: &Term| it.is_present().choose(it.value().dynamic(), Code::null().dynamic());
        let shape = Shape::list(Shape::one_of(terms.iter().map(|it| it.shape.clone())));
        let list = Term::new(Code::list(terms.iter().map(item)), shape, origin_of(&terms));
        Term { build: Build::Members(terms.iter().map(Term::settled).collect()), ..list }
    });
    terms.iter().fold(list, Term::after)
}

fn origin_of(terms: &[Term]) -> Origin {
    terms.iter().map(|it| it.origin).fold(Origin::Plain, Origin::with)
}

impl Translator<'_> {
    fn refuse<T>(&self) -> Outcome<T> {
        Err(inexact(self.source))
    }

    /// Without an input, it reads the variables.
    fn eval(&self, node: &Node, input: Option<&Term>, absent: Absent) -> Outcome {
        let lenient = |node| self.eval(node, input, Absent::Null);
        let term = match node {
            Node::Current => input.map_or_else(|| self.refuse(), |it| Ok(it.clone()))?,
            Node::Literal(value) => Term::constant(value.clone()),
            Node::Filled(Filled::Text, text) => self.filled(text)?,
            Node::Filled(Filled::Json, text) => self.filled_json(text)?,
            Node::Field(_) | Node::Filled(Filled::Field, _) => {
                self.path(std::slice::from_ref(node), input, absent)?
            }
            Node::Path(steps) => self.path(steps, input, absent)?,
            Node::Index(index) => self.index(input, *index)?,
            Node::Pipe(pair) => {
                let left = lenient(&pair.0)?;
                self.eval(&pair.1, Some(&left.settled()), Absent::Null)?.after(&left)
            }
            Node::Or(pair) => {
                // From the right, each alternative is written once.
                let mut term = lenient(&pair.1)?;
                let mut left = &pair.0;
                while let Node::Or(earlier) = left {
                    term = bounded(self.or(lenient(&earlier.1)?, term), self.source)?;
                    left = &earlier.0;
                }
                self.or(lenient(left)?, term)
            }
            Node::And(pair) => {
                let left = lenient(&pair.0)?;
                let right = self.eval(&pair.1, input, absent)?;
                if ![&left, &right].iter().all(|it| it.is(Sort::Bool) && it.is_present().is(true)) {
                    return self.refuse();
                }
                both(&left, &right)
            }
            Node::Not(_) => self.truth(node, input)?,
            Node::Compare(comparator, pair) => {
                let left = lenient(&pair.0)?;
                let right = lenient(&pair.1)?;
                compare(*comparator, &left, &right).after(&left).after(&right)
            }
            Node::Project(projection) => self.project(projection, input)?,
            Node::List(items) => members(items.iter().map(lenient).collect::<Outcome<_>>()?)
                .only_if(&input.map_or(true.into(), Term::is_present)),
            Node::Call(call) => self.call(call, input)?,
            Node::Slice(_) | Node::Hash(_) | Node::Deferred(_) => return self.refuse(),
        };
        bounded(term, self.source)
    }

    /// Whether JMESPath takes the node's value for true.
    fn truth(&self, node: &Node, input: Option<&Term>) -> Outcome {
        let negated = |it: Term| Term::boolean(!it.value()).after(&it);
        Ok(match node {
            Node::Not(inner) => negated(self.truth(inner, input)?),
            Node::And(pair) => both(&self.truth(&pair.0, input)?, &self.truth(&pair.1, input)?),
            Node::Or(pair) => {
                let left = negated(self.truth(&pair.0, input)?);
                negated(both(&left, &negated(self.truth(&pair.1, input)?)))
            }
            _ => {
                let value = self.eval(node, input, Absent::Null)?;
                Term::boolean(value.is_truthy()).after(&value)
            }
        })
    }

    fn filled(&self, text: &str) -> Outcome {
        let part = |c: char| match hole_index(c).and_then(|index| self.holes.get(index)) {
            Some(hole) => hole.clone(),
            None => Term::constant(c.to_string().into()),
        };
        joined(&text.chars().map(part).collect::<Vec<_>>()).map_or_else(|| self.refuse(), Ok)
    }

    /// A literal that is nothing but a variable which holds no text gives that variable's value.
    fn filled_json(&self, text: &str) -> Outcome {
        let only = text.trim().parse::<char>().ok().and_then(hole_index);
        let hole = only.and_then(|index| self.holes.get(index));
        let is_data = |it: &&Term| !it.may_be(Sort::Text) || it.may_be(Sort::Map);
        hole.filter(is_data).cloned().map_or_else(|| self.refuse(), Ok)
    }
}

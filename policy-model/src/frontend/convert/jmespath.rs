//! JMESPath and `{{ }}` variables as terms.

mod functions;
mod projection;

use std::cmp::Ordering;

use expr::{
    Parsed, Query, Segment, Shape, Template,
    jmespath::syntax::{Comparator, Filled, Node, hole_index},
};
use serde_json::Value;

use super::{
    Obstacle, Refusal,
    code::{Access, Code},
    scope::{Scope, TEMPLATE},
    term::{Build, Origin, Sort, Term},
    text,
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
            _ => joined(&parts).ok_or_else(|| inexact(source)),
        }
    }

    /// A document with variables in its strings.
    pub fn json(&self, source: &Value) -> Outcome {
        match source {
            Value::String(text) => self.template(text),
            Value::Array(items) => {
                Ok(members(items.iter().map(|it| self.json(it)).collect::<Outcome<_>>()?))
            }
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
    let texts = parts.iter().map(text).collect::<Option<Vec<_>>>()?;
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

fn members(terms: Vec<Term>) -> Term {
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
    terms.iter().map(|it| it.origin).max().unwrap_or(Origin::Plain)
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
            Node::Or(pair) => self.or(lenient(&pair.0)?, lenient(&pair.1)?)?,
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
        match [&term.base, &term.exists, &term.sound].iter().any(|it| it.is_too_large()) {
            true => Err(inexact(self.source).because(Obstacle::Size)),
            false => Ok(term),
        }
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

    /// The variable that a path starts with, and the steps after it.
    fn start<'n>(&self, steps: &'n [Node]) -> Outcome<(Term, &'n [Node])> {
        Ok(match steps {
            [Node::Field(root), Node::Field(name), rest @ ..] if &**root == "request" => {
                let term = self.scope.request(name)?;
                match rest {
                    [Node::Field(mark), rest @ ..] if &**mark == TEMPLATE => {
                        (self.scope.pod_of(&term), rest)
                    }
                    _ => (term, rest),
                }
            }
            [Node::Field(name), rest @ ..] => (self.scope.variable(name)?, rest),
            [Node::Filled(Filled::Field, _), ..] | [] => return self.refuse(),
            [first, rest @ ..] => (self.eval(first, None, Absent::Null)?, rest),
        })
    }

    fn path(&self, steps: &[Node], input: Option<&Term>, absent: Absent) -> Outcome {
        let (mut term, mut steps) =
            input.map_or_else(|| self.start(steps), |it| Ok((it.clone(), steps)))?;
        // An absent key ends the path, whereas a null goes on to the next step.
        let mut reached = Code::from(true);
        while let Some((step, rest)) = steps.split_first() {
            let name =
                |it: &Node| if let Node::Field(name) = it { Some(name.to_string()) } else { None };
            let keys: Vec<_> = steps.iter().map_while(name).collect();
            steps = steps.get(keys.len()..).filter(|_| !keys.is_empty()).unwrap_or(rest);
            let (found, has_key) = match step {
                Node::Field(_) => fields(&term, &keys, absent),
                Node::Filled(Filled::Field, text) => {
                    let key = self.filled(text)?.value();
                    (term.entry(&key), key.compare("in", term.value()))
                }
                _ => {
                    let next = self.eval(step, Some(&term.settled()), absent)?;
                    term = Term { sound: reached.implies(&next.sound), ..next }.after(&term);
                    continue;
                }
            };
            let goes_on = term.is_present().implies(has_key);
            let sure = Term {
                exists: term.is_present(),
                is_nullable: found.is_nullable,
                ..found.assumed()
            };
            term = match absent {
                _ if found.exists.is(false) && !term.may_be(Sort::Map) => found,
                Absent::Error => Term { errs_hard: true, ..sure.needing(goes_on) },
                Absent::Null if steps.iter().any(|it| matches!(it, Node::Call(_))) => {
                    reached = reached.and(goes_on);
                    sure
                }
                Absent::Null => found,
            };
        }
        Ok(term.only_if(&reached))
    }

    fn index(&self, input: Option<&Term>, index: i64) -> Outcome {
        let Some(list) = input else { return self.refuse() };
        let size = list.or(Code::list([])).size();
        let (position, exists) = match index {
            _ if !list.may_be(Sort::List) => return Ok(Term::null()),
            0.. => (index.into(), size.compare(">", index)),
            _ => (
                size.compare("-", index.saturating_neg()),
                size.compare(">=", index.saturating_neg()),
            ),
        };
        let shape = list.shape.element().unwrap_or_default();
        Ok(Term::new(list.value().index(position), shape, list.origin).only_if(&exists))
    }

    fn or(&self, left: Term, right: Term) -> Outcome {
        let truthy = left.is_truthy();
        let sound = left.sound.and(truthy.or(&right.sound));
        let errs_hard = left.errs_hard || right.errs_hard;
        let shape = Shape::one_of([left.shape.clone(), right.shape.clone()]);
        let is_empty = right.is_truthy().is(false);
        let is_like = right.sorts().first().is_some_and(|sort| left.is(*sort));
        let term = match (truthy.as_bool(), right.as_constant()) {
            (Some(true), _) => left,
            (Some(false), _) => right,
            (_, Some(Value::Null)) => left.only_if(&truthy),
            _ if [&left, &right].iter().all(|it| it.is(Sort::Bool) && it.is_present().is(true)) => {
                Term {
                    build: Build::Derived([left.settled(), right.settled()].into()),
                    ..Term::new(truthy.or(right.value()), Shape::Bool, Origin::Plain)
                }
            }
            (_, Some(Value::Array(_))) if is_empty && is_like => {
                let list = Term::new(left.or(&right.base), shape, left.origin);
                let stream = self.scope.elements(&left);
                Term {
                    shape: Shape::list(stream.item.shape.clone()),
                    build: Build::Elements(stream.into()),
                    ..list
                }
            }
            (_, Some(_)) if is_like && (is_empty || left.is(Sort::Number)) => {
                Term::new(left.or(&right.base), left.shape, left.origin)
            }
            (_, constant) => {
                let is_uniform = left.sorts().len() == 1 && left.sorts() == right.sorts();
                let other = if is_uniform { right.value() } else { right.value().dynamic() };
                let origin =
                    if constant.is_some() { left.origin } else { left.origin.max(right.origin) };
                let term = Term::new(truthy.choose(left.value(), other), shape, origin);
                let build = match constant.filter(|_| left.is(Sort::List)) {
                    Some(constant) => Build::ListOr(left.settled().into(), constant.clone()),

                    None if left.may_be(Sort::List) || left.may_be(Sort::Map) => Build::Opaque,
                    None => Build::Derived([left.settled(), right.settled()].into()),
                };
                Term { build, ..term }.only_if(&truthy.or(right.is_present()))
            }
        };
        Ok(Term { sound, errs_hard, ..term })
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

/// The value at the keys, and whether a map that is present has them.
fn fields(map: &Term, keys: &[String], absent: Absent) -> (Term, Code) {
    let mut map = map.clone();
    let mut keys = keys;
    while let [key, rest @ ..] = keys
        && absent == Absent::Error
        && map.requires(key)
    {
        map = map.field(key).assumed();
        keys = rest;
    }
    let found = keys.iter().fold(map.clone(), |term, key| term.field(key));
    let has_keys = match found.as_constant() {
        Some(value) => (!value.is_null()).into(),
        None => map.value().path(keys, Access::Test),
    };
    let is_plain = matches!(keys.last().map(String::as_str), Some("namespace" | "apiVersion"));
    let origin = if is_plain && found.is(Sort::Text) { Origin::Plain } else { found.origin };
    (Term { origin, ..found }, has_keys)
}

/// Of two booleans, the second of which is evaluated only if the first holds.
fn both(left: &Term, right: &Term) -> Term {
    let term = Term::boolean(left.value().and(right.value()));
    Term { sound: left.value().implies(&right.sound), errs_hard: right.errs_hard, ..term }
        .after(left)
}

fn compare(comparator: Comparator, left: &Term, right: &Term) -> Term {
    match comparator {
        Comparator::Equal => Term::boolean(equal(left, right)),
        Comparator::NotEqual => Term::boolean(!equal(left, right)),
        _ => {
            let is_number =
                |it: &Term| it.is_present().and(it.by_sort(|sort| (sort == Sort::Number).into()));
            let operator = text::operator(|order: Ordering| comparator.accepts(order));
            Term::boolean(left.value().compare(operator, right.value()))
                .only_if(&is_number(left).and(is_number(right)))
        }
    }
}

fn equal(left: &Term, right: &Term) -> Code {
    let optional = |it: &Term| {
        (it.exists.is(true) && !it.keys.is_empty() && !it.is_nullable)
            .then(|| it.base.path(&it.keys, Access::Optional))
    };
    let same = match (&left.build, &right.build) {
        (Build::Constant(a), Build::Constant(b)) if !a.is_number() => return (a == b).into(),
        _ if let Some((a, b)) = optional(left).zip(optional(right)) => return a.equals(b),
        (Build::Members(a), Build::Members(b)) if a.len() == b.len() => {
            Code::all(a.iter().zip(&**b).map(|(a, b)| equal(a, b)))
        }
        _ => Code::from(left.shape.overlaps(&right.shape)).and(left.value().equals(right.value())),
    };
    left.is_present().choose(right.is_present().and(same), !right.is_present())
}

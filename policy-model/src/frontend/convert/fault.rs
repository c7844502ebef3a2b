//! The ways in which an object can violate a rule: as one test, or as a line for each.

mod alternatives;
mod lines;
mod pairs;

use std::collections::BTreeMap;

use super::{
    code::{Code, Form},
    term::stream::{Loop, Stage, Stream},
};

#[derive(Clone, PartialEq)]
pub(super) enum Fault {
    /// One violation, with what it is known by besides the elements that it lies in.
    Single {
        holds: Code,
        label: String,
        values: Vec<Code>,
    },
    Any(Vec<Fault>),
    All(Vec<Fault>),
    /// The test is no part of the violation.
    When(Code, Box<Fault>),
    Within(Loop, Box<Fault>),
    /// A test, and the faults that count where it holds. At least one of them then holds too.
    Summed(Code, Vec<Fault>),
}

impl Fault {
    pub fn none() -> Self {
        Self::Any(Vec::new())
    }

    pub fn single(holds: Code, label: &str, values: impl IntoIterator<Item = Code>) -> Self {
        Self::Single { holds, label: label.into(), values: values.into_iter().collect() }
    }

    pub fn when(self, test: &Code) -> Self {
        if test.is(true) { self } else { Self::When(test.clone(), self.into()) }
    }

    /// One violation where the test holds, and there the details as further ones.
    pub fn detailed(holds: Code, label: &str, values: Vec<Code>, details: Vec<Self>) -> Self {
        if details.is_empty() {
            return Self::single(holds, label, values);
        }
        Self::Summed(
            holds,
            [Self::single(true.into(), label, values)].into_iter().chain(details).collect(),
        )
    }

    /// It, for each element.
    pub fn within(self, stream: &Stream) -> Self {
        stream.stages.iter().rev().fold(self, |fault, stage| match stage {
            Stage::Each(each) => Self::Within(each.clone(), fault.into()),
            Stage::Where(test) => fault.when(test),
        })
    }

    pub fn holds(&self) -> Code {
        match self {
            Self::Single { holds, .. } => holds.clone(),
            Self::Any(faults) => Code::any(merged(Code::any(faults.iter().map(Self::holds)))),
            Self::All(faults) => Code::all(faults.iter().map(Self::holds)),
            Self::When(test, fault) => test.and(fault.holds()),
            Self::Within(each, fault) => each.over.exists(&each.variable, fault.holds()),
            Self::Summed(holds, _) => holds.clone(),
        }
    }

    /// Changes each test.
    pub fn map(&self, change: &dyn Fn(&Code) -> Code) -> Self {
        match self {
            Self::Single { holds, label, values } => {
                Self::single(change(holds), label, values.clone())
            }
            Self::Summed(holds, faults) => {
                Self::Summed(change(holds), faults.iter().map(|it| it.map(change)).collect())
            }
            Self::When(test, fault) => fault.map(change).when(&change(test)),
            _ => self.with_parts(&|part| part.map(change)),
        }
    }

    /// The same violations, told from those of a sibling that look alike.
    pub fn numbered(&self, position: usize) -> Self {
        match self {
            Self::Single { holds, label, values } => {
                Self::single(holds.clone(), &format!("{position} {label}"), values.clone())
            }
            _ => self.with_parts(&|part| part.numbered(position)),
        }
    }

    /// Whether one of its expressions passes the test.
    pub fn has_code(&self, test: &dyn Fn(&Code) -> bool) -> bool {
        let found = std::cell::Cell::new(false);
        self.rewritten(&|code| {
            found.set(found.get() || test(code));
            code.clone()
        });
        found.get()
    }

    /// Changes all its expressions.
    fn rewritten(&self, change: &dyn Fn(&Code) -> Code) -> Self {
        match self.with_parts(&|part| part.rewritten(change)) {
            Self::Single { holds, label, values } => {
                Self::single(change(&holds), &label, values.iter().map(change))
            }
            Self::When(test, fault) => Self::When(change(&test), fault),
            Self::Summed(holds, faults) => Self::Summed(change(&holds), faults),
            Self::Within(each, fault) => {
                let identity = each.identity.as_ref().map(change);
                Self::Within(Loop { over: change(&each.over), identity, ..each }, fault)
            }
            other => other,
        }
    }

    fn with_parts(&self, change: &dyn Fn(&Self) -> Self) -> Self {
        let each = |faults: &[Self]| faults.iter().map(change).collect();
        match self {
            Self::Single { .. } => self.clone(),
            Self::Any(faults) => Self::Any(each(faults)),
            Self::All(faults) => Self::All(each(faults)),
            Self::When(test, fault) => change(fault).when(test),
            Self::Within(each, fault) => Self::Within(each.clone(), change(fault).into()),
            Self::Summed(holds, faults) => Self::Summed(holds.clone(), each(faults)),
        }
    }

    /// The same violations without needless nesting. Lists of containers that are checked alike share
    /// a loop, which knows each container's list.
    fn regrouped(&self) -> Self {
        let mut left = match self {
            Self::All(faults) if let [only] = faults.as_slice() => return only.regrouped(),
            Self::Any(_) | Self::Within(..) => self.alternatives(),
            _ => return self.with_parts(&Self::regrouped),
        };
        let mut faults = Vec::new();
        while !left.is_empty() {
            let first = left.remove(0);
            let Self::Within(each, inner) = &first else {
                faults.push(first.regrouped());
                continue;
            };
            let mut lists = vec![each.over.clone()];
            left.retain(|other| match other {
                Self::Within(other, fault)
                    if other.variable == each.variable
                        && fault == inner
                        && each.is_of_containers() =>
                {
                    lists.push(other.over.clone());
                    false
                }
                _ => true,
            });
            let by_field: BTreeMap<_, _> =
                lists.iter().map(|it| (key_of(it), it.clone())).collect();
            let inner = Box::new(inner.regrouped());
            if lists.len() == 1 || by_field.len() < lists.len() || !each.is_of_containers() {
                faults
                    .push(Self::Within(Loop { over: Code::concat(lists), ..each.clone() }, inner));
                continue;
            }
            let over = Code::map(by_field);
            let field = Code::name("field");
            let containers = Self::Within(Loop { over: over.index(&field), ..each.clone() }, inner);
            let fields = Loop {
                over,
                variable: "field".into(),
                is_set: true,
                identity: Some(field),
                label: None,
            };
            faults.push(Self::Within(fields, containers.into()));
        }
        if faults.len() == 1 { faults.remove(0) } else { Self::Any(faults) }
    }

    fn alternatives(&self) -> Vec<Self> {
        match self {
            Self::Any(faults) => faults.iter().flat_map(Self::alternatives).collect(),
            _ => (!self.holds().is(false)).then(|| self.clone()).into_iter().collect(),
        }
    }
}

impl Loop {
    fn is_of_containers(&self) -> bool {
        self.variable == "container"
    }
}

/// The field that holds a list.
fn key_of(list: &Code) -> &str {
    let path = if let (Form::Method("orValue"), [path, _]) = (list.form(), list.parts()) {
        path
    } else {
        list
    };
    match (path.form(), path.parts()) {
        // The names of variables differ between the old object and the new.
        (Form::Path(keys, _), [base]) if keys.len() > 1 || *base != Code::name("variables") => {
            keys.last().map_or("", String::as_str)
        }
        _ => "",
    }
}

/// Alternatives that test several lists alike become one, over all their elements.
fn merged(alternatives: Code) -> Vec<Code> {
    let mut merged = Vec::<Code>::new();
    for next in alternatives.operands("||") {
        let joined = |earlier: &Code| match (earlier.form(), earlier.parts(), next.parts()) {
            (Form::Macro("exists", name), [first, body], [second, other])
                if earlier.form() == next.form() && body == other && name == "container" =>
            {
                Some(Code::concat([first.clone(), second.clone()]).exists(name, body.clone()))
            }
            _ => None,
        };
        match merged.iter_mut().find_map(|earlier| Some((joined(earlier)?, earlier))) {
            Some((joined, earlier)) => *earlier = joined,
            None => merged.push(next),
        }
    }
    merged
}

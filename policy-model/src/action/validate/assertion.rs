//! Assertion trees: a shape to compare with, in which `(…)` is a JMESPath expression over the
//! value at hand and a leading `~.` stands for each of its elements.

use expr::{Budget, Error, JmesPath, Reads, Val};
use serde_json::Value;

use crate::resource::malformed::Malformed;

#[derive(Debug)]
pub(super) enum Assertion {
    Equals(Value),
    Computed(JmesPath),
    List(Vec<Assertion>),
    Map(Vec<Branch>),
}

/// One place where a value differs from what is asserted.
pub(super) struct Fault {
    pub path: String,
    pub text: String,
    /// What was read on the way there, if that is recorded.
    pub reads: Reads,
}

#[derive(Debug)]
pub(super) struct Branch {
    label: String,
    for_each: bool,
    step: Step,
    assertion: Assertion,
}

#[derive(Debug)]
pub(crate) enum Step {
    Field(String),
    Query(JmesPath),
}

impl Fault {
    fn new(path: &str, text: String) -> Self {
        Self { path: path.into(), text, reads: Reads::default() }
    }
}

impl Step {
    /// The step of a key, and whether what is asserted holds for each element there.
    pub fn of_key(key: &str) -> Result<(Self, bool), Malformed> {
        let each = key.strip_prefix("~.");
        let step = each.unwrap_or(key);
        if step.starts_with('~') || (step.contains("->") && !step.ends_with([')', '\\'])) {
            return Err(format!("{key}: Kanon does not support bindings in assertion trees").into());
        }
        Ok((Self::parse(step)?, each.is_some()))
    }

    pub fn parse(text: &str) -> Result<Self, Malformed> {
        let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        match between('(', ')') {
            Some(query) => JmesPath::compile(query).map(Self::Query).map_err(Malformed::new),
            None => Ok(Self::Field(between('\\', '\\').unwrap_or(text).into())),
        }
    }
}

impl Assertion {
    pub fn new(source: &Value) -> Result<Self, Malformed> {
        Ok(match source {
            Value::String(text) => match Step::parse(text)? {
                Step::Query(path) => Self::Computed(path),
                Step::Field(text) => Self::Equals(text.into()),
            },
            Value::Array(items) => {
                Self::List(items.iter().map(Self::new).collect::<Result<_, _>>()?)
            }
            Value::Object(map) => Self::Map(
                map.iter().map(|(key, value)| Branch::new(key, value)).collect::<Result<_, _>>()?,
            ),
            scalar => Self::Equals(scalar.clone()),
        })
    }

    /// Adds to `faults` each place where `actual` differs.
    pub fn check<'a>(
        &'a self,
        actual: &Val<'a>,
        path: &str,
        budget: &Budget,
        faults: &mut Vec<Fault>,
    ) -> Result<(), Error> {
        let expected = match self {
            Self::Equals(expected) => expected.into(),
            Self::Computed(query) => query.eval(actual, budget)?,
            Self::Map(branches) => {
                return branches.iter().try_for_each(|it| it.check(actual, path, budget, faults));
            }
            Self::List(assertions) => {
                let items: Vec<_> = actual.items().into_iter().flatten().collect();
                if !actual.is_list() || items.len() != assertions.len() {
                    let text = format!(
                        "Invalid value: {}: lengths of slices don't match",
                        actual.to_json()?
                    );
                    faults.push(Fault::new(path, text));
                    return Ok(());
                }
                return (assertions.iter().zip(&items).enumerate()).try_for_each(
                    |(index, (it, item))| {
                        it.check(item, &format!("{path}[{index}]"), budget, faults)
                    },
                );
            }
        };
        if !actual.equals(&expected, budget)? {
            let text = format!(
                "Invalid value: {}: Expected value: {}",
                actual.to_json()?,
                expected.to_json()?
            );
            let mut fault = Fault::new(path, text);
            fault.reads.add_field("", actual);
            faults.push(fault);
        }
        Ok(())
    }
}

impl Branch {
    fn new(key: &str, value: &Value) -> Result<Self, Malformed> {
        let (step, for_each) = Step::of_key(key)?;
        Ok(Self { label: key.into(), for_each, step, assertion: Assertion::new(value)? })
    }

    fn check<'a>(
        &'a self,
        parent: &Val<'a>,
        path: &str,
        budget: &Budget,
        faults: &mut Vec<Fault>,
    ) -> Result<(), Error> {
        let path =
            if path.is_empty() { self.label.clone() } else { format!("{path}.{}", self.label) };
        let (found, reads) = budget.record(|| match &self.step {
            Step::Field(name) => parent.get(name),
            Step::Query(query) => match query.eval(parent, budget) {
                Err(error) if error.is_not_found() => Ok(Some(Val::Null)),
                found => found.map(Some),
            },
        });
        let Some(found) = found? else {
            faults.push(Fault::new(
                &path,
                "Required value: field not found in the input object".into(),
            ));
            return Ok(());
        };
        if !self.for_each {
            let earlier = faults.len();
            self.assertion.check(&found, &path, budget, faults)?;
            let digest = reads.digest();
            faults.iter_mut().skip(earlier).for_each(|fault| fault.reads.add(digest));
            return Ok(());
        }
        let values = found.entries()?.into_iter().map(|(_, value)| value);
        (found.items().into_iter().flatten().chain(values).enumerate()).try_for_each(
            |(index, item)| {
                self.assertion.check(&item, &format!("{path}[{index}]"), budget, faults)
            },
        )
    }
}

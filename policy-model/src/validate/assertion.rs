//! Assertion trees: a shape to compare with, in which `(…)` is a JMESPath expression over the
//! value at hand and a leading `~.` stands for each of its elements.

use expr::{Budget, Error, JmesPath, Val};
use serde_json::Value;

#[derive(Debug)]
pub(super) enum Assertion {
    Equals(Value),
    Computed(JmesPath),
    List(Vec<Assertion>),
    Map(Vec<Branch>),
}

#[derive(Debug)]
pub(super) struct Branch {
    label: String,
    for_each: bool,
    step: Step,
    assertion: Assertion,
}

#[derive(Debug)]
enum Step {
    Field(String),
    Query(JmesPath),
}

impl Step {
    fn parse(text: &str) -> Result<Self, String> {
        let between = |open, close| text.strip_prefix(open)?.strip_suffix(close);
        match between('(', ')') {
            Some(query) => {
                JmesPath::compile(query).map(Self::Query).map_err(|error| error.to_string())
            }
            None => Ok(Self::Field(between('\\', '\\').unwrap_or(text).into())),
        }
    }
}

impl Assertion {
    pub fn new(source: &Value) -> Result<Self, String> {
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

    /// Adds a line to `faults` for each place where `actual` differs.
    pub fn check<'a>(
        &'a self,
        actual: &Val<'a>,
        path: &str,
        budget: &Budget,
        faults: &mut Vec<String>,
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
                    faults.push(format!(
                        "{path}: Invalid value: {}: lengths of slices don't match",
                        actual.to_json()?
                    ));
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
            faults.push(format!(
                "{path}: Invalid value: {}: Expected value: {}",
                actual.to_json()?,
                expected.to_json()?
            ));
        }
        Ok(())
    }
}

impl Branch {
    fn new(key: &str, value: &Value) -> Result<Self, String> {
        let each = key.strip_prefix("~.");
        let step = each.unwrap_or(key);
        if step.starts_with('~') || (step.contains("->") && !step.ends_with([')', '\\'])) {
            return Err(format!("{key}: Kanon does not support bindings in assertion trees"));
        }
        Ok(Self {
            label: key.into(),
            for_each: each.is_some(),
            step: Step::parse(step)?,
            assertion: Assertion::new(value)?,
        })
    }

    fn check<'a>(
        &'a self,
        parent: &Val<'a>,
        path: &str,
        budget: &Budget,
        faults: &mut Vec<String>,
    ) -> Result<(), Error> {
        let path =
            if path.is_empty() { self.label.clone() } else { format!("{path}.{}", self.label) };
        let found = match &self.step {
            Step::Field(name) => parent.get(name)?,
            Step::Query(query) => match query.eval(parent, budget) {
                Err(error) if error.is_not_found() => Some(Val::Null),
                found => Some(found?),
            },
        };
        let Some(found) = found else {
            faults.push(format!("{path}: Required value: field not found in the input object"));
            return Ok(());
        };
        if !self.for_each {
            return self.assertion.check(&found, &path, budget, faults);
        }
        let values = found.entries()?.into_iter().map(|(_, value)| value);
        (found.items().into_iter().flatten().chain(values).enumerate()).try_for_each(
            |(index, item)| {
                self.assertion.check(&item, &format!("{path}[{index}]"), budget, faults)
            },
        )
    }
}

//! The ways in which an object can violate a rule: as one test, or as a list with a line for each.
//!
//! The list serves `allowExistingViolations`. An update passes if each of its lines is also one of
//! the old object's.

use super::{
    Dialect,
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
    /// A test, and the faults that give its lines.
    Summed(Code, Vec<Fault>),
}

/// A check's violations, and where the original gives no error.
#[derive(Clone)]
pub(super) struct Check {
    pub fault: Fault,
    pub sound: Code,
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

    /// The same, with more lines where it holds.
    pub fn detailed(self, details: Vec<Self>) -> Self {
        Self::Summed(self.holds(), [self].into_iter().chain(details).collect())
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

    /// Changes each single violation's test.
    pub fn map(&self, change: &dyn Fn(&Code) -> Code) -> Self {
        let each = |faults: &[Self]| faults.iter().map(|it| it.map(change)).collect();
        match self {
            Self::Single { holds, label, values } => {
                Self::single(change(holds), label, values.clone())
            }
            Self::Any(faults) => Self::Any(each(faults)),
            Self::All(faults) => Self::All(each(faults)),
            Self::When(test, fault) => fault.map(change).when(test),
            Self::Within(each, fault) => Self::Within(each.clone(), fault.map(change).into()),
            Self::Summed(holds, faults) => Self::Summed(change(holds), each(faults)),
        }
    }

    /// The list of its lines.
    pub fn lines(&self, dialect: Dialect) -> Code {
        let mut found = Vec::new();
        self.collect(&mut Vec::new(), &mut found);
        Code::concat(found.iter().map(|(stages, line)| listed(stages, line, dialect)))
    }

    fn collect(&self, stages: &mut Vec<Stage>, found: &mut Vec<(Vec<Stage>, Code)>) {
        let depth = stages.len();
        match self {
            _ if self.holds().is(false) => {}
            Self::Single { holds, label, values } => {
                let way = [stages.clone(), vec![Stage::Where(holds.clone())]].concat();
                found.push((way, line(stages, label, values)));
            }
            Self::Any(faults) | Self::Summed(_, faults) => {
                faults.iter().for_each(|it| it.collect(stages, found))
            }
            Self::All(faults) => {
                for (position, fault) in faults.iter().enumerate() {
                    let others = faults.iter().enumerate().filter(|(at, _)| *at != position);
                    stages.push(Stage::Where(Code::all(others.map(|(_, it)| it.holds()))));
                    fault.collect(stages, found);
                    stages.pop();
                }
            }
            Self::When(test, fault) => {
                stages.push(Stage::Where(test.clone()));
                fault.collect(stages, found);
            }
            Self::Within(each, fault) => {
                stages.push(Stage::Each(each.clone()));
                fault.collect(stages, found);
            }
        }
        stages.truncate(depth);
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

fn line(stages: &[Stage], label: &str, values: &[Code]) -> Code {
    let identities = stages.iter().filter_map(|stage| match stage {
        Stage::Each(each) => each.identity.clone(),
        Stage::Where(_) => None,
    });
    let mut shown: Vec<_> = identities.collect();
    for value in values {
        shown.extend((!shown.contains(value)).then(|| value.clone()));
    }
    match shown.len() {
        0 => label.into(),
        count => {
            let format = format!("{}:{}", label.replace('%', "%%"), " [%s]".repeat(count));
            Code::from(format.as_str()).method("format", [Code::list(shown)])
        }
    }
}

fn listed(stages: &[Stage], line: &Code, dialect: Dialect) -> Code {
    let tests = stages
        .iter()
        .map_while(|it| if let Stage::Where(it) = it { Some(it.clone()) } else { None });
    let tests: Vec<_> = tests.collect();
    let lines = match stages.get(tests.len()..) {
        Some([Stage::Each(each), rest @ ..]) => nested(each, rest, line, dialect),
        _ => Code::list([line.clone()]),
    };
    Code::all(tests).choose(lines, Code::list([]))
}

fn nested(each: &Loop, rest: &[Stage], line: &Code, dialect: Dialect) -> Code {
    let name = each.variable.as_str();
    let tests =
        rest.iter().map(|it| if let Stage::Where(it) = it { Some(it.clone()) } else { None });
    match (tests.collect::<Option<Vec<_>>>(), dialect) {
        (Some(tests), _) => {
            each.over.filter(name, Code::all(tests)).each("map", name, line.clone())
        }
        (None, Dialect::Cel) => {
            each.over.each("map", name, listed(rest, line, dialect)).method("flatten", [])
        }
        // Kubernetes has no `flatten`, so the inner lists go through one text.
        (None, Dialect::Native) => {
            let inner = listed(rest, &Code::call("strings.quote", [line.clone()]), dialect);
            let texts = each.over.each("map", name, inner.method("join", ["\n".into()]));
            let lines = texts.method("join", ["\n".into()]).method("split", ["\n".into()]);
            lines.filter("line", Code::name("line").compare("!=", ""))
        }
    }
}

impl Check {
    pub fn of(fault: Fault) -> Self {
        Self { fault, sound: true.into() }
    }

    pub fn when(self, test: &Code) -> Self {
        Self { fault: self.fault.when(test), sound: test.implies(self.sound) }
    }

    /// It, where a gate that may err lets it run.
    pub fn behind(self, gate: &Self) -> Self {
        let inner = self.when(&gate.fault.holds());
        Self { fault: inner.fault.when(&gate.sound), sound: gate.sound.and(inner.sound) }
    }

    pub fn within(self, stream: &Stream) -> Self {
        Self { fault: self.fault.within(stream), sound: stream.every(self.sound) }
    }

    pub fn any(checks: impl IntoIterator<Item = Self>) -> Self {
        let (faults, sound): (Vec<_>, Vec<_>) =
            checks.into_iter().map(|it| (it.fault, it.sound)).unzip();
        Self { fault: Fault::Any(faults), sound: Code::all(sound) }
    }

    pub fn is_void(&self) -> bool {
        self.sound.is(true) && self.fault.holds().is(false)
    }
}

//! A text with a line for each violation, for `allowExistingViolations`: an update passes if each
//! of its lines is also one of the old object's. It is no list, since Kubernetes cannot flatten one.

use super::{Code, Fault, Form, Loop};

/// The way to a violation, as a format and its arguments.
#[derive(Clone, Default)]
struct Place {
    format: String,
    arguments: Vec<Code>,
}

impl Fault {
    pub fn lines(&self) -> Code {
        self.lines_at(&Place::default())
    }

    fn lines_at(&self, place: &Place) -> Code {
        match self {
            _ if self.holds().is(false) => "".into(),
            Self::Single { holds, label, values } => holds.choose(place.line(label, values), ""),
            Self::Any(_) => lines_of(&self.alternatives(), place),
            Self::Summed(_, faults) => lines_of(&Self::Any(faults.clone()).alternatives(), place),
            Self::All(faults) => match faults.as_slice() {
                [only] => only.lines_at(place),
                _ => self.holds().choose(lines_of(faults, place), ""),
            },
            Self::When(test, fault) => test.choose(fault.lines_at(place), ""),
            Self::Within(each, fault) => each.lines(fault, &place.and(each.key(), None)),
        }
    }

    fn alternatives(&self) -> Vec<Self> {
        match self {
            Self::Any(faults) => faults.iter().flat_map(Self::alternatives).collect(),
            _ => (!self.holds().is(false)).then(|| self.clone()).into_iter().collect(),
        }
    }
}

/// Lists of containers that are checked alike share one loop.
fn lines_of(faults: &[Fault], place: &Place) -> Code {
    let mut texts = Vec::new();
    let mut left: Vec<_> = faults.iter().collect();
    while !left.is_empty() {
        let first = left.remove(0);
        let Fault::Within(each, inner) = first else {
            texts.push(first.lines_at(place));
            continue;
        };
        let mut lists = vec![(each.key(), each.over.clone())];
        left.retain(|other| match other {
            Fault::Within(other, fault)
                if [each, other].iter().all(|it| it.variable == "container")
                    && fault == inner
                    && lists.iter().all(|(key, _)| *key != other.key()) =>
            {
                lists.push((other.key(), other.over.clone()));
                false
            }
            _ => true,
        });
        if lists.len() == 1 {
            texts.push(first.lines_at(place));
            continue;
        }
        lists.sort_by_key(|(key, _)| *key);
        let lists = Code::map(lists);
        let field = Code::name("field");
        let each = Loop { over: lists.index(&field), ..each.clone() };
        texts.push(joined(lists.each(
            "map",
            "field",
            each.lines(inner, &place.and("", Some(&field))),
        )));
    }
    Code::sum(texts.into_iter().filter(|it| it.as_str() != Some(""))).unwrap_or("".into())
}

fn joined(texts: Code) -> Code {
    texts.method("join", [])
}

impl Loop {
    /// The field that holds the list.
    fn key(&self) -> &str {
        let path = if let Form::Method("orValue") = self.over.form() {
            self.over.parts().first()
        } else {
            Some(&self.over)
        };
        match path.map(|it| (it.form(), it.parts())) {
            // The names of variables differ between the old object and the new.
            Some((Form::Path(keys, _), [base]))
                if keys.len() > 1 || *base != Code::name("variables") =>
            {
                keys.last().map_or("", String::as_str)
            }
            _ => "",
        }
    }

    fn lines(&self, fault: &Fault, place: &Place) -> Code {
        let place = self.identity.as_ref().map_or(place.clone(), |it| place.and("", Some(it)));
        let text = fault.lines_at(&place);
        let name = &self.variable;
        joined(match (text.form(), text.parts()) {
            (Form::Choice, [test, line, other]) if other.as_str() == Some("") => {
                self.over.filter(name, test.clone()).each("map", name, line.clone())
            }
            _ => self.over.each("map", name, text),
        })
    }
}

impl Place {
    fn and(&self, text: &str, value: Option<&Code>) -> Self {
        let value = value.filter(|it| !self.arguments.contains(it));
        let parts =
            [&*self.format, &text.replace('%', "%%"), if value.is_some() { "[%s]" } else { "" }];
        let parts: Vec<_> = parts.into_iter().filter(|it| !it.is_empty()).collect();
        Self {
            format: parts.join(" "),
            arguments: self.arguments.iter().chain(value).cloned().collect(),
        }
    }

    /// Quoting keeps a value's own line breaks out.
    fn line(&self, label: &str, values: &[Code]) -> Code {
        let whole = values.iter().fold(self.and(label, None), |place, it| place.and("", Some(it)));
        let format = Code::from(whole.format.as_str());
        let text = match whole.arguments.is_empty() {
            true => format,
            false => Code::call(
                "strings.quote",
                [format.method("format", [Code::list(whole.arguments)])],
            ),
        };
        Code::sum([text, "\n".into()]).unwrap_or("".into())
    }
}

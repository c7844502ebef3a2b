//! `allowExistingViolations` by counting: a text has a line for each violation, and an update
//! passes if each of its lines is also one of the old object's. It is no list, since Kubernetes cannot flatten one.

use super::{Code, Fault, Form, Loop, key_of};
use crate::frontend::convert::code::Access;

/// The way to a violation, as a format and its arguments.
#[derive(Clone, Default)]
struct Place {
    format: String,
    arguments: Vec<Code>,
}

impl Fault {
    pub fn lines(&self) -> Code {
        self.regrouped().lines_at(&Place::default())
    }

    fn lines_at(&self, place: &Place) -> Code {
        let of_all = |faults: &[Self]| {
            let texts = faults.iter().map(|it| it.lines_at(place));
            Code::sum(texts.filter(|it| it.as_str() != Some(""))).unwrap_or("".into())
        };
        match self {
            Self::Single { holds, label, values } => holds.choose(place.line(label, values), ""),
            Self::Any(faults) => of_all(faults),
            Self::All(faults) | Self::Summed(_, faults) => self.holds().choose(of_all(faults), ""),
            Self::When(test, fault) => test.choose(fault.lines_at(place), ""),
            Self::Within(each, fault) => each.lines(fault, &place.and(key_of(&each.over), None)),
        }
    }
}

impl Loop {
    fn lines(&self, fault: &Fault, place: &Place) -> Code {
        let place = self.identity.as_ref().map_or(place.clone(), |it| place.and("", Some(it)));
        let text = fault.lines_at(&place);
        let name = &self.variable;
        // The keys of a map come in any order, and equal violations should give equal texts.
        let over = match self.over.form() {
            Form::Map => Code::list(self.over.parts().iter().step_by(2).cloned()),
            _ => self.over.clone(),
        };
        let texts = match (text.form(), text.parts()) {
            (Form::Choice, [test, line, other]) if other.as_str() == Some("") => {
                over.filter(name, test.clone()).each("map", name, line.clone())
            }
            _ => over.each("map", name, text),
        };
        texts.method("join", [])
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
        let spelled = |value: &Code| match value.form() {
            Form::Path(_, Access::Optional) => {
                vec![value.method("hasValue", []), value.method("orValue", ["".into()])]
            }
            _ => vec![value.clone()],
        };
        let whole = values
            .iter()
            .flat_map(spelled)
            .fold(self.and(label, None), |place, it| place.and("", Some(&it)));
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

//! Tests that depend on the type of a term.

use expr::Shape;
use serde_json::json;

use super::{Build, Code, Form, Sort, Term};

impl Term {
    pub fn sorts(&self) -> Vec<Sort> {
        let all = [Sort::Text, Sort::Bool, Sort::List, Sort::Map, Sort::Number];
        all.into_iter().filter(|sort| self.may_be(*sort)).collect()
    }

    pub fn may_be(&self, sort: Sort) -> bool {
        self.shape.choices().iter().any(|shape| match shape {
            Shape::Text => sort == Sort::Text,
            Shape::Bool => sort == Sort::Bool,
            Shape::Number => sort == Sort::Number,
            Shape::List(_) => sort == Sort::List,
            Shape::Map(_) | Shape::Record(_) => sort == Sort::Map,
            _ => true,
        })
    }

    /// The same, once its type is known.
    pub fn narrowed(&self, sort: Sort) -> Self {
        let shape = match sort {
            Sort::Text => Shape::Text,
            Sort::Number => Shape::Number,
            Sort::Bool => Shape::Bool,
            _ => self.shape.clone(),
        };
        Self { shape, ..self.clone() }
    }

    /// The same, but null where it has one of these types.
    pub fn without(&self, sorts: &[Sort]) -> Self {
        let is_kept = self.by_sort(|sort| (!sorts.contains(&sort)).into());
        let is_kept =
            if is_kept.as_bool().is_some() { is_kept } else { self.is_present().and(is_kept) };
        self.clone().only_if(&is_kept)
    }

    /// The same, but null unless it has this type.
    pub fn only(&self, sort: Sort) -> Self {
        let is_certain = self.is(sort) || self.as_constant().is_some();
        self.clone()
            .only_if(&Code::from(is_certain).or(self.is_present().and(sort.test(&self.value()))))
    }

    pub fn is(&self, sort: Sort) -> bool {
        self.sorts() == [sort]
    }

    /// A test of a value that is present, with a case for each type that it may have.
    pub fn by_sort(&self, mut case: impl FnMut(Sort) -> Code) -> Code {
        let value = self.value();
        let cases: Vec<_> = self.sorts().into_iter().map(|sort| (sort, case(sort))).collect();
        let main = cases.iter().find(|(_, code)| code.as_bool().is_none()).or(cases.first());
        let Some((own, main)) = main else { return false.into() };
        // A comparison with a constant is already right for the values of other types.
        let covered = answer_for_other_types(main, &value);
        let is_covered =
            |code: &Code| code == main || (covered.is_some() && code.as_bool() == covered);
        let rest: Vec<_> = cases.iter().filter(|(_, code)| !is_covered(code)).collect();
        match rest.as_slice() {
            [(_, first), others @ ..]
                if rest.len() + 1 == cases.len()
                    && *own != Sort::Number
                    && others.iter().all(|(_, code)| code == first) =>
            {
                own.test(&value).choose(main, first)
            }
            _ => rest
                .iter()
                .fold(main.clone(), |other, (sort, code)| sort.test(&value).choose(code, other)),
        }
    }

    /// Whether JMESPath takes it for true.
    pub fn is_truthy(&self) -> Code {
        let empty = |sort| match sort {
            Sort::Text => Some(json!("")),
            Sort::Bool => Some(json!(false)),
            Sort::List => Some(json!([])),
            Sort::Map => Some(json!({})),
            Sort::Number => None,
        };
        let empties: Vec<_> = self.sorts().into_iter().filter_map(empty).collect();
        match (&self.build, empties.as_slice()) {
            (Build::Constant(value), _) => (!value.is_null() && !empties.contains(value)).into(),
            (Build::Elements(stream), _) => stream.exists(true.into()),
            _ if self.is(Sort::Bool) => self.or(false),
            (_, [only]) => self.or(Code::literal(only)).compare("!=", Code::literal(only)),
            _ => {
                let differs =
                    empties.iter().map(|it| self.value().compare("!=", Code::literal(it)));
                self.is_present().and(Code::all(differs))
            }
        }
    }
}

impl Sort {
    pub fn test(self, value: &Code) -> Code {
        let is = |name| Code::call("type", [value.clone()]).compare("==", Code::name(name));
        match self {
            Self::Text => is("string"),
            Self::Bool => is("bool"),
            Self::List => is("list"),
            Self::Map => is("map"),
            Self::Number => is("int").or(is("double")),
        }
    }
}

fn answer_for_other_types(test: &Code, value: &Code) -> Option<bool> {
    match (test.form(), test.parts()) {
        (Form::Not, [inner]) => answer_for_other_types(inner, value).map(|it| !it),
        (Form::Operator(operator @ ("==" | "!=" | "in")), [own, other])
            if own == value && matches!(other.form(), Form::Scalar(_) | Form::List) =>
        {
            Some(*operator == "!=")
        }
        _ => None,
    }
}

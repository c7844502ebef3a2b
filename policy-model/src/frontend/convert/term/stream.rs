//! The elements of a list as nested loops. Tests on them need no list in between, which matters
//! since Kubernetes' CEL cannot flatten one.

use expr::Shape;

use super::{Access, Build, Code, Form, Sort, Term};

/// It has no elements where the list that it stands for is null.
#[derive(Clone)]
pub(in crate::frontend::convert) struct Stream {
    pub stages: Vec<Stage>,
    /// It is never null.
    pub item: Term,
}

#[derive(Clone)]
pub(in crate::frontend::convert) enum Stage {
    Each(Loop),
    Where(Code),
}

#[derive(Clone, PartialEq)]
pub(in crate::frontend::convert) struct Loop {
    pub over: Code,
    pub variable: String,
    /// Its elements are distinct and come in no order, as the keys of a map do.
    pub is_set: bool,
    /// What tells an element from the others across an update.
    pub identity: Option<Code>,
    /// Where a pattern has the list, if it describes its elements as maps.
    pub label: Option<String>,
}

impl Term {
    /// How it is known as an element: by its name, or a scalar by its value.
    fn identity(&self) -> Option<Code> {
        let name = self.field("name").or("");
        match (self.may_be(Sort::Map), self.is(Sort::Map)) {
            (false, _) => Some(self.value()),
            (_, true) => self.shape.field("name").is_ok().then_some(name),
            _ => Some(Sort::Map.test(&self.value()).choose(name.dynamic(), self.value())),
        }
    }
}

impl Stream {
    /// The elements of a term that is a list or null, each called `variable`.
    pub fn of_list(list: &Term, variable: String) -> Self {
        let shape = list.shape.element().unwrap_or_default();
        let item = Term::new(Code::name(&variable), shape, list.origin);
        let over = list.or(Code::list([]));
        let each = Loop { over, variable, is_set: false, identity: item.identity(), label: None };
        Self { stages: vec![Stage::Each(each)], item }
    }

    /// The keys of a term that is a map or null.
    pub fn of_keys(map: &Term, variable: String) -> Self {
        let item = Term::new(Code::name(&variable), Shape::Text, map.origin);
        let over = map.or(Code::literal(&serde_json::json!({})));
        let each = Loop { over, variable, is_set: true, identity: Some(item.value()), label: None };
        Self { stages: vec![Stage::Each(each)], item }
    }

    /// One element, or none for null.
    pub fn of_one(term: &Term) -> Self {
        Self { stages: Vec::new(), item: term.assumed().settled() }.only_if(&term.is_present())
    }

    pub fn only_if(&self, test: &Code) -> Self {
        let first = (!test.is(true)).then(|| Stage::Where(test.clone()));
        Self {
            stages: first.into_iter().chain(self.stages.clone()).collect(),
            item: self.item.clone(),
        }
    }

    /// The elements of `inner`, which reads this one's item, for each of this one's.
    pub fn then(&self, inner: Self) -> Self {
        let mut stages = self.stages.clone();
        let mut inner = inner;
        // A loop over a list that may be absent needs no test before it.
        if let (Some(Stage::Where(test)), Some(Stage::Each(each))) =
            (stages.last(), inner.stages.first_mut())
            && let (Form::Path(keys, Access::Test), [base]) = (test.form(), test.parts())
            && each.over == base.path(keys, Access::Strict)
            && !each.is_set
        {
            each.over = base.path(keys, Access::Optional).method("orValue", [Code::list([])]);
            stages.pop();
        }
        Self { stages: [stages, inner.stages].concat(), item: inner.item }
    }

    fn with_loops(&self, change: impl Fn(Loop) -> Loop) -> Self {
        let changed = |stage: &Stage| match stage {
            Stage::Each(each) => Stage::Each(change(each.clone())),
            other => other.clone(),
        };
        Self { stages: self.stages.iter().map(changed).collect(), item: self.item.clone() }
    }

    /// For elements of which a repetition does not count.
    pub fn as_set(&self) -> Self {
        self.with_loops(|each| Loop { is_set: true, ..each })
    }

    pub fn labelled(&self, label: &str) -> Self {
        self.with_loops(|each| Loop { label: Some(label.into()), ..each })
    }

    /// For items that are known by themselves, and not by the elements that they lie in.
    pub fn known_by_item(&self, variable: impl FnOnce() -> String) -> Self {
        let mut loops = self
            .stages
            .iter()
            .filter_map(|it| if let Stage::Each(it) = it { Some(it) } else { None });
        match (loops.next(), loops.next()) {
            (None, _) => return self.clone(),
            (Some(only), None) if Code::name(&only.variable) == self.item.value() => {
                return self.clone();
            }
            _ => {}
        }
        let alone = Term::new(
            Code::list([self.item.value()]),
            Shape::list(self.item.shape.clone()),
            self.item.origin,
        );
        let outer = self.with_loops(|each| Loop { is_set: false, identity: None, ..each });
        outer.then(Self::of_list(&alone, variable()))
    }

    pub fn keeping(&self, test: &Code) -> Self {
        self.then(Self { stages: Vec::new(), item: self.item.clone() }.only_if(test))
    }

    pub fn exists(&self, test: Code) -> Code {
        self.stages.iter().rev().fold(test, |body, stage| match stage {
            Stage::Each(each) => each.over.exists(&each.variable, body),
            Stage::Where(test) => test.and(body),
        })
    }

    pub fn every(&self, test: Code) -> Code {
        !self.exists(!test)
    }

    /// The text for the first element, given that there is one.
    pub fn first(&self, text: &Code) -> Code {
        let Some((Stage::Each(each), rest)) =
            self.stages.split_first().filter(|_| text.as_str().is_none())
        else {
            let rest = self.stages.split_first().filter(|_| text.as_str().is_none());
            return rest.map_or(text.clone(), |(_, rest)| {
                Self { stages: rest.into(), item: self.item.clone() }.first(text)
            });
        };
        let inner = Self { stages: rest.into(), item: self.item.clone() };
        let name = &each.variable;
        match inner.first(text) {
            text if text.mentions(name) => {
                each.over.filter(name, inner.exists(true.into())).each("map", name, text).index(0)
            }
            text => text,
        }
    }

    pub fn count(&self) -> Code {
        let size = |list: Code, _: &Loop| list.size();
        let sum = |sizes: Code| sizes.method("sum", []);
        Self::gather(&self.stages, 1.into(), 0.into(), &size, &sum)
    }

    pub fn list(&self) -> Code {
        let item = self.item.value();
        let mapped = |list: Code, each: &Loop| {
            let name = Code::name(&each.variable);
            let list = match each.is_set {
                true => list.each("map", &each.variable, name.clone()).method("sort", []),
                false => list,
            };
            if item == name { list } else { list.each("map", &each.variable, item.clone()) }
        };
        let flatten = |lists: Code| lists.method("flatten", []);
        Self::gather(&self.stages, Code::list([item.clone()]), Code::list([]), &mapped, &flatten)
    }

    /// `last` gives the result for the innermost loop's list, and `join` unites a list of results.
    fn gather(
        stages: &[Stage],
        one: Code,
        none: Code,
        last: &dyn Fn(Code, &Loop) -> Code,
        join: &dyn Fn(Code) -> Code,
    ) -> Code {
        let Some((first, rest)) = stages.split_first() else { return one };
        let inner = || Self::gather(rest, one.clone(), none.clone(), last, join);
        let test =
            |stage: &Stage| if let Stage::Where(it) = stage { Some(it.clone()) } else { None };
        match (first, rest.iter().map(test).collect::<Option<Vec<_>>>()) {
            (Stage::Where(test), _) => test.choose(inner(), &none),
            (Stage::Each(each), Some(tests)) => {
                last(each.over.filter(&each.variable, Code::all(tests)), each)
            }
            (Stage::Each(each), None) if each.over.is_empty_list() => none.clone(),
            (Stage::Each(each), None) => join(each.over.each("map", &each.variable, inner())),
        }
    }

    /// The list, which is null unless `exists` holds.
    pub fn into_term(self, exists: Code) -> Term {
        let shape = Shape::list(self.item.shape.clone());
        let list = Term::new(self.list(), shape, self.item.origin);
        Term { exists, build: Build::Elements(self.into()), ..list }
    }
}

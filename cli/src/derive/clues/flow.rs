//! Follows an expression without evaluating it, to find which constants meet which places.

use std::rc::Rc;

use expr::Gist;
use serde_json::Value;

use super::{Reader, Slot, Wish};
use crate::derive::place::{Place, Step, under};

/// How many places, constants or named parts are followed for one value.
const MOST: usize = 200;
const LONGEST_PLACE: usize = 24;
/// Stands for a nested `{{ }}` variable, and is the name under which its flow is known.
pub const HOLE: &str = "hole__";

/// What a value may come from.
#[derive(Clone, Default)]
pub struct Flow {
    pub origins: Vec<Origin>,
    pub constants: Vec<Value>,
    /// The fields of a map that an expression builds. A later one hides an earlier one.
    pub named: Vec<(String, Rc<Flow>)>,
}

#[derive(Clone, PartialEq)]
pub struct Origin {
    pub place: Place,
    /// How many lists the expression has built around it.
    wraps: usize,
    /// Whether a function has made something else of it, whose parts are not the place's.
    is_computed: bool,
}

impl Flow {
    pub fn at(place: Place) -> Self {
        Self { origins: vec![Origin { place, wraps: 0, is_computed: false }], ..Self::default() }
    }

    pub fn constant(value: &Value) -> Self {
        match value {
            Value::Null => Self::default(),
            Value::Array(items) => Self::union(items.iter().map(Self::constant)),
            Value::Object(map) => Self::union(
                map.iter()
                    .flat_map(|(key, it)| [Self::constant(&(**key).into()), Self::constant(it)]),
            ),
            scalar => Self { constants: vec![scalar.clone()], ..Self::default() },
        }
    }

    pub fn union(flows: impl IntoIterator<Item = Self>) -> Self {
        fn add<T: PartialEq>(all: &mut Vec<T>, more: Vec<T>) {
            for item in more {
                if all.len() < MOST && !all.contains(&item) {
                    all.push(item);
                }
            }
        }
        flows.into_iter().fold(Self::default(), |mut all, flow| {
            add(&mut all.origins, flow.origins);
            add(&mut all.constants, flow.constants);
            all.named.extend(flow.named);
            all.named.truncate(MOST);
            all
        })
    }

    pub fn with(mut self, name: &str, flow: Self) -> Self {
        self.named.push((name.into(), flow.into()));
        self
    }

    fn each(mut self, change: impl Fn(&mut Origin)) -> Self {
        self.origins.iter_mut().for_each(change);
        self
    }

    fn step(self, step: &Step) -> Self {
        self.each(|origin| {
            let is_end = origin.place.last() == Some(&Step::KeyName);
            if !origin.is_computed && !is_end && origin.place.len() < LONGEST_PLACE {
                origin.place.push(step.clone());
            }
        })
    }

    pub fn wrapped(self) -> Self {
        self.each(|origin| origin.wraps += 1)
    }

    pub fn computed(self) -> Self {
        Self { named: Vec::new(), ..self.each(|origin| origin.is_computed = true) }
    }

    pub fn element(self) -> Self {
        self.each(|origin| match origin.wraps {
            0 if origin.is_computed || origin.place.len() >= LONGEST_PLACE => {}
            0 => origin.place.push(Step::Element),
            _ => origin.wraps -= 1,
        })
    }

    pub fn field(&self, name: &str) -> Self {
        match self.named.iter().rfind(|(own, _)| own == name) {
            Some((_, flow)) => Flow::clone(flow),
            None => Self { named: Vec::new(), ..self.clone() }.step(&Step::Key(name.into())),
        }
    }

    fn values(self) -> Self {
        let built: Vec<_> = self.named.iter().map(|(_, it)| Flow::clone(it)).collect();
        let own = Self { named: Vec::new(), ..self }.step(&Step::AnyKey);
        Self::union(built.into_iter().chain([own]))
    }
}

impl Reader {
    /// `scope` holds the variables by name. Any other name is a place.
    pub(super) fn follow(&mut self, gist: &Gist, scope: &Flow) -> Flow {
        match gist {
            Gist::Constant(Value::String(text)) if text.contains(HOLE) => {
                let around = Flow::constant(&text.replace(HOLE, "*").into());
                Flow::union([around, scope.field(HOLE).computed()])
            }
            Gist::Constant(value) => Flow::constant(value),
            Gist::Name(name) if name == "variables" => scope.clone(),
            Gist::Name(name) => scope.field(name),
            Gist::Select(pair) => {
                let operand = self.follow(&pair.0, scope);
                match &pair.1 {
                    Gist::Constant(Value::String(name)) if !name.contains(HOLE) => {
                        operand.field(name)
                    }
                    Gist::Constant(Value::Number(_)) => operand.element(),
                    key => {
                        let key = self.follow(key, scope);
                        self.select(operand, key)
                    }
                }
            }
            Gist::List(items) => Flow::union(self.follow_all(items, scope)).wrapped(),
            Gist::Map(entries) => entries.iter().fold(Flow::default(), |map, (key, value)| {
                let key = self.follow(key, scope);
                let value = self.follow(value, scope);
                self.meet(&[&key]);
                self.meet(&[&value]);
                let name = key.constants.first().and_then(Value::as_str).unwrap_or("a").to_owned();
                Flow::union([map, key.computed()]).with(&name, value)
            }),
            Gist::Call(name, arguments) => {
                self.call(name.trim_matches(['_', '@']), arguments, scope)
            }
        }
    }

    fn follow_all(&mut self, gists: &[Gist], scope: &Flow) -> Vec<Flow> {
        gists.iter().map(|it| self.follow(it, scope)).collect()
    }

    /// By a key that is computed.
    fn select(&mut self, operand: Flow, key: Flow) -> Flow {
        let names: Vec<_> = key.constants.iter().filter_map(Value::as_str).collect();
        if key.origins.is_empty() && !names.is_empty() {
            return Flow::union(names.iter().map(|name| operand.field(name)));
        }
        self.meet(&[&operand.clone().step(&Step::KeyName), &key]);
        operand.values()
    }

    fn call(&mut self, name: &str, arguments: &[Gist], scope: &Flow) -> Flow {
        match (name, arguments) {
            ("bind", [Gist::Name(local), value, body])
            | ("optMap" | "optFlatMap", [value, Gist::Name(local), body]) => {
                let value = self.follow(value, scope);
                self.follow(body, &scope.clone().with(local, value))
            }
            (
                "all" | "exists" | "exists_one" | "existsOne" | "filter" | "map" | "sortBy"
                | "transformList" | "transformMap" | "transformMapEntry",
                [range, Gist::Name(local), rest @ ..],
            ) => {
                let range = self.follow(range, scope);
                let element = range.clone().element();
                let (inner, rest) = match rest {
                    [Gist::Name(second), rest @ ..] if !rest.is_empty() && name != "map" => {
                        let key = range.clone().step(&Step::KeyName);
                        (scope.clone().with(local, key).with(second, range.clone().values()), rest)
                    }
                    _ => (scope.clone().with(local, element.clone()), rest),
                };
                let mut results = self.follow_all(rest, &inner);
                let built = results.pop_if(|_| name == "map" || name.starts_with("transform"));
                results.iter().for_each(|test| self.meet(&[test]));
                match (name, built) {
                    (_, Some(built)) => built.wrapped(),
                    ("filter" | "sortBy", _) => element.wrapped(),
                    _ => {
                        self.meet(&[&element]);
                        Flow::default()
                    }
                }
            }
            ("Get" | "get" | "List" | "list", [Gist::Name(library), rest @ ..])
                if library == "resource" =>
            {
                let arguments = self.follow_all(rest, scope);
                self.look_up(name, &arguments)
            }
            _ => {
                let arguments = self.follow_all(arguments, scope);
                self.apply(name, arguments)
            }
        }
    }

    fn look_up(&mut self, function: &str, arguments: &[Flow]) -> Flow {
        let text = |index: usize| {
            let flow = arguments.get(index).filter(|it| it.origins.is_empty())?;
            Some(flow.constants.first()?.as_str()?.to_owned())
        };
        let Some((api_version, resource)) = text(0).zip(text(1)) else { return Flow::default() };
        let is_list = function.eq_ignore_ascii_case("list");
        let name = text(3).filter(|_| !is_list);
        let slot = Slot { api_version, resource, namespace: text(2), name };
        self.stored(slot, (!is_list).then(|| arguments.get(3).cloned().unwrap_or_default()))
    }

    fn apply(&mut self, name: &str, mut arguments: Vec<Flow>) -> Flow {
        let first = arguments.first().cloned().unwrap_or_default();
        match name {
            "?_:" | "?:" => {
                self.meet(&[&first]);
                Flow::union(arguments.into_iter().skip(1))
            }
            "&&" | "||" | "!" | "has" | "hasValue" => {
                arguments.iter().for_each(|it| self.meet(&[it]));
                Flow::default()
            }
            "or" | "orValue" | "value" | "not_null" | "dyn" | "of" | "+" | "merge" | "sort"
            | "reverse" | "distinct" | "to_array" | "slice" => Flow::union(arguments),
            "flatten" => first.element().each(|it| it.wraps = it.wraps.max(1)),
            "first" | "last" | "min" | "max" | "sum" => Flow::union(arguments).element(),
            "keys" => first.step(&Step::KeyName).wrapped(),
            "values" => first.values().wrapped(),
            "lookup" => self.select(first, arguments.pop().unwrap_or_default()),
            "items" => {
                let parts = [first.clone().step(&Step::KeyName), first.values()];
                let names =
                    arguments.iter().skip(1).filter_map(|it| it.constants.first()?.as_str());
                names.zip(parts).fold(Flow::default(), |all, (name, part)| all.with(name, part))
            }
            "length" | "size" => {
                self.meet(&[&first]);
                // The length of a list that was built is that of the list that it was built from.
                let counted = Flow { origins: first.origins, ..Flow::default() }.each(|it| {
                    let list = it.place.iter().rposition(|step| *step == Step::Element);
                    it.place.truncate(list.filter(|_| it.wraps > 0).unwrap_or(usize::MAX));
                });
                counted.computed()
            }
            _ => {
                self.meet(&arguments.iter().collect::<Vec<_>>());
                if name == "in"
                    && let [item, collection] = arguments.as_slice()
                {
                    self.meet(&[item, &collection.clone().element()]);
                }
                let is_test = name.starts_with(['<', '>', '=', '!'])
                    || ["match", "contains", "With", "_with", "Than", "equal"]
                        .iter()
                        .any(|word| name.contains(word))
                    || name == "in";
                if is_test { Flow::default() } else { Flow::union(arguments).computed() }
            }
        }
    }

    /// Notes that these values are compared, or worked on together.
    pub(super) fn meet(&mut self, flows: &[&Flow]) {
        let constants = Flow::union(flows.iter().map(|it| Flow::clone(it))).constants;
        for (position, flow) in flows.iter().enumerate() {
            for Origin { place, .. } in &flow.origins {
                self.clue(place.clone(), constants.clone(), Wish::Any);
                for other in flows.iter().skip(position + 1).flat_map(|it| &it.origins) {
                    self.link(place, &other.place);
                }
            }
        }
    }

    /// Notes that a map which an expression builds is merged into a place.
    pub(super) fn overlay(&mut self, place: &[Step], flow: &Flow, depth: usize) {
        if flow.named.is_empty() {
            self.meet(&[&Flow::at(place.to_vec()), flow]);
        }
        for (name, part) in flow.named.iter().take_while(|_| depth > 0) {
            if self.has_room() {
                self.overlay(&under(place, Step::Key(name.clone())), part, depth - 1);
            }
        }
    }
}

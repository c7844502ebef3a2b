//! Follows an expression without evaluating it, to find which constants meet which places.

use expr::Gist;
use serde_json::Value;

use super::{
    Reader, Slot, Wish,
    flow::{Flow, HOLE, Origin},
};
use crate::derive::place::{Step, under};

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
            "split" => {
                let marks =
                    arguments.iter().skip(1).flat_map(|it| &it.constants).filter_map(Value::as_str);
                let parted: Value = marks.map(|mark| format!("*{mark}*")).collect();
                self.meet(&[&first, &Flow::constant(&parted)]);
                first.computed()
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
        let constants = Flow::union(flows.iter().copied().cloned()).constants;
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

//! What the value of an expression may come from.

use std::rc::Rc;

use serde_json::Value;

use crate::derive::place::{Place, Step};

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
    pub wraps: usize,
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

    pub fn each(mut self, change: impl Fn(&mut Origin)) -> Self {
        self.origins.iter_mut().for_each(change);
        self
    }

    pub fn step(self, step: &Step) -> Self {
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

    pub fn values(self) -> Self {
        let built: Vec<_> = self.named.iter().map(|(_, it)| Flow::clone(it)).collect();
        let own = Self { named: Vec::new(), ..self }.step(&Step::AnyKey);
        Self::union(built.into_iter().chain([own]))
    }
}

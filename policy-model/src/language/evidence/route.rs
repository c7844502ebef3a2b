//! An expression as a way through the object, one element at a time.

use expr::{
    JsonTemplate, Parsed, Query,
    jmespath::syntax::{Call, Node, Over, Projection},
};
use serde_json::Value;

use super::inputs::{self, is_default, plain};

/// It is taken from each item, and gives the next ones. A null is no item.
#[derive(Clone)]
pub(crate) enum Step {
    Select(Node),
    /// The values of these paths tell the item from others.
    Note(Vec<Node>),
    Where(Node),
    /// The elements of a list.
    Each,
    /// The same, but an element that is a list gives its own.
    Flatten,
    /// The elements of a list, or anything else itself.
    Spread,
    Keys,
    Values,
}

/// What is made of the items.
pub(crate) enum End {
    Value,
    Count,
    /// Whether one of these is among them.
    Contains(Vec<Value>),
}

pub(crate) struct Route {
    steps: Vec<Step>,
    pub end: End,
    /// How many lists lie around an item in the expression's value.
    depth: usize,
    /// The value may have other elements than the items, or have them in another order.
    is_loose: bool,
}

impl Route {
    pub(super) fn of_operand(operand: &JsonTemplate) -> Option<Self> {
        Self::of(&operand.as_variable()?)
    }

    /// The steps to the elements of a `foreach`, if its list has just those, in their order.
    pub fn to_elements(list: &Query) -> Option<Vec<Step>> {
        let route = Self::of(&list.parsed())?;
        (!route.is_loose && matches!(route.end, End::Value)).then(|| route.through(Step::Spread))
    }

    fn of(parsed: &Parsed<'_>) -> Option<Self> {
        let root =
            parsed.root.filter(|it| parsed.nested.is_empty() && inputs::reads_only_object(it))?;
        let mut route = Self { steps: Vec::new(), end: End::Value, depth: 0, is_loose: false };
        route.follow(root)?;
        let is_list = route.depth == 1
            || matches!(route.steps.last(), Some(Step::Select(it)) if is_split(it));
        (is_list || route.path().is_some()).then_some(route)
    }

    /// The field, if it goes no further than to one.
    pub(super) fn path(&self) -> Option<Node> {
        let [Step::Select(node)] = self.steps.as_slice() else { return None };
        plain(node).map(|_| node.clone())
    }

    /// Its steps, and then `last` if they end at a list as a whole.
    pub(super) fn through(mut self, last: Step) -> Vec<Step> {
        self.steps.extend((self.depth == 0).then_some(last));
        self.steps
    }

    fn follow(&mut self, node: &Node) -> Option<()> {
        match node {
            Node::Current => {}
            Node::Path(nodes) => nodes.iter().try_for_each(|it| self.follow(it))?,
            Node::Pipe(pair) => self.follow(&pair.0).and_then(|()| self.follow(&pair.1))?,
            _ if !matches!(self.end, End::Value) => return None,
            Node::Or(pair) if is_default(&pair.1) => {
                self.is_loose |= matches!(&pair.1, Node::Literal(it) if it.as_array().is_none_or(|it| !it.is_empty()));
                self.follow(&pair.0)?
            }
            Node::Project(projection) => self.project(projection)?,
            _ if let Some((whole, sought)) = search(node) => {
                self.follow(whole)?;
                self.finish(End::Contains(sought))?
            }
            Node::Call(call) if self.call(call)? => {}
            _ => self.select(node)?,
        }
        Some(())
    }

    /// Whether the function is one that keeps or counts items.
    fn call(&mut self, call: &Call) -> Option<bool> {
        let (name @ ("keys" | "values" | "sort" | "to_array" | "length"), [argument]) =
            (&*call.name, call.arguments.as_slice())
        else {
            return Some(false);
        };
        self.follow(argument)?;
        match (name, self.depth) {
            _ if !matches!(self.end, End::Value) => return None,
            ("length", _) => self.finish(End::Count)?,
            ("keys", 0) => self.enter(Step::Keys),
            ("values", 0) => self.enter(Step::Values),
            ("keys" | "values", _) => return None,
            (_, 0) => self.enter(Step::Spread),
            _ => {}
        }
        self.is_loose |= matches!(name, "sort" | "to_array");
        Some(true)
    }

    fn finish(&mut self, end: End) -> Option<()> {
        matches!(std::mem::replace(&mut self.end, end), End::Value).then_some(())
    }

    fn enter(&mut self, step: Step) {
        self.steps.push(step);
        self.depth += 1;
    }

    fn select(&mut self, node: &Node) -> Option<()> {
        match (self.steps.last_mut(), node) {
            _ if self.depth > 0 => return None,
            (Some(Step::Select(Node::Path(path))), Node::Field(_) | Node::Index(_)) => {
                path.push(node.clone())
            }
            (_, Node::Field(_) | Node::Index(_)) => {
                self.steps.push(Step::Select(Node::Path(vec![node.clone()])))
            }
            (_, Node::List(members)) if members.iter().all(|it| plain(it).is_some()) => {
                self.steps.push(Step::Select(node.clone()))
            }
            _ if is_split(node) => self.steps.push(Step::Select(node.clone())),
            _ => return None,
        }
        Some(())
    }

    fn project(&mut self, Projection { source, over, each }: &Projection) -> Option<()> {
        self.follow(source)?;
        match (over, self.depth) {
            _ if !matches!(self.end, End::Value) => return None,
            (Over::Items | Over::Filtered(_), 0) => self.steps.push(Step::Each),
            (Over::Flattened, 0) => self.steps.push(Step::Flatten),
            (Over::Values, 0) => self.steps.push(Step::Values),
            (Over::Flattened, 1) => self.steps.push(Step::Spread),
            (Over::Items | Over::Filtered(_), 1) | (Over::Flattened, 2) => {}
            _ => return None,
        }
        if let Over::Filtered(test) = over {
            self.steps.extend([Step::Where(test.clone()), Step::Note(inputs::of_element(test))]);
        }
        let mut inner = Self { steps: Vec::new(), end: End::Value, depth: 0, is_loose: false };
        self.depth = 1;
        if inner.follow(each).is_some() && matches!(inner.end, End::Value) && !inner.is_loose {
            self.steps.extend(inner.steps);
            self.depth += inner.depth;
        } else {
            self.steps.extend([Step::Note(inputs::of_element(each)), Step::Select(each.clone())]);
        }
        Some(())
    }
}

/// The parts of a text are items like those of a list.
fn is_split(node: &Node) -> bool {
    matches!(node, Node::Call(call) if &*call.name == "split")
}

/// The list that `contains` searches, and for which constants.
fn search(node: &Node) -> Option<(&Node, Vec<Value>)> {
    match node {
        Node::Call(call) if &*call.name == "contains" => {
            let [whole, Node::Literal(sought)] = call.arguments.as_slice() else { return None };
            Some((whole, vec![sought.clone()]))
        }
        Node::Not(inner) => search(inner),
        Node::Or(pair) => match (search(&pair.0)?, search(&pair.1)?) {
            ((whole @ Node::Current, first), (Node::Current, second)) => {
                Some((whole, [first, second].concat()))
            }
            _ => None,
        },
        _ => None,
    }
}

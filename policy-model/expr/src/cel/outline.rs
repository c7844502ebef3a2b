//! Which Kubernetes objects an expression gives or generates, as far as its text alone says.
//! Whatever would take a guess is left out.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Program, Variables,
    node::{Access, Call, Fold, Loop, Node},
};

/// Variables can double a list at each step, so only this many distinct objects are followed.
const MOST_OBJECTS: usize = 64;
/// No name in Kubernetes is longer.
const LONGEST_TEXT: usize = 320;

/// What is known of an object, or of several alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sketch {
    /// Its `apiVersion`.
    pub api_version: Arc<str>,
    /// Its kind or resource.
    pub sort: Sort,
    /// `None` if it is not fixed.
    pub namespace: Option<Arc<str>>,
    /// `None` if it is not fixed.
    pub name: Option<Arc<str>>,
    /// Where it comes from.
    pub origin: Origin,
}

/// How an expression names the type of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sort {
    /// Such as `Pod`.
    Kind(Arc<str>),
    /// Such as `pods` or `pods/resize`.
    Resource(Arc<str>),
}

/// Where an expression gets an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// It spells the object out.
    Literal,
    /// From `resource.Get`.
    Get,
    /// From `resource.List`.
    List,
}

/// The objects of one expression.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// Those that its value is or holds.
    pub given: Vec<Sketch>,
    /// Those that it hands to `generator.Apply`, each with the namespace that it goes to, if fixed.
    pub generated: Vec<(Option<Arc<str>>, Sketch)>,
    /// Those that it looks up itself, and not through a variable.
    pub read: Vec<Sketch>,
    /// The namespaces that those look-ups may name, as far as they are constants.
    pub namespaces: Vec<Arc<str>>,
}

/// Outlines the expressions that share some variables.
pub struct Outliner {
    variables: Vec<(Known, Generated)>,
    read: Vec<Sketch>,
    namespaces: Vec<Arc<str>>,
}

type Generated = Vec<(Option<Arc<str>>, Sketch)>;

#[derive(Clone, Default)]
enum Known {
    #[default]
    Nothing,
    Text(Arc<str>),
    /// It may be one of these texts, or a list that holds them.
    Texts(Vec<Arc<str>>),
    /// A map that may be an object's `metadata`.
    Names {
        namespace: Option<Arc<str>>,
        name: Option<Arc<str>>,
    },
    /// What `resource.ToGVR` gives for this API version and kind.
    Resource(Arc<str>, Arc<str>),
    /// One of these objects, or a list that holds them.
    Objects(Vec<Sketch>),
}

impl Outliner {
    /// Goes through each variable once.
    pub fn new(variables: &Variables) -> Self {
        let mut outliner = Self { variables: Vec::new(), read: Vec::new(), namespaces: Vec::new() };
        for (_, program) in variables.0.iter() {
            let (value, Walk { generated, read, namespaces, .. }) = outliner.walk(program);
            outliner.variables.push((value, generated));
            add(&mut outliner.read, read);
            add(&mut outliner.namespaces, namespaces);
        }
        outliner
    }

    /// The objects of an expression that was compiled with these variables.
    pub fn outline(&self, program: &Program) -> Outline {
        let (value, Walk { generated, read, namespaces, .. }) = self.walk(program);
        Outline { given: value.objects(), generated, read, namespaces }
    }

    /// What the variables look up.
    pub fn of_variables(&self) -> Outline {
        Outline {
            read: self.read.clone(),
            namespaces: self.namespaces.clone(),
            ..Outline::default()
        }
    }

    fn walk(&self, program: &Program) -> (Known, Walk<'_>) {
        let mut walk = Walk {
            outliner: self,
            locals: Vec::new(),
            generated: Vec::new(),
            read: Vec::new(),
            namespaces: Vec::new(),
        };
        (walk.node(&program.root), walk)
    }
}

struct Walk<'a> {
    outliner: &'a Outliner,
    locals: Vec<Known>,
    generated: Generated,
    read: Vec<Sketch>,
    namespaces: Vec<Arc<str>>,
}

impl Walk<'_> {
    fn node(&mut self, node: &Node) -> Known {
        match node {
            Node::Constant(value) => Known::of(value),
            Node::Local(at) => self.locals.iter().rev().nth(*at).cloned().unwrap_or_default(),
            Node::Variable(at) => {
                let (value, generated) =
                    self.outliner.variables.get(*at).cloned().unwrap_or_default();
                add(&mut self.generated, generated);
                value
            }
            Node::Access(access) => self.access(access),
            Node::Has(access) => self.pass([&access.operand]),
            Node::Logic { operands, .. } => self.pass(operands),
            Node::Equal { pair, .. } => self.pass([&pair.0, &pair.1]),
            Node::Conditional(parts) => {
                let [condition, then, otherwise] = &**parts;
                self.node(condition);
                Known::any_of([self.node(then), self.node(otherwise)])
            }
            Node::Fallback { pair, .. } => Known::any_of([self.node(&pair.0), self.node(&pair.1)]),
            Node::List(entries) => Known::any_of(entries.iter().map(|it| self.node(&it.value))),
            Node::Map(entries) => Known::map(entries.iter().filter_map(|(key, entry)| {
                let value = self.node(&entry.value);
                self.node(key);
                if let Node::Constant(key) = key { Some((key.as_str()?, value)) } else { None }
            })),
            Node::Bind(pair) | Node::Then { pair, .. } => {
                let value = self.node(&pair.0);
                self.locals.push(value);
                let result = self.node(&pair.1);
                self.locals.pop();
                result
            }
            Node::Loop(repeat) => self.repeat(repeat),
            Node::Call(call) => self.call(call),
            Node::Uint(_) | Node::Bytes(_) | Node::Type(_) | Node::Root(_) | Node::Fault(_) => {
                Known::Nothing
            }
        }
    }

    /// Goes through operands only for what they look up and generate.
    fn pass<'n>(&mut self, operands: impl IntoIterator<Item = &'n Node>) -> Known {
        operands.into_iter().for_each(|operand| _ = self.node(operand));
        Known::Nothing
    }

    fn access(&mut self, access: &Access) -> Known {
        let operand = self.node(&access.operand);
        match &access.key {
            Node::Constant(Value::String(field)) if field == "items" => {
                let mut objects = operand.objects();
                objects.retain(|it| it.origin == Origin::List);
                Known::Objects(objects)
            }
            Node::Constant(Value::Number(_)) => operand.element(),
            key => self.pass([key]),
        }
    }

    fn repeat(&mut self, repeat: &Loop) -> Known {
        let range = self.node(&repeat.range);
        let outer = self.locals.len();
        self.locals.extend(repeat.paired.then_some(Known::Nothing));
        self.locals.push(range.element());
        self.pass(&repeat.filter);
        let body = self.node(&repeat.body);
        self.locals.truncate(outer);
        match repeat.fold {
            Fold::List => Known::Objects(body.objects()),
            Fold::Filter => range.element(),
            Fold::SortBy => range,
            _ => Known::Nothing,
        }
    }

    fn look_up(&mut self, arguments: &[Known], origin: Origin) -> Known {
        let namespace = match (origin, arguments) {
            (Origin::Get, [_, Known::Text(resource), _, name]) if &**resource == "namespaces" => {
                Some(name)
            }
            (Origin::Get, [.., namespace, _]) => Some(namespace),
            (_, [Known::Resource(..), rest @ ..] | [_, _, rest @ ..]) => rest.first(),
            _ => None,
        };
        add(&mut self.namespaces, namespace.map(Known::texts).unwrap_or_default());
        let found = stored(arguments, origin);
        add(&mut self.read, found.clone().objects());
        found
    }

    fn call(&mut self, call: &Call) -> Known {
        let arguments: Vec<_> = call.arguments.iter().map(|it| self.node(it)).collect();
        match (call.overloads.first().map_or("", |it| it.name), arguments.as_slice()) {
            // Two texts that are joined are neither of them.
            ("_+_", [Known::Text(_), _] | [_, Known::Text(_)]) => Known::Nothing,
            ("_+_" | "flatten" | "optional.of", _) => Known::any_of(arguments),
            ("resource.ToGVR" | "resource.toGVR", [Known::Text(version), Known::Text(kind)]) => {
                Known::Resource(version.clone(), kind.clone())
            }
            ("resource.Get" | "resource.get", _) => self.look_up(&arguments, Origin::Get),
            ("resource.List" | "resource.list", _) => self.look_up(&arguments, Origin::List),
            ("generator.Apply" | "generator.apply", [asked @ .., objects]) => {
                let placed = objects.clone().objects().into_iter().map(|object| {
                    let namespace = match asked.first() {
                        Some(Known::Text(text)) if text.is_empty() => object.namespace.clone(),
                        asked => asked.and_then(Known::text),
                    };
                    (namespace, object)
                });
                add(&mut self.generated, placed);
                Known::Nothing
            }
            _ => Known::Nothing,
        }
    }
}

/// What `resource.Get` or `resource.List` reads. A namespaced policy may leave the namespace out.
fn stored(arguments: &[Known], origin: Origin) -> Known {
    let (api_version, sort, rest) = match arguments {
        [Known::Resource(version, kind), rest @ ..] => (version, Sort::Kind(kind.clone()), rest),
        [Known::Text(version), Known::Text(resource), rest @ ..] => {
            (version, Sort::Resource(resource.clone()), rest)
        }
        _ => return Known::Nothing,
    };
    let (namespace, name) = match (origin, rest) {
        (Origin::Get, [namespace @ .., name]) => (namespace.first(), name.text()),
        _ => (rest.first(), None),
    };
    let namespace = namespace.and_then(Known::text);
    Known::Objects(vec![Sketch { api_version: api_version.clone(), sort, namespace, name, origin }])
}

impl Known {
    fn of(value: &Value) -> Self {
        match value {
            Value::String(text) if text.len() <= LONGEST_TEXT => Self::Text(text.as_str().into()),
            Value::Array(items) => Self::any_of(items.iter().map(Self::of)),
            Value::Object(map) => Self::map(map.iter().map(|(key, it)| (&**key, Self::of(it)))),
            _ => Self::Nothing,
        }
    }

    fn map<'k>(entries: impl Iterator<Item = (&'k str, Self)>) -> Self {
        let entries: Vec<_> = entries.collect();
        let field = |name| entries.iter().find(|(key, _)| *key == name).map(|(_, value)| value);
        let text = |name| field(name).and_then(Self::text);
        let Some((api_version, kind)) = text("apiVersion").zip(text("kind")) else {
            return Self::Names { namespace: text("namespace"), name: text("name") };
        };
        if let Some(items) = field("items").filter(|_| kind.ends_with("List")) {
            return items.clone();
        }
        let (namespace, name) = match field("metadata") {
            Some(Self::Names { namespace, name }) => (namespace.clone(), name.clone()),
            _ => (None, None),
        };
        let sort = Sort::Kind(kind);
        let origin = Origin::Literal;
        Self::Objects(vec![Sketch { api_version, sort, namespace, name, origin }])
    }

    fn any_of(values: impl IntoIterator<Item = Self>) -> Self {
        let mut objects = Vec::new();
        let mut texts = Vec::new();
        for value in values {
            add(&mut texts, value.texts());
            add(&mut objects, value.objects());
        }
        if objects.is_empty() { Self::Texts(texts) } else { Self::Objects(objects) }
    }

    /// Some element of a list. Among objects that differ, there is no telling which is picked.
    fn element(&self) -> Self {
        match self {
            Self::Objects(objects) if objects.len() == 1 => self.clone(),
            Self::Texts(_) => self.clone(),
            _ => Self::Nothing,
        }
    }

    fn text(&self) -> Option<Arc<str>> {
        if let Self::Text(text) = self { (!text.is_empty()).then(|| text.clone()) } else { None }
    }

    fn texts(&self) -> Vec<Arc<str>> {
        if let Self::Texts(texts) = self {
            texts.clone()
        } else {
            self.text().into_iter().collect()
        }
    }

    fn objects(self) -> Vec<Sketch> {
        if let Self::Objects(objects) = self { objects } else { Vec::new() }
    }
}

fn add<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if list.len() < MOST_OBJECTS && !list.contains(&item) {
            list.push(item);
        }
    }
}
